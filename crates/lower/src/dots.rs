//! Lets a vector sum of products of narrow elements use the CPU's dot-product instruction.
//!
//!     sum(ext(a) * ext(b))   =>   sum(tw.dot(words(a), words(b)))
//!
//! Each word holds neighbours along one dimension of the sum. `pieces` loads whole words where
//! those lie side by side in memory, and puts them together where they do not.
//!
//! An instruction wants certain signs. To flip the top bit of each element of `a` gives it the
//! other sign, and with `t` for the word of those bits, `dot(a, b) = dot(a ^ t, b) - dot(t, b)`.

use crate::{masks, rearrange};
use tilewright_ir::dialects::arith;
use tilewright_ir::dialects::tw::{Dot, DotKind};
use tilewright_ir::dialects::vector::{self, CombiningKind};
use tilewright_ir::interfaces::constant_uniform;
use tilewright_ir::{Attr, FloatKind, Ir, Mixed, NewOp, Op, OpKind, Rewriter, Type, Value};
use tilewright_machine::Instructions;
use tilewright_transforms::emit;
use tilewright_transforms::vector::build;

/// What may stand between an extension and the product.
const MOVES: [OpKind; 3] =
    [vector::Broadcast::KIND, vector::Transpose::KIND, vector::ShapeCast::KIND];
const EXTENSIONS: [OpKind; 3] = [arith::ExtSI::KIND, arith::ExtUI::KIND, arith::ExtF::KIND];

pub fn use_instructions(rw: &mut Rewriter, function: Op, instructions: Instructions) {
    for op in rw.preorder(function) {
        if let Some(plan) = rw.view(op).and_then(|sum| Plan::of(rw, sum, instructions)) {
            plan.apply(rw.before(op));
        }
    }
}

#[derive(Clone)]
struct Factor {
    extension: Op,
    /// What happens to the extended elements, first to last.
    moves: Vec<Op>,
    /// For each dimension of the product, whether the factor may change along it.
    varies: Vec<bool>,
}

impl Factor {
    fn of(ir: &Ir, value: Value) -> Option<Self> {
        let (mut op, mut moves) = (ir.defining_op(value)?, Vec::new());
        while MOVES.contains(&ir.kind(op)) {
            moves.insert(0, op);
            op = ir.defining_op(ir.operand(op, 0))?;
        }
        EXTENSIONS.contains(&ir.kind(op)).then(|| Self {
            extension: op,
            moves,
            varies: varying_dims(ir, value),
        })
    }

    fn element(&self, ir: &Ir) -> Type {
        ir.ty(ir.operand(self.extension, 0)).element()
    }

    fn fits(&self, ir: &Ir, kind: DotKind) -> bool {
        let element = self.element(ir);
        match kind {
            DotKind::BF16 => element == Type::float(FloatKind::BF16),
            _ => element == Type::int(8) || element == Type::int(kind.bits()),
        }
    }

    /// Whether it has the wrong sign for operand `side` of `kind`. One that is widened to fit has not.
    fn needs_flip(&self, ir: &Ir, kind: DotKind, side: usize) -> bool {
        self.element(ir).bits() == Some(kind.bits())
            && ir.is::<arith::ExtUI>(self.extension) == kind.is_signed(side)
    }

    /// The factor in the product's shape, with elements as wide as those of `kind`.
    fn narrow(&self, rw: &mut Rewriter, kind: DotKind) -> Value {
        let mut value = rw.operand(self.extension, 0);
        if kind != DotKind::BF16 {
            value = emit::convert(rw, rw.kind(self.extension), value, Type::int(kind.bits()));
        }
        for &op in &self.moves {
            let mut new = NewOp::like(rw, op);
            new.operands[0] = value;
            new.result_types[0] = new.result_types[0].with_element(rw.ty(value).element());
            let moved = rw.create(new);
            value = rw.result(moved, 0);
        }
        value
    }
}

fn varying_dims(ir: &Ir, value: Value) -> Vec<bool> {
    let shape = ir.ty(value).shape();
    match ir.defining_op(value) {
        Some(op) if EXTENSIONS.contains(&ir.kind(op)) => varying_dims(ir, ir.operand(op, 0)),
        Some(op) if ir.is::<vector::Broadcast>(op) => {
            let own = varying_dims(ir, ir.operand(op, 0));
            [vec![false; shape.len() - own.len()], own].concat()
        }
        Some(op) if ir.is::<vector::Transpose>(op) => {
            let own = varying_dims(ir, ir.operand(op, 0));
            build::order_of(ir, vector::Transpose(op)).into_iter().map(|dim| own[dim]).collect()
        }
        _ => shape.iter().map(|&extent| extent > 1).collect(),
    }
}

