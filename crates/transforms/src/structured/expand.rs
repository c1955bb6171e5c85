//! Spells ops out as structured ops in destination-passing style, and turns copies from one form
//! into another.

use super::padding::PadAmounts;
use super::rebuild::{expect_on_tensors, loop_index, with_operands};
use crate::emit::{self, Window};
use crate::pads::padding_value;
use crate::refusal::{Refusable, refuse};
use tilewright_ir::dialects::linalg::IteratorType::{Parallel, Reduction};
use tilewright_ir::dialects::{arith, bufferization, linalg, math, memref, tensor};
use tilewright_ir::interfaces::{Slice, permuted};
use tilewright_ir::{AffineMap, Attr, Mapping, Mixed, Op, Rewriter, Type, Value, match_op};

/// What a structured op with one init leaves: its result, or the buffer.
fn output_of(rw: &Rewriter, op: Op) -> Value {
    rw.results(op).first().or(rw.operands(op).last()).copied().expect("an init")
}

/// Softmax as a maximum, the exponentials, their sum and a division. Returns the last.
pub fn decompose_softmax(rw: &mut Rewriter, op: Op) -> Refusable<Op> {
    let Some(softmax) = rw.view::<linalg::Softmax>(op) else {
        return refuse(
            rw,
            "decompose",
            op,
            "payload is not a decomposable op",
            "apply this step to `linalg.softmax`",
        );
    };
    let (input, output, axis) =
        (softmax.input(rw), softmax.output(rw), softmax.dimension(rw) as usize);
    let (rank, element) = (rw.ty(input).rank(), rw.ty(input).element());
    if !element.is_float()
        || element != rw.ty(output).element()
        || rw.ty(input).is_memref() != rw.ty(output).is_memref()
    {
        return refuse(
            rw,
            "decompose",
            op,
            "its operands are not two tensors or two memrefs of one float type",
            "convert the input first",
        );
    }
    let (all, rows) =
        (AffineMap::identity(rank), AffineMap::picking(rank, (0..rank).filter(|&dim| dim != axis)));
    let mut sizes = emit::dims_as_typed(rw.before(op), input);
    sizes.remove(axis);
    let per_row = if rw.ty(input).is_memref() {
        let (shape, dynamic) = Mixed::split(&sizes);
        memref::Alloc::build(rw, Type::memref(&shape, element), &dynamic, &[]).memref(rw)
    } else {
        emit::empty(rw, &sizes, element)
    };
    let reduce = |rw: &mut Rewriter, values: Value, combiner, neutral: f64| {
        let neutral = emit::number(rw, neutral, element);
        let init = emit::fill(rw, neutral, per_row);
        let iterators: Vec<_> =
            (0..rank).map(|dim| if dim == axis { Reduction } else { Parallel }).collect();
        let body =
            |rw: &mut Rewriter, elements: &[Value]| vec![emit::arithmetic(rw, combiner, elements)];
        let reduced =
            emit::generic(rw, &[values], &[output_of(rw, init)], &[all, rows], &iterators, body);
        output_of(rw, reduced)
    };
    let greatest = reduce(rw, input, arith::MaxNumF::KIND, f64::NAN);
    let powers = emit::pointwise(rw, &[input, greatest], &[all, rows], output, |rw, elements| {
        let shifted = emit::arithmetic(rw, arith::SubF::KIND, &elements[..2]);
        emit::arithmetic(rw, math::Exp::KIND, &[shifted])
    });
    let powers = output_of(rw, powers);
    let sums = reduce(rw, powers, arith::AddF::KIND, 0.0);
    let divide = |rw: &mut Rewriter, elements: &[Value]| {
        emit::arithmetic(rw, arith::DivF::KIND, &elements[..2])
    };
    let quotients = emit::pointwise(rw, &[powers, sums], &[all, rows], output, divide);
    if rw.ty(per_row).is_memref() {
        memref::Dealloc::build(rw, per_row);
    }
    rw.replace_op_with(op, quotients);
    Ok(quotients)
}

/// A `linalg.generic` that computes each element of `blank` as the region of `op` does from its indices.
fn generate_into(rw: &mut Rewriter, op: Op, blank: Value) -> Op {
    let body = rw.body(op);
    emit::pointwise(rw, &[], &[], blank, |rw, _| {
        let indices: Vec<_> =
            (0..rw.ty(blank).rank()).filter_map(|dim| loop_index(rw, dim).as_value()).collect();
        rw.clone_body(body, &mut Mapping::of(rw.arguments(body), &indices))[0]
    })
}

fn pad_into_destination(rw: &mut Rewriter, pad: tensor::Pad) -> Value {
    let (amounts, source, ty) = (PadAmounts::of(rw, pad), pad.source(rw), rw.ty(pad.result(rw)));
    let sizes = amounts.padded_sizes(rw, pad);
    let sizes = emit::sizes_for(rw, &sizes, ty.shape());
    if pad.nofold(rw)
        && amounts.low.iter().chain(&amounts.high).all(|&amount| amount == Mixed::Const(0))
    {
        let fresh = bufferization::AllocTensor::build(rw, ty, &Mixed::split(&sizes).1, None, None)
            .result(rw);
        let copy = emit::copy(rw, source, fresh);
        return rw.result(copy, 0);
    }
    let blank = emit::empty(rw, &sizes, ty.element());
    let background = match padding_value(rw, pad).filter(|&value| rw.ty(value).is_scalar()) {
        Some(mut value) => {
            if let Some(constant) =
                rw.defining_op(value).filter(|_| rw.is_defined_inside(value, pad.0))
            {
                let copy = rw.clone_op(constant, &mut Mapping::new());
                value = rw.result(copy, 0);
            }
            emit::fill(rw, value, blank)
        }
        None => generate_into(rw, pad.0, blank),
    };
    let window = Window::new(amounts.low, emit::dims_as_typed(rw, source));
    emit::insert_slice(rw, source, rw.result(background, 0), &window)
}

