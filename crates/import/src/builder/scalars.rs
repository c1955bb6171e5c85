//! Emits expressions as scalar ops.
//!
//! What a body takes from outside is built first, by [`Builder::body`], so that it stands before
//! the op that holds the body.

use super::Builder;
use crate::error::{Error, Result};
use crate::values::{Expr, Kind, Number, Operation};
use rustc_hash::FxHashMap;
use tilewright_ir::dialects::arith::{self, FastMath};
use tilewright_ir::dialects::tensor;
use tilewright_ir::{Rewriter, Type, Value};

/// Expressions that are ready to be emitted within a region.
pub struct Body {
    results: Vec<Expr>,
    /// By the id of each expression: its value, and for a read, the tensor.
    values: FxHashMap<usize, Value>,
    tensors: FxHashMap<usize, Value>,
}

impl Builder {
    /// `results` may use this many loop indices and arguments.
    pub(crate) fn body(
        &mut self,
        results: &[Expr],
        loops: usize,
        arguments: usize,
    ) -> Result<Body> {
        let (mut values, mut tensors) = (FxHashMap::default(), FxHashMap::default());
        for expr in Expr::postorder(results) {
            match expr.kind() {
                Kind::Invalid(reason) => return Err(Error(reason.clone())),
                Kind::Number(number) => _ = values.insert(expr.id(), self.leaf(expr, number)),
                Kind::Read(tensor) => _ = tensors.insert(expr.id(), self.value(tensor)),
                &Kind::Loop { position, .. } => {
                    ensure!(position < loops, "an index has left its loop")
                }
                &Kind::Argument(at) => ensure!(at < arguments, "a running value has left its loop"),
                Kind::Apply(_) => {}
            }
        }
        Ok(Body { results: results.to_vec(), values, tensors })
    }

    fn leaf(&mut self, expr: &Expr, number: &Number) -> Value {
        match number.attr(expr.dtype()) {
            Some(attr) => self.constant_value(attr),
            None => self.size_value(number.as_size().expect("what is no constant is a size")),
        }
    }

    /// An expression without loops, computed here.
    pub fn scalar_value(&mut self, scalar: &Expr) -> Result<Value> {
        let body = self.body(std::slice::from_ref(scalar), 0, 0)?;
        Ok(body.emit(&mut self.rewriter(), &[], &[])[0])
    }
}

impl Body {
    pub fn tensor_of(&self, read: &Expr) -> Value {
        self.tensors[&read.id()]
    }

    /// Says that `expr` needs no op, since it is `value`.
    pub fn bind(&mut self, expr: &Expr, value: Value) {
        self.values.insert(expr.id(), value);
    }

    pub fn emit(mut self, rw: &mut Rewriter, indices: &[Value], arguments: &[Value]) -> Vec<Value> {
        for expr in Expr::postorder(&self.results) {
            if self.values.contains_key(&expr.id()) {
                continue;
            }
            let operands: Vec<_> = expr.operands().iter().map(|it| self.values[&it.id()]).collect();
            let ty = expr.dtype().ir_type();
            let value = match *expr.kind() {
                Kind::Loop { position, .. } => indices[position],
                Kind::Argument(position) => arguments[position],
                Kind::Read(_) => {
                    tensor::Extract::build(rw, ty, self.tensor_of(expr), &operands).result(rw)
                }
                Kind::Apply(operation) => apply(rw, operation, &operands, ty),
                Kind::Number(_) | Kind::Invalid(_) => {
                    unreachable!("`Builder::body` has seen to these")
                }
            };
            self.values.insert(expr.id(), value);
        }
        self.results.iter().map(|result| self.values[&result.id()]).collect()
    }
}

pub(super) fn apply(rw: &mut Rewriter, operation: Operation, x: &[Value], ty: Type) -> Value {
    match operation {
        // A change of signedness alone is no op.
        Operation::Plain(kind) if kind == arith::Bitcast::KIND && rw.ty(x[0]) == ty => x[0],
        Operation::Plain(kind) => {
            let op = rw.create_simple(kind, x, &[ty]);
            rw.result(op, 0)
        }
        Operation::CompareInts(predicate) => {
            arith::CmpI::build(rw, ty, x[0], x[1], predicate).result(rw)
        }
        Operation::CompareFloats(predicate) => {
            arith::CmpF::build(rw, ty, x[0], x[1], predicate).result(rw)
        }
        Operation::DivideByReciprocal => {
            let quotient = arith::DivF::build(rw, ty, x[0], x[1]);
            quotient.set_fastmath(rw, FastMath::ARCP);
            quotient.result(rw)
        }
    }
}
