"""Contexts and locations, and the `with` blocks that make them current."""

import itertools
import linecache
import threading
from collections.abc import Callable, Sequence
from typing import Any, Generic, Self, TypeVar

from .. import _core
from .._errors import caller

T = TypeVar("T")


class _Entered(threading.local):
    def __init__(self) -> None:
        self.stack: list[Scope] = []


_entered = _Entered()


class ClassProperty(Generic[T]):
    def __init__(self, get: Callable[[Any], T]) -> None:
        self._get = get

    def __get__(self, instance: object, owner: type) -> T:
        return self._get(owner)


class Scope:
    """What a `with` block makes current for its thread, together with its context."""

    context: "Context"

    def __enter__(self) -> Self:
        _entered.stack.append(self)
        return self

    def __exit__(self, *failure: object) -> None:
        _entered.stack.pop()

    @classmethod
    def _innermost(cls) -> Self | None:
        """Entering another context hides what was entered before it."""
        stack = _entered.stack
        visible = itertools.takewhile(lambda scope: scope.context is stack[-1].context, reversed(stack))
        return next((scope for scope in visible if isinstance(scope, cls)), None)


def current_context(given: "Context | None" = None) -> "Context":
    return given or (_entered.stack[-1].context if _entered.stack else _default)


class Context(Scope):
    """Owns ops, and frees them when it is no longer used. All dialects are loaded."""

    current = ClassProperty(lambda _: _entered.stack[-1].context if _entered.stack else None)

    def __init__(self) -> None:
        self.allow_unregistered_dialects = False
        self._store = _core.Store()
        # For each Python file that has built ops: its lines, and the position of each in the store.
        self._files: dict[str, tuple[list[str], list[int]]] = {}

    @property
    def context(self) -> "Context":  # type: ignore[override]
        return self

    def enable_multithreading(self, enable: bool) -> None:
        """Has no effect."""

    def load_all_available_dialects(self) -> None:
        """Has no effect."""

    def is_registered_operation(self, operation_name: str) -> bool:
        return operation_name in ROWS

    def _position_of_caller(self) -> int:
        """The Python line that is building an op, as a position that diagnostics can quote."""
        frame = caller()[0]
        name, number = frame.f_code.co_filename, max(frame.f_lineno or 1, 1)
        lines = linecache.getlines(name, frame.f_globals)
        known, starts = self._files.get(name, ([], []))
        if number > len(starts) or (lines and lines is not known):
            # Code that has no file still has line numbers.
            quoted = lines if number <= len(lines) else ["\n"] * (2 * number)
            encoded = [line.encode(errors="replace") for line in quoted]
            first = self._store.add_source(name.encode(errors="replace").decode(), b"".join(encoded).decode())
            offsets = itertools.accumulate(map(len, encoded), initial=first)
            starts = [at + len(line) - len(line.lstrip(b" \t")) for line, at in zip(encoded, offsets, strict=False)]
            self._files[name] = lines, starts
        return starts[number - 1]


ROWS = {row.name: row for row in _core.rows()}
# Serves code that enters no context.
_default = Context()


def quoted(text: str) -> str:
    return str(_core.Attribute.string(text))


class Location(Scope):
    """Where an op says that it came from. Diagnostics point at the Python line that built it in any case."""

    current = ClassProperty(lambda cls: cls._innermost())

    def __init__(self, raw: _core.Attribute, context: Context | None = None) -> None:
        self._raw, self.context = raw, current_context(context)

    @staticmethod
    def _parse(text: str, context: Context | None) -> "Location":
        return Location(_core.Attribute(f"loc({text})"), context)

    @property
    def _inner(self) -> str:
        return str(self)[len("loc(") : -1]

    @staticmethod
    def unknown(context: Context | None = None) -> "Location":
        return Location._parse("unknown", context)

    @staticmethod
    def file(filename: str, line: int, col: int, context: Context | None = None) -> "Location":
        return Location._parse(f"{quoted(filename)}:{line:d}:{col:d}", context)

    @staticmethod
    def name(name: str, childLoc: "Location | None" = None, context: Context | None = None) -> "Location":
        return Location._parse(quoted(name) + (f"({childLoc._inner})" if childLoc else ""), context)

    @staticmethod
    def callsite(callee: "Location", frames: "Sequence[Location]", context: Context | None = None) -> "Location":
        *inner, text = [location._inner for location in (callee, *frames)]
        for location in reversed(inner):
            text = f"callsite({location} at {text})"
        return Location._parse(text, context)

    @staticmethod
    def fused(locations: "Sequence[Location]", metadata: object = None, context: Context | None = None) -> "Location":
        about = "" if metadata is None else f"<{metadata}>"
        return Location._parse(f"fused{about}[{', '.join(location._inner for location in locations)}]", context)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Location) and self._raw == other._raw

    def __hash__(self) -> int:
        return hash(self._raw)

    def __repr__(self) -> str:
        return str(self._raw)
