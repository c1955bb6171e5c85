//! Decodes each attribute and type once, when it is first used.
//!
//! Entries refer to each other, so a few bytes can stand for a tree of any size, as aliases can in
//! text. The limits on aliases therefore hold here too.

use super::cursor::{Cursor, Read, fault, placed};
use super::tables::{Entry, Tables};
use tilewright_ir::limits::{ALIAS_GROWTH, MAX_ALIAS_BYTES, MAX_LOCATION_BYTES, MAX_NESTING};
use tilewright_ir::{Attr, Bytes, Ir, ParseOptions, Rewriter, Type, parse_attr_with, quoted};

/// What an entry amounts to, with all that it refers to written out.
#[derive(Clone, Copy, Default)]
pub struct Extent {
    pub bytes: usize,
    depth: usize,
}

#[derive(Clone, Copy)]
struct Decoded<T> {
    value: T,
    extent: Extent,
}

pub struct Decoder<'a, 'ir> {
    pub rw: Rewriter<'ir>,
    pub file: &'a Bytes,
    pub tables: &'a Tables<'a>,
    pub options: ParseOptions,
    attrs: Vec<Option<Decoded<Attr>>>,
    types: Vec<Option<Decoded<Type>>>,
    /// Each resource that was used, as the first constant that it was read as.
    pub resources: Vec<Option<Attr>>,
    /// How many `distinct` attributes were met.
    pub distinct_count: usize,
    /// How many entries are being decoded, each within the one before.
    nesting: usize,
    /// Of the innermost entry that is being decoded, or else of all that ops have used.
    extent: Extent,
    /// The bytes of strings that were copied so far.
    copied: usize,
}

impl<'a, 'ir> Decoder<'a, 'ir> {
    pub fn new(
        ir: &'ir mut Ir,
        file: &'a Bytes,
        tables: &'a Tables<'a>,
        options: ParseOptions,
    ) -> Self {
        Self {
            rw: Rewriter::new(ir),
            file,
            tables,
            options,
            attrs: vec![None; tables.attrs.len()],
            types: vec![None; tables.types.len()],
            resources: vec![None; tables.resources.len()],
            distinct_count: 0,
            nesting: 0,
            extent: Extent::default(),
            copied: 0,
        }
    }

    fn check_size(&self, at: usize, bytes: usize) -> Read {
        let limit = MAX_ALIAS_BYTES + ALIAS_GROWTH * self.file.len();
        if bytes > limit {
            let message = format!(
                "the attributes and types expand to over {} MiB, which is the limit",
                limit >> 20
            );
            return Err(fault(at, message));
        }
        Ok(())
    }

    /// Adds `part` to the entry that is being decoded, or to what the ops have used.
    #[inline]
    pub fn include(&mut self, at: usize, part: Extent) -> Read {
        self.extent = Extent {
            bytes: self.extent.bytes + part.bytes,
            depth: self.extent.depth.max(part.depth),
        };
        self.check_size(at, self.extent.bytes)
    }

    /// Counts text that is about to be made of something that the file holds only once.
    pub fn copy(&mut self, at: usize, bytes: usize) -> Read {
        self.copied += bytes;
        self.check_size(at, self.copied)?;
        self.include(at, Extent { bytes, depth: 0 })
    }

    /// What `read` gives, and the extent of all that it used, which is not yet included anywhere.
    pub fn measured<T>(&mut self, read: impl FnOnce(&mut Self) -> Read<T>) -> Read<(T, Extent)> {
        let outer = std::mem::take(&mut self.extent);
        let value = read(self)?;
        Ok((value, std::mem::replace(&mut self.extent, outer)))
    }

