//! Element types. Unlike the IR's, an integer knows whether it has a sign.

use tilewright_ir::{FloatKind, Signedness, Type, TypeKind, wrap_int};

/// In memory, a `Bool` and a 4-bit integer each take a byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DType {
    Bool,
    I4,
    I8,
    I16,
    I32,
    I64,
    U4,
    U8,
    U16,
    U32,
    U64,
    F16,
    BF16,
    F32,
    F64,
    /// Of loop indices and sizes.
    Index,
}

impl DType {
    pub fn bits(self) -> u32 {
        match self {
            Self::Bool => 1,
            Self::I4 | Self::U4 => 4,
            Self::I8 | Self::U8 => 8,
            Self::I16 | Self::U16 | Self::F16 | Self::BF16 => 16,
            Self::I32 | Self::U32 | Self::F32 => 32,
            Self::I64 | Self::U64 | Self::F64 | Self::Index => 64,
        }
    }

    pub fn bytes(self) -> usize {
        self.bits().div_ceil(8) as usize
    }

    pub fn float_kind(self) -> Option<FloatKind> {
        match self {
            Self::F16 => Some(FloatKind::F16),
            Self::BF16 => Some(FloatKind::BF16),
            Self::F32 => Some(FloatKind::F32),
            Self::F64 => Some(FloatKind::F64),
            _ => None,
        }
    }

    pub fn is_float(self) -> bool {
        self.float_kind().is_some()
    }

    /// True of `Bool` too.
    pub fn is_unsigned(self) -> bool {
        matches!(self, Self::Bool | Self::U4 | Self::U8 | Self::U16 | Self::U32 | Self::U64)
    }

    /// The type in which to compute a formula of several steps: `F32` for a 16-bit float.
    pub fn widened(self) -> Self {
        if matches!(self, Self::F16 | Self::BF16) { Self::F32 } else { self }
    }

    /// The least and the greatest value of an integer type.
    pub fn integer_range(self) -> (i128, i128) {
        let count = 1i128 << self.bits();
        if self.is_unsigned() { (0, count - 1) } else { (-count / 2, count / 2 - 1) }
    }

    /// The greatest finite value of a float type.
    pub fn greatest_float(self) -> f64 {
        self.float_kind().map_or(f64::MAX, |kind| kind.decode(kind.encode(f64::INFINITY) - 1))
    }

    /// The integer of this type that has the low bits of `value`.
    pub(crate) fn wrap(self, value: i64) -> i64 {
        match self.is_unsigned() {
            true => value & (u64::MAX >> (64 - self.bits())) as i64,
            false => wrap_int(value, self.bits()),
        }
    }

    /// Its type within a function, which is signless.
    pub fn ir_type(self) -> Type {
        match self.float_kind() {
            Some(kind) => Type::float(kind),
            None if self == Self::Index => Type::index(),
            None => Type::int(self.bits()),
        }
    }

    /// Its type in a signature, from which callers learn that an array is unsigned.
    pub(crate) fn boundary_type(self) -> Type {
        if !self.is_unsigned() || self == Self::Bool {
            return self.ir_type();
        }
        Type::new(TypeKind::Int { bits: self.bits(), signedness: Signedness::Unsigned })
    }
}

impl std::fmt::Display for DType {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&format!("{self:?}").to_lowercase())
    }
}
