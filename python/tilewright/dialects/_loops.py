"""What the loops and the branches of `scf` and `affine` share."""

from collections.abc import Iterator, Sequence
from typing import Any

from .. import ir


class Loop(ir.OpView):
    @property
    def body(self) -> ir.Block:
        return self.regions[0].blocks[0]

    @property
    def induction_variable(self) -> ir.Value:
        return self.body.arguments[0]

    @property
    def inner_iter_args(self) -> Sequence[ir.Value]:
        return self.body.arguments[1:]

    def _entered(self, *with_carried: Any) -> Iterator[Any]:
        """One iteration of a Python loop, during which ops go to the body.

        It gives the index. If values are carried, it also gives those and `with_carried`, each alone if there is one.
        """
        lists = [tuple(self.inner_iter_args), *with_carried]
        with ir.InsertionPoint(self.body):
            if lists[0]:
                yield self.induction_variable, *(each[0] if len(each) == 1 else each for each in lists)
            else:
                yield self.induction_variable


class Branch(ir.OpView):
    def _add_blocks(self, has_else: bool) -> None:
        for region in self.regions[: 1 + has_else]:
            region.blocks.append()

    @property
    def then_block(self) -> ir.Block:
        return self.regions[0].blocks[0]

    @property
    def else_block(self) -> ir.Block | None:
        return next(iter(self.regions[1]), None)
