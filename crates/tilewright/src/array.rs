//! The arrays that kernels take and give.

use crate::Error;
use std::fmt;
use std::path::Path;
use tilewright_runtime as runtime;

/// A dense row-major array. A scalar is an array with an empty shape.
#[derive(Clone)]
pub struct Array(pub(crate) runtime::Array);

mod sealed {
    pub trait Sealed: bytemuck::Pod {
        const IS_FLOAT: bool;
        const IS_UNSIGNED: bool;
    }
}

/// A Rust type that an array's elements can have. An integer stands for every integer type of its
/// size: `i64` for `index` too, and `u8` for `i1`.
pub trait Scalar: sealed::Sealed {}

macro_rules! scalars {
    ($is_float:literal: $($ty:ty),*) => {$(
        impl sealed::Sealed for $ty {
            const IS_FLOAT: bool = $is_float;
            const IS_UNSIGNED: bool = <$ty>::MIN == 0 as $ty;
        }
        impl Scalar for $ty {}
    )*};
}

scalars!(true: f32, f64);
scalars!(false: i8, i16, i32, i64, u8, u16, u32, u64);

impl Array {
    /// Copies `values`, of which there must be as many as `shape` holds.
    pub fn new<T: Scalar>(shape: &[usize], values: &[T]) -> Result<Self, Error> {
        let element = match (T::IS_FLOAT, size_of::<T>()) {
            (true, 4) => runtime::Element::F32,
            (true, _) => runtime::Element::F64,
            (false, bytes) => runtime::Element::Int(8 * bytes as u8),
        };
        let mut array = runtime::Array::from_bytes(element, shape, bytemuck::cast_slice(values))
            .map_err(Error::of)?;
        array.set_unsigned(T::IS_UNSIGNED);
        Ok(Self(array))
    }

    /// Reads the arrays of a `.npy`, `.npz` or `.safetensors` file.
    pub fn load(path: impl AsRef<Path>) -> Result<Vec<Self>, Error> {
        Ok(runtime::read_arrays(path.as_ref()).map_err(Error::of)?.into_iter().map(Self).collect())
    }

    /// Writes a `.npy`, `.npz` or `.safetensors` file, whole or not at all.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        runtime::write_array(path.as_ref(), &self.0).map_err(Error::of)
    }

    /// The size of each dimension.
    pub fn shape(&self) -> &[usize] {
        self.0.shape()
    }

    /// The elements in row-major order, if `T` is their type.
    pub fn values<T: Scalar>(&self) -> Result<&[T], Error> {
        let element = self.0.element();
        if (element.is_float(), element.size()) != (T::IS_FLOAT, size_of::<T>()) {
            let (found, wanted) = (self.0.type_name(), std::any::type_name::<T>());
            return Err(Error(tilewright_driver::Error::new(format!(
                "an array of {found} does not hold {wanted}"
            ))));
        }
        Ok(bytemuck::cast_slice(self.0.bytes()))
    }
}

// For the Python package, whose arrays have more element types than `Scalar` has.
#[doc(hidden)]
impl From<runtime::Array> for Array {
    fn from(array: runtime::Array) -> Self {
        Self(array)
    }
}

#[doc(hidden)]
impl From<Array> for runtime::Array {
    fn from(array: Array) -> Self {
        array.0
    }
}

impl fmt::Debug for Array {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}
