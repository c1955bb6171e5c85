"""Symbols: the ops that are known by name within a module."""

import itertools
from collections.abc import Callable

from .._errors import misuse
from ._attributes import ArrayAttr, Attribute, DictAttr, StringAttr, SymbolRefAttr
from ._operation import Operation, OperationBase, WalkOrder, WalkResult
from ._views import OpView

_VISIBILITIES = ("public", "private", "nested")


def _renamed(attribute: Attribute, old: str, new: str) -> Attribute:
    if isinstance(attribute, SymbolRefAttr):
        root, *nested = attribute._fields[0]
        return SymbolRefAttr.get([new, *nested]) if root == old else attribute
    if isinstance(attribute, ArrayAttr):
        return ArrayAttr.get(_renamed(item, old, new) for item in attribute)
    if isinstance(attribute, DictAttr):
        return DictAttr.get({name: _renamed(item, old, new) for name, item in attribute})
    return attribute


def _required(symbol: OperationBase, name: str) -> StringAttr:
    if name not in symbol.attributes:
        raise misuse(f"the '{symbol.operation.name}' op has no '{name}'")
    return StringAttr(symbol.attributes[name])


class SymbolTable:
    """The ops directly within a module, by their names."""

    def __init__(self, operation: OperationBase) -> None:
        if not operation._raw.is_symbol_table():
            raise misuse(f"the '{operation.operation.name}' op is not a symbol table")
        self._block = operation.regions[0].blocks[0]

    def _find(self, name: str) -> OpView | None:
        wanted = StringAttr.get(name)._raw
        return next((op for op in self._block if op._raw.attribute("sym_name") == wanted), None)

    def __contains__(self, name: str) -> bool:
        return self._find(name) is not None

    def __getitem__(self, name: str) -> OpView:
        if (found := self._find(name)) is None:
            raise KeyError(name)
        return found

    def __delitem__(self, name: str) -> None:
        self[name].erase()

    def erase(self, operation: OperationBase) -> None:
        operation.erase()

    def insert(self, operation: OperationBase) -> StringAttr:
        """Adds an op unless it is there. If another has its name, it gets a number. Gives its name."""
        name = self.get_symbol_name(operation).value
        taken = {op.attributes.get("sym_name") for op in self._block if op != operation}
        numbered = (f"{name}_{number}" for number in itertools.count())
        free = next(each for each in map(StringAttr.get, itertools.chain([name], numbered)) if each not in taken)
        operation.attributes["sym_name"] = free
        if not operation.attached or operation.operation.block != self._block:
            self._block.append(operation)
        return free

    @staticmethod
    def get_symbol_name(symbol: OperationBase) -> StringAttr:
        return _required(symbol, "sym_name")

    @staticmethod
    def set_symbol_name(symbol: OperationBase, name: str) -> None:
        _required(symbol, "sym_name")
        symbol.attributes["sym_name"] = StringAttr.get(name)

    @staticmethod
    def get_visibility(symbol: OperationBase) -> StringAttr:
        return _required(symbol, "sym_visibility")

    @staticmethod
    def set_visibility(symbol: OperationBase, visibility: str) -> None:
        if visibility not in _VISIBILITIES:
            raise misuse(f"a visibility is one of {', '.join(_VISIBILITIES)}, not '{visibility}'")
        symbol.attributes["sym_visibility"] = StringAttr.get(visibility)

    @staticmethod
    def replace_all_symbol_uses(old_symbol: str, new_symbol: str, from_op: OperationBase) -> None:
        """In the ops within `from_op`, except those of inner symbol tables, where the name means another op."""

        def visit(op: Operation) -> WalkResult:
            if op == from_op:
                return WalkResult.ADVANCE
            for name, attribute in op.attributes.items():
                if (renamed := _renamed(attribute, old_symbol, new_symbol)) != attribute:
                    op.attributes[name] = renamed
            return WalkResult.SKIP if op._raw.is_symbol_table() else WalkResult.ADVANCE

        from_op.walk(visit, WalkOrder.PRE_ORDER)

    @staticmethod
    def walk_symbol_tables(
        from_op: OperationBase, all_sym_uses_visible: bool, callback: Callable[[Operation, bool], object]
    ) -> None:
        """Calls `callback` on each table, the inner ones first, with whether all uses of its symbols can be seen."""
        is_table = from_op._raw.is_symbol_table()
        is_private = from_op.attributes.get("sym_visibility") == StringAttr.get("private")
        is_closed = all_sym_uses_visible or not is_table or is_private or "sym_name" not in from_op.attributes
        for child in from_op._raw.children():
            SymbolTable.walk_symbol_tables(Operation._of(child, from_op.context), is_closed, callback)
        if is_table:
            callback(from_op.operation, is_closed)
