//! Where code looks for an interrupt: in each iteration of a loop that may run for long.
//!
//! That costs two loads and a branch, and the loops that matter to speed are spared even those.
//! They are either short, or do little in each step through a buffer, whose size bounds them.

use super::builder::{I1, PTR, Scalar, Ty};
use super::function::{CONTEXT, Function};
use tilewright_ir::affine::{BinaryOp, Linear};
use tilewright_ir::dialects::{affine, arith, func};
use tilewright_ir::interfaces::{Loop, trip_count};
use tilewright_ir::{Ir, Op, Value};

/// This many ops take about a millisecond.
const SHORT_LOOP_OPS: u64 = 1 << 20;
/// With fewer ops in an iteration, one pass through even a large buffer ends soon.
const LIGHT_BODY_OPS: u64 = 1 << 10;
const UNBOUNDED: u64 = u64::MAX;

/// How many ops run for `op`, at most.
fn work(ir: &Ir, op: Op) -> u64 {
    if ir.is::<func::Call>(op) {
        return UNBOUNDED;
    }
    let iterations = Loop::of(ir, op).map_or(1, |looped| iterations(ir, looped));
    work_within(ir, op).saturating_mul(iterations)
}

fn work_within(ir: &Ir, op: Op) -> u64 {
    ir.children(op).map(|child| work(ir, child)).fold(1, u64::saturating_add)
}

fn iterations(ir: &Ir, looped: Loop) -> u64 {
    match looped.ranges(ir).as_deref() {
        Some(&[range]) if ir.attr(looped.0, "unsignedCmp").is_none() => {
            trip_count(range).map_or(UNBOUNDED, |count| count as u64)
        }
        _ => UNBOUNDED,
    }
}

/// Whether `index`, or something that grows with it, is a position in a buffer.
fn walks_a_buffer(ir: &Ir, index: Value) -> bool {
    let (mut pending, mut seen) = (vec![index], rustc_hash::FxHashSet::default());
    while let Some(index) = pending.pop() {
        for user in ir.users(index).filter(|&user| seen.insert(user)) {
            let operands = ir.operands(user);
            let buffer = operands.iter().position(|&operand| ir.ty(operand).is_memref());
            // The positions follow the buffer, and a value to be stored comes before it.
            if buffer.is_some_and(|buffer| operands[buffer..].contains(&index)) {
                return true;
            }
            if grows_with_operands(ir, user) {
                pending.extend(ir.results(user));
            }
        }
    }
    false
}

fn grows_with_operands(ir: &Ir, op: Op) -> bool {
    let Some(apply) = ir.view::<affine::Apply>(op) else {
        return ir.is::<arith::AddI>(op) || ir.is::<arith::SubI>(op) || ir.is::<arith::MulI>(op);
    };
    let sum = Linear::of(apply.map(ir).results()[0]);
    sum.is_some_and(|sum| sum.terms.iter().any(|term| term.0.as_binary(BinaryOp::Mod).is_none()))
}

impl Function<'_, '_> {
    /// For the start of each iteration of a loop with one induction variable.
    pub fn poll_if_long(&mut self, looped: Op) {
        let ir = self.ir;
        let index = ir.arguments(ir.body(looped))[0];
        let ends_soon = work(ir, looped) <= SHORT_LOOP_OPS
            || (work_within(ir, looped) <= LIGHT_BODY_OPS && walks_a_buffer(ir, index));
        if !ends_soon {
            self.poll();
        }
    }

    /// Leaves the function if the call has been interrupted. Libraries and GPUs have no interrupts.
    pub fn poll(&mut self) {
        if !self.unit.is_hosted {
            return;
        }
        self.unit.program.is_interruptible = true;
        let (flag, byte) = (self.b.load(PTR, CONTEXT), Ty::of(Scalar::Int(8)));
        let state =
            self.b.instruction(byte, format_args!("load atomic i8, {flag} monotonic, align 1"));
        let is_clear = self.b.compare("eq", state, byte.constant(0));
        let is_clear = self.b.intrinsic("expect", &[is_clear, I1.constant(1)]);
        let (next, requested) = (self.b.new_block(&[]), self.b.new_block(&[]));
        self.b.branch(is_clear, (next, &[]), (requested, &[]));
        self.b.enter(requested);
        let goes_on = self.b.instruction(I1, format_args!("call i1 @tw_attend({CONTEXT})"));
        self.propagate(goes_on);
        self.b.jump(next, &[]);
        self.b.enter(next);
    }
}
