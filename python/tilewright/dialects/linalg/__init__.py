"""The `linalg` dialect.

A named op's function, such as `matmul(a, b, outs=[c])`, builds its body too. Its class leaves that to
`fill_builtin_region`.
"""

from collections.abc import Callable, Sequence
from inspect import Parameter, Signature
from typing import Any

from ... import _arrays, _core, ir
from ...extras.meta import region_op
from ...ir._context import ROWS
from ...ir._fields import value_of, values_of
from ...ir._views import build
from .. import _builders
from .._linalg_enum_gen import *
from .._ods_common import MixedInt, split_mixed
from ._inference import *
from .opdsl import lang as _lang

# The names of OpDSL can be had from here too.
_PASSED_ON = [_lang]
_WITH_WRITTEN_BODY = ("linalg.generic", "linalg.map", "linalg.reduce")


def fill_builtin_region(op: ir.Operation | ir.OpView) -> None:
    """Gives a named op the body that its name implies."""
    op._raw.fill_body()


def _identities(inputs: list[ir.Value], outputs: list[ir.Value]) -> list[ir.AffineMap] | None:
    return [ir.AffineMap.get_identity(outputs[0].type.rank)] * len(inputs + outputs) if outputs else None


class ElementwiseOp(ir.OpView):
    """Applies a function to each element. By default all operands are indexed alike."""

    OPERATION_NAME = "linalg.elementwise"

    def __init__(
        self,
        result_tensors: Sequence[ir.Type],
        inputs: Any,
        outputs: Any,
        kind: Any,
        *,
        indexing_maps: Any = None,
        loc: Any = None,
        ip: Any = None,
    ) -> None:
        ins, outs = values_of(inputs), values_of(outputs)
        maps = _identities(ins, outs) if indexing_maps is None else indexing_maps
        self._build(result_tensors, loc, ip, inputs=ins, outputs=outs, kind=kind, indexing_maps=maps)


class GenericOp_(_builders.class_of("linalg.generic", __name__)):  # type: ignore[misc]
    """A `linalg.generic` with a block for its body, whose outputs give the types of its results."""

    def __init__(
        self,
        inputs: Any,
        outputs: Any,
        indexing_maps: Any,
        iterator_types: Any,
        *,
        doc: Any = None,
        library_call: Any = None,
        loc: Any = None,
        ip: Any = None,
    ) -> None:
        attributes = {"indexing_maps": indexing_maps, "iterator_types": iterator_types, "doc": doc}
        attributes |= {"library_call": library_call, "loc": loc, "ip": ip}
        ir.OpView.__init__(self, _structured(ROWS["linalg.generic"], inputs, outputs, attributes))
        self.regions[0].blocks.append(*(_arrays.element_of(operand.type) for operand in self.operands))


GenericOp, ElementwiseOp_ = GenericOp_.__base__, ElementwiseOp


def _generalized(named: ir.OpView) -> Any:
    maps, reductions = named._raw.indexing() or ([], [])
    attributes = {
        "indexing_maps": [ir.AffineMap(each) for each in maps],
        "iterator_types": ["reduction" if reduces else "parallel" for reduces in reductions],
        "loc": named.location,
        "ip": ir.InsertionPoint(named),
    }
    op = _structured(ROWS["linalg.generic"], named.operands[:-1], named.operands[-1], attributes)
    named.regions[0].blocks[0].append_to(op.regions[0])
    named.erase()
    return op


def _structured(row: _core.Row, ins: Any, outs: Any, attributes: dict[str, Any]) -> Any:
    loc, ip = attributes.pop("loc", None), attributes.pop("ip", None)
    if unknown := attributes.keys() - dict(row.attributes).keys():
        raise TypeError(f"'{row.name}' has no attribute '{unknown.pop()}'")
    inputs, outputs = values_of(ins), values_of(outs)
    for (name, sign), values in zip(row.operands, (inputs, outputs), strict=True):
        attributes[name] = values[0] if sign == "1" and len(values) == 1 else values
    if row.name == "linalg.elementwise" and attributes.get("indexing_maps") is None:
        attributes["indexing_maps"] = _identities(inputs, outputs)
    tensors = [value.type for value in outputs if isinstance(value.type, ir.RankedTensorType)]
    return build(row, tensors, attributes, loc, ip).opview


def _named(row: _core.Row) -> Callable[..., Any]:
    # These two have a name for their one input, and give the op.
    is_layout_op = row.name in ("linalg.broadcast", "linalg.transpose")

    def function(*ins: Any, outs: Any, emit_generic: bool = False, **attributes: Any) -> Any:
        if is_layout_op and "input" in attributes:
            ins = (attributes.pop("input"), *ins)
        op = _structured(row, ins, outs, attributes)
        try:
            fill_builtin_region(op)
        except ir.MLIRError:
            op.erase()
            raise
        op = _generalized(op) if emit_generic else op
        return op if is_layout_op else _builders.result_or_op(op)

    first = (
        Parameter("input", Parameter.POSITIONAL_OR_KEYWORD)
        if is_layout_op
        else Parameter("ins", Parameter.VAR_POSITIONAL)
    )
    names = ["outs", *dict(row.attributes), "emit_generic", "loc", "ip"]
    keywords = [Parameter(name, Parameter.KEYWORD_ONLY, default=None) for name in names]
    vars(function)["__signature__"] = Signature([first, *keywords])
    function.__name__ = function.__qualname__ = _builders.function_name(row)
    function.__doc__ = row.doc
    return function


def _decorator(op: ir.OpView) -> Any:
    elements = [_arrays.element_of(operand.type) for operand in op.operands]
    return _builders.filling(op, op.regions[0].blocks.append(*elements), _builders.terminator("linalg.yield"))


generic = region_op(GenericOp_, _builders.terminator("linalg.yield"))


def reduce(result: Any, inputs: Any, inits: Any, dimensions: Any, **keywords: Any) -> Any:
    """A decorator for a function from the operands' elements to the new ones. The inits give the results' types."""
    return _decorator(_structured(ROWS["linalg.reduce"], inputs, inits, {"dimensions": dimensions, **keywords}))


def map(result: Any, inputs: Any, init: Any, **keywords: Any) -> Any:
    """A decorator, as `reduce`. The init gives the result's type."""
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


def index(dim: Any, *, results: Any = None, loc: Any = None, ip: Any = None) -> Any:
    """The position in a loop: as a value for a number, and as part of a formula for a loop of OpDSL."""
    if isinstance(dim, _lang.DimDef):
        return _lang.index(dim)
    return build(ROWS["linalg.index"], results, {"dim": dim}, loc, ip).result


globals().update(
    (_builders.function_name(row), _named(row))
    for row in _builders.rows_of(__name__)
    if row.is_structured and row.name not in _WITH_WRITTEN_BODY
)
__getattr__ = _builders.add_builders(globals(), ReduceOp="result")
