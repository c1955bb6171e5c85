"""Makes a class and a function for each row of the op table, named and called as in MLIR's bindings.

`tensor.extract_slice` gives `ExtractSliceOp` and `extract_slice`. They take the results' types unless those are
inferred, then the operands, then the required attributes, and all that is optional by keyword. `_upstream_names.txt`
lists the ops for which MLIR has another class name or order. A step of a schedule may leave out its results' types.
"""

import difflib
import enum
import functools
import importlib
import inspect
import re
from collections.abc import Callable, Sequence
from importlib.resources import files
from inspect import Parameter, Signature
from typing import Any

from .. import _core, ir
from ..ir import OpView, Type
from ..ir._context import ROWS
from ..ir._views import build, python_name, register_view

_LINES = files(__package__).joinpath("_upstream_names.txt").read_text().splitlines()
_UPSTREAM = {name: rest for name, *rest in (line.split() for line in _LINES if not line.startswith("#"))}

# The module of `transform` that holds the steps with this word after `transform.` or `transform.apply_patterns.`.
_EXTENSIONS = {
    **{
        word: word
        for word in ("bufferization", "debug", "gpu", "loop", "memref", "structured", "tensor", "tune", "tw", "vector")
    },
    "linalg": "structured",
    "scf": "loop",
    "pdl_match": "pdl",
    "with_pdl_patterns": "pdl",
}
# MLIR has these in another module than their names say.
_ELSEWHERE = {
    "transform.apply_patterns.tensor.fold_into_pack_and_unpack": "transform.structured",
    "transform.type_conversion.tensor.cast_shape_dynamic_dims": "transform.tensor",
}


class Case(enum.IntEnum):
    """An enum whose members print as MLIR spells them."""

    def __str__(self) -> str:
        return self.name


class LowerCase(enum.IntEnum):
    def __str__(self) -> str:
        return self.name.lower()


class Flags(enum.IntFlag):
    """A set that prints as the names of its members."""

    def __str__(self) -> str:
        return ",".join(str(flag.name) for flag in self) or "none"


def _module_of(name: str) -> str:
    dialect, *words = name.split(".")
    if name in _ELSEWHERE:
        return _ELSEWHERE[name]
    if dialect != "transform":
        return dialect
    word = words[1] if words[0] in ("apply_patterns", "apply_conversion_patterns", "match") and words[1:] else words[0]
    return f"transform.{_EXTENSIONS[word]}" if word in _EXTENSIONS else dialect


def import_module_of(name: str) -> None:
    try:
        importlib.import_module(f"{__package__}.{_module_of(name)}")
    except ModuleNotFoundError:
        _class_for(ROWS[name], __name__)


def _class_name(name: str) -> str:
    if name in _UPSTREAM:
        return _UPSTREAM[name][0]
    stem = re.sub(r"(?<=\d)d", "D", "".join(map(str.capitalize, name.split(".")[-1].split("_")))).removesuffix("Op")
    is_pattern_set = name.startswith("transform.apply_patterns.")
    return f"Apply{stem.removesuffix('Patterns')}PatternsOp" if is_pattern_set else f"{stem}Op"


def snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name).lower()


class Builder:
    """Binds the arguments of a call to the fields of a row. `spell` gives a field's name as a keyword."""

    def __init__(self, row: _core.Row, spell: Callable[[str], str]) -> None:
        self._row, self._results = row, row.results
        every = dict(row.operands + row.attributes + row.successors)
        every |= {f"num_{name}": "1" for name, sign in row.regions if sign == "*"}
        usual = [] if row.infers_results else [name for name, _ in row.results]
        usual += [name for name, sign in every.items() if sign in "1*"]
        positional = _UPSTREAM.get(row.name, [])[1:] or usual
        self._infers = bool(row.results) and row.results[0][0] not in positional
        optional = [name for name in every if name not in positional]
        self._fields = {python_name(spell(name)): name for name in positional + optional}
        # A list of operands at the end may be left out.
        needed = len(positional) - (bool(positional) and (positional[-1], "*") in row.operands)
        parameters = [
            Parameter(name, Parameter.POSITIONAL_OR_KEYWORD, default=Parameter.empty if at < needed else None)
            if at < len(positional)
            else Parameter(name, Parameter.KEYWORD_ONLY, default=None)
            for at, name in enumerate([*self._fields, *["results"] * self._infers, "loc", "ip"])
        ]
        self.signature = Signature(parameters)

    def __call__(self, arguments: Sequence[Any], keywords: dict[str, Any]) -> Any:
        general = not self._infers and self._row.general_results
        if general and not (arguments and isinstance(arguments[0], Type)) and next(iter(self._fields)) not in keywords:
            arguments = [*map(Type._of, general), *arguments]
        try:
            given = self.signature.bind(*arguments, **keywords).arguments
        except TypeError as cause:
            raise TypeError(f"the builder of '{self._row.name}' takes {self.signature}: {cause}") from None
        fields = {field: given.get(name) for name, field in self._fields.items()}
        results = given.get("results")
        if not self._infers:
            groups: list[Any] = [fields[name] for name, _ in self._results if fields[name] is not None]
            results = [each for group in groups for each in ([group] if isinstance(group, Type) else group)]
        return build(self._row, results, fields, given.get("loc"), given.get("ip"))


