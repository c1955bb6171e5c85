"""The `affine` dialect."""

from collections.abc import Iterator, Sequence
from typing import Any

from .. import ir
from .._errors import misuse
from ..ir._fields import values_of
from . import _builders
from ._loops import Branch, Loop


def _bound(given: Any, operands: Any) -> tuple[ir.AffineMap, list[ir.Value]]:
    """A number, a value, or a map with its operands."""
    if isinstance(given, ir.AffineMap):
        bound, values = given, values_of(operands)
    elif operands:
        raise misuse("only a bound that is an AffineMap takes operands")
    elif isinstance(given, int):
        bound, values = ir.AffineMap.get_constant(given), []
    else:
        bound, values = ir.AffineMap.get_identity(1), values_of(given)
    if len(values) != bound.n_inputs:
        raise misuse(f"the bound `{bound}` takes {bound.n_inputs} operands, not {len(values)}")
    return bound, values


class AffineForOp(Loop):
    """A loop with affine bounds. Its body is still to be ended with an `AffineYieldOp`."""

    OPERATION_NAME = "affine.for"

    def __init__(
        self,
        lower_bound: Any,
        upper_bound: Any,
        step: Any = None,
        iter_args: Any = None,
        *,
        lower_bound_operands: Any = None,
        upper_bound_operands: Any = None,
        loc: Any = None,
        ip: Any = None,
    ) -> None:
        first, last = (0, lower_bound) if upper_bound is None else (lower_bound, upper_bound)
        fields: dict[str, Any] = {"inits": values_of(iter_args), "step": 1 if step is None else step}
        fields["lowerBoundMap"], fields["lowerBoundOperands"] = _bound(first, lower_bound_operands)
        fields["upperBoundMap"], fields["upperBoundOperands"] = _bound(last, upper_bound_operands)
        types = [value.type for value in fields["inits"]]
        self._build(types, loc, ip, **fields)
        self.regions[0].blocks.append(ir.IndexType.get(), *types)


def for_(
    start: Any, stop: Any, step: Any = None, iter_args: Any = None, *, loc: Any = None, ip: Any = None
) -> Iterator[Any]:
    """`for i in for_(...)` builds the loop's body. With `iter_args` it gives the carried values too."""
    return AffineForOp(start, stop, step, iter_args, loc=loc, ip=ip)._entered()


class AffineIfOp(Branch):
    """Runs one of two blocks, by whether a point lies in a set."""

    OPERATION_NAME = "affine.if"

    def __init__(
        self,
        cond: ir.IntegerSet,
        results_: Sequence[ir.Type] | None = None,
        *,
        cond_operands: Any = None,
        has_else: bool = False,
        loc: Any = None,
        ip: Any = None,
    ) -> None:
        operands = values_of(cond_operands)
        if len(operands) != cond.n_inputs:
            raise misuse(f"the set `{cond}` takes {cond.n_inputs} operands, not {len(operands)}")
        self._build(results_ or [], loc, ip, condition=cond, operands=operands)
        self._add_blocks(has_else)


__getattr__ = _builders.add_builders(globals(), if_="results_ _gen_arg_0")
