//! The sets of patterns that run only when a script or a pass asks for them.

mod aliases;
mod constants;
mod elementwise;
mod fma;
mod metadata;
mod operands;
mod relayout;
mod sizes;
mod subsets;
mod unit_dims;

pub use aliases::{EXTRACT_ADDRESSES, FOLD_MEMREF_ALIASES};
pub use constants::rewrite_as_constant;
pub use fma::UPLIFT_TO_FMA;
pub use metadata::{EXPAND_OPS, EXPAND_STRIDED_METADATA};
pub use operands::{ERASE_UNNECESSARY_INPUTS, FOLD_ADD_INTO_DEST};
pub use relayout::{DECOMPOSE_CONCAT, DECOMPOSE_PACKS, DECOMPOSE_PAD, FOLD_INTO_PACKS};
pub use sizes::{FOR_LOOP_CANONICALIZATION, RESOLVE_DIMS, fold_empty, fold_packs_into_empty};
pub use subsets::{BUBBLE_UP_SLICES, DROP_RANK_EXPANSION, MERGE_SLICES, RESHAPE_FOLDING};
pub use unit_dims::fold_unit_extent_dims;

use super::simplify::canonical_patterns;
use tilewright_ir::dialects::{linalg, tensor};
use tilewright_ir::{OpKind, Pattern};

fn canonical_of(wanted: impl Fn(OpKind) -> bool) -> Vec<Pattern> {
    canonical_patterns()
        .iter()
        .filter(|pattern| pattern.root.is_some_and(&wanted))
        .copied()
        .collect()
}

/// The canonical patterns of the ops that tiling makes and meets.
pub fn tiling_canonicalization() -> Vec<Pattern> {
    let names = [
        "affine.apply",
        "affine.for",
        "affine.min",
        "affine.max",
        "memref.subview",
        "memref.view",
        "scf.for",
        "scf.parallel",
        "tensor.cast",
        "tensor.empty",
        "tensor.extract_slice",
        "tensor.insert_slice",
        "tensor.pad",
    ];
    let is_wanted = |kind: OpKind| names.contains(&kind.name) || kind.hooks.structured.is_some();
    let own = canonical_patterns().iter().filter(|pattern| pattern.root.is_none_or(is_wanted));
    own.chain(super::simplify::linalg::CANONICAL).copied().collect()
}

/// [`fold_unit_extent_dims`], and what carries the reshapes that it leaves to the neighbouring ops.
pub fn drop_unit_extent_dims(with_slices: bool) -> Vec<Pattern> {
    let mut patterns =
        [fold_unit_extent_dims(with_slices), fold_empty(false), RESOLVE_DIMS.to_vec()].concat();
    patterns.extend(canonical_of(|kind| kind == linalg::Fill::KIND || kind == tensor::Empty::KIND));
    if !with_slices {
        patterns.extend(unit_dims::REDUCE_SLICES);
        patterns.extend(canonical_of(|kind| kind.attr_slot("reassociation").is_some()));
    }
    patterns
}

pub fn fold_tensor_subsets() -> Vec<Pattern> {
    [crate::vector::patterns::SLICES_INTO_TRANSFERS, subsets::MERGE_INSERTIONS].concat()
}

/// Merges `linalg.generic` ops with the elementwise ones that compute their inputs.
pub fn fuse_elementwise() -> Vec<Pattern> {
    let tidy = canonical_patterns().iter().filter(|pattern| {
        pattern.root.is_none_or(|kind| ["affine", "linalg", "tensor"].contains(&kind.dialect()))
    });
    elementwise::PATTERNS.iter().chain(operands::TIDY_GENERIC).chain(tidy).copied().collect()
}
