"""Libraries for a whole model: for every CPU, with several functions, their weights apart, and state in place."""

import platform
import subprocess

import numpy as np
import pytest
from conftest import tool
from test_donation import PLAIN
from test_libraries import build, run_c
from tilewright import ir

SIZE = 256
WEIGHTS = np.random.default_rng(0).integers(-3, 4, (SIZE, SIZE))


def model(weights, element="f32"):
    """Two functions on the same weights, which count their calls together."""
    total = "i32" if element == "i8" else "f32"
    stored = ir.DenseElementsAttr.get(weights.astype("i1" if element == "i8" else "f4"))

    def function(name, rows):
        x, y = f"tensor<{rows}x{SIZE}x{element}>", f"tensor<{rows}x{SIZE}x{total}>"
        return f"""
        func.func @{name}(%x: {x}) -> ({y}, i32) {{
          %weights = arith.constant {stored}
          %zeros = arith.constant dense<{"0" if total == "i32" else "0.0"}> : {y}
          %y = linalg.matmul ins(%x, %weights : {x}, tensor<{SIZE}x{SIZE}x{element}>) outs(%zeros : {y}) -> {y}
          %calls = memref.get_global @calls : memref<i32>
          %old = memref.load %calls[] : memref<i32>
          %one = arith.constant 1 : i32
          %new = arith.addi %old, %one : i32
          memref.store %new, %calls[] : memref<i32>
          return %y, %new : {y}, i32
        }}"""

    return 'memref.global "private" @calls : memref<i32> = dense<0>' + function("short", 7) + function("long", 20)


def caller(first="", element="float", total="float"):
    return f"""
    #include "kernel.h"
    {element} x[20 * {SIZE}];
    {total} y[20 * {SIZE}];
    int main(void) {{
      int32_t calls;
      for (int at = 0; at < 20 * {SIZE}; at++) x[at] = at % 5 - 2;
      {first}
      assert(net_short(x, y, &calls) == TILEWRIGHT_OK && calls == 1);
      fwrite(y, 4, 7 * {SIZE}, stdout);
      assert(net_long(x, y, &calls) == TILEWRIGHT_OK && calls == 2);
      fwrite(y, 4, 20 * {SIZE}, stdout);
    }}"""


def assert_right(printed, dtype="f4"):
    expected = (np.arange(20 * SIZE) % 5 - 2).reshape(20, SIZE) @ WEIGHTS
    np.testing.assert_array_equal(np.frombuffer(printed, dtype).reshape(-1, SIZE), np.vstack([expected[:7], expected]))


BOTH = ["--entry", "short,long", "--name", "net"]


@pytest.mark.parametrize(("element", "in_c", "dtype"), [("f32", (), "f4"), ("i8", ("int8_t", "int32_t"), "i4")])
def test_one_library_runs_on_every_cpu(tmp_path, element, in_c, dtype):
    if platform.machine() != "x86_64":
        pytest.skip("needs a C compiler for x86-64")
    build(tmp_path, model(WEIGHTS, element), *BOTH)
    assert_right(run_c(tmp_path, "here", caller("", *in_c), "kernel.o").stdout, dtype)
    for cpu in ["Haswell", "Nehalem"]:
        command = [tool("qemu-x86_64"), "-cpu", cpu, "./a.out"]
        assert_right(subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout, dtype)

    code = subprocess.check_output([tool("objdump"), "-d", tmp_path / "kernel.o"], text=True)
    assert "%zmm" in code and "%ymm" in code and ("vpdpbusd" in code) == (element == "i8")
    sections = subprocess.check_output([tool("size"), "-A", tmp_path / "kernel.o"], text=True)
    (stored,) = [int(line.split()[1]) for line in sections.splitlines() if "tw_weights" in line]
    assert 1 <= stored / (SIZE * SIZE * (1 if element == "i8" else 4)) < 1.1


def test_weights_in_a_file_of_their_own(tmp_path):
    build(tmp_path, model(WEIGHTS + 1), *BOTH, "--weights", "other.bin")
    build(tmp_path, model(WEIGHTS), *BOTH, "--weights", "weights.bin")
    (tmp_path / "cut.bin").write_bytes((tmp_path / "weights.bin").read_bytes()[:-1])
    assert (tmp_path / "kernel.o").stat().st_size < SIZE * SIZE * 4
    first = """
      assert(net_short(x, y, &calls) == TILEWRIGHT_BAD_WEIGHTS && strstr(net_short_error(), "net_short_load_weights"));
      assert(net_short_load_weights("none.bin") == TILEWRIGHT_BAD_WEIGHTS && strstr(net_short_error(), "No such file"));
      assert(net_short_load_weights("cut.bin") == TILEWRIGHT_BAD_WEIGHTS && strstr(net_short_error(), " bytes"));
      assert(net_short_load_weights("other.bin") == TILEWRIGHT_BAD_WEIGHTS && strstr(net_short_error(), "this build"));
      assert(net_long_load_weights(".") == TILEWRIGHT_BAD_WEIGHTS);
      assert(net_long_load_weights("weights.bin") == TILEWRIGHT_OK);"""
    assert_right(run_c(tmp_path, "here", caller(first), "kernel.o").stdout)


@pytest.mark.parametrize(
    ("flags", "message"),
    [(["--entry", "short,short", "--name", "net"], "would clash"), (["--weights", "kernel.h"], "need a file other")],
)
def test_refusals_leave_no_file(tmp_path, flags, message):
    assert message in build(tmp_path, model(WEIGHTS), *flags, status=1)
    assert [path.suffix for path in tmp_path.iterdir()] == [".mlir"]


def test_state_stays_in_place(tmp_path):
    build(tmp_path, PLAIN, "--donate", "cache")
    assert "Pass it as result0 too" in (tmp_path / "kernel.h").read_text()
    # The later places may not even be read.
    code = """
        #include <sys/mman.h>
        #include "kernel.h"
        int main(void) {
          size_t plane = 2048 * 8 * sizeof(float);
          char *memory = aligned_alloc(plane, 3 * plane);
          float *cache = (float *)memory, new[24] = {7}, old;
          memset(memory, 0, 3 * plane);
          assert(mprotect(memory + plane / 2, plane / 2, PROT_NONE) == 0 || plane <= (size_t)getpagesize());
          assert(kernel(cache, new, 10, cache, &old) == TILEWRIGHT_OK && old == 0 && cache[80] == 7);
          assert(kernel(cache, new, 10, cache, &old) == TILEWRIGHT_OK && old == 7);
        }"""
    run_c(tmp_path, "here", "#include <unistd.h>\n" + code, "kernel.o")
