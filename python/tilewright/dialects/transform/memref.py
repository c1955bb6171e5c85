"""The `transform.memref` steps, and the pattern sets of `memref`."""

from .. import _builders

__getattr__ = _builders.add_builders(
    globals(),
    MemRefAllocaToGlobalOp="get_global_type_or_alloca global_type_or_none alloca_or_none",
    MemRefMultiBufferOp="transformed_type_or_target target_or_factor factor_or_none",
)
