//! An index that is either a constant or a value, as in the offsets and sizes of a slice.

use crate::{DYNAMIC, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mixed {
    Const(i64),
    Value(Value),
}

impl Mixed {
    pub fn as_const(self) -> Option<i64> {
        if let Self::Const(constant) = self { Some(constant) } else { None }
    }

    pub fn as_value(self) -> Option<Value> {
        if let Self::Value(value) = self { Some(value) } else { None }
    }

    /// Fills each [`DYNAMIC`] entry of `statics` with the next of `values`.
    pub fn join(statics: &[i64], values: &[Value]) -> Vec<Mixed> {
        let mut values = values.iter();
        let entry = |&constant| match (constant == DYNAMIC).then(|| values.next()).flatten() {
            Some(&value) => Self::Value(value),
            None => Self::Const(constant),
        };
        statics.iter().map(entry).collect()
    }

    /// The inverse of [`Mixed::join`].
    pub fn split(list: &[Mixed]) -> (Vec<i64>, Vec<Value>) {
        let statics = list.iter().map(|entry| entry.as_const().unwrap_or(DYNAMIC));
        (statics.collect(), list.iter().filter_map(|entry| entry.as_value()).collect())
    }
}

impl From<i64> for Mixed {
    fn from(constant: i64) -> Self {
        Self::Const(constant)
    }
}

impl From<Value> for Mixed {
    fn from(value: Value) -> Self {
        Self::Value(value)
    }
}
