//! Simplification: canonicalization and the classic clean-ups.
//!
//! As in MLIR, the *folds* of an op run under any set of patterns, and its *canonical* patterns
//! only when asked for. Both stop where MLIR's stop, because a schedule's next step matches on the
//! ops and types that are left. Ops are changed in place where possible, so that handles stay valid.

mod affine;
mod arith;
mod branches;
mod casts;
mod cse;
mod evaluate;
mod hoist;
pub(crate) mod linalg;
pub(crate) mod loops;
mod memref;
pub(crate) mod packs;
mod propagate;
pub(crate) mod reshaped_slices;
pub(crate) mod reshapes;
pub(crate) mod slices;
pub(crate) mod tensor;

pub use cse::{cse, dce};
pub use evaluate::fold_scalar;
pub use hoist::{hoist_invariants, hoist_invariants_if, licm};
pub use loops::init_of_same_shape;
pub use propagate::sccp;
pub use slices::SLICE_CLEANUPS;

use crate::emit;
use std::sync::LazyLock;
use tilewright_ir::interfaces::build_constant;
use tilewright_ir::{Attr, Mixed, Op, Pattern, Rewriter, Rewritten, Type, Value, apply_patterns};

/// How often the patterns and the joining of blocks take turns.
const MAX_ROUNDS: usize = 10;

/// A pattern's outcome: `None` if it changed nothing.
pub(crate) type Applied = Option<()>;

/// The patterns that run under any set.
pub fn fold_patterns() -> Vec<Pattern> {
    [
        arith::FOLDS,
        affine::FOLDS,
        casts::FOLDS,
        tensor::FOLDS,
        slices::FOLDS,
        reshapes::FOLDS,
        linalg::FOLDS,
        memref::FOLDS,
        crate::vector::FOLDS,
        crate::tt::FOLDS,
    ]
    .concat()
}

/// The folds, then the canonical patterns of all ops.
pub fn canonical_patterns() -> &'static [Pattern] {
    static ALL: LazyLock<Vec<Pattern>> = LazyLock::new(|| {
        let canonical = [
            arith::CANONICAL,
            affine::CANONICAL,
            casts::CANONICAL,
            tensor::CANONICAL,
            slices::CANONICAL,
            reshapes::CANONICAL,
            linalg::CANONICAL,
            packs::CANONICAL,
            memref::CANONICAL,
            loops::CANONICAL,
            branches::CANONICAL,
            crate::vector::CANONICAL,
            crate::tt::CANONICAL,
        ];
        [fold_patterns(), canonical.concat()].concat()
    });
    &ALL
}

pub fn canonicalize(rw: &mut Rewriter, root: Op) -> Rewritten {
    let mut outcome = apply_patterns(rw, root, canonical_patterns());
    for _ in 0..MAX_ROUNDS {
        if outcome.unfinished.is_some() || !rw.scoped(|rw| branches::tidy_blocks(rw, root)) {
            break;
        }
        outcome = Rewritten { changed: true, ..apply_patterns(rw, root, canonical_patterns()) };
    }
    outcome
}

/// Goes on only if `condition` holds.
pub(crate) fn require(condition: bool) -> Applied {
    condition.then_some(())
}

/// Replaces the one result of `op` by `value`, which must have its type.
pub(crate) fn replace(rw: &mut Rewriter, op: Op, value: Value) -> Applied {
    require(rw.ty(value) == rw.ty(rw.result(op, 0)) && value != rw.result(op, 0))?;
    rw.replace_op(op, &[value]);
    Some(())
}

/// Replaces the one result of `op` by `value`, cast to its type.
pub(crate) fn replace_cast(rw: &mut Rewriter, op: Op, value: Value) -> Applied {
    let value = emit::cast(rw, value, rw.ty(rw.result(op, 0)));
    replace(rw, op, value)
}

pub(crate) fn replace_constant(rw: &mut Rewriter, op: Op, value: Attr) -> Applied {
    let constant = build_constant(rw, value, rw.ty(rw.result(op, 0)));
    replace(rw, op, constant)
}

pub(crate) fn replace_index(rw: &mut Rewriter, op: Op, index: impl Into<Mixed>) -> Applied {
    let value = emit::value(rw, index);
    replace(rw, op, value)
}

fn erase(rw: &mut Rewriter, op: Op) -> Applied {
    rw.erase(op);
    Some(())
}

/// Gives `value` the compatible type `ty`, and its users a cast back to the old one.
fn retype(rw: &mut Rewriter, value: Value, ty: Type) {
    let old = rw.ty(value);
    if old == ty {
        return;
    }
    rw.set_type(value, ty);
    let back = rw.scoped(|rw| emit::cast(rw.after_value(value), value, old));
    rw.replace_uses_if(value, back, |ir, used| ir.defining_op(back) != Some(used.op));
}

/// Sets the operand group `group` and the attribute `name` that together hold a list of indices.
pub(crate) fn set_list(rw: &mut Rewriter, op: Op, group: usize, name: &str, list: &[Mixed]) {
    let (statics, values) = Mixed::split(list);
    rw.set_operand_group(op, group, &values);
    rw.set_attr(op, name, Some(Attr::i64_array(&statics)));
}

/// `list`, with the values that are constants and not negative as constants.
fn fold_sizes(ir: &tilewright_ir::Ir, list: &[Mixed]) -> Vec<Mixed> {
    let fold = |&size| {
        Some(tilewright_ir::interfaces::fold_mixed(ir, size))
            .filter(|folded| folded.as_const() >= Some(0))
            .unwrap_or(size)
    };
    list.iter().map(fold).collect()
}
