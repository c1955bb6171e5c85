"""Types. Each is made by parsing its text, so an invalid one raises the parser's diagnostic."""

import enum
import inspect
import itertools
import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self

from .. import _core
from ._context import ClassProperty, Context
from ._interned import Interned
from ._locations import Location

if TYPE_CHECKING:
    from ._affine import AffineMap
    from ._attributes import Attribute

DYNAMIC = -(1 << 63)
_BUILTIN_NAMES = {"tensor*": "unranked_tensor", "memref*": "unranked_memref", "foreign": "opaque"}


def _attribute(raw: _core.Attribute | None) -> "Attribute | None":
    from ._attributes import Attribute

    return raw and Attribute._of(raw)


def listed(items: Iterable[object]) -> str:
    return ", ".join(str(item) for item in items if item is not None)


def _sizes(shape: Iterable[int]) -> str:
    return "".join("?x" if size == DYNAMIC else f"{size:d}x" for size in shape)


class Type(Interned):
    _NATIVE = _core.Type
    _CLASSES: ClassVar[dict[str, Any]] = {}
    _raw: _core.Type

    type_name = ClassProperty(
        lambda cls: cls._KIND if "." in cls._KIND else f"builtin.{_BUILTIN_NAMES.get(cls._KIND, cls._KIND)}"
    )

    def __init__(self, cast_from_type: "Type") -> None:
        self._cast_from(cast_from_type)


Type._CLASSES["opaque"] = Type


class Singleton(Type):
    """A type that has no parameters, and whose text is its kind."""

    _TEXT: ClassVar[str]

    def __init_subclass__(cls, kind: str = "") -> None:
        super().__init_subclass__(kind or None)
        if kind:
            cls._TEXT = f"!{kind}" if "." in kind else kind

    @classmethod
    def get(cls, context: Context | None = None) -> Self:
        return cls.parse(cls._TEXT)


class IndexType(Singleton, kind="index"): ...


class NoneType(Singleton, kind="none"): ...


class FloatType(Singleton):
    @property
    def width(self) -> int:
        return int(self._fields[0])


class F16Type(FloatType, kind="f16"): ...


class BF16Type(FloatType, kind="bf16"): ...


class F32Type(FloatType, kind="f32"): ...


class F64Type(FloatType, kind="f64"): ...


class Float8E4M3FNType(FloatType, kind="f8E4M3FN"): ...


class Float8E5M2Type(FloatType, kind="f8E5M2"): ...


class FloatTF32Type(FloatType, kind="tf32"): ...


class Float4E2M1FNType(FloatType, kind="f4E2M1FN"): ...


class Float6E2M3FNType(FloatType, kind="f6E2M3FN"): ...


class Float6E3M2FNType(FloatType, kind="f6E3M2FN"): ...


class Float8E3M4Type(FloatType, kind="f8E3M4"): ...


class Float8E4M3Type(FloatType, kind="f8E4M3"): ...


class Float8E4M3FNUZType(FloatType, kind="f8E4M3FNUZ"): ...


class Float8E4M3B11FNUZType(FloatType, kind="f8E4M3B11FNUZ"): ...


class Float8E5M2FNUZType(FloatType, kind="f8E5M2FNUZ"): ...


class Float8E8M0FNUType(FloatType, kind="f8E8M0FNU"): ...


def foreign_text(dialect: str, data: str) -> str:
    """How a type or an attribute of an unknown dialect is written after its `!` or `#`."""
    return f"{dialect}.{data}" if re.fullmatch(r"[A-Za-z][\w.]*(<.*>)?", data) else f"{dialect}<{data}>"


class Foreign(Interned):
    """A type or an attribute of an unknown dialect."""

    @property
    def dialect_namespace(self) -> str:
        return re.split(r"[.<]", self._fields[0])[0]

    @property
    def _data(self) -> str:
        rest: str = self._fields[0].removeprefix(self.dialect_namespace)
        return rest[1:] if rest.startswith(".") else rest[1:-1]