    fn decode<T>(
        &mut self,
        entry: Entry<'a>,
        from_text: fn(Attr) -> Option<T>,
        builtin: fn(&mut Self, &mut Cursor<'a>) -> Read<T>,
    ) -> Read<Decoded<T>> {
        let (mut data, at) = (entry.data, entry.data.at());
        let too_deep = || {
            fault(
                at,
                format!(
                    "attributes and types are nested more than {MAX_NESTING} deep, which is the limit"
                ),
            )
        };
        // An entry that holds itself ends here too.
        if self.nesting > MAX_NESTING {
            return Err(too_deep());
        }
        if !entry.is_text && entry.dialect != b"builtin" {
            let dialect = quoted(entry.dialect);
            let mut error = fault(
                at,
                format!("the dialect {dialect} has an encoding of its own, which is not supported"),
            );
            error.help = Some("convert the file to text in the generic form".to_owned());
            return Err(error);
        }
        self.nesting += 1;
        let (value, inner) = self.measured(|this| {
            if !entry.is_text {
                return builtin(this, &mut data);
            }
            let text = String::from_utf8_lossy(data.terminated()?);
            from_text(this.parse(at, &text)?).ok_or_else(|| fault(at, "expected a type"))
        })?;
        self.nesting -= 1;
        data.finish("an attribute or a type")?;
        if inner.depth > MAX_NESTING {
            return Err(too_deep());
        }
        Ok(Decoded {
            value,
            extent: Extent { bytes: inner.bytes + entry.data.rest().len(), depth: inner.depth + 1 },
        })
    }

    /// The text is not kept, since no diagnostic will point into it.
    fn parse(&mut self, at: usize, text: &str) -> Read<Attr> {
        let ir = self.rw.ir_mut();
        let sources = std::mem::take(&mut ir.sources);
        let parsed = parse_attr_with(ir, text, &self.options);
        ir.sources = sources;
        parsed.map_err(|error| placed(at, error))
    }

    #[inline]
    fn decoded_attr(&mut self, data: &Cursor<'a>, number: u64) -> Read<Decoded<Attr>> {
        let index = data.within(number, self.attrs.len(), "attribute")?;
        if let Some(known) = self.attrs[index] {
            return Ok(known);
        }
        let decoded = self.decode(self.tables.attrs[index], Some, Self::builtin_attr)?;
        if decoded.value.is_location() && decoded.extent.bytes > MAX_LOCATION_BYTES {
            let message = format!(
                "this location stands for over {MAX_LOCATION_BYTES} bytes, which is the limit"
            );
            return Err(fault(self.tables.attrs[index].data.at(), message));
        }
        self.attrs[index] = Some(decoded);
        Ok(decoded)
    }

    /// The attribute with a number that was just read from `data`.
    pub fn attr_numbered(&mut self, data: &Cursor<'a>, number: u64) -> Read<Attr> {
        let Decoded { value, extent } = self.decoded_attr(data, number)?;
        // Many ops may share one large constant, and none copies it.
        let is_shared = self.nesting == 0 && value.as_dense().is_some();
        if !is_shared {
            self.include(data.at(), extent)?;
        }
        Ok(value)
    }

    pub fn attr(&mut self, data: &mut Cursor<'a>) -> Read<Attr> {
        let number = data.number()?;
        self.attr_numbered(data, number)
    }

    /// An attribute that must be of the kind that `narrow` takes.
    pub fn attr_as<T>(
        &mut self,
        data: &mut Cursor<'a>,
        what: &str,
        narrow: impl FnOnce(Attr) -> Option<T>,
    ) -> Read<T> {
        let at = data.at();
        narrow(self.attr(data)?).ok_or_else(|| fault(at, format!("expected {what}")))
    }

    /// The location of an op or an argument. It is printed as an alias, so its size counts only once.
    #[inline]
    pub fn own_location(&mut self, data: &mut Cursor<'a>) -> Read<Attr> {
        let (at, number) = (data.at(), data.number()?);
        let location = self.decoded_attr(data, number)?.value;
        if location.is_location() { Ok(location) } else { Err(fault(at, "expected a location")) }
    }

    /// The type with a number that was just read from `data`.
    #[inline]
    pub fn type_numbered(&mut self, data: &Cursor<'a>, number: u64) -> Read<Type> {
        let index = data.within(number, self.types.len(), "type")?;
        let decoded = match self.types[index] {
            Some(known) => known,
            None => self.decode(self.tables.types[index], Attr::as_type, Self::builtin_type)?,
        };
        self.types[index] = Some(decoded);
        self.include(data.at(), decoded.extent).map(|()| decoded.value)
    }

    #[inline]
    pub fn ty(&mut self, data: &mut Cursor<'a>) -> Read<Type> {
        let number = data.number()?;
        self.type_numbered(data, number)
    }

    pub fn string(&mut self, data: &mut Cursor<'a>) -> Read<&'a [u8]> {
        let string = data.pick(&self.tables.strings, "string")?;
        self.copy(data.at(), string.len()).map(|()| string)
    }

    /// A string attribute that names something, such as a symbol.
    pub fn name(&mut self, data: &mut Cursor<'a>) -> Read<&'static str> {
        self.attr_as(data, "a name in UTF-8", Attr::as_str)
    }
}
