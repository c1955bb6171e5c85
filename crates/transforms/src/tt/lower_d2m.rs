//! Splits a `to_layout` between today's layouts into the steps that tt-mlir's `d2m` dialect has.
//!
//!   host -> 8x8 tiles   =>   d2m.to_device onto 8x8 scalars;  d2m.generic { tilize }
//!
//! Data is untilized where it comes from, moved, and tilized where it goes to. So each value is cast
//! once, and block floats are encoded in the blocks of the destination. Tiles that stay as they are
//! move whole.

use super::virtual_grids::{Maps, usual_cores, virtual_grid};
use super::{folded, is_empty};
use tilewright_ir::define::fields::{AttrType, IntList};
use tilewright_ir::dialects::tt::{self, Fields, Shards, Space, d2m};
use tilewright_ir::dialects::{func, tensor};
use tilewright_ir::{
    AffineMap, Attr, AttrKind, Diagnostic, Entries, Ir, NewOp, Op, OpKind, Rewriter, Type, Value,
};
use tilewright_layout::Error;

/// Whether `op` is a conversion with today's name or with today's layouts.
pub(super) fn is_for(ir: &Ir, op: Op) -> bool {
    let has_todays_layout = |&value: &Value| {
        matches!(ir.ty(value).encoding().and_then(Fields::of), Some(Fields::Aligned(_)))
    };
    let is_unfinished = ir.view::<tt::ToLayout>(op).is_some_and(|op| op.layout(ir).is_none());
    ir.is::<tt::D2mToLayout>(op) || (is_unfinished && ir.operands(op).iter().any(has_todays_layout))
}

/// A conversion between plain tensors stays one op, which runs on the host.
pub(super) fn lower(rw: &mut Rewriter, op: Op) -> Result<(), Diagnostic> {
    let (input, output) = (rw.operand(op, 0), rw.operand(op, 1));
    if [input, output].iter().all(|&value| !tt::mentions(rw.ty(value))) {
        return Ok(());
    }
    let result = match folded(rw, op) {
        Some(input) => input,
        None => convert(rw.before(op), input, output).map_err(|cause| refusal(rw, op, &cause))?,
    };
    rw.replace_op(op, &[result]);
    if let Some(unused) =
        rw.defining_op(output).filter(|_| is_empty(rw, output) && !rw.is_used(output))
    {
        rw.erase(unused);
    }
    Ok(())
}

/// A view holds no data, so a function that returns one gets a copy to return.
pub fn materialize_returned_views(rw: &mut Rewriter, root: Op) -> Result<(), Diagnostic> {
    for op in
        rw.preorder(root).into_iter().filter(|&op| rw.is::<func::Return>(op)).collect::<Vec<_>>()
    {
        for (position, value) in rw.operands(op).to_vec().into_iter().enumerate() {
            let Some(view) = rw.defined_by::<tt::Remap>(value) else { continue };
            let shards = Shards::of(rw.ty(value)).map_err(|cause| refusal(rw, view.0, &cause))?;
            let output = empty(rw.before(op), &shards, &[]);
            let copy = per_core(rw, value, output, &shards, &shards);
            rw.set_operand(op, position, copy);
        }
    }
    Ok(())
}

fn refusal(ir: &Ir, op: Op, cause: &Error) -> Diagnostic {
    Diagnostic::error(ir.loc(op), format!("cannot lower `{}`: {cause}", ir.name(op)))
}

/// One step of the way, and what it leaves.
struct Step {
    action: Action,
    result: Shards,
    cores: Cores,
}

/// Whose virtual grid the result of a step lies on.
#[derive(Clone, Copy)]
enum Cores {
    Source,
    Target,
    Own,
}

#[derive(Clone, Copy)]
enum Action {
    FromHost,
    /// Each core converts its shard.
    Convert,
    Move,
}

