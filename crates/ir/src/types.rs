//! Types. Shaped types share their accessors, and a scalar counts as its own element.

use crate::{Attr, AttrKind};
use tilewright_floats::SmallFloat;

/// An extent, offset or stride that is known only at run time.
pub const DYNAMIC: i64 = i64::MIN;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Signedness {
    Signless,
    Signed,
    Unsigned,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FloatKind {
    F16,
    BF16,
    F32,
    F64,
    /// A format without arithmetic, such as `f8E4M3FN`. Only those of 8 bits run.
    Other {
        name: &'static str,
        bits: u32,
    },
}

impl FloatKind {
    pub fn named(name: &str) -> Option<Self> {
        let wide = [Self::Other { name: "f80", bits: 80 }, Self::Other { name: "f128", bits: 128 }];
        let small = SmallFloat::named(name)
            .map(|small| Self::Other { name: small.name(), bits: small.format().bits });
        [Self::F32, Self::F64, Self::F16, Self::BF16]
            .into_iter()
            .chain(wide)
            .find(|kind| kind.name() == name)
            .or(small)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::F16 => "f16",
            Self::BF16 => "bf16",
            Self::F32 => "f32",
            Self::F64 => "f64",
            Self::Other { name, .. } => name,
        }
    }

    /// Which of the 8-bit floats it is.
    pub fn as_byte(self) -> Option<SmallFloat> {
        if self.bits() == 8 { SmallFloat::named(self.name()) } else { None }
    }

    /// The bits of the significand, the implied one included.
    pub fn precision(self) -> u32 {
        match self {
            Self::F16 => 11,
            Self::BF16 => 8,
            Self::F32 => 24,
            Self::F64 => 53,
            Self::Other { name, .. } if let Some(small) = SmallFloat::named(name) => {
                small.format().fraction_bits + 1
            }
            Self::Other { bits, .. } => {
                if bits == 80 {
                    64
                } else {
                    113
                }
            }
        }
    }

    pub fn bits(self) -> u32 {
        match self {
            Self::F16 | Self::BF16 => 16,
            Self::F32 => 32,
            Self::F64 => 64,
            Self::Other { bits, .. } => bits,
        }
    }

    /// The bit pattern of the nearest value of this format. Wider formats are held as doubles.
    pub fn encode(self, value: f64) -> u64 {
        match self {
            Self::F16 => half::f16::from_f32(round_to_odd(value)).to_bits().into(),
            Self::BF16 => half::bf16::from_f32(round_to_odd(value)).to_bits().into(),
            Self::F32 => (value as f32).to_bits().into(),
            Self::Other { name, .. } if let Some(small) = SmallFloat::named(name) => {
                small.format().encode(value)
            }
            Self::F64 | Self::Other { .. } => value.to_bits(),
        }
    }

    pub fn decode(self, bits: u64) -> f64 {
        match self {
            Self::F16 => half::f16::from_bits(bits as u16).to_f64(),
            Self::BF16 => half::bf16::from_bits(bits as u16).to_f64(),
            Self::F32 => f32::from_bits(bits as u32).into(),
            Self::Other { name, .. } if let Some(small) = SmallFloat::named(name) => {
                small.format().decode(bits)
            }
            Self::F64 | Self::Other { .. } => f64::from_bits(bits),
        }
    }
}