/// One way to compute the products.
struct Instruction {
    kind: DotKind,
    /// In the order of its operands.
    factors: [Factor; 2],
    /// The operand that gets the other sign.
    flipped: Option<usize>,
}

impl Instruction {
    /// `lane` is the dimension along which the totals are likely to fill a register.
    fn best(ir: &Ir, factors: [Factor; 2], lane: Option<usize>, has: Instructions) -> Option<Self> {
        let ways = |kinds: Vec<DotKind>| {
            let swapped = [factors[1].clone(), factors[0].clone()];
            let orders = [factors.clone(), swapped];
            let all = kinds.into_iter().flat_map(move |kind| orders.clone().map(|two| (kind, two)));
            all.filter_map(|(kind, factors)| Self::of(ir, kind, factors))
        };
        let offered = [
            (DotKind::S8S8, has.signed_byte_dot),
            (DotKind::U8U8, has.unsigned_byte_dot),
            (DotKind::U8S8, has.mixed_byte_dot),
            (DotKind::BF16, has.bf16_dot),
        ];
        let present = offered.into_iter().filter_map(|(kind, is_there)| is_there.then_some(kind));
        // The correction for a flip is a few whole registers if the other factor fills them.
        let cost = |way: &Self| {
            way.flipped.map(|side| lane.is_some_and(|lane| !way.factors[1 - side].varies[lane]))
        };
        let direct = ways(present.collect()).min_by_key(cost);
        if direct.is_some() || !has.short_dot {
            return direct;
        }
        // The code generator takes bytes of any sign as two pairs of 16-bit integers.
        ways(vec![DotKind::S8S8, DotKind::U8U8, DotKind::U8S8, DotKind::S16]).min_by_key(cost)
    }

    fn of(ir: &Ir, kind: DotKind, factors: [Factor; 2]) -> Option<Self> {
        let mut flips = (0..2).filter(|&side| factors[side].needs_flip(ir, kind, side));
        let flipped = flips.next();
        let suits = flips.next().is_none() && factors.iter().all(|factor| factor.fits(ir, kind));
        suits.then_some(Self { kind, factors, flipped })
    }
}

struct Plan {
    sum: vector::MultiDimReduction,
    product: Op,
    instruction: Instruction,
    /// The dimension of the sum whose neighbours share a word.
    depth: usize,
    /// The box of terms that count, unless all do.
    mask: Option<Vec<Mixed>>,
}

impl Plan {
    fn of(ir: &Ir, sum: vector::MultiDimReduction, has: Instructions) -> Option<Self> {
        let (mut terms, ty) = (sum.source(ir), ir.ty(sum.source(ir)));
        let (shape, element) = (ty.shape(), ty.element());
        if sum.kind(ir) != CombiningKind::Add || ![Type::int(32), Type::f32()].contains(&element) {
            return None;
        }
        let mut mask = None;
        if let Some(select) = ir.defined_by::<arith::Select>(terms) {
            let is_neutral =
                constant_uniform(ir, ir.operand(select.0, 2)) == Some(Attr::number(-0.0, element));
            let sizes = masks::sizes(ir, select.condition(ir)).filter(|_| is_neutral)?;
            mask = (!masks::is_full(&sizes, shape)).then_some(sizes);
            terms = ir.operand(select.0, 1);
        }
        let multiplies = |&op: &Op| build::combining_kind(ir, op) == Some(CombiningKind::Mul);
        let product = ir.defining_op(terms).filter(multiplies)?;
        // Every user of a product must see the same bits.
        ir.only_use(terms)?;
        let [a, b] = [0, 1].map(|side| Factor::of(ir, ir.operand(product, side)));

        let is_summed = |dim: &usize| sum.reduction_dims(ir).contains(&(*dim as i64));
        let lane = (0..shape.len()).rfind(|dim| !is_summed(dim) && shape[*dim] > 1);
        let instruction = Instruction::best(ir, [a?, b?], lane, has)?;
        let has_whole_words = |&dim: &usize| {
            let is_unmasked =
                |sizes: &Vec<Mixed>| masks::is_full(&sizes[dim..=dim], &shape[dim..=dim]);
            shape[dim] % i64::from(instruction.kind.elements_per_word()) == 0
                && mask.as_ref().is_none_or(is_unmasked)
        };
        let depth = (0..shape.len()).filter(is_summed).rfind(has_whole_words)?;
        Some(Self { sum, product, instruction, depth, mask })
    }

