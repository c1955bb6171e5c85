"""The `scf` dialect."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from .. import ir
from ..ir._fields import values_of
from . import _builders, arith
from ._loops import Branch, Loop
from ._ods_common import MixedInt, split_mixed


class ForOp(Loop):
    """A counted loop. Its body is still to be ended with a `YieldOp`."""

    OPERATION_NAME = "scf.for"

    def __init__(
        self, lower_bound: Any, upper_bound: Any, step: Any, iter_args: Any = None, *, loc: Any = None, ip: Any = None
    ) -> None:
        carried = values_of(iter_args)
        types = [value.type for value in carried]
        self._build(types, loc, ip, lowerBound=lower_bound, upperBound=upper_bound, step=step, initArgs=carried)
        self.regions[0].blocks.append(self.operands[0].type, *types)


class IfOp(Branch):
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
        self._add_blocks(has_else)


class InParallelOp(ir.OpView):
    """Ends the body of a `ForallOp`. Its `block` holds the updates of the shared outputs."""

    OPERATION_NAME = "scf.forall.in_parallel"

    def __init__(self, loc: Any = None, ip: Any = None) -> None:
        self._build([], loc, ip)
        self.regions[0].blocks.append()

    @property
    def block(self) -> ir.Block:
        return self.regions[0].blocks[0]


class ForallOp(ir.OpView):
    """A parallel loop nest. Each bound and step is a number or an index value."""

    OPERATION_NAME = "scf.forall"

    def __init__(
        self,
        lower_bounds: Sequence[MixedInt],
        upper_bounds: Sequence[MixedInt],
        steps: Sequence[MixedInt],
        shared_outs: Any = None,
        *,
        mapping: Any = None,
        loc: Any = None,
        ip: Any = None,
    ) -> None:
        fields: dict[str, Any] = {"outputs": values_of(shared_outs), "mapping": mapping}
        for name, entries in [("LowerBound", lower_bounds), ("UpperBound", upper_bounds), ("Step", steps)]:
            fields[f"static{name}"], fields[f"dynamic{name}"] = split_mixed(entries)
        types = [value.type for value in fields["outputs"]]
        self._build(types, loc, ip, **fields)
        self.regions[0].blocks.append(*[ir.IndexType.get()] * self.rank, *types)

    @property
    def body(self) -> ir.Block:
        return self.regions[0].blocks[0]

    @property
    def rank(self) -> int:
        return len(self.staticLowerBound)

    @property
    def induction_variables(self) -> Sequence[ir.Value]:
        return self.body.arguments[: self.rank]

    @property
    def inner_iter_args(self) -> Sequence[ir.Value]:
        return self.body.arguments[self.rank :]

    def terminator(self) -> InParallelOp:
        """The body's last op, which is built if it is not there yet."""
        last = next(reversed(self.body.operations), None)
        return last if isinstance(last, InParallelOp) else InParallelOp(ip=ir.InsertionPoint(self.body))


class IndexSwitchOp(ir.OpView):
    """Runs the block of one case. The builders get the op, and for a case also its position and its number."""

    OPERATION_NAME = "scf.index_switch"

    def __init__(
        self,
        results: Sequence[ir.Type],
        arg: Any,
        cases: Sequence[int],
        case_body_builder: Callable[["IndexSwitchOp", int, int], object] | None = None,
        default_body_builder: Callable[["IndexSwitchOp"], object] | None = None,
        loc: Any = None,
        ip: Any = None,
    ) -> None:
        self._build(results, loc, ip, arg=arg, cases=list(cases), num_caseRegions=len(cases))
        for region in self.regions:
            region.blocks.append()
        if default_body_builder:
            with ir.InsertionPoint(self.default_block):
                default_body_builder(self)
        for position, number in enumerate(cases):
            if case_body_builder:
                with ir.InsertionPoint(self.case_block(position)):
                    case_body_builder(self, position, number)

    @property
    def default_region(self) -> ir.Region:
        return self.regions[0]

    @property
    def default_block(self) -> ir.Block:
        return self.default_region.blocks[0]

    @property
    def case_regions(self) -> Sequence[ir.Region]:
        return self.regions[1:]

    @property
    def case_blocks(self) -> list[ir.Block]:
        return [region.blocks[0] for region in self.case_regions]

    def case_region(self, i: int) -> ir.Region:
        return self.case_regions[i]

    def case_block(self, i: int) -> ir.Block:
        return self.case_regions[i].blocks[0]


index_switch = _builders.function_of(IndexSwitchOp)
constant = arith.constant


def for_(
    start: Any, stop: Any = None, step: Any = None, iter_args: Any = None, *, loc: Any = None, ip: Any = None
) -> Iterator[Any]:
    """`for i in for_(...)` builds the loop's body. With `iter_args` it gives the carried values and the results too."""
    bounds = (*((0, start) if stop is None else (start, stop)), 1 if step is None else step)
    first, last, stride = (
        arith.ConstantOp.create_index(bound, loc=loc, ip=ip) if isinstance(bound, int) else bound for bound in bounds
    )
    loop = ForOp(first, last, stride, iter_args, loc=loc, ip=ip)
    return loop._entered(loop.results)


__getattr__ = _builders.add_builders(globals(), ExecuteRegionOp="result", execute_region="result")
