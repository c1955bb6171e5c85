//! Reads attributes. Dense elements, affine maps and locations have files of their own.

use super::{Parsed, Parser, fail};
use crate::define::{AttrConstraint, Spelling};
use crate::newer::{self, NOT_SUPPORTED};
use crate::syntax::scanner::{Number, NumberForm};
use crate::{
    Attr, AttrKind, DYNAMIC, EnumDef, EnumStorage, Signedness, Type, TypeKind, intern_str,
};

impl Parser<'_, '_> {
    pub fn attr(&mut self) -> Parsed<Attr> {
        self.attr_or_number_of(None)
    }

    pub(super) fn attr_or_number_of(&mut self, ty: Option<Type>) -> Parsed<Attr> {
        self.nested(|p| match p.peek() {
            b'[' => Ok(Attr::array(p.list("[]", Self::attr)?)),
            b'{' => Ok(Attr::dict(p.dict()?)),
            b'@' => p.symbol(),
            b'#' => p.dialect_attr(),
            b'"' => p.string_attr(true),
            _ if p.sees_number() => {
                let number = p.number()?;
                let usual =
                    || if number.form == NumberForm::Float { Type::f64() } else { Type::int(64) };
                scalar(number, p.after(":", Self::ty)?.or(ty).unwrap_or_else(usual))
            }
            _ => p.keyword_attr(),
        })
    }

    fn keyword_attr(&mut self) -> Parsed<Attr> {
        let (start, word) = (self.scanner, self.peek_word());
        self.advance(word.len());
        match word {
            "true" | "false" => Ok(Attr::bool(word == "true")),
            "unit" => Ok(Attr::unit()),
            "affine_map" => self.within("<>", Self::affine_map).map(Attr::map),
            "affine_set" => Ok(Attr::new(AttrKind::Set(self.within("<>", Self::integer_set)?))),
            "array" => self.within("<>", Self::dense_array),
            "strided" => self.within("<>", Self::strided),
            "dense" => self.dense(None),
            "dense_resource" => self.dense_resource(None),
            "loc" => self.within("()", Self::location),
            "sparse" => {
                let text = format!("sparse{}", self.verbatim()?);
                Ok(Attr::new(AttrKind::Verbatim { text, ty: Some(self.colon_type()?) }))
            }
            "distinct" => {
                let number = self.within("[]", |p| p.integer())?;
                Ok(Attr::new(AttrKind::Verbatim {
                    text: format!("distinct[{number}]{}", self.verbatim()?),
                    ty: None,
                }))
            }
            _ => {
                self.scanner = start;
                let is_type = matches!(self.peek(), b'(' | b'!') || !word.is_empty();
                if is_type {
                    self.ty().map(Attr::of_type)
                } else {
                    Err(self.expected("attribute value"))
                }
            }
        }
    }

    pub(super) fn angled(&mut self) -> Parsed<&str> {
        if self.sees("<") { self.balanced() } else { Err(self.expected("'<'")) }
    }

    /// The text from a `<` to its `>`, with the digits that were cut from it.
    pub(super) fn verbatim(&mut self) -> Parsed<String> {
        let start = self.at();
        let mut text = self.angled()?.to_owned();
        for (&cut, bytes) in self.constants.range(start..start + text.len()).rev() {
            let digits = text[..cut - start].rfind("0x").expect("a string's start") + "0x".len();
            let whole: String = bytes.iter().map(|byte| format!("{byte:02X}")).collect();
            text.replace_range(digits..cut - start, &whole);
        }
        Ok(text)
    }

    fn string_attr(&mut self, may_have_type: bool) -> Parsed<Attr> {
        let bytes = self.string()?;
        let ty = if may_have_type { self.after(":", Self::ty)? } else { None };
        Ok(Attr::byte_string(&bytes, ty))
    }

    /// `{name = value, flag}`, in the order written.
    pub fn dict(&mut self) -> Parsed<Vec<(&'static str, Attr)>> {
        self.dict_of(Self::attr)
    }

    pub fn dict_of(
        &mut self,
        mut value: impl FnMut(&mut Self) -> Parsed<Attr>,
    ) -> Parsed<Vec<(&'static str, Attr)>> {
        let at = self.at();
        let entries = self.list("{}", |p| {
            let name = intern_str(&p.word_or_string("attribute name")?);
            Ok((name, p.after("=", &mut value)?.unwrap_or_else(Attr::unit)))
        })?;
        let mut names: Vec<_> = entries.iter().map(|entry| entry.0).collect();
        names.sort_unstable();
        match names.windows(2).find(|pair| pair[0] == pair[1]) {
            Some(pair) => fail(at, format!("duplicate key '{}' in dictionary attribute", pair[0])),
            None if names.first() == Some(&"") => fail(at, "expected valid attribute name"),
            None => Ok(entries),
        }
    }

