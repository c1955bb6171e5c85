"""`OpView`: an op with the names of its fields. A subclass sets `OPERATION_NAME`, and gets the rest from that row."""

import keyword
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from .. import _core
from ._attributes import Attribute
from ._context import ROWS, Context, Location
from ._fields import attribute_for, value_of, values_of
from ._operation import OperationBase, create
from ._structure import Block, InsertionPoint, Live, Value
from ._types import Type

# A field with one of these names gets a `_` after it.
_RESERVED = {*keyword.kwlist, "attributes", "context", "ip", "loc", "operands", "print", "regions", "results", "type"}

_classes: dict[str, type["OpView"]] = {}


def python_name(field: str) -> str:
    return f"{field}_" if field in _RESERVED else field


def _by_arity(items: Sequence[Any], sign: str) -> Any:
    return items if sign == "*" else items[0] if len(items) else None


def _values(read: Callable[[_core.Op, int], list[_core.Value]], group: int, sign: str) -> property:
    return property(lambda op: _by_arity(Live(lambda: read(op._raw, group), Value._of, op.context), sign))


def _others(plural: str, at: int, sign: str) -> property:
    return property(lambda op: _by_arity(getattr(op, plural)[at:], sign))


def _attribute(row: _core.Row, name: str, sign: str) -> property:
    def read(op: OpView) -> Attribute | bool | None:
        raw = op._raw.attribute(name)
        return raw is not None if sign == "!" else raw and Attribute._of(raw)

    def write(op: OpView, value: Any) -> None:
        attribute = attribute_for(row, name, value)
        op._raw.set_attribute(name, None if attribute is None else attribute._raw)

    return property(read, write, lambda op: write(op, None))


def _accessors(row: _core.Row) -> dict[str, property]:
    found = {name: _attribute(row, name, sign) for name, sign in row.attributes}
    for read, fields in [(_core.Op.operands, row.operands), (_core.Op.results, row.results)]:
        found |= {name: _values(read, group, sign) for group, (name, sign) in enumerate(fields)}
    for plural in ("regions", "successors"):
        found |= {name: _others(plural, at, sign) for at, (name, sign) in enumerate(getattr(row, plural))}
    return found


def build(
    row: _core.Row,
    results: Iterable[Type] | None,
    fields: Mapping[str, Any],
    loc: Location | None,
    ip: InsertionPoint | Literal[False] | None,
) -> OperationBase:
    """Creates an op from Python values for the fields of its row, by name. Those left out are empty."""
    groups = []
    for name, sign in row.operands:
        given = fields.get(name)
        groups.append(values_of(given) if sign == "*" or (sign == "?" and given is None) else [value_of(given)])
    attributes = {name: attribute_for(row, name, fields.get(name)) for name, _ in row.attributes}
    successors: list[Block] = []
    for name, sign in row.successors:
        successors += fields[name] if sign == "*" else [fields[name]]
    regions = sum(fields.get(f"num_{name}", 0) if sign == "*" else 1 for name, sign in row.regions)
    present = {name: value for name, value in attributes.items() if value is not None}
    return create(row.name, results, groups, present, successors, regions, loc, ip)


class OpView(OperationBase):
    OPERATION_NAME: ClassVar[str]

    def __init__(self, operation: OperationBase) -> None:
        self._raw, self.context = operation._raw, operation.context

    def __init_subclass__(cls) -> None:
        name = vars(cls).get("OPERATION_NAME")
        if name is None:
            return
        _classes[name] = cls
        for field, accessor in _accessors(ROWS[name]).items() if name in ROWS else ():
            if not any(python_name(field) in vars(base) for base in cls.__mro__[: cls.__mro__.index(OpView)]):
                setattr(cls, python_name(field), accessor)

    @classmethod
    def _of(cls, raw: _core.Op, context: Context) -> Any:
        if not raw.is_erased():
            _load_dialect(raw.name())
        return super(OpView, OpView if raw.is_erased() else _classes.get(raw.name(), OpView))._of(raw, context)

    def _build(self, results: Iterable[Type] | None, loc: Any, ip: Any, **fields: Any) -> None:
        OpView.__init__(self, build(ROWS[self.OPERATION_NAME], results, fields, loc, ip))

    if TYPE_CHECKING:
        # The fields are known only at run time.
        def __getattr__(self, name: str) -> Any: ...


def _load_dialect(name: str) -> None:
    """Makes the class of an op exist, even if its module was never imported."""
    if name not in _classes and name in ROWS:
        from ..dialects._builders import import_module_of

        import_module_of(name)
