//! The steps that cast, cut, join and rearrange tensors.

use super::{Dim, MAX_RANK, Program, Step, Tensor, count, list};

pub(super) const STEPS: &[Step] = &[
    cast, cast, concat, pad, slice, insert, collapse, expand, reshape, transpose, broadcast, pack,
];

fn cast(p: &mut Program, x: &Tensor) -> Option<Tensor> {
    let dims: Vec<_> =
        x.dims.iter().map(|dim| Dim { is_open: p.chance(p.open_share / 2.0), ..*dim }).collect();
    Some(p.tensor(&dims, format!("tensor.cast {} to {}", p.typed(&[x]), p.ty(&dims))))
}

fn concat(p: &mut Program, x: &Tensor) -> Option<Tensor> {
    let (axis, mut dims) = (p.rng.usize(..x.dims.len()), x.dims.clone());
    dims[axis] = p.new_dim();
    let other = p.input_like(&dims);
    for (dim, own) in dims.iter_mut().enumerate() {
        own.is_open = x.dims[dim].is_open && other.dims[dim].is_open;
    }
    dims[axis].size += x.dims[axis].size;
    dims[axis].is_open = x.dims[axis].is_open || other.dims[axis].is_open;
    let [a, b] = if p.rng.bool() { [x, &other] } else { [&other, x] };
    let types = format!("({}, {}) -> {}", p.ty(&a.dims), p.ty(&b.dims), p.ty(&dims));
    Some(p.tensor(&dims, format!("tensor.concat dim({axis}) {}, {} : {types}", a.name, b.name)))
}

fn pad(p: &mut Program, x: &Tensor) -> Option<Tensor> {
    let (mut dims, mut low, mut high) = (Vec::new(), Vec::new(), Vec::new());
    for dim in &x.dims {
        let before = p.rng.i64(-2..4);
        let after = p.rng.i64(-2..4).max(1 - dim.size as i64 - before);
        let is_open = p.chance(p.open_share / 3.0);
        low.push(p.number(before, is_open));
        high.push(after);
        let size = (dim.size as i64 + before + after) as usize;
        dims.push(Dim { size, is_open: (is_open || dim.is_open) && p.chance(0.8) });
    }
    let (value, indices) =
        (p.scalar(7), list((0..dims.len()).map(|dim| format!("%i{dim}: index"))));
    let region = format!("{{ ^bb0({indices}): tensor.yield {value} : {} }}", p.element);
    let (name, low, from, to) = (&x.name, list(low), p.ty(&x.dims), p.ty(&dims));
    Some(p.tensor(
        &dims,
        format!("tensor.pad {name} low[{low}] high{high:?} {region} : {from} to {to}"),
    ))
}

/// The sizes and the text of a window of `whole`.
fn window(p: &mut Program, whole: &Tensor) -> (Vec<Dim>, String) {
    let (mut dims, mut offsets, mut sizes, mut strides) = (vec![], vec![], vec![], vec![]);
    for dim in &whole.dims {
        let offset = if p.rng.bool() { 0 } else { p.rng.usize(..dim.size) };
        let stride = 1 + usize::from(p.chance(0.2));
        let most = (dim.size - offset).div_ceil(stride);
        let size = if p.rng.bool() { most } else { p.rng.usize(1..=most) };
        let (part, is_open) = (p.dim(size), p.chance(p.open_share / 3.0));
        offsets.push(p.number(offset as i64, is_open));
        sizes.push(p.size(part, whole));
        strides.push(stride);
        dims.push(part);
    }
    (dims, format!("[{}] [{}] {strides:?}", list(offsets), list(sizes)))
}

fn slice(p: &mut Program, x: &Tensor) -> Option<Tensor> {
    let (dims, window) = window(p, x);
    let (name, from, to) = (&x.name, p.ty(&x.dims), p.ty(&dims));
    Some(p.tensor(&dims, format!("tensor.extract_slice {name}{window} : {from} to {to}")))
}

/// Puts `x` into a larger tensor, which may be unwritten, or an input into `x`.
fn insert(p: &mut Program, x: &Tensor) -> Option<Tensor> {
    let (part, whole, window) = if p.rng.bool() {
        let (dims, window) = window(p, x);
        (p.input(&dims), x.clone(), window)
    } else {
        let offsets: Vec<_> = x.dims.iter().map(|_| p.rng.usize(..3) / 2).collect();
        let larger = |(dim, offset): (&Dim, &usize)| {
            let spare = p.rng.usize(..3) / 2;
            p.dim(dim.size + offset + spare)
        };
        let dims: Vec<_> = x.dims.iter().zip(&offsets).map(larger).collect();
        let sizes = list(x.dims.iter().map(|&dim| p.size(dim, x)));
        (x.clone(), p.start(&dims, x), format!("{offsets:?} [{sizes}] {:?}", vec![1; dims.len()]))
    };
    let types = format!("{} into {}", p.ty(&part.dims), p.ty(&whole.dims));
    Some(p.tensor(
        &whole.dims,
        format!("tensor.insert_slice {} into {}{window} : {types}", part.name, whole.name),
    ))
}

