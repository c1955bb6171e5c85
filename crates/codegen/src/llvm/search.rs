//! Where libLLVM may be.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

pub const VARIABLE: &str = "TILEWRIGHT_LLVM";
/// The versions of a system library that are tried, newest first.
const VERSIONS: std::ops::RangeInclusive<u32> = 19..=26;

static BUNDLED: OnceLock<PathBuf> = OnceLock::new();

/// Names a folder whose `lib` may hold a libLLVM that was shipped with this program.
pub fn look_first_in(root: PathBuf) {
    BUNDLED.get_or_init(|| root);
}

/// The user's choice alone, if there is one. Otherwise a bundled one, then the Rust
/// toolchain's, then the system's.
pub fn candidates() -> Box<dyn Iterator<Item = PathBuf>> {
    if let Some(chosen) = std::env::var_os(VARIABLE).filter(|chosen| !chosen.is_empty()) {
        return Box::new([chosen.into()].into_iter());
    }
    let bundled = BUNDLED.get().into_iter().flat_map(|root| in_sysroot(root));
    let at_build_time = in_sysroot(Path::new(env!("TILEWRIGHT_SYSROOT")));
    let now = std::iter::once_with(current_sysroot).flatten().flat_map(|root| in_sysroot(&root));
    let system = installed(std::env::consts::OS, |name| std::env::var_os(name));
    Box::new(bundled.chain(at_build_time).chain(now).chain(system))
}

/// Where the usual packages of the system `os` put the library. The loader looks for a bare name.
fn installed(os: &str, variable: impl Fn(&str) -> Option<OsString>) -> Vec<PathBuf> {
    let folders = |name: &str, usual: &[&str]| -> Vec<PathBuf> {
        let chosen = variable(name).map(PathBuf::from).filter(|folder| folder.is_absolute());
        chosen.into_iter().chain(usual.iter().map(PathBuf::from)).collect()
    };
    // Homebrew links no LLVM into its own `lib`, and calls all but the latest `llvm@N`.
    let homebrew = |usual: &[&str], file: &str| -> Vec<PathBuf> {
        let older = VERSIONS.rev().map(|version| format!("llvm@{version}"));
        let formulas: Vec<_> = ["llvm".to_owned()].into_iter().chain(older).collect();
        let mut paths = Vec::new();
        for prefix in folders("HOMEBREW_PREFIX", usual) {
            paths.extend(formulas.iter().map(|name| prefix.join(format!("opt/{name}/lib/{file}"))));
        }
        paths
    };
    match os {
        "windows" => {
            let programs = folders("ProgramFiles", &[r"C:\Program Files"]).into_iter();
            let installer =
                programs.map(|folder| folder.join("LLVM").join("bin").join("LLVM-C.dll"));
            installer.chain(["LLVM-C.dll".into()]).collect()
        }
        "macos" => {
            let brewed = homebrew(&["/opt/homebrew", "/usr/local"], "libLLVM.dylib");
            [brewed, vec!["libLLVM.dylib".into()]].concat()
        }
        _ => {
            let names =
                |version| [format!("libLLVM.so.{version}.1"), format!("libLLVM-{version}.so")];
            let packaged = VERSIONS.rev().flat_map(names).map(PathBuf::from).collect();
            let brewed = homebrew(&["/home/linuxbrew/.linuxbrew"], "libLLVM.so");
            [packaged, vec!["libLLVM.so".into()], brewed].concat()
        }
    }
}

/// How to get a libLLVM on this system.
pub fn advice() -> &'static str {
    match std::env::consts::OS {
        "windows" => "install LLVM 19 or later with its own installer (`winget install LLVM.LLVM`)",
        "macos" => "install LLVM 19 or later (`brew install llvm`)",
        _ => {
            "install Rust with rustup, whose toolchain carries one, or LLVM 19 or later (Debian's \
              package is libllvm22)"
        }
    }
}

fn current_sysroot() -> Option<PathBuf> {
    let printed = Command::new("rustc").args(["--print", "sysroot"]).output().ok()?;
    Some(String::from_utf8(printed.stdout).ok()?.trim().into())
}

fn in_sysroot(root: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(root.join("lib")).into_iter().flatten().flatten();
    let libraries =
        entries.filter(|entry| entry.file_name().to_string_lossy().starts_with("libLLVM"));
    let mut paths: Vec<_> = libraries.map(|entry| entry.path()).collect();
    paths.sort_by(|a, b| b.cmp(a));
    paths
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn each_system_is_searched_where_its_packages_install() {
        let has = |os, path: &str| installed(os, |_| Some("/chosen".into())).contains(&path.into());
        assert!(has("macos", "/opt/homebrew/opt/llvm/lib/libLLVM.dylib"));
        assert!(has("macos", "/usr/local/opt/llvm@20/lib/libLLVM.dylib"));
        assert!(has("macos", "/chosen/opt/llvm/lib/libLLVM.dylib"));
        assert!(has("windows", "/chosen/LLVM/bin/LLVM-C.dll"));
        assert!(has("linux", "libLLVM.so.22.1"));
    }
}
