"""A maximum or minimum of vectors orders the two zeros and passes a NaN on, whichever operand has it."""

import itertools
import platform

import numpy as np
import pytest
import tilewright

# AVX-512 has an instruction of its own, so an older CPU is named too.
CPUS = [None, "x86-64-v2"] if platform.machine() == "x86_64" else [None]
# In order, after the NaNs.
SPECIAL = [np.nan, -np.nan, -np.inf, -2.0, -0.0, 0.0, 2.0, np.inf]
PROGRAM = """
func.func @main(%a: tensor<64xT>, %b: tensor<64xT>) -> (tensor<64xT>, tensor<64xT>) {
  %high = arith.maximumf %a, %b : tensor<64xT>
  %low = arith.minimumf %a, %b : tensor<64xT>
  return %high, %low : tensor<64xT>, tensor<64xT>
}
"""


@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize(("element", "dtype"), [("f32", np.float32), ("f64", np.float64)])
def test_all_pairs_of_special_values(cpu, element, dtype):
    values = np.array(SPECIAL, dtype)
    first, second = np.array(list(itertools.product(range(len(values)), repeat=2))).T
    kernel = tilewright.compile(PROGRAM.replace("T", element), cpu=cpu)
    high, low = kernel(values[first], values[second])

    has_nan = np.isnan(values[first]) | np.isnan(values[second])
    for found, place in [(high, np.maximum(first, second)), (low, np.minimum(first, second))]:
        assert (np.isnan(found) == has_nan).all()
        assert found[~has_nan].tobytes() == values[place][~has_nan].tobytes()
