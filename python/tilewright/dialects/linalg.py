"""The `linalg` dialect.

A named op's function, such as `matmul(a, b, outs=[c])`, builds its body too. Its class leaves that to
`fill_builtin_region`.
"""

from collections.abc import Callable, Sequence
from typing import Any

from .. import _arrays, _core, ir
from ..ir._context import ROWS
from ..ir._fields import value_of, values_of
from ..ir._views import build
from . import _builders
from ._linalg_enum_gen import *
from ._ods_common import MixedInt, split_mixed

_WITH_WRITTEN_BODY = ("linalg.generic", "linalg.map", "linalg.reduce")


def fill_builtin_region(op: ir.Operation | ir.OpView) -> None:
    """Gives a named op the body that its name implies."""
    op._raw.fill_body()


def _structured(row: _core.Row, ins: Any, outs: Any, attributes: dict[str, Any]) -> Any:
    loc, ip = attributes.pop("loc", None), attributes.pop("ip", None)
    if unknown := attributes.keys() - dict(row.attributes).keys():
        raise TypeError(f"'{row.name}' has no attribute '{unknown.pop()}'")
    inputs, outputs = values_of(ins), values_of(outs)
    for (name, sign), values in zip(row.operands, (inputs, outputs), strict=True):
        attributes[name] = values[0] if sign == "1" and len(values) == 1 else values
    if row.name == "linalg.elementwise" and attributes.get("indexing_maps") is None and outputs:
        attributes["indexing_maps"] = [ir.AffineMap.get_identity(outputs[0].type.rank)] * len(inputs + outputs)
    tensors = [value.type for value in outputs if isinstance(value.type, ir.RankedTensorType)]
    return build(row, tensors, attributes, loc, ip).opview


def _named(row: _core.Row) -> Callable[..., Any]:
    def function(*ins: Any, outs: Any, **attributes: Any) -> Any:
        op = _structured(row, ins, outs, attributes)
        try:
            fill_builtin_region(op)
        except ir.MLIRError:
            op.erase()
            raise
        # These two are known to give the op.
        return op if row.name in ("linalg.broadcast", "linalg.transpose") else _builders.result_or_op(op)

    function.__name__ = function.__qualname__ = _builders.function_name(row)
    function.__doc__ = row.doc
    return function


def _decorator(op: ir.OpView) -> Any:
    elements = [_arrays.element_of(operand.type) for operand in op.operands]
    return _builders.filling(op, op.regions[0].blocks.append(*elements), _builders.terminator("linalg.yield"))


def generic(inputs: Any, outputs: Any, indexing_maps: Any, iterator_types: Any, **keywords: Any) -> Any:
    """A decorator for a function from the operands' elements to the outputs' new ones."""
    attributes = {"indexing_maps": indexing_maps, "iterator_types": iterator_types, **keywords}
    return _decorator(_structured(ROWS["linalg.generic"], inputs, outputs, attributes))


def reduce(result: Any, inputs: Any, inits: Any, dimensions: Any, **keywords: Any) -> Any:
    """A decorator, as `generic`. The inits give the results' types."""
    return _decorator(_structured(ROWS["linalg.reduce"], inputs, inits, {"dimensions": dimensions, **keywords}))


def map(result: Any, inputs: Any, init: Any, **keywords: Any) -> Any:
    """A decorator, as `generic`. The init gives the result's type."""
    return _decorator(_structured(ROWS["linalg.map"], inputs, init, keywords))


def _relayout(name: str, source: Any, dest: Any, positions: Any, tiles: Any, fields: dict[str, Any]) -> Any:
    fields["static_inner_tiles"], fields["inner_tiles"] = split_mixed(tiles)
    fields |= {"source": source, "dest": dest, "inner_dims_pos": positions}
    return build(ROWS[name], [value_of(dest).type], fields, fields["loc"], fields["ip"]).result


def pack(
    source: Any,
    dest: Any,
    inner_dims_pos: Sequence[int],
    inner_tiles: Sequence[MixedInt],
    *,
    padding_value: Any = None,
    outer_dims_perm: Sequence[int] | None = None,
    loc: Any = None,
    ip: Any = None,
) -> Any:
    fields = {"padding_value": padding_value, "outer_dims_perm": outer_dims_perm, "loc": loc, "ip": ip}
    return _relayout("linalg.pack", source, dest, inner_dims_pos, inner_tiles, fields)


def unpack(
    source: Any,
    dest: Any,
    inner_dims_pos: Sequence[int],
    inner_tiles: Sequence[MixedInt],
    *,
    outer_dims_perm: Sequence[int] | None = None,
    loc: Any = None,
    ip: Any = None,
) -> Any:
    fields = {"outer_dims_perm": outer_dims_perm, "loc": loc, "ip": ip}
    return _relayout("linalg.unpack", source, dest, inner_dims_pos, inner_tiles, fields)


globals().update(
    (_builders.function_name(row), _named(row))
    for row in _builders.rows_of(__name__)
    if row.is_structured and row.name not in _WITH_WRITTEN_BODY
)
__getattr__ = _builders.add_builders(globals())
