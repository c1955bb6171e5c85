"""Diagnostics as exceptions and warnings."""

import os
import re
import sys
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from types import FrameType

_PACKAGE = os.path.dirname(__file__) + os.sep
_HEADING = re.compile(r"^(?:(\S.*?):(\d+):(\d+): )?(error|warning|remark|note|help): (.*)$", re.MULTILINE)


@dataclass
class DiagnosticInfo:
    """One message, with the place that it is about if it has one."""

    severity: str
    message: str
    filename: str | None
    lineno: int | None
    notes: list["DiagnosticInfo"] = field(default_factory=list)

    def __str__(self) -> str:
        return self.message


class Error(ValueError, RuntimeError):
    """A diagnostic, with the text that the command line would print. Scripts for MLIR catch either base."""

    @property
    def error_diagnostics(self) -> list[DiagnosticInfo]:
        found: list[DiagnosticInfo] = []
        for filename, line, _, severity, message in _HEADING.findall(str(self)):
            entry = DiagnosticInfo(severity, message, filename or None, int(line) if line else None)
            (found[-1].notes if found and severity in ("note", "help") else found).append(entry)
        return found

    @property
    def message(self) -> str:
        """The first line, without its place."""
        return next((entry.message for entry in self.error_diagnostics), str(self))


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
