"""The `gpu` dialect."""

from . import _builders

__getattr__ = _builders.add_builders(globals())
