//! What an op that changes a layout does: from which placement to which.
//!
//! Device-shaped tensors and buffers have lost their logical shape. Where it cannot be told from
//! the other side, the op carries the logical types as an attribute.

use super::types::{has_device_shape, has_logical_shape, stored_type};
use super::{
    Device, Fields, Generic, LayoutCast, MOVES, Mask, Remap, Shards, Space, StreamLayout,
    ViewLayout, Yield, d2m, layout_of, spec_of,
};
use crate::define::fields::{AttrType, TypeList};
use crate::{AffineExpr, AffineMap, Attr, Ir, Op, Type};
use tilewright_layout::{DataType, Error, Placement, sizes_text};

/// The attribute with the types that a transfer's two sides had.
pub const LOGICAL_TYPES: &str = "tilewright.logical_types";

/// Whether the result of `op` shows the data of its first operand, without holding any.
pub fn is_view(ir: &Ir, op: Op) -> bool {
    [ViewLayout::KIND, StreamLayout::KIND, LayoutCast::KIND].contains(&ir.kind(op))
}

#[derive(Clone, Copy, Debug)]
pub struct Transfer {
    /// Of the source and the target.
    pub types: [Type; 2],
    /// The layout of the side on the device, if the op gives it.
    pub hint: Option<Attr>,
    /// Whether the bytes stay as they are.
    pub reinterprets: bool,
}

impl Transfer {
    pub fn between(types: [Type; 2]) -> Self {
        Self { types, hint: None, reinterprets: false }
    }

    /// For a move, a view, or a `generic` that only moves its input to its output.
    pub fn of(ir: &Ir, op: Op) -> Option<Self> {
        let converts =
            || ir.view::<d2m::Generic>(op).is_some_and(|generic| generic.only_converts(ir));
        let moves = || MOVES.contains(&ir.kind(op)) || only_moves(ir, op).is_some() || converts();
        let target = match ir.operands(op) {
            _ if is_view(ir, op) || only_changes_layout(ir, op) => ir.result(op, 0),
            &[_, output] if moves() => output,
            _ => return None,
        };
        let carried = ir.attr(op, LOGICAL_TYPES).and_then(TypeList::decode);
        let carried = carried.and_then(|types| <[Type; 2]>::try_from(types).ok());
        let carried =
            carried.filter(|types| types.iter().all(|ty| ty.is_tensor() || ty.is_memref()));
        Some(Self {
            types: carried
                .unwrap_or_else(|| [ir.ty(ir.operand(op, 0)), masked(ir, op, ir.ty(target))]),
            hint: ir.attr(op, "layout"),
            reinterprets: ir.view::<ViewLayout>(op).is_some_and(|view| view.reinterpret(ir)),
        })
    }

    pub fn types_attr(&self) -> Attr {
        TypeList::encode(&self.types)
    }

    /// For each side, whether its type has the shape of its values.
    fn is_logical(&self) -> [bool; 2] {
        let is_doubtful = self.types[0].shape() != self.types[1].shape();
        self.types.map(|ty| has_logical_shape(ty) && !(is_doubtful && has_device_shape(ty)))
    }

    fn logical_shape(&self, side: usize) -> Option<Vec<usize>> {
        let ty = self.types[side];
        match self.is_logical()[side] {
            true => ty.is_static().then(|| ty.shape().iter().map(|&size| size as usize).collect()),
            false => Device::of(ty, self.hint).ok()?.logical_shape(),
        }
    }

    /// If both sides know theirs.
    pub fn logical_shapes(&self) -> Option<[Vec<usize>; 2]> {
        Some([self.logical_shape(0)?, self.logical_shape(1)?])
    }

    pub fn placements(&self) -> Result<[Placement; 2], Error> {
        if self.reinterprets {
            let [from, to] = self.types.map(|ty| spec_of(ty)?.place());
            let [from, to] = [from?.bytes(), to?.bytes()];
            if from != to {
                return Err(Error::new(format!("{from} bytes cannot be reinterpreted as {to}")));
            }
            let bytes = Placement::plain(&[from], DataType::Int { bytes: 1, signed: false })?;
            return Ok([bytes.clone(), bytes]);
        }
        let Some(shape) = self.logical_shape(0).or_else(|| self.logical_shape(1)) else {
            return self.by_planes();
        };
        let [from, to] = [0, 1].map(|side| match self.is_logical()[side] {
            true => spec_of(self.types[side])?.place(),
            false => Device::of(self.types[side], self.hint)?.spec(Some(&shape))?.place(),
        });
        let (from, to) = (from?, to?);
        if from.shape() != to.shape() {
            let [from, to] = [from, to].map(|side| sizes_text(side.shape()));
            return Err(Error::new(format!(
                "the input holds a tensor of {from}, but the output one of {to}"
            )));
        }
        Ok([from, to])
    }

