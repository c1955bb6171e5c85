//! Reads types.

use super::{Parsed, Parser, fail};
use crate::dialects::transform::HandleType;
use crate::limits::{MAX_INTEGER_BITS, MAX_RANK};
use crate::{Attr, DYNAMIC, FloatKind, Signedness, Type, TypeKind};

/// How far to look for the end of a type that may have been read before.
const CACHED_BYTES: usize = 64;

impl Parser<'_, '_> {
    pub fn ty(&mut self) -> Parsed<Type> {
        let (start, rest, word) = (self.at(), self.rest(), self.peek_word());
        let text = match word {
            "" => return self.nested(Self::unnamed_type),
            "tensor" | "memref" | "vector" | "complex" | "tuple" => {
                let end = rest.bytes().take(CACHED_BYTES).position(|byte| byte == b'>');
                &rest[..end.map_or(0, |end| end + 1)]
            }
            _ => word,
        };
        if let Some(&known) = self.known_types.get(text) {
            self.advance(text.len());
            return Ok(known);
        }
        let expanded = self.expanded;
        let ty = self.nested(|p| p.named_type(word))?;
        if self.previous_end() == start + text.len() && self.expanded == expanded {
            self.known_types.insert(text, ty);
        }
        Ok(ty)
    }

    pub fn types(&mut self) -> Parsed<Vec<Type>> {
        self.separated(Self::ty)
    }

    pub fn colon_type(&mut self) -> Parsed<Type> {
        self.expect(":")?;
        self.ty()
    }

    /// One type, or a list in parentheses.
    pub fn result_types(&mut self) -> Parsed<Vec<Type>> {
        if self.sees("(") { self.list("()", Self::ty) } else { Ok(vec![self.ty()?]) }
    }

    /// The types after an arrow, if one is next.
    pub fn arrow_types(&mut self) -> Parsed<Vec<Type>> {
        Ok(self.after("->", Self::result_types)?.unwrap_or_default())
    }

    /// The inputs and results of a function type.
    pub fn signature(&mut self) -> Parsed<(Vec<Type>, Vec<Type>)> {
        if !self.sees("(") {
            let at = self.at();
            let Some((inputs, results)) = self.ty()?.signature() else {
                return fail(at, "expected function type");
            };
            return Ok((inputs.to_vec(), results.to_vec()));
        }
        let inputs = self.list("()", Self::ty)?;
        self.expect("->")?;
        Ok((inputs, self.result_types()?))
    }

    fn unnamed_type(&mut self) -> Parsed<Type> {
        let at = self.at();
        if self.sees("(") {
            let (inputs, results) = self.signature()?;
            return Ok(Type::new(TypeKind::Function { inputs, results }));
        }
        if !self.sees("!") {
            return Err(self.expected("a type"));
        }
        let (name, is_alias) = self.dialect_name(b'!')?;
        if is_alias {
            return Ok(self
                .use_alias(name, at)?
                .as_type()
                .expect("an alias with `!` holds a type"));
        }
        let parameter = match name {
            "!tt.tile" | "!ttcore.tile" => {
                return crate::dialects::tt::parse_tile(self, &name[1..]);
            }
            "!transform.op" => Some(Attr::string(&self.within("<>", |p| p.name_string())?)),
            "!transform.param" => Some(Attr::of_type(self.within("<>", Self::ty)?)),
            _ => None,
        };
        if HandleType::named(&name[1..], parameter).is_some() {
            let name = crate::intern_str(&name[1..]);
            return Ok(Type::new(TypeKind::Dialect {
                name,
                parameters: parameter.into_iter().collect(),
            }));
        }
        if parameter.is_some() {
            return fail(at, "only integer types can be used as parameters");
        }
        Ok(Type::new(TypeKind::Opaque(self.opaque_text(name, at, "type")?)))
    }