    /// `@name` or `@"name"`.
    pub fn symbol_name(&mut self) -> Parsed<&'static str> {
        self.expect("@")?;
        Ok(intern_str(&self.word_or_string("a symbol name")?))
    }

    pub fn symbol(&mut self) -> Parsed<Attr> {
        let mut path = vec![self.symbol_name()?];
        while self.eat("::") {
            path.push(self.symbol_name()?);
        }
        Ok(Attr::new(AttrKind::Symbol(path)))
    }

    fn strided(&mut self) -> Parsed<Attr> {
        let entry = |p: &mut Self| if p.eat("?") { Ok(DYNAMIC) } else { p.integer() };
        let strides = self.list("[]", entry)?;
        let offset = self.after(",", |p| p.expect_all("offset :").and_then(|()| entry(p)))?;
        Ok(Attr::strided(&strides, offset.unwrap_or(0)))
    }

    fn dense_array(&mut self) -> Parsed<Attr> {
        let (at, element) = (self.at(), self.ty()?);
        if element.is_index() || !matches!(element.bits(), Some(1 | 8 | 16 | 32 | 64)) {
            return fail(
                at,
                format!(
                    "expected an integer or float type of 1, 8, 16, 32 or 64 bits, got '{element}'"
                ),
            );
        }
        let values = self.after(":", |p| p.separated(|p| Ok(p.scalar_bits(element)? as i64)))?;
        Ok(Attr::new(AttrKind::DenseArray { element, values: values.unwrap_or_default() }))
    }

    /// A number or a boolean as a scalar of type `ty`: an integer's value, or a float's bits.
    pub(super) fn scalar_bits(&mut self, ty: Type) -> Parsed<i128> {
        let (at, word) = (self.at(), self.peek_word());
        if word != "true" && word != "false" {
            return scalar_bits(self.number()?, ty);
        }
        self.advance(word.len());
        if ty.is_bool() {
            Ok((word == "true").into())
        } else {
            fail(at, format!("expected i1 type for '{word}', not '{ty}'"))
        }
    }

    fn dialect_attr(&mut self) -> Parsed<Attr> {
        let at = self.at();
        let (name, is_alias) = self.dialect_name(b'#')?;
        if is_alias {
            return self.use_alias(name, at);
        }
        let known = |name, parameters| Ok(Attr::new(AttrKind::Dialect { name, parameters }));
        match &name[1..] {
            "ub.poison" => return known("ub.poison", Vec::new()),
            "gpu.mask" => {
                return known("gpu.mask", vec![Attr::i64(self.within("<>", |p| p.integer())?)]);
            }
            "transform.param_operand" => {
                let index =
                    self.within("<>", |p| p.expect_all("index =").and_then(|()| p.attr()))?;
                return known("transform.param_operand", vec![index]);
            }
            _ => {}
        }
        if let Some(attr) = crate::dialects::tt::parse_attr(self, &name[1..])? {
            return Ok(attr);
        }
        for def in crate::dialects::named_enums() {
            match def.storage {
                EnumStorage::Named(known) if known == &name[1..] => return self.case(def),
                EnumStorage::Bare(dialect, mnemonic)
                    if name[1..].split_once('.') == Some((dialect, mnemonic)) =>
                {
                    return self.within("<>", |p| p.case(def));
                }
                EnumStorage::Bare(dialect, mnemonic)
                    if dialect == &name[1..]
                        && self
                            .rest()
                            .strip_prefix('<')
                            .is_some_and(|rest| rest.trim_start().starts_with(mnemonic)) =>
                {
                    return self.within("<>", |p| p.expect(mnemonic).and_then(|()| p.case(def)));
                }
                _ => {}
            }
        }
        let text = self.opaque_text(name, at, "attribute")?;
        Ok(Attr::new(AttrKind::Opaque { text, ty: self.after(":", Self::ty)? }))
    }

    /// A case of an enum, without the enum's name.
    fn case(&mut self, def: &'static EnumDef) -> Parsed<Attr> {
        let one = |p: &mut Self| {
            let (at, name) = (p.at(), p.word_or_string("a case of an enum")?);
            let names = || def.cases.iter().map(|case| case.0).collect::<Vec<_>>().join(", ");
            def.case(&name).or_else(|| newer::renamed_case(def, &name)).map_or_else(
                || fail(at, format!("expected one of {}, but got '{name}'", names())),
                Ok,
            )
        };
        let value = match def.storage {
            EnumStorage::Named(_) if def.separator.is_some() => {
                self.within("<>", |p| p.separated(one))?.into_iter().fold(0, |all, bits| all | bits)
            }
            EnumStorage::Named(_) => self.within("<>", one)?,
            _ => one(self)?,
        };
        Ok(def.attr(value))
    }

    /// Whether an attribute starts here, in a place where a format makes it optional.
    pub(super) fn sees_attr(&self, constraint: &AttrConstraint) -> bool {
        match constraint.spelling {
            Spelling::Case(def) => def.case(self.peek_word()).is_some(),
            Spelling::Full if (constraint.accepts)(Attr::string("")) => self.sees("\""),
            _ => self.sees("@"),
        }
    }

    /// `*(%handle)`, where MLIR 22 takes only a list.
    pub fn refuse_packed_list<T>(&self) -> Parsed<T> {
        fail(self.at(), format!("this is a list packed in one handle, {NOT_SUPPORTED} here"))
    }

    /// An attribute as a format writes it.
    pub fn spelled(&mut self, spelling: Spelling) -> Parsed<Attr> {
        match spelling {
            Spelling::Flag => Ok(Attr::unit()),
            Spelling::List(_) if self.sees("*") => self.refuse_packed_list(),
            _ if self.sees("#") => self.attr(),
            Spelling::Full if self.sees("\"") => self.string_attr(false),
            Spelling::Full => self.attr(),
            Spelling::Integer(ty) => scalar(self.number()?, ty()),
            Spelling::SymbolName => self.symbol_name().map(Attr::string),
            Spelling::Case(def) => self.case(def),
            Spelling::List(bits) => {
                let element = Type::int(bits);
                let values = self.list("[]", |p| match p.peek() {
                    b'%' => fail(p.at(), format!("this list holds a value, {NOT_SUPPORTED}")),
                    _ => Ok(p.scalar_bits(element)? as i64),
                })?;
                Ok(Attr::new(AttrKind::DenseArray { element, values }))
            }
        }
    }
}

