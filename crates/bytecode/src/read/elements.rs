//! Constants with elements. Large ones stay in the file.

use super::cursor::{Cursor, Read, fault};
use super::entries::Decoder;
use tilewright_ir::{Attr, AttrKind, Bytes, Type, intern_str, quoted};

impl<'a> Decoder<'a, '_> {
    pub(super) fn dense(&mut self, data: &mut Cursor<'a>) -> Read<Attr> {
        let (at, ty) = (data.at(), self.ty(data)?);
        let raw = self.file.slice_ref(data.blob()?.rest());
        self.rw.ir_mut().dense_from_packed(ty, raw).map_err(|reason| fault(at, reason))
    }

    pub(super) fn dense_resource(&mut self, data: &mut Cursor<'a>) -> Read<Attr> {
        let (at, ty) = (data.at(), self.ty(data)?);
        ty.constant_length().map_err(|reason| fault(at, reason))?;
        let index = data.index(self.resources.len(), "resource")?;
        let resource = self.tables.resources[index];
        self.copy(at, resource.key.len())?;
        let key = intern_str(&String::from_utf8_lossy(resource.key));
        let ir = self.rw.ir_mut();
        let Some(blob) = resource.blob else { return Ok(ir.dense(ty, Bytes::new(), Some(key))) };
        ir.set_resource_alignment(key, blob.alignment);
        let first = self.resources[index]
            .get_or_insert_with(|| ir.dense(ty, self.file.slice_ref(blob.data), Some(key)));
        let elements = first.as_dense().expect("a resource is read as dense elements");
        elements.resource_as(ty).map_err(|reason| fault(at, reason))
    }

    pub(super) fn dense_array(&mut self, data: &mut Cursor<'a>) -> Read<Attr> {
        let (at, element) = (data.at(), self.ty(data)?);
        let (count, raw) = (data.count()?, data.blob()?.rest());
        let Some(bits @ (1 | 8 | 16 | 32 | 64)) = element.bits().filter(|_| !element.is_index())
        else {
            let message = format!(
                "expected an integer or float type of 1, 8, 16, 32 or 64 bits, got '{element}'"
            );
            return Err(fault(at, message));
        };
        let width = bits.div_ceil(8) as usize;
        if raw.len() != count * width {
            return Err(fault(
                at,
                format!("{count} elements of '{element}' do not take {} bytes", raw.len()),
            ));
        }
        let value = |scalar: &[u8]| {
            let pattern = scalar.iter().rev().fold(0, |all, &byte| all << 8 | u128::from(byte));
            element
                .held_from_pattern(pattern)
                .map(|held| held as i64)
                .map_err(|reason| fault(at, reason))
        };
        Ok(Attr::new(AttrKind::DenseArray {
            element,
            values: raw.chunks(width).map(value).collect::<Read<_>>()?,
        }))
    }

    pub(super) fn dense_strings(&mut self, data: &mut Cursor<'a>) -> Read<Attr> {
        let (at, ty) = (data.at(), self.ty(data)?);
        let length = ty.constant_length().map_err(|reason| fault(at, reason))?;
        let is_splat = data.number()? != 0;
        let (shape, count) =
            if is_splat { (&[][..], 1) } else { (ty.shape(), data.fitting(length as u64)?) };
        self.copy(at, count * shape.len())?;
        let strings: Vec<_> =
            (0..count).map(|_| self.string(data).map(quoted)).collect::<Read<_>>()?;
        Ok(verbatim(format!("dense<{}>", nested(shape, &strings)), ty))
    }

    pub(super) fn sparse(&mut self, data: &mut Cursor<'a>) -> Read<Attr> {
        let (at, ty) = (data.at(), self.ty(data)?);
        let ((indices, values), extent) = self.measured(|this| {
            Ok((this.attr_as(data, "dense indices", Attr::as_dense)?, this.attr(data)?))
        })?;
        self.copy(at, extent.bytes * (1 + indices.ty().rank()))?;
        let (length, values) =
            (indices.ty().element_count().unwrap_or(0) as usize, values_literal(values));
        if length == 0 {
            return Ok(verbatim("sparse<>".to_owned(), ty));
        }
        // Unlike the values, the indices may not be hexadecimal.
        let (shape, count) =
            if indices.is_splat() { (&[][..], 1) } else { (indices.ty().shape(), length) };
        let numbers: Option<Vec<_>> =
            (0..count).map(|at| Some(indices.get(at)?.as_int()?.to_string())).collect();
        let Some((numbers, values)) = numbers.zip(values) else {
            return Err(fault(at, "expected the indices and the values of sparse elements"));
        };
        Ok(verbatim(format!("sparse<{}, {values}>", nested(shape, &numbers)), ty))
    }
}

/// Nothing looks into these, so they are held as their text, as the parser holds them.
fn verbatim(text: String, ty: Type) -> Attr {
    Attr::new(AttrKind::Verbatim { text, ty: Some(ty) })
}

/// What stands within the brackets of `dense<...>`.
fn values_literal(values: Attr) -> Option<String> {
    let (text, end) = (values.to_string(), format!("> : {}", values.ty()?));
    Some(text.strip_prefix("dense<")?.strip_suffix(&end)?.to_owned())
}

/// Row-major items in nested square brackets.
fn nested(shape: &[i64], items: &[String]) -> String {
    match shape.split_first() {
        Some((&extent, inner)) if !items.is_empty() => {
            let rows: Vec<_> =
                items.chunks(items.len() / extent as usize).map(|row| nested(inner, row)).collect();
            format!("[{}]", rows.join(", "))
        }
        _ => items.concat(),
    }
}
