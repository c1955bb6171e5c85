"""Whether a schedule is right, and why it is slow."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from . import _core
from ._errors import report
from ._kernel import native_inputs, typed_inputs
from ._request import Request, Source


@dataclass(frozen=True)
class Verdict:
    """What `check` found. It is true if the check passed, and prints as the command's report.

    A `partial` check found nothing, but could not compare all values. It has not passed.
    """

    passed: bool
    text: str
    partial: bool = False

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
    sizes: Mapping[str, int] | None = None,
) -> Verdict:
    """Compares the program before and after its schedule, on `inputs` or seeded data, as `tilewright check` does.

    A failure names the first step that changes a result. A schedule that is refused raises, unless `unchecked` is set.
    """
    request = Request.of(
        program,
        schedule,
        entry=entry,
        threads=threads,
        unchecked=unchecked,
        strict_float=strict_float,
        cpu=cpu,
        sizes=dict(sizes or {}),
    )
    passed, partial, text, messages = _core.check(request.native(), native_inputs(typed_inputs(request, inputs)))
    report(messages)
    return Verdict(passed, text, partial)


@dataclass(frozen=True)
class Finding:
    """Something that costs time. `place` is the `file:line:column` of the op, and `fix` the step that would help."""

    kind: str
    place: str
    message: str
    fix: str


class Explanation:
    """What `explain` found: the final loop nest as an `outline`, and the `findings`, the most costly first.

    It prints as the command's report.
    """

    def __init__(self, request: Request) -> None:
        self._request, self._raw = request, _core.Explanation(request.native())
        self.outline = self._raw.outline()
        self.findings = [Finding(*fields) for fields in self._raw.findings()]

    def html(self, inputs: Sequence[Any] | None = None) -> str:
        """One self-contained page. This times the program after each step, on `inputs` or seeded data."""
        return self._raw.html(native_inputs(typed_inputs(self._request, inputs)))

    def __str__(self) -> str:
        return str(self._raw).rstrip()


def explain(
    program: Source,
    schedule: Source | None = None,
    *,
    entry: str | None = None,
    threads: int | None = None,
    unchecked: bool = False,
    strict_float: bool = False,
    cpu: str | None = None,
    sizes: Mapping[str, int] | None = None,
) -> Explanation:
    """Shows the loops that a schedule makes, and what remains slow in them, as `tilewright explain` does."""
    request = Request.of(
        program,
        schedule,
        entry=entry,
        threads=threads,
        unchecked=unchecked,
        strict_float=strict_float,
        cpu=cpu,
        sizes=dict(sizes or {}),
    )
    explanation = Explanation(request)
    report(explanation._raw.messages)
    return explanation