/// Plans first, so that a refusal leaves nothing behind.
fn convert(rw: &mut Rewriter, input: Value, output: Value) -> Result<Value, Error> {
    let (from, to) = (rw.ty(input), rw.ty(output));
    let is_on_host = |ty: Type| ty.is_tensor() && !tt::mentions(ty);
    let steps = match (is_on_host(from), is_on_host(to)) {
        (true, _) => plan_from_host(from.element(), &on_device(to)?)?,
        (_, true) => plan_to_host(&on_device(from)?, to.element())?,
        _ => plan_on_device(&on_device(from)?, &on_device(to)?)?,
    };
    if let Some(empty) = rw
        .defined_by::<tt::D2mEmpty>(output)
        .filter(|empty| rw.discardable_attrs(empty.0).is_empty())
        && let Ok(shards) = Shards::of(to)
    {
        set_cores(rw, empty, &usual_cores(&shards));
    }
    let [source_cores, target_cores] = [input, output].map(|value| virtual_grid(rw, value));
    let mut value = input;
    for (position, step) in steps.iter().enumerate() {
        let is_last = position + 1 == steps.len() && !is_on_host(to);
        let cores = match step.cores {
            Cores::Source => &source_cores[..],
            Cores::Target => &target_cores,
            Cores::Own => &[],
        };
        let place = if is_last { output } else { empty(rw, &step.result, cores) };
        value = match step.action {
            Action::FromHost => host_transfer(rw, tt::ToDevice::KIND, value, place, step.result.ty),
            Action::Convert => per_core(rw, value, place, &Shards::of(rw.ty(value))?, &step.result),
            Action::Move => move_to(rw, value, place)?,
        };
    }
    Ok(if is_on_host(to) {
        host_transfer(rw, tt::ToHost::KIND, value, output, rw.ty(value))
    } else {
        value
    })
}

fn on_device(ty: Type) -> Result<Shards, Error> {
    let shards = Shards::of(ty)?;
    if matches!(shards.layout.space, Space::System | Space::Mmio) {
        return Err(Error::unsupported(format!(
            "a tensor on the host has no layout, but `{ty}` has"
        )));
    }
    Ok(shards)
}

fn plan_from_host(scalar: Type, to: &Shards) -> Result<Vec<Step>, Error> {
    let mut steps =
        vec![Step { action: Action::FromHost, result: to.holding(scalar)?, cores: Cores::Target }];
    if scalar != to.ty.element() {
        steps.push(Step { action: Action::Convert, result: to.clone(), cores: Cores::Target });
    }
    Ok(steps)
}

fn plan_to_host(from: &Shards, scalar: Type) -> Result<Vec<Step>, Error> {
    if scalar == from.ty.element() {
        return Ok(Vec::new());
    }
    Ok(vec![Step { action: Action::Convert, result: from.holding(scalar)?, cores: Cores::Source }])
}

fn plan_on_device(from: &Shards, to: &Shards) -> Result<Vec<Step>, Error> {
    let (mut steps, mut moved) = (Vec::new(), from.ty.element());
    let keeps_tiles = moved == to.ty.element() && from.has_plane_of(to);
    if from.element().tile.is_some() && !keeps_tiles {
        let is_final = to.element().tile.is_none();
        moved = if is_final { to.ty.element() } else { tt::scalar_type(from.element().data) };
        steps.push(Step {
            action: Action::Convert,
            result: from.holding(moved)?,
            cores: Cores::Source,
        });
    }
    let (leaving, arriving) = (from.holding(moved)?, to.holding(moved)?);
    if arriving.map_into(&leaving).is_none() {
        return Err(Error::new(format!("`{}` and `{}` do not hold one tensor", from.ty, to.ty)));
    }
    let changes_format = from.ty.element() != to.ty.element();
    let changes_place = leaving.ty != arriving.ty || !changes_format;
    if changes_place {
        // A core cannot move data from one bank to another without holding it.
        if (from.layout.space, to.layout.space) == (Space::Dram, Space::Dram) {
            let held = if to.layout.interleaved == Some(true) { &leaving } else { &arriving };
            steps.push(Step {
                action: Action::Move,
                result: held.sharded_in(Space::L1)?,
                cores: Cores::Own,
            });
        }
        steps.push(Step { action: Action::Move, result: arriving, cores: Cores::Target });
    }
    if moved != to.ty.element() {
        steps.push(Step { action: Action::Convert, result: to.clone(), cores: Cores::Target });
    }
    Ok(steps)
}

