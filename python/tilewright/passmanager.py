"""Runs the passes of `tilewright opt` on a module, in place."""

import sys

from ._errors import report
from .ir import Context, Module, Operation, OpView


class PassManager:
    """A pipeline in the syntax of `--pass-pipeline`. Unknown passes are reported when it runs."""

    def __init__(self, anchor_op: str = "any", context: Context | None = None) -> None:
        self._anchor, self._passes = anchor_op, list[str]()

    @staticmethod
    def parse(pipeline: str, context: Context | None = None) -> "PassManager":
        anchor, bracket, passes = pipeline.strip().partition("(")
        if not bracket or not passes.endswith(")"):
            raise ValueError(f"a pipeline looks like 'builtin.module(cse)', not '{pipeline}'")
        manager = PassManager(anchor.strip())
        manager.add(passes[:-1])
        return manager

    def add(self, pipeline: str) -> None:
        if pipeline.strip():
            self._passes.append(pipeline)

    def run(self, operation: Module | Operation | OpView) -> None:
        name = operation.operation.name
        if self._anchor not in ("any", name):
            raise ValueError(f"cannot run a pipeline for '{self._anchor}' on a '{name}' op")
        # `transform.print` writes past Python's buffer.
        sys.stdout.flush()
        report(operation.operation._raw.run_passes(f"builtin.module({','.join(self._passes)})"))

    def __str__(self) -> str:
        return f"{self._anchor}({','.join(self._passes)})"
