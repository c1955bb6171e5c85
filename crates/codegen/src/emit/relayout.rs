//! A change of layout, which is one call into the runtime.

use super::Emitted;
use super::builder::{I1, int};
use super::function::{CONTEXT, Function};
use crate::host::Relayout;
use tilewright_ir::Op;
use tilewright_ir::dialects::tt::Transfer;

/// Only the JIT has this function, so only the programs that call it declare it.
const DECLARATION: &str = "declare zeroext i1 @tw_relayout(ptr, i64, ptr, ptr) nounwind";

impl Function<'_, '_> {
    pub fn relayout(&mut self, op: Op) -> Emitted {
        let (ir, transfer) = (self.ir, Transfer::of(self.ir, op));
        let (Some(transfer), &[input, output]) = (transfer, ir.operands(op)) else {
            return Err(self.unsupported(op));
        };
        let sides = transfer.placements().map_err(|cause| self.error(cause.message))?;
        for (side, ty) in sides.iter().zip([ir.ty(input), ir.ty(output)]) {
            let is_dense = ty.is_memref() && ty.layout().is_none();
            let count =
                ty.element_count().filter(|_| is_dense).ok_or_else(|| self.unsupported(op))?;
            let bytes = (count as usize).saturating_mul(self.element_bytes(ty)?);
            side.check_length(bytes).map_err(|cause| self.error(cause.message))?;
        }
        let program = &mut self.unit.program;
        program.declarations.insert(DECLARATION.to_owned());
        program.sites.relayouts.push(Relayout { loc: self.loc, sides });
        let site = int(program.sites.relayouts.len() as i64 - 1);
        let (source, target) = (self.get(input), self.get(output));
        let call = format_args!("call i1 @tw_relayout({CONTEXT}, {site}, {source}, {target})");
        let succeeded = self.b.instruction(I1, call);
        self.propagate(succeeded);
        Ok(())
    }
}
