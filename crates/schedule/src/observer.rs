//! Looking on while a script runs.
//!
//! An observer is told of each step that ran no observed steps of its own, so the body of a
//! `foreach` or `include` is seen step by step. What may be undone is not seen: `alternatives`
//! counts as one step, and the steps of a matcher as none.

use crate::handles::{Entity, Handles};
use tilewright_ir::{Ir, Op, Value};

/// Is called after each step. It clones what it wants to keep.
pub type Observer<'a> = &'a mut (dyn FnMut(&Step) + Send);

/// A step that has just run.
pub struct Step<'a> {
    /// The program after the step, and the script too.
    pub ir: &'a Ir,
    /// The root of the payload.
    pub root: Op,
    /// The op of the script.
    pub op: Op,
    pub(crate) handles: &'a Handles,
}

impl Step<'_> {
    /// What an operand or a result of the step lists. The ops of a consumed operand may be erased.
    pub fn entities(&self, handle: Value) -> &[Entity] {
        self.handles.get(handle)
    }
}
