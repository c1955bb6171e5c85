"""The pattern sets of `vector`."""

from .. import _builders


class VectorContractLowering(_builders.LowerCase):
    """What a contraction becomes."""

    Dot = 0
    LLVMIntr = 1
    OuterProduct = 2
    ParallelArith = 3


class VectorMultiReductionLowering(_builders.LowerCase):
    """Which dimensions of a reduction go last."""

    InnerParallel = 0
    InnerReduction = 1


class VectorTransferSplit(_builders.Case):
    """How a transfer that may be out of bounds is split."""

    None_ = 0
    VectorTransfer = 1
    LinalgCopy = 2
    ForceInBounds = 3

    def __str__(self) -> str:
        return ("none", "vector-transfer", "linalg-copy", "force-in-bounds")[self]


class VectorTransposeLowering(_builders.Case):
    """What a transpose becomes."""

    EltWise = 0
    LLVMIntr = 1
    Shuffle1D = 2
    Shuffle16x16 = 3

    def __str__(self) -> str:
        return self.name.lower().replace("shuffle", "shuffle_")


__getattr__ = _builders.add_builders(globals())
