"""The `bufferization` dialect."""

from . import _builders
from .transform import bufferization as _steps

LayoutMapOption = _steps.LayoutMapOption
__getattr__ = _builders.add_builders(globals())
