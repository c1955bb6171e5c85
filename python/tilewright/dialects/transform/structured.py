"""The `transform.structured` steps. Those written out here take mixed lists of sizes, and choose their results' types."""

from collections.abc import Sequence
from typing import Any, Self, overload

from ...ir import ArrayAttr, Attribute, IntegerAttr, Operation, OpResult, OpView, StringAttr, Type, Value
from ...ir._fields import value_of
from .. import _builders
from .._ods_common import (
    DynamicIndexList,
    IntOrAttrList,
    MixedValues,
    OptionalBoolList,
    OptionalIntList,
    split_mixed,
    split_scalable,
)
from . import AnyOpType, AnyValueType


class MatchInterfaceEnum(_builders.Case):
    """A family of ops that `MatchOp` can ask for."""

    LinalgOp = 0
    TilingInterface = 1
    LoopLikeInterface = 2


class TransposeMatmulInput(_builders.Case):
    """An input of a matrix product."""

    lhs = 0
    rhs = 1


def _any_ops(count: int) -> list[Type]:
    return [AnyOpType.get()] * count


def _bind(given: Sequence[Any], named: dict[str, Any], types: Sequence[str], others: Sequence[str]) -> list[Any]:
    """The arguments of a call whose leading `types` may be left out. They are then handles to any op."""
    names = [*types, *others] if len(given) + len(named) > len(others) else list(others)
    bound = dict(zip(names, given, strict=False))
    if len(given) > len(names) or sorted([*bound, *named]) != sorted(names):
        forms = f"({', '.join([*types, *others])}) or ({', '.join(others)})"
        raise TypeError(f"expected the arguments {forms}, but got {len(given)} by position and {sorted(named)} by name")
    bound |= named
    return [bound.get(name, AnyOpType.get()) for name in [*types, *others]]


def _loops(types: Type | Sequence[Type], count: int) -> list[Type]:
    return [types] * count if isinstance(types, Type) else list(types)


class _OneToOne(OpView):
    def __init__(self, target: Operation | OpView | Value, *, loc: Any = None, ip: Any = None) -> None:
        self._build(_any_ops(1), loc, ip, target=target)


class BufferizeToAllocationOp(OpView):
    """Gives an op's result a new buffer. A `memory_space` that is a string is the text of an attribute."""

    OPERATION_NAME = "transform.structured.bufferize_to_allocation"
    allocated_buffer: OpResult
    new_ops: OpResult

    def __init__(
        self,
        target: Operation | OpView | Value,
        *,
        memory_space: int | str | Attribute | None = None,
        memcpy_op: str | None = None,
        alloc_op: str | None = None,
        bufferize_destination_only: bool | None = None,
        loc: Any = None,
        ip: Any = None,
    ) -> None:
        self._build(
            [AnyValueType.get(), AnyOpType.get()],
            loc,
            ip,
            target=target,
            memory_space=Attribute.parse(memory_space) if isinstance(memory_space, str) else memory_space,
            memcpy_op=memcpy_op,
            alloc_op=alloc_op,
            bufferize_destination_only=bufferize_destination_only,
        )


class DecomposeOp(_OneToOne):
    """Drops a unit window dimension of a convolution or pooling."""

    OPERATION_NAME = "transform.structured.decompose"
    transformed: OpResult


class FuseIntoContainingOp(OpView):
    """Computes a producer inside a loop, tile by tile."""

    OPERATION_NAME = "transform.structured.fuse_into_containing_op"
    fused_op: OpResult
    new_containing_op: OpResult

    @overload
    def __init__(
        self,
        fused_op_type: Type,
        new_containing_op_type: Type,
        producer_op: Operation | OpView | Value,
        containing_op: Operation | OpView | Value,
        *,
        loc: Any = None,
        ip: Any = None,
    ) -> None: ...
    @overload
    def __init__(
        self,
        producer_op: Operation | OpView | Value,
        containing_op: Operation | OpView | Value,
        *,
        loc: Any = None,
        ip: Any = None,
    ) -> None: ...
    def __init__(self, *given: Any, loc: Any = None, ip: Any = None, **named: Any) -> None:
        names = ["fused_op_type", "new_containing_op_type"], ["producer_op", "containing_op"]
        *types, producer, container = _bind(given, named, *names)
        self._build(types, loc, ip, producer_op=producer, containing_op=container)


