"""Makes decorators of the classes of ops that have a region."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from .. import ir
from ..dialects._builders import result_or_op

_Terminator = Callable[[list[Any]], object] | None


def op_region_builder(op: ir.OpView, op_region: ir.Region, terminator: _Terminator = None) -> Callable[[Any], Any]:
    """A decorator that fills a region by calling a function, and replaces the function by the op's results.

    If the region has no block yet, the function's annotations are the types of its arguments.
    """

    def fill(body: Callable[..., Any]) -> Any:
        if not op_region.blocks:
            types = [parameter.annotation for parameter in inspect.signature(body).parameters.values()]
            if not all(isinstance(each, ir.Type) for each in types):
                raise ValueError(f"each parameter of {body.__name__} needs a type as its annotation")
            op_region.blocks.append(*types)
        with ir.InsertionPoint(op_region.blocks[0]):
            yielded = body(*op_region.blocks[0].arguments)
        with ir.InsertionPoint(op_region.blocks[-1]):
            if terminator:
                terminator([] if yielded is None else list(yielded) if isinstance(yielded, list | tuple) else [yielded])
        return result_or_op(op)

    return fill


def region_op(op_constructor: Callable[..., ir.OpView], terminator: _Terminator = None) -> Callable[..., Any]:
    """A decorator for the op's first region, which takes the constructor's arguments or none."""

    @functools.wraps(op_constructor, updated=())
    def decorator(*arguments: Any, **keywords: Any) -> Any:
        if len(arguments) == 1 and not keywords and inspect.isfunction(arguments[0]):
            return decorator()(arguments[0])
        op = op_constructor(*arguments, **keywords)
        return op_region_builder(op, op.regions[0], terminator)

    return decorator


get_op_result_or_op_results = result_or_op