class OpaqueType(Type, Foreign, kind="foreign"):
    @classmethod
    def get(cls, dialect_namespace: str, buffer: str, context: Context | None = None) -> Self:
        return cls._of(_core.Type(f"!{foreign_text(dialect_namespace, buffer)}", True))

    @property
    def data(self) -> str:
        return self._data


class IntegerType(Type, kind="integer"):
    class Signedness(enum.Enum):
        SIGNLESS = 0
        SIGNED = 1
        UNSIGNED = 2

    SIGNLESS, SIGNED, UNSIGNED = Signedness
    _PREFIXES = ("", "s", "u")

    @classmethod
    def get(cls, width: int, signedness: Signedness = SIGNLESS, context: Context | None = None) -> Self:
        return cls.parse(f"{cls._PREFIXES[signedness.value]}i{width:d}")

    @property
    def signedness(self) -> Signedness:
        return self.Signedness(self._PREFIXES.index(self._fields[1]))

    @classmethod
    def get_signless(cls, width: int, context: Context | None = None) -> Self:
        return cls.parse(f"i{width:d}")

    @classmethod
    def get_signed(cls, width: int, context: Context | None = None) -> Self:
        return cls.parse(f"si{width:d}")

    @classmethod
    def get_unsigned(cls, width: int, context: Context | None = None) -> Self:
        return cls.parse(f"ui{width:d}")

    @property
    def width(self) -> int:
        return int(self._fields[0])

    @property
    def is_signless(self) -> bool:
        return not self._fields[1]

    @property
    def is_signed(self) -> bool:
        return bool(self._fields[1] == "s")

    @property
    def is_unsigned(self) -> bool:
        return bool(self._fields[1] == "u")


class ComplexType(Type, kind="complex"):
    @classmethod
    def get(cls, element_type: Type) -> Self:
        return cls.parse(f"complex<{element_type}>")

    @property
    def element_type(self) -> Type:
        return Type._of(self._fields[0])


class TupleType(Type, kind="tuple"):
    @classmethod
    def get_tuple(cls, elements: Sequence[Type], context: Context | None = None) -> Self:
        return cls.parse(f"tuple<{listed(elements)}>")

    @property
    def num_types(self) -> int:
        return len(self._fields[0])

    def get_type(self, pos: int) -> Type:
        return Type._of(self._fields[0][pos])


class FunctionType(Type, kind="function"):
    @classmethod
    def get(cls, inputs: Iterable[Type], results: Iterable[Type], context: Context | None = None) -> Self:
        return cls.parse(f"({listed(inputs)}) -> ({listed(results)})")

    @property
    def inputs(self) -> list[Type]:
        return list(map(Type._of, self._fields[0]))

    @property
    def results(self) -> list[Type]:
        return list(map(Type._of, self._fields[1]))


def unchecked(get: Any) -> Any:
    """`get_unchecked`, which takes a context where `get` takes a location. It checks all the same."""
    *leading, last = inspect.signature(get.__func__).parameters.values()

    def get_unchecked(cls: Any, *arguments: Any, context: Context | None = None, **keywords: Any) -> Any:
        return cls.get(*arguments[: len(leading) - 1], **keywords)

    vars(get_unchecked)["__signature__"] = inspect.Signature([*leading, last.replace(name="context")])
    return classmethod(get_unchecked)


class ShapedType(Type):
    has_rank: ClassVar[bool] = True

    @property
    def element_type(self) -> Type:
        return Type._of(self._fields[0])

    @property
    def shape(self) -> list[int]:
        if not self.has_rank:
            raise ValueError(f"`{self}` has no rank")
        return list(self._fields[1])

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def has_static_shape(self) -> bool:
        return self.has_rank and DYNAMIC not in self.shape

    def get_dim_size(self, dim: int) -> int:
        return self.shape[dim]

    def is_dynamic_dim(self, dim: int) -> bool:
        return self.shape[dim] == DYNAMIC

    def is_static_dim(self, dim: int) -> bool:
        return self.shape[dim] != DYNAMIC

    @staticmethod
    def get_dynamic_size() -> int:
        return DYNAMIC

    @staticmethod
    def is_dynamic_size(dim_size: int) -> bool:
        return dim_size == DYNAMIC

    @staticmethod
    def is_static_size(dim_size: int) -> bool:
        return dim_size != DYNAMIC

    get_dynamic_stride_or_offset = get_dynamic_size
    is_dynamic_stride_or_offset = is_dynamic_size
    is_static_stride_or_offset = is_static_size


