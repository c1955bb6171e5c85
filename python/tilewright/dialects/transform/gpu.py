"""The `transform.gpu` steps, and the pattern sets of `gpu`."""

from .. import _builders

__getattr__ = _builders.add_builders(
    globals(),
    MapForallToBlocks="result_type_or_target target_or_none",
    MapNestedForallToThreads="result_type_or_target target_or_none",
)
