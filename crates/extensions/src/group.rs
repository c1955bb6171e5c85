//! Tiles an op together with the producers that the caller names.
//!
//!   e = exp(x); s = sum(e); y = e / s   =>   for i { e = exp(x[i]); y[i] = e / sum(e) }
//!
//! Unlike `fuse`, it takes in no other op, and computes a slice once however many members use it.

use crate::halos::{self, Shift};
use rustc_hash::FxHashMap;
use tilewright_ir::dialects::{linalg, tensor};
use tilewright_ir::interfaces::{Slice, Structured};
use tilewright_ir::{AffineMap, Ir, Mixed, Op, Rewriter, Value};
use tilewright_transforms::emit::Window;
use tilewright_transforms::loops::loop_init;
use tilewright_transforms::refusal::{Refusable, Safety};
use tilewright_transforms::structured::fuse_into_nest;
use tilewright_transforms::structured::{Tiling, tile};
use tilewright_transforms::structured::{check_consumer, check_slices, is_tileable};

/// Stands for an open size that is known to be that of its tensor.
const WHOLE: Mixed = Mixed::Const(-1);

/// The tile of `root`, and for each of `producers` its tiles. The producers stay where they are.
/// A refusal changes nothing.
pub fn tile_group(
    rw: &mut Rewriter,
    root: Op,
    producers: &[Op],
    tiling: &Tiling,
    safety: Safety,
) -> Refusable<(Op, Vec<Vec<Op>>)> {
    // All users of a producer are in the loops before it follows them.
    let mut waiting = producers.to_vec();
    waiting.retain(|&op| rw.parent_block(op) == rw.parent_block(root) && is_tileable(rw, op));
    waiting.sort_by(|&a, &b| rw.is_before(a, b).cmp(&rw.is_before(b, a)));
    check(rw, root, &waiting, tiling, safety)?;

    let has_plain_indices = |&op: &Op| {
        let maps = Structured::of(rw, op).map(|op| op.maps(rw));
        maps.is_some_and(|maps| {
            maps.iter()
                .flat_map(|map| map.results())
                .all(|index| index.as_dim().is_some() || index.as_const() == Some(0))
        })
    };
    let reads_shifted = |&op: &Op| {
        let sources = rw
            .operands(op)
            .iter()
            .filter_map(|&operand| rw.defining_op(Shift::of(rw, operand)?.source));
        sources.into_iter().any(|source| waiting.contains(&source))
    };
    let has_windows =
        waiting.iter().chain([&root]).any(|op| !has_plain_indices(op) || reads_shifted(op));

    let mark = rw.op_count();
    let tiled = tile(rw, root, tiling, safety)?;
    let Some(&outer) = tiled.loops.first() else {
        return Ok((tiled.op, producers.iter().map(|&producer| vec![producer]).collect()));
    };
    let mut tiles = FxHashMap::default();
    for producer in waiting {
        for result in rw.results(producer).to_vec() {
            let is_shifted = |op: Op| {
                Shift::of(rw, rw.operand(op, 0)).is_some_and(|shift| shift.source == result)
            };
            let is_of_the_program = |op: Op| {
                rw.defining_op(rw.operand(op, 0)).is_some_and(|shift| shift.index() < mark)
            };
            let slices = new_slices(rw, mark, |op| is_of_the_program(op) && is_shifted(op));
            halos::merge_shifted(rw, result, &slices);
        }
        let slices =
            new_slices(rw, mark, |op| rw.defining_op(origin(rw, op, outer)) == Some(producer));
        tiles.insert(producer, fuse_slices(rw, producer, &slices, outer, has_windows, safety));
    }
    Ok((
        tiled.op,
        producers.iter().map(|producer| tiles.remove(producer).unwrap_or_default()).collect(),
    ))
}

/// Those that `is_wanted` picks of the slices since `mark`, in the order of the program.
fn new_slices(ir: &Ir, mark: usize, is_wanted: impl Fn(Op) -> bool) -> Vec<Op> {
    let slices =
        ir.ops_since(mark).filter(|&op| ir.is::<tensor::ExtractSlice>(op) && is_wanted(op));
    let mut slices: Vec<_> = slices.collect();
    slices.sort_by(|&a, &b| ir.is_before(b, a).cmp(&ir.is_before(a, b)));
    slices
}

/// Follows the cuts from `root` through `producers`, which are listed last first, and checks that
/// each can be cut so.
fn check(ir: &Ir, root: Op, producers: &[Op], tiling: &Tiling, safety: Safety) -> Refusable {
    let cuts = check_consumer(ir, root, tiling, &|op| producers.contains(&op), safety)?;
    let mut partial = FxHashMap::default();
    note_partial_dims(ir, root, &cuts, &mut partial);
    for &producer in producers {
        for result in ir.results(producer) {
            if let Some(dims) = partial.get(result) {
                let cuts = check_slices(ir, *result, dims, safety)?;
                note_partial_dims(ir, producer, &cuts, &mut partial);
            }
        }
    }
    Ok(())
}

/// Marks the dimensions of the operands of `op` of which a tile takes a part, if the loops `cuts`
/// are cut.
fn note_partial_dims(ir: &Ir, op: Op, cuts: &[usize], partial: &mut FxHashMap<Value, Vec<bool>>) {
    let maps = match Structured::of(ir, op) {
        Some(structured) => structured.maps(ir),
        None if ir.is::<tensor::Pad>(op) || ir.is::<linalg::Softmax>(op) => {
            vec![AffineMap::identity(ir.ty(ir.operand(op, 0)).rank())]
        }
        None => Vec::new(),
    };
    for (map, &operand) in maps.into_iter().zip(ir.operands(op)) {
        let operand = Shift::of(ir, operand).map_or(operand, |shift| shift.source);
        for (dim, index) in map.results().iter().enumerate() {
            if cuts.iter().any(|&cut| index.uses_dim(cut)) {
                partial.entry(operand).or_insert_with(|| vec![false; map.results().len()])[dim] =
                    true;
            }
        }
    }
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
    has_windows: bool,
    safety: Safety,
) -> Vec<Op> {
    // A fill costs less to repeat than to copy, which a user that updates it would need.
    let repeats = Structured::of(rw, producer)
        .is_some_and(|op| op.inputs(rw).iter().all(|&input| !rw.ty(input).is_shaped()));
    let (mut tiles, mut computed) = (Vec::new(), Vec::<(Value, Window, Value)>::new());
    for &slice in slices {
        let Some(taken) = Slice::of(rw, slice).filter(|taken| rw.is_used(taken.part)) else {
            continue;
        };
        let mut window = Window::of(rw, &taken);
        // Without windows, a dimension that starts at zero in every tile is taken whole, whichever
        // operand its open size was read from.
        for (&offset, size) in window.offsets.iter().zip(&mut window.sizes).filter(|_| !has_windows)
        {
            if offset == Mixed::Const(0) && size.as_const().is_none() {
                *size = WHOLE;
            }
        }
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
        // `check` cannot foresee the slices of every kind of op. One that stays reads the whole result.
        if fuse_into_nest(rw, slice, outer, safety).is_err() {
            continue;
        }
        tiles.extend(
            rw.ops_since(mark)
                .find(|&op| rw.kind(op) == rw.kind(producer) || Structured::of(rw, op).is_some()),
        );
        let part = rw.erasure(slice).and_then(|erased| erased.replacements.first().copied());
        computed.extend(part.map(|part| (taken.whole, window, part)));
    }
    tiles
}
