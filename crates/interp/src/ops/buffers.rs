//! Memory: the `memref` ops that own or reinterpret it, and the `bufferization` dialect.
//!
//! `to_tensor` and `to_buffer` copy, so a tensor stays a value whatever happens to the buffer.

use tilewright_ir::dialects::gpu::{AddressSpace, space_of};
use tilewright_ir::dialects::{bufferization, memref};
use tilewright_ir::{DYNAMIC, Op, Type, Value};

use super::{result_type, tensor};
use crate::data::{Data, check_shape, element, size, sizes_of, static_sizes, unwritten};
use crate::fault::{Result, fault};
use crate::machine::Machine;
use crate::scalar;
use crate::view::{Owner, Span, View, dense_strides};

meanings! {
    memref::Alloc => |m, op| {
        let sizes = requested_sizes(m, op.0, op.dynamic_sizes(m.ir))?;
        of_block(m, op.0, &sizes).unwrap_or_else(|| allocate(m, op.0, &sizes))
    },
    memref::Alloca => |m, op| {
        let sizes = requested_sizes(m, op.0, op.dynamic_sizes(m.ir))?;
        of_block(m, op.0, &sizes).unwrap_or_else(|| aligned_buffer(m, op.0, &sizes, Owner::Host))
    },
    memref::Dealloc => |m, op| match is_of_block(m, m.ir.ty(op.memref(m.ir))) {
        true => Ok(()),
        false => free(m, op.0, &*m.view(op.memref(m.ir))?),
    },
    memref::Realloc => |m, op| {
        let old = m.view(op.source(m.ir))?;
        let new = allocate(m, op.0, &requested_sizes(m, op.0, op.dynamic_result_size(m.ir).as_slice())?)?;
        let kept = [Span::contiguous(0, old.sizes[0].min(new.sizes[0]))];
        new.slice(&kept)?.assign(&old.slice(&kept)?)?;
        free(m, op.0, &old).map(|()| new)
    },
    memref::Copy => |m, op| m.view(op.target(m.ir))?.assign(&*m.view(op.source(m.ir))?),
    memref::GetGlobal => global,
    memref::AssumeAlignment => |m, op| Ok(m.take(op.0, op.memref(m.ir))),
    memref::DistinctObjects => |m, op| Ok(m.take_all(op.0, op.operands(m.ir))),
    memref::Prefetch => |_, _| Ok(()),
    memref::Transpose => |m, op| {
        let order = op.permutation(m.ir).results().iter().filter_map(|dim| dim.as_dim());
        Ok(m.view(op.input(m.ir))?.select_dims(order))
    },
    memref::ReinterpretCast => |m, op| {
        let ir = m.ir;
        let offset = m.joined(op.static_offsets(ir), op.offsets(ir))?.first().copied().unwrap_or(0);
        let sizes = m.joined(op.static_sizes(ir), op.sizes(ir))?.into_iter().map(size).collect::<Result<_>>()?;
        let strides = m.joined(op.static_strides(ir), op.strides(ir))?;
        with_vector_elements(&m.view(op.source(ir))?.with_layout(offset, sizes, strides), result_type(m, op.0))
    },
    memref::View => |m, op| {
        let (bytes, ty) = (m.view(op.source(m.ir))?, result_type(m, op.0));
        let sizes = requested_sizes(m, op.0, op.sizes(m.ir))?;
        let base = bytes.base.saturating_add(size(m.int(op.byte_shift(m.ir))?)?);
        let view = View { base, element: element(ty)?, ..bytes.with_layout(0, sizes.clone(), dense_strides(&sizes)) };
        view.check_readable().map(|()| view)
    },
    memref::ExtractStridedMetadata => |m, op| {
        let source = m.view(op.source(m.ir))?;
        let base = source.with_layout(0, Vec::new(), Vec::new());
        let sizes = source.sizes.iter().map(|&size| size as i64);
        let numbers = [source.offset].into_iter().chain(sizes).chain(source.strides.iter().copied());
        Ok([base.into()].into_iter().chain(numbers.map(Data::index)).collect::<Vec<Data>>())
    },
    memref::ExtractAlignedPointerAsIndex => |m, op| Ok(m.view(op.source(m.ir))?.address() as i64),
    memref::AtomicRMW => |m, op| {
        let (buffer, index) = (m.view(op.memref(m.ir))?, m.ints(op.indices(m.ir))?);
        let (old, value) = (buffer.load(&index)?, m.bits(op.value(m.ir))?);
        let new = match op.kind(m.ir) {
            memref::AtomicKind::Assign => value,
            kind => scalar::combiner(kind.name(), buffer.element)?.combine(buffer.element, old, value)?,
        };
        m.atomically(|_| buffer.store(&index, new)).map(|()| Data::Scalar(old))
    },
    memref::GenericAtomicRMW => |m, op| {
        let (buffer, index) = (m.view(op.memref(m.ir))?, m.ints(op.indices(m.ir))?);
        let (old, body) = (buffer.load(&index)?, m.ir.body(op.0));
        m.run_block(body, vec![old.into()])?;
        m.atomically(|m| buffer.store(&index, m.bits(m.ir.yielded(body)[0])?)).map(|()| Data::Scalar(old))
    },

    bufferization::AllocTensor => |m, op| match op.copy(m.ir) {
        Some(source) => Ok(m.take(op.0, source)),
        None => tensor::empty(m, op.0, op.dynamic_sizes(m.ir)).map(Data::from),
    },
    bufferization::DeallocTensor => |_, _| Ok(()),
    bufferization::ToTensor => |m, op| m.view(op.buffer(m.ir))?.copy(Owner::Host),
    bufferization::ToBuffer => |m, op| {
        let source = m.view(op.tensor(m.ir))?;
        let buffer = new_buffer(result_type(m, op.0), &source.sizes, Owner::Host)?;
        buffer.assign(&source).map(|()| buffer)
    },
    bufferization::MaterializeInDestination => |m, op| {
        let dest = m.destination(op.0, op.dest(m.ir))?;
        dest.assign(&*m.view(op.source(m.ir))?).map(|()| dest)
    },
    bufferization::Clone => |m, op| {
        let source = m.view(op.input(m.ir))?;
        let clone = allocate(m, op.0, &source.sizes)?;
        clone.assign(&source).map(|()| clone)
    },
    bufferization::Dealloc => free_unless_retained,
}

