//! Which dynamic sizes of a function's arguments must be equal.

use crate::bounds::{Bounds, Sum};
use tilewright_ir::dialects::arith::{self, CmpIPredicate};
use tilewright_ir::dialects::cf;
use tilewright_ir::interfaces::Structured;
use tilewright_ir::{DYNAMIC, Ir, Loc, Op, Type, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ArgumentDim {
    pub argument: usize,
    pub dim: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Extent {
    Fixed(i64),
    Of(ArgumentDim),
}

/// A dynamic size that an op, which always runs, needs to equal a number or an earlier size.
#[derive(Clone, Copy, Debug)]
pub struct SizeRule {
    pub size: ArgumentDim,
    pub equals: Extent,
    pub loc: Loc,
}

/// States the extents of a function's loops in terms of its arguments.
pub struct Sizes<'ir> {
    ir: &'ir Ir,
    function: Op,
    bounds: Bounds<'ir>,
    dynamic: Vec<(Sum, ArgumentDim)>,
}

impl<'ir> Sizes<'ir> {
    pub fn new(ir: &'ir Ir, function: Op) -> Self {
        let (mut bounds, mut dynamic) = (Bounds::new(ir), Vec::new());
        for (argument, &value) in ir.arguments(ir.body(function)).iter().enumerate() {
            let dims = ir.ty(value).shape().iter().enumerate().filter(|entry| *entry.1 == DYNAMIC);
            dynamic.extend(
                dims.map(|(dim, _)| (bounds.of_dim(value, dim), ArgumentDim { argument, dim })),
            );
        }
        Self { ir, function, bounds, dynamic }
    }

    /// For each loop of `op`, what its operands say about its extent, most definite first.
    pub fn loop_extents(&mut self, op: Structured) -> Vec<Vec<Extent>> {
        let mut extents = vec![Vec::new(); op.loop_count(self.ir)];
        for (map, &operand) in op.maps(self.ir).into_iter().zip(self.ir.operands(op.0)) {
            for (dim, looped) in
                map.results().iter().enumerate().filter_map(|(at, e)| Some((at, e.as_dim()?)))
            {
                let sum = self.bounds.of_dim(operand, dim);
                extents[looped].extend(self.extent(&sum));
            }
        }
        extents.iter_mut().for_each(|known| known.sort());
        extents
    }

    fn extent(&self, sum: &Sum) -> Option<Extent> {
        let named = self.dynamic.iter().find(|entry| entry.0 == *sum);
        sum.as_const().map(Extent::Fixed).or(named.map(|entry| Extent::Of(entry.1)))
    }

    /// The sets of sizes that `op` needs to be equal.
    fn equal_sizes(&mut self, op: Op) -> Vec<Vec<Extent>> {
        let ir = self.ir;
        if let Some(op) = Structured::of(ir, op) {
            return self.loop_extents(op);
        }
        let condition = ir.view::<cf::Assert>(op).map(|_| ir.operand(op, 0));
        let test = condition.and_then(|condition| ir.defined_by::<arith::CmpI>(condition));
        let Some(test) = test.filter(|test| test.predicate(ir) == CmpIPredicate::Eq) else {
            return Vec::new();
        };
        let sides = [test.lhs(ir), test.rhs(ir)].map(|side| self.bounds.of(as_index(ir, side)));
        vec![sides.iter().filter_map(|side| self.extent(side)).collect()]
    }

    /// Tiling reads each extent from one operand only, so the rules are taken before it.
    pub fn rules(&mut self) -> Vec<SizeRule> {
        let (ir, mut rules) = (self.ir, Vec::<SizeRule>::new());
        for op in ir.ops(ir.body(self.function)) {
            for known in self.equal_sizes(op) {
                let mut known: Vec<_> =
                    known.into_iter().map(|extent| resolve(&rules, extent)).collect();
                known.sort();
                known.dedup();
                for &extent in known.iter().skip(1) {
                    if let Extent::Of(size) = extent {
                        rules.push(SizeRule { size, equals: known[0], loc: ir.loc(op) });
                    }
                }
            }
        }
        rules
    }
}

/// Importers compare sizes as `i64`.
fn as_index(ir: &Ir, value: Value) -> Value {
    let cast = ir.defined_by::<arith::IndexCast>(value).filter(|_| ir.ty(value) == Type::int(64));
    cast.map_or(value, |cast| ir.operand(cast.0, 0))
}

impl SizeRule {
    /// The number or the first size that `size` must equal under `rules`.
    pub fn resolve(rules: &[Self], size: ArgumentDim) -> Extent {
        resolve(rules, Extent::Of(size))
    }
}

fn resolve(rules: &[SizeRule], extent: Extent) -> Extent {
    let rule = rules.iter().find(|rule| Extent::Of(rule.size) == extent);
    rule.map_or(extent, |rule| resolve(rules, rule.equals))
}
