//! The tile of accumulators that a sum keeps in registers.

use super::roles::{Roles, Sharing, Slide};
use crate::Machine;

/// Rows of A may all fall into one set of the first-level cache, which has about this many ways.
pub const MAX_ROWS: i64 = 8;
/// A wider tile has too few rows to reuse what it loads.
const MAX_VECTORS: i64 = 8;
/// A core starts this many multiply-adds in a cycle, and as many loads.
const UNITS: i64 = 2;
/// The cycles until a multiply-add's result can be added to.
const LATENCY: i64 = 4;

#[derive(Clone, Copy, Debug)]
pub struct RegisterTile {
    pub rows: i64,
    pub vectors: i64,
}

impl RegisterTile {
    /// The tiles that fit the registers and `whole`, the quickest first.
    pub fn ranked(machine: &Machine, whole: Self, roles: &Roles) -> Vec<Self> {
        let sharing = roles.sharing;
        let widest =
            if matches!(sharing, Sharing::Nothing) { 2 * MAX_VECTORS } else { MAX_VECTORS };
        let with_rows =
            |rows| (1..=whole.vectors.min(widest)).map(move |vectors| Self { rows, vectors });
        let all = (1..=whole.rows.min(MAX_ROWS)).flat_map(with_rows);
        let mut tiles: Vec<_> = all.filter(|tile| tile.fits(machine, roles)).collect();
        tiles.sort_by_key(|tile| tile.time_to_cover(whole, sharing));
        tiles
    }

    /// Under a sliding window, the rows' inputs stay in registers from one tap to the next. So does
    /// a word of B, with its scale, while its terms are taken.
    fn fits(self, machine: &Machine, roles: &Roles) -> bool {
        let held = match roles.sharing {
            Sharing::Nothing if roles.within_word.is_some() => 2 * self.rows * self.vectors,
            Sharing::Columns if roles.within_word.is_some() && self.rows == 1 => 2 * self.vectors,
            Sharing::Sliding(Slide { taps, stride, .. }) => {
                (self.rows - 1) * self.vectors * stride.min(taps - stride)
            }
            _ => 0,
        };
        machine.spare_registers(self.rows, self.vectors) > Some(held)
    }

    /// The time for one term of all tiles within `whole`, with the smaller ones at its edges.
    pub fn time_to_cover(self, whole: Self, sharing: Sharing) -> i64 {
        let mut time = 0i64;
        for (rows, down) in pieces(whole.rows, self.rows) {
            for (vectors, across) in pieces(whole.vectors, self.vectors) {
                time = time.saturating_add(
                    Self { rows, vectors }
                        .time(sharing)
                        .saturating_mul(down.saturating_mul(across)),
                );
            }
        }
        time
    }

    /// The time for one term, in eighths of a cycle. Loads cost a little even where they are
    /// hidden, and those of B, which come from further away, the most.
    fn time(self, sharing: Sharing) -> i64 {
        let (products, Self { rows, vectors }) = (self.rows * self.vectors, self);
        let cycles = |slots: i64| 8 * slots.max(UNITS * LATENCY) / UNITS;
        match sharing {
            Sharing::Columns => cycles(products.max(rows + vectors)) + rows + 3 * vectors + 2,
            Sharing::Sliding(Slide { taps, stride, .. }) => {
                let loads = ((rows - 1) * stride + 2 * taps) * vectors;
                cycles(products) + 4 * loads / taps + 2
            }
            // Each row is a stream of its own from memory, and one long stream is the fastest.
            Sharing::Nothing => cycles(products) + 8 * rows * rows + 2,
        }
    }
}

/// The lengths into which `size` cuts `all`, each with how often it occurs.
fn pieces(all: i64, size: i64) -> impl Iterator<Item = (i64, i64)> {
    [(size, all / size), (all % size, 1)].into_iter().filter(|&(length, _)| length > 0)
}