fn requested_sizes(m: &Machine, op: Op, dynamic: &[Value]) -> Result<Vec<usize>> {
    sizes_of(result_type(m, op), &m.ints(dynamic)?)
}

/// Turns a layout that counts in the vector elements of `ty`, if it has those, into one of scalars.
fn with_vector_elements(view: &View, ty: Type) -> Result<View> {
    let lanes = static_sizes(ty.element())?;
    let scale = |count: i64| count.wrapping_mul(lanes.iter().product::<usize>() as i64);
    let strides = view.strides.iter().map(|&stride| scale(stride)).chain(dense_strides(&lanes));
    Ok(view.with_layout(scale(view.offset), [&view.sizes[..], &lanes].concat(), strides.collect()))
}

/// A buffer of undefined elements with the layout that `ty` fixes, and dense where it leaves a choice.
pub(crate) fn new_buffer(ty: Type, sizes: &[usize], owner: Owner) -> Result<View> {
    check_shape(ty, sizes)?;
    let filled = |sizes: &[usize]| unwritten(ty, sizes)?.copy(owner);
    let strided =
        ty.strides_and_offset().filter(|_| ty.layout().is_some() && !ty.element().is_vector());
    let Some((mut strides, offset)) = strided else { return filled(sizes) };
    let reach =
        |size: usize, stride: i64| (size.max(1) as i64 - 1).saturating_mul(stride.saturating_abs());
    let fixed = sizes.iter().zip(&strides).filter(|entry| *entry.1 != DYNAMIC);
    let mut length =
        fixed.clone().fold(1_i64, |sum, (&size, &stride)| sum.saturating_add(reach(size, stride)));
    let backwards = fixed
        .filter(|entry| *entry.1 < 0)
        .fold(0_i64, |sum, (&size, &stride)| sum.saturating_add(reach(size, stride)));
    for (&size, stride) in sizes.iter().zip(&mut strides).rev().filter(|entry| *entry.1 == DYNAMIC)
    {
        *stride = length;
        length = length.saturating_mul(size.max(1) as i64);
    }
    let offset = if offset == DYNAMIC { backwards } else { offset };
    Ok(filled(&[size(offset.saturating_add(length))?])?.with_layout(
        offset,
        sizes.to_vec(),
        strides,
    ))
}

fn is_of_block(m: &Machine, ty: Type) -> bool {
    m.gpu.indices.is_some() && space_of(ty) == Some(AddressSpace::Workgroup)
}

