//! Makes the entry function note the time after each of its loop nests, in one more argument.

use super::kernels::is_nest;
use tilewright_ir::dialects::{func, memref};
use tilewright_ir::interfaces::{constant_attr, find_symbol, is_pure};
use tilewright_ir::{Diagnostic, Loc, Op, Rewriter, Type};
use tilewright_transforms::emit;

const CLOCK: &str = "rtclock";

/// For each stretch between two notes, where its ops came from. The times are in seconds.
pub fn insert(rw: &mut Rewriter, entry: Op) -> Result<Vec<Vec<Loc>>, Diagnostic> {
    let (body, clock_type) = (rw.body(entry), Type::function(&[], &[Type::f64()]));
    let declared = rw.parent_op(entry).and_then(|module| find_symbol(rw, module, CLOCK));
    if let Some(other) = declared {
        let is_clock = |f: func::Func| {
            f.function_type(rw) == clock_type && rw.entry_block(f.body(rw)).is_none()
        };
        if !rw.view(other).is_some_and(is_clock) {
            let message = format!("cannot profile a program that has its own `@{CLOCK}`");
            return Err(Diagnostic::error(rw.loc(other), message).help("rename it"));
        }
    } else {
        func::Func::build(rw.before(entry), CLOCK, clock_type)
            .set_sym_visibility(rw, Some("private"));
    }

    let (mut stretches, mut locs, mut places) =
        (Vec::new(), Vec::new(), Vec::from_iter(rw.first_op(body)));
    for op in rw.ops(body) {
        let is_setup = |&op: &Op| {
            rw.results(op).first().is_some_and(|&result| {
                constant_attr(rw, result).is_some()
                    || rw.ty(result).is_index()
                    || rw.ty(result).is_memref()
            }) && (is_pure(rw, op) || rw.is::<memref::Alloc>(op))
        };
        // Sizes and checks of many nodes of a model are hoisted to one place, and take no time.
        let is_hoisted = |&op: &Op| {
            let is_scalar =
                rw.operands(op).iter().chain(rw.results(op)).all(|&it| rw.ty(it).is_scalar());
            is_scalar
                && rw.loc(op).node().is_some()
                && rw.regions(op).is_empty()
                && !rw.is::<func::Call>(op)
        };
        let works = rw.preorder(op).into_iter().filter(|op| !is_setup(op) && !is_hoisted(op));
        locs.extend(works.map(|op| rw.loc(op)));
        let next = rw.next_op(op);
        if next.is_some_and(|next| is_nest(rw, op) || rw.next_op(next).is_none()) {
            stretches.push(std::mem::take(&mut locs));
            places.extend(next);
        }
    }
    let ty = Type::memref(&[places.len() as i64], Type::f64());
    let times = rw.add_argument(body, ty);
    for (place, position) in places.into_iter().zip(0..) {
        let now = func::Call::build(rw.before(place), &[Type::f64()], &[], CLOCK).0;
        let (now, position) = (rw.result(now, 0), emit::index(rw, position));
        memref::Store::build(rw, now, times, &[position]);
    }
    let (inputs, results) = func::Func(entry).function_type(rw).signature().unwrap_or_default();
    func::Func(entry).set_function_type(rw, Type::function(&[inputs, &[ty]].concat(), results));
    Ok(stretches)
}
