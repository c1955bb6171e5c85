//! MLIR's text form, in both directions.
//!
//! An op's custom syntax is its row's format string, which `format` compiles and which
//! `parse::formatted` and `print::formatted` walk. The ops that no format describes have a
//! [`Custom`] pair of functions beside their rows.

mod decimal;
pub(crate) mod directives;
pub(crate) mod format;
mod parse;
mod print;
mod scanner;

pub(crate) use parse::{Argument, Draft, Parser, Variables};
pub use parse::{
    ParseOptions, parse, parse_abridged, parse_aliased_type, parse_attr, parse_attr_with,
    parse_part, parse_type, survey_types,
};
pub use print::{PrintOptions, print, print_attr, print_to, quoted, value_name};
pub(crate) use print::{Printer, RegionStyle};
pub(crate) use scanner::{Parsed, fail};

use crate::define::Spelling;
use crate::{NewOp, Op, OpKind};
use format::{Element, Field};

/// The syntax of an op, as code. It starts after the op's name.
pub struct Custom {
    pub(crate) parse: fn(&mut Parser, &mut NewOp) -> Parsed,
    pub(crate) print: fn(&mut Printer, Op),
}

/// The format of one kind of op, ready to be walked.
pub(crate) struct Format {
    elements: Vec<Element>,
    /// The attributes that have a place of their own, and so stay out of the dictionary.
    placed: Vec<&'static str>,
}

impl Format {
    pub(crate) fn of(kind: OpKind) -> Self {
        let resolve = |name: &str| {
            let field = kind.field(name).unwrap_or_else(|| panic!("{kind:?} has no field {name}"));
            (
                field,
                matches!(field, Field::Attr(slot) if matches!(kind.attrs[slot].constraint.spelling, Spelling::Flag)),
            )
        };
        let elements = format::compile(kind.hooks.format.unwrap_or_default(), &resolve);
        let mut fields = Vec::new();
        elements.iter().for_each(|element| element.collect_fields(&mut fields));
        let name =
            |field| if let Field::Attr(slot) = field { Some(kind.attrs[slot].name) } else { None };
        Self { elements, placed: fields.into_iter().filter_map(name).collect() }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_op_has_exactly_one_custom_syntax() {
        let has_syntax = |kind: &crate::OpKind| !kind.traits.contains(&crate::Trait::GenericSyntax);
        for kind in crate::dialects::all_ops().filter(has_syntax) {
            assert_ne!(kind.hooks.format.is_some(), kind.hooks.custom.is_some(), "{kind:?}");
            assert_eq!(
                super::Format::of(kind).elements.is_empty(),
                kind.hooks.custom.is_some(),
                "{kind:?}"
            );
        }
    }
}
