"""Diagnostics as exceptions and warnings."""

import enum
import os
import re
import sys
import warnings
from collections.abc import Iterable, Sequence
from types import FrameType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .ir import Location

_PACKAGE = os.path.dirname(__file__) + os.sep
_HEADING = re.compile(r"^(?:(\S.*?):(\d+):(\d+): )?(error|warning|remark|note|help): (.*)$", re.MULTILINE)


class DiagnosticSeverity(enum.Enum):
    ERROR = 0
    WARNING = 1
    NOTE = 2
    REMARK = 3


class Diagnostic:
    """One message, with the place that it is about if it has one."""

    severity: DiagnosticSeverity
    message: str
    location: "Location"
    notes: list["Diagnostic"]

    def __init__(self, severity: DiagnosticSeverity, message: str, location: "Location") -> None:
        self.severity, self.message, self.location, self.notes = severity, message, location, []

    @property
    def filename(self) -> str | None:
        return self.location.filename if self.location.is_a_file() else None

    @property
    def lineno(self) -> int | None:
        return self.location.start_line if self.location.is_a_file() else None

    def __str__(self) -> str:
        return self.message


class DiagnosticInfo(Diagnostic):
    """A copy of a diagnostic."""

    def __init__(self, diag: Diagnostic) -> None:
        super().__init__(diag.severity, diag.message, diag.location)
        self.notes = list(map(DiagnosticInfo, diag.notes))


def diagnostics_in(text: str) -> list[Diagnostic]:
    """Reads back what the compiler has printed."""
    from .ir import Location

    found: list[Diagnostic] = []
    for filename, line, column, kind, message in _HEADING.findall(text):
        severity = DiagnosticSeverity.NOTE if kind == "help" else DiagnosticSeverity[kind.upper()]
        location = Location.file(filename, int(line), int(column)) if filename else Location.unknown()
        is_note = found and severity == DiagnosticSeverity.NOTE
        (found[-1].notes if is_note else found).append(Diagnostic(severity, message, location))
    return found


class Error(ValueError, RuntimeError):
    """A diagnostic, with the text that the command line would print. Scripts for MLIR catch either base."""

    def __init__(self, message: str, error_diagnostics: Sequence[Diagnostic] | None = None) -> None:
        super().__init__(message)
        self._given = error_diagnostics

    @property
    def error_diagnostics(self) -> list[DiagnosticInfo]:
        return list(map(DiagnosticInfo, diagnostics_in(str(self)) if self._given is None else self._given))

    @property
    def message(self) -> str:
        """The first line, without its place."""
        return next((entry.message for entry in diagnostics_in(str(self))), str(self))


class ArgumentError(Error, TypeError):
    """An argument of the wrong kind, element type or shape."""


class CompileWarning(UserWarning):
    """A warning or a remark about a program or its schedule."""


def misuse(message: str) -> ArgumentError:
    return ArgumentError(f"error: {message}")


def caller() -> tuple[FrameType, int]:
    """The innermost frame outside this package, and how many calls it lies above the one that asks."""
    frame, depth = sys._getframe(1), 0
    while frame.f_code.co_filename.startswith(_PACKAGE) and frame.f_back:
        frame, depth = frame.f_back, depth + 1
    return frame, depth


def report(messages: Iterable[str]) -> None:
    for message in messages:
        warnings.warn(message.rstrip(), CompileWarning, stacklevel=caller()[1] + 1)
