//! A GPU library as C source: the plan as tables, the runtime of `cuda.c`, and the two entries.
//!
//! The PTX and the constants are files beside it, which the assembler includes as they are.

use super::Interface;
use crate::GpuProgram;
use std::fmt::Write;
use tilewright_runtime::cuda::{Launch, STATUS_WORDS};

const RUNTIME: &str = include_str!("cuda.c");

pub struct Sources {
    pub source: String,
    pub header: String,
    /// The name and the contents of each file that the source includes.
    pub files: Vec<(String, Vec<u8>)>,
}

/// With a last zero, since C has no empty arrays.
fn table<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    format!("{{{}0}}", items.into_iter().map(|item| item.to_string() + ", ").collect::<String>())
}

/// A format for `printf` that holds no other conversion than those of the two numbers.
fn format_of(message: &str, has_numbers: bool) -> String {
    let mut format = message.replace('%', "%%");
    if has_numbers {
        // Positional conversions may skip no argument, so the first is always taken, as no text.
        let first = if format.contains("{0}") || !format.contains("{1}") { "" } else { "%1$.0s" };
        format = format!("{first}{}", format.replace("{0}", "%1$s").replace("{1}", "%2$s"));
    }
    format!("\"{}\"", format.bytes().map(|byte| format!("\\{byte:03o}")).collect::<String>())
}

/// `results` gives the buffer of each result.
pub fn sources(program: &GpuProgram, interface: &Interface, results: &[usize]) -> Sources {
    let (plan, name, arguments) = (&program.plan, &interface.name, interface.parameters.len());
    let mut files = vec![("tw_ptx".to_owned(), [plan.ptx.as_bytes(), &[0]].concat())];
    let mut buffers = String::new();
    for (number, buffer) in plan.buffers.iter().enumerate() {
        let data =
            buffer.data.as_ref().map(|data| (format!("tw_data{number}"), data.bytes().to_vec()));
        let _ = write!(
            buffers,
            "{{{}, {}}}, ",
            buffer.bytes,
            data.as_ref().map_or("0", |data| &data.0)
        );
        files.extend(data);
    }
    let mut source =
        "#include <stdbool.h>\n#include <stddef.h>\n#include <stdint.h>\n\n".to_owned();
    for (file, _) in &files {
        let _ = writeln!(
            source,
            "__asm__(\".pushsection .rodata\\n{file}: .incbin \\\"{file}\\\"\\n.popsection\");\n\
             extern const char {file}[] __attribute__((visibility(\"hidden\")));"
        );
    }
    let launch = |Launch { kernel, grid, block, shared_bytes, buffers }: &Launch| {
        let (grid, block, count) = (table(grid), table(block), buffers.len());
        format!("{{\"{kernel}\", {grid}, {block}, {shared_bytes}, {count}, {}}},\n", table(buffers))
    };
    let (failures, parameters) = (&program.sites.failures, arguments + results.len());
    let is_written = interface.parameters.iter().map(|parameter| u8::from(parameter.is_updated));
    let array = |at: usize| match interface.parameters.get(at) {
        Some(parameter) => {
            format!(
                "(void *){}{}",
                if parameter.ty.is_shaped() { "" } else { "&" },
                interface.names[at]
            )
        }
        None => interface.names[at].clone(),
    };
    let device = format!("int {name}_device(void *const *arrays, void *stream)");
    let _ = write!(
        source,
        "\nenum {{ TW_CAPABILITY = {}, TW_STATUS_WORDS = {STATUS_WORDS}, TW_ARGUMENTS = {arguments}, TW_PARAMETERS = {parameters},\n  \
         TW_BUFFERS = {}, TW_LAUNCHES = {}, TW_MOST_OPERANDS = {}, TW_FAILURES = {} }};\n\
         static const struct {{ size_t bytes; const char *data; }} tw_buffers[] = {{{buffers}{{0, 0}}}};\n\
         static const struct tw_launch {{\n  const char *kernel;\n  unsigned grid[4], block[4], shared_bytes;\n  \
         int count, buffers[TW_MOST_OPERANDS + 1];\n}} tw_launches[] = {{\n{}{{0}}}};\n\
         static const int tw_order[] = {}, tw_is_written[] = {};\n\
         static const char *const tw_failures[] = {};\n\n{RUNTIME}\n#undef {name}\n\
         {} {{\n  void *const arrays[] = {};\n  return tw_call(tw_run_from_host, arrays, NULL);\n}}\n\n\
         {device} {{ return tw_call(tw_run_on_device, arrays, stream); }}\n\n\
         const char *{name}_error(void) {{ return tw_message; }}\n",
        plan.capability,
        plan.buffers.len(),
        plan.launches.len(),
        plan.launches.iter().map(|launch| launch.buffers.len()).max().unwrap_or(0),
        failures.len(),
        plan.launches.iter().map(launch).collect::<String>(),
        table((0..arguments).chain(results.iter().copied())),
        table(is_written.chain(results.iter().map(|_| 1))),
        table(failures.iter().map(|(_, message, has_numbers)| format_of(message, *has_numbers))),
        interface.prototype(),
        table((0..parameters).map(array)),
    );
    let more = format!(
        "#ifndef TILEWRIGHT_DEVICE_FAILED\n#define TILEWRIGHT_DEVICE_FAILED 3\n#endif\n\n\
         /* The same on memory of the first GPU, with no copies. `arrays` lists the arguments and then the\n \
         * results, scalars too, each aligned to 16 bytes. The work is queued on `stream`, a CUstream or\n \
         * NULL, and is waited for only if it has run-time checks. Calls share their temporaries, so they\n \
         * must not overlap on the GPU. */\n{device};\n"
    );
    let built_for = format!("NVIDIA GPUs from sm_{} on. Link with -ldl -pthread", plan.capability);
    Sources { source, header: interface.header(&built_for, &more), files }
}
