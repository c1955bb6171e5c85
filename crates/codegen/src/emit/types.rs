//! How values are spread over registers.

use super::builder::{I64, PTR, Reg, Scalar, Ty, int};
use tilewright_ir::{DYNAMIC, FloatKind, Type, TypeKind};
use tilewright_runtime::Element;

/// An unranked memref is its rank, then a descriptor padded to this rank.
pub const MAX_UNRANKED: usize = 8;

/// The run-time form of a scalar type, if it can run.
pub fn element_of(ty: Type) -> Option<Element> {
    Some(match *ty.kind() {
        TypeKind::Index => Element::Index,
        TypeKind::Int { bits: bits @ 1..=64, .. } => Element::Int(bits as u8),
        TypeKind::Float(FloatKind::F16) => Element::F16,
        TypeKind::Float(FloatKind::BF16) => Element::BF16,
        TypeKind::Float(FloatKind::F32) => Element::F32,
        TypeKind::Float(FloatKind::F64) => Element::F64,
        TypeKind::Float(other) => Element::F8(other.as_byte()?),
        _ => return None,
    })
}

/// The type of a scalar or of a vector of one dimension.
pub fn register_type(ty: Type) -> Option<Ty> {
    let element = element_of(ty.element())?;
    let scalar =
        if element.is_float() { Scalar::Float(element) } else { Scalar::Int(element.width()) };
    match ty.shape() {
        _ if !ty.is_shaped() => Some(Ty::of(scalar)),
        &[lanes] if ty.scalable() == [false] => Some(Ty { scalar, lanes: Some(lanes as usize) }),
        _ => None,
    }
}

/// The bytes of one element of a memref, which may be a vector.
pub fn element_bytes(memref: Type) -> Option<usize> {
    let element = memref.element();
    Some(element_of(element.element())?.size() * element.element_count()? as usize)
}

pub fn register_types(ty: Type) -> Option<Vec<Ty>> {
    if !ty.is_memref() {
        return Some(vec![register_type(ty)?]);
    }
    element_bytes(ty)?;
    let descriptor = |rank: usize| [vec![PTR], vec![I64; 2 + 2 * rank]].concat();
    if ty.is_unranked() {
        return Some([vec![I64], descriptor(MAX_UNRANKED)].concat());
    }
    ty.strides_and_offset().map(|_| descriptor(ty.rank()))
}

/// A strided view of an allocation. All its elements lie within that allocation.
#[derive(Clone, Debug)]
pub struct Descriptor {
    pub base: Reg,
    /// The size of the allocation in bytes.
    pub capacity: Reg,
    pub offset: Reg,
    pub sizes: Vec<Reg>,
    pub strides: Vec<Reg>,
}

impl Descriptor {
    pub fn from_registers(registers: &[Reg]) -> Self {
        let (sizes, strides) = registers[3..].split_at((registers.len() - 3) / 2);
        let (base, capacity, offset) = (registers[0], registers[1], registers[2]);
        Self { base, capacity, offset, sizes: sizes.to_vec(), strides: strides.to_vec() }
    }

    pub fn registers(&self) -> Vec<Reg> {
        [&[self.base, self.capacity, self.offset][..], &self.sizes, &self.strides].concat()
    }

    /// The registers of the same view as an unranked memref.
    pub fn unranked(mut self) -> Option<Vec<Reg>> {
        let rank = self.sizes.len();
        (rank <= MAX_UNRANKED).then(|| {
            self.sizes.resize(MAX_UNRANKED, int(1));
            self.strides.resize(MAX_UNRANKED, int(0));
            [vec![int(rank as i64)], self.registers()].concat()
        })
    }
}

/// What the type of a ranked memref says about each register from the offset on.
pub fn static_fields(ty: Type) -> Vec<Option<i64>> {
    let Some((strides, offset)) = ty.strides_and_offset() else { return Vec::new() };
    let fields = [&[offset], ty.shape(), &strides].concat();
    fields.into_iter().map(|field| (field != DYNAMIC).then_some(field)).collect()
}
