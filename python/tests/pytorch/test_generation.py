"""Decoding with a cache that is updated in place: the example on a tiny model, and what a token touches."""

import runpy
import subprocess
import sys

import numpy as np
import pytest
import torch
from conftest import ROOT, run_python
from tilewright.torch import to_linalg

F = torch.nn.functional
EXAMPLE = runpy.run_path(str(ROOT / "examples/python/generate.py"))
LAYERS, HEADS, GROUPS, DEPTH, HIDDEN, VOCABULARY = 2, 4, 2, 8, 48, 50
WIDTH = HEADS * DEPTH
CONFIG = {
    "num_hidden_layers": LAYERS,
    "num_attention_heads": HEADS,
    "num_key_value_heads": GROUPS,
    "hidden_size": WIDTH,
    "rms_norm_eps": 1e-5,
    "rope_theta": 100,
}


def seeded_weights():
    layer = {
        "input_layernorm": [WIDTH],
        "post_attention_layernorm": [WIDTH],
        **{f"self_attn.{part}_proj": [WIDTH, WIDTH] for part in "qo"},
        **{f"self_attn.{part}_proj": [GROUPS * DEPTH, WIDTH] for part in "kv"},
        **{f"mlp.{part}_proj": [HIDDEN, WIDTH] for part in ("gate", "up")},
        "mlp.down_proj": [WIDTH, HIDDEN],
    }
    shapes = {f"layers.{number}.{name}": shape for number in range(LAYERS) for name, shape in layer.items()}
    shapes |= {"embed_tokens": [VOCABULARY, WIDTH], "norm": [WIDTH]}
    seeded = torch.Generator().manual_seed(0)
    return {f"model.{name}.weight": torch.randn(shape, generator=seeded) / 2 for name, shape in shapes.items()}


def reference_logits(weights, tokens):
    """For every token at once, in `f64` and without a cache."""

    def weight(name):
        return weights[f"model.{name}.weight"].double()

    def norm(x, name):
        return x / (x.square().mean(-1, keepdim=True) + CONFIG["rms_norm_eps"]).sqrt() * weight(name)

    def turned(x):
        rates = CONFIG["rope_theta"] ** -(torch.arange(0, DEPTH, 2) / DEPTH)
        pairs = torch.complex(*x.chunk(2, -1)) * torch.exp(1j * torch.arange(len(tokens))[:, None, None] * rates)
        return torch.cat([pairs.real, pairs.imag], -1)

    x, future = weight("embed_tokens")[tokens], torch.full([len(tokens)] * 2, -torch.inf).triu(1)
    for layer in (f"layers.{number}." for number in range(LAYERS)):
        h = norm(x, layer + "input_layernorm")
        q, k, v = ((h @ weight(f"{layer}self_attn.{part}_proj").T).view(len(tokens), -1, DEPTH) for part in "qkv")
        k, v = (part.repeat_interleave(HEADS // GROUPS, 1) for part in (k, v))
        shares = (torch.einsum("ihd,jhd->hij", turned(q), turned(k)) / DEPTH**0.5 + future).softmax(-1)
        x = x + torch.einsum("hij,jhd->ihd", shares, v).flatten(1) @ weight(layer + "self_attn.o_proj").T
        h = norm(x, layer + "post_attention_layernorm")
        gate, up, down = (weight(f"{layer}mlp.{part}_proj").T for part in ("gate", "up", "down"))
        x = x + (F.silu(h @ gate) * (h @ up)) @ down
    return norm(x, "norm") @ weight("embed_tokens").T


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_the_example_generates_what_pytorch_does(dtype):
    weights = seeded_weights()
    kernel = EXAMPLE["compile_decoder"](EXAMPLE["Decoder"](CONFIG, weights, dtype).export())
    prompt, cache = [3, 1, 4, 1, 5], EXAMPLE["empty_cache"](kernel, 24)
    tokens = prompt + list(EXAMPLE["generate"](kernel, prompt, cache))
    expected = reference_logits({name: weight.to(dtype) for name, weight in weights.items()}, tokens[:-1])
    assert len(tokens) == 25 and len(set(tokens[5:])) > 5
    assert tokens[5:] == expected[4:].argmax(-1).tolist()

    # The token at place 10 once more: its results are the views, and it needs nothing after them.
    for part in cache:
        part[10:] = np.nan
    logits, *updated = kernel(np.array(tokens[10:11]), *(part[:11] for part in cache))
    np.testing.assert_allclose(logits, expected[10], atol=1e-3)
    for part, result in zip(cache, updated, strict=True):
        assert np.shares_memory(part, result) and np.isfinite(part[:11]).all() and np.isnan(part[11:]).all()


class WholeCache(torch.nn.Module):
    """Attention that is given the whole cache, and takes the filled part itself."""

    def forward(self, token, place, keys, values):
        keys, values = (part.slice_scatter(token, 0, place, place + 1) for part in (keys, values))
        return (keys[: place + 1] @ token[0]).softmax(0) @ values[: place + 1], keys, values


def test_a_token_at_place_10_moves_nothing_that_grows_with_the_cache(tmp_path):
    def remarks(places):
        inputs = (torch.zeros(1, 64), 10, torch.zeros(places, 64), torch.zeros(places, 64))
        program = torch.export.export(WholeCache(), inputs, dynamic_shapes=(None, torch.export.Dim.DYNAMIC, None, None))
        (tmp_path / "step.mlir").write_text(str(to_linalg(program)))
        flags = ["--emit", "mlir", "--remarks", "memory", "--donate", "keys,values"]
        command = [sys.executable, "-m", "tilewright", "build", tmp_path / "step.mlir", *flags]
        said = subprocess.run(command, capture_output=True, text=True, check=True).stderr
        return [line.partition("remark:")[2] for line in said.splitlines() if "remark:" in line]

    assert remarks(128) == remarks(2048) != []
    # To read or write any later page than that of place 10 is a fault.
    run_python(f"""
        import ctypes, mmap, numpy as np, tilewright
        def guarded():
            array = np.frombuffer(mmap.mmap(-1, 2048 * 64 * 4), "f4").reshape(2048, 64)
            rest = ctypes.c_void_p(array.ctypes.data + mmap.PAGESIZE)
            assert ctypes.CDLL(None).mprotect(rest, ctypes.c_size_t(array.nbytes - mmap.PAGESIZE), 0) == 0
            return array
        kernel = tilewright.compile({str(tmp_path / "step.mlir")!r}, donate=["keys", "values"])
        keys, values = guarded(), guarded()
        mixed, *_ = kernel(np.full((1, 64), 2, "f4"), 10, keys, values)
        assert np.allclose(mixed, 2) and (keys[10] == 2).all() and (values[10] == 2).all()
    """)
