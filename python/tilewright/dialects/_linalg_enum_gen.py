"""The enums of the `linalg` dialect, and the functions that make attributes of them."""

from collections.abc import Callable

from .. import ir as _ods_ir
from ._builders import Case as _Case


class BinaryFn(_Case):
    """A function of two elements."""

    add = 0
    sub = 1
    mul = 2
    div = 3
    div_unsigned = 4
    max_signed = 5
    min_signed = 6
    max_unsigned = 7
    min_unsigned = 8
    powf = 9


class ElementwiseArityGroup(_Case):
    """How many inputs a function has."""

    Unary = 1
    Binary = 2
    Ternary = 3


class ElementwiseCaseLimits(_Case):
    """The number past the last `ElementwiseKind` of each arity."""

    LastUnary = 13
    LastBinary = 23
    LastTernary = 24


class ElementwiseKind(_Case):
    """The unary, then the binary, then the ternary functions."""

    exp = 0
    log = 1
    abs = 2
    ceil = 3
    floor = 4
    negf = 5
    reciprocal = 6
    round = 7
    sqrt = 8
    rsqrt = 9
    square = 10
    tanh = 11
    erf = 12
    add = 13
    sub = 14
    mul = 15
    div = 16
    div_unsigned = 17
    max_signed = 18
    min_signed = 19
    max_unsigned = 20
    min_unsigned = 21
    powf = 22
    select = 23


class IteratorType(_Case):
    """Whether the iterations of a loop are independent, or combine into one element."""

    parallel = 0
    reduction = 1


class TernaryFn(_Case):
    """A function of three elements."""

    select = 0


class TypeFn(_Case):
    """How an input is converted to the element type of the output."""

    cast_signed = 0
    cast_unsigned = 1


class UnaryFn(_Case):
    """A function of one element."""

    exp = 0
    log = 1
    abs = 2
    ceil = 3
    floor = 4
    negf = 5
    reciprocal = 6
    round = 7
    sqrt = 8
    rsqrt = 9
    square = 10
    tanh = 11
    erf = 12


class WinogradConv2DFmr(_Case):
    """The form F(m, r): `m` outputs of a filter of `r` taps at once."""

    F_2_3 = 0
    F_4_3 = 1
    F_2_5 = 2


def _builder(kind: str, mnemonic: str | None = None) -> Callable[..., _ods_ir.Attribute]:
    """Registers a builder of `#linalg.mnemonic<case>`, or without a mnemonic of the case's number."""

    def build(x: int | str, context: _ods_ir.Context | None = None) -> _ods_ir.Attribute:
        return _ods_ir.Attribute.parse(f"#linalg.{mnemonic}<{x}>" if mnemonic else f"{int(x)} : i32")

    return _ods_ir.register_attribute_builder(kind)(build)


_binaryfn = _builder("BinaryFn")
_elementwisearitygroup = _builder("ElementwiseArityGroup")
_elementwisecaselimits = _builder("ElementwiseCaseLimits")
_elementwisekind = _builder("ElementwiseKind")
_iteratortype = _builder("IteratorType")
_ternaryfn = _builder("TernaryFn")
_typefn = _builder("TypeFn")
_unaryfn = _builder("UnaryFn")
_winogradconv2dfmr = _builder("WinogradConv2DFmr")
_binaryfnattr = _builder("BinaryFnAttr", "binary_fn")
_elementwisekindattr = _builder("ElementwiseKindAttr", "elementwise_kind")
_iteratortypeenum = _builder("IteratorTypeEnum", "iterator_type")
_ternaryfnattr = _builder("TernaryFnAttr", "ternary_fn")
_typefnattr = _builder("TypeFnAttr", "type_fn")
_unaryfnattr = _builder("UnaryFnAttr", "unary_fn")
