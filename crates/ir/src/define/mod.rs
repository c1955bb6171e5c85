//! The op table: what one row says, and the `ops!` macro that writes rows.
//!
//! A row is data. The parser, printer and verifier exist once and read it.

pub mod fields;
#[macro_use]
mod macros;

use crate::{Attr, Diagnostic, Ir, Op, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arity {
    One,
    Optional,
    Many,
}

pub struct TypeConstraint {
    /// Completes "must be ...".
    pub description: &'static str,
    pub accepts: fn(Type) -> bool,
    /// The only type that is accepted, which the syntax then need not spell.
    pub only: Option<fn() -> Type>,
}

/// A named group of operands or results.
pub struct ValueField {
    pub name: &'static str,
    pub arity: Arity,
    pub constraint: &'static TypeConstraint,
}

pub struct AttrConstraint {
    /// Completes "must be ...".
    pub description: &'static str,
    pub accepts: fn(Attr) -> bool,
}

pub enum Presence {
    Required,
    Defaulted(fn() -> Attr),
    Optional,
}

pub struct AttrField {
    /// The name in MLIR's syntax.
    pub name: &'static str,
    pub presence: Presence,
    pub constraint: &'static AttrConstraint,
}

impl AttrField {
    pub fn default(&self) -> Option<Attr> {
        if let Presence::Defaulted(default) = self.presence { Some(default()) } else { None }
    }
}

/// A named group of regions or successors.
pub struct Field {
    pub name: &'static str,
    pub arity: Arity,
}

/// A fact about all ops of a kind. An op with no trait about effects may do anything.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trait {
    /// Touches no memory.
    Pure,
    /// Touches only the memory of its memref operands.
    PureOnTensors,
    /// Only reads memory.
    ReadsMemory,
    /// Only allocates its result.
    Allocates,
    /// Has the effects of the ops in its regions, and no others.
    RecursiveEffects,
    Terminator,
    IsolatedFromAbove,
    Commutative,
    /// Works on scalars, and on each element of vectors and tensors.
    Elementwise,
}

/// What a row says beyond its fields.
pub struct Hooks {
    /// The custom syntax, in MLIR's declarative format language.
    pub format: Option<&'static str>,
    /// Checks what the fields and traits cannot say.
    pub verify: Option<Verify>,
}

pub type Verify = fn(&Ir, Op) -> Result<(), Diagnostic>;

impl Hooks {
    pub const NONE: Self = Self { format: None, verify: None };
}

pub struct OpDef {
    pub name: &'static str,
    pub doc: &'static str,
    pub operands: &'static [ValueField],
    pub attrs: &'static [AttrField],
    pub results: &'static [ValueField],
    pub regions: &'static [Field],
    pub successors: &'static [Field],
    pub traits: &'static [Trait],
    pub hooks: Hooks,
}

impl OpDef {
    pub fn dialect(&self) -> &'static str {
        self.name.split('.').next().unwrap_or_default()
    }

    pub fn attr_slot(&self, name: &str) -> Option<usize> {
        self.attrs.iter().position(|field| field.name == name)
    }

    /// Whether the lengths of the operand groups are stored, since several vary.
    pub fn has_segments(&self) -> bool {
        self.operands.iter().filter(|field| field.arity != Arity::One).count() > 1
    }
}

/// A row of the op table, compared by address.
#[derive(Clone, Copy)]
pub struct OpKind(pub &'static OpDef);

impl std::ops::Deref for OpKind {
    type Target = OpDef;

    #[inline]
    fn deref(&self) -> &OpDef {
        self.0
    }
}

impl PartialEq for OpKind {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for OpKind {}

impl std::hash::Hash for OpKind {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        std::ptr::hash(self.0, state);
    }
}

impl std::fmt::Debug for OpKind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name)
    }
}

/// An op that is known to be of one kind. `Ir::view` makes one, and `.0` is the op.
pub trait View: Copy {
    const KIND: OpKind;

    fn wrap(op: Op) -> Self;
}
