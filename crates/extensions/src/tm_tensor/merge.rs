//! A stable merge sort of entries, in which no branch depends on the data.

use super::order::{Order, binary, test};
use super::parts::insert;
use tilewright_ir::dialects::arith::{self, CmpIPredicate};
use tilewright_ir::{Mixed, Rewriter, Type, Value};
use tilewright_transforms::emit::{self, Range};

/// Room for entries. Each field has a list with two halves, between which the passes alternate.
#[derive(Clone)]
pub struct Entries {
    pub fields: Vec<Value>,
    /// Where the half that holds the entries starts.
    pub side: Value,
}

fn add(rw: &mut Rewriter, a: Value, b: Value) -> Value {
    binary(rw, arith::AddI::KIND, a, b)
}

fn load(rw: &mut Rewriter, fields: &[Value], at: Value) -> Vec<Value> {
    fields.iter().map(|&field| emit::load(rw, field, &[at.into()])).collect()
}

fn store(rw: &mut Rewriter, fields: &[Value], entry: &[Value], at: Value) -> Vec<Value> {
    fields
        .iter()
        .zip(entry)
        .map(|(&field, &value)| insert(rw, value, field, &[at.into()]))
        .collect()
}

impl Entries {
    pub fn blank(rw: &mut Rewriter, order: &Order, capacity: Mixed) -> Self {
        // A merge reads one entry past the end of a run.
        let [half] = emit::variables();
        let length = emit::apply(rw, half * 2 + 1, &[capacity]);
        let fields =
            order.entry_types(rw).into_iter().map(|ty| emit::empty(rw, &[length], ty)).collect();
        Self { fields, side: emit::index(rw, 0) }
    }

    /// What a loop carries: these entries, and then `others`.
    pub fn pack(&self, others: &[Value]) -> Vec<Value> {
        [&self.fields[..], &[self.side], others].concat()
    }

    pub fn unpack<const N: usize>(carried: &[Value]) -> (Self, [Value; N]) {
        let (own, others) = carried.split_last_chunk().expect("what `pack` gave");
        let (&side, fields) = own.split_last().expect("what `pack` gave");
        (Self { fields: fields.to_vec(), side }, *others)
    }

    pub fn load(&self, rw: &mut Rewriter, at: Value) -> Vec<Value> {
        let at = add(rw, self.side, at);
        load(rw, &self.fields, at)
    }

    pub fn store(&self, rw: &mut Rewriter, entry: &[Value], at: Value) -> Self {
        let at = add(rw, self.side, at);
        Self { fields: store(rw, &self.fields, entry, at), side: self.side }
    }

    /// With the first `count` in order. `capacity` is what the entries were made with.
    pub fn sorted(&self, rw: &mut Rewriter, order: &Order, count: Value, capacity: Value) -> Self {
        let one = emit::index(rw, 1);
        let is_unfinished = |rw: &mut Rewriter, carried: &[Value]| {
            let (_, [width]) = Self::unpack(carried);
            (test(rw, width, CmpIPredicate::Slt, count), carried.to_vec())
        };
        let passes = emit::while_loop(rw, &self.pack(&[one]), is_unfinished, |rw, carried| {
            let (Self { fields, side }, [width]) = Self::unpack(carried);
            let other_side = binary(rw, arith::SubI::KIND, capacity, side);
            let distance = binary(rw, arith::SubI::KIND, other_side, side);
            let (limit, doubled) = (add(rw, side, count), add(rw, width, width));
            let pass = emit::for_loop(
                rw,
                Range::new(side, limit, doubled),
                &fields,
                |rw, start, fields| {
                    let [middle, end] = [width, doubled].map(|length| {
                        let end = add(rw, start, length);
                        binary(rw, arith::MinSI::KIND, end, limit)
                    });
                    Runs { start, middle, end, distance }.merge(rw, order, fields)
                },
            );
            Self { fields: rw.results(pass.0).to_vec(), side: other_side }.pack(&[doubled])
        });
        let (sorted, [_]) = Self::unpack(rw.results(passes.0));
        sorted
    }
}

/// Two sorted runs that meet at `middle`, and how far they move.
struct Runs {
    start: Value,
    middle: Value,
    end: Value,
    distance: Value,
}

impl Runs {
    fn merge(&self, rw: &mut Rewriter, order: &Order, fields: &[Value]) -> Vec<Value> {
        let Self { start, middle, end, distance } = *self;
        let one = emit::index(rw, 1);
        let last = binary(rw, arith::SubI::KIND, end, one);
        let targets = Range::new(add(rw, start, distance), add(rw, end, distance), 1);
        let inits = [fields, &[start, middle]].concat();
        let looped = emit::for_loop(rw, targets, &inits, |rw, at, carried| {
            let (fields, &[left, right]) = carried.split_last_chunk().expect("two positions");
            // Any key may be compared, but the body needs a position that exists.
            let readable = match order.key {
                Some(_) => right,
                None => binary(rw, arith::MinSI::KIND, right, last),
            };
            let (left_entry, right_entry) = (load(rw, fields, left), load(rw, fields, readable));
            let is_before = order.precedes(rw, &right_entry, &left_entry);
            let has_right = test(rw, right, CmpIPredicate::Slt, end);
            let lacks_left = test(rw, left, CmpIPredicate::Sge, middle);
            let wins = binary(rw, arith::AndI::KIND, has_right, is_before);
            let takes_right = binary(rw, arith::OrI::KIND, lacks_left, wins);

            // LLVM would make a branch of a select.
            let step = emit::convert(rw, arith::IndexCastUI::KIND, takes_right, Type::index());
            let gap = binary(rw, arith::SubI::KIND, right, left);
            let offset = binary(rw, arith::MulI::KIND, gap, step);
            let winner = add(rw, left, offset);
            let taken = load(rw, fields, winner);
            let past_left = add(rw, left, one);
            let next = [binary(rw, arith::SubI::KIND, past_left, step), add(rw, right, step)];
            [store(rw, fields, &taken, at), next.into()].concat()
        });
        rw.results(looped.0)[..fields.len()].to_vec()
    }
}
