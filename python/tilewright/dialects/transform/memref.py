"""The `transform.memref` steps, and the pattern sets of `memref`."""

from .. import _builders

__getattr__ = _builders.add_builders(globals())
