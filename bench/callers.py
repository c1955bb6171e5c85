#!/usr/bin/env python3
"""The throughput of several threads that call one compiled MiniLM at once, beside one session of ONNX Runtime.

The engines take turns, and the best round of each counts. A ratio above 1 means that Tilewright serves more calls.
"""

import argparse
import os
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnxruntime
import tilewright
from contenders import confine
from open_sizes import tokens

CALLERS, LENGTHS = [1, 2, 8], [16, 128]
ROUNDS, ROUND_SECONDS = 3, 1.0
# Long enough for the threads of the engine before to stop spinning.
PAUSE_SECONDS = 0.2


class Round(NamedTuple):
    calls_a_second: float
    # The calls of the caller that made the fewest, over the mean.
    fairness: float


def serve(call: Callable[[], object], callers: int) -> Round:
    def count_calls(_: int) -> int:
        count = 0
        while time.perf_counter() < start + ROUND_SECONDS:
            call()
            count += 1
        return count

    time.sleep(PAUSE_SECONDS)
    start = time.perf_counter()
    with ThreadPoolExecutor(callers) as pool:
        counts = list(pool.map(count_calls, range(callers)))
    return Round(sum(counts) / (time.perf_counter() - start), min(counts) / statistics.mean(counts))


def race(kernel: tilewright.Kernel, session: onnxruntime.InferenceSession, length: int) -> None:
    inputs = dict(zip(["input_ids", "attention_mask", "token_type_ids"], tokens(length), strict=True))
    np.testing.assert_allclose(kernel(**inputs), session.run(None, inputs)[0], atol=1e-3)
    engines = [lambda: kernel(**inputs), lambda: session.run(None, inputs)]
    for callers in CALLERS:
        turns = [[serve(call, callers) for call in engines] for _ in range(ROUNDS)]
        ours, theirs = map(max, zip(*turns, strict=True))
        cells = [f"{best.calls_a_second:9.1f} ({best.fairness:.2f})" for best in (ours, theirs)]
        print(f"{length:6} {callers:8}", *cells, f"{ours.calls_a_second / theirs.calls_a_second:6.2f}", flush=True)


def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("minilm", type=Path, help="the published ONNX file of all-MiniLM-L6-v2")
    cli.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)), help="the cores of all callers")
    args = cli.parse_args()
    confine(args.threads)
    kernel = tilewright.compile(args.minilm, threads=args.threads)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = args.threads
    session = onnxruntime.InferenceSession(args.minilm, options, providers=["CPUExecutionProvider"])
    print("Calls a second, and in brackets the slowest caller's calls over the mean")
    print(f"tokens  callers {'Tilewright':>16} {'ONNX Runtime':>16}  ratio")
    for length in LENGTHS:
        race(kernel, session, length)


if __name__ == "__main__":
    main()
