//! What a type with a layout means, and the types that stand for it later on.
//!
//!   logical        tensor<53x63xf32, #layout>
//!   device-shaped  tensor<3x2x1x1x!tt.tile<32x32, bf16>, #layout>
//!   buffer         memref<3x2x1x1x!tt.tile<32x32, bf16>, #tt.shard<2048x2048>, #l1_>
//!   storage        memref<3x2x1x1x1024xbf16>, which is what runs

use super::{Fields, Grid, LayoutAttr, MetalLayout, Oob, Space};
use crate::affine::{BinaryOp, Linear};
use crate::define::fields::AttrType;
use crate::{AffineExpr, AffineMap, Attr, FloatKind, Signedness, Type, TypeKind};
use tilewright_layout::{
    Chip, Core, DataType, Element, Error, Scheme, Spec, Sum, Term, row_major, sizes_text,
};

/// The most cores of a grid whose own map is followed.
const MAX_MAPPED_CORES: usize = 1 << 12;

pub fn is_tile(ty: Type) -> bool {
    matches!(ty.kind(), TypeKind::Dialect { name: "tt.tile" | "ttcore.tile", .. })
}

/// Whether `ty` has a layout, tiles or a memory space of Tenstorrent's.
pub fn mentions(ty: Type) -> bool {
    is_tile(ty.element())
        || ty.encoding().or(ty.layout()).and_then(Fields::of).is_some()
        || (ty.space().is_some() && Space::of(ty.space()).is_some())
}

/// A tile or a scalar. An integer without a sign counts as signed.
pub fn element_of(ty: Type) -> Result<Element, Error> {
    let data = match *ty.kind() {
        TypeKind::Dialect { ref parameters, .. } if is_tile(ty) => {
            let side = |at: usize| parameters[at].as_int().unwrap_or(0) as usize;
            let data = DataType::named(parameters[2].as_str().unwrap_or_default())?;
            let element = Element::tiled(data, side(0), side(1));
            return element.check().map(|()| element);
        }
        TypeKind::Float(FloatKind::F16) => DataType::F16,
        TypeKind::Float(FloatKind::BF16) => DataType::BF16,
        TypeKind::Float(FloatKind::F32) => DataType::F32,
        TypeKind::Float(FloatKind::F64) => DataType::F64,
        TypeKind::Int { bits: 1, .. } => DataType::Bool,
        TypeKind::Int { bits: bits @ (8 | 16 | 32 | 64), .. } => {
            DataType::Int { bytes: bits as u8 / 8, signed: !ty.is_unsigned() }
        }
        TypeKind::Index => DataType::Int { bytes: 8, signed: true },
        _ => {
            return Err(Error::unsupported(format!(
                "elements of `{ty}` are not supported in a layout"
            )));
        }
    };
    Ok(Element::scalar(data))
}

/// The scalar type that holds each value of `data` exactly.
pub fn scalar_type(data: DataType) -> Type {
    match data.carrier() {
        DataType::F16 => Type::float(FloatKind::F16),
        DataType::BF16 => Type::float(FloatKind::BF16),
        DataType::F64 => Type::f64(),
        DataType::Bool => Type::bool(),
        DataType::Int { signed, .. } => {
            let signedness = if signed { Signedness::Signless } else { Signedness::Unsigned };
            Type::new(TypeKind::Int { bits: data.bits() as u32, signedness })
        }
        DataType::F32 | DataType::Block { .. } => Type::f32(),
    }
}

fn sizes(ty: Type) -> Result<Vec<usize>, Error> {
    let refusal = || Error::unsupported(format!("a layout needs static sizes, which `{ty}` lacks"));
    ty.is_static()
        .then(|| ty.shape().iter().map(|&size| size as usize).collect())
        .ok_or_else(refusal)
}

pub(super) fn extents(sizes: &[usize]) -> Vec<i64> {
    sizes.iter().map(|&size| size.min(i64::MAX as usize) as i64).collect()
}

