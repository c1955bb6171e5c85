//! Rewrites of structured ops: tiling, fusion, padding, packing and changes of algorithm.
//!
//! Each works from the indexing maps and the body, and checks before it changes anything. A
//! refusal points at the op, gives the reason and offers a fix. `Safety` says whether a rewrite
//! that would change results is refused too.

mod convolution;
mod copy_threads;
mod coverage;
mod expand;
mod fuse;
mod fuse_into;
mod iterators;
mod named;
mod order;
mod packing;
mod padding;
mod promote;
mod rebuild;
mod reduction;
mod split;
mod tile;
mod tileable;

pub use convolution::{
    ConvolutionDims, Matrices, Matrix, Sliding, decompose, decompose_winograd, img2col,
    transpose_filter, winograd_conv2d,
};
pub use copy_threads::map_copy_to_threads;
pub use coverage::Coverage;
pub use expand::{
    copy_to_memref, decompose_softmax, insert_slice_to_copy, into_destination_style,
    transpose_matmul,
};
pub use fuse::{Fused, check_consumer, check_slices, fuse_into_nest, tile_and_fuse};
pub use fuse_into::{FusedInto, fuse_into};
pub use iterators::{flatten_elementwise, generalize, interchange};
pub use named::specialize;
pub use order::{check_in_place, check_reordering};
pub use packing::{
    BlockPacking, LoweredPack, MatmulPacking, Transposed, block_pack_matmul, lower_pack,
    lower_unpack, pack, pack_matmul, transpose_packing,
};
pub use padding::{CopyBack, Padded, Padding, build_packing_nest, hoist_pad, pad, pad_loops};
pub use promote::{Promotion, promote};
pub use rebuild::{as_generic, loop_index, rewrite_indices, with_operands};
pub use rebuild::{expect_on_tensors, expect_structured, loop_extents};
pub use reduction::{
    Partial, SplitReduction, check_reduction_tiling, split_reduction, tile_reduction,
};
pub use split::{Known, continuous_tile_sizes, multitile_sizes, split};
pub use tile::{Loops, Tiled, Tiling, check_size_count, scalarize, tile};
pub use tileable::is_tileable;
