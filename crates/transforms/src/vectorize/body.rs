//! The scalar body of a structured op, on vectors. What is the same in all lanes stays a scalar.

use tilewright_ir::affine::{BinaryOp, ExprKind};
use tilewright_ir::dialects::{affine, arith, index, linalg, tensor, vector};
use tilewright_ir::interfaces::{Structured, constant_attr, is_speculatable};
use tilewright_ir::{AffineExpr, Attr, Ir, Mapping, Op, Rewriter, Trait, Type, Value};

use super::{Options, Space, VERB, lookup};
use crate::emit;
use crate::refusal::{Refusable, refuse};
use crate::vector::build;

/// Checks that every op of the body has a form on vectors.
pub(super) fn check(ir: &Ir, target: Structured, options: &Options) -> Refusable {
    for op in ir.ops(target.body(ir)).filter(|&op| !ir.is::<linalg::Yield>(op)) {
        let fix = if let Some(extract) = ir.view::<tensor::Extract>(op) {
            if extract.indices(ir).len() == 1 || options.nd_extract {
                continue;
            }
            "set `vectorize_nd_extract`"
        } else {
            let values = ir.operands(op).iter().chain(ir.results(op));
            let is_known = ir.has_trait(op, Trait::Elementwise)
                || ir.is::<linalg::Index>(op)
                || ir.is::<affine::Apply>(op)
                || ir
                    .results(op)
                    .first()
                    .is_some_and(|&result| constant_attr(ir, result).is_some());
            if is_known
                && values.into_iter().all(|&value| ir.ty(value).is_scalar())
                && ir.kind(op).dialect() != index::Add::KIND.dialect()
            {
                continue;
            }
            "write the body with `arith` and `math` ops on scalars, or leave this op to plain loops"
        };
        let refusal = refuse(
            ir,
            VERB,
            target.0,
            format!("its body has a `{}` with no form on vectors", ir.name(op)),
            fix,
        );
        return refusal.map_err(|refusal| refusal.note(ir.loc(op), "this op"));
    }
    Ok(())
}

/// Rewrites the ops of a body one by one. `values` says what stands for each scalar so far.
pub(super) struct Lanes<'a> {
    pub target: Structured,
    pub space: &'a mut Space,
    pub values: Mapping,
    pub options: &'a Options,
}

impl Lanes<'_> {
    /// What stands for `scalar`, as a vector of the whole space.
    pub fn full(&self, rw: &mut Rewriter, scalar: Value) -> Value {
        build::broadcast(rw, self.values.get(scalar), self.space.shape)
    }

    pub fn rewrite(&mut self, rw: &mut Rewriter, op: Op) {
        rw.loc = rw.loc(op);
        let operands = self.values.get_all(rw.operands(op));
        let result = if let Some(index) = rw.view::<linalg::Index>(op) {
            self.loop_index(rw, index.dim(rw) as usize)
        } else if let Some(extract) = rw.view::<tensor::Extract>(op) {
            lookup::rewrite(rw, self, extract)
        } else if !operands.iter().any(|&operand| rw.ty(operand).is_vector())
            && self.may_run_unmasked(rw, op)
        {
            rw.clone_op(op, &mut self.values);
            return;
        } else if let Some(apply) = rw.view::<affine::Apply>(op) {
            let operands: Vec<Value> = rw
                .operands(op)
                .to_vec()
                .into_iter()
                .map(|operand| self.full(rw, operand))
                .collect();
            let map = apply.map(rw);
            self.expand(rw, map.results()[0], operands.split_at(map.dims()))
        } else {
            return self.elementwise(rw, op);
        };
        self.values.insert(rw.result(op, 0), result);
    }

    fn may_run_unmasked(&self, ir: &Ir, op: Op) -> bool {
        is_speculatable(ir, op)
            || self.space.extents.iter().all(|extent| extent.as_const().is_some())
    }

    fn elementwise(&mut self, rw: &mut Rewriter, op: Op) {
        let mut operands: Vec<Value> =
            rw.operands(op).to_vec().into_iter().map(|operand| self.full(rw, operand)).collect();
        if !is_speculatable(rw, op)
            && let Some(divisor) = operands.last_mut()
        {
            *divisor = self.safe_divisor(rw, *divisor);
        }
        let new = build::elementwise(rw, op, &operands, self.space.shape);
        self.values.insert_all(rw.results(op), rw.results(new));
    }

    /// The lanes beyond the data hold anything, and must not trap.
    fn safe_divisor(&mut self, rw: &mut Rewriter, divisor: Value) -> Value {
        let Some(mask) = self.space.full_mask(rw) else { return divisor };
        let one = emit::number(rw, 1.0, rw.ty(divisor));
        emit::arithmetic(rw, arith::Select::KIND, &[mask, divisor, one])
    }

    fn loop_index(&self, rw: &mut Rewriter, dim: usize) -> Value {
        let shape = self.space.shape;
        if build::is_unit(shape, dim) {
            return emit::index(rw, 0);
        }
        let ty = build::pick_dims(shape, [dim]).with_element(Type::index());
        let steps = vector::Step::build(rw, ty).result(rw);
        build::spread(rw, steps, &[dim], shape)
    }

    fn expand(
        &mut self,
        rw: &mut Rewriter,
        expr: AffineExpr,
        (dims, symbols): (&[Value], &[Value]),
    ) -> Value {
        let (op, a, b) = match *expr.kind() {
            ExprKind::Dim(at) => return dims[at],
            ExprKind::Symbol(at) => return symbols[at],
            ExprKind::Const(value) => {
                return emit::constant(
                    rw,
                    Attr::splat(Attr::index(value), self.space.shape.with_element(Type::index())),
                );
            }
            ExprKind::Binary(op, a, b) => (op, a, b),
        };
        let may_be_zero = b.as_const().is_none() && !matches!(op, BinaryOp::Add | BinaryOp::Mul);
        let (a, b) = (self.expand(rw, a, (dims, symbols)), self.expand(rw, b, (dims, symbols)));
        let b = if may_be_zero { self.safe_divisor(rw, b) } else { b };
        let kind = match op {
            BinaryOp::Add => arith::AddI::KIND,
            BinaryOp::Mul => arith::MulI::KIND,
            BinaryOp::CeilDiv => arith::CeilDivSI::KIND,
            BinaryOp::FloorDiv | BinaryOp::Mod => arith::FloorDivSI::KIND,
        };
        let result = emit::arithmetic(rw, kind, &[a, b]);
        if op != BinaryOp::Mod {
            return result;
        }
        let multiple = emit::arithmetic(rw, arith::MulI::KIND, &[result, b]);
        emit::arithmetic(rw, arith::SubI::KIND, &[a, multiple])
    }
}

