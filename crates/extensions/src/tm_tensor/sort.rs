//! Sorts and top-k as a parallel loop over rows.
//!
//! torch-mlir writes `topk` as a slice of a whole sort. Where only the first `k` of a row are used,
//! about `2k` candidates are kept. Whenever they fill their room they are sorted, and from then on
//! an element must beat the `k`th. Few do, and whole vectors of the others are passed over.

use super::merge::Entries;
use super::order::{Order, binary, test};
use super::parts::{assert_same, for_each_part, insert, moved, rows};
use tilewright_analysis::bounds::Bounds;
use tilewright_ir::dialects::arith::{self, CmpIPredicate};
use tilewright_ir::dialects::tm_tensor::{self, KeyOrder};
use tilewright_ir::dialects::{linalg, tensor};
use tilewright_ir::interfaces::Slice;
use tilewright_ir::{Ir, Mixed, Op, Rewriter, Type, Value};
use tilewright_transforms::emit::{self, Range};

/// How many elements are tested at once.
const BLOCK: i64 = 16;

pub fn sort(rw: &mut Rewriter, op: tm_tensor::Sort) {
    let (operands, dim) = (op.outputs(rw).to_vec(), op.dimension(rw) as usize);
    let sizes = emit::dims_as_typed(rw, operands[0]);
    for (position, &operand) in operands.iter().enumerate() {
        let own = emit::dims_as_typed(rw, operand);
        assert_same(rw, &sizes, &own);
        rw.replace_uses_if(rw.result(op.0, position), operand, |ir, at| {
            ir.is::<tensor::Dim>(at.op)
        });
    }
    let limit = used_length(rw, op.0, dim).map(|most| emit::min_of(rw, most, sizes[dim]));
    let results = select_used(rw, op.0, operands.clone(), dim, limit);
    let results: Vec<_> = results
        .into_iter()
        .zip(operands)
        .map(|(result, unused)| result.unwrap_or(unused))
        .collect();
    rw.replace_op(op.0, &results);
}

/// The result's own values are candidates too.
pub fn topk(rw: &mut Rewriter, op: tm_tensor::Topk) {
    let (inputs, best, dim) =
        (op.inputs(rw).to_vec(), op.outputs(rw).to_vec(), op.dimension(rw) as usize);
    let indices = inputs.get(1).copied().unwrap_or_else(|| positions(rw, inputs[0], dim));
    let [sizes, best_sizes, index_sizes, best_index_sizes] =
        [inputs[0], best[0], indices, best[1]].map(|operand| emit::dims_as_typed(rw, operand));
    assert_same(rw, &sizes, &index_sizes);
    assert_same(rw, &best_sizes, &best_index_sizes);
    assert_same(rw, &moved(&sizes, dim, best_sizes[dim]), &best_sizes);
    let joined =
        [[best[0], inputs[0]], [best[1], indices]].map(|parts| concatenate(rw, parts, dim));
    let types = rw.types(&best);
    let results = select_used(rw, op.0, joined.into(), dim, Some(best_sizes[dim]));
    let results: Vec<_> = results
        .into_iter()
        .zip(types)
        .zip(best)
        .map(|((result, ty), unused)| result.map_or(unused, |result| emit::cast(rw, result, ty)))
        .collect();
    rw.replace_op(op.0, &results);
}

/// The position of each element along `dim`.
fn positions(rw: &mut Rewriter, like: Value, dim: usize) -> Value {
    let sizes = emit::dims_as_typed(rw, like);
    let blank = emit::empty(rw, &sizes, Type::int(32));
    let counted = emit::pointwise(rw, &[], &[], blank, |rw, _| {
        let position = linalg::Index::build(rw, Type::index(), dim as i64).result(rw);
        emit::convert(rw, arith::IndexCast::KIND, position, Type::int(32))
    });
    rw.result(counted, 0)
}

fn concatenate(rw: &mut Rewriter, parts: [Value; 2], dim: usize) -> Value {
    let (sizes, second) = (emit::dims_as_typed(rw, parts[0]), emit::dim(rw, parts[1], dim));
    let length = emit::add(rw, sizes[dim], second);
    let ty = rw.ty(parts[0]).with_shape(&Mixed::split(&moved(&sizes, dim, length)).0);
    tensor::Concat::build(rw, ty, &parts, dim as i64).result(rw)
}

/// A bound on how much of each row is used, if only slices of the results are.
fn used_length(ir: &Ir, op: Op, dim: usize) -> Option<i64> {
    let (mut bounds, mut most) = (Bounds::new(ir), 0);
    for at in ir.results(op).iter().flat_map(|&result| ir.uses(result)) {
        let slice = Slice::of(ir, at.op)
            .filter(|slice| ir.is::<tensor::ExtractSlice>(at.op) && slice.has_unit_strides(ir))?;
        let [offset, size] = [slice.offsets[dim], slice.sizes[dim]].map(|index| bounds.of(index));
        most = most.max(bounds.upper(&offset)?.checked_add(bounds.upper(&size)?)?);
    }
    Some(most).filter(|&most| (1..i64::from(i32::MAX)).contains(&most))
}

