//! Turns values and extents into sums. What is not linear in earlier values becomes an atom, with
//! a fact that mentions only earlier atoms.

use super::{Bounds, Sum};
use tilewright_ir::affine::{BinaryOp, ExprKind};
use tilewright_ir::dialects::{gpu, linalg, memref, scf, tensor, vector};
use tilewright_ir::interfaces::{self, Loop, Slice, Structured};
use tilewright_ir::{AffineExpr, DYNAMIC, Mixed, Op, Value, ValueDef, match_op, wrap_int};

/// How far back a chain of definitions is followed.
const MAX_NESTING: usize = 200;

#[derive(Clone, PartialEq)]
pub(super) enum Fact {
    None,
    /// Inclusive. The value is `lower` plus a multiple of `step`.
    Between {
        lower: Option<Sum>,
        upper: Option<Sum>,
        step: i64,
    },
    OneOf {
        cases: Vec<Sum>,
        is_min: bool,
    },
    /// Rounded down. The divisor is positive.
    Quotient {
        dividend: Sum,
        divisor: i64,
    },
}

impl Bounds<'_> {
    pub(super) fn atom(&mut self, fact: Fact) -> Sum {
        // These facts define their atom, so equal ones are the same number.
        let defines = matches!(fact, Fact::OneOf { .. } | Fact::Quotient { .. });
        let recent = self.atoms.iter().enumerate().rev().take(if defines { 64 } else { 0 });
        if let Some((same, _)) = { recent }.find(|(_, atom)| **atom == fact) {
            return Sum::of_atom(same);
        }
        self.atoms.push(fact);
        Sum::of_atom(self.atoms.len() - 1)
    }

    fn between(&mut self, lower: Option<Sum>, upper: Option<Sum>) -> Sum {
        self.atom(Fact::Between { lower, upper, step: 1 })
    }

    fn remembered(
        &mut self,
        key: (Value, Option<usize>),
        expand: impl FnOnce(&mut Self) -> Option<Sum>,
    ) -> Sum {
        if let Some(sum) = self.known.get(&key) {
            return sum.clone();
        }
        self.nesting += 1;
        let sum = (self.nesting < MAX_NESTING).then(|| expand(self)).flatten();
        self.nesting -= 1;
        let sum = sum.unwrap_or_else(|| self.between(key.1.map(|_| 0.into()), None));
        self.known.insert(key, sum.clone());
        sum
    }

    /// An index, or an integer read as signed.
    pub fn of(&mut self, index: impl Into<Mixed>) -> Sum {
        match index.into() {
            Mixed::Const(constant) => constant.into(),
            Mixed::Value(value) => self.remembered((value, None), |bounds| bounds.expand(value)),
        }
    }

    pub fn of_dim(&mut self, shaped: Value, dim: usize) -> Sum {
        match self.ir.ty(shaped).shape().get(dim) {
            Some(&extent) if extent != DYNAMIC => extent.into(),
            _ => self.remembered((shaped, Some(dim)), |bounds| bounds.expand_dim(shaped, dim)),
        }
    }

    pub(super) fn expand_expr(
        &mut self,
        expr: AffineExpr,
        dims: &[Sum],
        symbols: &[Sum],
    ) -> Option<Sum> {
        match *expr.kind() {
            ExprKind::Dim(position) => dims.get(position).cloned(),
            ExprKind::Symbol(position) => symbols.get(position).cloned(),
            ExprKind::Const(constant) => Some(constant.into()),
            ExprKind::Binary(op, a, b) => {
                let (a, b) = (self.of_expr(a, dims, symbols), self.of_expr(b, dims, symbols));
                self.combine(op, &a, &b)
            }
        }
    }

    fn combine(&mut self, op: BinaryOp, a: &Sum, b: &Sum) -> Option<Sum> {
        if let (Some(a), Some(b)) = (a.as_const(), b.as_const()) {
            return op.apply(a, b).map(Sum::from);
        }
        let divisor = b.as_const().filter(|&divisor| divisor > 0);
        match (op, divisor) {
            (BinaryOp::Add, _) => a.plus(b),
            (BinaryOp::Mul, _) => a.times(b).or_else(|| self.product_of_naturals(a, b)),
            (BinaryOp::FloorDiv, Some(divisor)) => {
                Some(self.atom(Fact::Quotient { dividend: a.clone(), divisor }))
            }
            (BinaryOp::CeilDiv, Some(divisor)) => {
                self.combine(BinaryOp::FloorDiv, &a.plus(&(divisor - 1).into())?, b)
            }
            (BinaryOp::Mod, Some(divisor)) => {
                a.minus(&self.combine(BinaryOp::FloorDiv, a, b)?.scaled(divisor)?)
            }
            _ => None,
        }
    }

    /// Equal factors give the same atom, in either order.
    fn product_of_naturals(&mut self, a: &Sum, b: &Sum) -> Option<Sum> {
        let factors = (a.min(b).clone(), a.max(b).clone());
        if let Some(product) = self.products.get(&factors) {
            return Some(product.clone());
        }
        let least = |sum| self.lower(sum).filter(|&least| least >= 0);
        let lower = least(a)?.checked_mul(least(b)?)?;
        let upper = match self.upper(a).zip(self.upper(b)) {
            Some((a, b)) => Some(a.checked_mul(b)?.into()),
            None => None,
        };
        let product = self.between(Some(lower.into()), upper);
        self.products.insert(factors, product.clone());
        Some(product)
    }

    fn one_of(&mut self, mut cases: Vec<Sum>, is_min: bool) -> Option<Sum> {
        if cases.len() == 1 { cases.pop() } else { Some(self.atom(Fact::OneOf { cases, is_min })) }
    }

    fn expand(&mut self, value: Value) -> Option<Sum> {
        let ir = self.ir;
        let bits = ir.ty(value).bits()?;
        if let Some(constant) = interfaces::constant_int(ir, value) {
            return Some(wrap_int(constant, bits).into());
        }
        if let Some((size, counts)) = gpu::Launch::size_behind(ir, value) {
            let size = self.of(size);
            return Some(if counts {
                self.between(Some(0.into()), size.minus(&1.into()))
            } else {
                size
            });
        }
        let sum = match ir.defining_op(value) {
            Some(op) => self.expand_op(op),
            None => self.induction_variable(value),
        };
        if bits >= 64 {
            return sum;
        }
        // A narrow integer follows the arithmetic only while that cannot wrap around.
        let (least, most) = (Sum::from(-1 << (bits - 1)), Sum::from((1 << (bits - 1)) - 1));
        let exact = sum.filter(|sum| self.proves_le(&least, sum) && self.proves_le(sum, &most));
        exact.or_else(|| Some(self.between(Some(least), Some(most))))
    }

    fn expand_op(&mut self, op: Op) -> Option<Sum> {
        let (ir, operands) = (self.ir, self.ir.operands(op));
        let name = ir.name(op);
        match name {
            "affine.apply" | "affine.min" | "affine.max" => {
                let cases = self.of_map(ir.attr(op, "map")?.as_map()?, operands);
                return self.one_of(cases, name == "affine.min");
            }
            "tensor.dim" | "memref.dim" => {
                let dim =
                    interfaces::constant_int(ir, operands[1]).and_then(|dim| dim.try_into().ok());
                return Some(match dim {
                    Some(dim) => self.of_dim(operands[0], dim),
                    None => self.between(Some(0.into()), None),
                });
            }
            "linalg.index" => {
                let sources = Structured::of(ir, ir.parent_op(op)?)?.extent_sources(ir);
                let (shaped, dim) = *sources.get(linalg::Index(op).dim(ir) as usize)?;
                let last = self.of_dim(shaped, dim).minus(&1.into());
                return Some(self.between(Some(0.into()), last));
            }
            _ if operands.iter().any(|&operand| !ir.ty(operand).is_int_or_index()) => return None,
            _ => {}
        }
        let x: Vec<_> = operands.iter().map(|&operand| self.of(operand)).collect();
        let natural = |sum: &Sum| self.proves_le(&0.into(), sum);
        match name {
            "arith.addi" | "index.add" => x[0].plus(&x[1]),
            "arith.subi" | "index.sub" => x[0].minus(&x[1]),
            "arith.muli" | "index.mul" => self.combine(BinaryOp::Mul, &x[0], &x[1]),
            "arith.minsi" | "index.mins" => self.one_of(x, true),
            "arith.maxsi" | "index.maxs" => self.one_of(x, false),
            "arith.floordivsi" => self.combine(BinaryOp::FloorDiv, &x[0], &x[1]),
            "arith.ceildivsi" => self.combine(BinaryOp::CeilDiv, &x[0], &x[1]),
            "arith.index_cast" | "arith.extsi" | "arith.trunci" | "index.casts" => {
                Some(x[0].clone())
            }
            "arith.andi" if natural(&x[1]) => {
                Some(self.between(Some(0.into()), Some(x[1].clone())))
            }
            _ if !x.iter().all(natural) => None,
            "arith.index_castui" | "arith.extui" | "index.castu" => Some(x[0].clone()),
            "arith.minui" => self.one_of(x, true),
            "arith.divsi" | "arith.divui" => self.combine(BinaryOp::FloorDiv, &x[0], &x[1]),
            "arith.ceildivui" => self.combine(BinaryOp::CeilDiv, &x[0], &x[1]),
            "arith.remsi" | "arith.remui" => self.combine(BinaryOp::Mod, &x[0], &x[1]),
            _ => None,
        }
    }

    fn induction_variable(&mut self, value: Value) -> Option<Sum> {
        let (looped, position) = Loop::of_induction_variable(self.ir, value)?;
        if self.ir.view::<scf::For>(looped.0).is_some_and(|looped| looped.unsigned_cmp(self.ir)) {
            return None;
        }
        let [lower, upper, step] = looped.ranges(self.ir)?[position].map(|bound| self.of(bound));
        let step = step.as_const().filter(|&step| step > 0).unwrap_or(1);
        let length = upper.minus(&lower)?;
        // With one remainder for the length, the last iteration's distance to the end is known.
        let gap = match self.residues(&length, step, &mut { super::BUDGET }) {
            Some(rests) => rests.iter().map(|&rest| if rest == 0 { step } else { rest }).min()?,
            None => 1,
        };
        let last = upper.minus(&gap.into());
        Some(self.atom(Fact::Between { lower: Some(lower), upper: last, step }))
    }

    fn expand_dim(&mut self, shaped: Value, dim: usize) -> Option<Sum> {
        let ir = self.ir;
        let op = match ir.def(shaped) {
            ValueDef::Result(op, _) => op,
            ValueDef::Argument(block, _) => {
                let looped = Loop::of(ir, ir.block_owner(block)?)?;
                let position = looped.carried(ir).iter().position(|&carried| carried == shaped)?;
                return self.carried_dim(looped, position, dim);
            }
        };
        let (shape, operands) = (ir.ty(shaped).shape(), ir.operands(op));
        if let Some(init) = interfaces::tied_init(ir, shaped) {
            return Some(self.of_dim(operands[init], dim));
        }
        if let Some(slice) = Slice::of(ir, op) {
            return Some(self.of(*slice.kept_sizes(ir).get(dim)?));
        }
        let mut listed = |statics, values| Some(self.of(*Mixed::join(statics, values).get(dim)?));
        match_op!(ir, op, {
            tensor::Empty(_) => listed(shape, operands),
            tensor::Generate(_) => listed(shape, operands),
            tensor::Splat(_) => listed(shape, &operands[1..]),
            memref::Alloc(_) => listed(shape, operands),
            memref::Alloca(_) => listed(shape, operands),
            memref::View(view) => listed(shape, view.sizes(ir)),
            memref::ReinterpretCast(cast) => listed(cast.static_sizes(ir), cast.sizes(ir)),
            tensor::ExpandShape(expand) => listed(expand.static_output_shape(ir), expand.output_shape(ir)),
            memref::ExpandShape(expand) => listed(expand.static_output_shape(ir), expand.output_shape(ir)),
            tensor::CollapseShape(collapse) => self.product(operands[0], collapse.reassociation(ir).get(dim)?),
            memref::CollapseShape(collapse) => self.product(operands[0], collapse.reassociation(ir).get(dim)?),
            tensor::Pad(pad) => {
                let low = listed(pad.static_low(ir), pad.low(ir))?;
                let high = listed(pad.static_high(ir), pad.high(ir))?;
                self.of_dim(operands[0], dim).plus(&low)?.plus(&high)
            },
            tensor::Concat(concat) => {
                let summed = if concat.dim(ir) == dim as i64 { operands } else { &operands[..1] };
                summed.iter().try_fold(Sum::from(0), |sum, &input| sum.plus(&self.of_dim(input, dim)))
            },
            memref::DistinctObjects(_) => {
                Some(self.of_dim(operands[ir.results(op).iter().position(|&result| result == shaped)?], dim))
            },
            vector::Mask(_) => Some(self.of_dim(*ir.yielded(ir.body(op)).first()?, dim)),
            scf::For(_) => {
                self.carried_dim(Loop(op), ir.results(op).iter().position(|&result| result == shaped)?, dim)
            },
            _ => match ir.name(op) {
                "bufferization.alloc_tensor" if ir.operand_group(op, 1).is_empty() => listed(shape, operands),
                "tensor.cast" | "memref.cast" | "memref.assume_alignment" | "bufferization.to_tensor"
                | "bufferization.to_buffer" | "bufferization.alloc_tensor" => Some(self.of_dim(operands[0], dim)),
                _ => None,
            }
        })
    }

    fn product(&mut self, shaped: Value, dims: &[usize]) -> Option<Sum> {
        dims.iter().try_fold(Sum::from(1), |product, &dim| {
            let extent = self.of_dim(shaped, dim);
            self.combine(BinaryOp::Mul, &product, &extent)
        })
    }

    /// The extent of what a loop carries is that of its first value, if each iteration only
    /// updates it.
    fn carried_dim(&mut self, looped: Loop, position: usize, dim: usize) -> Option<Sum> {
        let ir = self.ir;
        let keeps = ir.is::<scf::Forall>(looped.0) || self.is_update(looped, position);
        keeps.then(|| self.of_dim(looped.inits(ir)[position], dim))
    }

    fn is_update(&self, looped: Loop, position: usize) -> bool {
        let ir = self.ir;
        if !ir.is::<scf::For>(looped.0) {
            return false;
        }
        let earlier = |&value: &Value| {
            let ValueDef::Result(op, number) = ir.def(value) else { return None };
            match Loop::of(ir, op).filter(|_| ir.is::<scf::For>(op)) {
                Some(inner) => {
                    self.is_update(inner, number as usize).then(|| inner.inits(ir)[number as usize])
                }
                None => Some(ir.operand(op, interfaces::tied_init(ir, value)?)),
            }
        };
        let yielded = ir.yielded(looped.body(ir))[position];
        std::iter::successors(Some(yielded), earlier)
            .any(|value| value == looped.carried(ir)[position])
    }
}
