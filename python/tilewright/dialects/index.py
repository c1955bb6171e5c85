"""The `index` dialect."""

from . import _builders


class IndexCmpPredicate(_builders.LowerCase):
    """A comparison of indices."""

    EQ = 0
    NE = 1
    SLT = 2
    SLE = 3
    SGT = 4
    SGE = 5
    ULT = 6
    ULE = 7
    UGT = 8
    UGE = 9


__getattr__ = _builders.add_builders(globals())
