//! Gives one op a buffer of its own, ahead of the bufferization of everything else.

use super::buffers::buffer_type;
use super::convert::Converter;
use super::empties::access_of;
use super::ops::touches_tensors;
use super::{Layout, Options};
use rustc_hash::FxHashSet;
use tilewright_ir::dialects::{bufferization, memref, tensor, vector};
use tilewright_ir::interfaces::Structured;
use tilewright_ir::{Attr, Diagnostic, Ir, Mixed, Op, Rewriter, Trait, Type, Use, Value};
use tilewright_transforms::emit::{self, standing_place};
use tilewright_transforms::pads::{map_region, padded_layout, uniform_padding};
use tilewright_transforms::refusal::{Refusable, Safety, refuse};

const VERB: &str = "allocate a buffer for";

/// The op that copies a tensor into the new buffer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CopyInto {
    #[default]
    Materialize,
    MemrefCopy,
    LinalgCopy,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct AllocationOptions {
    pub space: Option<Attr>,
    pub on_stack: bool,
    pub copy: CopyInto,
    /// Leave the op itself on tensors.
    pub destination_only: bool,
    /// Free the buffer at the end of its block.
    pub dealloc: bool,
    pub safety: Safety,
}

/// Makes `op` compute its result in a new buffer, and gives that.
pub fn bufferize_to_allocation(
    rw: &mut Rewriter,
    op: Op,
    options: &AllocationOptions,
) -> Refusable<Value> {
    let destination = match rw.is::<tensor::Pad>(op) || rw.is::<bufferization::AllocTensor>(op) {
        true => None,
        false => Some(only_destination(rw, op, options)?),
    };
    if options.dealloc && !options.on_stack {
        options.safety.require(|| check_dies_in_block(rw, op))?;
    }
    let place = standing_place(rw, op);
    rw.before(place);
    let Some(at) = destination else { return Ok(replace_new_tensor(rw, op, options)) };

    let old = rw.operand(at.op, at.operand);
    let (ty, sizes) = (rw.ty(old), emit::dims(rw, old));
    let buffer = allocate(rw, ty, &sizes, options);
    if !is_undefined(rw, old) {
        copy_into(rw, old, buffer, options.copy);
    }
    let tensor = own_tensor(rw, buffer, ty);
    rw.set_operand(at.op, at.operand, tensor);
    if !options.destination_only {
        let (mark, defaults) = (rw.op_count(), Options::default());
        Converter::new(rw, &defaults).convert(op)?;
        let made = rw.ops_since(mark).chain(rw.defining_op(tensor));
        for wrapper in
            made.filter_map(|new| rw.view::<bufferization::ToTensor>(new)).collect::<Vec<_>>()
        {
            match rw.is_used(wrapper.result(rw)) {
                true => _ = wrapper.set_restrict(rw, true).set_writable(rw, true),
                false => rw.erase(wrapper.0),
            }
        }
    }
    Ok(buffer)
}

/// The one operand that the tensor results of `op`, or of the op under its mask, come from.
fn only_destination(ir: &Ir, op: Op, options: &AllocationOptions) -> Refusable<Use> {
    let inner = ir.view::<vector::Mask>(op).and_then(|_| ir.first_op(ir.body(op))).unwrap_or(op);
    let is_destination = |at: &Use| {
        access_of(ir, *at, &Options::default()).is_some_and(|access| !access.aliases.is_empty())
    };
    let destinations: Vec<Use> = (0..ir.operands(inner).len())
        .map(|operand| Use { op: inner, operand })
        .filter(is_destination)
        .collect();
    let (reason, fix) = match destinations[..] {
        [at] if ir.ty(ir.operand(inner, at.operand)).is_unranked() => {
            ("its destination has no rank".to_owned(), "cast it to a ranked type first")
        }
        [_] if !options.destination_only
            && ir.preorder(inner)[1..].iter().any(|&nested| touches_tensors(ir, nested)) =>
        {
            ("ops within it work on tensors too".to_owned(), "set `bufferize_destination_only`")
        }
        [at] => return Ok(at),
        _ => (
            format!("it has {} tensor destinations, not one", destinations.len()),
            "match `tensor.pad`, `bufferization.alloc_tensor` or an op that updates one tensor",
        ),
    };
    refuse(ir, VERB, op, format!("failed to bufferize operation, since {reason}"), fix)
}

/// Checks that nothing that may stay in the buffer of `op` is needed once its block ends.
fn check_dies_in_block(ir: &Ir, op: Op) -> Refusable {
    let Some(block) = ir.parent_block(standing_place(ir, op)) else { return Ok(()) };
    let (mut pending, mut seen) = (ir.results(op).to_vec(), FxHashSet::default());
    let calls_too = Options { function_boundaries: true, ..Options::default() };
    while let Some(value) = pending.pop() {
        for at in ir.uses(value).filter(|_| ir.ty(value).is_tensor()) {
            if ir.ancestor_in(at.op, block).is_none_or(|user| ir.has_trait(user, Trait::Terminator))
            {
                let fix = "leave out `emit_dealloc`, or copy the result into another tensor first";
                let refusal = refuse(
                    ir,
                    VERB,
                    op,
                    "the buffer would be freed at the end of the block, while its contents are still needed",
                    fix,
                );
                return refusal.map_err(|refusal: Diagnostic| {
                    refusal.note(ir.loc(at.op), "they are needed here")
                });
            }
            let aliases =
                access_of(ir, at, &calls_too).into_iter().flat_map(|access| access.aliases);
            pending.extend(aliases.map(|alias| alias.0).filter(|&alias| seen.insert(alias)));
        }
    }
    Ok(())
}

