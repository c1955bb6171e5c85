//! Spreads a copy or a pad over GPU threads, so that neighbouring threads move neighbouring vectors.

use super::tile::{Loops, Tiled, Tiling, tile};
use crate::refusal::{Refusable, Safety, refuse};
use tilewright_ir::dialects::gpu::{self, Level, MappingId};
use tilewright_ir::dialects::{linalg, tensor};
use tilewright_ir::{Attr, Op, Rewriter};

/// The widest load of one thread.
const VECTOR_BITS: i64 = 128;
/// Far more than any block has. It bounds the search.
const MAX_THREADS: i64 = 1 << 16;

/// The numbers of threads that divide `sizes` and use the most of `budget`. The last dimension
/// gets a thread for each of its vectors.
fn spread(sizes: &[i64], budget: i64) -> Option<Vec<i64>> {
    let (&size, inner) = sizes.split_first()?;
    if inner.is_empty() {
        return (size <= budget).then(|| vec![size]);
    }
    let divisors = (1..=size.min(budget)).rev().filter(|threads| size % threads == 0);
    let options = divisors
        .filter_map(|threads| Some([vec![threads], spread(inner, budget / threads)?].concat()));
    options.max_by_key(|threads| threads.iter().product::<i64>())
}

pub fn map_copy_to_threads(
    rw: &mut Rewriter,
    op: Op,
    threads: i64,
    alignment_bits: i64,
    safety: Safety,
) -> Refusable<Tiled> {
    let is_copy = rw.is::<linalg::Copy>(op) || rw.is::<tensor::Pad>(op);
    let Some(ty) = rw.results(op).first().map(|&result| rw.ty(result)).filter(|_| is_copy) else {
        return refuse(
            rw,
            "distribute",
            op,
            "only linalg.copy and tensor.pad on tensors are supported",
            "use `tile_using_forall`",
        );
    };
    let is_sized = ty.is_static() && (1..=3).contains(&ty.rank()) && !ty.shape().contains(&0);
    let Some(bits) = ty.element().bits().map(i64::from).filter(|&bits| is_sized && bits > 0) else {
        let reason = format!("only statically sized ops of rank 1 to 3 are supported, not {ty}");
        return refuse(rw, "distribute", op, reason, "tile and pad it first");
    };
    if !(1..=MAX_THREADS).contains(&threads) || alignment_bits < 1 {
        let reason = format!(
            "{threads} threads with an alignment of {alignment_bits} bits are out of range"
        );
        return refuse(
            rw,
            "distribute",
            op,
            reason,
            format!("give from 1 to {MAX_THREADS} threads, and a positive alignment"),
        );
    }
    let (outer, row) = (&ty.shape()[..ty.rank() - 1], ty.shape()[ty.rank() - 1]);
    let aligned = if alignment_bits % bits == 0 { alignment_bits / bits } else { 1 };
    let limits = [aligned, row, (VECTOR_BITS / bits).max(1)];
    let widest =
        (1..=limits[2]).rfind(|lanes| limits.iter().all(|limit| limit % lanes == 0)).unwrap_or(1);
    let with_lanes = |lanes: i64| spread(&[outer, &[row / lanes]].concat(), threads);
    // Narrower vectors are worth it only if they keep every thread busy.
    let mut options =
        std::iter::successors(Some(widest), |&lanes| (lanes > 1).then_some(lanes / 2))
            .map(with_lanes);
    let decisive = options.find(|option| {
        option.as_ref().is_none_or(|counts| counts.iter().product::<i64>() == threads)
    });
    let Some(counts) = decisive.unwrap_or_else(|| with_lanes(widest)) else {
        let reason = format!(
            "too few threads to map copy op to threads on the most minor dimension, given alignment and vector \
             size constraints: {threads} threads cannot share rows of {row} in vectors of up to {widest}"
        );
        return refuse(rw, "distribute", op, reason, "use more threads, or a smaller tile");
    };
    let ids = [MappingId::Linear2, MappingId::Linear1, MappingId::Linear0];
    let mapping =
        Attr::array(ids[3 - counts.len()..].iter().map(|&id| gpu::mapping(Level::Thread, id)));
    let sizes = counts.into_iter().map(Into::into).collect();
    tile(
        rw,
        op,
        &Tiling {
            sizes,
            loops: Loops::ForallOverThreads,
            mapping: Some(mapping),
            ..Tiling::default()
        },
        safety,
    )
}
