//! The op table: what one row says, and the `ops!` macro that writes rows.
//!
//! A row is data. The parser, printer and verifier exist once and read it.

#[macro_use]
mod attr_types;
pub mod fields;
#[macro_use]
mod macros;
mod type_constraints;

use crate::interfaces::{StructuredDef, SymbolTables};
use crate::syntax::{Custom, format};
use crate::{Attr, Diagnostic, EnumDef, Ir, NewOp, Op, Type};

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
    pub spelling: Spelling,
    /// Whether the generic form shows the attribute even at its default.
    pub is_stored: bool,
}

/// How a format writes an attribute, given that its kind is known.
#[derive(Clone, Copy)]
pub enum Spelling {
    Full,
    /// A number without its type.
    Integer(fn() -> Type),
    /// A dense array of integers of this width, as `[1, 2]`.
    List(u32),
    /// A string, as `@name`.
    SymbolName,
    /// A case of an enum.
    Case(&'static EnumDef),
    /// Nothing: the keyword before it says that it is set.
    Flag,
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
    /// Is undefined for some operands, so it must not be moved to where it would newly run.
    MayTrap,
    /// Its `value` attribute is its result.
    ConstantLike,
    /// Is not in the table: nothing but its name is known.
    Unregistered,
    /// Has no custom syntax.
    GenericSyntax,

    /// The named operands, results and attributes have one type.
    SameType(&'static [&'static str]),
    SameElement(&'static [&'static str]),
    /// The first has the element type of the second.
    ElementOf(&'static str, &'static str),
    /// The first has the shape of the second, with `i1` elements.
    BoolsLike(&'static str, &'static str),
    /// The first has one value for each dimension of the second.
    Indexes(&'static str, &'static str),
    /// The operand groups are equally long, so the text does not give their lengths.
    EqualGroups,

    InParent(&'static [&'static str]),
    /// Each region has exactly one block.
    OneBlock,
    AtMostOneBlock,
    /// Each block ends with this op, which the custom syntax may leave out.
    EndsWith(&'static str),
    NoTerminator,
    NoRegionArguments,
    /// In its regions a value may be used before its definition.
    GraphRegions,
    DefinesSymbol,
    SymbolTable,
    /// The values directly in its regions may be symbols of affine maps.
    AffineScope,
    /// Frees the stack buffers allocated within it.
    AllocationScope,

    /// A step of a schedule.
    Step,
    /// A step that only inspects the payload.
    Matcher,
    /// A step that invalidates these handles; `interfaces::consumes` has the exceptions.
    Consumes(&'static [&'static str]),
    /// A step that binds the payload's root when it has no operands.
    MayBeTopLevel,
    PatternSet,
    ConversionSet,
    TypeConverter,
}

macro_rules! hooks {
    ($($(#[$doc:meta])* $name:ident: $ty:ty,)*) => {
        /// What a row says beyond its fields and traits.
        pub struct Hooks {
            $($(#[$doc])* pub $name: Option<$ty>,)*
        }

        impl Hooks {
            pub const NONE: Self = Self { $($name: None),* };
        }
    };
}

hooks! {
    /// The custom syntax, in MLIR's declarative format language.
    format: &'static str,
    /// The custom syntax as code, where no format can describe it.
    custom: &'static Custom,
    /// Whether the custom syntax can show this op, for a row that also takes ops that it cannot.
    fits_syntax: fn(&Ir, Op) -> bool,
    /// The result types, where neither the format nor the traits give them.
    infer: Infer,
    /// Checks what the fields and traits cannot say.
    verify: Verify,
    /// Checks the ops that it refers to by name, once all ops are known to be valid themselves.
    verify_references: VerifyReferences,
    /// What makes the op a structured one.
    structured: &'static StructuredDef,
    /// The printed name of the results, in place of a number.
    result_name: &'static str,
    computed_name: ComputeName,
    /// In a structured op's body, the printed name of the inits' arguments. The others are `%in`.
    init_argument_name: &'static str,
    /// The printed names of its regions' blocks and of their arguments, before their numbers.
    block_names: (&'static str, &'static str),
    /// The dialect that the names of the ops directly inside may leave out.
    default_dialect: &'static str,
}

pub type Infer = fn(&Ir, &NewOp) -> Vec<Type>;
pub type Verify = fn(&Ir, Op) -> Result<(), Diagnostic>;
pub type VerifyReferences = fn(&Ir, Op, &mut SymbolTables) -> Result<(), Diagnostic>;
pub type ComputeName = fn(&Ir, Op) -> Option<String>;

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

    /// The field that MLIR calls `name`.
    pub(crate) fn field(&self, name: &str) -> Option<format::Field> {
        let among = |fields: &[ValueField]| fields.iter().position(|field| field.name == name);
        let among_others = |fields: &[Field]| fields.iter().position(|field| field.name == name);
        (among(self.operands).map(format::Field::Operand))
            .or_else(|| among(self.results).map(format::Field::Result))
            .or_else(|| self.attr_slot(name).map(format::Field::Attr))
            .or_else(|| among_others(self.regions).map(format::Field::Region))
            .or_else(|| among_others(self.successors).map(format::Field::Successor))
    }

    /// The type of the result field `at`, where its constraint or a trait gives it. `type_of` has
    /// the types of the other fields, by name.
    pub fn implied_type(&self, at: usize, type_of: impl Fn(&str) -> Option<Type>) -> Option<Type> {
        let field = &self.results[at];
        let by_trait = |fact: &Trait| match *fact {
            Trait::SameType(names) if names.contains(&field.name) => {
                names.iter().find_map(|name| type_of(name))
            }
            Trait::ElementOf(name, of) if name == field.name => Some(type_of(of)?.element()),
            Trait::BoolsLike(name, like) if name == field.name => {
                Some(type_of(like)?.with_element(Type::bool()))
            }
            _ => None,
        };
        field.constraint.only.map(|only| only()).or_else(|| self.traits.iter().find_map(by_trait))
    }

    /// The op that ends each of its blocks, if it is always the same.
    pub fn terminator(&self) -> Option<OpKind> {
        self.traits.iter().find_map(|fact| {
            if let Trait::EndsWith(name) = fact { crate::dialects::op_named(name) } else { None }
        })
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
