//! The elements of vector and tensor constants.
//!
//! Interned attributes live as long as the process, which a model's weights must not. So large
//! data belongs to the `Ir` that uses it (and its clones), and the attribute only points there.
//! It may be a part of a mapped file.

use crate::{Attr, AttrKind, Bytes, Ir, Op, Type};
use std::hash::{Hash, Hasher};
use std::sync::{Arc, Weak};

/// Data up to this size is interned, and so compared by content.
const INTERNED_BYTES: usize = 4096;

#[derive(Clone, Debug)]
enum Data {
    Interned(Arc<Bytes>),
    Held(Weak<Bytes>),
}

impl PartialEq for Data {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Interned(a), Self::Interned(b)) => a == b,
            (Self::Held(a), Self::Held(b)) => a.ptr_eq(b),
            _ => false,
        }
    }
}

impl Eq for Data {}

impl Hash for Data {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Self::Interned(bytes) => bytes.hash(state),
            Self::Held(bytes) => bytes.as_ptr().hash(state),
        }
    }
}

/// Row-major, little-endian elements of `Type::bytes` each. A splat holds one element.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Dense {
    ty: Type,
    splat: bool,
    /// The key of a `dense_resource`.
    resource: Option<&'static str>,
    data: Data,
}

/// Cuts `bytes` down to one element if all are equal, and says whether they were.
fn reduce_to_splat(ty: Type, bytes: &mut Bytes) -> bool {
    let width = ty.element().bytes().unwrap_or(1);
    let splat = bytes.len() >= width && bytes[width..] == bytes[..bytes.len() - width];
    if splat {
        *bytes = Bytes::copy_from_slice(&bytes[..width]);
    }
    splat
}

impl Dense {
    pub(crate) fn of_scalars(ty: Type, scalars: &[Attr]) -> Self {
        let width = ty.element().bytes().unwrap_or(8).min(16);
        let mut bytes = Vec::with_capacity(width * scalars.len());
        for scalar in scalars {
            let bits = match *scalar.kind() {
                AttrKind::Int { value, .. } => value,
                _ => scalar.as_bits().unwrap_or(0).into(),
            };
            bytes.extend_from_slice(&bits.to_le_bytes()[..width]);
        }
        let mut bytes = Bytes::from(bytes);
        let splat = reduce_to_splat(ty, &mut bytes);
        Self { ty, splat, resource: None, data: Data::Interned(Arc::new(bytes)) }
    }

    pub fn ty(&self) -> Type {
        self.ty
    }

    pub fn is_splat(&self) -> bool {
        self.splat
    }

    pub fn resource(&self) -> Option<&'static str> {
        self.resource
    }

    /// The stored bytes: none for a resource that the file does not define.
    pub fn bytes(&self) -> Arc<Bytes> {
        match &self.data {
            Data::Interned(bytes) => bytes.clone(),
            Data::Held(bytes) => bytes.upgrade().unwrap_or_default(),
        }
    }

    /// The scalar at a row-major position.
    pub fn get(&self, position: usize) -> Option<Attr> {
        let element = self.ty.element();
        let width = element.bytes().filter(|&width| width <= 8 && element.is_scalar())?;
        let start = if self.splat { 0 } else { position.checked_mul(width)? };
        let mut bits = [0; 8];
        bits[..width].copy_from_slice(self.bytes().get(start..start + width)?);
        Some(Attr::from_bits(u64::from_le_bytes(bits), element))
    }

    /// The elements of a resource as a constant of type `ty`, if there are enough.
    pub fn resource_as(&self, ty: Type) -> Result<Attr, String> {
        let needed = ty.constant_length()?.saturating_mul(ty.element().bytes().unwrap_or(0));
        let (key, found) = (self.resource.unwrap_or_default(), self.bytes().len());
        if found < needed {
            return Err(format!(
                "the resource '{key}' has {found} bytes, but '{ty}' needs {needed}"
            ));
        }
        Ok(self.reshaped(ty))
    }

    /// The same elements under another shape.
    pub fn reshaped(&self, ty: Type) -> Attr {
        Attr::new(AttrKind::Dense(Self { ty, ..self.clone() }))
    }
}

impl Ir {
    /// A constant of any size. It stays readable while this `Ir` or a clone of it lives.
    pub fn dense(
        &mut self,
        ty: Type,
        bytes: impl Into<Bytes>,
        resource: Option<&'static str>,
    ) -> Attr {
        let mut bytes = bytes.into();
        let splat = resource.is_none() && reduce_to_splat(ty, &mut bytes);
        let data = if bytes.len() <= INTERNED_BYTES {
            // A copy, so that it does not keep a whole file alive.
            Data::Interned(Arc::new(Bytes::copy_from_slice(&bytes)))
        } else {
            let bytes = Arc::new(bytes);
            self.constant_data.push(bytes.clone());
            Data::Held(Arc::downgrade(&bytes))
        };
        Attr::new(AttrKind::Dense(Dense { ty, splat, resource, data }))
    }

    /// The alignment of a resource that its file defined.
    pub fn resource_alignment(&self, key: &str) -> Option<u32> {
        self.resource_alignments.get(key).copied()
    }

    pub fn set_resource_alignment(&mut self, key: &'static str, alignment: u32) {
        self.resource_alignments.insert(key, alignment);
    }

    /// Lets go of the large constants that no op within `root` names.
    pub fn release_unused_constants(&mut self, root: Op) {
        self.constant_data = self.large_constants(root);
    }

    /// Keeps alive the large constants within `root`, an op of `other`.
    pub(crate) fn share_constants(&mut self, other: &Self, root: Op) {
        self.constant_data.extend(other.large_constants(root));
    }

    fn large_constants(&self, root: Op) -> Vec<Arc<Bytes>> {
        let (mut pending, mut found) = (Vec::new(), Vec::new());
        for op in self.preorder(root) {
            pending.extend(self.properties(op).iter().flatten());
            pending.extend(self.discardable_attrs(op).iter().map(|entry| entry.1));
        }
        while let Some(attr) = pending.pop() {
            pending.extend(attr.as_array().unwrap_or_default());
            pending.extend(attr.as_dict().unwrap_or_default().iter().map(|entry| entry.1));
            if let Some(Dense { data: Data::Held(bytes), .. }) = attr.as_dense() {
                found.extend(bytes.upgrade());
            }
        }
        found
    }
}
