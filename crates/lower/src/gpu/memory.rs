//! Gives each buffer within a launch a fixed place, and finds out which accesses are aligned.

use super::VECTOR_BYTES;
use tilewright_analysis::bounds::{self, Bounds, Sum};
use tilewright_analysis::memory::{is_allocation, is_view, root};
use tilewright_ir::dialects::gpu::{self, AddressSpace, Launch};
use tilewright_ir::dialects::{memref, vector};
use tilewright_ir::{Attr, DYNAMIC, Diagnostic, Ir, Op, Rewriter, Trait, Type, Value};
use tilewright_transforms::emit;

/// Half of what a device lets one thread have. The rest is left to spills.
const MAX_PRIVATE_BYTES: i64 = 256 << 10;

/// The most bytes that a dense buffer of numbers takes.
fn bytes(ir: &Ir, buffer: Value) -> Option<i64> {
    let ty = Some(ir.ty(buffer)).filter(|ty| ty.layout().is_none())?;
    (0..ty.rank()).try_fold(ty.element().bytes()? as i64, |bytes, dim| {
        bytes.checked_mul(bounds::dim_upper(ir, buffer, dim)?.max(0))
    })
}

/// Turns each allocation within a launch into a workgroup or a private argument.
pub fn place(rw: &mut Rewriter, function: Op) -> Result<(), Diagnostic> {
    let unsupported = |ir: &Ir, op: Op, what: &str| {
        Diagnostic::error(ir.loc(op), format!("{what} is not supported on a GPU"))
    };
    for op in rw.preorder(function) {
        if Launch::around(rw, op).is_none() {
            let is_fixed = |buffer: Value| rw.ty(buffer).is_static() && bytes(rw, buffer).is_some();
            if is_allocation(rw, op) && !is_fixed(rw.result(op, 0)) {
                return Err(unsupported(
                    rw,
                    op,
                    "a buffer with a dynamic size, a layout or vectors as elements",
                ));
            }
        } else if let Some(outer) = rw.parent_op(op).filter(|_| rw.has_trait(op, Trait::Terminator))
        {
            let is_own =
                |allocation: Op| is_allocation(rw, allocation) && rw.contains(outer, allocation);
            if rw
                .operands(op)
                .iter()
                .any(|&value| rw.defining_op(root(rw, value)).is_some_and(is_own))
            {
                return Err(unsupported(
                    rw,
                    op,
                    "a buffer that outlives the loop or branch that allocates it",
                ));
            }
        }
    }
    for launch in rw.children(function).filter_map(|op| rw.view::<Launch>(op)).collect::<Vec<_>>() {
        for allocation in rw
            .preorder(launch.0)
            .into_iter()
            .filter(|&op| is_allocation(rw, op))
            .collect::<Vec<_>>()
        {
            let buffer = rw.result(allocation, 0);
            let size = bytes(rw, buffer).ok_or_else(|| {
                unsupported(rw, allocation, "a buffer of unbounded size, or with a layout,")
                    .help("tile the op that needs it")
            })?;
            make_argument(rw, launch, allocation, size);
        }
        let [_, shared, private] = launch.arguments(rw);
        for (buffers, limit, what) in
            [(shared, gpu::MAX_SHARED_BYTES, "a block"), (private, MAX_PRIVATE_BYTES, "a thread")]
        {
            let size =
                |&buffer: &Value| bytes(rw, buffer).map(|bytes| bytes.saturating_add(15) / 16 * 16);
            let sizes: Option<Vec<_>> = buffers.iter().map(size).collect();
            let sizes = sizes.ok_or_else(|| {
                unsupported(rw, launch.0, "an attribution with a dynamic size or a layout")
            })?;
            let total = sizes.into_iter().fold(0, i64::saturating_add);
            if total > limit {
                let message = format!(
                    "cannot launch: {what} needs {total} bytes of memory of its own, but the limit is {limit}"
                );
                return Err(Diagnostic::error(rw.loc(launch.0), message).help("use smaller tiles"));
            }
        }
    }
    Ok(())
}

fn make_argument(rw: &mut Rewriter, launch: Launch, allocation: Op, bytes: i64) {
    let (ty, body) = (rw.ty(rw.result(allocation, 0)), rw.body(launch.0));
    let whole =
        if ty.is_static() { ty } else { Type::memref_in(&[bytes], Type::int(8), None, ty.space()) };
    let [indices, shared, _] = launch.arguments(rw).map(<[Value]>::len);
    let mut buffer = if gpu::space_of(ty) == Some(AddressSpace::Workgroup) {
        rw.set_attr(launch.0, "workgroup_attributions", Some(Attr::i64(shared as i64 + 1)));
        rw.insert_argument(body, indices + shared, whole)
    } else {
        rw.add_argument(body, whole)
    };
    if whole != ty {
        let (start, sizes) =
            (emit::index(rw.before(allocation), 0), rw.operands(allocation).to_vec());
        let view = memref::View::build(rw, ty, buffer, start, &sizes);
        rw.set_attr(view.0, "tw.fits", Some(Attr::unit()));
        buffer = view.result(rw);
    }
    rw.replace_op(allocation, &[buffer]);
}

/// Every whole buffer starts on a boundary of [`VECTOR_BYTES`], so an access does if its offset is
/// a multiple. Only such an access can be wide.
pub fn state_alignments(rw: &mut Rewriter, function: Op) {
    let mut bounds = Bounds::new(rw);
    let aligned: Vec<_> = rw
        .preorder(function)
        .into_iter()
        .filter_map(|op| Some((op, alignment(rw, &mut bounds, op)?)))
        .collect();
    aligned
        .into_iter()
        .for_each(|(op, bytes)| rw.set_attr(op, "alignment", Some(Attr::i64(bytes))));
}

fn alignment(ir: &Ir, bounds: &mut Bounds, op: Op) -> Option<i64> {
    let loads = ir.is::<memref::Load>(op) || ir.is::<vector::Load>(op);
    (loads || ir.is::<memref::Store>(op) || ir.is::<vector::Store>(op)).then_some(())?;
    let (&buffer, indices) = ir.operands(op)[usize::from(!loads)..].split_first()?;
    let (ty, mut whole) = (ir.ty(buffer), buffer);
    while let Some(view) = ir.defining_op(whole).filter(|&op| is_view(ir, op)) {
        let shift = ir.view::<memref::View>(view).map(|view| bounds.of(view.byte_shift(ir)));
        shift
            .is_none_or(|shift| bounds.is_multiple_of(&shift, VECTOR_BYTES as i64))
            .then_some(())?;
        whole = ir.operand(view, 0);
    }
    // What a loop or a branch passes on may start anywhere.
    let is_whole = ir
        .defining_op(whole)
        .is_none_or(|op| is_allocation(ir, op) || ir.is::<memref::GetGlobal>(op));
    let is_carried = ir.defining_op(whole).is_none()
        && ir
            .block_owner(ir.defining_block(whole)?)
            .is_some_and(|owner| ir.kind(owner).dialect() == "scf");
    let (strides, offset) = ty.strides_and_offset().filter(|layout| {
        is_whole && !is_carried && layout.1 != DYNAMIC && !layout.0.contains(&DYNAMIC)
    })?;
    let size = ty.element().bytes()? as i64;
    let mut terms = indices.iter().zip(strides);
    let offset = terms.try_fold(Sum::from(offset), |sum, (&index, stride)| {
        sum.plus(&bounds.of(index).scaled(stride)?)
    })?;
    [16, 8, 4]
        .into_iter()
        .find(|&bytes| bytes > size && bounds.is_multiple_of(&offset, bytes / size))
}
