"""One kernel for every size."""

import numpy as np
import pytest
import tilewright
from conftest import ROOT, matmul

RANDOM = np.random.default_rng(0)
OPEN = matmul("?", "?", "?")
SIZES = [(0, 5, 3), (1, 1, 1), (4, 0, 9), (3, 70, 0), (1, 200, 130), (131, 67, 300)]

ASSERTED = """
func.func @main(%queries: tensor<?xf32>, %keys: tensor<?xf32>) -> index {
  %c0 = arith.constant 0 : index
  %m = tensor.dim %queries, %c0 : tensor<?xf32>
  %n = tensor.dim %keys, %c0 : tensor<?xf32>
  %m64 = arith.index_cast %m : index to i64
  %n64 = arith.index_cast %n : index to i64
  %same = arith.cmpi eq, %m64, %n64 : i64
  cf.assert %same, "mismatched size for broadcast"
  return %m : index
}"""


def assert_multiplies(kernel):
    for m, n, k in SIZES:
        a, b = RANDOM.random((m, k), "f4"), RANDOM.random((k, n), "f4")
        np.testing.assert_allclose(kernel(a, b), a @ b, rtol=1e-5, strict=True)


@pytest.mark.parametrize("likely", [(), [(1, None)], [(2, 3), (3, 2)], [(), (None, 5000)]])
def test_a_hint_changes_no_result(likely):
    assert_multiplies(tilewright.compile(OPEN, likely=likely))


def test_a_hint_changes_the_schedule():
    scripts = [tilewright.tune(OPEN, budget=0, likely=likely) for likely in [(), [(1, 64), (64, 64)]]]
    assert scripts[0] != scripts[1]


def test_the_tutorials_schedule_takes_open_sizes():
    assert_multiplies(tilewright.compile(OPEN, ROOT / "examples/schedules/matmul_1024.mlir"))


def test_an_importers_assertion_names_both_arguments():
    kernel = tilewright.compile(ASSERTED)
    assert kernel(np.zeros(3, "f4"), np.zeros(3, "f4")) == 3
    with pytest.raises(
        tilewright.Error, match=r"input 2 is 4.*which is 3.*input 2 is `keys`, and input 1 is `queries`"
    ):
        kernel(np.zeros(3, "f4"), np.zeros(4, "f4"))
