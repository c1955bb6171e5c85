"""Compiling a program, and calling it with anything that is not already a fitting NumPy array."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

import numpy as np

from . import _arrays, _core
from ._arrays import Array
from ._errors import misuse, report
from ._request import Request, Source
from .ir import FunctionType, MemRefType, Module, ShapedType, Type, UnrankedMemRefType


class Kernel(_core.Kernel):
    """A compiled function, made by `compile`. Call it with its arguments, in order or by name, and perhaps `out=`.

    It gives `None`, its one result, or a tuple of them. It updates memref arguments in place, and never changes a
    tensor argument that is not donated. Several threads may call it at once. A pickle holds its text and options, and
    compiles again when loaded.
    """

    name: str
    parameters: list[Type]
    results: list[Type]
    input_names: list[str | None]
    output_names: list[str | None]
    _updated: list[bool]
    _request: Request

    def __new__(cls, request: Request) -> Self:
        kernel = super().__new__(cls, request.native())
        kernel.name, parameters, kernel._updated, results = kernel._signature()
        kernel.parameters, kernel.results = list(map(Type._of, parameters)), list(map(Type._of, results))
        kernel.input_names, kernel.output_names = kernel._names()
        kernel._request = request
        return kernel

    @property
    def module(self) -> Module:
        """A copy of its program, before any schedule."""
        return Module._in_new_context(*self._request.native().module())

    def __repr__(self) -> str:
        return f"<tilewright.Kernel @{self.name}{FunctionType.get(self.parameters, self.results)}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self._request.stored(),)

    def _in_order(self, arguments: tuple[Any, ...], named: dict[str, Any]) -> tuple[Any, ...]:
        wanted = self.input_names[len(arguments) :]
        for name in named.keys() - wanted:
            known = ", ".join(filter(None, self.input_names))
            raise misuse(
                f"`{name}` is given twice" if name in self.input_names else f"no input is called `{name}`, only {known}"
            )
        if missing := [str(name) for name in wanted if name not in named]:
            raise misuse(f"no input is given for `{'`, `'.join(missing)}`")
        return *arguments, *(named[str(name)] for name in wanted)

    def _labels(self, arguments: Sequence[Any]) -> list[str]:
        if (wanted := len(self.parameters)) != len(arguments):
            raise misuse(f"`@{self.name}` takes {wanted} input{'s' * (wanted != 1)}, but was given {len(arguments)}")
        return [f"input {number + 1} of `@{self.name}`" for number in range(wanted)]

    def _call_converted(self, arguments: tuple[Any, ...], out: Any) -> Any:
        if int in map(type, arguments):
            # Sizes and places come as plain numbers, and the other arguments may well fit as they are.
            fields = zip(arguments, self.parameters, self._labels(arguments), strict=True)
            return self(*(_arrays.typed(x, of, what) if type(x) is int else x for x, of, what in fields), out=out)
        outputs = [] if out is None else list(out) if isinstance(out, tuple | list) else [out]
        if out is not None and len(outputs) != len(self.results):
            raise misuse(f"`@{self.name}` has {len(self.results)} result(s), but `out` has {len(outputs)}")
        labels = self._labels(arguments) + [f"`out` for result {number + 1}" for number in range(len(outputs))]
        types = (self.parameters + self.results)[: len(labels)]
        is_buffer = [isinstance(of, MemRefType | UnrankedMemRefType) for of in self.parameters]
        written = [a and b for a, b in zip(self._updated, is_buffer, strict=True)] + [True] * len(outputs)
        donated = [a and not b for a, b in zip(self._updated, is_buffer, strict=True)] + [False] * len(outputs)
        arrays = [
            _arrays.typed(value, of, what, is_written=is_written)
            for value, of, what, is_written in zip([*arguments, *outputs], types, labels, written, strict=True)
        ]
        passed = []
        for at, (array, of, what) in enumerate(zip(arrays, types, labels, strict=True)):
            shared = [n for n, other in enumerate(arrays) if written[at] and n != at and overlap(array, other)]
            for other in shared:
                # A tensor is a value, so a copy changes nothing. Buffers would have to see each other's updates.
                if written[other] or (is_buffer[other] and at < len(arguments)):
                    raise misuse(f"{what} is written to, so it must not overlap {labels[other]}")
            # A donation is an offer, which a read-only or shared array cannot make.
            is_bound = donated[at] and (
                not array.flags.writeable or any(overlap(array, other) for other in arrays[:at] + arrays[at + 1 :])
            )
            if not shared and not is_bound and _arrays.is_dense(array, of):
                passed.append(array)
            elif at < len(arguments):
                passed.append(_arrays.dense_copy(array, of, what))
            else:
                passed.append(np.empty(array.shape, _arrays.dtype_of(of)))
        fresh = self._run(passed)
        for array, used, of, is_written in zip(arrays, passed, types, written, strict=True):
            if is_written and used is not array:
                np.copyto(array, _arrays.decoded(used, of), casting="unsafe")
        if out is None:
            to_torch = any(map(_arrays.is_torch, arguments))
            for stored, of in zip(fresh, self.results, strict=True):
                result = _arrays.exported(_arrays.decoded(stored, of), to_torch)
                outputs.append(result if isinstance(of, ShapedType) else result[()])
        return None if not outputs else outputs[0] if len(outputs) == 1 else tuple(outputs)


def overlap(first: Array, second: Array) -> bool:
    if not np.may_share_memory(first, second):
        return False
    try:
        return np.shares_memory(first, second, max_work=10_000)  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        return True


def typed_inputs(request: Request, inputs: Sequence[Any] | None) -> list[tuple[Array, Type]] | None:
    """Dense copies of the arguments for a program, each with its parameter's type."""
    if inputs is None:
        return None
    kept: dict[str, Any] = {name: request.options[name] for name in ("entry", "sizes") if name in request.options}
    plain = Kernel(Request(request.program, "none", {"engine": "interp", **kept}))
    fields = zip(inputs, plain.parameters, plain._labels(inputs), strict=True)
    return [(_arrays.dense_copy(_arrays.typed(value, of, what), of, what), of) for value, of, what in fields]


