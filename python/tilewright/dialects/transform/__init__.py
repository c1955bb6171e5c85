"""The `transform` dialect: the types of handles, and the steps that belong to no extension."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

from ... import ir
from ...ir._context import quoted
from ...ir._fields import usual_attribute, value_of, values_of
from ...ir._types import Singleton
from .. import _builders
from .._ods_common import ValueLike


class FailurePropagationMode(_builders.LowerCase):
    """What a sequence does when a step fails silenceably."""

    Propagate = 1
    Suppress = 2


class MatchCmpIPredicate(_builders.Case):
    """A comparison of integer parameters."""

    eq = 0
    ne = 1
    lt = 2
    le = 3
    gt = 4
    ge = 5


class AnyOpType(Singleton, kind="transform.any_op"):
    """A handle to any ops."""


class AnyValueType(Singleton, kind="transform.any_value"):
    """A handle to values."""


class AnyParamType(Singleton, kind="transform.any_param"):
    """A parameter that holds any attributes."""


class OperationType(ir.Type, kind="transform.op"):
    """A handle to ops of one name."""

    @classmethod
    def get(cls, operation_name: str, context: ir.Context | None = None) -> Self:
        return cls.parse(f"!transform.op<{quoted(operation_name)}>")

    @property
    def operation_name(self) -> str:
        return ir.StringAttr._of(self._fields[0][0]).value


class ParamType(ir.Type, kind="transform.param"):
    """A parameter that holds integers of one type."""

    @classmethod
    def get(cls, type: ir.Type, context: ir.Context | None = None) -> Self:
        return cls.parse(f"!transform.param<{type}>")

    @property
    def type(self) -> ir.Type:
        return ir.TypeAttr._of(self._fields[0][0]).value


AnyOpTypeT, any_op_t = AnyOpType, AnyOpType.get


class _WithBody(ir.OpView):
    @property
    def body(self) -> ir.Block:
        return self.regions[0].blocks[0]

    @property
    def bodyTarget(self) -> ir.Value:
        return self.body.arguments[0]

    @property
    def bodyExtraArgs(self) -> Sequence[ir.Value]:
        return self.body.arguments[1:]


class SequenceOp(_WithBody):
    """Runs steps in order. With types in place of handles, it is a script that starts from the payload's root."""

    OPERATION_NAME = "transform.sequence"

    def __init__(
        self,
        failure_propagation_mode: FailurePropagationMode | ir.Attribute,
        results: Sequence[ir.Type],
        target: ValueLike | ir.Type,
        extra_bindings: Sequence[ValueLike] | Sequence[ir.Type] | ir.Operation | ir.OpView | None = None,
        *,
        loc: ir.Location | None = None,
        ip: ir.InsertionPoint | None = None,
    ) -> None:
        extra = extra_bindings if isinstance(extra_bindings, Sequence) else values_of(extra_bindings)
        bound = [each if isinstance(each, ir.Type) else value_of(each) for each in [target, *extra]]
        root, *others = (each if isinstance(each, ir.Value) else None for each in bound)
        handles = list(filter(None, others))
        self._build(
            results, loc, ip, failure_propagation_mode=failure_propagation_mode, root=root, extra_bindings=handles
        )
        self.regions[0].blocks.append(*(each if isinstance(each, ir.Type) else each.type for each in bound))


class NamedSequenceOp(_WithBody):
    """A sequence that can be called by name. A script starts at `__transform_main`."""

    OPERATION_NAME = "transform.named_sequence"

    def __init__(
        self,
        sym_name: str | ir.StringAttr,
        input_types: Sequence[ir.Type],
        result_types: Sequence[ir.Type],
        sym_visibility: str | ir.StringAttr | None = None,
        arg_attrs: Sequence[Any] | ir.ArrayAttr | None = None,
        res_attrs: Sequence[Any] | ir.ArrayAttr | None = None,
        *,
        loc: ir.Location | None = None,
        ip: ir.InsertionPoint | None = None,
    ) -> None:
        optional = {"sym_visibility": sym_visibility, "arg_attrs": arg_attrs, "res_attrs": res_attrs}
        signature = ir.FunctionType.get(input_types, result_types)
        self._build([], loc, ip, sym_name=sym_name, function_type=signature, **optional)
        self.regions[0].blocks.append(*input_types)

    def apply(self, payload: ir.Module | ir.Operation | ir.OpView, transform_options: object = None) -> None:
        """Runs this sequence on `payload`, in place."""
        from .interpreter import apply_named_sequence

        apply_named_sequence(payload, self, self.parent or self)


