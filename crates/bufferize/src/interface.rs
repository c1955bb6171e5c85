//! What bufferization asks of an op. The analysis and the rewrite know ops only through this.
//!
//! To make an op bufferizable, write a [`Rule`] for it in `ops` and list it in `ops::rule_of`.

use rustc_hash::FxHashMap;
use tilewright_ir::{Diagnostic, Ir, Mixed, Op, Use, Value};

use super::Options;
use super::convert::Converter;

#[derive(Clone, Copy)]
pub(super) struct Rule {
    /// What the op does with one of its tensor operands.
    pub access: fn(&Query, Use) -> Access,
    /// What a tensor result, or an argument of one of its blocks, starts out as.
    pub contents: fn(&Query, Value) -> Contents,
    /// Whether it goes through these two operands in step, reading each element before it writes it.
    pub in_step: fn(&Ir, Use, Use) -> bool,
    /// Replaces the op by ops on buffers, which also settles the buffer type of each result.
    /// Every operand may be used in place: the copies have been made.
    pub rewrite: fn(&mut Converter, Op) -> Result<(), Diagnostic>,
    /// Whether `rewrite` converts the op's regions itself. Otherwise they are converted first.
    pub converts_regions: bool,
}

impl Rule {
    /// An op that only reads its tensor operands, and whose results are new.
    pub const fn reading(rewrite: fn(&mut Converter, Op) -> Result<(), Diagnostic>) -> Self {
        Self {
            access: |_, _| Access::read(),
            contents: |_, _| Contents::Defined,
            in_step: |_, _, _| false,
            rewrite,
            converts_regions: false,
        }
    }

    pub const fn new(
        access: fn(&Query, Use) -> Access,
        rewrite: fn(&mut Converter, Op) -> Result<(), Diagnostic>,
    ) -> Self {
        Self { access, ..Self::reading(rewrite) }
    }
}

/// What a rule may consult.
#[derive(Clone, Copy)]
pub(super) struct Query<'a> {
    pub ir: &'a Ir,
    pub options: &'a Options,
    /// What is known of the function behind each call. A call within a cycle has no entry.
    pub callees: &'a dyn Fn(Op) -> Option<&'a Summary>,
    /// Whether the contents of a value that is defined later, or further in, are ever needed.
    pub is_read: &'a dyn Fn(Value) -> bool,
}

/// What a function does with its tensors, as its callers see it.
#[derive(Debug, Default)]
pub(super) struct Summary {
    /// By argument position.
    pub arguments: FxHashMap<usize, ArgumentUse>,
    /// The results that a caller must not write: constants, and those that share a buffer.
    pub read_only_results: Vec<usize>,
}

#[derive(Debug, Default)]
pub(super) struct ArgumentUse {
    pub reads: bool,
    pub writes: bool,
    /// The results that may share its buffer, and whether each is exactly that buffer.
    pub results: Vec<(usize, bool)>,
}

/// What happens to an operand's buffer if it is used in place.
#[derive(Clone, Debug, Default)]
pub(super) struct Access {
    pub reads: bool,
    pub writes: bool,
    /// The values that then share the buffer.
    pub aliases: Vec<(Value, Relation)>,
    /// A copy of the operand would change the meaning, so others must give way.
    pub pinned: bool,
    /// The buffer is read for as long as the op's memref results are used.
    pub escapes: bool,
    /// Set for a destination, of which the op replaces one part and keeps the rest.
    pub insertion: Option<Insertion>,
}

impl Access {
    pub fn read() -> Self {
        Self { reads: true, ..Self::default() }
    }

    /// The operand is the destination that becomes `result`.
    pub fn update(result: Value, reads: bool) -> Self {
        Self { reads, writes: true, ..Self::view(result, Relation::Same) }
    }

    /// `result` is another way to see the operand, whose contents the op itself does not touch.
    pub fn view(result: Value, relation: Relation) -> Self {
        Self { aliases: vec![(result, relation)], ..Self::default() }
    }

    pub fn is_view(&self) -> bool {
        !self.reads && !self.writes && self.aliases.len() == 1
    }
}

/// How a value lies in the buffer of the operand that it aliases.
#[derive(Clone, Debug)]
pub(super) enum Relation {
    /// The same elements at the same indices.
    Same,
    /// The same elements in the same order.
    Reshaped,
    Slice(Window),
    /// As `Same` if each pair, of a loop's block argument and what is yielded for it, is.
    Carried(Vec<(Value, Value)>),
    Unknown,
}

/// The offsets, then the sizes, then the strides of a slice.
pub(super) type Window = Vec<Mixed>;

#[derive(Clone, Debug)]
pub(super) struct Insertion {
    /// The operand that is inserted.
    pub source: usize,
    /// `None` for the whole destination.
    pub window: Option<Window>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Contents {
    Defined,
    Undefined,
    /// Defined, in a buffer that must never be written.
    ReadOnly,
}

/// How often, and in what order, the regions of an op run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Repetition {
    /// At most one region runs, once.
    Once,
    Sequential,
    Parallel,
}
