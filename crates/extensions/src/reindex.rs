//! Gives a structured op other operands and maps for the same elements.

use tilewright_analysis::bounds;
use tilewright_ir::affine::Linear;
use tilewright_ir::dialects::{bufferization, memref};
use tilewright_ir::interfaces::{self, Structured};
use tilewright_ir::{AffineExpr, AffineMap, Mixed, Op, Rewriter, Type, Value};
use tilewright_transforms::emit::{self, Window};
use tilewright_transforms::refusal::{Refusable, refuse};
use tilewright_transforms::structured::expect_structured;

/// The generic op that does what `op` does, on these inputs.
fn with_inputs(rw: &mut Rewriter, op: Structured, inputs: &[Value], maps: &[AffineMap]) -> Op {
    let (inits, iterators) = (op.inits(rw).to_vec(), op.iterators(rw));
    let generic = emit::bare_generic(rw.before(op.0), inputs, &inits, maps, &iterators);
    rw.move_region(rw.regions(op.0)[0], rw.regions(generic)[0]);
    rw.replace_op_with(op.0, generic);
    generic
}

/// Lets `op` read a dense copy of one input, whose dimension `i` is the input's `order[i]`.
/// Returns the new op and the copy.
pub fn pack_input(rw: &mut Rewriter, op: Op, position: i64, order: &[i64]) -> Refusable<[Op; 2]> {
    let target = expect_structured(rw, "pack", op)?;
    let (mut inputs, mut maps) = (target.inputs(rw).to_vec(), target.maps(rw));
    let Some(at) = usize::try_from(position).ok().filter(|&at| {
        inputs.get(at).is_some_and(|&v| rw.ty(v).rank() > 0 && !rw.ty(v).is_vector())
    }) else {
        let reason = format!(
            "operand #{position} is not one of its {} inputs, or has no dimensions",
            inputs.len()
        );
        return refuse(rw, "pack", op, reason, "name an input that is a tensor or a memref");
    };
    let (source, ty) = (inputs[at], rw.ty(inputs[at]));
    if order.len() != ty.rank() || !interfaces::is_permutation(order) {
        let reason = format!("{order:?} is no order of the {} dimensions of `{ty}`", ty.rank());
        return refuse(rw, "pack", op, reason, "list each dimension once");
    }
    if target.inits(rw).iter().any(|&init| {
        ty.is_memref()
            && rw.ty(init).is_memref()
            && tilewright_analysis::memory::may_alias(rw, init, source)
    }) {
        return refuse(
            rw,
            "pack",
            op,
            "it may write to the buffer that would be copied",
            "pack another input",
        );
    }
    let sizes = interfaces::permuted(&emit::dims_as_typed(rw.before(op), source), order);
    let packed = dense_buffer(rw, sizes, ty.element(), ty.is_memref());
    let copy = emit::transpose(rw, source, packed, order);
    inputs[at] = rw.results(copy).first().copied().unwrap_or(packed);
    maps[at] = maps[at].with_results(interfaces::permuted(maps[at].results(), order));
    Ok([with_inputs(rw, target, &inputs, &maps), copy])
}

/// A tensor or a memref of these sizes. It has room for the largest that they can be, since with
/// constant strides a short last tile has the same code as the others.
pub(crate) fn dense_buffer(
    rw: &mut Rewriter,
    sizes: Vec<Mixed>,
    element: Type,
    is_memref: bool,
) -> Value {
    let room: Vec<_> = sizes
        .iter()
        .map(|&size| bounds::upper(rw, size).map_or(size, |most| most.max(1).into()))
        .collect();
    let (shape, dynamic) = Mixed::split(&room);
    let buffer = if is_memref {
        memref::Alloca::build(rw, Type::memref(&shape, element), &dynamic, &[]).memref(rw)
    } else {
        let ty = Type::tensor(&shape, element);
        bufferization::AllocTensor::build(rw, ty, &dynamic, None, None).result(rw)
    };
    if room == sizes { buffer } else { emit::slice(rw, buffer, &Window::leading(sizes)) }
}

/// Turns each index in which one loop alone varies, as in one tap of a convolution, into that loop
/// on a strided slice. Returns `None`, and changes nothing, if several loops vary in an index.
pub fn resolve_windows(rw: &mut Rewriter, op: Structured) -> Option<Op> {
    let (extents, mut maps, mut inputs) =
        (op.static_extents(rw), op.maps(rw), op.inputs(rw).to_vec());
    let is_plain = |map: &AffineMap| map.is_projected_permutation();
    if maps[..inputs.len()].iter().all(is_plain) {
        return Some(op.0);
    }
    // The first position, and the loop that varies with its step.
    let walk = |index: &AffineExpr| {
        let sum = Linear::of(*index)?;
        let terms: Vec<_> = sum
            .terms
            .iter()
            .map(|&(term, step)| Some((term.as_dim()?, step)))
            .collect::<Option<_>>()?;
        let varying: Vec<_> = terms.iter().copied().filter(|&(dim, _)| extents[dim] != 1).collect();
        match (&varying[..], index.as_dim()) {
            (_, Some(dim)) => Some((0, Some((dim, 1)))),
            ([] | [(_, 1..)], _) => Some((sum.constant, varying.first().copied())),
            _ => None,
        }
    };
    let walks: Vec<Vec<_>> = maps[..inputs.len()]
        .iter()
        .map(|map| map.results().iter().map(walk).collect())
        .collect::<Option<_>>()?;
    let resolved: Vec<_> = walks
        .iter()
        .map(|walk| {
            AffineMap::picking(extents.len(), walk.iter().filter_map(|entry| Some(entry.1?.0)))
        })
        .collect();
    if !resolved.iter().all(is_plain) {
        return None;
    }
    let sources = op.extent_sources(rw.before(op.0));
    for (at, walk) in walks.iter().enumerate().filter(|&(at, _)| !is_plain(&maps[at])) {
        let mut size = |dim: usize| {
            if extents[dim] == 1 { 1.into() } else { emit::dim(rw, sources[dim].0, sources[dim].1) }
        };
        let window = Window {
            offsets: walk.iter().map(|entry| entry.0.into()).collect(),
            sizes: walk
                .iter()
                .map(|entry| entry.1.map_or(1.into(), |(dim, _)| size(dim)))
                .collect(),
            strides: walk.iter().map(|entry| entry.1.map_or(1, |(_, step)| step).into()).collect(),
        };
        let dropped: Vec<_> = walk.iter().map(|entry| entry.1.is_none()).collect();
        inputs[at] = emit::slice_dropping(rw, inputs[at], &window, &dropped);
    }
    maps[..inputs.len()].copy_from_slice(&resolved);
    Some(with_inputs(rw, op, &inputs, &maps))
}
