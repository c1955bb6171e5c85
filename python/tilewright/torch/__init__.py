"""The front end for PyTorch: the back end of `torch.compile`, and exported programs as `linalg`.

    traced graph -> _partition -> _segment -> _translate -> _ops -> linalg

`_backend` gets ATen graphs from AOTAutograd, and `_partition` cuts each into segments and the nodes that PyTorch keeps.
A `Segment` compiles at its first call, and watches its weights. `_export` translates a whole program at once.
"""

from ._backend import backend
from ._export import to_linalg
from ._values import Unsupported

__all__ = ["Unsupported", "backend", "to_linalg"]
