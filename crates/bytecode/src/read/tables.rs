//! Splits a file into its tables. What an entry means is found out when it is used.

use super::cursor::{Cursor, Read, fault};
use crate::format::{BLOB_RESOURCE, MAGIC, NEWEST_VERSION, section, since};
use tilewright_ir::quoted;

#[derive(Clone, Copy)]
pub struct Header<'a> {
    pub version: u64,
    producer: &'a [u8],
}

impl<'a> Header<'a> {
    pub fn read(file: &mut Cursor<'a>) -> Read<Self> {
        if file.take(MAGIC.len() as u64)?.rest() != MAGIC {
            return Err(fault(0, "this is not MLIR's bytecode"));
        }
        let (at, version) = (file.at(), file.number()?);
        if version > NEWEST_VERSION {
            let message = format!(
                "this is version {version} of MLIR's bytecode, and the newest that is read is {NEWEST_VERSION}"
            );
            let mut error = fault(at, message);
            error.help = Some(format!(
                "write it with `--emit-bytecode-version={NEWEST_VERSION}`, or as text"
            ));
            return Err(error);
        }
        Ok(Self { version, producer: file.terminated()? })
    }

    /// MLIR calls itself `MLIR22.1.8`.
    fn is_from_newer_mlir(&self) -> bool {
        let release = str::from_utf8(self.producer).ok().and_then(|name| name.strip_prefix("MLIR"));
        release.and_then(|release| release.split('.').next()?.parse::<u32>().ok()) > Some(22)
    }

    /// The start of what the writer calls itself, in quotes.
    pub fn producer(&self) -> String {
        const SHOWN_BYTES: usize = 80;
        quoted(&self.producer[..self.producer.len().min(SHOWN_BYTES)])
    }
}

#[derive(Clone, Copy)]
pub struct OpName<'a> {
    pub dialect: &'a [u8],
    pub name: &'a [u8],
    /// Whether the writer knew the op, and so gave its properties a layout.
    pub was_registered: bool,
}

/// An attribute or a type.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub dialect: &'a [u8],
    pub is_text: bool,
    pub data: Cursor<'a>,
}

#[derive(Clone, Copy)]
pub struct Resource<'a> {
    pub key: &'a [u8],
    /// `None` if the file only names it.
    pub blob: Option<Blob<'a>>,
}

#[derive(Clone, Copy)]
pub struct Blob<'a> {
    pub alignment: u32,
    pub data: &'a [u8],
}

#[derive(Default)]
pub struct Tables<'a> {
    pub version: u64,
    pub is_from_newer_mlir: bool,
    pub strings: Vec<&'a [u8]>,
    dialects: Vec<&'a [u8]>,
    pub op_names: Vec<OpName<'a>>,
    pub attrs: Vec<Entry<'a>>,
    pub types: Vec<Entry<'a>>,
    pub properties: Vec<Cursor<'a>>,
    /// Those of dialects. The others belong to tools, and are left out as they are in text.
    pub resources: Vec<Resource<'a>>,
    pub ops: Cursor<'a>,
}

impl<'a> Tables<'a> {
    pub fn read(header: Header<'a>, mut file: Cursor<'a>) -> Read<Self> {
        let mut sections = [None; section::NAMES.len()];
        while !file.is_empty() {
            let (at, (number, contents)) = (file.at(), file.section()?);
            let Some(place) = sections.get_mut(usize::from(number)) else {
                return Err(fault(at, format!("no section has the number {number}")));
            };
            if place.replace(contents).is_some() {
                return Err(fault(
                    at,
                    format!("this is a second {} section", section::NAMES[usize::from(number)]),
                ));
            }
        }
        let is_there = |number: u8| sections[usize::from(number)].is_some();
        let required = |number: u8| {
            let name = section::NAMES[usize::from(number)];
            sections[usize::from(number)].ok_or_else(|| {
                fault(file.at(), format!("the data ends early: there is no {name} section"))
            })
        };
        let mut tables = Self {
            version: header.version,
            is_from_newer_mlir: header.is_from_newer_mlir(),
            ops: required(section::OPS)?,
            ..Self::default()
        };
        tables.read_strings(required(section::STRINGS)?)?;
        tables.read_dialects(required(section::DIALECTS)?)?;
        tables.read_entries(required(section::ENTRY_SIZES)?, required(section::ENTRIES)?)?;
        if header.version >= since::PROPERTIES {
            let mut all = required(section::PROPERTIES)?;
            tables.properties = if all.is_empty() { Vec::new() } else { all.list(Cursor::blob)? };
            all.finish("the properties")?;
        }
        if is_there(section::RESOURCES) || is_there(section::RESOURCE_SIZES) {
            tables.read_resources(
                required(section::RESOURCE_SIZES)?,
                required(section::RESOURCES)?,
            )?;
        }
        Ok(tables)
    }

