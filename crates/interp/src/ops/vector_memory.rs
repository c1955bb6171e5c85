//! The `vector` ops that move lanes to and from tensors and memrefs, and their masks.
//!
//! A transfer checks each index against its dimension. The other ops address plain memory, in
//! which a vector may run past the end of a row, so only the whole buffer bounds them.

use std::rc::Rc;

use tilewright_ir::dialects::vector;
use tilewright_ir::{AffineMap, Op, Value};

use super::result_type;
use crate::VSCALE;
use crate::data::{Data, static_sizes};
use crate::fault::{Result, fault};
use crate::machine::Machine;
use crate::view::{Owner, View, for_each_index};
use tilewright_runtime::Element;

meanings! {
    vector::TransferRead => transfer_read,
    vector::TransferWrite => transfer_write,
    vector::Load => |m, op| load_contiguous(m, op.0, op.base(m.ir), &m.ints(op.indices(m.ir))?),
    vector::Store => |m, op| store_contiguous(m, op.value_to_store(m.ir), op.base(m.ir), &m.ints(op.indices(m.ir))?),
    vector::MaskedLoad => |m, op| {
        let lanes = Lanes::masked(m, op.0, op.base(m.ir), op.indices(m.ir), op.mask(m.ir), Spacing::Contiguous)?;
        lanes.load(&*m.view(op.pass_thru(m.ir))?)
    },
    vector::ExpandLoad => |m, op| {
        let lanes = Lanes::masked(m, op.0, op.base(m.ir), op.indices(m.ir), op.mask(m.ir), Spacing::Compressed)?;
        lanes.load(&*m.view(op.pass_thru(m.ir))?)
    },
    vector::Gather => |m, op| {
        let spacing = Spacing::Indexed(op.indices(m.ir));
        Lanes::masked(m, op.0, op.base(m.ir), op.offsets(m.ir), op.mask(m.ir), spacing)?.load(&*m.view(op.pass_thru(m.ir))?)
    },
    vector::MaskedStore => |m, op| {
        let lanes = Lanes::masked(m, op.0, op.base(m.ir), op.indices(m.ir), op.mask(m.ir), Spacing::Contiguous)?;
        lanes.store(&*m.view(op.value_to_store(m.ir))?)
    },
    vector::CompressStore => |m, op| {
        let lanes = Lanes::masked(m, op.0, op.base(m.ir), op.indices(m.ir), op.mask(m.ir), Spacing::Compressed)?;
        lanes.store(&*m.view(op.value_to_store(m.ir))?)
    },
    vector::Scatter => |m, op| {
        let (base, spacing) = (m.destination(op.0, op.base(m.ir))?, Spacing::Indexed(op.indices(m.ir)));
        let mask = m.view(op.mask(m.ir))?;
        let lanes = Lanes::new(m, base, &m.ints(op.offsets(m.ir))?, &mask, spacing)?;
        lanes.store(&*m.view(op.value_to_store(m.ir))?).map(|()| lanes.base)
    },
    vector::TypeCast => |m, op| Ok(m.take(op.0, op.memref(m.ir))),
    vector::CreateMask => |m, op| leading_mask(m, op.0, &m.ints(op.operands(m.ir))?),
    vector::ConstantMask => |m, op| {
        let scalable = result_type(m, op.0).scalable();
        let bound = |(dim, &bound): (usize, &i64)| if scalable.get(dim) == Some(&true) { bound * VSCALE as i64 } else { bound };
        leading_mask(m, op.0, &op.mask_dim_sizes(m.ir).iter().enumerate().map(bound).collect::<Vec<_>>())
    },
    vector::Mask => masked_region,
}

/// The lanes whose every coordinate is below its bound.
fn leading_mask(m: &Machine, op: Op, bounds: &[i64]) -> Result<View> {
    View::generate(Element::Int(1), &static_sizes(result_type(m, op))?, |at| {
        Ok(bounds
            .iter()
            .enumerate()
            .all(|(dim, &bound)| at.get(dim).map_or(0, |&at| at) < bound)
            .into())
    })
}

/// The mask of the `vector.mask` around `op`.
pub(super) fn enclosing_mask(m: &Machine, op: Op) -> Result<Option<Rc<View>>> {
    let wrapper = m.ir.parent_op(op).and_then(|parent| m.ir.view::<vector::Mask>(parent));
    wrapper.map(|wrapper| m.view(wrapper.mask(m.ir))).transpose()
}

/// The op within finds the mask itself. What is left is to fill in the lanes that it skipped.
fn masked_region(m: &mut Machine, op: vector::Mask) -> Result<Vec<Data>> {
    let (ir, body) = (m.ir, m.ir.body(op.0));
    // The op within runs once, so it may take a destination for which this op is the last user.
    let masked = ir.first_op(body).filter(|&inner| Some(inner) != ir.last_op(body));
    masked.inspect(|&inner| m.pass_on_last_uses(op.0, inner));
    let mut results = m.run_region(op.mask_region(ir), Vec::new())?;
    if let (Some(passthru), [Data::Shaped(result)]) = (op.passthru(ir), &mut results[..]) {
        let (mask, passthru) = (m.view(op.mask(ir))?, m.view(passthru)?);
        let mask = match masked.and_then(|inner| ir.view::<vector::TransferRead>(inner)) {
            Some(read) => mask_by_lane(&mask, read.permutation_map(ir), &result.sizes),
            None => (*mask).clone(),
        };
        let lane =
            |at: &[i64]| if mask.load(at)? != 0 { result.load(at) } else { passthru.load(at) };
        *result = Rc::new(View::generate(result.element, &result.sizes, lane)?);
    }
    Ok(results)
}

