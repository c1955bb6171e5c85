//! Types and attributes. Most are made from text, so that the parser is their one validator.

use crate::guard::{error, on_deep_stack, rendered};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use std::sync::Arc;
use tilewright_ir::affine::ExprKind;
use tilewright_ir::limits::MAX_NESTING;
use tilewright_ir::{self as ir, AttrKind, Ir, Location, Signedness, TypeKind};

#[pyclass(frozen, eq, hash, from_py_object, module = "tilewright._core")]
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Type(pub ir::Type);

pub fn types(all: &[ir::Type]) -> Vec<Type> {
    all.iter().copied().map(Type).collect()
}

fn attributes(all: &[ir::Attr]) -> Vec<Attribute> {
    all.iter().copied().map(Attribute::of).collect()
}

#[pymethods]
impl Type {
    #[new]
    #[pyo3(signature = (text, allow_unregistered=false))]
    fn parse(text: &str, allow_unregistered: bool) -> PyResult<Self> {
        if allow_unregistered
            && let Some(ty) = Attribute::parse(text, true).ok().and_then(|read| read.attr.as_type())
        {
            return Ok(Self(ty));
        }
        let mut ir = Ir::new();
        let parsed =
            on_deep_stack(|| ir::parse_aliased_type(&mut ir, ir::Source::new("<text>", text)));
        parsed.map(Self).map_err(|fault| rendered(&fault, &ir.sources))
    }

    fn __str__(&self) -> String {
        on_deep_stack(|| self.0.to_string())
    }

    /// A word for its kind, then that kind's fields.
    fn parts<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let (ty, optional) = (self.0, |attr: Option<ir::Attr>| attr.map(Attribute::of));
        let (element, shape) = (Self(ty.element()), ty.shape());
        match ty.kind() {
            TypeKind::Int { bits, signedness } => {
                let prefix = match signedness {
                    Signedness::Signless => "",
                    Signedness::Signed => "s",
                    Signedness::Unsigned => "u",
                };
                ("integer", bits, prefix).into_bound_py_any(py)
            }
            TypeKind::Index => ("index",).into_bound_py_any(py),
            TypeKind::Float(kind) => (kind.name(), kind.bits()).into_bound_py_any(py),
            TypeKind::None => ("none",).into_bound_py_any(py),
            TypeKind::Complex(part) => ("complex", Self(*part)).into_bound_py_any(py),
            TypeKind::Tuple(all) => ("tuple", types(all)).into_bound_py_any(py),
            TypeKind::Function { inputs, results } => {
                ("function", types(inputs), types(results)).into_bound_py_any(py)
            }
            TypeKind::Vector { scalable, .. } => {
                ("vector", element, shape, scalable).into_bound_py_any(py)
            }
            TypeKind::Tensor { encoding, .. } => {
                ("tensor", element, shape, optional(*encoding)).into_bound_py_any(py)
            }
            TypeKind::UnrankedTensor { .. } => ("tensor*", element).into_bound_py_any(py),
            TypeKind::MemRef { layout, space, .. } => {
                let strides = ty.strides_and_offset();
                ("memref", element, shape, optional(*layout), optional(*space), strides)
                    .into_bound_py_any(py)
            }
            TypeKind::UnrankedMemRef { space, .. } => {
                ("memref*", element, optional(*space)).into_bound_py_any(py)
            }
            TypeKind::Dialect { name, parameters } => {
                (name, attributes(parameters)).into_bound_py_any(py)
            }
            TypeKind::Opaque(text) => ("foreign", text).into_bound_py_any(py),
        }
    }

    /// For a float that NumPy lacks, the bits of the value nearest to each number.
    fn nearest_bits(&self, values: Vec<f64>) -> PyResult<Vec<u64>> {
        let kind = self.0.float_kind().filter(|kind| matches!(kind.bits(), 8 | 16));
        let kind = kind.ok_or_else(|| error(format!("`{}` is not a narrow float", self.0)))?;
        Ok(values.into_iter().map(|value| kind.encode(value)).collect())
    }

    /// For a memref with strides, the type of a view of it. A dynamic entry is the least integer.
    fn subview(&self, offsets: Vec<i64>, sizes: Vec<i64>, steps: Vec<i64>) -> Option<Self> {
        let [offsets, sizes, steps] = [offsets, sizes, steps]
            .map(|list| list.into_iter().map(ir::Mixed::Const).collect::<Vec<_>>());
        let has_rank = [&offsets, &sizes, &steps].iter().all(|list| list.len() == self.0.rank());
        has_rank.then(|| ir::interfaces::subview_type(self.0, &offsets, &sizes, &steps))?.map(Self)
    }
}

