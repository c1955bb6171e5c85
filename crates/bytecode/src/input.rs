//! A program as it arrives: text or bytecode, told apart by the first bytes.

use crate::format::MAGIC;
use std::fs::File;
use std::io::{self, BufReader, Chain, Cursor, Read};
use std::path::Path;
use tilewright_ir::{Abridged, Bytes, Diagnostic, Ir, Loc, Op, ParseOptions, PrintOptions, Source};

/// A smaller file is read, which is as quick as mapping it.
const LEAST_MAPPED_BYTES: u64 = 1 << 20;
/// Text is read this much at a time, which stays in the cache while it is decoded.
const WINDOW_BYTES: usize = 128 << 10;

#[derive(Clone, Debug)]
pub struct Bytecode {
    /// The file's name as diagnostics show it.
    pub name: String,
    /// Large constants stay parts of these.
    pub bytes: Bytes,
}

impl Bytecode {
    pub fn copied(name: &str, bytes: &[u8]) -> Self {
        Self { name: name.to_owned(), bytes: Bytes::copy_from_slice(bytes) }
    }

    /// Reads it into a `builtin.module` that is in no block. It is not verified.
    pub fn parse(&self, ir: &mut Ir, options: &ParseOptions) -> Result<Op, Diagnostic> {
        crate::read::read(ir, self, options)
    }
}

#[derive(Debug)]
pub enum Input {
    Text(Source),
    Bytecode(Bytecode),
}

impl Input {
    pub fn from_bytes(name: String, bytes: Vec<u8>) -> Self {
        if bytes.starts_with(MAGIC) {
            Self::Bytecode(Bytecode { name, bytes: bytes.into() })
        } else {
            Self::Text(Source::from_bytes(name, bytes))
        }
    }

    /// Reads a file, or standard input for the path `-`. A large file of bytecode is mapped, so
    /// nothing may write to it while its constants are in use.
    pub fn read(path: &Path) -> Result<Self, Diagnostic> {
        Opened::path(path, |opened| match opened {
            Opened::Bytecode(bytecode) => Ok(Self::Bytecode(bytecode)),
            Opened::Text { name, mut stream } => {
                let mut bytes = Vec::new();
                stream.read_to_end(&mut bytes)?;
                Ok(Self::Text(Source::from_bytes(name, bytes)))
            }
        })
    }

    /// As [`Input::read`] and then [`Input::parse`], without holding the text of large constants.
    pub fn parse_file(path: &Path, ir: &mut Ir, options: &ParseOptions) -> Result<Op, Diagnostic> {
        Opened::path(path, |opened| match opened {
            Opened::Bytecode(bytecode) => Ok(bytecode.parse(ir, options)),
            Opened::Text { name, stream } => {
                let text = Abridged::read(name, BufReader::with_capacity(WINDOW_BYTES, stream))?;
                Ok(tilewright_ir::parse_abridged(ir, text, options))
            }
        })?
    }

    /// The same input, which no longer depends on its file.
    #[must_use]
    pub fn in_memory(self) -> Self {
        match self {
            Self::Bytecode(Bytecode { name, bytes }) => {
                Self::Bytecode(Bytecode::copied(&name, &bytes))
            }
            text @ Self::Text(_) => text,
        }
    }

    /// Reads it into a `builtin.module` that is in no block. It is not verified.
    pub fn parse(self, ir: &mut Ir, options: &ParseOptions) -> Result<Op, Diagnostic> {
        match self {
            Self::Text(source) => tilewright_ir::parse(ir, source, options),
            Self::Bytecode(bytecode) => bytecode.parse(ir, options),
        }
    }

    /// For what works on text alone. Bytecode is printed in the generic form, without large constants.
    pub fn into_outline(self) -> Result<Source, Diagnostic> {
        /// Enough for the constants that stand within types.
        const KEPT_ELEMENTS: u64 = 4096;
        let bytecode = match self {
            Self::Text(source) => return Ok(source),
            Self::Bytecode(bytecode) => bytecode,
        };
        let mut ir = Ir::new();
        let module = bytecode.parse(&mut ir, &ParseOptions { allow_unregistered: true })?;
        let options = PrintOptions {
            generic: true,
            elide_constants_above: Some(KEPT_ELEMENTS),
            ..PrintOptions::default()
        };
        Ok(Source::new(bytecode.name, tilewright_ir::print(&ir, module, &options)))
    }
}

/// An input of which only enough has been read to tell its kind, if that is text.
enum Opened {
    Bytecode(Bytecode),
    Text { name: String, stream: Chain<Cursor<Vec<u8>>, Box<dyn Read>> },
}

impl Opened {
    fn path<T>(path: &Path, read: impl FnOnce(Self) -> io::Result<T>) -> Result<T, Diagnostic> {
        let name = if path == "-" { "<stdin>".to_owned() } else { path.display().to_string() };
        let opened = match path == "-" {
            true => Self::stream(name.clone(), io::stdin(), |_| None),
            false => {
                File::open(path).and_then(|file| Self::stream(name.clone(), file, map_if_large))
            }
        };
        opened.and_then(read).map_err(|error| {
            Diagnostic::error(Loc::UNKNOWN, format!("cannot read {name}: {error}"))
        })
    }

    fn stream<R: Read + 'static>(
        name: String,
        mut rest: R,
        map: fn(&R) -> Option<Bytes>,
    ) -> io::Result<Self> {
        let mut start = Vec::new();
        (&mut rest).take(MAGIC.len() as u64).read_to_end(&mut start)?;
        if start != MAGIC {
            return Ok(Self::Text { name, stream: Cursor::new(start).chain(Box::new(rest)) });
        }
        if let Some(bytes) = map(&rest) {
            return Ok(Self::Bytecode(Bytecode { name, bytes }));
        }
        rest.read_to_end(&mut start)?;
        Ok(Self::Bytecode(Bytecode { name, bytes: start.into() }))
    }
}

fn map_if_large(file: &File) -> Option<Bytes> {
    (file.metadata().ok()?.len() >= LEAST_MAPPED_BYTES).then(|| map(file).ok())?
}

#[expect(unsafe_code)]
fn map(file: &File) -> io::Result<Bytes> {
    // SAFETY: the map is only read. No system can promise that other programs leave the file
    // alone meanwhile, so `Input::read` and docs/bytecode.md ask for that.
    unsafe { memmap2::Mmap::map(file) }.map(Bytes::from_owner)
}
