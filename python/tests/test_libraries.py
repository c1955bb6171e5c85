"""`tilewright build --emit obj|shared`: C programs call the libraries, here and under qemu, beside the interpreter."""

import ctypes
import functools
import os
import platform
import re
import subprocess
import sys

import numpy as np
import pytest
import tilewright
from conftest import ROOT, matmul, tool
from tilewright import ir

# For each machine: the flags of `build`, the C compiler, and what runs a program.
MACHINES = {
    "here": ([], "cc", []),
    "aarch64": (
        ["--target", "aarch64-linux-gnu"],
        "aarch64-linux-gnu-gcc",
        ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"],
    ),
}
STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic", "-O1"]


def resized(name, **sizes):
    """A kernel of the benchmark, small enough for the interpreter and with sizes that no tile divides."""
    text = (ROOT / f"bench/kernels/{name}.mlir").read_text()
    return re.sub(r"(?<=[<x])\d+(?=x)", lambda size: str(sizes.get(f"_{size[0]}", size[0])), text)


WEIGHTS = np.random.default_rng(1).random((45, 70), "f4")
PROGRAMS = {
    "matmul": matmul(67, 130, 45),
    "dynamic": matmul("?", "?", "?"),
    "integers": matmul(9, 21, 13, "i16"),
    "halves": matmul(9, 21, 3, "f16"),
    "softmax": resized("softmax", _1024=131),
    "gelu": resized("gelu", _4194304=70001),
    "weights": f"""
        func.func @main(%x: tensor<11x45xf32>) -> tensor<11x70xf32> {{
          %weights = arith.constant {ir.DenseElementsAttr.get(WEIGHTS)}
          %start = arith.constant dense<0.5> : tensor<11x70xf32>
          %y = linalg.matmul ins(%x, %weights : tensor<11x45xf32>, tensor<45x70xf32>)
                 outs(%start : tensor<11x70xf32>) -> tensor<11x70xf32>
          return %y : tensor<11x70xf32>
        }}""",
}

MIXED = """
func.func @mixed(%x: tensor<?x3xf32>, %at: index, %scale: f32, %flag: i1, %sums: memref<3xf32, strided<[2], offset: 1>>)
    -> (i8, tensor<?x3xf32>, f32) {
  %c1 = arith.constant 1 : index
  %picked = tensor.extract %x[%at, %c1] : tensor<?x3xf32>
  %scaled = arith.mulf %picked, %scale : f32
  memref.store %scaled, %sums[%c1] : memref<3xf32, strided<[2], offset: 1>>
  %squares = linalg.square ins(%x : tensor<?x3xf32>) outs(%x : tensor<?x3xf32>) -> tensor<?x3xf32>
  %sign = arith.extsi %flag : i1 to i8
  return %sign, %squares, %scaled : i8, tensor<?x3xf32>, f32
}"""


def build(folder, program, *flags, output="kernel.o", source="100%s.mlir", status=0, **environment):
    (folder / source).write_text(program)
    kind = "obj" if output.endswith((".o", ".h")) else "shared"
    command = [sys.executable, "-m", "tilewright", "build", source, "--emit", kind, "-o", output, *flags]
    done = subprocess.run(
        command, cwd=folder, capture_output=True, text=True, check=False, env=os.environ | environment
    )
    assert done.returncode == status, done.stderr
    return done.stderr


def run_c(folder, machine, code, *libraries, given=b"", status=0):
    _, compiler, emulator = MACHINES[machine]
    headers = "".join(f"#include <{name}.h>\n" for name in ("assert", "stdio", "stdlib", "string"))
    (folder / "caller.c").write_text(headers + code)
    subprocess.run(
        [compiler, *STRICT, "caller.c", *libraries, "-Wl,-rpath,.", "-lm", "-pthread"], cwd=folder, check=True
    )
    done = subprocess.run(
        [*emulator, "./a.out"], cwd=folder, input=given, capture_output=True, timeout=120, check=False
    )
    assert done.returncode == status, done.stderr
    return done


