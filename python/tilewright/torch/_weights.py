"""Which kernel serves a call: one that has the weights packed into it, or the general one, which reads them.

The first weights are packed at once. Dynamo gives one graph to all modules of a class, and weights may change at any
time, so each call asks a `Watch` whether the packed ones still hold. If not, the general kernel runs, until the
weights have stayed the same for long enough to be worth another compilation.
"""

import threading
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from .. import _core

Values: TypeAlias = tuple[Any, ...]

# How many calls find new weights the same before they are packed. The wait grows each time that it was in vain, so
# weights that keep changing cause few compilations.
FIRST_WAIT = 16
WAIT_GROWTH = 4


class Weight(NamedTuple):
    position: int
    order: Sequence[int]
    # Whether it is only looked up in.
    is_table: bool = False
    may_protect: bool = False


class _Packed(NamedTuple):
    watch: _core.Watch
    launcher: _core.Launcher


class _Owner:
    """The weights of one module."""

    def __init__(self, storage: Any, forget: Callable[[Any], object]) -> None:
        self.packed: _Packed | None = None
        self.wait, self.calls = FIRST_WAIT, 0
        self.candidates: list[tuple[Weight, _core.Watch]] = []
        self._storage = weakref.ref(storage, forget)

    def wait_longer(self) -> None:
        self.packed, self.candidates = None, []
        self.wait, self.calls = self.wait * WAIT_GROWTH, 0


class Weights:
    def __init__(self, weights: Sequence[Weight], compile: Callable[[Mapping[int, Any]], _core.Launcher]) -> None:
        self._weights, self._compile = weights, compile
        self._general: _core.Launcher | None = None
        # By the address of the first weight.
        self._owners: dict[int, _Owner] = {}
        self._is_first_call = True
        self._lock = threading.Lock()

    def launcher(self, values: Values) -> _core.Launcher:
        if not self._weights:
            return self._general or self._general_launcher()
        key = values[self._weights[0].position].data_ptr()
        owner = self._owners.get(key)
        packed = owner and owner.packed
        if packed and packed.watch.is_unchanged(values):
            return packed.launcher
        with self._lock:
            packed = self._after_miss(key, values)
        return packed.launcher if packed else self._general_launcher()

    def _general_launcher(self) -> _core.Launcher:
        if self._general is None:
            with self._lock:
                self._general = self._general or self._compile({})
        return self._general

    def _after_miss(self, key: int, values: Values) -> _Packed | None:
        if key not in self._owners:
            storage = values[self._weights[0].position].untyped_storage()
            self._owners[key] = _Owner(storage, lambda _: self._owners.pop(key, None))
        owner = self._owners[key]
        if self._is_first_call:
            self._is_first_call = False
            return self._pack(owner, values, self._worth_packing(values))
        if owner.packed:
            # Another thread may have packed them while this one waited.
            if owner.packed.watch.is_unchanged(values):
                return owner.packed
            owner.wait_longer()
        owner.calls += 1
        if owner.calls == owner.wait // 2:
            owner.candidates = [(weight, _core.Watch(values, [weight])) for weight in self._worth_packing(values)]
        if owner.calls < owner.wait:
            return None
        return self._pack(owner, values, [weight for weight, watch in owner.candidates if watch.is_unchanged(values)])

    def _pack(self, owner: _Owner, values: Values, weights: Sequence[Weight]) -> _Packed | None:
        if not weights:
            owner.wait_longer()
            return None
        watch = _core.Watch(values, weights)
        launcher = self._compile({weight.position: values[weight.position] for weight in weights})
        owner.packed, owner.candidates = _Packed(watch, launcher), []
        return owner.packed

    def _worth_packing(self, values: Values) -> list[Weight]:
        tensors = [values[weight.position] for weight in self._weights]
        protectable = _core.can_protect([(tensor.data_ptr(), tensor.nbytes) for tensor in tensors])
        chosen = []
        for weight, tensor, can_protect in zip(self._weights, tensors, protectable, strict=True):
            # A device's writes to pinned memory pass the page tables by.
            may_protect = can_protect and not tensor.is_pinned()
            # Without protection each call compares it with a copy, which for a matrix costs what packing gains.
            gains = not weight.is_table and (may_protect or tensor.ndim != 2)
            # Out of alignment, it would be copied for each call.
            is_misaligned = tensor.data_ptr() % tensor.element_size() != 0
            if (gains or is_misaligned) and tensor.detach().permute(tuple(weight.order)).is_contiguous():
                chosen.append(weight._replace(may_protect=may_protect))
        return chosen
