"""Lets functions that are compiled one by one share the module's variables."""

import numpy as np

from .. import ir
from .._arrays import Array, dtype_of
from ..dialects import func


def _initial_value(variable: ir.OpView) -> Array:
    of, given = variable.type_.value, variable.initial_value
    array = np.zeros(of.shape, dtype_of(of))
    if isinstance(given, ir.DenseElementsAttr):
        stored = np.frombuffer(given._raw.bytes(), array.dtype)
        array[...] = stored[0] if given.is_splat else stored.reshape(of.shape)
    return array


def _thread(function: func.FuncOp, variables: dict[str, ir.Type], defined: set[str]) -> None:
    inputs = [*function.type.inputs, *variables.values()]
    function.attributes["function_type"] = ir.TypeAttr.get(ir.FunctionType.get(inputs, function.type.results))
    function._raw.set_attribute("arg_attrs", None)
    added = {name: function.entry_block.add_argument(of) for name, of in variables.items()}

    def visit(op: ir.Operation) -> None:
        if op.name == "memref.get_global" and (name := op.attributes["name"].value) in added:
            replacements: list[ir.Value] = [added[name]]
        elif op.name == "func.call" and (name := op.attributes["callee"].value) in defined:
            arguments = [*op.operands, *added.values()]
            replacements = list(func.CallOp(op.results.types, name, arguments, ip=ir.InsertionPoint(op)).results)
        else:
            return
        for result, replacement in zip(op.results, replacements, strict=True):
            result.replace_all_uses_with(replacement)
        op.erase()

    function.walk(visit)


def pass_as_arguments(module: ir.OpView) -> list[Array]:
    """Gives each function one more parameter for each global that is not constant. Returns the arrays for those."""
    ops = list(module.body)
    variables = [op for op in ops if op.operation.name == "memref.global" and op.initial_value is not None]
    variables = [op for op in variables if not op.constant]
    functions = [op for op in ops if isinstance(op, func.FuncOp) and not op.is_external]
    types = {variable.sym_name.value: variable.type_.value for variable in variables}
    for function in functions if variables else ():
        _thread(function, types, {each.name.value for each in functions})
    return list(map(_initial_value, variables))
