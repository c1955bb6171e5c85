//! Element types, ops and odd sizes on every family of CPUs. Each gets a program of its own as a
//! library, which runs wherever this machine or qemu can, and must give the interpreter's bits.
//!
//! `SEEDS=0..50 cargo test --test back_end sweep -- --nocapture` picks other programs.

use crate::cases::{Program, list};
use crate::{jit_options, program, run};
use std::process::Command;
use tilewright_driver::{Engine, Name, Options, build_library};
use tilewright_runtime::{Array, Element, Tolerance};

const CASES: usize = 40;
/// What a library returns on a CPU that lacks an extension.
const UNSUPPORTED_CPU: i32 = 4;

fn seeds() -> std::ops::Range<u64> {
    let Ok(chosen) = std::env::var("SEEDS") else { return 0..1 };
    let (first, end) = chosen.split_once("..").expect("SEEDS is a range, such as 0..50");
    first.parse().unwrap()..end.parse().unwrap()
}

fn interpret(subject: &Program) -> Vec<Array> {
    let options = Options { engine: Engine::Interp, ..Options::default() };
    run(&subject.text(), &options, &subject.inputs).unwrap()
}

fn compare(way: &str, subject: &Program, found: &[Array], wanted: &[Array]) {
    for ((case, found), wanted) in subject.cases.iter().zip(found).zip(wanted) {
        let element = wanted.element();
        let differs = |&at: &usize| {
            let pair = [found.get(at), wanted.get(at)];
            pair[0] != pair[1] && !pair.iter().all(|&bits| element.decode(bits).is_nan())
        };
        let difference = match case.is_exact {
            true => (0..wanted.len()).find(differs).map(|at| {
                format!("element {at} is {:#x}, not {:#x}", found.get(at), wanted.get(at))
            }),
            false => found.difference(wanted, Tolerance::of(element)).map(|it| it.to_string()),
        };
        if let Some(difference) = difference {
            panic!("{way}: {difference}, in\n{}", case.text);
        }
    }
}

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
fn run_library(subject: &Program, like: &[Array], family: &str, cpu: &str) -> Option<Vec<Array>> {
    let (target, cpu) = (Some(format!("{family}-linux-gnu")), Some(cpu.to_owned()));
    let options = Options { target, cpu, ..Options::default() };
    let built =
        build_library(program(&subject.text()), &options, Name::Chosen("kernel"), &mut |_| ());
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
    write("caller.c", caller(&subject.inputs, like).as_bytes());
    write("in", &subject.inputs.iter().flat_map(Array::bytes).copied().collect::<Vec<_>>());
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

/// Says for how many programs the code ran too.
fn sweep(family: &str, cpus: &[&str]) -> usize {
    let mut runs = 0;
    for seed in seeds() {
        for cpu in cpus {
            let own_seed =
                cpu.bytes().fold(seed, |hash, byte| hash.wrapping_mul(31) ^ u64::from(byte));
            let subject = Program::random(own_seed, CASES);
            let wanted = interpret(&subject);
            if let Some(found) = run_library(&subject, &wanted, family, cpu) {
                compare(&format!("seed {seed} on {cpu}"), &subject, &found, &wanted);
                runs += 1;
            }
        }
    }
    println!("{family}: {runs} of {} programs ran", seeds().count() * cpus.len());
    runs
}

fn tools_are_required() -> bool {
    std::env::var_os("TILEWRIGHT_TEST_TOOLS").is_some()
}

#[test]
fn x86_64() {
    let cpus = [
        "x86-64",
        "x86-64-v2",
        "sandybridge",
        "haswell",
        "alderlake",
        "skylake-avx512",
        "sapphirerapids",
        "znver4",
    ];
    assert!(sweep("x86_64", &cpus) > 0 || !tools_are_required());
}

#[test]
fn aarch64() {
    let cpus = ["generic", "neoverse-n1", "neoverse-v1", "neoverse-v2", "apple-m2"];
    assert!(sweep("aarch64", &cpus) > 0 || !tools_are_required());
}

#[test]
fn riscv64() {
    sweep("riscv64", &["sifive-u74", "sifive-p670", "spacemit-x60"]);
}

#[test]
fn jit() {
    for seed in seeds() {
        let mut subject = Program::random(seed, CASES);
        // LLVM 22 miscompiles these for AVX-512 if their rows are padded with a repeated lane.
        (5..8).for_each(|rows| subject.transposed_sum(Element::Int(64), [rows, 3]));
        let wanted = interpret(&subject);
        for options in jit_options() {
            let found = run(&subject.text(), &options, &subject.inputs).unwrap();
            compare(&format!("seed {seed} on {:?}", options.cpu), &subject, &found, &wanted);
        }
    }
}
