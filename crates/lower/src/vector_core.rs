//! Restates the vector dialect in the few ops that the later steps know.
//!
//! Every sum becomes a `multi_reduction`, every load and store a transfer, scalable sizes become
//! fixed, and `vector.mask` goes. The vectors that this makes may be huge: `pieces` computes only
//! the lanes that are used, so their size costs nothing.

use super::{access, masks, rearrange};
use tilewright_extensions::numerics::fusable_product;
use tilewright_ir::conventions::VSCALE;
use tilewright_ir::dialects::vector::{self, CombiningKind, IteratorType};
use tilewright_ir::dialects::{arith, builtin, memref};
use tilewright_ir::{AffineMap, Attr, Diagnostic, Ir, Mixed, Op, Rewriter, Type, Value, match_op};
use tilewright_transforms::emit;
use tilewright_transforms::vector::build;

pub fn restate(rw: &mut Rewriter, function: Op) -> Result<(), Diagnostic> {
    for op in rw.preorder(function) {
        fix_scalable_sizes(rw, op);
    }
    for op in rw.preorder(function) {
        if rw.is_erased(op) {
            continue;
        }
        let Some(masked) = rw.view::<vector::Mask>(op) else {
            restate_op(rw.before(op), op, None)?;
            continue;
        };
        let (mask, passthru, body) = (masked.mask(rw), masked.passthru(rw), rw.body(op));
        let inner = rw.first_op(body).filter(|&inner| rw.next_op(inner).is_some());
        let mut results = rw.before(op).inline_block(body, &[]);
        if let (Some(passthru), [result]) = (passthru, &mut results[..]) {
            *result = rearrange::select(rw, mask, *result, passthru);
        }
        rw.replace_op(op, &results);
        inner.into_iter().try_for_each(|inner| restate_op(rw.before(inner), inner, Some(mask)))?;
    }
    Ok(())
}

fn fixed(ty: Type) -> Type {
    if ty.is_memref() && ty.element().is_vector() {
        return ty.with_element(fixed(ty.element()));
    }
    if !ty.scalable().contains(&true) {
        return ty;
    }
    ty.with_shape(&scaled(ty.shape(), ty.scalable()))
}

fn scaled(sizes: &[i64], scalable: &[bool]) -> Vec<i64> {
    sizes
        .iter()
        .zip(scalable)
        .map(|(&size, &grows)| if grows { size * VSCALE as i64 } else { size })
        .collect()
}

fn fix_scalable_sizes(rw: &mut Rewriter, op: Op) {
    let scalable = rw.results(op).first().map_or(&[][..], |&result| rw.ty(result).scalable());
    let blocks = rw.regions(op).iter().flat_map(|&region| rw.blocks(region));
    let values: Vec<_> =
        blocks.flat_map(|&block| rw.arguments(block)).chain(rw.results(op)).copied().collect();
    for value in values {
        rw.set_type(value, fixed(rw.ty(value)));
    }
    if !scalable.contains(&true) {
        return;
    }
    let ty = rw.ty(rw.result(op, 0));
    if let Some(mask) = rw.view::<vector::ConstantMask>(op) {
        mask.set_mask_dim_sizes(rw, &scaled(mask.mask_dim_sizes(rw), scalable));
    } else if let Some(constant) = rw.view::<arith::Constant>(op)
        && let Some(scalar) = constant.value(rw).as_uniform()
    {
        constant.set_value(rw, Attr::splat(scalar, ty));
    }
}

