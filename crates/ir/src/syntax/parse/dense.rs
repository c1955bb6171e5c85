//! Reads `dense<...>`, `dense_resource<...>` and the resources at the end of a file.
//!
//! The type follows the elements, so they are skipped first and then read straight into their
//! bytes. Nothing but the text and those bytes is ever held, and a splat stays one element.

use super::{Parsed, Parser, fail};
use crate::limits::MAX_CONSTANT_BITS;
use crate::syntax::scanner::{Scanner, decode_hex};
use crate::{Attr, AttrKind, Type, TypeKind, intern_str};
use rustc_hash::FxHashMap;

pub(super) enum Resource<'a> {
    /// The offset and the text of its hexadecimal string.
    Unread(usize, &'a str),
    Read(Attr),
}

/// The scalar type of an element, and how many of it make one.
fn parts_of(element: Type) -> (Type, usize) {
    if let TypeKind::Complex(part) = *element.kind() { (part, 2) } else { (element, 1) }
}

fn hex_bytes(at: usize, text: &str) -> Parsed<Vec<u8>> {
    text.strip_prefix("0x")
        .and_then(decode_hex)
        .map_or_else(|| fail(at, "expected string containing hex digits starting with `0x`"), Ok)
}

impl<'a> Parser<'a, '_> {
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
        if parts_of(ty.element()).0.bits().is_some_and(|bits| bits > MAX_CONSTANT_BITS) {
            return fail(
                at,
                format!("constants of over {MAX_CONSTANT_BITS} bits an element are not supported"),
            );
        }
        match ty.element_count() {
            Some(count) if ty.is_shaped() => Ok((ty, count as usize)),
            _ => fail(
                at,
                format!(
                    "elements literal must have a static shape of under 2^63 elements, but has the type '{ty}'"
                ),
            ),
        }
    }

    pub(super) fn dense(&mut self, known: Option<Type>) -> Parsed<Attr> {
        let literal = self.scanner;
        let length = self.angled()?.len();
        let (ty, count) = self.elements_type(known)?;
        if ty.element().bytes().is_none() {
            // Strings, which nothing here looks into.
            let text = format!("dense{}", &literal.rest()[..length]);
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
        let mut bytes = Vec::new();
        self.within("<>", |p| match p.peek() {
            b'>' if count == 0 => Ok(()),
            b'"' => p.hex_elements(ty, count).map(|decoded| bytes = decoded),
            b'[' => p.nested_elements(ty, 0, &mut bytes),
            b'(' if parts_of(ty.element()).1 == 1 => p.paired_elements(ty, count, &mut bytes),
            _ => p.element(ty.element(), &mut bytes),
        })?;
        self.scanner = after;
        Ok(self.rw.ir_mut().dense(ty, bytes, None))
    }

    fn element(&mut self, element: Type, bytes: &mut Vec<u8>) -> Parsed {
        let (part, parts) = parts_of(element);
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

    /// MLIR packs booleans into bits, and gives other scalars as few whole bytes as they need.
    fn hex_elements(&mut self, ty: Type, count: usize) -> Parsed<Vec<u8>> {
        let at = self.at();
        let raw = hex_bytes(at, self.raw_string()?)?;
        let (part, parts) = parts_of(ty.element());
        let (bits, held) = (part.bits().unwrap_or(0), part.bytes().unwrap_or(1));
        let written = bits.div_ceil(8) as usize;
        if ty.element().is_bool() {
            match raw[..] {
                [all @ (0 | 0xFF)] => return Ok(vec![all & 1]),
                _ if raw.len() == count.div_ceil(8) => {
                    return Ok((0..count).map(|at| raw[at / 8] >> (at % 8) & 1).collect());
                }
                // Later versions, whose importers make our input, give each a byte.
                _ if raw.len() == count && raw.iter().all(|&byte| byte <= 1) => return Ok(raw),
                _ => {}
            }
        } else if part.is_float() && bits > 64 {
            return fail(at, format!("hexadecimal literals of '{part}' are not supported"));
        } else if written > 0
            && (raw.len() == written * parts
                || Some(raw.len()) == count.checked_mul(written * parts))
        {
            if bits as usize == 8 * held {
                return Ok(raw);
            }
            let widen = |scalar: &[u8]| {
                let value =
                    scalar.iter().rev().fold(0i128, |value, &byte| value << 8 | i128::from(byte));
                let value = if part.is_float() || part.is_unsigned() {
                    value
                } else {
                    value << (128 - bits) >> (128 - bits)
                };
                value.to_le_bytes().into_iter().take(held)
            };
            return Ok(raw.chunks(written).flat_map(widen).collect());
        }
        fail(
            at,
            format!(
                "elements hex data size is invalid for provided type: {} bytes for '{ty}'",
                raw.len()
            ),
        )
    }

    pub(super) fn dense_resource(&mut self, known: Option<Type>) -> Parsed<Attr> {
        let at = self.at();
        let key = intern_str(&self.within("<>", |p| p.word_or_string("the name of a resource"))?);
        let (ty, count) = self.elements_type(known)?;
        if self.resources.is_none() {
            self.resources = Some(self.resources_ahead());
        }
        let Some(resource) = self.resources.as_mut().and_then(|all| all.get_mut(key)) else {
            return Ok(self.rw.ir_mut().dense(ty, Vec::new(), Some(key)));
        };
        if let Resource::Unread(blob_at, text) = *resource {
            let mut bytes = hex_bytes(blob_at, text)?;
            let alignment = bytes.first_chunk().map(|&first| u32::from_le_bytes(first));
            let Some(alignment) = alignment.filter(|alignment| alignment.count_ones() <= 1) else {
                return fail(
                    blob_at,
                    "expected a hex blob whose first 4 bytes are its alignment, a power of 2",
                );
            };
            bytes.drain(..4);
            self.rw.ir_mut().resource_alignments.insert(key, alignment);
            *resource = Resource::Read(self.rw.ir_mut().dense(ty, bytes, Some(key)));
        }
        let Resource::Read(read) = *resource else { unreachable!("it has just been read") };
        let dense = read.as_dense().expect("a resource is read as dense elements");
        let (found, needed) =
            (dense.bytes().len(), count.saturating_mul(ty.element().bytes().unwrap_or(0)));
        if found < needed {
            return fail(
                at,
                format!("the resource '{key}' has {found} bytes, but '{ty}' needs {needed}"),
            );
        }
        Ok(dense.reshaped(ty))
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
