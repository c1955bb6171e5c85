"""Locations: where an op says that it came from."""

import contextlib
import threading
from collections.abc import Iterator, Sequence
from types import FrameType
from typing import TYPE_CHECKING, Any

from .. import _core
from .._errors import Diagnostic, DiagnosticSeverity, caller, misuse
from ._context import ClassProperty, Context, Scope, current_context, quoted

if TYPE_CHECKING:
    from ._attributes import Attribute

_DEFAULT_TRACEBACK_DEPTH = 10


def _field(kind: str, position: int) -> Any:
    """A property for one of the native `parts` of a kind of location."""

    def read(location: "Location") -> Any:
        if not location._is(kind):
            raise misuse(f"{location} is not a {kind} location")
        field = location._raw.parts()[1 + position]
        return Location(field, location.context) if isinstance(field, _core.Attribute) else field

    return property(read)


class Location(Scope):
    """Diagnostics point at the Python line that built an op in any case."""

    current = ClassProperty(lambda cls: cls._innermost())

    def __init__(self, raw: _core.Attribute, context: Context | None = None) -> None:
        self._raw, self.context = raw, current_context(context)

    @staticmethod
    def _parse(text: str, context: Context | None) -> "Location":
        return Location(_core.Attribute(f"loc({text})", True), context)

    @property
    def _inner(self) -> str:
        return str(self)[len("loc(") : -1]

    @staticmethod
    def unknown(context: Context | None = None) -> "Location":
        return Location._parse("unknown", context)

    @staticmethod
    def file(
        filename: str,
        line: int | None = None,
        col: int | None = None,
        end_line: int | Context | None = None,
        end_col: int | None = None,
        context: Context | None = None,
        *,
        start_line: int | None = None,
        start_col: int | None = None,
    ) -> "Location":
        """A point, as `file(filename, line, col, context)`, or a range."""
        if isinstance(end_line, Context):
            end_line, context = None, end_line
        line, col = start_line if line is None else line, start_col if col is None else col
        if line is None or col is None:
            raise misuse("a location in a file needs a line and a column")
        text = f"{quoted(filename)}:{line:d}:{col:d}"
        if end_line is not None and (end_line, end_col) != (line, col):
            text += f" to {'' if end_line == line else end_line}:{end_col:d}"
        return Location._parse(text, context)

    @staticmethod
    def name(name: str, childLoc: "Location | None" = None, context: Context | None = None) -> "Location":
        has_child = childLoc and childLoc._inner != "unknown"
        return Location._parse(quoted(name) + (f"({childLoc._inner})" if childLoc and has_child else ""), context)

    @staticmethod
    def callsite(callee: "Location", frames: "Sequence[Location]", context: Context | None = None) -> "Location":
        if not frames:
            raise misuse("a call site needs the frame of a caller")
        *inner, text = [location._inner for location in (callee, *frames)]
        for location in reversed(inner):
            text = f"callsite({location} at {text})"
        return Location._parse(text, context)

    @staticmethod
    def fused(locations: "Sequence[Location]", metadata: object = None, context: Context | None = None) -> "Location":
        """Unknown and repeated ones are left out, and a single one needs no fusing."""
        known = [text for text in dict.fromkeys(location._inner for location in locations) if text != "unknown"]
        known = known or ["unknown"]
        if metadata is None and len(known) == 1:
            return Location._parse(known[0], context)
        about = "" if metadata is None else f"<{metadata}>"
        return Location._parse(f"fused{about}[{', '.join(known)}]", context)

    @staticmethod
    def from_attr(attribute: "Attribute", context: Context | None = None) -> "Location":
        if not str(attribute).startswith("loc("):
            raise misuse(f"{attribute!r} is not a location")
        return Location(attribute._raw, context)

    @property
    def attr(self) -> "Attribute":
        from ._attributes import Attribute

        return Attribute._of(self._raw)

    def _is(self, kind: str) -> bool:
        return bool(self._raw.parts()[0] == f"loc.{kind}")

    def is_a_file(self) -> bool:
        return self._is("file")

    def is_a_name(self) -> bool:
        return self._is("name")

    def is_a_callsite(self) -> bool:
        return self._is("callsite")

    def is_a_fused(self) -> bool:
        return self._is("fused")

    filename, start_line, start_col, end_line, end_col = (_field("file", position) for position in range(5))
    name_str, child_loc = _field("name", 0), _field("name", 1)
    callee, caller = _field("callsite", 0), _field("callsite", 1)

    @property
    def locations(self) -> list["Location"]:
        return [Location(raw, self.context) for raw in self._raw.parts()[1]] if self.is_a_fused() else []

    def emit_error(self, message: str) -> None:
        """Gives an error to the context's handlers, and prints it if none takes it."""
        self.context._emit(Diagnostic(DiagnosticSeverity.ERROR, message, location=self))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Location) and self._raw == other._raw

    def __hash__(self) -> int:
        return hash(self._raw)

    def __repr__(self) -> str:
        return str(self._raw)


class _Tracebacks(threading.local):
    depth = 0


_tracebacks = _Tracebacks()


@contextlib.contextmanager
def loc_tracebacks(*, max_depth: int | None = None) -> Iterator[None]:
    """Meanwhile, an op that is given no `loc` gets the Python frames that build it."""
    outer, _tracebacks.depth = _tracebacks.depth, max_depth or _DEFAULT_TRACEBACK_DEPTH
    try:
        yield
    finally:
        _tracebacks.depth = outer


def default_location() -> Any:
    """That of an op which is given none, if there is one."""
    if not _tracebacks.depth:
        return Location.current
    frames: list[Location] = []
    frame: FrameType | None = caller()[0]
    while frame and len(frames) < _tracebacks.depth:
        place = Location.file(frame.f_code.co_filename, frame.f_lineno or 0, 0)
        frames.append(Location.name(frame.f_code.co_qualname, place))
        frame = frame.f_back
    return Location.callsite(frames[0], frames[1:]) if frames[1:] else frames[0]