#[pyclass(frozen, eq, hash, from_py_object, module = "tilewright._core")]
#[derive(Clone)]
pub struct Attribute {
    pub attr: ir::Attr,
    /// The constants within it. Large ones live only while something holds their data.
    pub data: Vec<Arc<ir::Bytes>>,
    depth: usize,
}

impl PartialEq for Attribute {
    fn eq(&self, other: &Self) -> bool {
        let same_elements = |(a, b): (&ir::Dense, &ir::Dense)| {
            (a.ty(), a.resource(), a.bytes()) == (b.ty(), b.resource(), b.bytes())
        };
        self.attr == other.attr
            || self.attr.as_dense().zip(other.attr.as_dense()).is_some_and(same_elements)
    }
}

impl std::hash::Hash for Attribute {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        match self.attr.as_dense() {
            Some(dense) => dense.ty().hash(state),
            None => self.attr.hash(state),
        }
    }
}

impl Attribute {
    pub fn of(attr: ir::Attr) -> Self {
        let (mut found, mut pending) = (Self { attr, data: Vec::new(), depth: 0 }, vec![(attr, 0)]);
        while let Some((attr, depth)) = pending.pop() {
            found.depth = found.depth.max(depth);
            match attr.kind() {
                AttrKind::Dense(dense) => found.data.push(dense.bytes()),
                AttrKind::Array(items) => pending.extend(items.iter().map(|&a| (a, depth + 1))),
                AttrKind::Dict(items) => pending.extend(items.iter().map(|a| (a.1, depth + 1))),
                _ => {}
            }
        }
        found
    }

    fn nested(attr: ir::Attr) -> PyResult<Self> {
        Some(Self::of(attr)).filter(|made| made.depth < MAX_NESTING).ok_or_else(|| {
            error(format!("the attribute is nested {MAX_NESTING} deep, which is the limit"))
        })
    }
}

fn location_parts<'py>(py: Python<'py>, location: &Location) -> PyResult<Bound<'py, PyAny>> {
    match location {
        Location::Unknown => ("loc.unknown",).into_bound_py_any(py),
        Location::File { name, start, end } => {
            ("loc.file", name.as_str(), start.line, start.column, end.line, end.column)
                .into_bound_py_any(py)
        }
        Location::Named { name, inner } => {
            ("loc.name", name.as_str(), Attribute::of(*inner)).into_bound_py_any(py)
        }
        Location::CallSite { callee, caller } => {
            ("loc.callsite", Attribute::of(*callee), Attribute::of(*caller)).into_bound_py_any(py)
        }
        Location::Fused { parts, .. } => ("loc.fused", attributes(parts)).into_bound_py_any(py),
    }
}

#[pymethods]
impl Attribute {
    #[new]
    #[pyo3(signature = (text, allow_unregistered=false))]
    fn parse(text: &str, allow_unregistered: bool) -> PyResult<Self> {
        let (mut ir, options) = (Ir::new(), ir::ParseOptions { allow_unregistered });
        let parsed = on_deep_stack(|| ir::parse_attr_with(&mut ir, text, &options));
        parsed.map(Self::of).map_err(|fault| rendered(&fault, &ir.sources))
    }

    #[staticmethod]
    fn string(text: &str) -> Self {
        Self::of(ir::Attr::string(text))
    }

    #[staticmethod]
    fn float(value: f64, ty: Type) -> PyResult<Self> {
        if !ty.0.is_float() {
            return Err(error(format!("`{}` is not a floating-point type", ty.0)));
        }
        Ok(Self::of(ir::Attr::float(value, ty.0)))
    }

    #[staticmethod]
    fn array(items: Vec<Self>) -> PyResult<Self> {
        Self::nested(ir::Attr::array(items.iter().map(|item| item.attr)))
    }

    #[staticmethod]
    fn dictionary(entries: Vec<(String, Self)>) -> PyResult<Self> {
        let entry = |(name, value): &(String, Self)| (ir::intern_str(name), value.attr);
        Self::nested(ir::Attr::dict(entries.iter().map(entry).collect()))
    }

