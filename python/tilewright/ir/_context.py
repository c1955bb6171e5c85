"""Contexts, the `with` blocks that make things current, and the handlers of diagnostics."""

import contextlib
import itertools
import linecache
import sys
import threading
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Generic, Self, TypeVar

from .. import _core
from .._errors import Diagnostic, DiagnosticSeverity, Error, caller, diagnostics_in, report
from ._dialects import DialectDescriptor, DialectRegistry, Dialects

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


class DiagnosticHandler:
    """Calls a function with each diagnostic, until it is detached. If that gives true, no earlier one is called."""

    had_error: bool

    def __init__(self, handlers: list["DiagnosticHandler"], callback: Callable[[Diagnostic], object]) -> None:
        self._handlers, self._callback, self.had_error = handlers, callback, False
        handlers.append(self)

    @property
    def attached(self) -> bool:
        return self in self._handlers

    def detach(self) -> None:
        if self.attached:
            self._handlers.remove(self)

    def _takes(self, diagnostic: Diagnostic) -> bool:
        try:
            return bool(self._callback(diagnostic))
        except Exception:  # noqa: BLE001 - as in MLIR, the work that gave the diagnostic goes on.
            self.had_error = True
            traceback.print_exc()
            return False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        self.detach()


class Context(Scope):
    """Owns ops, and frees them when it is no longer used. All dialects are loaded."""

    current = ClassProperty(lambda _: _entered.stack[-1].context if _entered.stack else None)

    dialects = d = Dialects()
    allow_unregistered_dialects = False
    # Whether the handlers also get the errors that are raised.
    emit_error_diagnostics = False

    def __init__(self, load_on_create_dialects: Sequence[str] | None = None, thread_pool: None = None) -> None:
        self._handlers: list[DiagnosticHandler] = []
        self._resource_names: set[str] = set()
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

    def append_dialect_registry(self, registry: DialectRegistry) -> None:
        """Has no effect."""

    def get_num_threads(self) -> int:
        return 1

    def get_dialect_descriptor(self, dialect_name: str) -> DialectDescriptor:
        return DialectDescriptor(dialect_name)

    def attach_diagnostic_handler(self, callback: Callable[[Diagnostic], object]) -> DiagnosticHandler:
        return DiagnosticHandler(self._handlers, callback)

    def _offer(self, diagnostic: Diagnostic) -> bool:
        """Whether a handler has taken it."""
        return any(handler._takes(diagnostic) for handler in self._handlers[::-1])

    def _emit(self, diagnostic: Diagnostic) -> None:
        if not self._offer(diagnostic):
            print(f"{diagnostic.location}: {diagnostic.severity.name.lower()}: {diagnostic}", file=sys.stderr)

    def _report(self, messages: Iterable[str]) -> None:
        """Warns of all but the remarks that a handler takes.

        Warnings are advice that MLIR does not give, so a handler that was written for it takes them for failures.
        """

        def is_taken(text: str) -> bool:
            remarks = (each for each in diagnostics_in(text) if each.severity == DiagnosticSeverity.REMARK)
            return any(map(self._offer, remarks))

        report(text for text in messages if not (self._handlers and is_taken(text)))

    @contextlib.contextmanager
    def _sharing_errors(self) -> Iterator[None]:
        try:
            yield
        except Error as failure:
            for diagnostic in diagnostics_in(str(failure)) if self.emit_error_diagnostics else ():
                self._offer(diagnostic)
            raise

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
