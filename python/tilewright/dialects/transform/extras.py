"""Scripts as Python functions: decorators for the ops that hold steps, and handles with methods."""

from collections.abc import Callable, Sequence
from typing import Any, Self

from ... import ir
from ...ir._fields import usual_attribute
from .. import _builders, transform
from . import structured

_Decorator = Callable[[Callable[..., Any]], Any]


def sequence(*arguments: Any, **keywords: Any) -> _Decorator:
    """Takes what `SequenceOp` takes, and decorates a function from the body's handles to those that it yields."""
    op = transform.SequenceOp(*arguments, **keywords)
    return _builders.filling(op, op.body, transform.YieldOp)


def named_sequence(*arguments: Any, **keywords: Any) -> _Decorator:
    """As `sequence`, for a `NamedSequenceOp`."""
    op = transform.NamedSequenceOp(*arguments, **keywords)
    return _builders.filling(op, op.body, transform.YieldOp)


def apply_patterns(*arguments: Any, **keywords: Any) -> _Decorator:
    """Decorates a function that builds pattern sets."""
    op = transform.ApplyPatternsOp(*arguments, **keywords)
    return _builders.filling(op, op.patterns)


class Handle(ir.Value):
    """A value of a script, with the handle that it was derived from and those derived from it."""

    parent: "Handle | None"
    children: list["Handle"]

    def __init__(
        self, v: ir.Value, *, parent: "Handle | None" = None, children: Sequence["Handle"] | None = None
    ) -> None:
        super().__init__(v)
        self.parent, self.children = parent, list(children or ())
        if parent is not None:
            parent.children.append(self)


class ParamHandle(Handle): ...


class ValueHandle(Handle):
    def get_defining_op(self) -> "OpHandle":
        return OpHandle(transform.get_defining_op(self), parent=self)


class OpHandle(Handle):
    def get_result(self, indices: Sequence[int] = (0,)) -> ValueHandle:
        return ValueHandle(transform.get_result(self, indices), parent=self)

    def match_ops(self, ops: Any) -> "OpHandle":
        """Finds ops by their names or classes, or by an interface."""
        interfaces = structured.MatchInterfaceEnum.__members__
        if isinstance(ops, str | structured.MatchInterfaceEnum) and str(ops) in interfaces:
            match = structured.MatchOp(transform.any_op_t(), self, interface=interfaces[str(ops)])
        else:
            names = [
                op if isinstance(op, str) else op.OPERATION_NAME
                for op in (ops if isinstance(ops, list | tuple) else [ops])
            ]
            handle = transform.OperationType.get(names[0]) if len(names) == 1 else transform.any_op_t()
            match = structured.MatchOp.match_op_names(handle, self, names)
        return OpHandle(match.result, parent=self)

    def print(self, name: str | None = None) -> Self:
        transform.PrintOp(target=self, name=name)
        return self


def constant_param(value: ir.Attribute | int) -> ParamHandle:
    attribute = usual_attribute(value)
    is_integer = isinstance(attribute.type, ir.IntegerType)
    of = transform.ParamType.get(attribute.type) if is_integer else transform.AnyParamType.get()
    return ParamHandle(transform.param_constant(of, attribute))


def insert_transform_script(
    block_or_insertion_point: ir.Block | ir.InsertionPoint,
    script: Callable[[OpHandle], object],
    dump_script: bool = False,
) -> None:
    """Builds `@__transform_main` by calling `script` with the root's handle. In a block, it goes first."""
    place = block_or_insertion_point
    with ir.InsertionPoint.at_block_begin(place) if isinstance(place, ir.Block) else place:
        main = transform.NamedSequenceOp("__transform_main", [transform.any_op_t()], [])
    with ir.InsertionPoint(main.body):
        script(OpHandle(main.bodyTarget))
        transform.YieldOp()
    if dump_script:
        print(main)
