"""A program, its schedule and the options, in the form that is stored and sent to other machines."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypeGuard, Union

from . import _core
from ._errors import Error, misuse
from .ir import Module, Operation, OpView

if TYPE_CHECKING:
    from torch.export import ExportedProgram

Source: TypeAlias = Union[str, bytes, os.PathLike[str], Module, Operation, OpView, "ExportedProgram"]

# Pickles hold `Request.stored()`. Every later release must read each earlier format.
FORMAT = 1


def is_path(source: object) -> TypeGuard[os.PathLike[str]]:
    """A string is MLIR text, unless it is one line that ends in `.mlir`, `.mlirbc` or `.onnx`."""
    is_file_name = isinstance(source, str) and source.endswith((".mlir", ".mlirbc", ".onnx")) and "\n" not in source
    return is_file_name or isinstance(source, os.PathLike)


def _model_file(source: Source) -> Path | None:
    """An ONNX file is not read here: its weights are mapped, and may lie in other files beside it."""
    return Path(source).absolute() if is_path(source) and Path(source).suffix == ".onnx" else None


def _state(file: Path) -> tuple[Path, int, int]:
    status = file.stat()
    return file, status.st_size, status.st_mtime_ns


def _program(source: Source, name: str) -> _core.Program:
    if isinstance(source, getattr(sys.modules.get("torch.export"), "ExportedProgram", ())):
        from .torch import to_linalg

        source = to_linalg(source)
    if isinstance(source, Module | Operation | OpView):
        return source.operation._raw.program()
    if model := _model_file(source):
        return _core.Program.at(model)
    if is_path(source):
        return _core.Program(os.fspath(source), Path(source).read_bytes())
    if not isinstance(source, str | bytes):
        raise misuse(
            f"the {name} must be MLIR text, bytecode, a path, a module or an exported program, not {type(source).__name__}"
        )
    return _core.Program(f"<{name}>", source)


@dataclass(frozen=True)
class Request:
    program: _core.Program
    schedule: _core.Program | str | None
    options: dict[str, Any]
    # The file of a model as it was, which must not have changed when it is stored.
    model_state: tuple[Path, int, int] | None = None

    @staticmethod
    def of(program: Source, schedule: Source | None, **options: Any) -> "Request":
        if isinstance(program, Operation | OpView) and program.operation.name == "func.func":
            options["entry"] = options["entry"] or program.attributes["sym_name"].value
        state = _state(model) if (model := _model_file(program)) else None
        if schedule is None or (isinstance(schedule, str) and schedule in ("auto", "none")):
            return Request(_program(program, "program"), schedule, options, state)
        return Request(_program(program, "program"), _program(schedule, "schedule"), options, state)

    def native(self) -> _core.Request:
        return _core.Request(self.program, self.schedule, **self.options)

    def stored(self) -> dict[str, Any]:
        """Only text, numbers and Python's own containers."""
        if self.model_state and (not (file := self.model_state[0]).exists() or _state(file) != self.model_state):
            raise Error(f"error: cannot store this kernel, since {file} has changed since it was compiled")
        schedule = self.schedule.stored() if isinstance(self.schedule, _core.Program) else self.schedule
        return {"format": FORMAT, "program": self.program.stored(), "schedule": schedule, "options": self.options}

    @staticmethod
    def restored(stored: dict[str, Any]) -> "Request":
        if stored["format"] > FORMAT:
            raise Error(
                f"error: this kernel was stored in format {stored['format']}, and Tilewright {_core.VERSION} reads up "
                f"to {FORMAT}\nhelp: upgrade Tilewright"
            )
        schedule = stored["schedule"]
        schedule = _core.Program(*schedule) if isinstance(schedule, tuple) else schedule
        return Request(_core.Program(*stored["program"]), schedule, stored["options"])
