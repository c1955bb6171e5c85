//! Data tiling: stores the operands of a structured op tile by tile, with `linalg.pack`.
//!
//!   matmul(a[M, K], b[K, N])   =>   unpack(generic(pack(a)[M/m, K/k, m, k], pack(b)[K/k, N/n, n, k]))
//!
//! Each packed loop gets an inner loop at the end. `lower` turns packs and unpacks into simpler ops.

mod blocks;
mod lower;
mod transpose;

pub use blocks::{BlockPacking, Transposed, block_pack_matmul};
pub use lower::{LoweredPack, lower_pack, lower_unpack};
pub use transpose::transpose_packing;

use super::order::check_reordering;
use super::padding::padding_values;
use super::rebuild::{as_generic, expect_on_tensors, loop_extents, loop_index, rewrite_indices};
use super::{generalize, interchange};
use crate::emit;
use crate::refusal::{Refusable, Safety, check_permutation, check_sizes, refuse};
use tilewright_analysis::dependence::accumulating_loops;
use tilewright_ir::dialects::linalg;
use tilewright_ir::interfaces::{self, Packing, Structured, packed_shape, static_shape};
use tilewright_ir::{AffineExpr, AffineMap, Attr, DYNAMIC, Ir, Mixed, Op, Rewriter, Value};

/// How a packed tensor is laid out.
#[derive(Clone, Debug)]
pub(super) struct Layout {
    /// The plain dimension behind each outer dimension.
    pub outer_order: Vec<usize>,
    /// The plain dimension behind each inner dimension, and its length.
    pub tiles: Vec<(usize, Mixed)>,
}

impl Layout {
    /// The layout of a `linalg.pack` or `linalg.unpack`.
    pub fn of(ir: &Ir, op: Op) -> Self {
        let packing = Packing::of(ir, op).expect("a pack or an unpack");
        let dims: Vec<_> = (0..ir.ty(packing.plain).rank()).collect();
        let tiles =
            packing.tiled_dims.iter().zip(&packing.tiles).map(|(&dim, &tile)| (dim as usize, tile));
        Self {
            outer_order: interfaces::permuted(&dims, packing.outer_order),
            tiles: tiles.collect(),
        }
    }

    pub fn tile_of(&self, dim: usize) -> Option<Mixed> {
        self.tiles.iter().find(|tile| tile.0 == dim).map(|tile| tile.1)
    }

    /// `inner_dims_pos`, the inner tiles and `outer_dims_perm`.
    fn attributes(&self) -> (Vec<i64>, Vec<Mixed>, Vec<i64>) {
        let (dims, tiles) = self.tiles.iter().map(|&(dim, tile)| (dim as i64, tile)).unzip();
        let order = self.outer_order.iter().map(|&dim| dim as i64);
        (dims, tiles, if self.outer_order.is_sorted() { Vec::new() } else { order.collect() })
    }

    fn pack(&self, rw: &mut Rewriter, plain: Value, padding: Option<Value>) -> Op {
        let ((dims, tiles, order), ty) = (self.attributes(), rw.ty(plain));
        let mut sizes = Vec::new();
        for &dim in &self.outer_order {
            let extent = emit::dim(rw, plain, dim);
            sizes.push(emit::ceil_div(rw, extent, self.tile_of(dim).unwrap_or(1.into())));
        }
        let shape = packed_shape(ty.shape(), &dims, &static_shape(&tiles), &order);
        let sizes = emit::sizes_for(rw, &[sizes, tiles.clone()].concat(), &shape);
        let (blank, (fixed, dynamic)) =
            (emit::empty(rw, &sizes, ty.element()), Mixed::split(&tiles));
        let pack =
            linalg::Pack::build(rw, rw.ty(blank), plain, blank, padding, &dynamic, &dims, &fixed);
        if order.is_empty() { pack.0 } else { pack.set_outer_dims_perm(rw, &order).0 }
    }

    fn unpack(&self, rw: &mut Rewriter, packed: Value, into: Value) -> Op {
        let (dims, tiles, order) = self.attributes();
        let (fixed, dynamic) = Mixed::split(&tiles);
        let unpack = linalg::Unpack::build(rw, rw.ty(into), packed, into, &dynamic, &dims, &fixed);
        if order.is_empty() { unpack.0 } else { unpack.set_outer_dims_perm(rw, &order).0 }
    }
}

/// Whether tiles of `size` may reach past `extent`.
fn overhangs(extent: i64, size: Mixed) -> bool {
    extent == DYNAMIC || size.as_const().is_none_or(|size| extent % size != 0)
}

/// Checks that `op` can be packed, and gives a padding value for each operand.
fn plan(
    ir: &Ir,
    op: Structured,
    packed: &[(usize, Mixed)],
    safety: Safety,
) -> Refusable<Vec<Option<Attr>>> {
    for (map, &(dim, _)) in
        op.maps(ir).into_iter().flat_map(|map| packed.iter().map(move |entry| (map, entry)))
    {
        let uses = map.results().iter().filter(|index| index.uses_dim(dim)).count();
        if uses > usize::from(map.position_of_dim(dim).is_some()) {
            let reason = format!(
                "data tiling failed, as loop d{dim} is not simply one dimension of `{map}`"
            );
            return refuse(ir, "pack", op.0, reason, format!("give loop d{dim} the size 0"));
        }
    }
    let accumulating = accumulating_loops(ir, op);
    if accumulating.len() > 1 && packed.iter().any(|entry| accumulating.contains(&entry.0)) {
        safety.require(|| check_reordering(ir, "pack", op, "give those loops the size 0"))?;
    }
    let extents = op.static_extents(ir);
    let growing: Vec<_> = packed
        .iter()
        .filter(|&&(dim, size)| overhangs(extents[dim], size))
        .map(|entry| entry.0)
        .collect();
    padding_values(ir, "pack", op, &growing, &[], safety)
}

