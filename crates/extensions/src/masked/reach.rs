//! Builds the ops that say, at run time, how many columns each row needs.

use super::chain::MaskedAttention;
use super::facts::{GREATEST_BIAS, GREATEST_FACTOR, Mask, SHUT};
use crate::regular::{Draft, Operand, Replica};
use tilewright_ir::dialects::arith::{self, CmpFPredicate};
use tilewright_ir::dialects::linalg::IteratorType;
use tilewright_ir::dialects::math;
use tilewright_ir::{AffineMap, Mixed, Rewriter, Type, Value};
use tilewright_transforms::emit;
use tilewright_transforms::structured::{loop_extents, loop_index};

fn is_at_most(rw: &mut Rewriter, scalar: Value, most: f64) -> Value {
    let most = emit::number(rw, most, rw.ty(scalar));
    arith::CmpF::build(rw, Type::bool(), scalar, most, CmpFPredicate::Ole).result(rw)
}

fn select(rw: &mut Rewriter, condition: Value, then: Value, otherwise: Value) -> Value {
    emit::arithmetic(rw, arith::Select::KIND, &[condition, then, otherwise])
}

fn as_count(rw: &mut Rewriter, index: Mixed) -> Value {
    let index = emit::value(rw, index);
    emit::convert(rw, arith::IndexCast::KIND, index, Type::int(64))
}

/// For each row, the number of columns up to its last open one. It is all of them for a row that
/// has no open column, or a bias that is neither moderate nor shut.
pub fn of_rows(rw: &mut Rewriter, attention: &MaskedAttention) -> Value {
    let (member, mask) = (&attention.members[attention.masking], attention.mask);
    let loop_of = |axis: usize| member.axes.iter().position(|&own| own == Some(axis));
    let loops =
        [attention.row, attention.column].map(|axis| loop_of(axis).expect("the mask follows it"));
    let (op, extents) = (member.op, loop_extents(rw, member.op));
    let (inputs, rows) = (mask.operands(rw, op), [extents[loops[0]]]);
    let (none, all) = (emit::zero(rw, Type::int(64)), as_count(rw, extents[loops[1]]));

    let mut draft = Draft::of(rw, op).within_loops(rw, &loops, &extents, &inputs);
    draft.iterators = vec![IteratorType::Parallel, IteratorType::Reduction];
    draft.outputs =
        vec![Operand { value: emit::filled(rw, &rows, none), map: AffineMap::picking(2, [0]) }];
    let reach = draft.build(rw, |rw, elements, running| {
        let mut body = Replica::new(rw, op, &[]);
        for (&input, &element) in inputs.iter().zip(elements) {
            body.mapping.insert(rw.arguments(op.body(rw))[input], element);
        }
        for index in op.index_ops(rw) {
            let Some(dim) = loops.iter().position(|&dim| dim == index.dim(rw) as usize) else {
                continue;
            };
            let position = loop_index(rw, dim);
            body.mapping.insert(rw.result(index.0, 0), emit::value(rw, position));
        }
        let (scalar, column) = (body.get(rw, mask.scalar()), loop_index(rw, 1));
        let (column, one) = (as_count(rw, column), emit::number(rw, 1.0, Type::int(64)));
        let through_here = emit::arithmetic(rw, arith::AddI::KIND, &[column, one]);
        let needed = match mask {
            Mask::Choice { open: true, .. } => select(rw, scalar, through_here, none),
            Mask::Choice { open: false, .. } => select(rw, scalar, none, through_here),
            Mask::Bias(_) => {
                let size = emit::arithmetic(rw, math::AbsF::KIND, &[scalar]);
                let (is_open, is_shut) =
                    (is_at_most(rw, size, GREATEST_BIAS), is_at_most(rw, scalar, SHUT));
                let otherwise = select(rw, is_shut, none, all);
                select(rw, is_open, through_here, otherwise)
            }
        };
        vec![emit::arithmetic(rw, arith::MaxSI::KIND, &[needed, running[0]])]
    });

    let (reach, blank) = (rw.result(reach, 0), emit::empty(rw, &rows, Type::int(64)));
    let widened = emit::pointwise(rw, &[reach], &[AffineMap::identity(1)], blank, |rw, x| {
        let is_shut = arith::CmpI::build(rw, Type::bool(), x[0], none, arith::CmpIPredicate::Eq);
        select(rw, is_shut.result(rw), all, x[0])
    });
    rw.result(widened, 0)
}

/// Whether no element of these tensors is huge, infinite or NaN. Such a one shows through a mask.
pub fn are_moderate(rw: &mut Rewriter, tensors: &[Value]) -> Value {
    let zero = emit::zero(rw, Type::f32());
    let mut greatest = emit::filled(rw, &[], zero);
    for &tensor in tensors {
        let rank = rw.ty(tensor).rank();
        let maps = [AffineMap::identity(rank), AffineMap::picking(rank, [])];
        let loops = vec![IteratorType::Reduction; rank];
        let op = emit::generic(rw, &[tensor], &[greatest], &maps, &loops, |rw, x| {
            let size = emit::arithmetic(rw, math::AbsF::KIND, &[x[0]]);
            vec![emit::arithmetic(rw, arith::MaximumF::KIND, &[size, x[1]])]
        });
        greatest = rw.result(op, 0);
    }
    let greatest = emit::load(rw, greatest, &[]);
    is_at_most(rw, greatest, GREATEST_FACTOR)
}

/// The columns that some rows need, by the result of [`of_rows`].
pub fn of_block(rw: &mut Rewriter, reach: Value, rows: emit::Range) -> Value {
    let least = emit::zero(rw, Type::int(64));
    let search = emit::for_loop(rw, rows, &[least], |rw, row, most| {
        let own = emit::load(rw, reach, &[row.into()]);
        vec![emit::arithmetic(rw, arith::MaxSI::KIND, &[own, most[0]])]
    });
    emit::convert(rw, arith::IndexCast::KIND, rw.result(search.0, 0), Type::index())
}