@pytest.fixture(params=MACHINES)
def machine(request):
    _, compiler, emulator = MACHINES[request.param]
    for name in [compiler, *emulator[:1]]:
        tool(name)
    return request.param


@functools.cache
def interpreted(name):
    kernel, random = tilewright.compile(PROGRAMS[name], engine="interp"), np.random.default_rng(0)
    dtype = {"f32": "f4", "f16": "f2", "i16": "i2"}[str(kernel.results[0].element_type)]
    shapes = [(19, 23), (23, 37)] if name == "dynamic" else [parameter.shape for parameter in kernel.parameters]
    inputs = [random.uniform(-4, 4, shape).astype(dtype) for shape in shapes]
    return inputs, kernel(*inputs)


@pytest.mark.parametrize("name", PROGRAMS)
def test_results(tmp_path, machine, name):
    inputs, expected = interpreted(name)
    build(tmp_path, PROGRAMS[name], *MACHINES[machine][0], output="libkernel.so")
    element, is_dynamic = {"f": "float", "e": "uint16_t", "h": "int16_t"}[expected.dtype.char], name == "dynamic"
    arguments = [", ".join(map(str, [f"x{at}", *(x.shape if is_dynamic else ())])) for at, x in enumerate(inputs)]
    reads = "".join(f"void *x{at} = take({x.nbytes});" for at, x in enumerate(inputs))
    code = f"""
        #include "libkernel.h"
        static void *take(size_t bytes) {{
          void *data = malloc(bytes);
          assert(fread(data, 1, bytes, stdin) == bytes);
          return data;
        }}
        int main(void) {{
          {reads}
          {element} *result = malloc({expected.nbytes});
          int64_t sizes[2];
          (void)sizes;
          kernel_set_threads(3);
          for (int again = 0; again < 3; again++)
            assert(kernel({", ".join(arguments)}, {"&result, sizes, sizes + 1" if is_dynamic else "result"}) == TILEWRIGHT_OK);
          fwrite(result, 1, {expected.nbytes}, stdout);
        }}"""
    printed = run_c(tmp_path, machine, code, "libkernel.so", given=b"".join(x.tobytes() for x in inputs)).stdout
    found, tolerance = (
        np.frombuffer(printed, expected.dtype).reshape(expected.shape),
        2e-2 if name == "halves" else 1e-5,
    )
    np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance * abs(expected).max())


def test_both_entries_and_their_failures(tmp_path, machine):
    build(tmp_path, MIXED, *MACHINES[machine][0])
    code = """
        #include "kernel.h"
        int main(void) {
          float x[] = {1, 2, 3, 4, 5, 6}, sums[] = {7, 8, 9}, *squares, scaled;
          int8_t sign;
          int64_t rows;
          assert(mixed(x, 2, 1, 0.5f, true, sums, &sign, &squares, &rows, &scaled) == TILEWRIGHT_OK);
          assert(sign == -1 && rows == 2 && squares[5] == 36 && scaled == 2.5f && x[5] == 6);
          assert(sums[0] == 7 && sums[1] == 2.5f && sums[2] == 9);
          free(squares);
          assert(mixed(x, 2, 5, 0.5f, true, sums, &sign, &squares, &rows, &scaled) == TILEWRIGHT_CHECK_FAILED);
          puts(mixed_error());
          assert(mixed(x, -2, 0, 0.5f, true, sums, &sign, &squares, &rows, &scaled) == TILEWRIGHT_CHECK_FAILED);
          puts(mixed_error());
          assert(mixed(x, 1LL << 58, 0, 0.5f, true, sums, &sign, &squares, &rows, &scaled) == TILEWRIGHT_OUT_OF_MEMORY);

          /* The transpose of x as 3x2, with its rows reversed. */
          float spaced[7] = {0};
          tilewright_memref_2d_float view = {x, x, 1, {2, 3}, {-1, 2}};
          tilewright_memref_1d_float every_other = {spaced, spaced, 1, {3}, {2}};
          mixed_results results;
          _mlir_ciface_mixed(&results, &view, 0, 2.0f, false, &every_other);
          assert(results.result0 == 0 && results.result2 == 8 && spaced[3] == 8);
          assert(results.result1.sizes[0] == 2 && results.result1.strides[0] == 3 && results.result1.aligned[4] == 9);
          free(results.result1.allocated);
          fflush(stdout);
          view.sizes[1] = 2;
          _mlir_ciface_mixed(&results, &view, 0, 2.0f, false, &every_other);
        }"""
    done = run_c(tmp_path, machine, code, "kernel.o", status=-6)
    index, size = done.stdout.decode().splitlines()
    assert re.match(r"100%s.mlir:5:13: error: .*5.*2", index) and "-2" in size
    assert b"dimension 1 of input 1 is 2, but must be 3" in done.stderr


