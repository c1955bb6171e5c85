//! What the processor offers for moving much data. All of the crate's `unsafe` is here.

#![allow(unsafe_code)]

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64 as arch;

pub(crate) const LINE: usize = 64;

/// Copies, and with `bypass` writes whole cache lines past the cache, which spares reading them.
/// The thread must call [`finish`] before anyone reads the target.
#[inline(always)]
pub(crate) fn copy(source: &[u8], target: &mut [u8], bypass: bool) {
    let head = target.as_ptr().addr().wrapping_neg() % LINE;
    if bypass && source.len() >= head + LINE {
        let ((first, source), (start, target)) = (source.split_at(head), target.split_at_mut(head));
        let ((lines, last), (middle, end)) = (source.as_chunks(), target.as_chunks_mut());
        lines.iter().zip(middle).for_each(|(line, to)| write_line(line, to));
        if head + last.len() > 0 {
            start.copy_from_slice(first);
            end.copy_from_slice(last);
        }
        return;
    }
    // A row of a face, whose known size spares a call.
    match (source.as_array::<64>(), source.as_array::<32>()) {
        (Some(row), _) => target[..64].copy_from_slice(row),
        (_, Some(row)) => target[..32].copy_from_slice(row),
        _ => target.copy_from_slice(source),
    }
}

/// As [`copy`], for a few bytes that are whole cache lines of the target, or else part of one.
#[inline(always)]
pub(crate) fn copy_lines(source: &[u8], target: &mut [u8], bypass: bool) {
    if bypass && source.len().is_multiple_of(LINE) && target.as_ptr().addr().is_multiple_of(LINE) {
        source
            .as_chunks()
            .0
            .iter()
            .zip(target.as_chunks_mut().0)
            .for_each(|(line, to)| write_line(line, to));
    } else {
        target.copy_from_slice(source);
    }
}

/// `target` starts on a cache line.
#[inline(always)]
fn write_line(line: &[u8; LINE], target: &mut [u8; LINE]) {
    #[cfg(target_arch = "x86_64")]
    for (part, to) in line.as_chunks::<16>().0.iter().zip(target.as_chunks_mut::<16>().0) {
        // SAFETY: both parts have 16 bytes, and the target's are aligned to that.
        unsafe {
            arch::_mm_stream_si128(
                to.as_mut_ptr().cast(),
                arch::_mm_loadu_si128(part.as_ptr().cast()),
            )
        };
    }
    #[cfg(not(target_arch = "x86_64"))]
    target.copy_from_slice(line);
}

/// Orders this thread's writes past the cache before its later ones.
pub(crate) fn finish() {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE.
    unsafe {
        arch::_mm_sfence();
    }
}

#[inline(always)]
pub(crate) fn prefetch(bytes: &[u8], at: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch may name any address.
    unsafe {
        arch::_mm_prefetch::<{ arch::_MM_HINT_T1 }>(bytes.as_ptr().wrapping_add(at).cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = (bytes, at);
}

/// Runs `work`, which should be inlined, compiled for AVX2 if there is that: it shifts each lane by
/// its own count.
#[inline(always)]
pub(crate) fn with_wide_vectors(work: impl FnOnce()) {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        #[target_feature(enable = "avx2")]
        fn with_avx2(work: impl FnOnce()) {
            work();
        }
        // SAFETY: the processor has AVX2.
        return unsafe { with_avx2(work) };
    }
    work();
}
