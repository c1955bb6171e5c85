//! Compiles an op's format string into the elements that the parser and the printer walk.
//!
//! The language is MLIR's declarative assembly format. Where blanks go depends on the format alone,
//! so they become explicit elements here and the printer has no spacing rules.

use super::directives::{self, Directive};

/// What a `$name` or a group keyword refers to, by position in the op's definition.
#[derive(Clone, Copy, PartialEq, Debug)]
pub(crate) enum Field {
    Operand(usize),
    Attr(usize),
    Result(usize),
    Region(usize),
    Successor(usize),
    Operands,
    Results,
    Regions,
}

pub(crate) enum Element {
    /// A keyword or punctuation.
    Literal(&'static str),
    Blank,
    Newline,
    Field(Field),
    Type(Field),
    FunctionType(Field, Field),
    AttrDict {
        keyword: bool,
    },
    Custom(&'static Directive, Vec<Field>),
    /// `(then)?` or `(then):(otherwise)?`. The first is printed if `anchor` holds anything.
    Optional {
        then: Vec<Element>,
        anchor: Vec<Field>,
        otherwise: Vec<Element>,
    },
    /// Optional groups that are read in any order.
    Unordered(Vec<Element>),
}

impl Element {
    pub fn collect_fields(&self, fields: &mut Vec<Field>) {
        match self {
            Self::Field(field) | Self::Type(field) => fields.push(*field),
            Self::Custom(_, arguments) => fields.extend(arguments),
            Self::Optional { then, otherwise, .. } => {
                then.iter().chain(otherwise).for_each(|element| element.collect_fields(fields));
            }
            Self::Unordered(groups) => groups.iter().for_each(|group| group.collect_fields(fields)),
            _ => {}
        }
    }
}

/// Compiles `format`. `resolve` gives the field of a name, and whether it is a unit attribute.
///
/// Panics on a malformed format, which is a mistake in the op table; a test compiles them all.
pub(crate) fn compile(
    format: &'static str,
    resolve: &dyn Fn(&str) -> (Field, bool),
) -> Vec<Element> {
    let mut compiler =
        Compiler { rest: format, resolve, wants_blank: true, after_punctuation: false };
    let elements = compiler.sequence(&mut Vec::new());
    assert!(compiler.rest.is_empty(), "stray text in the format {format:?}");
    elements
}

struct Compiler<'a> {
    rest: &'static str,
    resolve: &'a dyn Fn(&str) -> (Field, bool),
    wants_blank: bool,
    after_punctuation: bool,
}

impl Compiler<'_> {
    fn eat(&mut self, token: &str) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, token: &str) {
        assert!(self.eat(token), "expected {token:?} in a format, before {:?}", self.rest);
    }

    fn take_until(&mut self, ends: impl Fn(char) -> bool) -> &'static str {
        let (taken, rest) = self.rest.split_at(self.rest.find(ends).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }

    fn name(&mut self) -> &'static str {
        self.take_until(|c| !c.is_ascii_alphanumeric() && c != '_')
    }

    /// A field, and whether it is a unit attribute. `type(...)` around it is skipped.
    fn field(&mut self) -> (Field, bool) {
        if self.eat("type(") {
            let field = self.field();
            self.expect(")");
            return field;
        }
        if self.eat("$") {
            return (self.resolve)(self.name());
        }
        match self.name() {
            "operands" => (Field::Operands, false),
            "results" => (Field::Results, false),
            "regions" => (Field::Regions, false),
            other => panic!("unknown directive {other:?} in a format, before {:?}", self.rest),
        }
    }

    fn fields_until_closed(&mut self) -> Vec<Field> {
        let mut fields = Vec::new();
        while !self.eat(")") {
            fields.push(self.field().0);
            self.eat(",");
        }
        fields
    }

    /// Elements up to a `)`, a `|` or the end. The fields of the one marked `^` go to `anchor`.
    fn sequence(&mut self, anchor: &mut Vec<Field>) -> Vec<Element> {
        let mut elements = Vec::new();
        while self.eat("") && !self.rest.is_empty() && !self.rest.starts_with([')', '|']) {
            self.element(&mut elements);
            if self.eat("^") {
                elements.last().into_iter().for_each(|element| element.collect_fields(anchor));
            }
        }
        elements
    }

    fn element(&mut self, elements: &mut Vec<Element>) {
        if self.eat("`") {
            let literal = self.take_until(|c| c == '`');
            self.expect("`");
            return self.literal(literal, elements);
        }
        let element = if self.eat("(") {
            self.optional()
        } else if self.eat("oilist") {
            self.unordered()
        } else if self.eat("attr-dict") {
            self.after_punctuation = false;
            Element::AttrDict { keyword: self.eat("-with-keyword") }
        } else {
            let (element, prints_nothing) = self.variable();
            if !prints_nothing {
                if self.wants_blank || !self.after_punctuation {
                    elements.push(Element::Blank);
                }
                (self.wants_blank, self.after_punctuation) = (true, false);
            }
            element
        };
        elements.push(element);
    }

    fn variable(&mut self) -> (Element, bool) {
        if self.eat("functional-type(") {
            let fields = self.fields_until_closed();
            (Element::FunctionType(fields[0], fields[1]), false)
        } else if self.eat("custom<") {
            let directive = directives::named(self.name());
            self.expect(">(");
            (Element::Custom(directive, self.fields_until_closed()), false)
        } else if self.rest.starts_with("type(") {
            (Element::Type(self.field().0), false)
        } else {
            let (field, is_unit) = self.field();
            (Element::Field(field), is_unit)
        }
    }

    fn literal(&mut self, literal: &'static str, elements: &mut Vec<Element>) {
        if matches!(literal, "" | " " | "\n") {
            elements.extend((literal == " ").then_some(Element::Blank));
            elements.extend((literal == "\n").then_some(Element::Newline));
            if literal != "\n" {
                (self.wants_blank, self.after_punctuation) = (false, literal.is_empty());
            }
            return;
        }
        let clings = if self.after_punctuation { ">)}]," } else { "<>(){}[]," };
        let is_one_of = |set: &str| literal.len() == 1 && set.contains(literal);
        if self.wants_blank && !is_one_of(clings) {
            elements.push(Element::Blank);
        }
        elements.push(Element::Literal(literal));
        self.wants_blank = !is_one_of("<({[");
        self.after_punctuation =
            !literal.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
    }

    fn optional(&mut self) -> Element {
        let (mut anchor, mut otherwise) = (Vec::new(), Vec::new());
        let then = self.sequence(&mut anchor);
        self.expect(")");
        if self.eat(":(") {
            otherwise = self.sequence(&mut Vec::new());
            self.expect(")");
        }
        self.expect("?");
        Element::Optional { then, anchor, otherwise }
    }

    fn unordered(&mut self) -> Element {
        self.expect("(");
        let mut groups = Vec::new();
        while !self.eat(")") {
            let (then, mut anchor) = (self.sequence(&mut Vec::new()), Vec::new());
            then.iter().for_each(|element| element.collect_fields(&mut anchor));
            groups.push(Element::Optional { then, anchor, otherwise: Vec::new() });
            self.eat("|");
        }
        Element::Unordered(groups)
    }
}
