"""Ops and modules."""

import enum
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Literal

from .. import _core
from .._errors import misuse
from ._attributes import Attribute, NamedAttribute, native
from ._context import ROWS, Context, current_context
from ._inferred import INFERRED
from ._locations import Location, default_location
from ._structure import AsmState, Block, Handle, InsertionPoint, Live, OpResult, OpResultList, Region, Value, view
from ._types import Type

if TYPE_CHECKING:
    from ._views import OpView

_SEGMENTS = "operandSegmentSizes"


class WalkOrder(enum.Enum):
    PRE_ORDER = 0
    POST_ORDER = 1


class WalkResult(enum.Enum):
    ADVANCE = 0
    INTERRUPT = 1
    SKIP = 2


class OpOperandList(Live[Value]):
    def __init__(self, op: "OperationBase") -> None:
        super().__init__(op._raw.operands, Value._of, op.context)
        self._op = op._raw

    def __setitem__(self, index: int, value: Value) -> None:
        self._op.set_operand(range(len(self))[index], Value(value)._raw)


class OpSuccessors(Live[Block]):
    def __init__(self, op: "OperationBase") -> None:
        super().__init__(op._raw.successors, Block._of, op.context)
        self._op = op._raw

    def __setitem__(self, index: int, block: Block) -> None:
        self._op.set_successor(range(len(self))[index], block._raw)


class OpAttributeMap:
    """An op's attributes, by name or by number."""

    def __init__(self, op: _core.Op) -> None:
        self._op = op

    def __getitem__(self, key: str | int) -> Any:
        return dict(self.items())[key] if isinstance(key, str) else NamedAttribute(*self.items()[key])

    def __setitem__(self, name: str, value: Attribute) -> None:
        self._op.set_attribute(name, native(value))

    def __delitem__(self, name: str) -> None:
        if name not in self:
            raise KeyError(name)
        self._op.set_attribute(name, None)

    def __contains__(self, name: str) -> bool:
        return name in self.keys()

    def __len__(self) -> int:
        return len(self.keys())

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())

    def get(self, key: str, default: Any = None) -> Any:
        return dict(self.items()).get(key, default)

    def keys(self) -> list[str]:
        return [name for name, _ in self._op.attributes()]

    def values(self) -> list[Attribute]:
        return [value for _, value in self.items()]

    def items(self) -> list[tuple[str, Attribute]]:
        return [(name, Attribute._of(raw)) for name, raw in self._op.attributes()]


