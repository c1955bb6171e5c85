"""Builds the `linalg.generic` of a formula, for given operands and attributes."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ..... import _core, ir
from ....._errors import misuse
from .....ir._context import ROWS
from .....ir._fields import values_of
from .....ir._views import build
from .... import _builders, arith
from ._definition import Definition
from ._formulas import (
    FunctionAttr,
    IndexAttrDef,
    ScalarDef,
    TensorDef,
    TensorExpression,
    TensorFn,
    TensorUse,
    const,
    index,
)
from ._indices import F32, F64, I32, I64, AffineExprDef, TypeVar

# Named ops refuse these, so the native builder does too.
_ON_INDICES = {
    **{name: f"arith.{name}i" for name in ("add", "sub", "mul")},
    **{f"{name}_{sign}": f"arith.{name}{sign[0]}i" for name in ("max", "min") for sign in ("signed", "unsigned")},
}
_SAME_ON_FLOATS = {"max_unsigned": "max_signed", "min_unsigned": "min_signed"}


def _element(value: ir.Value) -> ir.Type:
    return value.type.element_type if isinstance(value.type, ir.RankedTensorType | ir.MemRefType) else value.type


class _Instance:
    """A formula with its arguments."""

    def __init__(self, definition: Definition, values: Sequence[ir.Value], attributes: Mapping[str, Any]) -> None:
        self._definition = definition
        self._operands = dict(zip([*definition.inputs, *definition.outputs], values, strict=True))
        self._types = {fixed: ir.Type.parse(fixed.name.lower()) for fixed in (I32, I64, F32, F64)}
        for parameter, value in self._operands.items():
            if (known := self._types.setdefault(parameter.type_var, _element(value))) != _element(value):
                raise misuse(f"{parameter.type_var} stands for both `{known}` and `{_element(value)}`")
        dims = (ir.AffineExpr.get_dim(at) for at in range(len(definition.loops)))
        self._variables: dict[AffineExprDef, ir.AffineExpr] = dict(zip(definition.loops, dims, strict=True))
        self._functions: dict[object, str] = {}
        for name, parameter in definition.parameters.items():
            if isinstance(parameter, FunctionAttr):
                self._functions[parameter] = str(attributes.get(name, parameter))
            elif isinstance(parameter, IndexAttrDef):
                numbers = list(attributes.get(name, parameter.default))
                if len(numbers) != len(parameter.symbols):
                    raise misuse(f"`{name}` takes {len(parameter.symbols)} numbers, not {len(numbers)}")
                self._variables |= zip(parameter.symbols, map(ir.AffineExpr.get_constant, numbers), strict=True)

    def _map(self, parameter: TensorDef | ScalarDef, loops: int) -> ir.AffineMap:
        if isinstance(parameter, ScalarDef) or not getattr(self._operands[parameter].type, "rank", 0):
            return ir.AffineMap.get(loops, 0, [])
        if not self._definition.loops:
            return ir.AffineMap.get_identity(loops)
        return ir.AffineMap.get(loops, 0, [each._expr(self._variables) for each in self._definition.indices[parameter]])

    def build(self, loc: Any, ip: Any) -> ir.OpView:
        definition = self._definition
        inputs, outputs = (
            [self._operands[each] for each in group] for group in (definition.inputs, definition.outputs)
        )
        iterators = ["reduction" if dim in definition.reductions else "parallel" for dim in definition.loops]
        iterators = iterators or ["parallel"] * outputs[0].type.rank
        maps = [self._map(parameter, len(iterators)) for parameter in self._operands]
        fields = {"inputs": inputs, "outputs": outputs, "indexing_maps": maps, "iterator_types": iterators}
        tensors = [value.type for value in outputs if isinstance(value.type, ir.RankedTensorType)]
        op = build(ROWS["linalg.generic"], tensors, fields, loc, ip).opview
        self._body = op.regions[0].blocks.append(*map(_element, self._operands.values()))
        try:
            with ir.InsertionPoint(self._body):
                _builders.terminator("linalg.yield")(list(map(self._value, definition.values)))
        except ir.MLIRError:
            op.erase()
            raise
        return op

    def _value(self, expression: TensorExpression) -> ir.Value:
        if isinstance(expression, TensorFn):
            name = self._functions.get(expression.function, expression.function.fn_name)
            return self._call(name, list(map(self._value, expression.args)), expression.type_var)
        if isinstance(expression, const):
            return arith.constant(self._types[F64 if isinstance(expression.value, float) else I64], expression.value)
        if isinstance(expression, index):
            return build(
                ROWS["linalg.index"], None, {"dim": self._definition.loops.index(expression.dim)}, None, None
            ).result
        parameter: Any = expression.operand_def if isinstance(expression, TensorUse) else expression
        return self._body.arguments[list(self._operands).index(parameter)]

    def _call(self, name: str, arguments: list[ir.Value], to: TypeVar | None) -> ir.Value:
        if to is not None and to not in self._types:
            raise misuse(f"{to} is the type of no operand")
        if isinstance(arguments[0].type, ir.IndexType) and name in _ON_INDICES:
            return build(ROWS[_ON_INDICES[name]], None, {"lhs": arguments[0], "rhs": arguments[1]}, None, None).result
        if isinstance(arguments[0].type, ir.FloatType):
            name = _SAME_ON_FLOATS.get(name, name)
        context, raw_type = self._body.context, None if to is None else self._types[to]._raw
        raw = _core.build_scalar(
            self._body._raw, name, [each._raw for each in arguments], raw_type, context._position_of_caller()
        )
        return ir.Value._of(raw, context)  # type: ignore[no-any-return]


class DefinedOpCallable:
    """Builds its op: `op(*inputs, outs=[...], **attributes)`.

    As in MLIR, one that has the name of an op of `linalg` builds that op, unless `emit_generic` is true.
    """

    def __init__(self, op_name: str, op_def: Definition) -> None:
        self.op_name, self._definition = op_name, op_def

    def __call__(
        self, *ins: Any, outs: Any, emit_generic: bool = False, loc: Any = None, ip: Any = None, **attributes: Any
    ) -> Any:
        definition, row = self._definition, ROWS.get(f"linalg.{self.op_name}")
        known = [name for name, each in definition.parameters.items() if isinstance(each, FunctionAttr | IndexAttrDef)]
        if unknown := attributes.keys() - known:
            raise misuse(f"`{self.op_name}` has no attribute '{unknown.pop()}'")
        if row and row.is_structured and not emit_generic:
            from .... import linalg

            return getattr(linalg, self.op_name)(*ins, outs=outs, loc=loc, ip=ip, **attributes)
        inputs, outputs = values_of(ins), values_of(outs)
        if (len(inputs), len(outputs)) != (len(definition.inputs), len(definition.outputs)):
            wanted = f"{len(definition.inputs)} inputs and {len(definition.outputs)} outputs"
            raise misuse(f"`{self.op_name}` takes {wanted}, not {len(inputs)} and {len(outputs)}")
        op = _Instance(definition, inputs + outputs, attributes).build(loc, ip)
        return op.result if len(op.results) == 1 else op.results


def linalg_structured_op(
    dsl_func: Callable[..., Any] | None = None, *, op_name: str | None = None, op_class_name: str | None = None
) -> Any:
    """A decorator for a function whose parameters' defaults declare the operands, and whose body is the formula."""

    def define(formula: Callable[..., Any]) -> DefinedOpCallable:
        return DefinedOpCallable(op_name or formula.__name__, Definition(formula))

    return define(dsl_func) if dsl_func else define
