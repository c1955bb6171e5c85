//! The types of the builtin dialect.

use super::cursor::{Cursor, Read, fault};
use super::entries::Decoder;
use crate::format::ty;
use tilewright_ir::{AttrKind, FloatKind, Type, TypeKind};

impl<'a> Decoder<'a, '_> {
    pub(super) fn builtin_type(&mut self, data: &mut Cursor<'a>) -> Read<Type> {
        let at = data.at();
        let kind = self.type_kind(data)?;
        Type::checked(kind).map_err(|reason| fault(at, reason))
    }

    fn types(&mut self, data: &mut Cursor<'a>) -> Read<Vec<Type>> {
        data.list(|data| self.ty(data))
    }

    fn type_kind(&mut self, data: &mut Cursor<'a>) -> Read<TypeKind> {
        let (at, code) = (data.at(), data.number()?);
        let has_attr =
            matches!(code, ty::MEMREF_IN_SPACE | ty::ENCODED_TENSOR | ty::UNRANKED_MEMREF_IN_SPACE);
        let attr = has_attr.then(|| self.attr(data)).transpose()?;
        Ok(match code {
            ty::INTEGER => integer(data)?,
            ty::INDEX => TypeKind::Index,
            ty::NONE => TypeKind::None,
            ty::FUNCTION => {
                TypeKind::Function { inputs: self.types(data)?, results: self.types(data)? }
            }
            ty::COMPLEX => TypeKind::Complex(self.ty(data)?),
            ty::TUPLE => TypeKind::Tuple(self.types(data)?),
            ty::TENSOR | ty::ENCODED_TENSOR => TypeKind::Tensor {
                shape: data.list(Cursor::signed)?,
                element: self.ty(data)?,
                encoding: attr,
            },
            ty::UNRANKED_TENSOR => TypeKind::UnrankedTensor { element: self.ty(data)? },
            ty::MEMREF | ty::MEMREF_IN_SPACE => {
                let (shape, element, layout) =
                    (data.list(Cursor::signed)?, self.ty(data)?, self.attr(data)?);
                // As in text, where nothing tells an unknown dialect's layout from its memory space.
                if attr.is_none() && matches!(layout.kind(), AttrKind::Opaque { .. }) {
                    return Ok(TypeKind::MemRef {
                        shape,
                        element,
                        layout: None,
                        space: Some(layout),
                    });
                }
                TypeKind::MemRef { shape, element, layout: Some(layout), space: attr }
            }
            ty::UNRANKED_MEMREF | ty::UNRANKED_MEMREF_IN_SPACE => {
                TypeKind::UnrankedMemRef { element: self.ty(data)?, space: attr }
            }
            ty::VECTOR => {
                let shape: Vec<i64> = data.list(Cursor::signed)?;
                TypeKind::Vector {
                    scalable: vec![false; shape.len()],
                    shape,
                    element: self.ty(data)?,
                }
            }
            ty::SCALABLE_VECTOR => TypeKind::Vector {
                scalable: data.list(|data| Ok(data.byte()? != 0))?,
                shape: data.list(Cursor::signed)?,
                element: self.ty(data)?,
            },
            _ => TypeKind::Float(float(code).map_err(|reason| fault(at, reason))?),
        })
    }
}

fn integer(data: &mut Cursor) -> Read<TypeKind> {
    let both = data.number()?;
    let signedness = ty::SIGNEDNESS[data.within(both & 3, ty::SIGNEDNESS.len(), "signedness")?];
    Ok(TypeKind::Int { bits: (both >> 2).try_into().unwrap_or(u32::MAX), signedness })
}

fn float(code: u64) -> Result<FloatKind, String> {
    let Some((_, name)) = ty::FLOATS.iter().chain(&ty::NEWER).find(|row| row.0 == code) else {
        return Err(format!("no builtin type has the code {code}"));
    };
    FloatKind::named(name).ok_or_else(|| format!("the type '{name}' is not supported"))
}
