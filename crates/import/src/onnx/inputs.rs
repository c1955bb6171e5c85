//! The inputs of a model as parameters of its function.

use super::file::{
    self,
    proto::{DimensionProto, GraphProto, ValueInfoProto},
};
use crate::builder::{Builder, Dim};
use crate::error::Result;
use crate::values::Tensor;
use rustc_hash::FxHashSet;

/// What exporters write for a size that has no name, and so says nothing about equality.
const NO_NAMES: [&str; 8] = ["", "?", "*", "-1", "None", "none", "unk", "unknown"];

/// Gives an open size a value. `name` is the model's name for the size, or `INPUT:AXIS`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FixedSize {
    pub name: String,
    pub size: usize,
}

/// From `NAME=SIZE`.
impl std::str::FromStr for FixedSize {
    type Err = String;

    fn from_str(text: &str) -> std::result::Result<Self, String> {
        let parts = text.rsplit_once('=').and_then(|(name, size)| Some((name, size.parse().ok()?)));
        let (name, size) = parts
            .ok_or_else(|| format!("expected NAME=SIZE, but found `{}`", text.escape_debug()))?;
        Ok(Self { name: name.to_owned(), size })
    }
}

/// Adds a parameter for each input that has no initializer.
pub fn declare<'a>(
    b: &mut Builder,
    graph: &'a GraphProto,
    fixed: &[FixedSize],
) -> Result<Vec<(&'a str, Tensor)>> {
    let sparse = graph.sparse_initializer.iter().filter_map(|sparse| sparse.values.as_ref());
    let constants: FxHashSet<_> =
        graph.initializer.iter().chain(sparse).map(|tensor| &tensor.name).collect();
    let (mut declared, mut open) = (Vec::new(), Vec::new());
    for input in graph.input.iter().filter(|input| !constants.contains(&input.name)) {
        let tensor = parameter(b, input, fixed, &mut open);
        declared.push((
            &*input.name,
            tensor.map_err(|cause| error!("input `{}`: {cause}", input.name.escape_debug()))?,
        ));
    }
    if let Some(stray) =
        fixed.iter().find(|size| !open.iter().flatten().any(|name| *name == size.name))
    {
        let mut seen = FxHashSet::default();
        let names: Vec<_> =
            open.iter().map(|names| &*names[0]).filter(|name| seen.insert(*name)).collect();
        let known = if names.is_empty() { "none".to_owned() } else { names.join(", ") };
        bail!(
            "the model has no open size `{}`; it has {}",
            stray.name.escape_debug(),
            known.escape_debug()
        );
    }
    Ok(declared)
}

/// `open` gets the names of each open size, the better one first.
fn parameter(
    b: &mut Builder,
    input: &ValueInfoProto,
    fixed: &[FixedSize],
    open: &mut Vec<Vec<String>>,
) -> Result<Tensor> {
    let ty = input.r#type.as_ref();
    let ty = ty.and_then(|ty| ty.optional_type.as_ref()?.elem_type.as_ref()).or(ty);
    let Some(ty) = ty.and_then(|ty| ty.tensor_type.as_ref()) else {
        bail!("only tensors are supported")
    };
    let Some(shape) = &ty.shape else { bail!("its number of dimensions must be known") };
    let dim = |(axis, dim): (usize, &DimensionProto)| {
        if let Some(size @ 0..) = dim.dim_value {
            return Dim::Fixed(size);
        }
        let own = Some(dim.dim_param.clone()).filter(|name| !NO_NAMES.contains(&name.as_str()));
        let names: Vec<_> = own.iter().cloned().chain([format!("{}:{axis}", input.name)]).collect();
        let given =
            names.iter().rev().find_map(|name| fixed.iter().rfind(|size| size.name == *name));
        open.push(names);
        match given {
            Some(given) => Dim::Fixed(given.size.try_into().unwrap_or(i64::MAX)),
            None => own.map_or(Dim::Open, Dim::Named),
        }
    };
    let dims: Vec<_> = shape.dim.iter().enumerate().map(dim).collect();
    b.input(&input.name, file::dtype(ty.elem_type.into())?, &dims)
}
