"""The cache of compiled kernels on disk."""

import os
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tilewright
from conftest import matmul
from tilewright import ir

RANDOM = np.random.default_rng(0)
X = RANDOM.random((3, 64), "f4")


def layer(weights):
    return f"""
    func.func @main(%x: tensor<?x64xf32>, %at: index) -> (tensor<?x64xf32>, f32) {{
      %weights = arith.constant {ir.DenseElementsAttr.get(weights)}
      %y = linalg.matmul ins(%x, %weights : tensor<?x64xf32>, tensor<64x64xf32>) outs(%x : tensor<?x64xf32>) -> tensor<?x64xf32>
      %one = tensor.extract %y[%at, %at] : tensor<?x64xf32>
      return %y, %one : tensor<?x64xf32>, f32
    }}"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def entries(folder):
    """Each file by its identity, which writing it again would change."""
    return {path.name: path.stat().st_ino for path in folder.glob("*")}


def command(*arguments):
    return subprocess.run([sys.executable, "-m", "tilewright", *arguments], capture_output=True, text=True, check=True)


def test_a_kernel_from_the_cache_is_the_same(folder):
    weights = RANDOM.random((64, 64), "f4")
    outcomes = []
    for _ in range(2):
        kernel = tilewright.compile(layer(weights))
        np.testing.assert_allclose(kernel(X, 1)[0], X + X @ weights, rtol=1e-5)
        with pytest.raises(tilewright.Error, match="out of bounds") as failure:
            kernel(X, 3)
        outcomes.append((entries(folder), str(failure.value)))
    assert outcomes[0] == outcomes[1] and len(outcomes[0][0]) == 1
    assert [stat.S_IMODE(path.stat().st_mode) for path in [folder, *folder.iterdir()]] == [0o700, 0o600]


def test_whatever_bears_on_the_code_is_in_the_key(folder):
    weights = RANDOM.random((64, 64), "f4")
    tilewright.compile(layer(weights), threads=1)
    weights[-1, -1] += 1
    changes = [{}, {"schedule": "none"}, {"threads": 5}, {"unchecked": True}, {"donate": [0]}, {"likely": [(1, 64)]}]
    for count, options in enumerate(changes, 2):
        kernel = tilewright.compile(layer(weights), **{"threads": 1} | options)
        np.testing.assert_allclose(kernel(X.copy(), 0)[0], X + X @ weights, rtol=1e-5)
        assert len(entries(folder)) == count


def test_warnings_are_given_again(folder):
    program = matmul(4, 4, 4).replace("outs(%zeros", "outs(%empty")
    for _ in range(2):
        with pytest.warns(Warning, match="whose contents are undefined"):
            tilewright.compile(program)


def test_a_kernel_outlives_the_entry_that_it_maps(folder):
    weights = RANDOM.random((64, 64), "f4")
    kernels = [tilewright.compile(layer(weights)) for _ in range(2)]
    command("cache", "clear")
    assert not entries(folder)
    for kernel in kernels:
        np.testing.assert_allclose(kernel(X, 1)[0], X + X @ weights, rtol=1e-5)


def test_a_global_starts_anew(folder):
    program = """
    memref.global "private" @count : memref<2xi32> = dense<5>
    func.func @main(%at: index) -> i32 {
      %count = memref.get_global @count : memref<2xi32>
      %old = memref.load %count[%at] : memref<2xi32>
      %new = arith.addi %old, %old : i32
      memref.store %new, %count[%at] : memref<2xi32>
      return %new : i32
    }"""
    for _ in range(2):
        kernel = tilewright.compile(program)
        assert [kernel(1), kernel(1)] == [10, 20]


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-1], lambda data: data[:-99] + bytes(99)])
def test_a_damaged_entry_is_compiled_again(folder, damage):
    weights = RANDOM.random((64, 64), "f4")
    tilewright.compile(layer(weights))
    (path,) = folder.iterdir()
    whole = path.read_bytes()
    path.write_bytes(damage(whole))
    np.testing.assert_allclose(tilewright.compile(layer(weights))(X, 0)[0], X + X @ weights, rtol=1e-5)
    assert path.read_bytes() == whole


def test_processes_share_it(folder, tmp_path):
    (program := tmp_path / "product.mlir").write_text(matmul(9, 9, 9))
    with ThreadPoolExecutor(4) as pool:
        printed = set(pool.map(lambda _: command("run", program).stdout, range(4)))
    assert len(printed) == 1 and "1 kernel(s)" in command("cache").stdout
    (folder / "notes.txt").write_text("the user's")
    assert "0 kernel(s)" in command("cache", "clear").stdout
    command("bench", program)
    command("run", program, "--no-cache")
    tilewright.compile(program, cache=False)
    assert list(entries(folder)) == ["notes.txt"]


def test_the_entry_that_was_used_longest_ago_goes_first(folder, monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_CACHE_MB", "1")

    def table(seed):
        data = np.random.default_rng(seed).random(100_000, "f4")
        return f"""func.func @main() -> tensor<100000xf32> {{
          %table = arith.constant {ir.DenseElementsAttr.get(data)}
          return %table : tensor<100000xf32>
        }}"""

    tilewright.compile(table(0))
    (first,) = entries(folder)
    tilewright.compile(table(1))
    for path in folder.iterdir():
        os.utime(path, (0, 0 if path.name == first else 1))
    tilewright.compile(table(0))
    tilewright.compile(table(2))
    assert first in entries(folder) and len(entries(folder)) == 2


def test_a_folder_that_others_may_write_to_is_not_used(folder):
    folder.mkdir()
    folder.chmod(0o777)
    with pytest.warns(Warning, match="other users may write"):
        tilewright.compile(matmul(4, 4, 4))
    assert not entries(folder)
