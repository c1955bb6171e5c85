//! The part of the `gpu` dialect that schedules build: a launch, and what its threads can do.

mod launch;
mod mapping;

pub(crate) use launch::SHARED_COUNT;
pub use launch::{
    MAX_SHARED_BYTES, MAX_THREADS, RESIDENT_BLOCKS, WARP_SIZE, check_launch, space_of, with_space,
};
pub use mapping::*;

use crate::define::fields::*;

enums! {
    /// An axis of a grid or of a block.
    Dimension: Bare("gpu", "dim") { X "x" = 0, Y "y" = 1, Z "z" = 2 }

    /// Which threads a barrier of MLIR after 22 waits for.
    BarrierScope: Named("gpu.barrier_scope") { Subgroup "subgroup" = 0, Workgroup "workgroup" = 1, Cluster "cluster" = 2 }

    /// How a lane finds the lane that it takes a value from.
    ShuffleMode: Bare("gpu", "shuffle_mode") { Xor "xor" = 0, Up "up" = 2, Down "down" = 1, Idx "idx" = 3 }
}

ops! {
    /// Waits until all threads of the block have come here, and shows them each other's writes.
    Barrier = "gpu.barrier" {
        with { format: "attr-dict" }
    }

    /// The number of threads of a block along one axis.
    BlockDim = "gpu.block_dim" {
        attrs { dimension: Dimension }
        options { upper_bound: IndexAttr }
        results { result: One(INDEX) }
        traits [Pure]
        with { format: AXIS_FORMAT }
    }

    /// The position of this block in the grid.
    BlockId = "gpu.block_id" {
        attrs { dimension: Dimension }
        options { upper_bound: IndexAttr }
        results { result: One(INDEX) }
        traits [Pure]
        with { format: AXIS_FORMAT }
    }

    /// The number of blocks along one axis.
    GridDim = "gpu.grid_dim" {
        attrs { dimension: Dimension }
        options { upper_bound: IndexAttr }
        results { result: One(INDEX) }
        traits [Pure]
        with { format: AXIS_FORMAT }
    }

    /// The position of this thread in its warp.
    LaneId = "gpu.lane_id" {
        options { upper_bound: IndexAttr }
        results { result: One(INDEX) }
        traits [Pure]
        with { format: "(`upper_bound` $upper_bound^)? attr-dict" }
    }

    /// Runs its region in each thread of each block of a grid. Launches run in order, `async` or not.
    Launch = "gpu.launch" {
        operands {
            async_dependencies as "asyncDependencies": Many(ANY),
            grid_x as "gridSizeX": One(INDEX), grid_y as "gridSizeY": One(INDEX),
            grid_z as "gridSizeZ": One(INDEX), block_x as "blockSizeX": One(INDEX),
            block_y as "blockSizeY": One(INDEX), block_z as "blockSizeZ": One(INDEX),
            cluster_x as "clusterSizeX": Optional(INDEX), cluster_y as "clusterSizeY": Optional(INDEX),
            cluster_z as "clusterSizeZ": Optional(INDEX),
            dynamic_shared_bytes as "dynamicSharedMemorySize": Optional(INTEGER),
        }
        options { module: Symbol, function: Symbol }
        results { async_token as "asyncToken": Optional(ANY) }
        regions { body: One }
        traits [RecursiveEffects, AffineScope, AllocationScope]
        with { custom: &launch::SYNTAX, verify: launch::verify }
    }

    /// Takes a value from another lane of the warp, and says whether that lane is within the width.
    // Upstream calls it pure, but it must run in all lanes together, so nothing may move it.
    Shuffle = "gpu.shuffle" {
        operands { value: One(ANY), offset: One(INTEGER), width: One(INTEGER) }
        attrs { mode: ShuffleMode }
        results { result as "shuffleResult": One(ANY), valid: One(BOOL) }
        traits [SameType(&["value", "shuffleResult"])]
        with { custom: &launch::SHUFFLE_SYNTAX, verify: launch::verify_shuffle }
    }

    /// Ends a thread.
    Terminator = "gpu.terminator" {
        traits [Pure, Terminator, InParent(&["gpu.launch"])]
        with { format: "attr-dict" }
    }

    /// The position of this thread in its block.
    ThreadId = "gpu.thread_id" {
        attrs { dimension: Dimension }
        options { upper_bound: IndexAttr }
        results { result: One(INDEX) }
        traits [Pure]
        with { format: AXIS_FORMAT }
    }
}

const AXIS_FORMAT: &str = "$dimension (`upper_bound` $upper_bound^)? attr-dict";
