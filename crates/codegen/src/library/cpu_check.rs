//! The tests by which a library picks its code for this CPU, or refuses one that is too old.

use crate::emit::interface::UNSUPPORTED_CPU;
use crate::host::Sites;
use std::fmt::Write;
use tilewright_ir::Loc;
use tilewright_machine::{Target, architecture_of};

/// How a running program learns of an extension.
#[derive(Clone, Copy)]
enum Probe {
    /// A bit of a register after `cpuid`, for a leaf and a subleaf.
    Cpuid(u32, u32, Register, u32),
    /// Bits of `XCR0`: the registers that the system saves.
    Saved(u32),
    /// A bit of an entry of Linux's auxiliary vector.
    Capability(u32, u32),
}

#[derive(Clone, Copy)]
enum Register {
    Eax,
    Ebx,
    Ecx,
    Edx,
}

const EXTENDED: u32 = 0x8000_0001;
const AT_HWCAP: u32 = 16;
const AT_HWCAP2: u32 = 26;

/// By LLVM's names, the older first.
#[rustfmt::skip]
const PROBES: &[(&str, Probe)] = {
    use {Probe::*, Register::*};
    &[
        ("sse3", Cpuid(1, 0, Ecx, 0)), ("ssse3", Cpuid(1, 0, Ecx, 9)),
        ("sse4.1", Cpuid(1, 0, Ecx, 19)), ("sse4.2", Cpuid(1, 0, Ecx, 20)),
        ("popcnt", Cpuid(1, 0, Ecx, 23)), ("avx", Cpuid(1, 0, Ecx, 28)), ("avx", Saved(0x06)),
        ("avx2", Cpuid(7, 0, Ebx, 5)), ("f16c", Cpuid(1, 0, Ecx, 29)), ("fma", Cpuid(1, 0, Ecx, 12)),
        ("bmi", Cpuid(7, 0, Ebx, 3)), ("bmi2", Cpuid(7, 0, Ebx, 8)),
        ("lzcnt", Cpuid(EXTENDED, 0, Ecx, 5)), ("movbe", Cpuid(1, 0, Ecx, 22)),
        ("avx512f", Cpuid(7, 0, Ebx, 16)), ("avx512f", Saved(0xe6)),
        ("avx512dq", Cpuid(7, 0, Ebx, 17)), ("avx512cd", Cpuid(7, 0, Ebx, 28)),
        ("avx512bw", Cpuid(7, 0, Ebx, 30)), ("avx512vl", Cpuid(7, 0, Ebx, 31)),
        ("avx512vnni", Cpuid(7, 0, Ecx, 11)), ("avx512ifma", Cpuid(7, 0, Ebx, 21)),
        ("avx512vbmi", Cpuid(7, 0, Ecx, 1)), ("avx512vbmi2", Cpuid(7, 0, Ecx, 6)),
        ("avx512bitalg", Cpuid(7, 0, Ecx, 12)), ("avx512vpopcntdq", Cpuid(7, 0, Ecx, 14)),
        ("avx512bf16", Cpuid(7, 1, Eax, 5)), ("avx512fp16", Cpuid(7, 0, Edx, 23)),
        ("gfni", Cpuid(7, 0, Ecx, 8)), ("avxvnni", Cpuid(7, 1, Eax, 4)),
        ("avxifma", Cpuid(7, 1, Eax, 23)), ("avxvnniint8", Cpuid(7, 1, Edx, 4)),
        ("avxvnniint16", Cpuid(7, 1, Edx, 10)), ("egpr", Cpuid(7, 1, Edx, 21)),
        ("sse4a", Cpuid(EXTENDED, 0, Ecx, 6)), ("xop", Cpuid(EXTENDED, 0, Ecx, 11)),
        ("fma4", Cpuid(EXTENDED, 0, Ecx, 16)), ("tbm", Cpuid(EXTENDED, 0, Ecx, 21)),

        ("rdm", Capability(AT_HWCAP, 12)), ("fullfp16", Capability(AT_HWCAP, 10)),
        ("dotprod", Capability(AT_HWCAP, 20)), ("complxnum", Capability(AT_HWCAP, 14)),
        ("fp16fml", Capability(AT_HWCAP, 23)), ("sha3", Capability(AT_HWCAP, 17)),
        ("sve", Capability(AT_HWCAP, 22)), ("sve2", Capability(AT_HWCAP2, 1)),
        ("i8mm", Capability(AT_HWCAP2, 13)), ("bf16", Capability(AT_HWCAP2, 14)),

        ("v", Capability(AT_HWCAP, (b'v' - b'a') as u32)),
    ]
};

