//! Finds the place of a maximum or minimum by reductions that may take their terms in any order.
//!
//!     (v, p) = x[i] > v ? (x[i], i) : (v, p)   =>   best = max(x[i]); p = min(x[i] == best ? i : none)
//!
//! A NaN is never chosen. Where it also makes the running value NaN, nothing after it is chosen
//! either, so a third reduction finds the first one.

use super::draft::{Draft, Operand, Replica, accumulators_behind, sources};
use tilewright_analysis::dependence::accumulator;
use tilewright_ir::dialects::arith::{self, CmpFPredicate as Float, CmpIPredicate as Int};
use tilewright_ir::dialects::linalg::{self, IteratorType};
use tilewright_ir::interfaces::{Structured, is_pure, is_speculatable};
use tilewright_ir::{AffineMap, Attr, Ir, Op, OpKind, Rewriter, Type, Value};
use tilewright_transforms::emit;
use tilewright_transforms::structured::loop_index;

/// What a comparison of a term with the running value asks.
#[derive(Clone, Copy)]
struct Order {
    /// The op that gives the better of two values.
    better: OpKind,
    /// Whether a later term wins a tie.
    takes_last: bool,
}

/// An op whose results are the best of some terms, and something computed from its position.
struct Search {
    op: Structured,
    /// The two results.
    value: usize,
    place: usize,
    /// The loop that is searched.
    dim: usize,
    /// Within the body: the term, whether it wins, and what the second result then becomes.
    term: Value,
    wins: Value,
    new_place: Value,
    order: Order,
    /// Whether the running value is updated by `order.better`, and not by a choice.
    combines: bool,
}

pub fn is_search(ir: &Ir, op: Structured) -> bool {
    Search::of(ir, op, 0, 1).or_else(|| Search::of(ir, op, 1, 0)).is_some()
}

pub fn by_reductions(rw: &mut Rewriter, op: Structured) -> Option<Op> {
    let search = Search::of(rw, op, 0, 1).or_else(|| Search::of(rw, op, 1, 0))?;
    Some(search.rewrite(rw))
}

impl Search {
    fn of(ir: &Ir, op: Structured, value: usize, place: usize) -> Option<Self> {
        let (&[dim], 2) =
            (&op.loops_of_type(ir, IteratorType::Reduction)[..], ir.results(op.0).len())
        else {
            return None;
        };
        let outputs = Draft::of(ir, op).outputs;
        let map = outputs[0].map;
        let picks = map.with_results(
            map.results().iter().copied().filter(|index| index.as_const() != Some(0)),
        );
        let is_plain =
            picks.is_projected_permutation() && picks.results().len() + 1 == op.loop_count(ir);
        if outputs[1].map != map || !is_plain || map.uses_dim(dim) || !is_pure(ir, op.0) {
            return None;
        }

        let ((old_value, new_value), (old_place, chosen)) =
            (accumulator(ir, op, value), accumulator(ir, op, place));
        let &[wins, new_place, kept] = ir.operands(ir.defined_by::<arith::Select>(chosen)?.0)
        else {
            return None;
        };
        let (term, order) = comparison(ir, wins, old_value)?;
        let update = ir.defining_op(new_value)?;
        let combines = ir.kind(update) == order.better
            && [[term, old_value], [old_value, term]]
                .iter()
                .any(|operands| ir.operands(update) == operands);
        let chooses =
            ir.is::<arith::Select>(update) && ir.operands(update) == [wins, term, old_value];
        let is_of_position = |&source: &Value| match ir.defining_op(source) {
            Some(inner) => match ir.view::<linalg::Index>(inner) {
                Some(index) => index.dim(ir) as usize == dim,
                None => is_speculatable(ir, inner) && ir.regions(inner).is_empty(),
            },
            None => false,
        };
        let is_search = kept == old_place
            && (combines || chooses)
            && accumulators_behind(ir, op, term).is_empty()
            && sources(ir, op, new_place).iter().all(is_of_position);
        is_search.then_some(Self { op, value, place, dim, term, wins, new_place, order, combines })
    }

    /// As narrow as can be, since more positions then fit a vector.
    fn position_type(&self, ir: &Ir) -> Type {
        let is_short = (0..i64::from(i32::MAX)).contains(&self.op.static_extents(ir)[self.dim]);
        Type::int(if is_short { 32 } else { 64 })
    }

