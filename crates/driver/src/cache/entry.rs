//! One compiled kernel as a file: the length of a header, that header as JSON, the object files,
//! the globals, and a hash of all that. Each part starts on a cache line.
//!
//! Only the build that wrote an entry ever reads it, so the format needs no version.

use super::key::{Hashing, Key};
use crate::borrowed::AlignedBytes;
use crate::mapped;
use crate::native::Convention;
use serde::{Deserialize, Serialize};
use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use tilewright_bufferize::ResultPlace;
use tilewright_codegen::{Global, GlobalMemory, Image};
use tilewright_ir::{Ir, Loc};
use tilewright_machine::CACHE_LINE_BYTES;

const HASH_BYTES: u64 = 16;
/// Within the second level of the cache.
const BUFFER_BYTES: usize = 256 << 10;
const ALIGNMENT: usize = CACHE_LINE_BYTES as usize;
/// From this size on, the globals stay in the file. Processes then share their pages, and the rows
/// of a table that are never looked up take no memory.
const LEAST_MAPPED_BYTES: usize = 16 << 20;

/// All that compiling gives.
pub struct Compiled {
    pub image: Image,
    pub convention: Convention,
    /// The warnings and remarks, as the user saw them.
    pub messages: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct Header {
    key: String,
    object_bytes: Vec<usize>,
    globals: Vec<StoredGlobal>,
    failures: Vec<StoredFailure>,
    stack_bytes: usize,
    is_interruptible: bool,
    lowered_type: String,
    results: Vec<StoredResult>,
    copied: Vec<bool>,
    alignments: Vec<usize>,
    messages: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct StoredGlobal {
    byte_count: usize,
    stored_bytes: usize,
}

#[derive(Serialize, Deserialize)]
struct StoredFailure {
    position: u32,
    /// Among the key's locations.
    location: Option<usize>,
    message: String,
    has_numbers: bool,
}

#[derive(Serialize, Deserialize)]
enum StoredResult {
    OutParameter(usize),
    Returned(usize),
}

impl Compiled {
    /// Whether an entry can hold all of it.
    pub fn can_be_kept(&self) -> bool {
        self.image.sites.needs_host().is_none()
    }

    pub fn byte_count(&self) -> u64 {
        self.parts().map(|part| part.len() as u64).sum()
    }

    fn parts(&self) -> impl Iterator<Item = &[u8]> {
        let objects = self.image.objects.iter().map(Vec::as_slice);
        objects.chain(self.image.globals.iter().map(Global::stored))
    }

    pub fn write(&self, key: &Key, out: &mut impl Write) -> io::Result<()> {
        let header = serde_json::to_vec(&self.header(key))?;
        let start = [&(header.len() as u64).to_le_bytes()[..], &header].concat();
        let mut hash = Hashing::default();
        for part in [&start[..]].into_iter().chain(self.parts()) {
            let padding = &[0; ALIGNMENT][..part.len().next_multiple_of(ALIGNMENT) - part.len()];
            for bytes in [part, padding] {
                hash.write_all(bytes)?;
                out.write_all(bytes)?;
            }
        }
        out.write_all(&hash.finish().to_le_bytes())
    }

    fn header(&self, key: &Key) -> Header {
        let Self { image, convention, messages } = self;
        let numbers: rustc_hash::FxHashMap<_, _> = key.locations.iter().copied().zip(0..).collect();
        let failure = |(loc, message, has_numbers): &(Loc, String, bool)| StoredFailure {
            position: loc.position,
            location: loc.written.and_then(|written| numbers.get(&written).copied()),
            message: message.clone(),
            has_numbers: *has_numbers,
        };
        let global = |global: &Global| StoredGlobal {
            byte_count: global.byte_count(),
            stored_bytes: global.stored().len(),
        };
        let result = |place: &ResultPlace| match *place {
            ResultPlace::OutParameter(at) => StoredResult::OutParameter(at),
            ResultPlace::Returned(at) => StoredResult::Returned(at),
        };
        Header {
            key: format!("{:032x}", key.hash),
            object_bytes: image.objects.iter().map(Vec::len).collect(),
            globals: image.globals.iter().map(global).collect(),
            failures: image.sites.failures.iter().map(failure).collect(),
            stack_bytes: image.stack_bytes,
            is_interruptible: image.is_interruptible,
            lowered_type: convention.lowered_type.to_string(),
            results: convention.results.iter().map(result).collect(),
            copied: convention.copied.clone(),
            alignments: convention.alignments.clone(),
            messages: messages.clone(),
        }
    }
}

/// A file that has been found whole, and is read up to the end of its header.
pub struct Entry {
    file: File,
    header: Header,
}

impl Entry {
    /// It reads the file once without keeping it.
    pub fn verified(mut file: File, key: &Key) -> Option<Self> {
        let length = file.metadata().ok()?.len().checked_sub(HASH_BYTES)?;
        let mut hash = Hashing::default();
        io::copy(&mut BufReader::with_capacity(BUFFER_BYTES, (&file).take(length)), &mut hash)
            .ok()?;
        if u128::from_le_bytes(read_array(&mut file)?) != hash.finish() {
            return None;
        }
        file.rewind().ok()?;
        let header_bytes = u64::from_le_bytes(read_array(&mut file)?).min(length);
        let header: Header =
            serde_json::from_slice(&read_vec(&mut file, header_bytes as usize).ok()?).ok()?;
        (header.key == format!("{:032x}", key.hash)).then_some(Self { file, header })
    }

    /// The image has no globals: they come beside it, ready to be linked.
    pub fn read(self, key: &Key) -> io::Result<(Compiled, Vec<GlobalMemory>)> {
        let Self { mut file, header } = self;
        let mut image = Image {
            stack_bytes: header.stack_bytes,
            is_interruptible: header.is_interruptible,
            ..Image::default()
        };
        for length in header.object_bytes {
            skip_padding(&mut file)?;
            image.objects.push(read_vec(&mut file, length)?);
        }
        let total: usize = header.globals.iter().map(|global| global.stored_bytes).sum();
        let read = |global: &StoredGlobal| global.read(&mut file, total >= LEAST_MAPPED_BYTES);
        let globals = header.globals.iter().map(read).collect::<io::Result<_>>()?;
        for StoredFailure { position, location, message, has_numbers } in header.failures {
            let written = location.and_then(|number| key.locations.get(number).copied());
            image.sites.failures.push((Loc { position, written }, message, has_numbers));
        }

        let lowered_type = tilewright_ir::parse_type(&mut Ir::new(), &header.lowered_type);
        let result = |place: StoredResult| match place {
            StoredResult::OutParameter(at) => ResultPlace::OutParameter(at),
            StoredResult::Returned(at) => ResultPlace::Returned(at),
        };
        let convention = Convention {
            lowered_type: lowered_type.map_err(|failure| io::Error::other(failure.message))?,
            results: header.results.into_iter().map(result).collect(),
            copied: header.copied,
            alignments: header.alignments,
        };
        Ok((Compiled { image, convention, messages: header.messages }, globals))
    }
}

impl StoredGlobal {
    fn read(&self, file: &mut File, may_map: bool) -> io::Result<GlobalMemory> {
        /// A map takes whole pages, and a process may have only so many maps.
        const LEAST_PART_BYTES: usize = 64 << 10;
        let start = skip_padding(file)?;
        if may_map && self.stored_bytes == self.byte_count && self.byte_count >= LEAST_PART_BYTES {
            file.seek_relative(self.byte_count as i64)?;
            return Ok(Box::new(mapped::private_part(file, start, self.byte_count)?));
        }
        let mut bytes = AlignedBytes::zeros(self.stored_bytes);
        file.read_exact(bytes.as_mut())?;
        let global = Global::from_stored(bytes.into_bytes(), self.byte_count);
        global.into_memory().map_err(|failure| io::Error::other(failure.message))
    }
}

/// Moves to the start of the next part, and gives that position.
fn skip_padding(file: &mut File) -> io::Result<u64> {
    let position = file.stream_position()?;
    file.seek(SeekFrom::Start(position.next_multiple_of(ALIGNMENT as u64)))
}

fn read_array<const N: usize>(file: &mut File) -> Option<[u8; N]> {
    let mut bytes = [0; N];
    file.read_exact(&mut bytes).ok().map(|()| bytes)
}

fn read_vec(file: &mut File, length: usize) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; length];
    file.read_exact(&mut bytes).map(|()| bytes)
}
