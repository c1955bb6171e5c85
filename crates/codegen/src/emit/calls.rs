//! Functions, calls, the routines that programs may call without defining, and parallel loops.

use super::Emitted;
use super::builder::{I1, I64, Name, PTR, Reg, Scalar, Ty, int, joined};
use super::function::{CONTEXT, DEPTH, Function, SLOTS};
use super::parts::Handover;
use super::program::Unit;
use super::types::{MAX_UNRANKED, element_of, static_fields};
use crate::host::Printed;
use tilewright_ir::dialects::{func, memref, scf};
use tilewright_ir::{Op, Value};
use tilewright_runtime::Element;
use tilewright_runtime::print::Routine;

/// Ends a runaway recursion before its stack takes all memory.
const MAX_CALL_DEPTH: i64 = 1000;

fn slot_bytes(ty: Ty) -> usize {
    (ty.lanes.unwrap_or(1) * ty.lane_bytes()).next_multiple_of(8)
}

impl Function<'_, '_> {
    pub fn define(unit: &mut Unit, op: Op, number: usize) -> Emitted {
        let ir = unit.ir;
        let mut function = Function::new(unit, ir.loc(op));
        let too_deep = "calls nest more than {1} deep";
        function.require_that(DEPTH, "sle", int(MAX_CALL_DEPTH), too_deep);
        let parameters = ir.arguments(ir.body(op));
        let arguments = function.read_slots(SLOTS, &function.flat_types(parameters)?);
        function.bind_all(parameters, &arguments)?;
        function.region(ir.regions(op)[0], &|function, results| {
            function.write_slots(SLOTS, results);
            function.b.succeed();
        })?;
        function.finish(&format!("zeroext i1 @tw_function{number}({CONTEXT}, {SLOTS}, {DEPTH})"));
        Ok(())
    }

    pub fn read_slots(&mut self, slots: Reg, types: &[Ty]) -> Vec<Reg> {
        let mut offset = 0;
        let read = |&ty: &Ty| {
            let address = self.b.advance(slots, int(offset as i64), 1);
            offset += slot_bytes(ty);
            self.b.load(ty, address)
        };
        types.iter().map(read).collect()
    }

    pub fn write_slots(&mut self, slots: Reg, registers: &[Reg]) {
        let mut offset = 0;
        for &register in registers {
            let address = self.b.advance(slots, int(offset as i64), 1);
            offset += slot_bytes(register.ty);
            self.b.store(register, address);
        }
    }

    fn slots_for(&mut self, registers: &[Reg], results: &[Ty]) -> Reg {
        let needed: usize = registers.iter().map(|register| slot_bytes(register.ty)).sum();
        self.b.stack_slots(needed.max(results.iter().copied().map(slot_bytes).sum()))
    }

    /// Slots for the next call, which hold `registers` and have room for `results`.
    pub fn pack(&mut self, registers: &[Reg], results: &[Ty]) -> Reg {
        let slots = self.slots_for(registers, results);
        self.write_slots(slots, registers);
        slots
    }

    /// As [`Self::pack`], but leaves out the sizes and strides that the callee takes from the types.
    fn pack_arguments(&mut self, arguments: &[Value], results: &[Ty]) -> Reg {
        let (slots, mut offset) = (self.slots_for(&self.flat(arguments), results), 0);
        for &argument in arguments {
            let known = [vec![None; 2], static_fields(self.ir.ty(argument))].concat();
            for (field, register) in self.flat(&[argument]).into_iter().enumerate() {
                if known.get(field).is_none_or(Option::is_none) {
                    let address = self.b.advance(slots, int(offset as i64), 1);
                    self.b.store(register, address);
                }
                offset += slot_bytes(register.ty);
            }
        }
        slots
    }

    pub fn call_op(&mut self, op: Op) -> Emitted {
        let ir = self.ir;
        let call = ir.view::<func::Call>(op).ok_or_else(|| self.unsupported(op))?;
        let callee = self.unit.lookup(op, call.callee(ir))?;
        if ir.entry_block(ir.regions(callee)[0]).is_none() {
            return self.call_routine(op, call.callee(ir));
        }
        let types = self.flat_types(ir.results(op))?;
        let slots = self.pack_arguments(ir.operands(op), &types);
        let (number, depth) = (self.unit.function(callee), self.b.add(self.depth, int(1)));
        let name = Name::Symbol("tw_function", number);
        let succeeded = if self.unit.leads_to(callee, op)? {
            self.unit.program.is_interruptible = true;
            let site =
                self.failure_site("the thread's stack has no room for a call {0} deep", true);
            let arguments = format!("{CONTEXT}, ptr {name}, {slots}, {depth}, {site}");
            self.b.instruction(I1, format_args!("call i1 @tw_recurse({arguments})"))
        } else {
            let caller = self.unit.program.function_under_way();
            self.unit.program.frames.add_call(caller, number);
            self.b.instruction(I1, format_args!("call i1 {name}({CONTEXT}, {slots}, {depth})"))
        };
        self.propagate(succeeded);
        let results = self.read_slots(slots, &types);
        self.bind_all(ir.results(op), &results)
    }