    /// From the indices of a view's buffer to those of its source's. A tile counts as one element,
    /// so where shards end within tiles, only the logical types are exact.
    pub fn view_map(&self, source: Type, view: Type) -> AffineMap {
        let (rank, half) = (view.rank(), view.rank() / 2);
        let sides = self.placements().ok().filter(|_| !self.reinterprets);
        let shards = sides.map(|sides| sides.map(|side| side.element().covering(side.shard())));
        let Some([from, to]) = shards.filter(|[from, to]| {
            from != to && source.rank() == rank && (from.len(), to.len()) == (half, half)
        }) else {
            return AffineMap::identity(rank);
        };
        let point =
            |dim: usize| AffineExpr::dim(dim) * to[dim] as i64 + AffineExpr::dim(half + dim);
        let grid = (0..half).map(|dim| point(dim).floor_div(from[dim] as i64));
        AffineMap::of(rank, 0, grid.chain((0..half).map(|dim| point(dim) % from[dim] as i64)))
    }

    /// With no logical shape to go by, the tensor is what both sides have room for.
    fn by_planes(&self) -> Result<[Placement; 2], Error> {
        let [from, to] = self.types.map(|ty| Device::of(ty, None));
        let sides = [from?, to?];
        let [from, to] = sides.each_ref().map(Device::plane);
        if from.len() != to.len() {
            let [from, to] = [from, to].map(|plane| sizes_text(&plane));
            return Err(Error::new(format!(
                "shards that make up {from} cannot be moved into {to}"
            )));
        }
        let shared: Vec<usize> = from.iter().zip(&to).map(|(a, b)| *a.min(b)).collect();
        let [from, to] = sides.map(|side| {
            let mut spec = side.spec(None)?;
            spec.shape.clone_from(&shared);
            spec.place()
        });
        Ok([from?, to?])
    }
}

/// Whether `op` is a `d2m.view_layout` that shows each value of its source as the same value.
fn only_changes_layout(ir: &Ir, op: Op) -> bool {
    let Some(view) = ir.view::<Remap>(op) else { return false };
    let [source, shown] = [view.input(ir), view.result(ir)].map(|value| Shards::of(ir.ty(value)));
    let map = source.ok().zip(shown.ok()).and_then(|(source, shown)| shown.map_into(&source));
    map.is_some_and(|map| map.simplify() == view.remapping(ir).simplify())
}

fn only_moves(ir: &Ir, op: Op) -> Option<()> {
    let generic = ir.view::<Generic>(op).filter(|generic| generic.inputs(ir).len() == 1)?;
    let (&[region], maps) = (ir.regions(op), generic.indexing_maps(ir)) else { return None };
    let &[block] = ir.blocks(region) else { return None };
    let (first, shards) = (ir.first_op(block)?, ir.arguments(block));
    let moves = match ir.is::<Yield>(first) {
        true => shards.len() == 2 && ir.operands(first) == &shards[..1],
        false => {
            MOVES.contains(&ir.kind(first)) && !ir.is::<Mask>(first) && ir.operands(first) == shards
        }
    };
    let publishes = |later: Op| {
        ir.is::<Yield>(later)
            && (ir.operands(later).is_empty() || ir.operands(later) == &shards[1..])
    };
    (moves && ir.ops(block).skip(1).all(publishes) && maps.iter().all(|map| map.is_identity()))
        .then_some(())
}

/// The output of a `d2m.mask`, with its fill value as the layout's padding.
fn masked(ir: &Ir, op: Op, output: Type) -> Type {
    match (ir.view::<Mask>(op), output.encoding().and_then(Fields::of)) {
        (Some(mask), Some(Fields::Aligned(layout))) => {
            let layout = super::AlignedLayout { oob: Some(mask.fill_value(ir)), ..layout.clone() };
            output.with_encoding(Some(Fields::Aligned(layout).named("ttcore.metal_layout")))
        }
        _ => output,
    }
}

/// What a `to_layout` changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Components {
    pub layout: bool,
    pub grid: bool,
    pub format: bool,
    pub space: bool,
}

impl Components {
    pub fn of(from: Type, to: Type) -> Self {
        let (old, new) = (stored_type(from), stored_type(to));
        let format = old.element() != new.element();
        if from.is_memref() {
            let (grid, space) = (from.shape() != to.shape(), from.space() != to.space());
            return Self { layout: false, grid, format, space };
        }
        let (layout, grid) = match (layout_of(from), layout_of(to)) {
            (Some(from), Some(to)) => (from.map != to.map, from.grid != to.grid),
            // Today's spellings state no map and grid to compare, so their meanings are.
            _ => {
                let [from, to] = [from, to].map(|ty| spec_of(ty).ok());
                let [old, new] = [&from, &to].map(|spec| Some(spec.as_ref()?.map().ok()?.0));
                (old != new, from.map(|spec| spec.grid) != to.map(|spec| spec.grid))
            }
        };
        Self { layout, grid, format, space: Space::of(old.space()) != Space::of(new.space()) }
    }

    /// A change of grid and space is one movement of data.
    pub fn is_compound(self) -> bool {
        u8::from(self.layout) + u8::from(self.format) + u8::from(self.grid || self.space) > 1
    }
}
