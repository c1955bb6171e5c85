"""Applies patterns that are written in Python."""

import enum
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ._errors import Error, misuse
from .ir import Context, InsertionPoint, Module, Operation, OpView, Value, WalkOrder
from .ir._fields import values_of


class GreedyRewriteStrictness(enum.Enum):
    """Which ops are tried. All those within the root are either existing or new, so the first two are alike."""

    ANY_OP = 0
    EXISTING_AND_NEW_OPS = 1
    EXISTING_OPS = 2


class GreedySimplifyRegionLevel(enum.Enum):
    """Accepted for MLIR's sake. Blocks are left as they are."""

    DISABLED = 0
    NORMAL = 1
    AGGRESSIVE = 2


@dataclass
class GreedyRewriteConfig:
    """A limit of -1 is none. Folding also merges equal constants."""

    max_iterations: int = 10
    max_num_rewrites: int = -1
    use_top_down_traversal: bool = False
    enable_folding: bool = True
    strictness: GreedyRewriteStrictness = GreedyRewriteStrictness.ANY_OP
    region_simplification_level: GreedySimplifyRegionLevel = GreedySimplifyRegionLevel.AGGRESSIVE
    enable_constant_cse: bool = True


class PatternRewriter:
    """What a pattern gets beside its op."""

    # Before the op.
    ip: InsertionPoint

    def __init__(self, op: Operation) -> None:
        self.ip = InsertionPoint(op)

    def replace_op(self, op: Operation | OpView, new_op: Any = None, *, values: Sequence[Value] | None = None) -> None:
        """Replaces the results of `op` by those of another op, or by a list of values, and erases it."""
        replacements = values_of(values if new_op is None else new_op)
        if len(replacements) != len(op.results):
            raise misuse(f"the op has {len(op.results)} results, but is replaced by {len(replacements)} values")
        for result, replacement in zip(op.results, replacements, strict=True):
            result.replace_all_uses_with(replacement)
        op.erase()

    def erase_op(self, op: Operation | OpView) -> None:
        op.erase()


class _Pattern(NamedTuple):
    root: str
    rewrite: Callable[[OpView, PatternRewriter], Any]
    benefit: int


class FrozenRewritePatternSet:
    def __init__(self, patterns: Iterable[_Pattern]) -> None:
        self._by_root: dict[str, list[_Pattern]] = {}
        for pattern in sorted(patterns, key=lambda pattern: -pattern.benefit):
            self._by_root.setdefault(pattern.root, []).append(pattern)

    def _rewrite(self, op: Operation) -> bool:
        """Whether a pattern has matched."""
        patterns = self._by_root.get(op.name, ())
        return any(not pattern.rewrite(op.opview, PatternRewriter(op)) for pattern in patterns)


class RewritePatternSet:
    def __init__(self, context: Context | None = None) -> None:
        self._patterns: list[_Pattern] = []

    def add(self, root: type[OpView] | str, fn: Callable[[OpView, PatternRewriter], Any], benefit: int = 1) -> None:
        """`fn` is called on ops of that class or name. It gives something true if it does not match."""
        self._patterns.append(_Pattern(root if isinstance(root, str) else root.OPERATION_NAME, fn, benefit))

    def freeze(self) -> FrozenRewritePatternSet:
        return FrozenRewritePatternSet(self._patterns)


def _within(root: Operation, order: WalkOrder) -> list[Operation]:
    found: list[Operation] = []
    root.walk(found.append, order)
    return [op for op in found if op != root]


def walk_and_apply_patterns(op: Operation | OpView, set: FrozenRewritePatternSet) -> None:
    """Tries each op within `op` once, and folds nothing."""
    for inner in _within(op.operation, WalkOrder.POST_ORDER):
        if not inner._raw.is_erased():
            set._rewrite(inner)


class _Greedy:
    def __init__(self, root: Operation, patterns: FrozenRewritePatternSet, config: GreedyRewriteConfig) -> None:
        self._root, self._patterns, self._config = root, patterns, config
        self._existing = {*_within(root, WalkOrder.POST_ORDER)}

    def _in_order(self) -> list[Operation]:
        if self._config.use_top_down_traversal:
            return _within(self._root, WalkOrder.PRE_ORDER)
        return _within(self._root, WalkOrder.POST_ORDER)[::-1]

    def _sweep(self, rewrites_left: int) -> int:
        """Tries each op once, and gives how many changes that has made."""
        changes = int(self._config.enable_folding and self._root._raw.fold())
        only_existing = self._config.strictness == GreedyRewriteStrictness.EXISTING_OPS
        for op in self._in_order():
            if changes >= rewrites_left:
                break
            if op._raw.is_erased() or (only_existing and op not in self._existing):
                continue
            if op._raw.is_dead():
                op.erase()
                changes += 1
            else:
                changes += self._patterns._rewrite(op)
        return changes

    def iterate(self) -> bool:
        """Sweeps until nothing changes or the rewrites are used up, and says whether anything did."""
        limit = self._config.max_num_rewrites
        if limit < 0:
            limit = _REWRITES_FLOOR + _REWRITES_PER_OP * len(self._existing)
        left = limit
        while left > 0 and (changes := self._sweep(left)):
            left -= changes
        return left < limit


# Without a limit of the user's, one iteration ends after this many, so that patterns that undo each other do too.
_REWRITES_FLOOR, _REWRITES_PER_OP = 1000, 20


def apply_patterns_and_fold_greedily(
    op: Any = None,
    set: FrozenRewritePatternSet | None = None,
    config: GreedyRewriteConfig | None = None,
    *,
    module: Module | None = None,
) -> None:
    """Rewrites the ops within an op or a module, folds them and erases dead ones, until nothing changes."""
    root = op or module
    if root is None or set is None:
        raise misuse("expected an op or a module, and a set of patterns")
    config = config or GreedyRewriteConfig()
    driver, iterations = _Greedy(root.operation, set, config), 0
    while driver.iterate():
        iterations += 1
        if iterations == config.max_iterations:
            raise Error(f"error: the patterns did not converge in {iterations} iterations")
