//! The tile of accumulators that a sum keeps in registers.

use super::roles::Slide;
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
    pub fn ranked(machine: &Machine, whole: Self, slide: Option<Slide>) -> Vec<Self> {
        let with_rows =
            |rows| (1..=whole.vectors.min(MAX_VECTORS)).map(move |vectors| Self { rows, vectors });
        let all = (1..=whole.rows.min(MAX_ROWS)).flat_map(with_rows);
        let mut tiles: Vec<_> = all.filter(|tile| tile.fits(machine, slide)).collect();
        tiles.sort_by_key(|tile| tile.time_to_cover(whole, slide));
        tiles
    }

    /// Under a sliding window, the rows' inputs stay in registers from one tap to the next.
    fn fits(self, machine: &Machine, slide: Option<Slide>) -> bool {
        let held = slide.map_or(0, |slide| {
            (self.rows - 1) * self.vectors * slide.stride.min(slide.taps - slide.stride)
        });
        machine.spare_registers(self.rows, self.vectors) > Some(held)
    }

    /// The time for one term of all tiles within `whole`, with the smaller ones at its edges.
    fn time_to_cover(self, whole: Self, slide: Option<Slide>) -> i64 {
        let mut time = 0i64;
        for (rows, down) in pieces(whole.rows, self.rows) {
            for (vectors, across) in pieces(whole.vectors, self.vectors) {
                time = time.saturating_add(
                    Self { rows, vectors }.time(slide).saturating_mul(down.saturating_mul(across)),
                );
            }
        }
        time
    }

    /// The time for one term, in eighths of a cycle. Loads cost a little even where they are
    /// hidden, and those of B, which come from further away, the most.
    fn time(self, slide: Option<Slide>) -> i64 {
        if let Some(Slide { taps, stride, .. }) = slide {
            let loads = ((self.rows - 1) * stride + 2 * taps) * self.vectors;
            let slots = (self.rows * self.vectors).max(UNITS * LATENCY);
            return 8 * slots / UNITS + 4 * loads / taps + 2;
        }
        let (products, loads) = (self.rows * self.vectors, self.rows + self.vectors);
        let slots = products.max(loads).max(UNITS * LATENCY);
        8 * slots / UNITS + self.rows + 3 * self.vectors + 2
    }
}

/// The lengths into which `size` cuts `all`, each with how often it occurs.
fn pieces(all: i64, size: i64) -> impl Iterator<Item = (i64, i64)> {
    [(size, all / size), (all % size, 1)].into_iter().filter(|&(length, _)| length > 0)
}
