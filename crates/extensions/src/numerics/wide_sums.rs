//! Keeps a sum in a wider type than its result, and rounds it once.
//!
//!     c = matmul(a, b) into bf16 c0   =>   c = truncf(matmul(a, b) into extf(c0))
//!
//! In `bf16`, 256 + 1 is 256. So sums of 16-bit floats are kept in `f32`. Long sums in `f32` go in
//! blocks where they are scheduled (`lower::long_sums`), and are kept in `f64` where they are not.

use crate::labels::Heirs;
use rustc_hash::FxHashSet;
use tilewright_analysis::bounds;
use tilewright_analysis::dependence::accumulating_loops;
use tilewright_ir::dialects::vector::{self, CombiningKind};
use tilewright_ir::dialects::{arith, linalg, math, memref};
use tilewright_ir::interfaces::Structured;
use tilewright_ir::{AffineMap, Ir, Mixed, Op, Rewriter, Type, Value};
use tilewright_transforms::emit;
use tilewright_transforms::structured::{self, check_in_place, with_operands};

/// Up to here, adding one `f32` term after another stays within 1e-4 even if all round one way.
const MOST_PLAIN_TERMS: i64 = 8192;

/// How the conversions around a widened op are spelled, on tensors.
#[derive(Clone, Copy, PartialEq)]
pub enum Conversions {
    /// As structured ops, which a schedule can fuse.
    Structured,
    /// As `arith` ops, which the later steps of a script that is under way will not match.
    Arithmetic,
}

/// Widens every sum of 16-bit floats within `root`. Says whether there was one.
pub fn widen_narrow_sums(rw: &mut Rewriter, root: Op) -> bool {
    let mark = rw.op_count();
    for op in rw.postorder(root) {
        if let Some(softmax) = rw.view::<linalg::Softmax>(op) {
            widen_softmax(rw, softmax);
        } else if let Some(accumulator) = narrow_vector_accumulator(rw, op) {
            widen_vector_sum(rw, op, accumulator);
        } else {
            widen_narrow_sum(rw, op, Conversions::Structured);
        }
    }
    rw.op_count() > mark
}

/// Widens `op` if it is a structured op that sums 16-bit floats. Gives the op that now does the sum.
pub fn widen_narrow_sum(rw: &mut Rewriter, op: Op, conversions: Conversions) -> Op {
    match Structured::of(rw, op) {
        Some(sum) => widen(rw, sum, Widening { most_bits: 16, least_terms: 2 }, conversions),
        None => op,
    }
}

/// Widens the `f32` sums within `root` that may be long, and would run as plain loops.
pub fn widen_long_sums(rw: &mut Rewriter, root: Op) {
    let widening = Widening { most_bits: 32, least_terms: MOST_PLAIN_TERMS + 1 };
    for op in rw.postorder(root) {
        if let Some(sum) = Structured::of(rw, op) {
            widen(rw, sum, widening, Conversions::Structured);
        }
    }
}

/// Which sums to widen.
#[derive(Clone, Copy)]
struct Widening {
    most_bits: u32,
    least_terms: i64,
}

impl Widening {
    fn wide_type(self) -> Type {
        if self.most_bits < 32 { Type::f32() } else { Type::f64() }
    }

    fn applies_to(self, element: Type) -> bool {
        element.is_float() && (16..=self.most_bits).contains(&element.bits().unwrap_or(0))
    }
}

fn widen(rw: &mut Rewriter, op: Structured, widening: Widening, conversions: Conversions) -> Op {
    let first_init = op.inputs(rw).len();
    let is_sum = |&operand: &usize| {
        let element = rw.ty(rw.arguments(op.body(rw))[operand]);
        widening.applies_to(element) && running_sum(rw, op, operand).is_some()
    };
    let sums: Vec<_> = (first_init..rw.operands(op.0).len()).filter(is_sum).collect();
    if sums.is_empty()
        || most_terms(rw, op) < widening.least_terms
        || check_in_place(rw, "widen", op).is_err()
    {
        return op.0;
    }

    let (wide, narrow_operands) = (widening.wide_type(), rw.operands(op.0).to_vec());
    let (mut operands, heirs) = (narrow_operands.clone(), Heirs::of(rw, op.0));
    rw.before(op.0);
    for &operand in &sums {
        operands[operand] = widened_copy(rw, operands[operand], wide, conversions);
    }
    let widened = rebuilt_on(rw, op, &operands);
    let mut results = rw.results(widened.0).to_vec();
    for &operand in &sums {
        rw.scoped(|rw| widen_body(rw, widened, operand, wide));
        let narrow = narrow_operands[operand];
        match results.get_mut(operand - first_init) {
            Some(result) => *result = converted(rw, *result, rw.ty(narrow).element(), conversions),
            None => store_back(rw, operands[operand], narrow),
        }
    }
    rw.replace_op_by(op.0, widened.0, &results);
    heirs.label(rw, Some(widened.0), "cast");
    widened.0
}

