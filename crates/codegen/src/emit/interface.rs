//! A kernel as C sees it: its names, its prototypes and its header.
//!
//! Nothing of the user's reaches the header but names that are C identifiers, and numbers.

use super::element_of;
use std::collections::BTreeSet;
use std::fmt::Write;
use tilewright_ir::{DYNAMIC, Type};
use tilewright_machine::Target;
use tilewright_runtime::Element;

/// The status of a call on a CPU that is too old.
pub const UNSUPPORTED_CPU: i32 = 4;
/// The status where a file of weights is missing, or is not the library's.
pub const BAD_WEIGHTS: i32 = 5;

#[derive(Clone, Copy)]
pub struct Parameter {
    pub ty: Type,
    /// Whether it is a memref that a call may write to, or a tensor that the caller gives up.
    pub is_updated: bool,
    /// The result of fixed size that a call leaves in it, if it is donated.
    pub becomes: Option<usize>,
}

/// The types are those of the function before its schedule. They are ranked, and can run.
pub struct Interface {
    /// The plain entry, and the start of the other names.
    pub name: String,
    /// What follows `_mlir_ciface_`.
    pub mlir_name: String,
    pub parameters: Vec<Parameter>,
    pub results: Vec<Type>,
    /// What the header calls each parameter, and then each result. See [`c_names`].
    pub names: Vec<String>,
}

/// A name for each of a kernel's parameters and results. One that a model gave is kept as far as C
/// allows. The others are numbered.
pub fn c_names(inputs: &[Option<&str>], outputs: &[Option<&str>]) -> Vec<String> {
    let numbered =
        |stem: &str, count: usize| Vec::from_iter((0..count).map(|at| format!("{stem}{at}")));
    let plain = [numbered("arg", inputs.len()), numbered("result", outputs.len())].concat();
    // A name also stands for its open sizes, which end in `_size` and a number.
    let mut taken: BTreeSet<_> =
        plain.iter().cloned().chain(["result", "results"].map(str::to_owned)).collect();
    let name = |(given, plain): (&Option<&str>, String)| {
        let Some(given) = given else { return plain };
        let words: Vec<_> = given
            .split(|c: char| !c.is_ascii_alphanumeric())
            .filter(|word| !word.is_empty())
            .collect();
        let own = words.join("_");
        let could_be_macro = !own.contains(|c: char| c.is_ascii_lowercase()) && own.len() > 1
            || own == "I"
            || own == "errno";
        let is_size = words
            .last()
            .and_then(|last| last.strip_prefix("size"))
            .is_some_and(|rest| rest.parse::<usize>().is_ok());
        let is_usable = is_identifier(&own)
            && !is_reserved(&own)
            && !SYSTEM_MACROS.contains(&own.as_str())
            && !own.starts_with("tw_")
            && !own.starts_with("tilewright_");
        let longer = format!("{plain}_{own}");
        let candidates =
            [(is_usable && !could_be_macro).then_some(own), (!words.is_empty()).then_some(longer)];
        candidates
            .into_iter()
            .flatten()
            .find(|name| !is_size && taken.insert(name.clone()))
            .unwrap_or(plain)
    };
    inputs.iter().chain(outputs).zip(plain).map(name).collect()
}

const KEYWORDS: &str = "alignas alignof and asm auto bitand bitor bool break case catch char class \
    compl concept const constexpr continue decltype default delete do double else enum explicit \
    export extern false float for friend goto if inline int long main mutable namespace new noexcept \
    not nullptr operator or private protected public register requires restrict return short signed \
    sizeof static struct switch template this throw true try typedef typeid typename typeof union \
    unsigned using virtual void volatile while xor and_eq co_await co_return co_yield const_cast \
    consteval constinit dynamic_cast not_eq or_eq reinterpret_cast static_assert static_cast \
    thread_local typeof_unqual xor_eq std defined offsetof NULL";
/// How the limits and constants of `stdint.h` end.
const MACRO_ENDINGS: [&str; 4] = ["_MIN", "_MAX", "_WIDTH", "_C"];
/// Macros that compilers define unless they are asked for strict C.
const SYSTEM_MACROS: [&str; 2] = ["linux", "unix"];
const OWN_PREFIXES: [&str; 7] =
    ["tw_", "tw1_", "tw2_", "TW_", "tilewright_memref_", "TILEWRIGHT_", "_"];

pub fn is_identifier(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// Why a C program could not define a function of this name.
pub fn unusable_because(name: &str) -> Option<&'static str> {
    if !is_identifier(name) {
        Some("is not a C identifier")
    } else if is_reserved(name) {
        Some("is reserved in C or C++")
    } else if OWN_PREFIXES.iter().any(|prefix| name.starts_with(prefix)) || name == "tw" {
        Some("starts as the library's own names do")
    } else {
        let is_taken = is_in_c_library(name) || is_in_c_library(&format!("{name}_error"));
        is_taken.then_some("belongs to the C library")
    }
}

