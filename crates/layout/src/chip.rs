//! Which core or DRAM bank holds each byte of a placement, in both directions.

use crate::format::FACE;
use crate::placement::Slot;
use crate::spec::MAX_LISTED_CORES;
use crate::{Error, Paging, Placement, index_text, sizes_text, unravel};
use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Chip {
    pub name: &'static str,
    /// The rows and columns of worker cores.
    pub grid: [usize; 2],
    /// What buffers can have of each core's L1.
    pub l1_bytes: usize,
    /// The rest, which holds firmware and kernels. It varies by a few KiB between releases of tt-metal,
    /// and these are the `l1_unreserved_base` of system descriptions that tt-mlir made on real chips.
    pub reserved_l1_bytes: usize,
    pub banks: usize,
    l1_alignment: usize,
    dram_alignment: usize,
}

const WORMHOLE_RESERVED_L1: usize = 102_656;
const BLACKHOLE_RESERVED_L1: usize = 111_360;

impl Chip {
    pub const WORMHOLE: Self = Self {
        name: "wormhole_b0",
        grid: [8, 8],
        l1_bytes: 1_499_136 - WORMHOLE_RESERVED_L1,
        reserved_l1_bytes: WORMHOLE_RESERVED_L1,
        banks: 12,
        l1_alignment: 16,
        dram_alignment: 32,
    };
    pub const BLACKHOLE: Self = Self {
        name: "blackhole",
        grid: [10, 13],
        l1_bytes: 1_572_864 - BLACKHOLE_RESERVED_L1,
        reserved_l1_bytes: BLACKHOLE_RESERVED_L1,
        banks: 8,
        l1_alignment: 16,
        dram_alignment: 64,
    };

    /// The core ranges of a sharded layout that names none: from the first core or bank on, row by row.
    /// They go on past the chip, so that a layout with too many shards can be placed, and be told so.
    pub fn usual_cores(&self, paging: Paging, space: Space) -> Vec<[Core; 2]> {
        let far = MAX_LISTED_CORES - 1;
        let last = match (paging, space) {
            (_, Space::Dram) => Core { y: 0, x: far },
            (Paging::Block, _) => Core { y: far, x: far },
            _ => Core { y: far, x: self.grid[1] - 1 },
        };
        vec![[Core { y: 0, x: 0 }, last]]
    }

    pub fn has_room_for(&self, [rows, columns]: [usize; 2]) -> bool {
        rows <= self.grid[0] && columns <= self.grid[1]
    }

    /// The most nearly square rectangle of `count` cores that fits, wider than tall if it can be.
    pub fn fold(&self, count: usize) -> Option<[usize; 2]> {
        let rows = (1..=self.grid[0]).filter(|&rows| count.is_multiple_of(rows));
        let fitting = rows.map(|rows| [rows, count / rows]).filter(|&grid| self.has_room_for(grid));
        fitting.min_by_key(|grid| grid[0].abs_diff(grid[1]))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Host,
    Dram,
    L1,
}

impl fmt::Display for Space {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Host => "host memory",
            Self::Dram => "dram",
            Self::L1 => "l1",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Core {
    pub y: usize,
    pub x: usize,
}

/// How shards, or the pages of the only shard, are dealt to cores and banks.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Spread {
    /// A grid of two dimensions is the cores' own, however large.
    Grid,
    /// The same, except that a grid larger than the chip is folded onto it.
    Folded,
    Listed(Vec<Core>),
    /// In turn over the banks, or over a grid of cores.
    Pages {
        cores: Option<[usize; 2]>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Home {
    Host,
    Core(Core),
    Bank(usize),
}

impl fmt::Display for Home {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Host => f.write_str("the host buffer"),
            Self::Core(Core { y, x }) => write!(f, "core (y={y}, x={x})"),
            Self::Bank(bank) => write!(f, "bank {bank}"),
        }
    }
}

/// Where one element lies.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    pub index: Vec<usize>,
    /// Its shard's place in the grid.
    pub shard: Vec<usize>,
    pub home: Home,
    /// From the start of the buffer in its core or bank.
    pub byte: usize,
    /// The lowest bit of a code that is smaller than a byte.
    pub bit: usize,
    /// Where its block's exponent is, counted like `byte`.
    pub exponent_byte: Option<usize>,
    /// From the start of all shards, end to end.
    pub offset: usize,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} is in {} at byte {}", index_text(&self.index), self.home, self.byte)?;
        if self.bit != 0 {
            write!(f, ", bit {}", self.bit)?;
        }
        if let Some(byte) = self.exponent_byte {
            write!(f, ", with its exponent at byte {byte}")?;
        }
        write!(f, " (shard {}, byte {} of the packed file)", index_text(&self.shard), self.offset)
    }
}

