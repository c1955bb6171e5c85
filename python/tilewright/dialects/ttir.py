"""The `ttir` dialect of Tenstorrent's compiler."""

from dataclasses import dataclass
from typing import Any, Literal

from .. import _core, ir
from ..ir._fields import value_of
from . import _builders
from ._ods_common import ValueLike


class MetalLayoutAttr(ir.Attribute, kind="tt.metal_layout"):
    """A `#tt.metal_layout` or `#ttcore.metal_layout`."""

    @property
    def grid(self) -> list[int] | None:
        """The shape of the grid. `ttcore` leaves that to the tensor's type."""
        return _core.metal_layout(str(self))[0]

    @property
    def memory_space(self) -> str:
        return _core.metal_layout(str(self))[1]


ir.Attribute._CLASSES["ttcore.metal_layout"] = MetalLayoutAttr


@dataclass(frozen=True)
class CompoundComponents:
    """What an op changes: the map that collapses dimensions, the grid, the stored type, and the memory space."""

    is_layout_change: bool
    is_grid_change: bool
    is_format_change: bool
    is_memory_space_change: bool


@dataclass(frozen=True)
class Effect:
    """What an op does to the whole of a memref."""

    kind: Literal["read", "write"]
    value: ir.Value


@dataclass(frozen=True)
class Access:
    """What bufferization is told about an operand. `aliases` are the results that share its buffer."""

    reads: bool
    writes: bool
    aliases: list[ir.Value]
    buffer_type: ir.Type


class ToLayoutOp(ir.OpView):
    """Stores its input in the data type, tiles, shards and memory space of its output.

    On tensors it has one result, of the output's type. `layout` is the device's side of a transfer to or from the host.
    A `PassManager` canonicalizes, lowers and bufferizes it.
    """

    OPERATION_NAME = "ttir.to_layout"
    ATTRIBUTE_NAMES = ("layout",)
    input: ir.Value
    output: ir.Value
    layout: MetalLayoutAttr | None

    def __init__(self, *given: Any, **named: Any) -> None:
        """Takes `(input, output, layout=None)`. As for the other builders, a list of result types may come first."""
        if given and isinstance(given[0], list | tuple):
            named["results"], given = given[0], given[1:]
        self._start(*given, **named)

    def _start(
        self,
        input: ValueLike,
        output: ValueLike,
        layout: Any = None,
        *,
        results: Any = None,
        loc: Any = None,
        ip: Any = None,
    ) -> None:
        if results is None:
            results = [each for each in [value_of(output).type] if isinstance(each, ir.RankedTensorType)]
        self._build(results, loc, ip, input=input, output=output, layout=layout)

    def _transfer(self) -> _core.Transfer:
        self.verify()
        return _core.Transfer(self.input.type._raw, self.output.type._raw)

    def _layout_at(self, position: int) -> MetalLayoutAttr | None:
        text = self._transfer().layouts()[position]
        return None if text is None else MetalLayoutAttr.parse(text)

    def _set_operand(self, position: int, value: ValueLike) -> None:
        old, self.operands[position] = self.operands[position], value_of(value)
        try:
            self.verify()
        except ir.MLIRError:
            self.operands[position] = old
            raise

    def set_input(self, value: ValueLike) -> None:
        """If the op would not verify, this raises and leaves it as it was."""
        self._set_operand(0, value)

    def set_output(self, value: ValueLike) -> None:
        self._set_operand(1, value)

    def set_layout(self, layout: ir.Attribute) -> None:
        self.layout = MetalLayoutAttr(layout)

    def remove_layout(self) -> MetalLayoutAttr | None:
        old, self.layout = self.layout, None
        return old

    @property
    def dps_inits(self) -> list[ir.Value]:
        """The operands that it updates in destination-passing style."""
        return [self.output]

    @property
    def input_layout(self) -> MetalLayoutAttr | None:
        """The input's encoding, or for a plain tensor the host's layout."""
        return self._layout_at(0)

    @property
    def output_layout(self) -> MetalLayoutAttr | None:
        return self._layout_at(1)

    def compound_components(self) -> CompoundComponents:
        return CompoundComponents(*self._transfer().components())

    def is_compound(self) -> bool:
        """Whether it takes more than one step. A change of grid and memory space is one."""
        return self._transfer().is_compound()

    def fold(self) -> ir.Value | None:
        """The value that can stand for its result: the input, if both have one type."""
        return self.input if self._transfer().folds() else None

    def effects(self) -> list[Effect]:
        """There are none on tensors."""
        return [Effect("read", self.input), Effect("write", self.output)] if self._transfer().has_effects() else []

    def accesses(self) -> list[Access]:
        """How the input and the output bufferize."""
        return [
            Access(reads, writes, list(self.results) if is_aliased else [], ir.Type.parse(buffer))
            for reads, writes, is_aliased, buffer in self._transfer().accesses()
        ]


def to_layout(*arguments: Any, **keywords: Any) -> Any:
    return _builders.result_or_op(ToLayoutOp(*arguments, **keywords))


__getattr__ = _builders.add_builders(globals())
