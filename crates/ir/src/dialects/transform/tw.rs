//! The `transform.tw` steps, which only Tilewright has. The automatic scheduler writes them.

use super::handles::*;
use crate::define::fields::*;
use crate::dialects::tw::DotKind;
use crate::{Diagnostic, Ir, Op};

ops! {
    /// Names the ops within the target `matmul0`, `matmul1`, `fill0` and so on. It refuses another
    /// program than the one that the script was made for.
    Label = "transform.tw.label" {
        operands { target: One(OP_HANDLE) }
        options { made_for: Str }
        traits [Step]
        with { format: "$target (`made_for` $made_for^)? attr-dict `:` type($target)" }
    }

    /// Lists the ops within the target that have these labels.
    Find = "transform.tw.find" {
        operands { target: One(OP_HANDLE) }
        attrs { labels: StrList }
        results { found: One(OP_HANDLE) }
        traits [Step]
        with { format: "$target $labels attr-dict `:` functional-type(operands, results)" }
    }

    /// Runs its body for each list of labels, with a handle to each of those ops. It refuses ops
    /// unlike those that the body was made for.
    Kernel = "transform.tw.kernel" {
        operands { target: One(OP_HANDLE) }
        attrs { labels: StrLists }
        options { made_for: Str }
        regions { body: One }
        traits [Step, EndsWith("transform.yield"), OneBlock]
        with {
            format: "$target $labels (`made_for` $made_for^)? `:` type($target) $body attr-dict",
            verify: one_label_per_argument,
        }
    }

    /// Rewrites the composite ops within the target, such as softmax and packing, as structured ops.
    Expand = "transform.tw.expand" {
        operands { target: One(OP_HANDLE) }
        traits [Step]
        with { format: "$target attr-dict `:` type($target)" }
    }

    /// Restates the ops within the target that no tiling could make fast, such as an argmax or a
    /// transposed convolution, as ops that it can.
    Regularize = "transform.tw.regularize" {
        operands { target: One(OP_HANDLE) }
        traits [Step]
        with { format: "$target attr-dict `:` type($target)" }
    }

    /// Folds the arithmetic on open sizes within the target, and checks each fact about them once.
    FoldSizes = "transform.tw.fold_sizes" {
        operands { target: One(OP_HANDLE) }
        traits [Step]
        with { format: "$target attr-dict `:` type($target)" }
    }

    /// Stores this input of a product in `bf16`, if it is a constant that loses nothing by that.
    StoreHalves = "transform.tw.store_halves" {
        operands { target: One(OP_HANDLE) }
        attrs { input: I64 }
        traits [Step]
        with { format: "$target $input attr-dict `:` type($target)" }
    }

    /// Moves the ops that widen these inputs of a product, such as by a scale, into the product.
    KeepNarrow = "transform.tw.keep_narrow" {
        operands { target: One(OP_HANDLE) }
        attrs { inputs: I64Array }
        traits [Step, Consumes(&["target"])]
        with { format: "$target $inputs attr-dict `:` type($target)" }
    }

    /// Lets the products of narrow elements within the target sum words of them, by `tw.dot`.
    DotProducts = "transform.tw.dot_products" {
        operands { target: One(OP_HANDLE) }
        attrs { kind: DotKind }
        traits [Step]
        with { format: "$target $kind attr-dict `:` type($target)" }
    }

    /// Rewrites the 3x3 convolutions within the target by Winograd's algorithm. Without a `tile`,
    /// it takes those that usually gain by it.
    Winograd = "transform.tw.winograd" {
        operands { target: One(OP_HANDLE) }
        options { tile: I64, max_ratio: I64 }
        traits [Step]
        with { format: "$target (`tile` $tile^)? (`max_ratio` $max_ratio^)? attr-dict `:` type($target)" }
    }

    /// Computes the masked attention within the target in blocks of `rows`, each without the last
    /// columns, which the mask shuts.
    SkipMasked = "transform.tw.skip_masked" {
        operands { target: One(OP_HANDLE) }
        attrs { rows: I64 }
        traits [Step]
        with { format: "$target `rows` $rows attr-dict `:` type($target)" }
    }

    /// Keeps the sums of 16-bit floats within the target in `f32`, and rounds each once.
    WidenSums = "transform.tw.widen_sums" {
        operands { target: One(OP_HANDLE) }
        traits [Step]
        with { format: "$target attr-dict `:` type($target)" }
    }

    /// Tells the next `transform.tw.arrange` how to split an op's loops, in which order its result
    /// is to lie in memory, and which inputs are to be packed.
    Layout = "transform.tw.layout" {
        operands { target: One(OP_HANDLE) }
        attrs { split: IntLists, order: I64Array }
        defaults { weights: I64Array = &[] }
        traits [Step]
        with {
            format: "$target `split` $split `order` $order (`weights` $weights^)? attr-dict `:` type($target)",
        }
    }

    /// Turns the copies within the target into views, and rebuilds each op in its layout. With
    /// `panel_bytes`, an op that was given none gets the usual one. `throughout` takes in open sizes,
    /// loops and branches.
    Arrange = "transform.tw.arrange" {
        operands { target: One(OP_HANDLE) }
        options { panel_bytes: I64 }
        flags { throughout }
        traits [Step]
        with { format: "$target (`panel_bytes` $panel_bytes^)? (`throughout` $throughout^)? attr-dict `:` type($target)" }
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

    /// Gives an op and its producers a version for the calls in which one open extent is at most a
    /// bound. The results are their copies in that version, and then those in the other.
    Specialize = "transform.tw.specialize" {
        operands { target: One(OP_HANDLE), producers: Many(OP_HANDLE) }
        attrs { dim: I64, member: I64, bound: I64 }
        results { copies: Many(OP_HANDLE) }
        traits [Step, Consumes(&["target"])]
        with {
            format: "$target (`,` $producers^)? `loop` $dim `of` $member `up_to` $bound attr-dict `:` \
                     functional-type(operands, results)",
            verify: two_results_per_op,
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

    /// Computes the factor of a product that an input is part of into a dense copy, along which loop
    /// `last` walks.
    Widen = "transform.tw.widen" {
        operands { target: One(OP_HANDLE) }
        attrs { operand: I64, last: I64 }
        results { reader: One(OP_HANDLE), copy: One(OP_HANDLE) }
        traits [Step, Consumes(&["target"])]
        with {
            format: "$target `[` $operand `]` `last` $last attr-dict `:` functional-type(operands, results)",
        }
    }

    /// Pads only what a tile reads of one of its inputs, in place of the whole tensor.
    FusePad = "transform.tw.fuse_pad" {
        operands { target: One(OP_HANDLE) }
        attrs { operand: I64 }
        traits [Step]
        with { format: "$target `[` $operand `]` attr-dict `:` type($target)" }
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

fn one_label_per_argument(ir: &Ir, op: Op) -> Result<(), Diagnostic> {
    let arguments = ir.arguments(ir.body(op));
    let problem = match Kernel(op).labels(ir).iter().find(|labels| labels.len() != arguments.len())
    {
        Some(labels) => {
            format!("lists {} labels for a body of {} arguments", labels.len(), arguments.len())
        }
        None if !arguments.iter().all(|&argument| (OP_HANDLE.accepts)(ir.ty(argument))) => {
            "has an argument that is no handle to ops".to_owned()
        }
        None => return Ok(()),
    };
    Err(Diagnostic::error(ir.loc(op), format!("`transform.tw.kernel` {problem}")))
}

fn two_results_per_op(ir: &Ir, op: Op) -> Result<(), Diagnostic> {
    let (handles, results) = (ir.operands(op).len(), ir.results(op).len());
    if results == 2 * handles {
        return Ok(());
    }
    let message = format!(
        "`transform.tw.specialize` has {results} results, but needs two for each of its {handles} handles"
    );
    Err(Diagnostic::error(ir.loc(op), message))
}