fn is_undefined(ir: &Ir, mut tensor: Value) -> bool {
    let is_view = |op: &Op| {
        !ir.operands(*op).is_empty()
            && access_of(ir, Use { op: *op, operand: 0 }, &Options::default())
                .is_some_and(|it| it.is_view())
    };
    while let Some(view) = ir.defining_op(tensor).filter(is_view) {
        tensor = ir.operand(view, 0);
    }
    ir.defined_by::<tensor::Empty>(tensor).is_some()
        || ir
            .defined_by::<bufferization::AllocTensor>(tensor)
            .is_some_and(|alloc| alloc.copy(ir).is_none())
}

/// For an op whose result is a new tensor anyway.
fn replace_new_tensor(rw: &mut Rewriter, op: Op, options: &AllocationOptions) -> Value {
    let ty = rw.ty(rw.result(op, 0));
    let buffer = if let Some(pad) = rw.view::<tensor::Pad>(op) {
        let (sizes, inner) = padded_layout(rw, pad);
        let buffer = allocate(rw, ty, &sizes, options);
        if !emit::all_same(rw, &sizes, &inner.sizes) {
            match uniform_padding(rw, pad) {
                Some(padding) => _ = emit::fill(rw, padding, buffer),
                None => _ = map_region(rw, rw.body(op), buffer),
            }
        }
        let interior = emit::slice(rw, buffer, &inner);
        copy_into(rw, pad.source(rw), interior, options.copy);
        buffer
    } else {
        let alloc = bufferization::AllocTensor(op);
        let sizes = match alloc.copy(rw) {
            Some(source) => emit::dims(rw, source),
            None => Mixed::join(ty.shape(), alloc.dynamic_sizes(rw)),
        };
        let buffer = allocate(rw, ty, &sizes, options);
        alloc.copy(rw).inspect(|&source| copy_into(rw, source, buffer, options.copy));
        buffer
    };
    let tensor = own_tensor(rw, buffer, ty);
    rw.replace_op(op, &[tensor]);
    buffer
}

fn allocate(
    rw: &mut Rewriter,
    tensor: Type,
    sizes: &[Mixed],
    options: &AllocationOptions,
) -> Value {
    let ty = buffer_type(tensor, Layout::Identity, options.space);
    let dynamic = Mixed::split(&emit::sizes_for(rw, sizes, ty.shape())).1;
    if options.on_stack {
        return memref::Alloca::build(rw, ty, &dynamic, &[]).memref(rw);
    }
    let buffer = memref::Alloc::build(rw, ty, &dynamic, &[]).memref(rw);
    if let Some(block) = rw.block().filter(|_| options.dealloc) {
        rw.scoped(|rw| {
            match rw.last_op(block).filter(|&last| rw.has_trait(last, Trait::Terminator)) {
                Some(terminator) => rw.before(terminator),
                None => rw.at_end(block),
            };
            memref::Dealloc::build(rw, buffer);
        });
    }
    buffer
}

fn copy_into(rw: &mut Rewriter, tensor: Value, buffer: Value, how: CopyInto) {
    if how == CopyInto::Materialize {
        bufferization::MaterializeInDestination::build(rw, None, tensor, buffer)
            .set_writable(rw, true);
        return;
    }
    let ty = buffer_type(rw.ty(tensor), Layout::FullyDynamic, None);
    let source = bufferization::ToBuffer::build(rw, ty, tensor).set_read_only(rw, true).buffer(rw);
    match how {
        CopyInto::LinalgCopy => _ = emit::copy(rw, source, buffer),
        _ => _ = memref::Copy::build(rw, source, buffer),
    }
}

/// The only tensor that stands for `buffer`, which may be updated in place.
fn own_tensor(rw: &mut Rewriter, buffer: Value, ty: Type) -> Value {
    bufferization::ToTensor::build(rw, ty, buffer)
        .set_restrict(rw, true)
        .set_writable(rw, true)
        .result(rw)
}

/// Makes the users of `tensor` see a copy that will live in the memory space `space`, and gives it.
pub fn promote_tensor(rw: &mut Rewriter, tensor: Value, space: Option<Attr>) -> Refusable<Value> {
    let ty = rw.ty(tensor);
    if !ty.is_tensor() || ty.is_unranked() {
        let message = format!("cannot promote a value of type `{ty}`: it is not a ranked tensor");
        return Err(Diagnostic::error(rw.value_loc(tensor), message)
            .help("promote it before bufferization"));
    }
    let uses: Vec<Use> = rw.uses(tensor).collect();
    let may_read = |at: &Use| {
        Structured::of(rw, at.op).is_none()
            || access_of(rw, *at, &Options::default()).is_none_or(|it| it.reads)
    };
    let is_read = uses.iter().any(may_read);
    let sizes = emit::dims_as_typed(rw.after_value(tensor), tensor);
    let alloc = bufferization::AllocTensor::build(rw, ty, &Mixed::split(&sizes).1, None, None)
        .set_memory_space(rw, space);
    let mut promoted = alloc.result(rw);
    if is_read {
        let copy = bufferization::MaterializeInDestination::build(rw, Some(ty), tensor, promoted);
        promoted = rw.result(copy.0, 0);
    }
    uses.into_iter().for_each(|at| rw.set_operand(at.op, at.operand, promoted));
    Ok(promoted)
}

/// Replaces a `tensor.empty` by the op that says the same, but promises a buffer of its own.
pub fn empty_to_alloc_tensor(rw: &mut Rewriter, empty: tensor::Empty) -> Op {
    let (ty, sizes) = (rw.ty(empty.result(rw)), empty.dynamic_sizes(rw).to_vec());
    let alloc = bufferization::AllocTensor::build(rw.before(empty.0), ty, &sizes, None, None);
    rw.replace_op_with(empty.0, alloc.0);
    alloc.0
}
