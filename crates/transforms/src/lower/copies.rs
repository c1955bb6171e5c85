//! Copies and fills become loops of vectors, since bufferization makes them behind a schedule's back.

use super::rearrange;
use crate::emit::{self, Range};
use tilewright_ir::dialects::{linalg, memref, vector};
use tilewright_ir::{AffineMap, Diagnostic, Ir, Mixed, Op, Rewriter, Type, Value};

/// A row of up to this many vectors needs no loop.
const UNROLLED_VECTORS: i64 = 8;
const VECTORS_PER_STEP: i64 = 2;

/// The source, a memref or a scalar, and the target.
fn moved(ir: &Ir, op: Op) -> Option<[Value; 2]> {
    let moves = [memref::Copy::KIND, linalg::Copy::KIND, linalg::Fill::KIND].contains(&ir.kind(op));
    let operands: [Value; 2] = ir.operands(op).try_into().ok().filter(|_| moves)?;
    // What was ranked before a cast can be copied as it was.
    let [source, target] = operands.map(|operand| match ir.defined_by::<memref::Cast>(operand) {
        Some(cast) if ir.ty(operand).is_unranked() => cast.source(ir),
        _ => operand,
    });
    (ir.ty(source).element() == ir.ty(target).element()).then_some([source, target])
}

/// Gives both sides of each copy a rank, so that their sizes can be checked.
pub fn rank_operands(rw: &mut Rewriter, function: Op) -> Result<(), Diagnostic> {
    for op in rw
        .preorder(function)
        .into_iter()
        .filter(|&op| rw.is::<memref::Copy>(op))
        .collect::<Vec<_>>()
    {
        let operands = moved(rw, op).unwrap_or([rw.operand(op, 0), rw.operand(op, 1)]);
        let Some(ranked) =
            operands.iter().map(|&operand| rw.ty(operand)).find(|ty| !ty.is_unranked())
        else {
            return Err(Diagnostic::error(
                rw.loc(op),
                "a copy between memrefs of unknown rank is not supported in compiled code",
            ));
        };
        let unknown = vec![tilewright_ir::DYNAMIC; ranked.rank()];
        let general = tilewright_ir::interfaces::strided_type(
            ranked,
            &unknown,
            &unknown,
            tilewright_ir::DYNAMIC,
        );
        let operands = operands.map(|operand| match rw.ty(operand) {
            ty if ty.is_unranked() || ty.rank() != ranked.rank() => {
                memref::Cast::build(rw.before(op), general, operand).dest(rw)
            }
            _ => operand,
        });
        rw.set_operands(op, &operands);
    }
    Ok(())
}

pub fn vectorize(rw: &mut Rewriter, function: Op, vector_bytes: usize) {
    for op in rw.preorder(function) {
        if let Some([source, target]) = (!rw.is_erased(op)).then(|| moved(rw, op)).flatten() {
            if source != target {
                copy(rw.before(op), source, target, vector_bytes);
            }
            rw.erase(op);
        }
    }
}

fn copy(rw: &mut Rewriter, source: Value, target: Value, vector_bytes: usize) {
    let (element, sizes) = (rw.ty(target).element(), emit::dims(rw, target));
    let mut ranges: Vec<_> = sizes.iter().map(|&size| Range::up_to(size)).collect();
    let lanes = element.bytes().map_or(1, |bytes| super::lanes(vector_bytes, bytes));
    let row = sizes.last().map(|&size| crate::bounds::upper(rw, size));
    let step = match row {
        None => 1,
        Some(Some(longest)) if longest <= UNROLLED_VECTORS * lanes => longest.max(1),
        Some(_) => VECTORS_PER_STEP * lanes,
    };
    if let Some(innermost) = ranges.last_mut() {
        innermost.step = Mixed::Const(step);
    }
    emit::for_nest(rw, &ranges, &[], |rw, indices, _| {
        let is_fill = !rw.ty(source).is_memref();
        if step == 1 {
            let value = if is_fill {
                source
            } else {
                memref::Load::build(rw, element, source, indices).result(rw)
            };
            memref::Store::build(rw, value, target, indices);
            return Vec::new();
        }
        let (ty, map) =
            (Type::vector(&[step], element), AffineMap::minor_identity(indices.len(), 1));
        let left = emit::sub(rw, sizes[sizes.len() - 1], indices[indices.len() - 1]);
        let mask = super::masks::create(rw, &[left], &[step]);
        let value = if is_fill {
            rearrange::broadcast(rw, source, ty)
        } else {
            let padding = rearrange::poison(rw, element);
            vector::TransferRead::build(rw, ty, source, indices, padding, mask, map, &[true])
                .vector(rw)
        };
        vector::TransferWrite::build(rw, None, value, target, indices, mask, map, &[true]);
        Vec::new()
    });
}
