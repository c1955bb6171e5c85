//! Moves the ops that widen a product's input into the product, so that it reads the narrow data.
//!
//!     w = (q - z[n]) * s[n]; c += a * w   =>   c[m, n] += a[m, k] * ((q[k, n] - z[n]) * s[n])
//!
//! A scale for each block of the sum splits that loop in two. A sum in `i64` of which only the low
//! half is used becomes one in `i32`. A sum of floats reads 4-bit integers eight to a word.

use super::nibbles;
use super::split::{Ready, split_sum};
use crate::labels::Heirs;
use crate::regular::{Draft, Operand, Replica};
use tilewright_analysis::dependence::{accumulator, combiner};
use tilewright_ir::dialects::{arith, linalg, tensor};
use tilewright_ir::interfaces::{Structured, is_pure};
use tilewright_ir::{AffineMap, Ir, Op, Rewriter, Type, Value};
use tilewright_transforms::emit;

/// What may be computed again for each tile that reads an element.
const CHEAP: [&str; 11] = [
    "arith.extsi",
    "arith.extui",
    "arith.extf",
    "arith.trunci",
    "arith.truncf",
    "arith.sitofp",
    "arith.uitofp",
    "arith.subi",
    "arith.subf",
    "arith.mulf",
    "linalg.yield",
];
/// How many ops may lie between a product and its narrow data.
const MAX_CHAIN: usize = 8;
/// Only data of at most this many bits counts as narrow.
const NARROW_BITS: u32 = 16;

fn bits(ir: &Ir, value: Value) -> u32 {
    ir.ty(value).element().bits().unwrap_or(u32::MAX)
}

/// The elementwise op that makes `value`, if it is cheap.
fn cheap_producer(ir: &Ir, value: Value) -> Option<Structured> {
    let op = Structured::defining(ir, value)
        .filter(|op| op.is_all_parallel(ir) && ir.results(op.0).len() == 1)?;
    let output = op.inputs(ir).len();
    let is_cheap = ir.children(op.0).all(|inner| CHEAP.contains(&ir.name(inner)));
    (is_cheap && op.maps(ir)[output].is_permutation() && !op.reads_operand(ir, output))
        .then_some(op)
}

/// The narrow tensor of which cheap ops make `value`.
pub fn narrow_source(ir: &Ir, value: Value) -> Option<Value> {
    let earlier = |&value: &Value| match ir.defined_by::<tensor::CollapseShape>(value) {
        Some(collapse) => Some(ir.operand(collapse.0, 0)),
        None => {
            let inputs = cheap_producer(ir, value)?.inputs(ir).iter().rev().copied();
            inputs.max_by_key(|&input| (ir.ty(input).rank(), !only_spreads(ir, input)))
        }
    };
    let mut chain = std::iter::successors(Some(value), earlier).take(MAX_CHAIN);
    let source = chain
        .find(|&source| bits(ir, source) <= NARROW_BITS && bits(ir, source) < bits(ir, value))?;
    ir.ty(source).is_tensor().then_some(source)
}

/// Whether `value` repeats a smaller tensor.
fn only_spreads(ir: &Ir, value: Value) -> bool {
    let value = ir
        .defined_by::<tensor::CollapseShape>(value)
        .map_or(value, |collapse| ir.operand(collapse.0, 0));
    let is_smaller = |&input: &Value| ir.ty(input).rank() < ir.ty(value).rank();
    cheap_producer(ir, value).is_some_and(|op| op.inputs(ir).iter().all(is_smaller))
}

/// Takes in what widens these inputs of `op`. Says whether anything changed.
pub fn keep_narrow(rw: &mut Rewriter, op: Op, inputs: &[usize]) -> bool {
    let Some(mut product) =
        Structured::of(rw, op).filter(|op| op.is_on_tensors(rw) && is_pure(rw, op.0))
    else {
        return false;
    };
    let heirs = Heirs::of(rw, op);
    let mut is_wanted: Vec<_> =
        (0..product.inputs(rw).len()).map(|input| inputs.contains(&input)).collect();
    while let Some(input) = is_wanted.iter().position(|&is_wanted| is_wanted) {
        let value = product.inputs(rw)[input];
        rw.before(product.0);
        let taken = (narrow_source(rw, value).is_some() || only_spreads(rw, value)).then(|| {
            take_in_producer(rw, product, input).or_else(|| take_in_collapse(rw, product, input))
        });
        let Some(new) = taken.flatten() else {
            is_wanted[input] = false;
            continue;
        };
        let added = Structured(new).inputs(rw).len() + 1 - is_wanted.len();
        is_wanted.splice(input..=input, vec![true; added]);
        rw.replace_op_with(product.0, new);
        product = Structured(new);
    }
    let is_float = rw.ty(product.inits(rw)[0]).element().is_float();
    for input in (0..product.inputs(rw).len()).filter(|_| is_float) {
        if let Some(new) = nibbles::read_as_words(rw.before(product.0), product, input) {
            rw.replace_op_with(product.0, new);
            product = Structured(new);
        }
    }
    let last = narrow_total(rw, product).unwrap_or(product.0);
    heirs.label(rw, Some(last), "narrow");
    last != op
}