    /// `bytes` holds all elements or, unless they are a resource, one for all.
    #[staticmethod]
    #[pyo3(signature = (ty, bytes, resource=None))]
    fn dense(ty: Type, bytes: &[u8], resource: Option<&str>) -> PyResult<Self> {
        let (Type(ty), given) = (ty, bytes.len());
        let width = ty.element().bytes().filter(|_| ty.is_tensor() || ty.is_vector());
        let fits = |(width, count): (usize, i64)| {
            (given == width && resource.is_none())
                || Some(given) == width.checked_mul(count as usize)
        };
        if !width.zip(ty.element_count()).is_some_and(fits) {
            return Err(error(format!("{given} bytes are not the elements of a `{ty}`")));
        }
        let mut owner = Ir::new();
        Ok(Self::of(owner.dense(ty, bytes.to_vec(), resource.map(ir::intern_str))))
    }

    fn __str__(&self) -> String {
        on_deep_stack(|| self.attr.to_string())
    }

    fn r#type(&self) -> Option<Type> {
        self.attr.ty().map(Type)
    }

    /// A word for its kind, then that kind's fields.
    fn parts<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let attr = self.attr;
        match attr.kind() {
            AttrKind::Unit => ("unit",).into_bound_py_any(py),
            AttrKind::Int { value, ty } if *ty == ir::Type::bool() => {
                ("bool", *value != 0).into_bound_py_any(py)
            }
            AttrKind::Int { value, .. } => ("integer", value).into_bound_py_any(py),
            AttrKind::Float { .. } => ("float", attr.as_float()).into_bound_py_any(py),
            AttrKind::String(text) => ("string", text).into_bound_py_any(py),
            AttrKind::Type(ty) => ("type", Type(*ty)).into_bound_py_any(py),
            AttrKind::Array(items) => ("array", attributes(items)).into_bound_py_any(py),
            AttrKind::Dict(entries) => {
                let entries: Vec<_> = entries.iter().map(|e| (e.0, Self::of(e.1))).collect();
                ("dictionary", entries).into_bound_py_any(py)
            }
            AttrKind::Symbol(path) => {
                (if path.len() == 1 { "symbol" } else { "symbols" }, path).into_bound_py_any(py)
            }
            AttrKind::Map(map) => {
                let results: Vec<_> = map.results().iter().map(ToString::to_string).collect();
                let is_projection = map.is_projected_permutation();
                ("map", map.dims(), map.symbols(), results, is_projection).into_bound_py_any(py)
            }
            AttrKind::Set(set) => {
                let constraints = Self::of(ir::Attr::map(set.constraints));
                ("set", constraints, &set.is_equality).into_bound_py_any(py)
            }
            AttrKind::Location(location) => location_parts(py, location),
            AttrKind::Opaque { text, .. } => ("foreign", text).into_bound_py_any(py),
            AttrKind::Dense(dense) if dense.resource().is_some() => {
                ("resource", false).into_bound_py_any(py)
            }
            AttrKind::DenseArray { element, values } => {
                let kind = format!("array<{element}>");
                match element.float_kind() {
                    Some(float) => {
                        let decoded = values.iter().map(|&bits| float.decode(bits as u64));
                        (kind, decoded.collect::<Vec<_>>()).into_bound_py_any(py)
                    }
                    None => (kind, values).into_bound_py_any(py),
                }
            }
            AttrKind::Dense(dense) => {
                let kind = if dense.ty().element().is_float() { "floats" } else { "integers" };
                (kind, dense.is_splat()).into_bound_py_any(py)
            }
            AttrKind::Strided { strides, offset } => {
                ("strided", strides, offset).into_bound_py_any(py)
            }
            AttrKind::Dialect { name, parameters } => {
                (name, attributes(parameters)).into_bound_py_any(py)
            }
            AttrKind::Tt { name, .. } => (name,).into_bound_py_any(py),
            _ => ("opaque",).into_bound_py_any(py),
        }
    }

    /// For a map, the same with its results in their simplest form.
    fn simplified(&self) -> Option<Self> {
        Some(Self::of(ir::Attr::map(on_deep_stack(|| self.attr.as_map().map(|m| m.simplify()))?)))
    }

    /// For a map whose first result has an operator: that, and the text of its two sides.
    fn sides(&self) -> Option<(String, String, String)> {
        let first = self.attr.as_map()?.results().first()?;
        let ExprKind::Binary(operator, lhs, rhs) = first.kind() else { return None };
        Some(on_deep_stack(|| (format!("{operator:?}"), lhs.to_string(), rhs.to_string())))
    }

    /// The stored elements of a constant.
    fn bytes<'py>(&self, py: Python<'py>) -> Option<Bound<'py, PyBytes>> {
        Some(PyBytes::new(py, &self.attr.as_dense()?.bytes()))
    }

    fn element(&self, position: usize) -> Option<Self> {
        self.attr.as_dense()?.get(position).map(Self::of)
    }
}