/// The groups of `rank + 1` dimensions, in which `axis` and the next are one.
fn groups(rank: usize, axis: usize) -> Vec<Vec<usize>> {
    let group =
        |at: usize| Vec::from_iter(at + usize::from(at > axis)..=at + usize::from(at >= axis));
    (0..rank).map(group).collect()
}

fn collapse(p: &mut Program, x: &Tensor) -> Option<Tensor> {
    let (axis, mut dims) = (p.rng.choice(0..x.dims.len() - 1)?, x.dims.clone());
    let inner = dims.remove(axis + 1);
    dims[axis].size *= inner.size;
    dims[axis].is_open |= inner.is_open;
    let (name, groups, from, to) = (&x.name, groups(dims.len(), axis), p.ty(&x.dims), p.ty(&dims));
    Some(p.tensor(&dims, format!("tensor.collapse_shape {name} {groups:?} : {from} into {to}")))
}

fn some_factor(p: &mut Program, number: usize) -> Option<usize> {
    p.rng.choice(Vec::from_iter((1..=number).filter(|&factor| number.is_multiple_of(factor))))
}

fn expand(p: &mut Program, x: &Tensor) -> Option<Tensor> {
    (x.dims.len() < MAX_RANK).then_some(())?;
    let (axis, mut dims) = (p.rng.usize(..x.dims.len()), x.dims.clone());
    let inner = some_factor(p, dims[axis].size)?;
    dims[axis].size /= inner;
    dims.insert(axis + 1, Dim { size: inner, is_open: false });
    let sizes = list(dims.iter().map(|&dim| p.size(dim, x)));
    let (name, groups, from, to) =
        (&x.name, groups(x.dims.len(), axis), p.ty(&x.dims), p.ty(&dims));
    Some(p.tensor(
        &dims,
        format!("tensor.expand_shape {name} {groups:?} output_shape [{sizes}] : {from} into {to}"),
    ))
}

fn reshape(p: &mut Program, x: &Tensor) -> Option<Tensor> {
    let rows = some_factor(p, count(&x.dims))?;
    let dims = [p.dim(rows), p.dim(count(&x.dims) / rows)];
    let sizes = list(dims.map(|dim| if dim.is_open { p.size(dim, x) } else { p.index(dim.size) }));
    let shape = p.value(format!("tensor.from_elements {sizes} : tensor<2xindex>"));
    let (name, from, to) = (&x.name, p.ty(&x.dims), p.ty(&dims));
    Some(p.tensor(
        &dims,
        format!("tensor.reshape {name}({shape}) : ({from}, tensor<2xindex>) -> {to}"),
    ))
}

fn transpose(p: &mut Program, x: &Tensor) -> Option<Tensor> {
    let mut order: Vec<_> = (0..x.dims.len()).collect();
    p.rng.shuffle(&mut order);
    let out = p.empty(&Vec::from_iter(order.iter().map(|&dim| x.dims[dim])), x);
    Some(p.linalg("transpose", &[x], &out, &format!("permutation = {order:?}")))
}

fn broadcast(p: &mut Program, x: &Tensor) -> Option<Tensor> {
    (x.dims.len() < MAX_RANK).then_some(())?;
    let (axis, mut dims) = (p.rng.usize(..=x.dims.len()), x.dims.clone());
    dims.insert(axis, p.new_dim());
    let out = p.empty(&dims, x);
    Some(p.linalg("broadcast", &[x], &out, &format!("dimensions = [{axis}]")))
}

/// Packs `x`, and half of the time unpacks it again.
fn pack(p: &mut Program, x: &Tensor) -> Option<Tensor> {
    (x.dims.len() < MAX_RANK).then_some(())?;
    let (axis, tile, mut dims) = (p.rng.usize(..x.dims.len()), p.rng.usize(2..5), x.dims.clone());
    dims[axis].size = dims[axis].size.div_ceil(tile);
    dims.push(Dim { size: tile, is_open: false });
    let (out, padding) = (p.empty(&dims, x), p.scalar(7));
    let tiles = format!("inner_dims_pos = [{axis}] inner_tiles = [{tile}]");
    let (element, plain, packed) = (p.element, p.ty(&x.dims), p.ty(&dims));
    let (name, into) = (&x.name, &out.name);
    let text = format!(
        "linalg.pack {name} padding_value({padding} : {element}) {tiles} into {into} : {plain} -> {packed}"
    );
    let result = p.tensor(&dims, text);
    if p.rng.bool() {
        return Some(result);
    }
    let (name, into) = (result.name, p.empty(&x.dims, x).name);
    Some(
        p.tensor(
            &x.dims,
            format!("linalg.unpack {name} {tiles} into {into} : {packed} -> {plain}"),
        ),
    )
}
