//! A program as it arrives: text, bytecode or an ONNX model, told apart by the first bytes.

mod data;

use crate::mapped;
use std::fs::File;
use std::io::{self, BufReader, Chain, Cursor, Read};
use std::path::Path;
use tilewright_bytecode::{Bytecode, MAGIC};
use tilewright_import::onnx::{self, FixedSize, Model};
use tilewright_ir::{Abridged, Bytes, Diagnostic, Ir, Loc, Op, ParseOptions, PrintOptions, Source};

/// Text is read this much at a time, which stays in the cache while it is decoded.
const WINDOW_BYTES: usize = 128 << 10;
/// How the note starts that a clone without Git LFS has in a large file's place.
const LFS_POINTER: &[u8] = b"version https://git-lfs";

#[derive(Debug)]
pub enum Input {
    Text(Source),
    Bytecode(Bytecode),
    Onnx(Model),
}

#[derive(PartialEq)]
enum Format {
    Text,
    Bytecode,
    Onnx,
}

impl Format {
    /// A damaged model is known by its name, so that the error speaks of ONNX.
    fn of(name: &str, start: &[u8]) -> Result<Self, Diagnostic> {
        if start.starts_with(LFS_POINTER) {
            let message =
                format!("{name} is a Git LFS pointer, and not the file that it stands for");
            return Err(lfs_help(Diagnostic::error(Loc::UNKNOWN, message)));
        }
        Ok(match start {
            _ if start.starts_with(MAGIC) => Self::Bytecode,
            [onnx::FIRST_BYTE, ..] => Self::Onnx,
            _ if name.ends_with(".onnx") => Self::Onnx,
            _ => Self::Text,
        })
    }

    fn input(self, name: String, bytes: Bytes) -> Result<Input, Diagnostic> {
        Ok(match self {
            Self::Text => Input::Text(Source::from_bytes(name, bytes.into())),
            Self::Bytecode => Input::Bytecode(Bytecode { name, bytes }),
            Self::Onnx => Input::Onnx(Model::decode(name, bytes)?),
        })
    }
}

fn lfs_help(error: Diagnostic) -> Diagnostic {
    error.help("fetch the file with `git lfs pull`")
}

/// Only a model has names for its open sizes.
pub(crate) fn refuse_sizes(sizes: &[FixedSize]) -> Result<(), Diagnostic> {
    let Some(size) = sizes.first() else { return Ok(()) };
    let message = format!(
        "cannot fix the size `{}`: only an ONNX model names its sizes",
        size.name.escape_debug()
    );
    Err(Diagnostic::error(Loc::UNKNOWN, message))
}

impl Input {
    /// A model that is given so has no folder, and therefore no external data.
    pub fn from_bytes(name: String, bytes: Vec<u8>) -> Result<Self, Diagnostic> {
        Format::of(&name, &bytes)?.input(name, bytes.into())
    }

    /// Reads a file, or standard input for the path `-`. A large file that is no text is mapped,
    /// so nothing may write to it while its constants are in use.
    pub fn read(path: &Path) -> Result<Self, Diagnostic> {
        match Opened::path(path)? {
            Opened::Binary(input) => Ok(input),
            Opened::Text { name, mut stream } => {
                let mut bytes = Vec::new();
                stream.read_to_end(&mut bytes).map_err(|cause| unreadable(&name, &cause))?;
                Ok(Self::Text(Source::from_bytes(name, bytes)))
            }
        }
    }

