//! Copies and fills become loops of vectors, since bufferization makes them behind a schedule's back.

use tilewright_analysis::memory::{self, Overlap};
use tilewright_ir::dialects::{gpu, linalg, memref, vector};
use tilewright_ir::{AffineMap, Diagnostic, Ir, Mixed, Op, Rewriter, Type, Value};
use tilewright_transforms::convert;
use tilewright_transforms::emit::{self, Range};
use tilewright_transforms::vector::build;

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

/// The source and the target of a copy that may read what it writes.
fn overlapping(ir: &Ir, op: Op) -> Option<[Value; 2]> {
    let [source, target] = moved(ir, op).filter(|sides| ir.ty(sides[0]).is_memref())?;
    (memory::overlap(ir, source, target) == Overlap::Unknown).then_some([source, target])
}

/// Sends each `memref.copy` that may overlap, and is to become a launch, through a temporary.
pub fn stage_overlapping(rw: &mut Rewriter, function: Op) {
    for op in rw.children(function).collect::<Vec<_>>() {
        if let Some([source, target]) = overlapping(rw, op).filter(|_| rw.is::<memref::Copy>(op)) {
            copy_through_temporary(rw.before(op), source, target);
            rw.erase(op);
        }
    }
}

fn copy_through_temporary(rw: &mut Rewriter, source: Value, target: Value) {
    let (ty, sizes) = (rw.ty(source), emit::dims_as_typed(rw, source));
    let dense = Type::memref(ty.shape(), ty.element());
    let temporary = memref::Alloc::build(rw, dense, &Mixed::split(&sizes).1, &[]).memref(rw);
    memref::Copy::build(rw, source, temporary);
    memref::Copy::build(rw, temporary, target);
}

/// Leaves only copies whose sides are apart when they run, so that their order is free.
///
/// Where they overlap, a `memref.copy` acts as if it read everything first, and a `linalg.copy`
/// goes element by element, as any structured op does.
pub fn separate(rw: &mut Rewriter, function: Op) -> Result<(), Diagnostic> {
    for op in rw.preorder(function) {
        let Some([source, target]) = overlapping(rw, op) else { continue };
        let is_in_launch = gpu::Launch::around(rw, op).is_some();
        if !is_in_launch && [source, target].iter().all(|&side| emit::has_addresses(rw.ty(side))) {
            let are_apart = emit::are_apart(rw.before(op), source, target);
            let direct = |rw: &mut Rewriter| {
                memref::Copy::build(rw, source, target);
                Vec::new()
            };
            emit::if_else(rw, are_apart, &[], direct, |rw| {
                rw.move_here(op);
                Vec::new()
            });
        }
        if rw.is::<memref::Copy>(op) {
            copy_through_temporary(rw.before(op), source, target);
            rw.erase(op);
        } else {
            convert::linalg_to_loops(rw, op)?;
        }
    }
    Ok(())
}

pub fn vectorize(rw: &mut Rewriter, function: Op, vector_bytes: usize) {
    for op in rw.preorder(function) {
        if let Some([source, target]) = (!rw.is_erased(op)).then(|| moved(rw, op)).flatten()
            && rw.ty(target).element().is_scalar()
        {
            if source != target {
                copy(rw.before(op), source, target, vector_bytes);
            }
            rw.erase(op);
        }
    }
}

/// The extents of the trailing dimensions that fit in one vector, whatever their sizes turn out to be.
fn unrolled_shape(ir: &Ir, sizes: &[Mixed], lanes: i64) -> Vec<i64> {
    let bound =
        |&size: &Mixed| tilewright_analysis::bounds::upper(ir, size).map(|most| most.max(1));
    let whole: Option<Vec<_>> = sizes.iter().map(bound).collect();
    let fits =
        |shape: &[i64], limit| shape.iter().fold(1, |all: i64, &n| all.saturating_mul(n)) <= limit;
    let row = sizes.last().and_then(bound).map(|row| vec![row]);
    let tile = whole.filter(|shape| fits(shape, super::MAX_REGISTER_LANES / 2));
    tile.or(row.filter(|row| fits(row, UNROLLED_VECTORS * lanes))).unwrap_or_default()
}

fn copy(rw: &mut Rewriter, source: Value, target: Value, vector_bytes: usize) {
    let (element, sizes) = (rw.ty(target).element(), emit::dims(rw, target));
    let lanes = element.bytes().map_or(1, |bytes| tilewright_machine::lanes(vector_bytes, bytes));
    let mut shape = unrolled_shape(rw, &sizes, lanes);
    let mut ranges: Vec<_> =
        sizes[..sizes.len() - shape.len()].iter().map(|&size| Range::up_to(size)).collect();
    if let Some(innermost) = ranges.last_mut().filter(|_| shape.is_empty()) {
        shape.push(VECTORS_PER_STEP * lanes);
        innermost.step = Mixed::Const(shape[0]);
    }
    emit::for_nest(rw, &ranges, &[], |rw, indices, _| {
        let (mut indices, first) = (indices.to_vec(), sizes.len() - shape.len());
        indices.resize(sizes.len(), emit::index(rw, 0));
        let left: Vec<_> =
            (first..sizes.len()).map(|dim| emit::sub(rw, sizes[dim], indices[dim])).collect();
        let (ty, mask) = (Type::vector(&shape, element), super::masks::create(rw, &left, &shape));
        let (map, in_bounds) =
            (AffineMap::minor_identity(sizes.len(), shape.len()), vec![true; shape.len()]);
        let value = if rw.ty(source).is_memref() {
            let padding = build::poison(rw, element);
            vector::TransferRead::build(rw, ty, source, &indices, padding, mask, map, &in_bounds)
                .vector(rw)
        } else {
            build::broadcast(rw, source, ty)
        };
        vector::TransferWrite::build(rw, None, value, target, &indices, mask, map, &in_bounds);
        Vec::new()
    });
}
