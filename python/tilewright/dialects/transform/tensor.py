"""The `transform.tensor` steps, and the pattern sets of `tensor`."""

from .. import _builders

__getattr__ = _builders.add_builders(
    globals(), MakeLoopIndependentOp="transformed_type_or_target target_or_num_loops num_loops_or_none"
)
