//! A C call whose signature is known only at run time.
//!
//! On x86-64 and AArch64 under Unix, floats and integers fill their own registers in order, the
//! rest goes to the stack as 64-bit words, and the caller removes it. So one signature with more
//! of each than the function takes serves all. libffi does the same for more systems, but would
//! add `make` to what a build needs.

use crate::{Element, Error};

const IS_SUPPORTED: bool = cfg!(all(unix, any(target_arch = "x86_64", target_arch = "aarch64")));
const INTEGER_REGISTERS: usize = if cfg!(target_arch = "x86_64") { 6 } else { 8 };
const FLOAT_REGISTERS: usize = 8;
/// The integer registers and the stack together: seven memrefs of rank 4, field by field.
const MAX_WORDS: usize = 80;

#[derive(Default)]
pub struct Arguments {
    integers: Vec<u64>,
    floats: Vec<u64>,
    stack: Vec<u64>,
    /// Apple's AArch64 packs these, where the others give each a word.
    has_narrow_on_stack: bool,
}

impl Arguments {
    pub fn add_word(&mut self, word: u64) {
        self.add_scalar(Element::Index, true, word);
    }

    pub fn add_scalar(&mut self, element: Element, is_unsigned: bool, bits: u64) {
        let keeps_bits = element.is_float() || is_unsigned || element == Element::Int(1);
        let word = if keeps_bits { element.wrap(bits) } else { element.signed(bits) as u64 };
        let (registers, count) = match element.is_float_to_c() {
            true => (&mut self.floats, FLOAT_REGISTERS),
            false => (&mut self.integers, INTEGER_REGISTERS),
        };
        if registers.len() < count {
            return registers.push(word);
        }
        self.has_narrow_on_stack |= element.size() < size_of::<u64>();
        self.stack.push(word);
    }

    /// Gives the bits of the register that holds the result.
    ///
    /// # Safety
    /// `address` is that of a function which takes these arguments.
    pub unsafe fn call(self, address: usize, returns_float: bool) -> Result<u64, Error> {
        let is_packed = cfg!(all(target_vendor = "apple", target_arch = "aarch64"));
        if !IS_SUPPORTED || (is_packed && self.has_narrow_on_stack) {
            return Err(Error::new("this call into a C library is not supported on this system"));
        }
        if INTEGER_REGISTERS + self.stack.len() > MAX_WORDS {
            return Err(Error::new(format!(
                "a C function takes at most {MAX_WORDS} words; with `llvm.emit_c_interface`, each memref is one"
            )));
        }
        let (mut floats, mut words) = ([0.0; FLOAT_REGISTERS], [0; MAX_WORDS]);
        floats.iter_mut().zip(self.floats).for_each(|(slot, bits)| *slot = f64::from_bits(bits));
        words[..self.integers.len()].copy_from_slice(&self.integers);
        words[INTEGER_REGISTERS..][..self.stack.len()].copy_from_slice(&self.stack);
        // SAFETY: as the caller promises.
        Ok(unsafe {
            match returns_float {
                true => call_with::<f64>(address, &floats, &words).to_bits(),
                false => call_with::<u64>(address, &floats, &words),
            }
        })
    }
}

/// # Safety
/// As [`Arguments::call`].
unsafe fn call_with<R>(
    address: usize,
    floats: &[f64; FLOAT_REGISTERS],
    words: &[u64; MAX_WORDS],
) -> R {
    macro_rules! each {
        ($at:literal, $ty:ty) => {
            $ty
        };
    }
    macro_rules! call {
        ($($float:literal)*; $($word:literal)*) => {{
            type Widest<R> = unsafe extern "C" fn($(each!($float, f64),)* $(each!($word, u64),)*) -> R;
            let code = std::ptr::with_exposed_provenance::<()>(address);
            // SAFETY: the function finds its arguments where this signature puts them.
            unsafe { std::mem::transmute::<*const (), Widest<R>>(code)($(floats[$float],)* $(words[$word],)*) }
        }};
    }
    call!(0 1 2 3 4 5 6 7;
        0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29
        30 31 32 33 34 35 36 37 38 39 40 41 42 43 44 45 46 47 48 49 50 51 52 53 54 55 56 57 58 59
        60 61 62 63 64 65 66 67 68 69 70 71 72 73 74 75 76 77 78 79)
}
