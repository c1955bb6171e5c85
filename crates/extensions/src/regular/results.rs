//! Gives each independent result of a sum an op of its own, and drops those that nothing uses.
//!
//!     (e[i, j], s[i]) = (exp(x[i, j]), s[i] + exp(x[i, j]))   =>   e = exp(x); s[i] += e[i, j]
//!
//! The ops can then share their outer loops again, and each is vectorized in its own way.

use super::draft::{Draft, Operand, Replica, accumulators_behind};
use std::collections::BTreeSet;
use tilewright_ir::dialects::linalg::IteratorType;
use tilewright_ir::interfaces::{Structured, is_pure};
use tilewright_ir::{Ir, Op, Rewriter, Value};

pub fn split(rw: &mut Rewriter, op: Structured) -> Option<Op> {
    let results = rw.results(op.0).to_vec();
    if results.len() < 2 || op.is_all_parallel(rw) || !is_pure(rw, op.0) {
        return None;
    }
    let (old, mut parts) = (Draft::of(rw, op), independent_parts(rw, op));
    if parts.iter().all(|part| part.len() == results.len()) {
        return None;
    }
    let is_elementwise = |part: &BTreeSet<usize>| {
        part.iter().all(|&result| old.outputs[result].map.is_permutation())
    };
    parts.sort_by_key(|part| !is_elementwise(part));
    let outputs = |part: &BTreeSet<usize>| part.iter().map(|&result| old.outputs[result]).collect();
    let has_extents = |part| Draft { outputs: outputs(part), ..old.clone() }.gives_all_extents();
    if !parts.iter().all(has_extents) {
        return None;
    }

    let (yielded, running) =
        (rw.yielded(op.body(rw)).to_vec(), rw.arguments(op.body(rw))[old.inputs.len()..].to_vec());
    // What an elementwise part has stored, later parts read.
    let (mut stored, mut last) = (Vec::<(Value, Operand)>::new(), None);
    for part in &parts {
        let mut draft = Draft { outputs: outputs(part), ..old.clone() };
        draft.inputs.extend(stored.iter().map(|entry| entry.1));
        if is_elementwise(part) {
            draft.iterators.fill(IteratorType::Parallel);
        }
        let new = draft.build(rw, |rw, inputs, totals| {
            let (own, of_stored) = inputs.split_at(old.inputs.len());
            let mut body = Replica::new(rw, op, own);
            stored
                .iter()
                .zip(of_stored)
                .for_each(|(entry, &element)| body.mapping.insert(entry.0, element));
            part.iter()
                .zip(totals)
                .for_each(|(&result, &total)| body.mapping.insert(running[result], total));
            part.iter().map(|&result| body.get(rw, yielded[result])).collect()
        });
        for (&result, value) in part.iter().zip(rw.results(new).to_vec()) {
            rw.replace_uses(results[result], value);
            let is_computed = rw.defining_op(yielded[result]).is_some()
                && rw.is_defined_inside(yielded[result], op.0);
            if is_elementwise(part) && is_computed {
                stored.push((yielded[result], Operand { value, map: old.outputs[result].map }));
            }
        }
        last = Some(new);
    }
    rw.erase(op.0);
    last
}

/// The smallest sets of results that are used, and that need no running value but their own.
fn independent_parts(ir: &Ir, op: Structured) -> Vec<BTreeSet<usize>> {
    let yielded = ir.yielded(op.body(ir));
    let mut parts = Vec::<BTreeSet<usize>>::new();
    for used in (0..yielded.len()).filter(|&result| ir.is_used(ir.result(op.0, result))) {
        let (mut part, mut pending) = (BTreeSet::new(), vec![used]);
        while let Some(result) = pending.pop() {
            if part.insert(result) {
                pending.extend(accumulators_behind(ir, op, yielded[result]));
            }
        }
        let (apart, joined): (Vec<_>, Vec<_>) =
            parts.into_iter().partition(|other| other.is_disjoint(&part));
        part.extend(joined.into_iter().flatten());
        parts = apart;
        parts.push(part);
    }
    parts
}
