"""One decoder of SmolLM2-135M's shape with seeded weights, as an ONNX file and as a GGUF file."""

from pathlib import Path

import gguf
import numpy as np
import onnx

LAYERS, HEADS, GROUPS, DEPTH, HIDDEN, VOCABULARY = 30, 9, 3, 64, 1536, 49152
WIDTH, EPSILON, ROPE_BASE, PLACES = HEADS * DEPTH, 1e-5, 100000.0, 2048
# Q4_0 stores each block of 32 weights as a scale in `f16` and then 16 bytes.
BLOCK, BLOCK_BYTES = 32, 18
F16, Q4_0 = gguf.GGMLQuantizationType.F16, gguf.GGMLQuantizationType.Q4_0
# By GGUF's names: the outputs and inputs of each product.
LAYER_MATRICES = {
    "attn_q": (WIDTH, WIDTH),
    "attn_k": (GROUPS * DEPTH, WIDTH),
    "attn_v": (GROUPS * DEPTH, WIDTH),
    "attn_output": (WIDTH, WIDTH),
    "ffn_gate": (HIDDEN, WIDTH),
    "ffn_up": (HIDDEN, WIDTH),
    "ffn_down": (WIDTH, HIDDEN),
}
MATRICES = {f"blk.{layer}.{name}": shape for layer in range(LAYERS) for name, shape in LAYER_MATRICES.items()}
MATRICES["token_embd"] = (VOCABULARY, WIDTH)

Stored = dict[str, np.ndarray]


def seeded_matrices(kind: gguf.GGMLQuantizationType) -> Stored:
    """As GGUF stores them."""
    random = np.random.default_rng(0)
    return {
        name: gguf.quantize((random.random(shape, np.float32) - 0.5) * (2 / shape[1] ** 0.5), kind)
        for name, shape in MATRICES.items()
    }


