//! The `tensor` ops that make new tensors. Those shared with `memref` are in `shaped`.

use tilewright_ir::Op;
use tilewright_ir::dialects::tensor;

use super::result_type;
use crate::data::{Data, check_shape, element, size, sizes_of, static_sizes, unwritten};
use crate::fault::{Result, fault};
use crate::machine::Machine;
use crate::view::{Owner, Span, View, for_each_index};

meanings! {
    tensor::Empty => |m, op| empty(m, op.0, op.dynamic_sizes(m.ir)),
    tensor::Splat => |m, op| {
        let ty = result_type(m, op.0);
        let sizes = sizes_of(ty, &m.ints(op.dynamic_sizes(m.ir))?)?;
        Ok(m.view(op.input(m.ir))?.broadcast(&sizes))
    },
    tensor::FromElements => |m, op| from_elements(m, op.0),
    tensor::Bitcast => |m, op| {
        let source = m.view(op.source(m.ir))?;
        Ok(View { element: element(result_type(m, op.0))?, ..(*source).clone() })
    },
    tensor::Generate => |m, op| {
        let ty = result_type(m, op.0);
        View::generate(element(ty)?, &sizes_of(ty, &m.ints(op.dynamic_extents(m.ir))?)?, |at| yielded_at(m, op.0, at))
    },
    tensor::Pad => pad,
    tensor::Concat => concat,
    tensor::Gather => |m, op| {
        let (source, indices) = (m.view(op.source(m.ir))?, m.view(op.indices(m.ir))?);
        let dims = op.gather_dims(m.ir);
        let mut sizes = indices.sizes[..indices.rank() - 1].to_vec();
        let keeps_dims = result_type(m, op.0).rank() == sizes.len() + source.rank();
        let size = |dim: usize| if dims.contains(&(dim as i64)) { keeps_dims.then_some(1) } else { Some(source.sizes[dim]) };
        sizes.extend((0..source.rank()).filter_map(size));
        let result = View::splat(source.element, &sizes, 0)?.copy(Owner::Host)?;
        for_each_indexed_slice(&source, &indices, dims, |at, slice| {
            let target = result.at(at)?;
            target.assign(&slice.reshape(&target.sizes)?)
        })?;
        Ok(result)
    },
    tensor::Scatter => |m, op| {
        let (source, indices) = (m.view(op.source(m.ir))?, m.view(op.indices(m.ir))?);
        let dest = m.destination(op.0, op.dest(m.ir))?;
        for_each_indexed_slice(&dest, &indices, op.scatter_dims(m.ir), |at, slice| {
            slice.assign(&source.at(at)?.reshape(&slice.sizes)?)
        })?;
        Ok(dest)
    },
}

pub(super) fn empty(m: &Machine, op: Op, dynamic_sizes: &[tilewright_ir::Value]) -> Result<View> {
    let ty = result_type(m, op);
    unwritten(ty, &sizes_of(ty, &m.ints(dynamic_sizes)?)?)
}

/// A tensor or vector whose elements are the operands of `op`.
pub(super) fn from_elements(m: &Machine, op: Op) -> Result<View> {
    let ty = result_type(m, op);
    let lanes = m.ir.operands(op).iter().map(|&value| m.bits(value)).collect::<Result<Vec<_>>>()?;
    View::from_lanes(element(ty)?, &static_sizes(ty)?, &lanes)
}

/// What the region of `op` gives for one index.
fn yielded_at(m: &mut Machine, op: Op, index: &[i64]) -> Result<u64> {
    let body = m.ir.body(op);
    m.run_block(body, index.iter().copied().map(Data::index).collect())?;
    m.bits(m.ir.yielded(body)[0])
}

fn pad(m: &mut Machine, op: tensor::Pad) -> Result<View> {
    let (ir, source) = (m.ir, m.view(op.source(m.ir))?);
    let low = m.joined(op.static_low(ir), op.low(ir))?;
    let high = m.joined(op.static_high(ir), op.high(ir))?;
    let extent = |dim: usize| {
        size(low[dim].saturating_add(high[dim]).saturating_add(source.sizes[dim] as i64))
    };
    let sizes = (0..source.rank()).map(extent).collect::<Result<Vec<_>>>()?;
    check_shape(result_type(m, op.0), &sizes)?;
    let mut index = vec![0; sizes.len()];
    View::generate(source.element, &sizes, |at| {
        (0..at.len()).for_each(|dim| index[dim] = at[dim].saturating_sub(low[dim]));
        let is_inside =
            index.iter().zip(&source.sizes).all(|(at, &size)| (0..size as i64).contains(at));
        if is_inside { source.load(&index) } else { yielded_at(m, op.0, at) }
    })
}

fn concat(m: &mut Machine, op: tensor::Concat) -> Result<View> {
    let inputs = op.inputs(m.ir).iter().map(|&input| m.view(input)).collect::<Result<Vec<_>>>()?;
    let (axis, first) =
        (op.dim(m.ir) as usize, inputs.first().ok_or_else(|| fault!("there is nothing to join"))?);
    let mut sizes = first.sizes.clone();
    sizes[axis] = inputs.iter().fold(0, |sum: usize, input| sum.saturating_add(input.sizes[axis]));
    check_shape(result_type(m, op.0), &sizes)?;
    let result = View::splat(first.element, &sizes, 0)?.copy(Owner::Host)?;
    let mut spans: Vec<Span> = sizes.iter().map(|&size| Span::contiguous(0, size)).collect();
    for input in &inputs {
        spans[axis].size = input.sizes[axis] as i64;
        result.slice(&spans)?.assign(input)?;
        spans[axis].offset += spans[axis].size;
    }
    Ok(result)
}

/// Calls `visit` with each position in `indices`, whose last dimension holds coordinates along
/// `dims`, and with the slice of `whole` at those coordinates.
fn for_each_indexed_slice(
    whole: &View,
    indices: &View,
    dims: &[i64],
    mut visit: impl FnMut(&[i64], View) -> Result<()>,
) -> Result<()> {
    let mut spans: Vec<Span> = whole.sizes.iter().map(|&size| Span::contiguous(0, size)).collect();
    for_each_index(&indices.sizes[..indices.rank() - 1], |at| {
        for (&dim, bits) in dims.iter().zip(indices.at(at)?.lanes()?) {
            spans[dim as usize] = Span::contiguous(indices.element.signed(bits), 1);
        }
        visit(at, whole.slice(&spans)?)
    })
}
