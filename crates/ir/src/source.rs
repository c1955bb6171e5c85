//! Source texts, and positions in them.

use crate::{Attr, Diagnostic};
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

#[derive(Debug)]
pub struct Source {
    /// The file's name as diagnostics show it.
    pub name: String,
    pub text: String,
}

impl Source {
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Self {
        Self { name: name.into(), text: text.into() }
    }

    /// Reads a file, or standard input for the path `-`.
    pub fn read(path: &Path) -> Result<Self, Diagnostic> {
        let (name, bytes) = if path == "-" {
            let mut bytes = Vec::new();
            ("<stdin>".to_string(), std::io::stdin().read_to_end(&mut bytes).map(|_| bytes))
        } else {
            (path.display().to_string(), std::fs::read(path))
        };
        let bytes = bytes.map_err(|error| {
            Diagnostic::error(Loc::UNKNOWN, format!("cannot read {name}: {error}"))
        })?;
        Self::from_bytes(name, bytes)
    }

    /// Takes UTF-8, or UTF-16 with a byte-order mark. A byte that is neither becomes U+FFFD, which
    /// is harmless in a comment and a syntax error outside strings.
    pub fn from_bytes(name: String, bytes: Vec<u8>) -> Result<Self, Diagnostic> {
        if bytes.starts_with(b"ML\xefR") {
            let error = Diagnostic::error(
                Loc::UNKNOWN,
                format!("{name} is MLIR bytecode, and only text is read"),
            );
            return Err(error.help(format!("convert it with `mlir-opt {name} -o text.mlir`")));
        }
        let text = String::from_utf8(bytes)
            .unwrap_or_else(|invalid| encoding_rs::UTF_8.decode(invalid.as_bytes()).0.into_owned());
        Ok(Self { name, text })
    }
}

/// Where an op came from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Loc {
    /// A byte among all [`Sources`]. Zero is nowhere.
    pub position: u32,
    /// The `loc(...)` that the text gave.
    pub written: Option<Attr>,
}

impl Loc {
    pub const UNKNOWN: Self = Self::at(0);

    pub const fn at(position: u32) -> Self {
        Self { position, written: None }
    }
}

/// The texts behind one `Ir`, laid end to end so that one number is a position.
#[derive(Clone, Debug, Default)]
pub struct Sources(Vec<(u32, Arc<Source>)>);

impl Sources {
    /// The position of the text's first byte, or `None` if all texts together pass 4 GiB.
    pub fn add(&mut self, source: Arc<Source>) -> Option<u32> {
        let start = self.0.last().map_or(0, |(start, last)| *start as usize + last.text.len()) + 1;
        u32::try_from(start + source.text.len()).ok()?;
        self.0.push((start as u32, source));
        Some(start as u32)
    }

    /// Adds all of `others`, and gives what to add to a position among them.
    pub fn append(&mut self, others: &Self) -> Option<u32> {
        let shift = |(old, source): &(u32, Arc<Source>)| Some(self.add(source.clone())? - old);
        others.0.iter().map(shift).try_fold(0, |_, shift| shift)
    }

    /// The text that holds `loc`, and the byte offset in it.
    pub fn find(&self, loc: Loc) -> Option<(&Source, usize)> {
        let (start, source) = self.0.iter().rfind(|entry| entry.0 <= loc.position)?;
        Some((source, source.text.floor_char_boundary((loc.position - start) as usize)))
    }

    /// The file's name, and the line and column counted from one.
    pub fn line_and_column(&self, loc: Loc) -> Option<(&str, usize, usize)> {
        let (source, offset) = self.find(loc)?;
        let before = &source.text[..offset];
        let line = before.bytes().filter(|&byte| byte == b'\n').count() + 1;
        let column = offset - before.rfind('\n').map_or(0, |newline| newline + 1) + 1;
        Some((&source.name, line, column))
    }
}
