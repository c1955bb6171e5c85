//! From a function of launches to PTX, and the plan by which the runtime starts them.
//!
//! The body of a launch is translated like any function, so its checks report through `tw_fail`.
//! Here that writes to the status record, and the thread then ends.

mod ops;
mod remainder;

use super::Emitted;
use super::builder::{I64, Name, PTR, Reg, int, joined};
use super::conversions::HalfInstructions;
use super::function::{CONTEXT, Function};
use super::program::{Place, Unit};
use super::types::element_bytes;
use crate::host::Sites;
use crate::{error, llvm};
use rustc_hash::FxHashMap;
use std::fmt::Write;
use tilewright_ir::dialects::gpu::{Launch, RESIDENT_BLOCKS, check_launch};
use tilewright_ir::dialects::memref;
use tilewright_ir::interfaces::constant_int;
use tilewright_ir::{Attr, Diagnostic, Ir, Op, Type, Value};
use tilewright_runtime::cuda::{self, Buffer, Plan};

const TRIPLE: &str = "nvptx64-nvidia-cuda";
/// LLVM aborts on a name that it does not know, so only these are passed on. The driver compiles
/// PTX for any later GPU.
const CAPABILITIES: [i32; 6] = [70, 75, 80, 86, 89, 90];
const USUAL_CAPABILITY: i32 = 80;

/// Only the first failure of a call is kept.
const REPORT_FAILURE: &str = "
define internal void @tw_fail(ptr %status, i64 %site, i64 %first, i64 %second) cold nounwind {
  %number = add i64 %site, 1
  %exchange = cmpxchg ptr %status, i64 0, i64 %number monotonic monotonic
  %is_first = extractvalue { i64, i1 } %exchange, 1
  br i1 %is_first, label %report, label %done
report:
  %first_word = getelementptr i64, ptr %status, i64 1
  store i64 %first, ptr %first_word
  %second_word = getelementptr i64, ptr %status, i64 2
  store i64 %second, ptr %second_word
  br label %done
done:
  ret void
}
attributes #0 = { alwaysinline convergent nounwind }
";

pub struct GpuProgram {
    /// Its PTX is empty until [`Self::compile`].
    pub plan: Plan,
    pub llvm: String,
    pub(crate) sites: Sites,
}

/// A launch while its kernel is written.
struct Kernel<'a> {
    launch: Launch,
    number: usize,
    /// Module-level text, such as the buffers in shared memory.
    definitions: &'a mut String,
}

fn byte_count(ty: Type) -> Option<usize> {
    element_bytes(ty)?.checked_mul(ty.element_count()?.try_into().ok()?)
}

