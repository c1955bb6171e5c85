//! The tables that ops refer to, and the file that holds them.

use super::buffer::Buffer;
use crate::WriteOptions;
use crate::format::{BLOB_RESOURCE, MAGIC, section, since};
use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxBuildHasher;
use tilewright_ir::{Attr, Bytes, Dense, Diagnostic, Ir, Loc, OpKind, Trait, Type, intern_str};

const PRODUCER: &str = concat!("Tilewright ", env!("CARGO_PKG_VERSION"));

/// Each resource may be padded by this much.
const MAX_ALIGNMENT: usize = 1 << 21;

type Numbered<T> = IndexSet<T, FxBuildHasher>;

/// An encoded attribute or type.
pub struct Entry {
    pub dialect: usize,
    pub is_text: bool,
    pub data: Buffer,
}

struct Resource {
    alignment: usize,
    /// `None` if the IR only names it.
    data: Option<Bytes>,
}

pub struct Tables<'a> {
    pub ir: &'a Ir,
    pub options: WriteOptions,
    strings: Numbered<&'static str>,
    dialects: Numbered<&'static str>,
    op_names: Numbered<OpKind>,
    pub attrs: IndexMap<Attr, Entry, FxBuildHasher>,
    pub types: IndexMap<Type, Entry, FxBuildHasher>,
    properties: Numbered<Vec<u8>>,
    resources: IndexMap<&'static str, Resource, FxBuildHasher>,
}

impl<'a> Tables<'a> {
    pub fn new(ir: &'a Ir, options: WriteOptions) -> Self {
        Self {
            ir,
            options,
            strings: Numbered::default(),
            dialects: Numbered::default(),
            op_names: Numbered::default(),
            attrs: IndexMap::default(),
            types: IndexMap::default(),
            properties: Numbered::default(),
            resources: IndexMap::default(),
        }
    }

    pub fn string(&mut self, text: &'static str) -> usize {
        self.strings.insert_full(text).0
    }

    pub fn dialect(&mut self, name: &'static str) -> usize {
        self.dialects.insert_full(name).0
    }

    pub fn op_name(&mut self, kind: OpKind) -> usize {
        self.op_names.insert_full(kind).0
    }

    pub fn properties(&mut self, encoded: Buffer) -> usize {
        self.properties.insert_full(encoded.into_pieces().concat()).0
    }

    /// Constants from several files may have one key for different data. The later ones get a suffix.
    pub fn resource(&mut self, key: &'static str, dense: &Dense) -> usize {
        let (bytes, alignment) = (Bytes::clone(&dense.bytes()), self.ir.resource_alignment(key));
        let data = (alignment.is_some() || !bytes.is_empty()).then_some(bytes);
        let mut candidates =
            [key].into_iter().chain((1..).map(|suffix| intern_str(&format!("{key}_{suffix}"))));
        let is_same = |known: &Option<Bytes>| {
            known.as_deref().map(<[u8]>::as_ptr_range) == data.as_deref().map(<[u8]>::as_ptr_range)
                || *known == data
        };
        let fits = |candidate: &&str| {
            self.resources.get(candidate).is_none_or(|known| is_same(&known.data))
        };
        let entry =
            self.resources.entry(candidates.find(fits).expect("the suffixes do not run out"));
        let number = entry.index();
        let natural = dense.ty().element().bytes().unwrap_or(1);
        entry.or_insert(Resource {
            alignment: alignment.map_or(natural, |given| given.max(1) as usize),
            data,
        });
        number
    }

    pub fn into_file(mut self, ops: Buffer) -> Result<Buffer, Diagnostic> {
        let mut file = Buffer::default();
        file.bytes(MAGIC).number(self.options.version).bytes(PRODUCER.as_bytes()).byte(0);
        // The tables that add dialects and strings are made before those two.
        let op_names = self.op_name_groups();
        self.write_entries(&mut file);
        file.section(section::OPS, ops);
        self.write_resources(&mut file)?;
        file.section(section::DIALECTS, self.dialect_section(op_names));
        file.section(section::STRINGS, self.string_section());
        if self.options.version >= since::PROPERTIES {
            let (mut all, properties) = (Buffer::default(), Vec::from_iter(self.properties));
            all.list(&properties, |out, one| out.index(one.len()).bytes(one));
            file.section(section::PROPERTIES, all);
        }
        Ok(file)
    }

