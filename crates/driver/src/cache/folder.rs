//! The folder of the cache. It holds machine code, so only its owner may write to it.
//!
//! An entry is written under another name and then renamed, and never changes afterwards. So
//! processes need no lock: a reader sees a whole entry or none, and keeps one that is removed.

use super::{Compiled, Entry, Key};
use crate::Error;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

const FOLDER_VARIABLE: &str = "TILEWRIGHT_CACHE";
const LIMIT_VARIABLE: &str = "TILEWRIGHT_CACHE_MB";
const USUAL_LIMIT_MB: u64 = 4096;
/// Each store lists the folder, which must stay quick.
const MAX_ENTRIES: usize = 1000;
/// Files that end otherwise are not ours, and are never touched.
const SUFFIX: &str = ".tw-kernel";

pub struct Cache {
    pub folder: PathBuf,
    pub limit_bytes: u64,
}

pub struct Usage {
    pub entries: usize,
    pub bytes: u64,
}

struct Listed {
    path: PathBuf,
    bytes: u64,
    last_used: SystemTime,
}

impl Cache {
    /// The one that the environment names, or else the user's.
    pub fn of_user() -> Result<Self, Error> {
        let given = |name| std::env::var_os(name).filter(|value| !value.is_empty());
        let usual = || Some(dirs::cache_dir()?.join("tilewright"));
        let folder = given(FOLDER_VARIABLE).map(PathBuf::from).or_else(usual);
        let folder = folder.ok_or_else(|| {
            Error::new(format!("there is no folder for a cache: set {FOLDER_VARIABLE}"))
        })?;
        let megabytes = match given(LIMIT_VARIABLE) {
            None => USUAL_LIMIT_MB,
            Some(text) => text.to_string_lossy().trim().parse().map_err(|_| {
                Error::new(format!(
                    "{LIMIT_VARIABLE} must be a whole number of megabytes, not {text:?}"
                ))
            })?,
        };
        Ok(Self { folder, limit_bytes: megabytes.saturating_mul(1 << 20) })
    }

    pub fn usage(&self) -> Result<Usage, Error> {
        let all = self.list().map_err(|cause| self.failure(cause))?;
        Ok(Usage { entries: all.len(), bytes: all.iter().map(|entry| entry.bytes).sum() })
    }

    pub fn clear(&self) -> Result<(), Error> {
        let remove_all = || self.list()?.iter().try_for_each(|entry| remove(&entry.path));
        remove_all().map_err(|cause| self.failure(cause))
    }

    fn failure(&self, cause: io::Error) -> Error {
        Error::new(format!("cannot use the cache in {}: {cause}", self.folder.display()))
    }

    /// Why the folder is not to be trusted with code, if it is not.
    pub fn fault(&self) -> Option<String> {
        let is_shared = fs::metadata(&self.folder).is_ok_and(|metadata| !is_private(&metadata));
        is_shared.then(|| {
            format!(
                "the cache in {} is not used, since other users may write to it",
                self.folder.display()
            )
        })
    }

    fn path(&self, key: &Key) -> PathBuf {
        self.folder.join(format!("{:032x}{SUFFIX}", key.hash))
    }

    pub(crate) fn find(&self, key: &Key) -> Option<Entry> {
        let file = File::open(self.path(key)).ok()?;
        if !is_private(&file.metadata().ok()?) {
            return None;
        }
        // The entries that were used last stay longest.
        let _ = file.set_modified(SystemTime::now());
        Entry::verified(file, key)
    }

    pub(crate) fn keep(&self, key: &Key, compiled: &Compiled) -> io::Result<()> {
        let Some(room) = self.limit_bytes.checked_sub(compiled.byte_count()) else { return Ok(()) };
        let mut builder = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(&self.folder)?;
        self.shrink_to(room)?;
        // With the suffix, what a killed process leaves behind is removed in its turn.
        let mut draft = tempfile::Builder::new().suffix(SUFFIX).tempfile_in(&self.folder)?;
        compiled.write(key, draft.as_file_mut())?;
        draft.persist(self.path(key))?;
        self.shrink_to(self.limit_bytes)
    }

    fn shrink_to(&self, bytes: u64) -> io::Result<()> {
        let (mut all, mut total) = (self.list()?, 0);
        all.sort_by_key(|entry| std::cmp::Reverse(entry.last_used));
        for (newer, entry) in all.iter().enumerate() {
            total += entry.bytes;
            if total > bytes || newer >= MAX_ENTRIES {
                remove(&entry.path)?;
            }
        }
        Ok(())
    }

    fn list(&self) -> io::Result<Vec<Listed>> {
        if !self.folder.try_exists()? {
            return Ok(Vec::new());
        }
        // Another process may remove a file meanwhile.
        let listed = |file: fs::DirEntry| {
            file.file_name().to_str().filter(|name| name.ends_with(SUFFIX))?;
            let metadata = file.metadata().ok().filter(fs::Metadata::is_file)?;
            Some(Listed {
                path: file.path(),
                bytes: metadata.len(),
                last_used: metadata.modified().ok()?,
            })
        };
        Ok(fs::read_dir(&self.folder)?.flatten().filter_map(listed).collect())
    }
}

fn remove(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(()),
        outcome => outcome,
    }
}

#[cfg(unix)]
fn is_private(metadata: &fs::Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;
    const OTHERS_MAY_WRITE: u32 = 0o022;
    metadata.uid() == rustix::process::geteuid().as_raw() && metadata.mode() & OTHERS_MAY_WRITE == 0
}

/// Windows gives each user's local folders to that user alone.
#[cfg(not(unix))]
fn is_private(_: &fs::Metadata) -> bool {
    true
}
