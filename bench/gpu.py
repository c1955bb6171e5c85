"""Builds the suite for NVIDIA GPUs, and checks and times it beside PyTorch.

    python bench/gpu.py build FOLDER --tilewright target/release/tilewright   # needs no GPU
    python FOLDER/gpu.py run                                                  # needs no Rust and no LLVM

FOLDER gets one library for each kernel, with its PTX inside, and a copy of this script. `run` needs
NumPy and NVIDIA's driver. It times only if PyTorch is there, with TF32 off and the data on the GPU.
"""

import argparse
import ctypes
import math
import shutil
import statistics
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from suite import KERNEL_DIR, KERNELS, Array, Kernel, mismatch

HERE = Path(__file__).resolve().parent
LARGE = Kernel("matmul_4096", "matmul", [(4096, 4096), (4096, 4096)])
SUITE = KERNELS | {LARGE.name: LARGE}
BOUND_BY_MEMORY = ["softmax", "layernorm", "gelu", "transpose"]
# Calls are replayed from a CUDA graph, so that neither side is timed by its launches from Python.
CALLS_PER_GRAPH = 20


def build(folder: Path, tilewright: str, names: list[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    large = folder / f"{LARGE.name}.mlir"
    large.write_text((KERNEL_DIR / "matmul_1024.mlir").read_text().replace("1024", "4096"))
    for name in names:
        source = large if name == LARGE.name else SUITE[name].source
        flags = ["--emit", "shared", "--engine", "cuda", "--name", "kernel", "-o", str(folder / f"lib{name}.so")]
        subprocess.run([tilewright, "build", str(source), *flags], check=True)
    for script in ("gpu.py", "suite.py"):
        shutil.copy(HERE / script, folder)
    print(f"Copy {folder} to a machine with a GPU, and there run: python {folder.name}/gpu.py run")


class Library:
    def __init__(self, name: str) -> None:
        self.library = ctypes.CDLL(str(HERE / f"lib{name}.so"))
        self.library.kernel_error.restype = ctypes.c_char_p

    def require(self, status: int) -> None:
        if status:
            sys.exit(f"error: {self.library.kernel_error().decode()}")

    def from_host(self, arrays: list[Array]) -> None:
        self.require(self.library.kernel(*(ctypes.c_void_p(array.ctypes.data) for array in arrays)))

    def on_device(self, addresses: list[int], stream: int) -> None:
        self.require(
            self.library.kernel_device((ctypes.c_void_p * len(addresses))(*addresses), ctypes.c_void_p(stream))
        )


def peer(torch: Any, operation: str, x: list[Any]) -> Callable[[], Any]:
    """The usual PyTorch for an operation. Filters are laid out ahead, which favours the peer."""
    functional = torch.nn.functional
    if operation in ("conv", "depthwise"):
        image, groups = x[0].permute(0, 3, 1, 2), x[0].shape[3] if operation == "depthwise" else 1
        weights = x[1].permute(3, 2, 0, 1) if operation == "conv" else x[1].permute(2, 0, 1).unsqueeze(1)
        weights = weights.contiguous(memory_format=torch.channels_last)
        if operation == "conv":
            return lambda: functional.conv2d(image, weights, x[2]).relu_()
        return lambda: functional.conv2d(image, weights, groups=groups)
    others: dict[str, Callable[[], Any]] = {
        "matmul": lambda: x[0] @ x[1],
        "dense": lambda: torch.addmm(x[2], x[0], x[1]).relu_(),
        "softmax": lambda: x[0].softmax(-1),
        "layernorm": lambda: functional.layer_norm(x[0], x[1].shape, x[1], x[2]),
        "gelu": lambda: functional.gelu(x[0]),
        "transpose": lambda: x[0].t().contiguous(),
        "attention": lambda: functional.scaled_dot_product_attention(*(part.unsqueeze(0) for part in x)),
    }
    return others[operation]


def race(torch: Any, kernel: Kernel, library: Library, arrays: list[Array], rounds: int) -> list[float]:
    """The median milliseconds of ours and of PyTorch, which take turns."""
    tensors = [torch.from_numpy(array).cuda() for array in arrays]
    addresses = [tensor.data_ptr() for tensor in tensors]
    graphs = []
    for call in (
        lambda: library.on_device(addresses, torch.cuda.current_stream().cuda_stream),
        peer(torch, kernel.operation, tensors[:-1]),
    ):
        call()
        torch.cuda.synchronize()
        graphs.append(torch.cuda.CUDAGraph())
        with torch.cuda.graph(graphs[-1]):
            for _ in range(CALLS_PER_GRAPH):
                call()

    def time(graph: Any) -> float:
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        return start.elapsed_time(end) / CALLS_PER_GRAPH

    return [statistics.median(times) for times in zip(*([time(graph) for graph in graphs] for _ in range(rounds)))]


def load_torch() -> Any:
    try:
        import torch
    except ImportError:
        return None
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    return torch if torch.cuda.is_available() else None


def run(names: list[str], rounds: int) -> bool:
    torch, ratios, all_right = load_torch(), {}, True
    print(torch.cuda.get_device_name() if torch else "PyTorch with CUDA is missing, so nothing is timed.")
    for name in names:
        kernel, library = SUITE[name], Library(name)
        inputs = kernel.random_inputs(seed=0)
        expected = kernel.reference(inputs)
        arrays = [*inputs, np.empty(expected.shape, np.float32)]
        library.from_host(arrays)
        wrong = mismatch(arrays[-1], expected)
        all_right &= wrong is None
        line = f"{name:18} {wrong or 'right'}"
        if torch and not wrong:
            ours, theirs = race(torch, kernel, library, arrays, rounds)
            ratios[name] = theirs / ours
            line += f"  {ours:9.4f} ms, PyTorch {theirs:9.4f} ms: {ratios[name]:.2f} times its speed"
        print(line, flush=True)
    if all(name in ratios for name in BOUND_BY_MEMORY):
        mean = math.prod(ratios[name] for name in BOUND_BY_MEMORY) ** (1 / len(BOUND_BY_MEMORY))
        print(f"Geometric mean of {', '.join(BOUND_BY_MEMORY)}: {mean:.2f}")
    return all_right


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    builder, runner = commands.add_parser("build"), commands.add_parser("run")
    builder.add_argument("folder", type=Path)
    builder.add_argument("--tilewright", default="tilewright")
    runner.add_argument("--rounds", type=int, default=15)
    for command in (builder, runner):
        command.add_argument("--only", nargs="+", choices=SUITE, default=list(SUITE), metavar="KERNEL")
    options = parser.parse_args()
    if options.command == "build":
        build(options.folder, options.tilewright, options.only)
    elif missing := [name for name in options.only if not (HERE / f"lib{name}.so").exists()]:
        sys.exit(f"error: there is no lib{missing[0]}.so beside this script; run the copy that `build` makes")
    else:
        sys.exit(not run(options.only, options.rounds))


if __name__ == "__main__":
    main()
