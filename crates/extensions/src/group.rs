//! Tiles an op together with the producers that the caller names.
//!
//!   e = exp(x); s = sum(e); y = e / s   =>   for i { e = exp(x[i]); y[i] = e / sum(e) }
//!
//! Unlike `fuse`, it takes in no other op, and computes a slice once however many members use it.

use rustc_hash::FxHashMap;
use tilewright_ir::dialects::tensor;
use tilewright_ir::interfaces::{Slice, Structured};
use tilewright_ir::{Ir, Op, Rewriter, Value};
use tilewright_transforms::emit::Window;
use tilewright_transforms::loops::loop_init;
use tilewright_transforms::refusal::{Refusable, Safety};
use tilewright_transforms::structured::fuse_into_nest;
use tilewright_transforms::structured::{Tiling, tile};

/// The tile of `root`, and for each of `producers` its tiles. The producers stay where they are.
pub fn tile_group(
    rw: &mut Rewriter,
    root: Op,
    producers: &[Op],
    tiling: &Tiling,
    safety: Safety,
) -> Refusable<(Op, Vec<Vec<Op>>)> {
    let mark = rw.op_count();
    let tiled = tile(rw, root, tiling, safety)?;
    let Some(&outer) = tiled.loops.first() else {
        return Ok((tiled.op, producers.iter().map(|&producer| vec![producer]).collect()));
    };
    // All users of a producer are in the loops before it follows them.
    let mut waiting: Vec<_> = producers
        .iter()
        .copied()
        .filter(|&op| rw.parent_block(op) == rw.parent_block(outer))
        .collect();
    waiting.sort_by(|&a, &b| rw.is_before(a, b).cmp(&rw.is_before(b, a)));
    let mut tiles = FxHashMap::default();
    for producer in waiting {
        let is_ours = |&op: &Op| {
            rw.is::<tensor::ExtractSlice>(op)
                && rw.defining_op(origin(rw, op, outer)) == Some(producer)
        };
        let mut slices: Vec<_> = rw.ops_since(mark).filter(is_ours).collect();
        slices.sort_by(|&a, &b| rw.is_before(b, a).cmp(&rw.is_before(a, b)));
        tiles.insert(producer, fuse_slices(rw, producer, &slices, outer, safety)?);
    }
    Ok((
        tiled.op,
        producers.iter().map(|producer| tiles.remove(producer).unwrap_or_default()).collect(),
    ))
}

/// What `slice` is taken from, before the new loops carried it.
fn origin(ir: &Ir, slice: Op, outer: Op) -> Value {
    let mut source = ir.operand(slice, 0);
    while let Some(init) = loop_init(ir, source).filter(|init| ir.contains(outer, init.op)) {
        source = ir.operand(init.op, init.operand);
    }
    source
}

fn fuse_slices(
    rw: &mut Rewriter,
    producer: Op,
    slices: &[Op],
    outer: Op,
    safety: Safety,
) -> Refusable<Vec<Op>> {
    // A fill costs less to repeat than to copy, which a user that updates it would need.
    let repeats = Structured::of(rw, producer)
        .is_some_and(|op| op.inputs(rw).iter().all(|&input| !rw.ty(input).is_shaped()));
    let (mut tiles, mut computed) = (Vec::new(), Vec::<(Value, Window, Value)>::new());
    for &slice in slices {
        let Some(taken) = Slice::of(rw, slice).filter(|taken| rw.is_used(taken.part)) else {
            continue;
        };
        let window = Window::of(rw, &taken);
        let same = computed.iter().find(|(whole, other, part)| {
            *whole == taken.whole && other.is_same(rw, &window) && rw.is_visible_at(*part, slice)
        });
        if let Some(&(_, _, part)) = same.filter(|_| !repeats) {
            let ty = rw.ty(taken.part);
            let part = tilewright_transforms::emit::cast(rw.before(slice), part, ty);
            rw.replace_op(slice, &[part]);
            continue;
        }
        let mark = rw.op_count();
        fuse_into_nest(rw, slice, outer, safety)?;
        tiles.extend(
            rw.ops_since(mark)
                .find(|&op| rw.kind(op) == rw.kind(producer) || Structured::of(rw, op).is_some()),
        );
        let part = rw.erasure(slice).and_then(|erased| erased.replacements.first().copied());
        computed.extend(part.map(|part| (taken.whole, window, part)));
    }
    Ok(tiles)
}
