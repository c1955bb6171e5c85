//! The CPU that code is generated for, and what its vector unit offers.

use crate::{error, llvm};
use tilewright_ir::Diagnostic;

/// A level of an instruction set.
#[derive(Debug)]
struct VectorUnit {
    architecture: &'static str,
    /// The feature by which LLVM says that a host has this level.
    feature: Option<&'static str>,
    vector_bytes: usize,
    registers: usize,
    /// LLVM aborts on a name that it does not know, so only these are passed on.
    cpus: &'static [&'static str],
}

/// The best level of each architecture comes first.
#[rustfmt::skip]
const VECTOR_UNITS: &[VectorUnit] = &[
    VectorUnit { architecture: "x86_64", feature: Some("avx512vl"), vector_bytes: 64, registers: 32,
        cpus: &["x86-64-v4", "skylake-avx512", "cascadelake", "cooperlake", "icelake-client",
            "icelake-server", "tigerlake", "sapphirerapids", "emeraldrapids", "graniterapids",
            "znver4", "znver5"] },
    VectorUnit { architecture: "x86_64", feature: Some("avx2"), vector_bytes: 32, registers: 16,
        cpus: &["x86-64-v3", "haswell", "broadwell", "skylake", "alderlake", "raptorlake",
            "meteorlake", "znver1", "znver2", "znver3"] },
    VectorUnit { architecture: "x86_64", feature: Some("avx"), vector_bytes: 32, registers: 16,
        cpus: &["sandybridge", "ivybridge"] },
    VectorUnit { architecture: "x86_64", feature: None, vector_bytes: 16, registers: 16,
        cpus: &["x86-64", "x86-64-v2", "core2", "nehalem", "westmere"] },
    VectorUnit { architecture: "aarch64", feature: None, vector_bytes: 16, registers: 32,
        cpus: &["generic", "cortex-a53", "cortex-a55", "cortex-a72", "cortex-a76", "cortex-a78",
            "neoverse-n1", "neoverse-n2", "neoverse-v1", "neoverse-v2", "apple-m1", "apple-m2",
            "apple-m3", "apple-m4"] },
    VectorUnit { architecture: "riscv64", feature: Some("v"), vector_bytes: 16, registers: 32,
        cpus: &["sifive-x280", "sifive-p670", "spacemit-x60"] },
    VectorUnit { architecture: "riscv64", feature: None, vector_bytes: 8, registers: 32,
        cpus: &["sifive-u74"] },
];

/// The KB of one core's first two levels of data cache, where they are not 32 and 512.
#[rustfmt::skip]
const CACHES: &[(i64, i64, &[&str])] = &[
    (32, 256, &["haswell", "broadwell", "skylake", "sandybridge", "ivybridge", "nehalem", "westmere",
        "cortex-a53", "cortex-a55"]),
    (32, 1024, &["x86-64-v4", "skylake-avx512", "cascadelake", "cooperlake", "znver4"]),
    (48, 1024, &["znver5"]),
    (48, 1280, &["icelake-server", "tigerlake", "alderlake"]),
    (48, 2048, &["sapphirerapids", "emeraldrapids", "graniterapids", "raptorlake", "meteorlake"]),
    (64, 1024, &["neoverse-n1", "neoverse-n2", "neoverse-v1", "neoverse-v2"]),
    (128, 3072, &["apple-m1", "apple-m2", "apple-m3", "apple-m4"]),
];

#[derive(Clone, Debug)]
pub struct Target {
    pub(crate) triple: String,
    pub(crate) cpu: String,
    pub(crate) features: String,
    unit: &'static VectorUnit,
    /// Why the host cannot run this target's code.
    foreign: Option<String>,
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

#[cfg(test)]
pub fn known_cpus() -> impl Iterator<Item = &'static str> {
    VECTOR_UNITS.iter().flat_map(|unit| unit.cpus).copied()
}

