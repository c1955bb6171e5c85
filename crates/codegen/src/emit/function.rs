//! One LLVM function: what each value became, the run-time checks, and which file takes which op.

use super::Emitted;
use super::builder::{Builder, I1, I64, Label, PTR, Reg, Ty, int};
use super::program::Unit;
use super::types::{Descriptor, register_type, register_types, static_fields};
use rustc_hash::FxHashMap;
use tilewright_ir::{Block, Diagnostic, Ir, Loc, Mixed, Op, Type, Value};

pub const CONTEXT: Reg = Reg::fixed(PTR, "%context");
pub const SLOTS: Reg = Reg::fixed(PTR, "%slots");
/// How many calls are under way.
pub const DEPTH: Reg = Reg::fixed(I64, "%depth");

pub struct Function<'u, 'ir> {
    pub unit: &'u mut Unit<'ir>,
    pub ir: &'ir Ir,
    pub b: Builder,
    pub depth: Reg,
    /// Whether it runs on a GPU.
    pub is_kernel: bool,
    /// The location of the op being translated.
    pub loc: Loc,
    values: FxHashMap<Value, Vec<Reg>>,
    /// The blocks that report a failed check. They go last, out of the way.
    failures: Vec<(Label, Option<[Reg; 3]>)>,
    /// The one of them that has nothing to report.
    silent_exit: Option<Label>,
}

impl<'u, 'ir> Function<'u, 'ir> {
    pub fn new(unit: &'u mut Unit<'ir>, loc: Loc) -> Self {
        let (ir, values) = (unit.ir, FxHashMap::default());
        Self {
            unit,
            ir,
            b: Builder::new(),
            depth: DEPTH,
            is_kernel: false,
            loc,
            values,
            failures: Vec::new(),
            silent_exit: None,
        }
    }

    /// Adds the function to the program, under `header`.
    pub fn finish(mut self, header: &str) {
        for (label, report) in self.failures {
            self.b.enter(label);
            if let Some([site, first, second]) = report {
                self.b.statement(format_args!(
                    "call void @tw_fail({CONTEXT}, {site}, {first}, {second})"
                ));
            }
            self.b.statement(format_args!("ret i1 false"));
        }
        let number = self.unit.program.function_under_way();
        self.unit.program.frames.grow(number, self.b.frame_bytes);
        self.unit.program.declarations.append(&mut self.b.declarations);
        let level = self.unit.level;
        self.unit.program.add_text(&format!("define {header} #{level} {}\n", self.b.finish()));
    }

    pub fn block(&mut self, block: Block) -> Emitted {
        let ir = self.ir;
        let ops: Vec<_> = ir.ops(block).take_while(|&op| ir.next_op(op).is_some()).collect();
        self.in_parts(&ops)
    }

    pub fn op(&mut self, op: Op) -> Emitted {
        let ir = self.ir;
        self.loc = ir.loc(op);
        for &result in ir.results(op) {
            self.types_of(ir.ty(result))?;
        }
        match ir.kind(op).dialect() {
            "arith" | "math" | "index" | "ub" | "tw" => self.scalar_op(op),
            "affine" => self.affine_op(op),
            "scf" | "cf" => self.control_op(op),
            "func" => self.call_op(op),
            "memref" | "builtin" => self.memory_op(op),
            "ttir" => self.relayout(op),
            "gpu" => self.gpu_op(op),
            "vector" => self.vector_op(op),
            _ => Err(self.unsupported(op)),
        }
    }

    pub fn error(&self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(self.loc, message)
    }

    pub fn unsupported(&self, op: Op) -> Diagnostic {
        self.error(format!("`{}` is not supported in compiled code", self.ir.name(op)))
    }

    fn unsupported_type(&self, ty: Type) -> Diagnostic {
        self.error(format!("the type `{ty}` is not supported in compiled code"))
    }

    pub fn types_of(&self, ty: Type) -> Emitted<Vec<Ty>> {
        register_types(ty).ok_or_else(|| self.unsupported_type(ty))
    }

    pub fn type_of(&self, ty: Type) -> Emitted<Ty> {
        register_type(ty).ok_or_else(|| self.unsupported_type(ty))
    }

