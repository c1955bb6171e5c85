//! Attributes: the constant data on ops and types.

use crate::affine::IntegerSet;
use crate::{AffineMap, Dense, EnumDef, Location, Type, intern_str};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum AttrKind {
    Unit,
    /// Sign-extended from the type's width, except that `i1` and unsigned types are not negative.
    Int {
        value: i128,
        ty: Type,
    },
    /// The bit pattern in the type's own format.
    Float {
        bits: u64,
        ty: Type,
    },
    String(String),
    Type(Type),
    Array(Vec<Attr>),
    /// Sorted by name.
    Dict(Vec<(&'static str, Attr)>),
    /// `@a::@b`.
    Symbol(Vec<&'static str>),
    Map(AffineMap),
    Set(IntegerSet),
    /// `array<i64: 1, 2>`. Floats are held as their bit patterns.
    DenseArray {
        element: Type,
        values: Vec<i64>,
    },
    /// `dense<...>` and `dense_resource<...>`.
    Dense(Dense),
    Strided {
        strides: Vec<i64>,
        offset: i64,
    },
    Enum {
        def: &'static EnumDef,
        value: u64,
    },
    Location(Location),
    /// Another attribute of a known dialect.
    Dialect {
        name: &'static str,
        parameters: Vec<Attr>,
    },
    /// An attribute of Tenstorrent's layouts, under the name that it was written with.
    Tt {
        name: &'static str,
        fields: Box<crate::dialects::tt::Fields>,
    },
    /// An attribute of an unknown dialect, as its text without the `#`.
    Opaque {
        text: String,
        ty: Option<Type>,
    },
    /// A builtin attribute that nothing here looks into, such as `sparse<...>`, as its text.
    Verbatim {
        text: String,
        ty: Option<Type>,
    },
}

interned!(Attr(AttrKind));

/// Keeps the low `bits` of `value` and extends their sign.
pub fn wrap_int(value: i64, bits: u32) -> i64 {
    match bits {
        0 => 0,
        1..64 => value << (64 - bits) >> (64 - bits),
        _ => value,
    }
}

impl Attr {
    pub fn unit() -> Self {
        Self::new(AttrKind::Unit)
    }

    /// An integer or index of type `ty`, wrapped to its width.
    pub fn int(value: i64, ty: Type) -> Self {
        let bits = ty.bits().unwrap_or(64);
        let value = match bits {
            1..=64 if ty.is_unsigned() || bits == 1 => i128::from(value) & ((1 << bits) - 1),
            _ => wrap_int(value, bits).into(),
        };
        Self::new(AttrKind::Int { value, ty })
    }

    pub fn i64(value: i64) -> Self {
        Self::int(value, Type::int(64))
    }

    pub fn index(value: i64) -> Self {
        Self::int(value, Type::index())
    }

    pub fn bool(value: bool) -> Self {
        Self::int(value.into(), Type::bool())
    }

    /// The nearest value of the float type `ty`.
    pub fn float(value: f64, ty: Type) -> Self {
        let bits = ty.float_kind().map_or(value.to_bits(), |kind| kind.encode(value));
        Self::new(AttrKind::Float { bits, ty })
    }

    /// The scalar of type `ty` with this bit pattern.
    pub fn from_bits(bits: u64, ty: Type) -> Self {
        if ty.is_float() {
            Self::new(AttrKind::Float { bits, ty })
        } else {
            Self::int(bits as i64, ty)
        }
    }

    /// `value` as a scalar of type `ty`, or in every element of a vector or tensor type.
    pub fn number(value: f64, ty: Type) -> Self {
        let element = ty.element();
        let scalar = if element.is_float() {
            Self::float(value, element)
        } else {
            Self::int(value as i64, element)
        };
        if ty.is_shaped() { Self::splat(scalar, ty) } else { scalar }
    }

    pub fn splat(scalar: Attr, ty: Type) -> Self {
        Self::new(AttrKind::Dense(Dense::of_scalars(ty, &[scalar])))
    }

    /// A vector or tensor constant with these elements in row-major order.
    pub fn dense(scalars: &[Attr], ty: Type) -> Self {
        Self::new(AttrKind::Dense(Dense::of_scalars(ty, scalars)))
    }

    pub fn string(text: &str) -> Self {
        Self::new(AttrKind::String(text.to_owned()))
    }

    /// A string that may have a type, or bytes that are not UTF-8.
    pub fn byte_string(bytes: &[u8], ty: Option<Type>) -> Self {
        match std::str::from_utf8(bytes) {
            Ok(text) if ty.is_none() => Self::string(text),
            _ => Self::new(AttrKind::Verbatim { text: crate::quoted(bytes), ty }),
        }
    }

    pub fn of_type(ty: Type) -> Self {
        Self::new(AttrKind::Type(ty))
    }

    pub fn array(items: impl IntoIterator<Item = Attr>) -> Self {
        Self::new(AttrKind::Array(items.into_iter().collect()))
    }

    pub fn dict(mut entries: Vec<(&'static str, Attr)>) -> Self {
        entries.sort_by_key(|entry| entry.0);
        Self::new(AttrKind::Dict(entries))
    }

    pub fn symbol(name: &str) -> Self {
        Self::new(AttrKind::Symbol(vec![intern_str(name)]))
    }

    pub fn map(map: AffineMap) -> Self {
        Self::new(AttrKind::Map(map))
    }

    pub fn i64_array(values: &[i64]) -> Self {
        Self::new(AttrKind::DenseArray { element: Type::int(64), values: values.to_vec() })
    }

    pub fn strided(strides: &[i64], offset: i64) -> Self {
        Self::new(AttrKind::Strided { strides: strides.to_vec(), offset })
    }

    /// The type of a number or of dense elements.
    pub fn ty(self) -> Option<Type> {
        match self.kind() {
            AttrKind::Int { ty, .. } | AttrKind::Float { ty, .. } => Some(*ty),
            AttrKind::Dense(dense) => Some(dense.ty()),
            AttrKind::Opaque { ty, .. } | AttrKind::Verbatim { ty, .. } => *ty,
            _ => None,
        }
    }

    /// An integer that fits in 64 bits.
    pub fn as_int(self) -> Option<i64> {
        match *self.kind() {
            AttrKind::Int { value, ty } if ty.bits() <= Some(64) => Some(value as i64),
            AttrKind::Int { value, .. } => value.try_into().ok(),
            _ => None,
        }
    }

    pub fn as_bool(self) -> Option<bool> {
        self.as_int().filter(|_| self.ty().is_some_and(Type::is_bool)).map(|value| value != 0)
    }

    pub fn as_float(self) -> Option<f64> {
        match *self.kind() {
            AttrKind::Float { bits, ty } => Some(ty.float_kind()?.decode(bits)),
            _ => None,
        }
    }

    /// The bit pattern of a scalar. An integer's is sign-extended.
    pub fn as_bits(self) -> Option<u64> {
        match *self.kind() {
            AttrKind::Float { bits, .. } => Some(bits),
            _ => self.as_int().map(|value| value as u64),
        }
    }

    /// A number itself, or the one element of a splat.
    pub fn as_uniform(self) -> Option<Attr> {
        match self.kind() {
            AttrKind::Int { .. } | AttrKind::Float { .. } => Some(self),
            AttrKind::Dense(dense) if dense.is_splat() => dense.get(0),
            _ => None,
        }
    }

    pub fn as_str(self) -> Option<&'static str> {
        if let AttrKind::String(text) = self.kind() { Some(text) } else { None }
    }

    pub fn as_type(self) -> Option<Type> {
        if let AttrKind::Type(ty) = self.kind() { Some(*ty) } else { None }
    }

    pub fn as_array(self) -> Option<&'static [Attr]> {
        if let AttrKind::Array(items) = self.kind() { Some(items) } else { None }
    }

    pub fn as_dict(self) -> Option<&'static [(&'static str, Attr)]> {
        if let AttrKind::Dict(entries) = self.kind() { Some(entries) } else { None }
    }

    /// The last name of a symbol reference.
    pub fn as_symbol(self) -> Option<&'static str> {
        if let AttrKind::Symbol(path) = self.kind() { path.last().copied() } else { None }
    }

    pub fn as_map(self) -> Option<AffineMap> {
        if let AttrKind::Map(map) = self.kind() { Some(*map) } else { None }
    }

    pub fn as_set(self) -> Option<&'static IntegerSet> {
        if let AttrKind::Set(set) = self.kind() { Some(set) } else { None }
    }

    pub fn as_dense_array(self) -> Option<&'static [i64]> {
        if let AttrKind::DenseArray { values, .. } = self.kind() { Some(values) } else { None }
    }

    pub fn as_dense(self) -> Option<&'static Dense> {
        if let AttrKind::Dense(dense) = self.kind() { Some(dense) } else { None }
    }

    pub fn is_location(self) -> bool {
        self.as_location().is_some()
    }

    pub fn as_location(self) -> Option<&'static Location> {
        if let AttrKind::Location(location) = self.kind() { Some(location) } else { None }
    }

    /// An entry of a dictionary.
    pub fn get(self, name: &str) -> Option<Attr> {
        self.as_dict()?.iter().find(|entry| entry.0 == name).map(|entry| entry.1)
    }
}
