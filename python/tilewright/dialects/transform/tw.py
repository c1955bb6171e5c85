"""The `transform.tw` steps, which only Tilewright has."""

from .. import _builders

__getattr__ = _builders.add_builders(globals())
