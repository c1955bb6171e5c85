//! Array files: `.npy`, `.npz` and `.safetensors`, told apart by their extension.

mod numpy;
mod safetensors;

use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, Write};
use std::path::Path;

use crate::{Array, Error};

/// Why a file could not be read or written, before its name is added.
type Failure = Box<dyn std::error::Error>;

enum Format {
    Npy,
    Npz,
    Safetensors,
}

impl Format {
    fn of(path: &Path) -> Self {
        match path.extension().and_then(|extension| extension.to_str()) {
            Some("npz") => Self::Npz,
            Some("safetensors") => Self::Safetensors,
            _ => Self::Npy,
        }
    }
}

/// An array from a file.
pub struct Stored {
    /// Its name in an archive that was read whole.
    pub name: Option<String>,
    pub array: Array,
}

/// The arrays in a file: those of an `.npz` in their stored order, those of a `.safetensors` by
/// name, with `x2` before `x10`. `FILE:NAME` picks one array of either.
pub fn read_arrays(path: &Path) -> Result<Vec<Array>, Error> {
    Ok(read_named_arrays(path)?.into_iter().map(|stored| stored.array).collect())
}

/// As [`read_arrays`], with their names.
pub fn read_named_arrays(path: &Path) -> Result<Vec<Stored>, Error> {
    let picked = path.to_str().and_then(|text| {
        let (file, name) = text
            .match_indices(':')
            .map(|(at, _)| (&text[..at], &text[at + 1..]))
            .find(|(file, _)| !matches!(Format::of(Path::new(file)), Format::Npy))?;
        Some((Path::new(file), Some(name)))
    });
    let (file, name) = picked.unwrap_or((path, None));
    let read = || -> Result<Vec<Stored>, Failure> {
        match Format::of(file) {
            Format::Npy => {
                let opened = File::open(file)?;
                let metadata = opened.metadata()?;
                let size = if metadata.is_file() { metadata.len() } else { u64::MAX };
                Ok(vec![Stored { name: None, array: numpy::read(BufReader::new(opened), size)? }])
            }
            Format::Npz => numpy::read_archive(File::open(file)?, name),
            Format::Safetensors => safetensors::read(&fs::read(file)?, name),
        }
    };
    read().map_err(|why| Error::new(format!("cannot read {}: {why}", file.display())))
}

/// Those arrays of an archive that were asked for. `read` takes a position in `names`.
fn read_members(
    names: &[String],
    wanted: Option<&str>,
    mut read: impl FnMut(usize) -> Result<Array, Failure>,
) -> Result<Vec<Stored>, Failure> {
    let Some(wanted) = wanted else {
        let member = |at: usize| Ok(Stored { name: Some(names[at].clone()), array: read(at)? });
        return (0..names.len()).map(member).collect();
    };
    match names.iter().position(|name| name == wanted) {
        Some(position) => Ok(vec![Stored { name: None, array: read(position)? }]),
        None => Err(format!("it has no array `{wanted}`, only: {}", names.join(", ")).into()),
    }
}

/// Saves `array`, whole or not at all. In an archive its name is `arr_0`.
pub fn write_array(path: &Path, array: &Array) -> Result<(), Error> {
    const NAME: &str = "arr_0";
    let widened = sign_extended(array);
    let array = widened.as_ref().unwrap_or(array);
    replace_file(path, |out| match Format::of(path) {
        Format::Npy => numpy::write(out, array),
        Format::Npz => numpy::write_archive(out, NAME, array),
        Format::Safetensors => safetensors::write(out, NAME, array),
    })
}

/// A copy in which integers of an odd width fill their storage, as other programs will read them.
fn sign_extended(array: &Array) -> Option<Array> {
    let element = array.element();
    (element.width() as usize != element.size() * 8).then(|| {
        let mut widened = array.clone();
        for position in 0..array.len() {
            let bits = array.get(position);
            widened.set(
                position,
                if array.is_unsigned() { bits } else { element.signed(bits) as u64 },
            );
        }
        widened
    })
}

/// Writes `bytes` so that `path` holds either all of them or what it held before.
pub fn write_whole(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    write_pieces(path, &[bytes])
}

/// As [`write_whole`], for contents that are not in one place.
pub fn write_pieces(path: &Path, pieces: &[impl AsRef<[u8]>]) -> Result<(), Error> {
    replace_file(path, |out| {
        Ok(pieces.iter().try_for_each(|piece| out.write_all(piece.as_ref()))?)
    })
}

fn replace_file(
    path: &Path,
    fill: impl FnOnce(&mut dyn Write) -> Result<(), Failure>,
) -> Result<(), Error> {
    let fill_file = |file: &File| -> Result<(), Failure> {
        let mut out = BufWriter::new(file);
        fill(&mut out)?;
        Ok(out.flush()?)
    };
    let replace = || -> Result<(), Failure> {
        let existing = fs::metadata(path).ok();
        // A device or a pipe cannot be replaced, only written to.
        if existing.as_ref().is_some_and(|metadata| !metadata.is_file()) {
            return fill_file(&File::create(path)?);
        }
        let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let folder = target.parent().ok_or("it is not the name of a file")?;
        // Opened as any new file is, so that it gets the usual permissions.
        let draft = tempfile::Builder::new()
            .make_in(folder, |draft| File::create_new(draft))
            .map_err(|error| io::Error::from(error.kind()))?;
        if let Some(metadata) = existing {
            draft.as_file().set_permissions(metadata.permissions())?;
        }
        fill_file(draft.as_file())?;
        draft.persist(&target).map_err(|failed| failed.error)?;
        Ok(())
    };
    replace().map_err(|why| Error::new(format!("cannot write {}: {why}", path.display())))
}

/// Reverses the bytes of each element.
fn swap_byte_order(bytes: &mut [u8], element_size: usize) {
    bytes.chunks_exact_mut(element_size).for_each(<[u8]>::reverse);
}
