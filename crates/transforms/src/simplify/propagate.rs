//! Conditional constant propagation: finds the values that are one constant on every path that can
//! run, also through branches and around loops, and replaces them. It removes no branch.

use super::evaluate::fold_elements;
use rustc_hash::{FxHashMap, FxHashSet};
use tilewright_ir::dialects::{cf, scf};
use tilewright_ir::interfaces::{Loop, build_constant, constant_attr};
use tilewright_ir::{Attr, Block, Ir, Op, Rewriter, Trait, Value};

/// Each sweep that changes something settles one more level of loops. Past this many, nothing is replaced.
const MAX_SWEEPS: usize = 100;

/// Says whether anything changed.
pub fn sccp(rw: &mut Rewriter, root: Op) -> bool {
    let mut facts =
        Facts { ir: rw, values: FxHashMap::default(), live: FxHashSet::default(), changed: false };
    let settled = (0..MAX_SWEEPS).any(|_| {
        facts.enter_unknown(root);
        !std::mem::take(&mut facts.changed)
    });
    let mut known: Vec<_> =
        facts.values.into_iter().filter_map(|(value, fact)| Some((value, fact?))).collect();
    known.retain(|&(value, _)| settled && constant_attr(rw, value).is_none() && rw.is_used(value));
    known.sort_by_key(|entry| entry.0);
    for &(value, constant) in &known {
        let ty = rw.ty(value);
        rw.loc = rw.value_loc(value);
        let constant = build_constant(rw.after_value(value), constant, ty);
        rw.replace_uses(value, constant);
    }
    tilewright_ir::apply_patterns(rw, root, &[]).changed || !known.is_empty()
}

struct Facts<'ir> {
    ir: &'ir Ir,
    /// A value's one constant, or `None` if it varies. One that nothing has reached yet is absent.
    values: FxHashMap<Value, Option<Attr>>,
    live: FxHashSet<Block>,
    changed: bool,
}

impl Facts<'_> {
    fn fact(&self, value: Value) -> Option<Attr> {
        self.values.get(&value).copied().flatten()
    }

    fn join(&mut self, value: Value, fact: Option<Attr>) {
        let joined = self.values.get(&value).map_or(fact, |&known| known.filter(|_| known == fact));
        self.changed |= self.values.insert(value, joined) != Some(joined);
    }

    fn flow(&mut self, from: &[Value], to: &[Value]) {
        from.iter().zip(to).for_each(|(&from, &to)| self.join(to, self.fact(from)));
    }

    fn vary(&mut self, values: &[Value]) {
        values.iter().for_each(|&value| self.join(value, None));
    }

    /// Visits the regions of an op about which nothing is known but that they may run.
    fn enter_unknown(&mut self, op: Op) {
        let ir = self.ir;
        for blocks in ir
            .regions(op)
            .iter()
            .map(|&region| ir.blocks(region))
            .filter(|blocks| !blocks.is_empty())
        {
            self.vary(ir.arguments(blocks[0]));
            self.live.insert(blocks[0]);
            for &block in blocks {
                if self.live.contains(&block) {
                    self.visit(block);
                }
            }
        }
    }

    fn jump(&mut self, target: Block, passed: &[Value]) {
        self.changed |= self.live.insert(target);
        self.flow(passed, self.ir.arguments(target));
    }

    /// The ways of a two-way branch that can be taken: 0 for true, and 1 for false.
    fn ways(&self, op: Op) -> impl Iterator<Item = usize> + use<> {
        let condition = self.fact(self.ir.operand(op, 0)).and_then(Attr::as_bool);
        (0..2).filter(move |&way| condition.is_none_or(|condition| condition == (way == 0)))
    }

    fn visit(&mut self, block: Block) {
        let ir = self.ir;
        for op in ir.ops(block) {
            if ir.is::<scf::If>(op) {
                for branch in self.ways(op).filter_map(|way| ir.entry_block(ir.regions(op)[way])) {
                    self.visit(branch);
                    self.flow(ir.yielded(branch), ir.results(op));
                }
            } else if ir.is::<scf::For>(op) {
                let (looped, body) = (Loop(op), ir.body(op));
                self.vary(looped.induction_variables(ir));
                self.flow(looped.inits(ir), looped.carried(ir));
                self.visit(body);
                self.flow(ir.yielded(body), looped.carried(ir));
                self.flow(looped.carried(ir), ir.results(op));
            } else if ir.is::<cf::Br>(op) {
                self.jump(ir.successors(op)[0], ir.operands(op));
            } else if ir.is::<cf::CondBr>(op) {
                self.ways(op).for_each(|way| {
                    self.jump(ir.successors(op)[way], ir.operand_group(op, way + 1))
                });
            } else {
                self.evaluate(op);
            }
        }
    }

    fn evaluate(&mut self, op: Op) {
        let ir = self.ir;
        let operands = || {
            ir.operands(op).iter().map(|&operand| self.fact(operand)).collect::<Option<Vec<_>>>()
        };
        let fact = match ir.results(op) {
            &[result] if ir.has_trait(op, Trait::ConstantLike) => {
                constant_attr(ir, result).filter(|constant| constant.ty().is_some())
            }
            _ => operands().and_then(|operands| fold_elements(ir, op, &operands)),
        };
        ir.results(op).iter().for_each(|&result| self.join(result, fact));
        self.enter_unknown(op);
        for &target in ir.successors(op) {
            self.jump(target, &[]);
            self.vary(ir.arguments(target));
        }
    }
}