/// In workgroup memory, all threads of a block get one buffer, which lasts as long as the block.
fn of_block(m: &mut Machine, op: Op, sizes: &[usize]) -> Option<Result<View>> {
    let ty = Some(result_type(m, op)).filter(|&ty| is_of_block(m, ty))?;
    if let Some(buffer) = m.gpu.shared.get(&op).filter(|buffer| buffer.sizes == sizes) {
        return Some(Ok(buffer.clone()));
    }
    Some(new_buffer(ty, sizes, Owner::Host).inspect(|buffer| {
        m.watch(&buffer.clone().into());
        m.gpu.shared.insert(op, buffer.clone());
    }))
}

fn allocate(m: &mut Machine, op: Op, sizes: &[usize]) -> Result<View> {
    m.count_allocation(op);
    aligned_buffer(m, op, sizes, Owner::Program(op))
}

/// The result of the allocation `op`, at an address that has the alignment which it asks for.
fn aligned_buffer(m: &Machine, op: Op, sizes: &[usize], owner: Owner) -> Result<View> {
    let ty = result_type(m, op);
    let buffer = new_buffer(ty, sizes, owner)?;
    let alignment = m.ir.attr(op, "alignment").and_then(|bytes| bytes.as_int()).unwrap_or(1);
    let alignment = size(alignment)?.max(1);
    if buffer.len() == 0 || buffer.address().is_multiple_of(alignment) {
        return Ok(buffer);
    }
    let length = buffer.capacity() + alignment / buffer.element.size();
    let larger = unwritten(ty, &[length])?.copy(owner)?;
    let base = larger.address().next_multiple_of(alignment) - larger.address();
    Ok(View { base, ..larger.with_layout(buffer.offset, buffer.sizes, buffer.strides) })
}

fn free(m: &mut Machine, op: Op, buffer: &View) -> Result<()> {
    if let Some(first) = buffer.storage.freed_by.get() {
        return Err(fault!("double free").note(first, "the buffer was already freed here"));
    }
    if !matches!(buffer.storage.owner, Owner::Program(_)) {
        return Err(fault!("this frees a buffer that `memref.alloc` did not make"));
    }
    m.forget_allocation(buffer);
    buffer.storage.free(op)
}

/// Frees each listed buffer that is owned and not retained, and says which retained ones are owned.
fn free_unless_retained(m: &mut Machine, op: bufferization::Dealloc) -> Result<Vec<Data>> {
    let ir = m.ir;
    let retained =
        op.retained(ir).iter().map(|&value| m.view(value)).collect::<Result<Vec<_>>>()?;
    let mut owned: Vec<std::rc::Rc<View>> = Vec::new();
    for (&buffer, &condition) in op.memrefs(ir).iter().zip(op.conditions(ir)) {
        let buffer = m.view(buffer)?;
        if m.bits(condition)? != 0 && !owned.iter().any(|other| other.shares_storage(&buffer)) {
            owned.push(buffer);
        }
    }
    for buffer in
        owned.iter().filter(|buffer| !retained.iter().any(|kept| kept.shares_storage(buffer)))
    {
        free(m, op.0, buffer)?;
    }
    let is_owned = |kept: &View| owned.iter().any(|buffer| buffer.shares_storage(kept));
    Ok(retained.iter().map(|kept| Data::Scalar(is_owned(kept).into())).collect())
}

fn global(m: &mut Machine, op: memref::GetGlobal) -> Result<View> {
    let (ir, name, ty) = (m.ir, op.name(m.ir), result_type(m, op.0));
    let symbol = m.symbol(op.0, name)?;
    if let Some(buffer) = m.globals.get(&symbol) {
        return Ok(buffer.clone());
    }
    let global =
        ir.view::<memref::Global>(symbol).ok_or_else(|| fault!("`@{name}` is not a global"))?;
    let initial = global
        .initial_value(ir)
        .ok_or_else(|| fault!("`@{name}` is defined outside this module"))?;
    let contents = match initial.ty() {
        Some(tensor) => Data::constant(initial, tensor)?.into_view(tensor)?,
        None => unwritten(ty, &static_sizes(ty)?)?,
    };
    let buffer = contents.copy(if global.constant(ir) { Owner::Constant } else { Owner::Host })?;
    m.watch(&buffer.clone().into());
    m.globals.insert(symbol, buffer.clone());
    Ok(buffer)
}
