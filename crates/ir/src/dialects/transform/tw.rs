//! The `transform.tw` steps, which only Tilewright has. The automatic scheduler writes them.

use super::handles::*;
use crate::define::fields::*;
use crate::{Diagnostic, Ir, Op};

ops! {
    /// Rewrites the composite ops within the target, such as softmax and packing, as structured ops.
    Expand = "transform.tw.expand" {
        operands { target: One(OP_HANDLE) }
        traits [Step]
        with { format: "$target attr-dict `:` type($target)" }
    }

    /// Rewrites the 3x3 convolutions within the target that gain by it by Winograd's algorithm.
    Winograd = "transform.tw.winograd" {
        operands { target: One(OP_HANDLE) }
        options { max_ratio: I64 }
        traits [Step]
        with { format: "$target (`max_ratio` $max_ratio^)? attr-dict `:` type($target)" }
    }

    /// Keeps the sums of 16-bit floats within the target in `f32`, and rounds each once.
    WidenSums = "transform.tw.widen_sums" {
        operands { target: One(OP_HANDLE) }
        traits [Step]
        with { format: "$target attr-dict `:` type($target)" }
    }

    /// Chooses how the tensors within the target lie in memory, and packs constant weights.
    Arrange = "transform.tw.arrange" {
        operands { target: One(OP_HANDLE) }
        attrs { panel_bytes: I64 }
        traits [Step]
        with { format: "$target `panel_bytes` $panel_bytes attr-dict `:` type($target)" }
    }

    /// Tiles an op, and computes the listed producers within its tiles, each slice once.
    Tile = "transform.tw.tile" {
        operands { target: One(OP_HANDLE), producers: Many(OP_HANDLE), sizes: Many(OP_HANDLE_OR_PARAM) }
        attrs { static_sizes: I64Array }
        defaults { interchange: I64Array = &[] }
        flags { forall }
        results { tile: One(OP_HANDLE), producer_tiles: Many(OP_HANDLE) }
        traits [Step, Consumes(&["target"])]
        with {
            format: "$target (`,` $producers^)? `sizes` custom<DynamicIndexList>($sizes, $static_sizes) \
                     (`interchange` $interchange^)? (`forall` $forall^)? attr-dict `:` \
                     functional-type(operands, results)",
            verify: one_result_per_op,
        }
    }

    /// Lets an op read a dense, optionally transposed copy of one of its inputs.
    Pack = "transform.tw.pack" {
        operands { target: One(OP_HANDLE) }
        attrs { operand: I64, order: I64Array }
        results { reader: One(OP_HANDLE), copy: One(OP_HANDLE) }
        traits [Step, Consumes(&["target"])]
        with {
            format: "$target `[` $operand `]` `order` $order attr-dict `:` functional-type(operands, results)",
        }
    }

    /// Vectorizes each op by the bounds of its extents, and warns about one that stays scalar.
    Vectorize = "transform.tw.vectorize" {
        operands { targets: Many(OP_HANDLE) }
        traits [Step, Consumes(&["targets"])]
        with { format: "$targets attr-dict `:` type($targets)" }
    }
}

fn one_result_per_op(ir: &Ir, op: Op) -> Result<(), Diagnostic> {
    let (tile, results) = (Tile(op), ir.results(op).len());
    let dynamic = tile.static_sizes(ir).iter().filter(|&&size| size == crate::DYNAMIC).count();
    let problem = match 1 + tile.producers(ir).len() {
        ops if ops != results => {
            format!("has {results} results, but needs one for each of its {ops} handles")
        }
        _ if dynamic != tile.sizes(ir).len() => {
            format!("has {dynamic} dynamic sizes, but {} operands for them", tile.sizes(ir).len())
        }
        _ => return Ok(()),
    };
    Err(Diagnostic::error(ir.loc(op), format!("`transform.tw.tile` {problem}")))
}
