//! Writes types, attributes and affine expressions.

use super::Printer;
use crate::affine::{BinaryOp, ExprKind};
use crate::define::Spelling;
use crate::dialects::tt;
use crate::syntax::decimal::decimal;
use crate::syntax::scanner::is_word;
use crate::{
    AffineExpr, AffineMap, Attr, AttrKind, DYNAMIC, EnumDef, EnumStorage, Location, Signedness,
    Type, TypeKind, Value,
};

/// The values that stand for dimensions and for symbols, in place of `d0` and `s0`.
type Bound<'v> = Option<(&'v [Value], &'v [Value])>;

/// A string literal.
pub fn quoted(bytes: &[u8]) -> String {
    let mut text = String::from('"');
    for &byte in bytes {
        match byte {
            b'\\' => text.push_str("\\\\"),
            b' '..=b'~' if byte != b'"' => text.push(byte.into()),
            _ => text.push_str(&format!("\\{byte:02X}")),
        }
    }
    text + "\""
}

impl Printer<'_> {
    pub fn ty(&mut self, ty: Type) -> &mut Self {
        if let Some(known) = self.known_types.get(&ty) {
            self.text.push_str(known);
            return self;
        }
        let start = self.text.len();
        self.spell_type(ty);
        if !matches!(ty.kind(), TypeKind::Function { .. } | TypeKind::Tuple(_)) {
            self.known_types.insert(ty, self.text[start..].to_string());
        }
        self
    }

    fn spell_type(&mut self, ty: Type) -> &mut Self {
        match ty.kind() {
            TypeKind::Int { bits, signedness: Signedness::Signless } => self.put("i").show(bits),
            TypeKind::Int { bits, signedness: Signedness::Signed } => self.put("si").show(bits),
            TypeKind::Int { bits, signedness: Signedness::Unsigned } => self.put("ui").show(bits),
            TypeKind::Index => self.put("index"),
            TypeKind::Float(kind) => self.put(kind.name()),
            TypeKind::None => self.put("none"),
            TypeKind::Complex(part) => self.put("complex<").ty(*part).put(">"),
            TypeKind::Tuple(parts) => self.put("tuple<").types(parts).put(">"),
            TypeKind::Function { inputs, results } => self.signature(inputs, results),
            TypeKind::Vector { .. } => self.shaped("vector<", ty, &[]),
            TypeKind::Tensor { encoding, .. } => self.shaped("tensor<", ty, &[*encoding]),
            TypeKind::UnrankedTensor { .. } => self.shaped("tensor<*x", ty, &[]),
            TypeKind::MemRef { layout, space, .. } => {
                self.shaped("memref<", ty, &[*layout, *space])
            }
            TypeKind::UnrankedMemRef { space, .. } => self.shaped("memref<*x", ty, &[*space]),
            TypeKind::Dialect { name, parameters } if tt::is_tile(ty) => {
                tt::print_tile(self, name, parameters);
                self
            }
            TypeKind::Dialect { name, parameters } if parameters.is_empty() => {
                self.put("!").put(name)
            }
            TypeKind::Dialect { name, parameters } => {
                self.put("!").put(name).put("<").each(parameters, |p, &one| p.attr(one)).put(">")
            }
            TypeKind::Opaque(text) => self.put("!").put(text),
        }
    }

    fn shaped(&mut self, opening: &str, ty: Type, attrs: &[Option<Attr>]) -> &mut Self {
        self.put(opening);
        for (dim, &extent) in ty.shape().iter().enumerate() {
            if ty.scalable().get(dim) == Some(&true) {
                self.put("[").show(extent).put("]x")
            } else {
                self.extent(extent).put("x")
            };
        }
        self.ty(ty.element());
        for &attr in attrs.iter().flatten() {
            if ty.is_memref() {
                self.put(", ").brief_attr(attr)
            } else {
                self.put(", ").attr(attr)
            };
        }
        self.put(">")
    }

    fn extent(&mut self, extent: i64) -> &mut Self {
        if extent == DYNAMIC { self.put("?") } else { self.show(extent) }
    }

    pub fn types(&mut self, types: &[Type]) -> &mut Self {
        self.each(types, |p, &ty| p.ty(ty))
    }

    /// One type, or a list in parentheses.
    pub fn result_types(&mut self, types: &[Type]) -> &mut Self {
        match types {
            [only] if only.signature().is_none() => self.ty(*only),
            _ => self.put("(").types(types).put(")"),
        }
    }

    pub fn signature(&mut self, inputs: &[Type], results: &[Type]) -> &mut Self {
        self.put("(").types(inputs).put(") -> ").result_types(results)
    }

    pub fn attr(&mut self, attr: Attr) -> &mut Self {
        self.untyped_attr(attr);
        match attr.ty() {
            Some(ty) if !(ty.is_bool() && ty.is_signless_int()) => self.put(" : ").ty(ty),
            _ => self,
        }
    }

    /// Without the type where it is the one that a bare number gets.
    fn brief_attr(&mut self, attr: Attr) -> &mut Self {
        match *attr.kind() {
            AttrKind::Int { ty, .. } if ty.is_signless_int() && ty.bits() == Some(64) => {
                self.untyped_attr(attr)
            }
            AttrKind::Float { bits, ty } if ty == Type::f64() && float_text(bits, ty).is_some() => {
                self.untyped_attr(attr)
            }
            _ => self.attr(attr),
        }
    }

    pub fn untyped_attr(&mut self, attr: Attr) -> &mut Self {
        if !attr.is_location() && self.alias(attr) { self } else { self.spell_attr(attr) }
    }

    pub(super) fn spell_attr(&mut self, attr: Attr) -> &mut Self {
        match attr.kind() {
            AttrKind::Unit => self.put("unit"),
            AttrKind::Int { value, ty } => self.scalar(*value, *ty),
            AttrKind::Float { bits, ty } => self.scalar((*bits).into(), *ty),
            AttrKind::String(text) => self.string(text),
            AttrKind::Type(ty) => self.ty(*ty),
            AttrKind::Array(items) => {
                self.put("[").each(items, |p, &item| p.brief_attr(item)).put("]")
            }
            AttrKind::Dict(entries) => self.dict(entries),
            AttrKind::Symbol(path) => {
                for (position, name) in path.iter().enumerate() {
                    self.put(if position == 0 { "@" } else { "::@" }).word_or_string(name);
                }
                self
            }
            AttrKind::Map(map) => self.put("affine_map<").map(*map).put(">"),
            AttrKind::Set(set) => {
                self.put("affine_set<").variables(set.constraints).put(" : (");
                let constraints = set.constraints.results().iter().zip(&set.is_equality);
                self.each(constraints, |p, (&expr, &equal)| {
                    p.affine_expr(expr, None).put(if equal { " == 0" } else { " >= 0" })
                });
                self.put(")>")
            }
            AttrKind::DenseArray { element, values } => {
                self.put("array<").ty(*element).put(if values.is_empty() { "" } else { ": " });
                self.each(values, |p, &value| p.scalar(value.into(), *element)).put(">")
            }
            AttrKind::Dense(dense) => self.dense(dense),
            AttrKind::Strided { strides, offset } => {
                self.put("strided<[").each(strides, |p, &stride| p.extent(stride)).put("]");
                if *offset == 0 {
                    self.put(">")
                } else {
                    self.put(", offset: ").extent(*offset).put(">")
                }
            }
            AttrKind::Enum { def, value } => match def.storage {
                EnumStorage::Bare(dialect, name) if self.is_newer() => {
                    self.show(format_args!("#{dialect}.{name}<")).case(def, *value).put(">")
                }
                EnumStorage::Bare(dialect, name) => {
                    self.show(format_args!("#{dialect}<{name} ")).case(def, *value).put(">")
                }
                EnumStorage::Named(name) => self.put("#").put(name).case(def, *value),
                EnumStorage::Integer(_) => self.show(value),
            },
            AttrKind::Location(_) => self.put("loc(").location(attr).put(")"),
            AttrKind::Dialect { name, parameters } => match parameters[..] {
                [index] if *name == "transform.param_operand" => {
                    self.put("#").put(name).put("<index = ").attr(index).put(">")
                }
                [only] => self.put("#").put(name).put("<").brief_attr(only).put(">"),
                _ => self.put("#").put(name),
            },
            AttrKind::Tt { name, fields } => {
                tt::print_attr(self, name, fields);
                self
            }
            AttrKind::Opaque { text, .. } => self.put("#").put(text),
            AttrKind::Verbatim { text, .. } => self.put(text),
        }
    }

    /// What goes inside `loc(...)`.
    pub(super) fn location(&mut self, location: Attr) -> &mut Self {
        match *location.as_location().unwrap_or(&Location::Unknown) {
            Location::Unknown => self.put("unknown"),
            Location::File { name, start, end } => {
                self.untyped_attr(name).put(":").show(start.line).put(":").show(start.column);
                match (end.line == start.line, end.column == start.column) {
                    (true, true) => self,
                    (true, false) => self.put(" to :").show(end.column),
                    (false, _) => self.put(" to ").show(end.line).put(":").show(end.column),
                }
            }
            Location::Named { name, inner } if inner.as_location() == Some(&Location::Unknown) => {
                self.untyped_attr(name)
            }
            Location::Named { name, inner } => {
                self.untyped_attr(name).put("(").location(inner).put(")")
            }
            Location::CallSite { callee, caller } => {
                self.put("callsite(").location(callee).put(" at ").location(caller).put(")")
            }
            Location::Fused { ref parts, metadata } => {
                self.put("fused");
                if let Some(metadata) = metadata {
                    // Locations are defined last, when it is too late for other aliases.
                    self.put("<").show(metadata).put(">");
                }
                self.put("[").each(parts, |p, &part| p.location(part)).put("]")
            }
        }
    }

    /// An integer's value, or a float's bits.
    pub(super) fn scalar(&mut self, value: i128, ty: Type) -> &mut Self {
        if ty.is_float() {
            let bits = value as u64 & u64::MAX >> 64u32.saturating_sub(ty.bits().unwrap_or(64));
            self.put(&float_text(bits, ty).unwrap_or_else(|| format!("0x{bits:X}")))
        } else if ty.is_bool() && ty.is_signless_int() {
            self.show(value != 0)
        } else if ty.is_unsigned() {
            self.show(
                value as u128 & u128::MAX >> 128u32.saturating_sub(ty.bits().unwrap_or(1).max(1)),
            )
        } else if let Ok(small) = i64::try_from(value) {
            self.show(small)
        } else {
            self.show(value)
        }
    }

    pub fn string(&mut self, text: &str) -> &mut Self {
        self.put(&quoted(text.as_bytes()))
    }

    pub fn word_or_string(&mut self, text: &str) -> &mut Self {
        if is_word(text) { self.put(text) } else { self.string(text) }
    }

    pub fn dict(&mut self, entries: &[(&str, Attr)]) -> &mut Self {
        self.put("{").each(entries, |p, &(name, value)| {
            p.word_or_string(name);
            if matches!(value.kind(), AttrKind::Unit) { p } else { p.put(" = ").attr(value) }
        });
        self.put("}")
    }

    fn case(&mut self, def: &EnumDef, value: u64) -> &mut Self {
        let names = def.names(value).collect::<Vec<_>>().join(def.separator.unwrap_or_default());
        if let EnumStorage::Named(_) = def.storage {
            self.put("<").put(&names).put(">")
        } else {
            self.word_or_string(&names)
        }
    }

    /// An attribute as a format writes it.
    pub fn spelled(&mut self, attr: Attr, spelling: Spelling) -> &mut Self {
        match (spelling, attr.kind()) {
            (Spelling::Flag, _) => self,
            (Spelling::Integer(_), _) => self.untyped_attr(attr),
            (Spelling::SymbolName, AttrKind::String(name)) => self.put("@").word_or_string(name),
            (Spelling::Case(def), _) if let Some(value) = def.value_of(attr) => {
                self.case(def, value)
            }
            (Spelling::List(_), AttrKind::DenseArray { element, values }) => {
                self.put("[").each(values, |p, &value| p.scalar(value.into(), *element)).put("]")
            }
            _ => self.attr(attr),
        }
    }

    fn variables(&mut self, map: AffineMap) -> &mut Self {
        self.put("(").each(0..map.dims(), |p, dim| p.put("d").show(dim)).put(")");
        if map.symbols() == 0 {
            self
        } else {
            self.put("[").each(0..map.symbols(), |p, at| p.put("s").show(at)).put("]")
        }
    }

    pub fn map(&mut self, map: AffineMap) -> &mut Self {
        self.variables(map)
            .put(" -> (")
            .each(map.results(), |p, &expr| p.affine_expr(expr, None))
            .put(")")
    }

    /// Some results of a map with `dims` dimensions, over its operands.
    pub fn exprs_of_values(
        &mut self,
        results: &[AffineExpr],
        dims: usize,
        operands: &[Value],
    ) -> &mut Self {
        self.each(results, |p, &expr| p.affine_expr(expr, Some(operands.split_at(dims))))
    }

    pub(super) fn affine_expr(&mut self, expr: AffineExpr, bound: Bound) -> &mut Self {
        let (op, lhs, rhs) = match (*expr.kind(), bound) {
            (ExprKind::Const(value), _) => return self.show(value),
            (ExprKind::Dim(at), None) => return self.put("d").show(at),
            (ExprKind::Symbol(at), None) => return self.put("s").show(at),
            (ExprKind::Dim(at), Some((dims, _))) => return self.value(dims[at]),
            (ExprKind::Symbol(at), Some((_, symbols))) => {
                return self.put("symbol(").value(symbols[at]).put(")");
            }
            (ExprKind::Binary(op, lhs, rhs), _) => (op, lhs, rhs),
        };
        let operator = match op {
            BinaryOp::Add => return self.affine_expr(lhs, bound).summand(rhs, bound),
            BinaryOp::Mul if rhs.as_const() == Some(-1) => return self.put("-").factor(lhs, bound),
            BinaryOp::Mul => " * ",
            BinaryOp::Mod => " mod ",
            BinaryOp::FloorDiv => " floordiv ",
            BinaryOp::CeilDiv => " ceildiv ",
        };
        self.factor(lhs, bound).put(operator).factor(rhs, bound)
    }

    /// A later term of a sum, with its sign.
    fn summand(&mut self, term: AffineExpr, bound: Bound) -> &mut Self {
        match (term.as_const(), term.as_binary_const(BinaryOp::Mul)) {
            (Some(value @ ..0), _) if value != i64::MIN => self.put(" - ").show(-value),
            (_, Some((inner, -1))) if inner.as_binary(BinaryOp::Add).is_none() => {
                self.put(" - ").affine_expr(inner, bound)
            }
            (_, Some((inner, -1))) => self.put(" - ").factor(inner, bound),
            (_, Some((inner, by @ ..0))) if by != i64::MIN => {
                self.put(" - ").factor(inner, bound).put(" * ").show(-by)
            }
            _ => self.put(" + ").affine_expr(term, bound),
        }
    }

    fn factor(&mut self, expr: AffineExpr, bound: Bound) -> &mut Self {
        match expr.kind() {
            ExprKind::Binary(..) => self.put("(").affine_expr(expr, bound).put(")"),
            _ => self.affine_expr(expr, bound),
        }
    }
}

fn float_text(bits: u64, ty: Type) -> Option<String> {
    let kind = ty.float_kind()?;
    let text = decimal(kind.decode(bits), kind.precision(), |read| kind.decode(kind.encode(read)));
    // The wide formats are held as doubles, so their own bits cannot be shown.
    text.or_else(|| (kind.bits() > 64).then(|| format!("{:.1}", kind.decode(bits))))
}
