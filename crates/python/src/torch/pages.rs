//! Whether pages of memory have been written, as the kernel knows from their page table entries.
//!
//! Linux 6.7 can protect a page so that the first write to it only leaves a mark, and list the
//! marked ones at about a nanosecond each. See `userfaultfd(2)` and `PAGEMAP_SCAN(2const)`.
//! Everything here runs under the GIL.

#![allow(unsafe_code)]

use linux_raw_sys::general::{self as sys, uffdio_range};
use linux_raw_sys::ioctl;
use pyo3::pyfunction;
use std::fs::{self, File};
use std::ops::Range;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::sync::{Mutex, MutexGuard, PoisonError};

// `linux_raw_sys` lacks these two.
const PAGEMAP_SCAN: libc::Ioctl = libc::_IOWR::<sys::pm_scan_arg>(b'f' as u32, 16);
const UFFDIO_WRITEPROTECT_MODE_WP: u64 = 1;

pub fn page_size() -> usize {
    // SAFETY: it only reads a setting.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// The two files through which one process protects and scans its pages.
struct Files {
    process: u32,
    faults: OwnedFd,
    pagemap: File,
}

/// # Safety
/// `argument` is the struct that `request` takes, and what it points to is live.
unsafe fn control<T>(file: &impl AsRawFd, request: libc::Ioctl, mut argument: T) -> i32 {
    // SAFETY: as the caller promises.
    unsafe { libc::ioctl(file.as_raw_fd(), request, &raw mut argument) }
}

fn raw(pages: &Range<usize>) -> uffdio_range {
    uffdio_range { start: pages.start as u64, len: pages.len() as u64 }
}

impl Files {
    /// `None` on an older kernel, or in a container that forbids it.
    fn open() -> Option<Self> {
        let features = u64::from(sys::UFFD_FEATURE_WP_ASYNC | sys::UFFD_FEATURE_WP_UNPOPULATED);
        let handshake = sys::uffdio_api { api: sys::UFFD_API.into(), features, ioctls: 0 };
        let flags = libc::O_CLOEXEC | sys::UFFD_USER_MODE_ONLY as i32;
        // SAFETY: the call gives a new descriptor, or fails. The request takes this struct.
        let faults = unsafe {
            let opened = libc::syscall(libc::SYS_userfaultfd, flags) as i32;
            let faults = (opened >= 0).then(|| OwnedFd::from_raw_fd(opened))?;
            (control(&faults, ioctl::UFFDIO_API as _, handshake) == 0).then_some(faults)?
        };
        let pagemap = File::open("/proc/self/pagemap").ok()?;
        Some(Self { process: std::process::id(), faults, pagemap })
    }

    fn protect(&self, pages: &Range<usize>) -> bool {
        let (range, mode) = (raw(pages), sys::UFFDIO_REGISTER_MODE_WP.into());
        let registration = sys::uffdio_register { range, mode, ioctls: 0 };
        let protection = sys::uffdio_writeprotect { range, mode: UFFDIO_WRITEPROTECT_MODE_WP };
        // SAFETY: the requests take these structs. No write to such a page waits or fails.
        let is_done = unsafe {
            control(&self.faults, ioctl::UFFDIO_REGISTER as _, registration) == 0
                && control(&self.faults, ioctl::UFFDIO_WRITEPROTECT as _, protection) == 0
        };
        is_done && self.is_unwritten(pages)
    }

    fn release(&self, pages: &Range<usize>) {
        // SAFETY: the request takes this struct.
        unsafe { control(&self.faults, ioctl::UFFDIO_UNREGISTER as _, raw(pages)) };
    }

    /// Pages that were unmapped and mapped anew make the scan fail, and so count as written.
    fn is_unwritten(&self, pages: &Range<usize>) -> bool {
        let mut found = sys::page_region { start: 0, end: 0, categories: 0 };
        let scan = sys::pm_scan_arg {
            size: size_of::<sys::pm_scan_arg>() as u64,
            flags: sys::PM_SCAN_CHECK_WPASYNC.into(),
            start: pages.start as u64,
            end: pages.end as u64,
            walk_end: 0,
            vec: (&raw mut found).expose_provenance() as u64,
            vec_len: 1,
            max_pages: 0,
            category_inverted: 0,
            category_mask: sys::PAGE_IS_WRITTEN.into(),
            category_anyof_mask: 0,
            return_mask: sys::PAGE_IS_WRITTEN.into(),
        };
        // SAFETY: the request takes this struct, which has room for one region.
        unsafe { control(&self.pagemap, PAGEMAP_SCAN, scan) == 0 }
    }
}

/// The pages of one [`Protection`].
struct Entry {
    ranges: Vec<Range<usize>>,
    is_written: bool,
}

impl Entry {
    fn update(&mut self, files: &Files) {
        self.is_written =
            self.is_written || !self.ranges.iter().all(|pages| files.is_unwritten(pages));
    }

    fn overlaps(&self, pages: &Range<usize>) -> bool {
        self.ranges.iter().any(|own| own.start < pages.end && pages.start < own.end)
    }
}

/// A page has one mark, however many protect it. So all take note of their marks before any clears one.
struct Registry {
    files: Option<Files>,
    entries: Vec<Option<Entry>>,
}

static REGISTRY: Mutex<Registry> = Mutex::new(Registry { files: None, entries: Vec::new() });

fn registry() -> MutexGuard<'static, Registry> {
    let mut registry = REGISTRY.lock().unwrap_or_else(PoisonError::into_inner);
    // The child of a fork that Python did not announce has lost its marks.
    if registry.files.take_if(|files| files.process != std::process::id()).is_some() {
        registry.entries.iter_mut().flatten().for_each(|entry| entry.is_written = true);
    }
    registry
}

