"""What a call on small torch tensors costs, in microseconds. It needs the package installed."""

import timeit
from collections.abc import Callable
from typing import Any

import tilewright
import torch

CALLS, ROUNDS = 2000, 20


class Layer(torch.nn.Module):
    def forward(self, a: Any, b: Any) -> Any:
        return (a @ b).relu()


def main() -> None:
    torch.set_grad_enabled(False)
    a, b = torch.randn(2, 8, 8)
    function = Layer().forward
    entrants: dict[str, Callable[..., Any]] = {
        "eager": function,
        "tilewright.compile": tilewright.compile(torch.export.export(Layer(), (a, b))),
        "torch.compile, tilewright": torch.compile(function, backend="tilewright"),
        "torch.compile, eager": torch.compile(lambda a, b: (a @ b).relu(), backend="eager"),
    }
    for name, entrant in entrants.items():
        seconds = min(timeit.repeat("f(a, b)", globals={"f": entrant, "a": a, "b": b}, number=CALLS, repeat=ROUNDS))
        print(f"{name:28}{1e6 * seconds / CALLS:6.2f}")


if __name__ == "__main__":
    main()
