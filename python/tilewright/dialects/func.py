"""The `func` dialect."""

from collections.abc import Callable, Sequence
from typing import Any

from .. import ir
from ..ir._fields import usual_attribute, values_of
from . import _builders

ARGUMENT_ATTRIBUTE_NAME, RESULT_ATTRIBUTE_NAME = "arg_attrs", "res_attrs"


class FuncOp(ir.OpView):
    """Defines a function. `type` is a `FunctionType`, or a pair of the inputs and the results."""

    OPERATION_NAME = "func.func"

    def __init__(
        self,
        name: str,
        type: ir.FunctionType | tuple[Sequence[ir.Type], Sequence[ir.Type]],
        *,
        visibility: str | None = None,
        body_builder: Callable[["FuncOp"], object] | None = None,
        loc: Any = None,
        ip: Any = None,
    ) -> None:
        signature = ir.FunctionType.get(*type) if isinstance(type, tuple) else type
        self._build([], loc, ip, sym_name=name, function_type=signature, sym_visibility=visibility)
        if body_builder:
            with ir.InsertionPoint(self.add_entry_block()):
                body_builder(self)

    @property
    def name(self) -> ir.StringAttr:
        return ir.StringAttr(self.sym_name)

    @property
    def type(self) -> ir.FunctionType:
        return ir.FunctionType(self.function_type.value)

    @property
    def visibility(self) -> Any:
        return self.sym_visibility

    @property
    def is_external(self) -> bool:
        return not self.body.blocks

    @property
    def entry_block(self) -> ir.Block:
        return self.regions[0].blocks[0]

    @property
    def arguments(self) -> Sequence[ir.BlockArgument]:
        return self.entry_block.arguments

    @property
    def arg_attrs(self) -> Any:
        """A dictionary for each argument, also if all are empty."""
        empty = ir.ArrayAttr.get([ir.DictAttr.get()] * len(self.type.inputs))
        return self.attributes.get(ARGUMENT_ATTRIBUTE_NAME, empty)

    @arg_attrs.setter
    def arg_attrs(self, dictionaries: Any) -> None:
        self.attributes[ARGUMENT_ATTRIBUTE_NAME] = ir.ArrayAttr.get(map(usual_attribute, dictionaries))

    @property
    def result_attrs(self) -> Any:
        return self.attributes[RESULT_ATTRIBUTE_NAME]

    @result_attrs.setter
    def result_attrs(self, dictionaries: Any) -> None:
        self.res_attrs = dictionaries

    def add_entry_block(self, arg_locs: Sequence[ir.Location] | None = None) -> ir.Block:
        if not self.is_external:
            raise IndexError("the function already has an entry block")
        return self.regions[0].blocks.append(*self.type.inputs, arg_locs=arg_locs)

    @classmethod
    def from_py_func(
        cls, *inputs: ir.Type, results: Sequence[ir.Type] | None = None, name: str | None = None
    ) -> Callable[[Callable[..., Any]], Any]:
        """A decorator that builds a function by calling a Python one, which from then on builds a call to it.

        With `results`, the body builds its own `ReturnOp`. Otherwise what it returns is returned.
        """

        def define(body: Callable[..., Any]) -> Any:
            function = cls(name or body.__name__, (inputs, results or []))
            takes_op = (
                "func_op" in body.__code__.co_varnames[: body.__code__.co_argcount + body.__code__.co_kwonlyargcount]
            )
            with ir.InsertionPoint(function.add_entry_block()):
                returned = body(*function.arguments, **({"func_op": function} if takes_op else {}))
                if results is None:
                    values = values_of(returned)
                    ReturnOp(values)
                    function.attributes["function_type"] = ir.TypeAttr.get(
                        ir.FunctionType.get(inputs, [value.type for value in values])
                    )

            def call(*arguments: Any) -> Any:
                made = CallOp(function, arguments)
                return _builders.result_or_op(made) if made.results else None

            vars(call)["func_op"] = function
            return call

        return define


class CallOp(ir.OpView):
    """Calls a function: `CallOp(func_op, arguments)`, or `CallOp(result_types, name, arguments)`."""

    OPERATION_NAME = "func.call"

    def __init__(
        self, calleeOrResults: Any, argumentsOrCallee: Any, arguments: Any = None, *, loc: Any = None, ip: Any = None
    ) -> None:
        if isinstance(callee := calleeOrResults, FuncOp):
            self._build(callee.type.results, loc, ip, callee=callee.name.value, operands=argumentsOrCallee)
        else:
            self._build(calleeOrResults, loc, ip, callee=argumentsOrCallee, operands=arguments)


class ConstantOp(ir.OpView):
    """A function as a value."""

    OPERATION_NAME = "func.constant"

    def __init__(self, result: ir.Type, value: Any, *, loc: Any = None, ip: Any = None) -> None:
        self._build([result], loc, ip, value=value)

    @property
    def type(self) -> ir.Type:
        return self.result.type


class ReturnOp(ir.OpView):
    """Leaves the function with the given values."""

    OPERATION_NAME = "func.return"

    def __init__(self, operands_: Any = None, *, loc: Any = None, ip: Any = None) -> None:
        self._build([], loc, ip, operands=operands_)


func = FuncOp.from_py_func

__getattr__ = _builders.add_builders(globals(), call="result")
