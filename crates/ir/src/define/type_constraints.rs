//! The constraints that rows put on the types of operands and results.

use super::TypeConstraint;
use crate::{Type, TypeKind};

impl TypeConstraint {
    pub const fn new(description: &'static str, accepts: fn(Type) -> bool) -> Self {
        Self { description, accepts, only: None }
    }
}

/// The type itself, or the element of a vector or tensor.
fn scalar_of(ty: Type) -> Type {
    if ty.is_memref() { ty } else { ty.element() }
}

fn is_signless_or_index(ty: Type) -> bool {
    ty.is_signless_int() || ty.is_index()
}

pub const INDEX: TypeConstraint =
    TypeConstraint { only: Some(Type::index), ..TypeConstraint::new("index", Type::is_index) };
pub const BOOL: TypeConstraint = TypeConstraint {
    only: Some(Type::bool),
    ..TypeConstraint::new("i1", |ty| ty.is_bool() && ty.is_signless_int())
};

macro_rules! constraints {
    ($($name:ident, $description:literal: $accepts:expr;)*) => {
        $(pub const $name: TypeConstraint = TypeConstraint::new($description, $accepts);)*
    };
}

constraints! {
    ANY, "any type": |_| true;
    INTEGER, "an integer": Type::is_int;
    ANY_INT_OR_INDEX, "an integer or index": Type::is_int_or_index;
    INT_OR_INDEX, "a signless integer or index": is_signless_or_index;
    INT_OR_FLOAT, "a signless integer or a float": |ty| ty.is_signless_int() || ty.is_float();
    COMPLEX, "a complex number of floats": |ty| matches!(ty.kind(), TypeKind::Complex(part) if part.is_float());
    FUNCTION, "a function": |ty| ty.signature().is_some();
    BOOL_LIKE, "bool-like": |ty| (BOOL.accepts)(scalar_of(ty));
    INT_LIKE, "signless-fixed-width-integer-like": |ty| scalar_of(ty).is_signless_int();
    INT_OR_INDEX_LIKE, "signless-integer-like": |ty| is_signless_or_index(scalar_of(ty));
    FLOAT_LIKE, "floating-point-like": |ty| scalar_of(ty).is_float();
    SHAPED, "a tensor, memref or vector": Type::is_shaped;
    TENSOR_OR_MEMREF, "a ranked tensor or memref": |ty| (ty.is_tensor() || ty.is_memref()) && !ty.is_unranked();
    ANY_TENSOR, "a tensor": Type::is_tensor;
    TENSOR, "a ranked tensor": |ty| ty.is_tensor() && !ty.is_unranked();
    STATIC_TENSOR, "a statically shaped tensor": |ty| ty.is_tensor() && ty.is_static();
    INDEX_TENSOR, "a ranked tensor of signless integers or indices":
        |ty| (TENSOR.accepts)(ty) && is_signless_or_index(ty.element());
    ANY_MEMREF, "a memref": Type::is_memref;
    MEMREF, "a ranked memref": |ty| ty.is_memref() && !ty.is_unranked();
    MEMREF_1D, "a 1-D memref": |ty| ty.is_memref() && ty.rank() == 1;
    STATIC_MEMREF, "a statically shaped memref": |ty| ty.is_memref() && ty.is_static();
    STRIDED_MEMREF, "a strided memref": |ty| ty.strides_and_offset().is_some();
    VECTOR, "a vector": Type::is_vector;
    VECTOR_1D, "a 1-D vector": |ty| ty.is_vector() && ty.rank() == 1;
    VECTOR_1D_UP, "a vector of rank 1 or more": |ty| ty.is_vector() && ty.rank() > 0;
    FIXED_VECTOR, "a fixed-length vector": |ty| ty.is_vector() && !ty.scalable().contains(&true);
    FLOAT_VECTOR, "a vector of floats": |ty| ty.is_vector() && ty.element().is_float();
    INDEX_VECTOR, "a vector of integers or indices": |ty| ty.is_vector() && ty.element().is_int_or_index();
    MASK, "a vector of i1": |ty| ty.is_vector() && (BOOL.accepts)(ty.element());
}
