//! Tiles of `linalg.softmax`, which must hold whole rows of its axis.

use super::{Cut, Order, Piece, Tileable, all_dims};
use crate::emit::{self, Window};
use crate::refusal::{Refusable, Safety, refuse};
use crate::structured::rebuild::with_operands;
use tilewright_ir::dialects::linalg::Softmax;
use tilewright_ir::{Ir, Op, Rewriter, Value};

impl Tileable for Softmax {
    fn op(&self) -> Op {
        self.0
    }

    fn extent_sources(&self, ir: &Ir) -> Vec<(Value, usize)> {
        all_dims(ir, self.input(ir))
    }

    fn check(&self, ir: &Ir, cuts: &[Cut], _: Order, safety: Safety) -> Refusable {
        let axis = self.dimension(ir);
        safety.require(|| match cuts.iter().any(|cut| cut.dim as i64 == axis) {
            true => {
                let reason = format!("it normalizes along axis #{axis}, so each tile of that axis would be normalized alone");
                let fix = format!("give axis {axis} the size 0, or apply `decompose_interface` and tile the parts");
                refuse(ir, "tile", self.0, reason, fix)
            }
            false => Ok(()),
        })
    }

    fn build(&self, rw: &mut Rewriter, tile: &Window, destinations: &[Value]) -> Piece {
        let output = destinations.first().copied().unwrap_or(self.output(rw));
        let operands = [self.input(rw), output].map(|operand| emit::slice(rw, operand, tile));
        let tiled = with_operands(rw, self.0, &operands);
        Piece::of(rw, tiled)
    }
}
