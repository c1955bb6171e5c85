"""`OpView`: an op with the names of its fields. A subclass sets `OPERATION_NAME`, and gets the rest from that row."""

import keyword
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self, TypeVar

from .. import _core
from .._errors import misuse
from ._attributes import Attribute, DenseI32ArrayAttr
from ._context import ROWS, Context
from ._fields import attribute_for, value_of, values_of
from ._inferred import infers_results
from ._interned import is_ours
from ._locations import Location
from ._operation import Operation, OperationBase, create
from ._structure import Block, InsertionPoint, Live, OpResultList, Value
from ._types import Type

# A field with one of these names gets a `_` after it.
_RESERVED = {*keyword.kwlist, "attributes", "context", "ip", "loc", "operands", "print", "regions", "results", "type"}

_classes: dict[str, type["OpView"]] = {}


def python_name(field: str) -> str:
    return f"{field}_" if field in _RESERVED else field


def _by_arity(items: Sequence[Any], sign: str) -> Any:
    return items if sign == "*" else items[0] if len(items) else None


def _operands(group: int, sign: str) -> property:
    return property(lambda op: _by_arity(Live(lambda: op._raw.operands(group), Value._of, op.context), sign))


def _results(group: int, sign: str) -> property:
    return property(lambda op: _by_arity(OpResultList(op, lambda: op._raw.results(group)), sign))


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
    for accessor, fields in [(_operands, row.operands), (_results, row.results)]:
        found |= {name: accessor(group, sign) for group, (name, sign) in enumerate(fields)}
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


def _listed(group: Any) -> list[Any]:
    return [] if group is None else list(group) if isinstance(group, Sequence) else [group]


def create_generic(
    name: str,
    opRegionSpec: tuple[int, bool] = (0, True),
    operandSegmentSpecObj: Sequence[int] | None = None,
    resultSegmentSpecObj: Sequence[int] | None = None,
    results: Sequence[Any] | None = None,
    operands: Sequence[Any] | None = None,
    attributes: Mapping[str, Attribute] | None = None,
    successors: Sequence[Block] | None = None,
    regions: int | None = None,
    loc: Location | None = None,
    ip: InsertionPoint | Literal[False] | None = None,
) -> Operation:
    """Creates an op as MLIR's generated classes do. An operand or a result may be a list, or `None` for none."""
    row, named = ROWS.get(name), dict(attributes or {})
    groups = [values_of(group) for group in operands or ()]
    types = [_listed(group) for group in results or ()]
    if row is None:
        for key, spec, given in [("operand", operandSegmentSpecObj, groups), ("result", resultSegmentSpecObj, types)]:
            if spec is not None:
                named[f"{key}SegmentSizes"] = DenseI32ArrayAttr.get([len(group) for group in given])
    if row is None or sum(sign != "1" for _, sign in row.operands) < 2:
        groups = [[value for group in groups for value in group]]
    least = opRegionSpec[0] if row is None else sum(sign == "1" for _, sign in row.regions)
    if regions is not None and regions < least:
        raise misuse(f"'{name}' op needs at least {least} regions, not {regions}")
    is_inferred = results is None and infers_results(name)
    flat = None if is_inferred else [each for group in types for each in group]
    return create(name, flat, groups, named, successors or (), least if regions is None else regions, loc, ip)


ViewClass = TypeVar("ViewClass", bound="type[OpView]")


def register_view(cls: "type[OpView]") -> None:
    """A user's class is not displaced by ours, which may be imported later."""
    if is_ours(_classes.get(cls.OPERATION_NAME, OpView)):
        _classes[cls.OPERATION_NAME] = cls


def register_operation(dialect_class: type | None = None, *, replace: bool = False) -> Callable[[ViewClass], ViewClass]:
    """A decorator for the class that ops of its `OPERATION_NAME` shall have."""

    def register(cls: ViewClass) -> ViewClass:
        _classes[cls.OPERATION_NAME] = cls
        return cls

    return register


class OpView(OperationBase):
    OPERATION_NAME: ClassVar[str]
    # What a generated class says about an op that the table lacks.
    _ODS_REGIONS: ClassVar[tuple[int, bool]] = (0, True)
    _ODS_OPERAND_SEGMENTS: ClassVar[Sequence[int] | None] = None
    _ODS_RESULT_SEGMENTS: ClassVar[Sequence[int] | None] = None

    def __init__(self, operation: Any = None, *arguments: Any, **keywords: Any) -> None:
        """Takes an op, or what `create_generic` takes."""
        if not isinstance(operation, OperationBase):
            operation = create_generic(operation or keywords.pop("name", ""), *arguments, **keywords)
        self._raw, self.context = operation._raw, operation.context

    @classmethod
    def build_generic(
        cls,
        results: Sequence[Any] | None = None,
        operands: Sequence[Any] | None = None,
        attributes: Mapping[str, Attribute] | None = None,
        successors: Sequence[Block] | None = None,
        regions: int | None = None,
        loc: Location | None = None,
        ip: InsertionPoint | Literal[False] | None = None,
    ) -> Operation:
        specs = cls._ODS_REGIONS, cls._ODS_OPERAND_SEGMENTS, cls._ODS_RESULT_SEGMENTS
        return create_generic(cls.OPERATION_NAME, *specs, results, operands, attributes, successors, regions, loc, ip)

    @classmethod
    def parse(cls, source: str, *, source_name: str = "", context: Context | None = None) -> Self:
        """The one op of `source`, which must be of this class."""
        op = Operation.parse(source, source_name=source_name, context=context).operation
        if op.name != cls.OPERATION_NAME:
            raise misuse(f"expected a '{cls.OPERATION_NAME}' op, but got '{op.name}'")
        made = object.__new__(cls)
        OpView.__init__(made, op)
        return made

    def __init_subclass__(cls) -> None:
        name = vars(cls).get("OPERATION_NAME")
        if name is None:
            return
        register_view(cls)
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