class FuseOp(OpView):
    """Tiles an op and pulls its producers into the loops."""

    OPERATION_NAME = "transform.structured.fuse"
    transformed: OpResult
    loops: Sequence[OpResult]

    @overload
    def __init__(
        self,
        loop_types: Type | Sequence[Type],
        target: Operation | Value | OpView,
        *,
        tile_sizes: MixedValues | None = None,
        tile_interchange: MixedValues | None = None,
        apply_cleanup: bool = False,
        use_forall: bool = False,
        loc: Any = None,
        ip: Any = None,
    ) -> None: ...
    @overload
    def __init__(
        self,
        target: Operation | Value | OpView,
        *,
        tile_sizes: MixedValues | None = None,
        tile_interchange: MixedValues | None = None,
        apply_cleanup: bool = False,
        use_forall: bool = False,
        loc: Any = None,
        ip: Any = None,
    ) -> None: ...
    def __init__(
        self,
        *given: Any,
        tile_sizes: MixedValues | None = None,
        tile_interchange: MixedValues | None = None,
        apply_cleanup: bool = False,
        use_forall: bool = False,
        loc: Any = None,
        ip: Any = None,
        **named: Any,
    ) -> None:
        loop_types, target = _bind(given, named, ["loop_types"], ["target"])
        (sizes, size_handles), (order, order_handles) = split_mixed(tile_sizes), split_mixed(tile_interchange)
        self._build(
            [value_of(target).type, *_loops(loop_types, 1 if use_forall else len(sizes) - sizes.count(0))],
            loc,
            ip,
            target=target,
            tile_sizes=size_handles,
            static_tile_sizes=sizes,
            tile_interchange=order_handles,
            static_tile_interchange=order,
            apply_cleanup=apply_cleanup,
            use_forall=use_forall,
        )


class GeneralizeOp(_OneToOne):
    """Rewrites a named op as `linalg.generic`."""

    OPERATION_NAME = "transform.structured.generalize"
    transformed: OpResult


class InterchangeOp(OpView):
    """Permutes the loops of a `linalg.generic`."""

    OPERATION_NAME = "transform.structured.interchange"
    transformed: OpResult

    def __init__(
        self,
        target: Operation | OpView | Value,
        *,
        iterator_interchange: OptionalIntList = None,
        loc: Any = None,
        ip: Any = None,
    ) -> None:
        self._build(_any_ops(1), loc, ip, target=target, iterator_interchange=iterator_interchange)


class MapCopyToThreadsOp(OpView):
    """Spreads a copy or a pad over GPU threads."""

    OPERATION_NAME = "transform.structured.gpu.map_copy_to_threads"
    forall_op: OpResult
    tiled_op: OpResult

    @overload
    def __init__(
        self,
        forall_op_type: Type,
        tiled_op_type: Type,
        target: Operation | OpView | Value,
        *,
        total_num_threads: int | IntegerAttr,
        desired_bit_alignment: int | IntegerAttr,
        loc: Any = None,
        ip: Any = None,
    ) -> None: ...
    @overload
    def __init__(
        self,
        target: Operation | OpView | Value,
        *,
        total_num_threads: int | IntegerAttr,
        desired_bit_alignment: int | IntegerAttr,
        loc: Any = None,
        ip: Any = None,
    ) -> None: ...
    def __init__(
        self,
        *given: Any,
        total_num_threads: int | IntegerAttr,
        desired_bit_alignment: int | IntegerAttr,
        loc: Any = None,
        ip: Any = None,
        **named: Any,
    ) -> None:
        *types, target = _bind(given, named, ["forall_op_type", "tiled_op_type"], ["target"])
        self._build(
            types,
            loc,
            ip,
            target=target,
            total_num_threads=total_num_threads,
            desired_bit_alignment=desired_bit_alignment,
        )


class VectorizeOp(OpView):
    """Vectorizes ops, with masks if sizes are given. `[n]` among the sizes is a scalable one."""

    OPERATION_NAME = "transform.structured.vectorize"

    def __init__(
        self,
        target: Operation | OpView | Value,
        vector_sizes: DynamicIndexList | ArrayAttr | None = None,
        *,
        vectorize_nd_extract: bool | None = None,
        scalable_sizes: OptionalBoolList = None,
        static_vector_sizes: OptionalIntList = None,
        loc: Any = None,
        ip: Any = None,
    ) -> None:
        if (scalable_sizes is None) != (static_vector_sizes is None):
            raise TypeError("give both `scalable_sizes` and `static_vector_sizes`, or write both within `vector_sizes`")
        handles: Any = vector_sizes
        if scalable_sizes is None and vector_sizes is not None:
            static_vector_sizes, handles, scalable_sizes = split_scalable(vector_sizes)
        self._build(
            [],
            loc,
            ip,
            target=target,
            vector_sizes=handles,
            static_vector_sizes=static_vector_sizes,
            scalable_sizes=scalable_sizes,
            vectorize_nd_extract=vectorize_nd_extract,
        )


