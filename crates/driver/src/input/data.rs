//! The files that hold an ONNX model's external data.
//!
//! A model comes from anywhere, so it may name no file outside its own folder. Where the model is
//! itself a link, as in Hugging Face's cache, the folder that it leads to is its own too.

use super::{LFS_POINTER, lfs_help};
use crate::mapped;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Component, Path};
use tilewright_import::onnx::Model;
use tilewright_ir::{Bytes, Diagnostic, Loc};

/// Gives the model at `path` the files that it names.
pub fn attach(model: &mut Model, path: &Path) -> Result<(), Diagnostic> {
    for location in model.data_files() {
        let refusal = |cause: &dyn std::fmt::Display| {
            let (file, name) = (location.escape_debug(), &model.name);
            Diagnostic::error(
                Loc::UNKNOWN,
                format!("cannot read `{file}`, the external data of {name}: {cause}"),
            )
        };
        let bytes = read(path, Path::new(&location)).map_err(|cause| refusal(&cause))?;
        if bytes.starts_with(LFS_POINTER) {
            return Err(lfs_help(refusal(&"it is a Git LFS pointer")));
        }
        model.data.insert(location, bytes);
    }
    Ok(())
}

fn read(model: &Path, location: &Path) -> io::Result<Bytes> {
    let outside = || io::Error::other("it must lie within the model's folder");
    if !location.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
        return Err(outside());
    }
    let folder = std::path::absolute(model)?.with_file_name("").canonicalize()?;
    let (real, real_folder) =
        (folder.join(location).canonicalize()?, model.canonicalize()?.with_file_name(""));
    // A link beside a linked model may lead to a neighbour of its target, but no deeper.
    if !real.starts_with(&folder) && real.parent() != Some(&real_folder) {
        return Err(outside());
    }
    // To open a pipe would wait, and a device has no end.
    if !real.metadata()?.is_file() {
        return Err(io::Error::other("it is no regular file"));
    }
    let (mut file, mut bytes) = (File::open(real)?, Vec::new());
    match mapped::input_if_large(&file) {
        Some(mapped) => Ok(mapped),
        None => file.read_to_end(&mut bytes).map(|_| bytes.into()),
    }
}