    fn named_type(&mut self, word: &str) -> Parsed<Type> {
        let read: fn(&mut Self) -> Parsed<TypeKind> = match word {
            "tensor" => Self::tensor_type,
            "memref" => Self::memref_type,
            "vector" => Self::vector_type,
            "complex" => |p| p.ty().map(TypeKind::Complex),
            "tuple" => |p| Ok(TypeKind::Tuple(if p.sees(">") { Vec::new() } else { p.types()? })),
            _ => {
                let kind = scalar_named(word).ok_or_else(|| self.expected("a type"))?;
                self.advance(word.len());
                return Ok(Type::new(kind));
            }
        };
        let at = self.at();
        self.advance(word.len());
        Type::checked(self.within("<>", read)?).or_else(|reason| fail(at, reason))
    }

    /// The `x` of a shape, which may be the first letter of a word.
    fn times(&mut self) -> Parsed {
        if self.peek() != b'x' {
            return Err(self.expected("'x' in dimension list"));
        }
        self.advance(1);
        Ok(())
    }

    /// The extents before an element type, or `None` for `*x`.
    fn shape(&mut self) -> Parsed<Option<Vec<i64>>> {
        if self.eat("*") {
            return self.times().map(|()| None);
        }
        let mut shape = Vec::new();
        while self.sees("?") || self.peek().is_ascii_digit() {
            shape.push(if self.eat("?") { DYNAMIC } else { self.decimal("a dimension")? });
            self.check_rank(shape.len())?;
            self.times()?;
        }
        Ok(Some(shape))
    }

    pub fn check_rank(&self, rank: usize) -> Parsed {
        if rank > MAX_RANK {
            fail(self.at(), format!("over {MAX_RANK} dimensions, which is the limit"))
        } else {
            Ok(())
        }
    }

    fn tensor_type(&mut self) -> Parsed<TypeKind> {
        let (shape, element) = (self.shape()?, self.ty()?);
        Ok(match shape {
            Some(shape) => {
                TypeKind::Tensor { shape, element, encoding: self.after(",", Self::attr)? }
            }
            None => TypeKind::UnrankedTensor { element },
        })
    }

    fn vector_type(&mut self) -> Parsed<TypeKind> {
        let (mut shape, mut scalable) = (Vec::new(), Vec::new());
        while self.sees("[") || self.peek().is_ascii_digit() {
            let is_scalable = self.sees("[");
            let extent = |p: &mut Self| p.decimal("a dimension");
            shape.push(if is_scalable { self.within("[]", extent)? } else { extent(self)? });
            scalable.push(is_scalable);
            self.check_rank(shape.len())?;
            self.times()?;
        }
        Ok(TypeKind::Vector { shape, scalable, element: self.ty()? })
    }

    fn memref_type(&mut self) -> Parsed<TypeKind> {
        let (shape, element) = (self.shape()?, self.ty()?);
        let (mut layout, mut space) = (None, None);
        while self.eat(",") {
            let (at, attr) = (self.at(), self.attr()?);
            match attr.layout_rank() {
                _ if space.is_some() => {
                    return fail(at, "expected memory space to be last in memref type");
                }
                None => space = Some(attr),
                Some(_) if shape.is_none() => {
                    return fail(at, "cannot have affine map for unranked memref type");
                }
                Some(_) => layout = Some(attr),
            }
        }
        Ok(match shape {
            Some(shape) => TypeKind::MemRef { shape, element, layout, space },
            None => TypeKind::UnrankedMemRef { element, space },
        })
    }
}

fn scalar_named(word: &str) -> Option<TypeKind> {
    let (signedness, width) = match word.split_once('i') {
        _ if word == "index" => return Some(TypeKind::Index),
        _ if word == "none" => return Some(TypeKind::None),
        Some(("", width)) => (Signedness::Signless, width),
        Some(("s", width)) => (Signedness::Signed, width),
        Some(("u", width)) => (Signedness::Unsigned, width),
        _ => return FloatKind::named(word).map(TypeKind::Float),
    };
    Some(TypeKind::Int {
        bits: width.parse().ok().filter(|&bits| bits <= MAX_INTEGER_BITS)?,
        signedness,
    })
}