def write_gguf(path: Path, matrices: Stored, kind: gguf.GGMLQuantizationType) -> None:
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(LAYERS)
    writer.add_head_count(HEADS)
    writer.add_head_count_kv(GROUPS)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(HIDDEN)
    writer.add_vocab_size(VOCABULARY)
    writer.add_context_length(PLACES)
    writer.add_layer_norm_rms_eps(EPSILON)
    writer.add_rope_freq_base(ROPE_BASE)
    writer.add_tokenizer_model("none")
    for name, stored in matrices.items():
        writer.add_tensor(f"{name}.weight", stored, raw_dtype=kind)
    for name in ["output", *(f"blk.{layer}.{part}" for layer in range(LAYERS) for part in ("attn", "ffn"))]:
        writer.add_tensor(f"{name}_norm.weight", np.ones(WIDTH, np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


class Graph:
    """Values are names. An array or a list among a node's inputs becomes a constant."""

    def __init__(self, matrices: Stored, kind: gguf.GGMLQuantizationType) -> None:
        self.matrices, self.kind = matrices, kind
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def name_of(self, value: object) -> str:
        if isinstance(value, str):
            return value
        self.constants.append(onnx.numpy_helper.from_array(np.asarray(value), f"constant{len(self.constants)}"))
        return self.constants[-1].name

    def add(self, op: str, *inputs: object, output: str = "", **attributes: object) -> str:
        output = output or f"value{len(self.nodes)}"
        self.nodes.append(onnx.helper.make_node(op, list(map(self.name_of, inputs)), [output], **attributes))
        return output

    def widened(self, x: object) -> str:
        return self.add("Cast", x, to=onnx.TensorProto.FLOAT)

    def linear(self, x: str, name: str, output: str = "") -> str:
        if self.kind == F16:
            return self.add("MatMul", x, self.widened(self.matrices[name].T), output=output)
        outputs, inputs = MATRICES[name]
        blocks = self.matrices[name].reshape(outputs, -1, BLOCK_BYTES)
        scales = blocks[..., :2].copy().view(np.float16).astype(np.float32).reshape(outputs, -1)
        # A byte holds the weights i and i + 16 in GGUF, and two neighbours in ONNX.
        nibbles = np.concatenate([blocks[..., 2:] & 15, blocks[..., 2:] >> 4], -1)
        packed = nibbles[..., ::2] | nibbles[..., 1::2] << 4
        sizes = {"K": inputs, "N": outputs, "bits": 4, "block_size": BLOCK, "accuracy_level": 4}
        return self.add("MatMulNBits", x, packed, scales, output=output, domain="com.microsoft", **sizes)

    def norm(self, x: str) -> str:
        return self.add("RMSNormalization", x, np.ones(WIDTH, np.float32), epsilon=EPSILON)

    def rotated(self, x: str) -> str:
        turned = self.add("RotaryEmbedding", self.add("Unsqueeze", x, [2]), "cos", "sin", "column", interleaved=1)
        return self.add("Squeeze", turned, [2])

    def attention(self, x: str, layer: int) -> str:
        query, key, value = (
            self.add("Reshape", self.linear(x, f"blk.{layer}.attn_{part}"), [0, heads, DEPTH])
            for part, heads in [("q", HEADS), ("k", GROUPS), ("v", GROUPS)]
        )
        keys = self.add("ScatterND", f"keys{layer}", "column", self.rotated(key), output=f"new_keys{layer}")
        values = self.add("ScatterND", f"values{layer}", "column", value, output=f"new_values{layer}")
        by_head = [
            self.add("Unsqueeze", self.add("Transpose", part, perm=[1, 0, 2]), [0])
            for part in (self.rotated(query), keys, values)
        ]
        mixed = self.add("Transpose", self.add("Attention", *by_head, "is_visible"), perm=[2, 0, 1, 3])
        return self.linear(self.add("Reshape", mixed, [0, WIDTH]), f"blk.{layer}.attn_output")

    def feed_forward(self, x: str, layer: int) -> str:
        gate, up = (self.linear(x, f"blk.{layer}.ffn_{part}") for part in ("gate", "up"))
        gated = self.add("Mul", self.add("Mul", gate, self.add("Sigmoid", gate)), up)
        return self.linear(gated, f"blk.{layer}.ffn_down")

    def decoder(self) -> None:
        angles = np.arange(PLACES)[:, None] * ROPE_BASE ** -(np.arange(0, DEPTH, 2) / DEPTH)
        self.add("Identity", np.cos(angles, dtype=np.float32), output="cos")
        self.add("Identity", np.sin(angles, dtype=np.float32), output="sin")
        self.add("Unsqueeze", "places", [1], output="column")
        filled = self.add("Range", 0, self.add("Gather", self.add("Shape", "keys0"), 0), 1)
        self.add("LessOrEqual", filled, "column", output="is_visible")
        table = gguf.dequantize(self.matrices["token_embd"], self.kind).astype(np.float16)
        x = self.widened(self.add("Gather", table, "tokens"))
        for layer in range(LAYERS):
            x = self.add("Add", x, self.attention(self.norm(x), layer))
            x = self.add("Add", x, self.feed_forward(self.norm(x), layer))
        self.linear(self.norm(self.add("Gather", x, [-1])), "token_embd", output="logits")


def write_onnx(path: Path, matrices: Stored, kind: gguf.GGMLQuantizationType) -> None:
    """It takes tokens, their places, and the cache up to the last of those. It gives the last logits and the cache."""
    graph, value = Graph(matrices, kind), onnx.helper.make_tensor_value_info
    graph.decoder()
    real, cache = onnx.TensorProto.FLOAT, [f"{part}{layer}" for layer in range(LAYERS) for part in ("keys", "values")]
    inputs = [value(name, onnx.TensorProto.INT64, ["count"]) for name in ("tokens", "places")]
    inputs += [value(name, real, ["filled", GROUPS, DEPTH]) for name in cache]
    outputs = [value("logits", real, [1, VOCABULARY])]
    outputs += [value(f"new_{name}", real, ["filled", GROUPS, DEPTH]) for name in cache]
    opsets = [onnx.helper.make_opsetid("", 23), onnx.helper.make_opsetid("com.microsoft", 1)]
    whole = onnx.helper.make_graph(graph.nodes, "decoder", inputs, outputs, graph.constants)
    onnx.save(onnx.helper.make_model(whole, opset_imports=opsets), path)
