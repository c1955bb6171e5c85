//! Which CPU is meant: the host, or one that the user names.

use crate::caches::Caches;
use crate::cpus::{ARCHITECTURES, Architecture, Narrow, VectorUnit};
use crate::{Instructions, Machine};
use tilewright_ir::{Diagnostic, Loc};

/// This machine, as LLVM describes it.
#[derive(Clone, Debug)]
pub struct Host {
    pub triple: String,
    pub cpu: String,
    /// Such as `+avx2,-avx512f`.
    pub features: String,
}

#[derive(Clone, Debug)]
pub struct Target {
    pub triple: String,
    pub cpu: String,
    /// What is known beyond the CPU's name, in the form of [`Host::features`].
    pub features: String,
    architecture: &'static Architecture,
    /// Whether the CPU is the host's own, and was not named.
    is_host: bool,
}

pub fn architecture_of(triple: &str) -> &str {
    match triple.split('-').next().unwrap_or_default() {
        "arm64" => "aarch64",
        "riscv64gc" => "riscv64",
        other => other,
    }
}

/// Whether `triple` is another spelling of `host`. The vendor means nothing, and may be left out,
/// as may the C library.
fn names_host(triple: &str, host: &str) -> bool {
    let system = |triple: &str| -> Vec<String> {
        let parts = triple.split('-').skip(1).filter(|part| !["unknown", "pc"].contains(part));
        parts.map(str::to_owned).collect()
    };
    let (named, own) = (system(triple), system(host));
    architecture_of(triple) == architecture_of(host) && !named.is_empty() && own.starts_with(&named)
}

fn error(message: String) -> Diagnostic {
    Diagnostic::error(Loc::UNKNOWN, message)
}

/// What a list of features says about `extension`, if it names it.
fn listed(features: &str, extension: &str) -> Option<bool> {
    let entry = features.split(',').find(|feature| feature.get(1..) == Some(extension))?;
    Some(entry.starts_with('+'))
}

impl Target {
    /// The host, unless a triple or a CPU is named.
    pub fn new(host: &Host, triple: Option<&str>, cpu: Option<&str>) -> Result<Self, Diagnostic> {
        let triple = triple.filter(|triple| !names_host(triple, &host.triple));
        let triple = triple.unwrap_or(&host.triple).to_owned();
        let is_plain = triple.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        let known = ARCHITECTURES.iter().find(|known| known.name == architecture_of(&triple));
        let Some(architecture) = known.filter(|_| is_plain) else {
            return Err(error(format!("the target `{triple}` is not supported"))
                .help("name a triple for x86_64, aarch64 or riscv64, such as aarch64-linux-gnu"));
        };
        let cpu = cpu.filter(|&cpu| cpu != "native");
        if cpu.is_none() && architecture.name == architecture_of(&host.triple) {
            let Host { cpu, features, .. } = host.clone();
            return Ok(Self { triple, cpu, features, architecture, is_host: true });
        }
        let cpu = cpu.unwrap_or(architecture.baseline()).to_owned();
        if architecture.family(&cpu).is_none() {
            let known: Vec<_> = architecture.cpus().collect();
            return Err(error(format!("`{cpu}` is not a known {} CPU", architecture.name))
                .help(format!("choose one of native, {}", known.join(", "))));
        }
        Ok(Self { triple, cpu, features: String::new(), architecture, is_host: false })
    }

    /// This target without the extensions that `host` lacks, or why `host` cannot run its code.
    pub fn runnable_on(&self, host: &Host) -> Result<Self, Diagnostic> {
        let refusal = |reason: String| {
            let Self { cpu, triple, .. } = self;
            error(format!("this machine cannot run code for {cpu} ({triple}): {reason}"))
                .help("leave out --cpu and --target, or use `build` to write the code to a file")
        };
        if self.triple != host.triple {
            return Err(refusal(format!("it is {}", host.triple)));
        }
        if self.is_host {
            return Ok(self.clone());
        }
        if let Some(needed) = self.vector_unit().extension
            && listed(&host.features, needed) != Some(true)
        {
            return Err(refusal(format!("it has no {needed}")));
        }
        let lacking: Vec<_> = host.features.split(',').filter(|f| f.starts_with('-')).collect();
        Ok(Self { features: lacking.join(","), ..self.clone() })
    }

    /// The oldest CPU of the same architecture.
    pub fn baseline(&self) -> Self {
        self.named(self.architecture.baseline())
    }

