"""Runs a script on a payload, in place."""

import sys

from ... import ir
from ..._errors import misuse

_Op = ir.Module | ir.Operation | ir.OpView


class TransformOptions:
    """Accepted for MLIR's sake. Handles are always checked."""

    expensive_checks: bool = True
    enforce_single_top_level_transform_op: bool = True


def apply_named_sequence(
    payload_root: _Op, transform_root: _Op, transform_module: _Op, transform_options: TransformOptions | None = None
) -> None:
    """Runs the sequence `transform_root`. The sequences that it names may also be in `transform_module`.

    A step that fails raises `MLIRError`, and may leave the payload partly transformed.
    """
    name = transform_root.operation.name
    if name not in ("transform.named_sequence", "transform.sequence") or not transform_root.operation.regions[0].blocks:
        raise misuse(f"the script must be a sequence with a body, not this '{name}' op")
    # `transform.print` writes past Python's buffer.
    sys.stdout.flush()
    payload = payload_root.operation
    with payload.context._sharing_errors():
        messages = payload._raw.apply(transform_root.operation._raw, transform_module.operation._raw)
    payload.context._report(messages)


def copy_symbols_and_merge_into(target: _Op, other: _Op) -> None:
    """Copies the named ops of the module `other` into `target`, where each takes the place of its declaration."""
    table, end = ir.SymbolTable(target.operation), ir.InsertionPoint(target.operation.regions[0].blocks[0])
    for op in other.operation.regions[0].blocks[0]:
        if "sym_name" not in op.attributes:
            continue
        name = op.attributes["sym_name"].value
        if name in table:
            if not any(region.blocks for region in op.regions):
                continue
            if any(region.blocks for region in table[name].regions):
                raise ir.MLIRError(f"error: doubly defined symbol @{name}")
            del table[name]
        op.clone(end)
