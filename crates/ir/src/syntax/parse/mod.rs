//! The parser's state and the top level of a file: aliases, ops and resources.
//!
//! It checks syntax and that each name has one definition and one type. All else is the verifier's.

mod affine;
mod attrs;
mod clauses;
mod dense;
mod formatted;
mod locations;
mod ops;
mod regions;
mod survey;
mod types;

pub(crate) use affine::Variables;
pub(crate) use formatted::Draft;
pub(crate) use regions::Argument;
pub use survey::{parse_aliased_type, survey_types};

use super::Format;
use super::scanner::{Parsed, Scanner, SyntaxError, fail};
use crate::dialects::builtin::Module;
use crate::limits::{ALIAS_GROWTH, MAX_ALIAS_BYTES, MAX_LOCATION_BYTES, MAX_NESTING};
use crate::{Abridged, Attr, Bytes, Diagnostic, Ir, Loc, Op, OpKind, Rewriter, Source, Type};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

#[derive(Clone, Copy, Debug, Default)]
pub struct ParseOptions {
    /// Whether ops, types and attributes of unknown dialects are kept as they are written.
    pub allow_unregistered: bool,
}

/// Reads a file into a `builtin.module` that is in no block. It is not verified.
pub fn parse(ir: &mut Ir, source: Source, options: &ParseOptions) -> Result<Op, Diagnostic> {
    let whole = 0..source.text.len();
    parse_part(ir, &Arc::new(source), whole, options)
}

/// As [`parse`], for a text whose long constants have been decoded.
pub fn parse_abridged(
    ir: &mut Ir,
    text: Abridged,
    options: &ParseOptions,
) -> Result<Op, Diagnostic> {
    let whole = 0..text.source.text.len();
    let ends = text.source.cuts.iter().map(|cut| cut.at);
    let constants = ends.zip(text.constants).collect();
    with_parser(ir, &Arc::new(text.source), whole, options, |p| {
        p.constants = constants;
        p.file()
    })
}

/// As [`parse`], for some bytes of a source. Locations refer to the whole.
pub fn parse_part(
    ir: &mut Ir,
    source: &Arc<Source>,
    part: Range<usize>,
    options: &ParseOptions,
) -> Result<Op, Diagnostic> {
    with_parser(ir, source, part, options, |p| p.file())
}

/// Reads one attribute. A number without a type of its own gets `ty`.
pub fn parse_attr(ir: &mut Ir, text: &str, ty: Option<Type>) -> Result<Attr, Diagnostic> {
    parse_fragment(ir, text, &ParseOptions::default(), |p| p.attr_or_number_of(ty))
}

pub fn parse_type(ir: &mut Ir, text: &str) -> Result<Type, Diagnostic> {
    parse_fragment(ir, text, &ParseOptions::default(), |p| p.ty())
}

/// Reads one attribute, which may also be a type.
pub fn parse_attr_with(
    ir: &mut Ir,
    text: &str,
    options: &ParseOptions,
) -> Result<Attr, Diagnostic> {
    parse_fragment(ir, text, options, |p| p.attr())
}

fn parse_fragment<T>(
    ir: &mut Ir,
    text: &str,
    options: &ParseOptions,
    read: impl FnOnce(&mut Parser) -> Parsed<T>,
) -> Result<T, Diagnostic> {
    with_parser(ir, &Arc::new(Source::new("<text>", text)), 0..text.len(), options, |p| {
        let found = read(p)?;
        if p.at_end() { Ok(found) } else { Err(p.expected("the end of the text")) }
    })
}

fn with_parser<T>(
    ir: &mut Ir,
    source: &Arc<Source>,
    part: Range<usize>,
    options: &ParseOptions,
    read: impl FnOnce(&mut Parser) -> Parsed<T>,
) -> Result<T, Diagnostic> {
    let Some(base) = ir.sources.add(source.clone()) else {
        return Err(Diagnostic::error(
            Loc::UNKNOWN,
            format!("{}: the input is over the limit of 4 GiB", source.name),
        ));
    };
    let mut parser = Parser {
        scanner: Scanner::new(&source.text[..part.end], part.start),
        rw: Rewriter::new(ir),
        options: *options,
        assumes_cores: false,
        base,
        default_dialect: "builtin",
        depth: 0,
        deepest: 0,
        expanded: 0,
        expansion_limit: MAX_ALIAS_BYTES + ALIAS_GROWTH * part.len(),
        aliases: FxHashMap::default(),
        known_types: FxHashMap::default(),
        formats: FxHashMap::default(),
        names: regions::Names::default(),
        late_locations: Vec::new(),
        resources: None,
        constants: BTreeMap::new(),
    };
    read(&mut parser).map_err(|error| {
        let SyntaxError { at, message, note, help } = *error;
        let notes = note.into_iter().map(|(at, note)| (parser.loc_at(at), note)).collect();
        Diagnostic { notes, help, ..Diagnostic::error(parser.loc_at(at), message) }
    })
}

