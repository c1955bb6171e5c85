//! Which core holds each shard of today's layouts. A `d2m.empty` may say so with a pair of maps.

use tilewright_ir::dialects::tt::{self, Shards, Space};
use tilewright_ir::interfaces::tied_init;
use tilewright_ir::{AffineExpr, AffineMap, Attr, Entries, Ir, Type, Value};
use tilewright_layout::Chip;

const FORWARD: &str = "virtualGridForwardMapping";
const INVERSE: &str = "virtualGridInverseMapping";

/// The attributes of the `d2m.empty` that `tensor` lives in, which may put its layout on other cores.
pub(super) fn virtual_grid(ir: &Ir, mut tensor: Value) -> Entries {
    while let Some(op) = ir.defining_op(tensor) {
        if ir.is::<tt::D2mEmpty>(op) {
            return ir.discardable_attrs(op).to_vec();
        }
        let lowered = ir.view::<tt::d2m::Generic>(op).filter(|generic| generic.only_converts(ir));
        let holder = ir.is::<tt::Remap>(op).then_some(0).or(lowered.map(|_| 1));
        let Some(operand) = tied_init(ir, tensor).or(holder) else { break };
        tensor = ir.operand(op, operand);
    }
    Vec::new()
}

pub(super) struct Maps {
    /// From a shard and an element of it to a core and the same element.
    forward: AffineMap,
    /// From a core to the chip and a shard.
    pub inverse: AffineMap,
}

impl Maps {
    /// `None` unless the attributes have both, for the rank of `shards`.
    pub fn of(attributes: &[(&str, Attr)], shards: &Shards) -> Option<Self> {
        let map = |name| attributes.iter().find(|entry| entry.0 == name)?.1.as_map();
        let (forward, inverse) = (map(FORWARD)?, map(INVERSE)?);
        let fits = (forward.dims(), forward.symbols()) == (shards.ty.rank(), 0)
            && forward.results().len() >= 2;
        fits.then_some(Self { forward, inverse })
    }

    /// From a shard to the chip and a core.
    pub fn of_grid(&self) -> AffineMap {
        let rank = self.forward.dims() / 2;
        let first_element =
            (0..2 * rank).map(|dim| if dim < rank { AffineExpr::dim(dim) } else { 0.into() });
        let cores = self.forward.compose(AffineMap::of(rank, 0, first_element));
        cores.with_results([0.into(), cores.results()[0], cores.results()[1]])
    }
}

/// The attributes that spell out where shards lie whose grid is no rectangle of the chip: in order, on
/// the most nearly square one. It is empty for other grids. The chip is tt-mlir's default.
pub(super) fn usual_cores(shards: &Shards) -> Entries {
    let (grid, chip) = (shards.grid(), Chip::WORMHOLE);
    let is_rectangle = grid
        .as_array()
        .is_some_and(|sizes: &[i64; 2]| chip.has_room_for(sizes.map(|size| size as usize)));
    let count = grid.iter().try_fold(1usize, |all, &size| all.checked_mul(size as usize));
    let folded = count.and_then(|count| chip.fold(count));
    let Some([_, columns]) = folded.filter(|_| !is_rectangle && shards.layout.space == Space::L1)
    else {
        return Entries::new();
    };
    let (rank, columns, strides) = (grid.len(), columns as i64, Type::row_major_strides(grid));
    let shard = (0..rank)
        .fold(AffineExpr::constant(0), |all, dim| all + AffineExpr::dim(dim) * strides[dim]);
    let forward = [shard.floor_div(columns), shard % columns]
        .into_iter()
        .chain((rank..2 * rank).map(AffineExpr::dim));
    let core = AffineExpr::dim(0) * columns + AffineExpr::dim(1);
    let inverse =
        [0.into()].into_iter().chain((0..rank).map(|dim| core.floor_div(strides[dim]) % grid[dim]));
    vec![
        (FORWARD, Attr::map(AffineMap::of(2 * rank, 0, forward))),
        (INVERSE, Attr::map(AffineMap::of(2, 0, inverse))),
    ]
}