class MatchOp(OpView):
    """Finds nested ops by name, interface, attributes or types."""

    OPERATION_NAME = "transform.structured.match"
    results_: OpResult

    def __init__(
        self,
        results_: Type,
        target: Operation | OpView | Value,
        *,
        ops: Any = None,
        interface: Any = None,
        op_attrs: Any = None,
        filter_result_type: Any = None,
        filter_operand_types: Any = None,
        loc: Any = None,
        ip: Any = None,
    ) -> None:
        filters = {"filter_result_type": filter_result_type, "filter_operand_types": filter_operand_types}
        self._build([results_], loc, ip, target=target, ops=ops, interface=interface, op_attrs=op_attrs, **filters)

    @overload
    @classmethod
    def match_op_names(
        cls, target: Operation | OpView | Value, names: str | Sequence[str], *, loc: Any = None, ip: Any = None
    ) -> Self: ...
    @overload
    @classmethod
    def match_op_names(
        cls,
        result_type: Type,
        target: Operation | OpView | Value,
        names: str | Sequence[str],
        *,
        loc: Any = None,
        ip: Any = None,
    ) -> Self: ...
    @classmethod  # type: ignore[misc]
    def match_op_names(
        cls,
        result_type_or_target: Any = None,
        target_or_names: Any = None,
        names_or_none: Any = None,
        *,
        loc: Any = None,
        ip: Any = None,
        **named: Any,
    ) -> Self:
        given = [each for each in (result_type_or_target, target_or_names, names_or_none) if each is not None]
        result_type, target, names = _bind(given, named, ["result_type"], ["target", "names"])
        return cls(result_type, target, ops=[names] if isinstance(names, str) else names, loc=loc, ip=ip)


class MultiTileSizesOp(OpView):
    """Two tile sizes that together cover a loop exactly."""

    OPERATION_NAME = "transform.structured.multitile_sizes"
    low_size: OpResult
    high_size: OpResult
    split_point: OpResult

    def __init__(
        self,
        result_type: Type,
        target: Operation | OpView | Value,
        *,
        dimension: int | IntegerAttr,
        target_size: int | IntegerAttr,
        divisor: int | IntegerAttr | None = None,
        loc: Any = None,
        ip: Any = None,
    ) -> None:
        self._build(
            [result_type] * 3, loc, ip, target=target, dimension=dimension, target_size=target_size, divisor=divisor
        )


class PadOp(OpView):
    """Pads operands to static sizes."""

    OPERATION_NAME = "transform.structured.pad"
    padded: OpResult
    pad: OpResult
    copy: OpResult

    def __init__(
        self,
        target: Operation | OpView | Value,
        *,
        pad_to_multiple_of: DynamicIndexList | ArrayAttr | None = None,
        padding_values: ArrayAttr | Sequence[Attribute] | None = None,
        padding_dimensions: OptionalIntList = None,
        nofold_flags: OptionalIntList = None,
        transpose_paddings: ArrayAttr | Sequence[ArrayAttr | IntOrAttrList] | None = None,
        copy_back_op: str | StringAttr | None = None,
        loc: Any = None,
        ip: Any = None,
    ) -> None:
        multiples, handles, _ = split_scalable(pad_to_multiple_of)
        self._build(
            _any_ops(3),
            loc,
            ip,
            target=target,
            pad_to_multiple_of=handles,
            static_pad_to_multiple_of=multiples or None,
            padding_values=padding_values,
            padding_dimensions=padding_dimensions,
            nofold_flags=nofold_flags,
            transpose_paddings=transpose_paddings,
            copy_back_op=copy_back_op,
        )


class ScalarizeOp(_OneToOne):
    """Tiles the dynamic loops by 1."""

    OPERATION_NAME = "transform.structured.scalarize"


class SplitOp(OpView):
    """Cuts an op in parts along a loop."""

    OPERATION_NAME = "transform.structured.split"
    split_list: OpResult

    def __init__(
        self,
        target: Operation | OpView | Value,
        dimension: int | Attribute,
        chunk_sizes: int | Operation | OpView | Value | Attribute,
        *,
        loc: Any = None,
        ip: Any = None,
    ) -> None:
        (size,), handles = split_mixed([chunk_sizes])
        chunks = {"static_chunk_sizes": size, "dynamic_chunk_sizes": next(iter(handles), None)}
        self._build([value_of(target).type], loc, ip, target=target, dimension=dimension, **chunks)


