//! Ops, regions and blocks.

use super::buffer::Buffer;
use super::tables::Tables;
use super::values::{Scope, UseOrders};
use crate::format::{has, section, since};
use crate::properties::{Property, Storage, layout, storage};
use rustc_hash::FxHashMap;
use tilewright_ir::{
    Attr, Block, Diagnostic, Ir, Location, Locator, Op, Region, Trait, Value, newer,
};

type Done = Result<(), Diagnostic>;

/// The section of ops, which is a block that holds `root`.
pub fn write_root(tables: &mut Tables, root: Op) -> Result<Buffer, Diagnostic> {
    let ir = tables.ir;
    let mut writer = OpWriter {
        ir,
        use_orders: (tables.options.version >= since::USE_ORDERS)
            .then(|| UseOrders::within(ir, root)),
        tables,
        locator: Locator::default(),
        scope: Scope::default(),
        blocks: FxHashMap::default(),
    };
    let (mut out, has_arguments) = (Buffer::default(), false);
    writer.op(out.flagged(1, has_arguments), root)?;
    Ok(out)
}

struct OpWriter<'a, 't> {
    ir: &'a Ir,
    tables: &'t mut Tables<'a>,
    locator: Locator,
    scope: Scope,
    /// The number of each block of the current region.
    blocks: FxHashMap<Block, usize>,
    use_orders: Option<UseOrders>,
}

/// An op's numbers in two tables, where it has anything there.
struct Attributes {
    dictionary: Option<usize>,
    properties: Option<usize>,
}

impl OpWriter<'_, '_> {
    fn refusal(&self, op: Op, reason: &str) -> Diagnostic {
        let message = format!("cannot write this '{}' op as bytecode: {reason}", self.ir.name(op));
        Diagnostic::error(self.ir.loc(op), message)
    }

    fn orders_of(&self, values: &[Value]) -> Option<Buffer> {
        self.use_orders.as_ref()?.of(self.ir, values)
    }

    fn op(&mut self, out: &mut Buffer, op: Op) -> Done {
        let ir = self.ir;
        let Attributes { dictionary, properties } = self.attributes(op)?;
        let results: Vec<_> =
            ir.results(op).iter().map(|&result| self.tables.ty(ir.ty(result))).collect();
        let operands: Option<Vec<_>> =
            ir.operands(op).iter().map(|&value| self.scope.number(value)).collect();
        let operands = operands
            .ok_or_else(|| self.refusal(op, "it uses a value from outside what is written"))?;
        let successors: Option<Vec<_>> =
            ir.successors(op).iter().map(|block| self.blocks.get(block).copied()).collect();
        let successors = successors
            .ok_or_else(|| self.refusal(op, "it branches to a block outside what is written"))?;
        let orders = self.orders_of(ir.results(op));
        let parts = [
            (has::ATTRIBUTES, dictionary.is_some()),
            (has::PROPERTIES, properties.is_some()),
            (has::RESULTS, !results.is_empty()),
            (has::OPERANDS, !operands.is_empty()),
            (has::SUCCESSORS, !successors.is_empty()),
            (has::USE_ORDERS, orders.is_some()),
            (has::REGIONS, !ir.regions(op).is_empty()),
        ];

        out.index(self.tables.op_name(ir.kind(op)));
        out.byte(parts.iter().filter(|part| part.1).map(|part| part.0).sum());
        out.index(self.tables.attr(self.locator.locate(ir, ir.loc(op))));
        for number in dictionary.into_iter().chain(properties) {
            out.index(number);
        }
        for numbers in [results, operands, successors].iter().filter(|numbers| !numbers.is_empty())
        {
            out.list(numbers, |out, &number| out.index(number));
        }
        if let Some(orders) = orders {
            out.append(orders);
        }
        if ir.regions(op).is_empty() { Ok(()) } else { self.regions(out, op) }
    }

