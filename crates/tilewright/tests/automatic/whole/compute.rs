//! The steps that compute: structured ops, loops, branches and ops on buffers.

use super::{Dim, Program, Role, Step, Tensor, list, shape_text};

pub(super) const STEPS: &[Step] = &[
    elementwise,
    elementwise,
    on_tensors,
    product,
    product,
    reduce,
    softmax,
    gather,
    gather,
    by_rows,
    branch,
    on_buffers,
];

fn addition(p: &Program) -> &'static str {
    if p.is_float() { "arith.addf" } else { "arith.addi" }
}

fn flag(p: &mut Program) -> String {
    let (is_set, zero) = (p.rng.bool(), p.index(0));
    let number = p.number(is_set.into(), true);
    p.value(format!("arith.cmpi ne, {number}, {zero} : index"))
}

fn elementwise(p: &mut Program, x: &Tensor) -> Option<Tensor> {
    let other = p.input_like(&x.dims);
    let out = if p.rng.bool() { x.clone() } else { p.empty(&x.dims, x) };
    let name = ["add", "sub", "mul", "max"][p.rng.usize(..4)];
    Some(p.named(name, &[x, &other], &out))
}

fn on_tensors(p: &mut Program, x: &Tensor) -> Option<Tensor> {
    let other = p.input(&x.dims);
    Some(p.tensor(&x.dims, format!("{} {}, {}", addition(p), x.name, p.typed(&[&other]))))
}

fn product(p: &mut Program, x: &Tensor) -> Option<Tensor> {
    let columns = p.new_dim();
    let (name, weights, dims) = match x.dims[..] {
        [depth] => ("vecmat", vec![depth, columns], vec![columns]),
        [rows, depth] => ("matmul", vec![depth, columns], vec![rows, columns]),
        [batch, rows, depth] => {
            ("batch_matmul", vec![batch, depth, columns], vec![batch, rows, columns])
        }
        _ => return None,
    };
    let weights = p.input_like(&weights);
    let start = p.start(&dims, x);
    Some(p.named(name, &[x, &weights], &start))
}

fn reduce(p: &mut Program, x: &Tensor) -> Option<Tensor> {
    (x.dims.len() > 1).then_some(())?;
    let (axis, mut dims) = (p.rng.usize(..x.dims.len()), x.dims.clone());
    dims.remove(axis);
    let start = p.start(&dims, x);
    Some(p.linalg(
        &format!("reduce {{ {} }}", addition(p)),
        &[x],
        &start,
        &format!("dimensions = [{axis}]"),
    ))
}

fn softmax(p: &mut Program, x: &Tensor) -> Option<Tensor> {
    p.is_float().then_some(())?;
    let (axis, out) = (p.rng.usize(..x.dims.len()), p.empty(&x.dims, x));
    Some(p.named(&format!("softmax dimension({axis})"), &[x], &out))
}

fn gather(p: &mut Program, x: &Tensor) -> Option<Tensor> {
    let (rank, mut dims) = (x.dims.len(), x.dims.clone());
    let axis = p.rng.usize(..rank);
    dims[axis] = p.new_dim();
    let indices_type = format!("tensor<{}i64>", shape_text(&dims[axis..=axis]));
    let role = Role::Indices { bound: x.dims[axis].size as u64 };
    let indices = p.parameter(role, &dims[axis..=axis], &indices_type);
    let out = p.empty(&dims, x);
    let (element, loops) = (p.element, list((0..rank).map(|dim| format!("d{dim}"))));
    let index = |dim| match dim == axis {
        true => format!("%i{dim} = arith.index_cast %k : i64 to index\n"),
        false => format!("%i{dim} = linalg.index {dim} : index\n"),
    };
    let text = format!(
        "linalg.generic {{indexing_maps = [affine_map<({loops}) -> (d{axis})>, affine_map<({loops}) -> ({loops})>],
           iterator_types = {:?}}} ins({indices} : {indices_type}) outs({}) {{
         ^bb0(%k: i64, %old: {element}): {} %found = tensor.extract {}[{}] : {}
           linalg.yield %found : {element} }} -> {}",
        vec!["parallel"; rank],
        p.typed(&[&out]),
        (0..rank).map(index).collect::<String>(),
        x.name,
        list((0..rank).map(|dim| format!("%i{dim}"))),
        p.ty(&x.dims),
        p.ty(&dims),
    );
    let result = p.tensor(&dims, text);
    // A stray index goes unnoticed where nothing needs the element.
    p.results.push(result.clone());
    Some(result)
}

