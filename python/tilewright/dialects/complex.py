"""The `complex` dialect, of which only the arithmetic is known."""

from . import _builders

__getattr__ = _builders.add_builders(globals())
