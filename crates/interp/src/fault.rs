//! Why a run stopped. The innermost op that was running gives the place.

use tilewright_ir::{Diagnostic, Ir, Loc, Op};

pub(crate) type Result<T> = std::result::Result<T, Fault>;

/// Boxed, since nearly every function here returns a `Result`.
#[derive(Clone, Debug)]
pub(crate) struct Fault(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    message: String,
    op: Option<Op>,
    note: Option<(Op, &'static str)>,
}

macro_rules! fault {
    ($($message:tt)*) => { $crate::fault::Fault::new(format!($($message)*)) };
}
pub(crate) use fault;

impl Fault {
    pub fn new(message: String) -> Self {
        Self(Box::new(Details { message, op: None, note: None }))
    }

    /// Blames `op`, unless one within it has been blamed.
    pub fn at(mut self, op: Op) -> Self {
        self.0.op.get_or_insert(op);
        self
    }

    pub fn note(mut self, op: Op, note: &'static str) -> Self {
        self.0.note = Some((op, note));
        self
    }

    pub fn describe(self, ir: &Ir) -> Diagnostic {
        let Details { message, op, note } = *self.0;
        let mut error = Diagnostic::error(op.map_or(Loc::UNKNOWN, |op| ir.loc(op)), message);
        error.notes.extend(note.map(|(op, note)| (ir.loc(op), note.to_owned())));
        error
    }
}

impl From<tilewright_runtime::Error> for Fault {
    fn from(error: tilewright_runtime::Error) -> Self {
        Self::new(error.to_string())
    }
}
