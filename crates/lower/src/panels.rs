//! Lays a temporary out in the order in which its hottest loop reads it.
//!
//!     for k { load(t[k, j .. j + 16]) }   =>   t[k, j] lives at [j / 16, k, j % 16]
//!
//! A packed block is often wider than the tile of registers that walks down it. As panels of that
//! tile's width, each walk is one stream that uses every set of the cache.

use tilewright_analysis::bounds::Bounds;
use tilewright_analysis::memory;
use tilewright_ir::dialects::{memref, scf, vector};
use tilewright_ir::{Ir, Mixed, Op, Rewriter, Type, Value};
use tilewright_transforms::emit;

/// A load or store of a run of lanes.
struct Run {
    op: Op,
    /// The position of the buffer among the operands. Its indices are the next group.
    operand: usize,
    column: Value,
    lanes: i64,
}

fn runs(ir: &Ir, buffer: Value) -> Option<Vec<Run>> {
    let plain = [
        memref::Load::KIND,
        memref::Store::KIND,
        vector::Load::KIND,
        vector::Store::KIND,
        vector::MaskedLoad::KIND,
        vector::MaskedStore::KIND,
    ];
    let run = |found: tilewright_ir::Use| {
        let op = Some(found.op).filter(|&op| plain.contains(&ir.kind(op)))?;
        let lanes =
            ir.operands(op).iter().chain(ir.results(op)).find(|&&value| ir.ty(value).is_vector());
        let column = *ir.operand_group(op, found.operand + 1).last()?;
        Some(Run {
            op,
            operand: found.operand,
            column,
            lanes: lanes.map_or(1, |&value| ir.ty(value).shape()[0]),
        })
    };
    ir.uses(buffer).map(run).collect()
}

/// The most columns that one iteration reads, in the deepest loops that walk down the rows.
fn walked_width(ir: &Ir, runs: &[Run]) -> Option<i64> {
    let walker = |run: &Run| ir.parent_op(run.op).filter(|&op| is_fixed_column(ir, run, op));
    let depth = |run: &Run| ir.ancestors(run.op).filter(|&op| ir.is::<scf::For>(op)).count();
    let loads: Vec<_> = runs.iter().filter(|run| !ir.results(run.op).is_empty()).collect();
    let deepest = loads.iter().map(|run| depth(run)).max()?;
    let hot: Vec<_> = loads.into_iter().filter(|run| depth(run) == deepest).collect();
    let reach = |a: &Run, b: &Run| Some(emit::difference(ir, b.column, a.column)? + b.lanes);
    let mut width = 0;
    for &a in &hot {
        let looped = walker(a)?;
        for &b in hot.iter().filter(|b| ir.parent_op(b.op) == Some(looped)) {
            width = width.max(reach(a, b)?);
        }
    }
    Some(width)
}

/// Whether `looped` is a loop on which the column does not depend.
fn is_fixed_column(ir: &Ir, run: &Run, looped: Op) -> bool {
    let mut terms = emit::Terms::default();
    let column = terms.expr(ir, run.column);
    ir.is::<scf::For>(looped)
        && terms.used(column).all(|value| !ir.is_defined_inside(value, looped))
}

pub fn lay_out(rw: &mut Rewriter, function: Op) {
    for op in rw.preorder(function) {
        if memory::is_allocation(rw, op) {
            lay_out_one(rw, op);
        }
    }
}

fn lay_out_one(rw: &mut Rewriter, allocation: Op) -> Option<()> {
    let (buffer, ty) = (rw.result(allocation, 0), rw.ty(rw.result(allocation, 0)));
    let (&columns, rows) = ty
        .shape()
        .split_last()
        .filter(|_| ty.rank() >= 2 && ty.is_static() && ty.layout().is_none())?;
    let runs = runs(rw, buffer).filter(|runs| runs.len() <= MAX_RUNS)?;
    let width =
        walked_width(rw, &runs).filter(|&width| width >= MIN_WIDTH && 2 * width <= columns)?;
    let mut bounds = Bounds::new(rw);
    let mut stays_in_a_panel = |run: &Run| {
        let (column, span) = (bounds.of(run.column), (run.lanes as u64).next_power_of_two() as i64);
        width % span == 0 && bounds.is_multiple_of(&column, span)
    };
    runs.iter().all(&mut stays_in_a_panel).then_some(())?;

    let shape = [&[(columns + width - 1) / width], rows, &[width]].concat();
    rw.set_type(buffer, Type::memref_in(&shape, ty.element(), None, ty.space()));
    for run in runs {
        let mut indices: Vec<Mixed> = emit::fold_all(rw, rw.operand_group(run.op, run.operand + 1));
        rw.before(run.op);
        indices.pop();
        indices.insert(0, emit::floor_div(rw, run.column, width));
        indices.push(emit::modulo(rw, run.column, width));
        let indices = emit::values(rw, &indices);
        rw.set_operand_group(run.op, run.operand + 1, &indices);
    }
    Some(())
}

/// Finding the width compares every two accesses.
const MAX_RUNS: usize = 256;
const MIN_WIDTH: i64 = 4;
