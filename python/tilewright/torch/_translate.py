"""Builds one function of `linalg` from nodes of an ATen graph."""

import linecache
import operator
from collections.abc import Sequence
from typing import Any

import torch
from torch.fx import Node
from torch.fx.node import map_arg

from .._core import Builder, Expr, Tensor
from .._errors import Error
from ..ir import Module
from ._ops import lowering_of
from ._ops.table import Result
from ._symbols import Symbols
from ._values import DTYPES, Unsupported, check_supported, formula, is_number, place_of, producer, traced


def number_dtype(number: Any) -> str:
    return "f64" if isinstance(number, torch.SymFloat) else "i64"


def _inverse(order: Sequence[int]) -> list[int]:
    return [order.index(dim) for dim in range(len(order))]


class Translation:
    """Add all parameters first, then constants and nodes in the graph's order, and finish."""

    def __init__(self) -> None:
        self.builder = Builder()
        self.symbols = Symbols(self.builder)
        self._values: dict[Node, Any] = {}
        self._parameters: list[tuple[Node, Tensor, Sequence[int]]] = []

    def add_tensor_parameter(self, node: Node, order: Sequence[int], name: str = "") -> None:
        """The function takes `tensor.permute(order)`."""
        fake = traced(node)
        check_supported(fake)
        sizes = [formula(fake.shape[dim]) for dim in order]
        tensor = self.builder.input(
            name, DTYPES[fake.dtype], [int(size) if size.is_Integer else None for size in sizes]
        )
        for size, actual in zip(sizes, tensor.shape, strict=True):
            self.symbols.bind(size, actual)
        self._parameters.append((node, tensor, order))

    def add_number_parameter(self, number: Any, name: str = "") -> None:
        self.symbols.bind(formula(number), self.builder.input(name, number_dtype(number), []).item())

    def end_parameters(self) -> None:
        """From here on, every size is written in the graph's symbols, so that equal ones look equal."""
        for node, tensor, order in self._parameters:
            for dim, actual in zip(order, tensor.shape, strict=True):
                self.symbols.solve(formula(traced(node).shape[dim]), actual)
        for node, tensor, order in self._parameters:
            shape = Result(node, traced(node), self.symbols.size).shape
            tensor = self.builder.with_shape(tensor, [shape[dim] for dim in order])
            self._values[node] = self.builder.transpose(tensor, _inverse(order))

    def add_constant(self, node: Node, tensor: Any, order: Sequence[int]) -> None:
        """`tensor.permute(order)` is contiguous. It must not change while the module is in use."""
        check_supported(tensor)
        constant = self.builder.constant(DTYPES[tensor.dtype], tensor.detach().permute(tuple(order)))
        self._values[node] = self.builder.transpose(constant, _inverse(order))

    def add_node(self, node: Node) -> None:
        try:
            self._values[node] = self._lower(node)
        except Unsupported:
            raise
        except Error as refusal:
            raise Unsupported(refusal.message) from None

    def value(self, node: Node) -> Any:
        return self.symbols.value(formula(traced(node))) if is_number(node) else self._values[node]

    def point_at(self, node: Node) -> None:
        """New ops come from the Python line of `node`. The first such line is the function's."""
        place = place_of(node)
        if place is not None:
            self.builder.set_line(*place, linecache.getline(*place).rstrip(), producer(node).name)

    def finish(self, results: Sequence[Tensor]) -> Module:
        return Module._in_new_context(*self.builder.finish(results))

    def _lower(self, node: Node) -> Any:
        if node.target is operator.getitem:
            return self._values[node.args[0]][node.args[1]]
        lowering = lowering_of(node.target)
        if lowering is None:
            raise Unsupported("it is not among the ops that are compiled")
        is_single = not isinstance(traced(node), list | tuple)
        fakes = [traced(node)] if is_single else list(traced(node))
        for fake in fakes:
            if fake is not None:
                check_supported(fake)
        if node.kwargs.get("pin_memory"):
            raise Unsupported("its result is in pinned memory")
        first = next((fake for fake in fakes if fake is not None), None)
        arguments, keywords = map_arg((node.args, node.kwargs), self.value)
        built = lowering(self.builder, Result(node, first, self.symbols.size), *arguments, **keywords)
        if is_single:
            return self._fitted(node, built, first)
        # A lowering may leave out the last results, if they are empty or mean nothing.
        built = [*built, *[None] * (len(fakes) - len(built))]
        return [None if fake is None else self._fitted(node, it, fake) for it, fake in zip(built, fakes, strict=True)]

    def _fitted(self, node: Node, built: Tensor | None, fake: Any) -> Tensor:
        """In the type and shape that tracing has found, which may have other dimensions of size 1."""
        if built is not None and built.rank == fake.ndim:
            for size, actual in zip(fake.shape, built.shape, strict=True):
                if isinstance(size, torch.SymInt):
                    self.symbols.bind(formula(size), actual)
        result = Result(node, fake, self.symbols.size)
        if built is None:
            return self.builder.full(result.shape, Expr(0, result.dtype), result.dtype)
        built = self.builder.cast(built, result.dtype)
        fit = self.builder.with_shape if built.rank == fake.ndim else self.builder.reshape
        return fit(built, result.shape)
