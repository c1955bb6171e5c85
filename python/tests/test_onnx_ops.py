"""What the standard's tests leave out, beside ONNX Runtime: open sizes, control flow, and its own ops."""

import numpy as np
import pytest
import tilewright
from onnx_models import assert_like_onnx_runtime, codes, floats, model, one_node, rng

f32, i32, i64, u8 = np.float32, np.int32, np.int64, np.uint8


def test_sizes_with_different_names_broadcast_at_run_time():
    made = model("main (float[N, 3] x, float[M, K] y) => (float[?, 3] z) { z = Add(x, y) }")
    shapes = [((4, 3), (4, 3)), ((1, 3), (5, 1)), ((5, 3), (1, 3)), ((0, 3), (1, 1))]
    assert_like_onnx_runtime(made, *([floats(*x), floats(*y)] for x, y in shapes))
    with pytest.raises(tilewright.Error, match="do not broadcast"):
        tilewright.compile(made.SerializeToString())(floats(2, 3), floats(3, 3))


def test_shape_computations_leave_only_sizes():
    text = """main (float[B, S, 12] x) => (float[?, ?, ?, ?] y) {
        shape = Shape(x)
        leading = Slice(shape, zero, two)
        wanted = Concat<axis = 0>(leading, heads)
        split = Reshape(x, wanted)
        y = Transpose<perm = [0, 2, 1, 3]>(split)
    }"""
    made = model(text, zero=[0], two=[2], heads=[3, -1])
    printed = str(tilewright.ir.Module.parse(made.SerializeToString()))
    assert "tensor<?x3x?x4xf32>" in printed and "i64" not in printed
    assert_like_onnx_runtime(made, [floats(2, 5, 12)], [floats(1, 1, 12)])


def test_shapes_and_slices_from_data():
    made = model("main (float[N, 6] x, int64[3] shape) => (float[?, ?, ?] y) { y = Reshape(x, shape) }")
    assert_like_onnx_runtime(made, *([floats(4, 6), shape] for shape in [[0, -1, 2], [2, 2, 6], [-1, 0, 1]]))
    text = "main (float[N] x, int64[1] a, int64[1] b, int64[1] c) => (float[?] y) { y = Slice(x, a, b, axes, c) }"
    ends = [-(2**63), -20, -3, 0, 2, 7, 20, 2**63 - 2]
    calls = [[floats(7), [a], [b], [c]] for a in ends for b in ends for c in [-3, -1, 1, 2]]
    assert_like_onnx_runtime(model(text, axes=[0]), *calls)


def test_a_branch_may_change_a_size():
    text = """main (bool c, float[N] x) => (float[?] y) {
        z = If(c) <then_branch = yes () => (float[?] a) { a = Concat<axis = 0>(x, x) },
                   else_branch = no () => (float[?] b) { b = Neg(x) }>
        y = Relu(z)
    }"""
    assert_like_onnx_runtime(model(text), [True, floats(3)], [False, floats(4)])


def test_a_loop_ends_by_its_data_and_grows_what_it_carries():
    text = """main (int64 most, float limit, float[N] x) => (float[?] all, float[?, ?] history) {
        all, last, history = Loop(most, go, x, x) <body = body (int64 i, bool c, float[?] a, float[?] v)
                => (bool more, float[?] longer, float[?] next, float[?] shown) {
            step = Cast<to = 1>(i)
            next = Add(v, step)
            longer = Concat<axis = 0>(a, next)
            shown = Tanh(next)
            more = Less(step, limit)
        }>
    }"""
    calls = [[most, f32(limit), floats(3)] for most, limit in [(100, 20), (4, 20), (9, -1)]]
    assert_like_onnx_runtime(model(text, go=True), *calls)


def test_a_scan_goes_along_any_axis_in_either_direction():
    text = """main (float[3] s, float[3, T] x) => (float[3] last, float[3, T] all) {
        last, all = Scan(s, x) <num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1],
                scan_output_axes = [-1], scan_output_directions = [1],
                body = body (float[3] a, float[3] b) => (float[3] c, float[3] d) { c = Add(a, b) d = Mul(c, a) }>
    }"""
    assert_like_onnx_runtime(model(text), [floats(3), floats(3, 5)], [floats(3), floats(3, 1)])


def test_functions_pass_attributes_on():
    text = """main (float[N] x) => (float[N] y) { t = local.twice<slope = 0.5>(x)  y = local.once(t) }
        <domain: "local", opset_import: ["": 21]>
        once <slope: float = 0.25> (a) => (b) { b = LeakyRelu<alpha: float = @slope>(a) }
        <domain: "local", opset_import: ["": 21, "local": 1]>
        twice <slope> (a) => (b) { c = local.once<slope: float = @slope>(a)  b = local.once<slope: float = @slope>(c) }"""
    kernel = tilewright.compile(model(text).SerializeToString())
    assert kernel(f32([-16, 3])).tolist() == [-1, 3]


