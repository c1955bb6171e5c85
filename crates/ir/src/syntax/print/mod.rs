//! The printer: text that follows MLIR's to the blank, so that users' FileCheck tests hold.
//!
//! One pass writes the body and finds the aliases, which go before it. Large constants are only
//! marked in the body, and are turned to hexadecimal on their way out.

mod attrs;
mod dense;
mod formatted;
mod names;
mod ops;

pub(crate) use attrs::quoted;
pub(crate) use ops::RegionStyle;

use super::Format;
use crate::{AffineExpr, AffineMap, Attr, AttrKind, Dense, Ir, Op, OpKind, Type};
use rustc_hash::FxHashMap;
use std::fmt::{self, Display, Write as _};
use std::io;
use std::rc::Rc;

#[derive(Clone, Copy, Debug, Default)]
pub struct PrintOptions {
    /// Every op in the generic form, which also works for IR that does not verify.
    pub generic: bool,
    /// Maps, sets and locations in place, without aliases.
    pub local_scope: bool,
    pub locations: bool,
    /// Regions as `{...}`.
    pub skip_regions: bool,
    /// Constants with more elements than this are left out, unless they are splats.
    pub elide_constants_above: Option<u64>,
}

/// The text of `op`, ending in a newline. Only an op that is in no block gets aliases.
pub fn print(ir: &Ir, op: Op, options: &PrintOptions) -> String {
    let mut bytes = Vec::new();
    print_to(&mut bytes, ir, op, options).expect("writing to memory does not fail");
    String::from_utf8(bytes).expect("the printer writes text")
}

/// As [`print`], without ever holding the text of large constants.
pub fn print_to(
    out: &mut dyn io::Write,
    ir: &Ir,
    op: Op,
    options: &PrintOptions,
) -> io::Result<()> {
    let local_scope = options.local_scope || ir.parent_block(op).is_some();
    let mut printer = Printer::new(ir, PrintOptions { local_scope, ..*options });
    printer.names = names::Names::of(ir, op, options.generic);
    printer.op(op);
    printer.put("\n");
    let body = std::mem::take(&mut printer.text);
    let [maps, sets, locations] = std::mem::take(&mut printer.aliases);
    printer.options.local_scope = true;
    printer.define_aliases(0, &maps);
    printer.define_aliases(1, &sets);
    out.write_all(std::mem::take(&mut printer.text).as_bytes())?;
    printer.write_with_constants(out, &body)?;
    printer.define_aliases(2, &locations);
    out.write_all(printer.text.as_bytes())?;
    if ir.parent_block(op).is_none() { printer.write_resources(out) } else { Ok(()) }
}

const ALIAS_NAMES: [&str; 3] = ["#map", "#set", "#loc"];

pub(crate) struct Printer<'a> {
    pub ir: &'a Ir,
    options: PrintOptions,
    text: String,
    indent: usize,
    /// The dialect whose prefix op names leave out.
    default_dialect: &'static str,
    names: names::Names,
    /// The number of each aliased attribute, for each of [`ALIAS_NAMES`].
    aliases: [FxHashMap<Attr, usize>; 3],
    known_types: FxHashMap<Type, String>,
    formats: FxHashMap<OpKind, Rc<Format>>,
    /// The constants that the text only marks, and the resources that it names.
    constants: Vec<&'static Dense>,
    resources: Vec<&'static Dense>,
    /// For each source, by the position of its first byte: where its lines start.
    line_starts: FxHashMap<u32, Vec<usize>>,
}

impl<'a> Printer<'a> {
    fn new(ir: &'a Ir, options: PrintOptions) -> Self {
        Self {
            ir,
            options,
            text: String::new(),
            indent: 0,
            default_dialect: "builtin",
            names: names::Names::default(),
            aliases: Default::default(),
            known_types: FxHashMap::default(),
            formats: FxHashMap::default(),
            constants: Vec::new(),
            resources: Vec::new(),
            line_starts: FxHashMap::default(),
        }
    }

    pub fn put(&mut self, text: &str) -> &mut Self {
        self.text.push_str(text);
        self
    }

    pub fn show(&mut self, item: impl Display) -> &mut Self {
        let _ = write!(self.text, "{item}");
        self
    }

    pub fn newline(&mut self) -> &mut Self {
        self.text.push('\n');
        self.text.extend(std::iter::repeat_n(' ', self.indent));
        self
    }

    pub fn indented(&mut self, by: usize, write: impl FnOnce(&mut Self)) {
        self.indent += by;
        write(self);
        self.indent -= by;
    }

    /// Items with commas between them.
    pub fn each<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        mut write: impl FnMut(&mut Self, T) -> &mut Self,
    ) -> &mut Self {
        for (position, item) in items.into_iter().enumerate() {
            write(self.put(if position == 0 { "" } else { ", " }), item);
        }
        self
    }

    fn alias_name(&mut self, family: usize, number: usize) -> &mut Self {
        self.put(ALIAS_NAMES[family]);
        if number > 0 { self.show(number) } else { self }
    }

    /// Writes the alias of `attr` if it gets one.
    fn alias(&mut self, attr: Attr) -> bool {
        let family = match attr.kind() {
            _ if self.options.local_scope => return false,
            AttrKind::Map(_) => 0,
            AttrKind::Set(_) => 1,
            _ if attr.is_location() => 2,
            _ => return false,
        };
        let next = self.aliases[family].len();
        let number = *self.aliases[family].entry(attr).or_insert(next);
        self.alias_name(family, number);
        true
    }

    fn define_aliases(&mut self, family: usize, aliases: &FxHashMap<Attr, usize>) {
        let mut in_order: Vec<_> = aliases.iter().collect();
        in_order.sort_by_key(|entry| entry.1);
        for (&attr, &number) in in_order {
            self.alias_name(family, number).put(" = ").attr(attr).put("\n");
        }
    }
}

/// Shows a type, an attribute or a map as it is written, on its own.
fn display(
    f: &mut fmt::Formatter<'_>,
    write: impl for<'p, 'a> FnOnce(&'p mut Printer<'a>) -> &'p mut Printer<'a>,
) -> fmt::Result {
    let ir = Ir::new();
    let mut printer =
        Printer::new(&ir, PrintOptions { local_scope: true, ..PrintOptions::default() });
    write(&mut printer);
    let mut bytes = Vec::new();
    printer.write_with_constants(&mut bytes, &printer.text).map_err(|_| fmt::Error)?;
    f.pad(&String::from_utf8_lossy(&bytes))
}

impl Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        display(f, |p| p.ty(*self))
    }
}

impl Display for Attr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        display(f, |p| p.attr(*self))
    }
}

impl Display for AffineMap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        display(f, |p| p.map(*self))
    }
}

impl Display for AffineExpr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        display(f, |p| p.affine_expr(*self, None))
    }
}