class OperationBase(Handle):
    """What an `Operation` and its `OpView` share. The two are equal."""

    _raw: _core.Op

    @property
    def operation(self) -> "Operation":
        return Operation._of(self._raw, self.context)

    @property
    def opview(self) -> "OpView":
        return view(self._raw, self.context)

    @property
    def name(self) -> Any:
        return self._raw.name()

    @property
    def operands(self) -> OpOperandList:
        return OpOperandList(self)

    @property
    def results(self) -> OpResultList:
        return OpResultList(self, self._raw.results)

    @property
    def result(self) -> OpResult:
        if len(results := self.results) != 1:
            raise misuse(f"'{self._raw.name()}' op has {len(results)} results, where one is needed")
        return results[0]

    @property
    def regions(self) -> Live[Region]:
        return Live(self._raw.regions, Region._of, self.context)

    @property
    def successors(self) -> OpSuccessors:
        return OpSuccessors(self)

    @property
    def attributes(self) -> OpAttributeMap:
        return OpAttributeMap(self._raw)

    @property
    def parent(self) -> "Operation | None":
        raw = self._raw.parent()
        return raw and Operation._of(raw, self.context)

    @property
    def block(self) -> Block:
        raw = self._raw.block()
        if raw is None:
            raise misuse("the op is in no block")
        return Block._of(raw, self.context)

    @property
    def attached(self) -> bool:
        return self._raw.block() is not None

    @property
    def location(self) -> Location:
        written, place = self._raw.location()
        if written:
            return Location(written, self.context)
        return Location.file(*place, self.context) if place else Location.unknown(self.context)

    def write_bytecode(self, file: IO[bytes], desired_version: int | None = None) -> None:
        """Writes the op, and all that it holds, to a binary file. It may use no value from outside."""
        if desired_version is not None and desired_version < 0:
            raise misuse(f"the bytecode has no version {desired_version}")
        file.write(self.operation._raw.bytecode(desired_version))

    def verify(self) -> bool:
        """Gives `True`, or raises `MLIRError`."""
        with self.context._sharing_errors():
            self._raw.verify()
        return True

    def get_asm(
        self,
        binary: bool = False,
        large_elements_limit: int | None = None,
        large_resource_limit: int | None = None,
        enable_debug_info: bool = False,
        pretty_debug_info: bool = False,
        print_generic_op_form: bool = False,
        use_local_scope: bool = False,
        use_name_loc_as_prefix: bool = False,
        assume_verified: bool = False,
        skip_regions: bool = False,
    ) -> Any:
        """The op's text. One that does not verify is in the generic form."""
        text = self._raw.print(
            print_generic_op_form,
            use_local_scope,
            enable_debug_info,
            use_name_loc_as_prefix,
            skip_regions,
            large_elements_limit,
        )
        text = text.removesuffix("\n") if self.attached or use_local_scope else text
        return text.encode() if binary else text

    def print(
        self,
        large_elements_limit: int | AsmState | None = None,
        large_resource_limit: Any = None,
        enable_debug_info: bool = False,
        pretty_debug_info: bool = False,
        print_generic_op_form: bool = False,
        use_local_scope: bool = False,
        use_name_loc_as_prefix: bool = False,
        assume_verified: bool = False,
        file: IO[Any] | None = None,
        binary: bool = False,
        skip_regions: bool = False,
        *,
        state: AsmState | None = None,
    ) -> None:
        """Writes what `get_asm` gives. Its other form is `print(state, file, binary)`."""
        if isinstance(large_elements_limit, AsmState):
            return self.print(
                state=large_elements_limit, file=file or large_resource_limit, binary=binary or enable_debug_info
            )
        text = self.get_asm(
            binary,
            large_elements_limit,
            enable_debug_info=enable_debug_info,
            print_generic_op_form=print_generic_op_form,
            use_local_scope=state._use_local_scope if state else use_local_scope,
            use_name_loc_as_prefix=use_name_loc_as_prefix,
            skip_regions=skip_regions,
        )
        (file or sys.stdout).write(text)

    def __str__(self) -> str:
        return str(self.get_asm())

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {'(erased)' if self._raw.is_erased() else self._raw.name()}>"

    def walk(
        self, callback: Callable[["Operation"], WalkResult | None], walk_order: WalkOrder = WalkOrder.POST_ORDER
    ) -> None:
        """Visits this op and all within it. The callback may erase ops, which are then left out."""
        pending = [(self._raw, False)]
        while pending:
            raw, is_opened = pending.pop()
            if raw.is_erased():
                continue
            if is_opened or walk_order == WalkOrder.PRE_ORDER:
                outcome = callback(Operation._of(raw, self.context))
                if outcome == WalkResult.INTERRUPT:
                    return
                if is_opened or outcome == WalkResult.SKIP or raw.is_erased():
                    continue
            else:
                pending.append((raw, True))
            pending += [(child, False) for child in reversed(raw.children())]

    def erase(self) -> None:
        self._raw.erase()

    def clone(self, ip: InsertionPoint | Literal[False] | None = None) -> "OpView":
        point = InsertionPoint._innermost() if ip is None else ip
        return view(self._raw.put(point._anchor._raw if point else None, True), self.context)

    def detach_from_parent(self) -> "OpView":
        return view(self._raw.put(None, False), self.context)

    def is_before_in_block(self, other: "OperationBase") -> bool:
        return self._raw.is_before(other._raw)

    def replace_uses_of_with(self, of: Value, with_: Value) -> None:
        for position, operand in enumerate(self._raw.operands()):
            if operand == of._raw:
                self.operands[position] = with_

    def move_before(self, other: "OperationBase") -> None:
        self._raw.put(other._raw, False)

    def move_after(self, other: "OperationBase") -> None:
        self._raw.put(InsertionPoint.after(other)._anchor._raw, False)


@dataclass
class _Draft:
    """What the native `create` reads."""

    name: str
    allow_unregistered: bool
    operands: list[list[_core.Value]]
    results: list[_core.Type] | None
    attributes: list[tuple[str, _core.Attribute]]
    regions: int
    successors: list[_core.Block]
    place: _core.Op | _core.Block | None
    position: int
    location: _core.Attribute | None


