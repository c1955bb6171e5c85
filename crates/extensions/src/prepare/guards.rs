//! Asserts what each op of the source requires of its sizes, unless that is proven.
//!
//! Later is too late: canonicalization believes a cast, and tiling reads each extent from one
//! operand only. An assertion stands as early in its block as its numbers are known, since a
//! rewrite may hand a size that an op claims on to the ops before it.

use super::sizes::Sizes;
use rustc_hash::FxHashSet;
use tilewright_analysis::bounds::Bounds;
use tilewright_analysis::calls;
use tilewright_analysis::sizes::{Extent, SizeRule};
use tilewright_ir::dialects::tensor;
use tilewright_ir::interfaces::Structured;
use tilewright_ir::{Ir, Op, Rewriter};
use tilewright_transforms::checks::{self, Check, Term};
use tilewright_transforms::emit;

pub fn insert(rw: &mut Rewriter, ops: &[Op], entry: Op, rules: &[SizeRule]) {
    let mut sizes = Sizes::new(rw);
    for (op, mut check) in open_checks(rw, ops, entry, rules) {
        let place = emit::standing_place(rw, op);
        let Some(block) = rw.parent_block(place) else { continue };
        for term in check.terms.iter_mut().chain(&mut check.counts) {
            *term = sizes.resolve(rw, *term);
        }
        let needed = check.terms.iter().chain(&check.counts).filter_map(|term| Term::source(*term));
        sizes.go_after(rw, block, needed);
        rw.loc = rw.loc(op);
        check.build(rw);
    }
}

/// The checks that are neither proven nor made by an earlier op of the same block.
fn open_checks(ir: &Ir, ops: &[Op], entry: Op, rules: &[SizeRule]) -> Vec<(Op, Check)> {
    let mut bounds = Bounds::new(ir);
    if calls::first_user(ir, entry).is_none() {
        assume(ir, &mut bounds, entry, rules);
    }
    let (mut open, mut made) = (Vec::new(), FxHashSet::default());
    for &op in ops.iter().filter(|&&op| !is_in_scalar_body(ir, op)) {
        for check in checks::of_shapes(ir, op) {
            if !check.is_proven(&mut bounds)
                && made.insert((ir.parent_block(op), check.claim(&mut bounds)))
            {
                open.push((op, check));
            }
        }
    }
    open
}

fn assume(ir: &Ir, bounds: &mut Bounds, entry: Op, rules: &[SizeRule]) {
    let arguments = ir.arguments(ir.body(entry));
    for rule in rules {
        let size = match SizeRule::resolve(rules, rule.size) {
            Extent::Fixed(size) => size.into(),
            Extent::Of(first) => bounds.of_dim(arguments[first.argument], first.dim),
        };
        bounds.assume_dim(arguments[rule.size.argument], rule.size.dim, size);
    }
}

/// An assertion there would keep the op from being scheduled. What such a body reads is checked
/// when it is vectorized or lowered.
fn is_in_scalar_body(ir: &Ir, op: Op) -> bool {
    ir.ancestors(op).skip(1).any(|outer| {
        Structured::of(ir, outer).is_some()
            || ir.is::<tensor::Generate>(outer)
            || ir.is::<tensor::Pad>(outer)
    })
}
