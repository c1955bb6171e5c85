//! Turns vectors of any shape into the machine's own, by asking for pieces.
//!
//! A piece is a run of lanes along one dimension, or one element. A write asks for the pieces of
//! its value, each op asks its operands in turn, and a read answers with a load:
//!
//!     write(a * broadcast(transpose(b)))   =>   store(load(a[i, 0..8]) * splat(load(b[i])))
//!
//! So no op has a layout of its own, broadcasts and transposes mostly cost nothing, and each load
//! stands next to its use. Values are *held*, as a fixed list of pieces, only where they must be:
//! sums, and whatever crosses a block's edge. A vector too large for that is swept by loops, with
//! coordinates that are values, and held in a buffer.
//!
//! Start at [`Pieces::get`]. The old ops stay in place until the end, as landmarks.

mod bitcast;
mod boundary;
mod demand;
mod geometry;
mod indexed;
mod memory;
mod origin;
mod prefetch;
mod reduce;
mod strided;

use super::access::Access;
use geometry::{Grid, Piece};
use rustc_hash::FxHashMap;
use tilewright_ir::dialects::vector;
use tilewright_ir::{Diagnostic, Ir, Op, Rewriter, Trait, Type, Value};
use tilewright_transforms::vector::build;

/// A large value with several users is kept in a buffer once it takes this many ops.
const MAX_REPEATED_OPS: usize = 5;

/// For each loop that carries a two-dimensional tile: where the tile's pieces start among the
/// carried values, and how many rows and columns of them there are.
pub type CarriedTiles = FxHashMap<Op, (usize, usize, usize)>;

/// Gives the values of a few pieces.
type Compute<'a> = dyn FnMut(&mut Pieces, &mut Rewriter, &[Piece]) -> Vec<Value> + 'a;

struct Pieces {
    vector_bytes: usize,
    checked: bool,
    /// The old op that is being translated.
    anchor: Op,
    made: FxHashMap<(Value, Piece), Value>,
    held: FxHashMap<Value, (Grid, Vec<Value>)>,
    in_buffer: FxHashMap<Value, Value>,
    /// For each read, the first op of its block that may overwrite what it reads.
    overwriters: FxHashMap<Op, Option<Op>>,
    /// For a read and a dimension, the same read with one dimension in place of all from there on.
    joined_reads: FxHashMap<(Value, usize), Value>,
    carried_tiles: CarriedTiles,
    /// What is left to do once nothing asks about the old ops any more.
    replaced: Vec<Op>,
    failure: Option<Diagnostic>,
}

pub fn lower(
    rw: &mut Rewriter,
    function: Op,
    vector_bytes: usize,
    checked: bool,
) -> Result<CarriedTiles, Diagnostic> {
    let mut pieces = Pieces {
        vector_bytes,
        checked,
        anchor: function,
        made: FxHashMap::default(),
        held: FxHashMap::default(),
        in_buffer: FxHashMap::default(),
        overwriters: FxHashMap::default(),
        joined_reads: FxHashMap::default(),
        carried_tiles: FxHashMap::default(),
        replaced: Vec::new(),
        failure: None,
    };
    let ops = rw.preorder(function);
    let split = pieces.split_arguments(rw, &ops);
    for &op in &ops[1..] {
        pieces.anchor = op;
        pieces.translate(rw.before(op), op);
        if let Some(failure) = pieces.failure {
            return Err(failure);
        }
    }
    pieces.replaced.into_iter().rev().for_each(|op| rw.erase(op));
    boundary::drop_arguments(rw, function, split);
    Ok(pieces.carried_tiles)
}

fn is_vector(ir: &Ir, value: Value) -> bool {
    ir.ty(value).is_vector()
}

impl Pieces {
    fn translate(&mut self, rw: &mut Rewriter, op: Op) {
        let values = || rw.operands(op).iter().chain(rw.results(op));
        if !values().any(|&value| is_vector(rw, value)) {
            return;
        }
        self.replaced.push(op);
        let result = rw.results(op).first().copied();
        let (dialect, is_elementwise) =
            (rw.kind(op).dialect(), rw.has_trait(op, Trait::Elementwise));
        if let Some(access) = Access::of(rw, op).filter(|_| result.is_none()) {
            self.write(rw, &access, rw.operand(op, 0));
        } else if let Some(reduction) = rw.view::<vector::MultiDimReduction>(op) {
            self.reduce(rw, reduction);
        } else if let Some(print) = rw.view::<vector::Print>(op) {
            self.print(rw, print);
        } else if self.indexed_access(rw, op) {
        } else if let Some(scalar) =
            result.filter(|&result| dialect == "vector" && !is_vector(rw, result))
        {
            let value = self.compute(rw, scalar, &Piece::element(Vec::new()));
            rw.replace_uses(scalar, value);
        } else if is_elementwise {
            result.into_iter().for_each(|result| self.elementwise(rw, op, result));
        } else if dialect != "vector" && !rw.has_trait(op, Trait::ConstantLike) {
            self.split_op(rw, op);
        }
    }