    fn attributes(&mut self, op: Op) -> Result<Attributes, Diagnostic> {
        let (ir, kind) = (self.ir, self.ir.kind(op));
        let whole = ir
            .properties(op)
            .first()
            .copied()
            .flatten()
            .filter(|_| ir.has_trait(op, Trait::Unregistered));
        let (mut named, mut encoded) = (ir.discardable_attrs(op).to_vec(), Buffer::default());
        match (storage(kind, &self.tables.options), whole) {
            (Storage::Laid, _) => self.lay_out(&mut encoded, op)?,
            (Storage::Whole, None) => {}
            (Storage::Whole, Some(whole)) => drop(encoded.index(self.tables.attr(whole))),
            (Storage::Named, None) if self.tables.options.for_newer_mlir => {
                named.extend(newer::stated_properties(ir, op))
            }
            (Storage::Named, None) => named.extend(ir.stated_properties(op)),
            (Storage::Named, Some(whole)) => {
                let is_unique = |entries: &&[(&str, Attr)]| {
                    entries.iter().all(|entry| ir.attr(op, entry.0).is_none())
                };
                let entries = whole.as_dict().filter(is_unique);
                named.extend(entries.ok_or_else(|| {
                    self.refusal(op, "its properties do not fit among its attributes")
                })?);
            }
        }
        Ok(Attributes {
            dictionary: (!named.is_empty()).then(|| self.tables.attr(Attr::dict(named))),
            properties: (encoded.len() > 0).then(|| self.tables.properties(encoded)),
        })
    }

    /// Writes nothing for an op whose properties are all unset.
    fn lay_out(&mut self, out: &mut Buffer, op: Op) -> Done {
        let stated = self.ir.stated_properties(op);
        if stated.is_empty() {
            return Ok(());
        }
        for property in layout(self.ir.kind(op), None, self.tables.options.version) {
            let value = stated.iter().find(|entry| entry.0 == property.name()).map(|entry| entry.1);
            match (property, value) {
                (Property::Required(_) | Property::SegmentsAttr, Some(value)) => {
                    out.index(self.tables.attr(value))
                }
                (Property::Required(_) | Property::SegmentsAttr, None) => {
                    return Err(
                        self.refusal(op, &format!("it lacks the attribute '{}'", property.name()))
                    );
                }
                (Property::Optional(_), _) => {
                    out.flagged(value.map_or(0, |value| self.tables.attr(value)), value.is_some())
                }
                (Property::Flag(_), _) => out.byte(value.is_some().into()),
                (Property::Segments(_), _) => {
                    let (lengths, is_sparse) = (self.ir.segments(op), false);
                    out.flagged(lengths.len(), is_sparse);
                    lengths.iter().fold(&mut *out, |out, &length| out.number(length.into()))
                }
            };
        }
        Ok(())
    }

    fn regions(&mut self, out: &mut Buffer, op: Op) -> Done {
        let (regions, is_isolated) =
            (self.ir.regions(op), self.ir.has_trait(op, Trait::IsolatedFromAbove));
        out.flagged(regions.len(), is_isolated);
        if !is_isolated {
            return regions.iter().try_for_each(|&region| self.region(out, region));
        }
        let (outer, mut inner) = (std::mem::take(&mut self.scope), Buffer::default());
        regions.iter().try_for_each(|&region| self.region(&mut inner, region))?;
        self.scope = outer;
        if self.tables.options.version >= since::REGION_SECTIONS {
            out.section(section::OPS, inner);
        } else {
            out.append(inner);
        }
        Ok(())
    }

    fn region(&mut self, out: &mut Buffer, region: Region) -> Done {
        let blocks = self.ir.blocks(region);
        out.index(blocks.len());
        if blocks.is_empty() {
            return Ok(());
        }
        let value_count = self.scope.enter(self.ir, region);
        out.index(value_count);
        let outer = std::mem::replace(&mut self.blocks, blocks.iter().copied().zip(0..).collect());
        blocks.iter().try_for_each(|&block| self.block(out, block))?;
        self.blocks = outer;
        self.scope.leave(value_count);
        Ok(())
    }

    fn block(&mut self, out: &mut Buffer, block: Block) -> Done {
        let (ir, arguments) = (self.ir, self.ir.arguments(block));
        out.flagged(ir.ops(block).count(), !arguments.is_empty());
        if !arguments.is_empty() {
            out.list(arguments, |out, &argument| self.argument(out, argument));
            if self.tables.options.version >= since::USE_ORDERS {
                let orders = self.orders_of(arguments);
                out.byte(if orders.is_some() { has::USE_ORDERS } else { 0 })
                    .append(orders.unwrap_or_default());
            }
        }
        ir.ops(block).try_for_each(|op| self.op(out, op))
    }

    fn argument<'b>(&mut self, out: &'b mut Buffer, argument: Value) -> &'b mut Buffer {
        let (ty, location) =
            (self.tables.ty(self.ir.ty(argument)), self.locator.locate_argument(self.ir, argument));
        if self.tables.options.version < since::OPTIONAL_ARGUMENT_LOCATIONS {
            return out.index(ty).index(self.tables.attr(location));
        }
        match location.as_location() {
            Some(Location::Unknown) => out.flagged(ty, false),
            _ => out.flagged(ty, true).index(self.tables.attr(location)),
        }
    }
}
