//! Reads `loc(...)`.

use super::{Parsed, Parser, fail};
use crate::{Attr, LineColumn, Loc, Location, Op, Value};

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
                self.rw.ir_mut().set_argument_location(value, known);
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
            let at = p.at();
            if p.sees("#") {
                let alias = p.attr()?;
                return if alias.is_location() {
                    Ok(alias)
                } else {
                    fail(at, format!("expected location, but found '{alias}'"))
                };
            }
            p.spelled_location().map(Location::attr)
        })
    }

    fn spelled_location(&mut self) -> Parsed<Location> {
        if self.eat("unknown") {
            Ok(Location::Unknown)
        } else if self.eat("callsite") {
            self.within("()", |p| {
                let callee = p.location()?;
                p.expect("at")?;
                Ok(Location::CallSite { callee, caller: p.location()? })
            })
        } else if self.eat("fused") {
            let metadata = self.sees("<").then(|| self.within("<>", Self::attr)).transpose()?;
            Ok(Location::Fused { parts: self.list("[]", Self::location)?, metadata })
        } else if self.sees("\"") {
            self.named_location()
        } else {
            Err(self.expected("location instance"))
        }
    }

    /// `"name"`, `"name"(inner)`, `"file":1:2`, or a range such as `"file":1:2 to :9`.
    fn named_location(&mut self) -> Parsed<Location> {
        let name = Attr::byte_string(&self.string()?, None);
        if self.sees("(") {
            return Ok(Location::Named { name, inner: self.within("()", Self::location)? });
        }
        let line_number = |p: &mut Self| Ok(p.decimal("a line number")? as u64);
        let column_number = |p: &mut Self| Ok(p.decimal("a column number")? as u64);
        let Some(line) = self.after(":", line_number)? else {
            return Ok(Location::Named { name, inner: Location::Unknown.attr() });
        };
        let start = LineColumn { line, column: self.after(":", column_number)?.unwrap_or(0) };
        let end = self.after("to", |p| {
            let line = if p.sees(":") { line } else { line_number(p)? };
            p.expect(":")?;
            Ok(LineColumn { line, column: column_number(p)? })
        })?;
        Ok(Location::File { name, start, end: end.unwrap_or(start) })
    }
}
