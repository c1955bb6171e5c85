//! Walks graphs and functions, and translates their nodes in order.

use super::file::proto::{AttributeProto, FunctionProto, GraphProto, NodeProto, all_nodes};
use super::inputs::{self, FixedSize};
use super::node::{Item, Node};
use super::survey::{Functions, Listing, standard_version};
use super::{Model, file, translate};
use crate::builder::{Builder, SourceFile};
use crate::error::{Error, Result};
use prost::Message;
use rustc_hash::FxHashMap;
use tilewright_ir::{Diagnostic, Loc, Op};

/// How deep functions and graphs may nest, which also ends a recursion.
const MAX_DEPTH: usize = 64;
/// How many nodes calls and loops may expand to, beyond those of the graph itself.
const MAX_EXPANDED_NODES: usize = 1 << 18;

/// All that decides a node's results, so that an equal node need not be translated.
#[derive(PartialEq, Eq, Hash)]
struct Likeness<'a> {
    op: [&'a str; 2],
    inputs: Vec<Item>,
    attributes: Vec<(&'a str, Vec<u8>)>,
    outputs: Vec<bool>,
}

/// The names of one graph or function.
#[derive(Default)]
struct Scope<'a> {
    items: FxHashMap<&'a str, Item>,
    translated: FxHashMap<Likeness<'a>, Vec<Item>>,
}

/// The model's graph or one call of a function, with the graphs within it.
struct Frame<'a> {
    scopes: Vec<Scope<'a>>,
    version: i64,
    /// The attributes of the call.
    given: Vec<(&'a str, &'a AttributeProto)>,
}

pub struct Reader<'a> {
    model: &'a Model,
    functions: Functions<'a>,
    listing: Listing,
    source: SourceFile,
    frame: Frame<'a>,
    depth: usize,
    nodes_seen: usize,
    most_nodes: usize,
}

pub fn translate_model(
    b: &mut Builder,
    model: &Model,
    sizes: &[FixedSize],
) -> std::result::Result<Op, Diagnostic> {
    let graph = model.proto.graph.as_ref().expect("`decode` has seen to it");
    let in_model = |cause: Error| {
        Diagnostic::error(Loc::UNKNOWN, format!("cannot read {}: {cause}", model.name))
    };
    let version = standard_version(&model.proto.opset_import).map_err(in_model)?;
    let functions = Functions::of(&model.proto);
    let unsupported = functions.unsupported_ops(graph);
    if !unsupported.is_empty() {
        let refusal = in_model(error!("it has {} unsupported op(s)", unsupported.len()));
        return Err(unsupported.into_iter().fold(refusal, |all, op| all.note(Loc::UNKNOWN, op)));
    }
    let listing = Listing::of(graph);
    let source = b.add_source(&model.name, &listing.text).map_err(in_model)?;
    b.set_place(&source, 1, "");
    let inputs = inputs::declare(b, graph, sizes).map_err(in_model)?;

    let frame = Frame { scopes: Vec::new(), version: version.unwrap_or(0), given: Vec::new() };
    let most_nodes = MAX_EXPANDED_NODES + all_nodes(&graph.node).len();
    let mut reader =
        Reader { model, functions, listing, source, frame, depth: 0, nodes_seen: 0, most_nodes };
    let inputs = inputs.into_iter().map(|(name, tensor)| (name, Item::Tensor(tensor)));
    let module = reader.bound_graph(b, graph, inputs.collect()).and_then(|items| {
        b.set_place(&reader.source, 1, "");
        let results = graph.output.iter().zip(&items).map(|(output, item)| {
            let tensor = item
                .tensor()
                .map_err(|cause| error!("output `{}`: {cause}", output.name.escape_debug()))?;
            Ok((&*output.name, tensor.clone()))
        });
        b.finish(&results.collect::<Result<Vec<_>>>()?)
    });
    module.map_err(|cause| Diagnostic::error(b.loc(), cause.0))
}

