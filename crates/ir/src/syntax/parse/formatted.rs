//! Reads an op by its format.

use super::{Parsed, Parser, fail};
use crate::define::Arity;
use crate::syntax::Format;
use crate::syntax::format::{Element, Field};
use crate::{Attr, NewOp, Region, Type, Value};
use smallvec::{SmallVec, smallvec};
use std::rc::Rc;

/// The fields of an op that is being read. A format gives them in any order.
pub(crate) struct Draft<'n> {
    pub new: &'n mut NewOp,
    operands: SmallVec<[SmallVec<[Value; 4]>; 4]>,
    results: SmallVec<[Option<SmallVec<[Type; 2]>>; 2]>,
    regions: SmallVec<[(usize, Region); 2]>,
}

/// The position of a field among those of its kind. All of a kind together count as the first.
fn position(field: Field) -> usize {
    match field {
        Field::Operand(at)
        | Field::Attr(at)
        | Field::Result(at)
        | Field::Region(at)
        | Field::Successor(at) => at,
        Field::Operands | Field::Results | Field::Regions => 0,
    }
}

impl Draft<'_> {
    pub fn add_operands(&mut self, field: Field, values: impl IntoIterator<Item = Value>) {
        self.operands[position(field)].extend(values);
    }

    pub fn operands_of(&self, field: Field) -> &[Value] {
        &self.operands[position(field)]
    }

    pub fn set_attr(&mut self, field: Field, value: Attr) {
        self.new.properties[position(field)] = Some(value);
    }

    pub fn add_region(&mut self, field: Field, region: Region) {
        self.regions.push((position(field), region));
    }

    /// Takes the types that the text gives, at the offset `at`, for operands or results.
    pub fn set_types(&mut self, p: &mut Parser, at: usize, field: Field, types: &[Type]) -> Parsed {
        match field {
            Field::Operand(group) => return p.check_types(at, &self.operands[group], types),
            Field::Operands => return p.check_types(at, &self.operands.concat(), types),
            Field::Results => self.results.fill(Some(SmallVec::new())),
            _ => {}
        }
        match self.results.get_mut(position(field)) {
            Some(group) => *group = Some(types.into()),
            None if types.is_empty() => {}
            None => return fail(at, format!("'{}' op requires zero results", self.new.kind.name)),
        }
        Ok(())
    }

    fn arity(&self, field: Field) -> Arity {
        let kind = self.new.kind;
        match field {
            Field::Operand(at) => kind.operands[at].arity,
            Field::Result(at) => kind.results[at].arity,
            Field::Region(at) => kind.regions[at].arity,
            _ => Arity::Many,
        }
    }

    fn type_of(&self, p: &Parser, name: &str) -> Option<Type> {
        match self.new.kind.field(name)? {
            Field::Operand(at) => self.operands[at]
                .first()
                .filter(|&&value| !p.is_untyped(value))
                .map(|&value| p.rw.ty(value)),
            Field::Result(at) => self.results[at].as_ref()?.first().copied(),
            field => self.new.properties[position(field)]?.ty(),
        }
    }
}

impl Parser<'_, '_> {
    pub(super) fn formatted(&mut self, new: &mut NewOp) -> Parsed {
        let (at, kind) = (self.at(), new.kind);
        let format = self.formats.entry(kind).or_insert_with(|| Rc::new(Format::of(kind))).clone();
        let (operands, results) =
            (smallvec![SmallVec::new(); kind.operands.len()], smallvec![None; kind.results.len()]);
        let mut draft = Draft { new, operands, results, regions: SmallVec::new() };
        self.elements(&format.elements, &mut draft)?;
        draft.operands.iter().for_each(|group| draft.new.add_group(group));
        draft.regions.sort_by_key(|entry| entry.0);
        draft.new.regions.extend(draft.regions.iter().map(|entry| entry.1));
        if let Some(infer) = kind.hooks.infer {
            draft.new.result_types = infer(&self.rw, draft.new).into();
            return Ok(());
        }
        for (position, field) in kind.results.iter().enumerate() {
            if let Some(types) = &draft.results[position] {
                draft.new.result_types.extend_from_slice(types);
            } else if field.arity == Arity::One {
                let Some(ty) = kind.implied_type(position, |name| draft.type_of(self, name)) else {
                    return fail(
                        at,
                        format!(
                            "cannot tell the type of '{}' of this '{}' op",
                            field.name, kind.name
                        ),
                    );
                };
                draft.new.result_types.push(ty);
            }
        }
        Ok(())
    }

