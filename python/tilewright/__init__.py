"""Tilewright, a tensor compiler.

`compile` makes a kernel of a program in MLIR, and `einsum` needs no MLIR at all. `ir` and `dialects` build programs and
schedules as MLIR's own bindings do.
"""

import os
import threading
from pathlib import Path

from . import _core, layout
from ._einsum import einsum
from ._errors import ArgumentError, CompileWarning, Error
from ._inspect import Explanation, Finding, Verdict, check, explain
from ._kernel import Kernel, compile
from ._tune import tune

__all__ = [
    "ArgumentError",
    "CompileWarning",
    "Error",
    "Explanation",
    "Finding",
    "Kernel",
    "Verdict",
    "check",
    "compile",
    "einsum",
    "explain",
    "layout",
    "tune",
]
__version__: str = _core.VERSION

_core.look_for_llvm_in(Path(__file__).with_name("_llvm"))
_core.set_main_thread(threading.main_thread().ident or 0)
os.register_at_fork(after_in_child=lambda: _core.set_main_thread(threading.get_ident()))
os.register_at_fork(
    before=_core.before_fork,
    after_in_parent=lambda: _core.after_fork(False),
    after_in_child=lambda: _core.after_fork(True),
)
os.register_at_fork(before=_core.note_written_pages, after_in_child=_core.protect_pages_again)
