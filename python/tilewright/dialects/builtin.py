"""The `builtin` dialect."""

from collections.abc import Mapping
from typing import Any

from .. import ir
from ..extras.meta import region_op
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


def _module_op(*, attrs: Mapping[str, ir.Attribute] | None = None, **keywords: Any) -> ModuleOp:
    """A decorator for a function that builds the module's contents."""
    op = ModuleOp(**keywords)
    for name, value in (attrs or {}).items():
        op.attributes[name] = value
    return op


module = region_op(_module_op)

__getattr__ = _builders.add_builders(globals())