fn is_reserved(name: &str) -> bool {
    let families = ["INT", "UINT", "SIZE_", "PTRDIFF_", "WCHAR_", "WINT_", "SIG_ATOMIC_"];
    let is_limit = families.iter().any(|family| name.starts_with(family))
        && MACRO_ENDINGS.iter().any(|ending| name.ends_with(ending));
    is_limit || name.ends_with("_t") || KEYWORDS.split_whitespace().any(|keyword| keyword == name)
}

#[allow(unsafe_code)]
fn is_in_c_library(name: &str) -> bool {
    // SAFETY: the C library is loaded already, and the symbol is only looked for.
    let has = |file: &str| unsafe {
        libloading::Library::new(file)
            .is_ok_and(|found| found.get::<*const ()>(name.as_bytes()).is_ok())
    };
    name == "pthread_atfork" || has("libc.so.6") || has("libm.so.6")
}

/// A narrow float is its bits.
fn c_type(ty: Type) -> String {
    let sign = if ty.element().is_unsigned() { "u" } else { "" };
    match element_of(ty.element()) {
        Some(Element::F32) => "float".to_owned(),
        Some(Element::F64) => "double".to_owned(),
        Some(Element::F16 | Element::BF16) => "uint16_t".to_owned(),
        Some(Element::F8(_)) => "uint8_t".to_owned(),
        Some(Element::Int(1)) => "bool".to_owned(),
        element => format!("{sign}int{}_t", 8 * element.map_or(8, Element::size)),
    }
}

/// How MLIR's entry passes a scalar by value.
fn mlir_scalar_type(ty: Type) -> String {
    match element_of(ty) {
        Some(Element::F16) => "_Float16".to_owned(),
        Some(Element::BF16) => "__bf16".to_owned(),
        _ => c_type(ty),
    }
}

/// The preprocessor's test for whether a compiler has that type, unless all have it.
fn availability(ty: Type) -> Option<&'static str> {
    match element_of(ty)? {
        Element::F16 => Some("defined(__FLT16_MAX__)"),
        Element::BF16 => Some("(defined(__BFLT16_MAX__) || __clang_major__ >= 17)"),
        _ => None,
    }
}

fn described(ty: Type) -> String {
    let size = |&size: &i64| if size == DYNAMIC { "?x".to_owned() } else { format!("{size}x") };
    format!("{}{}", ty.shape().iter().map(size).collect::<String>(), ty.element())
}

/// Such as `int64_t arg0_size1`, for each dynamic dimension.
fn sizes(ty: Type, of: &str, star: &str) -> impl Iterator<Item = String> {
    let dynamic = (0..ty.rank()).filter(move |&dim| ty.shape()[dim] == DYNAMIC);
    dynamic.map(move |dim| format!("int64_t {star}{of}_size{dim}"))
}

fn descriptor(ty: Type) -> String {
    format!("tilewright_memref_{}d_{}", ty.rank(), c_type(ty).trim_end_matches("_t"))
}

fn listed(parameters: Vec<String>) -> String {
    if parameters.is_empty() { "void".to_owned() } else { parameters.join(", ") }
}

impl Interface {
    fn result_name(&self, position: usize) -> &str {
        &self.names[self.parameters.len() + position]
    }

    /// The plain entry's declaration, without its semicolon.
    pub fn prototype(&self) -> String {
        let mut all = Vec::new();
        for (position, &Parameter { ty, is_updated, .. }) in self.parameters.iter().enumerate() {
            let (name, element) = (&self.names[position], c_type(ty));
            all.push(match (ty.is_shaped(), is_updated) {
                (false, _) => format!("{element} {name}"),
                (true, false) => format!("const {element} *{name}"),
                (true, true) => format!("{element} *{name}"),
            });
            all.extend(sizes(ty, name, ""));
        }
        for (position, &ty) in self.results.iter().enumerate() {
            let (name, stars) =
                (self.result_name(position), if ty.is_static() { "*" } else { "**" });
            all.push(format!("{} {stars}{name}", c_type(ty)));
            all.extend(sizes(ty, name, "*"));
        }
        format!("int {}({})", self.name, listed(all))
    }

    /// The scalar that MLIR's entry returns. Other results go through its first parameter.
    pub(crate) fn mlir_return(&self) -> Option<Type> {
        self.results.first().copied().filter(|ty| self.results.len() == 1 && !ty.is_shaped())
    }

