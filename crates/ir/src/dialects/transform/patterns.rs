//! The sets of `transform.apply_patterns`.

use crate::define::fields::*;

enums! {
    /// What a `vector.contract` becomes.
    ContractLowering: Integer(32) {
        Dot "dot" = 0,
        LlvmIntr "llvmintr" = 1,
        OuterProduct "outerproduct" = 2,
        ParallelArith "parallelarith" = 3,
    }

    /// Whether the reduced dimensions go outermost or innermost.
    MultiReductionLowering: Integer(32) {
        InnerParallel "innerparallel" = 0,
        InnerReduction "innerreduction" = 1,
    }

    /// How the slow path of a split transfer copies.
    TransferSplit: Integer(32) {
        None "none" = 0,
        VectorTransfer "vector-transfer" = 1,
        LinalgCopy "linalg-copy" = 2,
        ForceInBounds "force-in-bounds" = 3,
    }

    /// What a `vector.transpose` becomes.
    TransposeLowering: Integer(32) {
        Eltwise "eltwise" = 0,
        LlvmIntr "llvmintr" = 1,
        Shuffle1d "shuffle_1d" = 2,
        Shuffle16x16 "shuffle_16x16" = 3,
    }

}

/// Spells out the sets that have no options.
macro_rules! families {
    (plain { $(#[doc = $doc:literal] $view:ident = $name:literal;)* } $($others:tt)*) => {
        ops! {
            $(#[doc = $doc] $view = $name { traits [PatternSet] with { format: "attr-dict" } })*
            $($others)*
        }
    };
}

families! {
    plain {
        /// Uses Neon's bf16 matrix instruction.
        ArmNeonVectorContractToBfmmla = "transform.apply_patterns.arm_neon.vector_contract_to_bfmmla";
        /// Uses Neon's 8-bit matrix instructions.
        ArmNeonVectorContractToI8mm = "transform.apply_patterns.arm_neon.vector_contract_to_i8mm";
        /// Uses SVE's bf16 matrix instruction.
        ArmSveVectorContractToBfmmla = "transform.apply_patterns.arm_sve.vector_contract_to_bfmmla";
        /// Uses SVE's 8-bit matrix instructions.
        ArmSveVectorContractToI8mm = "transform.apply_patterns.arm_sve.vector_contract_to_i8mm";
        /// The canonicalization patterns of every op.
        Canonicalization = "transform.apply_patterns.canonicalization";
        /// Erases barriers that order nothing.
        GpuEliminateBarriers = "transform.apply_patterns.gpu.eliminate_barriers";
        /// Expands compound GPU ops.
        GpuGpuRewritePatterns = "transform.apply_patterns.gpu.gpu_rewrite_patterns";
        /// Rewrites single-tile packs as pads, transposes and slices.
        LinalgDecomposePackUnpack = "transform.apply_patterns.linalg.decompose_pack_unpack";
        /// Rewrites a pad as a fill and an insertion.
        LinalgDecomposePad = "transform.apply_patterns.linalg.decompose_pad";
        /// Drops inputs whose elements an output already gives.
        LinalgEraseUnnecessaryInputs = "transform.apply_patterns.linalg.erase_unnecessary_inputs";
        /// Accumulates a contraction into the other operand of a sum.
        LinalgFoldAddIntoDest = "transform.apply_patterns.linalg.fold_add_into_dest";
        /// Drops loops of one iteration, with reshapes.
        LinalgFoldUnitExtentDimsViaReshapes = "transform.apply_patterns.linalg.fold_unit_extent_dims_via_reshapes";
        /// Drops loops of one iteration, with slices.
        LinalgFoldUnitExtentDimsViaSlices = "transform.apply_patterns.linalg.fold_unit_extent_dims_via_slices";
        /// Folds pads into vector transfers.
        LinalgPadVectorization = "transform.apply_patterns.linalg.pad_vectorization";
        /// The canonicalizations that tidy tiled code.
        LinalgTilingCanonicalization = "transform.apply_patterns.linalg.tiling_canonicalization";
        /// Rewrites `memref.reshape` as `memref.reinterpret_cast`.
        MemrefExpandOps = "transform.apply_patterns.memref.expand_ops";
        /// Spells out the offset and stride arithmetic of views.
        MemrefExpandStridedMetadata = "transform.apply_patterns.memref.expand_strided_metadata";
        /// Moves the indices of accesses into subviews.
        MemrefExtractAddressComputations = "transform.apply_patterns.memref.extract_address_computations";
        /// Folds views into the accesses through them.
        MemrefFoldMemrefAliasOps = "transform.apply_patterns.memref.fold_memref_alias_ops";
        /// Computes the sizes of results from operands.
        MemrefResolveRankedShapedTypeResultDims = "transform.apply_patterns.memref.resolve_ranked_shaped_type_result_dims";
        /// Simplifies sizes, minima and maxima with loop bounds.
        ScfForLoopCanonicalization = "transform.apply_patterns.scf.for_loop_canonicalization";
        /// Slices before a reshape instead of after it.
        TensorBubbleUpExtractSlice = "transform.apply_patterns.tensor.bubble_up_extract_slice";
        /// Rewrites concatenation as insertions.
        TensorDecomposeConcat = "transform.apply_patterns.tensor.decompose_concat";
        /// Drops unit dimensions that one slice adds and the next removes.
        TensorDropRedundantInsertSliceRankExpansion = "transform.apply_patterns.tensor.drop_redundant_insert_slice_rank_expansion";
        /// Folds pads, slices and transposes into packs.
        TensorFoldIntoPackAndUnpack = "transform.apply_patterns.tensor.fold_into_pack_and_unpack";
        /// Folds slices into vector transfers and into each other.
        TensorFoldTensorSubsetOps = "transform.apply_patterns.tensor.fold_tensor_subset_ops";
        /// Folds slices into vector transfers.
        TensorFoldTensorSubsetOpsIntoVectorTransfers = "transform.apply_patterns.tensor.fold_tensor_subset_ops_into_vector_transfers";
        /// Merges a slice of a slice.
        TensorMergeConsecutiveInsertExtractSlice = "transform.apply_patterns.tensor.merge_consecutive_insert_extract_slice";
        /// Folds reshapes of unit dimensions into slices.
        TensorReassociativeReshapeFolding = "transform.apply_patterns.tensor.reassociative_reshape_folding";
        /// Drops leading unit dimensions.
        VectorCastAwayVectorLeadingOneDim = "transform.apply_patterns.vector.cast_away_vector_leading_one_dim";
        /// Drops trailing unit dimensions of transfers.
        VectorDropInnerMostUnitDimsFromXferOps = "transform.apply_patterns.vector.drop_inner_most_unit_dims_from_xfer_ops";
        /// Drops unit dimensions of elementwise ops.
        VectorDropUnitDimsWithShapeCast = "transform.apply_patterns.vector.drop_unit_dims_with_shape_cast";
        /// Finds outer products in elementwise ops.
        VectorElementwiseToVector = "transform.apply_patterns.vector.elementwise_to_vector";
        /// Folds extensions into contractions.
        VectorFoldArithExtension = "transform.apply_patterns.vector.fold_arith_extension";
        /// Rewrites interleaving as a shuffle.
        VectorInterleaveToShuffle = "transform.apply_patterns.vector.interleave_to_shuffle";
        /// Rewrites 1-D interleaves and deinterleaves as shuffles. It came after MLIR 22.
        VectorInterleavesToShuffles = "transform.apply_patterns.vector.interleave_and_deinterleave_to_shuffle";
        /// Unrolls bit casts to one dimension.
        VectorLowerBitcast = "transform.apply_patterns.vector.lower_bitcast";
        /// Unrolls broadcasts.
        VectorLowerBroadcast = "transform.apply_patterns.vector.lower_broadcast";
        /// Unrolls masks to one dimension.
        VectorLowerCreateMask = "transform.apply_patterns.vector.lower_create_mask";
        /// Rewrites gathers as conditional loads.
        VectorLowerGather = "transform.apply_patterns.vector.lower_gather";
        /// Unrolls interleaving to one dimension.
        VectorLowerInterleave = "transform.apply_patterns.vector.lower_interleave";
        /// Moves a `vector.mask` into the transfer's own mask.
        VectorLowerMaskedTransfers = "transform.apply_patterns.vector.lower_masked_transfers";
        /// Rewrites masks as simpler ops.
        VectorLowerMasks = "transform.apply_patterns.vector.lower_masks";
        /// Rewrites outer products as multiply-adds.
        VectorLowerOuterproduct = "transform.apply_patterns.vector.lower_outerproduct";
        /// Unrolls scans.
        VectorLowerScan = "transform.apply_patterns.vector.lower_scan";
        /// Rewrites shape casts as extractions and insertions.
        VectorLowerShapeCast = "transform.apply_patterns.vector.lower_shape_cast";
        /// Rewrites masks as comparisons.
        VectorMaterializeMasks = "transform.apply_patterns.vector.materialize_masks";
        /// Drops unit dimensions of transfers with subviews.
        VectorRankReducingSubviewPatterns = "transform.apply_patterns.vector.rank_reducing_subview_patterns";
        /// Finds contractions in products and reductions.
        VectorReductionToContract = "transform.apply_patterns.vector.reduction_to_contract";
        /// Rewrites conversions of sub-byte types as bit operations.
        VectorRewriteNarrowTypes = "transform.apply_patterns.vector.rewrite_narrow_types";
        /// Narrows loads and stores to the lanes in use.
        VectorSinkMemOps = "transform.apply_patterns.vector.sink_mem_ops";
        /// Moves broadcasts and transposes after elementwise ops.
        VectorSinkOps = "transform.apply_patterns.vector.sink_ops";
        /// Moves permutations and broadcasts out of transfers.
        VectorTransferPermutationPatterns = "transform.apply_patterns.vector.transfer_permutation_patterns";
        /// Unrolls `vector.from_elements` to one dimension.
        VectorUnrollFromElements = "transform.apply_patterns.vector.unroll_from_elements";
        /// Unrolls `vector.to_elements` to one dimension.
        VectorUnrollToElements = "transform.apply_patterns.vector.unroll_to_elements";
        /// Moves loads next to their first use.
        X86vectorSinkVectorProducerOps = "transform.apply_patterns.x86vector.sink_vector_producer_ops";
        /// Uses x86 multiply-adds for bf16 contractions.
        X86vectorVectorContractBf16ToFma = "transform.apply_patterns.x86vector.vector_contract_bf16_to_fma";
        /// Uses x86 multiply-adds for contractions.
        X86vectorVectorContractToFma = "transform.apply_patterns.x86vector.vector_contract_to_fma";
        /// Uses x86 dot-product instructions.
        X86vectorVectorContractToPackedTypeDotProduct = "transform.apply_patterns.x86vector.vector_contract_to_packed_type_dot_product";
    }

    /// Uses AMD instructions for GPU shuffles.
    GpuGpuShuffleToAmdgpu = "transform.apply_patterns.gpu.gpu_shuffle_to_amdgpu" {
        options { chipset: Str }
        traits [PatternSet]
        with { format: "(`chipset` `=` $chipset^)? attr-dict" }
    }

    /// Unrolls contractions to a matrix unit's size.
    GpuUnrollVectorsSubgroupMma = "transform.apply_patterns.gpu.unroll_vectors_subgroup_mma" {
        attrs { m: I64, n: I64, k: I64 }
        traits [PatternSet]
        with { format: "`[` $m `,` $n `,` $k `]` attr-dict" }
    }

    /// Replaces packs of empty tensors by empty tensors.
    LinalgFoldPackUnpackIntoEmpty = "transform.apply_patterns.linalg.fold_pack_unpack_into_empty" {
        defaults { fold_single_use_only: Stored<Bool> = false }
        traits [PatternSet]
        with { format: "attr-dict" }
    }

    /// Moves small, short-lived allocations to the stack.
    MemrefAllocToAlloca = "transform.apply_patterns.memref.alloc_to_alloca" {
        options { size_limit: I64 }
        traits [PatternSet]
        with { format: "(`size_limit` `(` $size_limit^ `)`)? attr-dict" }
    }

    /// Replaces slices and reshapes of empty tensors by empty tensors.
    TensorFoldTensorEmpty = "transform.apply_patterns.tensor.fold_tensor_empty" {
        defaults { fold_single_use_only: Stored<Bool> = false }
        traits [PatternSet]
        with { format: "attr-dict" }
    }

    /// Evaluates `tensor.generate` and `tensor.pad` of constants.
    TensorRewriteAsConstant = "transform.apply_patterns.tensor.rewrite_as_constant" {
        flags { aggressive }
        traits [PatternSet]
        with { format: "(`aggressive` $aggressive^)? attr-dict" }
    }

    /// Rewrites contractions as simpler products.
    VectorLowerContraction = "transform.apply_patterns.vector.lower_contraction" {
        defaults { lowering_strategy: Stored<ContractLowering> = ContractLowering::OuterProduct }
        traits [PatternSet]
        with { format: "(`lowering_strategy` `=` $lowering_strategy^)? attr-dict" }
    }

    /// Rewrites reductions over several dimensions as simpler ones.
    VectorLowerMultiReduction = "transform.apply_patterns.vector.lower_multi_reduction" {
        defaults {
            lowering_strategy: Stored<MultiReductionLowering> = MultiReductionLowering::InnerParallel,
        }
        traits [PatternSet]
        with { format: "(`lowering_strategy` `=` $lowering_strategy^)? attr-dict" }
    }

    /// The first of the three sets that `lower_multi_reduction` became after MLIR 22.
    VectorReorderMultiReduction = "transform.apply_patterns.vector.reorder_multi_reduction_dims" {
        defaults {
            lowering_strategy: Stored<MultiReductionLowering> = MultiReductionLowering::InnerParallel,
        }
        traits [PatternSet]
        with { format: "(`lowering_strategy` `=` $lowering_strategy^)? attr-dict" }
    }

    /// The second of the three sets that `lower_multi_reduction` became after MLIR 22.
    VectorFlattenMultiReduction = "transform.apply_patterns.vector.multi_reduction_flattening" {
        defaults {
            lowering_strategy: Stored<MultiReductionLowering> = MultiReductionLowering::InnerParallel,
        }
        traits [PatternSet]
        with { format: "(`lowering_strategy` `=` $lowering_strategy^)? attr-dict" }
    }

    /// The last of the three sets that `lower_multi_reduction` became after MLIR 22.
    VectorUnrollMultiReduction = "transform.apply_patterns.vector.multi_reduction_unrolling" {
        defaults {
            lowering_strategy: Stored<MultiReductionLowering> = MultiReductionLowering::InnerParallel,
        }
        traits [PatternSet]
        with { format: "(`lowering_strategy` `=` $lowering_strategy^)? attr-dict" }
    }

    /// Rewrites transfers as loads and stores.
    VectorLowerTransfer = "transform.apply_patterns.vector.lower_transfer" {
        defaults { max_transfer_rank: Stored<I64> = 1 }
        traits [PatternSet]
        with { format: "(`max_transfer_rank` `=` $max_transfer_rank^)? attr-dict" }
    }

    /// Rewrites transposes as element moves or shuffles.
    VectorLowerTranspose = "transform.apply_patterns.vector.lower_transpose" {
        defaults {
            lowering_strategy: Stored<TransposeLowering> = TransposeLowering::Eltwise,
            avx2_lowering_strategy: Stored<Bool> = false,
        }
        traits [PatternSet]
        with {
            format: "oilist(`lowering_strategy` `=` $lowering_strategy | `avx2_lowering_strategy` \
                     `=` $avx2_lowering_strategy) attr-dict",
        }
    }

    /// Splits transfers into a fast full path and a slow partial one.
    VectorSplitTransferFullPartial = "transform.apply_patterns.vector.split_transfer_full_partial" {
        defaults { split_transfer_strategy: Stored<TransferSplit> = TransferSplit::LinalgCopy }
        traits [PatternSet]
        with { format: "(`split_transfer_strategy` `=` $split_transfer_strategy^)? attr-dict" }
    }

    /// Rewrites transfers as loops over transfers of lower rank.
    VectorTransferToScf = "transform.apply_patterns.vector.transfer_to_scf" {
        defaults { max_transfer_rank: Stored<I64> = 1, full_unroll: Stored<Bool> = false }
        traits [PatternSet]
        with {
            format: "oilist(`max_transfer_rank` `=` $max_transfer_rank | `full_unroll` `=` \
                     $full_unroll) attr-dict",
        }
    }
}
