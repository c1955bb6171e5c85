//! Runs the tests under `python/tests` on the extension that this build has just made.
//!
//! The first run makes a virtual environment in the target folder. `PYTEST_ADDOPTS` picks tests.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::path::Path;
use std::process::Command;
use std::{env, fs};

fn run(command: &mut Command) {
    let status = command.status().unwrap_or_else(|cause| panic!("cannot run {command:?}: {cause}"));
    assert!(status.success(), "{command:?} failed");
}

#[test]
fn pytest() -> std::io::Result<()> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize()?;
    let environment = Path::new(env!("CARGO_TARGET_TMPDIR")).join("venv");
    let python = environment.join("bin/python");
    let mut lists = vec![root.join("python/tests/requirements.txt")];
    if env::var_os("TILEWRIGHT_TEST_TOOLS").is_some() {
        lists.push(root.join("python/tests/requirements-peers.txt"));
    }
    let wanted = lists.iter().map(fs::read_to_string).collect::<Result<String, _>>()?;
    let installed = environment.join("has");
    if !fs::read_to_string(&installed).is_ok_and(|present| present.starts_with(&wanted)) {
        let system = env::var_os("PYO3_PYTHON").unwrap_or("python3".into());
        run(Command::new(system).args(["-m", "venv", "--clear"]).arg(&environment));
        let mut pip = Command::new(&python);
        pip.args(["-m", "pip", "install", "--quiet", "--disable-pip-version-check"]);
        // Most of a large package is never imported.
        pip.args(["--no-compile", "--no-cache-dir"]);
        for list in &lists {
            pip.arg("-r").arg(list);
        }
        run(&mut pip);
        fs::write(installed, wanted)?;
    }

    // Cargo puts the library beside this test. A running Python may still have the last one mapped.
    let built =
        env::current_exe()?.with_file_name(format!("{DLL_PREFIX}tilewright_python{DLL_SUFFIX}"));
    let placed = root.join("python/tilewright/_core.abi3.so");
    let _ = fs::remove_file(&placed);
    fs::copy(built, placed)?;
    let mut pytest = Command::new(python);
    run(pytest
        .args(["-m", "pytest", "-q"])
        .current_dir(&root)
        .env("PYTHONPATH", root.join("python")));
    Ok(())
}
