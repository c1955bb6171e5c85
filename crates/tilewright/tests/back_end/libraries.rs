//! Runs a program as a library for another CPU, on this machine or under qemu.

use crate::cases::list;
use crate::program;
use std::process::Command;
use tilewright_driver::{Name, Options, build_library};
use tilewright_runtime::Array;

/// What a library returns on a CPU that lacks an extension.
const UNSUPPORTED_CPU: i32 = 4;

/// A C program that reads the arguments from the file `in`, and writes the results to `out`.
fn caller(inputs: &[Array], results: &[Array]) -> String {
    let arguments = list((0..inputs.len() + results.len()).map(|at| format!("arrays[{at}]")));
    let sizes = list(inputs.iter().chain(results).map(|array| array.bytes().len().to_string()));
    let (first_result, count) = (inputs.len(), inputs.len() + results.len());
    format!(
        r#"#include "kernel.h"
        #include <stdio.h>
        #include <stdlib.h>
        int main(void) {{
          void *arrays[{count}];
          size_t sizes[] = {{{sizes}}};
          for (int at = 0; at < {count}; at++) arrays[at] = malloc(sizes[at]);
          FILE *in = fopen("in", "rb"), *out = fopen("out", "wb");
          for (int at = 0; at < {first_result}; at++) fread(arrays[at], 1, sizes[at], in);
          int status = kernel({arguments});
          for (int at = {first_result}; at < {count}; at++) fwrite(arrays[at], 1, sizes[at], out);
          fputs(kernel_error(), stderr);
          return status;
        }}"#
    )
}

fn is_installed(tool: &str) -> bool {
    Command::new(tool).arg("--version").output().is_ok()
}

/// The results of the library for `cpu`, unless nothing here can run it.
pub fn run_library(
    text: &str,
    inputs: &[Array],
    like: &[Array],
    family: &str,
    cpu: &str,
) -> Option<Vec<Array>> {
    let (target, cpu) = (Some(format!("{family}-linux-gnu")), Some(cpu.to_owned()));
    let options = Options { target, cpu, ..Options::default() };
    let built = build_library(program(text), &options, Name::Chosen("kernel"), &mut |_| ());
    let library = built.unwrap_or_else(|error| panic!("{:?}: {error}", options.cpu));
    // The helpers of libgcc and compiler-rt have names such as `__truncdfhf2`.
    let helper = regex::bytes::Regex::new(r"\x00(__[a-z]+[0-9]|__gnu_\w+)\x00").unwrap();
    let needed = helper.find(&library.code).map(|name| String::from_utf8_lossy(name.as_bytes()));
    assert_eq!(needed, None, "the object for {:?} needs a helper", options.cpu);

    let is_native = family == std::env::consts::ARCH;
    let compiler = if is_native { "cc".to_owned() } else { format!("{family}-linux-gnu-gcc") };
    let emulator = format!("qemu-{family}");
    if !cfg!(target_os = "linux") || !is_installed(&compiler) {
        return None;
    }
    let folder = tempfile::tempdir().unwrap();
    let write = |name, bytes: &[u8]| std::fs::write(folder.path().join(name), bytes).unwrap();
    write("kernel.o", &library.code);
    write("kernel.h", library.header.as_bytes());
    write("caller.c", caller(inputs, like).as_bytes());
    write("in", &inputs.iter().flat_map(Array::bytes).copied().collect::<Vec<_>>());
    let mut link = Command::new(compiler);
    link.args(["-w", "caller.c", "kernel.o", "-lm", "-pthread"]).current_dir(&folder);
    assert!(link.status().unwrap().success());

    let executable = folder.path().join("a.out");
    let mut emulated = Command::new(&emulator);
    emulated.args(["-cpu", "max", "-L", &format!("/usr/{family}-linux-gnu")]).arg(&executable);
    let runners =
        [is_native.then(|| Command::new(&executable)), is_installed(&emulator).then_some(emulated)];
    let mut ends =
        runners.into_iter().flatten().map(|mut it| it.current_dir(&folder).output().unwrap());
    let end = ends.find(|end| end.status.code() != Some(UNSUPPORTED_CPU))?;
    assert!(end.status.success(), "{:?}: {end:?}", options.cpu);

    let written = std::fs::read(folder.path().join("out")).unwrap();
    let mut rest = &written[..];
    let next = |like: &Array| {
        let bytes = rest.split_off(..like.bytes().len()).unwrap();
        Array::from_bytes(like.element(), like.shape(), bytes).unwrap()
    };
    Some(like.iter().map(next).collect())
}

pub fn tools_are_required() -> bool {
    std::env::var_os("TILEWRIGHT_TEST_TOOLS").is_some()
}
