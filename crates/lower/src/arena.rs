//! Places every temporary, and frees it.
//!
//! A function, and each parallel loop's body, gets one block of scratch memory. Temporaries of
//! bounded size are views of it, and share bytes where their lifetimes do not meet. Others are
//! allocated where they stand and freed after their last use. What outlives its block, as a result
//! does, is freed by the program or when the call ends. Nothing lives on the stack.

use rustc_hash::{FxHashMap, FxHashSet};
use tilewright_analysis::{bounds, memory};
use tilewright_ir::conventions::{FITS, TESTS_OVERLAP};
use tilewright_ir::dialects::{memref, scf};
use tilewright_ir::{Attr, Block, Ir, NewOp, Op, Rewriter, Trait, Type, Value};
use tilewright_transforms::emit;

const ALIGNMENT: i64 = 64;
/// A dynamic size with a looser bound than this is allocated as it comes.
const MAX_BOUNDED_BYTES: i64 = 16 << 20;

struct Temporary {
    allocation: Op,
    /// The first and the last op of the allocation's block that touch it.
    first: Op,
    last: Op,
    frees: Vec<Op>,
    bytes: Option<i64>,
}

/// `None` if the buffer may be used after the block of its allocation has ended.
fn lifetime(ir: &Ir, allocation: Op) -> Option<Temporary> {
    let (block, buffer) = (ir.parent_block(allocation)?, ir.result(allocation, 0));
    let (mut pending, mut seen) = (vec![buffer], FxHashSet::default());
    let (mut span, mut frees) = (None::<(Op, Op)>, Vec::new());
    while let Some(alias) = pending.pop() {
        for user in ir.users(alias) {
            let here = ir.ancestor_in(user, block)?;
            if ir.is::<memref::Dealloc>(user) {
                frees.push((memory::root(ir, alias) == buffer).then_some(user)?);
                continue;
            }
            let is_terminator = ir.has_trait(user, Trait::Terminator);
            let shows_address = ir.is::<memref::ExtractAlignedPointerAsIndex>(user)
                && ir.attr(user, TESTS_OVERLAP).is_none();
            if is_terminator && here == user || shows_address {
                return None;
            }
            let passer = if is_terminator { ir.parent_op(user)? } else { user };
            let blocks = ir.regions(passer).iter().flat_map(|&region| ir.blocks(region));
            let passed = blocks.flat_map(|&block| ir.arguments(block)).chain(ir.results(passer));
            pending.extend(passed.filter(|&&value| ir.ty(value).is_memref() && seen.insert(value)));
            if !memory::is_view(ir, user) {
                let (first, last) = span.get_or_insert((here, here));
                *first = if ir.is_before(here, *first) { here } else { *first };
                *last = if ir.is_before(*last, here) { here } else { *last };
            }
        }
    }
    let (first, last) = span.unwrap_or((allocation, allocation));
    let alignment = ir.attr(allocation, "alignment").and_then(|bytes| bytes.as_int());
    let bytes = bounded_bytes(ir, buffer).filter(|_| alignment <= Some(ALIGNMENT));
    Some(Temporary { allocation, first, last, frees, bytes })
}