    /// MLIR's entry, after the types that it needs.
    fn mlir_declarations(&self) -> String {
        let types =
            self.parameters.iter().map(|parameter| parameter.ty).chain(self.results.clone());
        let (mut text, mut seen) = (String::new(), BTreeSet::new());
        for ty in types.filter(|&ty| ty.is_shaped() && seen.insert(descriptor(ty))) {
            let (name, element, rank) = (descriptor(ty), c_type(ty), ty.rank());
            let guard = name.to_uppercase();
            let dims =
                if rank > 0 { format!(", sizes[{rank}], strides[{rank}]") } else { String::new() };
            let _ = write!(
                text,
                "#ifndef {guard}\n#define {guard}\ntypedef struct {{\n  {element} *allocated, *aligned;\n  \
                 int64_t offset{dims};\n}} {name};\n#endif\n\n"
            );
        }
        let by_value = |ty: Type| if ty.is_shaped() { descriptor(ty) } else { c_type(ty) };
        let mut all = Vec::new();
        match self.results[..] {
            [only] if only.is_shaped() => all.push(format!("{} *result", descriptor(only))),
            [] | [_] => {}
            ref several => {
                text += "typedef struct {\n";
                for (position, &ty) in several.iter().enumerate() {
                    let _ = writeln!(text, "  {} {};", by_value(ty), self.result_name(position));
                }
                let _ = write!(text, "}} {}_results;\n\n", self.name);
                all.push(format!("{}_results *results", self.name));
            }
        }
        for (position, &Parameter { ty, .. }) in self.parameters.iter().enumerate() {
            all.push(match ty.is_shaped() {
                true => format!("{} *{}", descriptor(ty), self.names[position]),
                false => format!("{} {}", mlir_scalar_type(ty), self.names[position]),
            });
        }
        let (name, returned) =
            (&self.mlir_name, self.mlir_return().map_or("void".to_owned(), mlir_scalar_type));
        let passed = self.parameters.iter().map(|parameter| parameter.ty).chain(self.mlir_return());
        let tests: BTreeSet<_> = passed.filter_map(availability).collect();
        let extension = if tests.is_empty() { "" } else { "__extension__ " };
        let tests: String = tests.iter().map(|test| format!(" && {test}")).collect();
        format!(
            "{text}/* MLIR's C interface. Arguments may have any strides. The caller frees each result's\n \
             * `allocated`. A failure prints its message and aborts. */\n\
             #if !defined(TILEWRIGHT_CIFACE_{name}){tests}\n#define TILEWRIGHT_CIFACE_{name}\n\
             {extension}{returned} _mlir_ciface_{name}({});\n#endif\n",
            listed(all)
        )
    }

    /// The header of a library with code for these CPUs.
    pub fn cpu_header(&self, levels: &[Target], has_weights_file: bool) -> String {
        let threads = format!(
            "#ifndef TILEWRIGHT_UNSUPPORTED_CPU\n#define TILEWRIGHT_UNSUPPORTED_CPU {}\n#endif\n\n\
             /* How many threads later calls use. 0 is one for each core that the process may use. */\n\
             void {}_set_threads(int count);\n\n{}",
            UNSUPPORTED_CPU,
            self.name,
            self.mlir_declarations()
        );
        let weights = format!(
            "#ifndef TILEWRIGHT_BAD_WEIGHTS\n#define TILEWRIGHT_BAD_WEIGHTS {BAD_WEIGHTS}\n#endif\n\n\
             /* Maps the file of weights that was written with this library, for all its functions, and\n \
             * gives a status. Call it before them. The file must not change while the process runs. */\n\
             int {}_load_weights(const char *path);\n\n",
            self.name
        );
        let more = if has_weights_file { weights + &threads } else { threads };
        let cpus: Vec<_> = levels.iter().map(|level| level.cpu.as_str()).collect();
        let (cpus, triple) = (cpus.join(", "), &levels[0].triple);
        self.header(&format!("{cpus} ({triple}). Link with -lm -pthread"), &more)
    }

    /// A header with the plain entry and its errors, and then `more`.
    pub fn header(&self, built_for: &str, more: &str) -> String {
        let (name, mut legend) = (&self.name, String::new());
        for (position, parameter) in self.parameters.iter().enumerate() {
            let note = match (parameter.becomes, parameter.is_updated, parameter.ty.is_tensor()) {
                (Some(result), ..) => format!(
                    ", updated in place. Pass it as {} too, and nothing is copied",
                    self.result_name(result)
                ),
                (None, true, true) => ", which may be overwritten".to_owned(),
                (None, true, false) => ", updated in place".to_owned(),
                (None, false, _) => String::new(),
            };
            let _ = writeln!(
                legend,
                " *   {}: {}{note}",
                self.names[position],
                described(parameter.ty)
            );
        }
        for (position, &ty) in self.results.iter().enumerate() {
            let note = if ty.is_static() { "" } else { ", allocated for the caller to free()" };
            let _ =
                writeln!(legend, " *   {}: {}{note}", self.result_name(position), described(ty));
        }
        let undefine = match SYSTEM_MACROS.contains(&name.as_str()) {
            true => format!("\n#undef {name}\n"),
            false => String::new(),
        };
        format!(
            "/* Written by Tilewright for {built_for}. */
#ifndef TILEWRIGHT_{name}_H
#define TILEWRIGHT_{name}_H

#include <stdbool.h>
#include <stdint.h>
{undefine}
#ifdef __cplusplus
extern \"C\" {{
#endif

#ifndef TILEWRIGHT_OK
#define TILEWRIGHT_OK 0
#define TILEWRIGHT_CHECK_FAILED 1
#define TILEWRIGHT_OUT_OF_MEMORY 2
#endif

/* Runs the kernel, and gives a status. Several threads may call it at once.
 * Arrays are dense and row-major. One that is written must overlap no other.
{legend} */
{};

/* Why this thread's last failed call failed. */
const char *{name}_error(void);

{more}
#ifdef __cplusplus
}}
#endif
#endif
",
            self.prototype()
        )
    }
}
