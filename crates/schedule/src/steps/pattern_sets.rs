//! The pattern sets on linalg, tensors, loops and memrefs.

use tilewright_ir::dialects::transform::patterns;
use tilewright_transforms::{pattern_sets as sets, simplify};

pattern_sets! {
    patterns::Canonicalization => |_, _| simplify::canonical_patterns().to_vec(),
    patterns::LinalgDecomposePackUnpack => |_, _| sets::DECOMPOSE_PACKS.to_vec(),
    patterns::LinalgDecomposePad => |_, _| sets::DECOMPOSE_PAD.to_vec(),
    patterns::LinalgEraseUnnecessaryInputs => |_, _| sets::ERASE_UNNECESSARY_INPUTS.to_vec(),
    patterns::LinalgFoldAddIntoDest => |_, _| sets::FOLD_ADD_INTO_DEST.to_vec(),
    patterns::LinalgFoldPackUnpackIntoEmpty => |ir, set| sets::fold_packs_into_empty(set.fold_single_use_only(ir)),
    patterns::LinalgFoldUnitExtentDimsViaReshapes => |_, _| sets::fold_unit_extent_dims(false),
    patterns::LinalgFoldUnitExtentDimsViaSlices => |_, _| sets::fold_unit_extent_dims(true),
    patterns::LinalgTilingCanonicalization => |_, _| sets::tiling_canonicalization(),
    patterns::MemrefExpandOps => |_, _| sets::EXPAND_OPS.to_vec(),
    patterns::MemrefExtractAddressComputations => |_, _| sets::EXTRACT_ADDRESSES.to_vec(),
    patterns::MemrefExpandStridedMetadata => |_, _| sets::EXPAND_STRIDED_METADATA.to_vec(),
    patterns::MemrefFoldMemrefAliasOps => |_, _| sets::FOLD_MEMREF_ALIASES.to_vec(),
    patterns::MemrefResolveRankedShapedTypeResultDims => |_, _| sets::RESOLVE_DIMS.to_vec(),
    patterns::ScfForLoopCanonicalization => |_, _| sets::FOR_LOOP_CANONICALIZATION.to_vec(),
    patterns::TensorBubbleUpExtractSlice => |_, _| sets::BUBBLE_UP_SLICES.to_vec(),
    patterns::TensorDecomposeConcat => |_, _| sets::DECOMPOSE_CONCAT.to_vec(),
    patterns::TensorDropRedundantInsertSliceRankExpansion => |_, _| sets::DROP_RANK_EXPANSION.to_vec(),
    patterns::TensorFoldIntoPackAndUnpack => |_, _| sets::FOLD_INTO_PACKS.to_vec(),
    patterns::TensorFoldTensorEmpty => |ir, set| sets::fold_empty(set.fold_single_use_only(ir)),
    patterns::TensorFoldTensorSubsetOps => |_, _| sets::fold_tensor_subsets(),
    patterns::TensorMergeConsecutiveInsertExtractSlice => |_, _| sets::MERGE_SLICES.to_vec(),
    patterns::TensorReassociativeReshapeFolding => |_, _| sets::RESHAPE_FOLDING.to_vec(),
    patterns::TensorRewriteAsConstant => |ir, set| sets::rewrite_as_constant(set.aggressive(ir)),
}
