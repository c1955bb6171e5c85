"""Compiling and calling."""

import array
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
import tilewright
from conftest import ROOT, matmul

RANDOM = np.random.default_rng(0)
A, B = RANDOM.random((5, 7), "f4"), RANDOM.random((7, 5), "f4")

ADD_INTO = """
func.func @main(%x: memref<?xf32>, %y: memref<?xf32>, %sum: memref<?xf32>) {
  linalg.add ins(%x, %y : memref<?xf32>, memref<?xf32>) outs(%sum : memref<?xf32>)
  return
}"""

ADDRESS = """
func.func @main(%x: memref<?x?xf32>) -> index {
  %address = memref.extract_aligned_pointer_as_index %x : memref<?x?xf32> -> index
  return %address : index
}"""


@pytest.fixture(scope="module", params=[(5, 5, 7, "jit"), ("?", "?", "?", "jit"), (5, 5, 7, "interp")])
def product(request):
    *sizes, engine = request.param
    return tilewright.compile(matmul(*sizes), engine=engine)


def unaligned(values):
    moved = np.zeros(values.nbytes + 1, "u1")[1:].view(values.dtype).reshape(values.shape)
    moved[...] = values
    return moved


def read_only(values):
    return np.frombuffer(values.tobytes(), values.dtype).reshape(values.shape)


class OnlyDlpack:
    def __init__(self, values):
        self.__dlpack__, self.__dlpack_device__ = values.__dlpack__, values.__dlpack_device__


@pytest.mark.parametrize(
    "form",
    [
        np.copy,
        np.asfortranarray,
        lambda x: x[::-1].copy()[::-1],
        lambda x: np.repeat(x, 2, 1)[:, ::2],
        lambda x: x.astype(">f4"),
        unaligned,
        read_only,
        memoryview,
        OnlyDlpack,
        np.ndarray.tolist,
    ],
)
def test_any_form_of_array(product, form):
    np.testing.assert_allclose(product(form(A), form(B)), A @ B, rtol=1e-5)


@pytest.mark.parametrize("form", [np.copy, np.asfortranarray, unaligned, lambda x: x.astype(">f4")])
def test_out(product, form):
    out = form(np.full((5, 5), np.nan, "f4"))
    assert product(A, B, out=out) is out
    np.testing.assert_allclose(out, A @ B, rtol=1e-5)


def test_out_may_be_an_input():
    square = A @ B
    expected = square @ square
    tilewright.compile(matmul(5, 5, 5))(square, square, out=square)
    np.testing.assert_allclose(square, expected, rtol=1e-5)


def test_a_large_out_need_not_start_on_a_cache_line():
    kernel = tilewright.compile(ROOT / "bench/kernels/transpose.mlir")
    shape = kernel.parameters[0].shape
    x, room = RANDOM.random(shape, "f4"), np.zeros(np.prod(shape) + 16, "f4")
    start = 1 + -room.ctypes.data % 64 // 4
    np.testing.assert_array_equal(kernel(x, out=room[start : start + x.size].reshape(shape[::-1])), x.T)


def test_contiguous_arrays_are_not_copied():
    address = tilewright.compile(ADDRESS)
    for form in (lambda x: x, memoryview, OnlyDlpack):
        assert address(form(A)) == A.ctypes.data


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda k: k(A), TypeError, "takes 2 inputs, but was given 1"),
        (lambda k: k(A.astype("f8"), B), TypeError, "input 1 .* holds float64"),
        (lambda k: k(A, B.view("i4")), TypeError, "input 2 .* holds int32"),
        (lambda k: k(A, None), TypeError, "holds object"),
        (lambda k: k(A, "B"), TypeError, "input 2"),
        (lambda k: k(A, [[1], [1, 2]]), ValueError, "input 2"),
        (lambda k: k(A, A), ValueError, "5x7xf32|is 5, but"),
        (lambda k: k(A, B.ravel()), ValueError, "35xf32"),
        (lambda k: k(A, B, out=A.copy()), ValueError, r"shape \[5, 5\], but `out` has \[5, 7\]"),
        (lambda k: k(A, B, out=np.zeros((5, 5))), TypeError, "`out` .* holds float64"),
        (lambda k: k(A, B, out=read_only(A @ B)), ValueError, "writable"),
        (lambda k: k(A, B, out=(A @ B, A @ B)), ValueError, "`out` has 2"),
    ],
)
def test_wrong_arguments(product, call, kind, message):
    with pytest.raises(kind, match=message):
        call(product)