/// A loop that doubles the rows of `x`, perhaps not all of them, into an empty tensor.
fn by_rows(p: &mut Program, x: &Tensor) -> Option<Tensor> {
    let (first, step) = (p.rng.usize(..4) / 3, 1 + p.rng.usize(..4) / 3);
    let (first, end, step, out) =
        (p.index(first), p.extent(x, 0), p.index(step), p.empty(&x.dims, x));
    let mut row = x.dims.clone();
    row[0] = Dim { size: 1, is_open: false };
    let sizes = list(row.iter().map(|&dim| p.size(dim, x)));
    let window =
        format!("[%row{}] [{sizes}] {:?}", ", 0".repeat(row.len() - 1), vec![1; row.len()]);
    let (whole, part, add) = (p.ty(&x.dims), p.ty(&row), addition(p));
    let text = format!(
        "scf.for %row = {first} to {end} step {step} iter_args(%old = {}) -> {whole} {{
           %part = tensor.extract_slice {}{window} : {whole} to {part}
           %twice = {add} %part, %part : {part}
           %new = tensor.insert_slice %twice into %old{window} : {part} into {whole}
           scf.yield %new : {whole} }}",
        out.name, x.name,
    );
    Some(p.tensor(&x.dims, text))
}

fn branch(p: &mut Program, x: &Tensor) -> Option<Tensor> {
    let (flag, ty, name) = (flag(p), p.ty(&x.dims), p.name());
    p.line(format_args!("{name} = scf.if {flag} -> {ty} {{"));
    let sum = elementwise(p, x)?;
    p.line(format_args!("scf.yield {} : {ty} }} else {{", sum.name));
    let other = p.start(&x.dims, x);
    p.line(format_args!("scf.yield {} : {ty} }}", other.name));
    Some(Tensor { name, dims: x.dims.clone() })
}

/// Moves the rows of `x` by one, within its buffer or into an unwritten one, as a flag says.
fn on_buffers(p: &mut Program, x: &Tensor) -> Option<Tensor> {
    (x.dims[0].size > 1).then_some(())?;
    let (rank, element, tensor) = (x.dims.len(), p.element, p.ty(&x.dims));
    let whole = format!("memref<{}{element}>", shape_text(&x.dims));
    let mut sizes: Vec<_> = (0..rank).map(|dim| p.extent(x, dim)).collect();
    let open = list((0..rank).filter(|&dim| x.dims[dim].is_open).map(|dim| &sizes[dim]));
    let [own, other] = [0; 2].map(|_| p.value(format!("memref.alloc({open}) : {whole}")));
    p.line(format_args!(
        "bufferization.materialize_in_destination {} in writable {own} : ({tensor}, {whole}) -> ()",
        x.name
    ));
    let (flag, [zero, one]) = (flag(p), [0, 1].map(|number| p.index(number)));
    let target = p.value(format!("arith.select {flag}, {own}, {other} : {whole}"));
    sizes[0] = p.value(format!("arith.subi {}, {one} : index", sizes[0]));

    let part = format!(
        "memref<{}{element}, strided<[{}], offset: ?>>",
        "?x".repeat(rank),
        list(vec!["?"; rank])
    );
    let starts = if p.rng.bool() { [&zero, &one] } else { [&one, &zero] };
    let [from, to] = [(&own, starts[0]), (&target, starts[1])].map(|(buffer, start)| {
        let (offsets, strides) = (format!(", {zero}").repeat(rank - 1), list(vec![&one; rank]));
        p.value(format!(
            "memref.subview {buffer}[{start}{offsets}] [{}] [{strides}] : {whole} to {part}",
            list(&sizes)
        ))
    });
    let op = match p.rng.usize(..3) {
        0 => format!("memref.copy {from}, {to} : {part} to {part}"),
        1 => format!("linalg.copy ins({from} : {part}) outs({to} : {part})"),
        _ => format!("linalg.add ins({from}, {to} : {part}, {part}) outs({to} : {part})"),
    };
    p.line(op);
    Some(p.tensor(&x.dims, format!("bufferization.to_tensor {target} : {whole} to {tensor}")))
}