def test_sequences_of_a_known_length():
    text = """main (float[3, N] x) => (float[?, ?] y) {
        parts = SplitToSequence<keepdims = 0>(x)
        first = SequenceAt(parts, zero)
        more = SequenceInsert(parts, first)
        fewer = SequenceErase(more, one)
        y = ConcatFromSequence<axis = 1, new_axis = 1>(fewer)
    }"""
    assert_like_onnx_runtime(model(text, zero=0, one=1), [floats(3, 4)])


def test_sizes_that_depend_on_data_may_be_zero():
    text = """main (float[N, M] x) => (int64[2, ?] places, float[?] y) {
        positive = Greater(x, zero)
        places = NonZero(positive)
        rows = Transpose(places)
        picked = GatherND(x, rows)
        y = Sqrt(picked)
    }"""
    assert_like_onnx_runtime(model(text, zero=f32(0)), [floats(5, 7)], [-abs(floats(2, 3))], [floats(0, 3)])


def test_a_transposed_convolution_at_open_sizes():
    text = """main (float[N, 4, H, W] x) => (float[?, ?, ?, ?] y) {
        y = ConvTranspose<strides = [2, 3], pads = [1, 2, 1, 0], group = 2>(x, w, b)
    }"""
    assert_like_onnx_runtime(model(text, w=floats(4, 3, 4, 6), b=floats(6)), [floats(2, 4, 5, 3)], [floats(1, 4, 1, 1)])


@pytest.mark.parametrize("mode", ["reflect", "edge", "wrap"])
def test_a_pad_repeats_a_tensor_of_any_length(mode):
    text = f'main (float[2, N] x) => (float[?, ?] y) {{ y = Pad<mode = "{mode}">(x, pads) }}'
    kernel = tilewright.compile(model(text, pads=[1, 3, 0, 5]).SerializeToString())
    for x in [floats(2, length) for length in [1, 2, 4, 40]]:
        np.testing.assert_array_equal(kernel(x), np.pad(x, [(1, 0), (3, 5)], mode))


def test_random_numbers_follow_their_seed_and_their_distribution():
    text = """main (float[N] x) => (float[N] a, float[N] b, float[N] c, float[N] d) {
        a = RandomNormalLike<seed = 1.0, mean = 2.0, scale = 3.0>(x)
        b = RandomNormalLike<seed = 1.0, mean = 2.0, scale = 3.0>(x)
        c = RandomUniformLike<low = -1.0>(x)
        d = RandomUniformLike<low = -1.0>(x)
    }"""
    a, b, c, d = tilewright.compile(model(text).SerializeToString())(floats(100_000))
    assert (a == b).all() and abs(a.mean() - 2) < 0.05 and abs(a.std() - 3) < 0.05
    assert -1 <= c.min() < -0.99 and 0.99 < c.max() < 1 and abs(np.corrcoef(c, d)[0, 1]) < 0.02


def test_each_trip_of_a_loop_draws_other_numbers():
    text = """main (int64 n) => (float[?, 4] y) { y = Loop(n, "") <body = body (int64 i, bool c) => (bool d, float[4] r) {
        d = Identity(c)  r = RandomUniform<shape = [4], seed = 3.0>() }> }"""
    assert len(np.unique(tilewright.compile(model(text).SerializeToString())(np.asarray(5)))) == 20


@pytest.mark.parametrize("op", ["Conv", "MatMul", "Gemm"])
def test_a_product_between_quantization_pairs_is_taken_in_integers(op):
    shape, weights, axis, attributes = {
        "Conv": ([2, 6, 5, 5], codes(4, 3, 3, 3, dtype=np.int8), 0, "<pads = [1, 1, 1, 1], group = 2>"),
        "MatMul": ([2, 3, 8], codes(8, 4, dtype=np.int8), 1, ""),
        "Gemm": ([3, 8], codes(4, 8, dtype=np.int8), 0, "<transB = 1>"),
    }[op]
    text = f"""main (float{shape} x) => (float y) {{
        q = QuantizeLinear(x, scale, zero)
        a = DequantizeLinear(q, scale, zero)
        b = DequantizeLinear<axis = {axis}>(weights, scales)
        y = {op}{attributes}(a, b)
    }}"""
    made = model(text, scale=f32(0.02), zero=u8(120), weights=weights, scales=abs(floats(4)) / 100)
    made.graph.output[0].type.tensor_type.ClearField("shape")
    assert "arith.muli" in str(tilewright.ir.Module.parse(made.SerializeToString()))
    assert_like_onnx_runtime(made, [floats(*shape)])