def test_kernels_share_threads_among_callers_and_forks(tmp_path):
    build(tmp_path, matmul(200, 200, 200), output="wide.o")
    build(tmp_path, matmul(200, 100, 200), output="narrow.o")
    code = """
        #include <dirent.h>
        #include <pthread.h>
        #include <sys/wait.h>
        #include <unistd.h>
        #include "narrow.h"
        #include "wide.h"
        static float ones[200 * 200];
        static int threads(void) {
          int count = -2;
          for (DIR *tasks = opendir("/proc/self/task"); readdir(tasks);) count++;
          return count;
        }
        static void *work(void *unused) {
          float *c = malloc(sizeof ones);
          for (int round = 0; round < 40; round++) {
            memset(c, 0, sizeof ones);
            assert((round % 2 ? narrow : wide)(ones, ones, c) == TILEWRIGHT_OK);
            for (int at = 0; at < 200 * (round % 2 ? 100 : 200); at++) assert(c[at] == 200);
            if (round % 8 == 0) usleep(1000);
          }
          return unused;
        }
        int main(void) {
          for (int at = 0; at < 200 * 200; at++) ones[at] = 1;
          wide_set_threads(3), narrow_set_threads(3);
          work(0);
          assert(threads() == 3);
          pthread_t others[3];
          for (int at = 0; at < 3; at++) pthread_create(others + at, 0, work, 0);
          if (fork() == 0) return work(0), threads() != 3;
          for (int at = 0; at < 3; at++) pthread_join(others[at], 0);
          int status;
          wait(&status);
          return status != 0;
        }"""
    run_c(tmp_path, "here", code, "wide.o", "narrow.o")


# The caller's own `fopen` comes before the C library's, and keeps the runtime within the test's folder.
COUNTS_THREADS = """
    #define _GNU_SOURCE
    #include <dirent.h>
    #include <fcntl.h>
    #include <pthread.h>
    #include <sched.h>
    #include <stdio.h>
    #include <stdlib.h>
    #include <unistd.h>
    #include "kernel.h"
    static float a[200 * 200], c[200 * 200];
    FILE *fopen(const char *path, const char *mode) {
      int file = open(path + 1, O_RDONLY);
      return file < 0 ? NULL : fdopen(file, mode);
    }
    static void *call_pinned(void *unused) {
      cpu_set_t one;
      CPU_ZERO(&one);
      CPU_SET(sched_getcpu(), &one);
      if (sched_setaffinity(0, sizeof one, &one) || kernel(a, a, c)) abort();
      return unused;
    }
    int main(void) {
      pthread_t caller;
      pthread_create(&caller, 0, call_pinned, 0);
      pthread_join(caller, 0);
      usleep(200000);
      DIR *tasks = opendir("/proc/self/task");
      for (struct dirent *task; (task = readdir(tasks));) {
        cpu_set_t cores;
        if (atoi(task->d_name) && !sched_getaffinity(atoi(task->d_name), sizeof cores, &cores))
          printf("%d\\n", CPU_COUNT(&cores));
      }
    }"""