/// For each result of `op` that is used, its operand with sorted rows, or the first `limit` of each.
fn select_used(
    rw: &mut Rewriter,
    op: Op,
    operands: Vec<Value>,
    dim: usize,
    limit: Option<Mixed>,
) -> Vec<Option<Value>> {
    let mut results = vec![None; operands.len()];
    let used: Vec<_> =
        (0..operands.len()).filter(|&at| rw.uses(rw.result(op, at)).next().is_some()).collect();
    if used.is_empty() {
        return results;
    }
    let sizes = emit::dims_as_typed(rw, operands[0]);
    let (length, kept) = (sizes[dim], limit.unwrap_or(sizes[dim]));
    let blank =
        |&at: &usize| emit::empty(rw, &moved(&sizes, dim, kept), rw.ty(operands[at]).element());
    let blanks: Vec<_> = used.iter().map(blank).collect();
    let (body, key, has_ranks) = (rw.body(op), KeyOrder::of(rw, op), rw.is::<tm_tensor::Topk>(op));
    let filled = for_each_part(rw, &blanks, &rows(&sizes, dim), |rw, start, parts| {
        let order = Order { operands, dim, body, key, has_ranks, start: start.to_vec() };
        let entries = sorted_row(rw, &order, length, kept);
        let looped = emit::for_loop(rw, Range::up_to(kept), parts, |rw, at, parts| {
            let position = *entries.load(rw, at).last().expect("an entry has a position");
            let index = moved(&vec![0.into(); sizes.len()], dim, at);
            let place = |(&operand, &part): (&usize, &Value)| {
                let element = order.element(rw, operand, position);
                insert(rw, element, part, &index)
            };
            used.iter().zip(parts).map(place).collect()
        });
        rw.results(looped.0).to_vec()
    });
    used.into_iter().zip(filled).for_each(|(at, result)| results[at] = Some(result));
    results
}

/// Entries of which the first `kept` are the first of the row, in order.
fn sorted_row(rw: &mut Rewriter, order: &Order, length: Mixed, kept: Mixed) -> Entries {
    let [all, wanted] = emit::variables();
    let capacity = emit::min(rw, &[all, wanted * 2 + 2 * BLOCK], &[length, kept]);
    let blank = Entries::blank(rw, order, capacity);
    let side = blank.side;
    let filling = emit::for_loop(rw, Range::up_to(capacity), &blank.fields, |rw, at, fields| {
        let entry = order.entry(rw, at);
        Entries { fields: fields.to_vec(), side }.store(rw, &entry, at).fields
    });
    let entries = Entries { fields: rw.results(filling.0).to_vec(), side };
    let holds_all = kept == length || emit::same(rw, capacity, length);
    let [length, kept, capacity] = [length, kept, capacity].map(|size| emit::value(rw, size));
    if holds_all {
        return entries.sorted(rw, order, length, capacity);
    }
    let sort_candidates = |rw: &mut Rewriter, carried: &[Value]| {
        let (entries, [count, next]) = Entries::unpack(carried);
        (
            test(rw, next, CmpIPredicate::Slt, length),
            entries.sorted(rw, order, count, capacity).pack(&[count, next]),
        )
    };
    let rounds = emit::while_loop(
        rw,
        &entries.pack(&[capacity, capacity]),
        sort_candidates,
        |rw, carried| {
            let (entries, [_, next]) = Entries::unpack(carried);
            Search { order, length, kept, capacity }.refill(rw, &entries, next)
        },
    );
    let (entries, [_, _]) = Entries::unpack(rw.results(rounds.0));
    entries
}

struct Search<'a> {
    order: &'a Order,
    length: Value,
    kept: Value,
    capacity: Value,
}

impl Search<'_> {
    /// Replaces all but the kept entries by elements from `next` on that beat the last of those.
    /// Gives the entries, their count, and the first element that was not looked at.
    fn refill(&self, rw: &mut Rewriter, entries: &Entries, next: Value) -> Vec<Value> {
        let ([a], side) = (emit::variables(), entries.side);
        let last = emit::max(rw, &[a - 1, 0.into()], &[self.kept.into()]);
        let last = emit::value(rw, last);
        let (rival, block) = (entries.load(rw, last), emit::index(rw, BLOCK));
        let room = binary(rw, arith::SubI::KIND, self.capacity, block);
        let goes_on = |rw: &mut Rewriter, carried: &[Value]| {
            let &[.., count, next] = carried else { unreachable!("a count and a position") };
            let has_room = test(rw, count, CmpIPredicate::Sle, room);
            let has_more = test(rw, next, CmpIPredicate::Slt, self.length);
            (binary(rw, arith::AndI::KIND, has_room, has_more), carried.to_vec())
        };
        let inits = [&entries.fields[..], &[self.kept, next]].concat();
        let blocks = emit::while_loop(rw, &inits, goes_on, |rw, carried| {
            let (&first, state) = carried.split_last().expect("a position");
            let end = binary(rw, arith::AddI::KIND, first, block);
            let append = |rw: &mut Rewriter| {
                let end = binary(rw, arith::MinSI::KIND, end, self.length);
                let looped =
                    emit::for_loop(rw, Range::new(first, end, 1), state, |rw, at, state| {
                        let (&count, fields) = state.split_last().expect("a count");
                        let entry = self.order.entry(rw, at);
                        let wins = self.order.precedes(rw, &entry, &rival);
                        let step = emit::convert(rw, arith::IndexCastUI::KIND, wins, Type::index());
                        let stored =
                            Entries { fields: fields.to_vec(), side }.store(rw, &entry, count);
                        [stored.fields, vec![binary(rw, arith::AddI::KIND, count, step)]].concat()
                    });
                rw.results(looped.0).to_vec()
            };
            let (is_worth_a_look, types) =
                (self.order.any_may_precede(rw, first, BLOCK, &rival), rw.types(state));
            let looked = emit::if_else(rw, is_worth_a_look, &types, append, |_| state.to_vec());
            [rw.results(looked.0), &[end]].concat()
        });
        let (fields, others) = rw.results(blocks.0).split_at(entries.fields.len());
        Entries { fields: fields.to_vec(), side }.pack(others)
    }
}
