//! A kernel as an object file that needs only the C library.
//!
//! The `.ll` files here are its runtime: the functions that `host` gives the JIT. The entries that C
//! calls are written by `emit::entries`. Constants and messages join the module as bytes, not text.
//!
//! Only the kernel's own functions are compiled for the chosen CPU. The entries and the runtime are
//! for the architecture's baseline, so that they can refuse an older one.

mod cpu_check;
pub mod cuda;

pub use crate::emit::interface::{Interface, Parameter, c_names, is_identifier, unusable_because};

use crate::emit::{self, Binding};
use crate::{error, llvm};
use std::collections::HashMap;
use std::fmt::Write;
use std::path::Path;
use tilewright_ir::{Diagnostic, Ir, Loc, Op};
use tilewright_machine::Target;
use tilewright_runtime::{Array, Element};

const RUNTIME: [&str; 5] = [
    include_str!("calls.ll"),
    include_str!("cores.ll"),
    include_str!("scratch.ll"),
    include_str!("stack.ll"),
    include_str!("threads.ll"),
];
/// The intrinsics that the runtime calls, which the program may declare too.
const INTRINSICS: [&str; 3] = [
    "declare i1024 @llvm.ctpop.i1024(i1024)",
    "declare i64 @llvm.umax.i64(i64, i64)",
    "declare i64 @llvm.umin.i64(i64, i64)",
];
/// Room on the stack for the C library's functions, and for a signal's handler.
const RUNTIME_STACK_BYTES: usize = 32 << 10;
/// Code reaches its data by 32-bit distances.
const MAX_CONSTANT_BYTES: usize = 2000 << 20;

/// The object file for the lowered function `entry`. By default it runs on `threads`, or on all cores.
pub fn object(
    ir: &Ir,
    entry: Op,
    interface: &Interface,
    binding: &Binding,
    threads: Option<usize>,
    target: &Target,
) -> Result<Vec<u8>, Diagnostic> {
    if !target.triple.contains("linux") {
        return Err(error(format!(
            "libraries are built for Linux only, not for {}",
            target.triple
        ))
        .help("name a target such as aarch64-linux-gnu"));
    }
    let mut program = emit::emit_library(ir, entry, interface, binding, target)?;
    program.declarations.extend(INTRINSICS.map(str::to_owned));
    if let Some((loc, what)) = program.sites.needs_host() {
        return Err(Diagnostic::error(loc, format!("{what} is not supported in a library"))
            .help("it works under `run`"));
    }
    let total: usize = program.globals.iter().map(|global| global.byte_count()).sum();
    if total > MAX_CONSTANT_BYTES {
        let (found, most) = (total >> 20, MAX_CONSTANT_BYTES >> 20);
        return Err(error(format!("the constants take {found} MiB, and a library holds {most}"))
            .help("pass some of them as arguments"));
    }
    let cpu_check = cpu_check::text(target, &mut program.sites);
    let (messages, starts) = messages(ir, &program.sites.failures);
    let mut data = Vec::new();
    for (number, global) in program.globals.iter().enumerate() {
        data.push((format!("tw_global{number}"), global.to_array()?));
    }
    for (name, bytes) in [("tw_messages", messages), ("tw_sites", starts)] {
        let array = Array::from_bytes(Element::Int(8), &[bytes.len()], &bytes).map_err(error)?;
        data.push((name.to_owned(), array));
    }

    let mut support = RUNTIME.concat() + &cpu_check;
    let stack_bytes = program.frames.deepest_chain() + RUNTIME_STACK_BYTES;
    let _ = writeln!(support, "@tw_stack_bytes = internal constant i64 {stack_bytes}");
    for (name, array) in &data {
        let _ =
            writeln!(support, "@{name} = external global [{} x i8], align 64", array.bytes().len());
    }
    let (name, threads) = (&interface.name, threads.unwrap_or(0));
    let _ = writeln!(
        support,
        "@tw_threads = internal global i32 {threads}
define void @{name}_set_threads(i32 %count) nounwind {{
  store atomic i32 %count, ptr @tw_threads monotonic, align 4
  ret void
}}
define ptr @{name}_error() nounwind {{
  ret ptr @tw_message
}}"
    );
    llvm::object_with(&program.library_text(target, &support), data, &target.baseline())
}

/// The failures as `tw_end` reads them, and where each starts.
fn messages(ir: &Ir, failures: &[(Loc, String, bool)]) -> (Vec<u8>, Vec<u8>) {
    let (mut all, mut starts, mut places) = (Vec::new(), Vec::new(), HashMap::new());
    for (loc, text, has_numbers) in failures {
        // The folder would only tell where the library was built.
        let place = places.entry(loc.position).or_insert_with(|| {
            let (file, line, column) = ir.sources.line_and_column(*loc)?;
            Some(format!("{}:{line}:{column}: ", Path::new(file).file_name()?.display()))
        });
        let literal = |text: &str| text.replace('%', "%%").replace('\0', " ");
        // A format may not skip an argument.
        let swaps = *has_numbers && !text.contains("{0}");
        let mut format = literal(text);
        if *has_numbers {
            let second = if swaps { "%1$lld" } else { "%2$lld" };
            format = format.replace("{0}", "%1$lld").replace("{1}", second);
        }
        starts.extend((all.len() as u32).to_le_bytes());
        all.push(u8::from(swaps));
        all.extend(format!("{}error: {format}\0", literal(place.as_deref().unwrap_or(""))).bytes());
    }
    (all, starts)
}
