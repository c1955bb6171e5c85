#!/usr/bin/env python3
"""Compares one kernel for all lengths with kernels that are each compiled for one length.

The two take turns, and the fastest call of each counts. A ratio is the open kernel's time over the
fixed one's, so 1 means that an open size costs nothing.
"""

import argparse
import math
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
import tilewright
from contenders import confine

LENGTHS = [1, 2, 3, 5, 8, 13, 24, 40, 64, 100, 128, 200, 333, 512]
ROUNDS, ROUND_SECONDS = 4, 0.02
HEADER = '<ir_version: 8, opset_import: ["" : 17]>'
LINEAR = """linear (float[sequence_length, 768] x) => (float[sequence_length, 768] y) {
  product = MatMul(x, weights)
  y = Add(product, bias)
}"""
ATTENTION = """attention (float[8, sequence_length, 64] q, float[8, sequence_length, 64] k, float[8, sequence_length, 64] v)
    => (float[8, sequence_length, 64] y) {
  keys = Transpose<perm = [0, 2, 1]>(k)
  scores = MatMul(q, keys)
  shares = Softmax(scores)
  y = MatMul(shares, v)
}"""

Inputs = Callable[[int], list[np.ndarray]]


def numbers(*shape: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal(shape, np.float32) / np.float32(8)


def tokens(length: int) -> list[np.ndarray]:
    ids = np.random.default_rng(0).integers(1000, 20000, (1, length))
    return [ids, np.ones_like(ids), np.zeros_like(ids)]


def save(text: str, path: Path, **weights: np.ndarray) -> Path:
    model = onnx.parser.parse_model(HEADER + text)
    model.graph.initializer.extend(onnx.numpy_helper.from_array(array, name) for name, array in weights.items())
    onnx.save(model, path)
    return path


def fastest(kernel: tilewright.Kernel, arguments: list[np.ndarray]) -> float:
    best, stop = math.inf, time.perf_counter() + ROUND_SECONDS
    while (start := time.perf_counter()) < stop:
        kernel(*arguments)
        best = min(best, time.perf_counter() - start)
    return best


def sweep(name: str, path: Path, inputs: Inputs, other_sizes: dict[str, int], threads: int) -> None:
    start = time.perf_counter()
    general = tilewright.compile(path, cache=False, threads=threads)
    open_seconds, fixed_seconds, ratios = time.perf_counter() - start, [], {}
    for length in LENGTHS:
        start = time.perf_counter()
        fixed = tilewright.compile(path, cache=False, threads=threads, sizes={"sequence_length": length, **other_sizes})
        fixed_seconds.append(time.perf_counter() - start)
        arguments = inputs(length)
        np.testing.assert_allclose(general(*arguments), fixed(*arguments), atol=1e-3)
        turns = [(fastest(general, arguments), fastest(fixed, arguments)) for _ in range(ROUNDS)]
        ratios[length] = min(turn[0] for turn in turns) / min(turn[1] for turn in turns)
    worst = max(ratios, key=ratios.__getitem__)
    print(f"{name:10}", "  ".join(f"{length}: {ratio:.2f}" for length, ratio in ratios.items()))
    print(
        f"{'':10} geometric mean {statistics.geometric_mean(ratios.values()):.2f}, worst {ratios[worst]:.2f} at {worst};",
        f"compiled in {open_seconds:.2f} s against {statistics.median(fixed_seconds):.2f}",
        flush=True,
    )


def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("--minilm", type=Path, help="the published ONNX file of all-MiniLM-L6-v2")
    cli.add_argument("--threads", type=int, default=1)
    args = cli.parse_args()
    confine(args.threads)
    with tempfile.TemporaryDirectory() as folder:
        linear = save(LINEAR, Path(folder, "linear.onnx"), weights=numbers(768, 768), bias=numbers(768))
        sweep("linear", linear, lambda length: [numbers(length, 768)], {}, args.threads)
        attention = save(ATTENTION, Path(folder, "attention.onnx"))
        sweep("attention", attention, lambda length: [numbers(8, length, 64)] * 3, {}, args.threads)
    if args.minilm:
        sweep("MiniLM", args.minilm, tokens, {"batch_size": 1}, args.threads)


if __name__ == "__main__":
    main()