    /// The CPUs of this architecture that a library for all of them has code for, the best first.
    /// `elements` are those that the program has.
    pub fn levels(&self, elements: &[Narrow]) -> Vec<Self> {
        let levels = self.architecture.levels.iter();
        let useful =
            levels.filter(|level| level.for_elements.is_none_or(|kind| elements.contains(&kind)));
        useful.map(|level| self.named(level.cpu)).chain([self.baseline()]).collect()
    }

    fn named(&self, cpu: &str) -> Self {
        Self { cpu: cpu.to_owned(), features: String::new(), is_host: false, ..self.clone() }
    }

    /// Whether code may use `extension`, by LLVM's name. The list of features has the last word.
    pub fn has(&self, extension: &str) -> bool {
        listed(&self.features, extension).unwrap_or_else(|| {
            let family = self.architecture.family(&self.cpu);
            family.is_some_and(|family| family.extensions().any(|name| name == extension))
        })
    }

    pub fn vector_bytes(&self) -> usize {
        self.vector_unit().bytes
    }

    pub fn instructions(&self) -> Instructions {
        match self.architecture.name {
            "x86_64" => Instructions {
                fused_multiply_add: self.has("fma"),
                converts_f16: self.has("f16c"),
                scales: self.has("avx512vl"),
                bf16_dot: self.has("avx512bf16"),
                mixed_byte_dot: self.has("avx512vnni") || self.has("avxvnni"),
                signed_byte_dot: self.has("avxvnniint8"),
                unsigned_byte_dot: self.has("avxvnniint8"),
                short_dot: self.has("sse3"),
            },
            "aarch64" => Instructions {
                fused_multiply_add: true,
                converts_f16: true,
                scales: false,
                bf16_dot: self.has("bf16"),
                mixed_byte_dot: self.has("i8mm"),
                signed_byte_dot: self.has("dotprod"),
                unsigned_byte_dot: self.has("dotprod"),
                short_dot: false,
            },
            _ => Instructions { fused_multiply_add: true, ..Instructions::default() },
        }
    }

    pub fn machine(&self, threads: usize) -> Machine {
        let family = self.architecture.family(&self.cpu);
        let usual = family.map_or(Caches::MODEST, |family| family.caches);
        let Caches { l1, l2 } = if self.is_host { usual.as_measured() } else { usual };
        Machine {
            vector_bytes: self.vector_bytes(),
            vector_registers: self.vector_unit().registers,
            l1,
            l2,
            threads,
            has_spare_units: family.is_some_and(|family| family.has_spare_units),
            instructions: self.instructions(),
            strict_float: false,
        }
    }

    fn vector_unit(&self) -> &'static VectorUnit {
        let is_present = |unit: &&VectorUnit| unit.extension.is_none_or(|name| self.has(name));
        self.architecture.units.iter().find(is_present).expect("a baseline needs no extension")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A Zen 4 whose hypervisor hides AVX-512.
    fn host() -> Host {
        let features = "+avx,+avx2,+fma,+f16c,-avx512vl,-avx512bf16,-avx512vnni,-avxvnni".into();
        Host { triple: "x86_64-unknown-linux-gnu".into(), cpu: "znver4".into(), features }
    }

    fn machine(triple: Option<&str>, cpu: Option<&str>) -> Machine {
        Target::new(&host(), triple, cpu).unwrap().machine(1)
    }

    #[test]
    fn the_hosts_features_overrule_its_name() {
        let (found, named) = (machine(None, None), machine(None, Some("znver4")));
        assert_eq!((found.vector_bytes, named.vector_bytes), (32, 64));
        assert!(!found.instructions.bf16_dot && !found.instructions.mixed_byte_dot);
        assert!(named.instructions.bf16_dot && named.instructions.mixed_byte_dot);
        let target = Target::new(&host(), None, Some("znver4")).unwrap();
        assert!(target.runnable_on(&host()).unwrap_err().message.contains("no avx512vl"));
    }

    #[test]
    fn a_name_tells_the_dot_products() {
        let of = |cpu| machine(Some("aarch64-linux-gnu"), cpu).instructions;
        assert!(!of(None).signed_byte_dot);
        assert!(of(Some("neoverse-n1")).signed_byte_dot && !of(Some("neoverse-n1")).bf16_dot);
        assert!(of(Some("neoverse-v2")).mixed_byte_dot && of(Some("neoverse-v2")).bf16_dot);
    }

    #[test]
    fn a_tile_needs_registers_for_its_operands() {
        let avx2 = machine(None, Some("x86-64-v3"));
        assert!(avx2.holds_tile(6, 2) && avx2.holds_tile(1, 8));
        assert_eq!(avx2.spare_registers(4, 3), Some(0));
        assert_eq!(avx2.spare_registers(2, 6), None);
    }
}
