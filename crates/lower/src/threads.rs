//! Decides which parallel loops get the threads, and makes the others ordinary loops.

use tilewright_analysis::calls::reachable_functions;
use tilewright_ir::dialects::{func, scf, vector};
use tilewright_ir::interfaces::{Loop, resolve_symbol, trip_count};
use tilewright_ir::{Attr, Ir, Mixed, Op, Rewriter, Type};
use tilewright_transforms::emit::{self, Range};

pub fn is_parallel(ir: &Ir, op: Op) -> bool {
    ir.is::<scf::Forall>(op) || ir.is::<scf::Parallel>(op)
}

/// Leaves only the outermost parallel loops that neither reduce nor print.
pub fn serialize_inner(rw: &mut Rewriter, op: Op, inside_parallel: bool) {
    let ranges = is_parallel(rw, op).then(|| Loop(op).ranges(rw)).flatten();
    let threaded = ranges.as_ref().is_some_and(|ranges| {
        !inside_parallel
            && rw.results(op).is_empty()
            && ranges.iter().any(|&range| trip_count(range) != Some(1))
            && !rw.preorder(op).into_iter().any(|inner| may_print(rw, inner))
    });
    for child in rw.children(op).collect::<Vec<_>>() {
        serialize_inner(rw, child, inside_parallel || threaded);
    }
    if let Some(ranges) = ranges.filter(|_| !threaded) {
        serialize(rw.before(op), op, &ranges);
    }
}

/// A function that is only declared may print, and need not be safe to call from two threads.
fn may_print(ir: &Ir, op: Op) -> bool {
    let prints_or_is_declared = |function: Op| {
        let prints = |inner| ir.is::<vector::Print>(inner);
        ir.children(function).next().is_none() || ir.preorder(function).into_iter().any(prints)
    };
    let reaches_one = |call: func::Call| {
        let callee = resolve_symbol(ir, op, Attr::symbol(call.callee(ir)));
        let module = callee.and_then(|callee| ir.parent_op(callee));
        let reached =
            callee.zip(module).map(|(callee, module)| reachable_functions(ir, module, callee));
        reached.into_iter().flatten().any(prints_or_is_declared)
    };
    ir.is::<vector::Print>(op) || ir.view(op).is_some_and(reaches_one)
}

fn serialize(rw: &mut Rewriter, op: Op, ranges: &[[Mixed; 3]]) {
    let ranges: Vec<_> =
        ranges.iter().map(|&[lower, upper, step]| Range { lower, upper, step }).collect();
    let inits =
        rw.view::<scf::Parallel>(op).map_or(Vec::new(), |looped| looped.init_vals(rw).to_vec());
    let body = rw.body(op);
    let nest = emit::for_nest(rw, &ranges, &inits, |rw, indices, sums| {
        // The combiners live in the terminator, which inlining erases.
        let terminator = rw.last_op(body).filter(|_| !sums.is_empty());
        let regions = terminator.map_or(Vec::new(), |reduce| rw.regions(reduce).to_vec());
        let combiners: Vec<_> = regions.iter().map(|&region| rw.blocks(region)[0]).collect();
        regions.into_iter().for_each(|region| rw.set_blocks(region, &[]));
        let terms = rw.inline_block(body, indices);
        let combine = |at: usize| rw.inline_block(combiners[at], &[sums[at], terms[at]])[0];
        (0..sums.len()).map(combine).collect()
    });
    rw.replace_op(op, &nest.results);
}

/// Makes each parallel loop one `scf.parallel` from zero in steps of one, as the runtime runs it.
pub fn flatten(rw: &mut Rewriter, function: Op) {
    for op in rw.postorder(function) {
        let Some(ranges) = is_parallel(rw, op).then(|| Loop(op).ranges(rw)).flatten() else {
            continue;
        };
        rw.before(op);
        let [a, b, c] = emit::variables();
        let count_of = |range: &[Mixed; 3]| emit::max(rw, &[(b - a).ceil_div(c), 0.into()], range);
        let counts: Vec<_> = ranges.iter().map(count_of).collect();
        let total = emit::product(rw, counts.iter().copied());
        let [zero, total, one] =
            [0.into(), total, 1.into()].map(|bound: Mixed| emit::value(rw, bound));
        let flat = scf::Parallel::build(rw, &[], &[zero], &[total], &[one], &[]);
        emit::block(rw, flat.region(rw), &[Type::index()], |rw, position| {
            let (mut rest, mut indices) = (Mixed::Value(position[0]), Vec::new());
            for (dim, &[lower, _, step]) in ranges.iter().enumerate().rev() {
                let trip = if dim == 0 { rest } else { emit::modulo(rw, rest, counts[dim]) };
                let index = emit::apply(rw, a + b * c, &[lower, trip, step]);
                indices.insert(0, emit::value(rw, index));
                rest = if dim == 0 { rest } else { emit::floor_div(rw, rest, counts[dim]) };
            }
            rw.inline_block(rw.body(op), &indices);
            scf::Reduce::build(rw, &[]);
        });
        rw.erase(op);
    }
}
