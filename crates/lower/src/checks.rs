//! Run-time checks on whatever `bounds` cannot prove to lie within its buffer.
//!
//! A subview is checked against its source and an access against its own memref, so by induction
//! no access leaves an allocation. Divisors and the views that restate strides are checked by the
//! code generator.

use super::access::{Access, Footprint};
use tilewright_analysis::bounds::Bounds;
use tilewright_ir::conventions::SHOWS_OPERANDS;
use tilewright_ir::dialects::arith::{self, CmpIPredicate};
use tilewright_ir::dialects::cf;
use tilewright_ir::{Ir, Mapping, Op, Rewriter};
use tilewright_transforms::checks::{self, Check, Term, range_checks};
use tilewright_transforms::emit;

pub fn insert(rw: &mut Rewriter, function: Op) {
    let mut bounds = Bounds::new(rw);
    let needed = rw
        .preorder(function)
        .into_iter()
        .flat_map(|op| checks_of(rw, op).into_iter().map(move |check| (op, check)));
    let open: Vec<_> = needed.filter(|(_, check)| !check.is_proven(&mut bounds)).collect();
    for (op, check) in open {
        check.build(rw.before(op));
    }
}

/// Erases the assertions, such as those that steps of a schedule leave, that always hold.
pub fn drop_proven(rw: &mut Rewriter, function: Op) {
    let mut bounds = Bounds::new(rw);
    let mut holds = |op: Op| {
        let test = rw.defined_by::<arith::CmpI>(rw.view::<cf::Assert>(op)?.arg(rw))?;
        let [a, b] = [test.lhs(rw), test.rhs(rw)].map(|side| bounds.of(side));
        Some(match test.predicate(rw) {
            CmpIPredicate::Eq => bounds.proves_eq(&a, &b),
            CmpIPredicate::Sle => bounds.proves_le(&a, &b),
            CmpIPredicate::Slt => bounds.proves_lt(&a, &b),
            CmpIPredicate::Sge => bounds.proves_le(&b, &a),
            CmpIPredicate::Sgt => bounds.proves_lt(&b, &a),
            _ => false,
        })
    };
    let proven: Vec<_> =
        rw.preorder(function).into_iter().filter(|&op| holds(op) == Some(true)).collect();
    proven.into_iter().for_each(|op| rw.erase(op));
}

/// Puts each comparison back beside its assertion, with the numbers that the message is to show.
pub fn settle_messages(rw: &mut Rewriter, function: Op) {
    for op in rw.preorder(function) {
        let Some(assert) =
            rw.view::<cf::Assert>(op).filter(|_| rw.attr(op, SHOWS_OPERANDS).is_some())
        else {
            continue;
        };
        let message = assert.msg(rw);
        let Some(test) = rw.defined_by::<arith::CmpI>(assert.arg(rw)) else {
            assert.set_msg(rw, &message.replace("{0}", "?").replace("{1}", "?"));
            continue;
        };
        if !message.contains("{0}") && emit::fold(rw, test.rhs(rw)).as_const().is_some() {
            assert.set_msg(rw, &message.replace("{1}", "{0}"));
        }
        let copy = rw.before(op).clone_op(test.0, &mut Mapping::new());
        assert.set_arg(rw, rw.result(copy, 0));
    }
}

fn checks_of(ir: &Ir, op: Op) -> Vec<Check> {
    if let Some(access) = Access::of(ir, op) {
        let Footprint { shape, sizes, clipped, .. } = Footprint::of(ir, op, &access);
        let counts: Vec<_> =
            sizes.iter().zip(&shape).map(|(&size, &extent)| Term::Capped(size, extent)).collect();
        let dims = (0..counts.len()).flat_map(|dim| {
            let range = [Term::Index(access.offsets[dim]), counts[dim], Term::Index(1.into())];
            range_checks(access.buffer, dim, range, &counts, !clipped[dim])
        });
        return dims.collect();
    }
    checks::of_view_or_loops(ir, op)
}
