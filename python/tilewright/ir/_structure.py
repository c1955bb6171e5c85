"""Values, blocks, regions and insertion points. Each wraps a native handle, which raises once it is erased."""

import copy
import itertools
import sys
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar, overload

from .. import _core
from .._errors import misuse
from ._context import ClassProperty, Context, Scope
from ._interned import caster_registry
from ._locations import Location
from ._types import Type

if TYPE_CHECKING:
    from ._operation import Operation, OperationBase
    from ._views import OpView

T = TypeVar("T")

_casters, register_value_caster = caster_registry()


def view(raw: _core.Op, context: Context) -> "OpView":
    from ._views import OpView

    return OpView._of(raw, context)


class Handle:
    _raw: Any
    context: Context

    @classmethod
    def _of(cls, raw: Any, context: Context) -> Self:
        made = object.__new__(cls)
        made._raw, made.context = raw, context
        return made

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Handle) and self._raw == other._raw

    def __hash__(self) -> int:
        return hash(self._raw)

    def dump(self) -> None:
        print(self, file=sys.stderr)


class Live(Sequence[T], Generic[T]):
    """A list that follows the IR."""

    def __init__(self, read: Callable[[], Sequence[Any]], wrap: Callable[[Any, Context], T], context: Context) -> None:
        self._read, self._wrap, self._context = read, wrap, context

    def __len__(self) -> int:
        return len(self._read())

    @overload
    def __getitem__(self, index: int) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> "Live[T]": ...
    def __getitem__(self, index: int | slice) -> "T | Live[T]":
        if isinstance(index, slice):
            picked, part = self._read()[index], copy.copy(self)
            part._read = lambda: picked
            return part
        return self._wrap(self._read()[index], self._context)

    def __iter__(self) -> Iterator[T]:
        return (self._wrap(raw, self._context) for raw in self._read())

    def __reversed__(self) -> Iterator[T]:
        return reversed(list(self))

    def index(self, value: Any, start: int = 0, stop: int = sys.maxsize) -> int:
        return list(self).index(value, start, stop)

    def __add__(self, others: Iterable[T]) -> list[T]:
        return [*self, *others]

    def __radd__(self, others: Iterable[T]) -> list[T]:
        return [*others, *self]

    def __repr__(self) -> str:
        return repr(list(self))

    @property
    def types(self: "Live[Any]") -> list[Type]:
        return [value.type for value in self]


class BlockArgumentList(Live["BlockArgument"]): ...


class OpResultList(Live["OpResult"]):
    def __init__(self, op: "OperationBase", read: Callable[[], Sequence[_core.Value]]) -> None:
        super().__init__(read, Value._of, op.context)
        self._op = op

    @property
    def owner(self) -> "OpView":
        return self._op.opview


class AsmState:
    """How values are named: as the op around them is printed now."""

    def __init__(self, value: Any = None, use_local_scope: bool = False, *, op: Any = None) -> None:
        self._use_local_scope = use_local_scope


