//! Ops, regions and blocks.

use super::cursor::{Cursor, Read, fault, placed};
use super::entries::{Decoder, Extent};
use super::values::{Scope, UseOrder, replace_stand_in};
use crate::format::{has, section, since};
use rustc_hash::{FxHashMap, FxHashSet};
use tilewright_ir::dialects::builtin::Module;
use tilewright_ir::limits::MAX_NESTING;
use tilewright_ir::{
    Attr, Block, InsertPoint, Loc, Location, NewOp, Op, OpKind, Region, Type, Value,
};

/// `base` is the position of the first op among all sources.
pub fn read_module(decoder: Decoder, base: u32) -> Read<Op> {
    let (tables, mut data) = (decoder.tables, decoder.tables.ops);
    let mark = decoder.rw.op_count();
    let mut reader = OpReader {
        decoder,
        base,
        kinds: vec![None; tables.op_names.len()],
        prepared: FxHashMap::default(),
        scope: Scope::default(),
        use_orders: Vec::new(),
        unclaimed: data.rest().len(),
        depth: 0,
    };
    let (region, block) = (reader.decoder.rw.new_region(), reader.decoder.rw.new_block(&[]));
    reader.block(&mut data, region, &[block], block)?;
    data.finish("the ops")?;
    let (rw, mut ordered) = (&mut reader.decoder.rw, FxHashSet::default());
    for (value, order) in reader.use_orders.iter().filter(|entry| ordered.insert(entry.0)) {
        order.apply(rw, *value)?;
    }
    tilewright_ir::newer::drop_unused_results(rw, mark);
    let only = rw.first_op(block).filter(|&op| rw.next_op(op).is_none());
    if let Some(module) = only.filter(|&op| rw.is::<Module>(op)) {
        rw.detach(module);
        return Ok(module);
    }
    (rw.point, rw.loc) = (InsertPoint::Detached, only.map_or(Loc::at(base), |op| rw.loc(op)));
    let module = Module::build(rw);
    rw.set_blocks(module.body_region(rw), &[block]);
    Ok(module.0)
}

/// All that decides what an op's properties, attributes and operand groups are. Many ops share it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Form {
    name: usize,
    attributes: Option<u64>,
    properties: Option<usize>,
    operand_count: usize,
    region_count: usize,
}

/// The first op of a form, and the extent of its attributes.
struct Prepared {
    op: NewOp,
    extent: Extent,
}

struct OpReader<'a, 'ir> {
    decoder: Decoder<'a, 'ir>,
    base: u32,
    /// For each name of the file.
    kinds: Vec<Option<OpKind>>,
    prepared: FxHashMap<Form, Prepared>,
    scope: Scope,
    use_orders: Vec<(Value, UseOrder)>,
    /// Values, blocks and regions are made as soon as they are announced. Each takes at least a byte
    /// later on, so this many more can be believed.
    unclaimed: usize,
    depth: usize,
}