@pytest.mark.parametrize(
    ("groups", "files", "threads"),
    [
        ("0::/a/b", {"a/cpu.max": "200000 100000", "a/b/cpu.max": "max 100000"}, 2),
        ("0::/a/b", {"a/cpu.max": "150000 100000", "a/b/cpu.max": "400000 100000"}, 1),
        ("2:cpuset:/a\n1:cpu,cpuacct:/b", {"cpu/b/cpu.cfs_quota_us": "500", "cpu/b/cpu.cfs_period_us": "1000"}, 1),
        ("2:cpuset:/a\n0::/", {"a/cpu.max": "100000 100000", "cpu.max": "200000 100000"}, 2),
    ],
)
def test_threads_follow_the_process_and_its_cgroup(tmp_path, groups, files, threads):
    cores = len(os.sched_getaffinity(0))
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()} | {"proc/self/cgroup": groups}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    build(tmp_path, matmul(200, 200, 200))
    (tmp_path / "caller.c").write_text(COUNTS_THREADS)
    subprocess.run(["cc", "caller.c", "kernel.o", "-lm", "-pthread"], cwd=tmp_path, check=True)
    assert subprocess.check_output(["./a.out"], cwd=tmp_path, text=True).split() == [str(cores)] * min(threads, cores)


@pytest.mark.parametrize(
    ("family", "built_for", "runs_on", "missing"),
    [
        ("x86_64", "skylake-avx512", "Haswell", "avx512f"),
        ("x86_64", "x86-64-v3", "Nehalem", "avx"),
        ("x86_64", "x86-64-v3", "Haswell,-xsave", "avx"),
        ("x86_64", "x86-64-v3", "Haswell", None),
        ("aarch64", "neoverse-v1", "cortex-a76", "complxnum"),
        ("aarch64", "neoverse-n1", "cortex-a76", None),
    ],
)
def test_an_older_cpu_gets_a_status(tmp_path, family, built_for, runs_on, missing):
    if family == "x86_64" != platform.machine():
        pytest.skip("needs a C compiler for x86-64")
    build(tmp_path, matmul(40, 40, 40), "--target", f"{family}-linux-gnu", "--cpu", built_for)
    (tmp_path / "caller.c").write_text("""
        #include "kernel.h"
        #include <stdio.h>
        float a[40 * 40], c[40 * 40];
        int main(void) {
          if (kernel(a, a, c) != TILEWRIGHT_OK && kernel(a, a, c) == TILEWRIGHT_UNSUPPORTED_CPU) puts(kernel_error());
        }""")
    subprocess.run([tool(f"{family}-linux-gnu-gcc"), "caller.c", "kernel.o", "-pthread"], cwd=tmp_path, check=True)
    emulator = [tool(f"qemu-{family}"), "-L", f"/usr/{family}-linux-gnu", "-cpu", runs_on]
    said = subprocess.check_output([*emulator, "./a.out"], cwd=tmp_path, text=True)
    assert f"built for {built_for}, but this CPU lacks {missing};" in said if missing else not said


def test_16_bit_scalars_are_floats_to_mlir_and_bits_to_the_plain_entry(tmp_path, machine):
    program = "func.func @less(%x: f16, %n: i32, %y: f16) -> f16 { %z = arith.subf %x, %y : f16 return %z : f16 }"
    build(tmp_path, program, *MACHINES[machine][0])
    code = """
        #include "kernel.h"
        int main(void) {
          uint16_t bits;
          assert(less(0x4200, 7, 0x3c00, &bits) == TILEWRIGHT_OK && bits == 0x4000);
          assert((float)_mlir_ciface_less(3.5f, 7, 1.25f) == 2.25f);
        }"""
    run_c(tmp_path, machine, code, "kernel.o")


@pytest.mark.parametrize("name", ["linux", "unix"])
def test_a_name_may_be_one_that_compilers_define(tmp_path, name):
    build(tmp_path, "func.func @main(%x: bf16) -> bf16 { return %x : bf16 }", "--name", name)
    code = f'#include "kernel.h"\nint main(void) {{ uint16_t y; return {name}(7, &y) + y; }}'
    run_c(tmp_path, "here", code, "kernel.o", status=7)


