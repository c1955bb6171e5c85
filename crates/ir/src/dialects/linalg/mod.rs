//! The `linalg` dialect: loop nests over whole arrays, and the ops that rearrange their data.
//!
//! The ops here have syntax or attributes of their own. Those that differ only in maps, iterators
//! and body are the `rows`.

mod body;
mod enums;
mod named;
pub(super) mod rows;
pub(crate) mod syntax;
mod verify;
mod verify_relayout;

use crate::define::fields::*;
pub use body::{Body, ScalarBuilder, build_body, build_named};
pub use enums::*;
pub use rows::*;

ops! {
    /// Adds a batch of matrix products to the output.
    BatchMatmul = "linalg.batch_matmul" {
        operands { inputs: Many(ANY), outputs: Many(SHAPED) }
        defaults {
            indexing_maps: Stored<MapList> = &named::BATCH_MATMUL.maps_with(&[], &[]),
            cast: TypeFn = TypeFn::CastSigned,
        }
        results { result_tensors: Many(TENSOR) }
        regions { region: One }
        traits [PureOnTensors, EndsWith("linalg.yield"), OneBlock]
        with { structured: &named::BATCH_MATMUL, custom: &syntax::NAMED, verify: verify::matmul }
    }

    /// Adds the sum of a batch of matrix products to the output.
    BatchReduceMatmul = "linalg.batch_reduce_matmul" {
        operands { inputs: Many(ANY), outputs: Many(SHAPED) }
        defaults {
            indexing_maps: Stored<MapList> = &named::BATCH_REDUCE_MATMUL.maps_with(&[], &[]),
            cast: TypeFn = TypeFn::CastSigned,
        }
        results { result_tensors: Many(TENSOR) }
        regions { region: One }
        traits [PureOnTensors, EndsWith("linalg.yield"), OneBlock]
        with {
            structured: &named::BATCH_REDUCE_MATMUL,
            custom: &syntax::NAMED,
            verify: verify::matmul,
        }
    }

    /// Repeats the input along added dimensions.
    Broadcast = "linalg.broadcast" {
        operands { input: One(TENSOR_OR_MEMREF), init: One(TENSOR_OR_MEMREF) }
        attrs { dimensions: I64Array }
        results { result: Many(ANY_TENSOR) }
        regions { region: One }
        traits [PureOnTensors, EndsWith("linalg.yield"), OneBlock]
        with {
            result_name: "broadcasted",
            structured: &named::BROADCAST,
            custom: &syntax::REARRANGE,
            verify: verify::broadcast,
        }
    }

    /// Multiplies two operands and sums over the loops that the output lacks.
    Contract = "linalg.contract" {
        operands { inputs: Many(ANY), outputs: Many(SHAPED) }
        attrs { indexing_maps: MapList }
        defaults { cast: TypeFn = TypeFn::CastSigned }
        results { result_tensors: Many(SHAPED) }
        regions { combiner: One }
        traits [PureOnTensors, EndsWith("linalg.yield"), OneBlock]
        with { structured: &named::CONTRACT, custom: &syntax::NAMED, verify: verify::contract }
    }

    /// Copies elements, converting their type.
    Copy = "linalg.copy" {
        operands { inputs: Many(ANY), outputs: Many(SHAPED) }
        defaults { cast: TypeFn = TypeFn::CastSigned }
        results { result_tensors: Many(TENSOR) }
        regions { region: One }
        traits [PureOnTensors, EndsWith("linalg.yield"), OneBlock]
        with { structured: &named::COPY, custom: &syntax::NAMED, verify: verify::structured }
    }

    /// Applies the function `kind`, with optional broadcasting and transposing maps.
    Elementwise = "linalg.elementwise" {
        operands { inputs: Many(ANY), outputs: Many(SHAPED) }
        attrs { kind: ElementwiseKind, indexing_maps: MapList }
        results { result_tensors: Many(TENSOR) }
        regions { region: One }
        traits [PureOnTensors, EndsWith("linalg.yield"), OneBlock]
        with { structured: &named::ELEMENTWISE, custom: &syntax::NAMED, verify: verify::structured }
    }

    /// Sets every element to one value.
    Fill = "linalg.fill" {
        operands { inputs: Many(ANY), outputs: Many(SHAPED) }
        results { result_tensors: Many(TENSOR) }
        regions { region: One }
        traits [PureOnTensors, EndsWith("linalg.yield"), OneBlock]
        with { structured: &named::FILL, custom: &syntax::NAMED, verify: verify::fill }
    }

    /// A loop nest given by indexing maps, iterator types and a scalar body.
    Generic = "linalg.generic" {
        operands { inputs: Many(ANY), outputs: Many(SHAPED) }
        attrs { indexing_maps: MapList, iterator_types: Iterators }
        options { doc: Str, library_call: Str }
        results { result_tensors: Many(TENSOR) }
        regions { region: One }
        traits [PureOnTensors, EndsWith("linalg.yield"), OneBlock]
        with {
            structured: &named::GENERIC,
            custom: &syntax::GENERIC,
            init_argument_name: "out",
            verify: verify::structured,
        }
    }

    /// The current position in one loop of the enclosing structured op.
    Index = "linalg.index" {
        attrs { dim: NonNegative }
        results { result: One(INDEX) }
        traits [Pure]
        with { format: "$dim attr-dict `:` type($result)", verify: verify::index }
    }

    /// Applies a scalar body to operands of one shape.
    Map = "linalg.map" {
        operands { inputs: Many(TENSOR_OR_MEMREF), init: One(TENSOR_OR_MEMREF) }
        results { result: Many(ANY_TENSOR) }
        regions { mapper: One }
        traits [PureOnTensors, EndsWith("linalg.yield"), OneBlock]
        with {
            result_name: "mapped",
            structured: &named::MAP,
            custom: &syntax::WITH_BODY,
            init_argument_name: "init",
            verify: verify::map,
        }
    }

    /// Adds a matrix product to the output.
    Matmul = "linalg.matmul" {
        operands { inputs: Many(ANY), outputs: Many(SHAPED) }
        defaults {
            indexing_maps: Stored<MapList> = &named::MATMUL.maps_with(&[], &[]),
            cast: TypeFn = TypeFn::CastSigned,
        }
        results { result_tensors: Many(TENSOR) }
        regions { region: One }
        traits [PureOnTensors, EndsWith("linalg.yield"), OneBlock]
        with { structured: &named::MATMUL, custom: &syntax::NAMED, verify: verify::matmul }
    }

    /// Cuts dimensions into tiles that become the innermost dimensions.
    Pack = "linalg.pack" {
        operands {
            source: One(TENSOR), dest: One(TENSOR), padding_value: Optional(ANY),
            inner_tiles: Many(INDEX),
        }
        attrs { inner_dims_pos: I64Array, static_inner_tiles: I64Array }
        defaults { outer_dims_perm: I64Array = &[] }
        results { result: One(TENSOR) }
        traits [Pure, MayTrap, SameType(&["dest", "result"]), SameElement(&["source", "dest"])]
        with {
            format: "$source (`padding_value` `(` $padding_value^ `:` type($padding_value) `)`)? \
                     (`outer_dims_perm` `=` $outer_dims_perm^)? `inner_dims_pos` `=` \
                     $inner_dims_pos `inner_tiles` `=` custom<DynamicIndexList>($inner_tiles, \
                     $static_inner_tiles) `into` $dest attr-dict `:` type($source) `->` \
                     type($dest)",
            result_name: "pack",
            verify: verify_relayout::pack,
        }
    }

    /// Combines elements along some dimensions.
    Reduce = "linalg.reduce" {
        operands { inputs: Many(TENSOR_OR_MEMREF), inits: Many(TENSOR_OR_MEMREF) }
        attrs { dimensions: I64Array }
        results { results: Many(ANY_TENSOR) }
        regions { combiner: One }
        traits [PureOnTensors, EndsWith("linalg.yield"), OneBlock, EqualGroups]
        with {
            result_name: "reduced",
            structured: &named::REDUCE,
            custom: &syntax::WITH_BODY,
            init_argument_name: "init",
            verify: verify::reduce,
        }
    }

    /// Normalized exponentials along a dimension.
    Softmax = "linalg.softmax" {
        operands { input: One(SHAPED), output: One(SHAPED) }
        attrs { dimension: I64 }
        results { result: Many(TENSOR) }
        traits [PureOnTensors, SameElement(&["input", "output"])]
        with {
            format: "attr-dict `dimension` `(` $dimension `)` `ins` `(` $input `:` type($input) \
                     `)` `outs` `(` $output `:` type($output) `)` (`->` type($result)^)?",
            verify: verify_relayout::softmax,
        }
    }

    /// Permutes the dimensions.
    Transpose = "linalg.transpose" {
        operands { input: One(TENSOR_OR_MEMREF), init: One(TENSOR_OR_MEMREF) }
        attrs { permutation: I64Array }
        results { result: Many(ANY_TENSOR) }
        regions { region: One }
        traits [PureOnTensors, EndsWith("linalg.yield"), OneBlock]
        with {
            result_name: "transposed",
            structured: &named::TRANSPOSE,
            custom: &syntax::REARRANGE,
            verify: verify::transpose,
        }
    }

    /// Undoes a `linalg.pack`.
    Unpack = "linalg.unpack" {
        operands { source: One(TENSOR), dest: One(TENSOR), inner_tiles: Many(INDEX) }
        attrs { inner_dims_pos: I64Array, static_inner_tiles: I64Array }
        defaults { outer_dims_perm: I64Array = &[] }
        results { result: One(TENSOR) }
        traits [Pure, MayTrap, SameType(&["dest", "result"]), SameElement(&["source", "dest"])]
        with {
            format: "$source (`outer_dims_perm` `=` $outer_dims_perm^)? `inner_dims_pos` `=` \
                     $inner_dims_pos `inner_tiles` `=` custom<DynamicIndexList>($inner_tiles, \
                     $static_inner_tiles) `into` $dest attr-dict `:` type($source) `->` \
                     type($dest)",
            result_name: "unpack",
            verify: verify_relayout::pack,
        }
    }

    /// Takes a convolution's filter to the Winograd domain.
    WinogradFilterTransform = "linalg.winograd_filter_transform" {
        operands { filter: One(TENSOR), output: One(TENSOR) }
        attrs { fmr: WinogradFmr }
        results { result: One(TENSOR) }
        traits [SameElement(&["filter", "output"]), Pure]
        with {
            format: "attr-dict `fmr` `(` $fmr `)` `ins` `(` $filter `:` type($filter) `)` `outs` \
                     `(` $output `:` type($output) `)` `->` type($result)",
            verify: verify_relayout::winograd_filter_transform,
        }
    }

    /// Takes the tiles of a convolution's input to the Winograd domain.
    WinogradInputTransform = "linalg.winograd_input_transform" {
        operands { input: One(TENSOR), output: One(TENSOR) }
        attrs { fmr: WinogradFmr }
        results { result: One(TENSOR) }
        traits [SameElement(&["input", "output"]), Pure]
        with {
            format: "attr-dict `fmr` `(` $fmr `)` `ins` `(` $input `:` type($input) `)` `outs` \
                     `(` $output `:` type($output) `)` `->` type($result)",
            verify: verify_relayout::winograd_input_transform,
        }
    }

    /// Brings tiles back from the Winograd domain.
    WinogradOutputTransform = "linalg.winograd_output_transform" {
        operands { value: One(TENSOR), output: One(TENSOR) }
        attrs { fmr: WinogradFmr }
        results { result: One(TENSOR) }
        traits [SameElement(&["value", "output"]), Pure]
        with {
            format: "attr-dict `fmr` `(` $fmr `)` `ins` `(` $value `:` type($value) `)` `outs` \
                     `(` $output `:` type($output) `)` `->` type($result)",
            verify: verify_relayout::winograd_output_transform,
        }
    }

    /// Gives the new elements of a structured op's outputs.
    Yield = "linalg.yield" {
        operands { values: Many(ANY) }
        traits [Pure, Terminator]
        with { format: "($values^)? attr-dict (`:` type($values)^)?", verify: verify::yielded }
    }
}
