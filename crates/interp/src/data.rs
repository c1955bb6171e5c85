//! What an SSA value holds while a program runs, and how types and constants become that.

use std::rc::Rc;

use tilewright_ir::{Attr, FloatKind, Op, Signedness, Type, TypeKind};
use tilewright_runtime::{Array, Element};

use crate::VSCALE;
use crate::fault::{Result, fault};
use crate::view::{Owner, View, undefined};

#[derive(Clone, Default)]
pub(crate) enum Data {
    /// Not computed yet, or no longer needed.
    #[default]
    Absent,
    Scalar(u64),
    /// A tensor, vector or memref. The dimensions of vector elements follow a memref's own.
    Shaped(Rc<View>),
    Function(Op),
}

impl From<u64> for Data {
    fn from(bits: u64) -> Self {
        Self::Scalar(bits)
    }
}

impl From<View> for Data {
    fn from(view: View) -> Self {
        Self::Shaped(Rc::new(view))
    }
}

impl Data {
    pub fn index(value: i64) -> Self {
        Self::Scalar(value as u64)
    }

    /// A scalar counts as a value of rank 0.
    pub fn into_view(self, ty: Type) -> Result<View> {
        match self {
            Self::Shaped(view) => Ok(Rc::unwrap_or_clone(view)),
            Self::Scalar(bits) => View::splat(element(ty)?, &[], bits),
            Self::Absent | Self::Function(_) => Err(unsupported(ty)),
        }
    }

    /// The inverse of [`Self::into_view`].
    pub fn from_view(view: View, ty: Type) -> Result<Self> {
        Ok(if ty.is_shaped() { view.into() } else { view.load(&[])?.into() })
    }

    /// `bits` in every element of a scalar, vector or static tensor type.
    pub fn uniform(ty: Type, bits: u64) -> Result<Self> {
        let element = element(ty)?;
        Self::from_view(View::splat(element, &static_sizes(ty)?, element.wrap(bits))?, ty)
    }

    pub fn undefined(ty: Type) -> Result<Self> {
        Self::uniform(ty, undefined(element(ty)?))
    }

    pub fn constant(attr: Attr, ty: Type) -> Result<Self> {
        let element = element(ty)?;
        if let Some(bits) = attr.as_uniform().and_then(Attr::as_bits) {
            return Self::uniform(ty, bits);
        }
        let dense =
            attr.as_dense().ok_or_else(|| fault!("this kind of constant is not supported"))?;
        let bytes = dense.bytes();
        if let Some(key) = dense.resource().filter(|_| bytes.is_empty()) {
            return Err(fault!("the file has no data for the resource `{key}`"));
        }
        let mut array = Array::from_bytes(element, &static_sizes(ty)?, &bytes)?;
        if cfg!(target_endian = "big") {
            array.bytes_mut().chunks_exact_mut(element.size()).for_each(<[u8]>::reverse);
        }
        Ok(View::new(array, Owner::Host).into())
    }
}

/// The element that a scalar type, or a shaped type of them, runs as.
pub fn element_of(ty: Type) -> Option<Element> {
    Some(match *ty.element().element().kind() {
        TypeKind::Float(FloatKind::F16) => Element::F16,
        TypeKind::Float(FloatKind::BF16) => Element::BF16,
        TypeKind::Float(FloatKind::F32) => Element::F32,
        TypeKind::Float(FloatKind::F64) => Element::F64,
        TypeKind::Float(other) => Element::F8(other.as_byte()?),
        TypeKind::Int { bits: bits @ 1..=64, .. } => Element::Int(bits as u8),
        TypeKind::Index => Element::Index,
        _ => return None,
    })
}

pub(crate) fn element(ty: Type) -> Result<Element> {
    element_of(ty).ok_or_else(|| unsupported(ty.element()))
}

fn unsupported(ty: Type) -> crate::fault::Fault {
    fault!("the type `{ty}` is not supported when running a program")
}

/// A value with the elements of `ty` that nothing has written yet.
pub(crate) fn unwritten(ty: Type, sizes: &[usize]) -> Result<View> {
    View::splat(element(ty)?, sizes, undefined(element(ty)?))
}

pub(crate) fn is_unsigned(ty: Type) -> bool {
    matches!(ty.element().kind(), TypeKind::Int { signedness: Signedness::Unsigned, .. })
}

/// The sizes of a type, where `dynamic` gives those that it leaves open.
pub(crate) fn sizes_of(ty: Type, dynamic: &[i64]) -> Result<Vec<usize>> {
    let mut dynamic = dynamic.iter();
    let mut sizes = Vec::with_capacity(ty.rank());
    for (dim, &extent) in ty.shape().iter().enumerate() {
        let extent = if extent == tilewright_ir::DYNAMIC { dynamic.next() } else { Some(&extent) };
        let extent = *extent.ok_or_else(|| fault!("`{ty}` does not give all its sizes"))?;
        let scale = if ty.scalable().get(dim) == Some(&true) { VSCALE } else { 1 };
        sizes.push(size(extent)?.saturating_mul(scale));
    }
    if ty.is_shaped() && ty.element().is_vector() {
        sizes.extend(static_sizes(ty.element())?);
    }
    Ok(sizes)
}

pub(crate) fn static_sizes(ty: Type) -> Result<Vec<usize>> {
    sizes_of(ty, &[])
}

pub(crate) fn size(extent: i64) -> Result<usize> {
    usize::try_from(extent).map_err(|_| fault!("a size is negative: {extent}"))
}

/// Checks that `sizes` has the rank of `ty`, and each size that `ty` fixes.
pub(crate) fn check_shape(ty: Type, sizes: &[usize]) -> Result<()> {
    let agrees = |(&fixed, &size): (&i64, &usize)| fixed < 0 || fixed as usize == size;
    let rank = ty.rank() + if ty.is_shaped() { ty.element().rank() } else { 0 };
    let fits = match ty.is_vector() {
        true => static_sizes(ty)? == sizes,
        false => {
            ty.is_unranked() || (rank == sizes.len() && ty.shape().iter().zip(sizes).all(agrees))
        }
    };
    if fits { Ok(()) } else { Err(fault!("the shape {sizes:?} does not fit the type `{ty}`")) }
}
