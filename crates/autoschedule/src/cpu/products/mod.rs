//! Sums with one accumulator in each lane: matrix products however they are spelled, convolutions
//! and pooling.
//!
//!     for block of columns:               its part of B stays in L2, packed if that pays
//!       for tile of rows and columns:     the accumulators, in registers
//!         for each term: tile += A[rows] * B[columns]
//!
//! `roles` names the loops and inputs, `registers` picks the tile, `blocking` picks the blocks, and
//! this file builds the nest.

mod blocking;
mod registers;
mod roles;

use super::group::Group;
use super::nest::Nest;
use super::survey::Place;
use crate::node::{Node, Operand};
use crate::scope::{Id, Scope};
use crate::step::{Cut, Step};
use blocking::{Blocking, Panel};
use roles::{Roles, Sharing};
use tilewright_ir::{DYNAMIC, Ir};
use tilewright_transforms::refusal::Refusable;

/// Terms of A that lie this far apart fall into few sets of the cache.
const FAR_BYTES: i64 = 1024;
/// Transposing such an A repays itself if it is read for this many vectors of columns.
const LEAST_VECTORS_TO_TRANSPOSE: i64 = 16;
/// A sum of at least [`LEAST_UNROLLED_DEPTH`] terms takes this many in a step.
const UNROLL: i64 = 4;
const LEAST_UNROLLED_DEPTH: i64 = 32;
/// For up to this many rows, a narrow B is widened in registers, and for more once for each block.
const FEW_ROWS: i64 = 32;

/// Whether the product computes its B from narrow data, which it should do once for all rows.
pub fn widens_b(ir: &Ir, node: &Node) -> bool {
    Roles::of(ir, node).is_some_and(|roles| roles.computes_b)
}

/// One sum of a group, and what has been decided about it.
struct Product<'a> {
    group: &'a Group,
    sum: Id,
    roles: Roles,
    blocking: Blocking,
}

