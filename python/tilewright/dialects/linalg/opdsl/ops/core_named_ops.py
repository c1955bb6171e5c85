"""The functions of the named ops, and the language. They come from the op table, and not from formulas."""

from .... import _builders, linalg
from ..lang import *

globals().update(
    (name, getattr(linalg, name))
    for name in (_builders.function_name(row) for row in _builders.rows_of(linalg.__name__) if row.is_structured)
    if name not in ("generic", "map", "reduce")
)
