"""Runs XTC, a scheduling framework that is written for MLIR's Python bindings, on Tilewright.

    apt install libomp5    # XTC looks for it, though nothing here uses it
    pip install xtc-tools
    python xtc_schedules.py

XTC is not patched. Its `import mlir` gives `tilewright`, on which it builds its script, applies it, bufferizes and runs
its lowering passes. Where it would call `mlir-translate`, `opt`, `llc` and the linker, `tilewright build` takes over.
"""

import ctypes
import importlib
import importlib.abc
import importlib.machinery
import importlib.util
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np


class Renamer(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Does what replacing `mlir` by `tilewright` in each import would do."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> importlib.machinery.ModuleSpec | None:
        package, dot, rest = name.partition(".")
        if package != "mlir" or not importlib.util.find_spec(f"tilewright{dot}{rest}"):
            return None
        return importlib.machinery.ModuleSpec(name, self)

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(module.__name__.replace("mlir", "tilewright", 1))


sys.meta_path.insert(0, Renamer())

from xtc.backends.mlir import Backend
from xtc.backends.mlir.MlirCompiler import MlirProgramCompiler
from xtc.backends.mlir.MlirConfig import MlirConfig
from xtc.backends.mlir.MlirProgram import MlirProgram
from xtc.backends.mlir.MlirTarget.MlirLLVMTarget import MlirLLVMTarget
from xtc.graphs.xtc import op
from xtc.graphs.xtc.data import XTCTensor


class TilewrightTarget(MlirLLVMTarget):
    """XTC's target for CPUs, with one command in place of LLVM's tools."""

    def generate_code_for_target(self, mlir_program: MlirProgram, **options: Any) -> None:
        self._mlir_to_llvm_pass(mlir_program)
        command = ["build", "-", "--schedule", "none", "--emit", "shared", "-o", options["dump_file"]]
        text = str(mlir_program.mlir_module)
        subprocess.run([sys.executable, "-m", "tilewright", *command], input=text, text=True, check=True)


def build(backend: Backend, schedule: Any, folder: Path) -> Any:
    """The kernel as a C function, which takes a pointer to each input and then to each output."""
    # XTC looks for these before it knows whether it will call them.
    (folder / "bin").mkdir()
    for tool in ("mlir-opt", "opt"):
        (folder / "bin" / tool).touch()
    config, library = MlirConfig(mlir_install_dir=str(folder)), str(folder / "libkernel.so")
    program = MlirProgram(backend.xdsl_func, backend.no_alias)
    MlirProgramCompiler(config, TilewrightTarget(config), program, schedule, dump_file=library).compile()
    return ctypes.CDLL(library)[backend.payload_name]


def matmul(a: Any, b: Any) -> None:
    op.matmul(a, b, name="main_op")


def convolution(image: Any, weights: Any) -> None:
    op.conv2d(image, weights, stride=(1, 1), name="main_op")


def padded_matmul(a: Any, b: Any) -> None:
    a, b = op.pad(a, padding=(0, 2), name="pad_a"), op.pad(b, padding=(0, 2), name="pad_b")
    op.unpad(op.matmul(a, b, name="main_op"), padding=(0, 2), name="unpad")


def padded_convolution(image: Any, weights: Any) -> None:
    op.conv2d(op.pad2d(image, padding=2, name="pad"), weights, stride=(2, 2), name="main_op")


def schedule_matmul(scheduler: Any) -> None:
    scheduler.tile("i", {"i1": 4})
    scheduler.tile("j", {"j1": 32})
    scheduler.interchange(["j", "i", "k", "i1", "j1"])
    scheduler.parallelize(["j"])
    scheduler.vectorize(["j1"])
    scheduler.unroll({"i1": 4})


def schedule_convolution(scheduler: Any) -> None:
    scheduler.tile("w", {"w1": 4})
    scheduler.tile("f", {"f1": 32})
    scheduler.interchange(["b", "h", "w", "f", "r", "s", "c", "w1", "f1"])
    scheduler.parallelize(["h"])
    scheduler.vectorize(["f1"])
    scheduler.unroll({"w1": 4})


class Case(NamedTuple):
    graph: Callable[[Any, Any], None]
    shapes: list[tuple[int, ...]]
    schedule: Callable[[Any], None]


CASES = [
    Case(matmul, [(256, 512), (512, 256)], schedule_matmul),
    Case(convolution, [(1, 58, 58, 32), (3, 3, 32, 64)], schedule_convolution),
    Case(padded_matmul, [(126, 62), (62, 126)], schedule_matmul),
    Case(padded_convolution, [(1, 56, 56, 32), (5, 5, 32, 32)], schedule_convolution),
]


def run(case: Case, on_tensors: bool) -> float:
    """Compares the kernel with XTC's own reference, and gives the seconds of a call."""
    operands = [op.tensor(shape, "float32") for shape in case.shapes]
    with op.graph(name=case.graph.__name__) as builder:
        case.graph(*operands)
    backend = Backend(builder.graph, use_tensor_dialect=on_tensors)
    scheduler = backend.get_scheduler(default_node="main_op")
    case.schedule(scheduler)
    with tempfile.TemporaryDirectory() as folder:
        kernel = build(backend, scheduler.schedule(), Path(folder))

    random = np.random.default_rng(0)
    inputs = [random.integers(-4, 5, spec["shape"]).astype(spec["dtype"]) for spec in backend.np_inputs_spec()]
    expected = [tensor.numpy() for tensor in builder.graph.forward(list(map(XTCTensor, inputs)))]
    found = [np.full_like(array, np.nan, order="C") for array in expected]
    pointers, times = [ctypes.c_void_p(array.ctypes.data) for array in inputs + found], []
    for _ in range(5):
        start = time.perf_counter()
        if kernel(*pointers) != 0:
            raise RuntimeError(f"{case.graph.__name__} has failed")
        times.append(time.perf_counter() - start)
    np.testing.assert_array_equal(found, expected)
    return min(times)


if __name__ == "__main__":
    # XTC applies some sets of patterns just in case.
    warnings.filterwarnings("ignore", ".*this step has no effect")
    for case in CASES:
        for kind in ("memrefs", "tensors"):
            seconds = run(case, on_tensors=kind == "tensors")
            print(f"{case.graph.__name__} on {kind}: right, in {1e3 * seconds:.3f} ms")
