"""What the tests of the PyTorch front end share."""

import pytest
import torch
from tilewright.torch import _segment, backend


def compiled(function, *, dynamic=None, **options):
    """Compiled whole, unless the options say otherwise. The package need not be installed for this."""
    return torch.compile(
        function, backend=backend, fullgraph=True, dynamic=dynamic, options={"fallback": False} | options
    )


def assert_close(found, expected):
    torch.testing.assert_close(found, expected, rtol=1e-3, atol=1e-4, equal_nan=True)


@pytest.fixture(autouse=True)
def fresh_dynamo():
    torch._dynamo.reset()
    torch.manual_seed(0)


@pytest.fixture(name="kernels")
def count_kernels(monkeypatch):
    """For each kernel that is compiled, how many weights it has packed."""
    counts, original = [], _segment.Segment._compile

    def counting(segment, packed):
        counts.append(len(packed))
        return original(segment, packed)

    monkeypatch.setattr(_segment.Segment, "_compile", counting)
    return counts
