"""Values, blocks, regions and insertion points. Each wraps a native handle, which raises once it is erased."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar, overload

from .. import _core
from .._errors import misuse
from ._context import ClassProperty, Context, Location, Scope
from ._types import Type

if TYPE_CHECKING:
    from ._operation import Operation, OperationBase
    from ._views import OpView

T = TypeVar("T")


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
            picked = self._read()[index]
            return Live(lambda: picked, self._wrap, self._context)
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


class Value(Handle):
    _raw: _core.Value

    def __new__(cls, value: "Value") -> Self:
        if not isinstance(value, cls):
            raise misuse(f"cannot cast {value!r} to {cls.__name__}")
        return value

    @classmethod
    def _of(cls, raw: _core.Value, context: Context) -> Any:
        made = object.__new__(OpResult if raw.definition()[0] else BlockArgument)
        made._raw, made.context = raw, context
        return made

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

    def maybe_downcast(self) -> Self:
        return self

    def __repr__(self) -> str:
        op, _, position = self._raw.definition()
        return f"Value({self.owner})" if op else f"Value(<block argument> of type '{self.type}' at index: {position})"


class OpResult(Value):
    @property
    def result_number(self) -> int:
        return self._raw.definition()[2]


class BlockArgument(Value):
    @property
    def arg_number(self) -> int:
        return self._raw.definition()[2]


class OpOperand:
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

    def _insert(self, position: int, types: Iterable[Type]) -> "Block":
        return Block._of(self._raw.insert_block(position, [Type(each)._raw for each in types]), self.context)


class BlockList(Live["Block"]):
    def __init__(self, region: Region) -> None:
        super().__init__(region._raw.blocks, Block._of, region.context)
        self._region = region

    def append(self, *args: Type, arg_locs: Sequence[Location] | None = None) -> "Block":
        return self._region._insert(len(self), args)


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
        return parent._insert(0, arg_types)

    def create_before(self, *args: Type, arg_locs: Sequence[Location] | None = None) -> "Block":
        return self.region._insert(self.region.blocks.index(self), args)

    def create_after(self, *args: Type, arg_locs: Sequence[Location] | None = None) -> "Block":
        return self.region._insert(self.region.blocks.index(self) + 1, args)

    @property
    def region(self) -> Region:
        return Region._of(self._raw.region(), self.context)

    @property
    def owner(self) -> "OpView":
        return self.region.owner

    @property
    def arguments(self) -> Live[BlockArgument]:
        return Live(self._raw.arguments, Value._of, self.context)

    def add_argument(self, type: Type, loc: Location | None = None) -> BlockArgument:
        return BlockArgument(Value._of(self._raw.add_argument(Type(type)._raw), self.context))

    @property
    def operations(self) -> "Live[OpView]":
        return OperationList(self)

    def append(self, operation: "OperationBase") -> None:
        operation._raw.put(self._raw, False)

    def __iter__(self) -> Iterator["OpView"]:
        return iter(self.operations)

    def __str__(self) -> str:
        return "".join(f"{op}\n" for op in self)


class InsertionPoint(Scope):
    """New ops go before an op, or to the end of a block."""

    current = ClassProperty(lambda cls: cls._innermost())

    def __init__(self, block: "Block | OperationBase") -> None:
        if not isinstance(getattr(block, "_raw", None), _core.Block | _core.Op):
            raise misuse(f"an insertion point is in a Block or before an op, not at {block!r}")
        self._anchor, self.context = block, block.context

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
