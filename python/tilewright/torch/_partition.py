"""Cuts an ATen graph into segments, which are compiled, and the nodes that PyTorch runs between them.

A view belongs to no segment: each one that reads it repeats it. Where PyTorch needs a view, as a result for example,
it makes a real one of the tensor behind it, so strides and aliasing are eager's. Numbers are treated alike.
"""

import operator
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import torch
from torch.fx import Graph, GraphModule, Node
from torch.fx.node import map_arg

from ._ops import lowering_of
from ._segment import Segment, Settings, SymbolSource
from ._translate import Translation
from ._values import SYMBOLIC, Unsupported, dense_order, formula, is_number, producer, symbols_in, traced

aten = torch.ops.aten

# They read or check a value, and compute no tensor. Leaving them to PyTorch is no fallback.
_BOOKKEEPING = {
    aten._assert_async,
    aten._assert_scalar,
    aten._assert_tensor_metadata,
    aten._local_scalar_dense,
    aten.sym_constrain_range,
    aten.sym_constrain_range_for_size,
}

# Arguments of convolutions and poolings that shape their loops. A pooling's stride defaults to its kernel size.
_FIXED_ARGUMENTS = ("dilation", "groups", "kernel_size", "stride")


@dataclass
class Partition:
    module: GraphModule
    # Why each node was handed back.
    handed_back: dict[Node, str]


def partition(module: GraphModule, weights: Collection[Node], settings: Settings) -> Partition:
    """`weights` are the placeholders that seldom change."""
    for node in module.graph.nodes:
        _fix_window(node)
    refusals = _Refusals()
    reasons = {node: refusals.reason(node) for node in module.graph.nodes if _makes_tensors(node)}
    compiled = {node for node, reason in reasons.items() if reason is None}
    handed_back = {node: reason for node, reason in reasons.items() if reason and _computes(node)}
    graph = _Rewrite(module, compiled, weights, settings).graph
    return Partition(GraphModule(module, graph), handed_back)


def _fix_window(node: Node) -> None:
    """Taking the value of a symbolic number has Dynamo guard on it, and makes it a constant in all formulas."""
    if lowering_of(node.target) is None or not any(word in node.target.__name__ for word in ("convolution", "pool")):
        return
    for parameter, argument in zip(node.target._schema.arguments, node.args, strict=False):
        if parameter.name in _FIXED_ARGUMENTS:
            map_arg(argument, lambda number: int(traced(number)))


def _is_view(node: Node) -> bool:
    target = producer(node).target
    return getattr(target, "is_view", False) or target is aten._unsafe_view.default


def _is_bookkeeping(node: Node) -> bool:
    return getattr(node.target, "overloadpacket", None) in _BOOKKEEPING


def _is_arithmetic(node: Node) -> bool:
    """Whether it gives a number that follows from sizes and other numbers."""
    is_op = hasattr(producer(node).target, "namespace") and not str(node.target).startswith("aten.sym_")
    return node.op == "call_function" and is_number(node) and not is_op


def _makes_tensors(node: Node) -> bool:
    return node.op == "call_function" and not _is_arithmetic(node) and not _is_bookkeeping(node)


def _computes(node: Node) -> bool:
    return node.target is not operator.getitem and not _is_view(node)


class _Refusals:
    """Finds out whether a node can be compiled by translating it alone."""

    def __init__(self) -> None:
        self._known: dict[str, str | None] = {}

    def reason(self, node: Node) -> str | None:
        node = producer(node)
        if lowering_of(node.target) is None:
            return "it is not among the ops that are compiled"
        key = repr((node.target, map_arg((node.args, node.kwargs), _outline), _outline(node)))
        if key not in self._known:
            self._known[key] = self._attempt(node)
        return self._known[key]

    @staticmethod
    def _attempt(node: Node) -> str | None:
        translation = Translation()
        try:
            for operand in node.all_input_nodes:
                if isinstance(traced(operand), torch.Tensor):
                    translation.add_tensor_parameter(operand, range(traced(operand).ndim))
                elif not is_number(operand):
                    raise Unsupported("an operand is neither a tensor nor a number")
            for symbol in symbols_in([traced(operand) for operand in node.all_input_nodes]):
                dtype = "i64" if symbol.is_integer else "f64"
                translation.symbols.bind(symbol, translation.builder.input("", dtype, []).item())
            translation.end_parameters()
            translation.add_node(node)
        except Unsupported as refusal:
            return str(refusal)
        return None


def _outline(node: Node) -> Any:
    value = traced(node)
    if not isinstance(value, torch.Tensor) or value.layout != torch.strided:
        return node.name if not is_number(node) else value
    return node.op, _is_view(node), value.dtype, value.device, value.shape, value.stride(), value.is_neg()


