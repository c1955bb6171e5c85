//! Evaluates expressions whose operands are known while building. This is how a model's shape
//! computations turn into sizes. `None` means that ops must compute the value at run time.

use super::{Builder, scalars};
use crate::values::{DType, Data, Expr, Kind, Number, Operation, Size, Symbol, Tensor};
use rustc_hash::FxHashMap;
use tilewright_ir::dialects::arith::{self, CmpIPredicate};
use tilewright_ir::{Ir, Rewriter};
use tilewright_transforms::{emit, simplify};

impl Builder {
    pub(crate) fn evaluate_scalar(&mut self, scalar: &Expr) -> Option<Number> {
        self.evaluate(std::slice::from_ref(scalar), &[], &[])?.pop()
    }

    /// The values of `results` at one point of their loops.
    pub(crate) fn evaluate(
        &mut self,
        results: &[Expr],
        point: &[i64],
        running: &[Number],
    ) -> Option<Vec<Number>> {
        let mut values = FxHashMap::<usize, Number>::default();
        for expr in Expr::postorder(results) {
            let operands: Vec<_> =
                expr.operands().iter().map(|it| values[&it.id()].clone()).collect();
            let value = match expr.kind() {
                Kind::Number(number) => number.clone(),
                &Kind::Loop { position, .. } => (*point.get(position)?).into(),
                &Kind::Argument(position) => running.get(position)?.clone(),
                Kind::Read(tensor) => element(tensor, &operands)?,
                &Kind::Apply(operation) => self.applied(expr, operation, &operands)?,
                Kind::Invalid(_) => return None,
            };
            values.insert(expr.id(), value);
        }
        Some(results.iter().map(|result| values[&result.id()].clone()).collect())
    }

    fn applied(
        &mut self,
        expr: &Expr,
        operation: Operation,
        operands: &[Number],
    ) -> Option<Number> {
        if operands.iter().all(|operand| operand.as_float().is_some()) {
            return self.of_constants(expr, operation, operands);
        }
        // Sizes are taken to fit the types that models hold shapes in.
        let holds_sizes =
            |it: &Expr| matches!(it.dtype(), DType::Index | DType::I64 | DType::I32 | DType::Bool);
        if !holds_sizes(expr) || !expr.operands().iter().all(holds_sizes) {
            return None;
        }
        let sizes: Vec<_> =
            operands.iter().map(|it| it.as_size().cloned()).collect::<Option<_>>()?;
        let size = match operation {
            Operation::CompareInts(predicate) => self.compared(predicate, &sizes[0], &sizes[1])?,
            Operation::Plain(kind) if expr.dtype() == DType::Bool && sizes.len() == 2 => {
                self.of_conditions(kind.name, &sizes[0], &sizes[1])?
            }
            Operation::Plain(kind) => self.of_sizes(kind.name, &sizes)?,
            _ => return None,
        };
        let is_too_complex = size.symbols().any(|symbol| symbol == Symbol::TOO_COMPLEX);
        (!is_too_complex).then(|| Number::Int(size).fitted(expr.dtype()))
    }

    /// By the compiler's own folder, on an op that is in no block.
    fn of_constants(
        &mut self,
        expr: &Expr,
        operation: Operation,
        operands: &[Number],
    ) -> Option<Number> {
        let typed = operands.iter().zip(expr.operands());
        let attrs: Vec<_> =
            typed.map(|(number, of)| number.attr(of.dtype())).collect::<Option<_>>()?;
        let rw = &mut Rewriter::new(&mut self.scratch);
        let values: Vec<_> = attrs.iter().map(|&attr| emit::constant(rw, attr)).collect();
        let result = scalars::apply(rw, operation, &values, expr.dtype().ir_type());
        let op = rw.defining_op(result)?;
        let folded = if rw.is::<arith::Constant>(op) {
            Some(attrs[0])
        } else {
            simplify::fold_scalar(rw, op, &attrs)
        };
        /// The scratch IR is dropped when it has this many ops, since slots are never reused.
        const MAX_SCRATCH_OPS: usize = 4096;
        if self.scratch.op_count() > MAX_SCRATCH_OPS {
            self.scratch = Ir::new();
        }
        Number::of_attr(folded?, expr.dtype())
    }

    fn compared(&mut self, predicate: CmpIPredicate, a: &Size, b: &Size) -> Option<Size> {
        let one = Size::from(1);
        Some(match predicate {
            CmpIPredicate::Eq => self.size_equal(a, b),
            CmpIPredicate::Ne => one - self.size_equal(a, b),
            CmpIPredicate::Slt => self.size_less(a, b),
            CmpIPredicate::Sgt => self.size_less(b, a),
            CmpIPredicate::Sle => one - self.size_less(b, a),
            CmpIPredicate::Sge => one - self.size_less(a, b),
            _ => return None,
        })
    }

    fn of_conditions(&mut self, name: &str, a: &Size, b: &Size) -> Option<Size> {
        Some(match name {
            "arith.andi" | "arith.minui" => self.size_min(a, b),
            "arith.ori" | "arith.maxui" => self.size_max(a, b),
            "arith.xori" => self.size_max(a, b) - self.size_min(a, b),
            _ => return None,
        })
    }

    fn of_sizes(&mut self, name: &str, x: &[Size]) -> Option<Size> {
        let are_natural = x.iter().all(|size| self.is_at_most(0, size));
        Some(match (name, x) {
            ("arith.index_cast" | "arith.extsi" | "arith.extui" | "arith.trunci", [a]) => a.clone(),
            ("arith.addi", [a, b]) => a + b,
            ("arith.subi", [a, b]) => a - b,
            ("arith.muli", [a, b]) => a * b,
            ("arith.minsi", [a, b]) => self.size_min(a, b),
            ("arith.maxsi", [a, b]) => self.size_max(a, b),
            ("arith.floordivsi", [a, b]) => self.size_div(a, b),
            ("arith.divsi", [a, b]) if are_natural => self.size_div(a, b),
            ("arith.divsi", [a, b]) if self.is_at_most(0, b) => {
                let is_negative = self.size_less(a, 0);
                let quotient = a.divided_by(b);
                quotient.unwrap_or_else(|| self.size_div(a + is_negative * (b - 1), b))
            }
            ("arith.remsi", [a, b]) => a - self.of_sizes("arith.divsi", x)? * b,
            ("arith.select", [condition, yes, no]) => condition * (yes - no) + no,
            _ => return None,
        })
    }
}

fn element(tensor: &Tensor, index: &[Number]) -> Option<Number> {
    let Data::Known(numbers) = &tensor.data else { return None };
    let mut position = 0;
    for (index, size) in index.iter().zip(tensor.shape()) {
        let size = size.as_const()?;
        position = position * size + index.as_int().filter(|index| (0..size).contains(index))?;
    }
    Some(numbers[position as usize].clone())
}
