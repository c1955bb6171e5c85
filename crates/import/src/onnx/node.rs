//! A node as its translation sees it: translated inputs, and attributes with their defaults.

use super::file::proto::{AttributeProto, NodeProto};
use super::file::{self, DataFiles};
use crate::builder::Builder;
use crate::error::Result;
use crate::values::{DType, Size, Tensor};

/// No attribute that counts or measures is larger, so products of a few cannot overflow.
const MAX_ATTRIBUTE: i64 = 1 << 31;

/// Integers that stand for `(codes - zero_point) * scale`. Both broadcast to the codes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Quantized {
    pub codes: Tensor,
    pub scale: Tensor,
    pub zero_point: Option<Tensor>,
}

/// What a name of a graph stands for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Item {
    Tensor(Tensor),
    /// A product of two of these can be taken in integers.
    Dequantized(Tensor, Quantized),
    /// Its length is known while reading.
    Sequence(Vec<Tensor>),
    /// An input that is left out, or an empty optional. A full optional is its element.
    Absent,
}

impl Item {
    pub fn tensor(&self) -> Result<&Tensor> {
        match self {
            Self::Tensor(tensor) | Self::Dequantized(tensor, _) => Ok(tensor),
            Self::Sequence(_) => bail!("a sequence is not supported in this place"),
            Self::Absent => bail!("a tensor is missing"),
        }
    }
}

pub struct Node<'a> {
    pub proto: &'a NodeProto,
    /// Of its domain's opset.
    pub version: i64,
    pub inputs: Vec<Item>,
    /// Each with its own name, since it may come from a function's call under another.
    pub attributes: Vec<(&'a str, &'a AttributeProto)>,
    pub files: &'a DataFiles,
    /// Tells it from all other nodes.
    pub number: usize,
}

impl<'a> Node<'a> {
    pub fn input(&self, position: usize) -> Result<&Tensor> {
        match self.inputs.get(position) {
            None | Some(Item::Absent) => bail!("input {} is missing", position + 1),
            Some(item) => item.tensor(),
        }
    }

    /// The first `N` inputs.
    pub fn first<const N: usize>(&self) -> Result<[&Tensor; N]> {
        let tensors: Vec<_> = (0..N).map(|position| self.input(position)).collect::<Result<_>>()?;
        Ok(std::array::from_fn(|position| tensors[position]))
    }

    pub fn optional(&self, position: usize) -> Option<&Tensor> {
        self.input(position).ok()
    }

    pub fn all_inputs(&self) -> Result<Vec<Tensor>> {
        (0..self.inputs.len().max(1)).map(|position| self.input(position).cloned()).collect()
    }

    pub fn quantized(&self, position: usize) -> Option<&Quantized> {
        if let Item::Dequantized(_, source) = self.inputs.get(position)? {
            Some(source)
        } else {
            None
        }
    }

    pub fn has_output(&self, position: usize) -> bool {
        self.proto.output.get(position).is_some_and(|name| !name.is_empty())
    }