@pytest.mark.parametrize("engine", ["jit", "interp"])
def test_memrefs_are_updated_in_place(engine):
    add, x = tilewright.compile(ADD_INTO, engine=engine), read_only(np.arange(3, dtype="f4"))
    table, flat = np.zeros((3, 2), "f4"), array.array("f", [0] * 3)
    assert add(x, x, table[:, 1]) is None
    add(table[:, 1], x, table[:, 0])
    add(x, x, flat)
    assert table.tolist() == [[0, 0], [3, 2], [6, 4]] and flat.tolist() == [0, 2, 4]
    with pytest.raises(ValueError, match="writable"):
        add(x, x.copy(), x)
    with pytest.raises(ValueError, match="must not overlap input 1"):
        add(table[0], x[:2], table[0])


def test_tensor_arguments_keep_their_values():
    text = "func.func @main(%x: !t) -> !t { %y = linalg.square ins(%x : !t) outs(%x : !t) -> !t return %y : !t }"
    x = np.arange(4, dtype="f4")
    assert tilewright.compile(f"!t = tensor<?xf32>\n{text}")(x).tolist() == [0, 1, 4, 9]
    assert x.tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("element", "dtype"), [("f16", "f2"), ("bf16", ml_dtypes.bfloat16), ("f64", "f8"), ("i8", "i1"), ("i64", "i8")]
)
def test_element_types(element, dtype):
    a = (np.arange(6).reshape(2, 3) - 2).astype(dtype)
    result = tilewright.compile(matmul(2, 2, 3, element))(a, a.T)
    assert result.dtype == dtype and result.tolist() == [[5, -4], [-4, 14]]


def test_scalars_and_several_results():
    kernel = tilewright.compile("""
        func.func @main(%x: tensor<2xi4>, %scale: bf16, %flag: i1, %none: tensor<?xui8>)
            -> (tensor<2xi4>, f32, i1, tensor<?xui8>) {
          %sum = arith.addi %x, %x : tensor<2xi4>
          %wide = arith.extf %scale : bf16 to f32
          return %sum, %wide, %flag, %none : tensor<2xi4>, f32, i1, tensor<?xui8>
        }""")
    total, scale, flag, none = kernel(np.array([-3, 2], "i1"), 1.5, True, np.zeros(0, "u1"))
    assert (total.tolist(), scale, flag, none.shape, none.dtype) == ([-6, 4], 1.5, True, (0,), "u1")
    for wrong in [([16, 0], 1.0, True, []), ([0, 0], 1.0, 2, []), ([0.5, 0], 1.0, True, []), ([0, 0], 1, True, [256])]:
        with pytest.raises(tilewright.ArgumentError):
            kernel(*wrong)


def test_a_number_is_rounded_once_to_bf16():
    kernel = tilewright.compile("""
        func.func @main(%x: bf16) -> f32 {
          %wide = arith.extf %x : bf16 to f32
          return %wide : f32
        }""")
    just_over_half_way = 1 + 2**-8 + 2**-40
    assert kernel(just_over_half_way) == 1 + 2**-7
    assert np.isnan(kernel(float("nan")))


def test_a_failed_check_raises():
    kernel = tilewright.compile("""
        func.func @main(%x: tensor<?xf32>, %at: index) -> f32 {
          %y = tensor.extract %x[%at] : tensor<?xf32>
          return %y : f32
        }""")
    with pytest.raises(tilewright.Error, match="<program>:3:"):
        kernel(A[0], 7)
    assert kernel(A[0], 6) == A[0, 6]


def test_files_as_they_are_saved(tmp_path):
    path = tmp_path / "café.mlir"
    path.write_bytes(("// é\n" + matmul(5, 5, 7)).replace("\n", "\r\n").encode("utf-16"))
    for program in (path, str(path), "\ufeff" + matmul(5, 5, 7)):
        np.testing.assert_allclose(tilewright.compile(program, "none")(A, B), A @ B, rtol=1e-5)
    with pytest.raises(FileNotFoundError):
        tilewright.compile(tmp_path / "missing.mlir")


@pytest.mark.parametrize(
    ("program", "options", "message"),
    [
        ("func.func @main(", {}, "<program>:1:"),
        (3, {}, "must be MLIR text"),
        (matmul(1, 1, 1), {"schedule": "fast"}, "<schedule>:1:"),
        (matmul(1, 1, 1), {"threads": 0}, "from 1 to"),
        (matmul(1, 1, 1), {"engine": "gpu"}, "not 'gpu'"),
        (matmul(1, 1, 1), {"entry": "other"}, "no function `@other`"),
    ],
)
def test_wrong_programs(program, options, message):
    with pytest.raises(tilewright.Error, match=message):
        tilewright.compile(program, **options)


