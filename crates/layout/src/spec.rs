//! The spellings of a layout, and how each becomes a [`Placement`].
//!
//! They differ in when they pad: after the split over the grid, before it, or by whole pages.

use crate::chip::Spread;
use crate::collapse::Collapse;
use crate::{
    Core, Element, Error, Placement, Space, Sum, Term, bounded, product, row_major, sizes_text,
};

/// The side of the plane that a tensor of rank 0 or 1 gets under [`Scheme::Aligned`].
const SMALLEST_PLANE: usize = 32;
/// The most shards that are given cores one by one.
pub(crate) const MAX_LISTED_CORES: usize = 1 << 16;

#[derive(Clone, Debug, PartialEq)]
pub struct Spec {
    pub shape: Vec<usize>,
    pub element: Element,
    /// The value of every slot that no element reaches.
    pub padding: f64,
    pub space: Space,
    pub scheme: Scheme,
    pub grid: Vec<usize>,
    /// The shape of one shard's memref.
    pub allocation: Vec<usize>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Scheme {
    /// `#tt.metal_layout`: split evenly, then pad each shard. `cores` follows the grid's own map.
    Split { map: Vec<Sum>, cores: Option<Vec<Core>> },
    /// A buffer that has lost its logical shape: each shard is filled before the next.
    Filled { map: Vec<Sum> },
    /// `#ttcore.metal_layout`: pad to the alignments, then split exactly.
    Aligned { alignments: Vec<usize>, intervals: Vec<[usize; 2]>, interleaved: bool },
    /// `#ttnn.ttnn_layout`: pad each matrix to tiles, and deal out pages. Ranges are inclusive.
    Paged { paging: Paging, ranges: Vec<[Core; 2]> },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Paging {
    InOrder,
    Interleaved,
    Height,
    Width,
    Block,
}

impl Spec {
    /// What `ttnn` holds on the host: the pages in order.
    pub fn on_host(shape: &[usize], element: Element, padding: f64) -> Self {
        Self {
            shape: shape.to_vec(),
            element,
            padding,
            space: Space::Host,
            scheme: Scheme::Paged { paging: Paging::InOrder, ranges: Vec::new() },
            grid: vec![1, 1],
            allocation: Vec::new(),
        }
    }

    /// The map from indices to points, and the extent that padding gives the points, if it does.
    pub fn map(&self) -> Result<(Vec<Sum>, Option<Vec<usize>>), Error> {
        self.element.check()?;
        for (what, sizes) in
            [("tensor", &self.shape), ("grid", &self.grid), ("memref", &self.allocation)]
        {
            ensure!(
                !sizes.contains(&0),
                "the {what} is {}, but sizes must be positive",
                sizes_text(sizes)
            );
            product(sizes)?;
        }
        match &self.scheme {
            Scheme::Split { map, .. } | Scheme::Filled { map } => Ok((map.clone(), None)),
            Scheme::Aligned { alignments, intervals, .. } => {
                aligned(&self.shape, alignments, intervals).map(|(map, extent)| (map, Some(extent)))
            }
            Scheme::Paged { .. } => {
                let mut padded = self.element.in_scalars(&self.element.covering(&self.shape));
                let columns = padded.last().copied().unwrap_or(self.element.extent().columns);
                let map = row_major(&padded, 2);
                padded.pop();
                let rows = product(&padded)?.max(self.element.extent().rows);
                Ok((map, Some(vec![rows, columns])))
            }
        }
    }

    pub(crate) fn collapse(&self) -> Result<Collapse, Error> {
        Collapse::new(&self.shape, &self.map()?.0)
    }

    /// The size of what the grid splits, in scalars.
    pub fn extent(&self) -> Result<Vec<usize>, Error> {
        self.map()?.1.map_or_else(|| Ok(self.collapse()?.extent), Ok)
    }

    pub fn place(&self) -> Result<Placement, Error> {
        let extent = self.extent()?;
        let mut placement = Placement {
            shape: self.shape.clone(),
            collapse: self.collapse()?,
            grid: self.grid.clone(),
            shard: extent.iter().zip(&self.grid).map(|(size, &g)| size.div_ceil(g)).collect(),
            allocation: self.allocation.clone(),
            element: self.element,
            padding: self.padding,
            space: self.space,
            spread: Spread::Grid,
        };
        let ranks = [extent.len(), self.grid.len(), self.allocation.len()];
        ensure!(
            ranks == [ranks[0]; 3] || matches!(self.scheme, Scheme::Paged { .. }),
            "the map has {} results, the grid rank {} and the memref rank {}, but all must agree",
            ranks[0],
            ranks[1],
            ranks[2]
        );
        match &self.scheme {
            Scheme::Split { cores, .. } => {
                placement.spread = cores.clone().map_or(Spread::Grid, Spread::Listed)
            }
            Scheme::Filled { .. } => placement.shard = self.element.in_scalars(&self.allocation),
            Scheme::Aligned { interleaved, .. } => {
                placement.spread = self.split_exactly(&extent, *interleaved)?
            }
            Scheme::Paged { paging, ranges } => {
                self.deal(&mut placement, &extent, *paging, ranges)?
            }
        }
        placement.checked()
    }

    fn split_exactly(&self, extent: &[usize], interleaved: bool) -> Result<Spread, Error> {
        let unit = self.element.in_scalars(&self.grid);
        ensure!(
            extent.iter().zip(&unit).all(|(size, &unit)| size.is_multiple_of(unit)),
            "the aligned tensor is {}, which a grid of {} with {} does not divide",
            sizes_text(extent),
            sizes_text(&self.grid),
            self.element
        );
        ensure!(
            !interleaved || (self.space == Space::Dram && product(&self.grid)? == 1),
            "an interleaved layout needs dram and a grid of ones, but has {} and {}",
            self.space,
            sizes_text(&self.grid)
        );
        Ok(if interleaved { Spread::Pages { cores: None } } else { Spread::Folded })
    }

    fn deal(
        &self,
        placement: &mut Placement,
        extent: &[usize],
        paging: Paging,
        ranges: &[[Core; 2]],
    ) -> Result<(), Error> {
        if matches!(paging, Paging::InOrder | Paging::Interleaved) {
            let whole = self.element.covering(extent);
            // In L1 the memref is only an estimate of each core's share.
            let says_size = self.space != Space::L1 && !self.allocation.is_empty();
            ensure!(
                !says_size || product(&self.allocation)? == product(&whole)?,
                "a tensor of {} takes {} {}, but the memref has {}",
                sizes_text(&self.shape),
                sizes_text(&whole),
                self.element,
                sizes_text(&self.allocation)
            );
            (placement.grid, placement.shard, placement.allocation) =
                (vec![1, 1], extent.to_vec(), whole);
            if paging == Paging::Interleaved {
                let cores = self.grid.as_array().copied().filter(|_| self.space == Space::L1);
                placement.spread = Spread::Pages { cores };
            }
            return Ok(());
        }
        let shard = self.element.in_scalars(&self.allocation);
        ensure!(
            shard.len() == 2,
            "the memref of a shard has rank {}, but needs rank 2",
            shard.len()
        );
        let grid = [0, 1].map(|dim| extent[dim].div_ceil(shard[dim]));
        for (kind, dim, word) in [(Paging::Height, 1, "wide"), (Paging::Width, 0, "high")] {
            ensure!(
                paging != kind || grid[dim] == 1,
                "each shard must be as {word} as the tensor, which is {}, but is {}",
                sizes_text(extent),
                sizes_text(&shard)
            );
        }
        let cores = cores_for(grid, paging, ranges).map_err(|room| {
            let [extent, shard, grid] = [extent, &shard, &grid].map(sizes_text);
            Error::new(format!("{extent} in shards of {shard} makes {grid} shards, but {room}"))
        })?;
        (placement.grid, placement.shard, placement.spread) =
            (grid.into(), shard, Spread::Listed(cores));
        Ok(())
    }
}

/// The core of each shard, or how little room there is.
fn cores_for(grid: [usize; 2], paging: Paging, ranges: &[[Core; 2]]) -> Result<Vec<Core>, String> {
    fn within([first, last]: [Core; 2]) -> impl Iterator<Item = Core> {
        let rows = if first.x <= last.x { first.y..last.y + 1 } else { 0..0 };
        rows.flat_map(move |y| (first.x..=last.x).map(move |x| Core { y, x }))
    }
    let count = grid[0].saturating_mul(grid[1]);
    if count > MAX_LISTED_CORES {
        return Err(format!("the limit is {MAX_LISTED_CORES}"));
    }
    if paging != Paging::Block {
        let cores: Vec<Core> = ranges.iter().copied().flat_map(within).take(count).collect();
        let found = cores.len();
        let distinct = std::collections::BTreeSet::from_iter(&cores).len();
        return match distinct == count {
            true => Ok(cores),
            false if distinct < found => Err("the core ranges overlap".to_owned()),
            false => Err(format!("the core ranges hold {found} cores")),
        };
    }
    let &[[first, last]] = ranges else {
        return Err(format!("block sharding needs one core range, not {}", ranges.len()));
    };
    let room = [(last.y + 1).saturating_sub(first.y), (last.x + 1).saturating_sub(first.x)];
    if grid[0] > room[0] || grid[1] > room[1] {
        return Err(format!("the core range is {} (y by x)", sizes_text(&room)));
    }
    Ok(within([first, Core { y: first.y + grid[0] - 1, x: first.x + grid[1] - 1 }]).collect())
}

/// The map and the padded extent of a layout with alignments. A dimension in no interval is its own.
fn aligned(
    shape: &[usize],
    alignments: &[usize],
    intervals: &[[usize; 2]],
) -> Result<(Vec<Sum>, Vec<usize>), Error> {
    ensure!(
        alignments.len() == shape.len() && !alignments.contains(&0),
        "a tensor of {} needs one positive alignment for each dimension",
        sizes_text(shape)
    );
    if shape.len() < 2 {
        let columns = shape
            .first()
            .map_or(SMALLEST_PLANE, |size| size.div_ceil(alignments[0]) * alignments[0]);
        return Ok((row_major(shape, 2), vec![SMALLEST_PLANE, bounded(Some(columns))?]));
    }
    let (mut given, mut all, mut next) = (intervals.to_vec(), Vec::new(), 0);
    given.sort_unstable();
    for [start, end] in given {
        ensure!(
            next <= start && start <= end && end <= shape.len(),
            "the interval [{start}, {end}) overlaps another, or leaves the {} dimensions",
            shape.len()
        );
        all.extend((next..start).map(|dim| dim..dim + 1).chain(std::iter::once(start..end)));
        next = end;
    }
    all.extend((next..shape.len()).map(|dim| dim..dim + 1));
    let merge = |dims: std::ops::Range<usize>| {
        let (mut sum, mut stride) = (Sum::default(), 1usize);
        for dim in dims.rev() {
            sum.terms.insert(0, Term::of(dim, stride));
            let size = stride.checked_mul(shape[dim]);
            stride = bounded(size.and_then(|size| size.checked_next_multiple_of(alignments[dim])))?;
        }
        Ok((sum, stride))
    };
    all.into_iter().map(merge).collect()
}