class TileUsingForOp(OpView):
    """Tiles with `scf.for` loops. `[n]` among the sizes is a scalable one."""

    OPERATION_NAME = "transform.structured.tile_using_for"
    tiled_linalg_op: OpResult
    loops: Sequence[OpResult]

    @overload
    def __init__(
        self,
        loop_types: Type | list[Type],
        target: Operation | OpView | Value,
        *,
        sizes: DynamicIndexList | ArrayAttr | None = None,
        interchange: OptionalIntList = None,
        loc: Any = None,
        ip: Any = None,
    ) -> None: ...
    @overload
    def __init__(
        self,
        target: Operation | Value | OpView,
        *,
        sizes: DynamicIndexList | ArrayAttr | None = None,
        interchange: OptionalIntList = None,
        loc: Any = None,
        ip: Any = None,
    ) -> None: ...
    def __init__(
        self,
        *given: Any,
        sizes: DynamicIndexList | ArrayAttr | None = None,
        interchange: OptionalIntList = None,
        loc: Any = None,
        ip: Any = None,
        **named: Any,
    ) -> None:
        loop_types, target = _bind(given, named, ["loop_types"], ["target"])
        static, handles, scalable = split_scalable(sizes)
        self._build(
            [value_of(target).type, *_loops(loop_types, len(static) - static.count(0))],
            loc,
            ip,
            target=target,
            dynamic_sizes=handles,
            static_sizes=static,
            scalable_sizes=scalable,
            interchange=interchange,
        )


class TileUsingForallOp(OpView):
    """Tiles with an `scf.forall`. One handle in place of a list holds all the sizes.

    As in MLIR, the two types go to the results in order, whatever their names: first `tiled_op`, then `forall_op`.
    """

    OPERATION_NAME = "transform.structured.tile_using_forall"
    tiled_op: OpResult
    forall_op: OpResult

    @overload
    def __init__(
        self,
        loops_type: Type,
        tiled_op_type: Type,
        target: Operation | Value | OpView,
        *,
        num_threads: MixedValues | None = None,
        tile_sizes: MixedValues | None = None,
        mapping: Any = None,
        loc: Any = None,
        ip: Any = None,
    ) -> None: ...
    @overload
    def __init__(
        self,
        target: Operation | Value | OpView,
        *,
        num_threads: MixedValues | None = None,
        tile_sizes: MixedValues | None = None,
        mapping: Any = None,
        loc: Any = None,
        ip: Any = None,
    ) -> None: ...
    def __init__(
        self,
        *given: Any,
        num_threads: MixedValues | None = None,
        tile_sizes: MixedValues | None = None,
        mapping: Any = None,
        loc: Any = None,
        ip: Any = None,
        **named: Any,
    ) -> None:
        *types, target = _bind(given, named, ["loops_type", "tiled_op_type"], ["target"])
        fields: dict[str, Any] = {}
        for name, sizes in [("num_threads", num_threads), ("tile_sizes", tile_sizes)]:
            if isinstance(sizes, Operation | OpView | Value):
                fields[f"packed_{name}"] = sizes
            else:
                fields[f"static_{name}"], fields[name] = split_mixed(sizes)
        self._build(types, loc, ip, target=target, mapping=mapping, **fields)


class VectorizeChildrenAndApplyPatternsOp(OpView):
    """Vectorizes all nested ops and tidies the result."""

    OPERATION_NAME = "transform.structured.vectorize_children_and_apply_patterns"
    transformed: OpResult

    def __init__(
        self,
        target: Operation | OpView | Value,
        *,
        disable_multi_reduction_to_contract_patterns: bool = False,
        disable_transfer_permutation_map_lowering_patterns: bool = False,
        vectorize_nd_extract: bool = False,
        vectorize_padding: bool = False,
        flatten_1d_depthwise_conv: bool = False,
        fold_type_extensions_into_contract: bool = False,
        loc: Any = None,
        ip: Any = None,
    ) -> None:
        self._build(
            _any_ops(1),
            loc,
            ip,
            target=target,
            disable_multi_reduction_to_contract_patterns=disable_multi_reduction_to_contract_patterns,
            disable_transfer_permutation_map_lowering_patterns=disable_transfer_permutation_map_lowering_patterns,
            vectorize_nd_extract=vectorize_nd_extract,
            vectorize_padding=vectorize_padding,
            flatten_1d_depthwise_conv=flatten_1d_depthwise_conv,
            fold_type_extensions_into_contract=fold_type_extensions_into_contract,
        )


__getattr__ = _builders.add_builders(
    globals(),
    FuseIntoContainingOp="fused_op_type_or_producer_op new_containing_op_type_or_containing_op "
    "producer_op_or_none containing_op_or_none",
    FuseOp="loop_types_or_target target_or_none",
    MapCopyToThreadsOp="forall_op_type_or_target tiled_op_type_or_none target_or_none",
    TileUsingForOp="loop_types_or_target target_or_none",
    TileUsingForallOp="loops_type_or_target tiled_op_type_or_none target_or_none",
)
