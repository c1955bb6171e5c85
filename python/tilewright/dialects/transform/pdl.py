"""The steps that use PDL patterns. They are built and printed, but do not run."""

from typing import Any

from ... import ir
from ...ir._fields import value_of
from .. import _builders
from .._ods_common import ValueLike
from . import _WithBody


class WithPDLPatternsOp(_WithBody):
    """Holds PDL patterns and the steps that use them."""

    OPERATION_NAME = "transform.with_pdl_patterns"

    def __init__(self, target: ValueLike | ir.Type, *, loc: Any = None, ip: Any = None) -> None:
        self._build([], loc, ip, root=None if isinstance(target, ir.Type) else target)
        self.regions[0].blocks.append(target if isinstance(target, ir.Type) else value_of(target).type)


__getattr__ = _builders.add_builders(globals(), PDLMatchOp="result_type target")
