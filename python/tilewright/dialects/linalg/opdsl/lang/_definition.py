"""Reads a formula once, and finds its loops and how it indexes each operand."""

import copy
import inspect
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ....._errors import misuse
from ._formulas import (
    FunctionAttr,
    IndexAttrDef,
    ScalarDef,
    TensorDef,
    TensorExpression,
    TensorFn,
    TensorReduceFn,
    TensorUse,
    index,
)
from ._indices import AffineExprDef, DimDef


@dataclass(frozen=True)
class OpInterfaceDef:
    """Accepted for MLIR's sake. What a `linalg.generic` is, its maps and its body tell."""

    cpp_name: str


@dataclass(frozen=True)
class OpDefinitionDef:
    """As `OpInterfaceDef`."""

    def_name: str


ContractionOpInterface = OpInterfaceDef("LinalgContractionOpInterface")
ConvolutionOpInterface = OpInterfaceDef("LinalgConvolutionOpInterface")
FillOpInterface = OpInterfaceDef("LinalgFillOpInterface")
Canonicalizer = OpDefinitionDef("hasCanonicalizer")


class _Reading(threading.local):
    # Of the formula that is being read.
    domain: list[DimDef] | None = None


_reading = _Reading()


def domain(*dimensions: DimDef) -> None:
    """Gives the order of the loops, which is otherwise that of their names."""
    if _reading.domain is None or not all(isinstance(dim, DimDef) for dim in dimensions):
        raise misuse("`domain` takes loops, such as `D.m`, within the function that defines an op")
    _reading.domain += dimensions


def implements(*interfaces: OpInterfaceDef) -> None:
    """Has no effect."""


def defines(*definitions: OpDefinitionDef) -> None:
    """Has no effect."""


class Definition:
    def __init__(self, formula: Callable[..., Any]) -> None:
        # Formulas may share their parameters' defaults.
        given = inspect.signature(formula).parameters.values()
        self.parameters = {parameter.name: copy.copy(parameter.default) for parameter in given}
        for name, parameter in self.parameters.items():
            if not isinstance(parameter, TensorDef | ScalarDef | IndexAttrDef | FunctionAttr):
                raise misuse(f"the parameter `{name}` needs a default such as `TensorDef(...)`")
        operands = [each for each in self.parameters.values() if isinstance(each, TensorDef | ScalarDef)]
        self.outputs = [each for each in operands if isinstance(each, TensorDef) and each.is_output]
        self.inputs = [each for each in operands if each not in self.outputs]
        declared = self._read(formula)
        self.indices: dict[TensorDef, list[AffineExprDef]] = {}
        self.values = list(map(self._new_value, self.outputs))
        self.loops = self._find_loops(declared)
        kept = {dim for output in self.outputs for each in self.indices[output] for dim in each._dims()}
        self.reductions = [dim for dim in self.loops if dim not in kept]

    def _read(self, formula: Callable[..., Any]) -> list[DimDef]:
        declared: list[DimDef] = []
        outer, _reading.domain = _reading.domain, declared
        try:
            formula(**self.parameters)
        finally:
            _reading.domain = outer
        return declared

    def _name(self, parameter: object) -> str:
        return next((name for name, each in self.parameters.items() if each is parameter), "?")

    def _new_value(self, output: TensorDef) -> TensorExpression:
        if output.assignment is None:
            raise misuse(f"the output `{self._name(output)}` is never assigned")
        element, value = output.assignment
        if isinstance(value, TensorReduceFn):
            value = TensorFn(value.reduce_use.function, [element, *value.args])
        for use in (element, *value._parts()):
            if isinstance(use, TensorUse):
                self._note(use.operand_def, use.indices)
        return value

    def _note(self, tensor: TensorDef, indices: Sequence[AffineExprDef]) -> None:
        known = self.indices.setdefault(tensor, list(indices))
        if [each._key() for each in known] != [each._key() for each in indices]:
            raise misuse(f"`{self._name(tensor)}` is indexed in two ways, but an operand has one map")

    def _find_loops(self, declared: list[DimDef]) -> list[DimDef]:
        for tensor in (each for each in self.inputs if isinstance(each, TensorDef)):
            if tensor.index_dims is not None:
                self._note(tensor, tensor.index_dims)
            elif tensor not in self.indices:
                raise misuse(f"`{self._name(tensor)}` is never read, so it needs `index_dims`")
        used = {dim for indices in self.indices.values() for each in indices for dim in each._dims()}
        used |= {part.dim for value in self.values for part in value._parts() if isinstance(part, index)}
        loops = sorted(used, key=lambda dim: dim.name)
        if declared and sorted(declared, key=lambda dim: dim.name) != loops:
            raise misuse(f"the domain is {declared}, but the formula has the loops {loops}")
        return declared or loops
