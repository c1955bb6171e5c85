"""Times each kernel as a shared library beside the same kernel in the JIT. It needs the Python package installed."""

import ctypes
import statistics
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

import numpy as np
import tilewright
from python_calls import ROOT, race

TURN_SECONDS = 0.02


def ratio(program: Path, folder: Path) -> float:
    """The library's time over the JIT's, with both scheduled for the default number of threads."""
    path = folder / f"{program.stem}.so"
    command = [sys.executable, "-m", "tilewright", "build", program, "--emit", "shared", "--name", "kernel", "-o", path]
    subprocess.run(list(map(str, command)), check=True)
    built, kernel = ctypes.CDLL(str(path)).kernel, tilewright.compile(program)
    inputs = [np.random.default_rng(0).random(parameter.shape, np.float32) for parameter in kernel.parameters]
    expected, out = kernel(*inputs), kernel(*inputs)
    out.fill(0)
    pointers = [ctypes.c_void_p(array.ctypes.data) for array in [*inputs, out]]
    assert built(*pointers) == 0
    np.testing.assert_allclose(out, expected, rtol=1e-3, atol=1e-3)
    calls = max(1, int(TURN_SECONDS / timeit.timeit(lambda: built(*pointers), number=1)))
    times = race({"library": lambda: built(*pointers), "jit": lambda: kernel(*inputs, out=out)}, calls)
    return statistics.median(a / b for a, b in zip(times["library"], times["jit"], strict=True))


if __name__ == "__main__":
    ratios = []
    with tempfile.TemporaryDirectory() as folder:
        for program in sorted((ROOT / "bench/kernels").glob("*.mlir")):
            ratios.append(ratio(program, Path(folder)))
            print(f"{program.stem:18} {ratios[-1]:.2f}")
    print(f"{'geometric mean':18} {statistics.geometric_mean(ratios):.2f}")
