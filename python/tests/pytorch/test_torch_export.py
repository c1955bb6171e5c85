"""Exported programs as kernels, and the pages about PyTorch."""

import pickle
import re
import subprocess
import sys
from pathlib import Path

import pytest
import tilewright
import torch
from conftest import matmul, run_python
from tilewright.torch import Unsupported, to_linalg
from torch_helpers import assert_close, backend, fresh_dynamo  # noqa: F401

nn = torch.nn


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear, self.norm = nn.Linear(12, 40), nn.BatchNorm1d(40)

    def forward(self, x, scale):
        hidden = self.linear(x)
        return self.norm(hidden).softmax(-1) * scale, hidden[1:].argmax(1)


def exported(model):
    rows = torch.export.Dim("rows", min=3)
    return torch.export.export(model, (torch.randn(5, 12), torch.tensor(2.0)), dynamic_shapes=({0: rows}, None))


def test_a_kernel_holds_the_weights_of_its_time():
    model, inputs = Block().eval(), (torch.randn(9, 12), torch.tensor(3.0))
    kernel = tilewright.compile(exported(model))
    with torch.no_grad():
        expected = model(*inputs)
        model.linear.weight.zero_()
    assert str(kernel.parameters[0]) == "tensor<?x12xf32>"
    assert "linalg.matmul" in str(kernel.module)
    assert_close(kernel(*inputs), expected)
    assert_close(pickle.loads(pickle.dumps(kernel))(*inputs), expected)


def test_the_tools_take_it_and_name_its_lines():
    program = exported(Block().eval())
    assert tilewright.check(program, tilewright.tune(program, budget=0))
    line = Block.forward.__code__.co_firstlineno + 1
    assert f"{__file__}:{line}:9" in [finding.place for finding in tilewright.explain(program, "none").findings]


def test_all_unsupported_ops_are_named():
    class Spectral(nn.Module):
        def forward(self, x):
            return torch.linalg.eigvalsh(x) + torch.rand(3)

    with pytest.raises(Unsupported, match=r"(?s)eigh.* at .*test_torch_export.py:\d+.*aten.rand"):
        to_linalg(torch.export.export(Spectral(), (torch.eye(3),)))


def test_a_program_that_changes_a_buffer_is_refused():
    with pytest.raises(Unsupported, match="changes `norm.running_mean` in place"):
        to_linalg(exported(Block().train()))


def test_the_example_of_the_back_end(monkeypatch):
    monkeypatch.setitem(torch._dynamo.backends.registry._BACKENDS, "tilewright", None)
    monkeypatch.setitem(torch._dynamo.backends.registry._COMPILER_FNS, "tilewright", backend)
    page = (Path(__file__).parents[3] / "docs/pytorch.md").read_text()
    (example,) = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    exec(example, {})  # noqa: S102


def test_the_tutorial(tmp_path):
    page = (Path(__file__).parents[3] / "docs/pytorch-tutorial.md").read_text()
    (tmp_path / "tutorial.py").write_text("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)))
    shell = f"set -e; tilewright() {{ '{sys.executable}' -m tilewright \"$@\"; }}; '{sys.executable}' tutorial.py\n"
    shell += "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL))
    done = subprocess.run(["bash", "-c", shell], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert "const float *" in (tmp_path / "libgate.h").read_text()


def test_tensors_pass_without_conversion(monkeypatch):
    class Pair(nn.Module):
        def forward(self, x, y):
            return x * y, x > y

    x, y = torch.randn(2, 3, 5, dtype=torch.bfloat16)
    kernel = tilewright.compile(torch.export.export(Pair(), (x, y)))
    turned = x.t().contiguous().t()
    assert_close((kernel(turned, y), kernel(torch._neg_view(-x), y)), (Pair()(x, y),) * 2)
    with pytest.raises(tilewright.ArgumentError, match="requires a gradient"):
        kernel(nn.Parameter(x), y)
    monkeypatch.delattr(tilewright.Kernel, "_call_converted")
    with torch.no_grad():
        assert_close(kernel(nn.Parameter(x), y), Pair()(x, y))


def test_a_forked_child_does_not_wait_for_pytorchs_threads():
    run_python(f"""
        import os, signal, tilewright, torch
        torch.set_num_threads(2)
        kernel, ones = tilewright.compile({matmul(256, 256, 256)!r}, threads=2), torch.ones(256, 256)
        kernel(ones, ones)
        if (child := os.fork()) == 0:
            signal.alarm(60)
            os._exit(int(kernel(ones, ones).numpy().min() != 256))
        assert os.waitpid(child, 0)[1] == 0
    """)
