"""The `scf` dialect."""

from collections.abc import Iterator, Sequence
from typing import Any

from .. import ir
from ..ir._fields import values_of
from . import _builders, arith


class ForOp(ir.OpView):
    """A counted loop. Its body is still to be ended with a `YieldOp`."""

    OPERATION_NAME = "scf.for"

    def __init__(
        self, lower_bound: Any, upper_bound: Any, step: Any, iter_args: Any = None, *, loc: Any = None, ip: Any = None
    ) -> None:
        carried = values_of(iter_args)
        types = [value.type for value in carried]
        self._build(types, loc, ip, lowerBound=lower_bound, upperBound=upper_bound, step=step, initArgs=carried)
        self.regions[0].blocks.append(self.operands[0].type, *types)

    @property
    def body(self) -> ir.Block:
        return self.regions[0].blocks[0]

    @property
    def induction_variable(self) -> ir.Value:
        return self.body.arguments[0]

    @property
    def inner_iter_args(self) -> Sequence[ir.Value]:
        return self.body.arguments[1:]


class IfOp(ir.OpView):
    """Runs one of two blocks."""

    OPERATION_NAME = "scf.if"

    def __init__(
        self,
        cond: Any,
        results_: Sequence[ir.Type] | None = None,
        *,
        has_else: bool = False,
        loc: Any = None,
        ip: Any = None,
    ) -> None:
        self._build(results_ or [], loc, ip, condition=cond)
        for region in self.regions[: 1 + has_else]:
            region.blocks.append()

    @property
    def then_block(self) -> ir.Block:
        return self.regions[0].blocks[0]

    @property
    def else_block(self) -> ir.Block | None:
        return next(iter(self.regions[1]), None)


def for_(
    start: Any, stop: Any = None, step: Any = None, iter_args: Any = None, *, loc: Any = None, ip: Any = None
) -> Iterator[Any]:
    """`for i in for_(...)` builds the loop's body. With `iter_args` it gives the carried values and the results too."""
    bounds = (*((0, start) if stop is None else (start, stop)), 1 if step is None else step)
    first, last, stride = (
        arith.ConstantOp.create_index(bound, loc=loc, ip=ip) if isinstance(bound, int) else bound for bound in bounds
    )
    loop = ForOp(first, last, stride, iter_args, loc=loc, ip=ip)
    carried, results = tuple(loop.inner_iter_args), loop.results
    with ir.InsertionPoint(loop.body):
        if not carried:
            yield loop.induction_variable
        else:
            yield (loop.induction_variable, *((carried, results) if len(carried) > 1 else (carried[0], results[0])))


__getattr__ = _builders.add_builders(globals())
