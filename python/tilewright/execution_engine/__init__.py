"""Calls the functions of a module as MLIR's `ExecutionEngine` does: with ctypes pointers to their arguments.

The module need not be lowered. Each function is compiled, with the automatic schedule, when it is first called.
"""

import ctypes
import os
from collections.abc import Hashable, Sequence
from typing import Any

from .. import ir
from .._errors import Error, misuse
from .._kernel import Kernel
from .._request import Request
from ..dialects import func
from . import _globals, _overlaps, _packed

_C_INTERFACE = "_mlir_ciface_"
_PackedFunction = ctypes.CFUNCTYPE(None, ctypes.c_void_p)


class ExecutionEngine:
    """Holds a copy of the module. The functions that it only declares come from `register_runtime`, `shared_libs` and
    the C library. The other options have no effect."""

    def __init__(
        self,
        module: ir.Module,
        opt_level: int = 2,
        shared_libs: Sequence[str | os.PathLike[str]] = (),
        enable_object_dump: bool = True,
        enable_pic: bool = False,
    ) -> None:
        module.operation.verify()
        self._module = module.operation.clone(ip=False)
        functions = [op for op in self._module.body if isinstance(op, func.FuncOp) and not op.is_external]
        self._types = {function.name.value: function.type for function in functions}
        self._globals = _globals.pass_as_arguments(self._module)
        self._libraries = [os.fspath(path) for path in shared_libs]
        self._symbols: dict[str, Any] = {}
        self._kernels: dict[Hashable, Kernel] = {}
        self._packed: dict[str, Any] = {}

    def initialize(self) -> None:
        """Has no effect: a module has no constructors to run."""

    def register_runtime(self, name: str, ctypes_callback: Any) -> None:
        """Defines a function that the module declares with `llvm.emit_c_interface`."""
        self.raw_register_runtime(_C_INTERFACE + name, ctypes_callback)

    def raw_register_runtime(self, name: str, callback: Any) -> None:
        """Defines a symbol by a ctypes function or pointer."""
        self._symbols[name] = callback
        self._kernels.clear()

    def invoke(self, name: str, *ctypes_args: Any) -> None:
        """Takes a pointer to each scalar, and a pointer to a pointer to each memref's descriptor.

        One scalar result goes to a last pointer. Other results go to a struct, given first as a descriptor is.
        """
        self._call(name, list(map(_packed.address_of, ctypes_args)))

    def lookup(self, name: str) -> Any:
        """A C function that takes an array of the pointers that `invoke` takes."""
        count = _packed.pointer_count(self._type_of(name))

        def call(array: int) -> None:
            self._call(name, list((ctypes.c_void_p * count).from_address(array)) if count else [])

        return self._packed.setdefault(name, _PackedFunction(call))

    def raw_lookup(self, func_name: str) -> int:
        """The address of what `lookup` gives for a name with `_mlir_ciface_` before it, or 0."""
        name = func_name.removeprefix(_C_INTERFACE)
        return _packed.address_of(self.lookup(name)) if name != func_name and name in self._types else 0

    def _type_of(self, name: str) -> ir.FunctionType:
        if name not in self._types:
            raise Error(f"error: Unknown function {name}")
        return self._types[name]

    def _compile(self, entry: str) -> Kernel:
        symbols = [(name, _packed.address_of(callback)) for name, callback in self._symbols.items()]
        kernel = Kernel(Request.of(self._module, "auto", entry=entry, libraries=(self._libraries, symbols)))
        self._module.context._report(kernel._messages)
        return kernel

    def _call(self, name: str, pointers: list[int]) -> None:
        signature = self._type_of(name)
        if len(pointers) != (count := _packed.pointer_count(signature)):
            raise misuse(f"`@{name}` is `{signature}`, so it takes {count} pointers, not {len(pointers)}")
        if name not in self._kernels:
            self._kernels[name] = self._compile(name)
        kernel = self._kernels[name]
        arguments = [*_packed.read_arguments(signature, pointers), *self._globals]
        if shared := _overlaps.find(kernel, arguments):
            if shared.key not in self._kernels:
                with shared.entry_in(self._module) as entry:
                    self._kernels[shared.key] = self._compile(entry)
            kernel, arguments = self._kernels[shared.key], shared.arguments
        results = kernel(*arguments)
        _packed.write_results(signature, pointers, results if isinstance(results, tuple) else [results])
