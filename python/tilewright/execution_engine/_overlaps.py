"""Calls whose memrefs overlap.

A kernel counts on distinct buffers. So such a call goes through a function that takes each stretch of shared memory
once, as bytes, and makes the memrefs as views of that.
"""

import contextlib
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from .. import ir
from .._arrays import Array
from .._kernel import Kernel, overlap
from ..dialects import arith, func, memref
from ..dialects._ods_common import split_mixed
from ..ir._types import DYNAMIC
from ..runtime import array_at

_MEMREFS = ir.MemRefType | ir.UnrankedMemRefType


class _View(NamedTuple):
    """Where a memref lies in a stretch. All but `shift`, which is in bytes, count elements."""

    stretch: int
    shift: int
    length: int
    offset: int
    sizes: tuple[int, ...]
    strides: tuple[int, ...]


def _bounds(array: Array, of: ir.Type) -> tuple[int, int]:
    """The addresses of a memref's memory. With a fixed offset, that starts so far before the first element."""
    reaches = [(size - 1) * stride for size, stride in zip(array.shape, array.strides, strict=True)]
    first, last = (array.ctypes.data + sum(side(reach, 0) for reach in reaches) for side in (min, max))
    offset = of.get_strides_and_offset()[1] if isinstance(of, ir.MemRefType) else DYNAMIC
    return first if offset == DYNAMIC else array.ctypes.data - offset * array.itemsize, last + array.itemsize


def _index(value: int) -> ir.Value:
    return arith.constant(ir.IndexType.get(), value)


def _build_view(stretch: ir.Value, view: _View, of: Any) -> ir.Value:
    ranked = of if of.has_rank else ir.MemRefType.get([DYNAMIC] * len(view.sizes), of.element_type)
    strides, offset = ranked.get_strides_and_offset()
    flat = memref.view(ir.MemRefType.get([view.length], of.element_type), stretch, _index(view.shift), [])
    wanted = [([offset], [view.offset]), (ranked.shape, view.sizes), (strides, view.strides)]
    mixed = [[_index(n) if fixed == DYNAMIC else fixed for fixed, n in zip(*pair, strict=True)] for pair in wanted]
    static, dynamic = zip(*map(split_mixed, mixed), strict=True)
    made = memref.reinterpret_cast(ranked, flat, *dynamic, *static)
    return made if of.has_rank else memref.cast(of, made)


@dataclass
class Shared:
    kernel: Kernel
    # By the position of the parameter.
    views: dict[int, _View]
    # The other arguments, then the stretches.
    arguments: list[Array]

    @property
    def key(self) -> Any:
        return self.kernel.name, tuple(self.views.items())

    @contextlib.contextmanager
    def entry_in(self, module: ir.OpView) -> Iterator[str]:
        """Adds the function for a while, and gives its name."""
        parameters, table = self.kernel.parameters, ir.SymbolTable(module)
        kept = [of for at, of in enumerate(parameters) if at not in self.views]
        stretches = [ir.MemRefType.get([DYNAMIC], ir.IntegerType.get(8))] * (len(self.arguments) - len(kept))
        with module.context:
            function = func.FuncOp("overlapping", (kept + stretches, self.kernel.results), ip=False)
        with ir.InsertionPoint(function.add_entry_block()):
            others, memory = iter(function.arguments), function.arguments[len(kept) :]
            passed = [
                _build_view(memory[self.views[at].stretch], self.views[at], of) if at in self.views else next(others)
                for at, of in enumerate(parameters)
            ]
            func.ReturnOp(func.CallOp(self.kernel.results, self.kernel.name, passed))
        try:
            yield table.insert(function).value
        finally:
            function.erase()


def find(kernel: Kernel, arguments: list[Array]) -> Shared | None:
    """`None` unless a memref that the kernel writes overlaps another."""
    memrefs = [at for at, of in enumerate(kernel.parameters) if isinstance(of, _MEMREFS) and arguments[at].size]
    pairs = [pair for pair in itertools.combinations(memrefs, 2) if any(kernel._updated[at] for at in pair)]
    if not any(overlap(arguments[first], arguments[second]) for first, second in pairs):
        return None
    spans: list[list[int]] = []
    views = {}
    for (start, end), at in sorted((_bounds(arguments[at], kernel.parameters[at]), at) for at in memrefs):
        array = arguments[at]
        if not spans or start >= spans[-1][1]:
            spans.append([start, end])
        spans[-1][1] = max(spans[-1][1], end)
        length, offset = (end - start) // array.itemsize, (array.ctypes.data - start) // array.itemsize
        strides = tuple(stride // array.itemsize for stride in array.strides)
        views[at] = _View(len(spans) - 1, start - spans[-1][0], length, offset, array.shape, strides)
    stretches = [array_at(start, "i1", [end - start], [1]) for start, end in spans]
    return Shared(kernel, views, [each for at, each in enumerate(arguments) if at not in views] + stretches)
