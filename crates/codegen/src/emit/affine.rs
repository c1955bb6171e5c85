//! Index arithmetic: `affine.apply`, `affine.min` and `affine.max`.

use super::Emitted;
use super::builder::{Reg, int};
use super::function::Function;
use tilewright_ir::affine::{BinaryOp, ExprKind};
use tilewright_ir::{AffineExpr, Op};

impl Function<'_, '_> {
    pub fn affine_op(&mut self, op: Op) -> Emitted {
        let ir = self.ir;
        let combine = match ir.name(op) {
            "affine.apply" | "affine.min" => "smin",
            "affine.max" => "smax",
            _ => return Err(self.unsupported(op)),
        };
        let map =
            ir.attr(op, "map").and_then(|map| map.as_map()).ok_or_else(|| self.unsupported(op))?;
        let operands = self.flat(ir.operands(op));
        let (dims, symbols) = operands.split_at(map.dims());
        let results: Vec<_> =
            map.results().iter().map(|&expr| self.evaluate(expr, dims, symbols)).collect();
        let result = results.into_iter().reduce(|a, b| self.b.intrinsic(combine, &[a, b]));
        self.bind(ir.result(op, 0), vec![result.ok_or_else(|| self.unsupported(op))?]);
        Ok(())
    }

    pub fn evaluate(&mut self, expr: AffineExpr, dims: &[Reg], symbols: &[Reg]) -> Reg {
        let (op, a, b) = match *expr.kind() {
            ExprKind::Dim(position) => return dims[position],
            ExprKind::Symbol(position) => return symbols[position],
            ExprKind::Const(value) => return int(value),
            ExprKind::Binary(op, a, b) => {
                (op, self.evaluate(a, dims, symbols), self.evaluate(b, dims, symbols))
            }
        };
        let shift =
            b.as_const().filter(|&b| b > 0 && b.count_ones() == 1).map(|b| int(b.ilog2().into()));
        match (op, shift) {
            (BinaryOp::Add, _) => self.b.add(a, b),
            (BinaryOp::Mul, _) => self.b.mul(a, b),
            (BinaryOp::FloorDiv, Some(shift)) => self.b.binary("ashr", a, shift),
            (BinaryOp::FloorDiv, None) => self.rounded_division(a, b, false),
            (BinaryOp::CeilDiv, _) => self.rounded_division(a, b, true),
            (BinaryOp::Mod, _) => {
                let below = self.b.add(b, int(-1));
                if shift.is_some() {
                    return self.b.binary("and", a, below);
                }
                let remainder = self.divide("srem", a, b);
                let (negative, lifted) =
                    (self.b.compare("slt", remainder, int(0)), self.b.add(remainder, b));
                self.b.select(negative, lifted, remainder)
            }
        }
    }
}