/// How many terms one element of a result may have.
fn most_terms(ir: &Ir, op: Structured) -> i64 {
    let (extents, sources) = (op.static_extents(ir), op.extent_sources(ir));
    let bound = |dim: usize| match (extents[dim], sources.get(dim)) {
        (extent @ 0.., _) => extent,
        (_, Some(&(operand, at))) => bounds::dim_upper(ir, operand, at).unwrap_or(i64::MAX),
        (_, None) => i64::MAX,
    };
    accumulating_loops(ir, op).into_iter().map(bound).fold(1, i64::saturating_mul)
}

/// The ops through which the running value of an init passes, in order, if they only add to it.
fn running_sum(ir: &Ir, op: Structured, operand: usize) -> Option<Vec<Op>> {
    let body = op.body(ir);
    let (terminator, result) = (ir.last_op(body)?, operand - op.inputs(ir).len());
    let mut running = FxHashSet::from_iter([ir.arguments(body)[operand]]);
    let (mut steps, mut adds) = (Vec::new(), false);
    for inner in ir.ops(body).filter(|&inner| inner != terminator) {
        if ir.captured_values(inner).iter().any(|value| running.contains(value)) {
            return None;
        }
        let is_running = |at: &usize| running.contains(&ir.operand(inner, *at));
        let positions: Vec<_> = (0..ir.operands(inner).len()).filter(is_running).collect();
        match (ir.kind(inner), &positions[..]) {
            (_, []) => continue,
            (kind, [_]) if kind == arith::AddF::KIND => adds = true,
            (kind, [0]) if kind == arith::SubF::KIND => adds = true,
            (kind, [2]) if kind == math::Fma::KIND => adds = true,
            (kind, _) if kind == arith::Select::KIND || is_conversion(ir, inner) => {}
            _ => return None,
        }
        running.insert(ir.result(inner, 0));
        steps.push(inner);
    }
    let mut yielded = ir.operands(terminator).iter().enumerate();
    let is_private = yielded.all(|(at, value)| running.contains(value) == (at == result));
    (adds && is_private).then_some(steps)
}

fn is_conversion(ir: &Ir, op: Op) -> bool {
    let rounds_to_nearest = ir.attr(op, "roundingmode").is_none();
    ir.is::<arith::ExtF>(op) || ir.is::<arith::TruncF>(op) && rounds_to_nearest
}

/// A named op stays one if its body, which converts the inputs to the result's type, loses nothing.
fn rebuilt_on(rw: &mut Rewriter, op: Structured, operands: &[Value]) -> Structured {
    let element = rw.ty(op.inits(rw)[0]).element();
    if op.inputs(rw).iter().all(|&input| rw.ty(input).element() == element) {
        return Structured(with_operands(rw, op.0, operands));
    }
    structured::as_generic(rw, op, operands, &op.maps(rw), &op.iterators(rw))
}

/// Makes the body compute the running value of one init in `wide`, or wider where it already did.
fn widen_body(rw: &mut Rewriter, op: Structured, operand: usize, wide: Type) {
    let (body, steps) = (op.body(rw), running_sum(rw, op, operand).unwrap_or_default());
    rw.set_type(rw.arguments(body)[operand], wide);
    for step in steps {
        let result = rw.result(step, 0);
        let ty = if rw.ty(result).bits() < wide.bits() { wide } else { rw.ty(result) };
        if is_conversion(rw, step) {
            let source = rw.operand(step, 0);
            let same = convert(rw.before(step), source, ty);
            rw.replace_op(step, &[same]);
        } else {
            compute_in(rw, step, ty);
        }
    }
    let terminator = rw.last_op(body).expect("a body ends in a yield");
    let result = operand - op.inputs(rw).len();
    let total = rw.operand(terminator, result);
    let total = convert(rw.before(terminator), total, wide);
    rw.set_operand(terminator, result, total);
}

/// Lets an arithmetic op work on elements of type `wide`. So does a product that only it uses,
/// which is then not rounded either.
fn compute_in(rw: &mut Rewriter, op: Op, wide: Type) {
    for position in 0..rw.operands(op).len() {
        let operand = rw.operand(op, position);
        let element = rw.ty(operand).element();
        if !element.is_float() || element == wide {
            continue;
        }
        match rw.defined_by::<arith::MulF>(operand).filter(|_| rw.only_use(operand).is_some()) {
            Some(product) if rw.parent_block(product.0) == rw.parent_block(op) => {
                compute_in(rw, product.0, wide)
            }
            _ => {
                let place = emit::standing_place(rw, op);
                let widened = convert(rw.before(place), operand, wide);
                rw.set_operand(op, position, widened);
            }
        }
    }
    let result = rw.result(op, 0);
    rw.set_type(result, rw.ty(result).with_element(wide));
}

/// A float, or a vector or tensor of them, with elements of another float type.
fn convert(rw: &mut Rewriter, value: Value, element: Type) -> Value {
    let from = rw.ty(value);
    if from.element() == element {
        return value;
    }
    let grows = from.element().bits() < element.bits();
    let kind = if grows { arith::ExtF::KIND } else { arith::TruncF::KIND };
    let conversion = rw.create_simple(kind, &[value], &[from.with_element(element)]);
    rw.result(conversion, 0)
}