fn restate_op(rw: &mut Rewriter, op: Op, mask: Option<Value>) -> Result<(), Diagnostic> {
    let operands = rw.operands(op).to_vec();
    let ty = rw.results(op).first().map_or(Type::index(), |&result| rw.ty(result));
    let last = |back: usize| operands[operands.len() - back];
    let results = match_op!(rw, op, {
        vector::VScale(_) => vec![emit::index(rw, VSCALE as i64)],
        vector::Contraction(contraction) => vec![contract(rw, contraction, mask)],
        vector::OuterProduct(product) => vec![outer_product(rw, product, mask)],
        vector::MultiDimReduction(reduction) => {
            let (kind, dims) = (reduction.kind(rw), reduction.reduction_dims(rw));
            vec![reduce(rw, op, kind, operands[0], operands[1], dims, mask)]
        },
        vector::Reduction(reduction) => {
            let kind = reduction.kind(rw);
            let start = reduction.acc(rw).unwrap_or_else(|| rearrange::neutral(rw, kind, ty));
            let lanes = rw.ty(operands[0]).element_count().unwrap_or(1);
            let [source, mask] = [Some(operands[0]), mask].map(|v| v.map(|v| rearrange::reshape(rw, v, &[lanes])));
            source.map(|source| reduce(rw, op, kind, source, start, &[0], mask)).into_iter().collect()
        },
        arith::Select(select) => match loosen(rw, operands[0], select.result(rw), 0..ty.rank()) {
            Some(_) => return Ok(()),
            None => vec![operands[1]],
        },
        vector::FMA(_) => {
            let product = fusable_product(rw, operands[0], operands[1]);
            vec![build::combine(rw, CombiningKind::Add, operands[2], product)]
        },
        vector::Scan(scan) => prefix_sums(rw, scan),
        vector::ToElements(_) => {
            let flat = rearrange::reshape(rw, operands[0], &[rw.results(op).len() as i64]);
            (0..rw.results(op).len() as i64).map(|lane| rearrange::extract(rw, flat, &[lane])).collect()
        },
        vector::ScalableExtract(extract) => {
            let first = [extract.pos(rw)];
            vec![vector::ExtractStridedSlice::build(rw, ty, operands[0], &first, ty.shape(), &[1]).result(rw)]
        },
        vector::ScalableInsert(insert) => {
            let first = [insert.pos(rw)];
            vec![vector::InsertStridedSlice::build(rw, ty, operands[0], operands[1], &first, &[1]).result(rw)]
        },
        vector::TypeCast(_) => builtin::UnrealizedConversionCast::build(rw, &[ty], &operands).outputs(rw).to_vec(),
        vector::Load(_) => vec![read(rw, ty, &operands, None)],
        vector::Store(_) => write(rw, operands[0], &operands[1..], None),
        vector::MaskedLoad(_) => {
            let loaded = read(rw, ty, &operands[..operands.len() - 2], Some(last(2)));
            vec![rearrange::select(rw, last(2), loaded, last(1))]
        },
        vector::MaskedStore(_) => write(rw, last(1), &operands[..operands.len() - 2], Some(last(2))),
        vector::Gather(gather) => {
            if let Some(mask) = mask {
                let both = emit::arithmetic(rw, arith::AndI::KIND, &[mask, gather.mask(rw)]);
                gather.set_mask(rw, both);
            }
            return Ok(());
        },
        _ => match access::Access::of(rw, op) {
            Some(access) if rw.ty(access.buffer).element().is_vector() => {
                if rw.kind(op).dialect() == "vector" && access.ty != rw.ty(access.buffer).element() {
                    let message = "a transfer of several vector elements is not supported in compiled code";
                    return Err(Diagnostic::error(rw.loc(op), message));
                }
                let place = [vec![access.buffer], emit::values(rw, &access.offsets)].concat();
                match rw.results(op) {
                    [] => write(rw, operands[0], &place, None),
                    _ => vec![read(rw, ty, &place, None)],
                }
            }
            Some(_) if !rw.is::<memref::Load>(op) && !rw.is::<memref::Store>(op) => {
                mask.into_iter().for_each(|mask| access::set_mask(rw, op, mask));
                return Ok(());
            }
            _ => return Ok(()),
        }
    });
    rw.replace_op(op, &results);
    Ok(())
}

/// A memref of scalars with its indices, for one followed by its indices that may hold vectors.
fn scalar_place(rw: &mut Rewriter, place: &[Value]) -> (Value, Vec<Value>) {
    let (ty, mut indices) = (rw.ty(place[0]), place[1..].to_vec());
    let element = ty.element();
    if !element.is_vector() {
        return (place[0], indices);
    }
    let (lanes, shape) =
        (element.element_count().unwrap_or(1), [ty.shape(), element.shape()].concat());
    let layout = ty.layout().and(ty.strides_and_offset()).map(|(strides, offset)| {
        let scale = |count| tilewright_ir::interfaces::extent_product(count, lanes);
        let strides =
            strides.into_iter().map(scale).chain(Type::row_major_strides(element.shape()));
        Attr::strided(&strides.collect::<Vec<_>>(), scale(offset))
    });
    let flat = Type::memref_in(&shape, element.element(), layout, ty.space());
    indices.resize(shape.len(), emit::index(rw, 0));
    (builtin::UnrealizedConversionCast::build(rw, &[flat], &place[..1]).outputs(rw)[0], indices)
}