/// The layout of a tensor, which for a plain one is the host's. `None` for other spellings.
pub fn layout_of(ty: Type) -> Option<MetalLayout> {
    match ty.encoding() {
        Some(attr) => {
            if let Fields::Metal(layout) = Fields::of(attr)? {
                Some(layout.clone())
            } else {
                None
            }
        }
        None if ty.is_tensor() => {
            let (shape, rank) = (sizes(ty).ok()?, if ty.rank() == 1 { 1 } else { 2 });
            let (last, leading) = shape.split_last().unwrap_or((&1, &[]));
            let plane =
                [leading.iter().try_fold(1usize, |all, &size| all.checked_mul(size))?, *last];
            let space = Some(Space::encode(Space::System));
            Some(MetalLayout {
                map: affine_map(&row_major(&shape, rank), shape.len()),
                oob: Oob::Undef,
                grid: Grid { shape: vec![1; rank], map: None },
                memref: Type::memref_in(&extents(&plane[2 - rank..]), ty.element(), None, space),
            })
        }
        None => None,
    }
}

/// The metal layout of a tensor in either spelling, or the host's for a plain one.
pub fn metal_layout_of(ty: Type) -> Option<Attr> {
    LayoutAttr::decode(ty.encoding().or_else(|| Some(layout_of(ty)?.attr()))?)
}

/// A memref with the stored element and the memory space of `ty`.
pub(super) fn stored_type(ty: Type) -> Type {
    match ty.encoding().and_then(Fields::of) {
        Some(Fields::Metal(layout)) => layout.memref,
        Some(Fields::Ttnn(layout)) => layout.memref,
        Some(Fields::Aligned(layout)) => {
            Type::memref_in(&[], ty.element(), None, Some(layout.space.todays_attr()))
        }
        _ => ty,
    }
}

/// Whether `ty` is a tensor with a layout that still has the shape of its values.
pub fn is_logical(ty: Type) -> bool {
    match ty.encoding().and_then(Fields::of) {
        Some(Fields::Metal(_)) if has_device_shape(ty) => {
            !is_tile(ty.element()) && logical_spec(ty).and_then(|spec| spec.place()).is_ok()
        }
        Some(Fields::Metal(_)) => !is_tile(ty.element()),
        fields => matches!(fields, Some(Fields::Ttnn(_))),
    }
}

/// The tensor of the values of a logical type. One of `ttnn` names its block floats by their tile.
pub fn plain_type(ty: Type) -> Type {
    let tiled = element_of(ty.element()).ok().filter(|element| element.tile.is_some());
    Type::tensor(ty.shape(), tiled.map_or(ty.element(), |element| scalar_type(element.data)))
}

/// Whether the shape is the layout's grid followed by its memref, which may be by chance.
pub(super) fn has_device_shape(ty: Type) -> bool {
    let (grid, memref) = match ty.encoding().and_then(Fields::of) {
        Some(Fields::Metal(layout)) => (&layout.grid, layout.memref),
        _ => return false,
    };
    ty.element() == memref.element()
        && ty.shape() == [&extents(&grid.shape), memref.shape()].concat()
}

/// For sums of scaled dimensions.
pub(super) fn affine_map(sums: &[Sum], dims: usize) -> AffineMap {
    let result = |sum: &Sum| {
        let terms = sum.terms.iter().map(|term| AffineExpr::dim(term.dim) * term.scale as i64);
        terms.fold(AffineExpr::constant(0), |sum, term| sum + term)
    };
    AffineMap::of(dims, 0, sums.iter().map(result))
}