def native_inputs(inputs: list[tuple[Array, Type]] | None) -> list[tuple[Array, _core.Type]] | None:
    return None if inputs is None else [(array, of._raw) for array, of in inputs]


def _restore(stored: dict[str, Any]) -> Kernel:
    """Pickles name this function, so it keeps its name and its module."""
    return Kernel(Request.restored(stored))


def compile(
    program: Source,
    schedule: Source | None = None,
    *,
    entry: str | None = None,
    engine: Literal["jit", "interp", "cuda"] = "jit",
    threads: int | None = None,
    unchecked: bool = False,
    strict_float: bool = False,
    cpu: str | None = None,
    likely: Sequence[Sequence[int | None]] = (),
    sizes: Mapping[str, int] | None = None,
    donate: Sequence[str | int] = (),
    reserve: int | None = None,
    cache: bool = True,
) -> Kernel:
    """Compiles a function of `program`: MLIR text, an MLIR or ONNX file, a module, or a program from `torch.export`.

    `schedule` is a transform script in any of those forms, `"auto"`, or `"none"` for plain loops. By default it is the
    script within the program, or else `"auto"`. The keywords are the command line's flags. A module is left unchanged.
    """
    request = Request.of(
        program,
        schedule,
        entry=entry,
        engine=engine,
        threads=threads,
        unchecked=unchecked,
        strict_float=strict_float,
        cpu=cpu,
        likely=[list(shape) for shape in likely],
        sizes=dict(sizes or {}),
        donate=[donate] if isinstance(donate, str) else [str(parameter) for parameter in donate],
        reserve=reserve,
        cache=cache,
    )
    kernel = Kernel(request)
    report(kernel._messages)
    return kernel
