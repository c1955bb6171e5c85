//! Moves the assertions of a body before its op, where they no longer pin the order of its points.
//!
//!     y[i, j] = { assert ok(k[i]); t[k[i], j] }   =>   assert all(ok(k[i])); y[i, j] = t[k[i], j]

use super::draft::{Draft, Operand, Replica, accumulators_behind, sources};
use tilewright_ir::dialects::linalg::{self, IteratorType};
use tilewright_ir::dialects::{arith, cf};
use tilewright_ir::interfaces::{Structured, is_pure};
use tilewright_ir::{AffineMap, Attr, Op, Rewriter, Value};
use tilewright_transforms::emit;
use tilewright_transforms::structured::{loop_extents, loop_index, rewrite_indices};

pub fn hoist(rw: &mut Rewriter, op: Structured) -> Option<Op> {
    let (assertions, others): (Vec<_>, Vec<_>) =
        rw.children(op.0).partition(|&inner| rw.is::<cf::Assert>(inner));
    let can_move =
        |&assertion: &Op| accumulators_behind(rw, op, rw.operand(assertion, 0)).is_empty();
    if assertions.is_empty()
        || !assertions.iter().all(can_move)
        || !others.iter().all(|&inner| is_pure(rw, inner))
    {
        return None;
    }
    for assertion in assertions {
        let holds = for_all_points(rw, op, rw.operand(assertion, 0));
        let message = cf::Assert(assertion).msg(rw);
        let moved = cf::Assert::build(rw, holds, message);
        rw.set_loc(moved.0, rw.loc(assertion));
        rw.erase(assertion);
    }
    Some(op.0)
}

/// Whether `condition` holds at every point. Only the loops that it depends on are run.
fn for_all_points(rw: &mut Rewriter, op: Structured, condition: Value) -> Value {
    let (behind, old) = (sources(rw, op, condition), Draft::of(rw, op));
    let arguments = rw.arguments(op.body(rw)).to_vec();
    let read: Vec<_> =
        (0..old.inputs.len()).filter(|&input| behind.contains(&arguments[input])).collect();
    let asked = behind.iter().filter_map(|&value| rw.defined_by::<linalg::Index>(value));
    let asked: Vec<_> = asked.map(|index| index.dim(rw) as usize).collect();
    let has_regions = behind
        .iter()
        .filter_map(|&value| rw.defining_op(value))
        .any(|inner| !rw.regions(inner).is_empty());

    // A loop that may be empty stays, since then no point is tested.
    let extents = loop_extents(rw, op);
    let matters = |&dim: &usize| {
        has_regions
            || extents[dim].as_const() < Some(1)
            || asked.contains(&dim)
            || read.iter().any(|&input| old.inputs[input].map.uses_dim(dim))
    };
    let loops: Vec<_> = (0..extents.len()).filter(matters).collect();
    let new_loop = |dim: usize| loops.iter().position(|&kept| kept == dim).unwrap_or(0);
    let mut draft = old.within_loops(rw, &loops, &extents, &read);
    let yes = emit::constant(rw, Attr::bool(true));
    draft.outputs.push(Operand {
        value: emit::filled(rw, &[], yes),
        map: AffineMap::picking(loops.len(), []),
    });
    draft.iterators.fill(IteratorType::Reduction);
    let test = draft.build(rw, |rw, elements, all| {
        let mut body = Replica::new(rw, op, &[]);
        read.iter()
            .zip(elements)
            .for_each(|(&input, &element)| body.mapping.insert(arguments[input], element));
        let holds = body.get(rw, condition);
        vec![emit::arithmetic(rw, arith::AndI::KIND, &[all[0], holds])]
    });
    rw.scoped(|rw| rewrite_indices(rw, Structured(test), |rw, dim| loop_index(rw, new_loop(dim))));
    emit::load(rw, rw.result(test, 0), &[])
}
