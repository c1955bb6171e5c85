//! Local rewrites that make vector code simpler, without making its vectors smaller.

pub(super) mod contract;
mod forward;
mod lanes;
mod masks;
mod pads;
pub(super) mod permutation;
mod sink;
mod slices;

use tilewright_ir::Pattern;
use tilewright_ir::dialects::{tensor, vector};

/// What holds under any set of patterns.
pub static FOLDS: &[Pattern] = &[
    Pattern::on(vector::TransferRead::KIND, forward::tighten),
    Pattern::on(vector::TransferWrite::KIND, forward::tighten),
    Pattern::on(vector::TransferRead::KIND, forward::read_of_same_write),
    Pattern::on(vector::TransferWrite::KIND, forward::write_of_read),
    Pattern::on(vector::Broadcast::KIND, lanes::broadcast),
    Pattern::on(vector::Transpose::KIND, lanes::transpose),
    Pattern::on(vector::ShapeCast::KIND, lanes::shape_cast),
    Pattern::on(vector::Extract::KIND, lanes::extract),
    Pattern::on(vector::Insert::KIND, lanes::insert),
    Pattern::on(vector::ExtractStridedSlice::KIND, lanes::extract_range),
    Pattern::on(vector::Mask::KIND, masks::unwrap_if_all_true),
];

/// What `canonicalize` adds to [`FOLDS`].
pub static CANONICAL: &[Pattern] = &[
    Pattern::on(vector::TransferRead::KIND, forward::read_of_rearranged_write),
    Pattern::on(vector::TransferWrite::KIND, forward::write_over_write),
    Pattern::on(vector::CreateMask::KIND, masks::constant_bounds),
    Pattern::on(vector::MultiDimReduction::KIND, lanes::reduction_of_one),
];

pub(crate) static TRANSFER_CLEANUPS: &[Pattern] = &[
    Pattern::on(vector::TransferRead::KIND, forward::read_of_rearranged_write),
    Pattern::on(vector::TransferWrite::KIND, forward::write_over_write),
];

pub static SLICES_INTO_TRANSFERS: &[Pattern] = &[
    Pattern::on(vector::TransferRead::KIND, slices::read_of_slice),
    Pattern::on(tensor::InsertSlice::KIND, slices::insertion_of_write),
];

/// The same for `memref.subview`.
pub static SUBVIEWS_INTO_TRANSFERS: &[Pattern] = &[
    Pattern::on(vector::TransferRead::KIND, slices::transfer_of_subview),
    Pattern::on(vector::TransferWrite::KIND, slices::transfer_of_subview),
];

/// Leaves transfers that only run along the last dimensions, in order.
pub static TRANSFER_PERMUTATIONS: &[Pattern] = &[
    Pattern::on(vector::TransferRead::KIND, permutation::transpose_outside),
    Pattern::on(vector::TransferRead::KIND, permutation::broadcast_outside),
    Pattern::on(vector::TransferWrite::KIND, permutation::transpose_outside),
    Pattern::on(vector::TransferWrite::KIND, permutation::add_skipped_dims),
];

pub static REDUCTION_TO_CONTRACT: &[Pattern] = &[
    Pattern::on(vector::MultiDimReduction::KIND, contract::from_reduction),
    Pattern::on(vector::Contraction::KIND, contract::absorb_transposes),
    Pattern::on(vector::Contraction::KIND, contract::absorb_broadcasts),
    Pattern::on(vector::Transpose::KIND, contract::absorb_result_transpose),
];

pub static EXTENSIONS_INTO_CONTRACT: &[Pattern] =
    &[Pattern::on(vector::Contraction::KIND, contract::absorb_extensions)];

/// Does arithmetic before the broadcasts and transposes of its operands, and so on fewer lanes.
pub static SINKS: &[Pattern] = &[
    Pattern::on_any(sink::before_broadcast),
    Pattern::on_any(sink::before_transpose),
    Pattern::on(vector::Extract::KIND, sink::only_extracted_lanes),
];

pub static PADS_INTO_TRANSFERS: &[Pattern] = &[
    Pattern::on(vector::TransferRead::KIND, pads::read_of_pad),
    Pattern::on(tensor::ExtractSlice::KIND, pads::trimmed_write_to_pad),
    Pattern::on(tensor::InsertSlice::KIND, pads::insertion_of_pad),
];

pub(crate) static DECOMPOSE_PAD: &[Pattern] = &[Pattern::on(tensor::Pad::KIND, pads::decompose)];
