"""Dialects by name. All of them are always loaded, so a registry has nothing to hold."""

from typing import ClassVar, TypeVar

from .. import _core

_NAMESPACES = {row.name.partition(".")[0] for row in _core.rows()}

DialectClass = TypeVar("DialectClass", bound="type[Dialect]")


class DialectDescriptor:
    def __init__(self, namespace: str) -> None:
        if namespace not in _NAMESPACES:
            raise ValueError(f"there is no dialect '{namespace}'")
        self.namespace = namespace

    namespace: str

    def __repr__(self) -> str:
        return f"<DialectDescriptor {self.namespace}>"


class Dialect:
    DIALECT_NAMESPACE: ClassVar[str]
    descriptor: DialectDescriptor

    def __init__(self, descriptor: DialectDescriptor) -> None:
        self.descriptor = descriptor

    def __repr__(self) -> str:
        return f"<Dialect {self.descriptor.namespace}>"


_classes: dict[str, type[Dialect]] = {}


def register_dialect(dialect_class: DialectClass) -> DialectClass:
    _classes[dialect_class.DIALECT_NAMESPACE] = dialect_class
    return dialect_class


class Dialects:
    """`context.dialects["arith"]`, or `context.dialects.arith`."""

    def __getitem__(self, name: str) -> Dialect:
        if name not in _NAMESPACES:
            raise IndexError(f"there is no dialect '{name}'")
        return _classes.get(name, Dialect)(DialectDescriptor(name))

    def __getattr__(self, name: str) -> Dialect:
        if name not in _NAMESPACES:
            raise AttributeError(f"there is no dialect '{name}'")
        return self[name]


class DialectRegistry:
    """Stands for all dialects."""


_load_on_create: list[str] = []


def get_dialect_registry() -> DialectRegistry:
    return DialectRegistry()


def append_load_on_create_dialect(dialect: str) -> None:
    _load_on_create.append(dialect)


def get_load_on_create_dialects() -> list[str]:
    return _load_on_create
