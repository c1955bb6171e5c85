"""A program from `torch.export` as one function of `linalg`."""

from typing import Any

import torch
from torch.export.graph_signature import InputKind, OutputKind
from torch.fx import Node

from .._core import Expr, Tensor
from ..ir import Module
from ._ops import decompositions, lowering_of
from ._translate import Translation, number_dtype
from ._values import SYMBOLIC, Unsupported, describe, formula, is_number, traced

aten = torch.ops.aten

# What they state holds by construction, or is checked by `_assert_scalar` too.
_IGNORED = (
    aten._assert_tensor_metadata.default,
    aten.sym_constrain_range.default,
    aten.sym_constrain_range_for_size.default,
)


def to_linalg(program: Any) -> Module:
    """The `linalg` of a `torch.export.ExportedProgram`, whose ops have the locations of their Python lines.

    The function `@main` takes the program's tensors and open numbers in their flattened order, and gives its results
    likewise. Parameters and buffers are copied into it as constants.
    """
    table = {op: rule for op, rule in torch.export.default_decompositions().items() if lowering_of(op) is None}
    program = program.run_decompositions(table | decompositions())
    for spec in program.graph_signature.output_specs:
        if spec.kind != OutputKind.USER_OUTPUT:
            raise Unsupported(
                f"error: cannot compile a program that changes `{spec.target}` in place\n"
                'help: return the new value, or use `torch.compile(backend="tilewright")`'
            )
    nodes = [node for node in program.graph.nodes if node.op == "call_function"]
    _refuse([f"{describe(node)}: it is not among the ops that are compiled" for node in nodes if _is_unknown(node)])

    translation = Translation()
    if nodes:
        translation.point_at(next((node for node in nodes if node.meta.get("stack_trace")), nodes[0]))
    try:
        _add_inputs(translation, program)
    except Unsupported as refusal:
        _refuse([f"the program's inputs: {refusal}"])
    for node in nodes:
        try:
            translation.point_at(node)
            _add(translation, node)
        except Unsupported as refusal:
            _refuse([f"{describe(node)}: {refusal}"])
    results = program.graph.output_node().args[0]
    return translation.finish([_result(translation, result) for result in results if result is not None])


def _refuse(lines: list[str]) -> None:
    if lines:
        raise Unsupported("\n".join(f"error: cannot compile {line}" for line in dict.fromkeys(lines))) from None


def _is_unknown(node: Node) -> bool:
    is_own = node.target in (*_IGNORED, aten._assert_scalar.default, aten._assert_async.msg) or is_number(node)
    return hasattr(node.target, "namespace") and not is_own and lowering_of(node.target) is None


def _add_inputs(translation: Translation, program: Any) -> None:
    stored = {**program.state_dict, **program.constants}
    inputs = list(zip(program.graph.find_nodes(op="placeholder"), program.graph_signature.input_specs, strict=True))
    for node, spec in inputs:
        value = traced(node)
        if spec.kind == InputKind.USER_INPUT and isinstance(value, torch.Tensor):
            translation.add_tensor_parameter(node, range(value.ndim), node.name)
        elif isinstance(value, SYMBOLIC):
            translation.add_number_parameter(value, node.name)
    translation.end_parameters()
    for node, spec in inputs:
        if spec.kind != InputKind.USER_INPUT and node.users:
            copy = stored[spec.target].detach().clone(memory_format=torch.contiguous_format)
            translation.add_constant(node, copy, range(copy.ndim))


def _add(translation: Translation, node: Node) -> None:
    if node.target is aten._local_scalar_dense.default and isinstance(traced(node), SYMBOLIC):
        element = translation.value(node.args[0]).item().cast(number_dtype(traced(node)))
        for symbol in formula(traced(node)).free_symbols:
            translation.symbols.bind(symbol, element)
    elif node.target in (aten._assert_scalar.default, aten._assert_async.msg):
        condition, message = node.args
        holds = translation.value(condition) if isinstance(condition, Node) else condition
        translation.builder.require(holds.item() if isinstance(holds, Tensor) else Expr(holds, "bool"), message)
    elif node.target not in _IGNORED and not is_number(node):
        translation.add_node(node)


def _result(translation: Translation, result: Any) -> Tensor:
    """A number becomes a tensor without dimensions."""
    value = translation.value(result) if isinstance(result, Node) else result
    if isinstance(value, Tensor):
        return value
    dtype = value.dtype if isinstance(value, Expr) else {bool: "bool", float: "f64"}.get(type(value), "i64")
    return translation.builder.full([], value, dtype)
