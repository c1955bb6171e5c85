//! What is wrong with a layout on a chip, and which grid would serve better.

use crate::{Chip, Core, Paging, Placement, Scheme, Space, Spec, product, sizes_text};

/// Padding is reported from this ratio of slots to elements on, even if no grid avoids it.
const BLOW_UP: f64 = 2.0;
/// Below that, it is reported if another grid takes at most this share of the bytes.
const WORTHWHILE: f64 = 0.75;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    /// Otherwise the layout works, but wastes memory or is doubtful.
    pub is_error: bool,
    pub message: String,
    pub fix: Option<String>,
}

pub fn review(spec: &Spec, chip: &Chip) -> Vec<Problem> {
    let better = better_grid(spec, chip);
    let suggestion = better.as_ref().map(|(spec, placement)| {
        let home = if spec.space == Space::L1 { "core" } else { "shard" };
        format!(
            "a grid of {} with a memref of {} takes {} bytes per {home}, and {:.2} times the tensor's size in all",
            sizes_text(&spec.grid),
            sizes_text(&spec.allocation),
            placement.shard_bytes(),
            placement.blow_up()
        )
    });
    let mut problems = Vec::new();
    let mut report = |is_error, message, fix: Option<&str>| {
        problems.push(Problem { is_error, message, fix: fix.map(str::to_owned) });
    };
    let regrid = suggestion.as_deref();
    let placement = match spec.place() {
        Ok(placement) => placement,
        Err(error) => {
            report(!error.is_unsupported, error.message, regrid);
            return problems;
        }
    };
    let name = chip.name;
    if spec.space == Space::L1 {
        let needed = placement.l1_bytes(chip);
        if needed > chip.l1_bytes {
            let message = format!(
                "each core needs {needed} bytes of L1, but {name} has {} beside the {} that it reserves",
                chip.l1_bytes, chip.reserved_l1_bytes
            );
            report(
                true,
                message,
                regrid.or(Some("no grid fits: keep it in dram, or use a smaller data type")),
            );
        }
        if !placement.core_grid(chip).is_some_and(|cores| chip.has_room_for(cores)) {
            let cores = placement
                .core_grid(chip)
                .map_or(sizes_text(&placement.grid), |cores| sizes_text(&cores));
            let message =
                format!("the shards need {cores} cores, but {name} has {}", sizes_text(&chip.grid));
            report(true, message, regrid);
        }
    }
    let is_worthwhile = better
        .as_ref()
        .is_some_and(|better| better.1.bytes() as f64 <= WORTHWHILE * placement.bytes() as f64);
    if is_worthwhile || placement.blow_up() >= BLOW_UP {
        let empty = placement.shard_count() - placement.shards_with_data();
        let message = format!(
            "padding makes a tensor of {} take {:.2} times its size, {} bytes{}",
            sizes_text(&spec.shape),
            placement.blow_up(),
            placement.bytes(),
            if empty > 0 {
                format!(", and leaves {empty} of {} shards empty", placement.shard_count())
            } else {
                String::new()
            }
        );
        let reshape = "no grid avoids it: make the last two dimensions multiples of the tile, lower the alignments, or keep scalars";
        report(false, message, regrid.filter(|_| is_worthwhile).or(Some(reshape)));
    } else if let Some(needed) = oversized(spec, &placement) {
        let message = format!(
            "the memref is {}, but shards of {} need only {}",
            sizes_text(&spec.allocation),
            sizes_text(&placement.shard),
            sizes_text(&needed)
        );
        report(false, message, Some(&format!("give the memref the shape {}", sizes_text(&needed))));
    }
    problems
}

fn oversized(spec: &Spec, placement: &Placement) -> Option<Vec<usize>> {
    Some(spec.element.covering(&placement.shard)).filter(|needed| *needed != placement.allocation)
}

impl Placement {
    pub(crate) fn shards_with_data(&self) -> usize {
        self.collapse
            .extent
            .iter()
            .zip(&self.shard)
            .map(|(size, &shard)| size.div_ceil(shard))
            .product()
    }
}

/// Of the grids that fit the chip, the one with the fewest bytes, and of those the most cores.
fn better_grid(spec: &Spec, chip: &Chip) -> Option<(Spec, Placement)> {
    let (extent, [rows, columns]) = (spec.extent().ok()?, chip.grid);
    let grids: Vec<[usize; 2]> = match spec.scheme {
        Scheme::Paged { paging: Paging::InOrder | Paging::Interleaved, .. }
        | Scheme::Aligned { interleaved: true, .. } => vec![[1, 1]],
        Scheme::Paged { paging: Paging::Height, .. } => {
            (1..=rows * columns).map(|y| [y, 1]).collect()
        }
        Scheme::Paged { paging: Paging::Width, .. } => {
            (1..=rows * columns).map(|x| [1, x]).collect()
        }
        _ => (1..=rows).flat_map(|y| (1..=columns).map(move |x| [y, x])).collect(),
    };
    let candidate = |last: [usize; 2]| {
        let mut grid = vec![1; extent.len()];
        grid.iter_mut().rev().zip([last[1], last[0]]).for_each(|(entry, size)| *entry = size);
        let shard: Vec<usize> =
            extent.iter().zip(&grid).map(|(size, &g)| size.div_ceil(g)).collect();
        let mut other = Spec { grid, allocation: spec.element.covering(&shard), ..spec.clone() };
        match &mut other.scheme {
            Scheme::Split { cores, .. } => *cores = None,
            Scheme::Paged { ranges, .. } => {
                *ranges = vec![[Core { y: 0, x: 0 }, Core { y: rows - 1, x: columns - 1 }]];
            }
            _ => {}
        }
        let placement = other.place().ok()?;
        let fits = spec.space != Space::L1 || placement.l1_bytes(chip) <= chip.l1_bytes;
        (fits && product(&other.grid) == Ok(placement.shards_with_data()))
            .then_some((other, placement))
    };
    let cost = |placement: &Placement| {
        // Shards of scalars are not made smaller than the tile that L1 sets aside for them.
        let each = if spec.space == Space::L1 {
            placement.l1_bytes(chip)
        } else {
            placement.shard_bytes()
        };
        (each.saturating_mul(placement.shard_count()), std::cmp::Reverse(placement.shard_count()))
    };
    grids.into_iter().filter_map(candidate).min_by_key(|found| cost(&found.1))
}
