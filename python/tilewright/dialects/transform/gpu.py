"""The `transform.gpu` steps, and the pattern sets of `gpu`."""

from .. import _builders

__getattr__ = _builders.add_builders(globals())
