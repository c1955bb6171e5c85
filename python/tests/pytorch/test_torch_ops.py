"""A seeded part of PyTorch's own operator samples. `TILEWRIGHT_TORCH_OPS=1000` takes all."""

import itertools
import os
import random
import re

import pytest
import torch
from torch_helpers import assert_close, compiled, fresh_dynamo  # noqa: F401

pytest.importorskip("expecttest")

from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves, tree_map_only

# Their results are random or unspecified, or Dynamo cannot trace them.
LEFT_OUT = re.compile(
    "empty|rand|normal|uniform|bernoulli|multinomial|dropout|rrelu|cauchy|expon|geom|jiterator|sparse"
)
# One of each family, which must be compiled whole.
WHOLE = """addbmm cat cdist cummax diagonal_scatter div.floor_rounding index_put index_reduce.mean masked_scatter median
native_group_norm nn.functional.adaptive_max_pool2d nn.functional.avg_pool2d nn.functional.conv_transpose2d
nn.functional.interpolate.bilinear nn.functional.max_pool3d pow scatter_reduce.amax searchsorted slice_scatter topk
var_mean __getitem__""".split()  # noqa: SIM905
OPS = {
    op.full_name: op for op in op_db if not LEFT_OUT.search(op.full_name) and op.supports_dtype(torch.float32, "cpu")
}
DRAWN = random.Random(0).sample(sorted(OPS), min(int(os.environ.get("TILEWRIGHT_TORCH_OPS", "40")), len(OPS)))


def call(op, sample, prepare):
    def function(*arguments, **keywords):
        return op.op(*arguments, **keywords)

    arguments, keywords = tree_map_only(torch.Tensor, torch.clone, ((sample.input, *sample.args), sample.kwargs))
    torch._dynamo.reset()
    return tree_leaves(prepare(function)(*arguments, **keywords))


def is_traceable(op, sample, expected):
    try:
        assert_close(call(op, sample, lambda it: torch.compile(it, backend="aot_eager", fullgraph=True)), expected)
    except Exception:  # noqa: BLE001 - whatever it is, it is not ours.
        return False
    return True


@pytest.mark.parametrize("name", dict.fromkeys(WHOLE + DRAWN))
def test_an_op_gives_eagers_results(name):
    op = OPS[name]
    samples = list(itertools.islice(op.sample_inputs("cpu", torch.float32), 60))
    for sample in random.Random(0).sample(samples, min(2, len(samples))):
        expected = call(op, sample, lambda function: function)
        try:
            assert_close(call(op, sample, lambda function: compiled(function, fallback=name not in WHOLE)), expected)
        except Exception:
            if name in WHOLE or is_traceable(op, sample, expected):
                raise
