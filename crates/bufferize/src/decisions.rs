//! What the analysis hands to the rewrite.

use super::report::Reason;
use rustc_hash::FxHashMap;
use tilewright_ir::{Use, Value};

/// An operand that cannot be used in place.
#[derive(Clone, Copy, Debug)]
pub(super) struct OutOfPlace {
    pub reason: Reason,
    /// False if a new buffer is enough, since the old contents are undefined or never read.
    pub needs_contents: bool,
    /// The op is a view, so only the part that it shows is copied.
    pub is_view: bool,
}

#[derive(Default)]
pub(super) struct Decisions {
    pub out_of_place: FxHashMap<Use, OutOfPlace>,
    /// For a value that is exactly the buffer of an earlier one, the earliest such.
    pub equivalents: FxHashMap<Value, Value>,
    /// For a value that has the shape of an earlier one, a number that they share.
    pub shapes: FxHashMap<Value, usize>,
}

impl Decisions {
    pub fn first_equivalent(&self, value: Value) -> Value {
        self.equivalents.get(&value).copied().unwrap_or(value)
    }

    pub fn are_equivalent(&self, a: Value, b: Value) -> bool {
        self.first_equivalent(a) == self.first_equivalent(b)
    }

    pub fn have_same_shape(&self, a: Value, b: Value) -> bool {
        self.shapes.get(&a).is_some_and(|shape| self.shapes.get(&b) == Some(shape))
    }
}