impl Nest<'_, '_, '_> {
    pub fn product(
        &mut self,
        scope: &mut Scope,
        group: &Group,
        sum: Id,
        place: Place,
    ) -> Refusable {
        let Some(roles) = Roles::of(self.kernel, &scope[sum]) else {
            return self.pointwise(scope, group, place);
        };
        if roles.computes_b && self.converts_for_free(&scope[sum], &roles) {
            return self.in_blocks(scope, group, sum, roles, false, place);
        }
        let open_rows = roles.rows.filter(|&rows| scope[sum].extents[rows] == DYNAMIC);
        let Some(rows) =
            open_rows.filter(|_| roles.computes_b && self.can_specialize(scope, group))
        else {
            return self.in_blocks(scope, group, sum, roles, true, place);
        };
        self.kernel.note(scope.op(sum), &format!("A version for up to {FEW_ROWS} rows."));
        let [mut few, mut many] = self.specialize(scope, group, sum, rows, FEW_ROWS)?;
        self.in_blocks(&mut few, group, sum, roles, false, place)?;
        self.vectorize(&few)?;
        self.in_blocks(&mut many, group, sum, roles, true, place)?;
        self.vectorize(&many)
    }

    /// Whether B is of 16-bit floats, and units that would otherwise idle can widen it for each tile.
    fn converts_for_free(&self, sum: &Node, roles: &Roles) -> bool {
        let is_half = |b: usize| {
            let element = self.kernel.ty(self.kernel.operand(sum.op.0, b)).element();
            element.is_float() && element.bits() == Some(16)
        };
        self.machine.has_spare_units && sum.input_count == 2 && roles.b.is_some_and(is_half)
    }

    fn in_blocks(
        &mut self,
        scope: &mut Scope,
        group: &Group,
        sum: Id,
        roles: Roles,
        may_widen: bool,
        place: Place,
    ) -> Refusable {
        let note =
            format!("{{}} sums into a tile of registers; d{} runs along the lanes.", roles.columns);
        self.kernel.note(scope.op(sum), &note);
        let is_threaded = self.survey(scope, place).deserves_threads(group);
        let blocking = Blocking::choose(
            self.kernel,
            self.machine,
            &scope[sum],
            &roles,
            is_threaded,
            may_widen,
        );
        self.lay_a_along_depth(scope, sum, &roles, place)?;

        let product = Product { group, sum, roles, blocking };
        let blocks = product.for_root(&product.blocking.blocks);
        let inside = place.inside(is_threaded);
        let padded = padded_per_block(&scope[sum], &product.blocking.blocks)
            .filter(|_| blocks.cuts(&scope[group.root()].extents));
        self.within(scope, group, blocks, |nest, blocks| {
            if let Some(input) = padded {
                let op = nest.kernel.handle(blocks.op(sum));
                nest.kernel.run(Step::FusePad { op, input })?;
            }
            match product.blocking.depth {
                None => nest.whole_sums(blocks, &product, inside),
                Some(depth) => nest.sums_in_parts(blocks, &product, depth, inside),
            }
        })
    }

    /// Each tile of registers is started, summed and finished by the epilogue before the next.
    fn whole_sums(&mut self, blocks: &mut Scope, product: &Product, place: Place) -> Refusable {
        self.pack_b(blocks, product, place)?;
        let tiles = self.tile(blocks, product.group, product.for_root(&product.blocking.tiles))?;
        self.sum_terms(tiles, product)
    }

    fn sums_in_parts(
        &mut self,
        blocks: &mut Scope,
        product: &Product,
        depth: i64,
        place: Place,
    ) -> Refusable {
        let (op, alone) = (blocks.op(product.sum), Group::alone(blocks, product.sum));
        self.kernel.note(
            op,
            "The sum is too long for the cache, so it goes in parts, and the rest apart from it.",
        );
        let mut sizes = vec![0; alone.shared.len()];
        sizes[product.roles.depth] = depth;
        let mut parts =
            self.tile(blocks, &alone, Cut::sequential(&sizes, &product.blocking.blocks.order))?;
        self.pack_b(&mut parts, product, place)?;
        let tiles = self.tile(&mut parts, &alone, product.blocking.tiles.clone())?;
        self.sum_terms(tiles, product)?;

        let rest = blocks.take(product.group.workers());
        self.schedule_body(rest, place)
    }

    /// Transposes an A whose terms lie far apart, since every block of columns reads it again.
    fn lay_a_along_depth(
        &mut self,
        scope: &mut Scope,
        sum: Id,
        roles: &Roles,
        place: Place,
    ) -> Refusable {
        let node = &scope[sum];
        let is_far = |a: &Operand| {
            let is_across =
                roles.rows.is_some() && a.contiguous == roles.rows && a.map.uses_dim(roles.depth);
            is_across
                && !a.map.uses_dim(roles.columns)
                && a.row_length * node.element_bytes >= FAR_BYTES
        };
        let Some(a) = node.inputs().iter().position(is_far) else { return Ok(()) };
        let vectors = node.extent(roles.columns) / self.machine.lanes(node.element_bytes);
        if self.kernel.pick_flag(node.op.0, "transposes_a", vectors >= LEAST_VECTORS_TO_TRANSPOSE) {
            self.pack(scope, sum, a, roles.depth, place)?;
        }
        Ok(())
    }

    fn pack_b(&mut self, scope: &mut Scope, product: &Product, place: Place) -> Refusable {
        let Some((input, panel)) = product.roles.b.zip(product.blocking.panel) else {
            return Ok(());
        };
        let (sum, last, place) = (product.sum, product.roles.columns, place.inside(true));
        match panel {
            Panel::Packed => self.pack(scope, sum, input, last, place)?,
            Panel::Widened => {
                let op = self.kernel.handle(scope.op(sum));
                self.copy_input(scope, sum, Step::Widen { op, input, last }, place)?;
            }
        }
        self.kernel.note(scope.op(sum), "The tiles of registers.");
        Ok(())
    }

    /// Takes the sum of each tile a few terms at a time, and vectorizes all.
    fn sum_terms(&mut self, mut tiles: Scope, product: &Product) -> Refusable {
        let node = &tiles[product.sum];
        let innermost = node.loops().rfind(|&dim| node.reduces[dim]);
        let depth = innermost
            .filter(|&dim| node.extents[dim] >= LEAST_UNROLLED_DEPTH)
            .unwrap_or(product.roles.depth);
        let mut sizes: Vec<_> = node.reduces.iter().map(|&reduces| i64::from(reduces)).collect();
        if let Some(within_word) = product.roles.within_word {
            // A word that is still packed is loaded once for all its terms.
            sizes[within_word] = if product.blocking.panel == Some(Panel::Widened) { 2 } else { 0 };
        } else if !slides_a_window(node, depth) {
            // A remainder would need a masked copy of every tile's loop.
            let is_long =
                node.extents[depth] >= LEAST_UNROLLED_DEPTH && node.is_multiple(depth, UNROLL);
            // In a longer body, loads leave the order that lets the prefetcher follow a stream.
            let pays = is_long && !matches!(product.roles.sharing, Sharing::Nothing);
            sizes[depth] =
                self.kernel.pick(node.op.0, "unroll", if pays { UNROLL } else { 1 }, [1, 2, 4]);
        }
        // The taps of a sliding window stay together, to share their loads.
        if let Sharing::Sliding(slide) = product.roles.sharing {
            sizes[slide.dim] = 0;
        }
        let cut = Cut::sequential(&sizes, &Vec::from_iter(node.loops()));
        let alone = Group::alone(&tiles, product.sum);
        let terms = self.tile(&mut tiles, &alone, cut)?;
        tiles.insert(product.sum, terms.entry(product.sum).clone());
        self.vectorize(&tiles)
    }
}

impl Product<'_> {
    /// A cut of the sum's loops as one of the root's.
    fn for_root(&self, cut: &Cut) -> Cut {
        let own = |dim: usize| self.group.loop_of(self.sum, dim);
        let size = |dim: usize| {
            own(dim).filter(|_| self.group.shared[dim]).map_or(0, |own| cut.sizes[own])
        };
        let mut order: Vec<_> = (0..self.group.shared.len()).collect();
        let sizes = order.iter().map(|&dim| size(dim)).collect();
        order.sort_by_key(|&dim| cut.order.iter().position(|&other| Some(other) == own(dim)));
        Cut { sizes, order, is_threaded: cut.is_threaded }
    }
}

fn slides_a_window(node: &Node, dim: usize) -> bool {
    let mut indices = node.inputs().iter().flat_map(|input| input.map.results());
    indices.any(|index| index.uses_dim(dim) && index.as_dim().is_none())
}

/// An input whose padded copy the blocks share out between them, so that each can make its own part.
fn padded_per_block(node: &Node, blocks: &Cut) -> Option<usize> {
    let cut: Vec<_> =
        node.loops().filter(|&dim| blocks.cuts_loop(dim, node.extents[dim])).collect();
    node.inputs().iter().position(|input| {
        input.copied_pad.as_ref().is_some_and(|is_padded| {
            cut.iter().all(|&dim| input.map.position_of_dim(dim).is_some_and(|at| !is_padded[at]))
        })
    })
}