    fn rewrite(&self, rw: &mut Rewriter) -> Op {
        let (old, element) = (Draft::of(rw, self.op), rw.ty(self.term));
        let positions = self.position_type(rw);
        let past_end = Attr::int(i64::MAX >> (64 - positions.bits().unwrap_or(64)), positions);

        let stop = (self.combines && element.is_float()).then(|| {
            self.reduce(rw, arith::MinSI::KIND, past_end, &[], |rw, term, at, _| {
                (is(rw, term, Float::Uno, term), at)
            })
        });
        let may_win = |rw: &mut Rewriter, term: Value, at: Value, stop: Option<&Value>| match stop {
            Some(&stop) => compare(rw, at, Int::Slt, stop),
            None => is_equal(rw, term, term),
        };
        let known = Vec::from_iter(stop);
        let best = self.reduce(
            rw,
            self.order.better,
            worst(self.order.better, element),
            &known,
            |rw, term, at, known| (may_win(rw, term, at, known.first()), term),
        );
        let (pick, none) = match self.order.takes_last {
            true => (arith::MaxSI::KIND, Attr::int(-1, positions)),
            false => (arith::MinSI::KIND, past_end),
        };
        let found =
            self.reduce(rw, pick, none, &[&[best], &known[..]].concat(), |rw, term, at, known| {
                let both = [may_win(rw, term, at, known.get(1)), is_equal(rw, term, known[0])];
                (emit::arithmetic(rw, arith::AndI::KIND, &both), at)
            });

        let starts = [old.outputs[self.value].value, old.outputs[self.place].value];
        let place =
            self.if_won(rw, [best, found], none, starts[0], [found, starts[1]], |rw, found| {
                let mut body = Replica::new(rw, self.op, &[]);
                let position = arith::IndexCast::build(rw, Type::index(), found).out(rw);
                for index in self.op.index_ops(rw) {
                    body.mapping.insert(rw.result(index.0, 0), position);
                }
                body.get(rw, self.new_place)
            });
        if rw.is_used(rw.result(self.op.0, self.value)) {
            let value = self.final_value(rw, [best, found], none, starts[0]);
            rw.replace_uses(rw.result(self.op.0, self.value), value);
        }
        rw.replace_uses(rw.result(self.op.0, self.place), rw.result(place, 0));
        rw.erase(self.op.0);
        place
    }

    fn final_value(
        &self,
        rw: &mut Rewriter,
        [best, found]: [Value; 2],
        none: Attr,
        start: Value,
    ) -> Value {
        let element = rw.ty(self.term);
        if self.combines {
            let mut draft = Draft::of(rw, self.op);
            draft.outputs = vec![draft.outputs[self.value]];
            let total = draft.build(rw, |rw, inputs, total| {
                let term = Replica::new(rw, self.op, inputs).get(rw, self.term);
                vec![emit::arithmetic(rw, self.order.better, &[term, total[0]])]
            });
            return rw.result(total, 0);
        }
        // The two zeros tie, so the winner itself is fetched.
        let winner = match element.is_float() {
            true => self.reduce(
                rw,
                self.order.better,
                worst(self.order.better, element),
                &[found],
                |rw, term, at, found| (compare(rw, at, Int::Eq, found[0]), term),
            ),
            false => best,
        };
        let value =
            self.if_won(rw, [best, found], none, start, [winner, start], |_, winner| winner);
        rw.result(value, 0)
    }

    /// Combines `start` with what `offer` gives at each point where it counts. `offer` is shown the
    /// term, its position, and the elements of `known`, which have the shape of the results.
    fn reduce(
        &self,
        rw: &mut Rewriter,
        combiner: OpKind,
        start: Attr,
        known: &[Value],
        offer: impl FnOnce(&mut Rewriter, Value, Value, &[Value]) -> (Value, Value),
    ) -> Value {
        let mut draft = Draft::of(rw, self.op);
        let (count, Operand { value: like, map }) = (draft.inputs.len(), draft.outputs[0]);
        let (sizes, neutral) = (emit::dims_as_typed(rw, like), emit::constant(rw, start));
        draft.inputs.extend(known.iter().map(|&value| Operand { value, map }));
        draft.outputs = vec![Operand { value: emit::filled(rw, &sizes, neutral), map }];
        let positions = self.position_type(rw);
        let reduction = draft.build(rw, |rw, inputs, total| {
            let term = Replica::new(rw, self.op, &inputs[..count]).get(rw, self.term);
            let at = loop_index(rw, self.dim);
            let at = emit::value(rw, at);
            let at = arith::IndexCast::build(rw, positions, at).out(rw);
            let (counts, offered) = offer(rw, term, at, &inputs[count..]);
            let offered = emit::arithmetic(rw, arith::Select::KIND, &[counts, offered, neutral]);
            vec![emit::arithmetic(rw, combiner, &[total[0], offered])]
        });
        rw.result(reduction, 0)
    }

