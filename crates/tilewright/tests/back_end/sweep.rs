//! Element types, ops and odd sizes on every family of CPUs. Each gets a program of its own as a
//! library, which runs wherever this machine or qemu can, and must give the interpreter's bits.
//!
//! `SEEDS=0..50 cargo test --test back_end sweep -- --nocapture` picks other programs.

use crate::cases::Program;
use crate::libraries::{run_library, tools_are_required};
use crate::{jit_options, run};
use tilewright_driver::{Engine, Options};
use tilewright_runtime::{Array, Element, Tolerance};

const CASES: usize = 40;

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

/// Says for how many programs the code ran too.
fn sweep(family: &str, cpus: &[&str]) -> usize {
    let mut runs = 0;
    for seed in seeds() {
        for cpu in cpus {
            let own_seed =
                cpu.bytes().fold(seed, |hash, byte| hash.wrapping_mul(31) ^ u64::from(byte));
            let subject = Program::random(own_seed, CASES);
            let wanted = interpret(&subject);
            if let Some(found) = run_library(&subject.text(), &subject.inputs, &wanted, family, cpu)
            {
                compare(&format!("seed {seed} on {cpu}"), &subject, &found, &wanted);
                runs += 1;
            }
        }
    }
    println!("{family}: {runs} of {} programs ran", seeds().count() * cpus.len());
    runs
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