    pub fn attribute(&self, name: &str) -> Option<&'a AttributeProto> {
        self.attributes.iter().find(|entry| entry.0 == name).map(|entry| entry.1)
    }

    pub fn optional_int(&self, name: &str) -> Option<i64> {
        self.attribute(name).map(|it| it.i.clamp(-MAX_ATTRIBUTE, MAX_ATTRIBUTE))
    }

    pub fn int(&self, name: &str, default: i64) -> i64 {
        self.optional_int(name).unwrap_or(default)
    }

    /// An attribute that the node must have, and that must be positive.
    pub fn count(&self, name: &str) -> Result<i64> {
        self.optional_int(name)
            .filter(|&count| count > 0)
            .ok_or_else(|| error!("it needs a positive `{name}`"))
    }

    /// False by default.
    pub fn flag(&self, name: &str) -> bool {
        self.int(name, 0) != 0
    }

    pub fn float(&self, name: &str, default: f64) -> f64 {
        self.attribute(name).map_or(default, |it| it.f.into())
    }

    pub fn ints(&self, name: &str) -> Option<Vec<i64>> {
        let clamped = |value: &i64| (*value).clamp(-MAX_ATTRIBUTE, MAX_ATTRIBUTE);
        self.attribute(name).map(|it| it.ints.iter().map(clamped).collect())
    }

    /// A list of exactly `length` entries, each `default` if it is absent.
    pub fn ints_or(&self, name: &str, length: usize, default: i64) -> Result<Vec<i64>> {
        let list = self.ints(name).filter(|list| !list.is_empty()).unwrap_or(vec![default; length]);
        ensure!(list.len() == length, "`{name}` needs {length} entries, but has {}", list.len());
        Ok(list)
    }

    /// Which of `words` the attribute is. The first is its default.
    pub fn word(&self, name: &str, words: &[&'static str]) -> Result<&'static str> {
        let Some(given) = self.attribute(name).filter(|it| !it.s.is_empty()) else {
            return Ok(words[0]);
        };
        let found = words.iter().find(|word| word.as_bytes().eq_ignore_ascii_case(&given.s));
        found.copied().ok_or_else(|| {
            error!(
                "`{name}` is `{}`, but must be one of {}",
                given.s.escape_ascii(),
                words.join(", ")
            )
        })
    }

    /// An attribute that names an element type, where 0 names none.
    pub fn dtype(&self, name: &str, default: DType) -> Result<DType> {
        self.optional_int(name).filter(|&code| code != 0).map_or(Ok(default), file::dtype)
    }

    /// The attribute `axis`, as an axis of `tensor`.
    pub fn axis(&self, tensor: &Tensor, default: i64) -> Result<usize> {
        tensor.axis(self.int("axis", default))
    }

    /// A list that is an input in newer opsets, and an attribute in older ones.
    pub fn sizes(&self, b: &mut Builder, position: usize, name: &str) -> Result<Option<Vec<Size>>> {
        match self.optional(position) {
            Some(list) => b.sizes_in(list).map(Some),
            None => Ok(self.attribute(name).map(|it| Size::list(&it.ints))),
        }
    }

    /// As [`Self::sizes`], for a list on which the rank or order of the result depends.
    pub fn constants(
        &self,
        b: &mut Builder,
        position: usize,
        name: &str,
    ) -> Result<Option<Vec<i64>>> {
        let known = |list: Vec<Size>| {
            Size::constants(&list)
                .ok_or_else(|| error!("`{name}` must be known before the model runs"))
        };
        self.sizes(b, position, name)?.map(known).transpose()
    }

    /// The list `axes`, as distinct positions within `rank`.
    pub fn axes(
        &self,
        b: &mut Builder,
        position: usize,
        rank: usize,
    ) -> Result<Option<Vec<usize>>> {
        self.constants(b, position, "axes")?.map(|axes| distinct_axes(&axes, rank)).transpose()
    }

    /// Refuses what a translation does not know. A vendor's ops gain inputs and attributes without a
    /// new version. One that is zero or empty asks for nothing.
    pub fn knows_only(&self, inputs: usize, attributes: &[&str]) -> Result {
        if let Some(position) =
            (inputs..self.inputs.len()).find(|&at| self.inputs[at] != Item::Absent)
        {
            bail!("input {} is not supported", position + 1);
        }
        for (name, it) in self.attributes.iter().filter(|entry| !attributes.contains(&entry.0)) {
            let is_unset = it.i == 0
                && it.f == 0.0
                && it.ints.is_empty()
                && (it.s.is_empty() || it.s == "NONE");
            ensure!(is_unset, "the attribute `{}` is not supported", name.escape_debug());
        }
        Ok(())
    }
}

pub fn distinct_axes(axes: &[i64], rank: usize) -> Result<Vec<usize>> {
    let mut found = Vec::new();
    for &axis in axes {
        let position = crate::ops::axis_among(axis, rank)?;
        ensure!(!found.contains(&position), "the axis {axis} is named twice");
        found.push(position);
    }
    Ok(found)
}
