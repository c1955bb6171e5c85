//! What most rewrites of a structured op start and end with: checking its kind, and making a
//! variant of it with other operands or loops.

use crate::emit;
use crate::refusal::{Refusable, refuse};
use tilewright_ir::dialects::linalg::IteratorType;
use tilewright_ir::interfaces::{self, Structured};
use tilewright_ir::{AffineMap, DYNAMIC, Ir, Mapping, Mixed, NewOp, Op, Rewriter, Value};

pub fn expect_structured(ir: &Ir, verb: &str, op: Op) -> Refusable<Structured> {
    Structured::of(ir, op).map_or_else(
        || {
            refuse(
                ir,
                verb,
                op,
                "this step only applies to structured ops",
                "match `interface{LinalgOp}`",
            )
        },
        Ok,
    )
}

pub fn expect_on_tensors(ir: &Ir, verb: &str, op: Op) -> Refusable<Structured> {
    let target = expect_structured(ir, verb, op)?;
    if target.is_on_buffers(ir) {
        return refuse(ir, verb, op, "it works on memrefs", "move this step before bufferization");
    }
    Ok(target)
}

/// The extent of each loop, computed at the insertion point.
pub fn loop_extents(rw: &mut Rewriter, op: Structured) -> Vec<Mixed> {
    op.extent_sources(rw).into_iter().map(|(operand, dim)| emit::dim(rw, operand, dim)).collect()
}

/// The extent of one loop, which must be a constant.
pub fn static_extent(ir: &Ir, verb: &str, op: Structured, dim: usize) -> Refusable<i64> {
    match op.static_extents(ir)[dim] {
        DYNAMIC => {
            let fix = "tile that loop by a size that divides it, or pad it";
            refuse(ir, verb, op.0, format!("loop d{dim} has no constant extent"), fix)
        }
        extent => Ok(extent),
    }
}

/// A copy of an op in destination-passing style on other operands, whose types its results follow.
pub fn with_operands(rw: &mut Rewriter, op: Op, operands: &[Value]) -> Op {
    let inits = operands[interfaces::inits(rw, op)].iter().map(|&init| rw.ty(init));
    let result_types = inits.filter(|ty| ty.is_tensor()).collect();
    let mut new = NewOp { operands: operands.into(), result_types, ..NewOp::like(rw, op) };
    for region in rw.regions(op).to_vec() {
        let copy = rw.new_region();
        rw.clone_region(region, copy, &mut Mapping::new());
        new.regions.push(copy);
    }
    let copy = rw.create(new);
    rw.set_loc(copy, rw.loc(op));
    copy
}

/// A `linalg.generic` with the body of `op`. `operands` correspond to those of `op`.
pub fn as_generic(
    rw: &mut Rewriter,
    op: Structured,
    operands: &[Value],
    maps: &[AffineMap],
    iterators: &[IteratorType],
) -> Structured {
    let (inputs, inits) = operands.split_at(op.inputs(rw).len());
    let generic = emit::bare_generic(rw, inputs, inits, maps, iterators);
    rw.clone_region(rw.regions(op.0)[0], rw.regions(generic)[0], &mut Mapping::new());
    rw.set_loc(generic, rw.loc(op.0));
    Structured(generic)
}

/// Replaces each `linalg.index` of `op` with what `position` builds for its loop.
pub fn rewrite_indices(
    rw: &mut Rewriter,
    op: Structured,
    mut position: impl FnMut(&mut Rewriter, usize) -> Mixed,
) {
    rw.scoped(|rw| {
        for index in op.index_ops(rw) {
            let dim = index.dim(rw) as usize;
            let new = position(rw.before(index.0), dim);
            let new = emit::value(rw, new);
            rw.replace_op(index.0, &[new]);
        }
    });
}

/// A `linalg.index` at the insertion point.
pub fn loop_index(rw: &mut Rewriter, dim: usize) -> Mixed {
    let ty = tilewright_ir::Type::index();
    tilewright_ir::dialects::linalg::Index::build(rw, ty, dim as i64).result(rw).into()
}
