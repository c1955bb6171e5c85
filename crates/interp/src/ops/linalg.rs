//! The `linalg` ops that are not structured.

use tilewright_ir::dialects::linalg;

use super::winograd::Form;
use crate::fault::{Result, fault};
use crate::machine::Machine;
use crate::view::{View, for_each_index};

meanings! {
    linalg::Index => |m, op| {
        let coordinate = m.points.last().and_then(|point| point.get(op.dim(m.ir) as usize));
        coordinate.copied().ok_or_else(|| fault!("there is no such loop around this op"))
    },
    linalg::Pack => pack,
    linalg::Unpack => unpack,
    linalg::Softmax => softmax,
    linalg::WinogradFilterTransform => |m, op| {
        let (filter, output) = (m.view(op.filter(m.ir))?, m.view(op.output(m.ir))?);
        Form::named(op.fmr(m.ir).name())?.transform_filter(&filter, &output)
    },
    linalg::WinogradInputTransform => |m, op| {
        let (input, output) = (m.view(op.input(m.ir))?, m.view(op.output(m.ir))?);
        Form::named(op.fmr(m.ir).name())?.transform_input(&input, &output)
    },
    linalg::WinogradOutputTransform => |m, op| {
        let (value, output) = (m.view(op.value(m.ir))?, m.destination(op.0, op.output(m.ir))?);
        Form::named(op.fmr(m.ir).name())?.transform_output(&value, output)
    },
}

/// How a plain array lies in a packed one: outer dimensions that count tiles, then the tiles'.
struct Packing {
    /// The plain dimension behind each outer one.
    outer: Vec<usize>,
    /// The plain dimension behind each inner one.
    inner: Vec<usize>,
    /// The tile size of each plain dimension, which is 1 if it is not tiled.
    tiles: Vec<i64>,
}

impl Packing {
    fn new(
        plain: &View,
        packed: &View,
        order: &[i64],
        tiled: &[i64],
        sizes: &[i64],
    ) -> Result<Self> {
        let rank = plain.rank();
        let outer: Vec<usize> =
            (0..rank).map(|at| order.get(at).map_or(at, |&dim| dim as usize)).collect();
        let inner: Vec<usize> = tiled.iter().map(|&dim| dim as usize).collect();
        let mut tiles = vec![1; rank];
        for ((&dim, &size), &actual) in inner.iter().zip(sizes).zip(&packed.sizes[rank..]) {
            if size <= 0 || size as usize != actual {
                return Err(fault!(
                    "the tile size is {size}, but the packed tiles have size {actual}"
                ));
            }
            tiles[dim] = size;
        }
        for (&dim, &count) in outer.iter().zip(&packed.sizes) {
            if !inner.contains(&dim) && count != plain.sizes[dim] {
                return Err(fault!(
                    "sizes do not match: dimension {dim} is {}, but {count} when packed",
                    plain.sizes[dim]
                ));
            }
            if count < plain.sizes[dim].div_ceil(tiles[dim] as usize) {
                return Err(fault!(
                    "sizes do not match: {count} tiles of {} do not cover dimension {dim} of size {}",
                    tiles[dim],
                    plain.sizes[dim]
                ));
            }
        }
        Ok(Self { outer, inner, tiles })
    }
}

fn pack(m: &mut Machine, op: linalg::Pack) -> Result<View> {
    let ir = m.ir;
    let (plain, packed) = (m.view(op.source(ir))?, m.destination(op.0, op.dest(ir))?);
    let sizes = m.joined(op.static_inner_tiles(ir), op.inner_tiles(ir))?;
    let Packing { outer, inner, tiles } =
        Packing::new(&plain, &packed, op.outer_dims_perm(ir), op.inner_dims_pos(ir), &sizes)?;
    let padding = op.padding_value(ir).map_or(Ok(0), |value| m.bits(value))?;
    let mut index = vec![0; plain.rank()];
    for_each_index(&packed.sizes, |at| {
        outer.iter().zip(at).for_each(|(&dim, tile)| index[dim] = tile * tiles[dim]);
        inner.iter().zip(&at[outer.len()..]).for_each(|(&dim, within)| index[dim] += within);
        let is_inside = index.iter().zip(&plain.sizes).all(|(&at, &size)| at < size as i64);
        packed.store(at, if is_inside { plain.load(&index)? } else { padding })
    })?;
    Ok(packed)
}

fn unpack(m: &mut Machine, op: linalg::Unpack) -> Result<View> {
    let ir = m.ir;
    let (packed, plain) = (m.view(op.source(ir))?, m.destination(op.0, op.dest(ir))?);
    let sizes = m.joined(op.static_inner_tiles(ir), op.inner_tiles(ir))?;
    let Packing { outer, inner, tiles } =
        Packing::new(&plain, &packed, op.outer_dims_perm(ir), op.inner_dims_pos(ir), &sizes)?;
    let mut index = Vec::new();
    for_each_index(&plain.sizes, |at| {
        index.clear();
        index.extend(outer.iter().map(|&dim| at[dim] / tiles[dim]));
        index.extend(inner.iter().map(|&dim| at[dim] % tiles[dim]));
        plain.store(at, packed.load(&index)?)
    })?;
    Ok(plain)
}

fn softmax(m: &mut Machine, op: linalg::Softmax) -> Result<View> {
    let ir = m.ir;
    let (input, output) = (m.view(op.input(ir))?, m.destination(op.0, op.output(ir))?);
    if input.sizes != output.sizes {
        return Err(fault!("sizes do not match: {:?} and {:?}", input.sizes, output.sizes));
    }
    if !output.element.is_float() {
        return Err(fault!("a softmax needs floats, not {}", output.element));
    }
    let axis = op.dimension(ir) as usize;
    let axis_last = || (0..input.rank()).filter(|&dim| dim != axis).chain([axis]);
    let (rows, results) = (input.select_dims(axis_last()), output.select_dims(axis_last()));
    for_each_index(&rows.sizes[..rows.rank() - 1], |at| {
        let row: Vec<f64> =
            rows.at(at)?.lanes()?.into_iter().map(|bits| input.element.decode(bits)).collect();
        let largest = row.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        let total: f64 = row.iter().map(|value| (value - largest).exp()).sum();
        let result = results.at(at)?;
        (0..).zip(row).try_for_each(|(column, value)| {
            result.store(&[column], output.element.encode((value - largest).exp() / total))
        })
    })?;
    Ok(output)
}
