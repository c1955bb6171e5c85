//! The IR: storage, types, attributes, affine maps, the op table, syntax and verifier.
//!
//! Ops, values, blocks and regions are `u32` ids into one [`Ir`]. Types, attributes and affine
//! maps are interned outside it, so they are `Copy`, need no context, and cloning an `Ir` copies
//! a few flat vectors. Every edit goes through a [`Rewriter`].

#[macro_use]
mod intern;
pub mod conventions;
#[macro_use]
pub mod define;
#[macro_use]
mod enums;
#[macro_use]
mod verify;

mod abridged;
pub mod affine;
mod attr;
mod clone;
mod dense;
mod diagnostic;
pub mod dialects;
mod fingerprint;
mod generic;
pub mod interfaces;
pub mod limits;
mod location;
mod misspelt;
mod mixed;
pub mod newer;
mod packed;
mod patterns;
mod rewriter;
mod source;
mod storage;
mod suggest;
mod syntax;
mod types;
mod walk;
mod wide_floats;

pub use abridged::Abridged;
pub use affine::{AffineExpr, AffineMap};
pub use attr::{Attr, AttrKind, wrap_int};
pub use bytes::Bytes;
pub use clone::Mapping;
pub use define::{OpDef, OpKind, Trait, View};
pub use dense::Dense;
pub use diagnostic::{Diagnostic, Severity};
pub use enums::{EnumDef, EnumStorage};
pub use fingerprint::Fingerprint;
pub use generic::{Entries, SEGMENT_SIZES};
pub use intern::intern_str;
pub use location::{LineColumn, Location, Locator};
pub use misspelt::misspelt_attributes;
pub use mixed::Mixed;
pub use patterns::{Pattern, Rewritten, Unfinished, apply_patterns, is_dead};
pub use rewriter::{InsertPoint, NewOp, Rewriter};
pub use source::{Loc, Source, Sources};
pub use storage::{Block, Erasure, Ir, Op, Region, Use, Value, ValueDef};
pub use suggest::nearest_name;
pub use syntax::{
    ParseOptions, PrintOptions, parse, parse_abridged, parse_aliased_type, parse_attr,
    parse_attr_with, parse_part, parse_type, print, print_attr, print_to, quoted, survey_types,
    value_name,
};
pub use types::{DYNAMIC, FloatKind, Signedness, Type, TypeKind};
pub use verify::{verify, verify_fields};