    /// As [`Input::read`] and then [`Input::parse`], without holding the text of large constants.
    pub fn parse_file(
        path: &Path,
        ir: &mut Ir,
        options: &ParseOptions,
        sizes: &[FixedSize],
    ) -> Result<Op, Diagnostic> {
        match Opened::path(path)? {
            Opened::Binary(input) => input.parse(ir, options, sizes),
            Opened::Text { name, stream } => {
                refuse_sizes(sizes)?;
                let text =
                    Abridged::read(name.clone(), BufReader::with_capacity(WINDOW_BYTES, stream));
                tilewright_ir::parse_abridged(
                    ir,
                    text.map_err(|cause| unreadable(&name, &cause))?,
                    options,
                )
            }
        }
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Text(source) => &source.name,
            Self::Bytecode(bytecode) => &bytecode.name,
            Self::Onnx(model) => &model.name,
        }
    }

    /// The same input, which no longer depends on its files.
    pub fn in_memory(self) -> Result<Self, Diagnostic> {
        let copy = |bytes: &Bytes| Bytes::copy_from_slice(bytes);
        Ok(match self {
            Self::Text(_) => self,
            Self::Bytecode(Bytecode { name, bytes }) => {
                Self::Bytecode(Bytecode::copied(&name, &bytes))
            }
            Self::Onnx(mapped) => {
                let mut model = Model::decode(mapped.name, copy(&mapped.bytes))?;
                model
                    .data
                    .extend(mapped.data.into_iter().map(|(file, bytes)| (file, copy(&bytes))));
                Self::Onnx(model)
            }
        })
    }

    /// Reads it into a `builtin.module` that is in no block. It is not verified.
    pub fn parse(
        self,
        ir: &mut Ir,
        options: &ParseOptions,
        sizes: &[FixedSize],
    ) -> Result<Op, Diagnostic> {
        match self {
            Self::Text(source) => {
                refuse_sizes(sizes).and_then(|()| tilewright_ir::parse(ir, source, options))
            }
            Self::Bytecode(bytecode) => {
                refuse_sizes(sizes).and_then(|()| bytecode.parse(ir, options))
            }
            Self::Onnx(model) => model.import(ir, sizes),
        }
    }

    /// For what works on text alone. The others are printed in the generic form, without large constants.
    pub fn into_outline(self) -> Result<Source, Diagnostic> {
        /// Enough for the constants that stand within types.
        const KEPT_ELEMENTS: u64 = 4096;
        if let Self::Text(source) = self {
            return Ok(source);
        }
        let (name, mut ir) = (self.name().to_owned(), Ir::new());
        let module = self.parse(&mut ir, &ParseOptions { allow_unregistered: true }, &[])?;
        let options = PrintOptions {
            generic: true,
            elide_constants_above: Some(KEPT_ELEMENTS),
            ..PrintOptions::default()
        };
        Ok(Source::new(name, tilewright_ir::print(&ir, module, &options)))
    }
}

fn unreadable(name: &str, cause: &io::Error) -> Diagnostic {
    Diagnostic::error(Loc::UNKNOWN, format!("cannot read {name}: {cause}"))
}

/// An input of which only enough has been read to tell its kind, if that is text.
enum Opened {
    Binary(Input),
    Text { name: String, stream: Chain<Cursor<Vec<u8>>, Box<dyn Read>> },
}

impl Opened {
    fn path(path: &Path) -> Result<Self, Diagnostic> {
        if path == "-" {
            return Self::stream("<stdin>".to_owned(), io::stdin(), |_| None);
        }
        let name = path.display().to_string();
        let file = File::open(path).map_err(|cause| unreadable(&name, &cause))?;
        let mut opened = Self::stream(name, file, mapped::input_if_large)?;
        if let Self::Binary(Input::Onnx(model)) = &mut opened {
            data::attach(model, path)?;
        }
        Ok(opened)
    }

    fn stream<R: Read + 'static>(
        name: String,
        mut rest: R,
        map: fn(&R) -> Option<Bytes>,
    ) -> Result<Self, Diagnostic> {
        let (mut start, failed) = (Vec::new(), |cause: io::Error| unreadable(&name, &cause));
        (&mut rest).take(LFS_POINTER.len() as u64).read_to_end(&mut start).map_err(failed)?;
        let format = Format::of(&name, &start)?;
        if format == Format::Text {
            return Ok(Self::Text { name, stream: Cursor::new(start).chain(Box::new(rest)) });
        }
        let bytes = match map(&rest) {
            Some(mapped) => mapped,
            None => rest.read_to_end(&mut start).map(|_| start.into()).map_err(failed)?,
        };
        format.input(name, bytes).map(Self::Binary)
    }
}