impl Target {
    /// The host, unless a triple or a CPU is named.
    pub fn new(triple: Option<&str>, cpu: Option<&str>) -> Result<Self, Diagnostic> {
        let host = llvm::host()?;
        let triple = triple.filter(|triple| !names_host(triple, &host.triple));
        let triple = triple.unwrap_or(&host.triple);
        let architecture = architecture_of(triple);
        let units: Vec<_> =
            VECTOR_UNITS.iter().filter(|u| u.architecture == architecture).collect();
        let plain = triple.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        let Some(&baseline) = units.last().filter(|_| plain) else {
            return Err(error(format!("the target `{triple}` is not supported"))
                .help("name a triple for x86_64, aarch64 or riscv64, such as aarch64-linux-gnu"));
        };
        let is_native = architecture == architecture_of(&host.triple);
        let host_has = |unit: &VectorUnit| {
            let listed = |name| host.features.split(',').any(|f| f.strip_prefix('+') == Some(name));
            is_native && unit.feature.is_none_or(listed)
        };
        let cpu = cpu.filter(|&cpu| cpu != "native");
        if is_native && cpu.is_none() {
            let unit = units.into_iter().find(|unit| host_has(unit)).unwrap_or(baseline);
            let (cpu, features) = (host.cpu.clone(), host.features.clone());
            let foreign = (triple != host.triple).then(|| format!("it is {}", host.triple));
            return Ok(Self { triple: triple.to_owned(), cpu, features, unit, foreign });
        }
        let cpu = cpu.unwrap_or(baseline.cpus[0]);
        let Some(&unit) = units.iter().find(|unit| unit.cpus.contains(&cpu)) else {
            let known: Vec<_> = units.iter().flat_map(|unit| unit.cpus).copied().collect();
            return Err(error(format!("`{cpu}` is not a known {architecture} CPU"))
                .help(format!("choose one of native, {}", known.join(", "))));
        };
        let foreign = match unit.feature {
            _ if triple != host.triple => Some(format!("it is {}", host.triple)),
            Some(feature) if !host_has(unit) => Some(format!("it has no {feature}")),
            _ => None,
        };
        Ok(Self {
            triple: triple.to_owned(),
            cpu: cpu.to_owned(),
            features: String::new(),
            unit,
            foreign,
        })
    }

    /// This target without the extensions that the host lacks, or why the host cannot run it.
    pub(crate) fn runnable(&self) -> Result<Self, Diagnostic> {
        if let Some(reason) = &self.foreign {
            let Self { cpu, triple, .. } = self;
            return Err(error(format!(
                "this machine cannot run code for {cpu} ({triple}): {reason}"
            ))
            .help("leave out --cpu and --target, or use `build` to write the code to a file"));
        }
        if !self.features.is_empty() {
            return Ok(self.clone());
        }
        let host = llvm::host()?;
        let lacking: Vec<_> = host.features.split(',').filter(|f| f.starts_with('-')).collect();
        Ok(Self { features: lacking.join(","), ..self.clone() })
    }

    /// The oldest CPU of the same architecture.
    pub(crate) fn baseline(&self) -> Self {
        let oldest = VECTOR_UNITS.iter().rfind(|unit| unit.architecture == self.unit.architecture);
        let unit = oldest.unwrap_or(self.unit);
        Self { cpu: unit.cpus[0].to_owned(), features: String::new(), unit, ..self.clone() }
    }

    pub fn cpu(&self) -> &str {
        &self.cpu
    }

    /// The bytes of the first two levels of data cache of a CPU that was named. The host's are
    /// better asked of the system.
    pub fn caches(&self) -> Option<(i64, i64)> {
        let listed = CACHES.iter().find(|entry| entry.2.contains(&self.cpu.as_str()));
        let (l1, l2) = listed.map_or((32, 512), |entry| (entry.0, entry.1));
        self.features.is_empty().then_some((l1 << 10, l2 << 10))
    }

    /// Whether instructions convert between `f16` and `f32`.
    pub(crate) fn converts_f16(&self) -> bool {
        match self.unit.architecture {
            "x86_64" => {
                matches!(self.unit.feature, Some("avx2" | "avx512vl"))
                    && !self.features.contains("-f16c")
            }
            other => other == "aarch64",
        }
    }

    pub fn vector_bytes(&self) -> usize {
        self.unit.vector_bytes
    }

    pub fn vector_registers(&self) -> usize {
        self.unit.registers
    }
}