    fn elements(&mut self, elements: &[Element], draft: &mut Draft) -> Parsed {
        elements.iter().try_for_each(|element| self.element_of_format(element, draft))
    }

    fn element_of_format(&mut self, element: &Element, draft: &mut Draft) -> Parsed {
        let at = self.at();
        match *element {
            Element::Blank | Element::Newline => Ok(()),
            Element::Literal(token) => self.expect(token),
            Element::Field(field) => self.field(field, draft),
            Element::Type(field) if draft.arity(field) == Arity::Many => {
                let types = self.types()?;
                draft.set_types(self, at, field, &types)
            }
            Element::Type(field) => {
                let ty = self.ty()?;
                draft.set_types(self, at, field, &[ty])
            }
            Element::FunctionType(inputs, results) => {
                let (input_types, result_types) = self.signature()?;
                draft.set_types(self, at, inputs, &input_types)?;
                draft.set_types(self, at, results, &result_types)
            }
            Element::AttrDict { keyword: true } => self.keyword_attr_dict(draft.new),
            Element::AttrDict { keyword: false } => self.attr_dict(draft.new),
            Element::Custom(directive, ref fields) => (directive.parse)(self, draft, fields),
            Element::Optional { ref then, ref otherwise, .. } => {
                self.elements(if self.sees_start_of(then, draft) { then } else { otherwise }, draft)
            }
            Element::Unordered(ref groups) => {
                let mut left: Vec<_> = groups.iter().collect();
                let is_next = |p: &Self, draft: &Draft, group: &Element| matches!(group, Element::Optional { then, .. } if p.sees_start_of(then, draft));
                while let Some(next) = left.iter().position(|group| is_next(self, draft, group)) {
                    self.element_of_format(left.remove(next), draft)?;
                }
                Ok(())
            }
        }
    }

    fn sees_start_of(&self, group: &[Element], draft: &Draft) -> bool {
        match group.iter().find(|element| !matches!(element, Element::Blank | Element::Newline)) {
            Some(Element::Literal(token)) => self.sees(token),
            Some(Element::Field(Field::Attr(slot))) => {
                self.sees_attr(draft.new.kind.attrs[*slot].constraint)
            }
            // A brace may also open the attribute dictionary, but MLIR reads it as the region.
            Some(Element::Field(Field::Region(_))) => self.sees("{"),
            _ => self.sees("%"),
        }
    }

    fn field(&mut self, field: Field, draft: &mut Draft) -> Parsed {
        let kind = draft.new.kind;
        match (field, draft.arity(field)) {
            (Field::Attr(slot), _) => {
                draft.set_attr(field, self.spelled(kind.attrs[slot].constraint.spelling)?)
            }
            (Field::Successor(_), _) => draft.new.successors.push(self.successor()?),
            (Field::Region(_), Arity::One) => draft.add_region(field, self.body(kind, &[])?),
            (Field::Region(_) | Field::Regions, _) if self.sees("{") => {
                self.separated(|p| {
                    p.body(kind, &[]).map(|region| draft.add_region(field, region))
                })?;
            }
            (Field::Region(_) | Field::Regions, _)
                if kind.regions[position(field)].arity == Arity::One =>
            {
                return Err(self.expected("a region"));
            }
            (Field::Region(_) | Field::Regions, _) => {}
            (_, Arity::Many) => draft.add_operands(field, self.operands()?),
            (_, Arity::Optional) if !self.sees("%") => {}
            _ => draft.add_operands(field, [self.operand()?]),
        }
        Ok(())
    }
}
