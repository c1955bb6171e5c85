//! Source texts, and positions in them.

use crate::Attr;
use std::sync::Arc;

#[derive(Debug)]
pub struct Source {
    /// The file's name as diagnostics show it.
    pub name: String,
    pub text: String,
    /// What an [`Abridged`](crate::Abridged) text lacks, in order.
    pub(crate) cuts: Vec<Cut>,
}

/// Digits that are missing from the end of a hexadecimal string.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cut {
    pub at: usize,
    pub length: usize,
}

impl Source {
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Self {
        Self { name: name.into(), text: text.into(), cuts: Vec::new() }
    }

    /// Takes UTF-8, or UTF-16 with a byte-order mark. A byte that is neither becomes U+FFFD, which
    /// is harmless in a comment and a syntax error outside strings.
    pub fn from_bytes(name: String, bytes: Vec<u8>) -> Self {
        let text = String::from_utf8(bytes)
            .unwrap_or_else(|invalid| encoding_rs::UTF_8.decode(invalid.as_bytes()).0.into_owned());
        Self::new(name, text)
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

    /// The name of the model's node that the op came from.
    pub fn node(self) -> Option<&'static str> {
        let crate::Location::Named { name, .. } = self.written?.as_location()? else { return None };
        name.as_str()
    }
}

/// The texts behind one `Ir`, laid end to end so that one number is a position.
#[derive(Clone, Debug, Default)]
pub struct Sources(Vec<Placed>);

#[derive(Clone, Debug)]
struct Placed {
    start: u32,
    source: Arc<Source>,
    /// The length of an input that has no text.
    binary_length: Option<usize>,
}

impl Placed {
    fn len(&self) -> usize {
        self.binary_length.unwrap_or(self.source.text.len())
    }
}

impl Sources {
    /// The position of the text's first byte, or `None` if all texts together pass 4 GiB.
    pub fn add(&mut self, source: Arc<Source>) -> Option<u32> {
        self.place(Placed { start: 0, source, binary_length: None })
    }

    /// As [`Sources::add`], for bytecode: its ops have positions, but no text to show.
    pub fn add_binary(&mut self, name: &str, length: usize) -> Option<u32> {
        let source = Arc::new(Source::new(name, ""));
        self.place(Placed { start: 0, source, binary_length: Some(length) })
    }

    fn place(&mut self, placed: Placed) -> Option<u32> {
        let start = self.0.last().map_or(0, |last| last.start as usize + last.len()) + 1;
        u32::try_from(start + placed.len()).ok()?;
        self.0.push(Placed { start: start as u32, ..placed });
        Some(start as u32)
    }

    /// Adds all of `others`, and gives what to add to a position among them.
    pub fn append(&mut self, others: &Self) -> Option<u32> {
        let shift = |other: &Placed| Some(self.place(other.clone())? - other.start);
        others.0.iter().map(shift).try_fold(0, |_, shift| shift)
    }

    pub fn all(&self) -> impl Iterator<Item = &Source> {
        self.0.iter().map(|placed| &*placed.source)
    }

    fn holder(&self, loc: Loc) -> Option<(&Placed, usize)> {
        let placed = self.0.iter().rfind(|placed| placed.start <= loc.position)?;
        Some((placed, (loc.position - placed.start) as usize))
    }

    /// The text that holds `loc`, and the byte offset in it.
    pub fn find(&self, loc: Loc) -> Option<(&Source, usize)> {
        let (placed, offset) = self.holder(loc).filter(|found| found.0.binary_length.is_none())?;
        Some((&placed.source, placed.source.text.floor_char_boundary(offset)))
    }

    /// The file's name, and the line and column counted from one. For bytecode they are those of
    /// the op's location, or else zero.
    pub fn line_and_column(&self, loc: Loc) -> Option<(&str, usize, usize)> {
        let (placed, offset) = self.holder(loc)?;
        if placed.binary_length.is_some() {
            let place = loc.written.and_then(|written| written.as_location()?.place());
            let (name, start) = place.unwrap_or((&placed.source.name, Default::default()));
            return Some((name, start.line as usize, start.column as usize));
        }
        let before = &placed.source.text[..placed.source.text.floor_char_boundary(offset)];
        let line = before.bytes().filter(|&byte| byte == b'\n').count() + 1;
        let start = before.rfind('\n').map_or(0, |newline| newline + 1);
        let on_line = placed.source.cuts.iter().filter(|cut| (start..=offset).contains(&cut.at));
        let missing: usize = on_line.map(|cut| cut.length).sum();
        Some((&placed.source.name, line, before.len() - start + missing + 1))
    }
}