class RankedTensorType(ShapedType, kind="tensor"):
    @classmethod
    def get(
        cls, shape: Iterable[int], element_type: Type, encoding: "Attribute | None" = None, loc: Location | None = None
    ) -> Self:
        return cls.parse(f"tensor<{_sizes(shape)}{listed([element_type, encoding])}>")

    get_unchecked = unchecked(get)

    @property
    def encoding(self) -> "Attribute | None":
        return _attribute(self._fields[2])


class UnrankedTensorType(ShapedType, kind="tensor*"):
    has_rank = False

    @classmethod
    def get(cls, element_type: Type, loc: Location | None = None) -> Self:
        return cls.parse(f"tensor<*x{element_type}>")

    get_unchecked = unchecked(get)


class MemRefType(ShapedType, kind="memref"):
    @classmethod
    def get(
        cls,
        shape: Iterable[int],
        element_type: Type,
        layout: "Attribute | None" = None,
        memory_space: "Attribute | None" = None,
        loc: Location | None = None,
    ) -> Self:
        return cls.parse(f"memref<{_sizes(shape)}{listed([element_type, layout, memory_space])}>")

    get_unchecked = unchecked(get)

    @property
    def layout(self) -> "Attribute | None":
        dims = listed(f"d{dim}" for dim in range(self.rank))
        return _attribute(self._fields[2] or _core.Attribute(f"affine_map<({dims}) -> ({dims})>"))

    @property
    def memory_space(self) -> "Attribute | None":
        return _attribute(self._fields[3])

    @property
    def affine_map(self) -> "AffineMap":
        """From indices to positions. Each dynamic stride or offset is a symbol."""
        from ._affine import AffineExpr, AffineMap
        from ._attributes import AffineMapAttr

        if isinstance(layout := self.layout, AffineMapAttr):
            return layout.value
        strides, offset = self.get_strides_and_offset()
        symbols = map(AffineExpr.get_symbol, itertools.count())
        start, *steps = (next(symbols) if n == DYNAMIC else AffineExpr.get_constant(n) for n in (offset, *strides))
        position = sum((AffineExpr.get_dim(dim) * step for dim, step in enumerate(steps)), start)
        return AffineMap.get(self.rank, [offset, *strides].count(DYNAMIC), [position])

    def get_strides_and_offset(self) -> tuple[list[int], int]:
        if self._fields[4] is None:
            raise ValueError(f"`{self}` has no strides")
        return list(self._fields[4][0]), self._fields[4][1]


class UnrankedMemRefType(ShapedType, kind="memref*"):
    has_rank = False

    @classmethod
    def get(cls, element_type: Type, memory_space: "Attribute | None" = None, loc: Location | None = None) -> Self:
        return cls.parse(f"memref<*x{listed([element_type, memory_space])}>")

    get_unchecked = unchecked(get)

    @property
    def memory_space(self) -> "Attribute | None":
        return _attribute(self._fields[1])


class VectorType(ShapedType, kind="vector"):
    @classmethod
    def get(
        cls,
        shape: Sequence[int],
        element_type: Type,
        *,
        scalable: Sequence[bool] | None = None,
        scalable_dims: Sequence[int] | None = None,
        loc: Location | None = None,
    ) -> Self:
        flags = scalable or [dim in (scalable_dims or ()) for dim in range(len(shape))]
        sizes = "".join(f"[{size:d}]x" if flag else f"{size:d}x" for size, flag in zip(shape, flags, strict=True))
        return cls.parse(f"vector<{sizes}{element_type}>")

    get_unchecked = unchecked(get)

    @property
    def scalable_dims(self) -> list[bool]:
        return list(self._fields[2])

    @property
    def scalable(self) -> bool:
        return any(self.scalable_dims)
