//! The kinds of attribute that a row may have, with the Rust types that stand for them.

use super::{AttrConstraint, Spelling};
use crate::affine::IntegerSet;
use crate::{AffineMap, Attr, AttrKind, Type};

pub trait AttrType {
    const CONSTRAINT: AttrConstraint;
    type In<'a>;
    type Out;

    fn encode(value: Self::In<'_>) -> Attr;
    /// `None` if `attr` is of another kind.
    fn decode(attr: Attr) -> Option<Self::Out>;
}

/// A `T` that the generic form shows even at its default.
pub struct Stored<T>(T);

impl<T: AttrType> AttrType for Stored<T> {
    const CONSTRAINT: AttrConstraint = AttrConstraint { is_stored: true, ..T::CONSTRAINT };
    type In<'a> = T::In<'a>;
    type Out = T::Out;

    fn encode(value: Self::In<'_>) -> Attr {
        T::encode(value)
    }

    fn decode(attr: Attr) -> Option<T::Out> {
        T::decode(attr)
    }
}

macro_rules! attr_types {
    ($($name:ident $([$spelling:expr])?, $description:literal: $in:ty => $encode:expr, $out:ty => $decode:expr;)*) => {$(
        #[doc = $description]
        pub struct $name;

        impl AttrType for $name {
            const CONSTRAINT: $crate::define::AttrConstraint = $crate::define::AttrConstraint {
                description: $description,
                accepts: |attr| Self::decode(attr).is_some(),
                spelling: [$($spelling,)? $crate::define::Spelling::Full][0],
                is_stored: false,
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

/// Decodes an array whose items are all of one kind.
pub fn list<T>(attr: Attr, item: impl Fn(Attr) -> Option<T>) -> Option<Vec<T>> {
    attr.as_array()?.iter().copied().map(item).collect()
}

fn array_of<T: Copy>(items: &[T], item: impl Fn(T) -> Attr) -> Attr {
    Attr::array(items.iter().copied().map(item))
}

fn int(attr: Attr, bits: u32) -> Option<i64> {
    attr.as_int()
        .filter(|_| attr.ty().is_some_and(|ty| ty.is_signless_int() && ty.bits() == Some(bits)))
}

fn dense_array(attr: Attr, bits: u32) -> Option<&'static [i64]> {
    let AttrKind::DenseArray { element, values } = attr.kind() else { return None };
    (element.is_int() && element.bits() == Some(bits)).then_some(values)
}

fn dense_array_of(bits: u32, values: impl IntoIterator<Item = i64>) -> Attr {
    Attr::new(AttrKind::DenseArray {
        element: Type::int(bits),
        values: values.into_iter().collect(),
    })
}

/// The most elements that a list written as `dense<...>` may have, since a splat is expanded.
const MAX_INT_ELEMENTS: i64 = 1 << 20;

fn int_elements(attr: Attr) -> Option<Vec<i64>> {
    let dense = attr.as_dense()?;
    let count = dense.ty().element_count().filter(|&count| count <= MAX_INT_ELEMENTS)?;
    (0..count as usize).map(|at| dense.get(at)?.as_int()).collect()
}

const AS_I64: Spelling = Spelling::Integer(|| Type::int(64));

attr_types! {
    AnyAttr, "an attribute": Attr => |attr| attr, Attr => Some;
    TypedAttr, "an attribute with a type": Attr => |attr| attr, Attr => |a: Attr| a.ty().map(|_| a);
    Unit [Spelling::Flag], "a unit attribute":
        () => |()| Attr::unit(), () => |a: Attr| matches!(a.kind(), AttrKind::Unit).then_some(());
    Bool, "a boolean": bool => Attr::bool, bool => Attr::as_bool;
    I16 [Spelling::Integer(|| Type::int(16))], "a 16-bit integer":
        i64 => |value| Attr::int(value, Type::int(16)), i64 => |attr| int(attr, 16);
    I32 [Spelling::Integer(|| Type::int(32))], "a 32-bit integer":
        i64 => |value| Attr::int(value, Type::int(32)), i64 => |attr| int(attr, 32);
    I64 [AS_I64], "a 64-bit integer": i64 => Attr::i64, i64 => |attr| int(attr, 64);
    NonNegative [AS_I64], "a 64-bit integer that is not negative":
        i64 => Attr::i64, i64 => |attr| int(attr, 64).filter(|&value| value >= 0);
    Positive [AS_I64], "a positive 64-bit integer":
        i64 => Attr::i64, i64 => |attr| int(attr, 64).filter(|&value| value > 0);
    Alignment [AS_I64], "a 64-bit integer that is a power of two":
        i64 => Attr::i64, i64 => |attr| int(attr, 64).filter(|&value| value > 0 && value.count_ones() == 1);
    F64 [Spelling::Integer(Type::f64)], "a 64-bit float":
        f64 => |value| Attr::float(value, Type::f64()), f64 => |attr: Attr| attr.as_float().filter(|_| attr.ty() == Some(Type::f64()));
    IndexAttr [Spelling::Integer(Type::index)], "an index":
        i64 => Attr::index, i64 => |attr: Attr| attr.as_int().filter(|_| attr.ty().is_some_and(Type::is_index));
    Str, "a string": &'a str => Attr::string, &'static str => Attr::as_str;
    SymbolName [Spelling::SymbolName], "a string": &'a str => Attr::string, &'static str => Attr::as_str;
    Symbol, "a symbol reference": &'a str => Attr::symbol, &'static str => Attr::as_symbol;
    TypeAttr, "a type": Type => Attr::of_type, Type => Attr::as_type;
    FunctionType, "a function type":
        Type => Attr::of_type, Type => |attr: Attr| attr.as_type().filter(|ty| ty.signature().is_some());
    Map, "an affine map": AffineMap => Attr::map, AffineMap => Attr::as_map;
    Set, "an integer set":
        IntegerSet => |set| Attr::new(AttrKind::Set(set)), &'static IntegerSet => Attr::as_set;
    Dict, "a dictionary":
        &'a [(&'static str, Attr)] => |entries: &[_]| Attr::dict(entries.to_vec()),
        &'static [(&'static str, Attr)] => Attr::as_dict;

    I64Array [Spelling::List(64)], "an `array<i64>`":
        &'a [i64] => Attr::i64_array, &'static [i64] => |attr| dense_array(attr, 64);
    I32Array [Spelling::List(32)], "an `array<i32>`":
        &'a [i64] => |values: &[i64]| dense_array_of(32, values.iter().copied()),
        &'static [i64] => |attr| dense_array(attr, 32);
    BoolArray [Spelling::List(1)], "an `array<i1>`":
        &'a [bool] => |values: &[bool]| dense_array_of(1, values.iter().map(|&on| on.into())),
        Vec<bool> => |attr| Some(dense_array(attr, 1)?.iter().map(|&value| value != 0).collect());
    IntElements, "dense integer elements":
        &'a [i64] => |values: &[i64]| {
            let scalars: Vec<_> = values.iter().map(|&value| Attr::i64(value)).collect();
            Attr::dense(&scalars, Type::tensor(&[values.len() as i64], Type::int(64)))
        },
        Vec<i64> => int_elements;