class _Rewrite:
    """Copies the graph in its order. Compiled nodes gather in a group, which ends when PyTorch needs one of them."""

    def __init__(self, module: GraphModule, compiled: set[Node], weights: Collection[Node], settings: Settings) -> None:
        self.graph = Graph()
        self._module, self._compiled, self._weights, self._settings = module, compiled, weights, settings
        self._copies: dict[Node, Node] = {}
        self._sources: dict[Any, SymbolSource] = {}
        self._group: dict[Node, None] = {}
        self._positions = {node: position for position, node in enumerate(module.graph.nodes)}
        self._needed = self._needed_by_pytorch()
        for node in module.graph.nodes:
            self._visit(node)

    def _is_repeated(self, node: Node) -> bool:
        """Whether a segment makes its own copy of the node."""
        return (node in self._compiled and _is_view(node)) or _is_arithmetic(node)

    def _needed_by_pytorch(self) -> set[Node]:
        """The nodes whose values exist outside kernels, apart from those that pass between segments."""
        needed: set[Node] = set()
        for node in reversed(self._module.graph.nodes):
            is_kept = node in needed if self._is_repeated(node) else node not in self._compiled
            if is_kept:
                needed.add(node)
                needed.update(node.all_input_nodes)
        return needed

    def _visit(self, node: Node) -> None:
        if self._is_repeated(node) or node in self._copies:
            return
        if node in self._compiled:
            self._group[node] = None
            # The results of one op stay together.
            self._group.update(dict.fromkeys(user for user in node.users if user.target is operator.getitem))
            return
        if node.op == "output" or getattr(getattr(node.target, "_schema", None), "is_mutable", False):
            self._end_group()
        self._copy(node)

    def _copy(self, node: Node) -> Node:
        """The node's value in the new graph. Views and numbers are made at their first use."""
        if node in self._group:
            self._end_group()
        if node not in self._copies:
            for operand in node.all_input_nodes:
                self._copy(operand)
            self._copies[node] = self.graph.node_copy(node, self._copies.__getitem__)
            self._note_symbols(node)
        return self._copies[node]

    def _note_symbols(self, node: Node) -> None:
        value = traced(node)
        if isinstance(value, SYMBOLIC):
            self._sources.setdefault(formula(value), SymbolSource(node, None))
        if isinstance(value, torch.Tensor) and not value.is_nested:
            for dim, size in enumerate(value.shape):
                if isinstance(size, torch.SymInt):
                    self._sources.setdefault(formula(size), SymbolSource(node, dim))

    def _escapes(self, node: Node, group: Collection[Node]) -> bool:
        """Whether anything outside the group reads it, directly or through views."""
        readers = [user for user in node.users if user not in group and not _is_arithmetic(user)]
        is_outside = (not self._is_repeated(user) or self._escapes(user, group) for user in readers)
        return node in self._needed or any(is_outside)

    def _end_group(self) -> None:
        group, self._group = self._group, {}
        tensors = [node for node in group if isinstance(traced(node), torch.Tensor)]
        # A size that depends on data is later read from its tensor.
        outputs = [node for node in tensors if self._escapes(node, group) or node.meta.get("unbacked_bindings")]
        if not outputs:
            return
        nodes, inputs = self._closure(group)
        numbers = self._numbers(nodes, inputs)
        weights = [node for node in inputs if node in self._weights and dense_order(traced(node)) is not None]
        segment = Segment(nodes, inputs, numbers, outputs, weights, self._settings)
        values = [self._copies[node] for node in inputs] + [self._number(source) for source in numbers]
        call = self.graph.call_function(segment.run, (tuple(values),))
        for position, node in enumerate(outputs):
            self._copies[node] = self.graph.call_function(operator.getitem, (call, position))
            self._note_symbols(node)

    def _closure(self, group: Collection[Node]) -> tuple[list[Node], list[Node]]:
        """The group with the views that it reads, and the tensors that come from outside."""
        nodes, inputs, pending = set(group), set(), list(group)
        while pending:
            for operand in pending.pop().all_input_nodes:
                if operand in nodes or is_number(operand):
                    continue
                if self._is_repeated(operand):
                    nodes.add(operand)
                    pending.append(operand)
                else:
                    inputs.add(operand)
        in_order = self._positions.__getitem__
        return sorted(nodes, key=in_order), sorted(inputs, key=in_order)

    def _numbers(self, nodes: list[Node], inputs: list[Node]) -> list[SymbolSource]:
        """For the symbols that are not simply a size of an input."""
        known = {formula(size) for node in inputs for size in traced(node).shape if isinstance(size, torch.SymInt)}
        used = symbols_in([traced(it) for node in nodes for it in (node, *node.all_input_nodes)])
        missing = [symbol for symbol in dict.fromkeys(used) if symbol not in known]
        return [self._sources[symbol] for symbol in missing if symbol in self._sources]

    def _number(self, source: SymbolSource) -> Node:
        copy = self._copies[source.node]
        return copy if source.dim is None else self.graph.call_function(aten.sym_size.int, (copy, source.dim))
