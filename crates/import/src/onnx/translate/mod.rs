//! One translation for each op. Each file has a table `OPS`, and then the functions that it names.
//!
//! An op that the standard defines by other ops is translated directly too, which gives better code.

mod attention;
mod convolutions;
mod elementwise;
mod indexing;
mod losses;
mod microsoft;
mod norms;
mod products;
mod quantized;
mod random;
mod recurrent;
mod reductions;
mod resize;
mod sampling;
mod selection;
mod sequences;
mod shapes;
mod signal;

pub use random::is_random;

use super::node::{Item, Node};
use crate::builder::Builder;
use crate::error::Result;
use crate::values::{Expr, Tensor};
use rustc_hash::FxHashMap;
use std::sync::LazyLock;

#[derive(Clone, Copy)]
pub enum Rule {
    /// A formula of one element.
    Unary(fn(Expr, &Node) -> Expr),
    /// A formula of two elements, which broadcast.
    Binary(fn(Expr, Expr) -> Expr),
    One(fn(&mut Builder, &Node) -> Result<Tensor>),
    /// It may leave out the last outputs, where the node does not ask for them.
    Many(fn(&mut Builder, &Node) -> Result<Vec<Tensor>>),
    /// For a result that may be more than a tensor.
    Any(fn(&mut Builder, &Node) -> Result<Item>),
}

type Table = &'static [(&'static str, Rule)];

const STANDARD: [Table; 17] = [
    attention::OPS,
    convolutions::OPS,
    elementwise::OPS,
    indexing::OPS,
    losses::OPS,
    norms::OPS,
    products::OPS,
    quantized::OPS,
    random::OPS,
    recurrent::OPS,
    reductions::OPS,
    resize::OPS,
    sampling::OPS,
    selection::OPS,
    sequences::OPS,
    shapes::OPS,
    signal::OPS,
];

pub fn rule(domain: &str, op: &str) -> Option<Rule> {
    type Rules = FxHashMap<&'static str, Rule>;
    fn of(tables: &[Table]) -> Rules {
        tables.iter().copied().flatten().copied().collect()
    }
    static RULES: LazyLock<[Rules; 2]> = LazyLock::new(|| [of(&STANDARD), of(&microsoft::TABLES)]);
    match domain {
        "" => RULES[0].get(op).copied(),
        "com.microsoft" => RULES[1].get(op).copied(),
        _ => None,
    }
}

impl Rule {
    pub fn apply(self, b: &mut Builder, node: &Node) -> Result<Vec<Item>> {
        let tensors = match self {
            Self::Unary(formula) => vec![b.map(node.first()?, |[x]| formula(x, node))?],
            Self::Binary(formula) => vec![b.map(node.first()?, |[x, y]| formula(x, y))?],
            Self::One(translate) => vec![translate(b, node)?],
            Self::Many(translate) => translate(b, node)?,
            Self::Any(translate) => return Ok(vec![translate(b, node)?]),
        };
        Ok(tensors.into_iter().map(Item::Tensor).collect())
    }
}

/// What every translation needs.
mod prelude {
    pub(super) use super::Rule::{Any, Binary, Many, One, Unary};
    pub(super) use super::Table;
    pub use crate::builder::Builder;
    pub use crate::error::Result;
    pub use crate::onnx::node::{Item, Node};
    pub use crate::ops::{Reduction, Span};
    pub(crate) use crate::ops::{replaced, spliced};
    pub use crate::values::{DType, Expr, Size, Tensor};
}
