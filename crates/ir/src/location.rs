//! What `loc(...)` says about where an op came from. It is kept to be written again.

use crate::{Attr, AttrKind, Ir, Loc, Value};
use rustc_hash::FxHashMap;

/// Both count from one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct LineColumn {
    pub line: u64,
    pub column: u64,
}

/// Names are string attributes, and the locations within are location attributes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Location {
    Unknown,
    /// A point in a file ends where it starts.
    File {
        name: Attr,
        start: LineColumn,
        end: LineColumn,
    },
    Named {
        name: Attr,
        inner: Attr,
    },
    CallSite {
        callee: Attr,
        caller: Attr,
    },
    Fused {
        parts: Vec<Attr>,
        metadata: Option<Attr>,
    },
}

impl Location {
    pub fn attr(self) -> Attr {
        Attr::new(AttrKind::Location(self))
    }

    /// The first place in a file that it names.
    pub fn place(&self) -> Option<(&'static str, LineColumn)> {
        let within = |inner: &Attr| inner.as_location()?.place();
        match self {
            Self::Unknown => None,
            Self::File { name, start, .. } => Some((name.as_str()?, *start)),
            Self::Named { inner, .. } => within(inner),
            Self::CallSite { callee, caller } => within(callee).or_else(|| within(caller)),
            Self::Fused { parts, .. } => parts.iter().find_map(within),
        }
    }
}

/// Gives many ops their locations, and finds the lines of each source only once.
#[derive(Default)]
pub struct Locator {
    /// By the position of each source's first byte.
    sources: FxHashMap<u32, Lines>,
}

struct Lines {
    file: Attr,
    starts: Vec<usize>,
}

impl Locator {
    /// The location that the input gave, or else the place in the text.
    pub fn locate(&mut self, ir: &Ir, loc: Loc) -> Attr {
        if let Some(written) = loc.written {
            return written;
        }
        let Some((source, offset)) = ir.sources.find(loc) else { return Location::Unknown.attr() };
        let lines = self.sources.entry(loc.position - offset as u32).or_insert_with(|| {
            let later = memchr::memchr_iter(b'\n', source.text.as_bytes()).map(|end| end + 1);
            Lines {
                file: Attr::string(&source.name),
                starts: [0].into_iter().chain(later).collect(),
            }
        });
        let line = lines.starts.partition_point(|&start| start <= offset);
        let column = offset - lines.starts[line - 1] + 1;
        let start = LineColumn { line: line as u64, column: column as u64 };
        Location::File { name: lines.file, start, end: start }.attr()
    }

    /// An argument without a location of its own has the place of the op that owns its block.
    pub fn locate_argument(&mut self, ir: &Ir, argument: Value) -> Attr {
        let written = ir.argument_locations.get(&argument).copied();
        self.locate(ir, Loc { written, ..ir.value_loc(argument) })
    }
}

impl Ir {
    pub fn set_argument_location(&mut self, argument: Value, location: Attr) {
        self.argument_locations.insert(argument, location);
    }
}