    /// The register types of all `values`, end to end.
    pub fn flat_types(&self, values: &[Value]) -> Emitted<Vec<Ty>> {
        let each = values.iter().map(|&value| self.types_of(self.ir.ty(value)));
        Ok(each.collect::<Emitted<Vec<_>>>()?.concat())
    }

    /// The registers of all `values`, end to end.
    pub fn flat(&self, values: &[Value]) -> Vec<Reg> {
        values.iter().flat_map(|value| &self.values[value]).copied().collect()
    }

    /// Whether `value` has registers here, and not only in the function that this one is cut from.
    pub fn knows(&self, value: Value) -> bool {
        self.values.contains_key(&value)
    }

    pub fn get(&self, value: Value) -> Reg {
        self.values[&value][0]
    }

    pub fn mixed(&self, entry: Mixed) -> Reg {
        match entry {
            Mixed::Const(constant) => int(constant),
            Mixed::Value(value) => self.get(value),
        }
    }

    pub fn mixed_list(&self, statics: &[i64], values: &[Value]) -> Vec<Reg> {
        Mixed::join(statics, values).into_iter().map(|entry| self.mixed(entry)).collect()
    }

    pub fn descriptor(&self, memref: Value) -> Descriptor {
        let skipped = usize::from(self.ir.ty(memref).is_unranked());
        Descriptor::from_registers(&self.values[&memref][skipped..])
    }

    /// What the type of a memref says takes the place of what the registers say.
    pub fn bind(&mut self, value: Value, mut registers: Vec<Reg>) {
        for (field, known) in static_fields(self.ir.ty(value)).into_iter().enumerate() {
            registers[2 + field] = known.map_or(registers[2 + field], int);
        }
        self.values.insert(value, registers);
    }

    /// Hands `registers` out to `values`, each taking what its type needs.
    pub fn bind_all(&mut self, values: &[Value], mut registers: &[Reg]) -> Emitted {
        for &value in values {
            let own;
            (own, registers) = registers.split_at(self.types_of(self.ir.ty(value))?.len());
            self.bind(value, own.to_vec());
        }
        Ok(())
    }

    /// The number by which the code reports this failure.
    pub fn failure_site(&mut self, message: &str, has_numbers: bool) -> Reg {
        let failures = &mut self.unit.program.sites.failures;
        failures.push((self.loc, message.to_owned(), has_numbers));
        int(failures.len() as i64 - 1)
    }

    /// Fails the call unless `condition` holds. `numbers` stand for `{0}` and `{1}` in the message.
    pub fn require(&mut self, condition: Reg, message: &str, numbers: Option<[Reg; 2]>) {
        let site = self.failure_site(message, numbers.is_some());
        let [first, second] = numbers.unwrap_or([int(0); 2]);
        self.continue_if(condition, Some([site, first, second]));
    }

    /// Fails the call unless `a` and `b` compare as `predicate` says, and reports both.
    pub fn require_that(&mut self, a: Reg, predicate: &str, b: Reg, message: &str) {
        let evident = match (a.as_const(), b.as_const(), predicate) {
            (Some(a), Some(b), "sge") => a >= b,
            (Some(a), Some(b), "sle") => a <= b,
            _ => a == b && matches!(predicate, "eq" | "sle" | "sge"),
        };
        if !evident {
            let holds = self.b.compare(predicate, a, b);
            self.require(holds, message, Some([a, b]));
        }
    }

    /// Leaves the function unless `succeeded`: the failure has been reported already.
    pub fn propagate(&mut self, succeeded: Reg) {
        self.continue_if(succeeded, None);
    }

    fn continue_if(&mut self, condition: Reg, report: Option<[Reg; 3]>) {
        let (next, failure) = (self.b.new_block(&[]), self.failure_block(report));
        let expected = self.b.intrinsic("expect", &[condition, I1.constant(1)]);
        self.b.branch(expected, (next, &[]), (failure, &[]));
        self.b.enter(next);
    }

    fn failure_block(&mut self, report: Option<[Reg; 3]>) -> Label {
        if let (None, Some(shared)) = (report, self.silent_exit) {
            return shared;
        }
        let label = self.b.new_block(&[]);
        self.failures.push((label, report));
        self.silent_exit = self.silent_exit.or(report.is_none().then_some(label));
        label
    }
}
