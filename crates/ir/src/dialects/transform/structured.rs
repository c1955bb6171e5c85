//! The `transform.structured` steps.

use super::handles::*;
use super::syntax;
use super::verify_steps;
use crate::define::fields::*;
use crate::dialects::gpu::MappingList;
use crate::dialects::linalg::WinogradFmr;

enums! {
    /// A family of ops that `transform.structured.match` can ask for.
    MatchInterface: Integer(32) {
        LinalgOp "LinalgOp" = 0,
        TilingInterface "TilingInterface" = 1,
        LoopLikeInterface "LoopLikeInterface" = 2,
    }

    /// An input of a matrix product.
    MatmulInput: Integer(32) {
        Lhs "lhs" = 0,
        Rhs "rhs" = 1,
    }

}

ops! {
    /// Gives an op's result a new buffer.
    BufferizeToAllocation = "transform.structured.bufferize_to_allocation" {
        operands { target: One(OP_HANDLE) }
        defaults {
            memcpy_op: Stored<Str> = "bufferization.materialize_in_destination",
            alloc_op: Stored<Str> = "memref.alloc",
        }
        options { memory_space: AnyAttr }
        flags { bufferize_destination_only, emit_dealloc }
        results { allocated_buffer: One(VALUE_HANDLE), new_ops: One(ANY_OP) }
        traits [Step, Consumes(&["target"])]
        with {
            format: "$target attr-dict `:` type($target)",
            verify: verify_steps::bufferize_to_allocation,
        }
    }

    /// Shrinking tile sizes that cover a loop exactly.
    ContinuousTileSizes = "transform.structured.continuous_tile_sizes" {
        operands { target: One(OP_HANDLE) }
        attrs { dimension: NonNegative, target_size: NonNegative }
        results { tile_sizes: One(OP_HANDLE_OR_PARAM), chunk_sizes: One(OP_HANDLE_OR_PARAM) }
        traits [Step]
        with {
            format: "$target attr-dict `:` custom<ContinuousTileSizeTypes>(type($target), \
                     type($tile_sizes), type($chunk_sizes))",
            verify: verify_steps::sizes_alike,
        }
    }

    /// Rewrites a convolution as a gather and a matrix product.
    ConvertConv2dToImg2col = "transform.structured.convert_conv2d_to_img2col" {
        operands { target: One(OP_HANDLE) }
        results { img2col_tensor: One(OP_HANDLE), transformed: One(OP_HANDLE) }
        traits [Step, Consumes(&["target"])]
        with { format: "$target attr-dict `:` functional-type($target, results)" }
    }

    /// Lowers an op on buffers to loops.
    ConvertToLoops = "transform.structured.convert_to_loops" {
        operands { target: One(OP_HANDLE) }
        results { result: One(OP_HANDLE) }
        traits [Step, Consumes(&["target"])]
        with { format: "$target attr-dict `:` functional-type(operands, results)" }
    }

    /// Drops a unit window dimension of a convolution or pooling.
    Decompose = "transform.structured.decompose" {
        operands { target: One(OP_HANDLE) }
        results { transformed: One(OP_HANDLE) }
        traits [Step, Consumes(&["target"])]
        with { format: "$target attr-dict `:` functional-type(operands, results)" }
    }

    /// Rewrites a compound op, such as softmax, as simple ones.
    DecomposeInterface = "transform.structured.decompose_interface" {
        operands { target: One(OP_HANDLE) }
        results { transformed: One(OP_HANDLE) }
        traits [Step, Consumes(&["target"])]
        with { format: "$target attr-dict `:` functional-type(operands, results)" }
    }

    /// Rewrites a Winograd transform as matrix products.
    DecomposeWinogradOp = "transform.structured.decompose_winograd_op" {
        operands { target: One(OP_HANDLE) }
        results { transformed: One(OP_HANDLE) }
        traits [Step, Consumes(&["target"])]
        with { format: "$target attr-dict `:` functional-type($target, results)" }
    }

    /// Reuses an input as the unused output of an op.
    EliminateEmptyTensors = "transform.structured.eliminate_empty_tensors" {
        operands { target: One(OP_HANDLE) }
        traits [Step]
        with { format: "$target attr-dict `:` type($target)" }
    }

    /// Merges all loops of an elementwise op.
    FlattenElementwise = "transform.structured.flatten_elementwise" {
        operands { target: One(OP_HANDLE) }
        results { transformed: One(OP_HANDLE) }
        traits [Step, Consumes(&["target"])]
        with { format: "$target attr-dict `:` functional-type($target, results)" }
    }

    /// Tiles an op and pulls its producers into the loops.
    Fuse = "transform.structured.fuse" {
        operands {
            target: One(OP_HANDLE), tile_sizes: Many(OP_HANDLE_OR_PARAM),
            tile_interchange: Many(OP_HANDLE_OR_PARAM),
        }
        defaults { static_tile_sizes: I64Array = &[], static_tile_interchange: I64Array = &[] }
        flags { apply_cleanup, use_forall }
        results { transformed: One(OP_HANDLE), loops: Many(OP_HANDLE) }
        traits [Step, Consumes(&["target"])]
        with {
            format: "$target oilist(`tile_sizes` custom<DynamicIndexList>($tile_sizes, \
                     $static_tile_sizes) | `interchange` \
                     custom<DynamicIndexList>($tile_interchange, $static_tile_interchange)) \
                     attr-dict `:` functional-type(operands, results)",
            verify: verify_steps::fuse,
        }
    }

    /// Computes a producer inside a loop, tile by tile.
    FuseIntoContainingOp = "transform.structured.fuse_into_containing_op" {
        operands { producer_op: One(OP_HANDLE), containing_op: One(OP_HANDLE) }
        results { fused_op: One(OP_HANDLE), new_containing_op: One(OP_HANDLE) }
        traits [Step, Consumes(&["producer_op"])]
        with {
            format: "$producer_op `into` $containing_op attr-dict `:` functional-type(operands, \
                     results)",
        }
    }

    /// Rewrites a named op as `linalg.generic`.
    Generalize = "transform.structured.generalize" {
        operands { target: One(OP_HANDLE) }
        results { transformed: One(OP_HANDLE) }
        traits [Step, Consumes(&["target"])]
        with {
            format: "$target attr-dict `:` custom<StrictSemiFunctionType>(type($target), \
                     type($transformed))",
        }
    }

    /// Spreads a copy or a pad over GPU threads.
    GpuMapCopyToThreads = "transform.structured.gpu.map_copy_to_threads" {
        operands { target: One(OP_HANDLE) }
        attrs { total_num_threads: I64, desired_bit_alignment: I64 }
        results { forall_op: One(OP_HANDLE), tiled_op: One(OP_HANDLE) }
        traits [Step, Consumes(&["target"])]
        with {
            format: "$target `total_num_threads` `=` $total_num_threads `desired_bit_alignment` \
                     `=` $desired_bit_alignment attr-dict `:` functional-type(operands, results)",
        }
    }

    /// Packs padded tiles ahead of enclosing loops.
    HoistPad = "transform.structured.hoist_pad" {
        operands { target: One(OP_HANDLE) }
        attrs { num_loops: I64 }
        defaults { transpose: Stored<I64Array> = &[] }
        results { transformed: One(OP_HANDLE) }
        traits [Step, Consumes(&["target"])]
        with {
            format: "$target `by` $num_loops `loops` (`,` `transpose` `by` $transpose^)? \
                     attr-dict `:` functional-type(operands, results)",
            verify: verify_steps::hoist_pad,
        }
    }

    /// Builds the loops that pack padded tiles ahead of a loop.
    HoistPadBuildPackingLoopNest = "transform.structured.hoist_pad.build_packing_loop_nest" {
        operands { target: One(OP_HANDLE), loop_op as "loop": One(OP_HANDLE) }
        defaults { transpose: Stored<I64Array> = &[] }
        results { packing_loop: One(OP_HANDLE) }
        traits [Step]
        with {
            format: "$target `above` $loop (`,` `transpose` `by` $transpose^)? attr-dict `:` \
                     functional-type(operands, results)",
            verify: verify_steps::hoist_pad,
        }
    }

    /// Moves matching extractions and broadcasts out of loops.
    HoistRedundantVectorBroadcasts = "transform.structured.hoist_redundant_vector_broadcasts" {
        operands { target: One(OP_HANDLE) }
        results { transformed: One(OP_HANDLE) }
        traits [Step, Consumes(&["target"])]
        with { format: "$target attr-dict `:` functional-type(operands, results)" }
    }

    /// Moves matching reads and writes out of loops.
    HoistRedundantVectorTransfers = "transform.structured.hoist_redundant_vector_transfers" {
        operands { target: One(OP_HANDLE) }
        flags { verify_non_zero_trip }
        results { transformed: One(OP_HANDLE) }
        traits [Step, Consumes(&["target"])]
        with { format: "$target attr-dict `:` functional-type(operands, results)" }
    }

    /// Makes the copy in an insertion explicit.
    InsertSliceToCopy = "transform.structured.insert_slice_to_copy" {
        operands { target: One(OP_HANDLE) }
        results { transformed: One(OP_HANDLE) }
        traits [Step, Consumes(&["target"])]
        with { format: "$target attr-dict `:` functional-type(operands, results)" }
    }

    /// Permutes the loops of a `linalg.generic`.
    Interchange = "transform.structured.interchange" {
        operands { target: One(OP_HANDLE) }
        defaults { iterator_interchange: I64Array = &[] }
        results { transformed: One(OP_HANDLE) }
        traits [Step, Consumes(&["target"])]
        with {
            format: "$target (`iterator_interchange` `=` $iterator_interchange^)? attr-dict `:` \
                     custom<StrictSemiFunctionType>(type($target), type($transformed))",
            verify: verify_steps::interchange,
        }
    }

    /// Rewrites `linalg.copy` as `memref.copy`.
    LinalgCopyToMemref = "transform.structured.linalg_copy_to_memref" {
        operands { target: One(OP_HANDLE) }
        results { transformed: One(OP_HANDLE) }
        traits [Step, Consumes(&["target"])]
        with { format: "$target attr-dict `:` functional-type(operands, results)" }
    }

    /// Rewrites a pack as a pad, a reshape and a transpose.
    LowerPack = "transform.structured.lower_pack" {
        operands { target: One(handle_to!("linalg.pack")) }
        defaults {
            lower_pad_like_with_insert_slice as "lowerPadLikeWithInsertSlice": Stored<Bool> = true,
        }
        results {
            pad_op: One(handle_to!("tensor.pad")),
            expand_shape_op: One(handle_to!("tensor.expand_shape")),
            transpose_op: One(handle_to!("linalg.transpose")),
        }
        traits [Step, Consumes(&["target"])]
        with { format: "$target attr-dict `:` functional-type(operands, results)" }
    }

    /// Rewrites an unpack as a transpose, a reshape and a slice.
    LowerUnpack = "transform.structured.lower_unpack" {
        operands { target: One(handle_to!("linalg.unpack")) }
        defaults {
            lower_unpad_like_with_extract_slice as "lowerUnpadLikeWithExtractSlice": Stored<Bool> = true,
        }
        results {
            empty_op: One(handle_to!("tensor.empty")),
            transpose_op: One(handle_to!("linalg.transpose")),
            collapse_shape_op: One(handle_to!("tensor.collapse_shape")),
            extract_slice_op: One(handle_to!("tensor.extract_slice")),
            // MLIR 22 lacks it.
            copy_op: Optional(handle_to!("linalg.copy")),
        }
        traits [Step, Consumes(&["target"])]
        with { format: "$target attr-dict `:` functional-type(operands, results)" }
    }

    /// Finds nested ops by name, interface, attributes or types.
    Match = "transform.structured.match" {
        operands { target: One(OP_HANDLE) }
        options {
            ops: StrList, interface: MatchInterface, op_attrs: Dict, filter_result_type: TypeAttr,
            filter_operand_types: TypeList,
        }
        results { results: One(OP_HANDLE) }
        traits [Step]
        with {
            format: "(`ops` `{` $ops^ `}`)? (`interface` `{` $interface^ `}`)? (`attributes` \
                     $op_attrs^)? (`filter_result_type` `=` $filter_result_type^)? \
                     (`filter_operand_types` `=` $filter_operand_types^)? `in` $target attr-dict \
                     `:` functional-type($target, results)",
        }
    }

    /// Two tile sizes that together cover a loop exactly.
    MultitileSizes = "transform.structured.multitile_sizes" {
        operands { target: One(OP_HANDLE) }
        attrs { dimension: I64, target_size: I64 }
        defaults { divisor: Stored<I64> = 1 }
        results {
            low_size: One(OP_HANDLE_OR_PARAM), high_size: One(OP_HANDLE_OR_PARAM),
            split_point: One(OP_HANDLE_OR_PARAM),
        }
        traits [Step]
        with {
            format: "$target attr-dict `:` custom<MultitileSizesTypes>(type($target), \
                     type($low_size), type($high_size), type($split_point))",
            verify: verify_steps::sizes_alike,
        }
    }

    /// Tiles the data of an op's operands.
    Pack = "transform.structured.pack" {
        operands { target: One(OP_HANDLE), packed_sizes: Many(OP_HANDLE) }
        defaults { static_packed_sizes: Stored<I64Array> = &[] }
        results { packed_op: One(OP_HANDLE) }
        traits [Step, Consumes(&["target"])]
        with {
            format: "$target `packed_sizes` `=` custom<DynamicIndexList>($packed_sizes, \
                     $static_packed_sizes) attr-dict `:` functional-type(operands, results)",
            verify: verify_steps::pack,
        }
    }

    /// Finds a matrix product in an op and packs it.
    PackGreedily = "transform.structured.pack_greedily" {
        operands { target: One(OP_HANDLE), matmul_packed_sizes: Many(OP_HANDLE) }
        defaults {
            static_matmul_packed_sizes: Stored<I64Array> = &[],
            matmul_padded_sizes_next_multiple_of: Stored<I64Array> = &[],
            matmul_inner_dims_order: Stored<I64Array> = &[],
        }
        results { packed_op: One(OP_HANDLE) }
        traits [Step, Consumes(&["target"])]
        with {
            format: "$target oilist(`matmul_packed_sizes` `=` \
                     custom<DynamicIndexList>($matmul_packed_sizes, $static_matmul_packed_sizes) \
                     (`matmul_padded_sizes_next_multiple_of` `=` \
                     $matmul_padded_sizes_next_multiple_of^)? `matmul_inner_dims_order` `=` \
                     $matmul_inner_dims_order) attr-dict `:` functional-type(operands, results)",
            verify: verify_steps::pack_greedily,
        }
    }

    /// Permutes a packed layout.
    PackTranspose = "transform.structured.pack_transpose" {
        operands { target_pack_or_un_pack_op: One(OP_HANDLE), target_linalg_op: One(OP_HANDLE) }
        defaults { outer_perm: I64Array = &[], inner_perm: I64Array = &[] }
        results { packed_op: One(OP_HANDLE), pack_op: One(OP_HANDLE), un_pack_op: One(OP_HANDLE) }
        traits [Step, Consumes(&["target_pack_or_un_pack_op", "target_linalg_op"])]
        with {
            format: "$target_pack_or_un_pack_op `with_compute_op` `(` $target_linalg_op `)` \
                     (`outer_perm` `=` $outer_perm^)? (`inner_perm` `=` $inner_perm^)? attr-dict \
                     `:` functional-type(operands, results)",
            verify: verify_steps::pack_transpose,
        }
    }

    /// Pads operands to static sizes.
    Pad = "transform.structured.pad" {
        operands { target: One(OP_HANDLE), pad_to_multiple_of: Many(OP_HANDLE_OR_PARAM) }
        defaults {
            padding_values: Stored<AttrList> = &[], padding_dimensions: Stored<IntList> = &[],
            static_pad_to_multiple_of: I64Array = &[], nofold_flags: Stored<IntList> = &[],
            transpose_paddings: Stored<IntLists> = &[],
            copy_back_op: Stored<Str> = "bufferization.materialize_in_destination",
        }
        flags { use_prescribed_tensor_shapes }
        results { padded: One(OP_HANDLE), pad: One(OP_HANDLE), copy: One(OP_HANDLE) }
        traits [Step, Consumes(&["target"])]
        with {
            format: "$target (`pad_to_multiple_of` custom<DynamicIndexList>($pad_to_multiple_of, \
                     $static_pad_to_multiple_of)^)? (`use_prescribed_tensor_shapes` \
                     $use_prescribed_tensor_shapes^)? attr-dict `:` functional-type(operands, \
                     results)",
            verify: verify_steps::pad,
        }
    }

    /// Pads the loops of an op to given sizes.
    PadTilingInterface = "transform.structured.pad_tiling_interface" {
        operands { target: One(OP_HANDLE), padding_sizes: Many(OP_HANDLE_OR_PARAM) }
        defaults { padding_values: Stored<AttrList> = &[], static_padding_sizes: I64Array = &[] }
        flags { pad_to_multiple_of }
        results { padded: One(OP_HANDLE), pad: One(OP_HANDLE) }
        traits [Step, Consumes(&["target"])]
        with {
            format: "$target `to` (`padding_sizes` custom<DynamicIndexList>($padding_sizes, \
                     $static_padding_sizes)^)? (`pad_to_multiple_of` $pad_to_multiple_of^)? \
                     attr-dict `:` functional-type(operands, results)",
            verify: verify_steps::pad_tiling_interface,
        }
    }

    /// Copies subviews into dense buffers.
    Promote = "transform.structured.promote" {
        operands { target: One(OP_HANDLE) }
        defaults {
            operands_to_promote: Stored<IntList> = &[],
            use_full_tile_buffers: Stored<BoolList> = &[],
        }
        options { memory_space: AnyAttr, mapping: MappingList, alignment: I64 }
        flags { use_full_tiles_by_default, use_original_subview_size, use_alloca }
        results { transformed: One(OP_HANDLE) }
        traits [Step, Consumes(&["target"])]
        with {
            format: "$target attr-dict `:` custom<StrictSemiFunctionType>(type($target), \
                     type($transformed))",
        }
    }

    /// Gives a tensor a buffer of its own.
    PromoteTensor = "transform.structured.promote_tensor" {
        operands { tensor: One(VALUE_HANDLE) }
        options { memory_space: AnyAttr }
        results { promoted: One(VALUE_HANDLE) }
        traits [Step, SameType(&["tensor", "promoted"])]
        with { format: "(`to` $memory_space^)? $tensor attr-dict `:` type($tensor)" }
    }

    /// Replaces ops by the op in the region.
    Replace = "transform.structured.replace" {
        operands { target: One(OP_HANDLE) }
        results { replacement: One(OP_HANDLE) }
        regions { body_region as "bodyRegion": One }
        traits [
            IsolatedFromAbove, NoTerminator, GraphRegions, Step, Consumes(&["target"]), OneBlock,
        ]
        with {
            format: "$target attr-dict-with-keyword regions `:` \
                     custom<StrictSemiFunctionType>(type($target), type($replacement))",
            verify: verify_steps::replace,
        }
    }

    /// Rewrites a tensor op to write into a destination.
    RewriteInDestinationPassingStyle = "transform.structured.rewrite_in_destination_passing_style" {
        operands { target: One(OP_HANDLE) }
        results { transformed: One(OP_HANDLE) }
        traits [Step, Consumes(&["target"])]
        with { format: "$target attr-dict `:` functional-type($target, results)" }
    }

    /// Tiles the dynamic loops by 1.
    Scalarize = "transform.structured.scalarize" {
        operands { target: One(OP_HANDLE) }
        results { result: One(OP_HANDLE) }
        traits [Step, Consumes(&["target"])]
        with {
            format: "$target attr-dict `:` custom<StrictSemiFunctionType>(type($target), \
                     type($result))",
        }
    }

    /// Rewrites a `linalg.generic` as a named op.
    Specialize = "transform.structured.specialize" {
        operands { target: One(OP_HANDLE) }
        results { transformed: One(OP_HANDLE) }
        traits [Step, Consumes(&["target"])]
        with {
            format: "$target attr-dict `:` custom<StrictSemiFunctionType>(type($target), \
                     type($transformed))",
        }
    }

    /// Cuts an op in parts along a loop.
    Split = "transform.structured.split" {
        operands { target: One(OP_HANDLE), dynamic_chunk_sizes: Optional(OP_HANDLE_OR_PARAM) }
        attrs { dimension: I64, static_chunk_sizes: I64 }
        flags { multiway }
        results { split_list: One(OP_HANDLE) }
        traits [Step, Consumes(&["target"])]
        with { custom: &syntax::SPLIT, verify: verify_steps::split }
    }

    /// Reduces in two stages.
    SplitReduction = "transform.structured.split_reduction" {
        operands { target: One(OP_HANDLE) }
        defaults { split_factor: Stored<I64> = 0, insert_split_dimension: Stored<I64> = 0 }
        flags { inner_parallel, use_scaling_algorithm, use_alloc }
        results {
            init_or_alloc_op: One(OP_HANDLE), fill_op: One(OP_HANDLE),
            split_linalg_op: One(OP_HANDLE), combining_linalg_op: One(OP_HANDLE),
        }
        traits [Step, Consumes(&["target"])]
        with { format: "$target attr-dict `:`functional-type(operands, results)" }
    }

    /// Tiles a reduction into partial results and a merge.
    TileReductionUsingFor = "transform.structured.tile_reduction_using_for" {
        operands { target: One(OP_HANDLE) }
        defaults { reduction_dims: Stored<IntList> = &[], tile_sizes: Stored<IntList> = &[] }
        results {
            fill_op: Many(OP_HANDLE), split_op: One(OP_HANDLE), combining_op: One(OP_HANDLE),
            for_op: One(OP_HANDLE),
        }
        traits [Step, Consumes(&["target"])]
        with {
            format: "$target (`reduction_dims` `=` $reduction_dims^)? `by` `tile_sizes` `=` \
                     $tile_sizes attr-dict `:` functional-type(operands, results)",
        }
    }

    /// Computes partial reductions in parallel and merges them.
    TileReductionUsingForall = "transform.structured.tile_reduction_using_forall" {
        operands { target: One(OP_HANDLE) }
        defaults {
            reduction_dims: Stored<IntList> = &[], num_threads: Stored<I64Array> = &[],
            tile_sizes: Stored<I64Array> = &[],
        }
        options { mapping: MappingList }
        results {
            fill_op: Many(OP_HANDLE), split_op: One(OP_HANDLE), combining_op: One(OP_HANDLE),
            forall_op: One(OP_HANDLE),
        }
        traits [Step, Consumes(&["target"])]
        with {
            format: "$target (`reduction_dims` `=` $reduction_dims^)? `by` (`num_threads` `=` \
                     $num_threads^)? (`tile_sizes` `=` $tile_sizes^)? (`mapping` `=` $mapping^)? \
                     attr-dict `:` functional-type(operands, results)",
        }
    }

    /// Tiles with `scf.for` loops.
    TileUsingFor = "transform.structured.tile_using_for" {
        operands { target: One(OP_HANDLE), dynamic_sizes: Many(OP_HANDLE_OR_PARAM) }
        defaults {
            static_sizes: I64Array = &[], interchange: I64Array = &[],
            scalable_sizes: BoolArray = &[],
        }
        results { tiled_linalg_op: One(OP_HANDLE), loops: Many(OP_HANDLE) }
        traits [Step, Consumes(&["target"])]
        with {
            format: "$target `tile_sizes` custom<DynamicIndexList>($dynamic_sizes, $static_sizes, \
                     $scalable_sizes) (`interchange` `=` $interchange^)? attr-dict `:` \
                     functional-type(operands, results)",
            verify: verify_steps::tile_using_for,
        }
    }

    /// Tiles with an `scf.forall`.
    TileUsingForall = "transform.structured.tile_using_forall" {
        operands {
            target: One(OP_HANDLE), num_threads: Many(OP_HANDLE_OR_PARAM),
            tile_sizes: Many(OP_HANDLE_OR_PARAM), packed_num_threads: Optional(OP_HANDLE_OR_PARAM),
            packed_tile_sizes: Optional(OP_HANDLE_OR_PARAM),
        }
        defaults { static_num_threads: I64Array = &[], static_tile_sizes: I64Array = &[] }
        options { mapping: MappingList }
        results { tiled_op: One(OP_HANDLE), forall_op: One(OP_HANDLE) }
        traits [Step, Consumes(&["target"])]
        with {
            format: "$target oilist(`num_threads` \
                     custom<PackedOrDynamicIndexList>($packed_num_threads, $num_threads, \
                     $static_num_threads) | `tile_sizes` \
                     custom<PackedOrDynamicIndexList>($packed_tile_sizes, $tile_sizes, \
                     $static_tile_sizes)) (`(` `mapping` `=` $mapping^ `)`)? attr-dict `:` \
                     functional-type(operands, results)",
            verify: verify_steps::tile_using_forall,
        }
    }

    /// Moves the output channels of a filter last.
    TransposeConv2d = "transform.structured.transpose_conv2d" {
        operands { target: One(OP_HANDLE) }
        results { transformed: One(OP_HANDLE) }
        traits [Step, Consumes(&["target"])]
        with { format: "$target attr-dict `:` functional-type($target, results)" }
    }

    /// Transposes one operand of a matrix product.
    TransposeMatmul = "transform.structured.transpose_matmul" {
        operands { target: One(OP_HANDLE) }
        defaults {
            input_to_transpose as "inputToTranspose": Stored<MatmulInput> = MatmulInput::Lhs,
        }
        results { transformed: One(OP_HANDLE) }
        traits [Step, Consumes(&["target"])]
        with {
            format: "$target (`<` $inputToTranspose^ `>`)? attr-dict `:` functional-type($target, \
                     results)",
        }
    }

    /// Vectorizes ops, with masks if sizes are given.
    Vectorize = "transform.structured.vectorize" {
        operands { target: One(OP_HANDLE), vector_sizes: Many(OP_HANDLE_OR_PARAM) }
        defaults { static_vector_sizes: I64Array = &[], scalable_sizes: BoolArray = &[] }
        flags {
            vectorize_nd_extract, assume_dynamic_dims_match_vec_sizes, create_named_contraction,
        }
        traits [Step, Consumes(&["target"])]
        with {
            format: "$target oilist(`vector_sizes` custom<DynamicIndexList>($vector_sizes, \
                     $static_vector_sizes, $scalable_sizes)) attr-dict `:` \
                     type($target)(`,`type($vector_sizes)^)?",
            verify: verify_steps::vectorize,
        }
    }

    /// Vectorizes all nested ops and tidies the result.
    VectorizeChildrenAndApplyPatterns = "transform.structured.vectorize_children_and_apply_patterns" {
        operands { target: One(OP_HANDLE) }
        flags {
            fold_type_extensions_into_contract, vectorize_padding, vectorize_nd_extract,
            flatten_1d_depthwise_conv, disable_multi_reduction_to_contract_patterns,
            disable_transfer_permutation_map_lowering_patterns,
        }
        results { transformed: One(OP_HANDLE) }
        traits [Step, Consumes(&["target"])]
        with { format: "$target attr-dict `:`functional-type(operands, results)" }
    }

    /// Rewrites a convolution with Winograd's algorithm.
    WinogradConv2d = "transform.structured.winograd_conv2d" {
        operands { target: One(OP_HANDLE) }
        attrs { fmr: WinogradFmr }
        results { transformed: One(OP_HANDLE) }
        traits [Step, Consumes(&["target"])]
        with { format: "$target attr-dict `:` functional-type($target, results)" }
    }
}
