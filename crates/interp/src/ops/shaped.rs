//! The ops that `tensor` and `memref` have in common: sizes, casts, elements, slices and reshapes.

use tilewright_ir::dialects::{memref, tensor};
use tilewright_ir::interfaces::Slice;
use tilewright_ir::{Op, Type, Value};

use super::result_type;
use crate::data::{Data, check_shape, size};
use crate::fault::{Result, fault};
use crate::machine::Machine;
use crate::view::{Owner, Span, View};

meanings! {
    tensor::Dim => |m, op| dim(m, op.source(m.ir), op.index(m.ir)),
    memref::Dim => |m, op| dim(m, op.source(m.ir), op.index(m.ir)),
    tensor::Rank => |m, op| rank(m, op.tensor(m.ir)),
    memref::Rank => |m, op| rank(m, op.memref(m.ir)),
    tensor::Cast => |m, op| cast(m, op.0),
    memref::Cast => |m, op| cast(m, op.0),
    memref::MemorySpaceCast => |m, op| cast(m, op.0),
    tensor::Extract => |m, op| load(m, op.0, op.tensor(m.ir), &m.ints(op.indices(m.ir))?),
    memref::Load => |m, op| load(m, op.0, op.memref(m.ir), &m.ints(op.indices(m.ir))?),
    tensor::Insert => |m, op| {
        let dest = m.destination(op.0, op.dest(m.ir))?;
        store(m, op.scalar(m.ir), &dest, &m.ints(op.indices(m.ir))?).map(|()| dest)
    },
    memref::Store => |m, op| store(m, op.value(m.ir), &*m.view(op.memref(m.ir))?, &m.ints(op.indices(m.ir))?),
    tensor::ExtractSlice => |m, op| slice_of(m, op.0, &*m.view(op.source(m.ir))?, result_type(m, op.0)),
    memref::Subview => |m, op| slice_of(m, op.0, &*m.view(op.source(m.ir))?, result_type(m, op.0)),
    tensor::InsertSlice => |m, op| {
        let (source, dest) = (op.source(m.ir), m.destination(op.0, op.dest(m.ir))?);
        slice_of(m, op.0, &dest, m.ir.ty(source))?.assign(&*m.view(source)?).map(|()| dest)
    },
    tensor::CollapseShape => |m, op| {
        let source = m.view(op.src(m.ir))?;
        source.reshape(&collapsed_sizes(&source, &op.reassociation(m.ir)))
    },
    memref::CollapseShape => |m, op| collapse(&*m.view(op.src(m.ir))?, &op.reassociation(m.ir)),
    tensor::ExpandShape => |m, op| {
        let sizes = m.joined(op.static_output_shape(m.ir), op.output_shape(m.ir))?;
        expand(&*m.view(op.src(m.ir))?, &op.reassociation(m.ir), &sizes)
    },
    memref::ExpandShape => |m, op| {
        let sizes = m.joined(op.static_output_shape(m.ir), op.output_shape(m.ir))?;
        expand(&*m.view(op.src(m.ir))?, &op.reassociation(m.ir), &sizes)
    },
    tensor::Reshape => |m, op| reshape(m, op.0, op.source(m.ir), op.shape(m.ir)),
    memref::Reshape => |m, op| reshape(m, op.0, op.source(m.ir), op.shape(m.ir)),
}

fn rank(m: &Machine, source: Value) -> Result<i64> {
    Ok((m.view(source)?.rank() - m.ir.ty(source).element().rank()) as i64)
}

fn dim(m: &Machine, source: Value, index: Value) -> Result<i64> {
    let (index, rank) = (m.int(index)?, rank(m, source)?);
    if !(0..rank).contains(&index) {
        return Err(fault!("dimension {index} is out of bounds for rank {rank}"));
    }
    Ok(m.view(source)?.sizes[index as usize] as i64)
}

fn cast(m: &mut Machine, op: Op) -> Result<Data> {
    let source = m.ir.operand(op, 0);
    check_shape(result_type(m, op), &m.view(source)?.sizes)?;
    Ok(m.take(op, source))
}

