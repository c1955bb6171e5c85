"""The scripts of examples/schedules, built in Python. Run this file to print one: `python schedules.py matmul_1024`."""

import sys
from collections.abc import Callable

from tilewright.dialects import transform
from tilewright.dialects.transform import structured
from tilewright.ir import Context, F32Type, FloatAttr, InsertionPoint, Module, OpView, UnitAttr, Value

ANY_OP = transform.AnyOpType.get()
POINTWISE = ["linalg.fill", "linalg.broadcast", "linalg.elementwise"]
match = structured.MatchOp.match_op_names


def pad_right_operand(matmul: Value | OpView, multiple_of: list[int] | None = None) -> structured.PadOp:
    """A pad that may not fold is a copy."""
    return structured.PadOp(
        matmul,
        pad_to_multiple_of=multiple_of,
        padding_values=[FloatAttr.get(F32Type.get(), 0.0)] * 3,
        padding_dimensions=[1],
        nofold_flags=[0, 1, 0],
        copy_back_op="none",
    )


def matmul_1024(root: Value) -> None:
    panel = structured.FuseOp(match(root, "linalg.matmul"), tile_sizes=[0, 64], use_forall=True)
    tile = structured.FuseOp(panel.transformed, tile_sizes=[6])
    fill = match(tile.loops[0], "linalg.fill")
    padded = pad_right_operand(tile.transformed)
    structured.HoistPadOp(padded.pad, num_loops=1)
    step = structured.TileUsingForOp(padded.padded, sizes=[0, 0, 1])
    structured.VectorizeOp(step.tiled_linalg_op, [6, 64, 1])
    structured.VectorizeOp(fill, [6, 64])


def matmul_odd(root: Value) -> None:
    panel = structured.FuseOp(match(root, "linalg.matmul"), tile_sizes=[0, 64], use_forall=True)
    tile = structured.FuseOp(panel.transformed, tile_sizes=[6])
    fill = match(tile.loops[0], "linalg.fill")
    padded = pad_right_operand(tile.transformed, multiple_of=[64]).padded
    structured.HoistPadOp(transform.GetProducerOfOperand(padded, 1), num_loops=1)
    step = structured.TileUsingForOp(padded, sizes=[0, 0, 1])
    structured.VectorizeOp(step.tiled_linalg_op, [6, 64, 1])
    structured.VectorizeOp(fill, [6, 64])


def matmul_bias_relu(root: Value) -> None:
    _, relu = transform.SplitHandleOp([ANY_OP] * 2, match(root, "linalg.elementwise")).results
    panel = structured.FuseOp(relu, tile_sizes=[0, 64], use_forall=True)
    (rows,) = structured.FuseOp(panel.transformed, tile_sizes=[6, 0]).loops
    padded = pad_right_operand(match(rows, "linalg.matmul"))
    structured.HoistPadOp(padded.pad, num_loops=1)
    step = structured.TileUsingForOp(padded.padded, sizes=[0, 0, 4])
    structured.VectorizeOp(step.tiled_linalg_op, [6, 64, 4])
    structured.VectorizeOp(match(rows, POINTWISE), [6, 64])


def conv2d_bias_relu(root: Value) -> None:
    _, relu = transform.SplitHandleOp([ANY_OP] * 2, match(root, "linalg.elementwise")).results
    row = structured.FuseOp(relu, tile_sizes=[0, 1, 0, 0], use_forall=True)
    (pixels,) = structured.FuseOp(row.transformed, tile_sizes=[0, 0, 6, 0]).loops
    structured.VectorizeOp(match(pixels, POINTWISE), [1, 1, 6, 64])
    step = structured.TileUsingForOp(match(pixels, "linalg.conv_2d_nhwc_hwcf"), sizes=[0, 0, 0, 0, 1, 1, 1])
    structured.GeneralizeOp(step.tiled_linalg_op)
    with InsertionPoint(transform.ApplyPatternsOp(step.loops[2]).patterns):
        structured.ApplyFoldUnitExtentDimsViaSlicesPatternsOp()
    structured.VectorizeOp(match(step.loops[2], "linalg.generic"), [6, 64])


SCHEDULES = {steps.__name__: steps for steps in (matmul_1024, matmul_odd, matmul_bias_relu, conv2d_bias_relu)}


def script(steps: Callable[[Value], None]) -> Module:
    """A module whose `@__transform_main` has the steps that `steps` builds."""
    with Context():
        module = Module.create()
        module.operation.attributes["transform.with_named_sequence"] = UnitAttr.get()
        with InsertionPoint(module.body):
            readonly = [{"transform.readonly": UnitAttr.get()}]
            main = transform.NamedSequenceOp("__transform_main", [ANY_OP], [], arg_attrs=readonly)
        with InsertionPoint(main.body):
            steps(main.bodyTarget)
            transform.YieldOp()
    return module


if __name__ == "__main__":
    print(script(SCHEDULES[sys.argv[1]]))
