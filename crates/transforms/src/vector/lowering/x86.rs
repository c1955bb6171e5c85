//! The `x86vector` pattern sets. Each takes a contraction that updates one row of totals, from one
//! factor that runs along the row and one that is the same for all of it.

use tilewright_analysis::memory::Effects;
use tilewright_ir::dialects::vector::{self, CombiningKind};
use tilewright_ir::dialects::x86vector;
use tilewright_ir::interfaces::constant_int;
use tilewright_ir::{FloatKind, Ir, Mixed, Op, OpKind, Rewriter, Type, Value};

use crate::emit::{self, Window};
use crate::vector::patterns::contract::Contract;
use crate::vector::{Transfer, build};

struct RowUpdate {
    op: Op,
    contract: Contract,
    /// The factor that runs along the row, and its dimension for that.
    along: usize,
    dim: usize,
    /// The totals as a 1-D vector.
    row: Type,
}

impl RowUpdate {
    /// Each total must get `group` products of `element`, which lie in the factors' last dimension.
    fn of(ir: &Ir, op: Op, element: Type, group: i64, sum: Type) -> Option<Self> {
        let contract = Contract::of(ir, op).filter(|_| build::mask_around(ir, op).is_none())?;
        let (space, [lhs, _, acc]) = (contract.space(ir), contract.operands);
        let is_plain_sum = contract.kind == CombiningKind::Add && !space.scalable().contains(&true);
        if !is_plain_sum || (ir.ty(lhs).element(), ir.ty(acc).element()) != (element, sum) {
            return None;
        }
        let lane = *contract.loops[2].iter().find(|&&dim| space.shape()[dim] > 1)?;
        let lanes = space.shape()[lane];
        let places = [0, 1].map(|side| contract.loops[side].iter().position(|&dim| dim == lane));
        let (along, dim) = match places {
            [Some(dim), None] => (0, dim),
            [None, Some(dim)] => (1, dim),
            _ => return None,
        };
        let suits = space.element_count() == Some(lanes * group)
            && (group == 1 || is_packed(&contract, space, group));
        suits.then(|| Self { op, contract, along, dim, row: Type::vector(&[lanes], sum) })
    }

    fn lanes(&self) -> i64 {
        self.row.shape()[0]
    }

    /// The accumulator, then the two factors, each as a 1-D vector.
    fn flat_operands(&self, rw: &mut Rewriter) -> [Value; 3] {
        [2, 0, 1].map(|position| flat(rw, self.contract.operands[position]))
    }

    fn finish(&self, rw: &mut Rewriter, totals: Value) -> Option<()> {
        let result = build::shape_cast(rw, totals, rw.ty(self.contract.operands[2]));
        rw.replace_op(self.op, &[result]);
        Some(())
    }
}

/// Whether the factors are `a[.., k, group]` and `b[.., k, n, group]`.
fn is_packed(contract: &Contract, space: Type, group: i64) -> bool {
    let (&[.., k, inner], &[.., other_k, n, other_inner]) =
        (&contract.loops[0][..], &contract.loops[1][..])
    else {
        return false;
    };
    (k, inner) == (other_k, other_inner)
        && space.shape()[inner] == group
        && [k, inner, n].map(|dim| contract.is_reduced(dim)) == [true, true, false]
}

fn flat(rw: &mut Rewriter, value: Value) -> Value {
    let ty = rw.ty(value);
    build::shape_cast(rw, value, ty.with_shape(&[ty.element_count().unwrap_or(1)]))
}

fn multiply_add(rw: &mut Rewriter, [a, b]: [Value; 2], totals: Value) -> Value {
    emit::arithmetic(rw, vector::FMA::KIND, &[a, b, totals])
}

pub fn contraction_as_fma(rw: &mut Rewriter, op: Op) -> Option<()> {
    let update = RowUpdate::of(rw, op, Type::f32(), 1, Type::f32())?;
    let [totals, a, b] = update.flat_operands(rw.before(op));
    let factors = [a, b].map(|factor| build::broadcast(rw, factor, update.row));
    let totals = multiply_add(rw, factors, totals);
    update.finish(rw, totals)
}

pub fn contraction_as_dot(rw: &mut Rewriter, op: Op) -> Option<()> {
    let (word, brain_float) = (Type::int(32), Type::float(FloatKind::BF16));
    let of_floats = RowUpdate::of(rw, op, brain_float, 2, Type::f32())
        .filter(|update| matches!(update.lanes(), 4 | 8 | 16));
    let (update, kind) = match of_floats {
        Some(update) => (update, x86vector::DotBf16::KIND),
        None => {
            let of_bytes = RowUpdate::of(rw, op, Type::int(8), 4, word);
            (of_bytes.filter(|update| matches!(update.lanes(), 4 | 8))?, x86vector::DotInt8::KIND)
        }
    };
    let mut operands = update.flat_operands(rw.before(op));
    let (long, short) = (1 + update.along, 2 - update.along);
    let one_word = vector::BitCast::build(rw, Type::vector(&[1], word), operands[short]).result(rw);
    let words = build::broadcast(rw, one_word, update.row);
    operands[short] = vector::BitCast::build(rw, rw.ty(operands[long]), words).result(rw);
    let dot = rw.create_simple(kind, &operands, &[update.row]);
    update.finish(rw, rw.result(dot, 0))
}

