//! The printer: text that follows MLIR's to the blank, so that users' FileCheck tests hold.
//!
//! One pass writes the body and finds the aliases, which go before it. Large constants are only
//! marked in the body, and are turned to hexadecimal on their way out.

mod attrs;
mod clauses;
mod dense;
mod formatted;
mod names;
mod ops;

pub use attrs::quoted;
pub(crate) use ops::RegionStyle;

use super::Format;
use crate::dialects::tt;
use crate::{AffineExpr, AffineMap, Attr, AttrKind, Dense, Ir, Locator, Op, OpKind, Type, Value};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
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
    /// A value whose location is a name is called by that.
    pub names_from_locations: bool,
    /// The syntax and the ops of MLIR after 22. The IR must verify.
    pub newer_syntax: bool,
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
    let restated = options.newer_syntax.then(|| crate::newer::restated(ir, op));
    let (ir, op) = restated.as_ref().map_or((ir, op), |(ir, op)| (ir, *op));
    let local_scope = options.local_scope || ir.parent_block(op).is_some();
    let mut printer = Printer::new(ir, PrintOptions { local_scope, ..*options });
    printer.names = names::Names::of(ir, op, options);
    printer.op(op);
    printer.put("\n");
    let body = std::mem::take(&mut printer.text);
    let [layouts, leaves] = [Tier::Layouts, Tier::Leaves].map(|tier| printer.define_aliases(tier));
    printer.write_with_constants(out, &(leaves + &layouts))?;
    printer.write_with_constants(out, &body)?;
    out.write_all(printer.define_aliases(Tier::Locations).as_bytes())?;
    if ir.parent_block(op).is_none() { printer.write_resources(out) } else { Ok(()) }
}

/// What [`print`] calls `value`, such as `%arg0`.
pub fn value_name(ir: &Ir, value: Value, options: &PrintOptions) -> String {
    let mut printer = Printer::new(ir, *options);
    let owner = ir.defining_op(value).or_else(|| ir.block_owner(ir.defining_block(value)?));
    if let Some(owner) = owner {
        printer.names = names::Names::of(ir, owner, options);
    }
    printer.value(value);
    printer.text
}

/// The groups in which aliases are defined, in order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Tier {
    Leaves,
    Layouts,
    Locations,
}

pub(crate) struct Printer<'a> {
    pub ir: &'a Ir,
    options: PrintOptions,
    text: String,
    indent: usize,
    /// The dialect whose prefix op names leave out.
    default_dialect: &'static str,
    names: names::Names,
    /// The number of each aliased attribute, among those that share a name.
    aliases: BTreeMap<(Tier, &'static str), FxHashMap<Attr, usize>>,
    known_types: FxHashMap<Type, String>,
    formats: FxHashMap<OpKind, Rc<Format>>,
    /// The constants that the text only marks, and the resources that it names.
    constants: Vec<&'static Dense>,
    resources: Vec<&'static Dense>,
    locator: Locator,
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
            locator: Locator::default(),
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

    fn alias_name(&mut self, name: &str, number: usize) -> &mut Self {
        self.put("#").put(name);
        if number > 0 { self.show(number) } else { self }
    }

    /// Writes the alias of `attr` if it gets one.
    fn alias(&mut self, attr: Attr) -> bool {
        let family = match attr.kind() {
            _ if self.options.local_scope => return false,
            AttrKind::Map(_) => (Tier::Leaves, "map"),
            AttrKind::Set(_) => (Tier::Leaves, "set"),
            _ if attr.is_location() => (Tier::Locations, "loc"),
            _ => match tt::alias(attr) {
                Some((holds_others, name)) => {
                    (if holds_others { Tier::Layouts } else { Tier::Leaves }, name)
                }
                None => return false,
            },
        };
        let numbers = self.aliases.entry(family).or_default();
        let next = numbers.len();
        let number = *numbers.entry(attr).or_insert(next);
        self.alias_name(family.1, number);
        true
    }

    /// The definitions of one tier, which may give aliases to the tiers before it.
    fn define_aliases(&mut self, tier: Tier) -> String {
        let families = self.aliases.iter().filter(|family| family.0.0 == tier);
        let mut all: Vec<_> = families
            .flat_map(|(&(_, name), numbers)| {
                numbers.iter().map(move |(&attr, &number)| (name, number, attr))
            })
            .collect();
        all.sort_by_key(|entry| (entry.0, entry.1));
        for (name, number, attr) in all {
            self.alias_name(name, number).put(" = ").spell_attr(attr).put("\n");
        }
        std::mem::take(&mut self.text)
    }
}

/// An attribute as it is written on its own, without aliases.
pub fn print_attr(attr: Attr, options: &PrintOptions) -> String {
    alone(options, |p| p.attr(attr))
}

fn alone(
    options: &PrintOptions,
    write: impl for<'p, 'a> FnOnce(&'p mut Printer<'a>) -> &'p mut Printer<'a>,
) -> String {
    let ir = Ir::new();
    let mut printer = Printer::new(&ir, PrintOptions { local_scope: true, ..*options });
    write(&mut printer);
    let mut bytes = Vec::new();
    printer
        .write_with_constants(&mut bytes, &printer.text)
        .expect("writing to memory does not fail");
    String::from_utf8(bytes).expect("the printer writes text")
}

/// Shows a type, an attribute or a map as it is written, on its own.
fn display(
    f: &mut fmt::Formatter<'_>,
    write: impl for<'p, 'a> FnOnce(&'p mut Printer<'a>) -> &'p mut Printer<'a>,
) -> fmt::Result {
    f.pad(&alone(&PrintOptions::default(), write))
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
