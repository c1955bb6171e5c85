"""The ATen ops that are compiled, a file for each family, and the decompositions that lead to them."""

import functools
from collections.abc import Callable
from typing import Any

from torch._decomp import _core_aten_decompositions_post_autograd, get_decompositions
from torch._decomp.decompositions import _grid_sampler_2d, pw_cast_for_opmath

from . import (  # noqa: F401 - each fills the table.
    attention,
    convolutions,
    creation,
    lookups,
    norms,
    ordering,
    pointwise,
    pooling,
    products,
    reductions,
    resampling,
    scatters,
    shapes,
)
from .table import aten, lowering_of

__all__ = ["decompositions", "lowering_of"]

# Beyond those that lead to Core ATen.
_ALSO_DECOMPOSED = [
    aten._batch_norm_no_update,
    aten._batch_norm_with_update,
    aten._batch_norm_with_update_functional,
    aten._native_batch_norm_legit,
    aten._native_batch_norm_legit_functional,
    aten.addmv,
    aten.batch_norm_backward,
    aten.dist,
    aten.native_batch_norm,
    aten.narrow_copy,
    aten.permute_copy,
    aten.tril_indices,
    aten.triu_indices,
    aten.unbind_copy,
    aten.upsample_bicubic2d,
    aten.view_copy,
]
# Their parts would draw other random numbers than eager does, or be handed back anyway.
_KEPT_WHOLE = (aten.bernoulli, aten.rrelu_with_noise, aten.rrelu_with_noise_, aten.mvlgamma, aten.special_log_ndtr)


@functools.cache
def decompositions() -> dict[Any, Callable[..., Any]]:
    table = _core_aten_decompositions_post_autograd() | get_decompositions(_ALSO_DECOMPOSED)
    # The usual rule works out each point's neighbours again for each channel.
    table[aten.grid_sampler_2d.default] = functools.partial(pw_cast_for_opmath(_grid_sampler_2d), _expand_grid=False)
    whole = [op for op in table if lowering_of(op) or getattr(op, "overloadpacket", None) in _KEPT_WHOLE]
    return {op: rule for op, rule in table.items() if op not in whole}