impl<'a> OpReader<'a, '_> {
    fn claim(&mut self, data: &Cursor, count: u64) -> Read<usize> {
        let count = data.fitting(count)?;
        let left = self.unclaimed.checked_sub(count);
        self.unclaimed =
            left.ok_or_else(|| fault(data.at(), "more is announced than the file can hold"))?;
        Ok(count)
    }

    fn region(&mut self, data: &mut Cursor<'a>, region: Region) -> Read {
        let block_count = data.number()?;
        if block_count == 0 {
            return Ok(());
        }
        let value_count = data.number()?;
        let (block_count, value_count) =
            (self.claim(data, block_count)?, self.claim(data, value_count)?);
        let blocks: Vec<_> = (0..block_count).map(|_| self.decoder.rw.new_block(&[])).collect();
        self.decoder.rw.set_blocks(region, &blocks);
        self.scope.enter(value_count);
        for &block in &blocks {
            self.block(data, region, &blocks, block)?;
        }
        self.scope.leave(data.at())
    }

    fn block(
        &mut self,
        data: &mut Cursor<'a>,
        region: Region,
        siblings: &[Block],
        block: Block,
    ) -> Read {
        let (op_count, has_arguments) = data.flagged()?;
        if has_arguments {
            self.arguments(data, region, block)?;
        }
        (0..data.fitting(op_count)?).try_for_each(|_| self.op(data, siblings, block))
    }

    fn arguments(&mut self, data: &mut Cursor<'a>, region: Region, block: Block) -> Read {
        let at = data.at();
        let (types, locations): (Vec<_>, Vec<_>) = data.list(|data| self.argument(data))?;
        self.decoder.rw.start_block(region, block, &types);
        let arguments = self.decoder.rw.arguments(block).to_vec();
        for (&argument, location) in arguments.iter().zip(locations) {
            self.decoder.rw.ir_mut().set_argument_location(argument, location);
            self.define(at, argument)?;
        }
        if self.decoder.tables.version >= since::USE_ORDERS && data.byte()? != 0 {
            let orders = UseOrder::read_all(data, arguments.len())?;
            self.use_orders
                .extend(orders.into_iter().map(|order| (arguments[order.position], order)));
        }
        Ok(())
    }

    /// Its type and its location.
    fn argument(&mut self, data: &mut Cursor<'a>) -> Read<(Type, Attr)> {
        let may_lack_location = self.decoder.tables.version >= since::OPTIONAL_ARGUMENT_LOCATIONS;
        let (number, has_location) =
            if may_lack_location { data.flagged()? } else { (data.number()?, true) };
        let ty = self.decoder.type_numbered(data, number)?;
        Ok((
            ty,
            if has_location { self.decoder.own_location(data)? } else { Location::Unknown.attr() },
        ))
    }

    fn define(&mut self, at: usize, value: Value) -> Read {
        if let Some(stand_in) = self.scope.define(at, value)? {
            replace_stand_in(&mut self.decoder.rw, stand_in, value);
        }
        Ok(())
    }

    fn kind(&mut self, at: usize, index: usize) -> Read<OpKind> {
        if let Some(kind) = self.kinds[index] {
            return Ok(kind);
        }
        let parts = self.decoder.tables.op_names[index];
        self.decoder.copy(at, parts.dialect.len() + parts.name.len())?;
        let dot: &[u8] = if parts.name.is_empty() { b"" } else { b"." };
        let name = [parts.dialect, dot, parts.name].concat();
        let kind = OpKind::resolve(&String::from_utf8_lossy(&name), &self.decoder.options);
        Ok(*self.kinds[index].insert(kind.map_err(|error| placed(at, error))?))
    }

    fn op(&mut self, data: &mut Cursor<'a>, siblings: &[Block], block: Block) -> Read {
        let (at, tables) = (data.at(), self.decoder.tables);
        let name = data.index(tables.op_names.len(), "op name")?;
        let mut new = NewOp::new(self.kind(at, name)?);
        let parts = data.byte()?;
        let has = |part: u8| parts & part != 0;
        let count = |data: &mut Cursor, part: u8| if has(part) { data.count() } else { Ok(0) };

        let location = self.decoder.own_location(data)?;
        let attributes = has(has::ATTRIBUTES).then(|| data.number()).transpose()?;
        let properties = has(has::PROPERTIES)
            .then(|| data.index(tables.properties.len(), "set of properties"))
            .transpose()?;
        for _ in 0..count(data, has::RESULTS)? {
            new.result_types.push(self.decoder.ty(data)?);
        }
        for _ in 0..count(data, has::OPERANDS)? {
            new.operands.push(self.scope.operand(&mut self.decoder.rw, data)?);
        }
        for _ in 0..count(data, has::SUCCESSORS)? {
            new.successors.push(data.pick(siblings, "block")?);
        }
        let has_orders = has(has::USE_ORDERS) && tables.version >= since::USE_ORDERS;
        let orders =
            if has_orders { UseOrder::read_all(data, new.result_types.len())? } else { Vec::new() };
        let (region_count, is_isolated) =
            if has(has::REGIONS) { data.flagged()? } else { (0, false) };
        let region_count = self.claim(data, region_count)?;
        new.regions.extend((0..region_count).map(|_| self.decoder.rw.new_region()));

        let form =
            Form { name, attributes, properties, operand_count: new.operands.len(), region_count };
        self.complete(at, data, form, &mut new)?;
        let rw = &mut self.decoder.rw;
        rw.loc =
            Loc { position: self.base + (at - tables.ops.at()) as u32, written: Some(location) };
        let op = rw.at_end(block).create(new);
        self.use_orders
            .extend(orders.into_iter().map(|order| (rw.result(op, order.position), order)));
        for position in 0..rw.results(op).len() {
            self.define(at, self.decoder.rw.result(op, position))?;
        }
        if region_count > 0 { self.regions(data, op, is_isolated) } else { Ok(()) }
    }

    /// Gives an op its properties, its attributes and its operand groups.
    fn complete(&mut self, at: usize, data: &Cursor<'a>, form: Form, new: &mut NewOp) -> Read {
        if let Some(Prepared { op, extent }) = self.prepared.get(&form) {
            new.properties.clone_from(&op.properties);
            new.segments.clone_from(&op.segments);
            new.discardable = op.discardable;
            return self.decoder.include(at, *extent);
        }
        let ((properties, attributes), extent) = self.decoder.measured(|decoder| {
            let (mut properties, mut attributes) = (Vec::new(), Vec::new());
            if let Some(index) = form.properties {
                let was_registered = decoder.tables.op_names[form.name].was_registered;
                properties = decoder.properties(
                    new.kind,
                    was_registered,
                    decoder.tables.properties[index],
                )?;
            }
            if let Some(number) = form.attributes {
                let dict = decoder.attr_numbered(data, number)?.as_dict();
                attributes
                    .extend(dict.ok_or_else(|| fault(at, "expected a dictionary of attributes"))?);
            }
            Ok((properties, attributes))
        })?;
        // Each form sorts and copies its entries once.
        self.decoder.copy(at, (properties.len() + attributes.len()) * size_of::<(&str, Attr)>())?;
        new.complete(properties, attributes)
            .map_err(|reason| fault(at, format!("'{}' op {reason}", new.kind.name)))?;
        self.prepared.insert(form, Prepared { op: new.clone(), extent });
        self.decoder.include(at, extent)
    }

    fn regions(&mut self, data: &mut Cursor<'a>, op: Op, is_isolated: bool) -> Read {
        if self.depth > MAX_NESTING {
            return Err(fault(
                data.at(),
                format!("regions are nested more than {MAX_NESTING} deep, which is the limit"),
            ));
        }
        let has_section = is_isolated && self.decoder.tables.version >= since::REGION_SECTIONS;
        let mut section = has_section.then(|| data.inner_section(section::OPS)).transpose()?;
        let outer = is_isolated.then(|| std::mem::take(&mut self.scope));
        self.depth += 1;
        for position in 0..self.decoder.rw.regions(op).len() {
            self.region(section.as_mut().unwrap_or(data), self.decoder.rw.regions(op)[position])?;
        }
        self.depth -= 1;
        if let Some(outer) = outer {
            self.scope = outer;
        }
        section.map_or(Ok(()), |section| section.finish("an op's regions"))
    }
}
