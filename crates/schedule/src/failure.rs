//! How a step fails.

use tilewright_ir::{Diagnostic, Ir, Loc, Op};

pub type Outcome<T = ()> = Result<T, Failure>;

#[derive(Debug)]
pub struct Failure {
    pub diagnostic: Box<Diagnostic>,
    /// A definite failure ends the script. Any other leaves the payload valid, so that
    /// `failures(suppress)`, `alternatives` and the matchers may go on.
    pub is_definite: bool,
    /// Whether the diagnostic points at its step yet.
    is_placed: bool,
}

/// A rewrite's refusal, which points at the payload op, is silenceable.
impl From<Diagnostic> for Failure {
    fn from(refusal: Diagnostic) -> Self {
        Self { diagnostic: Box::new(refusal), is_definite: false, is_placed: false }
    }
}

impl Failure {
    pub fn silenceable(message: impl Into<String>) -> Self {
        Diagnostic::error(Loc::UNKNOWN, message).into()
    }

    pub fn definite(message: impl Into<String>) -> Self {
        Self::silenceable(message).made_definite()
    }

    #[must_use]
    pub fn made_definite(self) -> Self {
        Self { is_definite: true, ..self }
    }

    #[must_use]
    pub fn note(mut self, loc: Loc, message: impl Into<String>) -> Self {
        self.diagnostic.notes.push((loc, message.into()));
        self
    }

    #[must_use]
    pub fn help(mut self, fix: impl Into<String>) -> Self {
        self.diagnostic.help = Some(fix.into());
        self
    }

    /// Points the failure at the innermost step that it passes through.
    pub(crate) fn at_step(mut self, ir: &Ir, step: Op) -> Self {
        if !std::mem::replace(&mut self.is_placed, true) {
            point_at_step(&mut self.diagnostic, ir.loc(step));
        }
        self
    }
}

/// Moves a diagnostic to a step. The payload op that it pointed at becomes its first note.
pub(crate) fn point_at_step(diagnostic: &mut Diagnostic, step: Loc) {
    let payload = std::mem::replace(&mut diagnostic.loc, step);
    if payload != Loc::UNKNOWN && payload != step {
        diagnostic.notes.insert(0, (payload, "when applied to this op".into()));
    }
}
