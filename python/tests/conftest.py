import contextlib
import importlib.util
import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from tilewright import ir
from tilewright.dialects import transform

ROOT = Path(__file__).parents[2]
# Other tests report that torch is missing.
collect_ignore = [] if importlib.util.find_spec("torch") else ["pytorch"]


@pytest.fixture(autouse=True, scope="session")
def own_cache(tmp_path_factory):
    os.environ["TILEWRIGHT_CACHE"] = str(tmp_path_factory.mktemp("kernels"))


def matmul(m, n, k, element="f32"):
    """A product of two matrices. A size may be `?`."""
    a, b, c = (f"tensor<{rows}x{columns}x{element}>" for rows, columns in [(m, k), (k, n), (m, n)])
    sizes = ", ".join(name for name, size in [("%m", m), ("%n", n)] if size == "?")
    return f"""
    func.func @main(%a: {a}, %b: {b}) -> {c} {{
      %zero = arith.constant {"0.0" if "f" in element else 0} : {element}
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %m = tensor.dim %a, %c0 : {a}
      %n = tensor.dim %b, %c1 : {b}
      %empty = tensor.empty({sizes}) : {c}
      %zeros = linalg.fill ins(%zero : {element}) outs(%empty : {c}) -> {c}
      %c = linalg.matmul ins(%a, %b : {a}, {b}) outs(%zeros : {c}) -> {c}
      return %c : {c}
    }}"""


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs everything, so there a test that is skipped has failed."""
    report = yield
    if report.skipped and os.environ.get("TILEWRIGHT_TEST_TOOLS"):
        report.outcome, report.longrepr = "failed", f"no test may be skipped: {report.longrepr}"
    return report


def tool(name):
    """The path of a program that the test needs."""
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


def needs(library):
    if importlib.util.find_spec(library) is None:
        pytest.skip(f"{library} is not installed")


def upstream_reads(module):
    """What `mlir-opt` prints for a module, in the generic form."""
    command = [tool("mlir-opt-22"), "--mlir-print-op-generic"]
    done = subprocess.run(command, input=str(module), capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def run_python(code, **environment):
    """Runs code in a process of its own, and gives what it prints."""
    command = [sys.executable, "-c", textwrap.dedent(code)]
    done = subprocess.run(
        command, capture_output=True, text=True, timeout=300, env=os.environ | environment, check=False
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@contextlib.contextmanager
def script():
    """Gives a module and the root's handle, and puts the steps that are built meanwhile in its main sequence."""
    module = ir.Module.create()
    module.operation.attributes["transform.with_named_sequence"] = ir.UnitAttr.get()
    with ir.InsertionPoint(module.body):
        consumed = [{"transform.consumed": ir.UnitAttr.get()}]
        main = transform.NamedSequenceOp("__transform_main", [transform.AnyOpType.get()], [], arg_attrs=consumed)
    with ir.InsertionPoint(main.body):
        yield module, main.bodyTarget
        transform.YieldOp()


@pytest.fixture(autouse=True)
def context():
    with ir.Context() as entered, ir.Location.unknown():
        yield entered
