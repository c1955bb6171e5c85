//! Runs every `.mlir` file under `tests/` by the directives in its comments.
//!
//! - `// RUN: tilewright opt FLAGS %s | FileCheck %s` must succeed. `not` before a command expects
//!   exit status 1, `partly` 3, and `2>&1` adds its standard error to what is checked.
//! - `// EXEC: @name` calls that function on seeded data: interpreted without the schedule,
//!   interpreted with it, and compiled for each vector width that this machine has.

mod commands;
mod execution;
mod patterns;

use libtest_mimic::{Arguments, Failed, Trial};
use std::path::{Path, PathBuf};

fn mlir_files(folder: &Path) -> Vec<PathBuf> {
    let mut entries: Vec<_> =
        std::fs::read_dir(folder).into_iter().flatten().map(|e| e.unwrap().path()).collect();
    entries.sort();
    let within = |path: PathBuf| if path.is_dir() { mlir_files(&path) } else { vec![path] };
    entries
        .into_iter()
        .flat_map(within)
        .filter(|path| path.extension().is_some_and(|e| e == "mlir"))
        .collect()
}

/// The rest of each comment that starts with `name`. A backslash at the end joins the next.
fn directives(text: &str, name: &str) -> Vec<String> {
    let found =
        text.lines().filter_map(|line| line.trim().strip_prefix("//")?.trim().strip_prefix(name));
    let joined = found.map(str::trim).collect::<Vec<_>>().join("\n").replace("\\\n", " ");
    joined.lines().map(str::to_owned).collect()
}

fn test_file(path: &Path) -> Result<(), Failed> {
    let text = std::fs::read_to_string(path)?;
    let (runs, mut calls) = (directives(&text, "RUN:"), 0);
    runs.iter().try_for_each(|line| commands::run(line, path))?;
    for chunk in text.split("\n// -----") {
        for line in directives(chunk, "EXEC:") {
            for function in line.split([' ', ',']).filter_map(|word| word.strip_prefix('@')) {
                execution::compare(chunk, function)?;
                calls += 1;
            }
        }
    }
    if runs.is_empty() && calls == 0 {
        Err("the file has no RUN or EXEC line".into())
    } else {
        Ok(())
    }
}

fn main() {
    let tests = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests");
    let trial = |path: PathBuf| {
        let name = path.strip_prefix(&tests).unwrap().display().to_string();
        Trial::test(name, move || test_file(&path))
    };
    // A folder named `inputs` holds what other tests load.
    let files =
        mlir_files(&tests).into_iter().filter(|path| !path.iter().any(|part| part == "inputs"));
    libtest_mimic::run(&Arguments::from_args(), files.map(trial).collect()).exit();
}