/// A transfer's mask has the dimensions of the source, in their order. This gives it the vector's.
fn mask_by_lane(mask: &View, map: AffineMap, sizes: &[usize]) -> View {
    let dims: Vec<Option<usize>> = map.results().iter().map(|result| result.as_dim()).collect();
    let stride = |lane_dim: usize| match dims.get(lane_dim) {
        Some(&Some(dim)) => {
            mask.strides[dims.iter().flatten().filter(|&&other| other < dim).count()]
        }
        _ => 0,
    };
    mask.with_layout(mask.offset, sizes.to_vec(), (0..sizes.len()).map(stride).collect())
}

struct Transfer {
    start: Vec<i64>,
    /// The dimension of the source along which each of the vector runs, if it is not broadcast.
    dims: Vec<Option<usize>>,
    sizes: Vec<usize>,
    /// The dimensions of the source in which a lane may be out of bounds, and is then skipped.
    may_overhang: Vec<usize>,
    mask: Option<View>,
}

impl Transfer {
    fn new(
        m: &Machine,
        op: Op,
        (base, sizes): (&View, Vec<usize>),
        indices: &[Value],
        map: AffineMap,
        in_bounds: &[bool],
        mask: Option<Value>,
    ) -> Result<Self> {
        let mut start = m.ints(indices)?;
        let mut dims: Vec<Option<usize>> =
            map.results().iter().map(|result| result.as_dim()).collect();
        let may_overhang = dims
            .iter()
            .zip(in_bounds)
            .filter_map(|(&dim, &inside)| dim.filter(|_| !inside))
            .collect();
        // The dimensions of vector elements come last on both sides.
        dims.extend((start.len()..base.rank()).map(Some));
        if dims.len() != sizes.len() {
            return Err(fault!(
                "a transfer that changes the shape of vector elements is not supported"
            ));
        }
        start.resize(base.rank(), 0);
        let mask = mask.map_or_else(|| enclosing_mask(m, op), |mask| m.view(mask).map(Some))?;
        let mask = mask.map(|mask| mask_by_lane(&mask, map, &sizes));
        Ok(Self { start, dims, sizes, may_overhang, mask })
    }

    /// The part of `base` that the lanes cover, if all are active and inside it.
    fn window(&self, base: &View) -> Option<View> {
        let fits = |(dim, &size): (&Option<usize>, &usize)| {
            dim.is_none_or(|dim| {
                self.start[dim].saturating_add(size as i64) <= base.sizes[dim] as i64
            })
        };
        let offset = base.position(&self.start).ok()?;
        let strides = self.dims.iter().map(|dim| dim.map_or(0, |dim| base.strides[dim]));
        (self.mask.is_none() && self.dims.iter().zip(&self.sizes).all(fits))
            .then(|| base.with_layout(offset, self.sizes.clone(), strides.collect()))
    }

    /// Calls `visit` with each lane that is not skipped, and its index in `base`.
    fn for_each_lane(
        &self,
        base: &View,
        mut visit: impl FnMut(&[i64], &[i64]) -> Result<()>,
    ) -> Result<()> {
        let mut index = self.start.clone();
        for_each_index(&self.sizes, |lane| {
            for (dim, step) in
                self.dims.iter().zip(lane).filter_map(|(&dim, &step)| Some((dim?, step)))
            {
                index[dim] = self.start[dim].saturating_add(step);
            }
            let is_masked = self.mask.as_ref().map_or(Ok(1), |mask| mask.load(lane))? == 0;
            let overhangs =
                self.may_overhang.iter().any(|&dim| index[dim] >= base.sizes[dim] as i64);
            if is_masked || overhangs { Ok(()) } else { visit(lane, &index) }
        })
    }
}

fn transfer_read(m: &mut Machine, op: vector::TransferRead) -> Result<View> {
    let (ir, base) = (m.ir, m.view(op.base(m.ir))?);
    let shapes = (&*base, static_sizes(result_type(m, op.0))?);
    let transfer = Transfer::new(
        m,
        op.0,
        shapes,
        op.indices(ir),
        op.permutation_map(ir),
        &op.in_bounds(ir),
        op.mask(ir),
    )?;
    if let Some(window) = transfer.window(&base) {
        return snapshot(&window);
    }
    let result = m.view(op.padding(ir))?.broadcast(&transfer.sizes).copy(Owner::Host)?;
    transfer.for_each_lane(&base, |lane, index| result.store(lane, base.load(index)?))?;
    Ok(result)
}