class YieldOp(ir.OpView):
    """Ends a region of steps."""

    OPERATION_NAME = "transform.yield"

    def __init__(
        self,
        operands: ValueLike | Sequence[ValueLike] | None = None,
        *,
        loc: ir.Location | None = None,
        ip: ir.InsertionPoint | None = None,
    ) -> None:
        self._build([], loc, ip, operands=operands)


class ForeachOp(_WithBody):
    """Runs its body once per element of the handles."""

    OPERATION_NAME = "transform.foreach"

    def __init__(
        self,
        results: Sequence[ir.Type],
        targets: Sequence[ValueLike],
        *,
        with_zip_shortest: bool = False,
        loc: ir.Location | None = None,
        ip: ir.InsertionPoint | None = None,
    ) -> None:
        self._build(results, loc, ip, targets=targets, with_zip_shortest=with_zip_shortest)
        self.regions[0].blocks.append(*self.operands.types)

    @property
    def bodyTargets(self) -> Sequence[ir.Value]:
        return self.body.arguments


class ApplyPatternsOp(ir.OpView):
    """Applies the pattern sets in the block `patterns` until nothing changes."""

    OPERATION_NAME = "transform.apply_patterns"

    def __init__(
        self,
        target: ValueLike,
        apply_cse: bool = False,
        max_iterations: int | ir.IntegerAttr | None = None,
        max_num_rewrites: int | ir.IntegerAttr | None = None,
        *,
        loc: ir.Location | None = None,
        ip: ir.InsertionPoint | None = None,
    ) -> None:
        limits = {"max_iterations": max_iterations, "max_num_rewrites": max_num_rewrites}
        self._build([], loc, ip, target=target, apply_cse=apply_cse, **limits)
        self.regions[0].blocks.append()

    @property
    def patterns(self) -> ir.Block:
        return self.regions[0].blocks[0]


class ApplyRegisteredPassOp(ir.OpView):
    """Runs a pass of `opt`. An option may be a parameter, or a list that holds some."""

    OPERATION_NAME = "transform.apply_registered_pass"

    def __init__(
        self,
        result: ir.Type,
        target: ValueLike,
        pass_name: str | ir.StringAttr,
        *,
        options: Mapping[str | ir.StringAttr, Any] | None = None,
        loc: ir.Location | None = None,
        ip: ir.InsertionPoint | None = None,
    ) -> None:
        parameters: list[ir.Value] = []

        def option(value: Any) -> ir.Attribute:
            if isinstance(value, ValueLike):
                parameters.append(value_of(value))
                return ir.Attribute.parse(f"#transform.param_operand<index = {len(parameters) - 1}>")
            return ir.ArrayAttr.get(map(option, value)) if isinstance(value, list | tuple) else usual_attribute(value)

        given = {getattr(name, "value", name): option(value) for name, value in (options or {}).items()}
        self._build([result], loc, ip, target=target, pass_name=pass_name, options=given, dynamic_options=parameters)


apply_registered_pass = _builders.function_of(ApplyRegisteredPassOp)
sequence, named_sequence, foreach, apply_patterns = SequenceOp, NamedSequenceOp, ForeachOp, ApplyPatternsOp

__getattr__ = _builders.add_builders(
    globals(),
    CastOp="result_type target",
    cast="result_type target",
    GetParentOp="result_type",
    get_parent_op="result_type",
    yield_="operands",
)
verify_ = globals()["verify"]
