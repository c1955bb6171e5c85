//! Writes past the cache where a large result is stored a whole line at a time, in many rows at once.
//!
//! That is what a transpose does. An ordinary store would first fetch each line that it is about
//! to overwrite, and no prefetcher follows so many rows.

use tilewright_analysis::bounds::Bounds;
use tilewright_analysis::memory::Effects;
use tilewright_ir::dialects::vector;
use tilewright_ir::{Attr, Ir, Op, Rewriter, Value};
use tilewright_machine::{CACHE_LINE_BYTES, Machine};
use tilewright_transforms::emit;

/// The prefetcher follows fewer rows than this.
const LEAST_ROWS: usize = 8;

/// Marks a function whose buffers start on a line, as the caller's arrays and the temporaries do.
const ALIGNED_ARGUMENTS: &str = "tw.aligned_arguments";

pub fn mark_aligned_arguments(rw: &mut Rewriter, function: Op) {
    rw.set_attr(function, ALIGNED_ARGUMENTS, Some(Attr::unit()));
}

pub fn bypass_cache(rw: &mut Rewriter, function: Op, machine: &Machine) {
    if rw.attr(function, ALIGNED_ARGUMENTS).is_none() {
        return;
    }
    for buffer in rw.arguments(rw.body(function)).to_vec() {
        for store in whole_line_stores(rw, buffer, machine).unwrap_or_default() {
            store.set_nontemporal(rw, true).set_alignment(rw, Some(machine.vector_bytes as i64));
        }
    }
}

fn whole_line_stores(ir: &Ir, buffer: Value, machine: &Machine) -> Option<Vec<vector::Store>> {
    let (ty, vector_bytes) = (ir.ty(buffer), machine.vector_bytes as i64);
    let element = ty.element().bytes().filter(|_| ty.is_memref() && ty.layout().is_none())? as i64;
    let is_only_written = ir.users(buffer).all(|user| {
        let effects = Effects::own(ir, user);
        effects.written().eq([buffer]) && !effects.may_read(ir, buffer)
    });
    let is_large = ty.element_count()?.saturating_mul(element) >= machine.cached_bytes();
    (is_large && is_only_written && ty.shape().last()? * element % CACHE_LINE_BYTES == 0)
        .then_some(())?;

    let (mut bounds, lanes) = (Bounds::new(ir), vector_bytes / element);
    let full = |op: Op| {
        ir.view::<vector::Store>(op)
            .filter(|store| ir.ty(store.value_to_store(ir)).shape() == [lanes])
    };
    let mut stores: Vec<_> = ir.users(buffer).filter_map(full).collect();
    stores.sort_by_key(|store| store.0);
    let mut line_at = |line: &[vector::Store]| {
        let (&column, row) = line[0].indices(ir).split_last()?;
        let follows = |(store, at): (&vector::Store, i64)| {
            let same_row = row.iter().zip(store.indices(ir)).all(|(&a, &b)| emit::same(ir, a, b));
            let is_beside =
                emit::difference(ir, store.indices(ir)[row.len()], column) == Some(at * lanes);
            same_row && is_beside && ir.parent_block(store.0) == ir.parent_block(line[0].0)
        };
        let column = bounds.of(column);
        (bounds.is_multiple_of(&column, CACHE_LINE_BYTES / element)
            && line.iter().zip(0..).all(follows))
        .then_some(row)
    };
    let mut found = Vec::new();
    for block in stores.chunk_by(|a, b| ir.parent_block(a.0) == ir.parent_block(b.0)) {
        let rows: Option<Vec<_>> = block
            .chunks_exact((CACHE_LINE_BYTES / vector_bytes).max(1) as usize)
            .map(&mut line_at)
            .collect();
        let changes = |rows: &[&[Value]]| {
            rows.windows(2)
                .filter(|pair| !pair[0].iter().zip(pair[1]).all(|(&a, &b)| emit::same(ir, a, b)))
                .count()
        };
        if rows.is_some_and(|rows| 1 + changes(&rows) >= LEAST_ROWS)
            && block.len() as i64 * vector_bytes % CACHE_LINE_BYTES == 0
        {
            found.extend(block);
        }
    }
    Some(found)
}
