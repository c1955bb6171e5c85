"""Questions that a family of ops can answer."""

from collections.abc import Sequence
from typing import Any

from .._errors import misuse
from ._attributes import DictAttr
from ._context import Context
from ._inferred import infers_results
from ._locations import Location
from ._operation import Operation, OperationBase
from ._types import Type
from ._views import OpView, create_generic


class InferTypeOpInterface:
    """An op, or a class of ops, whose operands and attributes give the types of the results."""

    def __init__(self, object: OperationBase | type[OpView], context: Context | None = None) -> None:
        self._op = object if isinstance(object, OperationBase) else None
        self._name = object.operation.name if isinstance(object, OperationBase) else object.OPERATION_NAME
        if not infers_results(self._name):
            raise misuse(f"'{self._name}' does not implement InferTypeOpInterface")

    @property
    def operation(self) -> Operation:
        if self._op is None:
            raise misuse("the interface was made for a class, so it has no op")
        return self._op.operation

    @property
    def opview(self) -> OpView:
        return self.operation.opview

    def inferReturnTypes(
        self,
        operands: Sequence[Any] | None = None,
        attributes: DictAttr | None = None,
        properties: None = None,
        regions: Sequence[Any] | None = None,
        context: Context | None = None,
        loc: Location | None = None,
    ) -> list[Type]:
        named = {entry.name: entry.attr for entry in attributes or ()}
        trial = create_generic(self._name, operands=operands, attributes=named, loc=loc, ip=False)
        types = trial.results.types
        trial.erase()
        return types
