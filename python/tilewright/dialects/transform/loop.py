"""The `transform.loop` and `transform.scf` steps, and the pattern sets of `scf`."""

from .. import _builders

__getattr__ = _builders.add_builders(
    globals(),
    LoopOutlineOp="function_type call_type",
    LoopPeelOp="main_loop_type remainder_loop_type",
    LoopPipelineOp="result_type",
)
