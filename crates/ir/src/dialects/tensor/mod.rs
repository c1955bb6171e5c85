//! The `tensor` dialect: shapes, slices and elements of arrays that are values.

mod verify;

use crate::define::fields::*;
use crate::verify::checks;

ops! {
    /// Reads the elements as another type of equal width.
    Bitcast = "tensor.bitcast" {
        operands { source: One(ANY_TENSOR) }
        results { dest: One(ANY_TENSOR) }
        traits [Pure]
        with {
            format: "$source attr-dict `:` type($source) `to` type($dest)",
            verify: verify::bitcast,
        }
    }

    /// Adds or forgets static shape information.
    Cast = "tensor.cast" {
        operands { source: One(ANY_TENSOR) }
        results { dest: One(ANY_TENSOR) }
        traits [Pure, SameElement(&["source", "dest"])]
        with {
            format: "$source attr-dict `:` type($source) `to` type($dest)",
            result_name: "cast",
            verify: verify::cast,
        }
    }

    /// Merges groups of adjacent dimensions.
    CollapseShape = "tensor.collapse_shape" {
        operands { src: One(ANY_TENSOR) }
        attrs { reassociation: Reassociation }
        results { result: One(ANY_TENSOR) }
        traits [Pure, SameElement(&["src", "result"])]
        with {
            format: "$src $reassociation attr-dict `:` type($src) `into` type($result)",
            result_name: "collapsed",
            verify: |ir, op| checks::reshape(ir, op).map(drop),
        }
    }

    /// Joins tensors along a dimension.
    Concat = "tensor.concat" {
        operands { inputs: Many(TENSOR) }
        attrs { dim: I64 }
        results { result: One(TENSOR) }
        traits [Pure, SameElement(&["inputs", "result"])]
        with {
            format: "`dim` `(` $dim `)` $inputs attr-dict `:` functional-type(operands, results)",
            result_name: "concat",
            verify: verify::concat,
        }
    }

    /// The size of a dimension.
    Dim = "tensor.dim" {
        operands { source: One(ANY_TENSOR), index: One(INDEX) }
        results { result: One(INDEX) }
        traits [Pure, MayTrap]
        with {
            format: "attr-dict $source `,` $index `:` type($source)",
            result_name: "dim",
            verify: checks::has_dimensions,
        }
    }

    /// A tensor with a shape and unspecified contents.
    Empty = "tensor.empty" {
        operands { dynamic_sizes as "dynamicSizes": Many(INDEX) }
        results { result: One(TENSOR) }
        traits [Pure]
        with {
            format: "`(`$dynamicSizes`)` attr-dict `:` type($result)",
            verify: |ir, op| checks::dynamic_sizes(ir, op, 0),
        }
    }

    /// Splits dimensions into groups.
    ExpandShape = "tensor.expand_shape" {
        operands { src: One(ANY_TENSOR), output_shape: Many(INDEX) }
        attrs { reassociation: Reassociation, static_output_shape: I64Array }
        results { result: One(ANY_TENSOR) }
        traits [Pure, SameElement(&["src", "result"])]
        with {
            format: "$src $reassociation `output_shape` custom<DynamicIndexList>($output_shape, \
                     $static_output_shape) attr-dict `:` type($src) `into` type($result)",
            result_name: "expanded",
            verify: |ir, op| checks::reshape(ir, op).map(drop),
        }
    }

    /// Reads an element.
    Extract = "tensor.extract" {
        operands { tensor: One(TENSOR), indices: Many(INDEX) }
        results { result: One(ANY) }
        traits [Pure, MayTrap, ElementOf("result", "tensor"), Indexes("indices", "tensor")]
        with {
            format: "$tensor `[` $indices `]` attr-dict `:` type($tensor)",
            result_name: "extracted",
        }
    }

    /// Takes a strided window, possibly dropping unit dimensions.
    ExtractSlice = "tensor.extract_slice" {
        operands {
            source: One(TENSOR), offsets: Many(INDEX), sizes: Many(INDEX), strides: Many(INDEX),
        }
        attrs { static_offsets: I64Array, static_sizes: I64Array, static_strides: I64Array }
        results { result: One(TENSOR) }
        traits [Pure, SameElement(&["source", "result"])]
        with {
            format: "$source `` custom<DynamicIndexList>($offsets, $static_offsets) \
                     custom<DynamicIndexList>($sizes, $static_sizes) \
                     custom<DynamicIndexList>($strides, $static_strides) attr-dict `:` \
                     type($source) `to` type($result)",
            result_name: "extracted_slice",
            verify: checks::slice,
        }
    }

    /// Builds a tensor from scalars in row-major order.
    FromElements = "tensor.from_elements" {
        operands { elements: Many(ANY) }
        results { result: One(STATIC_TENSOR) }
        traits [Pure, ElementOf("elements", "result")]
        with {
            format: "$elements attr-dict `:` type($result)",
            result_name: "from_elements",
            verify: verify::from_elements,
        }
    }

    /// Collects slices at the coordinates in an index tensor.
    Gather = "tensor.gather" {
        operands { source: One(TENSOR), indices: One(INDEX_TENSOR) }
        attrs { gather_dims: I64Array }
        flags { unique }
        results { result: One(TENSOR) }
        traits [Pure, MayTrap]
        with {
            format: "$source `[` $indices `]` `gather_dims` `(` $gather_dims `)` (`unique` \
                     $unique^)? attr-dict `:` functional-type(operands, results)",
            result_name: "gather",
            verify: verify::gather,
        }
    }

    /// Computes each element from its indices.
    Generate = "tensor.generate" {
        operands { dynamic_extents as "dynamicExtents": Many(INDEX) }
        results { result: One(TENSOR) }
        regions { body: One }
        traits [RecursiveEffects, EndsWith("tensor.yield"), OneBlock]
        with {
            format: "$dynamicExtents $body attr-dict `:` type($result)",
            result_name: "generated",
            verify: verify::generate,
        }
    }

    /// A copy with one element replaced.
    Insert = "tensor.insert" {
        operands { scalar: One(ANY), dest: One(TENSOR), indices: Many(INDEX) }
        results { result: One(TENSOR) }
        traits [
            Pure, ElementOf("scalar", "dest"), SameType(&["dest", "result"]),
            Indexes("indices", "dest"),
        ]
        with {
            format: "$scalar `into` $dest `[` $indices `]` attr-dict `:` type($dest)",
            result_name: "inserted",
        }
    }

    /// A copy with a strided window replaced.
    InsertSlice = "tensor.insert_slice" {
        operands {
            source: One(TENSOR), dest: One(TENSOR), offsets: Many(INDEX), sizes: Many(INDEX),
            strides: Many(INDEX),
        }
        attrs { static_offsets: I64Array, static_sizes: I64Array, static_strides: I64Array }
        results { result: One(TENSOR) }
        traits [Pure, SameType(&["dest", "result"]), SameElement(&["source", "dest"])]
        with {
            format: "$source `into` $dest `` custom<DynamicIndexList>($offsets, $static_offsets) \
                     custom<DynamicIndexList>($sizes, $static_sizes) \
                     custom<DynamicIndexList>($strides, $static_strides) attr-dict `:` \
                     type($source) `into` type($dest)",
            result_name: "inserted_slice",
            verify: checks::slice,
        }
    }

    /// Adds elements before and after each dimension.
    Pad = "tensor.pad" {
        operands { source: One(TENSOR), low: Many(INDEX), high: Many(INDEX) }
        attrs { static_low: I64Array, static_high: I64Array }
        flags { nofold }
        results { result: One(TENSOR) }
        regions { region: One }
        traits [Pure, EndsWith("tensor.yield"), OneBlock, SameElement(&["source", "result"])]
        with {
            format: "$source (`nofold` $nofold^)? `low` `` custom<DynamicIndexList>($low, \
                     $static_low) `high` `` custom<DynamicIndexList>($high, $static_high) $region \
                     attr-dict `:` type($source) `to` type($result)",
            result_name: "padded",
            verify: verify::pad,
        }
    }

    /// Writes one iteration's window of an `scf.forall` result.
    ParallelInsertSlice = "tensor.parallel_insert_slice" {
        operands {
            source: One(TENSOR), dest: One(TENSOR), offsets: Many(INDEX), sizes: Many(INDEX),
            strides: Many(INDEX),
        }
        attrs { static_offsets: I64Array, static_sizes: I64Array, static_strides: I64Array }
        traits [SameElement(&["source", "dest"]), InParent(&["scf.forall.in_parallel"])]
        with {
            format: "$source `into` $dest `` custom<DynamicIndexList>($offsets, $static_offsets) \
                     custom<DynamicIndexList>($sizes, $static_sizes) \
                     custom<DynamicIndexList>($strides, $static_strides) attr-dict `:` \
                     type($source) `into` type($dest)",
            verify: checks::slice,
        }
    }

    /// The number of dimensions.
    Rank = "tensor.rank" {
        operands { tensor: One(ANY_TENSOR) }
        results { result: One(INDEX) }
        traits [Pure]
        with { format: "$tensor attr-dict `:` type($tensor)", result_name: "rank" }
    }

    /// The same elements under a shape given as a tensor.
    Reshape = "tensor.reshape" {
        operands { source: One(ANY_TENSOR), shape: One(INDEX_TENSOR) }
        results { result: One(ANY_TENSOR) }
        traits [Pure, SameElement(&["source", "result"])]
        with {
            format: "$source `(` $shape `)` attr-dict `:` functional-type(operands, results)",
            result_name: "reshape",
            verify: checks::reshape_by_operand,
        }
    }

    /// Replaces slices at the coordinates in an index tensor.
    Scatter = "tensor.scatter" {
        operands { source: One(TENSOR), dest: One(TENSOR), indices: One(INDEX_TENSOR) }
        attrs { scatter_dims: I64Array }
        flags { unique }
        results { result: One(TENSOR) }
        traits [Pure]
        with {
            format: "$source `into` $dest `[` $indices `]` `scatter_dims` `(` $scatter_dims `)` \
                     (`unique` $unique^)? attr-dict `:` functional-type(operands, results)",
            result_name: "scatter",
            verify: verify::scatter,
        }
    }

    /// A tensor with one value everywhere.
    Splat = "tensor.splat" {
        operands { input: One(ANY), dynamic_sizes as "dynamicSizes": Many(INDEX) }
        results { aggregate: One(TENSOR) }
        traits [Pure, ElementOf("input", "aggregate")]
        with {
            format: "$input (`[` $dynamicSizes^ `]`)? attr-dict `:` type($aggregate)",
            result_name: "splat",
            verify: verify::splat,
        }
    }

    /// Gives the element of a `tensor.generate` or `tensor.pad`.
    Yield = "tensor.yield" {
        operands { value: One(ANY) }
        traits [Pure, Terminator, InParent(&["tensor.generate", "tensor.pad"])]
        with { format: "$value attr-dict `:` type($value)" }
    }
}
