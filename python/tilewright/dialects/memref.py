"""The `memref` dialect."""

from collections.abc import Sequence
from typing import Any

from .. import ir
from .._errors import misuse
from ..ir._context import ROWS
from ..ir._fields import value_of
from ..ir._views import build
from . import _builders
from ._ods_common import MixedInt, split_mixed


def _folded(entry: MixedInt) -> MixedInt:
    """The number of a value that is a constant."""
    owner = entry.owner if isinstance(entry, ir.Value) else entry
    is_constant = isinstance(owner, ir.OpView) and owner.operation.name == "arith.constant"
    return owner.attributes["value"] if isinstance(owner, ir.OpView) and is_constant else entry


def _view_type(source: ir.MemRefType, offsets: list[int], sizes: list[int], strides: list[int]) -> ir.Type:
    raw = source._raw.subview(offsets, sizes, strides)
    if raw is None:
        raise misuse(f"a view needs a strided memref, and one offset, size and stride for each dimension of `{source}`")
    strided = ir.MemRefType._of(raw)
    dense = ir.MemRefType.get(sizes, source.element_type, memory_space=source.memory_space)
    is_dense = dense.has_static_shape and dense.get_strides_and_offset() == strided.get_strides_and_offset()
    return dense if is_dense else strided


def subview(
    source: Any,
    offsets: Sequence[MixedInt] | None,
    sizes: Sequence[MixedInt] | None,
    strides: Sequence[MixedInt] | None,
    *,
    result_type: ir.Type | None = None,
    loc: Any = None,
    ip: Any = None,
) -> ir.Value:
    """A view of a memref. Each entry is a number or an index value. Without `result_type`, no dimension is dropped."""
    fields: dict[str, Any] = {"source": value_of(source)}
    for name, entries in [("offsets", offsets), ("sizes", sizes), ("strides", strides)]:
        fields[f"static_{name}"], fields[name] = split_mixed(map(_folded, entries or ()))
    static = [fields[f"static_{name}"] for name in ("offsets", "sizes", "strides")]
    result_type = result_type or _view_type(ir.MemRefType(fields["source"].type), *static)
    return build(ROWS["memref.subview"], [result_type], fields, loc, ip).result


__getattr__ = _builders.add_builders(globals())
