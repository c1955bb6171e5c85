//! Lets a product of narrow elements sum 32-bit words of them, which dot-product instructions take.
//!
//!     c[m, n] += a[m, k] * b[k, n]   =>   A = words(a); B = words(b); c[m, n] += tw.dot(A[m, K], B[K, n])
//!
//! The result is an ordinary product of 32-bit elements with a shorter sum, so any schedule tiles,
//! packs and vectorizes it, and constant words are made once.
//!
//! An instruction wants certain signs. To flip an element's top bit gives it the other sign, and
//! moves its zero point. `zero_points` then takes all those out of the sum.

mod exact_halves;
mod factors;
mod keep_narrow;
mod nibbles;
mod split;
mod widen;
mod zero_points;

pub use exact_halves::{is_exact_in_halves, store_in_halves};
pub use keep_narrow::{keep_narrow, narrow_source};
pub use widen::{ComputedFactor, widen};

use crate::labels::Heirs;
use crate::regular::{Draft, Operand};
use factors::Factor;
use tilewright_ir::dialects::arith;
use tilewright_ir::dialects::linalg::IteratorType;
use tilewright_ir::dialects::tw::{Dot, DotKind};
use tilewright_ir::interfaces::{Structured, is_pure};
use tilewright_ir::{AffineExpr, AffineMap, Attr, Ir, Mixed, Op, OpKind, Rewriter, Type, Value};
use tilewright_transforms::emit;

/// A product of narrow elements.
pub struct NarrowProduct {
    op: Structured,
    factors: [Factor; 2],
    /// The loop of the sum whose neighbouring terms go into one word, and its extent.
    depth: usize,
    pub terms: i64,
}

impl NarrowProduct {
    /// `None` unless both factors are indexed by one loop of the sum alone, whose extent is fixed.
    pub fn of(ir: &Ir, op: Op) -> Option<Self> {
        let op = Structured::of(ir, op).filter(|op| op.is_on_tensors(ir) && is_pure(ir, op.0))?;
        let (factors, maps, extents) = (factors::of(ir, op)?, op.maps(ir), op.static_extents(ir));
        let is_plain = |&dim: &usize| {
            let uses = |factor: &Factor| {
                maps[factor.input].results().iter().filter(|index| index.uses_dim(dim)).count()
            };
            extents[dim] > 0
                && factors.iter().all(|factor| {
                    uses(factor) == 1 && maps[factor.input].position_of_dim(dim).is_some()
                })
        };
        let summed = op.loops_of_type(ir, IteratorType::Reduction);
        let depth = summed.iter().copied().filter(is_plain).max_by_key(|&dim| extents[dim])?;
        let output = maps[op.inputs(ir).len()];
        let is_regular = output.is_projected_permutation()
            && output.results().len() + summed.len() == extents.len()
            && summed.iter().all(|&dim| extents[dim] > 0 && !output.uses_dim(dim));
        is_regular.then(|| Self { op, factors, depth, terms: extents[depth] })
    }

    /// The inputs that hold the elements.
    pub fn inputs(&self) -> [usize; 2] {
        [0, 1].map(|side| self.factors[side].input)
    }

    pub fn suits(&self, kind: DotKind) -> bool {
        let fits = |factor: &Factor| {
            factor.element.is_float() == (kind == DotKind::BF16)
                && factor.element.bits() <= Some(kind.bits())
        };
        self.factors.iter().all(fits)
    }

    /// How many of the factors would need a new zero point.
    pub fn flips(&self, kind: DotKind) -> usize {
        let ordered = self.ordered(kind);
        (0..2).filter(|&side| flip(&ordered[side], kind, side) != 0).count()
    }

    /// The factors as the operands of `tw.dot`, of which only the first can be unsigned.
    fn ordered(&self, kind: DotKind) -> [Factor; 2] {
        let mut factors = self.factors.clone();
        if kind == DotKind::U8S8 && factors[0].is_signed && !factors[1].is_signed {
            factors.reverse();
        }
        factors
    }

    /// `kind` must [suit](Self::suits).
    pub fn apply(&self, rw: &mut Rewriter, kind: DotKind) {
        let (heirs, old, factors) =
            (Heirs::of(rw, self.op.0), Draft::of(rw, self.op), self.ordered(kind));
        rw.before(self.op.0);
        let flips = [0, 1].map(|side| flip(&factors[side], kind, side));
        let mut draft = old.clone();
        draft.inputs = (0..2)
            .map(|side| {
                self.words(rw, old.inputs[factors[side].input], &factors[side], kind, flips[side])
            })
            .collect();
        // Another input, such as a pooling window, may be what gives a loop its extent.
        draft.inputs.extend(old.inputs.iter().filter(|input| !input.map.uses_dim(self.depth)));
        let product = draft.build(rw, |rw, words, total| {
            let term = Dot::build(rw, kind.sum_type(), words[0], words[1], kind).result(rw);
            let add = if kind == DotKind::BF16 { arith::AddF::KIND } else { arith::AddI::KIND };
            vec![emit::arithmetic(rw, add, &[total[0], term])]
        });
        let result = zero_points::correct(rw, self.op, &factors, flips, rw.result(product, 0));
        rw.replace_op(self.op.0, &[result]);
        heirs.label(rw, Some(product), "dot");
    }

