"""The `d2m` dialect."""

from . import _builders

__getattr__ = _builders.add_builders(globals())
