"""What types and attributes share: they are values, equal when they read alike, and belong to no context."""

import sys
from typing import TYPE_CHECKING, Any, ClassVar, Self

from .._errors import misuse
from ._context import Context, current_context


class Interned:
    """An object always has the most specific class for its kind. Calling a class casts to it, or raises."""

    _NATIVE: ClassVar[Any]
    _CLASSES: ClassVar[dict[str, Any]]
    _raw: Any
    # The kind's fields, as the native `parts` gives them.
    _fields: tuple[Any, ...]

    def __init_subclass__(cls, kind: str | None = None) -> None:
        if kind is not None:
            cls._CLASSES[kind] = cls

    def __new__(cls, cast_from: "Interned") -> Self:
        if not isinstance(cast_from, cls):
            raise misuse(f"cannot cast {cast_from!r} to {cls.__name__}")
        return cast_from

    @classmethod
    def _of(cls, raw: Any) -> Self:
        kind, *fields = raw.parts()
        made: Self = object.__new__(cls._CLASSES.get(kind, cls._CLASSES["opaque"]))
        made._raw, made._fields = raw, tuple(fields)
        return made

    @classmethod
    def parse(cls, asm: str, context: Context | None = None) -> Self:
        return cls(cls._of(cls._NATIVE(asm)))

    @classmethod
    def isinstance(cls, other: object) -> bool:
        return isinstance(other, cls)

    @property
    def context(self) -> Context:
        return current_context()

    def maybe_downcast(self) -> Self:
        return self

    def dump(self) -> None:
        print(self, file=sys.stderr)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self._raw == other._raw

    def __hash__(self) -> int:
        return hash(self._raw)

    def __str__(self) -> str:
        return str(self._raw)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self})"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).parse, (str(self),)

    if TYPE_CHECKING:
        # The class is known only at run time.
        def __getattr__(self, name: str) -> Any: ...
