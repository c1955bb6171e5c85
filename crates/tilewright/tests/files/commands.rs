//! The pipelines of `RUN` lines.

use crate::patterns;
use std::io::{Seek, Write};
use std::path::Path;
use std::process::Command;

pub fn run(line: &str, file: &Path) -> Result<(), String> {
    let words = shlex::split(line).ok_or("unbalanced quotes")?;
    let (this, folder) = (file.to_str().unwrap(), file.parent().unwrap().to_str().unwrap());
    let words: Vec<_> =
        words.iter().map(|word| word.replace("%s", this).replace("%S", folder)).collect();
    let mut piped = String::new();
    for stage in words.split(|word| word == "|") {
        let stage: Vec<_> = stage.iter().map(String::as_str).collect();
        piped = match &stage[..] {
            ["tilewright", arguments @ ..] => tilewright(arguments, &piped, 0),
            ["not", "tilewright", arguments @ ..] => tilewright(arguments, &piped, 1),
            ["partly", "tilewright", arguments @ ..] => tilewright(arguments, &piped, 3),
            ["FileCheck", arguments @ ..] => file_check(arguments, &piped).map(|()| String::new()),
            _ => Err(format!("unknown command {stage:?}")),
        }
        .map_err(|why| format!("RUN: {line}\n{why}"))?;
    }
    Ok(())
}

fn tilewright(arguments: &[&str], input: &str, status: i32) -> Result<String, String> {
    let mut stdin = tempfile::tempfile().unwrap();
    stdin.write_all(input.as_bytes()).unwrap();
    stdin.rewind().unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_tilewright"));
    let done = command
        .args(arguments.iter().filter(|&&word| word != "2>&1"))
        .stdin(stdin)
        .output()
        .unwrap();
    let [out, err] = [&done.stdout, &done.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    if done.status.code() != Some(status) {
        return Err(format!("{}, where {status} was expected\n{err}", done.status));
    }
    Ok(if arguments.contains(&"2>&1") { format!("{err}{out}") } else { out.into_owned() })
}

fn file_check(arguments: &[&str], output: &str) -> Result<(), String> {
    let [file, flags @ ..] = arguments else { return Err("FileCheck needs a file".into()) };
    let prefixes = match flags {
        [] => "CHECK",
        ["--check-prefix", prefix] => prefix,
        [flag] if flag.contains("check-prefix") => flag.split('=').next_back().unwrap(),
        _ => return Err(format!("unknown flags {flags:?}")),
    };
    let text = std::fs::read_to_string(file).map_err(|cause| cause.to_string())?;
    patterns::check(&text, prefixes, output)
        .map_err(|why| format!("{why}\n--- in the output ---\n{output}"))
}