/// A placement as pieces of `bytes` that are dealt to `homes` in turn, `stride` apart in each.
pub(crate) struct Deal {
    pub homes: usize,
    bytes: usize,
    stride: usize,
    /// The width of the rectangle of cores.
    columns: usize,
}

impl Placement {
    /// The rectangle of cores that the grid takes, or `None` if it has no shape that fits the chip.
    pub(crate) fn core_grid(&self, chip: &Chip) -> Option<[usize; 2]> {
        let own = self.grid.as_array().copied();
        match &self.spread {
            Spread::Pages { cores } => Some(cores.unwrap_or(chip.grid)),
            Spread::Listed(cores) => Some(
                cores.iter().fold([0, 0], |[y, x], core| [y.max(core.y + 1), x.max(core.x + 1)]),
            ),
            Spread::Grid if own.is_some() => own,
            _ => {
                own.filter(|&own| chip.has_room_for(own)).or_else(|| chip.fold(self.shard_count()))
            }
        }
    }

    pub(crate) fn deal(&self, chip: &Chip) -> Deal {
        let [rows, columns] = self.core_grid(chip).unwrap_or(chip.grid);
        let whole = |homes, bytes| Deal { homes, bytes, stride: bytes, columns };
        match (&self.spread, self.space) {
            (_, Space::Host) => whole(1, self.bytes()),
            (Spread::Pages { .. }, space) => {
                let row = if self.element.tile.is_some() {
                    1
                } else {
                    self.allocation[self.grid.len() - 1]
                };
                let (homes, alignment) = match space {
                    Space::L1 => (rows * columns, chip.l1_alignment),
                    _ => (chip.banks, chip.dram_alignment),
                };
                let bytes = row * self.element.bytes();
                let homes = homes.min(self.bytes() / bytes);
                Deal { homes, bytes, stride: bytes.next_multiple_of(alignment), columns }
            }
            (Spread::Listed(_), _) | (_, Space::L1) => {
                whole(self.shard_count(), self.shard_bytes())
            }
            (_, Space::Dram) => whole(chip.banks.min(self.shard_count()), self.shard_bytes()),
        }
    }

    pub(crate) fn home(&self, deal: &Deal, number: usize) -> Home {
        match (&self.spread, self.space) {
            (_, Space::Host) => Home::Host,
            (Spread::Listed(cores), Space::Dram) => Home::Bank(cores[number].x),
            (Spread::Listed(cores), Space::L1) => Home::Core(cores[number]),
            (_, Space::Dram) => Home::Bank(number),
            (_, Space::L1) => {
                Home::Core(Core { y: number / deal.columns, x: number % deal.columns })
            }
        }
    }

    /// The core or bank of the byte at `offset` of all shards, and its place there.
    pub(crate) fn address(&self, chip: &Chip, offset: usize) -> (Home, usize) {
        let deal = self.deal(chip);
        let piece = offset / deal.bytes;
        let start = (piece / deal.homes).saturating_mul(deal.stride);
        (self.home(&deal, piece % deal.homes), start.saturating_add(offset % deal.bytes))
    }