    /// Most such ops wait to be asked. These do not.
    fn elementwise(&mut self, rw: &mut Rewriter, op: Op, result: Value) {
        // An update of something held keeps its place in the program, and so its registers.
        let held =
            rw.operands(op).iter().find_map(|operand| Some(self.held.get(operand)?.0.clone()));
        if let Some(grid) = held.filter(|grid| grid.lane.is_some()) {
            let pieces = grid.pieces().iter().map(|piece| self.get(rw, result, piece)).collect();
            self.held.insert(result, (grid, pieces));
        } else if rw.only_use(result).is_none()
            && self.is_costly(rw, result, &mut { MAX_REPEATED_OPS })
        {
            // Each user would compute it again in its own loops.
            let lane = self.cheap_dims(rw, result, &mut 64).first().copied();
            let grid = self.grid_to_compute(
                rw,
                result,
                lane.or(geometry::last_long_dim(rw.ty(result).shape())),
            );
            if !grid.is_small() {
                let streams = prefetch::streams_around(rw, op, rw.ty(result));
                self.hold(rw, result, grid, &mut |pieces, rw, group| {
                    for stream in &streams {
                        group.iter().for_each(|piece| stream.fetch(rw, piece));
                    }
                    group.iter().map(|piece| pieces.get(rw, result, piece)).collect()
                });
            }
        }
    }

    /// The pieces in which to compute all of `value`. Those of a long calculation span several
    /// registers, so that LLVM interleaves their steps and none waits for the one before.
    fn grid_to_compute(&self, ir: &Ir, value: Value, lane: Option<usize>) -> Grid {
        let mut grid = self.grid(ir.ty(value), lane);
        let runs_along = self.cheap_dims(ir, value, &mut 64).iter().all(|&dim| Some(dim) == lane);
        if runs_along && self.is_costly(ir, value, &mut { MAX_REPEATED_OPS }) {
            grid.span = geometry::PIECES_PER_STEP;
            grid.width *= grid.span;
        }
        grid
    }

    /// Whether computing `value` takes a slow op or more than `budget` quick ones.
    fn is_costly(&self, ir: &Ir, value: Value, budget: &mut usize) -> bool {
        let is_ready = self.held.contains_key(&value) || self.in_buffer.contains_key(&value);
        let computes =
            |&op: &Op| ir.has_trait(op, Trait::Elementwise) && is_vector(ir, value) && !is_ready;
        let Some(op) = ir.defining_op(value).filter(computes) else { return false };
        let is_spread = |&operand: &Value| self.cheap_dims(ir, operand, &mut 16).is_empty();
        if ir.operands(op).iter().all(is_spread) {
            return false;
        }
        *budget = budget.saturating_sub(1);
        *budget == 0
            || ir.kind(op).dialect() == "math"
            || ir.name(op).contains("div")
            || ir.operands(op).iter().any(|&operand| self.is_costly(ir, operand, budget))
    }

    /// The pieces of a vector of type `ty` that run along `lane`.
    fn grid(&self, ty: Type, lane: Option<usize>) -> Grid {
        let width = tilewright_machine::lanes(self.vector_bytes, ty.element().bytes().unwrap_or(8));
        Grid { shape: ty.shape().to_vec(), lane: lane.filter(|_| width > 1), width, span: 1 }
    }

    /// Computes all of `value` now, a few pieces at a time, and holds it.
    fn hold(&mut self, rw: &mut Rewriter, value: Value, grid: Grid, compute: &mut Compute) {
        let ty = rw.ty(value);
        if grid.is_small() {
            let pieces = compute(self, rw, &grid.pieces());
            match ty.is_vector() {
                true => _ = self.held.insert(value, (grid, pieces)),
                false => rw.replace_uses(value, pieces[0]),
            }
            return;
        }
        let buffer = memory::new_buffer(rw, ty);
        grid.sweep(rw, &[], &mut |rw, group, _| {
            for (piece, computed) in group.iter().zip(compute(self, rw, group)) {
                self.store(rw, &buffer, piece, computed);
            }
            Vec::new()
        });
        self.in_buffer.insert(value, buffer.buffer);
    }

    /// Records a failure, and gives a value to go on with.
    fn refuse(&mut self, rw: &mut Rewriter, op: Op, ty: Type, why: &str) -> Value {
        let message = format!("`{}` {why} in compiled code", rw.name(op));
        self.failure.get_or_insert(Diagnostic::error(rw.loc(op), message));
        build::poison(rw, ty)
    }
}