pub(super) fn sums(map: AffineMap, rank: usize) -> Result<Vec<Sum>, Error> {
    if (map.dims(), map.symbols()) != (rank, 0) {
        let inputs = map.dims() + map.symbols();
        return Err(Error::new(format!(
            "the map has {inputs} inputs, but the tensor has rank {rank}"
        )));
    }
    let term = |&(expr, scale): &(AffineExpr, i64)| {
        let peel = |expr: AffineExpr, op| match expr.as_binary_const(op) {
            Some((inner, by @ 1..)) => (inner, Some(by as usize)),
            _ => (expr, None),
        };
        let (expr, modulus) = peel(expr, BinaryOp::Mod);
        let (expr, divisor) = peel(expr, BinaryOp::FloorDiv);
        Some(Term {
            dim: expr.as_dim()?,
            divisor: divisor.unwrap_or(1),
            modulus,
            scale: scale.try_into().ok()?,
        })
    };
    let sum = |&result: &AffineExpr| {
        let Linear { terms, constant } = Linear::of(result)?;
        Some(Sum {
            terms: terms.iter().map(term).collect::<Option<_>>()?,
            constant: constant.try_into().ok()?,
        })
    };
    map.results().iter().map(sum).collect::<Option<_>>().ok_or_else(|| {
        Error::unsupported(format!(
            "the map {map} is not supported: each result must be a sum of dimensions, or of their \
             quotients and remainders, with factors that are not negative"
        ))
    })
}

/// The cores that a grid's own map picks: its last two results.
fn mapped_cores(grid: &Grid) -> Option<Vec<Core>> {
    let map = grid.map.filter(|map| (map.dims(), map.symbols()) == (grid.shape.len(), 0))?;
    let count = grid.shape.iter().try_fold(1usize, |all, &size| all.checked_mul(size))?;
    let core = |mut number: usize| {
        let mut index = extents(&grid.shape);
        for entry in index.iter_mut().rev() {
            (*entry, number) = (number as i64 % *entry, number / *entry as usize);
        }
        let &[y, x] = map.evaluate(&index)?.last_chunk()?;
        Some(Core { y: y.try_into().ok()?, x: x.try_into().ok()? })
    };
    (count <= MAX_MAPPED_CORES).then(|| (0..count).map(core).collect())?
}

fn logical_spec(ty: Type) -> Result<Spec, Error> {
    let (shape, stored) = (sizes(ty)?, stored_type(ty));
    let host = Spec::on_host(&shape, element_of(stored.element())?, 0.0);
    let space = Space::of(stored.space()).unwrap_or(Space::System).kind();
    let (scheme, grid, padding) = match ty.encoding().map(Fields::of) {
        None => return Ok(host),
        Some(Some(Fields::Metal(layout))) => {
            let (map, cores) = (sums(layout.map, shape.len())?, mapped_cores(&layout.grid));
            (Scheme::Split { map, cores }, &layout.grid, layout.oob.value())
        }
        Some(Some(Fields::Ttnn(layout))) => {
            let paging = layout
                .paging()
                .ok_or_else(|| Error::unsupported("nd_sharded layouts are not supported"))?;
            if layout.ranges.is_none() && layout.ignores_physical_layout {
                return Err(Error::unsupported(
                    "a layout with ignorePhysicalLayout places no data",
                ));
            }
            let ranges = if layout.lacks_cores() {
                Chip::WORMHOLE.usual_cores(paging, space)
            } else {
                layout.ranges.clone().unwrap_or_default()
            };
            (Scheme::Paged { paging, ranges }, &layout.grid, 0.0)
        }
        _ => {
            return Err(Error::unsupported(format!(
                "the encoding of `{ty}` is not a Tenstorrent layout"
            )));
        }
    };
    Ok(Spec {
        scheme,
        grid: grid.shape.clone(),
        allocation: sizes(stored)?,
        padding,
        space,
        ..host
    })
}

/// A type whose shape is a grid and a shard. A memref of tiles without a layout is one shard.
pub struct Device {
    pub grid: Vec<usize>,
    pub allocation: Vec<usize>,
    pub element: Element,
    space: Space,
    encoding: Option<&'static Fields>,
}