    /// The sizes come last string first, and count a zero at the end.
    fn read_strings(&mut self, mut section: Cursor<'a>) -> Read {
        let sizes: Vec<u64> = section.list(Cursor::number)?;
        for &size in sizes.iter().rev() {
            let (at, string) = (section.at(), section.take(size)?);
            let text = string.rest().strip_suffix(&[0]);
            self.strings.push(text.ok_or_else(|| fault(at, "a string does not end in a zero"))?);
        }
        section.finish("the strings")
    }

    /// A string, with a flag from the version `flagged_since` on.
    fn flagged_string(
        &self,
        section: &mut Cursor<'a>,
        flagged_since: u64,
    ) -> Read<(&'a [u8], bool)> {
        let (number, flag) = if self.version >= flagged_since {
            section.flagged()?
        } else {
            (section.number()?, false)
        };
        Ok((self.strings[section.within(number, self.strings.len(), "string")?], flag))
    }

    fn read_dialects(&mut self, mut section: Cursor<'a>) -> Read {
        self.dialects = section.list(|section| {
            let (name, has_version) = self.flagged_string(section, since::DIALECT_VERSIONS)?;
            // No dialect of the op table has versions.
            if has_version {
                section.inner_section(section::DIALECT_VERSION)?;
            }
            Ok(name)
        })?;
        if self.version >= since::OP_NAME_COUNT {
            section.number()?;
        }
        while !section.is_empty() {
            let dialect = section.pick(&self.dialects, "dialect")?;
            for _ in 0..section.count()? {
                let (name, was_registered) =
                    self.flagged_string(&mut section, since::PROPERTIES)?;
                self.op_names.push(OpName { dialect, name, was_registered });
            }
        }
        Ok(())
    }

    fn read_entries(&mut self, mut sizes: Cursor<'a>, mut data: Cursor<'a>) -> Read {
        let (attr_count, type_count) = (sizes.count()?, sizes.count()?);
        while !sizes.is_empty() {
            let dialect = sizes.pick(&self.dialects, "dialect")?;
            for _ in 0..sizes.count()? {
                let (size, is_binary) = sizes.flagged()?;
                let table =
                    if self.attrs.len() < attr_count { &mut self.attrs } else { &mut self.types };
                table.push(Entry { dialect, is_text: !is_binary, data: data.take(size)? });
            }
        }
        if (self.attrs.len(), self.types.len()) != (attr_count, type_count) {
            return Err(fault(
                sizes.at(),
                format!("expected {attr_count} attributes and {type_count} types"),
            ));
        }
        data.finish("the attributes and types")
    }

    fn read_resources(&mut self, mut sizes: Cursor<'a>, mut data: Cursor<'a>) -> Read {
        for _ in 0..sizes.count()? {
            sizes.pick(&self.strings, "string")?;
            self.resource_group(&mut sizes, &mut data)?;
        }
        while !sizes.is_empty() {
            sizes.pick(&self.dialects, "dialect")?;
            let group = self.resource_group(&mut sizes, &mut data)?;
            self.resources.extend(group);
        }
        data.finish("the resources")
    }

    fn resource_group(
        &self,
        sizes: &mut Cursor<'a>,
        data: &mut Cursor<'a>,
    ) -> Read<Vec<Resource<'a>>> {
        sizes.list(|sizes| {
            let key = sizes.pick(&self.strings, "string")?;
            let (contents, kind) = (data.take(sizes.number()?)?, sizes.byte()?);
            let has_blob = kind == BLOB_RESOURCE && !contents.is_empty();
            Ok(Resource { key, blob: has_blob.then(|| blob(contents)).transpose()? })
        })
    }
}

fn blob(mut contents: Cursor) -> Read<Blob> {
    let (at, alignment, length) = (contents.at(), contents.number()?, contents.number()?);
    contents.align(alignment)?;
    let alignment = alignment.try_into().map_err(|_| fault(at, "the alignment is too large"))?;
    let data = contents.take(length)?.rest();
    contents.finish("a resource").map(|()| Blob { alignment, data })
}