    /// `convert(won)` where a term was `found` and the `best` one beats `start`, and else `lost`.
    fn if_won(
        &self,
        rw: &mut Rewriter,
        [best, found]: [Value; 2],
        none: Attr,
        start: Value,
        [won, lost]: [Value; 2],
        convert: impl FnOnce(&mut Rewriter, Value) -> Value,
    ) -> Op {
        let maps = [AffineMap::identity(rw.ty(best).rank()); 5];
        let blank = emit::empty_like(rw, lost);
        emit::pointwise(rw, &[best, found, start, won, lost], &maps, blank, |rw, elements| {
            let &[best, found, start, won, lost, _] = elements else {
                unreachable!("six operands")
            };
            let mut body = Replica::new(rw, self.op, &[]);
            body.mapping
                .insert_all(&[self.term, accumulator(rw, self.op, self.value).0], &[best, start]);
            let none = emit::constant(rw, none);
            let both = [body.get(rw, self.wins), compare(rw, found, Int::Ne, none)];
            let (has_won, won) = (emit::arithmetic(rw, arith::AndI::KIND, &both), convert(rw, won));
            emit::arithmetic(rw, arith::Select::KIND, &[has_won, won, lost])
        })
    }
}

/// The term that `wins` compares with `running`, and how.
fn comparison(ir: &Ir, wins: Value, running: Value) -> Option<(Value, Order)> {
    let op = ir.defining_op(wins)?;
    let floats = [arith::MaximumF::KIND, arith::MinimumF::KIND];
    let (signed, unsigned) =
        ([arith::MaxSI::KIND, arith::MinSI::KIND], [arith::MaxUI::KIND, arith::MinUI::KIND]);
    let (kinds, is_less, takes_last) =
        match (ir.view::<arith::CmpF>(op), ir.view::<arith::CmpI>(op)) {
            (Some(test), _) => match test.predicate(ir) {
                Float::Ogt => (floats, false, false),
                Float::Oge => (floats, false, true),
                Float::Olt => (floats, true, false),
                Float::Ole => (floats, true, true),
                _ => return None,
            },
            (_, Some(test)) => match test.predicate(ir) {
                Int::Sgt => (signed, false, false),
                Int::Sge => (signed, false, true),
                Int::Slt => (signed, true, false),
                Int::Sle => (signed, true, true),
                Int::Ugt => (unsigned, false, false),
                Int::Uge => (unsigned, false, true),
                Int::Ult => (unsigned, true, false),
                Int::Ule => (unsigned, true, true),
                _ => return None,
            },
            _ => return None,
        };
    let side = ir.operands(op).iter().position(|&operand| operand == running)?;
    let wants_least = is_less != (side == 0);
    let is_usual = ir.ty(running).bits().is_none_or(|bits| bits <= 64);
    is_usual.then(|| {
        (ir.operand(op, 1 - side), Order { better: kinds[usize::from(wants_least)], takes_last })
    })
}

/// The value than which `better` finds none worse.
fn worst(better: OpKind, ty: Type) -> Attr {
    let least = tilewright_analysis::dependence::least_signed(ty);
    match better {
        kind if kind == arith::MaximumF::KIND => Attr::float(f64::NEG_INFINITY, ty),
        kind if kind == arith::MinimumF::KIND => Attr::float(f64::INFINITY, ty),
        kind if kind == arith::MaxSI::KIND => Attr::int(least, ty),
        kind if kind == arith::MinSI::KIND => Attr::int(!least, ty),
        kind if kind == arith::MaxUI::KIND => Attr::int(0, ty),
        _ => Attr::int(-1, ty),
    }
}

fn compare(rw: &mut Rewriter, a: Value, predicate: Int, b: Value) -> Value {
    arith::CmpI::build(rw, Type::bool(), a, b, predicate).result(rw)
}

fn is(rw: &mut Rewriter, a: Value, predicate: Float, b: Value) -> Value {
    arith::CmpF::build(rw, Type::bool(), a, b, predicate).result(rw)
}

fn is_equal(rw: &mut Rewriter, a: Value, b: Value) -> Value {
    if rw.ty(a).is_float() { is(rw, a, Float::Oeq, b) } else { compare(rw, a, Int::Eq, b) }
}