impl<'a> Reader<'a> {
    /// The outputs of a graph within the present one.
    pub fn graph(
        &mut self,
        b: &mut Builder,
        graph: &'a GraphProto,
        inputs: Vec<Item>,
    ) -> Result<Vec<Item>> {
        let (wanted, given) = (graph.input.len(), inputs.len());
        ensure!(wanted == given, "its graph takes {wanted} inputs, but is given {given}");
        self.bound_graph(
            b,
            graph,
            graph.input.iter().map(|input| &*input.name).zip(inputs).collect(),
        )
    }

    fn bound_graph(
        &mut self,
        b: &mut Builder,
        graph: &'a GraphProto,
        inputs: Vec<(&'a str, Item)>,
    ) -> Result<Vec<Item>> {
        let (mut scope, files) = (Scope::default(), &self.model.data);
        let dense = graph.initializer.iter().map(|it| (&*it.name, file::tensor(b, it, files)));
        let mut constants: Vec<_> = dense.collect();
        for sparse in &graph.sparse_initializer {
            let name = sparse.values.as_ref().map_or("", |values| &values.name);
            constants.push((name, file::sparse_tensor(b, sparse, files)));
        }
        for (name, tensor) in constants {
            let tensor =
                tensor.map_err(|cause| error!("initializer `{}`: {cause}", name.escape_debug()))?;
            scope.items.insert(name, Item::Tensor(tensor));
        }
        scope.items.extend(inputs);
        let outputs: Vec<_> = graph.output.iter().map(|output| &*output.name).collect();
        self.body(b, scope, &graph.node, &outputs)
    }

    fn body(
        &mut self,
        b: &mut Builder,
        scope: Scope<'a>,
        nodes: &'a [NodeProto],
        outputs: &[&str],
    ) -> Result<Vec<Item>> {
        ensure!(self.depth < MAX_DEPTH, "functions and graphs may nest at most {MAX_DEPTH} deep");
        self.count_node()?;
        self.depth += 1;
        self.frame.scopes.push(scope);
        for node in in_order(nodes) {
            self.node(b, node)?;
        }
        let items = outputs.iter().map(|name| self.item(name)).collect();
        self.frame.scopes.pop();
        self.depth -= 1;
        items
    }

    fn count_node(&mut self) -> Result {
        self.nodes_seen += 1;
        ensure!(
            self.nodes_seen <= self.most_nodes,
            "functions and loops may expand to at most {MAX_EXPANDED_NODES} nodes"
        );
        Ok(())
    }

    fn item(&self, name: &str) -> Result<Item> {
        match self.frame.scopes.iter().rev().find_map(|scope| scope.items.get(name)) {
            _ if name.is_empty() => Ok(Item::Absent),
            Some(item) => Ok(item.clone()),
            None => bail!("nothing defines `{}` before it is used", name.escape_debug()),
        }
    }

    fn scope(&mut self) -> &mut Scope<'a> {
        self.frame.scopes.last_mut().expect("a node is in a graph")
    }

    fn node(&mut self, b: &mut Builder, proto: &'a NodeProto) -> Result {
        if let Some(line) = self.listing.line_of(proto) {
            b.set_place(&self.source, line, &proto.label());
        }
        let depth = self.depth;
        let results =
            self.results_of(b, proto).map_err(|cause| match self.depth.saturating_sub(depth) {
                // The innermost nodes tell the cause.
                0..=2 => error!("{} `{}`: {cause}", proto.full_op(), proto.label()),
                _ => cause,
            })?;
        for (position, name) in proto.output.iter().enumerate().filter(|entry| !entry.1.is_empty())
        {
            let Some(item) = results.get(position) else {
                bail!(
                    "{} `{}`: output {} is not supported",
                    proto.full_op(),
                    proto.label(),
                    position + 1
                );
            };
            self.scope().items.insert(name, item.clone());
        }
        Ok(())
    }

