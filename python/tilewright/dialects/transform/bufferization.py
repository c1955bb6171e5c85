"""The `transform.bufferization` steps."""

from .. import _builders


class LayoutMapOption(_builders.Case):
    """The layout of the memrefs at a function's boundary."""

    InferLayoutMap = 0
    IdentityLayoutMap = 1
    FullyDynamicLayoutMap = 2


__getattr__ = _builders.add_builders(
    globals(),
    EmptyTensorToAllocTensorOp="transformed_type_or_target target_or_none",
    OneShotBufferizeOp="transformed_type_or_target target_or_none",
)
