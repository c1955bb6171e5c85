//! Splits a `ttir.to_layout` into steps that a chip can take one at a time.
//!
//!   host -> 8x8 tiles   =>   host -> l1;  tilize;  move to 8x8
//!
//! The steps give the bytes of the whole. Each value is cast once, and block floats are encoded
//! once, in the blocks of the destination.

use super::{convert, folded, is_empty, lower_d2m};
use tilewright_ir::define::fields::AttrType;
use tilewright_ir::dialects::tt::{self, Components, MetalLayout, Space, ToLayout};
use tilewright_ir::{AffineMap, Attr, AttrKind, Diagnostic, Op, Rewriter, Type, Value};
use tilewright_layout::{Element, Placement};

/// A change of everything at once takes seven steps.
const MAX_SPLITS: usize = 16;

/// Today's ops and layouts go to `lower_d2m`. Of the others, it leaves alone what has no
/// `#tt.metal_layout` on logical shapes, and what stays on the host.
pub fn lower_to_layout(rw: &mut Rewriter, root: Op) -> Result<(), Diagnostic> {
    for op in rw.postorder(root) {
        if lower_d2m::is_for(rw, op) {
            lower_d2m::lower(rw, op)?;
            continue;
        }
        let Some(op) = rw.view::<ToLayout>(op) else { continue };
        let (mut pending, mut splits) = (vec![op], 0);
        while let Some(step) = pending.pop() {
            rw.before(step.0);
            if let Some(input) = folded(rw, step.0) {
                let output = step.output(rw);
                rw.replace_op(step.0, &[input]);
                if let Some(empty) =
                    rw.defining_op(output).filter(|_| is_empty(rw, output) && !rw.is_used(output))
                {
                    rw.erase(empty);
                }
                continue;
            }
            let [from, to] = [step.input(rw), step.output(rw)].map(|value| Side::of(rw.ty(value)));
            let (Some(from), Some(to), None) = (from, to, step.layout(rw)) else { continue };
            if from.ty.shape() != to.ty.shape() || (from.is_on_host() && to.is_on_host()) {
                continue;
            }
            let Some(middle) = middle(&from, &to) else {
                finish(rw, step, &from, &to);
                continue;
            };
            splits += 1;
            if splits > MAX_SPLITS {
                return Err(Diagnostic::error(
                    rw.loc,
                    "this change of layout does not split into simple steps",
                ));
            }
            let first = convert(rw, step.input(rw), from.ty.with_encoding(Some(middle.attr())));
            step.set_input(rw, rw.result(first.0, 0));
            pending.extend([step, first]);
        }
    }
    Ok(())
}

struct Side {
    ty: Type,
    layout: MetalLayout,
    placement: Placement,
}

impl Side {
    fn of(ty: Type) -> Option<Self> {
        (ty.encoding().is_none() || tt::is_logical(ty)).then_some(())?;
        Some(Self {
            ty,
            layout: tt::layout_of(ty)?,
            placement: tt::spec_of(ty).ok()?.place().ok()?,
        })
    }

    fn is_on_host(&self) -> bool {
        self.layout.space() == Space::System
    }

    fn element(&self) -> Element {
        self.placement.element()
    }

    fn is_tiled(&self) -> bool {
        self.element().tile.is_some()
    }

    fn moved_to(&self, space: Option<Attr>) -> MetalLayout {
        let memref =
            Type::memref_in(self.layout.memref.shape(), self.layout.memref.element(), None, space);
        MetalLayout { memref, ..self.layout.clone() }
    }

    /// The same shards, made of `element`.
    fn holding(&self, element: Type) -> MetalLayout {
        let old = self.layout.memref;
        let counts: Vec<usize> = old.shape().iter().map(|&size| size as usize).collect();
        let scalars = self.element().in_scalars(&counts);
        let counts = tt::element_of(element).map_or(counts, |element| element.covering(&scalars));
        let shape: Vec<i64> = counts.into_iter().map(|size| size as i64).collect();
        MetalLayout {
            memref: Type::memref_in(&shape, element, None, old.space()),
            ..self.layout.clone()
        }
    }

