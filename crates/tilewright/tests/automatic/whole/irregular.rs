//! The steps that no tiling fits as they are: scans, sorts, scatters, searches, indices that fall
//! or repeat, and products of narrow elements.

use super::{Dim, Program, Role, Step, Tensor, list, shape_text};

pub(super) const STEPS: &[Step] = &[scan, sort, scatter, search, reindex, narrow_product];

/// The suffix of `arith.add` and its kin.
fn kind(p: &Program) -> char {
    if p.is_float() { 'f' } else { 'i' }
}

fn map(rank: usize, indices: impl IntoIterator<Item = String>) -> String {
    format!("affine_map<({}) -> ({})>", list(loops(rank)), list(indices))
}

fn loops(rank: usize) -> Vec<String> {
    (0..rank).map(|dim| format!("d{dim}")).collect()
}

fn without<T: Clone>(items: &[T], axis: usize) -> Vec<T> {
    [&items[..axis], &items[axis + 1..]].concat()
}

fn scan(p: &mut Program, x: &Tensor) -> Option<Tensor> {
    let (axis, is_inclusive) = (p.rng.usize(..x.dims.len()), p.rng.bool());
    let start = p.input(&without(&x.dims, axis));
    let (name, element, kind) = (p.name(), p.element, kind(p));
    let (ins, outs) = (p.typed(&[x]), p.typed(&[x, &start]));
    let types = format!("{}, {}", p.ty(&x.dims), p.ty(&start.dims));
    p.line(format_args!(
        "{name}:2 = tm_tensor.scan dimension({axis}) inclusive({is_inclusive}) ins({ins}) outs({outs}) {{
         ^bb0(%a: {element}, %b: {element}): %c = arith.add{kind} %a, %b : {element}
           tm_tensor.yield %c : {element} }} -> {types}"
    ));
    Some(Tensor { name: format!("{name}#0"), dims: x.dims.clone() })
}

/// Of integers only, since a comparison that meets NaN orders nothing.
fn sort(p: &mut Program, x: &Tensor) -> Option<Tensor> {
    (!p.is_float()).then_some(())?;
    let (axis, order) = (p.rng.usize(..x.dims.len()), ["sle", "sge"][p.rng.usize(..2)]);
    let (element, outs, ty) = (p.element, p.typed(&[x]), p.ty(&x.dims));
    let text = format!(
        "tm_tensor.sort dimension({axis}) outs({outs}) {{
         ^bb0(%a: {element}, %b: {element}): %c = arith.cmpi {order}, %a, %b : {element}
           tm_tensor.yield %c : i1 }} -> {ty}"
    );
    Some(p.tensor(&x.dims, text))
}

/// Adds rows to those of `x`, some to the same.
fn scatter(p: &mut Program, x: &Tensor) -> Option<Tensor> {
    let (count, one) = (p.new_dim(), Dim { size: 1, is_open: false });
    let updates = p.input(&[&[count], &x.dims[1..]].concat());
    let indices_type = format!("tensor<{}i32>", shape_text(&[count, one]));
    let role = Role::Indices { bound: x.dims[0].size as u64 };
    let indices = p.parameter(role, &[count, one], &indices_type);
    let (element, kind, ty) = (p.element, kind(p), p.ty(&x.dims));
    let text = format!(
        "tm_tensor.scatter {{dimension_map = array<i64: 0>}} unique_indices(false)
           ins({}, {indices} : {}, {indices_type}) outs({}) {{
         ^bb0(%a: {element}, %b: {element}): %c = arith.add{kind} %a, %b : {element}
           tm_tensor.yield %c : {element} }} -> {ty}",
        updates.name,
        p.ty(&updates.dims),
        p.typed(&[x]),
    );
    let result = p.tensor(&x.dims, text);
    p.results.push(result.clone());
    Some(result)
}