/// A copy in which the dimensions that repeat one element still do.
fn snapshot(window: &View) -> Result<View> {
    let sizes = window
        .sizes
        .iter()
        .zip(&window.strides)
        .map(|(&size, &stride)| if stride == 0 { 1 } else { size });
    let distinct = window.with_layout(window.offset, sizes.collect(), window.strides.clone());
    Ok(distinct.copy(Owner::Host)?.broadcast(&window.sizes))
}

fn transfer_write(m: &mut Machine, op: vector::TransferWrite) -> Result<View> {
    let ir = m.ir;
    let (value, base) = (m.view(op.value_to_store(ir))?, m.destination(op.0, op.base(ir))?);
    let shapes = (&base, value.sizes.clone());
    let transfer = Transfer::new(
        m,
        op.0,
        shapes,
        op.indices(ir),
        op.permutation_map(ir),
        &op.in_bounds(ir),
        op.mask(ir),
    )?;
    match transfer.window(&base) {
        Some(window) => window.assign(&value)?,
        None => {
            transfer.for_each_lane(&base, |lane, index| base.store(index, value.load(lane)?))?
        }
    }
    Ok(base)
}

/// The vector of these sizes whose first lane is at `index`, along the last dimensions of `base`.
fn contiguous(base: &View, index: &[i64], sizes: &[usize]) -> Result<View> {
    let mut strides = vec![1; sizes.len().saturating_sub(base.rank())];
    strides.extend(&base.strides[base.rank().saturating_sub(sizes.len())..]);
    Ok(base.with_layout(base.position(index)?, sizes.to_vec(), strides))
}

pub(super) fn load_contiguous(m: &Machine, op: Op, base: Value, index: &[i64]) -> Result<View> {
    contiguous(&*m.view(base)?, index, &static_sizes(result_type(m, op))?)?.copy(Owner::Host)
}

pub(super) fn store_contiguous(
    m: &Machine,
    value: Value,
    base: Value,
    index: &[i64],
) -> Result<()> {
    let value = m.view(value)?;
    contiguous(&*m.view(base)?, index, &value.sizes)?.assign(&value)
}

/// Where the active lanes lie, from the first index on.
#[derive(Clone, Copy)]
enum Spacing {
    Contiguous,
    /// Side by side, with no gaps for the inactive ones.
    Compressed,
    /// At the distances that a vector gives.
    Indexed(Value),
}

/// The position in `base` of each lane that is active.
struct Lanes {
    base: View,
    positions: Vec<Option<i64>>,
}

impl Lanes {
    fn masked(
        m: &Machine,
        op: Op,
        base: Value,
        indices: &[Value],
        mask: Value,
        spacing: Spacing,
    ) -> Result<Self> {
        let (view, mut mask) = (m.view(base)?, (*m.view(mask)?).clone());
        if let Some(outer) = enclosing_mask(m, op)? {
            mask = View::generate(mask.element, &mask.sizes, |at| {
                Ok(mask.load(at)? & outer.load(at)?)
            })?;
        }
        // Distances in a tensor count its own elements, however they happen to be stored.
        let is_plain = m.ir.ty(base).is_memref() || view.is_dense();
        let base = if is_plain { (*view).clone() } else { view.copy(Owner::Host)? };
        Self::new(m, base, &m.ints(indices)?, &mask, spacing)
    }

    fn new(m: &Machine, base: View, index: &[i64], mask: &View, spacing: Spacing) -> Result<Self> {
        let along = |index: &[i64]| {
            let terms = index.iter().rev().zip(base.strides.iter().rev());
            terms.fold(0_i64, |sum, (at, &stride)| sum.wrapping_add(at.wrapping_mul(stride)))
        };
        let distances = match spacing {
            Spacing::Indexed(distances) => Some(m.view(distances)?),
            _ => None,
        };
        let step = base
            .strides
            .last()
            .filter(|_| base.sizes.last() != Some(&1))
            .map_or(1, |&stride| stride);
        let (start, mut active, mut positions) =
            (base.offset.wrapping_add(along(index)), 0, Vec::new());
        for_each_index(&mask.sizes, |lane| {
            let distance = match (&distances, spacing) {
                (Some(distances), _) => {
                    distances.element.signed(distances.load(lane)?).wrapping_mul(step)
                }
                (_, Spacing::Compressed) => active * step,
                _ => along(lane),
            };
            let is_active = mask.load(lane)? != 0;
            active += i64::from(is_active);
            positions.push(is_active.then(|| start.wrapping_add(distance)));
            Ok(())
        })?;
        Ok(Self { base, positions })
    }

    fn load(&self, pass_through: &View) -> Result<View> {
        let mut lanes = pass_through.lanes()?;
        for (lane, position) in lanes.iter_mut().zip(&self.positions) {
            *lane = position.map_or(Ok(*lane), |position| self.base.load_at(position))?;
        }
        View::from_lanes(pass_through.element, &pass_through.sizes, &lanes)
    }

    fn store(&self, value: &View) -> Result<()> {
        let mut lanes = value.lanes()?.into_iter().zip(&self.positions);
        lanes.try_for_each(|(bits, position)| {
            position.map_or(Ok(()), |position| self.base.store_at(position, bits))
        })
    }
}
