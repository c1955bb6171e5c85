//! The `transform.tw.gpu` steps, which only Tilewright has. Each makes one `gpu.launch` of an op,
//! and computes the listed producers where they are needed. The automatic scheduler writes them.

use super::handles::*;
use crate::define::fields::*;

ops! {
    /// Gives each thread a small tile of an op's result.
    Elements = "transform.tw.gpu.elements" {
        operands { target: One(OP_HANDLE), producers: Many(OP_HANDLE) }
        attrs { tile: I64Array, threads: I64 }
        defaults { neighbours: I64Array = &[] }
        results { launch: One(OP_HANDLE) }
        traits [Step, Consumes(&["target"])]
        with {
            format: "$target (`,` $producers^)? `tile` $tile (`neighbours` $neighbours^)? `threads` $threads \
                     attr-dict `:` functional-type(operands, results)",
        }
    }

    /// Computes a contraction or convolution from tiles in shared memory, with sums in registers.
    Product = "transform.tw.gpu.product" {
        operands { target: One(OP_HANDLE), producers: Many(OP_HANDLE) }
        attrs { block_tile: I64Array, thread_tile: I64Array }
        results { launch: One(OP_HANDLE) }
        traits [Step, Consumes(&["target"])]
        with {
            format: "$target (`,` $producers^)? `block_tile` $block_tile `thread_tile` $thread_tile \
                     attr-dict `:` functional-type(operands, results)",
        }
    }

    /// Gives each row a team of threads, which share its sums through shuffles.
    Rows = "transform.tw.gpu.rows" {
        operands { target: One(OP_HANDLE), producers: Many(OP_HANDLE) }
        attrs { row_loops: I64Array, team: I64, threads: I64 }
        results { launch: One(OP_HANDLE) }
        traits [Step, Consumes(&["target"])]
        with {
            format: "$target (`,` $producers^)? `row_loops` $row_loops `team` $team `threads` $threads \
                     attr-dict `:` functional-type(operands, results)",
        }
    }
}
