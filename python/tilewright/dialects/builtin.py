"""The `builtin` dialect."""

from typing import Any

from .. import ir
from . import _builders


class ModuleOp(ir.OpView):
    """Holds functions, globals and other modules."""

    OPERATION_NAME = "builtin.module"

    def __init__(self, *, sym_name: Any = None, sym_visibility: Any = None, loc: Any = None, ip: Any = None) -> None:
        self._build([], loc, ip, sym_name=sym_name, sym_visibility=sym_visibility)
        self.regions[0].blocks.append()

    @property
    def body(self) -> ir.Block:
        return self.regions[0].blocks[0]


__getattr__ = _builders.add_builders(globals())