/// `cores` are the attributes of a virtual grid. Those for another rank are left out.
fn empty(rw: &mut Rewriter, shards: &Shards, cores: &[(&'static str, Attr)]) -> Value {
    let empty = tt::D2mEmpty::build(rw, shards.ty);
    let cores = if Maps::of(cores, shards).is_some() { cores } else { &usual_cores(shards) };
    set_cores(rw, empty, cores);
    empty.result(rw)
}

fn set_cores(rw: &mut Rewriter, empty: tt::D2mEmpty, cores: &[(&'static str, Attr)]) {
    cores.iter().for_each(|&(name, value)| rw.set_attr(empty.0, name, Some(value)));
}

/// `device` is the type of the side that is not on the host.
fn host_transfer(
    rw: &mut Rewriter,
    kind: OpKind,
    input: Value,
    output: Value,
    device: Type,
) -> Value {
    let op = rw.create_simple(kind, &[input, output], &[rw.ty(output)]);
    rw.set_attr(op, "layout", device.encoding());
    rw.result(op, 0)
}

/// `source` with the shards of `like`. A view stays in its source's memory.
fn view(rw: &mut Rewriter, source: Value, like: &Shards) -> Result<Value, Error> {
    let own = Shards::of(rw.ty(source))?;
    if own.has_shards_of(like) {
        return Ok(source);
    }
    let shown = if own.layout.space == like.layout.space {
        like.clone()
    } else {
        like.sharded_in(own.layout.space)?
    };
    let map = shown.map_into(&own).expect("a move is planned between the same values");
    Ok(tt::Remap::build(rw, shown.ty, source, map).result(rw))
}

/// The cores of the output fetch their shards. An interleaved output is one shard, which no core may
/// have room for, so there the cores of the input send theirs, if both have the same points.
fn move_to(rw: &mut Rewriter, input: Value, output: Value) -> Result<Value, Error> {
    let (from, to) = (Shards::of(rw.ty(input))?, Shards::of(rw.ty(output))?);
    let is_sent = to.layout.interleaved == Some(true)
        && from.has_plane_of(&to)
        && from.ty.element_count() == to.ty.element_count();
    if !is_sent {
        let seen = view(rw, input, &to)?;
        return Ok(per_core(rw, seen, output, &to, &to));
    }
    let seen = view(rw, output, &from)?;
    let written = per_core(rw, input, seen, &from, &from);
    view(rw, written, &to)
}

/// A `d2m.generic` in which each core loads its shard of `input`, converts it if the two elements
/// differ, and stores it in `output`.
fn per_core(rw: &mut Rewriter, input: Value, output: Value, from: &Shards, to: &Shards) -> Value {
    let (region, ty) = (rw.new_region(), rw.ty(output));
    let mut new = NewOp { operands: [input, output][..].into(), ..NewOp::new(d2m::Generic::KIND) };
    new.result_types.push(ty);
    new.regions.push(region);
    let cores =
        [output, input].into_iter().find_map(|value| Maps::of(&virtual_grid(rw, value), to));
    for (name, value) in grid_attributes(to.grid(), cores) {
        new.set_attr(name, Some(value));
    }
    let (generic, body) = (rw.create(new), rw.add_block(region, &[]));
    rw.scoped(|rw| {
        let emit = |rw: &mut Rewriter, kind, operands: &[Value], ty| {
            let op = rw.create_simple(kind, operands, &[ty]);
            rw.result(op, 0)
        };
        rw.at_end(body);
        let dims = 0..to.grid().len() as i64;
        let core: Vec<_> =
            dims.map(|dim| d2m::BlockIndex::build(rw, Type::index(), dim).result(rw)).collect();
        let buffer = tensor::Empty::build(rw, from.shard(), &[]).result(rw);
        let mut shard =
            emit(rw, d2m::RemoteLoad::KIND, &[&[buffer, input], &core[..]].concat(), from.shard());
        if from.shard() != to.shard() {
            let kind = match (from.element().tile, to.element().tile) {
                (None, Some(_)) => d2m::Tilize::KIND,
                (Some(_), None) => d2m::Untilize::KIND,
                _ => tt::D2mToLayout::KIND,
            };
            let converted = tensor::Empty::build(rw, to.shard(), &[]).result(rw);
            shard = emit(rw, kind, &[shard, converted], to.shard());
        }
        let stored =
            emit(rw, d2m::RemoteStore::KIND, &[&[output], &core[..], &[shard]].concat(), ty);
        d2m::Yield::build(rw, &[stored]);
    });
    rw.result(generic, 0)
}

/// Those of a `d2m.generic` with one core for each shard.
fn grid_attributes(grid: &[i64], cores: Option<Maps>) -> Entries {
    let opaque = |text: String| Attr::new(AttrKind::Opaque { text, ty: None });
    let (rank, sizes) = (grid.len(), Vec::from_iter(grid.iter().map(i64::to_string)).join("x"));
    let maps = cores.map_or(String::new(), |maps| {
        format!(
            ", virt_to_physical_map = {}, physical_to_virt_map = {}",
            maps.of_grid(),
            maps.inverse
        )
    });
    vec![
        ("block_factors", IntList::encode(&vec![1; rank])),
        ("grid", opaque(format!("ttcore.grid<{sizes}{maps}>"))),
        ("indexing_maps", Attr::array([Attr::map(AffineMap::identity(rank)); 2])),
        ("iterator_types", Attr::array(vec![tt::todays_parallel(); rank])),
        ("threads", Attr::array([opaque("d2m.thread<unified>".to_owned())])),
        (tilewright_ir::SEGMENT_SIZES, d2m::operand_groups(1, 1)),
    ]
}