    AttrList, "an array": &'a [Attr] => |all| array_of(all, |attr| attr), &'static [Attr] => Attr::as_array;
    DictList, "an array of dictionaries":
        &'a [Attr] => |all| array_of(all, |attr| attr),
        &'static [Attr] => |attr: Attr| attr.as_array().filter(|all| all.iter().all(|one| one.as_dict().is_some()));
    IntList, "an array of 64-bit integers":
        &'a [i64] => |all| array_of(all, Attr::i64), Vec<i64> => |attr| list(attr, I64::decode);
    IntLists, "an array of arrays of 64-bit integers":
        &'a [Vec<i64>] => |all: &[Vec<i64>]| Attr::array(all.iter().map(|one| IntList::encode(one))),
        Vec<Vec<i64>> => |attr| list(attr, IntList::decode);
    Reassociation, "an array of arrays of dimensions":
        &'a [Vec<usize>] => |all: &[Vec<usize>]| {
            Attr::array(all.iter().map(|group| array_of(group, |dim| Attr::i64(dim as i64))))
        },
        Vec<Vec<usize>> => |attr| list(attr, |group| list(group, |dim| int(dim, 64)?.try_into().ok()));
    BoolList, "an array of booleans":
        &'a [bool] => |all| array_of(all, Attr::bool), Vec<bool> => |attr| list(attr, Attr::as_bool);
    StrList, "an array of strings":
        &'a [&'a str] => |all| array_of(all, Attr::string), Vec<&'static str> => |attr| list(attr, Attr::as_str);
    StrLists, "an array of arrays of strings":
        &'a [Vec<&'a str>] => |all: &[Vec<&str>]| Attr::array(all.iter().map(|one| StrList::encode(one))),
        Vec<Vec<&'static str>> => |attr| list(attr, StrList::decode);
    SymbolList, "an array of symbol references":
        &'a [&'a str] => |all| array_of(all, Attr::symbol), Vec<&'static str> => |attr| list(attr, Attr::as_symbol);
    TypeList, "an array of types":
        &'a [Type] => |all| array_of(all, Attr::of_type), Vec<Type> => |attr| list(attr, Attr::as_type);
    MapList, "an array of affine maps":
        &'a [AffineMap] => |all| array_of(all, Attr::map), Vec<AffineMap> => |attr| list(attr, Attr::as_map);
}
