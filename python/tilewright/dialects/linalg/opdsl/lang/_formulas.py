"""The parameters of a formula, and the expressions that it is made of."""

from collections.abc import Iterator, Sequence
from typing import Any

from ....._errors import misuse
from ._indices import AffineExprDef, DimDef, SymbolDef, TypeVar


class TensorExpression:
    """The value at one point of the loops."""

    def _parts(self) -> Iterator["TensorExpression"]:
        """Itself and all within it."""
        yield self

    def __add__(self, other: "TensorExpression") -> "TensorExpression":
        return BinaryFn.add(self, other)

    def __sub__(self, other: "TensorExpression") -> "TensorExpression":
        return BinaryFn.sub(self, other)

    def __mul__(self, other: "TensorExpression") -> "TensorExpression":
        return BinaryFn.mul(self, other)

    def __truediv__(self, other: "TensorExpression") -> "TensorExpression":
        return BinaryFn.div(self, other)


class const(TensorExpression):
    """A number, as an `i64` or an `f64`."""

    def __init__(self, value: float) -> None:
        if not isinstance(value, int | float):
            raise misuse(f"a constant is an int or a float, not {value!r}")
        self.value = value


class index(TensorExpression):
    """The position in a loop."""

    def __init__(self, dim: DimDef) -> None:
        self.dim = dim


class TensorFn(TensorExpression):
    """A function of other expressions. With `type_var`, it is a cast."""

    def __init__(self, function: "_Function", args: Sequence[Any], type_var: TypeVar | None = None) -> None:
        for argument in args:
            if not isinstance(argument, TensorExpression) or isinstance(argument, TensorReduceFn):
                raise misuse(f"expected an expression without a reduction, not {argument!r}; a number needs `const`")
        self.function, self.args, self.type_var = function, args, type_var

    def _parts(self) -> Iterator[TensorExpression]:
        yield self
        for argument in self.args:
            yield from argument._parts()


class _Function:
    """One of `linalg`'s scalar functions, or an attribute that names one."""

    fn_name: str

    def __init__(self, fn_name: str) -> None:
        self.fn_name = fn_name

    def __repr__(self) -> str:
        return self.fn_name


class UnaryFnType(_Function):
    def __call__(self, arg: TensorExpression) -> TensorFn:
        return TensorFn(self, [arg])


class BinaryFnType(_Function):
    def __call__(self, arg0: TensorExpression, arg1: TensorExpression) -> TensorFn:
        return TensorFn(self, [arg0, arg1])


class TernaryFnType(_Function):
    def __call__(self, arg0: TensorExpression, arg1: TensorExpression, arg2: TensorExpression) -> TensorFn:
        return TensorFn(self, [arg0, arg1, arg2])


class TypeFnType(_Function):
    def __call__(self, type_var: TypeVar, arg: TensorExpression) -> TensorFn:
        return TensorFn(self, [arg], type_var)


class UnaryFn:
    exp, log, abs, ceil, floor, negf = map(UnaryFnType, ["exp", "log", "abs", "ceil", "floor", "negf"])
    reciprocal, round, sqrt, rsqrt = map(UnaryFnType, ["reciprocal", "round", "sqrt", "rsqrt"])
    square, tanh, erf = map(UnaryFnType, ["square", "tanh", "erf"])


class BinaryFn:
    add, sub, mul, div, div_unsigned, powf = map(BinaryFnType, ["add", "sub", "mul", "div", "div_unsigned", "powf"])
    max_signed, min_signed = map(BinaryFnType, ["max_signed", "min_signed"])
    max_unsigned, min_unsigned = map(BinaryFnType, ["max_unsigned", "min_unsigned"])


class TernaryFn:
    select = TernaryFnType("select")


class TypeFn:
    cast_signed, cast_unsigned = map(TypeFnType, ["cast_signed", "cast_unsigned"])


class TensorReduceFn(TensorExpression):
    """Combines the output's element with a term. It can only be the whole right side of an assignment."""

    def __init__(self, reduce_use: "ReduceFnUse", args: Sequence[TensorExpression]) -> None:
        self.reduce_use, self.args = reduce_use, args