fn convert_into(rw: &mut Rewriter, source: Value, target: Value) -> Op {
    let (map, element) = (AffineMap::identity(rw.ty(source).rank()), rw.ty(target).element());
    emit::pointwise(rw, &[source], &[map], target, |rw, elements| convert(rw, elements[0], element))
}

/// A new tensor or buffer with the sizes of `shaped`.
fn blank_like(rw: &mut Rewriter, shaped: Value, element: Type) -> Value {
    let sizes = emit::dims_as_typed(rw, shaped);
    if rw.ty(shaped).is_tensor() {
        return emit::empty(rw, &sizes, element);
    }
    let (shape, dynamic) = Mixed::split(&sizes);
    memref::Alloc::build(rw, Type::memref(&shape, element), &dynamic, &[]).memref(rw)
}

fn converted(rw: &mut Rewriter, tensor: Value, element: Type, conversions: Conversions) -> Value {
    if conversions == Conversions::Arithmetic {
        return convert(rw, tensor, element);
    }
    let blank = blank_like(rw, tensor, element);
    let copy = convert_into(rw, tensor, blank);
    rw.result(copy, 0)
}

/// The contents of a tensor or buffer in a new one of wider elements.
fn widened_copy(rw: &mut Rewriter, narrow: Value, wide: Type, conversions: Conversions) -> Value {
    if rw.ty(narrow).is_memref() {
        let buffer = blank_like(rw, narrow, wide);
        convert_into(rw, narrow, buffer);
        return buffer;
    }
    let scalar = rw.defined_by::<linalg::Fill>(narrow).map(|fill| rw.operand(fill.0, 0));
    match scalar.filter(|&scalar| rw.ty(scalar) == rw.ty(narrow).element()) {
        Some(scalar) if conversions == Conversions::Structured => {
            let (scalar, blank) = (convert(rw, scalar, wide), blank_like(rw, narrow, wide));
            let fill = emit::fill(rw, scalar, blank);
            rw.result(fill, 0)
        }
        _ => converted(rw, narrow, wide, conversions),
    }
}

fn store_back(rw: &mut Rewriter, wide: Value, narrow: Value) {
    convert_into(rw, wide, narrow);
    memref::Dealloc::build(rw, wide);
}

/// All of it runs in `f32`: the sum of a long row is past the range of `f16`.
fn widen_softmax(rw: &mut Rewriter, softmax: linalg::Softmax) {
    let (input, output) = (softmax.input(rw), softmax.output(rw));
    let element = rw.ty(output).element();
    if !is_narrow(element) || rw.ty(input).element() != element {
        return;
    }
    let heirs = Heirs::of(rw.before(softmax.0), softmax.0);
    let wide_input = widened_copy(rw, input, Type::f32(), Conversions::Structured);
    let wide_output = blank_like(rw, output, Type::f32());
    let widened = with_operands(rw, softmax.0, &[wide_input, wide_output]);
    let mut results = rw.results(widened).to_vec();
    match results.first_mut() {
        Some(result) => *result = converted(rw, *result, element, Conversions::Structured),
        None => store_back(rw, wide_output, output),
    }
    if rw.ty(wide_input).is_memref() {
        memref::Dealloc::build(rw, wide_input);
    }
    rw.replace_op(softmax.0, &results);
    heirs.label(rw, Some(widened), "cast");
}

fn is_narrow(element: Type) -> bool {
    element.is_float() && element.bits() == Some(16)
}

/// The element type of a vector op that sums 16-bit floats.
fn narrow_vector_accumulator(ir: &Ir, op: Op) -> Option<Type> {
    let kind = None
        .or_else(|| Some(ir.view::<vector::MultiDimReduction>(op)?.kind(ir)))
        .or_else(|| Some(ir.view::<vector::Reduction>(op)?.kind(ir)))
        .or_else(|| Some(ir.view::<vector::Contraction>(op)?.kind(ir)))?;
    let element = ir.ty(ir.result(op, 0)).element();
    let has_one_type = ir.operands(op).iter().all(|&operand| ir.ty(operand).element() == element);
    (kind == CombiningKind::Add && is_narrow(element) && has_one_type).then_some(element)
}

fn widen_vector_sum(rw: &mut Rewriter, op: Op, narrow: Type) {
    // Under a mask, the sum's result is that of the mask op.
    let outer = emit::standing_place(rw, op);
    if outer != op && rw.view::<vector::Mask>(outer).is_none_or(|mask| mask.passthru(rw).is_some())
    {
        return;
    }
    compute_in(rw, op, Type::f32());
    let result = rw.result(outer, 0);
    rw.set_type(result, rw.ty(result).with_element(Type::f32()));
    let rounded = convert(rw.after(outer), result, narrow);
    let rounding = rw.defining_op(rounded);
    rw.replace_uses_if(result, rounded, |_, at| Some(at.op) != rounding);
}
