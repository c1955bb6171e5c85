//! Names this very build of the compiler, so that the cache never serves it another's code.

use std::hash::{DefaultHasher, Hasher};
use std::path::Path;

/// The crates that come after this one cannot change what it compiles.
const LATER: [&str; 3] = ["inspect", "python", "tilewright"];

fn add(path: &Path, hasher: &mut DefaultHasher) -> std::io::Result<()> {
    if !path.is_dir() {
        hasher.write(&std::fs::read(path)?);
        return Ok(());
    }
    entries(path)?.iter().try_for_each(|entry| add(entry, hasher))
}

fn entries(folder: &Path) -> std::io::Result<Vec<std::path::PathBuf>> {
    let mut paths =
        folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

fn main() -> std::io::Result<()> {
    let mut hasher = DefaultHasher::new();
    for member in entries(Path::new(".."))? {
        let sources = member.join("src");
        if sources.is_dir() && !LATER.iter().any(|later| member.ends_with(later)) {
            println!("cargo::rerun-if-changed={}", sources.display());
            add(&sources, &mut hasher)?;
        }
    }
    println!("cargo::rustc-env=TILEWRIGHT_BUILD={:016x}", hasher.finish());
    Ok(())
}
