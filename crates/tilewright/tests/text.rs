//! Reading and printing: exact round trips, mutated text, and the generated page of ops.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use tilewright_ir::{
    self as ir, Diagnostic, Ir, Op, ParseOptions, PrintOptions, Rewriter, Source, Trait,
};
use tilewright_passes as passes;

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// The files of a folder under `tests/`, by name.
fn samples(folder: &str) -> Vec<String> {
    let mut paths: Vec<_> = repository()
        .join("tests")
        .join(folder)
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    paths.sort();
    paths.iter().map(|path| std::fs::read_to_string(path).unwrap()).collect()
}

fn read(text: &str) -> Result<(Ir, Op), Diagnostic> {
    let mut ir = Ir::new();
    let module = ir::parse(
        &mut ir,
        Source::new("test.mlir", text),
        &ParseOptions { allow_unregistered: true },
    )?;
    ir::verify(&ir, module).map(|()| (ir, module))
}

fn reprint(text: &str, generic: bool) -> String {
    let (ir, module) = read(text).unwrap_or_else(|error| panic!("{}\n{text}", error.message));
    ir::print(&ir, module, &PrintOptions { generic, ..PrintOptions::default() })
}

#[test]
fn printed_text_comes_back_unchanged_through_both_forms() {
    let printed: Vec<_> = samples("syntax")
        .into_iter()
        .filter(|text| text.contains("gives this file back unchanged"))
        .collect();
    assert!(printed.len() >= 5);
    for text in printed {
        let body = text.split_once("\n\n").unwrap().1;
        assert_eq!(reprint(body, false), body);
        assert_eq!(reprint(&reprint(body, true), false), body);
    }
}

#[test]
fn line_ends_marks_and_encodings_do_not_matter() {
    let plain = "// größe ≤ 4\nfunc.func @f(%x: i32) -> i32 {\n  return %x : i32 // 終\n}\n";
    let utf16: Vec<u8> =
        format!("\u{feff}{plain}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin1 = [b"// gr\xf6\xdfe\n", plain.as_bytes()].concat();
    for bytes in [
        plain.replace('\n', "\r\n").into(),
        plain.replace('\n', "\r").into(),
        format!("\u{feff}{plain}").into(),
        utf16,
        latin1,
    ] {
        assert_eq!(
            reprint(&Source::from_bytes("test.mlir".into(), bytes).text, false),
            reprint(plain, false)
        );
    }
}

/// SplitMix64.
struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
        ((mixed ^ mixed >> 31) % bound as u64) as usize
    }
}

/// Drops, repeats or replaces a token. A replacement is mostly of the same sort, so that much still parses.
fn mutate(tokens: &mut Vec<&str>, random: &mut Random) {
    const NUMBERS: [&str; 8] = ["0", "1", "2", "-1", "7", "4294967296", "9223372036854775807", "?"];
    let at = random.below(tokens.len());
    let first = tokens[at].chars().next().unwrap();
    let is_alike = |other: &&str| {
        other.starts_with(first)
            || (first.is_alphabetic()
                && other.starts_with(char::is_alphabetic)
                && other.contains('.') == tokens[at].contains('.'))
    };
    match random.below(8) {
        0 => drop(tokens.drain(at..(at + 1 + random.below(3)).min(tokens.len()))),
        1 => tokens.insert(at, tokens[random.below(tokens.len())]),
        _ if first.is_ascii_digit() => tokens[at] = NUMBERS[random.below(NUMBERS.len())],
        _ => {
            let alike: Vec<_> = tokens.iter().copied().filter(is_alike).collect();
            tokens[at] = alike[random.below(alike.len())];
        }
    }
}

/// Valid text must print, read back the same, and stay valid under a pass.
fn check_valid(mut ir: Ir, module: Op, pass: &str) {
    for generic in [false, true] {
        let printed = ir::print(&ir, module, &PrintOptions { generic, ..PrintOptions::default() });
        assert_eq!(reprint(&printed, generic), printed);
    }
    passes::run(&mut Rewriter::new(&mut ir), module, pass, "")
        .unwrap_or_else(|error| panic!("{pass}: {}", error.message));
    ir::verify(&ir, module).unwrap_or_else(|error| panic!("after {pass}: {}", error.message));
}

