"""The one type of the `pdl` dialect that schedules use."""

from ..ir._types import Singleton


class OperationType(Singleton, kind="pdl.operation"):
    """An older name for a handle to any ops."""


op_t = OperationType.get
