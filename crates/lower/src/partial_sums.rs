//! Lets a loop carry one total for each lane, so that lanes are combined once, after it.
//!
//!     for i { s = sum(x[i .. i + 64], s) }   =>   for i { v += x[i .. i + 64] }; s = sum(v, s)

use super::rearrange;
use tilewright_ir::dialects::{scf, vector};
use tilewright_ir::{Ir, Mapping, Op, Rewriter, Value};
use tilewright_machine::Machine;
use tilewright_transforms::vector::build;

pub fn carry_lanes(rw: &mut Rewriter, function: Op, machine: &Machine) {
    for op in rw.postorder(function) {
        let Some(looped) = rw.view::<scf::For>(op) else { continue };
        // The totals leave half of the registers to their terms.
        let mut free = machine.vector_registers as i64 / 2;
        for position in 0..looped.init_args(rw).len() {
            let Some(total) = Total::of(rw, looped, position) else { continue };
            let ty = rw.ty(total.reduction.source(rw));
            let lanes = machine.lanes(ty.element().bytes().unwrap_or(8) as i64);
            let registers = (ty.element_count().unwrap_or(i64::MAX) - 1) / lanes + 1;
            if registers <= free {
                free -= registers;
                total.spread(rw, looped, position);
            }
        }
    }
}

/// A carried value to which each iteration adds the lanes of a vector.
struct Total {
    reduction: vector::MultiDimReduction,
    /// The ops that it passes through: the reduction, and reshapes before and after it.
    path: Vec<Op>,
}

impl Total {
    fn of(ir: &Ir, looped: scf::For, position: usize) -> Option<Self> {
        let body = ir.body(looped.0);
        let (mut running, mut path, mut found) =
            (ir.arguments(body)[1 + position], Vec::new(), None);
        loop {
            let at = ir.only_use(running).filter(|at| ir.parent_block(at.op) == Some(body))?;
            if ir.is::<scf::Yield>(at.op) {
                return (at.operand == position).then_some(Self { reduction: found?, path });
            }
            match ir.view::<vector::MultiDimReduction>(at.op) {
                Some(reduction)
                    if found.is_none() && at.operand == 1 && adds_lanes(ir, reduction) =>
                {
                    found = Some(reduction)
                }
                None if only_reshapes(ir, at.op) => {}
                _ => return None,
            }
            path.push(at.op);
            running = ir.result(at.op, 0);
        }
    }

    fn spread(&self, rw: &mut Rewriter, looped: scf::For, position: usize) {
        let (body, kind, terms) =
            (rw.body(looped.0), self.reduction.kind(rw), self.reduction.source(rw));
        let (running, start, result) = (
            rw.arguments(body)[1 + position],
            looped.init_args(rw)[position],
            rw.result(looped.0, position),
        );
        let (ty, users) = (rw.ty(terms), rw.uses(result).collect::<Vec<_>>());

        let mut mapping = Mapping::of(&[running, terms], &[start, result]);
        rw.after(looped.0);
        self.path.iter().for_each(|&op| _ = rw.clone_op(op, &mut mapping));
        let total = mapping.get(rw.yielded(body)[position]);
        users.into_iter().for_each(|at| rw.set_operand(at.op, at.operand, total));

        let first_init = rw.operands(looped.0).len() - looped.init_args(rw).len();
        let neutral = rearrange::neutral(rw.before(looped.0), kind, ty);
        rw.set_operand(looped.0, first_init + position, neutral);
        [running, result].into_iter().for_each(|value| rw.set_type(value, ty));
        let next = build::combine(rw.before(self.reduction.0), kind, running, terms);
        rw.set_operand(rw.last_op(body).expect("a terminator"), position, next);
        self.path.iter().rev().for_each(|&op| rw.erase(op));
    }
}

/// Whether the terms of a reduction lie side by side, and come from no more than one row.
fn adds_lanes(ir: &Ir, reduction: vector::MultiDimReduction) -> bool {
    let (shape, dims) = (ir.ty(reduction.source(ir)).shape(), reduction.reduction_dims(ir));
    let mut long = (0..shape.len()).filter(|&dim| shape[dim] > 1);
    long.next().is_some_and(|dim| dims.contains(&(dim as i64))) && long.next().is_none()
}

fn only_reshapes(ir: &Ir, op: Op) -> bool {
    let is_single =
        |&value: &Value| !ir.ty(value).is_vector() || ir.ty(value).element_count() == Some(1);
    let moves = ir.is::<vector::ShapeCast>(op)
        || ir.is::<vector::Broadcast>(op)
        || ir.is::<vector::Extract>(op);
    moves
        && ir.operands(op).len() == 1
        && ir.operands(op).iter().chain(ir.results(op)).all(is_single)
}