    /// The bytes that the fullest core or bank holds.
    pub fn bytes_per_home(&self, chip: &Chip) -> usize {
        let deal = self.deal(chip);
        (self.bytes() / deal.bytes).div_ceil(deal.homes).saturating_mul(deal.stride)
    }

    /// What each core sets aside in L1: whole tiles, even for scalars.
    pub fn l1_bytes(&self, chip: &Chip) -> usize {
        let tile = if self.element.tile.is_some() { 1 } else { 32 * 32 } * self.element.bytes();
        match self.spread {
            Spread::Pages { .. } => self.bytes_per_home(chip),
            _ => self.shard_bytes().next_multiple_of(tile),
        }
    }

    pub fn locate(&self, chip: &Chip, index: &[usize]) -> Result<Location, Error> {
        let slot = self.slot(&self.point(index)?);
        let within = self.element.extent().slot(slot.row, slot.column);
        let bit = within * self.element.data.bits();
        let offset = slot.start + self.element.exponent_bytes() + bit / 8;
        let (home, byte) = self.address(chip, offset);
        let exponent = self.element.data.is_block().then_some(slot.start + within / FACE);
        let mut shard = self.grid.clone();
        unravel(offset / self.shard_bytes(), &self.grid, &mut shard);
        let exponent_byte = exponent.map(|offset| self.address(chip, offset).1);
        Ok(Location {
            index: index.to_vec(),
            shard,
            home,
            byte,
            bit: bit % 8,
            exponent_byte,
            offset,
        })
    }

    /// The elements that a byte has a part in: none for padding, and a block's for its exponent.
    /// For [`Home::Host`], the byte counts from the start of all shards.
    pub fn elements_at(
        &self,
        chip: &Chip,
        home: Home,
        byte: usize,
    ) -> Result<Vec<Vec<usize>>, Error> {
        let Some(offset) = self.offset_of(chip, home, byte)? else { return Ok(Vec::new()) };
        let (element, bits) = (self.element, self.element.data.bits());
        let (start, within) = (offset - offset % element.bytes(), offset % element.bytes());
        let slots = match within.checked_sub(element.exponent_bytes()) {
            Some(code) => code * 8 / bits..(code * 8 + 8).div_ceil(bits),
            None => within * FACE..((within + 1) * FACE).min(element.extent().area()),
        };
        let places = slots.map(|slot| element.extent().row_and_column(slot));
        Ok(places.filter_map(|(row, column)| self.index_in(Slot { start, row, column })).collect())
    }

    fn offset_of(&self, chip: &Chip, home: Home, byte: usize) -> Result<Option<usize>, Error> {
        let (deal, size) = (self.deal(chip), self.bytes_per_home(chip));
        if home == Home::Host {
            ensure!(
                byte < self.bytes(),
                "byte {byte} is past the {} bytes of all shards",
                self.bytes()
            );
            return Ok(Some(byte));
        }
        let number = match (&self.spread, home) {
            (Spread::Listed(_), _) => (0..deal.homes).find(|&at| self.home(&deal, at) == home),
            (_, Home::Core(Core { y, x })) => {
                Some(y.saturating_mul(deal.columns).saturating_add(x))
            }
            (_, Home::Bank(bank)) => Some(bank),
            (_, Home::Host) => None,
        };
        let Some(number) = number.filter(|&at| at < deal.homes && self.home(&deal, at) == home)
        else {
            return Err(Error::new(format!(
                "{home} holds nothing of this tensor, whose {} shards lie in {}, from {} to {}",
                sizes_text(&self.grid),
                self.space,
                self.home(&deal, 0),
                self.home(&deal, deal.homes - 1)
            )));
        };
        ensure!(byte < size, "byte {byte} is past the {size} bytes in {home}");
        let (piece, within) = (byte / deal.stride * deal.homes + number, byte % deal.stride);
        Ok(Some(piece * deal.bytes + within).filter(|&at| within < deal.bytes && at < self.bytes()))
    }
}
