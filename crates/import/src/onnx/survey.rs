//! What is settled before any node is translated: the text that messages point into, the
//! functions, and whether every op is supported.

use super::file::proto::{FunctionProto, GraphProto, ModelProto, NodeProto, OpsetProto, all_nodes};
use super::translate;
use crate::error::Result;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;
use std::fmt::Write;
use std::ops::RangeInclusive;

/// Of the standard's domain. Before these, ops broadcast by another rule.
const OPSETS: RangeInclusive<i64> = 7..=29;

/// The ops that hold graphs.
pub const CONTROL_OPS: [&str; 4] = ["If", "Loop", "Scan", "SequenceMap"];

/// The version of the standard's domain among `imports`, if it is there.
pub fn standard_version(imports: &[OpsetProto]) -> Result<Option<i64>> {
    let import = imports.iter().find(|import| ["", "ai.onnx"].contains(&import.domain.as_str()));
    let Some(version) = import.map(|import| import.version) else { return Ok(None) };
    ensure!(
        OPSETS.contains(&version),
        "opset {version} is not supported, only {} to {} are",
        OPSETS.start(),
        OPSETS.end()
    );
    Ok(Some(version))
}

/// A line for the model, and one for each node of its graphs.
pub struct Listing {
    pub text: String,
    lines: FxHashMap<*const NodeProto, usize>,
}

impl Listing {
    pub fn of(graph: &GraphProto) -> Self {
        let outputs = graph.output.iter().map(|output| &output.name);
        let (mut text, mut lines) =
            (format!("model -> {}\n", joined(outputs)), FxHashMap::default());
        for (node, line) in all_nodes(&graph.node).into_iter().zip(2..) {
            let (inputs, outputs) = (joined(node.input.iter()), joined(node.output.iter()));
            _ = writeln!(text, "{}: {}({inputs}) -> {outputs}", node.label(), node.full_op());
            lines.insert(std::ptr::from_ref(node), line);
        }
        Self { text, lines }
    }

    /// The nodes of functions have none: they stand where their call does.
    pub fn line_of(&self, node: &NodeProto) -> Option<usize> {
        self.lines.get(&std::ptr::from_ref(node)).copied()
    }
}

fn joined<'a>(names: impl Iterator<Item = &'a String>) -> String {
    Vec::from_iter(names.map(|name| name.escape_debug().to_string())).join(", ")
}

/// The model's own functions, by domain, name and overload.
pub struct Functions<'a>(FxHashMap<[&'a str; 3], &'a FunctionProto>);

impl<'a> Functions<'a> {
    pub fn of(model: &'a ModelProto) -> Self {
        Self(model.functions.iter().map(|it| ([&*it.domain, &it.name, &it.overload], it)).collect())
    }

    pub fn called_by(&self, node: &'a NodeProto) -> Option<&'a FunctionProto> {
        self.0.get(&[&*node.domain, &node.op_type, &node.overload]).copied()
    }

    /// A line for each op that the graph needs, and that is not supported.
    pub fn unsupported_ops(&self, graph: &'a GraphProto) -> Vec<String> {
        let (mut pending, mut entered) = (vec![&graph.node], FxHashSet::default());
        let mut found = BTreeMap::<String, Vec<&NodeProto>>::new();
        while let Some(nodes) = pending.pop() {
            for node in all_nodes(nodes) {
                let is_control =
                    node.domain().is_empty() && CONTROL_OPS.contains(&node.op_type.as_str());
                if let Some(function) = self.called_by(node) {
                    pending.extend(
                        entered.insert(std::ptr::from_ref(function)).then_some(&function.node),
                    );
                } else if !is_control && translate::rule(node.domain(), &node.op_type).is_none() {
                    found.entry(node.full_op()).or_default().push(node);
                }
            }
        }
        let line = |(op, nodes): (String, Vec<&NodeProto>)| match nodes.len() - 1 {
            0 => format!("{op}, in the node `{}`", nodes[0].label()),
            more => format!("{op}, in the node `{}` and {more} more", nodes[0].label()),
        };
        found.into_iter().map(line).collect()
    }
}
