"""Times what the Python package adds: a call on 8x8 arrays beside `numpy.matmul`, and schedules built in Python beside
the same ones read from examples/schedules. It needs the package installed from a release build."""

import runpy
import statistics
import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np
import tilewright

ROOT = Path(__file__).parents[1]
ROUNDS = 15


def race(contenders: dict[str, Callable[[], object]], calls: int) -> dict[str, list[float]]:
    """Seconds per call in each round. The contenders take turns, so that all see the same machine."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(ROUNDS):
        for name, call in contenders.items():
            times[name].append(timeit.timeit(call, number=calls) / calls)
    return times


def small_calls() -> None:
    kernel = tilewright.compile((ROOT / "bench/kernels/matmul_64.mlir").read_text().replace("64", "8"))
    a, b, c = np.random.default_rng(0).random((3, 8, 8), np.float32)
    np.testing.assert_allclose(kernel(a, b), a @ b, rtol=1e-5)
    contenders = {
        "numpy.matmul(a, b)": lambda: np.matmul(a, b),
        "kernel(a, b)": lambda: kernel(a, b),
        "kernel(a, b, out=c)": lambda: kernel(a, b, out=c),
        "numpy.einsum": lambda: np.einsum("ij,jk->ik", a, b),
        "tilewright.einsum": lambda: tilewright.einsum("ij,jk->ik", a, b),
    }
    for name, times in race(contenders, 5000).items():
        print(f"{name:22} {min(times) * 1e6:6.2f} µs")


def schedules() -> None:
    examples = runpy.run_path(str(ROOT / "examples/python/schedules.py"))
    for name, steps in examples["SCHEDULES"].items():
        program = ROOT / f"bench/kernels/{name}.mlir"
        built = tilewright.compile(program, examples["script"](steps))
        read = tilewright.compile(program, ROOT / f"examples/schedules/{name}.mlir")
        compare(name, built, read)


def compare(name: str, built: tilewright.Kernel, read: tilewright.Kernel) -> None:
    inputs = [np.random.default_rng(0).random(parameter.shape, np.float32) for parameter in built.parameters]
    times = race({"built": lambda: built(*inputs), "read": lambda: read(*inputs)}, 3)
    ratio = statistics.median(a / b for a, b in zip(times["built"], times["read"], strict=True))
    print(f"{name:22} {min(times['built']) * 1e3:6.2f} ms, {ratio:.2f} of the file's time")


if __name__ == "__main__":
    small_calls()
    schedules()