/// The greatest element along an axis, and its place.
fn search(p: &mut Program, x: &Tensor) -> Option<Tensor> {
    let (rank, name, element) = (x.dims.len(), p.name(), p.element);
    let axis = p.rng.choice(0..rank).filter(|_| rank > 1)?;
    let dims = without(&x.dims, axis);
    let [best, place] = [0; 2].map(|_| p.start(&dims, x));
    let compare = match (p.is_float(), p.rng.bool()) {
        (true, is_first) => ["arith.cmpf oge", "arith.cmpf ogt"][usize::from(is_first)],
        (false, is_first) => ["arith.cmpi sge", "arith.cmpi sgt"][usize::from(is_first)],
    };
    let here = match p.is_float() {
        true => format!(
            "%w = arith.index_cast %i : index to i64 %here = arith.sitofp %w : i64 to {element}"
        ),
        false => format!("%here = arith.index_cast %i : index to {element}"),
    };
    let mut iterators = vec!["parallel"; rank];
    iterators[axis] = "reduction";
    let (all, kept) = (map(rank, loops(rank)), map(rank, without(&loops(rank), axis)));
    let (ins, outs, ty) = (p.typed(&[x]), p.typed(&[&best, &place]), p.ty(&dims));
    p.line(format_args!(
        "{name}:2 = linalg.generic {{indexing_maps = [{all}, {kept}, {kept}], iterator_types = {iterators:?}}}
           ins({ins}) outs({outs}) {{
         ^bb0(%x: {element}, %best: {element}, %at: {element}): %i = linalg.index {axis} : index {here}
           %wins = {compare}, %x, %best : {element}
           %most = arith.select %wins, %x, %best : {element}
           %place = arith.select %wins, %here, %at : {element}
           linalg.yield %most, %place : {element}, {element} }} -> ({ty}, {ty})"
    ));
    let [best, place] =
        [0, 1].map(|at| Tensor { name: format!("{name}#{at}"), dims: dims.clone() });
    p.results.push(place);
    Some(best)
}

/// Reverses, repeats or rotates an axis of fixed size.
fn reindex(p: &mut Program, x: &Tensor) -> Option<Tensor> {
    let (rank, mut dims) = (x.dims.len(), x.dims.clone());
    let axis = p.rng.choice(0..rank).filter(|&axis| !x.dims[axis].is_open)?;
    let (size, mut indices) = (dims[axis].size, loops(rank));
    (indices[axis], dims[axis].size) = match p.rng.usize(..3) {
        0 => (format!("{} - d{axis}", size - 1), size),
        1 => (format!("d{axis} floordiv 2"), 2 * size),
        _ => (format!("d{axis} mod {size}"), 2 * size),
    };
    let (out, element) = (p.empty(&dims, x), p.element);
    let head = format!(
        "generic {{indexing_maps = [{}, {}], iterator_types = {:?}}}",
        map(rank, indices),
        map(rank, loops(rank)),
        vec!["parallel"; rank]
    );
    let body = format!(
        "{{ ^bb0(%x: {element}, %old: {element}): linalg.yield %x : {element} }} -> {}",
        p.ty(&dims)
    );
    Some(p.linalg(&head, &[x], &out, &body))
}

/// Adds a product of two narrow parameters to a matrix.
fn narrow_product(p: &mut Program, x: &Tensor) -> Option<Tensor> {
    let &[rows, columns] = &x.dims[..] else { return None };
    let (depth, is_unsigned) = (p.new_dim(), p.rng.bool());
    let elements: &[&str] = match p.element {
        "f32" => &["bf16", "f16"],
        "i32" | "i64" => &["i8", "i8", "i16"],
        _ => return None,
    };
    let element = elements[p.rng.usize(..elements.len())];
    let shapes = [[rows, depth], [depth, columns]];
    let types = shapes.map(|dims| format!("tensor<{}{element}>", shape_text(&dims)));
    let names = [0, 1].map(|at| p.parameter(Role::Data, &shapes[at], &types[at]));
    let cast = if is_unsigned { "{cast = #linalg.type_fn<cast_unsigned>}" } else { "" };
    let (ins, outs) = (format!("{} : {}", list(names), list(types)), p.typed(&[x]));
    Some(p.tensor(
        &x.dims,
        format!("linalg.matmul {cast} ins({ins}) outs({outs}) -> {}", p.ty(&x.dims)),
    ))
}
