"""A part of a graph that runs as one kernel."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch.fx import Node

from .. import _core
from .._errors import report
from .._request import Request
from ._translate import Translation
from ._values import dense_order, symbols_in, traced
from ._weights import Values, Weight, Weights

aten = torch.ops.aten

# Packing gains nothing for the first operand of these.
_LOOKUPS = (aten.embedding.default, aten.gather.default, aten.index.Tensor, aten.index_select.default)


@dataclass(frozen=True)
class Settings:
    """The `options` of `torch.compile`."""

    fallback: bool = True
    pack_weights: bool = True
    strict_float: bool = False


class SymbolSource(NamedTuple):
    """A node that is a number, or one size of a tensor."""

    node: Node
    dim: int | None

    def number(self) -> Any:
        return traced(self.node) if self.dim is None else traced(self.node).shape[self.dim]


class _Argument(NamedTuple):
    position: int
    order: Sequence[int] | None


class _Result(NamedTuple):
    dtype: Any
    order: Sequence[int]
    strides: Sequence[int] | None

    @staticmethod
    def like(fake: Any) -> "_Result":
        order = dense_order(fake)
        is_fixed = order is not None and all(isinstance(stride, int) for stride in fake.stride())
        return _Result(fake.dtype, order or range(fake.ndim), fake.stride() if is_fixed else None)


class Segment:
    """A call has a value for each of `inputs`, and then for each of `numbers`."""

    def __init__(
        self,
        nodes: Sequence[Node],
        inputs: Sequence[Node],
        numbers: Sequence[SymbolSource],
        outputs: Sequence[Node],
        weights: Collection[Node],
        settings: Settings,
    ) -> None:
        self._nodes, self._inputs, self._numbers, self._outputs = nodes, inputs, numbers, outputs
        self._settings = settings
        # A tensor with gaps or repeats is copied for each call.
        self._orders = [dense_order(traced(node)) or range(traced(node).ndim) for node in inputs]
        fixed = [at for at, node in enumerate(inputs) if node in weights and not symbols_in(traced(node))]
        self._weights = Weights([Weight(at, self._orders[at], _is_table(inputs[at])) for at in fixed], self._compile)

    def run(self, values: Values) -> tuple[Any, ...]:
        return self._weights.launcher(values).run(values)

    def _compile(self, packed: Mapping[int, Any]) -> _core.Launcher:
        """`packed` has the tensors that become constants, by their position."""
        translation, arguments = Translation(), []
        translation.point_at(self._nodes[0])
        for position, (node, order) in enumerate(zip(self._inputs, self._orders, strict=True)):
            if position not in packed:
                translation.add_tensor_parameter(node, order)
                arguments.append(_Argument(position, order))
        for position, source in enumerate(self._numbers, len(self._inputs)):
            translation.add_number_parameter(source.number())
            arguments.append(_Argument(position, None))
        translation.end_parameters()
        for position, tensor in packed.items():
            translation.add_constant(self._inputs[position], tensor, self._orders[position])
        for node in self._nodes:
            translation.point_at(node)
            translation.add_node(node)

        results = [_Result.like(traced(node)) for node in self._outputs]
        transpose, outputs = translation.builder.transpose, map(translation.value, self._outputs)
        module = translation.finish([transpose(it, result.order) for it, result in zip(outputs, results, strict=True)])
        # Dynamo traces again when the number of threads changes.
        request = Request.of(module, "auto", threads=torch.get_num_threads(), strict_float=self._settings.strict_float)
        kernel = _core.Kernel(request.native())
        report(kernel._messages)
        return _core.Launcher(kernel, arguments, results)


def _is_table(weight: Node) -> bool:
    return all(user.target in _LOOKUPS and user.args[0] is weight for user in weight.users)
