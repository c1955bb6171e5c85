//! Where libLLVM may be.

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
    let versioned =
        VERSIONS.rev().flat_map(|v| [format!("libLLVM.so.{v}.1"), format!("libLLVM-{v}.so")]);
    let system = versioned.map(PathBuf::from).chain([libloading::library_filename("LLVM").into()]);
    Box::new(bundled.chain(at_build_time).chain(now).chain(system))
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