def _as_method(signature: Signature) -> Signature:
    return signature.replace(parameters=[Parameter("self", Parameter.POSITIONAL_ONLY), *signature.parameters.values()])


def _class_for(row: _core.Row, module: str, bases: tuple[type, ...] = (OpView,)) -> type[OpView]:
    builder = Builder(row, str)

    def __init__(self: OpView, /, *arguments: Any, **keywords: Any) -> None:
        OpView.__init__(self, builder(arguments, keywords))

    vars(__init__)["__signature__"] = _as_method(builder.signature)
    members = {"OPERATION_NAME": row.name, "__init__": __init__, "__doc__": row.doc, "__module__": module}
    return type(_class_name(row.name), bases, members)


def class_of(name: str, module: str) -> type[OpView]:
    """The class that takes the fields of an op's row."""
    return _class_for(ROWS[name], module)


def _derive_from_row(written: Any, row: _core.Row) -> None:
    """As in MLIR, the base of a class that is written out takes the fields of the row as they are."""
    written.__init__ = written.__init__
    written.__bases__ = (_class_for(row, written.__module__, written.__bases__),)
    register_view(written)


def renamed(function: Any, names: Sequence[str]) -> Any:
    """`function`, whose first parameters also have these names. One at their end may be `None`, for left out."""

    @functools.wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        given = list(arguments)
        while len(given) < len(names) and names[len(given)] in keywords:
            given.append(keywords.pop(names[len(given)]))
        while 0 < len(given) <= len(names) and given[-1] is None:
            given.pop()
        return function(*given, **{key: value for key, value in keywords.items() if value is not None})

    own = [each for each in inspect.signature(function).parameters.values() if each.name not in names]
    leading = list(inspect.signature(function).parameters)[: len(names)]
    rest = [
        each
        for each in own
        if each.kind == Parameter.KEYWORD_ONLY
        or (each.name not in leading and each.kind == Parameter.POSITIONAL_OR_KEYWORD)
    ]
    new = [Parameter(name, Parameter.POSITIONAL_OR_KEYWORD, default=None) for name in names]
    vars(call)["__signature__"] = Signature(
        new + [each.replace(default=None) if each.default is each.empty else each for each in rest]
    )
    return call


def result_or_op(op: Any) -> Any:
    """What a builder function gives: the one result, the list of them, or the op if it has none."""
    results = op.results
    return results if len(results) > 1 else results[0] if results else op.opview


def _function_for(row: _core.Row, name: str) -> Callable[..., Any]:
    builder = Builder(row, snake_case)

    def function(*arguments: Any, **keywords: Any) -> Any:
        return result_or_op(builder(arguments, keywords))

    vars(function)["__signature__"] = builder.signature
    function.__name__, function.__qualname__, function.__doc__ = name, name, row.doc
    return function


def function_of(cls: type[OpView]) -> Callable[..., Any]:
    """A builder function that takes what a class takes."""

    def function(*arguments: Any, **keywords: Any) -> Any:
        return result_or_op(cls(*arguments, **keywords))

    vars(function)["__signature__"], function.__doc__ = inspect.signature(cls), cls.__doc__
    return function


def rows_of(module: str) -> list[_core.Row]:
    return [row for name, row in ROWS.items() if f"{__package__}.{_module_of(name)}" == module]


def function_name(row: _core.Row) -> str:
    return python_name("_".join(row.name.split(".")[1:]))


def add_builders(namespace: dict[str, Any], **upstream_parameters: str) -> Callable[[str], Any]:
    """Adds what a dialect's module has not defined itself, and gives that module's `__getattr__`.

    `upstream_parameters` has, for a class or a function, what MLIR calls its first parameters.
    """
    module = namespace["__name__"]
    for row in rows_of(module):
        if (written := namespace.get(_class_name(row.name))) is None:
            namespace[_class_name(row.name)] = _class_for(row, module)
        else:
            _derive_from_row(written, row)
        namespace.setdefault(function_name(row), _function_for(row, function_name(row)))
    for name, parameters in upstream_parameters.items():
        if isinstance(builder := namespace[name], type):
            builder.__init__ = renamed(builder.__init__, ["self", *parameters.split()])  # type: ignore[misc]
        else:
            namespace[name] = renamed(builder, parameters.split())

    def missing(name: str) -> Any:
        # MLIR's dialect modules pass these on.
        for other in (ir, *namespace.get("_PASSED_ON", ())):
            if name in other.__all__:
                return getattr(other, name)
        near = difflib.get_close_matches(name, [known for known in namespace if not known.startswith("_")], 1)
        raise AttributeError(f"module '{module}' has no attribute '{name}'" + "".join(f"; try '{n}'" for n in near))

    return missing


def filling(
    op: OpView, block: ir.Block, terminator: Callable[[Any], object] | None = None
) -> Callable[[Callable[..., Any]], Any]:
    """A decorator that fills a block of `op` by calling a function, and replaces the function by the op's results."""

    def fill(body: Callable[..., Any]) -> Any:
        with ir.InsertionPoint(block):
            yielded = body(*block.arguments)
            if terminator:
                terminator(yielded)
        return result_or_op(op)

    return fill


def terminator(name: str) -> Callable[[Any], object]:
    """What builds the op `name`, whose one field takes the yielded values."""
    return lambda values: build(ROWS[name], [], {ROWS[name].operands[0][0]: values}, None, None)
