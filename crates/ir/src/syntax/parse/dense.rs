//! Reads `dense<...>`, `dense_resource<...>` and the resources at the end of a file.
//!
//! The type follows the elements, so they are skipped first and then read straight into their
//! bytes. Nothing but the text and those bytes is ever held, and a splat stays one element.

use super::{Parsed, Parser, fail};
use crate::syntax::scanner::Scanner;
use crate::{Attr, AttrKind, Bytes, Type, intern_str};
use rustc_hash::FxHashMap;

#[derive(Clone, Copy)]
pub(super) enum Resource<'a> {
    /// The offset and the text of its hexadecimal string.
    Unread(usize, &'a str),
    Read(Attr),
}

impl<'a> Parser<'a, '_> {
    /// What the string at `at` spells, which has `text` between its quotes.
    fn hex_bytes(&self, at: usize, text: &str) -> Parsed<Bytes> {
        let wrong = || fail(at, "expected string containing hex digits starting with `0x`");
        let end = at + 1 + text.len();
        if let Some((&cut, bytes)) = self.constants.range(at..=end).next() {
            return if cut == end { Ok(bytes.clone()) } else { wrong() };
        }
        let mut bytes = vec![0; text.len().saturating_sub("0x".len()) / 2];
        if !text.starts_with("0x") || const_hex::decode_to_slice(text, &mut bytes).is_err() {
            return wrong();
        }
        Ok(bytes.into())
    }

    /// A constant whose type is known, and so not written.
    pub fn elements_of(&mut self, ty: Type) -> Parsed<Attr> {
        if self.eat("dense") {
            self.dense(Some(ty))
        } else if self.eat("dense_resource") {
            self.dense_resource(Some(ty))
        } else {
            self.attr()
        }
    }

    fn elements_type(&mut self, known: Option<Type>) -> Parsed<(Type, usize)> {
        let at = self.at();
        let ty = known.map_or_else(|| self.colon_type(), Ok)?;
        Ok((ty, ty.constant_length().or_else(|reason| fail(at, reason))?))
    }

    pub(super) fn dense(&mut self, known: Option<Type>) -> Parsed<Attr> {
        let literal = self.scanner;
        self.angled()?;
        let (ty, count) = self.elements_type(known)?;
        if ty.element().bytes().is_none() {
            // Strings, which nothing here looks into.
            let after = std::mem::replace(&mut self.scanner, literal);
            let text = format!("dense{}", self.verbatim()?);
            self.scanner = after;
            return if text.contains('"') {
                Ok(Attr::new(AttrKind::Verbatim { text, ty: Some(ty) }))
            } else {
                fail(
                    literal.at(),
                    format!("expected strings as elements of the type '{}'", ty.element()),
                )
            };
        }
        let after = std::mem::replace(&mut self.scanner, literal);
        let dense = self.within("<>", |p| {
            let mut bytes = Vec::new();
            match p.peek() {
                b'>' if count == 0 => {}
                b'"' => return p.hex_elements(ty),
                b'[' => p.nested_elements(ty, 0, &mut bytes)?,
                b'(' if ty.element().parts().1 == 1 => p.paired_elements(ty, count, &mut bytes)?,
                _ => p.element(ty.element(), &mut bytes)?,
            }
            Ok(p.rw.ir_mut().dense(ty, bytes, None))
        })?;
        self.scanner = after;
        Ok(dense)
    }

    fn element(&mut self, element: Type, bytes: &mut Vec<u8>) -> Parsed {
        let (part, parts) = element.parts();
        let mut scalar = |p: &mut Self| {
            bytes.extend_from_slice(
                &p.scalar_bits(part)?.to_le_bytes()[..part.bytes().unwrap_or(0)],
            );
            Ok(())
        };
        if parts == 1 {
            return scalar(self);
        }
        self.within("()", |p| scalar(p).and_then(|()| p.expect(",")).and_then(|()| scalar(p)))
    }

    /// MLIR also reads all elements in nested pairs of parentheses, and some files rely on that.
    fn paired_elements(&mut self, ty: Type, count: usize, bytes: &mut Vec<u8>) -> Parsed {
        fn leaves(p: &mut Parser, element: Type, bytes: &mut Vec<u8>) -> Parsed {
            if p.sees("(") {
                p.nested(|p| p.list("()", |p| leaves(p, element, bytes))).map(drop)
            } else {
                p.element(element, bytes)
            }
        }
        let at = self.at();
        leaves(self, ty.element(), bytes)?;
        let found = bytes.len() / ty.element().bytes().unwrap_or(1);
        if found == count {
            Ok(())
        } else {
            fail(at, format!("'{ty}' has {count} elements, but the literal has {found}"))
        }
    }

    fn nested_elements(&mut self, ty: Type, dim: usize, bytes: &mut Vec<u8>) -> Parsed {
        let at = self.at();
        let mismatch = |found: &str| {
            fail(
                at,
                format!("inferred shape of elements literal does not match type '{ty}': {found}"),
            )
        };
        let Some(&extent) = ty.shape().get(dim) else {
            return if self.sees("[") {
                mismatch("it has too many dimensions")
            } else {
                self.element(ty.element(), bytes)
            };
        };
        if !self.sees("[") {
            return mismatch("it has too few dimensions");
        }
        match self.nested(|p| p.list("[]", |p| p.nested_elements(ty, dim + 1, bytes)))?.len() {
            found if found as i64 == extent => Ok(()),
            found => mismatch(&format!("dimension {dim} has {found} entries")),
        }
    }

    fn hex_elements(&mut self, ty: Type) -> Parsed<Attr> {
        let (at, text) = (self.at(), self.raw_string()?);
        let raw = self.hex_bytes(at, text)?;
        self.rw.ir_mut().dense_from_packed(ty, raw).or_else(|reason| fail(at, reason))
    }

    pub(super) fn dense_resource(&mut self, known: Option<Type>) -> Parsed<Attr> {
        let at = self.at();
        let key = intern_str(&self.within("<>", |p| p.word_or_string("the name of a resource"))?);
        let (ty, _) = self.elements_type(known)?;
        if self.resources.is_none() {
            self.resources = Some(self.resources_ahead());
        }
        let Some(mut resource) = self.resources.as_ref().and_then(|all| all.get(key)).copied()
        else {
            return Ok(self.rw.ir_mut().dense(ty, Vec::new(), Some(key)));
        };
        if let Resource::Unread(blob_at, text) = resource {
            let bytes = self.hex_bytes(blob_at, text)?;
            let alignment = bytes.first_chunk().map(|&first| u32::from_le_bytes(first));
            let Some(alignment) = alignment.filter(|alignment| alignment.count_ones() <= 1) else {
                return fail(
                    blob_at,
                    "expected a hex blob whose first 4 bytes are its alignment, a power of 2",
                );
            };
            self.rw.ir_mut().set_resource_alignment(key, alignment);
            resource = Resource::Read(self.rw.ir_mut().dense(ty, bytes.slice(4..), Some(key)));
            self.resources.get_or_insert_default().insert(key.to_owned(), resource);
        }
        let Resource::Read(read) = resource else { unreachable!("it has just been read") };
        let dense = read.as_dense().expect("a resource is read as dense elements");
        dense.resource_as(ty).or_else(|reason| fail(at, reason))
    }

    /// The blobs of the sections that follow. A malformed one is reported when the parser gets there.
    fn resources_ahead(&mut self) -> FxHashMap<String, Resource<'a>> {
        let (here, mut found) = (self.scanner, FxHashMap::default());
        let mut ahead: Scanner = here;
        while let Some(distance) = memchr::memmem::find(ahead.rest().as_bytes(), b"{-#") {
            let line = ahead.rest()[..distance].rsplit('\n').next().unwrap_or_default();
            ahead.advance(distance);
            self.scanner = ahead;
            ahead.advance(1);
            if !line.contains("//")
                && let Ok(blobs) = self.metadata()
            {
                found.extend(blobs);
                ahead = self.scanner;
            }
        }
        self.scanner = here;
        found
    }

    /// `{-# section: { owner: { key: value } } #-}`. Gives the blobs that `dense_resource` can name.
    pub(super) fn metadata(&mut self) -> Parsed<Vec<(String, Resource<'a>)>> {
        let mut blobs = Vec::new();
        let key =
            |p: &mut Self| p.word_or_string("a key").and_then(|key| p.expect(":").map(|()| key));
        self.expect("{-#")?;
        while !self.eat("#-}") {
            let (at, section) = (self.at(), key(self)?);
            if section != "dialect_resources" && section != "external_resources" {
                return fail(at, format!("unknown key '{section}' in file metadata dictionary"));
            }
            self.list("{}", |p| {
                let is_builtin = key(p)? == "builtin" && section == "dialect_resources";
                p.list("{}", |p| {
                    let (name, at) = (key(p)?, p.at());
                    if !p.eat("true") && !p.eat("false") {
                        let text = p.raw_string()?;
                        blobs.extend(
                            is_builtin.then(|| (name.into_owned(), Resource::Unread(at, text))),
                        );
                    }
                    Ok(())
                })
            })?;
            self.eat(",");
        }
        Ok(blobs)
    }
}
