"""The search for a faster schedule, here or spread over an executor.

The search stays in this process. A task times one candidate against the best so far, both on the machine that runs the
task, so that machines of different speeds can take part.
"""

import os
import threading
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from dataclasses import dataclass, field
from typing import Any

from . import _core
from ._arrays import Array
from ._errors import misuse
from ._kernel import native_inputs, typed_inputs
from ._request import Request, Source
from .ir import Type

# Each thread that runs tasks keeps the compiled reference of its latest search.
_latest = threading.local()


@dataclass(frozen=True)
class _Trial:
    """All that a worker needs to judge scripts."""

    request: dict[str, Any]
    inputs: list[tuple[Array, Type]] | None
    key: str = field(default_factory=lambda: uuid.uuid4().hex)

    def judge(self) -> _core.Judge:
        if getattr(_latest, "key", None) != self.key:
            judge = _core.Judge(Request.restored(self.request).native(), native_inputs(self.inputs))
            _latest.judge, _latest.key = judge, self.key
        return _latest.judge  # type: ignore[no-any-return]

    def contest(self, challenger: str, holder: str) -> float | None:
        return self.judge().contest(challenger, holder)

    def conclude(self, best: str, first: str) -> str:
        return self.judge().conclude(best, first)


class _Here(Executor):
    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_result(fn(*args, **kwargs))
        return future


def _search(search: _core.Search, trial: _Trial, executor: Executor, width: int, deadline: float) -> None:
    """Keeps `width` contests in flight. What to try and who has won are for `search` to say."""
    running: dict[Future[float | None], _core.Contest] = {}
    try:
        while True:
            while len(running) < width and time.monotonic() < deadline and (contest := search.propose()):
                running[executor.submit(trial.contest, contest.challenger, contest.holder)] = contest
            if not running:
                return
            done, _ = wait(running, return_when=FIRST_COMPLETED)
            for future in [future for future in running if future in done]:
                contest, ratio = running.pop(future), future.result()
                if ratio is not None:
                    search.record(contest, ratio)
    finally:
        for future in running:
            future.cancel()


def tune(
    program: Source,
    schedule: Source | None = None,
    *,
    budget: float = 10.0,
    inputs: Sequence[Any] | None = None,
    executor: Executor | None = None,
    workers: int | None = None,
    entry: str | None = None,
    threads: int | None = None,
    strict_float: bool = False,
    cpu: str | None = None,
    likely: Sequence[Sequence[int | None]] = (),
    sizes: Mapping[str, int] | None = None,
) -> str:
    """Searches for `budget` seconds, and gives the fastest schedule as a script for `compile`.

    The search starts from the automatic schedule, or from a `schedule` with `transform.tune` knobs. Candidates are timed
    on `inputs`, or else on seeded random data. With an `executor`, `workers` of them are in flight at a time: by default
    as many as this machine has cores.
    """
    if not budget >= 0 or (workers is not None and workers < 1):
        raise misuse("the budget must not be negative, and there must be at least one worker")
    deadline = time.monotonic() + budget
    shapes = [list(shape) for shape in likely or [getattr(given, "shape", ()) for given in inputs or ()]]
    request = Request.of(
        program,
        schedule,
        entry=entry,
        threads=threads,
        strict_float=strict_float,
        cpu=cpu,
        likely=shapes,
        sizes=dict(sizes or {}),
    )
    search = _core.Search(request.native())
    first = search.best
    if budget == 0:
        return first
    trial = _Trial(request.stored(), typed_inputs(request, inputs))
    width = (workers or os.cpu_count() or 1) if executor else 1
    executor = executor or _Here()
    try:
        _search(search, trial, executor, width, deadline)
        return executor.submit(trial.conclude, search.best, first).result()
    finally:
        vars(_latest).clear()
