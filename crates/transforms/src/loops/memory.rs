//! Which parts of which buffers an op touches, for the rewrites that reorder loops over memrefs.
//!
//! A buffer is named by the value that its views lead back to. Two arguments of a function are
//! taken to be different memory.

use crate::bounds;
use crate::emit::{self, Terms, Window};
use tilewright_ir::affine::Linear;
use tilewright_ir::dialects::{affine, bufferization, func, memref, vector};
use tilewright_ir::interfaces::{self, Slice, Structured};
use tilewright_ir::{AffineExpr, Ir, Op, Trait, Value, ValueDef};

/// The memref that `view` is a view of, if it is one.
pub fn viewed(ir: &Ir, view: Value) -> Option<Value> {
    let op = ir
        .defining_op(view)
        .filter(|&op| ir.has_trait(op, Trait::Pure) || ir.is::<memref::AssumeAlignment>(op))?;
    ir.operands(op).first().copied().filter(|&source| ir.ty(source).is_memref())
}

pub fn buffer_of(ir: &Ir, view: Value) -> Value {
    std::iter::successors(Some(view), |&view| viewed(ir, view)).last().unwrap_or(view)
}

/// Whether two buffers, as [`buffer_of`] names them, may be the same memory.
pub fn may_alias(ir: &Ir, a: Value, b: Value) -> bool {
    let global = |buffer| ir.defined_by::<memref::GetGlobal>(buffer).map(|global| global.name(ir));
    let is_own_memory = |buffer: Value| match ir.def(buffer) {
        ValueDef::Result(op, _) => {
            ir.has_trait(op, Trait::Allocates)
                || ir.is::<bufferization::ToBuffer>(op)
                || global(buffer).is_some()
        }
        ValueDef::Argument(block, _) => ir
            .block_owner(block)
            .is_some_and(|owner| ir.is::<func::Func>(owner) && ir.body(owner) == block),
    };
    a == b
        || !is_own_memory(a)
        || !is_own_memory(b)
        || (global(a).is_some() && global(a) == global(b))
}

/// How the elements of two memrefs relate.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Overlap {
    /// Equal indices name equal elements.
    Same,
    None,
    Unknown,
}

pub fn overlap(ir: &Ir, a: Value, b: Value) -> Overlap {
    let subview = |view: Value| Slice::of(ir, ir.defining_op(view)?);
    let (mut a, mut b, mut outermost_difference) = (a, b, Overlap::Same);
    while a != b {
        let Some((x, y)) = subview(a).zip(subview(b)) else {
            return if buffer_of(ir, a) == buffer_of(ir, b) {
                Overlap::Unknown
            } else {
                Overlap::None
            };
        };
        let (own, other) = (Window::of(ir, &x), Window::of(ir, &y));
        if !own.is_same(ir, &other) || ir.ty(a).rank() != ir.ty(b).rank() {
            outermost_difference =
                if own.is_disjoint(ir, &other) { Overlap::None } else { Overlap::Unknown };
        }
        (a, b) = (x.whole, y.whole);
    }
    outermost_difference
}

/// One use of a buffer.
pub struct Touch {
    pub op: Op,
    /// The operand through which it happens.
    pub view: Value,
    pub buffer: Value,
    pub is_write: bool,
}

/// All uses of memory within `root`, or the op whose effects are unknown.
pub fn touches(ir: &Ir, root: Op) -> Result<Vec<Touch>, Op> {
    let mut found = Vec::new();
    for op in ir.preorder(root) {
        let has_no_own_effect =
            [Trait::Pure, Trait::RecursiveEffects, Trait::Terminator, Trait::Allocates];
        if has_no_own_effect.iter().any(|&fact| ir.has_trait(op, fact))
            || ir.kind(op).dialect() == "cf"
        {
            continue;
        }
        if ir.kind(op).dialect() == "func"
            || !(ir.has_trait(op, Trait::PureOnTensors)
                || ir.operands(op).iter().any(|&v| ir.ty(v).is_memref()))
        {
            return Err(op);
        }
        let first_written = match Structured::of(ir, op) {
            Some(structured) => structured.inputs(ir).len(),
            None if interfaces::only_reads(ir, op) || ir.is::<vector::TransferRead>(op) => {
                usize::MAX
            }
            None => usize::from(ir.is::<memref::Copy>(op)),
        };
        for (at, &view) in
            ir.operands(op).iter().enumerate().filter(|entry| ir.ty(*entry.1).is_memref())
        {
            found.push(Touch {
                op,
                view,
                buffer: buffer_of(ir, view),
                is_write: at >= first_written,
            });
        }
    }
    Ok(found)
}

