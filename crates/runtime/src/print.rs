//! What programs print, and the support functions that they may declare and call.
//!
//! The text is that of `mlir-runner`, so that users' expected output stays valid. Both engines
//! build it here and hand it to [`emit`].

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};
use std::time::{SystemTime, UNIX_EPOCH};

use crate::Element;

/// A function that a program may call without defining it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Routine {
    /// `(element) -> ()`: prints [`scalar_text`].
    Scalar { element: Element, unsigned: bool },
    /// `() -> ()`: prints fixed text.
    Text(&'static str),
    /// `(memref) -> ()`: prints [`Memref::text`].
    Memref { element: Element, style: MemrefStyle },
    /// `(f64) -> ()`: see [`print_flops`].
    Flops,
    /// `() -> f64`: see [`clock`].
    Clock,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MemrefStyle {
    /// `printMemrefF32`
    Unranked,
    /// `printMemref2dF32`
    Ranked,
    /// `printMemrefShapeF32`
    ShapeOnly,
}

impl Routine {
    pub fn named(name: &str) -> Option<Self> {
        let name = name.strip_prefix("_mlir_ciface_").unwrap_or(name);
        if name == "rtclock" {
            return Some(Self::Clock);
        }
        let what = name.strip_prefix("print")?;
        if let Some(rest) = what.strip_prefix("Memref") {
            let after_rank = rest.strip_prefix(|c: char| c.is_ascii_digit());
            let (style, suffix) = match (rest.strip_prefix("Shape"), after_rank) {
                (Some(suffix), _) => (MemrefStyle::ShapeOnly, suffix),
                (_, Some(suffix)) => (MemrefStyle::Ranked, suffix.strip_prefix('d')?),
                _ => (MemrefStyle::Unranked, rest),
            };
            return Some(Self::Memref { element: element_named(suffix)?, style });
        }
        Some(match what {
            "Open" => Self::Text("( "),
            "Close" => Self::Text(" )"),
            "Comma" => Self::Text(", "),
            "Newline" => Self::Text("\n"),
            "Flops" => Self::Flops,
            "U64" => Self::Scalar { element: Element::Int(64), unsigned: true },
            _ => Self::Scalar { element: element_named(what)?, unsigned: false },
        })
    }
}

fn element_named(suffix: &str) -> Option<Element> {
    Some(match suffix {
        "F16" => Element::F16,
        "BF16" => Element::BF16,
        "F32" => Element::F32,
        "F64" => Element::F64,
        "I8" => Element::Int(8),
        "I16" => Element::Int(16),
        "I32" => Element::Int(32),
        "I64" => Element::Int(64),
        "Ind" => Element::Index,
        _ => return None,
    })
}

/// The first failure to write to standard output that [`finish`] has not reported.
static LOST_OUTPUT: Mutex<Option<io::Error>> = Mutex::new(None);

/// Whether a C function has run since the last output, so that C's buffer may hold text.
static C_MAY_HAVE_PRINTED: AtomicBool = AtomicBool::new(false);

/// To be called before a C function, so that its output keeps its place among ours.
pub(crate) fn hand_over_to_c() {
    if !C_MAY_HAVE_PRINTED.swap(true, Relaxed) {
        let _ = io::stdout().flush();
    }
}

#[allow(unsafe_code)]
fn take_over_from_c() {
    unsafe extern "C" {
        fn fflush(stream: *mut std::ffi::c_void) -> std::ffi::c_int;
    }
    if C_MAY_HAVE_PRINTED.swap(false, Relaxed) {
        // SAFETY: a null pointer stands for all streams.
        unsafe { fflush(std::ptr::null_mut()) };
    }
}

/// Writes to standard output. A failure does not stop the program, and is kept for [`finish`].
pub fn emit(text: impl AsRef<[u8]>) {
    take_over_from_c();
    if let Err(failure) = io::stdout().write_all(text.as_ref()) {
        LOST_OUTPUT.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(failure);
    }
}

/// Flushes standard output, and fails if any of it was lost. A closed pipe is no loss: a reader
/// such as `head` has seen enough.
pub fn finish() -> Result<(), crate::Error> {
    take_over_from_c();
    let flushed = io::stdout().flush();
    let lost = LOST_OUTPUT.lock().unwrap_or_else(PoisonError::into_inner).take();
    match lost.or(flushed.err()) {
        Some(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
            Err(crate::Error::new(format!("cannot write to standard output: {cause}")))
        }
        _ => Ok(()),
    }
}

/// `printFlops`, which writes to standard error.
pub fn print_flops(per_second: f64) {
    let _ = writeln!(io::stderr(), "{:.6} GFLOPS", per_second / 1e9);
}

/// `rtclock`: seconds since 1970.
pub fn clock() -> f64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0.0, |since| since.as_secs_f64())
}

