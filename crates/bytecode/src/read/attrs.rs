//! The attributes of the builtin dialect. Affine maps and constants have files of their own.

use super::affine;
use super::cursor::{Cursor, Read, fault};
use super::entries::Decoder;
use crate::format::attr;
use tilewright_ir::limits::MAX_CONSTANT_BITS;
use tilewright_ir::{Attr, AttrKind, LineColumn, Location, Type};

impl<'a> Decoder<'a, '_> {
    pub(super) fn builtin_attr(&mut self, data: &mut Cursor<'a>) -> Read<Attr> {
        let (at, code) = (data.at(), data.number()?);
        Ok(match code {
            attr::ARRAY => Attr::new(AttrKind::Array(data.list(|data| self.attr(data))?)),
            attr::DICTIONARY => self.dictionary(data)?,
            attr::STRING => Attr::byte_string(self.string(data)?, None),
            attr::TYPED_STRING => Attr::byte_string(self.string(data)?, Some(self.ty(data)?)),
            attr::FLAT_SYMBOL => Attr::symbol(self.name(data)?),
            attr::SYMBOL => self.nested_symbol(data)?,
            attr::TYPE => Attr::of_type(self.ty(data)?),
            attr::UNIT => Attr::unit(),
            attr::INTEGER => {
                let (value, ty) = self.number(data, Type::is_int_or_index)?;
                Attr::new(AttrKind::Int { value, ty })
            }
            attr::FLOAT => {
                let (bits, ty) = self.number(data, Type::is_float)?;
                Attr::new(AttrKind::Float { bits: bits as u64, ty })
            }
            attr::DENSE => self.dense(data)?,
            attr::DENSE_ARRAY => self.dense_array(data)?,
            attr::DENSE_RESOURCE => self.dense_resource(data)?,
            attr::DENSE_STRINGS => self.dense_strings(data)?,
            attr::SPARSE => self.sparse(data)?,
            attr::DISTINCT => self.distinct(data)?,
            attr::AFFINE_MAP => {
                let map = affine::map(data)?;
                self.copy(at, map.dims() + map.symbols()).map(|()| Attr::map(map))?
            }
            attr::INTEGER_SET => Attr::new(AttrKind::Set(affine::set(data)?)),
            attr::STRIDED => Attr::new(AttrKind::Strided {
                offset: data.signed()?,
                strides: data.list(Cursor::signed)?,
            }),
            _ => self.location(at, code, data)?.attr(),
        })
    }

    fn dictionary(&mut self, data: &mut Cursor<'a>) -> Read<Attr> {
        let at = data.at();
        let dict = Attr::dict(data.list(|data| Ok((self.name(data)?, self.attr(data)?)))?);
        let entries = dict.as_dict().unwrap_or_default();
        if let Some(pair) = entries.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            return Err(fault(
                at,
                format!("duplicate key '{}' in dictionary attribute", pair[0].0.escape_debug()),
            ));
        }
        if entries.first().is_some_and(|first| first.0.is_empty()) {
            return Err(fault(at, "expected valid attribute name"));
        }
        Ok(dict)
    }

    fn nested_symbol(&mut self, data: &mut Cursor<'a>) -> Read<Attr> {
        let root = self.name(data)?;
        let mut path: Vec<_> = data.list(|data| self.attr_as(data, "a symbol", Attr::as_symbol))?;
        path.insert(0, root);
        Ok(Attr::new(AttrKind::Symbol(path)))
    }

    /// A type and a bit pattern of its width, which is a byte, a number or a list of 64-bit words.
    fn number(&mut self, data: &mut Cursor<'a>, is_valid: fn(Type) -> bool) -> Read<(i128, Type)> {
        let (at, ty) = (data.at(), self.ty(data)?);
        let Some(bits) = ty.bits().filter(|_| is_valid(ty)) else {
            return Err(fault(at, format!("this number is not valid for the type '{ty}'")));
        };
        let pattern = match bits {
            ..=8 => data.byte()?.into(),
            9..=64 => (data.signed()? as u64).into(),
            _ => wide_pattern(data, bits)?,
        };
        Ok((ty.held_from_pattern(pattern).map_err(|reason| fault(at, reason))?, ty))
    }

    fn distinct(&mut self, data: &mut Cursor<'a>) -> Read<Attr> {
        let (inner, extent) = self.measured(|this| this.attr(data))?;
        self.copy(data.at(), extent.bytes)?;
        let inner = if inner == Attr::unit() { String::new() } else { inner.to_string() };
        let text = format!("distinct[{}]<{inner}>", self.distinct_count);
        self.distinct_count += 1;
        Ok(Attr::new(AttrKind::Verbatim { text, ty: None }))
    }

    fn location(&mut self, at: usize, code: u64, data: &mut Cursor<'a>) -> Read<Location> {
        let inner = |this: &mut Self, data: &mut Cursor<'a>| {
            this.attr_as(data, "a location", |attr| attr.is_location().then_some(attr))
        };
        Ok(match code {
            attr::UNKNOWN_LOCATION => Location::Unknown,
            attr::FILE_POINT => {
                let name = self.label(data)?;
                let start = LineColumn { line: data.number()?, column: data.number()? };
                Location::File { name, start, end: start }
            }
            attr::FILE_RANGE => file_range(self.label(data)?, data)?,
            attr::NAMED_LOCATION => {
                Location::Named { name: self.label(data)?, inner: inner(self, data)? }
            }
            attr::CALL_SITE => {
                Location::CallSite { callee: inner(self, data)?, caller: inner(self, data)? }
            }
            attr::FUSED | attr::FUSED_WITH_METADATA => Location::Fused {
                parts: data.list(|data| inner(self, data))?,
                metadata: (code == attr::FUSED_WITH_METADATA)
                    .then(|| self.attr(data))
                    .transpose()?,
            },
            _ => return Err(fault(at, format!("no builtin attribute has the code {code}"))),
        })
    }

    /// A string attribute that may hold any bytes, such as the name of a file.
    fn label(&mut self, data: &mut Cursor<'a>) -> Read<Attr> {
        self.attr_as(data, "a string", |attr| match attr.kind() {
            AttrKind::String(_) => Some(attr),
            AttrKind::Verbatim { text, .. } if text.starts_with('"') => Some(attr),
            _ => None,
        })
    }
}