/// Translates the launches of `function`, which `lower::gpu` has left. `is_exclusive` says whether
/// no thread of a launch sees what another one writes to a buffer.
pub fn emit_gpu(
    ir: &Ir,
    function: Op,
    cpu: Option<&str>,
    is_exclusive: &dyn Fn(Op, Value) -> bool,
) -> Emitted<GpuProgram> {
    let named = |&capability: &i32| cpu.is_none_or(|cpu| cpu == format!("sm_{capability}"));
    let capability =
        [USUAL_CAPABILITY].into_iter().chain(CAPABILITIES).find(named).ok_or_else(|| {
            let known = joined(CAPABILITIES.map(|capability| format!("sm_{capability}")));
            error(format!("`{}` is not a known GPU", cpu.unwrap_or_default()))
                .help(format!("choose one of {known}; the code also runs on later ones"))
        })?;
    let mut unit = Unit::new(ir, HalfInstructions { f16: true, bf16: true });
    let mut numbers = FxHashMap::default();
    let mut plan =
        Plan { ptx: String::new(), capability, buffers: Vec::new(), launches: Vec::new() };
    let buffer = |value: Value| {
        let too_large = || {
            Diagnostic::error(
                ir.value_loc(value),
                format!("`{}` is not supported on a GPU", ir.ty(value)),
            )
        };
        byte_count(ir.ty(value)).map(|bytes| Buffer { bytes, data: None }).ok_or_else(too_large)
    };
    for &argument in ir.arguments(ir.body(function)) {
        numbers.insert(argument, plan.buffers.len());
        plan.buffers.push(buffer(argument)?);
    }
    let (mut definitions, mut annotations, mut globals) =
        (String::new(), Vec::new(), FxHashMap::default());
    for launch in ir.children(function).filter_map(|op| ir.view::<Launch>(op)) {
        let captured = ir.captured_values(launch.0);
        for &value in
            captured.iter().filter(|value| !numbers.contains_key(value)).collect::<Vec<_>>()
        {
            let (mut new, mut number) = (buffer(value)?, plan.buffers.len());
            if let Some(get) = ir.defined_by::<memref::GetGlobal>(value) {
                let global = unit.lookup(get.0, get.name(ir))?;
                number = *globals.entry(global).or_insert(number);
                if let Place::Global(Reg { name: Name::Symbol(_, data), .. }) =
                    unit.global(memref::Global(global))?
                {
                    new.data = Some(unit.program.globals[data].to_array()?);
                }
            }
            numbers.insert(value, number);
            plan.buffers.extend((number == plan.buffers.len()).then_some(new));
        }
        let buffers: Vec<_> = captured.iter().map(|value| numbers[value]).collect();
        let is_alone = |(at, &value): (usize, &Value)| {
            is_exclusive(launch.0, value)
                && buffers.iter().filter(|&&other| other == buffers[at]).count() == 1
        };
        let parameters: Vec<_> =
            captured.iter().enumerate().map(|entry| (*entry.1, is_alone(entry))).collect();
        let started = Kernel { launch, number: plan.launches.len(), definitions: &mut definitions }
            .emit(&mut unit, &parameters, buffers)?;
        // With the size of a block, ptxas keeps within the registers that so many threads can have.
        let [x, y, z] = started.block;
        let resident = ir
            .attr(launch.0, RESIDENT_BLOCKS)
            .and_then(Attr::as_int)
            .filter(|count| (1..=32).contains(count));
        let resident =
            resident.map(|count| format!(", !\"minctasm\", i32 {count}")).unwrap_or_default();
        annotations.push(format!(
            "!{{ptr @{}, !\"maxntidx\", i32 {x}, !\"maxntidy\", i32 {y}, !\"maxntidz\", i32 {z}{resident}}}",
            started.kernel
        ));
        plan.launches.push(started);
    }
    let mut llvm = format!("target triple = \"{TRIPLE}\"\n\n{definitions}\n");
    for part in unit.program.functions.iter().chain(&unit.program.declarations) {
        let _ = writeln!(llvm, "{part}");
    }
    llvm += REPORT_FAILURE;
    let _ = writeln!(
        llvm,
        "!nvvm.annotations = !{{{}}}",
        joined((0..annotations.len()).map(|number| format!("!{number}")))
    );
    for (number, annotation) in annotations.iter().enumerate() {
        let _ = writeln!(llvm, "!{number} = {annotation}");
    }
    Ok(GpuProgram { plan, llvm, sites: unit.program.sites })
}

impl GpuProgram {
    pub fn compile(&mut self) -> Emitted {
        let ptx = llvm::ptx(&self.llvm, TRIPLE, &format!("sm_{}", self.plan.capability))?;
        self.plan.ptx = String::from_utf8_lossy(&ptx).into_owned();
        Ok(())
    }

    /// The plan, and what turns the number of a failed check and its two numbers into an error.
    pub fn into_parts(self) -> (Plan, impl Fn(usize, [i64; 2]) -> Diagnostic + Send + Sync) {
        (self.plan, move |site, numbers| self.sites.failure(site, numbers))
    }
}