    fn op_name_groups(&mut self) -> Buffer {
        let (mut out, kinds) =
            (Buffer::default(), Vec::from_iter(std::mem::take(&mut self.op_names)));
        if self.options.version >= since::OP_NAME_COUNT {
            out.index(kinds.len());
        }
        for group in kinds.chunk_by(|a, b| a.dialect() == b.dialect()) {
            out.index(self.dialect(group[0].dialect())).list(group, |out, kind| {
                let name = self.string(kind.0.name.split_once('.').map_or("", |parts| parts.1));
                let is_registered = !kind.traits.contains(&Trait::Unregistered);
                if self.options.version >= since::PROPERTIES {
                    out.flagged(name, is_registered)
                } else {
                    out.index(name)
                }
            });
        }
        out
    }

    fn write_entries(&mut self, file: &mut Buffer) {
        let (mut sizes, mut data) = (Buffer::default(), Buffer::default());
        sizes.index(self.attrs.len()).index(self.types.len());
        let attrs: Vec<_> = std::mem::take(&mut self.attrs).into_values().collect();
        let types: Vec<_> = std::mem::take(&mut self.types).into_values().collect();
        for entries in [attrs, types] {
            for group in entries.chunk_by(|a, b| a.dialect == b.dialect) {
                sizes
                    .index(group[0].dialect)
                    .list(group, |out, entry| out.flagged(entry.data.len(), !entry.is_text));
            }
            for entry in entries {
                data.append(entry.data);
            }
        }
        file.section(section::ENTRY_SIZES, sizes).section(section::ENTRIES, data);
    }

    fn write_resources(&mut self, file: &mut Buffer) -> Result<(), Diagnostic> {
        if self.resources.is_empty() {
            return Ok(());
        }
        let (mut sizes, mut data, mut greatest_alignment) =
            (Buffer::default(), Buffer::default(), 1);
        let external_groups = 0;
        sizes.index(external_groups).index(self.dialect("builtin")).index(self.resources.len());
        for (key, Resource { alignment, data: bytes }) in std::mem::take(&mut self.resources) {
            if alignment > MAX_ALIGNMENT {
                let message = format!(
                    "the resource '{key}' is aligned to {alignment} bytes, and the limit is {MAX_ALIGNMENT}"
                );
                return Err(Diagnostic::error(Loc::UNKNOWN, message));
            }
            let start = data.len();
            if let Some(bytes) = bytes {
                data.index(alignment).index(bytes.len()).align(alignment).shared(bytes);
                greatest_alignment = greatest_alignment.max(alignment);
            }
            sizes.index(self.string(key)).index(data.len() - start).byte(BLOB_RESOURCE);
        }
        file.section(section::RESOURCE_SIZES, sizes).aligned_section(
            section::RESOURCES,
            data,
            greatest_alignment,
        );
        Ok(())
    }

    fn dialect_section(&mut self, op_names: Buffer) -> Buffer {
        let (mut out, names) =
            (Buffer::default(), Vec::from_iter(std::mem::take(&mut self.dialects)));
        out.list(&names, |out, name| {
            let (name, has_version) = (self.string(name), false);
            if self.options.version >= since::DIALECT_VERSIONS {
                out.flagged(name, has_version)
            } else {
                out.index(name)
            }
        });
        out.append(op_names);
        out
    }

    /// The sizes come last string first, and count a zero at the end.
    fn string_section(&self) -> Buffer {
        let mut out = Buffer::default();
        out.index(self.strings.len());
        for text in self.strings.iter().rev() {
            out.index(text.len() + 1);
        }
        for text in &self.strings {
            out.bytes(text.as_bytes()).byte(0);
        }
        out
    }
}