/// An inexact result has its last bit set, so that rounding it again is as good as rounding once.
fn round_to_odd(value: f64) -> f32 {
    let nearest = value as f32;
    if f64::from(nearest) == value || value.is_nan() {
        return nearest;
    }
    let inner = nearest.to_bits() - u32::from(f64::from(nearest).abs() > value.abs());
    f32::from_bits(inner | 1)
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum TypeKind {
    Int {
        bits: u32,
        signedness: Signedness,
    },
    Index,
    Float(FloatKind),
    None,
    Complex(Type),
    Tuple(Vec<Type>),
    Function {
        inputs: Vec<Type>,
        results: Vec<Type>,
    },
    /// `scalable` has one entry per dimension.
    Vector {
        shape: Vec<i64>,
        scalable: Vec<bool>,
        element: Type,
    },
    Tensor {
        shape: Vec<i64>,
        element: Type,
        encoding: Option<Attr>,
    },
    UnrankedTensor {
        element: Type,
    },
    /// No layout means the identity, and no space the default one.
    MemRef {
        shape: Vec<i64>,
        element: Type,
        layout: Option<Attr>,
        space: Option<Attr>,
    },
    UnrankedMemRef {
        element: Type,
        space: Option<Attr>,
    },
    /// A type of a known dialect: `!transform.op<"linalg.matmul">` has the name `transform.op`.
    Dialect {
        name: &'static str,
        parameters: Vec<Attr>,
    },
    /// A type of an unknown dialect, as its text without the `!`.
    Opaque(String),
}

interned!(Type(TypeKind));

impl Type {
    pub fn index() -> Self {
        static INDEX: std::sync::LazyLock<Type> =
            std::sync::LazyLock::new(|| Type::new(TypeKind::Index));
        *INDEX
    }

    pub fn int(bits: u32) -> Self {
        Self::new(TypeKind::Int { bits, signedness: Signedness::Signless })
    }

    pub fn bool() -> Self {
        Self::int(1)
    }

    pub fn float(kind: FloatKind) -> Self {
        Self::new(TypeKind::Float(kind))
    }

    pub fn f32() -> Self {
        Self::float(FloatKind::F32)
    }

    pub fn f64() -> Self {
        Self::float(FloatKind::F64)
    }

    pub fn function(inputs: &[Type], results: &[Type]) -> Self {
        Self::new(TypeKind::Function { inputs: inputs.to_vec(), results: results.to_vec() })
    }

    pub fn vector(shape: &[i64], element: Type) -> Self {
        Self::scalable_vector(shape, &vec![false; shape.len()], element)
    }

    pub fn scalable_vector(shape: &[i64], scalable: &[bool], element: Type) -> Self {
        Self::new(TypeKind::Vector { shape: shape.to_vec(), scalable: scalable.to_vec(), element })
    }

    pub fn tensor(shape: &[i64], element: Type) -> Self {
        Self::new(TypeKind::Tensor { shape: shape.to_vec(), element, encoding: None })
    }

    pub fn memref(shape: &[i64], element: Type) -> Self {
        Self::memref_in(shape, element, None, None)
    }

    pub fn memref_in(
        shape: &[i64],
        element: Type,
        layout: Option<Attr>,
        space: Option<Attr>,
    ) -> Self {
        let layout = layout.filter(|layout| !layout.as_map().is_some_and(|map| map.is_identity()));
        let space = space.filter(|space| space.as_int() != Some(0));
        Self::new(TypeKind::MemRef { shape: shape.to_vec(), element, layout, space })
    }

    pub fn is_index(self) -> bool {
        matches!(self.kind(), TypeKind::Index)
    }

    pub fn is_int(self) -> bool {
        matches!(self.kind(), TypeKind::Int { .. })
    }

    pub fn is_signless_int(self) -> bool {
        matches!(self.kind(), TypeKind::Int { signedness: Signedness::Signless, .. })
    }

    pub fn is_unsigned(self) -> bool {
        matches!(self.kind(), TypeKind::Int { signedness: Signedness::Unsigned, .. })
    }

    pub fn is_bool(self) -> bool {
        matches!(self.kind(), TypeKind::Int { bits: 1, .. })
    }

    pub fn is_int_or_index(self) -> bool {
        self.is_int() || self.is_index()
    }

    pub fn is_float(self) -> bool {
        self.float_kind().is_some()
    }

    pub fn is_scalar(self) -> bool {
        self.is_int_or_index() || self.is_float()
    }

    pub fn is_vector(self) -> bool {
        matches!(self.kind(), TypeKind::Vector { .. })
    }

    /// Ranked or not.
    pub fn is_tensor(self) -> bool {
        matches!(self.kind(), TypeKind::Tensor { .. } | TypeKind::UnrankedTensor { .. })
    }

    /// Ranked or not.
    pub fn is_memref(self) -> bool {
        matches!(self.kind(), TypeKind::MemRef { .. } | TypeKind::UnrankedMemRef { .. })
    }

    pub fn is_unranked(self) -> bool {
        matches!(self.kind(), TypeKind::UnrankedTensor { .. } | TypeKind::UnrankedMemRef { .. })
    }

    pub fn is_shaped(self) -> bool {
        self.is_vector() || self.is_tensor() || self.is_memref()
    }

    pub fn float_kind(self) -> Option<FloatKind> {
        match self.kind() {
            TypeKind::Float(kind) => Some(*kind),
            _ => None,
        }
    }

    /// The width of a scalar. An index has 64 bits.
    pub fn bits(self) -> Option<u32> {
        match self.kind() {
            TypeKind::Int { bits, .. } => Some(*bits),
            TypeKind::Index => Some(64),
            TypeKind::Float(kind) => Some(kind.bits()),
            _ => None,
        }
    }

    /// The bytes that a scalar or complex number occupies in memory: a power of two.
    pub fn bytes(self) -> Option<usize> {
        match self.kind() {
            TypeKind::Complex(part) => Some(2 * part.bytes()?),
            _ => Some((self.bits()?.div_ceil(8) as usize).next_power_of_two()),
        }
    }

    /// Empty for scalars and unranked types.
    pub fn shape(self) -> &'static [i64] {
        match self.kind() {
            TypeKind::Vector { shape, .. }
            | TypeKind::Tensor { shape, .. }
            | TypeKind::MemRef { shape, .. } => shape,
            _ => &[],
        }
    }

    pub fn rank(self) -> usize {
        self.shape().len()
    }

    /// One entry per dimension of a vector, and empty for other types.
    pub fn scalable(self) -> &'static [bool] {
        match self.kind() {
            TypeKind::Vector { scalable, .. } => scalable,
            _ => &[],
        }
    }

    pub fn is_static(self) -> bool {
        !self.is_unranked() && !self.shape().contains(&DYNAMIC)
    }

    /// The number of elements, where the shape is static and the product fits.
    pub fn element_count(self) -> Option<i64> {
        self.is_static().then_some(())?;
        self.shape().iter().try_fold(1i64, |count, &extent| count.checked_mul(extent))
    }

    pub fn element(self) -> Type {
        match self.kind() {
            TypeKind::Vector { element, .. }
            | TypeKind::Tensor { element, .. }
            | TypeKind::UnrankedTensor { element }
            | TypeKind::MemRef { element, .. }
            | TypeKind::UnrankedMemRef { element, .. } => *element,
            _ => self,
        }
    }

    pub fn with_element(self, new: Type) -> Type {
        let mut kind = self.kind().clone();
        match &mut kind {
            TypeKind::Vector { element, .. }
            | TypeKind::Tensor { element, .. }
            | TypeKind::UnrankedTensor { element }
            | TypeKind::MemRef { element, .. }
            | TypeKind::UnrankedMemRef { element, .. } => *element = new,
            _ => return new,
        }
        Self::new(kind)
    }

    /// The same kind of type with another shape. A memref gets the identity layout, and a vector
    /// fixed dimensions. Other types are returned as they are.
    pub fn with_shape(self, shape: &[i64]) -> Type {
        let element = self.element();
        match self.kind() {
            TypeKind::Vector { .. } => Self::vector(shape, element),
            TypeKind::Tensor { encoding, .. } => {
                Self::new(TypeKind::Tensor { shape: shape.to_vec(), element, encoding: *encoding })
            }
            TypeKind::UnrankedTensor { .. } => Self::tensor(shape, element),
            _ if self.is_memref() => Self::memref_in(shape, element, None, self.space()),
            _ => self,
        }
    }

    pub fn encoding(self) -> Option<Attr> {
        match self.kind() {
            TypeKind::Tensor { encoding, .. } => *encoding,
            _ => None,
        }
    }

    /// Other types than ranked tensors are returned as they are.
    pub fn with_encoding(self, encoding: Option<Attr>) -> Type {
        let TypeKind::Tensor { shape, element, .. } = self.kind() else { return self };
        Self::new(TypeKind::Tensor { shape: shape.clone(), element: *element, encoding })
    }

    pub fn layout(self) -> Option<Attr> {
        match self.kind() {
            TypeKind::MemRef { layout, .. } => *layout,
            _ => None,
        }
    }

    pub fn space(self) -> Option<Attr> {
        match self.kind() {
            TypeKind::MemRef { space, .. } | TypeKind::UnrankedMemRef { space, .. } => *space,
            _ => None,
        }
    }

    /// The strides and offset of a ranked memref, in elements, if its layout has them.
    pub fn strides_and_offset(self) -> Option<(Vec<i64>, i64)> {
        let TypeKind::MemRef { shape, layout, .. } = self.kind() else { return None };
        match layout.map(Attr::kind) {
            None => Some((Self::row_major_strides(shape), 0)),
            Some(AttrKind::Strided { strides, offset }) => Some((strides.clone(), *offset)),
            Some(AttrKind::Map(map)) => map.as_strides(),
            Some(_) => None,
        }
    }

    /// The strides of a dense array of this shape; dynamic to the left of a dynamic extent.
    pub fn row_major_strides(shape: &[i64]) -> Vec<i64> {
        let mut strides = vec![1i64; shape.len()];
        for dim in (1..shape.len()).rev() {
            let known = strides[dim] != DYNAMIC && shape[dim] != DYNAMIC;
            let product = strides[dim].checked_mul(shape[dim]).filter(|_| known);
            strides[dim - 1] = product.unwrap_or(DYNAMIC);
        }
        strides
    }

    /// The inputs and results of a function type.
    pub fn signature(self) -> Option<(&'static [Type], &'static [Type])> {
        match self.kind() {
            TypeKind::Function { inputs, results } => Some((inputs, results)),
            _ => None,
        }
    }
}
