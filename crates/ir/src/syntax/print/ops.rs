//! Writes ops, regions and blocks, and has the pieces that custom syntax is made of.

use super::Printer;
use super::names::Stem;
use crate::{Attr, Block, Op, Region, Trait, Value};
use rustc_hash::FxHashMap;

/// Which parts of a region are written, besides its ordinary ops.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct RegionStyle {
    /// The entry block's label, if it has arguments.
    pub label: bool,
    pub terminator: bool,
}

impl RegionStyle {
    pub const FULL: Self = Self { label: true, terminator: true };

    /// For an op whose own syntax names the arguments.
    pub fn unlabelled(terminator: bool) -> Self {
        Self { label: false, terminator }
    }
}

impl Printer<'_> {
    fn stem(&mut self, value: Value) -> &mut Self {
        let mut digits = itoa::Buffer::new();
        let (prefix, text) = match self.names.values.get(value.index()).map(|name| &name.stem) {
            Some(&Stem::Number(number)) => ("%", digits.format(number)),
            Some(&Stem::Argument(number)) => ("%arg", digits.format(number)),
            Some(Stem::Text(text)) => ("%", &**text),
            _ => ("", "<<UNKNOWN SSA VALUE>>"),
        };
        self.text.extend([prefix, text]);
        self
    }

    pub fn value(&mut self, value: Value) -> &mut Self {
        let position = self
            .names
            .values
            .get(value.index())
            .filter(|name| name.count > 1)
            .map(|name| name.position);
        self.stem(value);
        if let Some(position) = position { self.put("#").show(position) } else { self }
    }

    pub fn values(&mut self, values: &[Value]) -> &mut Self {
        self.each(values, |p, &value| p.value(value))
    }

    pub fn type_of(&mut self, value: Value) -> &mut Self {
        self.ty(self.ir.ty(value))
    }

    pub fn types_of(&mut self, values: &[Value]) -> &mut Self {
        self.each(values, |p, &value| p.type_of(value))
    }

    /// `%a, %b : i32, f32`.
    pub fn typed_values(&mut self, values: &[Value]) -> &mut Self {
        self.values(values).put(" : ").types_of(values)
    }

    /// ` -> type`, unless `op` has no results.
    pub fn arrow_results(&mut self, op: Op) -> &mut Self {
        let types = self.ir.types(self.ir.results(op));
        if types.is_empty() { self } else { self.put(" -> ").result_types(&types) }
    }

    pub fn block_name(&mut self, block: Block) -> &mut Self {
        match self.names.blocks.get(&block) {
            Some(&(stem, number)) => self.put("^").put(stem).show(number),
            None => self.put("^INVALIDBLOCK"),
        }
    }

    /// `%name: type`, the attributes of a function's argument if it has any, and its location.
    pub fn argument(&mut self, argument: Value, attrs: &[(&str, Attr)]) -> &mut Self {
        self.value(argument).put(": ").type_of(argument).optional_dict(" ", attrs);
        if self.options.locations {
            let location = self.locator.locate_argument(self.ir, argument);
            self.put(" ").attr(location);
        }
        self
    }

    pub fn optional_dict(&mut self, before: &str, entries: &[(&str, Attr)]) -> &mut Self {
        if entries.is_empty() { self } else { self.put(before).dict(entries) }
    }

    /// The attributes of `op` that are set and not `placed` elsewhere, sorted by name.
    pub fn other_attrs(&self, op: Op, placed: &[&str]) -> Vec<(&'static str, Attr)> {
        let properties = self.ir.kind(op).0.attrs.iter().zip(self.ir.properties(op));
        let properties = properties.filter_map(|(field, &value)| Some((field.name, value?)));
        let all = properties.chain(self.ir.discardable_attrs(op).iter().copied());
        let mut entries: Vec<_> = all.filter(|entry| !placed.contains(&entry.0)).collect();
        entries.sort_by_key(|entry| entry.0);
        entries
    }

    pub fn attr_dict(&mut self, op: Op, placed: &[&str]) -> &mut Self {
        let mut entries = self.other_attrs(op, placed);
        self.clauses(op, &mut entries);
        self.optional_dict(" ", &entries)
    }

    pub fn keyword_attr_dict(&mut self, op: Op, placed: &[&str]) -> &mut Self {
        self.optional_dict(" attributes ", &self.other_attrs(op, placed))
    }

    pub(super) fn op(&mut self, op: Op) {
        let ir = self.ir;
        let heads =
            ir.results(op).iter().map(|&result| (result, &self.names.values[result.index()]));
        let heads: smallvec::SmallVec<[_; 2]> =
            heads.filter(|head| head.1.position == 0).map(|head| (head.0, head.1.count)).collect();
        self.each(
            &heads,
            |p, &(head, count)| {
                if count > 1 { p.stem(head).put(":").show(count) } else { p.stem(head) }
            },
        );
        self.put(if heads.is_empty() { "" } else { " = " }).unnamed_op(op);
        if self.options.locations {
            let location = self.locator.locate(ir, ir.loc(op));
            self.put(" loc(");
            if !self.alias(location) {
                self.location(location);
            }
            self.put(")");
        }
    }

    /// An op without the names of its results.
    pub fn unnamed_op(&mut self, op: Op) -> &mut Self {
        let kind = self.ir.kind(op);
        let is_generic = |fact: &Trait| matches!(fact, Trait::Unregistered | Trait::GenericSyntax);
        let is_unfit = || kind.hooks.fits_syntax.is_some_and(|fits| !fits(self.ir, op));
        if self.options.generic || kind.traits.iter().any(is_generic) || is_unfit() {
            return self.generic_op(op);
        }
        let short =
            kind.name.strip_prefix(self.default_dialect).and_then(|rest| rest.strip_prefix('.'));
        self.put(short.filter(|short| !short.contains('.')).unwrap_or(kind.name));
        match kind.hooks.custom {
            Some(custom) => (custom.print)(self, op),
            None => self.formatted(op),
        }
        self
    }

    fn generic_op(&mut self, op: Op) -> &mut Self {
        let ir = self.ir;
        self.string(ir.name(op)).put("(").values(ir.operands(op)).put(")");
        if !ir.successors(op).is_empty() {
            self.put("[").each(ir.successors(op), |p, &block| p.block_name(block)).put("]");
        }
        // Aliases are numbered as if the properties followed the regions.
        let place = self.text.len();
        if !ir.regions(op).is_empty() {
            self.put(" (")
                .each(ir.regions(op), |p, &region| p.region_with(region, RegionStyle::FULL, true))
                .put(")");
        }
        let end = self.text.len();
        self.properties(op);
        if place < end {
            let properties = self.text.split_off(end);
            self.text.insert_str(place, &properties);
        }
        self.optional_dict(" ", ir.discardable_attrs(op))
            .put(" : (")
            .types_of(ir.operands(op))
            .put(") -> ");
        self.result_types(&ir.types(ir.results(op)))
    }

    fn properties(&mut self, op: Op) {
        let (ir, kind) = (self.ir, self.ir.kind(op));
        if kind.traits.contains(&Trait::Unregistered) {
            ir.properties(op)[0].map(|whole| self.put(" <").attr(whole).put(">"));
            return;
        }
        let entries = if self.is_newer() {
            crate::newer::stated_properties(ir, op)
        } else {
            ir.stated_properties(op)
        };
        if !entries.is_empty() {
            self.put(" <").dict(&entries).put(">");
        }
    }

    pub fn region(&mut self, region: Region, style: RegionStyle) -> &mut Self {
        self.region_with(region, style, false)
    }

    fn region_with(
        &mut self,
        region: Region,
        style: RegionStyle,
        label_empty_block: bool,
    ) -> &mut Self {
        if self.options.skip_regions {
            return self.put("{...}");
        }
        let ir = self.ir;
        let inner = ir.region_owner(region).and_then(|op| ir.kind(op).hooks.default_dialect);
        let outer = std::mem::replace(&mut self.default_dialect, inner.unwrap_or_default());
        let mut predecessors: FxHashMap<Block, Vec<Block>> = FxHashMap::default();
        for &block in ir.blocks(region) {
            for &target in ir.last_op(block).map_or(&[][..], |last| ir.successors(last)) {
                predecessors.entry(target).or_default().push(block);
            }
        }
        self.put("{");
        for (number, &block) in ir.blocks(region).iter().enumerate() {
            let has_arguments = !ir.arguments(block).is_empty();
            if number > 0
                || (style.label && has_arguments)
                || (label_empty_block && ir.first_op(block).is_none())
            {
                self.newline().block_name(block);
                if has_arguments {
                    self.put("(")
                        .each(ir.arguments(block), |p, &argument| p.argument(argument, &[]))
                        .put(")");
                }
                self.put(":")
                    .predecessors(predecessors.get(&block).map_or(&[], |from| from), number == 0);
            }
            let is_shown =
                |&op: &Op| style.terminator || number > 0 || !ir.has_trait(op, Trait::Terminator);
            self.indented(2, |p| ir.ops(block).filter(is_shown).for_each(|op| p.newline().op(op)));
        }
        self.default_dialect = outer;
        self.newline().put("}")
    }

    fn predecessors(&mut self, blocks: &[Block], is_entry: bool) -> &mut Self {
        match *blocks {
            [] if is_entry => self,
            [] => self.put("  // no predecessors"),
            [only] => self.put("  // pred: ").block_name(only),
            _ => self
                .put("  // ")
                .show(blocks.len())
                .put(" preds: ")
                .each(blocks, |p, &block| p.block_name(block)),
        }
    }
}
