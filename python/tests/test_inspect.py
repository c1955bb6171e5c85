"""`check` and `explain`."""

import inspect

import numpy as np
import pytest
import tilewright
from conftest import matmul, script
from tilewright import ir
from tilewright.dialects import func, linalg
from tilewright.dialects.transform import structured

PROGRAM = matmul(5, 6, 7)


def test_a_sound_schedule_passes():
    inputs = [np.ones((7, 5), "f4").T, np.ones((7, 6), "f4")]
    assert tilewright.check(PROGRAM) and tilewright.check(PROGRAM, inputs=inputs).passed
    with pytest.raises(tilewright.Error, match="input 1"):
        tilewright.check(PROGRAM, inputs=inputs[::-1])


def test_the_python_line_of_a_wrong_step_is_named():
    with script() as (module, root):
        tile = structured.TileUsingForOp(structured.MatchOp.match_op_names(root, "linalg.matmul"), sizes=[2])
        ones = [ir.FloatAttr.get_f32(1.0)] * 3
        line = inspect.currentframe().f_lineno + 1
        structured.PadOp(tile.tiled_linalg_op, pad_to_multiple_of=[4], padding_values=ones, padding_dimensions=[2])
    with pytest.raises(tilewright.Error):
        tilewright.check(PROGRAM, module)
    verdict = tilewright.check(PROGRAM, module, unchecked=True)
    assert not verdict and f"test_inspect.py:{line}:" in str(verdict)


def test_explain_points_at_the_python_line_and_is_satisfied_by_a_schedule():
    module, matrix = ir.Module.create(), ir.Type.parse("tensor<16x16xf32>")
    with ir.InsertionPoint(module.body):
        line = inspect.currentframe().f_lineno + 1
        func.func(matrix, matrix, name="main")(lambda a, c: linalg.matmul(a, a, outs=[c]))
    plain, automatic = tilewright.explain(module, "none"), tilewright.explain(module)
    assert (plain.findings[0].kind, plain.findings[0].place.split(":")[:2]) == ("scalar op", [__file__, str(line)])
    assert plain.outline in str(plain) and "scalar op" not in [finding.kind for finding in automatic.findings]
    assert "<svg" in automatic.html([np.ones((16, 16), "f4")] * 2)