    fn call_routine(&mut self, op: Op, name: &str) -> Emitted {
        let ir = self.ir;
        let Some(routine) = Routine::named(name) else { return self.call_external(op, name) };
        let element = |value: Value| element_of(ir.ty(value).element());
        let is = |value: Value, wanted| !ir.ty(value).is_shaped() && element(value) == Some(wanted);
        match (routine, ir.operands(op), ir.results(op)) {
            (Routine::Clock, [], &[seconds]) if is(seconds, Element::F64) => {
                let double = Ty::of(Scalar::Float(Element::F64));
                let now = self.b.instruction(double, format_args!("call double @tw_clock()"));
                self.bind(seconds, vec![now]);
            }
            (Routine::Text(text), [], []) => self.print(Printed::Text(text.to_owned()), &[]),
            (Routine::Flops, &[rate], []) if is(rate, Element::F64) => {
                self.print(Printed::Flops, &[self.get(rate)]);
            }
            (Routine::Scalar { element, unsigned }, &[value], []) if !ir.ty(value).is_shaped() => {
                self.print(Printed::Scalar { element, unsigned }, &[self.get(value)]);
            }
            (Routine::Memref { element: wanted, style }, &[buffer], [])
                if ir.ty(buffer).is_memref()
                    && element(buffer).map(Element::size) == Some(wanted.size()) =>
            {
                let (mut words, mut padded_rank) = (self.flat(&[buffer]), MAX_UNRANKED);
                if !ir.ty(buffer).is_unranked() {
                    padded_rank = ir.ty(buffer).rank();
                    words.insert(0, int(padded_rank as i64));
                }
                self.print(Printed::Memref { element: wanted, style, padded_rank }, &words);
            }
            _ => return Err(self.error(format!("`@{name}` is declared with the wrong type"))),
        }
        Ok(())
    }

    /// Hands scalars to the runtime, each as the bits of a 64-bit word.
    pub fn print(&mut self, what: Printed, scalars: &[Reg]) {
        let mut words = Vec::new();
        for &scalar in scalars {
            words.push(if scalar.ty == PTR {
                scalar
            } else {
                let bits = self.b.bits_of(scalar);
                self.b.cast("zext", bits, I64)
            });
        }
        let slots = self.pack(&words, &[]);
        self.unit.program.sites.first_print.get_or_insert(self.loc);
        let prints = &mut self.unit.program.sites.prints;
        prints.push(what);
        let site = int(prints.len() as i64 - 1);
        self.b.statement(format_args!("call void @tw_print({CONTEXT}, {site}, {slots})"));
    }

    /// A loop over `0..count` becomes a function over a chunk of it, for the runtime's threads.
    pub fn parallel(&mut self, looped: scf::Parallel) -> Emitted {
        let (ir, body) = (self.ir, self.ir.body(looped.0));
        let bounds = self.flat(ir.operands(looped.0));
        let (&[index], &[first, count, step]) = (ir.arguments(body), &bounds[..]) else {
            return Err(self.unsupported(looped.0));
        };
        if (first, step) != (int(0), int(1)) {
            return Err(self.unsupported(looped.0));
        }
        let captured = Handover::new(self, ir.captured_values(looped.0));
        let slots = self.pack(&captured.passed(), &[]);

        let name = Name::Symbol("tw_loop", self.unit.program.next_helper());
        let mut chunk = Function::new(self.unit, self.loc);
        captured.receive(&mut chunk, SLOTS)?;
        // The body's scratch memory serves the whole chunk.
        let mut ops: Vec<_> = ir.ops(body).collect();
        ops.pop();
        let (mut acquire, mut release) = (None, None);
        if let [alloc, .., free] = ops[..]
            && ir.is::<memref::Alloc>(alloc)
            && ir.operands(alloc).is_empty()
            && ir.is::<memref::Dealloc>(free)
            && ir.operands(free) == ir.results(alloc)
        {
            (acquire, release) = (Some(ops.remove(0)), ops.pop());
        }
        acquire.into_iter().try_for_each(|op| chunk.op(op))?;
        let range = [Reg::fixed(I64, "%begin"), Reg::fixed(I64, "%end")];
        chunk.counted_loop([range[0], range[1], int(1)], "slt", &[], |chunk, position, _| {
            chunk.bind(index, vec![position]);
            chunk.poll_if_long(looped.0);
            ops.iter().try_for_each(|&op| chunk.op(op)).map(|()| Vec::new())
        })?;
        release.into_iter().try_for_each(|op| chunk.op(op))?;
        chunk.b.succeed();
        chunk.finish(&format!("internal zeroext i1 {name}({CONTEXT}, {SLOTS}, {})", joined(range)));

        let count = self.b.intrinsic("smax", &[count, int(0)]);
        let call = format_args!("call i1 @tw_parallel({CONTEXT}, ptr {name}, {slots}, {count})");
        let succeeded = self.b.instruction(I1, call);
        self.propagate(succeeded);
        Ok(())
    }
}
