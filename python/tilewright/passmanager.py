"""Runs the passes of `tilewright opt`, and passes written in Python, on a module in place."""

import itertools
import sys
from collections.abc import Callable
from dataclasses import dataclass

from . import _core
from ._errors import Error, misuse
from .ir import Context, Module, Operation, OpView


class ExternalPass:
    """What a pass that is written in Python gets beside its op."""

    _has_failed = False

    def signal_pass_failure(self) -> None:
        self._has_failed = True


@dataclass
class _PythonPass:
    function: Callable[[OpView, ExternalPass], object]
    name: str

    def run(self, op: Operation) -> None:
        state = ExternalPass()
        self.function(op.opview, state)
        if state._has_failed:
            raise Error(f"error: the pass '{self.name}' has failed")

    def __str__(self) -> str:
        return self.name


def _pipeline_flag(passes: str) -> str:
    return f"--pass-pipeline=builtin.module({passes})"


class PassManager:
    """A pipeline in the syntax of `--pass-pipeline`."""

    def __init__(self, anchor_op: str = "any", context: Context | None = None) -> None:
        self._anchor, self._verifies = anchor_op, True
        self._passes: list[str | _PythonPass] = []
        self._flags: list[str] = []

    @staticmethod
    def parse(pipeline: str, context: Context | None = None) -> "PassManager":
        anchor, bracket, passes = pipeline.strip().partition("(")
        if not bracket or not passes.endswith(")"):
            raise ValueError(f"a pipeline looks like 'builtin.module(cse)', not '{pipeline}'")
        manager = PassManager(anchor.strip())
        manager.add(passes[:-1])
        return manager

    def add(
        self,
        pipeline: str | Callable[[OpView, ExternalPass], object] = "",
        name: str | None = None,
        argument: str | None = None,
        description: str | None = None,
        op_name: str | None = None,
        *,
        run: Callable[[OpView, ExternalPass], object] | None = None,
    ) -> None:
        """Adds passes by their text, or one that calls a function."""
        given = run or pipeline
        if not isinstance(given, str):
            if op_name and self._anchor not in ("any", op_name):
                raise misuse(f"a pass on '{op_name}' cannot be in a pipeline for '{self._anchor}'")
            self._passes.append(_PythonPass(given, argument or name or getattr(given, "__name__", "python")))
        elif given.strip():
            _core.check_passes([_pipeline_flag(given)])
            self._passes.append(given.strip())

    def enable_ir_printing(
        self,
        print_before_all: bool = False,
        print_after_all: bool = True,
        print_module_scope: bool = False,
        print_after_change: bool = False,
        print_after_failure: bool = False,
        large_elements_limit: int | None = None,
        large_resource_limit: int | None = None,
        enable_debug_info: bool = False,
        print_generic_op_form: bool = False,
        tree_printing_dir_path: str | None = None,
    ) -> None:
        """Prints the program to standard error around each pass that is not written in Python."""
        if tree_printing_dir_path is not None:
            raise misuse("`tree_printing_dir_path` is not supported: the program is printed to standard error")
        switches = {
            "ir-before-all": print_before_all,
            "ir-after-all": print_after_all,
            "ir-module-scope": print_module_scope,
            "ir-after-change": print_after_change,
            "ir-after-failure": print_after_failure,
            "debuginfo": enable_debug_info,
            "op-generic": print_generic_op_form,
        }
        self._flags += [f"--mlir-print-{name}={bool(is_on)}" for name, is_on in switches.items()]
        if large_elements_limit is not None:
            self._flags.append(f"--mlir-elide-elementsattrs-if-larger={large_elements_limit:d}")

    def enable_verifier(self, enable: bool) -> None:
        self._verifies = enable

    def enable_timing(self) -> None:
        self._flags.append("--mlir-timing")

    def run(self, operation: Module | Operation | OpView) -> None:
        op = operation.operation
        if self._anchor not in ("any", op.name):
            raise Error(f"error: cannot run a pipeline for '{self._anchor}' on a '{op.name}' op")
        # Passes write past Python's buffers.
        sys.stdout.flush()
        sys.stderr.flush()
        for are_native, passes in itertools.groupby(self._passes, lambda each: isinstance(each, str)):
            if are_native:
                self._run_native(op, ",".join(map(str, passes)))
                continue
            for each in passes:
                assert isinstance(each, _PythonPass)
                each.run(op)
                if self._verifies:
                    op.verify()

    def _run_native(self, op: Operation, passes: str) -> None:
        flags = [*self._flags, f"--verify-each={bool(self._verifies)}", _pipeline_flag(passes)]
        with op.context._sharing_errors():
            messages = op._raw.run_passes(flags)
        op.context._report(messages)

    def __str__(self) -> str:
        return f"{self._anchor}({','.join(map(str, self._passes))})"
