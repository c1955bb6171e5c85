//! Reads `loc(...)`. A location is kept only to be printed again, as an attribute with its text.

use super::{Parsed, Parser, fail};
use crate::syntax::print::quoted;
use crate::{Attr, AttrKind, Loc, Op, Value};

#[derive(Clone, Copy)]
pub(super) enum Located {
    Op(Op),
    Argument(Value),
}

/// The location after an op or an argument, which may be an alias that is defined further down.
#[derive(Clone, Copy)]
pub(super) enum Trailing<'a> {
    Known(Attr),
    Alias(&'a str, usize),
}

/// Pieces of text, as strings, and the locations between them.
fn location_of(pieces: Vec<Attr>) -> Attr {
    Attr::new(AttrKind::Dialect { name: "loc", parameters: pieces })
}

impl<'a> Parser<'a, '_> {
    pub(super) fn trailing_location(&mut self) -> Parsed<Option<Trailing<'a>>> {
        self.after("loc", |p| {
            p.within("()", |p| match p.at() {
                at if p.sees("#") => Ok(Trailing::Alias(p.prefixed(b'#', "an alias")?, at)),
                _ => p.location().map(Trailing::Known),
            })
        })
    }

    pub(super) fn attach_location(&mut self, target: Located, location: Trailing<'a>) {
        match (location, target) {
            (Trailing::Alias(name, at), _) => self.late_locations.push((target, name, at)),
            (Trailing::Known(known), Located::Op(op)) => {
                self.rw.set_loc(op, Loc { written: Some(known), ..self.rw.loc(op) })
            }
            (Trailing::Known(known), Located::Argument(value)) => {
                self.rw.ir_mut().argument_locations.insert(value, known);
            }
        }
    }

    pub(super) fn resolve_late_locations(&mut self) -> Parsed {
        for (target, name, at) in std::mem::take(&mut self.late_locations) {
            match self.aliases.get(name).map(|alias| alias.value) {
                Some(value) if value.is_location() => {
                    self.attach_location(target, Trailing::Known(value))
                }
                Some(other) => return fail(at, format!("expected location, but found '{other}'")),
                None => return fail(at, "operation location alias was never defined"),
            }
        }
        Ok(())
    }

    pub(super) fn location(&mut self) -> Parsed<Attr> {
        self.nested(|p| {
            let (at, text) = (p.at(), Attr::string);
            if p.sees("#") {
                let alias = p.attr()?;
                return if alias.is_location() {
                    Ok(alias)
                } else {
                    fail(at, format!("expected location, but found '{alias}'"))
                };
            }
            Ok(location_of(if p.eat("unknown") {
                vec![text("unknown")]
            } else if p.eat("callsite") {
                p.within("()", |p| {
                    let callee = p.location()?;
                    p.expect("at")?;
                    Ok(vec![text("callsite("), callee, text(" at "), p.location()?, text(")")])
                })?
            } else if p.eat("fused") {
                let about = if p.sees("<") {
                    format!("<{}>", p.within("<>", Self::attr)?)
                } else {
                    String::new()
                };
                let mut pieces: Vec<_> = p
                    .list("[]", Self::location)?
                    .into_iter()
                    .flat_map(|part| [text(", "), part])
                    .skip(1)
                    .collect();
                pieces.insert(0, text(&format!("fused{about}[")));
                pieces.push(text("]"));
                pieces
            } else if p.sees("\"") {
                p.named_location()?
            } else {
                return Err(p.expected("location instance"));
            }))
        })
    }

    /// `"name"`, `"name"(inner)`, `"file":1:2`, or a range such as `"file":1:2 to :9`.
    fn named_location(&mut self) -> Parsed<Vec<Attr>> {
        let mut text = quoted(&self.string()?);
        if self.sees("(") {
            return Ok(vec![
                Attr::string(&(text + "(")),
                self.within("()", Self::location)?,
                Attr::string(")"),
            ]);
        }
        if self.eat(":") {
            let line = self.decimal("a line number")?;
            text += &format!(
                ":{line}:{}",
                self.after(":", |p| p.decimal("a column number"))?.unwrap_or(0)
            );
            if self.eat("to") {
                let end_line = if self.sees(":") {
                    String::new()
                } else {
                    self.decimal("a line number")?.to_string()
                };
                self.expect(":")?;
                text += &format!(" to {end_line}:{}", self.decimal("a column number")?);
            }
        }
        Ok(vec![Attr::string(&text)])
    }
}