impl Device {
    /// `hint` is a layout that an op gives for its side on the device.
    pub fn of(ty: Type, hint: Option<Attr>) -> Result<Self, Error> {
        let mut allocation = sizes(ty)?;
        let grid = match ty.encoding().or(ty.layout()).and_then(Fields::of) {
            None => vec![1; ty.rank()],
            Some(Fields::Metal(layout)) if !has_device_shape(ty) => {
                return Err(Error::new(format!(
                    "a tensor of {} tiles does not match its grid of {} with shards of `{}`",
                    sizes_text(&allocation),
                    sizes_text(&layout.grid.shape),
                    layout.memref
                )));
            }
            Some(_) if ty.rank().is_multiple_of(2) => allocation.drain(..ty.rank() / 2).collect(),
            Some(_) => {
                let rank = ty.rank();
                return Err(Error::new(format!(
                    "a grid and a shard need an even rank, but `{ty}` has {rank}"
                )));
            }
        };
        let space = Space::of(stored_type(ty).space()).unwrap_or(Space::System);
        let encoding = ty.encoding().or(hint).and_then(Fields::of);
        Ok(Self { grid, allocation, element: element_of(ty.element())?, space, encoding })
    }

    /// All shards side by side, in scalars.
    pub(super) fn plane(&self) -> Vec<usize> {
        let shard = self.element.in_scalars(&self.allocation);
        shard.iter().zip(&self.grid).map(|(size, &count)| size.saturating_mul(count)).collect()
    }

    pub(super) fn logical_shape(&self) -> Option<Vec<usize>> {
        if let Some(Fields::Aligned(layout)) = self.encoding {
            Some(layout.logical_shape.clone())
        } else {
            None
        }
    }

    /// Only today's layouts know their logical shape. Others hold a tensor of `shape`, or else their plane.
    pub(super) fn spec(&self, shape: Option<&[usize]>) -> Result<Spec, Error> {
        let own =
            self.logical_shape().or(shape.map(<[usize]>::to_vec)).unwrap_or_else(|| self.plane());
        let mut map = row_major(&own, self.grid.len());
        let (scheme, oob) = match self.encoding {
            Some(Fields::Aligned(layout)) => {
                if let Some(map) = layout.index_map.filter(|map| !map.is_identity()) {
                    return Err(Error::unsupported(format!(
                        "a layout with the index_map {map} is not supported"
                    )));
                }
                let (alignments, intervals) = (layout.alignments.clone(), layout.intervals.clone());
                (
                    Scheme::Aligned {
                        alignments,
                        intervals,
                        interleaved: layout.interleaved == Some(true),
                    },
                    layout.oob,
                )
            }
            Some(Fields::Metal(layout)) => {
                if shape.is_some() && layout.map.dims() == own.len() {
                    map = sums(layout.map, own.len())?;
                }
                (Scheme::Filled { map }, Some(layout.oob))
            }
            _ => (Scheme::Filled { map }, None),
        };
        Ok(Spec {
            scheme,
            grid: self.grid.clone(),
            allocation: self.allocation.clone(),
            space: self.space.kind(),
            ..Spec::on_host(&own, self.element, oob.map_or(0.0, Oob::value))
        })
    }

    /// The distance in bytes between neighbours along each dimension of a shard.
    pub fn strides(&self) -> Vec<usize> {
        let inner = |dim: usize| self.allocation[dim + 1..].iter();
        let stride =
            |dim| inner(dim).fold(self.element.bytes(), |all, &size| all.saturating_mul(size));
        (0..self.allocation.len()).map(stride).collect()
    }
}

/// Whether the shape of `ty` is that of its values.
pub(super) fn has_logical_shape(ty: Type) -> bool {
    is_logical(ty)
        || !(is_tile(ty.element()) || ty.encoding().or(ty.layout()).and_then(Fields::of).is_some())
}

/// What a tensor or memref type says about its data, on its own.
pub fn spec_of(ty: Type) -> Result<Spec, Error> {
    if has_logical_shape(ty) { logical_spec(ty) } else { Device::of(ty, None)?.spec(None) }
}

