//! The `transform.match.structured` tests.

use super::Failures;
use super::handles::*;
use super::verify_steps;
use crate::define::fields::*;

ops! {
    /// Succeeds if a structured op passes the tests inside.
    Structured = "transform.match.structured" {
        operands { current: One(OP_HANDLE) }
        options { failure_propagation_mode: Failures }
        results { outputs: Many(HANDLE_OR_PARAM) }
        regions { body_region: One }
        traits [Matcher, Step, EndsWith("transform.match.structured.yield"), OneBlock]
        with {
            format: "(`failures` `(` $failure_propagation_mode^ `)`)?$current `:` \
                     custom<SemiFunctionType>(type($current), \
                     type($outputs))attr-dict-with-keyword regions",
            verify: verify_steps::match_structured,
        }
    }

    /// Tests the form of the scalar body.
    StructuredBody = "transform.match.structured.body" {
        operands { operand_handle: One(OP_HANDLE) }
        options { reduction_position: I64, contraction: StrList }
        flags { passthrough, elementwise }
        traits [Matcher, Step, InParent(&["transform.match.structured"])]
        with {
            format: "$operand_handle attr-dict `:` type($operand_handle)",
            verify: verify_steps::match_body,
        }
    }

    /// The batch, m, n and k loops of a contraction.
    StructuredClassifyContractionDims = "transform.match.structured.classify_contraction_dims" {
        operands { operand_handle: One(OP_HANDLE) }
        results { batch: One(PARAM), m: One(PARAM), n: One(PARAM), k: One(PARAM) }
        traits [Matcher, Step, InParent(&["transform.match.structured"])]
        with { format: "$operand_handle attr-dict `:` functional-type(operands, results)" }
    }

    /// The roles of a convolution's loops.
    StructuredClassifyConvolutionDims = "transform.match.structured.classify_convolution_dims" {
        operands { operand_handle: One(OP_HANDLE) }
        results {
            batch: One(PARAM), output_image: One(PARAM), output_channel: One(PARAM),
            filter_loop: One(PARAM), input_channel: One(PARAM), depth: One(PARAM),
            strides: One(PARAM), dilations: One(PARAM),
        }
        traits [Matcher, Step, InParent(&["transform.match.structured"])]
        with { format: "$operand_handle attr-dict `:` functional-type(operands, results)" }
    }

    /// Tests loops and gives their extents.
    StructuredDim = "transform.match.structured.dim" {
        operands { operand_handle: One(OP_HANDLE) }
        attrs { raw_dim_list: I64Array }
        flags { is_inverted, is_all, parallel, reduction }
        results { result: Optional(PARAM) }
        traits [Matcher, Step, InParent(&["transform.match.structured"])]
        with {
            format: "$operand_handle `[`custom<TransformMatchDims>($raw_dim_list, $is_inverted, \
                     $is_all)`]` attr-dict `:` custom<SemiFunctionType>(type($operand_handle), \
                     type($result))",
            verify: verify_steps::positions,
        }
    }

    /// The width of a value's elements.
    StructuredElementalBitwidth = "transform.match.structured.elemental_bitwidth" {
        operands { operand_handle: One(VALUE_HANDLE) }
        results { result: One(PARAM) }
        traits [Matcher, Step]
        with { format: "$operand_handle attr-dict `:` functional-type(operands, results)" }
    }

    /// Tests and captures outputs.
    StructuredInit = "transform.match.structured.init" {
        operands { operand_handle: One(OP_HANDLE) }
        attrs { raw_position_list: I64Array }
        flags { is_inverted, is_all, permutation, projected_permutation }
        results { result: Optional(HANDLE_OR_MAP) }
        traits [Matcher, Step, InParent(&["transform.match.structured"])]
        with {
            format: "$operand_handle `[`custom<TransformMatchDims>($raw_position_list, \
                     $is_inverted, $is_all)`]` attr-dict `:` \
                     custom<SemiFunctionType>(type($operand_handle), type($result))",
            verify: verify_steps::positions,
        }
    }

    /// Tests and captures inputs.
    StructuredInput = "transform.match.structured.input" {
        operands { operand_handle: One(OP_HANDLE) }
        attrs { raw_position_list: I64Array }
        flags { is_inverted, is_all, permutation, projected_permutation }
        results { result: Optional(HANDLE_OR_MAP) }
        traits [Matcher, Step, InParent(&["transform.match.structured"])]
        with {
            format: "$operand_handle `[`custom<TransformMatchDims>($raw_position_list, \
                     $is_inverted, $is_all)`]` attr-dict `:` \
                     custom<SemiFunctionType>(type($operand_handle), type($result))",
            verify: verify_steps::positions,
        }
    }

    /// The number of outputs.
    StructuredNumInits = "transform.match.structured.num_inits" {
        operands { operand_handle: One(OP_HANDLE) }
        results { result: One(PARAM) }
        traits [Matcher, Step, InParent(&["transform.match.structured"])]
        with { format: "$operand_handle attr-dict `:` functional-type(operands, results)" }
    }

    /// The number of inputs.
    StructuredNumInputs = "transform.match.structured.num_inputs" {
        operands { operand_handle: One(OP_HANDLE) }
        results { result: One(PARAM) }
        traits [Matcher, Step, InParent(&["transform.match.structured"])]
        with { format: "$operand_handle attr-dict `:` functional-type(operands, results)" }
    }

    /// The number of loops.
    StructuredRank = "transform.match.structured.rank" {
        operands { operand_handle: One(OP_HANDLE) }
        results { rank: One(PARAM) }
        traits [Matcher, Step, InParent(&["transform.match.structured"])]
        with {
            format: "$operand_handle attr-dict `:` \
                     custom<StrictSemiFunctionType>(type($operand_handle), type($rank))",
        }
    }

    /// Captures a result or its users.
    StructuredResult = "transform.match.structured.result" {
        operands { operand_handle: One(OP_HANDLE) }
        attrs { position: I64 }
        flags { any, single }
        results { result: One(HANDLE) }
        traits [Matcher, Step, InParent(&["transform.match.structured"])]
        with {
            format: "$operand_handle `[` $position `]` (`any` $any^)? (`single` \
                     $single^)?attr-dict `:` functional-type(operands, results)",
            verify: verify_steps::match_result,
        }
    }

    /// Ends a `transform.match.structured`.
    StructuredYield = "transform.match.structured.yield" {
        operands { handles: Many(HANDLE_OR_PARAM) }
        traits [Terminator]
        with { format: "$handles attr-dict (`:` type($handles)^)?" }
    }
}