/// `op` with the inputs of the producer of `input` in that one's place.
fn take_in_producer(rw: &mut Rewriter, op: Structured, input: usize) -> Option<Op> {
    let (mut draft, producer) = (Draft::of(rw, op), cheap_producer(rw, op.inputs(rw)[input])?);
    let (inner, map) = (Draft::of(rw, producer), draft.inputs[input].map);
    let index_of = |dim: usize| Some(map.results()[inner.outputs[0].map.position_of_dim(dim)?]);
    let point: Vec<_> = (0..inner.iterators.len()).map(index_of).collect::<Option<_>>()?;
    let restate = |operand: &Operand| {
        let indices = operand.map.results().iter().map(|index| index.replace(&point, &[]));
        Operand { value: operand.value, map: map.with_results(indices) }
    };
    draft.inputs.splice(input..=input, inner.inputs.iter().map(restate));
    if !draft.gives_all_extents() {
        return None;
    }
    let (own, yielded) = (input..input + inner.inputs.len(), rw.yielded(op.body(rw)).to_vec());
    Some(draft.build_whole(rw, |rw, inputs, outputs| {
        let element = Replica::new(rw, producer, &inputs[own.clone()])
            .get(rw, rw.yielded(producer.body(rw))[0]);
        let mut body = Replica::new(
            rw,
            op,
            &[&inputs[..own.start], &[element], &inputs[own.end..], outputs].concat(),
        );
        yielded.iter().map(|&value| body.get(rw, value)).collect()
    }))
}

/// `op` on what a collapse merged, with a loop of the sum for each merged dimension.
fn take_in_collapse(rw: &mut Rewriter, op: Structured, input: usize) -> Option<Op> {
    let collapse = rw.defined_by::<tensor::CollapseShape>(op.inputs(rw)[input])?;
    let (source, groups) = (rw.operand(collapse.0, 0), collapse.reassociation(rw));
    let indices = op.maps(rw)[input].results();
    let mut merged = groups.iter().zip(indices).filter(|entry| entry.0.len() > 1);
    let (group, index) = merged.next().filter(|_| merged.next().is_none())?;
    if groups.len() != indices.len() || indices.iter().filter(|&other| other == index).count() > 1 {
        return None;
    }
    let sizes: Vec<_> = group.iter().map(|&part| rw.ty(source).shape()[part]).collect();
    let draft = split_sum(rw, op, index.as_dim()?, &sizes, Some(Ready { input, value: source }))?;
    let yielded = rw.yielded(op.body(rw)).to_vec();
    Some(draft.build_whole(rw, |rw, inputs, outputs| {
        let mut body = Replica::new(rw, op, &[inputs, outputs].concat());
        yielded.iter().map(|&value| body.get(rw, value)).collect()
    }))
}

/// Replaces a sum of integers by one in 32 bits, if its only user keeps no more of it.
fn narrow_total(rw: &mut Rewriter, op: Structured) -> Option<Op> {
    let (&[result], word) = (rw.results(op.0), Type::int(32)) else { return None };
    let (addition, user) =
        (combiner(rw, op, 0).filter(|&op| rw.is::<arith::AddI>(op))?, rw.only_use(result)?);
    let reader =
        Structured::of(rw, user.op).filter(|reader| user.operand < reader.inputs(rw).len())?;
    let truncates =
        |inner: Op| rw.is::<arith::TruncI>(inner) && bits(rw, rw.result(inner, 0)) <= 32;
    let fill = rw.defined_by::<linalg::Fill>(op.inits(rw)[0])?;
    let is_wide =
        rw.ty(result).element() == Type::int(64) && rw.ty(rw.operand(fill.0, 0)) == Type::int(64);
    if !is_wide || !rw.users(rw.arguments(reader.body(rw))[user.operand]).all(truncates) {
        return None;
    }
    let running = accumulator(rw, op, 0).0;
    let term = *rw.operands(addition).iter().find(|&&operand| operand != running)?;

    let mut draft = Draft::of(rw, op);
    let start = rw.before(op.0).operand(fill.0, 0);
    let (start, sizes) = (
        super::convert(rw, arith::TruncI::KIND, start, word),
        emit::dims_as_typed(rw, draft.outputs[0].value),
    );
    let blank = emit::empty_like(rw, draft.outputs[0].value);
    draft.outputs[0].value = emit::filled(rw, &sizes, start);
    let narrow = draft.build_whole(rw, |rw, inputs, total| {
        let term = Replica::new(rw, op, inputs).get(rw, term);
        let term = super::convert(rw, arith::TruncI::KIND, term, word);
        vec![emit::arithmetic(rw, arith::AddI::KIND, &[total[0], term])]
    });
    let wide = emit::pointwise(
        rw,
        &[rw.result(narrow, 0)],
        &[AffineMap::identity(sizes.len())],
        blank,
        |rw, elements| super::convert(rw, arith::ExtSI::KIND, elements[0], Type::int(64)),
    );
    rw.replace_op_with(op.0, wide);
    Some(narrow)
}
