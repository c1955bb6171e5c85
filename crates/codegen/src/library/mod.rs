//! A kernel as an object file that needs only the C library.
//!
//! The `.ll` files here are its runtime: the functions that `host` gives the JIT. The entries that C
//! calls are written by `emit::entries`. Constants and messages join the module as bytes, not text.
//!
//! A library has a *variant* of each function for each of its *levels*, which are CPUs. The runtime
//! is for the architecture's baseline, so that it can pick a level, or refuse an older CPU.

mod cpu_check;
pub mod cuda;
mod weights;

pub use crate::emit::interface::{Interface, Parameter, c_names, is_identifier, unusable_because};

use crate::emit::interface::BAD_WEIGHTS;
use crate::emit::{Binding, Program};
use crate::{error, llvm};
use std::collections::HashMap;
use std::fmt::Write;
use std::path::Path;
use tilewright_ir::{Bytes, Diagnostic, Ir, Loc, Op};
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
const MAX_GLOBAL_BYTES: usize = 2000 << 20;

/// A library while its functions are being added.
pub struct Builder {
    program: Program,
    /// The best first.
    levels: Vec<Target>,
    /// The names of the functions that are complete, and the numbers of their variants.
    exports: Vec<(String, Vec<usize>)>,
    variants: Vec<usize>,
}

pub struct Built {
    pub object: Vec<u8>,
    /// The contents of the file of weights, if they are not in the object.
    pub weights: Option<Vec<Bytes>>,
}

impl Builder {
    pub fn new(levels: Vec<Target>) -> Result<Self, Diagnostic> {
        let triple = &levels[0].triple;
        if !triple.contains("linux") {
            return Err(error(format!("libraries are built for Linux only, not for {triple}"))
                .help("name a target such as aarch64-linux-gnu"));
        }
        Ok(Self {
            program: Program::for_library(),
            levels,
            exports: Vec::new(),
            variants: Vec::new(),
        })
    }

    /// Adds the lowered function `entry` for the next level.
    pub fn add_variant(&mut self, ir: &Ir, entry: Op) -> Result<(), Diagnostic> {
        let level = self.variants.len();
        self.variants.push(self.program.add_variant(ir, entry, &self.levels[level], level)?);
        match self.program.sites.needs_host() {
            None => Ok(()),
            Some((loc, what)) => {
                Err(Diagnostic::error(loc, format!("{what} is not supported in a library"))
                    .help("it works under `run`"))
            }
        }
    }

    /// Lets C call the function whose variants have all been added. `entry` is the last of them.
    pub fn export(
        &mut self,
        ir: &Ir,
        entry: Op,
        interface: &Interface,
        binding: &Binding,
    ) -> Result<(), Diagnostic> {
        let last = self.levels.len() - 1;
        self.program.add_entries((ir, entry), interface, binding, (&self.levels[last], last))?;
        self.exports.push((interface.name.clone(), std::mem::take(&mut self.variants)));
        Ok(())
    }

    /// By default calls run on `threads`, or on all cores. `ir` has the sources.
    pub fn finish(
        mut self,
        ir: &Ir,
        threads: Option<usize>,
        has_weights_file: bool,
    ) -> Result<Built, Diagnostic> {
        let (lowest, all_weights) =
            (&self.levels[self.levels.len() - 1], self.program.weights.take().unwrap_or_default());
        let mut support =
            RUNTIME.concat() + &cpu_check::check_text(lowest, &mut self.program.sites);
        support += &cpu_check::level_text(&self.levels);
        let (mut embedded, mut file) = (Vec::new(), None);
        if has_weights_file {
            let loader = format!("{}_load_weights", self.exports[0].0);
            let (contents, text) =
                weights::apart(all_weights.into_pieces(), &loader, &mut self.program.sites);
            (file, support) = (Some(contents), support + &text);
        } else {
            support += &weights::embedded_text(all_weights.byte_count())?;
            embedded = all_weights.into_pieces();
        }

        let (data, stack_bytes) =
            (self.data(ir)?, self.program.frames.deepest_chain() + RUNTIME_STACK_BYTES);
        let _ = writeln!(support, "@tw_stack_bytes = internal constant i64 {stack_bytes}");
        let _ = writeln!(support, "@tw_threads = internal global i32 {}", threads.unwrap_or(0));
        for (name, array) in &data {
            let _ = writeln!(
                support,
                "@{name} = external global [{} x i8], align 64",
                array.bytes().len()
            );
        }
        for (name, variants) in &self.exports {
            support += &exported_text(name, variants, has_weights_file);
        }
        self.program.declarations.extend(INTRINSICS.map(str::to_owned));
        let text = self.program.library_text(&self.levels, &support);
        let object = llvm::object_with(&text, data, &lowest.baseline())?;
        Ok(Built { object: weights::embed(object, embedded)?, weights: file })
    }

    /// The globals that are no weights, and the messages.
    fn data(&self, ir: &Ir) -> Result<Vec<(String, Array)>, Diagnostic> {
        let total: usize = self.program.globals.iter().map(|global| global.byte_count()).sum();
        if total > MAX_GLOBAL_BYTES {
            let (found, most) = (total >> 20, MAX_GLOBAL_BYTES >> 20);
            return Err(error(format!("the globals take {found} MiB, and a library holds {most}"))
                .help("pass some of them as arguments"));
        }
        let mut data = Vec::new();
        for (number, global) in self.program.globals.iter().enumerate() {
            data.push((format!("tw_global{number}"), global.to_array()?));
        }
        let (messages, starts) = messages(ir, &self.program.sites.failures);
        for (name, bytes) in [("tw_messages", messages), ("tw_sites", starts)] {
            let array =
                Array::from_bytes(Element::Int(8), &[bytes.len()], &bytes).map_err(error)?;
            data.push((name.to_owned(), array));
        }
        Ok(data)
    }
}

/// What goes with the entries of one function: the choice of its variant, and its other C functions.
fn exported_text(name: &str, variants: &[usize], has_weights_file: bool) -> String {
    let table: Vec<_> = variants.iter().map(|number| format!("ptr @tw_function{number}")).collect();
    let (count, table) = (table.len(), table.join(", "));
    let mut text = format!(
        "@tw_variants_{name} = private constant [{count} x ptr] [{table}]
define internal i1 @tw_variant_{name}(ptr %context, ptr %slots) nounwind {{
  %level = call i32 @tw_level()
  %at = getelementptr ptr, ptr @tw_variants_{name}, i32 %level
  %variant = load ptr, ptr %at
  %succeeded = call zeroext i1 %variant(ptr %context, ptr %slots, i64 0)
  ret i1 %succeeded
}}
define void @{name}_set_threads(i32 %count) nounwind {{
  store atomic i32 %count, ptr @tw_threads monotonic, align 4
  ret void
}}
define ptr @{name}_error() nounwind {{
  ret ptr @tw_message
}}
"
    );
    if has_weights_file {
        let _ = writeln!(
            text,
            "define signext i32 @{name}_load_weights(ptr %path) nounwind {{
  %is_loaded = call i1 @tw_load_weights(ptr %path)
  %status = select i1 %is_loaded, i32 0, i32 {BAD_WEIGHTS}
  ret i32 %status
}}"
        );
    }
    text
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
