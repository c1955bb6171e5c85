"""`ExecutionEngine` and `runtime`: calls through ctypes pointers, in both directions."""

import ctypes
import subprocess
import sys

import numpy as np
import pytest
from conftest import ROOT, needs
from tilewright import ir, runtime
from tilewright.dialects import func
from tilewright.dialects.linalg.opdsl.lang import D, S, T, TensorDef, linalg_structured_op
from tilewright.execution_engine import ExecutionEngine
from tilewright.passmanager import PassManager


def engine(text):
    module = ir.Module.parse(text)
    PassManager.parse("builtin.module(convert-scf-to-cf, convert-to-llvm)").run(module.operation)
    return ExecutionEngine(module, opt_level=3)


def memref(array):
    return ctypes.pointer(ctypes.pointer(runtime.get_ranked_memref_descriptor(array)))


def test_scalars_go_by_pointer_and_the_result_last():
    calls = engine("""func.func @scale(%x: f32, %n: i16) -> f32 {
      %f = arith.sitofp %n : i16 to f32
      %y = arith.mulf %x, %f : f32
      return %y : f32 }""")
    arguments = [(ctypes.c_float * 1)(1.5), (ctypes.c_int16 * 1)(-4), (ctypes.c_float * 1)()]
    calls.invoke("scale", *arguments)
    assert arguments[2][0] == -6

    arguments[0][0] = 2
    calls.lookup("scale")((ctypes.c_void_p * 3)(*map(ctypes.addressof, arguments)))
    assert arguments[2][0] == -8
    with pytest.raises(RuntimeError, match="Unknown function missing"):
        calls.invoke("missing")
    with pytest.raises(TypeError, match="takes 3 pointers, not 2"):
        calls.invoke("scale", *arguments[:2])
    with pytest.raises(TypeError, match="expected a ctypes pointer"):
        calls.invoke("scale", 1.5, 2, 3)


STRIDED = "memref<?x?xf32, strided<[?, ?], offset: ?>>"
ADD = f"""func.func @add(%a: {STRIDED}, %b: {STRIDED}, %c: {STRIDED}) {{
  linalg.add ins(%a, %b : {STRIDED}, {STRIDED}) outs(%c : {STRIDED})
  return }}"""


def test_strided_memrefs_are_the_callers_memory():
    a, whole = np.arange(12, dtype="f4").reshape(3, 4), np.zeros((8, 3), "f4")
    engine(ADD).invoke("add", memref(a), memref(a[::-1]), memref(whole[::2].T))
    np.testing.assert_array_equal(whole[::2].T, a + a[::-1])
    assert not whole[1::2].any()


def test_memrefs_may_overlap():
    a, b = np.arange(12, dtype="f4").reshape(3, 4), np.ones((3, 4), "f4")
    engine(ADD).invoke("add", memref(a), memref(b), memref(a))
    np.testing.assert_array_equal(a.ravel(), np.arange(1, 13))

    # Each element that is written is read in the next iteration.
    data = np.arange(1, 7, dtype="i4")
    engine("""func.func @copy(%from: memref<5xi32>, %to: memref<*xi32>) {
      %ranked = memref.cast %to : memref<*xi32> to memref<?xi32>
      affine.for %i = 0 to 5 {
        %x = affine.load %from[%i] : memref<5xi32>
        affine.store %x, %ranked[%i] : memref<?xi32>
      }
      return }""").invoke(
        "copy", memref(data[:5]), ctypes.pointer(ctypes.pointer(runtime.get_unranked_memref_descriptor(data[1:])))
    )
    assert data.tolist() == [1] * 6


