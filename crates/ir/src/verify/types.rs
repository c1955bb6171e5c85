//! What a type must satisfy, whether it comes from text or from bytecode.

use crate::limits::{MAX_INTEGER_BITS, MAX_RANK};
use crate::{Attr, AttrKind, DYNAMIC, Type, TypeKind};

impl Type {
    /// The type, without a layout or a memory space that is the default, or why it is not valid.
    pub fn checked(kind: TypeKind) -> Result<Self, String> {
        match kind {
            TypeKind::Int { bits, .. } if bits > MAX_INTEGER_BITS => {
                return Err(format!("integer bitwidth is limited to {MAX_INTEGER_BITS} bits"));
            }
            TypeKind::Complex(part) => {
                check_element("complex", part, part.is_int() || part.is_float())?
            }
            TypeKind::Vector { ref shape, ref scalable, element } => {
                check_vector(shape, scalable, element)?;
            }
            TypeKind::Tensor { ref shape, element, .. } => {
                check_shape(shape)?;
                check_element("tensor", element, is_element(element))?;
            }
            TypeKind::UnrankedTensor { element } => {
                check_element("tensor", element, is_element(element))?
            }
            TypeKind::MemRef { shape, element, layout, space } => {
                check_shape(&shape)?;
                check_memory(element, space)?;
                layout.map_or(Ok(()), |layout| check_layout(layout, shape.len()))?;
                return Ok(Self::memref_in(&shape, element, layout, space));
            }
            TypeKind::UnrankedMemRef { element, space } => {
                check_memory(element, space)?;
                let space = space.filter(|space| space.as_int() != Some(0));
                return Ok(Self::new(TypeKind::UnrankedMemRef { element, space }));
            }
            _ => {}
        }
        Ok(Self::new(kind))
    }
}

impl Attr {
    /// The rank of the memrefs that it can be the layout of.
    pub(crate) fn layout_rank(self) -> Option<usize> {
        match self.kind() {
            AttrKind::Map(map) => Some(map.dims()),
            AttrKind::Strided { strides, .. } => Some(strides.len()),
            AttrKind::Tt { fields, .. } => fields.memref_rank(),
            _ => None,
        }
    }
}

fn is_element(ty: Type) -> bool {
    ty.is_scalar()
        || ty.is_vector()
        || matches!(
            ty.kind(),
            TypeKind::Complex(_) | TypeKind::Opaque(_) | TypeKind::Dialect { .. }
        )
}

fn check_element(container: &str, element: Type, is_valid: bool) -> Result<(), String> {
    if is_valid { Ok(()) } else { Err(format!("invalid {container} element type '{element}'")) }
}

fn check_shape(shape: &[i64]) -> Result<(), String> {
    if shape.len() > MAX_RANK {
        return Err(format!("over {MAX_RANK} dimensions, which is the limit"));
    }
    match shape.iter().find(|&&extent| extent < 0 && extent != DYNAMIC) {
        Some(extent) => Err(format!("invalid dimension size {extent}")),
        None => Ok(()),
    }
}

fn check_vector(shape: &[i64], scalable: &[bool], element: Type) -> Result<(), String> {
    check_shape(shape)?;
    if let Some(extent) = shape.iter().find(|&&extent| extent <= 0) {
        return Err(format!("vector types must have positive constant sizes but got {extent}"));
    }
    if scalable.len() != shape.len() {
        return Err("a vector type must say of each dimension whether it is scalable".to_owned());
    }
    check_element(
        "vector",
        element,
        element.is_scalar() || matches!(element.kind(), TypeKind::Opaque(_)),
    )
}

fn check_memory(element: Type, space: Option<Attr>) -> Result<(), String> {
    check_element("memref", element, is_element(element) || element.is_memref())?;
    match space.map(Attr::kind) {
        None
        | Some(
            AttrKind::Int { .. }
            | AttrKind::String(_)
            | AttrKind::Dict(_)
            | AttrKind::Enum { .. }
            | AttrKind::Opaque { .. },
        ) => Ok(()),
        Some(_) => Err("unsupported memory space Attribute".to_owned()),
    }
}

fn check_layout(layout: Attr, rank: usize) -> Result<(), String> {
    match layout.layout_rank() {
        Some(own) if own == rank => Ok(()),
        Some(own) => {
            Err(format!("memref layout mismatch between rank and layout: {rank} != {own}"))
        }
        None => Err(format!("'{layout}' is not supported as the layout of a memref")),
    }
}
