//! Which elements two memrefs have in common.

use super::may_alias;
use crate::bounds::{Bounds, Sum};
use tilewright_ir::dialects::memref;
use tilewright_ir::interfaces::{Slice, Structured};
use tilewright_ir::{Ir, Mixed, Value};

/// How the elements of two memrefs relate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overlap {
    /// Equal indices name equal elements.
    Same,
    None,
    Unknown,
}

pub fn overlap(ir: &Ir, a: Value, b: Value) -> Overlap {
    if !may_alias(ir, a, b) {
        return Overlap::None;
    }
    let subview = |view: Value| Slice::of(ir, ir.defining_op(view)?);
    let mut bounds = Bounds::new(ir);
    let mut outermost_difference = Overlap::Same;
    let (mut a, mut b) = (before_casts(ir, a), before_casts(ir, b));
    while a != b {
        let Some((x, y)) = subview(a).zip(subview(b)) else { return Overlap::Unknown };
        if !is_same_window(&mut bounds, &x, &y) || ir.ty(a).rank() != ir.ty(b).rank() {
            let is_apart = ends_before(&mut bounds, &x, &y) || ends_before(&mut bounds, &y, &x);
            outermost_difference = if is_apart { Overlap::None } else { Overlap::Unknown };
        }
        (a, b) = (before_casts(ir, x.whole), before_casts(ir, y.whole));
    }
    outermost_difference
}

/// Two operands of a structured op, through which one iteration may see what another wrote.
#[derive(Clone, Copy)]
pub struct Clash {
    pub other: usize,
    pub output: usize,
}

/// All such pairs. With none, the operands ask for no order of the iterations.
pub fn clashes(ir: &Ir, op: Structured) -> Vec<Clash> {
    let (operands, first_output) = (ir.operands(op.0), op.inputs(ir).len());
    let is_buffer = |&at: &usize| ir.ty(operands[at]).is_memref();
    let is_touched = |&at: &usize| at >= first_output || op.reads_operand(ir, at);
    let mut found = Vec::new();
    for output in (first_output..operands.len()).filter(is_buffer) {
        for other in (0..output).filter(is_buffer).filter(is_touched) {
            let clashes = match overlap(ir, operands[other], operands[output]) {
                Overlap::None => false,
                Overlap::Same => op.maps(ir)[other] != op.maps(ir)[output],
                Overlap::Unknown => true,
            };
            found.extend(clashes.then_some(Clash { other, output }));
        }
    }
    found
}

fn before_casts(ir: &Ir, mut buffer: Value) -> Value {
    while let Some(cast) = ir.defined_by::<memref::Cast>(buffer) {
        buffer = cast.source(ir);
    }
    buffer
}

fn is_same_window(bounds: &mut Bounds, a: &Slice, b: &Slice) -> bool {
    let mut are_equal = |a: &[Mixed], b: &[Mixed]| {
        a.len() == b.len()
            && a.iter().zip(b).all(|(&a, &b)| {
                let (a, b) = (bounds.of(a), bounds.of(b));
                bounds.proves_eq(&a, &b)
            })
    };
    are_equal(&a.offsets, &b.offsets)
        && are_equal(&a.sizes, &b.sizes)
        && are_equal(&a.strides, &b.strides)
}

/// Whether, in some dimension, all of `a` lies before all of `b`.
fn ends_before(bounds: &mut Bounds, a: &Slice, b: &Slice) -> bool {
    (0..a.sizes.len().min(b.sizes.len())).any(|dim| {
        let (Some(own), Some(other)) = (Reach::of(bounds, a, dim), Reach::of(bounds, b, dim))
        else {
            return false;
        };
        bounds.proves_lt(&own.last, &other.first)
    })
}

/// The lowest and the highest index of a slice in one dimension.
struct Reach {
    first: Sum,
    last: Sum,
}

impl Reach {
    fn of(bounds: &mut Bounds, slice: &Slice, dim: usize) -> Option<Self> {
        let stride = bounds.of(slice.strides[dim]).as_const().filter(|&stride| stride > 0)?;
        let steps = bounds.of(slice.sizes[dim]).minus(&1.into())?;
        let first = bounds.of(slice.offsets[dim]);
        Some(Self { last: first.plus(&steps.scaled(stride)?)?, first })
    }
}
