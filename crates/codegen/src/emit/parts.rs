//! Code that leaves its function for one of its own: the body of a parallel loop, and each part of
//! a long list of calls. LLVM's time grows faster than a function's length.

use super::Emitted;
use super::builder::{I1, Name, Reg};
use super::function::{CONTEXT, Function, SLOTS};
use rustc_hash::FxHashSet;
use tilewright_ir::dialects::func;
use tilewright_ir::{Op, Value};

/// Long enough that passing values costs little, and short enough for LLVM to stay linear.
const CALLS_PER_PART: usize = 64;

/// The registers of some values, on their way from one function to another.
pub struct Handover {
    values: Vec<Value>,
    registers: Vec<Reg>,
}

/// Constants and symbols mean the same in every function, so they are not passed.
fn is_local(register: &Reg) -> bool {
    matches!(register.name, Name::Temporary(_) | Name::Fixed(_))
}

impl Handover {
    pub fn new(giver: &Function, values: Vec<Value>) -> Self {
        Self { registers: [giver.flat(&values), vec![giver.depth]].concat(), values }
    }

    /// What the giver must write to the slots.
    pub fn passed(&self) -> Vec<Reg> {
        self.registers.iter().copied().filter(is_local).collect()
    }

    pub fn receive(mut self, taker: &mut Function, slots: Reg) -> Emitted {
        let types: Vec<_> = self.passed().iter().map(|register| register.ty).collect();
        let received = taker.read_slots(slots, &types);
        for (register, value) in self.registers.iter_mut().filter(|r| is_local(r)).zip(received) {
            *register = value;
        }
        taker.depth = self.registers[self.registers.len() - 1];
        taker.bind_all(&self.values, &self.registers)
    }
}

impl Function<'_, '_> {
    /// Translates the ops of a function's block. Each part ends with a call, and the rest stays here.
    pub fn in_parts(&mut self, mut ops: &[Op]) -> Emitted {
        let ir = self.ir;
        let end_of_part = |ops: &[Op]| {
            let mut calls = ops.iter().enumerate().filter(|entry| ir.is::<func::Call>(*entry.1));
            let (last, _) = calls.nth(CALLS_PER_PART - 1)?;
            calls.nth(CALLS_PER_PART).map(|_| last + 1)
        };
        while let Some(end) = end_of_part(ops) {
            self.call_part(&ops[..end])?;
            ops = &ops[end..];
        }
        ops.iter().try_for_each(|&op| self.op(op))
    }

    fn call_part(&mut self, ops: &[Op]) -> Emitted {
        let ir = self.ir;
        let inside: FxHashSet<_> = ops.iter().flat_map(|&op| ir.preorder(op)).collect();
        let made = || ops.iter().flat_map(|&op| ir.results(op)).copied();
        let mut known: FxHashSet<_> = made().collect();
        let used = ops.iter().flat_map(|&op| [ir.operands(op), &ir.captured_values(op)].concat());
        let inputs = Handover::new(self, used.filter(|&value| known.insert(value)).collect());
        let is_needed_later = |&value: &Value| ir.users(value).any(|user| !inside.contains(&user));

        let (name, passed) =
            (Name::Symbol("tw_part", self.unit.program.next_helper()), inputs.passed());
        let mut part = Function::new(self.unit, ir.loc(ops[0]));
        inputs.receive(&mut part, SLOTS)?;
        ops.iter().try_for_each(|&op| part.op(op))?;
        let outputs = Handover::new(&part, made().filter(is_needed_later).collect());
        part.write_slots(SLOTS, &outputs.passed());
        part.b.succeed();
        part.finish(&format!("internal zeroext i1 {name}({CONTEXT}, {SLOTS})"));

        let types: Vec<_> = outputs.passed().iter().map(|register| register.ty).collect();
        let slots = self.pack(&passed, &types);
        let succeeded = self.b.instruction(I1, format_args!("call i1 {name}({CONTEXT}, {slots})"));
        self.propagate(succeeded);
        let depth = self.depth;
        outputs.receive(self, slots)?;
        self.depth = depth;
        Ok(())
    }
}
