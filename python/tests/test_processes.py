"""Work that leaves the process, and other libraries within it."""

import pickle
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import tilewright
from conftest import ROOT, matmul, needs, run_python, script
from tilewright.dialects.transform import structured

A = np.random.default_rng(0).random((24, 24), "f4")
PROGRAM = matmul(24, 24, 24)

# Plain loops are many times slower than the one vectorized choice.
KNOBS = """
!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %matmul = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    transform.tune.alternatives<"how"> selected_region = 0 {
      transform.yield
    }, {
      %tile, %loops:3 = transform.structured.tile_using_for %matmul tile_sizes [4, 16, 1] : (!op) -> (!op, !op, !op, !op)
      transform.structured.vectorize %tile : !op
      transform.yield
    }
    transform.yield
  }
}"""


@pytest.fixture(scope="module")
def dask():
    from distributed import Client, LocalCluster

    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    cluster = LocalCluster(
        **options,
        worker_dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )
    with cluster, Client(cluster) as client:
        yield client


def test_a_pickle_keeps_the_schedule_and_needs_no_file(tmp_path):
    path = tmp_path / "program.mlir"
    path.write_text(PROGRAM)
    with script() as (module, root):
        structured.TileUsingForOp(structured.MatchOp.match_op_names(root, "linalg.matmul"), sizes=[5, 7])
    kernel = tilewright.compile(path, module, threads=1)
    stored = pickle.dumps(kernel)
    path.unlink()
    assert b"tile_using_for" in stored
    np.testing.assert_array_equal(pickle.loads(stored)(A, A), kernel(A, A))


def test_pickles_of_earlier_releases_open():
    """Each format has a file here, which never changes."""
    for path in Path(__file__).with_name("pickles").iterdir():
        assert pickle.loads(path.read_bytes())(np.arange(3, dtype="f4")).tolist() == [0, 1, 4]


def test_a_later_format_is_refused():
    restore, (stored,) = tilewright.compile(PROGRAM, "none").__reduce__()
    with pytest.raises(tilewright.Error, match="upgrade"):
        restore({**stored, "format": stored["format"] + 1})


def test_dask_runs_a_kernel(dask):
    np.testing.assert_allclose(dask.submit(tilewright.compile(PROGRAM), A, A).result(), A @ A, rtol=1e-5)


def has_judged():
    return hasattr(tilewright._tune._latest, "judge")


def test_dask_tunes(dask):
    best = tilewright.tune(matmul(64, 64, 64), KNOBS, budget=60, executor=dask.get_executor(), threads=1)
    assert "selected_region = 1" in best
    assert any(
        dask.submit(has_judged, workers=[name], pure=False).result() for name in dask.scheduler_info()["workers"]
    )


@pytest.mark.parametrize("executor", [None, ThreadPoolExecutor(2)])
def test_tuning_the_automatic_schedule(executor):
    program = matmul("?", "?", "?")
    best = tilewright.tune(program, budget=1, inputs=[A.T, A], executor=executor)
    np.testing.assert_allclose(tilewright.compile(program, best)(A, A), A @ A, rtol=1e-5)


def test_tuning_checks_its_inputs():
    assert "transform.named_sequence" in tilewright.tune(PROGRAM, budget=0)
    for inputs in ([A], [A, A[1:]], [A, A.astype("f8")]):
        with pytest.raises(tilewright.Error, match="input"):
            tilewright.tune(PROGRAM, budget=1, inputs=inputs)


def test_forks_while_other_threads_compile_and_run():
    code = f"""
        import os, threading, numpy as np, tilewright
        program, a = {matmul(256, 256, 256)!r}, np.ones((256, 256), "f4")
        kernel, is_done = tilewright.compile(program, threads=2), False

        def keep_busy():
            while not is_done:
                tilewright.compile(program, threads=2)(a, a)

        thread = threading.Thread(target=keep_busy)
        thread.start()
        for _ in range(5):
            kernel(a, a)
            if (child := os.fork()) == 0:
                is_right = (kernel(a, a) == 256).all() and tilewright.einsum("ij->", a) == a.size
                os._exit(0 if is_right and len(os.listdir("/proc/self/task")) > 1 else 1)
            print(os.waitpid(child, 0)[1], end="")
        is_done = True
    """
    assert run_python(code.replace("\\n", " "), OPENBLAS_NUM_THREADS="1") == "00000"


USES = {
    "tilewright": "assert tilewright.einsum('ij,jk', a, a)[0, 0] == 8",
    "jax": "assert jax.jit(lambda x: x @ x + 1)(a)[0, 0] == 9",
    "torch": "assert (torch.from_numpy(a) @ torch.from_numpy(a))[0, 0] == 8",
}


@pytest.mark.parametrize("library", ["jax", "torch"])
@pytest.mark.parametrize("step", [1, -1])
def test_beside_another_llvm(library, step):
    needs(library)
    order = ["tilewright", library][::step]
    lines = ["import numpy", "a = numpy.ones((8, 8), 'f4')", *(f"import {name}; {USES[name]}" for name in order)]
    lines += [f"a = a.astype('f2'); {USES[name]}" for name in order]
    run_python("\n".join(lines), JAX_PLATFORMS="cpu")


def test_jax_arrays():
    needs("jax")
    code = """
        import jax.numpy as jnp, tilewright
        for dtype in (jnp.float32, jnp.bfloat16):
            print(tilewright.einsum("ij->", jnp.ones((3, 4), dtype)).astype(int))
    """
    assert run_python(code, JAX_PLATFORMS="cpu").split() == ["12", "12"]


def test_torch_tensors():
    needs("torch")
    import torch
    from test_kernels import ADDRESS

    x = torch.from_numpy(A)
    assert tilewright.compile(ADDRESS)(x) == x.data_ptr()
    kernel, out = tilewright.compile(PROGRAM), torch.zeros(24, 24).T
    torch.testing.assert_close(kernel(x.T, x), x.T @ x)
    assert kernel(x, A, out=out) is out
    torch.testing.assert_close(out, x @ x)
    short = x.bfloat16()
    torch.testing.assert_close(tilewright.einsum("ij,kj", short, short.T), short @ short)
    weights = torch.nn.Parameter(x)
    with pytest.raises(ValueError, match="gradient"):
        kernel(x, weights)
    with torch.no_grad():
        torch.testing.assert_close(kernel(x, weights), x @ x)


def test_the_command():
    def run(*arguments):
        command = [sys.executable, "-m", "tilewright", *arguments]
        return subprocess.run(command, input=PROGRAM, capture_output=True, text=True, check=False)

    assert "linalg.generic" in run("opt", "--linalg-generalize-named-ops").stdout
    assert run("--version").stdout.split() == ["tilewright", tilewright.__version__]
    assert [run(*words).returncode for words in [("run", "-"), ("run", "missing.mlir"), ("walk",)]] == [0, 1, 2]


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_examples_in_the_docs(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    examples = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert examples
    run_python("\n".join(examples))