    /// `input` with neighbours along the depth in one word, and zeros to fill the last.
    fn words(
        &self,
        rw: &mut Rewriter,
        input: Operand,
        factor: &Factor,
        kind: DotKind,
        flip: i64,
    ) -> Operand {
        let along = input.map.position_of_dim(self.depth).expect("the depth indexes both factors");
        let (group, mut source) = (i64::from(kind.elements_per_word()), input.value);
        let (count, rank) = ((self.terms - 1) / group + 1, rw.ty(source).rank());
        let mut sizes = emit::dims_as_typed(rw, source);
        if count * group > self.terms {
            let (mut shape, low) = (rw.ty(source).shape().to_vec(), vec![Mixed::Const(0); rank]);
            let mut high = low.clone();
            (shape[along], high[along]) = (count * group, (count * group - self.terms).into());
            let padding = emit::constant(rw, Attr::from_bits(flip.unsigned_abs(), factor.element));
            source = emit::pad(rw, source, &shape, &low, &high, padding).result(rw);
        }

        sizes[along] = count.into();
        let neighbour = |position: i64| {
            let index = |dim: usize| {
                if dim == along {
                    AffineExpr::dim(dim) * group + position
                } else {
                    AffineExpr::dim(dim)
                }
            };
            AffineMap::of(rank, 0, (0..rank).map(index))
        };
        let maps: Vec<_> = (0..group).map(neighbour).collect();
        let blank = emit::empty(rw, &sizes, Type::int(32));
        let words = emit::pointwise(rw, &vec![source; maps.len()], &maps, blank, |rw, elements| {
            let field = |&element: &Value| field_bits(rw, element, factor, kind, flip);
            let fields: Vec<_> = elements[..maps.len()].iter().map(field).collect();
            pack_word(rw, &fields)
        });
        Operand { value: rw.result(words, 0), map: input.map }
    }
}

/// The 32 bits that hold these integers, the first in the lowest.
fn pack_word(rw: &mut Rewriter, fields: &[Value]) -> Value {
    let (word, width) = (Type::int(32), 32 / fields.len());
    let in_place = |(position, &field): (usize, &Value)| {
        let bits = convert(rw, arith::ExtUI::KIND, field, word);
        let shift = emit::number(rw, (position * width) as f64, word);
        emit::arithmetic(rw, arith::ShLI::KIND, &[bits, shift])
    };
    let fields: Vec<_> = fields.iter().enumerate().map(in_place).collect();
    let join = |word, &field: &Value| emit::arithmetic(rw, arith::OrI::KIND, &[word, field]);
    fields[1..].iter().fold(fields[0], join)
}

/// What is added to a factor to give it the sign that operand `side` of `kind` has.
fn flip(factor: &Factor, kind: DotKind, side: usize) -> i64 {
    let top_bit = 1 << (kind.bits() - 1);
    match (factor.is_signed, kind.is_signed(side)) {
        _ if factor.element.bits() < Some(kind.bits()) => 0,
        (true, false) => top_bit,
        (false, true) => -top_bit,
        _ => 0,
    }
}

/// An element as the bits that it has within a word.
fn field_bits(
    rw: &mut Rewriter,
    element: Value,
    factor: &Factor,
    kind: DotKind,
    flip: i64,
) -> Value {
    let field = Type::int(kind.bits());
    let bits = convert(
        rw,
        if kind == DotKind::BF16 { arith::Bitcast::KIND } else { factor.extension() },
        element,
        field,
    );
    if flip == 0 {
        return bits;
    }
    let top_bit = emit::constant(rw, Attr::from_bits(flip.unsigned_abs(), field));
    emit::arithmetic(rw, arith::XOrI::KIND, &[bits, top_bit])
}

impl Factor {
    fn extension(&self) -> OpKind {
        if self.is_signed { arith::ExtSI::KIND } else { arith::ExtUI::KIND }
    }
}

fn convert(rw: &mut Rewriter, conversion: OpKind, value: Value, ty: Type) -> Value {
    if rw.ty(value) == ty {
        return value;
    }
    let op = rw.create_simple(conversion, &[value], &[ty]);
    rw.result(op, 0)
}