fn bounded_bytes(ir: &Ir, buffer: Value) -> Option<i64> {
    let ty = ir.ty(buffer);
    let element = ty.element().element().bytes()? as i64 * ty.element().element_count()?;
    let extent = |dim| Some(bounds::dim_upper(ir, buffer, dim)?.max(0));
    let bytes = (0..ty.rank()).try_fold(element, |bytes, dim| bytes.checked_mul(extent(dim)?))?;
    let limit = if ty.is_static() { 1 << 40 } else { MAX_BOUNDED_BYTES };
    (ty.layout().is_none() && bytes <= limit)
        .then(|| (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT)
}

/// Plans the memory of a function, or of the body of a parallel loop.
pub fn plan(rw: &mut Rewriter, scope: Op) {
    allocate_outside_loops(rw, scope);
    let (mut allocations, mut times) = (Vec::new(), FxHashMap::default());
    visit(rw, scope, &mut 0, &mut times, &mut allocations);
    let mut placed = Vec::new();
    for allocation in allocations {
        let Some(temporary) = lifetime(rw, allocation) else {
            as_heap_allocation(rw, allocation);
            continue;
        };
        temporary.frees.iter().for_each(|&free| rw.erase(free));
        if temporary.bytes.is_some() {
            placed.push(temporary);
        } else {
            let buffer = rw.result(allocation, 0);
            memref::Dealloc::build(rw.after(temporary.last), buffer);
            as_heap_allocation(rw, allocation);
        }
    }
    placed.sort_by_key(|temporary| times[&temporary.first].0);
    let (mut live, mut offsets, mut total) = (Vec::<(i64, i64, usize)>::new(), Vec::new(), 0);
    for temporary in &placed {
        let (bytes, start, end) =
            (temporary.bytes.unwrap_or(0), times[&temporary.first].0, times[&temporary.last].1);
        live.retain(|&(_, _, until)| until >= start);
        let offset = live
            .iter()
            .fold(0, |free, &(from, to, _)| if free + bytes <= from { free } else { free.max(to) });
        live.insert(live.partition_point(|entry| entry.0 <= offset), (offset, offset + bytes, end));
        offsets.push(offset);
        total = total.max(offset + bytes);
    }
    if placed.is_empty() {
        return;
    }
    let entry = rw.body(scope);
    let arena = memref::Alloc::build(
        rw.before(placed[0].allocation).at_start(entry),
        Type::memref(&[total], Type::int(8)),
        &[],
        &[],
    )
    .memref(rw);
    for (temporary, offset) in placed.iter().zip(offsets) {
        let (allocation, shift) =
            (temporary.allocation, emit::index(rw.before(temporary.allocation), offset));
        let sizes = rw.operands(allocation).to_vec();
        let space = rw.ty(rw.result(allocation, 0)).space();
        let in_space = Type::memref_in(&[total], Type::int(8), None, space);
        let arena =
            space.map_or(arena, |_| memref::MemorySpaceCast::build(rw, in_space, arena).dest(rw));
        let view = memref::View::build(rw, rw.ty(rw.result(allocation, 0)), arena, shift, &sizes);
        rw.set_attr(view.0, FITS, Some(Attr::unit()));
        rw.replace_op_with(allocation, view.0);
    }
    let exit = |&block: &Block| rw.last_op(block).filter(|&last| rw.successors(last).is_empty());
    for exit in rw.blocks(rw.regions(scope)[0]).iter().filter_map(exit).collect::<Vec<_>>() {
        memref::Dealloc::build(rw.before(exit), arena);
    }
}

/// Lets the iterations of a loop share each temporary whose open size is the same for all.
fn allocate_outside_loops(rw: &mut Rewriter, scope: Op) {
    for allocation in rw.preorder(scope) {
        if rw.is_erased(allocation)
            || !rw.is::<memref::Alloc>(allocation)
            || rw.operands(allocation).is_empty()
        {
            continue;
        }
        let is_same_throughout = |&looped: &Op| {
            rw.is::<scf::For>(looped)
                && !rw.operands(allocation).iter().any(|&size| rw.is_defined_inside(size, looped))
        };
        let outermost = rw.ancestors(allocation).skip(1).take_while(is_same_throughout).last();
        let is_plain =
            |temporary: &Temporary| temporary.bytes.is_none() && temporary.frees.is_empty();
        if let Some(looped) =
            outermost.filter(|_| lifetime(rw, allocation).as_ref().is_some_and(is_plain))
        {
            rw.before(looped).move_here(allocation);
        }
    }
}

/// Numbers the start and end of each op in `op`, collects allocations, and plans parallel loops.
fn visit(
    rw: &mut Rewriter,
    op: Op,
    clock: &mut usize,
    times: &mut FxHashMap<Op, (usize, usize)>,
    allocations: &mut Vec<Op>,
) {
    for child in rw.children(op).collect::<Vec<_>>() {
        *clock += 1;
        let start = *clock;
        if rw.is::<scf::Parallel>(child) {
            plan(rw, child);
        } else {
            allocations.extend(memory::is_allocation(rw, child).then_some(child));
            visit(rw, child, clock, times, allocations);
        }
        times.insert(child, (start, *clock));
    }
}

fn as_heap_allocation(rw: &mut Rewriter, allocation: Op) {
    if rw.is::<memref::Alloca>(allocation) {
        let new = NewOp { kind: memref::Alloc::KIND, ..NewOp::like(rw, allocation) };
        let on_heap = rw.before(allocation).create(new);
        rw.replace_op_with(allocation, on_heap);
    }
}
