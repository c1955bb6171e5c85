//! Source texts, and positions in them.

use crate::Attr;
use std::ops::Range;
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

    /// Takes UTF-8, or UTF-16 with a byte-order mark. A byte that is neither becomes U+FFFD, which
    /// is harmless in a comment and a syntax error outside strings.
    pub fn from_bytes(name: String, bytes: Vec<u8>) -> Self {
        let text = String::from_utf8(bytes)
            .unwrap_or_else(|invalid| encoding_rs::UTF_8.decode(invalid.as_bytes()).0.into_owned());
        Self { name, text }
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
pub struct Sources(Vec<Placed>);

#[derive(Clone, Debug)]
struct Placed {
    start: u32,
    source: Arc<Source>,
    /// The offsets of what was cut from the text as it was read, in order.
    cuts: Arc<[Range<usize>]>,
    /// The length of an input that has no text.
    binary_length: Option<usize>,
}

/// How much stays at each end of a long hexadecimal string: more than a diagnostic shows.
const KEPT_DIGITS: usize = 512;

impl Placed {
    fn len(&self) -> usize {
        let text = || self.source.text.len() + self.cuts.iter().map(Range::len).sum::<usize>();
        self.binary_length.unwrap_or_else(text)
    }

    /// The offset in what is left of the text.
    fn shortened(&self, offset: usize) -> usize {
        let cut = self.cuts.iter().map(|cut| offset.clamp(cut.start, cut.end) - cut.start);
        self.source.text.floor_char_boundary(offset - cut.sum::<usize>())
    }
}

impl Sources {
    /// The position of the text's first byte, or `None` if all texts together pass 4 GiB.
    pub fn add(&mut self, source: Arc<Source>) -> Option<u32> {
        self.place(Placed { start: 0, source, cuts: Arc::default(), binary_length: None })
    }

    /// As [`Sources::add`], for bytecode: its ops have positions, but no text to show.
    pub fn add_binary(&mut self, name: &str, length: usize) -> Option<u32> {
        let source = Arc::new(Source::new(name, ""));
        self.place(Placed { start: 0, source, cuts: Arc::default(), binary_length: Some(length) })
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

    /// Drops the middle of the long hexadecimal strings of the last text, which are twice the size
    /// of a model's weights. Positions, lines and columns stay as they were.
    pub fn abridge(&mut self) {
        let Some(last) = self.0.last_mut().filter(|last| last.cuts.is_empty()) else { return };
        let (text, mut cuts, mut previous) = (&last.source.text, Vec::new(), 0);
        for (quote, _) in text.match_indices('"') {
            let between = &text[std::mem::replace(&mut previous, quote)..quote];
            if between.len() > 4 * KEPT_DIGITS
                && between.starts_with("\"0x")
                && !between.contains('\n')
            {
                let (from, to) = (quote - between.len() + KEPT_DIGITS, quote - KEPT_DIGITS);
                cuts.push(text.floor_char_boundary(from)..text.floor_char_boundary(to));
            }
        }
        if let Some(end) = cuts.last().map(|cut| cut.end) {
            let starts = [0].into_iter().chain(cuts.iter().map(|cut| cut.end));
            let kept = starts.zip(&cuts).map(|(start, cut)| &text[start..cut.start]);
            let text: String = kept.chain([&text[end..]]).collect();
            (last.source, last.cuts) =
                (Arc::new(Source::new(&last.source.name, text)), cuts.into());
        }
    }

    fn holder(&self, loc: Loc) -> Option<(&Placed, usize)> {
        let placed = self.0.iter().rfind(|placed| placed.start <= loc.position)?;
        Some((placed, (loc.position - placed.start) as usize))
    }

    /// The text that holds `loc`, and the byte offset in it.
    pub fn find(&self, loc: Loc) -> Option<(&Source, usize)> {
        let (placed, offset) = self.holder(loc).filter(|found| found.0.binary_length.is_none())?;
        Some((&placed.source, placed.shortened(offset)))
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
        let before = &placed.source.text[..placed.shortened(offset)];
        let line = before.bytes().filter(|&byte| byte == b'\n').count() + 1;
        let start = before.rfind('\n').map_or(0, |newline| newline + 1);
        let (mut column, mut removed) = (before.len() - start + 1, 0);
        for cut in placed.cuts.iter().take_while(|cut| cut.end <= offset) {
            column += if cut.start - removed >= start { cut.len() } else { 0 };
            removed += cut.len();
        }
        Some((&placed.source.name, line, column))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_abridged_text_keeps_its_lines_and_columns() {
        let digits = "AB".repeat(5000);
        let text = format!("a \"0x{digits}\" b\nc \"0x{digits}\" d \"0x{digits}\" e\nf");
        let mut sources = Sources::default();
        let start = sources.add(Arc::new(Source::new("weights", &text))).unwrap();
        let whole = sources.clone();
        sources.abridge();
        for (offset, letter) in text.match_indices(|c| matches!(c, 'a'..='f')) {
            let loc = Loc::at(start + offset as u32);
            assert_eq!(sources.line_and_column(loc), whole.line_and_column(loc));
            let (source, offset) = sources.find(loc).unwrap();
            assert!(source.text[offset..].starts_with(letter) && source.text.len() < 4000);
        }
    }
}
