"""Types. Each is made by parsing its text, so an invalid one raises the parser's diagnostic."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self

from .. import _core
from ._context import Context, Location
from ._interned import Interned

if TYPE_CHECKING:
    from ._attributes import Attribute

DYNAMIC = -(1 << 63)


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


Type._CLASSES["opaque"] = Type


class Singleton(Type):
    """A type that has no parameters, and whose text is its kind."""

    _TEXT: ClassVar[str]

    def __init_subclass__(cls, kind: str = "") -> None:
        super().__init_subclass__(kind or None)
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


class IntegerType(Type, kind="integer"):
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


class RankedTensorType(ShapedType, kind="tensor"):
    @classmethod
    def get(
        cls, shape: Iterable[int], element_type: Type, encoding: "Attribute | None" = None, loc: Location | None = None
    ) -> Self:
        return cls.parse(f"tensor<{_sizes(shape)}{listed([element_type, encoding])}>")

    @property
    def encoding(self) -> "Attribute | None":
        return _attribute(self._fields[2])


class UnrankedTensorType(ShapedType, kind="tensor*"):
    has_rank = False

    @classmethod
    def get(cls, element_type: Type, loc: Location | None = None) -> Self:
        return cls.parse(f"tensor<*x{element_type}>")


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

    @property
    def layout(self) -> "Attribute | None":
        dims = listed(f"d{dim}" for dim in range(self.rank))
        return _attribute(self._fields[2] or _core.Attribute(f"affine_map<({dims}) -> ({dims})>"))

    @property
    def memory_space(self) -> "Attribute | None":
        return _attribute(self._fields[3])

    def get_strides_and_offset(self) -> tuple[list[int], int]:
        if self._fields[4] is None:
            raise ValueError(f"`{self}` has no strides")
        return list(self._fields[4][0]), self._fields[4][1]


class UnrankedMemRefType(ShapedType, kind="memref*"):
    has_rank = False

    @classmethod
    def get(cls, element_type: Type, memory_space: "Attribute | None" = None, loc: Location | None = None) -> Self:
        return cls.parse(f"memref<*x{listed([element_type, memory_space])}>")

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

    @property
    def scalable_dims(self) -> list[bool]:
        return list(self._fields[2])

    @property
    def scalable(self) -> bool:
        return any(self.scalable_dims)
