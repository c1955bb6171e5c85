"""Einstein summation: subscripts and shapes become a program of `linalg.generic` ops, compiled once."""

import functools
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _arrays
from ._errors import misuse
from ._kernel import Kernel, compile

# A label is a letter, or a negative number for a dimension that `...` stands for.
Labels = tuple[str | int, ...]
Shape = tuple[int, ...]

_CACHED_KERNELS = 256
_FLOATS = {"float16": "f16", "bfloat16": "bf16", "float32": "f32", "float64": "f64"}


def _labels(term: str, rank: int | None, spread: int = 0) -> Labels:
    """`...` stands for the dimensions that `rank` leaves, or without a rank for `spread` of them."""
    before, dots, after = term.partition("...")
    if not all(letter.isascii() and letter.isalpha() for letter in before + after):
        raise misuse(f"the subscripts '{term}' must be letters, with at most one '...'")
    if rank is not None:
        spread = rank - len(before + after)
        if spread < 0 or (spread and not dots):
            raise misuse(f"the subscripts '{term}' do not fit an operand of {rank} dimensions")
    elif spread and not dots:
        raise misuse(
            f"the output '{term}' needs a '...' for the {spread} dimension(s) that it stands for in the inputs"
        )
    return (*before, *range(-spread, 0), *after)


def _parse(subscripts: str, shapes: Sequence[Shape]) -> tuple[list[Labels], Labels]:
    left, arrow, right = subscripts.replace(" ", "").partition("->")
    if len(terms := left.split(",")) != len(shapes):
        raise misuse(f"'{subscripts}' is for {len(terms)} operand(s), but there are {len(shapes)}")
    inputs = [_labels(term, len(shape)) for term, shape in zip(terms, shapes, strict=True)]
    every = [label for labels in inputs for label in labels]
    if not arrow:
        right = "..." + "".join(sorted(label for label in every if isinstance(label, str) and every.count(label) == 1))
    output = _labels(right, None, len({label for label in every if isinstance(label, int)}))
    for label in output:
        if label not in every or output.count(label) > 1:
            raise misuse(f"the output's '{label}' must be among the inputs' subscripts, and appear once")
    return inputs, output


def _extents(inputs: Sequence[Labels], shapes: Sequence[Shape]) -> dict[str | int, int]:
    extents: dict[str | int, int] = {}
    for number, (labels, shape) in enumerate(zip(inputs, shapes, strict=True)):
        for label, size in zip(labels, shape, strict=True):
            own, known = shape[labels.index(label)], extents.get(label, 1)
            if size != own or (1 not in (size, known) and size != known):
                name = label if isinstance(label, str) else "..."
                other = own if size != own else known
                raise misuse(f"'{name}' is {size} in operand {number + 1}, whose shape is {shape}, but also {other}")
            extents[label] = known if size == 1 else size
    return extents


@dataclass(frozen=True)
class _Tensor:
    name: str
    labels: Labels
    element: str


class _Writer:
    """Writes the ops of one function. Sums of 16-bit floats are taken in `f32`."""

    def __init__(self, extents: dict[str | int, int], element: str) -> None:
        self.extents, self.lines = extents, list[str]()
        self.wide = "f32" if element in ("f16", "bf16") else element

    def type(self, tensor: _Tensor) -> str:
        return f"tensor<{''.join(f'{self.extents[label]}x' for label in tensor.labels)}{tensor.element}>"

    def contract(self, inputs: Sequence[_Tensor], labels: Labels, element: str) -> _Tensor:
        """The product of `inputs`, summed over the labels that the result lacks."""
        result = _Tensor(f"%t{len(self.lines)}", labels, element)
        loops = list(dict.fromkeys([*labels, *(label for tensor in inputs for label in tensor.labels)]))
        is_sum, wide, result_type = len(loops) > len(labels), self.wide, self.type(result)
        multiply, add = ("andi", "ori") if wide == "i1" else ("mulf", "addf") if wide[0] == "f" else ("muli", "addi")
        start = f"{result.name}_empty"
        self.lines.append(f"{start} = tensor.empty() : {result_type}")
        if is_sum:
            zero = {"i1": "false", "f32": "0.0 : f32", "f64": "0.0 : f64"}.get(wide, f"0 : {wide}")
            self.lines.append(f"{result.name}_0 = arith.constant {zero}")
            fill = f"linalg.fill ins({result.name}_0 : {wide}) outs({start} : {result_type}) -> {result_type}"
            start = f"{result.name}_zeros"
            self.lines.append(f"{start} = {fill}")

        body: list[str] = []

        def value(text: str) -> str:
            body.append(f"  %v{len(body)} = arith.{text}")
            return f"%v{len(body) - 1}"

        factors = [
            f"%x{at}" if tensor.element == wide else value(f"extf %x{at} : {tensor.element} to {wide}")
            for at, tensor in enumerate(inputs)
        ]
        total = functools.reduce(lambda a, b: value(f"{multiply} {a}, {b} : {wide}"), factors)
        total = value(f"{add} %x{len(inputs)}, {total} : {wide}") if is_sum else total
        total = total if element == wide else value(f"truncf {total} : {wide} to {element}")

        def dims(picked: Sequence[str | int]) -> str:
            return f"({', '.join(f'd{loops.index(label)}' for label in picked)})"

        maps = ", ".join(f"affine_map<{dims(loops)} -> {dims(tensor.labels)}>" for tensor in [*inputs, result])
        iterators = ", ".join('"parallel"' if label in labels else '"reduction"' for label in loops)
        self.lines += [
            f"{result.name} = linalg.generic {{indexing_maps = [{maps}], iterator_types = [{iterators}]}}",
            f"    ins({', '.join(tensor.name for tensor in inputs)} : {', '.join(map(self.type, inputs))})",
            f"    outs({start} : {result_type}) {{",
            f"^body({', '.join(f'%x{at}: {tensor.element}' for at, tensor in enumerate([*inputs, result]))}):",
            *body,
            f"  linalg.yield {total} : {element}",
            f"}} -> {result_type}",
        ]
        return result

    def contract_all(self, tensors: list[_Tensor], output: Labels, element: str) -> _Tensor:
        """Two at a time, always the pair whose result is smallest."""

        def kept(group: Sequence[_Tensor]) -> Labels:
            others = {label for tensor in tensors if tensor not in group for label in tensor.labels}
            own = dict.fromkeys(label for tensor in group for label in tensor.labels)
            return tuple(label for label in own if label in others or label in output)

        for at, tensor in enumerate(tensors):
            if len(tensors) > 1 and set(kept([tensor])) != set(tensor.labels):
                tensors[at] = self.contract([tensor], kept([tensor]), self.wide)
        while len(tensors) > 2:
            pair = min(
                itertools.combinations(tensors, 2), key=lambda two: math.prod(map(self.extents.__getitem__, kept(two)))
            )
            tensors = [self.contract(pair, kept(pair), self.wide), *(t for t in tensors if t not in pair)]
        if element != self.wide and any(label not in output for tensor in tensors for label in tensor.labels):
            tensors = [self.contract(tensors, output, self.wide)]
        return self.contract(tensors, output, element)