impl Kernel<'_> {
    fn emit(
        self,
        unit: &mut Unit,
        parameters: &[(Value, bool)],
        buffers: Vec<usize>,
    ) -> Emitted<cuda::Launch> {
        let (ir, Self { launch, number, definitions }) = (unit.ir, self);
        let refusal = |reason: String| {
            Diagnostic::error(ir.loc(launch.0), format!("cannot launch: {reason}"))
        };
        let sizes: Option<Vec<_>> =
            launch.sizes(ir).iter().map(|&size| constant_int(ir, size)).collect();
        let sizes = sizes.ok_or_else(|| {
            refusal("sizes that are no constants are not supported on a GPU".into())
        })?;
        let [grid, block] = [0, 3].map(|first| [sizes[first], sizes[first + 1], sizes[first + 2]]);
        check_launch(grid, block).map_err(refusal)?;

        unit.program.functions.push(String::new());
        let mut function = Function::new(unit, ir.loc(launch.0));
        function.is_kernel = true;
        let [indices, shared, private] = launch.arguments(ir);
        for (position, &index) in indices.iter().enumerate() {
            let value = function.launch_index(launch, position);
            function.bind(index, vec![value]);
        }
        let mut shared_bytes = 0;
        for &buffer in shared {
            let (name, bytes) =
                (Name::Symbol("tw_shared", buffer.index()), byte_count(ir.ty(buffer)).unwrap_or(0));
            let _ = writeln!(
                definitions,
                "{name} = internal addrspace(3) global [{bytes} x i8] undef, align 16"
            );
            let base = function
                .b
                .instruction(PTR, format_args!("addrspacecast ptr addrspace(3) {name} to ptr"));
            function.bind_whole(buffer, base);
            shared_bytes += bytes.next_multiple_of(16);
        }
        for &buffer in private {
            let bytes = byte_count(ir.ty(buffer)).unwrap_or(0);
            let base = function.b.instruction(PTR, format_args!("alloca [{bytes} x i8], align 16"));
            function.bind_whole(buffer, base);
        }
        let names: Vec<_> = (0..parameters.len())
            .map(|at| Reg::fixed(PTR, tilewright_ir::intern_str(&format!("%buffer{at}"))))
            .collect();
        parameters
            .iter()
            .zip(&names)
            .for_each(|(parameter, &base)| function.bind_whole(parameter.0, base));
        function.region(launch.body(ir), &|function, _| function.b.succeed())?;

        let library = function
            .b
            .declarations
            .iter()
            .filter_map(|line| line.split(['@', '(']).nth(1))
            .find(|name| !name.starts_with("llvm."));
        if let Some((loc, what)) = function.unit.program.sites.needs_host() {
            return Err(Diagnostic::error(loc, format!("{what} is not supported on a GPU")));
        }
        if let Some(name) = library {
            let error = Diagnostic::error(
                ir.loc(launch.0),
                format!("this needs the C library's `{name}`, which is not supported on a GPU"),
            );
            return Err(error
                .help("`exp`, `log`, `tanh`, `erf` and `powf` are, for f32 and narrower floats"));
        }
        let (kernel, all) = (
            format!("tw_kernel{number}"),
            joined([CONTEXT].into_iter().chain(names.iter().copied())),
        );
        function.finish(&format!("internal i1 @tw_body{number}({all})"));
        let declared = parameters.iter().zip(&names).map(|(parameter, name)| {
            format!("ptr {}align 16 {}", if parameter.1 { "noalias " } else { "" }, name.name)
        });
        let _ = writeln!(
            definitions,
            "define ptx_kernel void @{kernel}({}) convergent nounwind {{\n  call i1 @tw_body{number}({all})\n  ret void\n}}",
            joined([format!("ptr noalias {}", CONTEXT.name)].into_iter().chain(declared)),
        );
        let [grid, block] = [grid, block].map(|sizes| sizes.map(|size| size as u32));
        Ok(cuda::Launch { kernel, grid, block, shared_bytes, buffers })
    }
}

impl Function<'_, '_> {
    fn bind_whole(&mut self, buffer: Value, base: Reg) {
        let ty = self.ir.ty(buffer);
        let sizes = ty.shape().iter().map(|&size| I64.constant(size)).collect();
        let view = self.dense_view(base, int(byte_count(ty).unwrap_or(0) as i64), sizes);
        self.bind(buffer, view.registers());
    }
}