fn insert_elements(rw: &mut Rewriter, op: Op) -> Value {
    let ty = rw.ty(rw.result(op, 0));
    let (strides, mut whole) =
        (Type::row_major_strides(ty.shape()), tensor::Empty::build(rw, ty, &[]).result(rw));
    for (element, at) in rw.operands(op).to_vec().into_iter().zip(0i64..) {
        let indices: Vec<_> = strides
            .iter()
            .zip(ty.shape())
            .map(|(stride, extent)| emit::index(rw, at / stride % extent))
            .collect();
        whole = tensor::Insert::build(rw, ty, element, whole, &indices).result(rw);
    }
    whole
}

/// Rewrites a `tensor.pad`, `tensor.generate` or `tensor.from_elements` as updates of a new
/// tensor, and returns the last.
pub fn into_destination_style(rw: &mut Rewriter, op: Op) -> Refusable<Op> {
    rw.before(op);
    let result = match_op!(rw, op, {
        tensor::Pad(pad) => pad_into_destination(rw, pad),
        tensor::FromElements(_) => insert_elements(rw, op),
        tensor::Generate(generate) => {
            let blank = emit::empty_like(rw, generate.result(rw));
            let generic = generate_into(rw, op, blank);
            rw.result(generic, 0)
        },
        _ => {
            let fix = "apply it to `tensor.pad`, `tensor.generate` or `tensor.from_elements`";
            return refuse(rw, "rewrite", op, "it has no form in destination-passing style", fix);
        },
    });
    let cast = emit::cast(rw, result, rw.ty(rw.result(op, 0)));
    rw.replace_op(op, &[cast]);
    Ok(rw.defining_op(result).expect("the last new op"))
}

/// Makes the copy in an insertion explicit, and returns that `linalg.copy`.
pub fn insert_slice_to_copy(rw: &mut Rewriter, op: Op) -> Refusable<Op> {
    let Some(slice) = Slice::of(rw, op).filter(|slice| slice.part == rw.operand(op, 0)) else {
        return refuse(
            rw,
            "find a copy in",
            op,
            "it inserts no slice",
            "apply it to `tensor.insert_slice` or `tensor.parallel_insert_slice`",
        );
    };
    if let Some(copy) = rw.defined_by::<linalg::Copy>(slice.part) {
        return Ok(copy.0);
    }
    let site = emit::standing_place(rw, op);
    let place = slice.build(rw.before(site), tensor::ExtractSlice::KIND);
    let copy = emit::copy(rw, slice.part, rw.result(place, 0));
    rw.set_operand(op, 0, rw.result(copy, 0));
    Ok(copy)
}

pub fn copy_to_memref(rw: &mut Rewriter, op: Op) -> Refusable<Op> {
    let is_plain = |a: Type, b: Type| {
        a.is_memref() && b.is_memref() && a.element() == b.element() && a.rank() == b.rank()
    };
    match *rw.operands(op) {
        [source, target] if rw.is::<linalg::Copy>(op) && is_plain(rw.ty(source), rw.ty(target)) => {
            let copy = memref::Copy::build(rw.before(op), source, target).0;
            rw.replace_op_with(op, copy);
            Ok(copy)
        }
        _ => refuse(
            rw,
            "make a `memref.copy` of",
            op,
            "it is no `linalg.copy` between memrefs of one element type",
            "bufferize first",
        ),
    }
}

/// Stores the input number `input` of a matrix product transposed.
pub fn transpose_matmul(rw: &mut Rewriter, op: Op, input: usize) -> Refusable<Op> {
    let target = expect_on_tensors(rw, "transpose", op)?;
    let (mut maps, mut operands) = (target.maps(rw), rw.operands(op).to_vec());
    let is_matmul = rw.is::<linalg::Matmul>(op) || rw.is::<linalg::BatchMatmul>(op);
    if !is_matmul || maps[input].results().len() < 2 {
        return refuse(
            rw,
            "transpose",
            op,
            "it is no `linalg.matmul` or `linalg.batch_matmul` of two matrices",
            "match those ops by name",
        );
    }
    let rank = maps[input].results().len();
    let mut order: Vec<_> = (0..rank as i64).collect();
    order.swap(rank - 2, rank - 1);
    operands[input] = emit::transposed(rw.before(op), operands[input], &order);
    maps[input] = maps[input].with_results(permuted(maps[input].results(), &order));
    let transposed = with_operands(rw, op, &operands);
    rw.set_attr(transposed, "indexing_maps", Some(Attr::array(maps.into_iter().map(Attr::map))));
    rw.replace_op_with(op, transposed);
    Ok(transposed)
}
