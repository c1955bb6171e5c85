//! What `run` does after any schedule, so that a user never has to ask for it.
//!
//! [`lower`] leaves buffers, loops, scalars and the machine's own vectors: the input of the code
//! generator. Each step keeps the program valid, so the interpreter can run what any of them made.

mod access;
mod arena;
mod branches;
mod checks;
mod comparisons;
mod copies;
mod dead_totals;
mod dots;
mod edges;
mod entry;
pub mod gpu;
mod kernels;
mod long_sums;
mod lookahead;
mod masks;
mod math;
mod panels;
mod partial_sums;
mod pieces;
mod rearrange;
mod registers;
mod results;
mod scalar_ops;
mod split;
mod stopwatch;
mod streams;
mod threads;
mod vector_core;
mod x86;

pub use results::place_with_caller;

use tilewright_analysis::memory;
use tilewright_analysis::sizes::SizeRule;
use tilewright_bufferize::{self as bufferize, ResultPlace};
use tilewright_extensions::composites;
use tilewright_ir::conventions::{SHOWS_OPERANDS, TESTS_OVERLAP};
use tilewright_ir::dialects::{func, memref};
use tilewright_ir::interfaces::Structured;
use tilewright_ir::{Diagnostic, Loc, Op, Rewriter};
use tilewright_machine::Machine;
use tilewright_transforms::{convert, simplify};

/// A vector with more lanes than this lives in memory.
const MAX_REGISTER_LANES: i64 = 1024;

/// What the steps need to know about the machine, and about the user's wishes.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub machine: Machine,
    /// Whether accesses that are not proven in range get a run-time check.
    pub checked: bool,
    /// Whether the entry gets one more result: the time before its first loop nest and after each.
    pub profiled: bool,
}

pub struct Lowered {
    pub results: Vec<ResultPlace>,
    /// For each stretch between two times of a profile, where its ops came from.
    pub stretches: Vec<Vec<Loc>>,
    /// A remark on it, if a large op runs one element at a time.
    pub largest_scalar_op: Option<Diagnostic>,
}

/// Lowers `entry` and what it calls, and erases the other functions. The caller must check `rules`
/// before each call. `remarks` gets one for each allocation and copy.
pub fn lower(
    rw: &mut Rewriter,
    module: Op,
    entry: Op,
    rules: &[SizeRule],
    options: Options,
    remarks: Option<&mut Vec<Diagnostic>>,
) -> Result<Lowered, Diagnostic> {
    forget_marks(rw, module);
    entry::pass_vectors_as_tensors(rw, entry);
    composites::expand_composites(rw, module);
    simplify::canonicalize(rw, entry);
    simplify::cse(rw, entry);
    let bufferized = bufferize::bufferize_for_run(rw, module, entry)?;
    if let Some(remarks) = remarks {
        remarks.extend(bufferized.report.remarks(rw, module));
    }
    branches::share_allocations(rw, entry);
    memory::settle_arguments(rw, module);
    streams::mark_aligned_arguments(rw, entry);
    entry::state_sizes(rw, entry, rules);
    let largest_scalar_op = scalar_ops::remark(rw, module);
    let mut lowered =
        Lowered { results: bufferized.results, stretches: Vec::new(), largest_scalar_op };
    if options.profiled {
        lowered.results.push(ResultPlace::OutParameter(rw.arguments(rw.body(entry)).len()));
        lowered.stretches = stopwatch::insert(rw, entry)?;
    }
    let is_defined =
        |&op: &Op| rw.view::<func::Func>(op).is_some_and(|f| rw.entry_block(f.body(rw)).is_some());
    let functions: Vec<_> = rw.preorder(module).into_iter().filter(is_defined).collect();
    kernels::share(rw, module, entry, &|rw, kernel| lower_function(rw, kernel, options))?;
    functions.into_iter().try_for_each(|function| lower_function(rw, function, options))?;
    Ok(lowered)
}

fn lower_function(rw: &mut Rewriter, function: Op, options: Options) -> Result<(), Diagnostic> {
    make_loops(rw, function, options.machine.vector_bytes, options.checked)?;
    use_registers(rw, function, options)?;
    forget_distinct_objects(rw, function);
    math::inline(rw, function, options.machine.instructions);
    checks::settle_messages(rw, function);
    threads::flatten(rw, function);
    simplify::dce(rw, function);
    arena::plan(rw, function);
    Ok(())
}