@pytest.mark.parametrize("system", ["linux-gnu", "pc-linux-gnu", "unknown-linux-gnu", "linux"])
def test_the_host_has_several_names(system):
    command = [sys.executable, "-m", "tilewright", "run", "-", "--target", f"{platform.machine()}-{system}"]
    subprocess.run(command, input=PROGRAMS["integers"], text=True, check=True)


def test_sizes_must_agree_and_scalars_are_returned(tmp_path):
    build(tmp_path, PROGRAMS["dynamic"], output="libproduct.so")
    library, size, x = ctypes.CDLL(tmp_path / "libproduct.so"), ctypes.c_int64, np.zeros(64, "f4").ctypes
    library.product_error.restype = ctypes.c_char_p
    assert library.product(x, size(2), size(3), x, size(4), size(5), x, x, x) == 1
    assert b"is 4, but this op needs it to equal dimension 1 of input 1, which is 3" in library.product_error()

    build(tmp_path, "func.func @abs(%x: i8) -> i8 { %y = math.absi %x : i8 return %y : i8 }", output="abs.o")
    run_c(tmp_path, "here", '#include "abs.h"\nint main(void) { return _mlir_ciface_abs(-7); }', "abs.o", status=7)


def test_a_large_result_need_not_start_on_a_cache_line(tmp_path):
    program = (ROOT / "bench/kernels/transpose.mlir").read_text()
    build(tmp_path, program, "--name", "flip", output="libflip.so")
    x = np.random.default_rng(0).random(tilewright.compile(program, "none").parameters[0].shape, "f4")
    room = np.zeros(x.size + 16, "f4")
    result = room[1 + -room.ctypes.data % 64 // 4 :][: x.size]
    assert ctypes.CDLL(tmp_path / "libflip.so").flip(x.ctypes, result.ctypes) == 0
    np.testing.assert_array_equal(result, x.T.ravel())


def test_the_schedule_follows_the_target():
    def printed(*arguments):
        command = [sys.executable, "-m", "tilewright", *arguments, "-", "--target", "aarch64-linux-gnu"]
        return subprocess.check_output(command, input=PROGRAMS["matmul"], text=True)

    assert "32 vector registers of 16 bytes, 64 KB of L1" in printed("tune", "--budget", "0", "--cpu", "neoverse-n1")
    assert re.search(r"fmla\s+v\d+\.4s", printed("build", "--emit", "asm"))


OTHER = "riscv64" if platform.machine() == "aarch64" else "aarch64"


@pytest.mark.parametrize(
    ("program", "flags", "options", "message"),
    [
        (MIXED, ["--name", "a(); b"], {}, "not a C identifier"),
        (MIXED, ["--name", "exp"], {}, "belongs to the C library"),
        (MIXED, ["--name", "INT8_MAX"], {}, "is reserved"),
        (MIXED, ["--target", "arm64-apple-macos"], {}, "Linux only"),
        (MIXED, [], {"output": "kernel.h"}, "cannot write a library"),
        (MIXED, [], {"output": "."}, "cannot write a library"),
        (MIXED, [], {"output": "kernel.so", "CC": "no-such-compiler"}, "cannot run `no-such-compiler`"),
        (MIXED, ["--target", f"{OTHER}-linux-gnu"], {"output": "kernel.so", "CC": "cc"}, "cannot link"),
        ("func.func @main(%x: f32) {\n vector.print %x : f32\n return }", [], {}, ":2:2: error: printing"),
        ("func.func @main(%x: memref<*xf32>) { return }", [], {}, "unranked"),
    ],
)
def test_refusals_leave_no_file(tmp_path, program, flags, options, message):
    assert message in build(tmp_path, program, *flags, status=1, **options)
    assert [path.suffix for path in tmp_path.iterdir()] == [".mlir"]
