//! The one model of where elements lie. `spec` builds it, and `chip` says which core holds what.

use crate::chip::Spread;
use crate::collapse::Collapse;
use crate::{
    DataType, Element, Error, Space, Spec, div_rem, index_text, product, sizes_text, unravel,
};

/// Every element has bytes of its own, and all sizes are positive and far from overflow.
#[derive(Clone, Debug, PartialEq)]
pub struct Placement {
    pub(crate) shape: Vec<usize>,
    pub(crate) collapse: Collapse,
    pub(crate) grid: Vec<usize>,
    /// How many points each shard is given.
    pub(crate) shard: Vec<usize>,
    /// How many elements each shard has room for.
    pub(crate) allocation: Vec<usize>,
    pub(crate) element: Element,
    pub(crate) padding: f64,
    pub(crate) space: Space,
    pub(crate) spread: Spread,
}

/// The place of one value.
#[derive(Clone, Copy)]
pub(crate) struct Slot {
    /// The first byte of its tile, or of the scalar itself.
    pub start: usize,
    pub row: usize,
    pub column: usize,
}

impl Placement {
    /// A dense row-major array.
    pub fn plain(shape: &[usize], data: DataType) -> Result<Self, Error> {
        Spec::on_host(shape, Element::scalar(data), 0.0).place()
    }

    /// Checks what the fields promise.
    pub(crate) fn checked(self) -> Result<Self, Error> {
        let (rank, element) = (self.grid.len(), self.element);
        ensure!(
            rank >= if element.tile.is_some() { 2 } else { 1 },
            "a grid of rank {rank} is too flat for {element}"
        );
        let room = element.in_scalars(&self.allocation);
        ensure!(
            room.iter().zip(&self.shard).all(|(room, needed)| room >= needed),
            "{} points on a grid of {} make shards of {}, but the memref holds only {}",
            sizes_text(&self.collapse.extent),
            sizes_text(&self.grid),
            sizes_text(&self.shard),
            sizes_text(&room)
        );
        product(
            self.grid
                .iter()
                .chain(&room)
                .chain(&[element.bytes().div_ceil(element.extent().area())]),
        )?;
        let reach: Vec<usize> = self.grid.iter().zip(&self.shard).map(|(g, s)| g * s).collect();
        ensure!(
            reach.iter().zip(&self.collapse.extent).all(|(reach, extent)| reach >= extent),
            "a grid of {} with shards of {} holds {}, but the tensor needs {}",
            sizes_text(&self.grid),
            sizes_text(&self.shard),
            sizes_text(&reach),
            sizes_text(&self.collapse.extent)
        );
        Ok(self)
    }

    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    pub fn grid(&self) -> &[usize] {
        &self.grid
    }

    /// The share of the collapsed tensor that each shard is given, in scalars.
    pub fn shard(&self) -> &[usize] {
        &self.shard
    }

    /// The shape of each shard's memref, in tiles or scalars.
    pub fn allocation(&self) -> &[usize] {
        &self.allocation
    }

    pub fn element(&self) -> Element {
        self.element
    }

    pub fn space(&self) -> Space {
        self.space
    }

    pub fn shard_count(&self) -> usize {
        self.grid.iter().product()
    }

    pub fn shard_bytes(&self) -> usize {
        self.allocation.iter().product::<usize>() * self.element.bytes()
    }

    pub fn bytes(&self) -> usize {
        self.shard_count() * self.shard_bytes()
    }

    /// How many values there is room for, for each one of the tensor.
    pub fn blow_up(&self) -> f64 {
        let slots = self.bytes() / self.element.bytes() * self.element.extent().area();
        slots as f64 / self.shape.iter().product::<usize>() as f64
    }

    /// Whether both put each element at the same byte of their buffers, with the same padding.
    pub fn has_same_bytes(&self, other: &Self) -> bool {
        (&self.grid, &self.allocation) == (&other.grid, &other.allocation)
            && self.element == other.element
            && self.has_same_tiles(other, self.element)
            && self.used_shard() == other.used_shard()
    }

    /// Along a grid of one, the size of a shard decides nothing.
    fn used_shard(&self) -> Vec<usize> {
        self.shard.iter().zip(&self.grid).map(|(&size, &g)| if g == 1 { 0 } else { size }).collect()
    }

    pub(crate) fn splits_between(&self, element: Element) -> bool {
        let spans = element.span(self.grid.len());
        self.used_shard().iter().zip(spans).all(|(size, span)| size.is_multiple_of(span))
    }

    /// Whether, if both held `element`, they would cut the tensor into the same tiles.
    pub fn has_same_tiles(&self, other: &Self, element: Element) -> bool {
        self.collapse == other.collapse
            && self.padding.to_bits() == other.padding.to_bits()
            && (self.used_shard() == other.used_shard()
                || (self.splits_between(element) && other.splits_between(element)))
    }

    pub(crate) fn is_plain(&self) -> bool {
        self.element.tile.is_none()
            && self.shard_count() == 1
            && self.allocation == self.collapse.extent
            && Spec::on_host(&self.shape, self.element, 0.0)
                .collapse()
                .is_ok_and(|plain| plain == self.collapse)
    }

    /// The same bytes as one row, if they are a dense array.
    pub(crate) fn flattened(&self) -> Option<Self> {
        let spec = Spec::on_host(&[self.shape.iter().product()], self.element, 0.0);
        self.is_plain().then(|| spec.place().ok()).flatten()
    }

    pub(crate) fn slot(&self, point: &[usize]) -> Slot {
        let (mut shard, mut entry, mut entries, mut within) = (0, 0, 1, [0, 0]);
        for (dim, span) in self.element.span(point.len()).enumerate() {
            let (place, local) = div_rem(point[dim], self.shard[dim]);
            let (tile, rest) = div_rem(local, span);
            shard = shard * self.grid[dim] + place;
            (entry, entries) =
                (entry * self.allocation[dim] + tile, entries * self.allocation[dim]);
            within = [within[1], rest];
        }
        let start = (shard * entries + entry) * self.element.bytes();
        Slot { start, row: within[0], column: within[1] }
    }

    pub(crate) fn point(&self, index: &[usize]) -> Result<Vec<usize>, Error> {
        ensure!(
            index.len() == self.shape.len()
                && index.iter().zip(&self.shape).all(|(at, size)| at < size),
            "{} is not an index of a tensor of {}",
            index_text(index),
            sizes_text(&self.shape)
        );
        Ok(self.collapse.point(index))
    }

    /// The index of the element in a slot, or `None` for padding.
    pub(crate) fn index_in(&self, slot: Slot) -> Option<Vec<usize>> {
        let rank = self.grid.len();
        let (mut shard, mut point) = (vec![0; rank], vec![0; rank]);
        unravel(slot.start / self.shard_bytes(), &self.grid, &mut shard);
        unravel(
            slot.start % self.shard_bytes() / self.element.bytes(),
            &self.allocation,
            &mut point,
        );
        for (dim, span) in self.element.span(rank).enumerate() {
            let local = point[dim] * span + [slot.column, slot.row, 0][(rank - 1 - dim).min(2)];
            (local < self.shard[dim]).then_some(())?;
            point[dim] = shard[dim] * self.shard[dim] + local;
        }
        let mut index = vec![0; self.shape.len()];
        self.collapse.invert(&point, &mut index, &mut shard).map(|()| index)
    }
}
