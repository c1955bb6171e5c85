//! Attention as two products with a softmax between them.

use tilewright_ir::dialects::arith::{self, FastMath};
use tilewright_ir::dialects::linalg::IteratorType;
use tilewright_ir::dialects::{math, tm_tensor};
use tilewright_ir::{AffineExpr, AffineMap, Mixed, OpKind, Rewriter, Type, Value};
use tilewright_transforms::emit;

pub fn expand(rw: &mut Rewriter, op: tm_tensor::Attention) {
    let (inputs, output) = (op.inputs(rw).to_vec(), op.outputs(rw)[0]);
    let (query, key, value) = (inputs[0], inputs[1], inputs[2]);
    let is_double = inputs[..3].iter().any(|&input| rw.ty(input).element() == Type::f64());
    let (wide, last) = (if is_double { Type::f64() } else { Type::f32() }, rw.ty(query).rank() - 1);

    let mut sizes = emit::dims_as_typed(rw, query);
    let scale = match op.scale(rw) {
        Some(scale) => emit::number(rw, scale, wide),
        None => usual_scale(rw, sizes[last], wide),
    };
    sizes[last] = emit::dims_as_typed(rw, key)[last - 1];
    let scores = product(rw, [query, key], true, &sizes, wide);
    let scores = scaled_and_masked(rw, scores, scale, inputs.get(3).copied());
    let weights = softmax(rw, scores);
    let sizes = emit::dims_as_typed(rw, output);
    let mut result = product(rw, [weights, value], false, &sizes, wide);

    let narrow = rw.ty(output).element();
    if narrow != wide {
        let (blank, all) = (emit::empty(rw, &sizes, narrow), AffineMap::identity(last + 1));
        let rounded = emit::pointwise(rw, &[result], &[all], blank, |rw, x| {
            emit::resize_float(rw, x[0], narrow)
        });
        result = rw.result(rounded, 0);
    }
    rw.replace_op(op.0, &[result]);
}

/// `1 / sqrt(depth)`.
fn usual_scale(rw: &mut Rewriter, depth: Mixed, ty: Type) -> Value {
    match depth {
        Mixed::Const(depth) => emit::number(rw, (depth as f64).sqrt().recip(), ty),
        Mixed::Value(depth) => {
            let depth = emit::convert(rw, arith::IndexCast::KIND, depth, Type::int(64));
            let depth = emit::convert(rw, arith::SIToFP::KIND, depth, ty);
            emit::arithmetic(rw, math::Rsqrt::KIND, &[depth])
        }
    }
}

/// Parallel loops, and a last one that reduces.
fn reducing_last(loops: usize) -> Vec<IteratorType> {
    [vec![IteratorType::Parallel; loops - 1], vec![IteratorType::Reduction]].concat()
}

fn product(
    rw: &mut Rewriter,
    factors: [Value; 2],
    is_transposed: bool,
    sizes: &[Mixed],
    ty: Type,
) -> Value {
    let loops = sizes.len() + 1;
    let [row, column, depth] = [loops - 3, loops - 2, loops - 1];
    let right = if is_transposed { [column, depth] } else { [depth, column] };
    let maps = [[row, depth], right, [row, column]]
        .map(|own| AffineMap::picking(loops, (0..row).chain(own)));
    let zero = emit::zero(rw, ty);
    let zeros = emit::filled(rw, sizes, zero);
    let sum = emit::generic(rw, &factors, &[zeros], &maps, &reducing_last(loops), |rw, x| {
        let factors = [x[0], x[1]].map(|factor| emit::resize_float(rw, factor, ty));
        let term = emit::arithmetic(rw, arith::MulF::KIND, &factors);
        vec![emit::arithmetic(rw, arith::AddF::KIND, &[x[2], term])]
    });
    rw.result(sum, 0)
}

fn scaled_and_masked(rw: &mut Rewriter, scores: Value, scale: Value, mask: Option<Value>) -> Value {
    let (rank, ty) = (rw.ty(scores).rank(), rw.ty(scale));
    let (mut inputs, mut maps) = (vec![scores], vec![AffineMap::identity(rank)]);
    if let Some(mask) = mask {
        let shape = rw.ty(mask).shape();
        let index =
            |(dim, &size): (usize, &i64)| if size == 1 { 0.into() } else { AffineExpr::dim(dim) };
        inputs.push(mask);
        maps.push(AffineMap::of(rank, 0, (rank - shape.len()..).zip(shape).map(index)));
    }
    let blank = emit::empty_like(rw, scores);
    let adjusted = emit::pointwise(rw, &inputs, &maps, blank, |rw, x| {
        let score = emit::arithmetic(rw, arith::MulF::KIND, &[x[0], scale]);
        if mask.is_none() {
            return score;
        }
        let bias = if rw.ty(x[1]).is_bool() {
            let [open, shut] = [0.0, f64::NEG_INFINITY].map(|bias| emit::number(rw, bias, ty));
            emit::arithmetic(rw, arith::Select::KIND, &[x[1], open, shut])
        } else {
            emit::resize_float(rw, x[1], ty)
        };
        emit::arithmetic(rw, arith::AddF::KIND, &[score, bias])
    });
    rw.result(adjusted, 0)
}

/// Unlike `linalg.softmax`, this gives zeros for a row that is masked whole, as PyTorch does:
/// the maximum starts finite, and the sum at a number too small to show beside one.
fn softmax(rw: &mut Rewriter, scores: Value) -> Value {
    let (sizes, ty) = (emit::dims_as_typed(rw, scores), rw.ty(scores).element());
    let rank = sizes.len();
    let maps = [AffineMap::identity(rank), AffineMap::picking(rank, 0..rank - 1)];
    let reduce = |rw: &mut Rewriter, values: Value, combiner: OpKind, start: f64| {
        let start = emit::number(rw, start, ty);
        let starts = emit::filled(rw, &sizes[..rank - 1], start);
        let body = |rw: &mut Rewriter, x: &[Value]| vec![emit::arithmetic(rw, combiner, x)];
        let reduced = emit::generic(rw, &[values], &[starts], &maps, &reducing_last(rank), body);
        rw.result(reduced, 0)
    };
    let (lowest, tiny) =
        (if ty == Type::f64() { f64::MIN } else { f32::MIN.into() }, f32::MIN_POSITIVE);
    let (blank, greatest) =
        (emit::empty(rw, &sizes, ty), reduce(rw, scores, arith::MaxNumF::KIND, lowest));
    let powers = emit::pointwise(rw, &[scores, greatest], &maps, blank, |rw, x| {
        let shifted = emit::arithmetic(rw, arith::SubF::KIND, &x[..2]);
        emit::arithmetic(rw, math::Exp::KIND, &[shifted])
    });
    let powers = rw.result(powers, 0);
    let sums = reduce(rw, powers, arith::AddF::KIND, tiny.into());
    let weights = emit::pointwise(rw, &[powers, sums], &maps, blank, |rw, x| {
        let quotient = arith::DivF::build(rw, ty, x[0], x[1]);
        quotient.set_fastmath(rw, FastMath::ARCP);
        quotient.result(rw)
    });
    rw.result(weights, 0)
}