/// Packs each loop whose size is not zero. Returns the `linalg.generic` on the packed operands.
pub fn pack(rw: &mut Rewriter, op: Op, sizes: &[Mixed], safety: Safety) -> Refusable<Op> {
    let target = expect_on_tensors(rw, "pack", op)?;
    let mut iterators = target.iterators(rw);
    let loops = iterators.len();
    if sizes.len() != loops {
        let reason = format!(
            "it requires number of packed sizes match the number of loops ({} vs {loops})",
            sizes.len()
        );
        return refuse(rw, "pack", op, reason, "give 0 for each loop that stays as it is");
    }
    check_sizes(rw, "pack", op, sizes, 0)?;
    let packed: Vec<_> =
        sizes.iter().copied().enumerate().filter(|entry| entry.1 != Mixed::Const(0)).collect();
    let values = plan(rw, target, &packed, safety)?;

    rw.before(op);
    for &(dim, size) in &packed {
        safety.assume_at_most(rw, 1, size, "a packed size is not positive");
        iterators.push(iterators[dim]);
    }
    let (mut operands, mut maps, mut layouts) =
        (rw.operands(op).to_vec(), target.maps(rw), Vec::new());
    for ((operand, map), value) in operands.iter_mut().zip(&mut maps).zip(values) {
        let tile = |(&(dim, size), inner)| {
            Some(((map.position_of_dim(dim)?, size), AffineExpr::dim(inner)))
        };
        let (tiles, inner): (Vec<_>, Vec<_>) = packed.iter().zip(loops..).filter_map(tile).unzip();
        let ty = rw.ty(*operand);
        *map = AffineMap::of(iterators.len(), 0, [map.results(), &inner].concat());
        layouts.push(Layout { outer_order: (0..ty.rank()).collect(), tiles });
        let Some(layout) = layouts.last().filter(|layout| !layout.tiles.is_empty()) else {
            continue;
        };
        let needs_padding = !ty.is_static()
            || layout.tiles.iter().any(|&(dim, size)| overhangs(ty.shape()[dim], size));
        let padding = value.filter(|_| needs_padding).map(|value| emit::constant(rw, value));
        let pack = layout.pack(rw, *operand, padding);
        *operand = rw.result(pack, 0);
    }
    let generic = as_generic(rw, target, &operands, &maps, &iterators);
    rewrite_indices(rw, generic, |rw, dim| {
        let outer = loop_index(rw, dim);
        let Some(at) = packed.iter().position(|entry| entry.0 == dim) else { return outer };
        let (inner, [tile, size, within]) = (loop_index(rw, loops + at), emit::variables());
        emit::apply(rw, tile * size + within, &[outer, sizes[dim], inner])
    });
    let mut results = rw.results(generic.0).to_vec();
    for (at, result) in (target.inputs(rw).len()..)
        .zip(&mut results)
        .filter(|entry| !layouts[entry.0].tiles.is_empty())
    {
        let unpack = layouts[at].unpack(rw, *result, rw.operand(op, at));
        *result = rw.result(unpack, 0);
    }
    rw.replace_op(op, &results);
    Ok(generic.0)
}

/// How to pack the m, n and k loops of a contraction.
pub struct MatmulPacking<'a> {
    pub sizes: &'a [Mixed],
    /// Where one is not zero, the loop becomes a single tile of a multiple of it.
    pub multiples: &'a [i64],
    /// The place of each among the last three loops.
    pub order: &'a [i64],
}

/// Finds a matrix product in `op`, moves its loops to the end and packs them. `None` if there is none.
pub fn pack_matmul(
    rw: &mut Rewriter,
    op: Op,
    packing: &MatmulPacking,
    safety: Safety,
) -> Refusable<Option<Op>> {
    let Some(target) = Structured::of(rw, op).filter(|target| target.is_on_tensors(rw)) else {
        return Ok(None);
    };
    let last = |dims: interfaces::ContractionDims| {
        Some([*dims.m.last()?, *dims.n.last()?, *dims.k.last()?])
    };
    let Some(mnk) = target.contraction_dims(rw).and_then(last) else { return Ok(None) };
    let places = check_permutation(rw, "pack", op, packing.order, 3)?;
    let multiple = |at: usize| packing.multiples.get(at).copied().unwrap_or(0);
    let size = |at: usize| {
        if multiple(at) == 0 {
            packing.sizes.get(at).copied().unwrap_or(0.into())
        } else {
            multiple(at).into()
        }
    };
    let asked = [0, 1, 2].map(size);
    check_sizes(rw, "pack", op, &asked, 0)?;
    let packed: Vec<_> =
        mnk.into_iter().zip(asked).filter(|entry| entry.1 != Mixed::Const(0)).collect();
    plan(rw, target, &packed, safety)?;

    let extents = loop_extents(rw.before(op), target);
    let first = extents.len() - 3;
    let mut order: Vec<_> = (0..extents.len())
        .filter(|dim| !mnk.contains(dim))
        .chain([0; 3])
        .map(|dim| dim as i64)
        .collect();
    let mut sizes = vec![Mixed::Const(0); extents.len()];
    for at in 0..3 {
        order[first + places[at]] = mnk[at] as i64;
        sizes[first + places[at]] = match multiple(at) {
            0 => asked[at],
            multiple => emit::round_up(rw, extents[mnk[at]], multiple),
        };
    }
    let generic = generalize(rw, op)?;
    interchange(rw, generic, &order, safety)?;
    pack(rw, generic, &sizes, safety).map(Some)
}
