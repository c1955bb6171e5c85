//! The kinds of field that a row may have, and the Rust types in which views hand them out.

use super::{Arity, AttrConstraint, TypeConstraint};
use crate::{AffineMap, Attr, Type};

/// How many operands, results, regions or successors a field holds.
pub trait Count {
    const ARITY: Arity;
    type Of<'a, T: 'a + Copy>;

    fn get<T: Copy>(items: &[T]) -> Self::Of<'_, T>;
    fn items<'s, 'a: 's, T: 'a + Copy>(field: &'s Self::Of<'a, T>) -> &'s [T];
}

pub struct One;
pub struct Optional;
pub struct Many;

impl Count for One {
    const ARITY: Arity = Arity::One;
    type Of<'a, T: 'a + Copy> = T;

    fn get<T: Copy>(items: &[T]) -> T {
        items[0]
    }

    fn items<'s, 'a: 's, T: 'a + Copy>(field: &'s T) -> &'s [T] {
        std::slice::from_ref(field)
    }
}

impl Count for Optional {
    const ARITY: Arity = Arity::Optional;
    type Of<'a, T: 'a + Copy> = Option<T>;

    fn get<T: Copy>(items: &[T]) -> Option<T> {
        items.first().copied()
    }

    fn items<'s, 'a: 's, T: 'a + Copy>(field: &'s Option<T>) -> &'s [T] {
        field.as_slice()
    }
}

impl Count for Many {
    const ARITY: Arity = Arity::Many;
    type Of<'a, T: 'a + Copy> = &'a [T];

    fn get<T: Copy>(items: &[T]) -> &[T] {
        items
    }

    fn items<'s, 'a: 's, T: 'a + Copy>(field: &'s &'a [T]) -> &'s [T] {
        field
    }
}

/// A kind of attribute, with the Rust types that stand for it.
pub trait AttrType {
    const CONSTRAINT: AttrConstraint;
    type In<'a>;
    type Out;

    fn encode(value: Self::In<'_>) -> Attr;
    /// `None` if `attr` is of another kind.
    fn decode(attr: Attr) -> Option<Self::Out>;
}

macro_rules! attr_types {
    ($($name:ident, $description:literal: $in:ty => $encode:expr, $out:ty => $decode:expr;)*) => {$(
        #[doc = $description]
        pub struct $name;

        impl AttrType for $name {
            const CONSTRAINT: AttrConstraint = AttrConstraint {
                description: $description,
                accepts: |attr| Self::decode(attr).is_some(),
            };
            type In<'a> = $in;
            type Out = $out;

            fn encode(value: Self::In<'_>) -> Attr {
                ($encode)(value)
            }

            fn decode(attr: Attr) -> Option<$out> {
                ($decode)(attr)
            }
        }
    )*};
}

attr_types! {
    AnyAttr, "an attribute": Attr => |attr| attr, Attr => Some;
    Unit, "a unit attribute": () => |()| Attr::unit(), () => |a| (a == Attr::unit()).then_some(());
    Bool, "a boolean": bool => Attr::bool, bool => Attr::as_bool;
    I64, "a 64-bit integer": i64 => Attr::i64, i64 => Attr::as_int;
    Str, "a string": &'a str => Attr::string, &'static str => Attr::as_str;
    Symbol, "a symbol reference": &'a str => Attr::symbol, &'static str => Attr::as_symbol;
    TypeAttr, "a type": Type => Attr::of_type, Type => Attr::as_type;
    Map, "an affine map": AffineMap => Attr::map, AffineMap => Attr::as_map;
    I64Array, "an `array<i64>`": &'a [i64] => Attr::i64_array, &'static [i64] => Attr::as_dense_array;
}

pub const ANY: TypeConstraint =
    TypeConstraint { description: "any type", accepts: |_| true, only: None };
pub const INDEX: TypeConstraint =
    TypeConstraint { description: "an index", accepts: Type::is_index, only: Some(Type::index) };
