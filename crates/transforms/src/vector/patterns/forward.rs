//! Transfers on tensors that need not go through the tensor.

use tilewright_ir::dialects::{memref, tensor};
use tilewright_ir::{DYNAMIC, Ir, Op, Rewriter, Value};

use super::masks::is_all_true;
use crate::vector::{Transfer, build};

/// How many writes to other elements a search looks past.
const MAX_SKIPPED_WRITES: usize = 256;

/// Marks dimensions as in bounds, drops a mask that is all true, and looks through a cast that
/// only forgets sizes.
pub(super) fn tighten(rw: &mut Rewriter, op: Op) -> Option<()> {
    let old = Transfer::of(rw, op)?;
    let mut new = old.clone();
    let is_cast =
        |&cast: &Op| rw.is::<memref::Cast>(cast) || (rw.is::<tensor::Cast>(cast) && !old.is_write);
    let forgets = |&source: &Value| {
        let mut sizes = rw.ty(source).shape().iter().zip(rw.ty(old.base).shape());
        !rw.ty(source).is_unranked()
            && sizes.all(|(before, after)| before == after || *after == DYNAMIC)
    };
    new.base = rw
        .defining_op(old.base)
        .filter(is_cast)
        .map(|cast| rw.operand(cast, 0))
        .filter(forgets)
        .unwrap_or(old.base);
    new.mask = old.mask.filter(|&mask| !is_all_true(rw, mask));
    new.in_bounds =
        (0..old.vector.rank()).map(|at| old.in_bounds[at] || new.evidently_fits(rw, at)).collect();
    ((new.base, new.mask, &new.in_bounds) != (old.base, old.mask, &old.in_bounds))
        .then(|| new.replace(rw, op, None))
}

/// The latest write to the tensor of `transfer` that may touch the same elements. `passes` says
/// whether the search may go on behind another.
fn overlapping_write(
    ir: &Ir,
    transfer: &Transfer,
    passes: impl Fn(Op) -> bool,
) -> Option<(Op, Transfer)> {
    let write_of = |tensor: Value| {
        let op = ir.defining_op(tensor).filter(|&op| passes(op))?;
        Some((op, Transfer::unwrapped(ir, op)?))
    };
    let writes = std::iter::successors(write_of(transfer.base), |(_, write)| write_of(write.base));
    writes.take(MAX_SKIPPED_WRITES).find(|(_, write)| !write.is_disjoint_from(ir, transfer))
}

pub(super) fn read_of_same_write(rw: &mut Rewriter, op: Op) -> Option<()> {
    let read = Transfer::whole(rw, op)?;
    let (_, write) = overlapping_write(rw, &read, |_| true)?;
    (write.is_in_bounds() && write.moves_same_lanes(rw, &read))
        .then(|| rw.replace_op(op, &[write.value]))
}

/// A read of the elements just written, in another order or repeated.
pub(super) fn read_of_rearranged_write(rw: &mut Rewriter, op: Op) -> Option<()> {
    let read = Transfer::whole(rw, op)?;
    let write = Transfer::whole(rw, rw.defining_op(read.base)?)?;
    let read_dims = read.dims();
    (write.starts_with(rw, &read) && write.extents() == read.extents()).then_some(())?;
    let places = write.dims().into_iter().map(|dim| read_dims.iter().position(|&own| own == dim));
    let places: Vec<usize> = places.collect::<Option<_>>()?;
    let value = build::spread(rw, write.value, &places, read.vector);
    rw.replace_op(op, &[value]);
    Some(())
}

/// Writing back what was read changes nothing, and a whole tensor that is copied is that tensor.
pub(super) fn write_of_read(rw: &mut Rewriter, op: Op) -> Option<()> {
    let write = Transfer::unwrapped(rw, op).filter(|write| rw.ty(write.base).is_tensor())?;
    let read =
        Transfer::unwrapped(rw, rw.defining_op(write.value)?).filter(|read| !read.is_write)?;
    let copies_all = read.vector.rank() > 0
        && read.mask.is_none()
        && rw.ty(read.base) == rw.ty(write.base)
        && read.covers_base(rw);
    (read.moves_same_lanes(rw, &write) && (read.base == write.base || copies_all))
        .then(|| rw.replace_op(op, &[read.base]))
}

/// Drops an earlier write whose elements are all written again before anything reads them.
pub(super) fn write_over_write(rw: &mut Rewriter, op: Op) -> Option<()> {
    let write = Transfer::unwrapped(rw, op)?;
    let (earlier, first) = overlapping_write(rw, &write, |op| {
        rw.results(op).iter().all(|&result| rw.only_use(result).is_some())
    })?;
    first.moves_same_lanes(rw, &write).then(|| rw.replace_op(earlier, &[first.base]))
}