/// A body that multiplies its two inputs, each perhaps converted, and folds that into its output.
pub(super) struct Product {
    pub kind: vector::CombiningKind,
    /// The conversions of each input, in order.
    conversions: [Vec<Op>; 2],
}

impl Product {
    pub fn of(ir: &Ir, target: Structured) -> Option<Self> {
        let (&[lhs, rhs, acc], 2) = (ir.arguments(target.body(ir)), target.inputs(ir).len()) else {
            return None;
        };
        let combiner = tilewright_analysis::dependence::combiner(ir, target, 0)?;
        let product =
            ir.defining_op(*ir.operands(combiner).iter().find(|&&operand| operand != acc)?)?;
        let is_and_of_bits = ir.is::<arith::AndI>(product) && ir.ty(acc).is_bool();
        (is_and_of_bits || build::combining_kind(ir, product) == Some(vector::CombiningKind::Mul))
            .then_some(())?;
        let converted_from = |mut value: Value| {
            let mut conversions = Vec::new();
            while let Some(op) = ir
                .defining_op(value)
                .filter(|&op| ir.operands(op).len() == 1 && ir.has_trait(op, Trait::Elementwise))
            {
                conversions.insert(0, op);
                value = ir.operand(op, 0);
            }
            (value, conversions)
        };
        let mut factors = [0, 1].map(|at| converted_from(ir.operand(product, at)));
        if factors[0].0 == rhs {
            factors.reverse();
        }
        let kind = build::combining_kind(ir, combiner)?;
        (factors[0].0 == lhs && factors[1].0 == rhs)
            .then(|| Self { kind, conversions: factors.map(|factor| factor.1) })
    }

    /// Whether `vector.contract` widens both inputs just as the body does.
    pub fn widens_implicitly(&self, ir: &Ir) -> bool {
        self.conversions.iter().all(
            |ops| matches!(ops[..], [op] if ir.is::<arith::ExtF>(op) || ir.is::<arith::ExtSI>(op)),
        )
    }

    /// `value`, which holds elements of input number `input`, as a factor of the product.
    pub fn factor(&self, rw: &mut Rewriter, input: usize, value: Value) -> Value {
        self.conversions[input].iter().fold(value, |value, &op| {
            let converted = build::elementwise(rw, op, &[value], rw.ty(value));
            rw.result(converted, 0)
        })
    }
}