class Value(Handle):
    _raw: _core.Value

    def __init__(self, value: "Value") -> None:
        if not type(self).isinstance(value):
            raise misuse(f"cannot cast {value!r} to {type(self).__name__}")
        self._raw, self.context = value._raw, value.context

    def __class_getitem__(cls, of: object) -> type[Self]:
        """For annotations such as `Value[IntegerType]`."""
        return cls

    @classmethod
    def isinstance(cls, other_value: object) -> bool:
        if not isinstance(other_value, Value):
            return False
        if not issubclass(cls, OpResult | BlockArgument):
            return True
        return issubclass(cls, OpResult) == (other_value._raw.definition()[0] is not None)

    @classmethod
    def _of(cls, raw: _core.Value, context: Context) -> Any:
        made = object.__new__(OpResult if raw.definition()[0] else BlockArgument)
        made._raw, made.context = raw, context
        caster = _casters.get(made.type.typeid) if _casters else None
        return caster(made) if caster else made

    def get_name(
        self, use_local_scope: bool | AsmState = False, use_name_loc_as_prefix: bool = False, *, state: Any = None
    ) -> str:
        """What the printed program calls it, such as `%arg0`."""
        return self._raw.name(use_name_loc_as_prefix)

    @property
    def location(self) -> Location:
        if self._raw.definition()[0]:
            return self.owner.location  # type: ignore[no-any-return]
        given = self._raw.location()
        return Location(given, self.context) if given else self.owner.owner.location

    @property
    def type(self) -> Type:
        return Type._of(self._raw.type())

    def set_type(self, type: Type) -> None:
        self._raw.set_type(Type(type)._raw)

    @property
    def owner(self) -> Any:
        op, block, _ = self._raw.definition()
        return view(op, self.context) if op else Block._of(block, self.context)

    @property
    def uses(self) -> Iterator["OpOperand"]:
        return (OpOperand(view(op, self.context), number) for op, number in self._raw.uses())

    def replace_all_uses_with(self, new_value: "Value") -> None:
        self.replace_all_uses_except(new_value, [])

    def replace_all_uses_except(self, with_: "Value", exceptions: "OperationBase | Sequence[OperationBase]") -> None:
        spared = exceptions if isinstance(exceptions, Sequence) else [exceptions]
        for use in list(self.uses):
            if use.owner not in spared:
                use.owner._raw.set_operand(use.operand_number, Value(with_)._raw)

    def maybe_downcast(self) -> Any:
        return Value._of(self._raw, self.context)

    def __repr__(self) -> str:
        op, _, position = self._raw.definition()
        definition = self.owner if op else f"<block argument> of type '{self.type}' at index: {position}"
        return f"{type(self).__name__}({definition})"


class OpResult(Value):
    @property
    def result_number(self) -> int:
        return self._raw.definition()[2]


class BlockArgument(Value):
    @property
    def arg_number(self) -> int:
        return self._raw.definition()[2]

    def set_location(self, loc: Location) -> None:
        self._raw.set_location(loc._raw)


class OpOperand:
    owner: "OpView"
    operand_number: int

    def __init__(self, owner: "OpView", operand_number: int) -> None:
        self.owner, self.operand_number = owner, operand_number


class Region(Handle):
    _raw: _core.Region

    @property
    def owner(self) -> "OpView":
        return view(self._raw.owner(), self.context)

    @property
    def blocks(self) -> "BlockList":
        return BlockList(self)

    def __iter__(self) -> Iterator["Block"]:
        return iter(self.blocks)

    def _insert(self, position: int, types: Iterable[Type], locations: Sequence[Location] | None) -> "Block":
        raw_types = [Type(each)._raw for each in types]
        if locations is not None and len(locations) != len(raw_types):
            raise misuse(f"expected {len(raw_types)} locations, not {len(locations)}")
        block = self._raw.insert_block(position, raw_types)
        for argument, location in zip(block.arguments(), locations or itertools.repeat(Location.current), strict=False):
            if location:
                argument.set_location(location._raw)
        return Block._of(block, self.context)


class BlockList(Live["Block"]):
    def __init__(self, region: Region) -> None:
        super().__init__(region._raw.blocks, Block._of, region.context)
        self._region = region

    def append(self, *args: Type, arg_locs: Sequence[Location] | None = None) -> "Block":
        return self._region._insert(len(self), args, arg_locs)


class OperationList(Live["OpView"]):
    """Its two ends take no time to find, however long the block is."""

    def __init__(self, block: "Block") -> None:
        super().__init__(block._raw.ops, view, block.context)
        self._block = block._raw

    def __getitem__(self, index: Any) -> Any:
        end = self._block.ends()[index] if isinstance(index, int) and index in (0, -1) else None
        return view(end, self._context) if end else super().__getitem__(index)