def test_several_results_fill_a_struct_that_goes_first():
    class Results(ctypes.Structure):
        _fields_ = [("flag", ctypes.c_int8), ("array", runtime.make_nd_memref_descriptor(1, runtime.F16))]

    results = Results()
    engine("""func.func @make(%x: memref<f16>) -> (i8, memref<3xf16>) {
      %m = memref.alloc() : memref<3xf16>
      %v = memref.load %x[] : memref<f16>
      linalg.fill ins(%v : f16) outs(%m : memref<3xf16>)
      %flag = arith.constant -7 : i8
      return %flag, %m : i8, memref<3xf16> }""").invoke(
        "make", ctypes.pointer(ctypes.pointer(results)), memref(np.array(2.5, "f2"))
    )
    array = runtime.ranked_memref_to_numpy(ctypes.pointer(results.array))
    assert (results.flag, array.dtype, array.tolist()) == (-7, np.float16, [2.5] * 3)
    ctypes.CDLL(None).free(ctypes.c_void_p(results.array.allocated))


def test_functions_share_the_variables_of_their_module():
    calls = engine("""memref.global "private" @count : memref<i64> = dense<40>
    func.func private @step() {
      %m = memref.get_global @count : memref<i64>
      %n = memref.load %m[] : memref<i64>
      %next = arith.addi %n, %n : i64
      memref.store %next, %m[] : memref<i64>
      return }
    func.func @double() {
      call @step() : () -> ()
      return }
    func.func @read() -> i64 {
      %m = memref.get_global @count : memref<i64>
      %n = memref.load %m[] : memref<i64>
      return %n : i64 }""")
    count = (ctypes.c_int64 * 1)()
    calls.invoke("double")
    calls.invoke("read", count)
    assert count[0] == 80


def test_compiled_code_calls_python():
    @ctypes.CFUNCTYPE(ctypes.c_float, ctypes.POINTER(runtime.UnrankedMemRefDescriptor), ctypes.c_int32)
    def weigh(unranked, weight):
        return weight * runtime.unranked_memref_to_numpy(unranked, np.float32).sum()

    calls = engine("""func.func private @weigh(memref<*xf32>, i32) -> f32 attributes {llvm.emit_c_interface}
    func.func @main(%m: memref<2x3xf32>) -> f32 {
      %column = memref.subview %m[0, 1] [2, 1] [1, 1] : memref<2x3xf32> to memref<2xf32, strided<[3], offset: 1>>
      %any = memref.cast %column : memref<2xf32, strided<[3], offset: 1>> to memref<*xf32>
      %weight = arith.constant -2 : i32
      %sum = call @weigh(%any, %weight) : (memref<*xf32>, i32) -> f32
      return %sum : f32 }""")
    arguments = memref(np.arange(6, dtype="f4").reshape(2, 3)), (ctypes.c_float * 1)()
    with pytest.raises(ir.MLIRError, match="defines `_mlir_ciface_weigh`"):
        calls.invoke("main", *arguments)
    calls.register_runtime("weigh", weigh)
    calls.invoke("main", *arguments)
    assert arguments[1][0] == -10


def test_a_formula_computes_what_it_says():
    matrix, vector, result = TensorDef(T, S.K, S.M), TensorDef(T, S.K), TensorDef(T, S.M, output=True)

    @linalg_structured_op
    def transposed_matvec(a=matrix, x=vector, y=result):
        y[D.m] += a[D.k, D.m] * x[D.k]

    module, arrays = ir.Module.create(), [np.arange(15.0).reshape(5, 3), np.arange(5.0), np.ones(3)]
    with ir.InsertionPoint(module.body):

        @func.func(*(ir.MemRefType.get(array.shape, ir.F64Type.get()) for array in arrays))
        def main(a, x, y):
            transposed_matvec(a, x, outs=[y])

    ExecutionEngine(module).invoke("main", *map(memref, arrays))
    np.testing.assert_array_equal(arrays[2], 1 + arrays[1] @ arrays[0])


def test_xtc_runs_unpatched():
    needs("xtc")
    example = ROOT / "examples/python/xtc_schedules.py"
    done = subprocess.run([sys.executable, example], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout.count(": right")) == (0, 8), done.stderr