/// Words of zeros at the top are left out.
fn wide_pattern(data: &mut Cursor, bits: u32) -> Read<u128> {
    let at = data.at();
    let words: Vec<u64> = data.list(|data| Ok(data.signed()? as u64))?;
    let word = |position: usize| words.get(position).copied().unwrap_or(0);
    let pattern = u128::from(word(1)) << 64 | u128::from(word(0));
    // In a wider type, all further bits must repeat the sign.
    let sign = if pattern >> (MAX_CONSTANT_BITS - 1) == 1 { u64::MAX } else { 0 };
    let checked = if sign == 0 { words.len() } else { bits.div_ceil(64) as usize };
    let repeats_sign = |position: usize| {
        let spare = (64 * (position as u32 + 1)).saturating_sub(bits);
        word(position) == sign.checked_shr(spare).unwrap_or(0)
    };
    if words.len() > bits.div_ceil(64) as usize || !(2..checked).all(repeats_sign) {
        return Err(fault(
            at,
            format!("integer constants of over {MAX_CONSTANT_BITS} bits are not supported"),
        ));
    }
    Ok(pattern)
}

fn file_range(name: Attr, data: &mut Cursor) -> Read<Location> {
    let (at, numbers) = (data.at(), data.list::<_, Vec<u64>>(Cursor::number)?);
    let point = |line, column| LineColumn { line, column };
    let (start, end) = match numbers[..] {
        [] => (point(0, 0), None),
        [line] => (point(line, 0), None),
        [line, column] => (point(line, column), None),
        [line, column, end_column] => (point(line, column), Some(point(line, end_column))),
        [line, column, end_line, end_column] => {
            (point(line, column), Some(point(end_line, end_column)))
        }
        _ => return Err(fault(at, "a range in a file has at most four numbers")),
    };
    Ok(Location::File { name, start, end: end.unwrap_or(start) })
}
