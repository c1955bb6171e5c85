//! Finds the narrow elements, and their zero points, behind the two factors of a product.
//!
//! Integer sums wrap around at 32 bits, so any wider type on the way, such as an importer's `i64`,
//! changes nothing.

use crate::regular::sources;
use tilewright_analysis::contraction::Contraction;
use tilewright_analysis::dependence::accumulator;
use tilewright_ir::dialects::arith;
use tilewright_ir::dialects::linalg::{self, IteratorType};
use tilewright_ir::interfaces::Structured;
use tilewright_ir::{FloatKind, Ir, Type, Value};

/// The element of one input, widened, less its zero points.
#[derive(Clone)]
pub struct Factor {
    pub input: usize,
    pub element: Type,
    pub is_signed: bool,
    /// Values of the body that are the same for all terms.
    pub zero_points: Vec<Value>,
}

/// The factors of `op`, if it sums their products in `i32`, or those of two `bf16` in `f32`.
pub fn of(ir: &Ir, op: Structured) -> Option<[Factor; 2]> {
    let sum = Contraction::of(ir, op).filter(|sum| sum.adds(ir) && op.inits(ir).len() == 1)?;
    let running = accumulator(ir, op, 0).0;
    let term = *ir.operands(sum.combiner?).iter().find(|&&operand| operand != running)?;
    let product = ir.defining_op(without_resizing(ir, term))?;
    let [a, b] = match ir.ty(running) {
        ty if ty == Type::int(32) && ir.is::<arith::MulI>(product) => {
            [0, 1].map(|side| integer(ir, op, ir.operand(product, side)))
        }
        ty if ty == Type::f32() && ir.is::<arith::MulF>(product) => {
            [0, 1].map(|side| brain_float(ir, op, ir.operand(product, side)))
        }
        _ => return None,
    };
    Some([a?, b?])
}

fn input_of(ir: &Ir, op: Structured, element: Value) -> Option<usize> {
    let inputs = &ir.arguments(op.body(ir))[..op.inputs(ir).len()];
    inputs
        .iter()
        .position(|&input| input == element)
        .filter(|&input| ir.ty(op.inputs(ir)[input]).is_tensor())
}

fn brain_float(ir: &Ir, op: Structured, factor: Value) -> Option<Factor> {
    let element = ir.operand(ir.defined_by::<arith::ExtF>(factor)?.0, 0);
    let input =
        input_of(ir, op, element).filter(|_| ir.ty(element) == Type::float(FloatKind::BF16))?;
    Some(Factor {
        input,
        element: Type::float(FloatKind::BF16),
        is_signed: true,
        zero_points: Vec::new(),
    })
}

fn is_wide(ir: &Ir, value: Value) -> bool {
    ir.ty(value).is_signless_int() && ir.ty(value).bits() >= Some(32)
}

/// `value` before the conversions that keep its lowest 32 bits.
fn without_resizing(ir: &Ir, mut value: Value) -> Value {
    while let Some(op) = ir.defining_op(value)
        && (ir.is::<arith::ExtSI>(op) || ir.is::<arith::ExtUI>(op) || ir.is::<arith::TruncI>(op))
        && is_wide(ir, value)
        && is_wide(ir, ir.operand(op, 0))
    {
        value = ir.operand(op, 0);
    }
    value
}

fn integer(ir: &Ir, op: Structured, factor: Value) -> Option<Factor> {
    let (mut value, mut zero_points) = (without_resizing(ir, factor), Vec::new());
    while let Some(difference) = ir.defined_by::<arith::SubI>(value).filter(|_| is_wide(ir, value))
    {
        zero_points.push(Some(difference.rhs(ir)).filter(|&zero| is_steady(ir, op, zero))?);
        value = without_resizing(ir, difference.lhs(ir));
    }
    let mut is_signed = None;
    while let Some(extension) = ir.defining_op(value) {
        // Zeros on top of copies of a sign are no number's own bits.
        let is_own_signed = ir.is::<arith::ExtSI>(extension);
        if !is_own_signed && !ir.is::<arith::ExtUI>(extension)
            || is_own_signed && is_signed == Some(false)
        {
            return None;
        }
        (value, is_signed) = (ir.operand(extension, 0), Some(is_own_signed));
    }
    let element = Some(ir.ty(value)).filter(|ty| matches!(ty.bits(), Some(8 | 16)))?;
    Some(Factor { input: input_of(ir, op, value)?, element, is_signed: is_signed?, zero_points })
}

/// Whether `value` is the same for all terms of a sum.
fn is_steady(ir: &Ir, op: Structured, value: Value) -> bool {
    let (maps, summed) = (op.maps(ir), op.loops_of_type(ir, IteratorType::Reduction));
    let arguments = ir.arguments(op.body(ir));
    sources(ir, op, value).into_iter().all(|source| {
        match arguments.iter().position(|&argument| argument == source) {
            Some(operand) => {
                operand < op.inputs(ir).len()
                    && !summed.iter().any(|&dim| maps[operand].uses_dim(dim))
            }
            None => ir.defined_by::<linalg::Index>(source).is_none(),
        }
    })
}
