#!/usr/bin/env python3
"""Answers a question with SmolLM2. It needs `pip install torch huggingface_hub safetensors tokenizers`.

One kernel reads the prompt and then makes each token. The cache of keys and values is allocated once. Each call is
given the part that it fills, as a donated view, so it writes only the new places and never sees the empty ones.
"""

import argparse
import contextlib
import json
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tilewright
import torch
from torch import Tensor
from torch.export import Dim, ExportedProgram
from torch.nn import functional as F

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CHAT = "<|im_start|>user\n{}<|im_end|>\n<|im_start|>assistant\n"
WEIGHT_TYPES = {"bf16": torch.bfloat16, "f16": torch.float16, "f32": torch.float32}


class Decoder(torch.nn.Module):
    """A Llama with tied embeddings, from the `config.json` and the weights of Hugging Face's format."""

    def __init__(self, config: dict[str, Any], weights: dict[str, Tensor], dtype: torch.dtype) -> None:
        super().__init__()
        self.layers, self.groups = config["num_hidden_layers"], config["num_key_value_heads"]
        self.depth = config["hidden_size"] // config["num_attention_heads"]
        self.epsilon = config["rms_norm_eps"]
        self.rates = config["rope_theta"] ** -torch.linspace(0, 1, self.depth // 2 + 1)[:-1]
        self.weights = {name: weight.to(dtype) for name, weight in weights.items()}

    def weight(self, name: str) -> Tensor:
        # The compiler moves this widening into the product, so the weights stay narrow in memory.
        return self.weights[f"model.{name}.weight"].float()

    def norm(self, x: Tensor, name: str) -> Tensor:
        return F.rms_norm(x, x.shape[-1:], self.weight(name), self.epsilon)

    def heads(self, x: Tensor, name: str) -> Tensor:
        return F.linear(x, self.weight(name)).unflatten(1, (-1, self.depth))

    def forward(self, tokens: Tensor, cache: list[Tensor]) -> list[Tensor]:
        """The cache's last places are for `tokens`. Gives the last token's logits, and then the cache with them."""
        end = cache[0].shape[0]
        start = end - tokens.shape[0]
        places = torch.arange(start, end)[:, None]
        angles, is_visible = (places * self.rates)[:, None], torch.arange(end) <= places
        cos, sin = angles.cos(), angles.sin()

        def rotated(x: Tensor) -> Tensor:
            real, imaginary = x.chunk(2, -1)
            return torch.cat([real * cos - imaginary * sin, real * sin + imaginary * cos], -1)

        x = F.embedding(tokens, self.weights["model.embed_tokens.weight"]).float()
        updated = []
        for number in range(self.layers):
            layer = f"layers.{number}"
            normed = self.norm(x, f"{layer}.input_layernorm")
            query, key, value = (self.heads(normed, f"{layer}.self_attn.{part}_proj") for part in "qkv")
            keys = cache[2 * number].slice_scatter(rotated(key), 0, start, end)
            values = cache[2 * number + 1].slice_scatter(value, 0, start, end)
            updated += [keys, values]
            q, k, v = (part.transpose(0, 1)[None] for part in (rotated(query), keys, values))
            mixed = F.scaled_dot_product_attention(q, k, v, is_visible, enable_gqa=True)
            x = x + F.linear(mixed[0].transpose(0, 1).flatten(1), self.weight(f"{layer}.self_attn.o_proj"))
            normed = self.norm(x, f"{layer}.post_attention_layernorm")
            gate, up = (F.linear(normed, self.weight(f"{layer}.mlp.{part}_proj")) for part in ("gate", "up"))
            x = x + F.linear(F.silu(gate) * up, self.weight(f"{layer}.mlp.down_proj"))
        return [F.linear(self.norm(x[-1:], "norm"), self.weight("embed_tokens"))[0], *updated]

    def export(self) -> ExportedProgram:
        """With the numbers of tokens and of places left open."""
        cache = [torch.zeros(8, self.groups, self.depth) for _ in range(2 * self.layers)]
        shapes = ({0: Dim.DYNAMIC}, [{0: Dim("places")}] * len(cache))
        return torch.export.export(self, (torch.arange(3), cache), dynamic_shapes=shapes)


def compile_decoder(program: ExportedProgram, threads: int | None = None) -> tilewright.Kernel:
    cache = program.graph_signature.user_inputs[1:]
    return tilewright.compile(program, donate=cache, threads=threads)


def empty_cache(kernel: tilewright.Kernel, places: int) -> list[np.ndarray]:
    return [np.zeros([places, *parameter.shape[1:]], np.float32) for parameter in kernel.parameters[1:]]


def generate(kernel: tilewright.Kernel, prompt: list[int], cache: list[np.ndarray]) -> Iterator[int]:
    """The most likely next tokens, until the cache is full."""
    tokens = prompt
    for end in range(len(prompt), len(cache[0]) + 1):
        logits, *_ = kernel(np.array(tokens), *(part[:end] for part in cache))
        tokens = [int(logits.argmax())]
        yield tokens[0]


@contextlib.contextmanager
def progress(stage: str) -> Iterator[None]:
    """Prints a dot for each second that the stage takes."""
    done = threading.Event()

    def tick() -> None:
        print(stage, end=" ", file=sys.stderr, flush=True)
        while not done.wait(1):
            print(".", end="", file=sys.stderr, flush=True)
        print(file=sys.stderr)

    ticker = threading.Thread(target=tick)
    ticker.start()
    try:
        yield
    finally:
        done.set()
        ticker.join()


def main() -> None:
    from huggingface_hub import snapshot_download
    from safetensors.torch import load_file
    from tokenizers import Tokenizer
    from tokenizers.decoders import DecodeStream

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("question")
    parser.add_argument("--folder", type=Path, help="a copy of the model, in place of the hub's")
    parser.add_argument("--weights", choices=WEIGHT_TYPES, default="bf16", help="activations are always f32")
    parser.add_argument("--places", type=int, default=2048, help="the most tokens of question and answer together")
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()

    files = ["config.json", "model.safetensors", "tokenizer.json"]
    folder = options.folder or Path(snapshot_download(MODEL, allow_patterns=files))
    config = json.loads((folder / "config.json").read_text())
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    prompt = tokenizer.encode(CHAT.format(options.question)).ids
    if len(prompt) > options.places:
        parser.error(f"the question takes {len(prompt)} tokens, but --places is {options.places}")
    with progress("exporting"):
        program = Decoder(config, load_file(folder / "model.safetensors"), WEIGHT_TYPES[options.weights]).export()
    with progress("compiling"):
        kernel = compile_decoder(program, options.threads)

    text, count, start = DecodeStream(skip_special_tokens=True), 0, time.perf_counter()
    for token in generate(kernel, prompt, empty_cache(kernel, options.places)):
        count += 1
        if token == config["eos_token_id"]:
            break
        print(text.step(tokenizer, token) or "", end="", flush=True)
    print(flush=True)
    print(f"{count} tokens, {count / (time.perf_counter() - start):.0f} a second", file=sys.stderr)


if __name__ == "__main__":
    main()
