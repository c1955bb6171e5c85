//! `d2m.generic` and what a lowered conversion has inside it.
//!
//! tt-mlir has many more variants of these ops, and changes them often. So each row takes any
//! operands, and has custom syntax only for the variant that conversions use. Others stay generic.

use super::{D2mToLayout, Shards};
use crate::define::fields::*;
use crate::dialects::tensor;
use crate::syntax::{Custom, Parsed, Parser, Printer, RegionStyle};
use crate::{Attr, Block, Ir, NewOp, Op, OpKind, SEGMENT_SIZES, Type, Value};

ops! {
    /// Runs its regions on each core of a grid. Those that only move or convert shards can be run.
    Generic = "d2m.generic" {
        operands { values: Many(ANY) }
        options {
            block_factors: AnyAttr, grid: AnyAttr, indexing_maps: AnyAttr, iterator_types: AnyAttr,
            threads: AnyAttr, groups as "operandSegmentSizes": I32Array,
        }
        results { results: Many(ANY) }
        regions { regions: Many }
        traits [NoTerminator]
        with {
            custom: &GENERIC,
            fits_syntax: |ir, op| Generic(op).inputs_and_outputs(ir).is_some() && !ir.regions(op).is_empty(),
            block_names: ("unified", "cb"),
        }
    }

    /// The core's position in the grid of a `d2m.generic`, along one dimension.
    BlockIndex = "d2m.block_index" {
        attrs { dim: I64 }
        results { result: One(INDEX) }
        with { format: "`(` $dim `)` attr-dict `:` type($result)", computed_name: |ir, op| Some(format!("block{}", ir.attr(op, "dim")?.as_int()?)) }
    }

    /// Fetches one shard into a core's own buffer.
    RemoteLoad = "d2m.remote_load" {
        operands { values: Many(ANY) }
        results { results: Many(ANY) }
        with { custom: &LOAD, fits_syntax: |ir, op| Access::of(ir, op).is_some() }
    }

    /// Writes a core's own buffer to one shard.
    RemoteStore = "d2m.remote_store" {
        operands { values: Many(ANY) }
        results { results: Many(ANY) }
        with { custom: &STORE, fits_syntax: |ir, op| Access::of(ir, op).is_some() }
    }

    /// Cuts a shard of scalars into tiles.
    Tilize = "d2m.tile_tilize_block" {
        operands { input: One(TENSOR_OR_MEMREF), output: One(TENSOR_OR_MEMREF) }
        results { results: Many(ANY) }
        traits [GenericSyntax]
    }

    /// Turns a shard of tiles into scalars.
    Untilize = "d2m.tile_untilize_block" {
        operands { input: One(TENSOR_OR_MEMREF), output: One(TENSOR_OR_MEMREF) }
        results { results: Many(ANY) }
        traits [GenericSyntax]
    }

    /// Gives the results of a `d2m.generic`.
    Yield = "d2m.yield" {
        operands { values: Many(ANY) }
        with { format: "($values^ `:` ` ` `(` type($values) `)`)? attr-dict" }
    }
}

/// What turns one shard into another of the same values.
const CONVERSIONS: [OpKind; 3] = [Tilize::KIND, Untilize::KIND, D2mToLayout::KIND];

impl Generic {
    /// `None` if it has other operands too.
    fn inputs_and_outputs(self, ir: &Ir) -> Option<(&[Value], &[Value])> {
        let (&[inputs, outputs], others) = self.groups(ir)?.split_first_chunk()?;
        let (first, second) = self.values(ir).split_at_checked(inputs.try_into().ok()?)?;
        (second.len() as i64 == outputs && others.iter().all(|&size| size == 0))
            .then_some((first, second))
    }

    /// Whether each core only brings its shard of the one input to its shard of the one output.
    pub fn only_converts(self, ir: &Ir) -> bool {
        let Some((&[input], &[output])) = self.inputs_and_outputs(ir) else { return false };
        let (Ok(from), Ok(to)) = (Shards::of(ir.ty(input)), Shards::of(ir.ty(output))) else {
            return false;
        };
        let (&[region], &[result]) = (self.regions(ir), self.results(ir)) else { return false };
        let &[body] = ir.blocks(region) else { return false };
        from.has_shards_of(&to)
            && ir.ty(result) == to.ty
            && self.visits_each_shard(ir, to.grid())
            && copies_shard(ir, body, input, output).is_some()
    }

    fn visits_each_shard(self, ir: &Ir, grid: &[i64]) -> bool {
        let cores = self.grid(ir).map(|grid| grid.to_string()).unwrap_or_default();
        let sizes = cores.split(['<', ',', '>']).nth(1).unwrap_or_default().split('x');
        let factors = self.block_factors(ir).and_then(IntList::decode).unwrap_or_default();
        let maps = self.indexing_maps(ir).and_then(MapList::decode).unwrap_or_default();
        let blocks = sizes
            .zip(&factors)
            .map(|(size, &factor)| size.trim().parse::<i64>().ok()?.checked_mul(factor));
        blocks.eq(grid.iter().copied().map(Some))
            && maps.len() == 2
            && maps.iter().all(|map| map.is_identity())
    }
}