def recurrent(op, gates, **attributes):
    inputs = [floats(5, 3, 4), floats(2, gates * 6, 4), floats(2, gates * 6, 6), floats(2, gates * 12)]
    inputs += [i32([5, 2, 3]), floats(2, 3, 6)] + ([floats(2, 3, 6), floats(2, 18)] if op == "LSTM" else [])
    return one_node(op, inputs, 2 + (op == "LSTM"), [1, 2], hidden_size=6, direction="bidirectional", **attributes)


def blocks(bits, zeros):
    inputs = [floats(2, 3, 80), codes(7, 3, 4 * bits), abs(floats(21)) / 2**bits, zeros, None, floats(7)]
    constant = [1, 2] if zeros is None else [1, 2, 3]
    return one_node("com.microsoft.MatMulNBits", inputs, 1, constant, K=80, N=7, bits=bits, block_size=32)


def grouped(new, past, lengths, packed=False, **attributes):
    operands = [floats(len(lengths), new, heads * 16) for heads in [4, 2, 2]]
    operands = [np.concatenate(operands, 2), None, None] if packed else operands
    cache = [floats(len(lengths), 2, past, 16) for _ in "kv"]
    angles = [floats(20, 8), floats(20, 8)] if attributes.get("do_rotary") else []
    inputs = [*operands, *cache, i32(lengths) - 1, i32(max(lengths)), *angles]
    return one_node("com.microsoft.GroupQueryAttention", inputs, 3, num_heads=4, kv_num_heads=2, **attributes)


def microsoft(op, inputs, *more, **attributes):
    return one_node(f"com.microsoft.{op}", inputs, *more, **attributes)


def quantized(*shape):
    return [codes(*shape), f32(0.02), u8(100)]


def transposed(taps, **attributes):
    inputs = [floats(2, 4, *[5] * len(taps)), floats(4, 3, *taps), floats(3 * attributes.get("group", 1))]
    return one_node("ConvTranspose", inputs, 1, [1], **attributes)


def marks(*shape):
    return i32(np.arange(shape[-1]) < rng.integers(1, shape[-1] + 1, (*shape[:-1], 1)))


def qkv():
    return [floats(2, 3, 8), floats(2, 5, 8), floats(2, 5, 12)]


def projection():
    return [floats(2, 3, 8), floats(8, 24), floats(24)]