/// A logical type with the shape of its grid and shards. Other types stay as they are.
pub fn device_shaped(ty: Type) -> Result<Type, Error> {
    let (shape, element, encoding) =
        match ty.encoding().and_then(Fields::of).filter(|_| is_logical(ty)) {
            None if ty.is_static() && ty.encoding().and_then(LayoutAttr::decode).is_some() => {
                return Device::of(ty, None).map(|_| ty);
            }
            None => return Ok(ty),
            Some(Fields::Metal(layout)) => (
                [&extents(&layout.grid.shape), layout.memref.shape()].concat(),
                layout.memref.element(),
                ty.encoding(),
            ),
            // A `ttnn` layout has no such form, so the same shards are restated as a metal layout.
            Some(_) => {
                let (placement, stored) = (logical_spec(ty)?.place()?, stored_type(ty));
                let (grid, shard) = (placement.grid().to_vec(), extents(placement.allocation()));
                let shape = [&extents(&grid), &shard[..]].concat();
                let memref = Type::memref_in(&shard, stored.element(), None, stored.space());
                let layout = MetalLayout {
                    map: AffineMap::identity(2),
                    oob: Oob::Undef,
                    grid: Grid { shape: grid, map: None },
                    memref,
                };
                (shape, stored.element(), Some(layout.attr()))
            }
        };
    Ok(Type::new(TypeKind::Tensor { shape, element, encoding }))
}

/// The buffer for a device-shaped tensor, or for a copy of a sharded memref. `None` for others.
pub fn buffer_type(ty: Type) -> Option<Type> {
    let fields = ty.encoding().or(ty.layout()).and_then(Fields::of)?;
    let strides = Device::of(ty, None).ok()?.strides();
    let layout = match fields {
        Fields::Shard { .. } | Fields::Interleaved { .. } => return Some(ty),
        Fields::Aligned(layout) if layout.interleaved == Some(true) => {
            Fields::Interleaved { strides }.named("ttcore.interleaved")
        }
        Fields::Aligned(_) => Fields::Shard { strides, buffers: 1 }.named("ttcore.shard"),
        _ => Fields::Shard { strides, buffers: 1 }.named("tt.shard"),
    };
    Some(Type::memref_in(ty.shape(), ty.element(), Some(layout), stored_type(ty).space()))
}

/// The buffer for any operand of a `to_layout`. A memref is its own.
pub fn operand_buffer_type(ty: Type) -> Result<Type, Error> {
    let shaped = device_shaped(ty)?;
    let plain = || Type::memref(shaped.shape(), shaped.element());
    Ok(if ty.is_memref() { ty } else { buffer_type(shaped).unwrap_or_else(plain) })
}

/// A plain type with the bytes of a device-shaped tensor or of a buffer. A tile is one more
/// dimension: of its scalars as they are stored, or of its bytes if they are block floats.
pub fn storage_type(ty: Type) -> Result<Type, Error> {
    if !ty.is_shaped() || !mentions(ty) {
        return Ok(ty);
    }
    let (mut shape, mut scalar) = (sizes(ty)?, ty.element());
    if is_tile(scalar) {
        let element = element_of(scalar)?;
        let data = if element.data.is_block() {
            DataType::Int { bytes: 1, signed: false }
        } else {
            element.data
        };
        shape.push(element.bytes() * 8 / data.bits());
        scalar = scalar_type(data);
    }
    let shape = extents(&shape);
    let layout = ty.layout().filter(|&layout| Fields::of(layout).is_none());
    if layout.is_some() && shape.len() != ty.rank() {
        return Err(Error::unsupported(format!("strided tiles are not supported, as in `{ty}`")));
    }
    Ok(if ty.is_tensor() {
        Type::tensor(&shape, scalar)
    } else {
        Type::memref_in(&shape, scalar, layout, None)
    })
}
