//! What `run` does after any schedule, for a GPU.
//!
//! [`lower`] leaves a function that takes dense buffers, allocates others, and runs launches on
//! them, one after another. Everything else happens on the device: a launch uses nothing from outside
//! but whole buffers, and all its own memory is its workgroup and private arguments.

mod boundary;
mod host;
mod memory;
mod widen;

use super::{checks, entry, long_sums, masks, math, pieces, registers, threads};
use tilewright_bufferize as bufferize;
use tilewright_extensions::composites;
use tilewright_ir::dialects::memref;
use tilewright_ir::{Diagnostic, Op, Rewriter};
use tilewright_machine::Instructions;
use tilewright_transforms::simplify;

/// The widest access of one thread.
const VECTOR_BYTES: usize = 16;

/// Gives the number of the parameter that takes each result. `copied` marks the arguments that
/// the program writes although its caller's must not change.
pub fn lower(
    rw: &mut Rewriter,
    module: Op,
    function: Op,
    (copied, checked): (&[bool], bool),
    warnings: &mut Vec<Diagnostic>,
) -> Result<Vec<usize>, Diagnostic> {
    boundary::check(rw, function)?;
    super::forget_marks(rw, module);
    entry::pass_vectors_as_tensors(rw, function);
    composites::expand_composites(rw, module);
    simplify::canonicalize(rw, function);
    simplify::cse(rw, function);
    let places = bufferize::bufferize_for_run(rw, module, function)?.results;
    let results = boundary::pass_only_buffers(rw, function, &places, copied)?;
    tilewright_analysis::memory::settle_arguments(rw, module);
    simplify::canonicalize(rw, function);
    super::copies::stage_overlapping(rw, function);
    host::launch_everything(rw, function, warnings)?;

    // Edges are not split off as they are for a CPU, since a copy of a barrier is another barrier.
    super::make_loops(rw, function, VECTOR_BYTES, checked)?;
    threads::serialize_inner(rw, function, true);
    masks::settle(rw, function);
    simplify::licm(rw, function);
    simplify::cse(rw, function);
    registers::promote(rw, function);
    simplify::dce(rw, function);
    registers::erase_unread_buffers(rw, function);
    pieces::lower(rw, function, VECTOR_BYTES, checked)?;
    long_sums::add_in_blocks(rw, function);
    super::forget_distinct_objects(rw, function);
    math::inline(
        rw,
        function,
        Instructions { fused_multiply_add: true, ..Instructions::default() },
    );
    for op in rw.preorder(function) {
        if rw.is::<memref::Prefetch>(op) || rw.is::<memref::Dealloc>(op) {
            rw.erase(op);
        }
    }
    simplify::dce(rw, function);
    host::close_launches(rw, function)?;
    checks::settle_messages(rw, function);
    memory::place(rw, function)?;
    memory::state_alignments(rw, function);
    widen::widen(rw, function);
    simplify::dce(rw, function);
    Ok(results)
}