class Block(Handle):
    _raw: _core.Block

    @staticmethod
    def create_at_start(
        parent: Region, arg_types: Iterable[Type] = (), arg_locs: Sequence[Location] | None = None
    ) -> "Block":
        return parent._insert(0, arg_types, arg_locs)

    def create_before(self, *args: Type, arg_locs: Sequence[Location] | None = None) -> "Block":
        return self.region._insert(self.region.blocks.index(self), args, arg_locs)

    def create_after(self, *args: Type, arg_locs: Sequence[Location] | None = None) -> "Block":
        return self.region._insert(self.region.blocks.index(self) + 1, args, arg_locs)

    @property
    def region(self) -> Region:
        return Region._of(self._raw.region(), self.context)

    @property
    def owner(self) -> "OpView":
        return self.region.owner

    @property
    def arguments(self) -> BlockArgumentList:
        return BlockArgumentList(self._raw.arguments, Value._of, self.context)

    def add_argument(self, type: Type, loc: Location | None = None) -> BlockArgument:
        raw = self._raw.add_argument(Type(type)._raw)
        if loc:
            raw.set_location(loc._raw)
        return Value._of(raw, self.context)  # type: ignore[no-any-return]

    def erase_argument(self, index: int) -> None:
        self._raw.erase_argument(index)

    def append_to(self, region: Region) -> None:
        self._raw.move_to(region._raw)

    def _targets(self) -> list[_core.Block]:
        last = self._raw.ends()[1]
        return last.successors() if last else []

    @property
    def successors(self) -> "Live[Block]":
        return Live(self._targets, Block._of, self.context)

    @property
    def predecessors(self) -> "Live[Block]":
        """One entry for each branch to it. As in MLIR, the latest comes first."""

        def sources() -> list[_core.Block]:
            return [b._raw for b in reversed(self.region.blocks) for target in b._targets() if target == self._raw]

        return Live(sources, Block._of, self.context)

    @property
    def operations(self) -> "Live[OpView]":
        return OperationList(self)

    def append(self, operation: "OperationBase") -> None:
        operation._raw.put(self._raw, False)

    def __iter__(self) -> Iterator["OpView"]:
        return iter(self.operations)

    def __str__(self) -> str:
        arguments = ", ".join(f"{each._raw.name()}: {each.type}" for each in self.arguments)
        label = f"^bb{self.region.blocks.index(self)}{f'({arguments})' if arguments else ''}:\n"
        return label + "".join(f"{textwrap.indent(str(op), '  ')}\n" for op in self)


class InsertionPoint(Scope):
    """New ops go before an op, or to the end of a block."""

    current = ClassProperty(lambda cls: cls._required())

    @classmethod
    def _required(cls) -> Self:
        if (found := cls._innermost()) is None:
            raise ValueError("there is no current InsertionPoint")
        return found

    def __init__(self, block: Any = None, *, beforeOperation: "OperationBase | None" = None) -> None:
        """Takes a block or an op."""
        block = beforeOperation if block is None else block
        if not isinstance(getattr(block, "_raw", None), _core.Block | _core.Op):
            raise misuse(f"an insertion point is in a Block or before an op, not at {block!r}")
        self._anchor: Block | OperationBase = block
        self.context = block.context

    @staticmethod
    def at_block_begin(block: Block) -> "InsertionPoint":
        first = block._raw.ends()[0]
        return InsertionPoint(view(first, block.context) if first else block)

    @staticmethod
    def at_block_terminator(block: Block) -> "InsertionPoint":
        last = block._raw.ends()[1]
        if not last or not last.is_terminator():
            raise ValueError("the block has no terminator")
        return InsertionPoint(view(last, block.context))

    @staticmethod
    def after(operation: "OperationBase") -> "InsertionPoint":
        following = operation._raw.next()
        return InsertionPoint(view(following, operation.context) if following else operation.operation.block)

    @property
    def block(self) -> Block:
        return self._anchor if isinstance(self._anchor, Block) else self._anchor.operation.block

    @property
    def ref_operation(self) -> "Operation | None":
        return None if isinstance(self._anchor, Block) else self._anchor.operation

    def insert(self, operation: "OperationBase") -> None:
        if operation.attached:
            raise ValueError("the op is already in a block")
        operation._raw.put(self._anchor._raw, False)