/// A read of pairs of elements from a buffer, whole and in order.
struct PairRead {
    op: Op,
    buffer: Value,
    window: Window,
}

impl PairRead {
    /// `lane` is the dimension of `value` along which pairs must follow each other, if it has several.
    fn of(ir: &Ir, value: Value, lane: Option<usize>) -> Option<Self> {
        let (op, shape) = (ir.defining_op(value)?, ir.ty(value).shape());
        let (buffer, indices) = match ir.view::<vector::Load>(op) {
            Some(load) => (load.base(ir), load.indices(ir).to_vec()),
            None => {
                let read = Transfer::whole(ir, op)?;
                let in_order =
                    tilewright_ir::AffineMap::minor_identity(read.indices.len(), shape.len());
                (read.map == in_order).then_some((read.base, read.indices))?
            }
        };
        let (strides, _) = ir.ty(buffer).strides_and_offset()?;
        let leading = strides.len().checked_sub(shape.len())?;
        let suits = ir.ty(buffer).element() == ir.ty(value).element()
            && strides.last() == Some(&1)
            && constant_int(ir, *indices.last()?) == Some(0)
            && lane.is_none_or(|dim| strides[leading + dim] == 2);
        let sizes = std::iter::repeat_n(&1, leading).chain(shape).map(|&size| Mixed::Const(size));
        let offsets = indices.into_iter().map(Mixed::Value).collect();
        suits.then(|| Self { op, buffer, window: Window::new(offsets, sizes.collect()) })
    }

    /// Element `half` of each pair, widened. It is read where the pairs were, before any later write.
    fn widened(&self, rw: &mut Rewriter, half: i64, is_row: bool, row: Type) -> Value {
        let (mut window, last) = (self.window.clone(), self.window.sizes.len() - 1);
        let kind: OpKind = match (is_row, half) {
            (true, 0) => x86vector::LoadEven::KIND,
            (true, _) => x86vector::LoadOdd::KIND,
            (false, _) => {
                (window.offsets[last], window.sizes[last]) = (half.into(), 1.into());
                x86vector::BroadcastFirst::KIND
            }
        };
        rw.scoped(|rw| {
            let view = emit::slice(rw.before(self.op), self.buffer, &window);
            let load = rw.create_simple(kind, &[view], &[row]);
            rw.result(load, 0)
        })
    }
}

pub fn pairs_as_fma(rw: &mut Rewriter, op: Op) -> Option<()> {
    let update = RowUpdate::of(rw, op, Type::float(FloatKind::BF16), 2, Type::f32())
        .filter(|update| matches!(update.lanes(), 4 | 8))?;
    let operands = update.contract.operands;
    let single = PairRead::of(rw, operands[1 - update.along], None)?;
    let row = PairRead::of(rw, operands[update.along], Some(update.dim))?;
    let mut totals = flat(rw.before(op), operands[2]);
    for half in [1, 0] {
        let factors =
            [single.widened(rw, half, false, update.row), row.widened(rw, half, true, update.row)];
        totals = multiply_add(rw, factors, totals);
    }
    update.finish(rw, totals)
}

/// The first op of its own block that uses what `read` gives.
fn first_user(ir: &Ir, read: Op) -> Option<Op> {
    let block = ir.parent_block(read)?;
    let users = ir.users(ir.result(read, 0)).filter_map(|user| ir.ancestor_in(user, block));
    users.reduce(|first, user| if ir.is_before(user, first) { user } else { first })
}

/// Moves a read down to its first user, unless something on the way may change what it reads.
pub fn sink_read(rw: &mut Rewriter, read: Op) -> Option<()> {
    let (user, buffer) = (first_user(rw, read)?, rw.operand(read, 0));
    let later = std::iter::successors(rw.next_op(read), |&op| rw.next_op(op));
    let between: Vec<_> = later.take_while(|&op| op != user).collect();
    // The reads of one user would pass each other for ever.
    let is_fellow = |&op: &Op| {
        (rw.is::<vector::Load>(op) || rw.is::<vector::TransferRead>(op))
            && first_user(rw, op) == Some(user)
    };
    let overwrites =
        |&op: &Op| rw.ty(buffer).is_memref() && Effects::within(rw, op).may_write(rw, buffer);
    if between.iter().all(is_fellow) || between.iter().any(overwrites) {
        return None;
    }
    rw.before(user).move_here(read);
    Some(())
}
