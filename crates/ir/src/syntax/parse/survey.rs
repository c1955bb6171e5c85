//! Finds the types in text that cannot be parsed as a whole, such as the dump of another compiler.

use super::{Alias, ParseOptions, Parser, with_parser};
use crate::dialects::tt;
use crate::syntax::scanner::{Scanner, continues_word};
use crate::{Diagnostic, Ir, Loc, Source, Type};
use rustc_hash::FxHashSet;
use std::sync::Arc;

/// How much text one type or alias may take, so that an unclosed bracket costs little.
const MAX_ITEM_BYTES: usize = 1 << 14;

pub type Surveyed = Result<(Loc, Type), Diagnostic>;

/// Each tensor and memref type outside the definitions of attributes, and why others that may hold
/// a layout could not be read. Aliases may be defined again, and memory spaces need not be.
pub fn survey_types(ir: &mut Ir, source: Source) -> Result<Vec<Surveyed>, Diagnostic> {
    let (source, options) = (Arc::new(source), ParseOptions { allow_unregistered: true });
    with_parser(ir, &source, 0..source.text.len(), &options, |p| Ok(p.survey()))
}

/// One type, after any definitions of aliases. Those of memory spaces may be left out, and so may
/// the core ranges of a sharded layout.
pub fn parse_aliased_type(ir: &mut Ir, source: Source) -> Result<Type, Diagnostic> {
    let source = Arc::new(source);
    with_parser(ir, &source, 0..source.text.len(), &ParseOptions::default(), |p| {
        p.assumes_cores = true;
        p.define_memory_spaces();
        while let Some(name) = p.defined_name() {
            p.aliases.remove(name);
            p.define_alias(name.as_bytes()[0])?;
        }
        let ty = p.ty()?;
        if p.at_end() { Ok(ty) } else { Err(p.expected("the end of the type")) }
    })
}

impl<'a> Parser<'a, '_> {
    fn define_memory_spaces(&mut self) {
        for def in tt::ENUMS[..3].iter().rev() {
            for value in def.cases.iter().map(|case| def.attr(case.1)) {
                let name =
                    crate::intern_str(&format!("#{}", tt::alias(value).unwrap_or_default().1));
                self.aliases.insert(name, Alias { value, bytes: 0, depth: 0 });
            }
        }
    }

    fn survey(&mut self) -> Vec<Surveyed> {
        self.define_memory_spaces();
        let (text, mut at) = (self.whole_text(), self.at());
        let (mut found, mut unread) = (Vec::new(), FxHashSet::default());
        while at < text.len() {
            self.scanner = Scanner::new(&text[..text.floor_char_boundary(at + MAX_ITEM_BYTES)], at);
            (at, self.depth, self.expanded) = (self.at(), 0, 0);
            let (word, sigil) = (self.peek_word(), self.peek());
            let outcome = match word {
                "tensor" | "memref" if self.rest()[word.len()..].starts_with('<') => {
                    self.ty().map(|ty| found.push(Ok((self.loc_at(at), ty))))
                }
                _ if let Some(name) = self.defined_name() => {
                    self.aliases.remove(name);
                    let defined = self.define_alias(sigil);
                    if defined.is_ok() {
                        unread.remove(name)
                    } else {
                        unread.insert(name)
                    };
                    let ty = self.aliases.get(name).and_then(|alias| alias.value.as_type());
                    found.extend(ty.map(|ty| Ok((self.loc_at(at), ty))));
                    defined
                }
                _ => {
                    at = end_of_token(text, at);
                    continue;
                }
            };
            let Err(error) = outcome else {
                at = self.previous_end();
                continue;
            };
            // A use of an alias that could not be read has nothing new to say.
            let cause = &text[error.at..end_of_token(text, error.at)];
            let seen = &text[at..end_of_token(text, error.at.max(at))];
            let is_ours = seen.contains("#tt") || seen.contains("!tt") || cause.contains("layout");
            if is_ours && !unread.contains(cause) {
                found.push(Err(Diagnostic::error(self.loc_at(error.at), error.message)));
            }
            at = error.at.max(end_of_token(text, at));
            if sigil != b't' && sigil != b'm' {
                at = text[at..].find('\n').map_or(text.len(), |end| at + end);
            }
        }
        found
    }

    /// The alias whose definition is next.
    fn defined_name(&self) -> Option<&'a str> {
        let (mut ahead, sigil) = (self.scanner, self.peek());
        b"#!".contains(&sigil).then_some(())?;
        ahead.prefixed(sigil, "").ok().filter(|name| ahead.sees("=") && !name.contains('.'))
    }
}

/// The end of the word, name, string or other character at `at`.
fn end_of_token(text: &str, at: usize) -> usize {
    let mut scanner = Scanner::new(text, at);
    if scanner.at() > at {
        return scanner.at();
    }
    if scanner.sees("\"") && scanner.raw_string().is_ok() {
        return scanner.previous_end();
    }
    let next = text.ceil_char_boundary(at + 1);
    let starts_name = |byte: &u8| continues_word(*byte) || b"#!%@".contains(byte);
    let length = text.as_bytes()[next..].iter().take_while(|&&byte| continues_word(byte)).count();
    if text.as_bytes().get(at).is_some_and(starts_name) { next + length } else { next }
}