/// `SEEDS=100000` searches longer.
#[test]
fn mutated_text_is_refused_or_stable() {
    let seeds = std::env::var("SEEDS").map_or(1000, |seeds| seeds.parse().unwrap());
    let valid =
        samples("syntax").into_iter().chain(samples("simplify")).filter(|text| read(text).is_ok());
    let texts: Vec<_> =
        valid.flat_map(|text| [reprint(&text, false), reprint(&text, true)]).collect();
    let token =
        regex::Regex::new(r#"\s*(?:"[^"]*"|[%@^#!][\w.]+|\d+|[a-wyzA-Z_][\w.]*|\S)"#).unwrap();
    let tokenized: Vec<Vec<_>> = texts
        .iter()
        .map(|text| token.find_iter(text).map(|found| found.as_str()).collect())
        .collect();
    let passes = [
        "canonicalize",
        "canonicalize",
        "cse",
        "sccp",
        "loop-invariant-code-motion",
        "lower-affine",
        "convert-linalg-to-loops",
        "linalg-generalize-named-ops",
        "linalg-fuse-elementwise-ops",
        "linalg-fold-unit-extent-dims",
        "fold-memref-alias-ops",
        "expand-strided-metadata",
    ];
    let (mut accepted, mut failures) = (0, Vec::new());
    for seed in 0..seeds {
        let mut random = Random(seed);
        let original = &tokenized[random.below(tokenized.len())];
        let mut tokens: Vec<_> = original.iter().map(|token| token.trim_start()).collect();
        (0..=random.below(2)).for_each(|_| mutate(&mut tokens, &mut random));
        let text = join(&tokens);
        let pass = passes[random.below(passes.len())];
        match std::panic::catch_unwind(|| {
            read(&text).map(|(ir, module)| check_valid(ir, module, pass)).is_ok()
        }) {
            Ok(is_valid) => accepted += u64::from(is_valid),
            Err(_) => failures.push(seed),
        }
        if failures.last() == Some(&seed) {
            eprintln!("seed {seed}, then {pass}:\n{text}\n");
        }
    }
    assert!(failures.is_empty(), "seeds {failures:?} failed");
    assert!((seeds / 10..seeds * 9 / 10).contains(&accepted), "{accepted} of {seeds} were valid");
}

/// Puts a blank only where two tokens would otherwise run together.
fn join(tokens: &[&str]) -> String {
    let mut text = String::new();
    for (before, token) in std::iter::once(&"").chain(tokens).zip(tokens) {
        let continues_number =
            before.starts_with(|c: char| c.is_ascii_digit() || c == '.') || *before == "x";
        let is_word = |c: char| c.is_alphanumeric() || c == '_';
        let run_together = before.ends_with(is_word)
            && token.starts_with(is_word)
            && !(continues_number && (token.starts_with(['x', 'e', 'E']) || *before == "x"));
        text.extend([if run_together { " " } else { "" }, token]);
    }
    text
}

fn page_of_ops() -> String {
    let mut page = "# Ops\n\n\
        The ops that Tilewright reads, verifies and prints, in the custom and the generic form of MLIR 22.\n\
        [transforms.md](transforms.md) says which steps of a schedule run, and [limits.md](limits.md) what does not.\n\n\
        This page is generated from the op table: `UPDATE=1 cargo test -p tilewright --test text` rewrites it.\n"
        .to_string();
    let mut ops: Vec<_> = ir::dialects::all_ops().collect();
    let section = |kind: &ir::OpKind| match kind.dialect() {
        _ if kind.traits.contains(&Trait::PatternSet) => "transform: pattern sets",
        dialect => dialect,
    };
    ops.sort_by_key(|kind| (kind.dialect() == "transform", section(kind), kind.0.name));
    for group in ops.chunk_by(|a, b| section(a) == section(b)) {
        write!(page, "\n## {}\n\n| Op | What it does |\n|---|---|\n", section(&group[0])).unwrap();
        group
            .iter()
            .for_each(|kind| writeln!(page, "| `{}` | {} |", kind.name, kind.doc.trim()).unwrap());
    }
    page
}

#[test]
fn the_page_of_ops_is_current() {
    let path = repository().join("docs/ops.md");
    if std::env::var_os("UPDATE").is_some() {
        std::fs::write(&path, page_of_ops()).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).unwrap() == page_of_ops(),
        "docs/ops.md is stale: run this test with UPDATE=1"
    );
}