CASES = {
    "lstm": lambda: recurrent("LSTM", 4, clip=3.0),
    "gru": lambda: recurrent("GRU", 3),
    "gru, linear first": lambda: recurrent("GRU", 3, linear_before_reset=1),
    "rnn": lambda: recurrent("RNN", 1, activations=["LeakyRelu", "Softsign"], activation_alpha=[0.1, 0.0]),
    "transposed by phases": lambda: transposed([4, 6], strides=[2, 3], pads=[1, 2, 1, 0], group=2),
    "transposed, longer": lambda: transposed([3], strides=[2], pads=[1, 1], output_padding=[1], group=4),
    "transposed, cut deep": lambda: transposed([2], strides=[3], pads=[3, 4], dilations=[2]),
    "softmax of opset 11": lambda: one_node("Softmax", [floats(2, 3, 4)], opset=11),
    "upsample": lambda: one_node("Upsample", [floats(1, 2, 3, 4)], opset=7, scales=[1, 1, 1.5, 2.0], mode="linear"),
    "pad of opset 7": lambda: one_node("Pad", [floats(3, 4)], opset=7, pads=[1, -1, 0, 2], value=2.0),
    "4 bits": lambda: blocks(4, None),
    "4 bits with zero points": lambda: blocks(4, codes(14)),
    "4 bits with real zero points": lambda: blocks(4, floats(21)),
    "8 bits": lambda: blocks(8, None),
    "2 bits": lambda: blocks(2, None),
    "gathered blocks": lambda: microsoft(
        "GatherBlockQuantized",
        [codes(9, 32), i64([[8, 0, -2]]), floats(9, 2), codes(9, 1)],
        1,
        [0, 2, 3],
        block_size=32,
    ),
    "prompt": lambda: grouped(5, 0, [5, 5], do_rotary=1),
    "next token": lambda: grouped(1, 6, [7, 4], packed=True, do_rotary=1, rotary_interleaved=1),
    "later prompt": lambda: grouped(3, 6, [9], local_window_size=4, softcap=2.0),
    "heads": lambda: microsoft(
        "MultiHeadAttention", [*qkv(), floats(28), marks(2, 5), floats(1, 2, 3, 5)], num_heads=2
    ),
    "heads with a past": lambda: microsoft(
        "MultiHeadAttention",
        [*(floats(2, 3, 8) for _ in "qkv"), None, None, None, floats(2, 2, 4, 4), floats(2, 2, 4, 4)],
        3,
        num_heads=2,
        unidirectional=1,
    ),
    "projected": lambda: microsoft("Attention", [*projection(), i32([3, 1])], num_heads=2, scale=0.3),
    "projected with a past": lambda: microsoft(
        "Attention", [*projection(), marks(2, 7), floats(2, 2, 2, 4, 4)], 2, num_heads=2, unidirectional=1
    ),
    "projected in bytes": lambda: microsoft(
        "QAttention",
        [codes(2, 3, 8), codes(8, 24), floats(24), f32(0.01), f32(0.01), marks(2, 3), u8(128), u8(120)],
        num_heads=2,
    ),
    "rotary": lambda: microsoft("RotaryEmbedding", [floats(2, 3, 16), i64([2]), floats(9, 4), floats(9, 4)]),
    "rotary in part": lambda: microsoft(
        "RotaryEmbedding",
        [floats(1, 2, 3, 8), i64([[4, 0, 1]]), floats(9, 2), floats(9, 2)],
        interleaved=1,
        rotary_embedding_dim=4,
        num_heads=2,
    ),
    "skip": lambda: microsoft("SkipLayerNormalization", [floats(2, 3, 8), floats(1, 3, 8), *floats(3, 8)]),
    "skip, simplified": lambda: microsoft("SkipSimplifiedLayerNormalization", [*floats(2, 2, 3, 8), *floats(2, 8)]),
    "simplified": lambda: one_node("SimplifiedLayerNormalization", [floats(2, 3, 8), floats(8)]),
    "embedded": lambda: microsoft(
        "EmbedLayerNormalization",
        [i32([[1, 4, 2]]), i32([[0, 1, 1]]), floats(5, 8), floats(6, 8), floats(2, 8), *floats(2, 8), i32([[1, 1, 0]])],
        2,
    ),
    "bias gelu": lambda: microsoft("BiasGelu", [floats(3, 8), floats(8)]),
    "fast gelu": lambda: microsoft("FastGelu", [floats(3, 8), floats(8)]),
    "quick gelu": lambda: microsoft("QuickGelu", [floats(3, 8)]),
    "fused product": lambda: microsoft("FusedMatMul", [floats(2, 4, 3), floats(5, 4)], transA=1, transB=1, alpha=0.5),
    "fused convolution": lambda: microsoft(
        "FusedConv", [floats(1, 2, 5, 5), floats(3, 2, 3, 3)], activation="Clip", activation_params=[-1.0, 2.0]
    ),
    "dynamic product": lambda: microsoft(
        "DynamicQuantizeMatMul", [floats(3, 8), codes(8, 4), abs(floats(4)) / 100, codes(4), floats(4)]
    ),
    "product to floats": lambda: microsoft(
        "MatMulIntegerToFloat", [codes(3, 8), codes(8, 4), f32([0.1]), abs(floats(4)) / 100, u8([7]), codes(4)]
    ),
    "quantized gemm": lambda: microsoft("QGemm", [*quantized(3, 8), *quantized(4, 8), i32([1, -900, 3, 70])], transB=1),
}
# Two runtimes may round a half to different codes.
CODES = {
    "sum": lambda: microsoft("QLinearAdd", [*quantized(3, 8), *quantized(8), f32(0.037), u8(90)]),
    "product": lambda: microsoft("QLinearMul", [*quantized(3, 8), *quantized(8), f32(0.037), u8(90)]),
    "sigmoid": lambda: microsoft("QLinearSigmoid", [*quantized(3, 8), f32(0.004), u8(0)]),
    "mean": lambda: microsoft("QLinearGlobalAveragePool", [*quantized(1, 3, 4, 4), f32(0.01), u8(90)]),
    "concat": lambda: microsoft("QLinearConcat", [f32(0.03), u8(9), *quantized(2, 3), *quantized(2, 1)], axis=1),
}


@pytest.mark.parametrize("name", CASES)
def test_like_onnx_runtime(name):
    assert_like_onnx_runtime(*CASES[name]())


@pytest.mark.parametrize("name", CODES)
def test_codes_like_onnx_runtime(name):
    assert_like_onnx_runtime(*CODES[name](), tolerance=(0, 1))


def test_an_unknown_attribute_of_a_vendor_is_refused():
    made, _ = grouped(1, 2, [3], smooth_softmax=1)
    with pytest.raises(tilewright.Error, match="`smooth_softmax` is not supported"):
        tilewright.compile(made.SerializeToString())
    made, _ = microsoft("MultiHeadAttention", qkv(), num_heads=2, from_the_future=1)
    with pytest.raises(tilewright.Error, match="`from_the_future` is not supported"):
        tilewright.compile(made.SerializeToString())