/// One element, which may be a vector.
pub(super) fn load(m: &Machine, op: Op, source: Value, index: &[i64]) -> Result<Data> {
    let source = m.view(source)?;
    Ok(match result_type(m, op).is_vector() {
        true => source.at(index)?.copy(Owner::Host)?.into(),
        false => source.load(index)?.into(),
    })
}

pub(super) fn store(m: &Machine, value: Value, dest: &View, index: &[i64]) -> Result<()> {
    match m.get(value) {
        Data::Shaped(vector) => dest.at(index)?.assign(vector),
        _ => dest.store(index, m.bits(value)?),
    }
}

/// The part of `whole` that a slice op names. `part` is its type, which may drop dimensions.
pub(super) fn slice_of(m: &Machine, op: Op, whole: &View, part: Type) -> Result<View> {
    let slice = Slice::of(m.ir, op).ok_or_else(|| fault!("this is not a slice"))?;
    let (offsets, sizes, strides) =
        (m.mixed(&slice.offsets)?, m.mixed(&slice.sizes)?, m.mixed(&slice.strides)?);
    let span = |dim: usize| Span { offset: offsets[dim], size: sizes[dim], stride: strides[dim] };
    let view = whole.slice(&(0..sizes.len()).map(span).collect::<Vec<_>>())?;
    if part.rank() == sizes.len() {
        return Ok(view);
    }
    let dropped = slice.dropped_dims(m.ir);
    Ok(view.select_dims((0..view.rank()).filter(|dim| dropped.get(*dim) != Some(&true))))
}

fn collapsed_sizes(source: &View, groups: &[Vec<usize>]) -> Vec<usize> {
    let size = |group: &Vec<usize>| {
        group.iter().fold(1_usize, |size, &dim| size.saturating_mul(source.sizes[dim]))
    };
    groups.iter().map(size).collect()
}

fn collapse(source: &View, groups: &[Vec<usize>]) -> Result<View> {
    let mut strides = Vec::new();
    for group in groups {
        let long: Vec<usize> =
            group.iter().copied().filter(|&dim| source.sizes[dim] != 1).collect();
        let follows = |pair: &[usize]| {
            source.strides[pair[0]]
                == source.strides[pair[1]].wrapping_mul(source.sizes[pair[1]] as i64)
        };
        if source.len() > 0 && !long.windows(2).all(follows) {
            return Err(fault!(
                "dimensions {group:?} are not contiguous: the strides are {:?}",
                source.strides
            ));
        }
        strides.push(long.last().or(group.last()).map_or(1, |&dim| source.strides[dim]));
    }
    Ok(source.with_layout(source.offset, collapsed_sizes(source, groups), strides))
}

fn expand(source: &View, groups: &[Vec<usize>], sizes: &[i64]) -> Result<View> {
    let sizes = sizes.iter().map(|&extent| size(extent)).collect::<Result<Vec<_>>>()?;
    let mut expanded = source.with_layout(source.offset, sizes.clone(), vec![1; sizes.len()]);
    if collapsed_sizes(&expanded, groups) != source.sizes {
        return Err(fault!(
            "sizes do not match: {:?} cannot be expanded to {sizes:?}",
            source.sizes
        ));
    }
    for (group, &innermost) in groups.iter().zip(&source.strides) {
        let mut stride = innermost;
        for &dim in group.iter().rev() {
            expanded.strides[dim] = stride;
            stride = stride.wrapping_mul(sizes[dim] as i64);
        }
    }
    Ok(expanded)
}

fn reshape(m: &Machine, op: Op, source: Value, shape: Value) -> Result<View> {
    let (source, shape, ty) = (m.view(source)?, m.view(shape)?, result_type(m, op));
    let sizes = shape.lanes()?.into_iter().map(|bits| size(shape.element.signed(bits)));
    let sizes = sizes.collect::<Result<Vec<_>>>()?;
    check_shape(ty, &sizes)?;
    source.reshape(&sizes)
}
