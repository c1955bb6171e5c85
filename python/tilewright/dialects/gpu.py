"""The part of the `gpu` dialect that kernels are launched and written with."""

from collections.abc import Sequence
from typing import Any

from .. import ir
from ..extras.meta import region_op
from ..ir._context import ROWS
from ..ir._views import build
from . import _builders, arith

# The positions of the block and the thread, then the sizes of the grid and the block, in x, y and z.
_LAUNCH_INDICES = 12


class AddressSpace(_builders.LowerCase):
    """Who shares a buffer."""

    Global = 1
    Workgroup = 2
    Private = 3


class Dimension(_builders.Case):
    """An axis of a grid or a block."""

    x = 0
    y = 1
    z = 2


class ShuffleMode(_builders.LowerCase):
    """Which lane a shuffle reads."""

    XOR = 0
    DOWN = 1
    UP = 2
    IDX = 3


class LaunchOp(ir.OpView):
    """Runs its body on a grid of blocks of threads. Each size is three numbers or index values."""

    OPERATION_NAME = "gpu.launch"

    def __init__(
        self,
        grid_size: Sequence[Any],
        block_size: Sequence[Any],
        async_dependencies: Sequence[Any] | None = None,
        dynamic_shared_memory_size: Any = None,
        *,
        loc: Any = None,
        ip: Any = None,
    ) -> None:
        fields = {"asyncDependencies": async_dependencies, "dynamicSharedMemorySize": dynamic_shared_memory_size}
        for level, sizes in [("grid", grid_size), ("block", block_size)]:
            for axis, size in zip("XYZ", sizes, strict=True):
                is_number = isinstance(size, int)
                fields[f"{level}Size{axis}"] = (
                    arith.ConstantOp.create_index(size, loc=loc, ip=ip) if is_number else size
                )
        self._build([ir.Type.parse("!gpu.async.token")] if async_dependencies else [], loc, ip, **fields)
        self.regions[0].blocks.append(*[ir.IndexType.get()] * _LAUNCH_INDICES)


launch = region_op(LaunchOp, lambda _: build(ROWS["gpu.terminator"], [], {}, None, None))

__getattr__ = _builders.add_builders(globals())
