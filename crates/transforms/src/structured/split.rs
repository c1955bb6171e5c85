//! Splits one loop of an op into two ops, and computes the sizes for splitting a loop into parts
//! that tile evenly.

use super::expect_structured;
use super::tileable::{Cut, Order, Tileable, expect_tileable, known_extents};
use crate::emit::{self, Window};
use crate::refusal::{Refusable, Safety, capped, check_loop, check_sizes, refuse};
use tilewright_ir::{Ir, Mixed, Op, Rewriter, Value};

/// Returns the part before `point`, and the rest unless that is known to be empty.
pub fn split(
    rw: &mut Rewriter,
    op: Op,
    dim: i64,
    point: Mixed,
    safety: Safety,
) -> Refusable<(Op, Option<Op>)> {
    expect_structured(rw, "split", op)?;
    let (target, dim) = target_loop(rw, "split", op, dim)?;
    let point = capped(point);
    check_sizes(rw, "split", op, &[point], 0)?;
    let extent = known_extents(rw, &*target)[dim];
    if extent
        .and_then(|extent| emit::difference(rw, point, extent))
        .is_some_and(|excess| excess >= 0)
    {
        return Ok((op, None));
    }
    target.check(rw, &[Cut { dim, size: None }], Order::Sequential, safety)?;

    let mut tile = Window::leading(target.extents(rw));
    safety.assume_at_most(rw.before(op), 0, point, "a split point is negative");
    let (extent, destinations) = (tile.sizes[dim], target.destinations(rw));
    let point = emit::min_of(rw, point, extent);
    tile.sizes[dim] = point;
    let (first, destinations) = build_part(rw, &*target, &tile, &destinations);
    (tile.offsets[dim], tile.sizes[dim]) = (point, emit::sub(rw, extent, point));
    let (second, results) = build_part(rw, &*target, &tile, &destinations);
    rw.replace_op(op, &results);
    Ok((first, Some(second)))
}

fn target_loop(ir: &Ir, verb: &str, op: Op, dim: i64) -> Refusable<(Box<dyn Tileable>, usize)> {
    let target = expect_tileable(ir, verb, op)?;
    let dim = check_loop(ir, verb, op, dim, target.extent_sources(ir).len())?;
    Ok((target, dim))
}

fn build_part(
    rw: &mut Rewriter,
    target: &dyn Tileable,
    tile: &Window,
    destinations: &[Value],
) -> (Op, Vec<Value>) {
    let piece = target.build(rw, tile, destinations);
    let updated = piece.values.iter().zip(destinations).enumerate().map(|(at, (&part, &into))| {
        let window = target.result_window(rw, at, tile);
        emit::insert_slice(rw, part, into, &window)
    });
    (piece.op, updated.collect())
}

/// Where sizes are wanted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Known {
    /// As numbers, so the loop's extent must be a constant.
    Now,
    /// As values before the op.
    AtRunTime,
}

fn extent_for_sizes(
    rw: &mut Rewriter,
    op: Op,
    dim: i64,
    sizes: &[Mixed],
    known: Known,
) -> Refusable<Mixed> {
    const VERB: &str = "compute tile sizes for";
    let (target, dim) = target_loop(rw, VERB, op, dim)?;
    check_sizes(rw, VERB, op, sizes, 1)?;
    if known == Known::Now && known_extents(rw, &*target)[dim].and_then(Mixed::as_const).is_none() {
        let reason =
            format!("loop d{dim} has a dynamic extent, and a parameter holds only constants");
        return refuse(rw, VERB, op, reason, "give the results the type `!transform.any_op`");
    }
    let extent = target.extents(rw)[dim];
    rw.before(op);
    Ok(extent)
}

/// Two tile sizes near `target` that are multiples of `divisor` and together cover a loop, and the
/// point at which the second takes over.
pub fn multitile_sizes(
    rw: &mut Rewriter,
    op: Op,
    dim: i64,
    target: i64,
    divisor: i64,
    known: Known,
    safety: Safety,
) -> Refusable<[Mixed; 3]> {
    let extent = extent_for_sizes(rw, op, dim, &[target.into(), divisor.into()], known)?;
    let left_over = emit::modulo(rw, extent, divisor);
    if let (Mixed::Const(extent), Mixed::Const(1..)) = (extent, left_over) {
        let reason = format!("the divisor {divisor} does not divide the extent {extent}");
        let refusal = || {
            refuse(
                rw,
                "compute tile sizes for",
                op,
                reason,
                "choose a divisor of the extent, or pad first",
            )
        };
        if known == Known::Now { refusal()? } else { safety.require(refusal)? }
    }
    safety.assume_at_most(
        rw,
        left_over,
        0,
        "the divisor of `multitile_sizes` does not divide the extent",
    );
    let units = emit::floor_div(rw, extent, divisor);
    let [all, count] = emit::variables();
    let tiles =
        emit::max(rw, &[all.ceil_div((target + divisor - 1) / divisor), 1.into()], &[units]);
    let low = emit::max(rw, &[all.floor_div(count) * divisor, divisor.into()], &[units, tiles]);
    let low_tiles = emit::apply(rw, count - all % count, &[units, tiles]);
    Ok([low, emit::add(rw, low, divisor), emit::mul(rw, low, low_tiles)])
}

/// Tile sizes that fall from `target` through the powers of two, each with the length of the part
/// of the loop that it covers.
pub fn continuous_tile_sizes(
    rw: &mut Rewriter,
    op: Op,
    dim: i64,
    target: i64,
    known: Known,
) -> Refusable<Vec<[Mixed; 2]>> {
    let mut rest = extent_for_sizes(rw, op, dim, &[target.into()], known)?;
    let mut parts = Vec::new();
    for size in
        std::iter::successors(Some(target), |&size| (size > 1).then(|| 1 << (size - 1).ilog2()))
    {
        let [length] = emit::variables();
        let chunk = emit::apply(rw, length.floor_div(size) * size, &[rest]);
        if size == target || chunk != Mixed::Const(0) {
            parts.push([size.into(), chunk]);
        }
        rest = emit::modulo(rw, rest, size);
    }
    Ok(parts)
}