def create(
    name: str,
    results: Iterable[Type] | None,
    groups: Sequence[Sequence[Value]],
    attributes: Mapping[str, Attribute],
    successors: Iterable[Block],
    regions: int,
    loc: Location | None,
    ip: InsertionPoint | Literal[False] | None,
) -> "Operation":
    """Creates an op from one list of operands for each field of its row. Without `results`, they are inferred."""
    if not isinstance(loc, Location | None) or not (ip is False or isinstance(ip, InsertionPoint | None)):
        raise misuse(f"`loc` must be a Location and `ip` an InsertionPoint, not {loc!r} and {ip!r}")
    point, loc = InsertionPoint._innermost() if ip is None else ip, loc or default_location()
    anchor: Any = point or next((Value(value) for group in groups for value in group), loc)
    context = current_context(anchor.context if anchor else None)
    if results is None and name in INFERRED and groups[0]:
        results = INFERRED[name](Value(groups[0][0]).type, attributes)
    draft = _Draft(
        name,
        context.allow_unregistered_dialects,
        [[Value(value)._raw for value in group] for group in groups],
        None if results is None else [Type(result)._raw for result in results],
        [(key, native(value)) for key, value in attributes.items()],
        regions,
        [block._raw for block in successors],
        point._anchor._raw if point else None,
        context._position_of_caller(),
        loc._raw if loc else None,
    )
    return Operation._of(context._store.create(draft), context)


class Operation(OperationBase):
    @staticmethod
    def create(
        name: str,
        results: Iterable[Type] | None = None,
        operands: Iterable[Value] | None = None,
        attributes: Mapping[str, Attribute] | None = None,
        successors: Iterable[Block] | None = None,
        regions: int = 0,
        loc: Location | None = None,
        ip: InsertionPoint | Literal[False] | None = None,
        infer_type: bool = False,
    ) -> "OpView":
        named, values = dict(attributes or {}), list(operands or ())
        groups = [values]
        if name in ROWS and _SEGMENTS in named:
            sizes = list(named.pop(_SEGMENTS))  # type: ignore[call-overload]
            if sum(sizes) != len(values) or min(sizes, default=0) < 0:
                raise misuse(f"the segment sizes {sizes} do not add up to the {len(values)} operands")
            groups = [values[sum(sizes[:at]) :][:size] for at, size in enumerate(sizes)]
        types = None if infer_type else results or ()
        return create(name, types, groups, named, successors or (), regions, loc, ip).opview

    @staticmethod
    def parse(source: str | bytes, *, source_name: str = "", context: Context | None = None) -> "OpView":
        """The one op of `source`, in no block."""
        module = Module._parse(source_name or "-", source, context)
        is_wrapped = module.operation._raw.is_implicit()
        return module.body.operations[0].detach_from_parent() if is_wrapped else module.operation.opview


class Module:
    """A `builtin.module` that is in no block."""

    operation: Operation
    context: Context

    def __init__(self, operation: Operation) -> None:
        self.operation, self.context = operation, operation.context

    @staticmethod
    def create(loc: Location | None = None) -> "Module":
        operation = create("builtin.module", (), [], {}, (), 1, loc, False)
        operation.regions[0].blocks.append()
        return Module(operation)

    @staticmethod
    def _in_new_context(store: _core.Store, raw: _core.Op) -> "Module":
        context = Context()
        context._store = store
        return Module(Operation._of(raw, context))

    @staticmethod
    def _parse(name: str, text: str | bytes, context: Context | None) -> "Module":
        context = current_context(context)
        with context._sharing_errors():
            raw = context._store.parse(name, text, context.allow_unregistered_dialects)
        return Module(Operation._of(raw, context))

    @staticmethod
    def parse(asm: str | bytes, context: Context | None = None) -> "Module":
        return Module._parse("-", asm, context)

    @staticmethod
    def parseFile(path: str | os.PathLike[str], context: Context | None = None) -> "Module":
        return Module._parse(os.fspath(path), Path(path).read_bytes(), context)

    @property
    def body(self) -> Block:
        return self.operation.regions[0].blocks[0]

    def dump(self) -> None:
        self.operation.dump()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Module) and self.operation == other.operation

    def __hash__(self) -> int:
        return hash(self.operation)

    def __str__(self) -> str:
        return str(self.operation)
