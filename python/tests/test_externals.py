"""`tilewright run` calls functions that are written in C, as `mlir-runner` does."""

import subprocess
import sys

import pytest
import tilewright
from conftest import tool

LIBRARY = r"""
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
typedef struct { float *allocated, *aligned; int64_t offset, size, stride; } Row;
typedef struct { int64_t rank; Row *row; } Unranked;
typedef struct { int8_t sign; Row fresh; double total; Row same; } Results;

static double sum(const Row *row) {
  double total = 0;
  for (int64_t at = 0; at < row->size; at++) total += row->aligned[row->offset + at * row->stride];
  return total;
}
/* More integers and more floats than there are registers for. */
double spread(float f1, float *a, float *b, int64_t offset, int64_t size, int64_t stride, int8_t small, int32_t last,
              double f2, double f3, double f4, double f5, double f6, double f7, double f8, float f9, int16_t after) {
  Row row = {a, b, offset, size, stride};
  printf("C sees %g %g %d %d %g %g %d\n", f1, sum(&row), small, last, f8, f9, after);
  return f2 + f3 + f4 + f5 + f6 + f7;
}
double unranked(int64_t rank, Row *row) { return rank * sum(row); }
void _mlir_ciface_negate(Unranked *any) {
  for (int64_t at = 0; at < any->row->size; at++) any->row->aligned[any->row->offset + at * any->row->stride] *= -1;
}
void _mlir_ciface_several(Results *out, Row *row) {
  float *memory = malloc(3 * sizeof(float));
  memory[1] = 10, memory[2] = 20;
  *out = (Results){-1, {memory, memory, 1, 2, 1}, sum(row), *row};
}
float first(const float *bare) { return bare[0]; }
"""
ROW = "memref<?xf32, strided<[?], offset: ?>>"
SPREAD = f"(f32, {ROW}, i8, i32, f64, f64, f64, f64, f64, f64, f64, f32, i16) -> f64"
PROGRAM = f"""
memref.global "private" @data : memref<4xf32> = dense<[1.0, 2.0, 4.0, 8.0]>
func.func private @spread{SPREAD}
func.func private @unranked(memref<*xf32>) -> f64
func.func private @negate(memref<*xf32>) attributes {{llvm.emit_c_interface}}
func.func private @several({ROW}) -> (i8, {ROW}, f64, {ROW}) attributes {{llvm.emit_c_interface}}
func.func private @abs(i32) -> i32
func.func @entry() -> i32 {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %data = memref.get_global @data : memref<4xf32>
  %odd = memref.subview %data[1] [2] [2] : memref<4xf32> to memref<2xf32, strided<[2], offset: 1>>
  %row = memref.cast %odd : memref<2xf32, strided<[2], offset: 1>> to {ROW}
  %any = memref.cast %row : {ROW} to memref<*xf32>
  %f = arith.constant 0.5 : f32
  %d = arith.constant 3.0 : f64
  %i8 = arith.constant 3 : i8
  %i16 = arith.constant -300 : i16
  %i32 = arith.constant -70000 : i32
  vector.print %f : f32
  %0 = call @spread(%f, %row, %i8, %i32, %d, %d, %d, %d, %d, %d, %d, %f, %i16) : {SPREAD}
  vector.print %0 : f64
  call @negate(%any) : (memref<*xf32>) -> ()
  %1 = call @unranked(%any) : (memref<*xf32>) -> f64
  vector.print %1 : f64
  %sign, %fresh, %total, %same = call @several(%row) : ({ROW}) -> (i8, {ROW}, f64, {ROW})
  vector.print %sign : i8
  vector.print %total : f64
  %x = memref.load %fresh[%c1] : {ROW}
  memref.store %x, %same[%c1] : {ROW}
  memref.dealloc %fresh : {ROW}
  %all = vector.load %data[%c0] : memref<4xf32>, vector<4xf32>
  vector.print %all : vector<4xf32>
  %2 = call @abs(%i32) : (i32) -> i32
  return %2 : i32
}}"""
PRINTED = "0.5\nC sees 0.5 10 3 -70000 3 0.5 -300\n18\n-10\n-1\n-10\n( 1, -2, 4, 20 )\n70000\n"
TILEWRIGHT = [sys.executable, "-m", "tilewright"]


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("externals") / "libcallees.so"
    subprocess.run([tool("cc"), "-shared", "-fPIC", "-xc", "-", "-o", path], input=LIBRARY, text=True, check=True)
    return f"-shared-libs={path}"


def piped(text, *commands):
    for command in commands:
        done = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
        text = done.stdout if done.returncode == 0 else f"status {done.returncode}: {done.stderr}"
    return text


@pytest.mark.parametrize("engine", ["jit", "interp"])
def test_every_convention(library, engine):
    assert piped(PROGRAM, [*TILEWRIGHT, "run", "--engine", engine, "-e", "entry", library]) == PRINTED


def test_mlir_runner_prints_the_same(library):
    opt, runner = tool("mlir-opt-22"), tool("mlir-runner-22")
    passes = [
        "-convert-vector-to-scf",
        "-convert-scf-to-cf",
        "-expand-strided-metadata",
        "-convert-vector-to-llvm",
        "-convert-to-llvm",
        "-reconcile-unrealized-casts",
    ]
    utilities = ",/usr/lib/llvm-22/lib/libmlir_c_runner_utils.so.22.1"
    flags = ["-O3", "-e", "entry", "-entry-point-result=i32", library + utilities]
    ours = piped(PROGRAM, [*TILEWRIGHT, "opt", *passes], [*TILEWRIGHT, "run", *flags])
    # The runner prints its result past C's buffer.
    assert sorted(piped(PROGRAM, [opt, *passes], [runner, *flags]).splitlines()) == sorted(PRINTED.splitlines())
    assert ours == PRINTED


def test_a_pass_can_ask_for_bare_pointers(library):
    program = """func.func private @first(tensor<2xf32>) -> f32
    func.func @main() -> f32 {
      %t = arith.constant dense<[-1250.0, 1.0]> : tensor<2xf32>
      %x = call @first(%t) : (tensor<2xf32>) -> f32
      return %x : f32 }"""
    opt = [*TILEWRIGHT, "opt", "-convert-func-to-llvm=use-bare-ptr-memref-call-conv"]
    assert piped(program, opt, [*TILEWRIGHT, "run", "--O2", library]) == "-1.250000e+03\n"


@pytest.mark.parametrize("engine", ["jit", "interp"])
def test_a_function_cannot_change_a_tensor(library, engine):
    program = """func.func private @negate(tensor<*xf32>) attributes {llvm.emit_c_interface}
    func.func @main(%t: tensor<2xf32>) -> tensor<2xf32> {
      %any = tensor.cast %t : tensor<2xf32> to tensor<*xf32>
      CALL call @negate(%any) : (tensor<*xf32>) -> ()
      return %t : tensor<2xf32> }"""
    run = [*TILEWRIGHT, "run", "--engine", engine, library]
    assert "2xf32" in (untouched := piped(program.replace("CALL", "//"), run))
    assert piped(program.replace("CALL", ""), run) == untouched


def test_compile_calls_no_c_function():
    program = """func.func private @cbrt(f64) -> f64
    func.func @main(%x: f64) -> f64 {
      %y = call @cbrt(%x) : (f64) -> f64
      return %y : f64 }"""
    with pytest.raises(tilewright.Error, match="only `run`, `bench` and Python's `ExecutionEngine` call into C"):
        tilewright.compile(program)
