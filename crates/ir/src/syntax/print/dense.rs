//! Writes the elements of constants, and the resources at the end of a file.

use super::Printer;
use crate::{Bytes, Dense, Type, TypeKind};
use std::io::{self, Write};

/// A constant with more elements than this is written in hexadecimal.
const MAX_DECIMAL_ELEMENTS: i64 = 100;

/// Encloses the number of a constant in the printer's text. No other text can hold this byte.
const MARK: char = '\0';

impl Printer<'_> {
    pub(super) fn dense(&mut self, dense: &'static Dense) -> &mut Self {
        let (ty, count) = (dense.ty(), dense.ty().element_count().unwrap_or(0));
        if !dense.is_splat()
            && self.options.elide_constants_above.is_some_and(|most| count as u64 > most)
        {
            return self.put("dense_resource<__elided__>");
        }
        if let Some(key) = dense.resource() {
            self.resources.push(dense);
            return self.put("dense_resource<").word_or_string(key).put(">");
        }
        self.put("dense<");
        if dense.is_splat() {
            self.elements(ty.element(), &[], &dense.bytes());
        } else if count > MAX_DECIMAL_ELEMENTS {
            let number = self.constants.len();
            self.constants.push(dense);
            self.show(format_args!("\"0x{MARK}{number}{MARK}\""));
        } else if count > 0 {
            self.elements(ty.element(), ty.shape(), &dense.bytes());
        }
        self.put(">")
    }

    fn elements(&mut self, element: Type, shape: &[i64], bytes: &[u8]) -> &mut Self {
        if let Some((&extent, inner)) = shape.split_first() {
            let rows = bytes.chunks((bytes.len() / extent as usize).max(1));
            return self.put("[").each(rows, |p, row| p.elements(element, inner, row)).put("]");
        }
        if let TypeKind::Complex(part) = *element.kind() {
            let (real, imaginary) = bytes.split_at(bytes.len() / 2);
            return self
                .put("(")
                .elements(part, &[], real)
                .put(",")
                .elements(part, &[], imaginary)
                .put(")");
        }
        let spare = 128 - element.bits().unwrap_or(1).clamp(1, 128);
        let value = bytes.iter().rev().fold(0i128, |value, &byte| value << 8 | i128::from(byte));
        self.scalar(value << spare >> spare, element)
    }

    /// Writes `text` with the constants that it marks.
    pub(super) fn write_with_constants(&self, out: &mut dyn Write, text: &str) -> io::Result<()> {
        for (position, piece) in text.split(MARK).enumerate() {
            match piece.parse::<usize>() {
                Ok(number) if position % 2 == 1 => {
                    write_hex(out, &self.hex_elements(self.constants[number]))?
                }
                _ => out.write_all(piece.as_bytes())?,
            }
        }
        Ok(())
    }

    fn hex_elements(&self, dense: &Dense) -> Bytes {
        let has_a_byte_each = self.is_newer() && dense.ty().element().is_bool();
        if has_a_byte_each { Bytes::clone(&dense.bytes()) } else { dense.packed() }
    }

    pub(super) fn write_resources(&mut self, out: &mut dyn Write) -> io::Result<()> {
        let (mut seen, mut separator) =
            (rustc_hash::FxHashSet::default(), "\n{-#\n  dialect_resources: {\n    builtin: {\n");
        for dense in std::mem::take(&mut self.resources) {
            let key = dense.resource().unwrap_or_default();
            let Some(alignment) = self.ir.resource_alignments.get(key).filter(|_| seen.insert(key))
            else {
                continue;
            };
            self.text.clear();
            write!(out, "{separator}      {}: \"0x", self.word_or_string(key).text)?;
            write_hex(out, &alignment.to_le_bytes())?;
            write_hex(out, &dense.bytes())?;
            out.write_all(b"\"")?;
            separator = ",\n";
        }
        if seen.is_empty() { Ok(()) } else { out.write_all(b"\n    }\n  }\n#-}\n") }
    }
}

fn write_hex(out: &mut dyn Write, bytes: &[u8]) -> io::Result<()> {
    let digit = |nibble: u8| nibble + if nibble < 10 { b'0' } else { b'A' - 10 };
    bytes.chunks(1 << 16).try_for_each(|chunk| {
        let pairs: Vec<[u8; 2]> =
            chunk.iter().map(|byte| [digit(byte >> 4), digit(byte & 0xF)]).collect();
        out.write_all(pairs.as_flattened())
    })
}
