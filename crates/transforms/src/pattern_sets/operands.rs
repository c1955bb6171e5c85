//! The operands of structured ops: repeated, unused and uniform ones, and sums that can accumulate in place.

use crate::emit;
use crate::simplify::linalg::fill_value;
use crate::simplify::loops::{remaining, without_results};
use crate::simplify::{Applied, replace, require};
use tilewright_ir::dialects::linalg::{self, Generic};
use tilewright_ir::dialects::{arith, tensor};
use tilewright_ir::interfaces::{Structured, constant_uniform};
use tilewright_ir::{AffineMap, Op, Pattern, Rewriter, Value};

pub static ERASE_UNNECESSARY_INPUTS: &[Pattern] =
    &[Pattern::on(Generic::KIND, share_arguments), Pattern::on(Generic::KIND, drop_unused_inputs)];
pub static FOLD_ADD_INTO_DEST: &[Pattern] = &[Pattern::on(linalg::Add::KIND, accumulate_in_place)];

pub(super) static TIDY_GENERIC: &[Pattern] = &[
    Pattern::on(Generic::KIND, inline_uniform_inputs),
    Pattern::on(Generic::KIND, share_arguments),
    Pattern::on(Generic::KIND, drop_unused_inputs),
    Pattern::on(Generic::KIND, drop_unused_results),
    Pattern::on(Generic::KIND, forget_unread_inits),
];

/// An input that a later operand repeats is read through that one.
fn share_arguments(rw: &mut Rewriter, op: Op) -> Applied {
    let (this, operands) = (Structured(op), rw.operands(op));
    let (maps, arguments, inputs) =
        (this.maps(rw), rw.arguments(this.body(rw)), this.inputs(rw).len());
    // An init changes from one iteration to the next, unless each has an element of its own.
    let twin = |at: usize| {
        (at + 1..operands.len()).rfind(|&other| {
            (operands[other], maps[other]) == (operands[at], maps[at])
                && (other < inputs || maps[at].is_permutation())
        })
    };
    let (old, new) = (0..inputs)
        .filter(|&at| rw.is_used(arguments[at]))
        .find_map(|at| Some((arguments[at], arguments[twin(at)?])))?;
    rw.replace_uses(old, new);
    Some(())
}

/// Drops the first operand among `candidates` whose map no loop needs for its extent. Gives its position.
fn drop_operand(rw: &mut Rewriter, op: Op, candidates: Vec<usize>) -> Option<usize> {
    let (this, maps) = (Structured(op), Structured(op).maps(rw));
    let without = |at: usize| [&maps[..at], &maps[at + 1..]].concat();
    let gives_extents = |maps: Vec<AffineMap>| {
        !maps.is_empty()
            && (0..this.loop_count(rw))
                .all(|dim| maps.iter().any(|map| map.position_of_dim(dim).is_some()))
    };
    let at = candidates
        .into_iter()
        .find(|&at| !this.reads_operand(rw, at) && gives_extents(without(at)))?;
    let group = usize::from(at >= this.inputs(rw).len());
    let mut operands = rw.operand_group(op, group).to_vec();
    operands.remove(at - rw.operand_group_range(op, group).start);
    rw.set_operand_group(op, group, &operands);
    rw.erase_arguments(this.body(rw), |position| position == at);
    Generic(op).set_indexing_maps(rw, &without(at));
    Some(at)
}

fn drop_unused_inputs(rw: &mut Rewriter, op: Op) -> Applied {
    drop_operand(rw, op, rw.operand_group_range(op, 0).collect()).map(drop)
}

fn drop_unused_results(rw: &mut Rewriter, op: Op) -> Applied {
    let (first, results) = (Structured(op).inputs(rw).len(), rw.results(op).to_vec());
    let unused = (0..results.len())
        .filter(|&at| results.len() > 1 && !rw.is_used(results[at]))
        .map(|at| first + at)
        .collect();
    let dropped = drop_operand(rw, op, unused)? - first;
    let stand_ins: Vec<_> =
        results.iter().enumerate().map(|(at, &result)| (at == dropped).then_some(result)).collect();
    let terminator = rw.last_op(rw.body(op))?;
    rw.set_operands(terminator, &remaining(rw.operands(terminator), &stand_ins));
    without_results(rw, op, &stand_ins);
    Some(())
}

/// The body uses the scalar of a splat constant or of a fill directly.
fn inline_uniform_inputs(rw: &mut Rewriter, op: Op) -> Applied {
    let (this, arguments) = (Structured(op), rw.arguments(rw.body(op)).to_vec());
    let is_uniform = |input: Value| {
        !rw.ty(input).is_vector()
            && (fill_value(rw, input).is_some() || constant_uniform(rw, input).is_some())
    };
    let (&input, argument) = this
        .inputs(rw)
        .iter()
        .zip(arguments)
        .find(|&(&input, argument)| rw.is_used(argument) && is_uniform(input))?;
    let scalar = fill_value(rw, input)
        .or_else(|| constant_uniform(rw, input).map(|scalar| emit::constant(rw, scalar)))?;
    rw.replace_uses(argument, scalar);
    Some(())
}

/// An init that is overwritten unread may as well be an empty tensor.
fn forget_unread_inits(rw: &mut Rewriter, op: Op) -> Applied {
    let (this, maps) = (Structured(op), Structured(op).maps(rw));
    let is_unread = |&at: &usize| {
        let init = rw.operand(op, at);
        rw.ty(init).is_tensor()
            && !this.reads_operand(rw, at)
            && maps[at].is_permutation()
            && rw.defined_by::<tensor::Empty>(init).is_none()
    };
    let at = rw.operand_group_range(op, 1).find(is_unread)?;
    let empty = emit::empty_like(rw, rw.operand(op, at));
    rw.set_type(empty, rw.ty(rw.operand(op, at)));
    rw.set_operand(op, at, empty);
    Some(())
}

/// `a + contraction into zeros` is the contraction into `a`.
fn accumulate_in_place(rw: &mut Rewriter, op: Op) -> Applied {
    let &[a, b, _] = rw.operands(op) else { return None };
    let can_take = |&(sum, other): &(Value, Value)| {
        Structured::defining(rw, sum).is_some_and(|product| {
            let is_contraction =
                product.contraction_dims(rw).is_some_and(|dims| !dims.k.is_empty())
                    && product.def(rw).window_count() == 0;
            let combiner = tilewright_analysis::dependence::combiner(rw, product, 0)
                .filter(|_| is_contraction);
            let init = *product.inits(rw).first().unwrap_or(&sum);
            let start = constant_uniform(rw, fill_value(rw, init).unwrap_or(init));
            combiner.is_some_and(|add| rw.is::<arith::AddF>(add) || rw.is::<arith::AddI>(add))
                && start
                    .is_some_and(|start| start.as_int() == Some(0) || start.as_float() == Some(0.0))
                && product.maps(rw)[2].is_projected_permutation()
                && rw.only_use(sum).is_some()
                && rw.ty(other) == rw.ty(sum)
                && rw.ty(sum) == rw.ty(rw.result(op, 0))
                && rw.is_visible_at(other, product.0)
        })
    };
    let (sum, other) = [(a, b), (b, a)].into_iter().find(can_take)?;
    require(rw.results(op).len() == 1)?;
    rw.set_operand(rw.defining_op(sum)?, 2, other);
    replace(rw, op, sum)
}
