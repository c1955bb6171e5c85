"""The `transform.tensor` steps, and the pattern sets of `tensor`."""

from .. import _builders

__getattr__ = _builders.add_builders(globals())
