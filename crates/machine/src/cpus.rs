//! The CPUs that can be named, with their caches and extensions.
//!
//! LLVM aborts on a name that it does not know, and its C API does not tell what a name implies.
//! Extensions go by LLVM's names. Those that only intrinsics reach, such as for cryptography, are
//! left out.

use crate::caches::Caches;

/// CPUs that are alike in all that matters here.
#[derive(Debug)]
pub struct Family {
    names: &'static str,
    pub caches: Caches,
    pub has_spare_units: bool,
    /// Those beyond the architecture's baseline, in groups.
    extensions: &'static [&'static str],
}

impl Family {
    const fn with_spare_units(self) -> Self {
        Self { has_spare_units: true, ..self }
    }

    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        self.names.split(' ')
    }

    pub fn extensions(&self) -> impl Iterator<Item = &'static str> {
        self.extensions.iter().flat_map(|group| group.split(' '))
    }
}

#[derive(Debug)]
pub struct VectorUnit {
    /// The extension that brings it, unless the baseline has it.
    pub extension: Option<&'static str>,
    pub bytes: usize,
    pub registers: usize,
}

#[derive(Debug)]
pub struct Architecture {
    pub name: &'static str,
    /// The best comes first.
    pub units: &'static [VectorUnit],
    /// The baseline comes first.
    pub families: &'static [Family],
    /// The CPUs above the baseline that a library has code for, the best first.
    pub levels: &'static [Level],
}

#[derive(Debug)]
pub struct Level {
    pub cpu: &'static str,
    /// The elements of which a program must have some, to gain anything over the next level.
    pub for_elements: Option<Narrow>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Narrow {
    Integer,
    Bf16,
}

const fn level(cpu: &'static str, for_elements: Option<Narrow>) -> Level {
    Level { cpu, for_elements }
}

impl Architecture {
    pub fn cpus(&self) -> impl Iterator<Item = &'static str> {
        self.families.iter().flat_map(Family::names)
    }

    pub fn baseline(&self) -> &'static str {
        self.cpus().next().unwrap_or_default()
    }

    pub fn family(&self, cpu: &str) -> Option<&'static Family> {
        self.families.iter().find(|family| family.names().any(|name| name == cpu))
    }
}

/// Each CPU's name, with the extensions that it implies.
pub fn known_cpus() -> impl Iterator<Item = (&'static str, Vec<&'static str>)> {
    let families = ARCHITECTURES.iter().flat_map(|architecture| architecture.families);
    families.flat_map(|family| family.names().map(|name| (name, family.extensions().collect())))
}

const fn unit(extension: Option<&'static str>, bytes: usize, registers: usize) -> VectorUnit {
    VectorUnit { extension, bytes, registers }
}

/// `l1` and `l2` are in KB.
const fn family(
    names: &'static str,
    l1: i64,
    l2: i64,
    extensions: &'static [&'static str],
) -> Family {
    Family { names, has_spare_units: false, caches: Caches::kilobytes(l1, l2), extensions }
}

const V2: &str = "sse3 ssse3 sse4.1 sse4.2 popcnt";
const V3: &str = "avx avx2 f16c fma bmi bmi2 lzcnt movbe";
const V4: &str = "avx512f avx512dq avx512cd avx512bw avx512vl";
const ICE_LAKE: &str =
    "avx512vnni avx512ifma avx512vbmi avx512vbmi2 avx512bitalg avx512vpopcntdq gfni";
const ARM_8_2: &str = "rdm fullfp16 dotprod";
const ARM_8_6: &str = "complxnum fp16fml i8mm bf16";

#[rustfmt::skip]
pub const ARCHITECTURES: &[Architecture] = &[
    Architecture {
        name: "x86_64",
        units: &[unit(Some("avx512vl"), 64, 32), unit(Some("avx2"), 32, 16), unit(Some("avx"), 32, 16), unit(None, 16, 16)],
        levels: &[level("cooperlake", Some(Narrow::Bf16)), level("cascadelake", Some(Narrow::Integer)), level("x86-64-v4", None), level("x86-64-v3", None)],
        families: &[
            family("x86-64", 32, 512, &[]),
            family("x86-64-v2", 32, 512, &[V2]),
            family("x86-64-v3", 32, 512, &[V2, V3]),
            family("x86-64-v4 skylake-avx512", 32, 1024, &[V2, V3, V4]),
            family("core2", 32, 512, &["sse3 ssse3"]),
            family("nehalem westmere", 32, 256, &[V2]),
            family("sandybridge", 32, 256, &[V2, "avx"]),
            family("ivybridge", 32, 256, &[V2, "avx f16c"]),
            family("haswell broadwell skylake", 32, 256, &[V2, V3]),
            family("alderlake", 48, 1280, &[V2, V3, "gfni avxvnni"]),
            family("raptorlake meteorlake", 48, 2048, &[V2, V3, "gfni avxvnni"]),
            family("cascadelake", 32, 1024, &[V2, V3, V4, "avx512vnni"]),
            family("cooperlake", 32, 1024, &[V2, V3, V4, "avx512vnni avx512bf16"]),
            family("icelake-client", 32, 512, &[V2, V3, V4, ICE_LAKE]),
            family("icelake-server tigerlake", 48, 1280, &[V2, V3, V4, ICE_LAKE]),
            family("sapphirerapids emeraldrapids graniterapids", 48, 2048, &[V2, V3, V4, ICE_LAKE, "avx512bf16 avx512fp16 avxvnni"]),
            family("znver1 znver2 znver3", 32, 512, &[V2, V3, "sse4a"]).with_spare_units(),
            family("znver4", 32, 1024, &[V2, V3, V4, ICE_LAKE, "avx512bf16 sse4a"]).with_spare_units(),
            family("znver5", 48, 1024, &[V2, V3, V4, ICE_LAKE, "avx512bf16 sse4a avxvnni"]).with_spare_units(),
        ],
    },
    Architecture {
        name: "aarch64",
        units: &[unit(None, 16, 32)],
        levels: &[level("cortex-a76", Some(Narrow::Integer))],
        families: &[
            family("generic cortex-a72", 32, 512, &[]),
            family("cortex-a53", 32, 256, &[]),
            family("cortex-a55", 32, 256, &[ARM_8_2]),
            family("cortex-a76 cortex-a78", 32, 512, &[ARM_8_2]),
            family("neoverse-n1", 64, 1024, &[ARM_8_2]),
            family("neoverse-v1", 64, 1024, &[ARM_8_2, ARM_8_6, "sha3 sve"]),
            family("neoverse-n2 neoverse-v2", 64, 1024, &[ARM_8_2, ARM_8_6, "sve sve2"]),
            family("apple-m1", 128, 3072, &[ARM_8_2, "complxnum fp16fml sha3"]),
            family("apple-m2 apple-m3 apple-m4", 128, 3072, &[ARM_8_2, ARM_8_6, "sha3"]),
        ],
    },
    Architecture {
        name: "riscv64",
        units: &[unit(Some("v"), 16, 32), unit(None, 8, 32)],
        levels: &[],
        families: &[
            family("sifive-u74", 32, 512, &[]),
            family("sifive-x280 sifive-p670 spacemit-x60", 32, 512, &["v"]),
        ],
    },
];
