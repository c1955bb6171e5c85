//! Rewrites of structured ops: tiling, fusion, padding, packing and changes of algorithm.
//!
//! Each works from the indexing maps and the body, and checks before it changes anything. A
//! refusal points at the op, gives the reason and offers a fix. [`Safety`] says whether a rewrite
//! that would change results is refused too.

mod composites;
mod convolution;
mod copy_threads;
mod coverage;
mod dependence;
mod expand;
mod fuse;
mod fuse_into;
mod group;
mod iterators;
mod named;
mod packing;
mod padding;
mod promote;
mod rebuild;
mod reduction;
mod reindex;
mod reuse;
mod safety;
mod split;
mod tile;
mod tileable;
mod undefined;
mod winograd_guard;
mod winograd_products;

pub use composites::expand_composites;
pub use convolution::{
    ConvolutionDims, Sliding, decompose, decompose_winograd, img2col, transpose_filter,
    winograd_conv2d,
};
pub use copy_threads::map_copy_to_threads;
pub(crate) use coverage::Coverage;
pub use dependence::{accumulating_loops, check_in_place, combiner, neutral_element, reaches_all};
pub use expand::{
    copy_to_memref, decompose_softmax, insert_slice_to_copy, into_destination_style,
    transpose_matmul,
};
pub use fuse::{Fused, tile_and_fuse};
pub use fuse_into::{FusedInto, fuse_into};
pub use group::tile_group;
pub use iterators::{flatten_elementwise, generalize, interchange};
pub use named::specialize;
pub use packing::{
    LoweredPack, MatmulPacking, lower_pack, lower_unpack, pack, pack_matmul, transpose_packing,
};
pub use padding::{
    CopyBack, Padded, Padding, build_packing_nest, hoist_pad, pad, pad_loops, padding_value,
};
pub use promote::{Promotion, promote};
pub(crate) use rebuild::{as_generic, loop_index, rewrite_indices, with_operands};
pub use rebuild::{expect_structured, loop_extents};
pub use reduction::{Partial, SplitReduction, split_reduction, tile_reduction};
pub use reindex::{pack_input, resolve_windows};
pub use reuse::reuse_destinations;
pub use safety::{MAX_SIZE, Refusable, Safety, check_sizes, refuse};
pub use split::{Known, continuous_tile_sizes, multitile_sizes, split};
pub use tile::{Loops, Tiled, Tiling, check_size_count, scalarize, tile};
pub use tileable::is_tileable;
pub use undefined::{start_from_zeros, undefined_starts};
pub use winograd_products::WinogradPlan;
