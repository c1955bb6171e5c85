//! The entry function's contract with its caller.

use tilewright_analysis::sizes::{ArgumentDim, Extent, SizeRule};
use tilewright_ir::dialects::{func, memref, vector};
use tilewright_ir::interfaces::Slice;
use tilewright_ir::{AffineMap, DYNAMIC, Mixed, Op, Rewriter, Type, Value};
use tilewright_transforms::emit;
use tilewright_transforms::vector::build;

/// A caller has arrays, so it passes and gets a vector as one.
pub fn pass_vectors_as_tensors(rw: &mut Rewriter, entry: Op) {
    let as_tensor =
        |ty: Type| if ty.is_vector() { Type::tensor(ty.shape(), ty.element()) } else { ty };
    let whole = |rw: &mut Rewriter, rank| {
        (vec![emit::index(rw, 0); rank], AffineMap::identity(rank), vec![true; rank])
    };
    let body = rw.before(entry).body(entry);
    for argument in rw.arguments(body).to_vec() {
        let (ty, uses) = (rw.ty(argument), rw.uses(argument).collect::<Vec<_>>());
        if ty.is_vector() {
            rw.at_start(body).set_type(argument, as_tensor(ty));
            let ((origin, map, in_bounds), padding) =
                (whole(rw, ty.rank()), build::poison(rw, ty.element()));
            let read = vector::TransferRead::build(
                rw, ty, argument, &origin, padding, None, map, &in_bounds,
            );
            uses.into_iter()
                .for_each(|found| rw.set_operand(found.op, found.operand, read.vector(rw)));
        }
    }
    for exit in rw.children(entry).filter(|&op| rw.is::<func::Return>(op)).collect::<Vec<_>>() {
        for (position, value) in rw.operands(exit).to_vec().into_iter().enumerate() {
            let ty = rw.ty(value);
            if ty.is_vector() {
                let (origin, map, in_bounds) = whole(rw.before(exit), ty.rank());
                let empty = emit::empty(rw, &Mixed::join(ty.shape(), &[]), ty.element());
                let write = vector::TransferWrite::build(
                    rw,
                    Some(rw.ty(empty)),
                    value,
                    empty,
                    &origin,
                    None,
                    map,
                    &in_bounds,
                );
                rw.set_operand(exit, position, rw.result(write.0, 0));
            }
        }
    }
    let (inputs, results) = func::Func(entry).function_type(rw).signature().unwrap_or_default();
    let [inputs, results] =
        [inputs, results].map(|types| types.iter().copied().map(as_tensor).collect::<Vec<_>>());
    func::Func(entry).set_function_type(rw, Type::function(&inputs, &results));
}

/// Writes into the IR that the caller, which is the only one, has checked `rules`.
pub fn state_sizes(rw: &mut Rewriter, entry: Op, rules: &[SizeRule]) {
    let body = rw.before(entry).body(entry);
    let arguments = rw.arguments(body).to_vec();
    let uses: Vec<Vec<_>> = arguments.iter().map(|&argument| rw.uses(argument).collect()).collect();
    rw.at_start(body);
    for (argument, uses) in uses.into_iter().enumerate() {
        let (buffer, ty) = (arguments[argument], rw.ty(arguments[argument]));
        if ty.layout().is_some() || !rules.iter().any(|rule| rule.size.argument == argument) {
            continue;
        }
        let size = |dim: usize| match (
            ty.shape()[dim],
            SizeRule::resolve(rules, ArgumentDim { argument, dim }),
        ) {
            (DYNAMIC, Extent::Of(first)) => emit::dim(rw, arguments[first.argument], first.dim),
            (DYNAMIC, Extent::Fixed(size)) | (size, _) => Mixed::Const(size),
        };
        let sizes: Vec<_> = (0..ty.rank()).map(size).collect();
        let restated = with_sizes(rw, buffer, &sizes);
        uses.into_iter().for_each(|found| rw.set_operand(found.op, found.operand, restated));
    }
}

/// The same dense buffer, with sizes that `bounds` can relate to those of others.
pub fn with_sizes(rw: &mut Rewriter, buffer: Value, sizes: &[Mixed]) -> Value {
    dense_view(rw, buffer, rw.ty(buffer), sizes)
}

/// The start of a dense buffer, as one of the type `ty`.
pub fn dense_view(rw: &mut Rewriter, buffer: Value, ty: Type, sizes: &[Mixed]) -> Value {
    let mut strides = vec![Mixed::Const(1); sizes.len()];
    for dim in (1..sizes.len()).rev() {
        strides[dim - 1] = emit::mul(rw, strides[dim], sizes[dim]);
    }
    let sizes = emit::sizes_for(rw, sizes, ty.shape());
    let strides = emit::sizes_for(rw, &strides, &Type::row_major_strides(ty.shape()));
    let cast = Slice::create(
        rw,
        memref::ReinterpretCast::KIND,
        &[buffer],
        Some(ty),
        [&[Mixed::Const(0)], &sizes, &strides],
    );
    rw.result(cast, 0)
}