impl Registry {
    fn open(&mut self) -> Option<&Files> {
        self.files = self.files.take().or_else(Files::open);
        self.files.as_ref()
    }

    fn update(&mut self, is_affected: impl Fn(&Entry) -> bool) {
        if let Some(files) = &self.files {
            let affected = self.entries.iter_mut().flatten().filter(|entry| is_affected(entry));
            affected.for_each(|entry| entry.update(files));
        }
    }
}

/// To be called before a fork.
#[pyfunction]
pub fn note_written_pages() {
    registry().update(|_| true);
}

/// To be called in the child of a fork, which inherits the contents of the pages, but not their protection.
#[pyfunction]
pub fn protect_pages_again() {
    let Registry { files, entries } = &mut *REGISTRY.lock().unwrap_or_else(PoisonError::into_inner);
    *files = files.take().and_then(|_| Files::open());
    for entry in entries.iter_mut().flatten().filter(|entry| !entry.is_written) {
        let protect = |pages| files.as_ref().is_some_and(|files| files.protect(pages));
        entry.is_written = !entry.ranges.iter().all(protect);
    }
}

/// For each span of bytes, whether every write to it would leave a mark. Another process's write
/// to shared memory leaves none.
pub fn can_protect(spans: &[Range<usize>]) -> Vec<bool> {
    let shared = registry().open().and_then(|_| shared_mappings());
    let is_private = |span: &Range<usize>| {
        let is_apart = |other: &Range<usize>| span.end <= other.start || other.end <= span.start;
        shared.as_ref().is_some_and(|shared| shared.iter().all(is_apart))
    };
    spans.iter().map(is_private).collect()
}

fn shared_mappings() -> Option<Vec<Range<usize>>> {
    let maps = fs::read("/proc/self/maps").ok()?;
    let mut shared = Vec::new();
    for line in String::from_utf8_lossy(&maps).lines() {
        let mut fields = line.split(['-', ' ']);
        let mut address = || usize::from_str_radix(fields.next()?, 16).ok();
        let mapping = address()?..address()?;
        if line.split(' ').nth(1)?.ends_with('s') {
            shared.push(mapping);
        }
    }
    Some(shared)
}

/// Some pages, for as long as writes to them are noticed.
pub struct Protection(usize);

impl Protection {
    /// Also says which of the ranges of whole pages it has taken.
    pub fn new(wanted: &[Range<usize>]) -> (Self, Vec<bool>) {
        let mut registry = registry();
        registry.update(|entry| wanted.iter().any(|pages| entry.overlaps(pages)));
        let mut protect = |pages: &Range<usize>| {
            !pages.is_empty() && registry.open().is_some_and(|files| files.protect(pages))
        };
        let taken: Vec<bool> = wanted.iter().map(&mut protect).collect();
        let ranges = wanted.iter().zip(&taken).filter(|pair| *pair.1).map(|pair| pair.0.clone());
        let entry = Entry { ranges: ranges.collect(), is_written: false };
        let place = registry.entries.iter().position(Option::is_none).unwrap_or_else(|| {
            registry.entries.push(None);
            registry.entries.len() - 1
        });
        registry.entries[place] = Some(entry);
        (Self(place), taken)
    }

    pub fn is_unwritten(&self) -> bool {
        let Registry { files, entries } = &mut *registry();
        let entry = entries[self.0].as_mut().expect("an entry lives as long as its protection");
        if let Some(files) = files {
            entry.update(files);
        }
        !entry.is_written || entry.ranges.is_empty()
    }
}

impl Drop for Protection {
    fn drop(&mut self) {
        let Registry { files, entries } = &mut *registry();
        let (Some(own), Some(files)) = (entries[self.0].take(), files) else { return };
        let is_needed = |pages| entries.iter().flatten().any(|entry| entry.overlaps(pages));
        own.ranges.iter().filter(|pages| !is_needed(pages)).for_each(|pages| files.release(pages));
    }
}
