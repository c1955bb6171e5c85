//! `.safetensors`, the one format here that has bf16 and 8-bit floats. Its data is little-endian.

use std::io::Write;

use safetensors::SafeTensors;
use safetensors::tensor::{Dtype, TensorView};

use super::{Failure, Stored, read_members, swap_byte_order};
use crate::{Array, Element, SmallFloat};

/// Each stored type, its element, and whether that is unsigned.
const TYPES: [(Dtype, Element, bool); 18] = [
    (Dtype::BOOL, Element::Int(1), true),
    (Dtype::F8_E5M2, Element::F8(SmallFloat::E5M2), false),
    (Dtype::F8_E4M3, Element::F8(SmallFloat::E4M3Fn), false),
    (Dtype::F8_E8M0, Element::F8(SmallFloat::E8M0Fnu), false),
    (Dtype::F8_E5M2FNUZ, Element::F8(SmallFloat::E5M2Fnuz), false),
    (Dtype::F8_E4M3FNUZ, Element::F8(SmallFloat::E4M3Fnuz), false),
    (Dtype::F16, Element::F16, false),
    (Dtype::BF16, Element::BF16, false),
    (Dtype::F32, Element::F32, false),
    (Dtype::F64, Element::F64, false),
    (Dtype::I8, Element::Int(8), false),
    (Dtype::I16, Element::Int(16), false),
    (Dtype::I32, Element::Int(32), false),
    (Dtype::I64, Element::Int(64), false),
    (Dtype::U8, Element::Int(8), true),
    (Dtype::U16, Element::Int(16), true),
    (Dtype::U32, Element::Int(32), true),
    (Dtype::U64, Element::Int(64), true),
];

pub(super) fn read(bytes: &[u8], wanted: Option<&str>) -> Result<Vec<Stored>, Failure> {
    let file = SafeTensors::deserialize(bytes)?;
    let mut names: Vec<String> = file.names().into_iter().map(str::to_owned).collect();
    names.sort_by_cached_key(|name| {
        let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
        (stem.to_owned(), name.len(), name.clone())
    });
    let read_member = |position: usize| -> Result<Array, Failure> {
        let (name, view) = (&names[position], file.tensor(&names[position])?);
        let &(_, element, unsigned) =
            (TYPES.iter().find(|row| row.0 == view.dtype())).ok_or_else(|| {
                format!("the element type {} of `{name}` is not supported", view.dtype())
            })?;
        let mut array = Array::from_bytes(element, view.shape(), view.data())?;
        if cfg!(target_endian = "big") {
            swap_byte_order(array.bytes_mut(), element.size());
        }
        array.set_unsigned(unsigned);
        Ok(array)
    };
    read_members(&names, wanted, read_member)
}

pub(super) fn write(out: &mut dyn Write, name: &str, array: &Array) -> Result<(), Failure> {
    let element = array.element();
    let stored = match element {
        Element::Int(2..) | Element::Index => Element::Int(element.size() as u8 * 8),
        other => other,
    };
    let unsigned = array.is_unsigned() && !element.is_float();
    let row = TYPES.iter().find(|row| (row.1, row.2) == (stored, unsigned));
    let &(dtype, ..) = row.ok_or_else(|| format!("{element} cannot be stored"))?;
    let mut data = array.bytes().to_vec();
    if cfg!(target_endian = "big") {
        swap_byte_order(&mut data, element.size());
    }
    let view = TensorView::new(dtype, array.shape().to_vec(), &data)?;
    Ok(out.write_all(&safetensors::serialize([(name, view)], None)?)?)
}
