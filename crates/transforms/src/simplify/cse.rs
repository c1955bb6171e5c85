//! Merges ops that compute the same, and erases those whose results nothing needs.

use rustc_hash::FxHashMap;
use tilewright_ir::interfaces::{is_pure, only_reads};
use tilewright_ir::{Attr, Block, Ir, Op, OpKind, Region, Rewriter, Trait, Type, Value, is_dead};

/// Erases the dead ops within `root`. Says whether there were any.
pub fn dce(rw: &mut Rewriter, root: Op) -> bool {
    let mut changed = false;
    // Users come before what they use, and an op is looked at again once its regions are clean.
    for op in rw.preorder(root).into_iter().skip(1).rev() {
        if !rw.is_erased(op) && is_dead(rw, op) {
            rw.erase(op);
            changed = true;
        }
    }
    changed
}

/// Merges equal ops within `root`. Says whether anything changed.
pub fn cse(rw: &mut Rewriter, root: Op) -> bool {
    let mut merger = Merger::default();
    merger.visit_regions(rw, root);
    dce(rw, root) || merger.changed
}

/// A piece of an op's description. Two ops compute the same if their descriptions are equal.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Token {
    Kind(OpKind),
    Outer(Value),
    /// A value that is defined within the op, by the order of definition.
    Inner(usize),
    Type(Type),
    Attr(Option<Attr>),
    Name(&'static str),
    Count(usize),
    /// For an op that reads memory: the stretch without writes that it lies in.
    Between(Block, usize),
}

fn describe(
    ir: &Ir,
    op: Op,
    inner: &mut FxHashMap<Value, usize>,
    tokens: &mut Vec<Token>,
) -> Option<()> {
    let kind = ir.kind(op);
    let mut operands: Vec<_> =
        ir.operands(op).iter().map(|operand| (inner.get(operand).copied(), *operand)).collect();
    if kind.traits.contains(&Trait::Commutative) {
        operands.sort_unstable();
    }
    tokens.push(Token::Kind(kind));
    tokens.extend(
        operands
            .into_iter()
            .map(|(number, value)| number.map_or(Token::Outer(value), Token::Inner)),
    );
    tokens.extend(ir.segments(op).iter().map(|&length| Token::Count(length as usize)));
    let unless_default = |(field, value): (&tilewright_ir::define::AttrField, &Option<Attr>)| {
        Token::Attr(value.filter(|&value| field.default() != Some(value)))
    };
    tokens.extend(kind.attrs.iter().zip(ir.properties(op)).map(unless_default));
    tokens.extend(
        ir.discardable_attrs(op)
            .iter()
            .flat_map(|&(name, value)| [Token::Name(name), Token::Attr(Some(value))]),
    );
    let define =
        |values: &[Value], inner: &mut FxHashMap<Value, usize>, tokens: &mut Vec<Token>| {
            for &value in values {
                inner.insert(value, inner.len());
                tokens.push(Token::Type(ir.ty(value)));
            }
        };
    for &region in ir.regions(op) {
        tokens.push(Token::Count(ir.blocks(region).len()));
        match *ir.blocks(region) {
            [] => {}
            [block] => {
                define(ir.arguments(block), inner, tokens);
                ir.ops(block).try_for_each(|nested| describe(ir, nested, inner, tokens))?;
            }
            _ => return None,
        }
    }
    tokens.push(Token::Count(ir.results(op).len()));
    define(ir.results(op), inner, tokens);
    Some(())
}

#[derive(Default)]
struct Merger {
    /// The ops that dominate the current one, and their keys with the innermost last.
    known: FxHashMap<Vec<Token>, Op>,
    in_order: Vec<Vec<Token>>,
    changed: bool,
}

impl Merger {
    fn visit_regions(&mut self, rw: &mut Rewriter, op: Op) {
        let is_closed =
            rw.has_trait(op, Trait::IsolatedFromAbove) || rw.has_trait(op, Trait::Unregistered);
        let mut fresh = Self::default();
        for region in rw.regions(op).to_vec() {
            if is_closed { &mut fresh } else { &mut *self }.visit_region(rw, region);
        }
        self.changed |= fresh.changed;
    }

    /// The entry block dominates the others. What they dominate among themselves is not used.
    fn visit_region(&mut self, rw: &mut Rewriter, region: Region) {
        let outer = self.in_order.len();
        for (number, block) in rw.blocks(region).to_vec().into_iter().enumerate() {
            let before = self.in_order.len();
            self.visit_block(rw, block);
            self.forget_after(if number == 0 { self.in_order.len() } else { before });
        }
        self.forget_after(outer);
    }

    fn forget_after(&mut self, count: usize) {
        for key in self.in_order.drain(count..) {
            self.known.remove(&key);
        }
    }

    fn visit_block(&mut self, rw: &mut Rewriter, block: Block) {
        let mut writes = 0;
        for op in rw.ops(block).collect::<Vec<_>>() {
            self.visit_regions(rw, op);
            if !only_reads(rw, op) {
                writes += usize::from(!rw.has_trait(op, Trait::Allocates));
                continue;
            }
            let mut key =
                if is_pure(rw, op) { Vec::new() } else { vec![Token::Between(block, writes)] };
            if rw.results(op).is_empty()
                || describe(rw, op, &mut FxHashMap::default(), &mut key).is_none()
            {
                continue;
            }
            if let Some(&earlier) = self.known.get(&key) {
                rw.replace_op_with(op, earlier);
                self.changed = true;
            } else {
                self.known.insert(key.clone(), op);
                self.in_order.push(key);
            }
        }
    }
}
