//! A call to a function of a C library, which the runtime makes.

use super::Emitted;
use super::builder::{I1, int};
use super::function::{CONTEXT, Function};
use crate::external::External;
use tilewright_ir::Op;

/// Only the JIT has this function, so only the programs that call it declare it.
const DECLARATION: &str = "declare zeroext i1 @tw_external(ptr, i64, ptr) nounwind";

impl Function<'_, '_> {
    pub fn call_external(&mut self, op: Op, name: &str) -> Emitted {
        let (ir, types) = (self.ir, self.flat_types(self.ir.results(op))?);
        let slots = self.pack(&self.flat(ir.operands(op)), &types);
        let program = &mut self.unit.program;
        program.declarations.insert(DECLARATION.to_owned());
        program.sites.externals.push(External::new(self.loc, name));
        let site = int(program.sites.externals.len() as i64 - 1);
        let call = format_args!("call i1 @tw_external({CONTEXT}, {site}, {slots})");
        let succeeded = self.b.instruction(I1, call);
        self.propagate(succeeded);
        let results = self.read_slots(slots, &types);
        self.bind_all(ir.results(op), &results)
    }
}
