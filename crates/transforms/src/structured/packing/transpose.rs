//! Permutes the layout of one packed operand, and the index of the op that uses it.

use super::Layout;
use crate::refusal::{Refusable, check_permutation, refuse};
use crate::structured::rebuild::{as_generic, expect_on_tensors};
use tilewright_ir::dialects::linalg;
use tilewright_ir::interfaces::{self, permuted};
use tilewright_ir::{Ir, Op, Rewriter, Use};

const VERB: &str = "transpose the layout of";

/// The pack that `anchor` is or undoes, its use by `compute`, and the unpack of that operand's result.
fn chain(
    ir: &Ir,
    anchor: Op,
    compute: Op,
) -> Refusable<(linalg::Pack, Use, Option<linalg::Unpack>)> {
    let fix = "give a pack that only this op uses, or the unpack of its result";
    let pack = match ir.view::<linalg::Unpack>(anchor).map(|unpack| unpack.source(ir)) {
        Some(result) if ir.defining_op(result) != Some(compute) => {
            return refuse(
                ir,
                VERB,
                anchor,
                "its source is not produced by the LinalgOp target",
                fix,
            );
        }
        Some(result) => interfaces::tied_init(ir, result)
            .and_then(|init| ir.defined_by(ir.operand(compute, init))),
        None => ir.view::<linalg::Pack>(anchor),
    };
    let Some(pack) = pack else {
        return refuse(ir, VERB, anchor, "could not find matching pack op", fix);
    };
    let Some(operand) = ir.only_use(pack.result(ir)).filter(|found| found.op == compute) else {
        return refuse(ir, VERB, pack.0, "it has not a single use by the LinalgOp target", fix);
    };
    let Some(result) = interfaces::tied_result(ir, compute, operand.operand) else {
        return Ok((pack, operand, None));
    };
    let unpack = ir
        .only_use(result)
        .filter(|found| found.operand == 0)
        .and_then(|found| ir.view::<linalg::Unpack>(found.op));
    let undoes = |unpack: &linalg::Unpack| {
        Layout::of(ir, unpack.0).attributes() == Layout::of(ir, pack.0).attributes()
    };
    match unpack.filter(undoes) {
        Some(unpack) => Ok((pack, operand, Some(unpack))),
        None => {
            refuse(ir, VERB, pack.0, "the op's result is not used by just the matching unpack", fix)
        }
    }
}

/// An empty order leaves those dimensions. Returns the new structured op, pack and unpack.
pub fn transpose_packing(
    rw: &mut Rewriter,
    anchor: Op,
    compute: Op,
    outer: &[i64],
    inner: &[i64],
) -> Refusable<(Op, Op, Option<Op>)> {
    let target = expect_on_tensors(rw, VERB, compute)?;
    let (pack, Use { operand, .. }, unpack) = chain(rw, anchor, compute)?;
    let old = Layout::of(rw, pack.0);
    for (order, count) in [(outer, old.outer_order.len()), (inner, old.tiles.len())] {
        if !order.is_empty() {
            check_permutation(rw, VERB, anchor, order, count)?;
        }
    }
    let layout = Layout {
        outer_order: permuted(&old.outer_order, outer),
        tiles: permuted(&old.tiles, inner),
    };
    let (plain, padding) = (pack.source(rw), pack.padding_value(rw));
    let new_pack = layout.pack(rw.before(pack.0), plain, padding);

    let (mut operands, mut maps, iterators) =
        (rw.operands(compute).to_vec(), target.maps(rw), target.iterators(rw));
    let (outer_indices, inner_indices) = maps[operand].results().split_at(old.outer_order.len());
    maps[operand] = maps[operand]
        .with_results([permuted(outer_indices, outer), permuted(inner_indices, inner)].concat());
    operands[operand] = rw.result(new_pack, 0);
    let generic = as_generic(rw.before(compute), target, &operands, &maps, &iterators).0;
    rw.replace_op_with(compute, generic);
    rw.replace_op_with(pack.0, new_pack);
    let new_unpack = unpack.map(|unpack| {
        let (packed, into) = (unpack.source(rw), unpack.dest(rw));
        let new = layout.unpack(rw.before(unpack.0), packed, into);
        rw.replace_op_with(unpack.0, new);
        new
    });
    Ok((generic, new_pack, new_unpack))
}