/// What `#name` or `!name` stands for. A type is held as a type attribute.
#[derive(Clone, Copy)]
struct Alias {
    value: Attr,
    /// The length and the nesting of its text, with the aliases in it expanded.
    bytes: usize,
    depth: usize,
}

/// Dereferences to its scanner.
pub(crate) struct Parser<'a, 'ir> {
    scanner: Scanner<'a>,
    pub rw: Rewriter<'ir>,
    options: ParseOptions,
    /// Whether a sharded `#ttnn.ttnn_layout` may lack its core ranges, which a program's may not.
    pub assumes_cores: bool,
    /// The position of the text's first byte among all sources.
    base: u32,
    /// The dialect of an op whose name has none.
    default_dialect: &'static str,
    depth: usize,
    deepest: usize,
    /// The bytes of text that the uses of aliases have stood for so far.
    expanded: usize,
    expansion_limit: usize,
    aliases: FxHashMap<&'a str, Alias>,
    /// Types by their text, since a program repeats a few of them many times.
    known_types: FxHashMap<&'a str, Type>,
    formats: FxHashMap<OpKind, Rc<Format>>,
    names: regions::Names<'a>,
    late_locations: Vec<(locations::Located, &'a str, usize)>,
    /// Read ahead from the end of the file when the first is needed.
    resources: Option<FxHashMap<String, dense::Resource<'a>>>,
    /// The bytes of the abridged strings, by the offset at which the digits of each were cut.
    constants: BTreeMap<usize, Bytes>,
}

impl<'a> std::ops::Deref for Parser<'a, '_> {
    type Target = Scanner<'a>;

    fn deref(&self) -> &Scanner<'a> {
        &self.scanner
    }
}

impl std::ops::DerefMut for Parser<'_, '_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.scanner
    }
}