fn read(rw: &mut Rewriter, ty: Type, place: &[Value], mask: Option<Value>) -> Value {
    let (buffer, indices) = scalar_place(rw, place);
    let (inner, padding) = (fitted(ty, indices.len()), build::poison(rw, ty.element()));
    let mask = mask.map(|mask| rearrange::reshape(rw, mask, inner.shape()));
    let (map, in_bounds) =
        (AffineMap::minor_identity(indices.len(), inner.rank()), vec![true; inner.rank()]);
    let read =
        vector::TransferRead::build(rw, inner, buffer, &indices, padding, mask, map, &in_bounds);
    rearrange::reshape_to(rw, read.vector(rw), ty)
}

fn write(rw: &mut Rewriter, value: Value, place: &[Value], mask: Option<Value>) -> Vec<Value> {
    let (buffer, indices) = scalar_place(rw, place);
    let inner = fitted(rw.ty(value), indices.len());
    let value = rearrange::reshape_to(rw, value, inner);
    let mask = mask.map(|mask| rearrange::reshape(rw, mask, inner.shape()));
    let (map, in_bounds) =
        (AffineMap::minor_identity(indices.len(), inner.rank()), vec![true; inner.rank()]);
    vector::TransferWrite::build(rw, None, value, buffer, &indices, mask, map, &in_bounds);
    Vec::new()
}

/// `ty` without the leading unit dimensions that a buffer of this rank has no place for.
fn fitted(ty: Type, rank: usize) -> Type {
    ty.with_shape(&ty.shape()[ty.rank().saturating_sub(rank)..])
}

/// The reduction that takes the place of `op`. Masked lanes count as neutral.
fn reduce(
    rw: &mut Rewriter,
    op: Op,
    kind: CombiningKind,
    mut source: Value,
    start: Value,
    dims: &[i64],
    mask: Option<Value>,
) -> Value {
    let ty = rw.ty(source);
    let kept = (0..ty.rank()).filter(|&dim| !dims.contains(&(dim as i64)));
    let mask = mask.and_then(|mask| loosen(rw, mask, rw.result(op, 0), kept));
    if let Some(mask) = mask {
        let neutral = rearrange::neutral(rw, kind, ty);
        source = rearrange::select(rw, mask, source, neutral);
    }
    if dims.is_empty() {
        return build::combine(rw, kind, start, source);
    }
    vector::MultiDimReduction::build(rw, rw.ty(start), source, start, kind, dims).dest(rw)
}

/// `mask` without its limits on lanes of `result` that are never stored, and so may hold anything.
/// `dims` are the mask's dimensions for those of `result`.
fn loosen(
    rw: &mut Rewriter,
    mask: Value,
    result: Value,
    dims: impl Iterator<Item = usize>,
) -> Option<Value> {
    let Some(mut sizes) = masks::sizes(rw, mask) else { return Some(mask) };
    let shape = rw.ty(mask).shape();
    for (dim, stored) in dims.zip(stored_sizes(rw, result)) {
        if stored
            .is_some_and(|stored| tilewright_analysis::bounds::proves_le(rw, stored, sizes[dim]))
        {
            sizes[dim] = Mixed::Const(shape[dim]);
        }
    }
    masks::create(rw, &sizes, shape)
}

/// For each dimension of `value`, how much of it matters, if all that happens to it is one write.
fn stored_sizes(ir: &Ir, mut value: Value) -> Vec<Option<Mixed>> {
    let mut find = || {
        let mut user = ir.only_use(value)?;
        while ir.is::<vector::Yield>(user.op) {
            value = ir.result(ir.parent_op(user.op)?, user.operand);
            user = ir.only_use(value)?;
        }
        let write = ir.view::<vector::TransferWrite>(user.op).filter(|_| user.operand == 0)?;
        let mut access = access::Access::of(ir, write.0)?;
        let around = ir.parent_op(write.0).and_then(|parent| ir.view::<vector::Mask>(parent));
        access.mask = around.map(|around| around.mask(ir)).or(access.mask);
        let footprint = access::Footprint::of(ir, write.0, &access);
        Some(footprint.dims.iter().map(|dim| Some(footprint.sizes[(*dim)?])).collect())
    };
    find().unwrap_or_default()
}