/// C's `%g`: six significant digits, without trailing zeros.
pub fn general_float(value: f64) -> String {
    const DIGITS: i32 = 6;
    let scientific = format!("{value:.*e}", DIGITS as usize - 1);
    let Some((mantissa, Ok(exponent))) =
        scientific.split_once('e').map(|(mantissa, exponent)| (mantissa, exponent.parse::<i32>()))
    else {
        let sign = if value.is_sign_negative() { "-" } else { "" };
        return format!("{sign}{}", if value.is_nan() { "nan" } else { "inf" });
    };
    let trim = |digits: &str| match digits.contains('.') {
        true => digits.trim_end_matches('0').trim_end_matches('.').to_owned(),
        false => digits.to_owned(),
    };
    if (-4..DIGITS).contains(&exponent) {
        trim(&format!("{value:.*}", (DIGITS - 1 - exponent) as usize))
    } else {
        format!("{}e{exponent:+03}", trim(mantissa))
    }
}

/// One element as `vector.print` shows it. `index` and `i1` always count as unsigned.
pub fn scalar_text(element: Element, bits: u64, unsigned: bool) -> String {
    if element.is_float() {
        general_float(element.decode(bits))
    } else if unsigned || matches!(element, Element::Index | Element::Int(1)) {
        element.wrap(bits).to_string()
    } else {
        element.signed(bits).to_string()
    }
}

/// A vector as `vector.print` shows it, without the final punctuation. `lanes` are row-major.
pub fn vector_text(element: Element, shape: &[usize], lanes: &[u64], unsigned: bool) -> String {
    let parts: Vec<String> = match shape {
        [] | [_] => lanes.iter().map(|&bits| scalar_text(element, bits, unsigned)).collect(),
        [_, inner @ ..] => lanes
            .chunks(inner.iter().product::<usize>().max(1))
            .map(|row| vector_text(element, inner, row, unsigned))
            .collect(),
    };
    format!("( {} )", parts.join(", "))
}

/// A strided buffer to print.
#[derive(Debug, Clone, Copy)]
pub struct Memref<'a> {
    pub element: Element,
    pub address: usize,
    pub offset: i64,
    pub sizes: &'a [i64],
    pub strides: &'a [i64],
}

impl Memref<'_> {
    /// `load` gives the bits of the element at a position, which includes the offset.
    /// The result is bytes because `i8` elements are printed as characters.
    pub fn text(&self, style: MemrefStyle, load: &dyn Fn(i64) -> u64) -> Vec<u8> {
        let Self { address, offset, sizes, strides, .. } = self;
        let kind = if style == MemrefStyle::Ranked { "Memref" } else { "Unranked Memref" };
        let rank = sizes.len();
        let mut text = format!(
            "{kind} base@ = {address:#x} rank = {rank} offset = {offset} sizes = {sizes:?} strides = {strides:?}"
        )
        .into_bytes();
        if style != MemrefStyle::ShapeOnly {
            text.extend(b" data = \n");
            let (open, close) = if rank == 0 { ("[", "]") } else { ("", "") };
            text.extend(open.bytes());
            self.write_block(&mut text, 0, *offset, load);
            text.extend(close.bytes());
        }
        text.push(b'\n');
        text
    }

    fn write_block(&self, text: &mut Vec<u8>, dim: usize, start: i64, load: &dyn Fn(i64) -> u64) {
        let rank = self.sizes.len();
        if dim == rank {
            match self.element {
                Element::Int(8) => text.push(load(start) as u8),
                element => text.extend(scalar_text(element, load(start), false).bytes()),
            }
            return;
        }
        let separator = match rank - dim {
            1 => format!(", {:rank$}", ""),
            _ => format!(", \n{:1$}", "", dim + 1),
        };
        text.push(b'[');
        for index in 0..self.sizes[dim] {
            if index > 0 {
                text.extend(separator.bytes());
            }
            self.write_block(text, dim + 1, start + index * self.strides[dim], load);
        }
        text.push(b']');
    }
}
