//! NumPy's `.npy`, and `.npz`, which is a zip archive of them.

use std::fs::File;
use std::io::{Cursor, Read, Write};

use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, WriteOptions, WriterBuilder};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::{Failure, Stored, read_members, swap_byte_order};
use crate::{Array, Element, element_count, row_major_strides};

const MAGIC: &[u8] = b"\x93NUMPY";
/// NumPy itself refuses longer headers.
const MAX_HEADER_BYTES: usize = 10_000;

/// Reads one array from a stream of at most `size` bytes.
pub(super) fn read(mut input: impl Read, size: u64) -> Result<Array, Failure> {
    let header = NpyHeader::from_reader(plain_header(&mut input)?.as_slice())?;
    let unsupported = || format!("its element type {} is not supported", header.dtype().descr());
    let DType::Plain(kind) = header.dtype() else {
        return Err(unsupported().into());
    };
    let element = match (kind.type_char(), kind.size_field()) {
        (TypeChar::Bool, 1) => Element::Int(1),
        (TypeChar::Int | TypeChar::Uint, bytes @ (1 | 2 | 4 | 8)) => Element::Int(bytes as u8 * 8),
        (TypeChar::Float, 2) => Element::F16,
        (TypeChar::Float, 4) => Element::F32,
        (TypeChar::Float, 8) => Element::F64,
        _ => return Err(unsupported().into()),
    };
    let shape: Vec<usize> = header.shape().iter().map(|&size| size as usize).collect();
    let cut_short = || format!("it ends before the data of shape {shape:?} does");
    if element_count(&shape).is_none_or(|len| len as u64 > size / element.size() as u64) {
        return Err(cut_short().into());
    }
    let mut array = Array::zeros(element, &shape)?;
    input.read_exact(array.bytes_mut()).map_err(|error| format!("{} ({error})", cut_short()))?;
    if kind.endianness() != Endianness::of_machine() {
        swap_byte_order(array.bytes_mut(), element.size());
    }
    if header.order() == Order::Fortran {
        let (ours, theirs) = (row_major_strides(&shape), header.strides());
        array = Array::from_fn(element, &shape, |position| {
            let term = |dim: usize| position / ours[dim] % shape[dim] * theirs[dim] as usize;
            array.get((0..shape.len()).map(term).sum())
        })?;
    }
    array.set_unsigned(kind.type_char() == TypeChar::Uint);
    Ok(array)
}

/// The bytes before the data, checked to be safe for `npyz`, which trusts a header's length,
/// recurses on its brackets and multiplies its sizes unchecked.
fn plain_header(input: &mut impl Read) -> Result<Vec<u8>, Failure> {
    let mut header = Vec::new();
    let mut take =
        |header: &mut Vec<u8>, count: usize| input.take(count as u64).read_to_end(header);
    if take(&mut header, MAGIC.len() + 2)? < MAGIC.len() + 2 || !header.starts_with(MAGIC) {
        return Err("it is not a NumPy file; save it with `numpy.save`".into());
    }
    let length_at = header.len();
    let length_bytes = if header[MAGIC.len()] == 1 { 2 } else { 4 };
    take(&mut header, length_bytes)?;
    let length =
        header[length_at..].iter().rev().fold(0, |sum, &byte| sum << 8 | usize::from(byte));
    let text_at = header.len();
    if length > MAX_HEADER_BYTES || take(&mut header, length)? < length {
        return Err("its header is damaged".into());
    }
    let text = String::from_utf8_lossy(&header[text_at..]);
    if text.matches(['(', '[', '{']).count() > 2 {
        return Err("it holds records, not plain numbers".into());
    }
    let mut numbers = text.split(|c: char| !c.is_ascii_digit()).filter(|word| !word.is_empty());
    numbers
        .try_fold(1_usize, |product, word| product.checked_mul(word.parse::<usize>().ok()?.max(1)))
        .ok_or("its shape is too large")?;
    Ok(header)
}

pub(super) fn read_archive(file: File, wanted: Option<&str>) -> Result<Vec<Stored>, Failure> {
    let mut archive = ZipArchive::new(file)?;
    let mut names = Vec::new();
    for position in 0..archive.len() {
        names.push(archive.by_index(position)?.name()?.trim_end_matches(".npy").to_owned());
    }
    let read_member = |position: usize| {
        let member = archive.by_index(position)?;
        let size = member.size();
        read(member, size).map_err(|why| format!("in `{}`, {why}", names[position]).into())
    };
    read_members(&names, wanted, read_member)
}

pub(super) fn write(out: &mut dyn Write, array: &Array) -> Result<(), Failure> {
    let kind = match array.element() {
        element @ (Element::BF16 | Element::F8(_)) => {
            return Err(format!("NumPy has no {element}; name a `.safetensors` file").into());
        }
        Element::Int(1) => 'b',
        element if element.is_float() => 'f',
        _ if array.is_unsigned() => 'u',
        _ => 'i',
    };
    let size = array.element().size();
    let order = if size == 1 { Endianness::Irrelevant } else { Endianness::of_machine() };
    let shape: Vec<u64> = array.shape().iter().map(|&size| size as u64).collect();
    WriteOptions::new_header_only()
        .dtype(DType::Plain(format!("{}{kind}{size}", order.to_str()).parse()?))
        .shape(&shape)
        .writer(&mut *out)
        .write_header_only()?;
    Ok(out.write_all(array.bytes())?)
}

pub(super) fn write_archive(out: &mut dyn Write, name: &str, array: &Array) -> Result<(), Failure> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
    archive.start_file(format!("{name}.npy"), options.large_file(true))?;
    write(&mut archive, array)?;
    Ok(out.write_all(archive.finish()?.get_ref())?)
}