/// `value` in the element type of an accumulator.
fn widen(rw: &mut Rewriter, value: Value, element: Type) -> Value {
    let from = rw.ty(value);
    let op = match (from.element().is_float(), element.is_float()) {
        _ if from.element() == element => return value,
        (true, _) if from.element().bits() > element.bits() => arith::TruncF::KIND,
        (true, _) => arith::ExtF::KIND,
        (false, true) => arith::SIToFP::KIND,
        (false, false) => arith::ExtSI::KIND,
    };
    let cast = rw.create_simple(op, &[value], &[from.with_element(element)]);
    rw.result(cast, 0)
}

fn contract(rw: &mut Rewriter, contraction: vector::Contraction, mask: Option<Value>) -> Value {
    let (maps, operands) = (contraction.indexing_maps(rw), rw.operands(contraction.0).to_vec());
    // The result's dimensions come first, in its order.
    let iterators = contraction.iterator_types(rw);
    let reduced = (0..iterators.len()).filter(|&dim| iterators[dim] == IteratorType::Reduction);
    let kept = maps[2].results().iter().filter_map(|result| result.as_dim());
    let loops: Vec<_> = kept.chain(reduced).collect();
    let extent = |&dim: &usize| {
        (0..2)
            .find_map(|side| Some(rw.ty(operands[side]).shape()[maps[side].position_of_dim(dim)?]))
    };
    let shape: Vec<_> = loops.iter().map(|dim| extent(dim).unwrap_or(1)).collect();
    let [lhs, rhs] = [0, 1].map(|side| {
        let value = widen(rw, operands[side], rw.ty(operands[2]).element());
        let dims: Vec<_> = loops.iter().map(|&dim| maps[side].position_of_dim(dim)).collect();
        rearrange::spread(rw, value, &dims, &shape)
    });
    let mask = mask.and_then(|mask| match masks::sizes(rw, mask) {
        Some(sizes) => {
            masks::create(rw, &loops.iter().map(|&dim| sizes[dim]).collect::<Vec<_>>(), &shape)
        }
        None => Some(rearrange::spread(
            rw,
            mask,
            &loops.iter().copied().map(Some).collect::<Vec<_>>(),
            &shape,
        )),
    });
    let product = fusable_product(rw, lhs, rhs);
    let dims: Vec<_> = (maps[2].results().len() as i64..loops.len() as i64).collect();
    reduce(rw, contraction.0, contraction.kind(rw), product, operands[2], &dims, mask)
}

fn outer_product(rw: &mut Rewriter, outer: vector::OuterProduct, mask: Option<Value>) -> Value {
    let ty = rw.ty(outer.result(rw));
    let lhs = rearrange::spread(rw, outer.lhs(rw), &[Some(0), None][..ty.rank()], ty.shape());
    let rhs = build::broadcast(rw, outer.rhs(rw), ty);
    let Some(start) = outer.acc(rw) else {
        return build::combine(rw, CombiningKind::Mul, lhs, rhs);
    };
    let product = fusable_product(rw, lhs, rhs);
    reduce(rw, outer.0, outer.kind(rw), product, start, &[], mask)
}

fn prefix_sums(rw: &mut Rewriter, scan: vector::Scan) -> Vec<Value> {
    let (source, initial, along) =
        (scan.source(rw), scan.initial_value(rw), scan.reduction_dim(rw) as usize);
    let (ty, kind) = (rw.ty(source), scan.kind(rw));
    let (mut first, mut sizes, strides) =
        (vec![0; ty.rank()], ty.shape().to_vec(), vec![1; ty.rank()]);
    sizes[along] = 1;
    let (mut result, mut sum, mut previous) =
        (source, rearrange::reshape(rw, initial, &sizes), None);
    for position in 0..ty.shape()[along] {
        first[along] = position;
        let layer = vector::ExtractStridedSlice::build(
            rw,
            ty.with_shape(&sizes),
            source,
            &first,
            &sizes,
            &strides,
        )
        .result(rw);
        sum = match (scan.inclusive(rw), previous.replace(layer)) {
            (true, None) => layer,
            (true, Some(_)) => build::combine(rw, kind, sum, layer),
            (false, None) => sum,
            (false, Some(earlier)) => build::combine(rw, kind, sum, earlier),
        };
        result =
            vector::InsertStridedSlice::build(rw, ty, sum, result, &first, &strides).result(rw);
    }
    vec![result, rearrange::reshape_to(rw, sum, rw.ty(initial))]
}
