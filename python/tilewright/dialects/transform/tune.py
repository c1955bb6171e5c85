"""The `transform.tune` steps."""

from collections.abc import Sequence
from typing import Any

from ... import ir
from .. import _builders
from .._ods_common import ValueLike


class AlternativesOp(ir.OpView):
    """Holds blocks of steps, of which the tuner picks one. `selected_region` is a number or a parameter."""

    OPERATION_NAME = "transform.tune.alternatives"

    def __init__(
        self,
        results: Sequence[ir.Type],
        name: str | ir.StringAttr,
        num_alternatives: int,
        *,
        selected_region: int | ir.IntegerAttr | ValueLike | None = None,
        loc: Any = None,
        ip: Any = None,
    ) -> None:
        field = "selected_region_param" if isinstance(selected_region, ValueLike) else "selected_region_attr"
        self._build(results, loc, ip, name=name, num_alternatives=num_alternatives, **{field: selected_region})
        for region in self.regions:
            region.blocks.append()


alternatives = _builders.function_of(AlternativesOp)

__getattr__ = _builders.add_builders(globals())
knob = globals()["tune_knob"]
