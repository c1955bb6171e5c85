"""Whether a schedule is right, and why it is slow."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from . import _core
from ._errors import report
from ._kernel import native_inputs, typed_inputs
from ._request import Request, Source


@dataclass(frozen=True)
class Verdict:
    """What `check` found. It is true if the check passed, and prints as the command's report."""

    passed: bool
    text: str

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        return self.text


def check(
    program: Source,
    schedule: Source | None = None,
    *,
    inputs: Sequence[Any] | None = None,
    entry: str | None = None,
    threads: int | None = None,
    unchecked: bool = False,
    strict_float: bool = False,
    cpu: str | None = None,
) -> Verdict:
    """Compares the program before and after its schedule, on `inputs` or seeded data, as `tilewright check` does.

    A failure names the first step that changes a result. A schedule that is refused raises, unless `unchecked` is set.
    """
    request = Request.of(
        program, schedule, entry=entry, threads=threads, unchecked=unchecked, strict_float=strict_float, cpu=cpu
    )
    passed, text, messages = _core.check(request.native(), native_inputs(typed_inputs(request, inputs)))
    report(messages)
    return Verdict(passed, text)