/// A buffer that one list writes and the other touches.
pub fn conflict(ir: &Ir, a: &[Touch], b: &[Touch]) -> Option<Value> {
    let clashes = |x: &&Touch| b.iter().any(|y| x.clashes(ir, y));
    a.iter().find(clashes).map(|touch| touch.buffer)
}

impl Touch {
    /// Whether the order of the two may matter.
    pub fn clashes(&self, ir: &Ir, other: &Self) -> bool {
        (self.is_write || other.is_write) && may_alias(ir, self.buffer, other.buffer)
    }

    /// The last view that is defined outside `looped`, with the start and greatest length of what
    /// this touches in each of its dimensions.
    fn region(
        &self,
        ir: &Ir,
        looped: Op,
        terms: &mut Terms,
    ) -> Option<(Value, Vec<(AffineExpr, i64)>)> {
        let views = std::iter::successors(Some(self.view), |&view| viewed(ir, view));
        let (whole, window) = match views
            .take_while(|&view| ir.is_defined_inside(view, looped))
            .last()
        {
            Some(view) => Slice::of(ir, ir.defining_op(view)?)
                .map(|slice| (slice.whole, Window::of(ir, &slice)))?,
            None => {
                let after =
                    ir.operands(self.op).iter().position(|&operand| operand == self.view)? + 1;
                let indices = &ir.operands(self.op)[after..];
                if ir.is::<affine::Load>(self.op) || ir.is::<affine::Store>(self.op) {
                    let starts = terms.results(ir, ir.attr(self.op, "map")?.as_map()?, indices);
                    return Some((self.view, starts.into_iter().map(|start| (start, 1)).collect()));
                }
                let is_scalar = ir.is::<memref::Load>(self.op) || ir.is::<memref::Store>(self.op);
                let scalar = is_scalar.then(|| {
                    Window::new(emit::fold_all(ir, indices), vec![1.into(); indices.len()])
                });
                (
                    self.view,
                    scalar.or_else(|| Some(super::access::Access::of(ir, self.op)?.window))?,
                )
            }
        };
        let span = |(&offset, &size)| {
            (terms.expr(ir, offset), bounds::upper(ir, size).unwrap_or(i64::MAX))
        };
        window
            .has_unit_strides()
            .then(|| (whole, window.offsets.iter().zip(&window.sizes).map(span).collect()))
    }
}

/// A buffer through which iterations of the sequential loop `looped`, with this step, may
/// influence each other.
pub fn shared_buffer(ir: &Ir, looped: Op, step: i64, touches: &[Touch]) -> Option<Value> {
    let is_private = |buffer: Value| {
        let mut terms = Terms::for_analysis();
        let variable = terms.leaf(ir.arguments(ir.body(looped))[0]);
        let same = touches.iter().filter(|touch| may_alias(ir, touch.buffer, buffer));
        let regions: Vec<_> =
            same.map(|touch| touch.region(ir, looped, &mut terms)).collect::<Option<_>>()?;
        let (whole, first) = &regions[0];
        let keeps_apart = |dim: usize| {
            let start = first[dim].0;
            let stride = Linear::of(start).map_or(0, |sum| sum.coefficient(variable));
            let is_steady = terms
                .used((start - variable * stride).simplify())
                .all(|value| !ir.is_defined_inside(value, looped));
            let room = stride.saturating_abs().saturating_mul(step);
            is_steady
                && regions.iter().all(|(view, spans)| {
                    view == whole && spans[dim].0 == start && (1..=room).contains(&spans[dim].1)
                })
        };
        (0..first.len()).any(keeps_apart).then_some(())
    };
    let mut written = touches
        .iter()
        .filter(|touch| touch.is_write && !ir.is_defined_inside(touch.buffer, looped));
    written.find(|touch| is_private(touch.buffer).is_none()).map(|touch| touch.buffer)
}
