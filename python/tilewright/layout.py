"""Tenstorrent's tiled and sharded layouts: their bytes and their costs, as `tilewright layout` gives them."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from . import _arrays, _core
from ._arrays import Array
from ._errors import misuse
from ._request import is_path
from .ir import Module, Type
from .ir._attributes import element_for

__all__ = ["Chip", "Finding", "Home", "Layout", "Location", "Loss", "Report", "check"]

Chip: TypeAlias = Literal["wormhole", "blackhole"]
# A core's row and column, a bank of DRAM, or `None` for the host's buffer.
Home: TypeAlias = tuple[int, int] | int | None


@dataclass(frozen=True)
class Location:
    """Where one element lies. `byte` counts within its core or bank, and `offset` within what `pack` gives."""

    shard: tuple[int, ...]
    home: Home
    byte: int
    bit: int
    exponent_byte: int | None
    offset: int


@dataclass(frozen=True)
class Loss:
    """What packing did: how many values there are, and how many changed, became zero, or are no longer finite."""

    values: int
    changed: int
    flushed: int
    overflowed: int
    max_error: float
    rms_error: float


@dataclass(frozen=True)
class Finding:
    """An illegal layout, or a wasteful one. It prints as a diagnostic."""

    is_error: bool
    line: int
    message: str
    help: str | None
    text: str

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Report:
    """How many types have a layout, how many errors and warnings they have, and the first thousand of those."""

    types: int
    errors: int
    warnings: int
    findings: list[Finding]


def _naturals(numbers: Sequence[int], what: str) -> list[int]:
    if not all(0 <= number < 1 << 63 for number in numbers):
        raise misuse(f"{what} {tuple(numbers)} is out of range")
    return list(numbers)


def _typed(value: Any) -> tuple[Array, _core.Type]:
    array = _arrays.as_numpy(value, "the array")
    element = element_for(array.dtype, signless=False)
    return array if _arrays.is_dense(array, element) else _arrays.dense_copy(array, element, "the array"), element._raw


def _bytes(packed: Any) -> Array:
    array = np.frombuffer(packed, "u1") if isinstance(packed, bytes) else _arrays.as_numpy(packed, "the packed data")
    if array.dtype != "u1":
        raise misuse(f"the packed data must be bytes, but holds {_arrays.dtype_name(array.dtype)}")
    return array.ravel()


class Layout:
    """A shape with the place of each of its elements. It prints as `layout show` does.

    `type` is a tensor type with a `#tt.metal_layout`, `#ttcore.metal_layout` or `#ttnn.ttnn_layout`, or a sharded memref.
    """

    def __init__(self, type: str | Type, chip: Chip = "wormhole") -> None:
        self._adopt(_core.Layout(str(type), chip))

    def _adopt(self, raw: _core.Layout) -> None:
        self._raw = raw
        shapes, self.bytes, self.bytes_per_core, self.padding_waste, self.fits_in_l1 = raw.facts()
        self.shape, self.grid, self.shard_shape = (tuple(sizes) for sizes in shapes)

    @staticmethod
    def tiled(shape: Sequence[int], dtype: str, tile: tuple[int, int] = (32, 32), padding: float = 0.0) -> "Layout":
        """The host buffer of `ttnn`: each matrix padded to whole tiles of `dtype`, such as `bf16` or `bfp_bf8`."""
        layout = Layout.__new__(Layout)
        layout._adopt(_core.Layout.tiled(_naturals(shape, "the shape"), dtype, _naturals(tile, "the tile"), padding))
        return layout

    def pack(self, array: Any) -> Array:
        """The shards end to end, in row-major order of the grid, as an array of `uint8`."""
        memory, dtype = self._raw.pack(_typed(array))
        return np.ndarray(self.bytes, dtype, memory)

    def unpack(self, packed: Any) -> Array:
        """The inverse of `pack`. Block floats and bf16 become `float32`, which holds them exactly."""
        memory, dtype = self._raw.unpack(_bytes(packed))
        return np.ndarray(self.shape, dtype, memory)

    def loss(self, array: Any, packed: Any) -> Loss | None:
        """How `packed` differs from `array`, or `None` if the layout holds every value of the array's type."""
        found = self._raw.loss(_typed(array), _bytes(packed))
        return None if found is None else Loss(*found)

    def locate(self, index: Sequence[int]) -> Location:
        shard, *others = self._raw.locate(_naturals(index, "the index"))
        return Location(tuple(shard), *others)

    def elements_at(self, home: Home, byte: int) -> list[tuple[int, ...]]:
        """The indices of the elements that a byte has a part in. Padding has none, and an exponent a whole block's."""
        return [tuple(index) for index in self._raw.elements_at(home, *_naturals([byte], "the byte"))]

    def svg(self) -> str:
        """A picture of the grid."""
        return self._raw.svg()

    def __str__(self) -> str:
        return str(self._raw)


def check(program: str | os.PathLike[str] | Module, chip: Chip = "wormhole") -> Report:
    """Looks for illegal shards, inconsistent memrefs and padding blow-ups. The ops may be of any dialect."""
    text, path = ("", program) if is_path(program) else (str(program), None)
    types, errors, warnings, findings = _core.check_layouts(text, path, chip)
    return Report(types, errors, warnings, [Finding(*finding) for finding in findings])
