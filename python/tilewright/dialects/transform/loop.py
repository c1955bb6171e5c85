"""The `transform.loop` and `transform.scf` steps, and the pattern sets of `scf`."""

from .. import _builders

__getattr__ = _builders.add_builders(globals())