@functools.lru_cache(_CACHED_KERNELS)
def _plan(subscripts: str, shapes: tuple[Shape, ...], dtype: np.dtype[Any]) -> tuple[Kernel, list[Shape]]:
    """The kernel, and the shape that it takes each operand in: without the dimensions that are broadcast."""
    name = _arrays.dtype_name(dtype)
    if dtype.kind not in "biu" and name not in _FLOATS:
        raise misuse(f"einsum takes booleans, integers and floats of up to 64 bits, not {name}")
    element = "i1" if dtype.kind == "b" else _FLOATS.get(name, f"i{8 * dtype.itemsize}")
    inputs, output = _parse(subscripts, shapes)
    writer = _Writer(extents := _extents(inputs, shapes), element)
    operands = [
        _Tensor(f"%a{at}", tuple(label for label, size in zip(*term, strict=True) if size == extents[label]), element)
        for at, term in enumerate(zip(inputs, shapes, strict=True))
    ]
    result = writer.contract_all(list(operands), output, element)
    parameters = ", ".join(f"{operand.name}: {writer.type(operand)}" for operand in operands)
    lines = [*writer.lines, f"return {result.name} : {writer.type(result)}"]
    text = "\n  ".join([f"func.func @einsum({parameters}) -> {writer.type(result)} {{", *lines]) + "\n}\n"
    return compile(text), [tuple(extents[label] for label in operand.labels) for operand in operands]


def _promoted(arrays: list[_arrays.Array], operands: Sequence[Any]) -> list[_arrays.Array]:
    dtypes = {array.dtype for array in arrays}
    if dtypes == {_arrays.BFLOAT16}:
        return arrays
    if _arrays.BFLOAT16 in dtypes or any(dtype.kind not in "biufc" for dtype in dtypes):
        raise misuse(f"einsum cannot combine {' and '.join(sorted(map(_arrays.dtype_name, dtypes)))}")
    # A Python number takes the type of the arrays beside it.
    dtype = np.result_type(*(o if type(o) in (int, float) else a.dtype for o, a in zip(operands, arrays, strict=True)))
    return [array.astype(dtype, copy=False) for array in arrays]


@functools.lru_cache(_CACHED_KERNELS)
def _direct(subscripts: str, *forms: tuple[Shape, np.dtype[Any]]) -> Kernel | None:
    """The kernel for NumPy arrays of these shapes and types, if it takes them and gives its result as they are."""
    shapes, dtypes = zip(*forms, strict=True)
    if len(set(dtypes)) > 1 or dtypes[0].kind not in "bif" or not dtypes[0].isnative:
        return None
    kernel, taken = _plan(subscripts, shapes, dtypes[0])
    return kernel if tuple(taken) == shapes and kernel.results[0].shape else None


def einsum(subscripts: str, *operands: Any, out: Any = None) -> Any:
    """As `numpy.einsum`. The first call with given subscripts, shapes and element type compiles a kernel.

    The result is a torch tensor if an operand is one, and else a NumPy array.
    """
    if not isinstance(subscripts, str) or not operands:
        raise misuse("einsum takes a string of subscripts, then at least one array")
    forms = [(operand.shape, operand.dtype) for operand in operands if type(operand) is np.ndarray]
    if len(forms) == len(operands) and (direct := _direct(subscripts, *forms)):
        return direct(*operands, out=out)
    arrays = _promoted([_arrays.as_numpy(value, f"operand {at + 1}") for at, value in enumerate(operands)], operands)
    dtype = arrays[0].dtype
    kernel, shapes = _plan(subscripts, tuple(array.shape for array in arrays), dtype)
    arguments = [array.reshape(shape) for array, shape in zip(arrays, shapes, strict=True)]
    if out is not None:
        return kernel(*arguments, out=out)
    if dtype == _arrays.BFLOAT16:
        # Only `out` takes this type without another library.
        result = kernel(*arguments, out=np.empty(kernel.results[0].shape, dtype))
    else:
        result = kernel(*arguments)
    to_torch = any(map(_arrays.is_torch, operands))
    result = _arrays.exported(result.view(dtype), to_torch)
    return result if result.ndim or to_torch else result[()]
