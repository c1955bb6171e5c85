//! The one interface that tiling, splitting and fusion go through: an op has a space of
//! iterations, and can compute any box of it from slices of its operands.

mod by_maps;
mod packing;
mod pad;
mod softmax;
mod winograd;

use crate::emit::{self, Window};
use crate::refusal::{Refusable, Safety, refuse};
use tilewright_ir::dialects::{linalg, tensor};
use tilewright_ir::interfaces::{self, Structured};
use tilewright_ir::{Ir, Mixed, Op, Rewriter, Value, match_op};

pub use by_maps::{is_rising, reach, tile_onto};

/// One loop of an op that is cut into more than one piece.
#[derive(Clone, Copy, Debug)]
pub struct Cut {
    pub dim: usize,
    /// The length of the pieces, where that is known.
    pub size: Option<i64>,
}

/// How the pieces of an op are run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// One after the other, with the cuts nested in the order of their list.
    Sequential,
    /// Each without seeing what the others write.
    Independent,
}

/// One box of iterations, built.
pub struct Piece {
    /// The op that does the work.
    pub op: Op,
    /// What goes into the window of each result.
    pub values: Vec<Value>,
}

impl Piece {
    fn of(ir: &Ir, op: Op) -> Self {
        Self { op, values: ir.results(op).to_vec() }
    }
}

pub trait Tileable {
    fn op(&self) -> Op;

    /// For each loop, a value and its dimension of the same size.
    fn extent_sources(&self, ir: &Ir) -> Vec<(Value, usize)>;

    /// Builds `tile`, with `destinations` in the place of the op's own.
    fn build(&self, rw: &mut Rewriter, tile: &Window, destinations: &[Value]) -> Piece;

    /// Checks that the op can be cut so, and that this keeps its results.
    fn check(&self, _ir: &Ir, _cuts: &[Cut], _order: Order, _safety: Safety) -> Refusable {
        Ok(())
    }

    /// The loops that the op's results do not tell apart.
    fn accumulating_loops(&self, _ir: &Ir) -> Vec<usize> {
        Vec::new()
    }

    /// The part of a result that `tile` computes.
    fn result_window(&self, _rw: &mut Rewriter, _result: usize, tile: &Window) -> Window {
        tile.clone()
    }

    /// For each dimension of a result, the loop that runs over it. `None` marks one that can
    /// only be computed whole.
    fn result_loops(&self, ir: &Ir, _result: usize) -> Vec<Option<usize>> {
        (0..self.extent_sources(ir).len()).map(Some).collect()
    }

    /// The extent of each loop, computed before the op.
    fn extents(&self, rw: &mut Rewriter) -> Vec<Mixed> {
        let sources = self.extent_sources(rw);
        rw.scoped(|rw| {
            sources.iter().map(|&(of, dim)| emit::dim(rw.before(self.op()), of, dim)).collect()
        })
    }

    /// The tensors that the results are updates of.
    fn destinations(&self, rw: &mut Rewriter) -> Vec<Value> {
        let inits = &rw.operands(self.op())[interfaces::inits(rw, self.op())];
        inits.iter().copied().filter(|&init| rw.ty(init).is_tensor()).collect()
    }
}

/// The extent of each loop, where it is known without new ops.
pub fn known_extents(ir: &Ir, op: &dyn Tileable) -> Vec<Option<Mixed>> {
    op.extent_sources(ir).into_iter().map(|(of, dim)| emit::find_dim(ir, of, dim).ok()).collect()
}

/// Each dimension of `value`, as the sources of extents.
fn all_dims(ir: &Ir, value: Value) -> Vec<(Value, usize)> {
    (0..ir.ty(value).rank()).map(|dim| (value, dim)).collect()
}

pub fn tileable(ir: &Ir, op: Op) -> Option<Box<dyn Tileable>> {
    Some(match_op!(ir, op, {
        tensor::Pad(pad) => Box::new(pad),
        linalg::Pack(pack) => Box::new(pack),
        linalg::Unpack(unpack) => Box::new(unpack),
        linalg::Softmax(softmax) => Box::new(softmax),
        linalg::WinogradFilterTransform(filter) => Box::new(filter),
        linalg::WinogradInputTransform(input) => Box::new(input),
        linalg::WinogradOutputTransform(output) => Box::new(output),
        _ => Box::new(Structured::of(ir, op)?),
    }))
}

pub fn is_tileable(ir: &Ir, op: Op) -> bool {
    tileable(ir, op).is_some()
}

pub fn expect_tileable(ir: &Ir, verb: &str, op: Op) -> Refusable<Box<dyn Tileable>> {
    let Some(target) = tileable(ir, op) else {
        let reason = "only ops implementing TilingInterface are supported";
        return refuse(ir, verb, op, reason, "target a linalg op or a `tensor.pad`");
    };
    let types = ir.types(ir.operands(op));
    if let Some(ty) = types.iter().find(|ty| ty.is_memref() && ty.strides_and_offset().is_none()) {
        let reason = format!("the layout of {ty} has no strides, so it has no subviews");
        return refuse(ir, verb, op, reason, "copy the operand to a buffer with a strided layout");
    }
    Ok(target)
}
