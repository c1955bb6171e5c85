//! Enums as attributes, and the macros that declare them.

use crate::{Attr, AttrKind, Type};

/// How an enum is spelled as an attribute.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum EnumStorage {
    /// As an integer of this width, like the predicate of `arith.cmpi`.
    Integer(u32),
    /// As `#name<case>`.
    Named(&'static str),
    /// As `#dialect<name case>`.
    Bare(&'static str, &'static str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EnumDef {
    pub storage: EnumStorage,
    pub cases: &'static [(&'static str, u64)],
    /// What goes between cases, if a value is a union of them.
    pub separator: Option<&'static str>,
}

impl std::hash::Hash for EnumDef {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.storage.hash(state);
    }
}

impl EnumDef {
    pub fn attr(&'static self, value: u64) -> Attr {
        match self.storage {
            EnumStorage::Integer(bits) => Attr::int(value as i64, Type::int(bits)),
            _ => Attr::new(AttrKind::Enum { def: self, value }),
        }
    }

    /// The number that `attr` holds, if it is stored as this enum is.
    pub fn value_of(&self, attr: Attr) -> Option<u64> {
        match *attr.kind() {
            AttrKind::Enum { def, value } if def.storage == self.storage => Some(value),
            AttrKind::Int { value, ty }
                if Some(self.storage) == ty.bits().map(EnumStorage::Integer) =>
            {
                value.try_into().ok().filter(|_| ty.is_int())
            }
            _ => None,
        }
    }

    pub fn case(&self, name: &str) -> Option<u64> {
        self.cases.iter().find(|case| case.0 == name).map(|case| case.1)
    }

    /// The names that make up `value`: one, unless it is a union that has none of its own.
    pub fn names(&self, value: u64) -> impl Iterator<Item = &'static str> {
        let exact = self.cases.iter().any(|case| case.1 == value);
        let is_part =
            move |bits: u64| if exact { bits == value } else { bits != 0 && value & bits == bits };
        self.cases.iter().filter(move |case| is_part(case.1)).map(|case| case.0)
    }
}

/// Makes a type with `DEF`, `from_number` and `number` a kind of attribute.
macro_rules! enum_attr_type {
    ($name:ident) => {
        impl AttrType for $name {
            const CONSTRAINT: $crate::define::AttrConstraint = $crate::define::AttrConstraint {
                description: concat!("a case of ", stringify!($name)),
                accepts: |attr| Self::decode(attr).is_some(),
                spelling: $crate::define::Spelling::Case(Self::DEF),
                is_stored: false,
            };
            type In<'a> = Self;
            type Out = Self;

            fn encode(value: Self) -> $crate::Attr {
                Self::DEF.attr(value.number())
            }

            fn decode(attr: $crate::Attr) -> Option<Self> {
                Self::from_number(Self::DEF.value_of(attr)?)
            }
        }
    };
}

macro_rules! enums {
    ($($(#[$doc:meta])* $name:ident: $storage:ident $spelling:tt { $($case:ident $text:literal = $number:literal),* $(,)? })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $name {
            $($case = $number),*
        }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$case),*];
            pub const DEF: &$crate::EnumDef = &$crate::EnumDef {
                storage: $crate::EnumStorage::$storage $spelling,
                cases: &[$(($text, $number)),*],
                separator: None,
            };

            /// The spelling in MLIR.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$case => $text),*
                }
            }

            pub fn from_name(name: &str) -> Option<Self> {
                Self::from_number(Self::DEF.case(name)?)
            }

            pub fn number(self) -> u64 {
                self as u64
            }

            pub fn from_number(number: u64) -> Option<Self> {
                match number {
                    $($number => Some(Self::$case),)*
                    _ => None,
                }
            }
        }

        enum_attr_type!($name);
    )*};
}

macro_rules! flag_sets {
    ($($(#[$doc:meta])* $name:ident: $attr:literal, $separator:literal { $($case:ident $text:literal = $bits:literal),* $(,)? })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        pub struct $name(pub u64);

        impl $name {
            $(pub const $case: Self = Self($bits);)*
            pub const DEF: &$crate::EnumDef = &$crate::EnumDef {
                storage: $crate::EnumStorage::Named($attr),
                cases: &[$(($text, $bits)),*],
                separator: Some($separator),
            };

            pub fn contains(self, flags: Self) -> bool {
                self.0 & flags.0 == flags.0
            }

            pub fn number(self) -> u64 {
                self.0
            }

            pub fn from_number(number: u64) -> Option<Self> {
                Some(Self(number))
            }
        }

        enum_attr_type!($name);
    )*};
}
