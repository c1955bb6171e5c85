//! Writes an op by its format.

use super::{Printer, RegionStyle};
use crate::define::Arity;
use crate::syntax::Format;
use crate::syntax::format::{Element, Field};
use crate::{Attr, Op, Region, Value};
use std::rc::Rc;

impl<'a> Printer<'a> {
    pub(super) fn formatted(&mut self, op: Op) {
        let kind = self.ir.kind(op);
        let format = self.formats.entry(kind).or_insert_with(|| Rc::new(Format::of(kind))).clone();
        self.format_elements(op, &format.elements, &format);
    }

    fn format_elements(&mut self, op: Op, elements: &[Element], format: &Format) -> &mut Self {
        let ir = self.ir;
        for element in elements {
            match *element {
                Element::Literal(token) => self.put(token),
                Element::Blank => self.put(" "),
                Element::Newline => self.newline(),
                Element::Field(field) => self.field(op, field),
                Element::Type(field) => self.types_of(ir.field_values(op, field)),
                Element::FunctionType(inputs, results) => self.signature(
                    &ir.types(ir.field_values(op, inputs)),
                    &ir.types(ir.field_values(op, results)),
                ),
                Element::AttrDict { keyword } => {
                    let mut entries = self.other_attrs(op, &format.placed);
                    entries.retain(|&(name, value)| !self.is_default(op, name, value));
                    self.clauses(op, &mut entries);
                    self.optional_dict(if keyword { " attributes " } else { " " }, &entries)
                }
                Element::Custom(directive, ref fields) => {
                    (directive.print)(self, op, fields);
                    &mut *self
                }
                Element::Optional { ref then, ref anchor, ref otherwise } => {
                    let is_present = anchor.iter().any(|&field| self.is_present(op, field));
                    self.format_elements(op, if is_present { then } else { otherwise }, format)
                }
                Element::Unordered(ref groups) => self.format_elements(op, groups, format),
            };
        }
        self
    }

    fn is_default(&self, op: Op, name: &str, value: Attr) -> bool {
        let kind = self.ir.kind(op);
        kind.attr_slot(name).is_some_and(|slot| kind.attrs[slot].default() == Some(value))
    }

    fn is_present(&self, op: Op, field: Field) -> bool {
        match field {
            Field::Attr(slot) => self.ir.properties(op)[slot]
                .is_some_and(|value| self.ir.kind(op).attrs[slot].default() != Some(value)),
            Field::Region(_) => self
                .field_regions(op, field)
                .iter()
                .any(|&region| !self.ir.blocks(region).is_empty()),
            _ => !self.ir.field_values(op, field).is_empty(),
        }
    }

    /// The attribute of a field, or its default.
    pub fn field_attr(&self, op: Op, field: Field) -> Option<Attr> {
        let Field::Attr(slot) = field else { return None };
        self.ir.properties(op)[slot].or_else(|| self.ir.kind(op).attrs[slot].default())
    }

    pub fn field_regions(&self, op: Op, field: Field) -> &'a [Region] {
        match (field, self.ir.regions(op)) {
            (Field::Region(at), all) if self.ir.kind(op).regions[at].arity == Arity::One => {
                &all[at..=at]
            }
            (Field::Region(at), all) => &all[at..],
            (_, all) => all,
        }
    }

    fn field(&mut self, op: Op, field: Field) -> &mut Self {
        let ir = self.ir;
        match field {
            Field::Attr(slot) => match self.field_attr(op, field) {
                Some(attr) => self.spelled(attr, ir.kind(op).attrs[slot].constraint.spelling),
                None => self,
            },
            Field::Successor(at) => self.block_name(ir.successors(op)[at]),
            Field::Region(_) | Field::Regions => {
                self.each(self.field_regions(op, field), |p, &region| {
                    let says_something = |last| {
                        !ir.operands(last).is_empty() || !ir.discardable_attrs(last).is_empty()
                    };
                    let last = ir.entry_block(region).and_then(|block| ir.last_op(block));
                    p.region(
                        region,
                        RegionStyle {
                            label: true,
                            terminator: ir.kind(op).terminator().is_none()
                                || last.is_some_and(says_something),
                        },
                    )
                })
            }
            _ => self.values(ir.field_values(op, field)),
        }
    }
}

impl crate::Ir {
    /// The operands or results of a field, and nothing for other fields.
    pub(crate) fn field_values(&self, op: Op, field: Field) -> &[Value] {
        match field {
            Field::Operand(group) => self.operand_group(op, group),
            Field::Result(group) => self.result_group(op, group),
            Field::Operands => self.operands(op),
            Field::Results => self.results(op),
            _ => &[],
        }
    }
}
