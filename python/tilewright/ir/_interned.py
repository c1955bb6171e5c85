"""What types and attributes share: they are values, equal when they read alike, and belong to no context."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

from .._errors import Error, misuse
from ._context import ClassProperty, Context, current_context

Caster = TypeVar("Caster", bound=Callable[[Any], Any])


@dataclass(frozen=True)
class TypeID:
    """Stands for one kind of type or attribute."""

    _family: type
    _kind: str


def caster_registry() -> tuple[dict[TypeID, Callable[[Any], Any]], Callable[..., Callable[[Caster], Caster]]]:
    """A table of functions that wrap objects in users' own classes, and the decorator that fills it."""
    casters: dict[TypeID, Callable[[Any], Any]] = {}

    def register(typeid: TypeID, *, replace: bool = False) -> Callable[[Caster], Caster]:
        def add(caster: Caster) -> Caster:
            if typeid in casters and not replace:
                raise RuntimeError(f"a caster for {typeid} is already registered")
            casters[typeid] = caster
            return caster

        return add

    return casters, register


_casters, register_type_caster = caster_registry()


def is_ours(cls: type) -> bool:
    return cls.__module__.startswith("tilewright.")


class Interned:
    """An object has the most specific of our classes for its kind, or a user's. Calling a class casts to it, or raises."""

    _NATIVE: ClassVar[Any]
    _CLASSES: ClassVar[dict[str, Any]]
    # The kind of a class that has only one.
    _KIND: ClassVar[str]
    _raw: Any
    # The kind and its fields, as the native `parts` gives them.
    _kind: str
    _fields: tuple[Any, ...]

    static_typeid = ClassProperty(lambda cls: TypeID(cls._NATIVE, cls._KIND))

    def __init_subclass__(cls, kind: str | None = None) -> None:
        if kind is not None:
            cls._CLASSES[kind], cls._KIND = cls, kind

    @classmethod
    def _class_of(cls, kind: str) -> Any:
        return cls._CLASSES.get(kind, cls._CLASSES["opaque"])

    def _cast_from(self, other: Any) -> None:
        wanted = type(self)
        if not wanted.isinstance(other):
            raise misuse(f"cannot cast {other!r} to {wanted.__name__}")
        self._raw, self._kind, self._fields = other._raw, other._kind, other._fields
        if is_ours(wanted):
            self.__class__ = self._class_of(self._kind)

    @classmethod
    def _of(cls, raw: Any) -> Self:
        kind, *fields = raw.parts()
        made: Self = object.__new__(cls._class_of(kind))
        made._raw, made._kind, made._fields = raw, kind, tuple(fields)
        return made.maybe_downcast() if _casters else made

    @classmethod
    def parse(cls, asm: str, context: Context | None = None) -> Self:
        context = current_context(context)
        try:
            made = cls._of(cls._NATIVE(asm, context.allow_unregistered_dialects))
        except Error:
            with context._sharing_errors():
                raise
        if not cls.isinstance(made):
            raise misuse(f"cannot cast {made!r} to {cls.__name__}")
        return made

    @property
    def typeid(self) -> TypeID:
        return TypeID(self._NATIVE, self._kind)

    @classmethod
    def isinstance(cls, other: object) -> bool:
        ours = next(filter(is_ours, cls.__mro__))
        return isinstance(other, Interned) and issubclass(other._class_of(other._kind), ours)

    @property
    def context(self) -> Context:
        return current_context()

    def maybe_downcast(self) -> Self:
        caster = _casters.get(self.typeid)
        return caster(self) if caster else self

    def dump(self) -> None:
        print(self, file=sys.stderr)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Interned) and self._raw == other._raw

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