    fn untilized(&self) -> MetalLayout {
        self.holding(tt::scalar_type(self.element().data))
    }
}

/// The layout to go through, or `None` if the change is one step.
fn middle(from: &Side, to: &Side) -> Option<MetalLayout> {
    let change = Components::of(from.ty, to.ty);
    let (old, new) = (from.layout.memref.element(), to.layout.memref.element());
    let retiles = from.is_tiled() && to.is_tiled() && (change.format || change.layout);
    let is_simple = !change.is_compound() && !retiles;
    let l1 = Some(Space::encode(Space::L1));
    // Block floats may only move as whole tiles, since other blocks would round them again.
    let may_move = |side: &Side| {
        !change.layout
            && (!side.element().data.is_block()
                || from.placement.has_same_tiles(&to.placement, side.element()))
    };
    Some(match (from.is_tiled(), to.is_tiled()) {
        _ if is_simple => return None,
        _ if change.space && from.layout.space() != Space::L1 => from.moved_to(l1),
        _ if change.space && to.layout.space() != Space::L1 => to.moved_to(l1),
        _ if from.layout.space() != Space::L1 && change.is_compound() => from.moved_to(l1),
        (true, false) if may_move(from) => to.holding(old),
        (true, false) => from.holding(new),
        (false, true) if may_move(to) => from.holding(new),
        (false, true) => to.holding(old),
        (true, true) => from.untilized(),
        (false, false) if change.format => from.holding(new),
        (false, false) => return None,
    })
}

fn finish(rw: &mut Rewriter, op: ToLayout, from: &Side, to: &Side) {
    if from.is_on_host() || to.is_on_host() {
        let device = if from.is_on_host() { to } else { from };
        op.set_layout(rw, device.ty.encoding());
        return;
    }
    let (mut input, mut shard) = (op.input(rw), from.layout.memref);
    let body = match (from.is_tiled(), to.is_tiled()) {
        (false, true) => tt::TileTilizeBlock::KIND,
        (true, false) => tt::TileUntilizeBlock::KIND,
        _ if shard.element() != to.layout.memref.element() => ToLayout::KIND,
        _ => {
            // A view stays in its source's memory.
            let seen = to.moved_to(shard.space());
            input =
                tt::ViewLayout::build(rw, to.ty.with_encoding(Some(seen.attr())), input).result(rw);
            shard = seen.memref;
            tt::Yield::KIND
        }
    };
    let generic = per_core(rw, input, op.output(rw), &to.layout);
    let block = rw.add_block(rw.regions(generic)[0], &[shard, to.layout.memref]);
    let shards = rw.arguments(block).to_vec();
    rw.at_end(block).create_simple(
        body,
        &shards[..if body == tt::Yield::KIND { 1 } else { 2 }],
        &[],
    );
    rw.replace_op_with(op.0, generic);
}

/// A `ttir.generic` over the grid of `layout`, with one region that is still empty.
fn per_core(rw: &mut Rewriter, input: Value, output: Value, layout: &MetalLayout) -> Op {
    let rank = layout.grid.shape.len();
    let thread = Attr::new(AttrKind::Opaque { text: "ttir.thread<compute>".into(), ty: None });
    let mut new = tilewright_ir::NewOp::new(tt::Generic::KIND);
    new.add_group(&[input]);
    new.add_group(&[output]);
    new.result_types.push(rw.ty(output));
    new.regions.push(rw.new_region());
    new.set_attr("grid", Some(layout.grid.attr()));
    new.set_attr("indexing_maps", Some(Attr::array([Attr::map(AffineMap::identity(rank)); 2])));
    new.set_attr("iterator_types", Some(Attr::array(vec![tt::parallel(); rank])));
    new.set_attr("threads", Some(Attr::array([thread])));
    rw.create(new)
}
