//! Encodes attributes and types: as MLIR 22 does those of the builtin dialect, and the others as text.

use super::buffer::Buffer;
use super::tables::{Entry, Tables};
use crate::format::{attr, ty};
use tilewright_ir::{
    AffineMap, Attr, AttrKind, Location, PrintOptions, Type, TypeKind, intern_str, print_attr,
};

impl Tables<'_> {
    /// The attribute's number in the file.
    pub fn attr(&mut self, attr: Attr) -> usize {
        if let Some(known) = self.attrs.get_index_of(&attr) {
            return known;
        }
        let mut data = Buffer::default();
        let entry = match self.encode_attr(&mut data, attr) {
            Some(_) => self.builtin(data),
            None => {
                let newer_syntax = self.options.for_newer_mlir;
                self.text(&print_attr(
                    attr,
                    &PrintOptions { newer_syntax, ..PrintOptions::default() },
                ))
            }
        };
        self.attrs.insert_full(attr, entry).0
    }

    /// The type's number in the file.
    pub fn ty(&mut self, ty: Type) -> usize {
        if let Some(known) = self.types.get_index_of(&ty) {
            return known;
        }
        let mut data = Buffer::default();
        let entry = match self.encode_type(&mut data, ty) {
            Some(_) => self.builtin(data),
            None => self.text(&ty.to_string()),
        };
        self.types.insert_full(ty, entry).0
    }

    fn builtin(&mut self, data: Buffer) -> Entry {
        Entry { dialect: self.dialect("builtin"), is_text: false, data }
    }

    fn text(&mut self, text: &str) -> Entry {
        let name =
            text.strip_prefix(['#', '!']).and_then(|rest| rest.split(['.', '<', ' ']).next());
        let mut data = Buffer::default();
        data.bytes(text.as_bytes()).byte(0);
        Entry { dialect: self.dialect(name.map_or("builtin", intern_str)), is_text: true, data }
    }

    fn attrs<'b>(&mut self, out: &'b mut Buffer, attrs: &[Attr]) -> &'b mut Buffer {
        out.list(attrs, |out, &attr| out.index(self.attr(attr)))
    }

    fn types<'b>(&mut self, out: &'b mut Buffer, types: &[Type]) -> &'b mut Buffer {
        out.list(types, |out, &ty| out.index(self.ty(ty)))
    }

    /// `None` for an attribute that is written as text.
    fn encode_attr<'b>(&mut self, out: &'b mut Buffer, whole: Attr) -> Option<&'b mut Buffer> {
        Some(match whole.kind() {
            AttrKind::Unit => out.number(attr::UNIT),
            // The text of a wider one is shorter than its words.
            &AttrKind::Int { value, ty } if ty.bits() <= Some(u128::BITS) => {
                scalar(out.number(attr::INTEGER).index(self.ty(ty)), value, ty)
            }
            &AttrKind::Float { bits, ty } => {
                scalar(out.number(attr::FLOAT).index(self.ty(ty)), bits.into(), ty)
            }
            AttrKind::String(text) => out.number(attr::STRING).index(self.string(text)),
            AttrKind::Type(ty) => out.number(attr::TYPE).index(self.ty(*ty)),
            AttrKind::Array(items) => self.attrs(out.number(attr::ARRAY), items),
            AttrKind::Dict(entries) => {
                out.number(attr::DICTIONARY).list(entries, |out, &(name, value)| {
                    out.index(self.attr(Attr::string(name))).index(self.attr(value))
                })
            }
            AttrKind::Symbol(path) => {
                let (root, nested) = path.split_first()?;
                let root = self.attr(Attr::string(root));
                if nested.is_empty() {
                    return Some(out.number(attr::FLAT_SYMBOL).index(root));
                }
                out.number(attr::SYMBOL)
                    .index(root)
                    .list(nested, |out, name| out.index(self.attr(Attr::symbol(name))))
            }
            AttrKind::DenseArray { element, values } => {
                let width = element.bytes()?;
                let raw =
                    values.iter().flat_map(|value| value.to_le_bytes().into_iter().take(width));
                out.number(attr::DENSE_ARRAY)
                    .index(self.ty(*element))
                    .index(values.len())
                    .blob(raw.collect())
            }
            AttrKind::Dense(dense) => match dense.resource() {
                Some(key) => out
                    .number(attr::DENSE_RESOURCE)
                    .index(self.ty(dense.ty()))
                    .index(self.resource(key, dense)),
                None => out.number(attr::DENSE).index(self.ty(dense.ty())).blob(dense.packed()),
            },
            AttrKind::Location(location) => self.location(out, location),
            _ => return None,
        })
    }

    fn location<'b>(&mut self, out: &'b mut Buffer, location: &Location) -> &'b mut Buffer {
        match *location {
            Location::Unknown => out.number(attr::UNKNOWN_LOCATION),
            Location::File { name, start, end } if start == end => out
                .number(attr::FILE_POINT)
                .index(self.attr(name))
                .number(start.line)
                .number(start.column),
            Location::File { name, start, end } => {
                let numbers = if start.line == end.line {
                    &[start.line, start.column, end.column][..]
                } else {
                    &[start.line, start.column, end.line, end.column]
                };
                out.number(attr::FILE_RANGE)
                    .index(self.attr(name))
                    .list(numbers, |out, &number| out.number(number))
            }
            Location::Named { name, inner } => {
                out.number(attr::NAMED_LOCATION).index(self.attr(name)).index(self.attr(inner))
            }
            Location::CallSite { callee, caller } => {
                out.number(attr::CALL_SITE).index(self.attr(callee)).index(self.attr(caller))
            }
            Location::Fused { ref parts, metadata: None } => {
                self.attrs(out.number(attr::FUSED), parts)
            }
            Location::Fused { ref parts, metadata: Some(metadata) } => {
                self.attrs(out.number(attr::FUSED_WITH_METADATA), parts).index(self.attr(metadata))
            }
        }
    }

    /// The code `plain`, or else the code `extended` and then `attr`.
    fn code_with<'b>(
        &mut self,
        out: &'b mut Buffer,
        attr: Option<Attr>,
        plain: u64,
        extended: u64,
    ) -> &'b mut Buffer {
        match attr {
            Some(attr) => out.number(extended).index(self.attr(attr)),
            None => out.number(plain),
        }
    }

    fn shape_and_element<'b>(&mut self, out: &'b mut Buffer, shaped: Type) -> &'b mut Buffer {
        out.list(shaped.shape(), |out, &extent| out.signed(extent)).index(self.ty(shaped.element()))
    }

    /// `None` for a type that is written as text.
    fn encode_type<'b>(&mut self, out: &'b mut Buffer, whole: Type) -> Option<&'b mut Buffer> {
        Some(match *whole.kind() {
            TypeKind::Int { bits, signedness } => {
                let signedness = ty::SIGNEDNESS.iter().position(|&known| known == signedness)?;
                out.number(ty::INTEGER).index((bits as usize) << 2 | signedness)
            }
            TypeKind::Index => out.number(ty::INDEX),
            TypeKind::Float(kind) => {
                out.number(ty::FLOATS.iter().find(|row| row.1 == kind.name())?.0)
            }
            TypeKind::None => out.number(ty::NONE),
            TypeKind::Complex(part) => out.number(ty::COMPLEX).index(self.ty(part)),
            TypeKind::Tuple(ref parts) => self.types(out.number(ty::TUPLE), parts),
            TypeKind::Function { ref inputs, ref results } => {
                self.types(out.number(ty::FUNCTION), inputs);
                self.types(out, results)
            }
            TypeKind::Vector { ref scalable, .. } if scalable.contains(&true) => {
                out.number(ty::SCALABLE_VECTOR)
                    .list(scalable, |out, &is_scalable| out.byte(is_scalable.into()));
                self.shape_and_element(out, whole)
            }
            TypeKind::Vector { .. } => self.shape_and_element(out.number(ty::VECTOR), whole),
            TypeKind::Tensor { encoding, .. } => {
                self.code_with(out, encoding, ty::TENSOR, ty::ENCODED_TENSOR);
                self.shape_and_element(out, whole)
            }
            TypeKind::UnrankedTensor { element } => {
                out.number(ty::UNRANKED_TENSOR).index(self.ty(element))
            }
            // Only a reader that knows the dialect can tell whether this is a layout after all.
            TypeKind::MemRef { space: Some(space), .. }
                if matches!(space.kind(), AttrKind::Opaque { .. }) =>
            {
                return None;
            }
            TypeKind::MemRef { layout, space, .. } => {
                let layout = layout.unwrap_or_else(|| Attr::map(AffineMap::identity(whole.rank())));
                self.code_with(out, space, ty::MEMREF, ty::MEMREF_IN_SPACE);
                self.shape_and_element(out, whole).index(self.attr(layout))
            }
            TypeKind::UnrankedMemRef { element, space } => self
                .code_with(out, space, ty::UNRANKED_MEMREF, ty::UNRANKED_MEMREF_IN_SPACE)
                .index(self.ty(element)),
            TypeKind::Dialect { .. } | TypeKind::Opaque(_) => return None,
        })
    }
}

/// By the type's width: a byte, a number, or a list of 64-bit words without zeros at the top.
fn scalar(out: &mut Buffer, held: i128, ty: Type) -> &mut Buffer {
    let pattern = ty.pattern_from_held(held);
    let words = [pattern as i64, (pattern >> 64) as i64];
    match ty.bits().unwrap_or(0) {
        ..=8 => out.byte(pattern as u8),
        9..=64 => out.signed(words[0]),
        _ => out.list(&words[..if words[1] == 0 { 1 } else { 2 }], |out, &word| out.signed(word)),
    }
}
