//! Elements as MLIR stores them in hexadecimal text and in bytecode: booleans as bits, and other
//! scalars in as few whole bytes as they need.

use crate::limits::MAX_CONSTANT_BITS;
use crate::{Attr, Bytes, Dense, Ir, Type, TypeKind, wide_floats};

impl Type {
    /// The scalar type of an element, and how many of it make one.
    pub(crate) fn parts(self) -> (Type, usize) {
        if let TypeKind::Complex(part) = *self.kind() { (part, 2) } else { (self, 1) }
    }

    /// How many elements a constant of this type has, or why there can be none.
    pub fn constant_length(self) -> Result<usize, String> {
        if self.element().parts().0.bits().is_some_and(|bits| bits > MAX_CONSTANT_BITS) {
            return Err(format!(
                "constants of over {MAX_CONSTANT_BITS} bits an element are not supported"
            ));
        }
        match self.element_count() {
            Some(count) if self.is_shaped() => Ok(count as usize),
            _ => Err(format!(
                "elements literal must have a static shape of under 2^63 elements, but has the type '{self}'"
            )),
        }
    }
}

impl Ir {
    /// A constant from all its packed elements, or from one. It shares `raw` where the two layouts agree.
    pub fn dense_from_packed(&mut self, ty: Type, raw: Bytes) -> Result<Attr, String> {
        let (count, length) = (ty.constant_length()?, raw.len());
        let unpacked = if ty.element().is_bool() {
            unpack_bits(raw, count)
        } else {
            unpack_scalars(raw, ty.element(), count)?
        };
        let bytes = unpacked.ok_or_else(|| {
            format!(
                "elements hex data size is invalid for provided type: {length} bytes for '{ty}'"
            )
        })?;
        Ok(self.dense(ty, bytes, None))
    }
}

fn unpack_bits(raw: Bytes, count: usize) -> Option<Bytes> {
    match raw[..] {
        [all @ (0 | 0xFF)] => Some(vec![all & 1].into()),
        _ if raw.len() == count.div_ceil(8) => {
            Some((0..count).map(|at| raw[at / 8] >> (at % 8) & 1).collect())
        }
        // The text of later versions gives each a byte.
        _ => ((raw.len() == count || raw.len() == 1) && raw.iter().all(|&byte| byte <= 1))
            .then_some(raw),
    }
}

/// `None` if `raw` has the wrong length.
fn unpack_scalars(raw: Bytes, element: Type, count: usize) -> Result<Option<Bytes>, String> {
    let (part, parts) = element.parts();
    let (Some(bits), Some(held)) = (part.bits(), part.bytes()) else { return Ok(None) };
    let written = bits.div_ceil(8) as usize;
    if written == 0 {
        return Ok(raw.is_empty().then(|| vec![0; held * parts].into()));
    }
    if raw.len() != written * parts && Some(raw.len()) != count.checked_mul(written * parts) {
        return Ok(None);
    }
    if is_held_as_packed(part) {
        return Ok(Some(raw));
    }
    let mut bytes = Vec::with_capacity(raw.len() / written * held);
    for scalar in raw.chunks(written) {
        let pattern = scalar.iter().rev().fold(0, |all, &byte| all << 8 | u128::from(byte));
        bytes.extend_from_slice(&part.held_from_pattern(pattern)?.to_le_bytes()[..held]);
    }
    Ok(Some(bytes.into()))
}

fn is_held_as_packed(scalar: Type) -> bool {
    scalar.bits() == scalar.bytes().map(|bytes| 8 * bytes as u32) && !is_wide_float(scalar)
}

fn is_wide_float(scalar: Type) -> bool {
    scalar.is_float() && scalar.bits() > Some(64)
}

impl Type {
    /// What attributes hold for the scalar with this bit pattern: an integer's value, or a float's bits.
    pub fn held_from_pattern(self, pattern: u128) -> Result<i128, String> {
        let bits = self.bits().unwrap_or(0).min(128);
        if is_wide_float(self) {
            let exact = wide_floats::to_double(pattern, bits).map(|double| double.to_bits().into());
            return exact
                .ok_or_else(|| format!("values of '{self}' that no 'f64' has are not supported"));
        }
        let Some(shifted) = pattern.checked_shl(128 - bits) else { return Ok(0) };
        let is_signed = !(self.is_float() || self.is_unsigned() || bits == 1);
        Ok(if is_signed {
            shifted as i128 >> (128 - bits)
        } else {
            (shifted >> (128 - bits)) as i128
        })
    }

    /// The inverse of [`Type::held_from_pattern`].
    pub fn pattern_from_held(self, held: i128) -> u128 {
        let bits = self.bits().unwrap_or(0).min(128);
        if is_wide_float(self) {
            return wide_floats::from_double(f64::from_bits(held as u64), bits);
        }
        held as u128 & u128::MAX.checked_shr(128 - bits).unwrap_or(0)
    }
}

impl Dense {
    /// The stored elements in MLIR's layout, shared where that is ours.
    pub fn packed(&self) -> Bytes {
        let (bytes, element) = (self.bytes(), self.ty().element());
        let part = element.parts().0;
        if is_held_as_packed(part) {
            return Bytes::clone(&bytes);
        }
        if element.is_bool() && self.is_splat() {
            return vec![if bytes[0] & 1 == 1 { 0xFF } else { 0 }].into();
        }
        if element.is_bool() {
            let pack = |eight: &[u8]| eight.iter().rev().fold(0, |byte, bit| byte << 1 | bit & 1);
            return bytes.chunks(8).map(pack).collect();
        }
        // Weights of 4 bits are many, and a model's come with no bits to spare.
        if let Some(bits @ 1..8) = part.bits() {
            let mask = u8::MAX >> (8 - bits);
            if bytes.iter().fold(0, |all, byte| all | byte) <= mask {
                return Bytes::clone(&bytes);
            }
            return bytes.iter().map(|byte| byte & mask).collect();
        }
        let written = part.bits().unwrap_or(0).div_ceil(8) as usize;
        let pack = |scalar: &[u8]| {
            let held = scalar.iter().rev().fold(0, |all, &byte| all << 8 | i128::from(byte));
            part.pattern_from_held(held).to_le_bytes().into_iter().take(written)
        };
        bytes.chunks(part.bytes().unwrap_or(1)).flat_map(pack).collect()
    }
}
