//! `mlir-opt-22` reads what we write, and we read what it writes.

use crate::{EVERYTHING, Program, samples};
use std::io::{Seek, Write};
use std::process::Command;
use tilewright_bytecode::NEWEST_VERSION;

const GENERIC: &str = "--mlir-print-op-generic";

pub fn is_installed() -> bool {
    let is_there = Command::new("mlir-opt-22").arg("--version").output().is_ok();
    assert!(
        is_there || std::env::var_os("TILEWRIGHT_TEST_TOOLS").is_none(),
        "mlir-opt-22 is missing"
    );
    is_there
}

/// What it prints, or what it complains of.
fn mlir_opt(input: &[u8], flags: &[&str]) -> Result<Vec<u8>, String> {
    let mut stdin = tempfile::tempfile().unwrap();
    stdin.write_all(input).unwrap();
    stdin.rewind().unwrap();
    let done = Command::new("mlir-opt-22")
        .arg("--allow-unregistered-dialect")
        .args(flags)
        .stdin(stdin)
        .output()
        .unwrap();
    if done.status.success() {
        Ok(done.stdout)
    } else {
        Err(String::from_utf8_lossy(&done.stderr).into_owned())
    }
}

fn printed(input: &[u8], flags: &[&str]) -> Result<String, String> {
    mlir_opt(input, flags).map(|bytes| String::from_utf8(bytes).unwrap())
}

pub fn bytecode(text: &str, version: u64) -> Vec<u8> {
    mlir_opt(text.as_bytes(), &["--emit-bytecode", &format!("--emit-bytecode-version={version}")])
        .unwrap()
}

fn assert_both_ways(name: &str, text: &str, version: u64, flags: &[&str]) {
    let theirs = bytecode(text, version);
    let expected = printed(&theirs, flags);
    let read =
        Program::read(&theirs).unwrap_or_else(|error| panic!("{name}, version {version}: {error}"));
    assert_eq!(
        printed(read.generic(true).as_bytes(), flags),
        expected,
        "reading {name}, version {version}"
    );
    assert_eq!(printed(&read.write(version), flags), expected, "writing {name}, version {version}");
}

#[test]
fn every_encoding_in_every_version() {
    for version in (0..=NEWEST_VERSION).filter(|_| is_installed()) {
        // MLIR's old versions cannot hold these properties.
        let text = EVERYTHING.replace(" disjoint", "").replace("<{property = 1 : i8}>", "");
        let text = if version < 5 { &text } else { EVERYTHING };
        assert_both_ways(
            "everything",
            text,
            version,
            &[GENERIC, "--mlir-print-debuginfo", "--mlir-print-local-scope"],
        );
    }
}

#[test]
fn the_properties_of_every_op() {
    if !is_installed() {
        return;
    }
    let is_upstreams = |text: &str| {
        !["transform.tw.", "#tt", "ttir.", "d2m.", "ttnn."].iter().any(|ours| text.contains(ours))
    };
    for (name, text) in
        samples().iter().filter(|(name, text)| name.contains("syntax") && is_upstreams(text))
    {
        let text = Program::parse(text).unwrap().generic(false);
        for version in [5, 6] {
            assert_both_ways(name, &text, version, &[GENERIC]);
        }
    }
}

#[test]
fn use_lists_are_mlirs_own() {
    if !is_installed() {
        return;
    }
    // Few uses of many are out of order here, which MLIR writes as pairs.
    let many = "%y = arith.addi %one, %one : index\n".repeat(12);
    let many: String = many
        .lines()
        .enumerate()
        .map(|(at, line)| line.replace("%y", &format!("%y{at}")) + "\n")
        .collect();
    for text in
        [EVERYTHING.to_owned(), EVERYTHING.replace("    %slice =", &format!("{many} %slice ="))]
    {
        // Both parsers link uses in the same order, except those that come before their definitions.
        let text = text
            .replace("%later, %later", "%x, %x")
            .replace("(%pair#1)", "()")
            .replace("(i2) ->", "() ->");
        let text = text.replace("(%pair#0, %pair#1) : (i1, i2)", "() : ()");
        assert_eq!(
            Program::read(&bytecode(&text, NEWEST_VERSION)).unwrap().use_lists(),
            Program::parse(&text).unwrap().use_lists()
        );
    }
}

#[test]
fn what_only_another_dialect_can_decode_is_refused_by_name() {
    if !is_installed() {
        return;
    }
    let text = "llvm.func @f()";
    let error = Program::read(&bytecode(text, NEWEST_VERSION)).err().unwrap();
    assert!(
        error.contains("the properties of 'llvm.func'")
            && error.contains("--emit-bytecode-version=4"),
        "{error}"
    );
    let written = Program::read(&bytecode(text, 4)).unwrap().write(NEWEST_VERSION);
    assert_eq!(printed(&written, &[]), printed(text.as_bytes(), &[]));
    let error =
        Program::read(&bytecode("func.func private @f(!quant.any<i8:f32>)", NEWEST_VERSION))
            .err()
            .unwrap();
    assert!(error.contains("the dialect \"quant\" has an encoding of its own"), "{error}");
}
