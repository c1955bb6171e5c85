//! The kinds of field that a row may have, and the Rust types in which views hand them out.

use super::Arity;
pub use super::attr_types::*;
pub use super::type_constraints::*;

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