def test_threads_share_a_kernel(product):
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda scale: product(A * scale, B), range(200)))
    np.testing.assert_allclose(results, [A @ B * scale for scale in range(200)], rtol=1e-5)


def test_python_runs_during_a_call():
    """The kernel raises a flag, and waits until another Python thread raises the other."""
    kernel = tilewright.compile("""
        func.func @main(%flags: memref<2xi32>, %own: index, %other: index) -> index {
          %c1 = arith.constant 1 : index
          %patience = arith.constant 20000000000 : index
          %one = arith.constant 1 : i32
          %waited = scf.while (%count = %c1) : (index) -> index {
            memref.store %one, %flags[%own] : memref<2xi32>
            %answer = memref.load %flags[%other] : memref<2xi32>
            %silent = arith.cmpi ne, %answer, %one : i32
            %patient = arith.cmpi ne, %count, %patience : index
            %wait = arith.andi %silent, %patient : i1
            scf.condition(%wait) %count : index
          } do {
          ^body(%count: index):
            %more = arith.addi %count, %c1 : index
            scf.yield %more : index
          }
          return %waited : index
        }""")
    flags = np.zeros(2, "i4")

    def answer():
        while not flags[0]:
            time.sleep(0.001)
        flags[1] = 1

    threading.Thread(target=answer, daemon=True).start()
    assert kernel(flags, 0, 1) < 20000000000


def test_python_runs_during_compilation():
    """With so long an interval, a thread runs only when the other lets go of the GIL."""
    started, order, usual = threading.Event(), [], sys.getswitchinterval()

    def work():
        started.set()
        tilewright.compile(matmul(99, 99, 99))
        order.append("compiled")

    sys.setswitchinterval(1000)
    try:
        thread = threading.Thread(target=work)
        thread.start()
        started.wait()
        order.append("ran")
        thread.join()
    finally:
        sys.setswitchinterval(usual)
    assert order == ["ran", "compiled"]


def test_a_long_function_streams_into_an_output_at_any_address():
    layers = "\n".join(f"%v{i + 1} = linalg.matmul ins(%v{i}, %v0 : !s, !s) outs(%v0 : !s) -> !s" for i in range(13))
    kernel = tilewright.compile(f"""!s = tensor<8x8xf32>
        !t = tensor<2560x2560xf32>
        func.func @main(%v0: !s, %x: !t) -> (!s, !t) {{
          {layers}
          %e = tensor.empty() : !t
          %t = linalg.transpose ins(%x : !t) outs(%e : !t) permutation = [1, 0]
          return %v13, %t : !s, !t
        }}""")
    x = np.arange(2560 * 2560, dtype=np.float32).reshape(2560, 2560)
    room = np.zeros(x.size + 32, np.float32)
    past_a_line = -room.ctypes.data % 64 // 4 + 1
    out = room[past_a_line:][: x.size].reshape(x.shape)
    small = np.zeros((8, 8), np.float32)
    kernel(small, x, out=(small.copy(), out))
    assert np.array_equal(out, x.T)


@pytest.mark.parametrize("low_bits", [0, 1])
def test_weights_are_stored_in_half_the_bytes_only_if_all_fit(low_bits):
    bits = np.random.default_rng(0).standard_normal((64, 65536), "f4").view("u4") & np.uint32(0xFFFF0000)
    bits[-1, -1] |= low_bits
    weights = bits.view("f4")
    program = f"""
    func.func @main(%x: tensor<1x64xf32>) -> tensor<1x65536xf32> {{
      %w = arith.constant dense<"0x{weights.tobytes().hex()}"> : tensor<64x65536xf32>
      %zeros = arith.constant dense<0.0> : tensor<1x65536xf32>
      %y = linalg.matmul ins(%x, %w : tensor<1x64xf32>, tensor<64x65536xf32>) outs(%zeros : tensor<1x65536xf32>) -> tensor<1x65536xf32>
      return %y : tensor<1x65536xf32>
    }}"""
    script = tilewright.tune(program, budget=0)
    assert ("transform.tw.store_halves" in script) == (low_bits == 0)
    for schedule in ("auto", script):
        last_row = tilewright.compile(program, schedule, cache=False)(np.eye(64, dtype="f4")[-1:])
        np.testing.assert_array_equal(last_row, weights[-1:])
