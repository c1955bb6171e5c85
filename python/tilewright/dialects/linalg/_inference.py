"""What the loops of a structured op do, told from its indexing maps."""

from collections.abc import Sequence
from typing import NamedTuple

from ... import ir
from ..._errors import misuse

__all__ = [
    "ContractionDimensions",
    "ConvolutionDimensions",
    "get_indexing_maps",
    "infer_contraction_dimensions",
    "infer_contraction_dimensions_from_maps",
    "infer_convolution_dimensions",
    "isa_contraction_op",
    "isa_convolution_op",
]

_Op = ir.Operation | ir.OpView
_PRODUCTS_BY_SUM = {
    "arith.addf": "arith.mulf",
    "arith.addi": "arith.muli",
    "arith.ori": "arith.andi",
    "complex.add": "complex.mul",
}


class ContractionDimensions(NamedTuple):
    batch: ir.DenseI32ArrayAttr
    m: ir.DenseI32ArrayAttr
    n: ir.DenseI32ArrayAttr
    k: ir.DenseI32ArrayAttr


class ConvolutionDimensions(NamedTuple):
    batch: ir.DenseI32ArrayAttr
    output_image: ir.DenseI32ArrayAttr
    output_channel: ir.DenseI32ArrayAttr
    filter_loop: ir.DenseI32ArrayAttr
    input_channel: ir.DenseI32ArrayAttr
    depth: ir.DenseI32ArrayAttr
    strides: ir.DenseI64ArrayAttr
    dilations: ir.DenseI64ArrayAttr


class _Product(NamedTuple):
    """The indexing of an op with two inputs and one output."""

    maps: list[ir.AffineMap]
    reductions: set[int]

    @staticmethod
    def of(op: _Op) -> "_Product | None":
        found = op._raw.indexing()
        if found is None or (len(op._raw.operands(0)), len(found[0])) != (2, 3):
            return None
        return _Product(list(map(ir.AffineMap, found[0])), {dim for dim, reduces in enumerate(found[1]) if reduces})


def _terms(expr: ir.AffineExpr) -> dict[int, int]:
    """The factor of each dimension in a sum."""
    if isinstance(expr, ir.AffineAddExpr):
        return _terms(expr.lhs) | _terms(expr.rhs)
    if isinstance(expr, ir.AffineMulExpr) and isinstance(factor := expr.rhs, ir.AffineConstantExpr):
        return {dim: inner * factor.value for dim, inner in _terms(expr.lhs).items()}
    return {expr.position: 1} if isinstance(expr, ir.AffineDimExpr) else {}


def _direct(indexing: ir.AffineMap) -> set[int]:
    """The loops that are an index by themselves, and part of no other."""
    used = [dim for expr in indexing.results for dim in _terms(expr)]
    alone = {expr.position for expr in indexing.results if isinstance(expr, ir.AffineDimExpr)}
    return {dim for dim in alone if used.count(dim) == 1}


def _contraction(product: _Product) -> ContractionDimensions:
    lhs, rhs, out = map(_direct, product.maps)
    out -= product.reductions
    roles = [out & lhs & rhs, out & lhs - rhs, out & rhs - lhs, lhs & rhs & product.reductions]
    return ContractionDimensions(*(ir.DenseI32ArrayAttr.get(sorted(role)) for role in roles))


def get_indexing_maps(op: _Op) -> ir.ArrayAttr | None:
    found = op._raw.indexing()
    return found and ir.ArrayAttr.get(map(ir.Attribute._of, found[0]))  # type: ignore[return-value]


def infer_contraction_dimensions(op: _Op) -> ContractionDimensions | None:
    product = _Product.of(op)
    return _contraction(product) if product else None


def infer_contraction_dimensions_from_maps(indexing_maps: Sequence[ir.AffineMap]) -> ContractionDimensions | None:
    if len(indexing_maps) != 3:
        raise misuse(f"a contraction has 3 indexing maps, not {len(indexing_maps)}")
    out = indexing_maps[2]
    if not out.is_projected_permutation:
        return None
    return _contraction(_Product(list(indexing_maps), set(range(out.n_dims)) - _direct(out)))


def _before_casts(value: ir.Value) -> ir.Value:
    while isinstance(value.owner, ir.OpView) and len(value.owner.operands) == 1:
        value = value.owner.operands[0]
    return value


def _operation_on(value: ir.Value) -> tuple[str, list[ir.Value]]:
    owner = _before_casts(value).owner
    if not isinstance(owner, ir.OpView):
        return "", []
    return owner.operation.name, list(map(_before_casts, owner.operands))


def isa_contraction_op(op: _Op) -> bool:
    """Whether it adds the products of its two inputs to its output."""
    product = _Product.of(op)
    if not product or not product.reductions or not all(each.is_projected_permutation for each in product.maps):
        return False
    body = op.regions[0].blocks[0]
    *inputs, accumulator = body.arguments
    name, terms = _operation_on(body.operations[-1].operands[0])
    if name not in _PRODUCTS_BY_SUM or accumulator not in terms:
        return False
    inner, factors = _operation_on(terms[1 - terms.index(accumulator)])
    return inner == _PRODUCTS_BY_SUM[name] and set(factors) == set(inputs)


def infer_convolution_dimensions(op: _Op) -> ConvolutionDimensions | None:
    product = _Product.of(op)
    if not product:
        return None
    sums = [terms for terms in map(_terms, product.maps[0].results) if len(terms) == 2]
    windowed = {dim: factor for terms in sums for dim, factor in terms.items()}
    image, weights, out = map(_direct, product.maps)
    positions, window = sorted(out & windowed.keys()), sorted(product.reductions & weights & windowed.keys())
    if not positions:
        return None
    roles = {
        "batch": sorted(out & image - weights),
        "output_image": positions,
        "output_channel": sorted(out & weights - image),
        "filter_loop": window,
        "input_channel": sorted(product.reductions & image & weights),
        "depth": sorted(out & image & weights),
    }
    return ConvolutionDimensions(
        **{name: ir.DenseI32ArrayAttr.get(loops) for name, loops in roles.items()},
        strides=ir.DenseI64ArrayAttr.get(windowed[dim] for dim in positions),
        dilations=ir.DenseI64ArrayAttr.get(windowed[dim] for dim in window),
    )


def isa_convolution_op(op: _Op) -> bool:
    dimensions = infer_convolution_dimensions(op)
    return bool(dimensions and dimensions.filter_loop)
