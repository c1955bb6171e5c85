"""State in place: tensor arguments that the caller gives up."""

import subprocess
import sys

import numpy as np
import pytest
import tilewright

UPDATE = """
func.func @main(%cache: tensor<3x2048x8xf32> MARK, %new: tensor<3x1x8xf32>, %place: index) -> (tensor<3x2048x8xf32>, f32) {
  %c0 = arith.constant 0 : index
  %old = tensor.extract %cache[%c0, %place, %c0] : tensor<3x2048x8xf32>
  %updated = tensor.insert_slice %new into %cache[0, %place, 0] [3, 1, 8] [1, 1, 1] : tensor<3x1x8xf32> into tensor<3x2048x8xf32>
  return %updated, %old : tensor<3x2048x8xf32>, f32
}"""
PLAIN, MARKED = UPDATE.replace("MARK", ""), UPDATE.replace("MARK", "{bufferization.writable = true}")
NEW = np.full((3, 1, 8), 2, "f4")


def updated(cache):
    expected = np.array(cache)
    expected[:, 10:11] = NEW
    return expected


@pytest.mark.parametrize(("program", "donate"), [(PLAIN, ["cache"]), (PLAIN, [0]), (MARKED, [])])
def test_the_result_is_the_donated_array(program, donate):
    cache = np.ones((3, 2048, 8), "f4")
    expected = updated(cache)
    result, old = tilewright.compile(program, donate=donate)(cache, NEW, 10)
    assert np.shares_memory(result, cache) and old == 1
    np.testing.assert_array_equal(result, expected)


def test_other_arguments_never_change():
    cache = np.ones((3, 2048, 8), "f4")
    result, _ = tilewright.compile(PLAIN)(cache, NEW, 10)
    assert (cache == 1).all() and (result == updated(cache)).all()


def test_an_array_that_cannot_be_given_up_is_copied():
    kernel, frozen = tilewright.compile(MARKED), np.ones((3, 2048, 8), "f4")
    frozen.flags.writeable = False
    np.testing.assert_array_equal(kernel(frozen, NEW, 10)[0], updated(frozen))
    assert (frozen == 1).all()

    twice = """func.func @main(%x: tensor<4x4xf32>, %y: tensor<4x4xf32>) -> tensor<4x4xf32> {
      %r = linalg.transpose ins(%y : tensor<4x4xf32>) outs(%x : tensor<4x4xf32>) permutation = [1, 0]
      return %r : tensor<4x4xf32>
    }"""
    square = np.arange(16, dtype="f4").reshape(4, 4)
    np.testing.assert_array_equal(
        tilewright.compile(twice, donate=["x"])(square, square), np.arange(16).reshape(4, 4).T
    )


def test_only_the_slice_moves():
    def remarks(*flags):
        command = [sys.executable, "-m", "tilewright", "build", "-", "--emit", "mlir", "--remarks", "memory", *flags]
        return subprocess.run(command, input=PLAIN, capture_output=True, text=True, check=True).stderr

    assert "3x2048x8" in remarks() and "3x2048x8xf32)" not in remarks("--donate", "cache")


def test_the_tools_keep_their_arguments():
    assert tilewright.check(MARKED, inputs=[np.ones((3, 2048, 8), "f4"), NEW, 10])


@pytest.mark.parametrize(("name", "message"), [("kache", "no such parameter"), (3, "no such"), ("place", "no tensor")])
def test_what_cannot_be_donated(name, message):
    with pytest.raises(tilewright.Error, match=message):
        tilewright.compile(PLAIN, donate=[name])


GROW = """
func.func @main(%past: tensor<3x?x8xf32>, %new: tensor<3x?x8xf32>) -> (tensor<3x?x8xf32>, tensor<3x8xf32>, index) {
  %c1 = arith.constant 1 : index
  %zeros = arith.constant dense<0.0> : tensor<3x8xf32>
  %present = tensor.concat dim(1) %past, %new : (tensor<3x?x8xf32>, tensor<3x?x8xf32>) -> tensor<3x?x8xf32>
  %sum = linalg.reduce { arith.addf } ins(%present : tensor<3x?x8xf32>) outs(%zeros : tensor<3x8xf32>) dimensions = [1]
  %before = tensor.dim %past, %c1 : tensor<3x?x8xf32>
  return %present, %sum, %before : tensor<3x?x8xf32>, tensor<3x8xf32>, index
}"""


@pytest.mark.parametrize("engine", ["jit", "interp"])
def test_a_reserved_cache_gives_what_a_growing_one_gives(engine):
    growing, reserved = tilewright.compile(GROW), tilewright.compile(GROW, reserve=9, engine=engine)
    past, cache = np.zeros((3, 0, 8), "f4"), np.full((3, 9, 8), np.nan, "f4")
    for count in (4, 0, 1, 4):
        new = np.random.default_rng(count).integers(9, size=(3, count, 8)).astype("f4")
        updated, *found = reserved(cache, new, filled=past.shape[1])
        past, *expected = growing(past, new)
        assert np.shares_memory(updated, cache) == (engine == "jit")
        cache = updated
        np.testing.assert_equal([cache[:, : past.shape[1]], *found], [past, *expected])


@pytest.mark.parametrize("engine", ["jit", "interp"])
@pytest.mark.parametrize(("filled", "message"), [(-1, "negative"), (10, "has 9 places"), (9, "out of bounds")])
def test_a_reserved_cache_does_not_overflow(engine, filled, message):
    cache = np.ones((3, 9, 8), "f4")
    with pytest.raises(tilewright.Error, match=message):
        tilewright.compile(GROW, reserve=9, engine=engine)(cache, NEW, filled)
    assert (cache == 1).all()


def test_reserving_without_a_cache_is_no_secret():
    with pytest.warns(tilewright.CompileWarning, match="no cache"):
        tilewright.compile(PLAIN, reserve=9)
