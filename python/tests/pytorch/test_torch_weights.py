"""Packed weights are never stale."""

import copy
import gc
import os

import pytest
import torch
from tilewright import _core
from tilewright.torch import _weights
from torch_helpers import assert_close, compiled, count_kernels, fresh_dynamo  # noqa: F401

nn = torch.nn


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.no_grad():
        yield


@pytest.fixture(params=["pages", "copies"])
def noticed_by(request, monkeypatch):
    if request.param == "copies":
        monkeypatch.setattr(_core, "can_protect", lambda spans: [False] * len(spans))


def network():
    """Its filter spans many pages."""
    return nn.Conv1d(96, 128, 1)


def replace(model, alias):
    model.weight.data = torch.randn_like(model.weight)


CHANGES = {
    "in place": lambda model, alias: model.weight.mul_(2),
    "data, in the middle": lambda model, alias: model.weight.data[64, 5].add_(3),
    "data, at the start": lambda model, alias: model.weight.data[0, 0].add_(3),
    "data, at the end": lambda model, alias: model.weight.data[-1, -1].add_(3),
    "a small weight": lambda model, alias: model.bias.data[7].add_(3),
    "an older array": lambda model, alias: alias[70, 3].fill(4),
    "new data": replace,
    "a state dict": lambda model, alias: model.load_state_dict(network().state_dict()),
}


def test_every_change_is_noticed(noticed_by):
    x = torch.randn(1, 96, 4)
    for name, change in CHANGES.items():
        torch._dynamo.reset()
        model = network()
        alias, fast = model.weight.detach().numpy(), compiled(model)
        before = fast(x)
        assert torch.equal(fast(x), before)
        change(model, alias)
        assert not torch.allclose(model(x), before, atol=1e-2), name
        assert_close(fast(x), model(x))


def test_weights_are_packed_once_and_again_when_they_rest(kernels):
    model, x = network(), torch.randn(1, 96, 4)
    fast = compiled(model)
    for _ in range(3):
        assert_close(fast(x), model(x))
    assert kernels == [2]
    model.weight.add_(1)
    for _ in range(_weights.FIRST_WAIT * _weights.WAIT_GROWTH + 3):
        model.bias.add_(1)
        assert_close(fast(x), model(x))
    assert kernels == [2, 0, 1]


def test_modules_of_one_class_keep_their_own_weights(kernels):
    models, x = [network(), network()], torch.randn(1, 96, 4)
    fast = compiled(lambda model, x: model(x))
    for _ in range(_weights.FIRST_WAIT + 2):
        for model in models:
            assert_close(fast(model, x), model(x))
    assert kernels == [2, 0, 2]


def test_two_graphs_both_notice_a_change():
    model, x = network(), torch.randn(1, 96, 4)
    first, second = compiled(lambda x: model(x) + 1), compiled(lambda x: model(x) * 2)
    first(x)
    model.weight.data[64].add_(1)
    assert_close(second(x), model(x) * 2)
    assert_close(first(x), model(x) + 1)


def test_weights_of_inference_mode_are_watched():
    with torch.inference_mode():
        model, x = network(), torch.randn(1, 96, 4)
        fast = compiled(model)
        fast(x)
        model.weight[64].add_(1)
        assert_close(fast(x), model(x))


def test_weights_out_of_alignment_are_packed(kernels):
    memory = bytearray(1 + 4 * 100 * 80)
    model, rows = nn.Embedding(100, 80), torch.tensor([3, 50])
    model.weight.data = torch.frombuffer(memory, dtype=torch.float32, offset=1).view(100, 80).normal_()
    fast = compiled(model)
    assert_close(fast(rows), model(rows))
    memory[1 + 4 * 50 * 80 + 3] ^= 0x80
    assert_close(fast(rows), model(rows))
    assert kernels == [1, 0]


def test_nothing_is_packed_on_request(kernels):
    model, x = network(), torch.randn(1, 96, 4)
    assert_close(compiled(model, pack_weights=False)(x), model(x))
    assert kernels == [0]


def test_a_kernel_keeps_no_weight_alive():
    model, x = network(), torch.randn(1, 96, 4)
    fast, other = compiled(lambda model, x: model(x)), copy.deepcopy(model)
    fast(other, x)
    storage = torch.multiprocessing.reductions.StorageWeakRef(other.weight.untyped_storage())
    del other
    gc.collect()
    assert storage.expired()
    assert_close(fast(model, x), model(x))


def in_child(work):
    if (child := os.fork()) == 0:
        try:
            os._exit(0 if work() else 1)
        finally:
            os._exit(2)
    return os.waitpid(child, 0)[1] == 0


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_watch_across_forks():
    weight, shared = torch.zeros(100_000), torch.zeros(100_000).share_memory_()
    protectable = _core.can_protect([(tensor.data_ptr(), tensor.nbytes) for tensor in (weight, shared)])
    watches = [
        _core.Watch((weight, shared), [_weights.Weight(at, [0], may_protect=protectable[at])]) for at in range(2)
    ]

    def unchanged():
        return [watch.is_unchanged((weight, shared)) for watch in watches]

    def change():
        before = unchanged()
        weight[50_000] = shared[50_000] = 1
        return (before, unchanged()) == ([True, True], [False, False])

    assert in_child(change)
    assert unchanged() == [True, False]
