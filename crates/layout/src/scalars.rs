//! Casts between scalar types, on little-endian bytes.
//!
//! Floats round to nearest with ties to even. A float becomes an integer by truncation and
//! saturates, with NaN as zero. An integer becomes another by wrapping.

use crate::DataType;
use half::f16;

#[derive(Clone, Copy)]
enum Number {
    Float(f64),
    Int(i128),
}

/// Tenstorrent's library has one NaN.
fn to_bf16(value: f32) -> u16 {
    let bits = value.to_bits();
    let rounded = bits.wrapping_add(0x7fff + (bits >> 16 & 1)) >> 16;
    if value.is_nan() { 0x7fc0 } else { rounded as u16 }
}

fn from_bf16(bits: u16) -> f32 {
    f32::from_bits(u32::from(bits) << 16)
}

fn read(ty: DataType, bytes: &[u8]) -> Number {
    let bits = bytes.iter().rfold(0u64, |bits, &byte| bits << 8 | u64::from(byte));
    let spare = 64 - 8 * bytes.len();
    match ty {
        DataType::F16 => Number::Float(f16::from_bits(bits as u16).to_f64()),
        DataType::BF16 => Number::Float(from_bf16(bits as u16).into()),
        DataType::F32 | DataType::Block { .. } => Number::Float(f32::from_bits(bits as u32).into()),
        DataType::F64 => Number::Float(f64::from_bits(bits)),
        DataType::Bool => Number::Int((bits != 0).into()),
        DataType::Int { signed: true, .. } => Number::Int(((bits << spare) as i64 >> spare).into()),
        DataType::Int { .. } => Number::Int(bits.into()),
    }
}

fn write(ty: DataType, number: Number, bytes: &mut [u8]) {
    let (single, double) = match number {
        Number::Float(value) => (value as f32, value),
        Number::Int(value) => (value as f32, value as f64),
    };
    let bits: u64 = match (ty, number) {
        (DataType::F16, _) => f16::from_f32(single).to_bits().into(),
        (DataType::BF16, _) => to_bf16(single).into(),
        (DataType::F32 | DataType::Block { .. }, _) => single.to_bits().into(),
        (DataType::F64, _) => double.to_bits(),
        (DataType::Bool, _) => (double != 0.0).into(),
        (DataType::Int { .. }, Number::Int(value)) => value as u64,
        (DataType::Int { signed, .. }, Number::Float(value)) => {
            let least = if signed { -(1i128 << (ty.bits() - 1)) } else { 0 };
            (value as i128).clamp(least, least + (1 << ty.bits()) - 1) as u64
        }
    };
    bytes.iter_mut().zip(bits.to_le_bytes()).for_each(|(byte, value)| *byte = value);
}

fn each<const FROM: usize, const TO: usize>(
    source: &[u8],
    target: &mut [u8],
    cast: impl Fn([u8; FROM]) -> [u8; TO],
) {
    let pairs = source.as_chunks().0.iter().zip(target.as_chunks_mut().0);
    pairs.for_each(|(&from, to)| *to = cast(from));
}

/// Both slices hold equally many values.
pub(crate) fn cast(from: DataType, source: &[u8], to: DataType, target: &mut [u8]) {
    use DataType::{BF16, F16, F32, F64};
    let (single, short) = (f32::from_le_bytes, u16::from_le_bytes);
    match (from, to) {
        _ if from == to => target.copy_from_slice(source),
        (F32, BF16) => each(source, target, |x| to_bf16(single(x)).to_le_bytes()),
        (BF16, F32) => each(source, target, |x| from_bf16(short(x)).to_le_bytes()),
        (F32, F16) => each(source, target, |x| f16::from_f32(single(x)).to_le_bytes()),
        (F16, F32) => each(source, target, |x| f16::from_le_bytes(x).to_f32().to_le_bytes()),
        (F64, F32) => each(source, target, |x| (f64::from_le_bytes(x) as f32).to_le_bytes()),
        (F32, F64) => each(source, target, |x| f64::from(single(x)).to_le_bytes()),
        _ => {
            let targets = target.chunks_exact_mut(to.bits() / 8);
            for (source, target) in source.chunks_exact(from.bits() / 8).zip(targets) {
                write(to, read(from, source), target);
            }
        }
    }
}