/// The extensions of `target`, each with a call that gives an `i1`.
fn probes(target: &Target) -> impl Iterator<Item = (&'static str, String)> {
    let call = |probe: Probe| match probe {
        Probe::Cpuid(leaf, subleaf, register, bit) => {
            format!("tw_has_cpuid(i32 {leaf}, i32 {subleaf}, i32 {}, i32 {bit})", register as u32)
        }
        Probe::Saved(mask) => format!("tw_saves(i32 {mask})"),
        Probe::Capability(entry, bit) => format!("tw_has_capability(i64 {entry}, i64 {bit})"),
    };
    PROBES.iter().filter(|entry| target.has(entry.0)).map(move |&(name, probe)| (name, call(probe)))
}

/// Defines `i32 @tw_level()`, which gives the first of `levels` that this CPU has all of, or else
/// the last.
pub fn level_text(levels: &[Target]) -> String {
    let (last, mut tests) = (levels.len() - 1, String::new());
    for (level, target) in levels.iter().enumerate() {
        let _ = writeln!(tests, "level{level}:");
        for (number, (_, call)) in probes(target).enumerate().filter(|_| level < last) {
            let _ = writeln!(
                tests,
                "  %has{level}.{number} = call i1 @{call}
  br i1 %has{level}.{number}, label %past{level}.{number}, label %level{}
past{level}.{number}:",
                level + 1
            );
        }
        let _ = writeln!(
            tests,
            "  store atomic i32 {level}, ptr @tw_known_level monotonic, align 4\n  ret i32 {level}"
        );
    }
    format!(
        "@tw_known_level = internal global i32 -1
define internal i32 @tw_level() nounwind {{
  %known = load atomic i32, ptr @tw_known_level monotonic, align 4
  %is_known = icmp sge i32 %known, 0
  br i1 %is_known, label %done, label %level0
done:
  ret i32 %known
{tests}}}
"
    )
}

/// Defines `i1 @tw_check_cpu(ptr context)`, which reports the first extension that is missing.
pub fn check_text(target: &Target, sites: &mut Sites) -> String {
    let mut tests = String::new();
    for (name, call) in probes(target) {
        let (site, cpu) = (sites.failures.len(), &target.cpu);
        let message = format!(
            "this library was built for {cpu}, but this CPU lacks {name}; build it with an older --cpu"
        );
        sites.failures.push((Loc::UNKNOWN, message, false));
        let _ = write!(
            tests,
            "  %has{site} = call i1 @{call}
  br i1 %has{site}, label %past{site}, label %lacks{site}
lacks{site}:
  call void @tw_report(ptr %context, i32 {UNSUPPORTED_CPU}, i64 {site}, i64 0, i64 0)
  ret i1 false
past{site}:
"
        );
    }
    let probes = match architecture_of(&target.triple) {
        "x86_64" => include_str!("cpuid.ll"),
        _ => include_str!("capabilities.ll"),
    };
    // A virtual machine takes microseconds for each `cpuid`, so a pass is remembered.
    format!(
        "{probes}
@tw_cpu_has_passed = internal global i8 0
define internal i1 @tw_check_cpu(ptr %context) nounwind {{
  %passed = load atomic i8, ptr @tw_cpu_has_passed monotonic, align 1
  %is_known = trunc i8 %passed to i1
  br i1 %is_known, label %done, label %probe
probe:
{tests}  store atomic i8 1, ptr @tw_cpu_has_passed monotonic, align 1
  br label %done
done:
  ret i1 true
}}
"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_extension_has_a_probe() {
        for (cpu, extensions) in tilewright_machine::known_cpus() {
            for name in extensions {
                assert!(PROBES.iter().any(|entry| entry.0 == name), "{name} of {cpu} has no probe");
            }
        }
    }
}
