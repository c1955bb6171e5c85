//! Reads the attributes that MLIR after 22 writes before the braces, in any order and in any style.

use super::{Parsed, Parser, fail};
use crate::define::{AttrField, Spelling};
use crate::newer::{Change, Treatment};
use crate::syntax::scanner::starts_word;
use crate::{Attr, NewOp, OpKind};

type Entry = (&'static str, Attr);

/// The property whose clause starts with `word`.
fn property_of(kind: OpKind, change: &Change, word: &str) -> Option<&'static AttrField> {
    let added =
        change.added.iter().find(|added| added.keyword == Some(word) || added.field.name == word);
    let moved = || kind.attr_slot(word).filter(|_| change.moved.contains(&word));
    added.map(|added| &added.field).or_else(|| Some(&kind.0.attrs[moved()?]))
}

impl Parser<'_, '_> {
    /// Reads nothing from the text of MLIR 22.
    pub fn clauses(&mut self, new: &mut NewOp) -> Parsed {
        let (at, kind) = (self.at(), new.kind);
        let may_start = self.peek() == b'<' || starts_word(self.peek());
        let Some(change) = may_start.then(|| Change::of(kind)).flatten() else { return Ok(()) };
        let mut entries = Vec::new();
        if self.eat("<") {
            entries = if self.sees("{") { self.dict()? } else { self.clause_list(kind, change)? };
            self.expect(">")?;
        }
        entries.extend(self.clause_list(kind, change)?);
        new.add_properties(entries)
            .or_else(|reason| fail(at, format!("'{}' op {reason}", kind.name)))
    }

    fn clause_list(&mut self, kind: OpKind, change: &Change) -> Parsed<Vec<Entry>> {
        let mut entries: Vec<Entry> = Vec::new();
        loop {
            let before = self.scanner;
            if !entries.is_empty() {
                self.eat(",");
            }
            let Some(entry) = self.clause(kind, change)? else {
                self.scanner = before;
                return Ok(entries);
            };
            if entries.iter().any(|known| known.0 == entry.0) {
                return fail(before.at(), format!("'{}' is given twice", entry.0));
            }
            entries.push(entry);
        }
    }

    fn clause(&mut self, kind: OpKind, change: &Change) -> Parsed<Option<Entry>> {
        let word = self.peek_word();
        if let Some(field) = property_of(kind, change, word) {
            self.advance(word.len());
            let is_hint = change
                .added_named(field.name)
                .is_some_and(|added| added.treatment == Treatment::Hint);
            return Ok(Some((field.name, self.clause_value(field.constraint.spelling, is_hint)?)));
        }
        // A case may stand without the name of its property.
        let is_case =
            |spelling| matches!(spelling, Spelling::Case(def) if def.case(word).is_some());
        let mut fields = change.added.iter().map(|added| &added.field);
        let Some(field) = fields.find(|field| is_case(field.constraint.spelling)) else {
            return Ok(None);
        };
        Ok(Some((field.name, self.spelled(field.constraint.spelling)?)))
    }

    fn clause_value(&mut self, spelling: Spelling, is_hint: bool) -> Parsed<Attr> {
        if matches!(spelling, Spelling::Flag) {
            return Ok(Attr::unit());
        }
        if self.sees("(") {
            return self.within("()", |p| p.spelled(spelling));
        }
        self.eat("=");
        // Such a list has names of its own for its items, and is left out anyway.
        if is_hint && self.sees("[") {
            self.balanced().map(|_| Attr::unit())
        } else {
            self.spelled(spelling)
        }
    }
}
