#!/usr/bin/env python3
"""Races matrix products of many shapes against NumPy, in f32 and f64.

Each result is checked first. The two then take turns, and the fastest call of each counts. A
ratio is NumPy's time over tilewright's, so above 1 tilewright is ahead.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from contenders import ROUND_SECONDS, confine

NUMPY = """
import sys, time, numpy as np
a, b = (np.load(path) for path in sys.argv[1:3])
a, b = (x.T if flag == "T" else x for x, flag in zip((a, b), sys.argv[3]))
out, best, end = a @ b, float("inf"), time.perf_counter() + float(sys.argv[4])
for call in range(10**9):
    start = time.perf_counter()
    np.matmul(a, b, out=out)
    best = min(best, time.perf_counter() - start)
    if call >= 4 and start > end:
        break
print(best * 1e3)
"""


@dataclass(frozen=True)
class Shape:
    m: int
    n: int
    k: int
    layout: str = "NN"  # A "T" says that this operand is stored transposed.

    def operands(self) -> list[tuple[int, int]]:
        plain = [(self.m, self.k), (self.k, self.n)]
        return [(x[1], x[0]) if flag == "T" else x for x, flag in zip(plain, self.layout)]

    def program(self, element: str) -> str:
        a, b, c = (f"tensor<{rows}x{columns}x{element}>" for rows, columns in [*self.operands(), (self.m, self.n)])
        indices = [x[::-1] if flag == "T" else x for x, flag in zip(["mk", "kn", "mn"], self.layout + "N")]
        maps = ", ".join(f"affine_map<(m, n, k) -> ({', '.join(index)})>" for index in indices)
        return f"""
func.func @main(%a: {a}, %b: {b}) -> {c} {{
  %zero = arith.constant 0.0 : {element}
  %empty = tensor.empty() : {c}
  %zeros = linalg.fill ins(%zero : {element}) outs(%empty : {c}) -> {c}
  %c = linalg.matmul indexing_maps = [{maps}] ins(%a, %b : {a}, {b}) outs(%zeros : {c}) -> {c}
  return %c : {c}
}}"""


SHAPES = [
    *(Shape(size, size, size) for size in (1, 2, 7, 16, 31, 64, 97, 128, 251, 384, 509, 1024, 2048)),
    Shape(1, 1, 2048),
    Shape(1, 2048, 2048),
    Shape(2048, 1, 2048),
    Shape(2048, 2048, 1),
    Shape(3, 1021, 2039),
    Shape(8, 2048, 1024),
    Shape(48, 2048, 2048),
    Shape(2048, 3, 1021),
    Shape(2048, 8, 1024),
    Shape(2048, 37, 512),
    Shape(2039, 2039, 13),
    Shape(32, 32, 2048),
    Shape(127, 1543, 389),
    Shape(512, 512, 512, "NT"),
    Shape(512, 512, 512, "TN"),
    Shape(769, 521, 1031, "TT"),
    Shape(1, 2048, 1024, "NT"),
    Shape(16, 1024, 1024, "NT"),
    Shape(2048, 1, 1024, "TN"),
    Shape(61, 67, 71, "TN"),
]
DTYPES = {"f32": "float32", "f64": "float64"}


def output_of(command: list[str]) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def race(shape: Shape, element: str, options: argparse.Namespace, folder: Path) -> tuple[float, float]:
    """The fastest call of NumPy and of tilewright, in milliseconds."""
    import numpy as np  # Only after `confine` has set the thread count.

    generator = np.random.default_rng(0)
    arrays = [generator.standard_normal(size).astype(DTYPES[element]) for size in shape.operands()]
    paths = [str(folder / name) for name in ("a.npy", "b.npy", "c.npy", "matmul.mlir")]
    for path, array in zip(paths, arrays):
        np.save(path, array)
    Path(paths[3]).write_text(shape.program(element))
    ours = [options.tilewright, "bench", paths[3], "--json", "--threads", str(options.threads)]
    ours += ["--input", paths[0], "--input", paths[1]]
    theirs = [sys.executable, "-c", NUMPY, *paths[:2], shape.layout, str(ROUND_SECONDS)]

    first = json.loads(output_of([*ours, "--output", paths[2]]))["min_ms"]
    a, b = (x.T if flag == "T" else x for x, flag in zip(arrays, shape.layout))
    if np.linalg.norm(np.load(paths[2]) - a @ b) > 1e-4 * np.linalg.norm(a @ b):
        sys.exit(f"{shape} in {element} is wrong")
    numpy_times, our_times = [float(output_of(theirs))], [first]
    for _ in range(options.rounds - 1):
        our_times.append(json.loads(output_of(ours))["min_ms"])
        numpy_times.append(float(output_of(theirs)))
    return min(numpy_times), min(our_times)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tilewright", default="target/release/tilewright")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--need-each", type=float, default=0, help="fail if any ratio is lower")
    options = parser.parse_args()
    confine(options.threads)
    ratios = []
    print(f"{'m x n x k':<22}" + "".join(f"{element + ' numpy ms':>14}{'ours':>11}{'ratio':>7}" for element in DTYPES))
    with tempfile.TemporaryDirectory() as folder:
        for shape in SHAPES:
            times = [race(shape, element, options, Path(folder)) for element in DTYPES]
            ratios += [theirs / ours for theirs, ours in times]
            cells = "".join(f"{theirs:>14.4g}{ours:>11.4g}{theirs / ours:>7.2f}" for theirs, ours in times)
            print(f"{f'{shape.m}x{shape.n}x{shape.k} {shape.layout}':<22}{cells}", flush=True)
    print(f"geomean {statistics.geometric_mean(ratios):.2f}, worst {min(ratios):.2f}")
    return int(min(ratios) < options.need_each)


if __name__ == "__main__":
    sys.exit(main())
