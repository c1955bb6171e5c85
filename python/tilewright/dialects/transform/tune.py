"""The `transform.tune` ops, which leave decisions to `tilewright.tune`."""

from .. import _builders

__getattr__ = _builders.add_builders(globals())