class ReduceFnUse:
    """A function with the loops that it reduces."""

    def __init__(self, binary_fn: BinaryFnType | None, binary_attr: BinaryFnType | None, *reduce_dims: DimDef) -> None:
        self.function, self.reduce_dims = binary_fn or binary_attr or BinaryFn.add, reduce_dims

    def __call__(self, *args: TensorExpression) -> TensorReduceFn:
        return TensorReduceFn(self, args)


def _tuple(subscript: Any) -> tuple[Any, ...]:
    return () if subscript is None else subscript if isinstance(subscript, tuple) else (subscript,)


class ReduceFnType:
    def __init__(self, binary_fn: BinaryFnType) -> None:
        self._function = binary_fn

    def __getitem__(self, reduce_dims: DimDef | tuple[DimDef, ...]) -> ReduceFnUse:
        return ReduceFnUse(self._function, None, *_tuple(reduce_dims))


class ReduceFn:
    add, mul = ReduceFnType(BinaryFn.add), ReduceFnType(BinaryFn.mul)
    max_signed, min_signed = ReduceFnType(BinaryFn.max_signed), ReduceFnType(BinaryFn.min_signed)
    max_unsigned, min_unsigned = ReduceFnType(BinaryFn.max_unsigned), ReduceFnType(BinaryFn.min_unsigned)


class TensorUse(TensorExpression):
    """An element of an operand."""

    def __init__(self, operand_def: "TensorDef", indices: Sequence[AffineExprDef | int]) -> None:
        self.operand_def, self.indices = operand_def, list(map(AffineExprDef.coerce_from, indices))

    def __iadd__(self, term: TensorExpression) -> TensorReduceFn:
        return ReduceFn.add[()](term)


class TensorDef:
    """A parameter that is a tensor or a buffer. One without a shape has the rank of the output, or none.

    `index_dims` are the loops that index one whose elements are not read.
    """

    def __init__(
        self,
        type_var: TypeVar,
        *shape: AffineExprDef | int,
        index_dims: Sequence[DimDef] | None = None,
        output: bool = False,
    ) -> None:
        if index_dims is not None and len(index_dims) != len(shape):
            raise misuse(f"a tensor of rank {len(shape)} needs as many `index_dims`, not {len(index_dims)}")
        self.type_var, self.rank, self.index_dims, self.is_output = type_var, len(shape), index_dims, output
        # The element that the formula assigns, and its new value.
        self.assignment: tuple[TensorUse, TensorExpression] | None = None

    def __getitem__(self, dims: Any) -> TensorUse:
        if len(indices := _tuple(dims)) != self.rank:
            raise misuse(f"a tensor of rank {self.rank} is used with {len(indices)} indices")
        return TensorUse(self, indices)

    def __setitem__(self, dims: Any, value: TensorExpression) -> None:
        if not self.is_output or self.assignment:
            raise misuse("only an output can be assigned, and only once")
        if not isinstance(value, TensorExpression):
            raise misuse(f"expected an expression, not {value!r}; a number needs `const`")
        self.assignment = self[dims], value


class ScalarDef(TensorExpression):
    """A parameter that is one number."""

    def __init__(self, type_var: TypeVar) -> None:
        self.type_var = type_var


class IndexAttrDef:
    """An attribute whose numbers stand for symbols in indices, such as strides."""

    def __init__(self, *sizes: SymbolDef, default: Sequence[int]) -> None:
        if len(default) != len(sizes) or not all(isinstance(size, SymbolDef) for size in sizes):
            raise misuse("an index attribute is some symbols, with a default for each")
        self.symbols, self.default = sizes, default


class FunctionAttr(_Function):
    """An attribute that names a function."""

    def __init__(self, default: _Function) -> None:
        super().__init__(default.fn_name)


class UnaryFnAttrDef(FunctionAttr, UnaryFnType): ...


class BinaryFnAttrDef(FunctionAttr, BinaryFnType):
    def __getitem__(self, reduce_dims: DimDef | tuple[DimDef, ...]) -> ReduceFnUse:
        return ReduceFnUse(None, self, *_tuple(reduce_dims))


class TernaryFnAttrDef(FunctionAttr, TernaryFnType): ...


class TypeFnAttrDef(FunctionAttr, TypeFnType): ...