    fn results_of(&mut self, b: &mut Builder, proto: &'a NodeProto) -> Result<Vec<Item>> {
        self.count_node()?;
        let resolve = |attribute: &'a AttributeProto| match &*attribute.ref_attr_name {
            "" => Some((&*attribute.name, attribute)),
            outer => {
                Some((&*attribute.name, self.frame.given.iter().find(|entry| entry.0 == outer)?.1))
            }
        };
        let node = Node {
            proto,
            version: self.frame.version,
            inputs: proto.input.iter().map(|name| self.item(name)).collect::<Result<_>>()?,
            attributes: proto.attribute.iter().filter_map(resolve).collect(),
            files: &self.model.data,
            number: self.nodes_seen,
        };
        if let Some(function) = self.functions.called_by(proto) {
            return self.call(b, function, node);
        }
        ensure!(node.version > 0 || !proto.domain().is_empty(), "the model names no opset for it");
        let Some(rule) = translate::rule(proto.domain(), &proto.op_type) else {
            return self.control(b, &node);
        };
        let Some(likeness) = Likeness::of(&node) else { return rule.apply(b, &node) };
        if let Some(results) = self.scope().translated.get(&likeness) {
            return Ok(results.clone());
        }
        let results = rule.apply(b, &node)?;
        self.scope().translated.insert(likeness, results.clone());
        Ok(results)
    }

    fn call(
        &mut self,
        b: &mut Builder,
        function: &'a FunctionProto,
        node: Node<'a>,
    ) -> Result<Vec<Item>> {
        let (wanted, given) = (function.input.len(), node.inputs.len());
        ensure!(given <= wanted, "the function takes {wanted} inputs, but is given {given}");
        let inputs = node.inputs.into_iter().chain(std::iter::repeat(Item::Absent));
        let scope = Scope {
            items: function.input.iter().map(String::as_str).zip(inputs).collect(),
            ..Scope::default()
        };
        let defaults = function.attribute_proto.iter().map(|default| (&*default.name, default));
        let frame = Frame {
            scopes: Vec::new(),
            version: standard_version(&function.opset_import)?.unwrap_or(node.version),
            given: node.attributes.into_iter().chain(defaults).collect(),
        };
        let caller = std::mem::replace(&mut self.frame, frame);
        let outputs: Vec<_> = function.output.iter().map(String::as_str).collect();
        let results = self.body(b, scope, &function.node, &outputs)?;
        self.frame = caller;
        Ok(results)
    }
}

impl<'a> Likeness<'a> {
    /// Equal nodes then share their open sizes, which the reader could not prove equal otherwise.
    fn of(node: &Node<'a>) -> Option<Self> {
        let holds_data = |it: &AttributeProto| it.t.is_some() || it.sparse_tensor.is_some();
        if translate::is_random(&node.proto.op_type)
            || node.attributes.iter().any(|entry| holds_data(entry.1))
        {
            return None;
        }
        Some(Self {
            op: [node.proto.domain(), &node.proto.op_type],
            inputs: node.inputs.clone(),
            attributes: node
                .attributes
                .iter()
                .map(|&(name, it)| (name, it.encode_to_vec()))
                .collect(),
            outputs: node.proto.output.iter().map(String::is_empty).collect(),
        })
    }
}

/// Each node after those that it reads. The standard asks for that order, but not all tools keep it.
fn in_order(nodes: &[NodeProto]) -> Vec<&NodeProto> {
    let outputs = nodes
        .iter()
        .enumerate()
        .flat_map(|(at, node)| node.output.iter().map(move |name| (&**name, at)));
    let makers: FxHashMap<&str, usize> = outputs.filter(|entry| !entry.0.is_empty()).collect();
    let (mut order, mut is_seen) = (Vec::new(), vec![false; nodes.len()]);
    let mut pending: Vec<_> = (0..nodes.len()).rev().map(|at| (at, false)).collect();
    while let Some((at, is_ready)) = pending.pop() {
        if is_ready {
            order.push(&nodes[at]);
        } else if !std::mem::replace(&mut is_seen[at], true) {
            pending.push((at, true));
            for node in all_nodes(&nodes[at..=at]) {
                let yielded =
                    node.graphs().flat_map(|graph| &graph.output).map(|output| &output.name);
                let read = node.input.iter().chain(yielded).filter_map(|name| makers.get(&**name));
                pending.extend(read.map(|&maker| (maker, false)));
            }
        }
    }
    order
}