fn copies_shard(ir: &Ir, body: Block, input: Value, output: Value) -> Option<()> {
    let does_work = |&op: &Op| !ir.is::<BlockIndex>(op) && !ir.is::<tensor::Empty>(op);
    let work: Vec<_> = ir.ops(body).filter(does_work).collect();
    let &[load, ref conversions @ .., store, last] = &work[..] else { return None };
    let (loaded, stored) = (Access::of(ir, load)?, Access::of(ir, store)?);
    let mut shard = *ir.results(load).first()?;
    for &conversion in conversions {
        let is_next =
            CONVERSIONS.contains(&ir.kind(conversion)) && ir.operand(conversion, 0) == shard;
        shard = *ir.results(conversion).first().filter(|_| is_next && conversions.len() == 1)?;
    }
    let is_own = |access: &Access| {
        let dims = access
            .indices
            .iter()
            .map(|&index| ir.defined_by::<BlockIndex>(index).map(|index| index.dim(ir)));
        dims.eq((0..ir.ty(access.whole).rank() as i64 / 2).map(Some))
    };
    let reads = ir.is::<RemoteLoad>(load) && loaded.whole == input && is_own(&loaded);
    let writes = ir.is::<RemoteStore>(store)
        && (stored.whole, stored.buffer) == (output, shard)
        && is_own(&stored);
    (reads && writes && ir.is::<Yield>(last) && ir.operands(last) == ir.results(store))
        .then_some(())
}

/// The operands of a plain `d2m.remote_load` or `d2m.remote_store`.
pub struct Access<'a> {
    pub whole: Value,
    pub indices: &'a [Value],
    /// The core's own.
    pub buffer: Value,
}

impl<'a> Access<'a> {
    fn of(ir: &'a Ir, op: Op) -> Option<Self> {
        let access = match *ir.operands(op) {
            [buffer, whole, ref indices @ ..] if ir.is::<RemoteLoad>(op) => {
                Self { whole, indices, buffer }
            }
            [whole, ref indices @ .., buffer] if ir.is::<RemoteStore>(op) => {
                Self { whole, indices, buffer }
            }
            _ => return None,
        };
        let is_plain = ir.ty(access.buffer).is_shaped()
            && ir.ty(access.whole).is_shaped()
            && ir.ty(access.whole).rank() == 2 * access.indices.len()
            && access.indices.iter().all(|&index| ir.ty(index).is_index());
        let has_other_parts = ir.results(op).len() > 1
            || !ir.regions(op).is_empty()
            || ir.attr(op, SEGMENT_SIZES).is_some();
        (is_plain && !has_other_parts).then_some(access)
    }
}

/// `%whole[%i, %j]`.
fn parse_shard(p: &mut Parser, new: &mut NewOp) -> Parsed<Value> {
    let (whole, at, indices) = (p.operand()?, p.at(), p.list("[]", Parser::operand)?);
    p.check_types(at, &indices, &vec![Type::index(); indices.len()])?;
    new.operands.push(whole);
    new.operands.extend(indices);
    Ok(whole)
}

fn parse_types(p: &mut Parser, new: &mut NewOp, typed: [Value; 2]) -> Parsed {
    p.attr_dict(new).and_then(|()| p.expect(":"))?;
    let (at, types) = (p.at(), p.types()?);
    p.check_types(at, &typed, &types)?;
    p.arrow_types().map(|types| new.result_types = types.into())
}

fn print_types(p: &mut Printer, op: Op, typed: [Value; 2]) {
    p.attr_dict(op, &[]).put(" : ").types_of(&typed).arrow_results(op);
}

static LOAD: Custom = Custom {
    parse: |p, new| {
        let buffer = p.operand()?;
        new.operands.push(buffer);
        parse_shard(p, new).and_then(|whole| parse_types(p, new, [buffer, whole]))
    },
    print: |p, op| {
        let Access { whole, indices, buffer } = Access::of(p.ir, op).expect("it fits its syntax");
        p.put(" ").value(buffer).put(" ").value(whole).put("[").values(indices).put("]");
        print_types(p, op, [buffer, whole]);
    },
};

static STORE: Custom = Custom {
    parse: |p, new| {
        let (whole, buffer) = (parse_shard(p, new)?, p.operand()?);
        new.operands.push(buffer);
        parse_types(p, new, [whole, buffer])
    },
    print: |p, op| {
        let Access { whole, indices, buffer } = Access::of(p.ir, op).expect("it fits its syntax");
        p.put(" ").value(whole).put("[").values(indices).put("] ").value(buffer);
        print_types(p, op, [whole, buffer]);
    },
};

/// The lengths of the inputs, the outputs, and the further arguments that tt-mlir allows.
pub fn operand_groups(inputs: usize, outputs: usize) -> Attr {
    I32Array::encode(&[inputs as i64, outputs as i64, 0])
}

static GENERIC: Custom = Custom {
    parse: |p, new| {
        p.attr_dict(new)?;
        let mut group =
            |keyword| p.expect(keyword).and_then(|()| p.within("()", Parser::typed_operands));
        let (inputs, outputs) = (group("ins")?, group("outs")?);
        new.set_attr(SEGMENT_SIZES, Some(operand_groups(inputs.len(), outputs.len())));
        new.operands = [inputs, outputs].concat().into();
        new.regions = p.separated(|p| p.region(&[]))?.into();
        new.result_types = p.after(":", Parser::types)?.unwrap_or_default().into();
        Ok(())
    },
    print: |p, op| {
        let ir = p.ir;
        let (inputs, outputs) = Generic(op).inputs_and_outputs(ir).expect("it fits its syntax");
        p.attr_dict(op, &[SEGMENT_SIZES]).indented(4, |p| {
            for (keyword, values) in [("ins(", inputs), ("outs(", outputs)] {
                p.newline().put(keyword);
                if !values.is_empty() {
                    p.typed_values(values);
                }
                p.put(")");
            }
        });
        p.put(" ").each(ir.regions(op), |p, &region| p.region(region, RegionStyle::FULL));
        if !ir.results(op).is_empty() {
            p.put(" : ").types_of(ir.results(op));
        }
    },
};