impl<'a> Parser<'a, '_> {
    fn loc_at(&self, offset: usize) -> Loc {
        Loc::at(self.base + offset as u32)
    }

    fn reach_depth(&mut self, depth: usize) -> Parsed {
        self.deepest = self.deepest.max(depth);
        if depth > MAX_NESTING {
            return fail(
                self.at(),
                format!("the text is nested more than {MAX_NESTING} deep, which is the limit"),
            );
        }
        Ok(())
    }

    /// Every recursion of the parser goes through here.
    pub fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        self.reach_depth(self.depth + 1)?;
        self.depth += 1;
        let found = read(self);
        self.depth -= 1;
        found
    }

    /// One item or more, between commas.
    pub fn separated<T>(&mut self, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Items between commas, within the two `brackets`.
    pub fn list<T>(
        &mut self,
        brackets: &str,
        item: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        self.within(brackets, |p| {
            if p.sees(&brackets[1..]) { Ok(Vec::new()) } else { p.separated(item) }
        })
    }

    pub fn within<T>(
        &mut self,
        brackets: &str,
        read: impl FnOnce(&mut Self) -> Parsed<T>,
    ) -> Parsed<T> {
        self.expect(&brackets[..1])?;
        let found = read(self)?;
        self.expect(&brackets[1..])?;
        Ok(found)
    }

    /// What follows `token`, if that is next.
    pub fn after<T>(
        &mut self,
        token: &str,
        read: impl FnOnce(&mut Self) -> Parsed<T>,
    ) -> Parsed<Option<T>> {
        self.eat(token).then(|| read(self)).transpose()
    }

    /// Several tokens, given with blanks between them.
    pub fn expect_all(&mut self, tokens: &str) -> Parsed {
        tokens.split(' ').try_for_each(|token| self.expect(token))
    }

    fn file(&mut self) -> Parsed<Op> {
        let start = self.loc_at(self.at());
        let (block, mark) = (self.rw.new_block(&[]), self.rw.op_count());
        while !self.at_end() {
            match self.peek() {
                sigil @ (b'#' | b'!') => self.define_alias(sigil)?,
                b'{' if self.sees("{-#") => drop(self.metadata()?),
                _ => self.op_in(block).map(drop)?,
            }
        }
        self.check_all_defined()?;
        self.resolve_late_locations()?;
        crate::newer::drop_unused_results(&mut self.rw, mark);
        let only = self.rw.first_op(block).filter(|&op| self.rw.next_op(op).is_none());
        if let Some(module) = only.filter(|&op| self.rw.is::<Module>(op)) {
            self.rw.detach(module);
            return Ok(module);
        }
        (self.rw.point, self.rw.loc) = (crate::InsertPoint::Detached, start);
        let module = Module::build(&mut self.rw);
        self.rw.set_blocks(module.body_region(&self.rw), &[block]);
        Ok(module.0)
    }

    fn define_alias(&mut self, sigil: u8) -> Parsed {
        let at = self.at();
        let name = self.prefixed(sigil, "an alias")?;
        if name.contains('.') {
            return fail(at, "names with a '.' are reserved for dialect-defined names");
        }
        self.expect("=")?;
        let (start, before) = (self.at(), self.expanded);
        self.deepest = 0;
        let value = if sigil == b'#' { self.attr()? } else { Attr::of_type(self.ty()?) };
        let bytes = self.at() - start + std::mem::replace(&mut self.expanded, before) - before;
        if value.is_location() && bytes > MAX_LOCATION_BYTES {
            return fail(
                at,
                format!(
                    "this location stands for over {MAX_LOCATION_BYTES} bytes of text, which is the limit"
                ),
            );
        }
        match self.aliases.insert(name, Alias { value, bytes, depth: self.deepest }) {
            Some(_) => fail(at, format!("redefinition of alias '{name}'")),
            None => Ok(()),
        }
    }

    fn use_alias(&mut self, name: &str, at: usize) -> Parsed<Attr> {
        let Some(&Alias { value, bytes, depth }) = self.aliases.get(name) else {
            return fail(at, format!("undefined symbol alias id '{}'", &name[1..]));
        };
        self.reach_depth(self.depth + depth.saturating_sub(1))?;
        self.expanded += bytes;
        if self.expanded > self.expansion_limit {
            return fail(
                at,
                format!(
                    "the aliases expand to over {} MiB of text, which is the limit",
                    self.expansion_limit >> 20
                ),
            );
        }
        Ok(value)
    }

    /// After `#` or `!`: the whole name with its sigil, and whether it is an alias.
    fn dialect_name(&mut self, sigil: u8) -> Parsed<(&'a str, bool)> {
        let name = self.prefixed(sigil, "a name")?;
        let has_body = self.adjacent() && self.sees("<");
        Ok((name, !name.contains('.') && !has_body))
    }

    /// The text of a type or attribute that no dialect here defines, without its sigil.
    fn opaque_text(&mut self, name: &str, at: usize, what: &str) -> Parsed<String> {
        let dialect = name[1..].split('.').next().unwrap_or_default();
        if crate::dialects::is_complete(dialect) {
            return fail(at, format!("unknown {what} '{name}' in the dialect '{dialect}'"));
        }
        // MLIR's own tools know these, so files that work there do not ask for the flag.
        let is_upstream =
            ["llvm", "gpu", "dlti", "spirv", "quant", "sparse_tensor", "pdl", "complex", "ptr"]
                .contains(&dialect);
        if !self.options.allow_unregistered
            && !is_upstream
            && !crate::dialects::tt::is_dialect(dialect)
        {
            let error = SyntaxError::new(
                at,
                format!("the {what} '{name}' belongs to the unregistered dialect '{dialect}'"),
            );
            return Err(error
                .help("`opt --allow-unregistered-dialect` keeps it as it is written".to_string()));
        }
        let body = if self.adjacent() && self.sees("<") { self.verbatim()? } else { String::new() };
        Ok(format!("{}{body}", &name[1..]))
    }
}