/// The steps leave facts for each other as `tw.*` attributes. Those of the input prove nothing.
fn forget_marks(rw: &mut Rewriter, module: Op) {
    let is_fact =
        |name: &str| name.starts_with("tw.") && ![SHOWS_OPERANDS, TESTS_OVERLAP].contains(&name);
    for op in rw.preorder(module) {
        for (name, _) in rw.discardable_attrs(op).iter().filter(|entry| is_fact(entry.0)) {
            rw.set_attr(op, name, None);
        }
    }
}

/// They have told the steps before what they could, and compute nothing.
fn forget_distinct_objects(rw: &mut Rewriter, function: Op) {
    for op in rw.preorder(function) {
        if rw.is::<memref::DistinctObjects>(op) {
            let buffers = rw.operands(op).to_vec();
            rw.replace_op(op, &buffers);
        }
    }
}

/// Leaves loops around checked accesses in their one normal form.
fn make_loops(
    rw: &mut Rewriter,
    function: Op,
    vector_bytes: usize,
    checked: bool,
) -> Result<(), Diagnostic> {
    for op in rw.postorder(function) {
        if !rw.is_erased(op)
            && rw.kind(op).dialect() == "affine"
            && !is_index_arithmetic(rw.name(op))
        {
            convert::lower_affine(rw, op);
        }
    }
    simplify::canonicalize(rw, function);
    checks::drop_proven(rw, function);
    comparisons::narrow(rw, function);
    x86::restate(rw, function)?;
    vector_core::restate(rw, function)?;
    copies::rank_operands(rw, function)?;
    // Where the corners of a loop nest do not bound its indices, each access is checked instead.
    structured_to_loops(rw, function, |rw, op| {
        !tilewright_transforms::checks::has_linear_maps(rw, op)
    })?;
    if checked {
        checks::insert(rw, function);
    }
    copies::separate(rw, function)?;
    copies::vectorize(rw, function, vector_bytes);
    structured_to_loops(rw, function, |_, _| true)?;
    threads::serialize_inner(rw, function, false);
    access::normalize(rw, function);
    Ok(())
}

fn is_index_arithmetic(name: &str) -> bool {
    matches!(name, "affine.apply" | "affine.min" | "affine.max" | "affine.yield")
}

fn structured_to_loops(
    rw: &mut Rewriter,
    function: Op,
    wanted: fn(&Rewriter, Structured) -> bool,
) -> Result<(), Diagnostic> {
    for op in rw.postorder(function) {
        if Structured::of(rw, op).is_some_and(|structured| wanted(rw, structured)) {
            convert::linalg_to_loops(rw, op)?;
        }
    }
    Ok(())
}

/// Leaves vectors of the machine's width, with accumulators carried by their loops.
fn use_registers(rw: &mut Rewriter, function: Op, options: Options) -> Result<(), Diagnostic> {
    masks::settle(rw, function);
    simplify::dce(rw, function);
    simplify::licm(rw, function);
    edges::peel_innermost(rw, function);
    simplify::canonicalize(rw, function);
    masks::settle(rw, function);
    simplify::licm(rw, function);
    simplify::cse(rw, function);
    edges::version(rw, function, options.machine.lanes(4));
    simplify::dce(rw, function);
    simplify::licm(rw, function);
    registers::promote(rw, function);
    simplify::dce(rw, function);
    registers::erase_unread_buffers(rw, function);
    dots::use_instructions(rw, function, options.machine.instructions);
    simplify::dce(rw, function);
    partial_sums::carry_lanes(rw, function, &options.machine);
    let tiles = pieces::lower(rw, function, options.machine.vector_bytes, options.checked)?;
    split::fit_to_registers(rw, function, &tiles, &options.machine);
    simplify::dce(rw, function);
    dead_totals::cut_off(rw, function);
    simplify::dce(rw, function);
    panels::lay_out(rw, function);
    lookahead::insert(rw, function, &options.machine);
    streams::bypass_cache(rw, function, &options.machine);
    long_sums::add_in_blocks(rw, function);
    Ok(())
}