fn scalar(number: Number, ty: Type) -> Parsed<Attr> {
    let value = scalar_bits(number, ty)?;
    Ok(Attr::new(if ty.is_float() {
        AttrKind::Float { bits: value as u64, ty }
    } else {
        AttrKind::Int { value, ty }
    }))
}

fn scalar_bits(number: Number, ty: Type) -> Parsed<i128> {
    let Number { at, negative, digits, form } = number;
    let Some(bits) = ty.bits() else {
        return fail(at, format!("a number is not valid for the type '{ty}'"));
    };
    match (ty.float_kind(), form) {
        (Some(kind), NumberForm::Float) => {
            let magnitude: f64 =
                digits.parse().or_else(|_| fail(at, "invalid floating point literal"))?;
            Ok(kind.encode(if negative { -magnitude } else { magnitude }).into())
        }
        (Some(_), NumberForm::Decimal) => fail(
            at,
            format!(
                "unexpected decimal integer literal for a floating point value: write '{digits}.0'"
            ),
        ),
        (Some(_), NumberForm::Hex) if negative => {
            fail(at, "hexadecimal float literal should not have a leading minus")
        }
        (Some(_), NumberForm::Hex) if bits > 64 => {
            fail(at, format!("hexadecimal literals of '{ty}' are not supported"))
        }
        (Some(_), NumberForm::Hex) => match number.magnitude()? {
            pattern if pattern >> bits == 0 => Ok(pattern as i128),
            _ => fail(at, format!("hexadecimal float constant out of range for type '{ty}'")),
        },
        (None, NumberForm::Float) => {
            fail(at, format!("floating point value not valid for the type '{ty}'"))
        }
        (None, _) => integer(number.magnitude()?, negative, ty).map_or_else(
            || fail(at, format!("integer constant out of range for the type '{ty}'")),
            Ok,
        ),
    }
}

/// The value as [`AttrKind::Int`] holds it. A signless type takes both its signed and its unsigned range.
fn integer(magnitude: u128, negative: bool, ty: Type) -> Option<i128> {
    let (bits, signedness) = match *ty.kind() {
        TypeKind::Int { bits, signedness } => (bits, signedness),
        _ => (64, Signedness::Signed),
    };
    let fits = |value: u128, bits: u32| 128 - value.leading_zeros() <= bits;
    let in_range = match signedness {
        _ if magnitude == 0 => return Some(0),
        _ if bits == 0 => false,
        Signedness::Unsigned if negative => false,
        _ if negative => fits(magnitude - 1, bits.min(128) - 1),
        Signedness::Signed => fits(magnitude, bits.min(128) - 1),
        _ => fits(magnitude, if bits > 128 { 127 } else { bits }),
    };
    let (value, spare) =
        (if negative { magnitude.wrapping_neg() } else { magnitude }, 128u32.saturating_sub(bits));
    let is_unsigned = signedness == Signedness::Unsigned || bits == 1;
    in_range.then(|| {
        if is_unsigned {
            (value << spare >> spare) as i128
        } else {
            (value << spare) as i128 >> spare
        }
    })
}
