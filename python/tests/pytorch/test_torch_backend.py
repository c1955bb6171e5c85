"""`torch.compile`: results, strides, aliases, open sizes, gradients and what is handed back."""

import copy
import threading
import tomllib
from importlib.metadata import EntryPoint
from pathlib import Path

import pytest
import torch
from torch_helpers import assert_close, backend, compiled, count_kernels, fresh_dynamo  # noqa: F401

nn, F = torch.nn, torch.nn.functional


def test_the_entry_point_names_the_back_end():
    project = tomllib.loads((Path(__file__).parents[3] / "pyproject.toml").read_text())["project"]
    assert EntryPoint("", project["entry-points"]["torch_dynamo_backends"]["tilewright"], "").load() is backend
    assert not any("torch" in dependency for dependency in project["dependencies"])


def test_types_promote_as_in_eager():
    def mixed(i, u, h, f, b):
        return (
            (i + u, i / 2, i // -3, i % -3, u * 2.5, u - 9, h + f[0], h * f, h.sum(), b + b, b.sum(), i**2, u > i),
            (h == 0.5, f.to(torch.uint8), torch.where(b, i, f), i.float().mean(), u.cumsum(0), i >> 1, ~b, f // 0.1),
        )

    inputs = (
        torch.tensor([-7, 0, 5, 100], dtype=torch.int32),
        torch.tensor([200, 0, 3, 255], dtype=torch.uint8),
        torch.tensor([0.5, -1.25, 3, 1e3], dtype=torch.bfloat16),
        torch.tensor([1.0, 2.7, 200.1, -0.0]),
        torch.tensor([True, False, True, True]),
    )
    torch.testing.assert_close(compiled(mixed)(*inputs), mixed(*inputs))


@pytest.mark.parametrize(
    "view",
    [
        lambda x: x.contiguous(memory_format=torch.channels_last),
        lambda x: x.permute(3, 0, 2, 1),
        lambda x: x[:, 1:, ::2],
        lambda x: x[:1, :, :1].expand(3, -1, 4, -1),
    ],
)
def test_results_have_eagers_strides(view):
    def function(x):
        return x.sin() + 1, (x * 2).transpose(0, 2)[1:], x.flatten(1).sum(1)

    x = view(torch.randn(2, 3, 4, 5))
    torch.testing.assert_close(compiled(function)(x), function(x), check_stride=True)


def test_views_alias_and_copies_do_not():
    def function(x):
        y = x + 1
        return x[1], y, y.t(), x.clone(), x.clone()

    x = torch.zeros(3, 2)
    row, y, turned, first, second = compiled(function)(x)
    row += 5
    turned[0, 1] = 9
    first += 1
    assert (x[1, 0], y[1, 0], second.sum()) == (5, 9, 0)
    assert first.resize_(100).shape == (100,)


def test_inputs_are_changed_in_place():
    def function(x, y):
        x[1:, 0] += y[:2]
        y.mul_(2)
        return x.sum() + y

    ours = torch.randn(3, 4), torch.randn(3)
    theirs = copy.deepcopy(ours)
    assert_close((compiled(function)(*ours), ours), (function(*theirs), theirs))


def test_new_sizes_compile_nothing(kernels):
    layer = nn.TransformerEncoderLayer(16, 2, 24, dropout=0, batch_first=True).requires_grad_(False)

    def function(x):
        length = x.shape[1]
        y = layer(x + torch.arange(length)[:, None] / length)
        return torch.cat([y, y[:, 1:] * length**-0.5], 1).flatten(0, 1)[::2] + 1

    fast = compiled(function)
    for shape in [(2, 5), (3, 9), (7, 33)]:
        x = torch.randn(*shape, 16)
        torch._dynamo.mark_dynamic(x, [0, 1])
        assert_close(fast(x), function(x))
    assert len(kernels) == 1


def test_a_number_is_an_argument(kernels):
    def function(x, count):
        return x.repeat(count) * count

    fast = compiled(function, dynamic=True)
    for count in (3, 5):
        assert_close(fast(torch.arange(7.0), count), function(torch.arange(7.0), count))
    assert len(kernels) == 1


def test_a_float_may_change():
    def function(x, factor):
        return (x * factor + factor / 3).clamp(max=factor)

    fast, x = compiled(function), torch.randn(9)
    for factor in (0.5, 1.5, -2.5):
        assert_close(fast(x, factor), function(x, factor))


def test_a_stride_is_fixed():
    x, weight = torch.randn(2, 3, 20), torch.randn(4, 3, 5)
    fast = compiled(lambda x, stride: F.conv1d(x, weight, stride=stride), dynamic=True)
    for stride in (2, 3):
        assert_close(fast(x, stride), F.conv1d(x, weight, stride=stride))


def test_sizes_that_depend_on_data():
    def function(x):
        kept = x[x > 0]
        return kept.exp(), torch.linalg.inv(x).sum() * kept, x * x.max().item()

    fast = compiled(function, fallback=True)
    for x in (torch.randn(4, 4), -torch.eye(4)):
        assert_close(fast(x), function(x))


def test_what_is_not_compiled_is_handed_back(caplog, kernels):
    def function(x):
        square = x @ x.t() + torch.eye(3)
        return torch.linalg.cholesky(square).t().relu() + square

    x = torch.randn(3, 4)
    assert_close(compiled(function, fallback=True)(x), function(x))
    line = function.__code__.co_firstlineno + 2
    assert f"`aten.linalg_cholesky_ex.default` at {__file__}:{line}" in caplog.text
    assert len(kernels) == 2
    with pytest.raises(torch._dynamo.exc.BackendCompilerFailed, match="cannot compile `aten.linalg_cholesky_ex"):
        compiled(function)(x)


def test_random_numbers_are_eagers():
    def function(x):
        return F.dropout(x.sin(), 0.3) + torch.rand(50) * torch.bernoulli(x)

    x = torch.rand(50)
    fast = compiled(function, fallback=True)
    fast(x)
    assert_close(*((torch.manual_seed(1), call(x))[1] for call in (fast, function)))


def test_other_devices_and_types_are_handed_back(caplog):
    assert compiled(lambda x: x.sin(), fallback=True)(torch.empty(3, device="meta")).is_meta
    assert "its tensors are on meta" in caplog.text
    z = torch.randn(5, dtype=torch.complex64)
    assert_close(compiled(lambda z: (z * z).conj().imag + 1, fallback=True)(z), (z * z).conj().imag + 1)
    assert "holds torch.complex64" in caplog.text


def test_an_unknown_option_is_refused():
    with pytest.raises(torch._dynamo.exc.BackendCompilerFailed, match="there is no option 'falback'"):
        compiled(lambda x: x + 1, falback=False)(torch.ones(2))


@pytest.mark.parametrize("row", [-1, 4])
def test_an_index_out_of_range_names_its_line(row):
    with pytest.raises(RuntimeError, match=r"test_torch_backend.py:\d+"):
        compiled(lambda table, rows: F.embedding(rows, table))(torch.ones(4, 3), torch.tensor([0, row]))


class Images(nn.Sequential):
    def __init__(self):
        super().__init__(
            nn.Conv2d(2, 4, 3, 2, 1),
            nn.BatchNorm2d(4),
            nn.ReLU(),
            nn.ConvTranspose2d(4, 4, 3, 2, 1, output_padding=1, groups=2),
            nn.MaxPool2d(2),
            nn.AvgPool2d(3, 2, 1, ceil_mode=True, count_include_pad=False),
            nn.GroupNorm(2, 4),
            nn.AdaptiveAvgPool2d(2),
            nn.Flatten(),
            nn.Linear(16, 5),
        )

    def batch(self):
        return torch.randn(6, 2, 10, 10)


class Tokens(nn.Module):
    def __init__(self):
        super().__init__()
        self.table, self.norm, self.mix, self.head = (
            nn.Embedding(9, 8),
            nn.LayerNorm(8),
            nn.Linear(8, 16),
            nn.Linear(8, 5),
        )

    def forward(self, tokens):
        x = self.table(tokens)
        query, key, value = self.mix(self.norm(x)).unflatten(2, (4, 4)).transpose(1, 2).split([2, 1, 1], 1)
        mixed = F.scaled_dot_product_attention(query, key, value, is_causal=True, enable_gqa=True)
        return self.head(F.gelu(x + mixed.transpose(1, 2).flatten(2)).mean(1))

    def batch(self):
        return torch.randint(9, (6, 7))


@pytest.mark.parametrize("kind", [Images, Tokens])
def test_training_gives_eagers_losses(kind, kernels):
    model = kind()
    inputs, labels = model.batch(), torch.randint(5, (6,))

    def train(model, prepare):
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        loss_of, losses = prepare(lambda: F.cross_entropy(model(inputs), labels)), []
        for _ in range(5):
            optimizer.zero_grad()
            losses.append(loss_of())
            losses[-1].backward()
            optimizer.step()
        return losses, model.state_dict()

    assert_close(train(copy.deepcopy(model), compiled), train(model, lambda function: function))
    assert kernels == [0, 0]


def test_kernels_start_no_threads_beside_pytorchs():
    def count():
        return len(list(Path("/proc/self/task").iterdir()))

    x, before = torch.randn(512, 512) / 20, torch.get_num_threads()
    fast = compiled(lambda x: (x @ x).tanh())
    try:
        for threads in (1, 40):
            torch.set_num_threads(threads)
            expected, started = (x @ x).tanh(), count()
            assert_close(fast(x), expected)
            assert count() <= started
    finally:
        torch.set_num_threads(before)


def test_several_threads_call_at_once():
    model, inputs = nn.Linear(64, 64).requires_grad_(False), torch.randn(4, 300, 64)
    fast, found = compiled(model), [None] * 4
    fast(inputs[0])

    def work(at):
        found[at] = [fast(inputs[at]) for _ in range(20)][-1]

    threads = [threading.Thread(target=work, args=(at,)) for at in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert_close(torch.stack(found), model(inputs))
