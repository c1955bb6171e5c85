//! Hoists the pad of an accumulator: the loop then carries the padded value, and the cut follows it.

use super::PadAmounts;
use super::hoist::loops_around;
use crate::emit::{self, Window};
use crate::loops;
use crate::pads::padding_value;
use tilewright_ir::dialects::{bufferization, linalg, scf, tensor};
use tilewright_ir::interfaces::{self, Loop, Slice, Structured};
use tilewright_ir::{Ir, Mixed, Op, Rewriter, Use, Value};

/// A loop that slices what it carries, pads it, updates it, cuts it back and stores it, all at a
/// place that does not move.
pub struct Accumulator {
    pad: tensor::Pad,
    looped: Op,
    carried: Value,
    /// The extraction and insertion, unless the whole carried value is padded.
    slices: Option<(Op, Op)>,
    /// The cut, and the copy back if there is one.
    unpadding: Vec<Op>,
}

impl Accumulator {
    pub fn find(ir: &Ir, pad: tensor::Pad) -> Option<Self> {
        let (looped, source) = (loops_around(ir, pad.0).next()?, pad.source(ir));
        let extraction = ir.defined_by::<tensor::ExtractSlice>(source).map(|slice| slice.0);
        let carried = extraction.map_or(source, |slice| ir.operand(slice, 0));
        let position = Loop(looped).carried(ir).iter().position(|&value| value == carried)?;
        let (mut updated, mut user) = (pad.result(ir), ir.only_use(pad.result(ir))?);
        while !ir.is::<tensor::ExtractSlice>(user.op) {
            updated = updates_pointwise(ir, user)?;
            user = ir.only_use(updated)?;
        }
        let cut = Window::of(ir, &Slice::of(ir, user.op)?);
        let sizes: Vec<_> = (0..cut.sizes.len())
            .map(|dim| emit::find_dim(ir, source, dim).ok())
            .collect::<Option<_>>()?;
        let no_low = PadAmounts::of(ir, pad).low.iter().all(|&low| low == Mixed::Const(0));
        (no_low && cut.is_same(ir, &Window::leading(sizes)) && ir.operand(user.op, 0) == updated)
            .then_some(())?;

        let mut unpadding = vec![user.op];
        let mut next = ir.only_use(ir.result(user.op, 0))?.op;
        if (ir.is::<bufferization::MaterializeInDestination>(next) || ir.is::<linalg::Copy>(next))
            && ir.operand(next, 1) == source
        {
            unpadding.push(next);
            next = ir.only_use(*ir.results(next).first()?)?.op;
        }
        let slices = extraction.map(|extraction| (extraction, next));
        let last = slices.map_or(unpadding[unpadding.len() - 1], |(_, insertion)| insertion);
        if let Some((extraction, insertion)) = slices {
            let (from, to) = (Slice::of(ir, extraction)?, Slice::of(ir, insertion)?);
            (ir.is::<tensor::InsertSlice>(insertion)
                && to.whole == carried
                && to.same_window(ir, &from))
            .then_some(())?;
        }
        let moved: Vec<_> = [pad.0]
            .into_iter()
            .chain(extraction)
            .chain(unpadding.iter().copied())
            .chain([last])
            .collect();
        let stays_still = |&value: &Value| {
            ir.ty(value).is_tensor()
                || !ir.is_defined_inside(value, looped)
                || interfaces::constant_attr(ir, value).is_some()
        };
        let is_closed = moved
            .iter()
            .all(|&op| ir.parent_op(op) == Some(looped) && ir.operands(op).iter().all(stays_still))
            && ir.users(carried).chain(ir.users(source)).all(|user| moved.contains(&user))
            && stays_still(&padding_value(ir, pad)?)
            && ir.yielded(ir.body(looped))[position] == *ir.results(last).first()?
            && ir.only_use(ir.result(last, 0)).is_some();
        is_closed.then_some(Self { pad, looped, carried, slices, unpadding })
    }

    pub fn hoist(&self, rw: &mut Rewriter) {
        let init = loops::loop_init(rw, self.carried).expect("a carried value");
        let position = init.operand - 3;
        let (first, result) = (rw.operand(init.op, init.operand), rw.result(self.looped, position));
        let (padded, updated) = (self.pad.result(rw), rw.operand(self.unpadding[0], 0));
        let before: Vec<_> =
            self.slices.map(|pair| pair.0).into_iter().chain([self.pad.0]).collect();
        let after: Vec<_> =
            self.unpadding.iter().copied().chain(self.slices.map(|pair| pair.1)).collect();

        let used = before
            .iter()
            .chain(&after)
            .flat_map(|&op| rw.operands(op).to_vec())
            .chain(rw.captured_values(self.pad.0));
        let constants: Vec<_> = used
            .filter(|&value| !rw.ty(value).is_tensor() && rw.is_defined_inside(value, self.looped))
            .collect();
        let constants: Vec<_> =
            constants.into_iter().filter_map(|value| rw.defining_op(value)).collect();
        constants.into_iter().chain(before).for_each(|op| rw.before(self.looped).move_here(op));
        rw.after(self.looped);
        after.iter().for_each(|&op| rw.move_here(op));

        let terminator = rw.last_op(rw.body(self.looped)).expect("the loop's yield");
        rw.replace_uses(self.carried, first);
        rw.replace_uses(padded, self.carried);
        rw.set_operand(
            terminator,
            position,
            if updated == padded { self.carried } else { updated },
        );
        rw.replace_uses(result, rw.result(after[after.len() - 1], 0));
        rw.set_operand(after[0], 0, result);
        rw.set_operand(init.op, init.operand, padded);
        [self.carried, result].into_iter().for_each(|value| rw.set_type(value, rw.ty(padded)));
    }
}

/// The update of a tensor by a user in which each element's new value depends on no other of its
/// elements: a structured op with it as an init, or a loop that carries it through such ops.
fn updates_pointwise(ir: &Ir, user: Use) -> Option<Value> {
    if Structured::of(ir, user.op).is_some() {
        return interfaces::tied_result(ir, user.op, user.operand)
            .filter(|_| ir.results(user.op).len() == 1);
    }
    let mut inner =
        ir.only_use(loops::carried_for(ir, user).filter(|_| ir.is::<scf::For>(user.op))?)?;
    while !ir.is::<scf::Yield>(inner.op) {
        inner = ir.only_use(updates_pointwise(ir, inner)?)?;
    }
    (inner.operand + 3 == user.operand).then(|| ir.result(user.op, inner.operand))
}