    fn apply(&self, rw: &mut Rewriter) {
        let Instruction { kind, factors, flipped } = &self.instruction;
        rw.loc = rw.loc(self.product);
        let mut words = factors.each_ref().map(|factor| self.words(rw, factor));
        let Some(side) = *flipped else {
            let terms = self.dot(rw, words);
            let total = self.add_up(rw, terms, self.sum.acc(rw));
            return rw.replace_op(self.sum.0, &[total]);
        };
        let other = words[1 - side];
        let top_bits = top_bits(rw, *kind, rw.ty(other));
        words[side] = emit::arithmetic(rw, arith::XOrI::KIND, &[words[side], top_bits]);
        let mut terms = self.dot(rw, words);

        // What several totals have in common is computed once for them all.
        let shared = self.without_repeats(rw, other, &factors[1 - side]);
        let excess = self.excess(rw, shared, side);
        if shared == other {
            terms = emit::arithmetic(rw, arith::SubI::KIND, &[terms, excess]);
        }
        let mut total = self.add_up(rw, terms, self.sum.acc(rw));
        if shared != other {
            let kept = self.kept_dims(rw).into_iter();
            let zero = emit::zero(rw, build::pick_dims(rw.ty(excess), kept));
            let excess = self.add_up(rw, excess, zero);
            let excess = build::broadcast(rw, excess, rw.ty(total));
            total = emit::arithmetic(rw, arith::SubI::KIND, &[total, excess]);
        }
        rw.replace_op(self.sum.0, &[total]);
    }

    fn kept_dims(&self, ir: &Ir) -> Vec<usize> {
        let (rank, summed) = (ir.ty(self.sum.source(ir)).rank(), self.sum.reduction_dims(ir));
        (0..rank).filter(|&dim| !summed.contains(&(dim as i64))).collect()
    }

    /// The factor in the product's shape, but with words along the depth.
    fn words(&self, rw: &mut Rewriter, factor: &Factor) -> Value {
        let (kind, narrow) = (self.instruction.kind, factor.narrow(rw, self.instruction.kind));
        let others = (0..rw.ty(narrow).rank()).filter(|&dim| dim != self.depth);
        let order: Vec<_> = others.chain([self.depth]).collect();
        let rows = build::transpose(rw, narrow, &order);
        let mut shape = rw.ty(rows).shape().to_vec();
        shape[order.len() - 1] /= i64::from(kind.elements_per_word());
        let words =
            vector::BitCast::build(rw, Type::vector(&shape, Type::int(32)), rows).result(rw);
        build::transpose(rw, words, &build::inverse(&order))
    }

    fn dot(&self, rw: &mut Rewriter, [a, b]: [Value; 2]) -> Value {
        let kind = self.instruction.kind;
        let ty = rw.ty(a).with_element(kind.sum_type());
        Dot::build(rw, ty, a, b, kind).result(rw)
    }

    /// The words of `factor` for one of all the totals that get the same ones.
    fn without_repeats(&self, rw: &mut Rewriter, words: Value, factor: &Factor) -> Value {
        let repeats = |&dim: &usize| !factor.varies[dim] && self.mask.is_none();
        let dims = self.kept_dims(rw).into_iter().filter(repeats);
        dims.fold(words, |words, dim| build::extract_range(rw, words, dim, 0, 1))
    }

    /// What the flip of operand `side` adds to its dot products with `other`.
    fn excess(&self, rw: &mut Rewriter, other: Value, side: usize) -> Value {
        let mut words = [other; 2];
        words[side] = top_bits(rw, self.instruction.kind, rw.ty(other));
        self.dot(rw, words)
    }

    fn add_up(&self, rw: &mut Rewriter, mut terms: Value, start: Value) -> Value {
        let (ty, dims) = (rw.ty(terms), self.sum.reduction_dims(rw));
        if let Some(mask) =
            self.mask.as_ref().and_then(|sizes| masks::create(rw, sizes, ty.shape()))
        {
            let nothing = rearrange::neutral(rw, CombiningKind::Add, ty);
            terms = rearrange::select(rw, mask, terms, nothing);
        }
        vector::MultiDimReduction::build(rw, rw.ty(start), terms, start, CombiningKind::Add, dims)
            .dest(rw)
    }
}

/// Words in which only the top bit of each element is set.
fn top_bits(rw: &mut Rewriter, kind: DotKind, ty: Type) -> Value {
    let bits = (1..=kind.elements_per_word()).map(|count| 1 << (count * kind.bits() - 1)).sum();
    emit::constant(rw, Attr::splat(Attr::from_bits(bits, ty.element()), ty))
}
