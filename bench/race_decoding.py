#!/usr/bin/env python3
"""Tokens a second of a decoder with 16-bit and with 4-bit weights, beside llama.cpp on the same weights.

It needs `pip install onnx gguf llama-cpp-python`, which builds llama.cpp for this machine. Each engine reads a prompt,
and is then timed on the same tokens one by one. They take turns, and the best round of each counts. A ratio above 1
means that Tilewright is faster. llama.cpp rounds its cache and its activations, which Tilewright keeps in `f32`.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import decoders
import llama_cpp
import numpy as np
import tilewright
from contenders import confine

KINDS = {"f16": decoders.F16, "q4_0": decoders.Q4_0}
PROMPT, ROUNDS = 16, 4
# Between the two engines' last logits. Rounding activations to 8 bits stays above it, and a wrong model does not.
LEAST_CORRELATION = 0.99

# Takes tokens and the place of the first, and gives the logits of the last. Place 0 starts anew.
Step = Callable[[np.ndarray, int], np.ndarray]


def with_tilewright(path: Path, threads: int) -> Step:
    shape = (decoders.PLACES, decoders.GROUPS, decoders.DEPTH)
    cache = [np.zeros(shape, np.float32) for _ in range(2 * decoders.LAYERS)]
    kernel = tilewright.compile(path, threads=threads, donate=range(2, 2 + len(cache)), cache=False)

    def step(tokens: np.ndarray, start: int) -> np.ndarray:
        end = start + len(tokens)
        return kernel(tokens, np.arange(start, end), *(part[:end] for part in cache))[0][0]

    return step


def with_llama_cpp(path: Path, threads: int) -> Step:
    model = llama_cpp.llama_model_load_from_file(bytes(path), llama_cpp.llama_model_default_params())
    options = llama_cpp.llama_context_default_params()
    options.n_ctx, options.n_threads, options.n_threads_batch = decoders.PLACES, threads, threads
    context = model and llama_cpp.llama_init_from_model(model, options)
    if not context:
        raise RuntimeError(f"llama.cpp cannot load {path}")

    def step(tokens: np.ndarray, start: int) -> np.ndarray:
        if start == 0:
            llama_cpp.llama_memory_clear(llama_cpp.llama_get_memory(context), False)
        ids = (llama_cpp.llama_token * len(tokens))(*tokens)
        if status := llama_cpp.llama_decode(context, llama_cpp.llama_batch_get_one(ids, len(ids))):
            raise RuntimeError(f"llama_decode gave {status}")
        return np.ctypeslib.as_array(llama_cpp.llama_get_logits_ith(context, -1), [decoders.VOCABULARY])

    return step


def decode(step: Step, tokens: np.ndarray) -> tuple[float, np.ndarray]:
    """Tokens a second after the prompt, and the last logits."""
    logits = step(tokens[:PROMPT], 0)
    start = time.perf_counter()
    for place in range(PROMPT, len(tokens)):
        logits = step(tokens[place : place + 1], place)
    return (len(tokens) - PROMPT) / (time.perf_counter() - start), logits.copy()


def race(name: str, folder: Path, tokens: np.ndarray, threads: int) -> None:
    ours, theirs, kind = folder / f"{name}.onnx", folder / f"{name}.gguf", KINDS[name]
    if not (ours.exists() and theirs.exists()):
        matrices = decoders.seeded_matrices(kind)
        decoders.write_onnx(ours, matrices, kind)
        decoders.write_gguf(theirs, matrices, kind)
    engines = [with_tilewright(ours, threads), with_llama_cpp(theirs, threads)]
    turns = [[decode(step, tokens) for step in engines] for _ in range(ROUNDS)]
    correlation = np.corrcoef([logits for _, logits in turns[0]])[0, 1]
    if not correlation > LEAST_CORRELATION:
        raise SystemExit(f"{name}: the engines disagree, with a correlation of {correlation:.4f}")
    speeds = [max(speed for speed, _ in rounds) for rounds in zip(*turns, strict=True)]
    print(f"{name:7} {speeds[0]:11.1f} {speeds[1]:10.1f} {speeds[0] / speeds[1]:6.2f} {correlation:12.5f}", flush=True)


def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("--threads", type=int, default=1)
    cli.add_argument("--weights", nargs="+", choices=KINDS, default=list(KINDS))
    cli.add_argument("--tokens", type=int, default=128, help="how many are timed")
    cli.add_argument("--folder", type=Path, help="keeps the models here, for the next run")
    args = cli.parse_args()
    if not 0 < args.tokens <= decoders.PLACES - PROMPT:
        cli.error(f"--tokens must lie between 1 and {decoders.PLACES - PROMPT}")
    confine(args.threads)
    llama_cpp._logger.set_verbose(False)
    llama_cpp.llama_backend_init()
    tokens = np.random.default_rng(0).integers(decoders.VOCABULARY, size=PROMPT + args.tokens)
    print("weights  Tilewright  llama.cpp  ratio  correlation")
    with tempfile.TemporaryDirectory() as temporary:
        folder = args.folder or Path(temporary)
        folder.mkdir(parents=True, exist_ok=True)
        for name in args.weights:
            race(name, folder, tokens, args.threads)


if __name__ == "__main__":
    main()
