"""What tracing knows about a node's value: its type, its sizes as formulas, and the order of its memory."""

import operator
import os
import re
from typing import Any, NamedTuple

import sympy
import torch
from torch.fx import Node

from .._errors import Error

DTYPES = {
    torch.bool: "bool",
    torch.int8: "i8",
    torch.int16: "i16",
    torch.int32: "i32",
    torch.int64: "i64",
    torch.uint8: "u8",
    torch.uint16: "u16",
    torch.uint32: "u32",
    torch.uint64: "u64",
    torch.float16: "f16",
    torch.bfloat16: "bf16",
    torch.float32: "f32",
    torch.float64: "f64",
}
SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)

_FRAME = re.compile(r'File "(.*)", line (\d+)')
_TORCH_FOLDER = os.path.dirname(torch.__file__) + os.sep


class Unsupported(Error):
    """Something in a PyTorch program that Tilewright cannot compile."""


class Place(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


def traced(node: Node) -> Any:
    """A fake tensor, a number, or a sequence of those."""
    return node.meta.get("val")


def is_number(node: Node) -> bool:
    return isinstance(traced(node), (*SYMBOLIC, int, float))


def formula(number: Any) -> Any:
    """A number as SymPy has it. Unlike arithmetic on the number itself, this adds no guard."""
    return number.node.expr if isinstance(number, SYMBOLIC) else sympy.sympify(number)


def symbols_in(value: Any) -> list[Any]:
    """Those of a number, or of the sizes of tensors."""
    if isinstance(value, SYMBOLIC):
        return sorted(formula(value).free_symbols, key=str)
    parts = value.shape if isinstance(value, torch.Tensor) else value if isinstance(value, list | tuple) else ()
    return [symbol for part in parts for symbol in symbols_in(part)]


def producer(node: Node) -> Node:
    """The op behind one of several results."""
    return node.args[0] if node.target is operator.getitem else node


def check_supported(tensor: Any) -> None:
    if tensor.device.type != "cpu":
        raise Unsupported(f"a tensor is on {tensor.device}")
    if tensor.layout != torch.strided or tensor.is_nested:
        raise Unsupported("a tensor is not dense")
    if tensor.dtype not in DTYPES:
        raise Unsupported(f"a tensor holds {tensor.dtype}")
    if tensor.is_neg():
        raise Unsupported("a tensor is negated lazily")


def dense_order(tensor: Any) -> list[int] | None:
    """The order for which `tensor.permute(order)` is contiguous, if there is one."""
    if any(isinstance(number, torch.SymInt) for number in (*tensor.shape, *tensor.stride())):
        sizes, strides = ([_nonempty(number) for number in numbers] for numbers in (tensor.shape, tensor.stride()))
    else:
        sizes, strides = list(tensor.shape), list(tensor.stride())
    if 0 in sizes:
        return list(range(tensor.ndim))
    remaining = [dim for dim in range(tensor.ndim) if sizes[dim] != 1]
    order: list[int] = []
    count = 1
    while remaining:
        inner = next((dim for dim in remaining if strides[dim] == count), None)
        if inner is None:
            return None
        remaining.remove(inner)
        order.insert(0, inner)
        count = sympy.expand(count * sizes[inner])
    for dim in range(tensor.ndim):
        if sizes[dim] == 1:
            order.insert(dim, dim)
    return order


def _nonempty(number: Any) -> Any:
    """Strides are products of `max(1, size)`, which is the size unless there is nothing to address."""

    def is_at_least_one(part: Any) -> bool:
        return type(part).__name__ == "Max" and len(part.args) == 2 and part.args[0] == 1

    return sympy.expand(formula(number).replace(is_at_least_one, lambda part: part.args[1]))


def place_of(node: Node) -> Place | None:
    """The innermost line that led to the node, outside PyTorch if there is one."""
    places = [Place(file, int(line)) for file, line in _FRAME.findall(node.meta.get("stack_trace") or "")]
    own = [place for place in places if not place.file.startswith(_TORCH_FOLDER)]
    return (own or places)[-1] if places else None


def describe(node: Node) -> str:
    name = str(node.target) if hasattr(node.target, "overloadpacket") else getattr(node.target, "__name__", node.name)
    place = place_of(node)
    return f"`{name}` at {place}" if place else f"`{name}`"
