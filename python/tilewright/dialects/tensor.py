"""The `tensor` dialect."""

from collections.abc import Sequence
from typing import Any

from .. import ir
from ..ir._context import ROWS
from ..ir._views import build
from . import _builders
from ._ods_common import MixedInt, split_mixed


class EmptyOp(ir.OpView):
    """A tensor with undefined contents. A size is a number or an index value."""

    OPERATION_NAME = "tensor.empty"

    def __init__(
        self,
        sizes: Sequence[MixedInt],
        element_type: ir.Type,
        *,
        encoding: ir.Attribute | None = None,
        loc: Any = None,
        ip: Any = None,
    ) -> None:
        shape, dynamic = split_mixed(sizes)
        self._build([ir.RankedTensorType.get(shape, element_type, encoding)], loc, ip, dynamicSizes=dynamic)


empty = _builders.function_of(EmptyOp)


def generate(result: ir.RankedTensorType, dynamic_extents: Any, *, loc: Any = None, ip: Any = None) -> Any:
    """A decorator for a function from the indices to the element."""
    op = build(ROWS["tensor.generate"], [result], {"dynamicExtents": dynamic_extents}, loc, ip).opview
    block = op.regions[0].blocks.append(*[ir.IndexType.get()] * result.rank)
    return _builders.filling(op, block, _builders.terminator("tensor.yield"))


__getattr__ = _builders.add_builders(globals())
