//! The `transform` dialect: the syntax of schedules. What the steps do is in the `schedule` crate.
//!
//! This module has the core ops, and one module each holds the ops of an extension.

#[macro_use]
mod handles;

pub mod bufferization;
pub mod conversion;
pub mod func;
pub mod gpu;
pub mod loops;
pub mod matching;
pub mod memref;
pub mod patterns;
pub mod structured;
pub(crate) mod syntax;
pub mod targets;
pub mod tensor;
pub mod tw;
mod verify;
mod verify_steps;

use crate::define::fields::*;
use crate::{Attr, AttrKind};
pub use handles::*;
pub(crate) use verify::dialect_attribute;

enums! {
    /// What a sequence does when a step fails silenceably.
    Failures: Integer(32) {
        Propagate "propagate" = 1,
        Suppress "suppress" = 2,
    }

    /// A comparison of signed integer parameters.
    Comparison: Integer(32) {
        Eq "eq" = 0,
        Ne "ne" = 1,
        Lt "lt" = 2,
        Le "le" = 3,
        Gt "gt" = 4,
        Ge "ge" = 5,
    }

}

/// The position among the dynamic options that a value of `transform.apply_registered_pass` stands for.
pub fn param_operand(option: Attr) -> Option<usize> {
    let AttrKind::Dialect { name: "transform.param_operand", parameters } = option.kind() else {
        return None;
    };
    Some(parameters.first()?.as_int().and_then(|at| at.try_into().ok()).unwrap_or(usize::MAX))
}

ops! {
    /// Tries regions in turn, undoing each one that fails.
    Alternatives = "transform.alternatives" {
        operands { scope: Optional(OP_HANDLE) }
        results { results: Many(OP_HANDLE) }
        regions { alternatives: Many }
        traits [
            IsolatedFromAbove, MayBeTopLevel, Step, Consumes(&["scope"]),
            EndsWith("transform.yield"), OneBlock,
        ]
        with {
            format: "($scope^ `:` type($scope))? (`->` type($results)^)? attr-dict-with-keyword \
                     regions",
            verify: verify::alternatives,
        }
    }

    /// Sets an attribute on the payload ops.
    Annotate = "transform.annotate" {
        operands { target: One(OP_HANDLE), param: Optional(PARAM) }
        attrs { name: Str }
        traits [Step]
        with {
            format: "$target $name attr-dict (`=` $param^)?`:` type($target) (`,` type($param)^)?",
        }
    }

    /// Converts between dialects.
    ApplyConversionPatterns = "transform.apply_conversion_patterns" {
        operands { target: One(OP_HANDLE) }
        options {
            legal_ops: StrList, illegal_ops: StrList, legal_dialects: StrList,
            illegal_dialects: StrList,
        }
        flags { partial_conversion, preserve_handles }
        regions { patterns: One, default_type_converter_region: Many }
        traits [NoTerminator, GraphRegions, Step, AtMostOneBlock]
        with {
            format: "`to` $target $patterns (`with` `type_converter` \
                     $default_type_converter_region^)? attr-dict `:` type($target)",
            verify: verify_steps::apply_conversion_patterns,
        }
    }

    /// Merges equal ops.
    ApplyCse = "transform.apply_cse" {
        operands { target: One(OP_HANDLE) }
        traits [Step]
        with { format: "`to` $target attr-dict `:` type($target)" }
    }

    /// Erases unused ops.
    ApplyDce = "transform.apply_dce" {
        operands { target: One(OP_HANDLE) }
        traits [Step]
        with { format: "`to` $target attr-dict `:` type($target)" }
    }

    /// Moves invariant ops out of a loop.
    ApplyLicm = "transform.apply_licm" {
        operands { target: One(OP_HANDLE) }
        traits [Step]
        with { format: "`to` $target attr-dict `:` type($target)" }
    }

    /// Applies the listed pattern sets until nothing changes.
    ApplyPatterns = "transform.apply_patterns" {
        operands { target: One(OP_HANDLE) }
        defaults { max_iterations: Stored<I64> = -1, max_num_rewrites: Stored<I64> = -1 }
        flags { apply_cse }
        regions { patterns: One }
        traits [NoTerminator, GraphRegions, Step, AtMostOneBlock]
        with {
            format: "`to` $target $patterns attr-dict `:` type($target)",
            verify: verify_steps::apply_patterns,
        }
    }

    /// Runs a pass of `opt`.
    ApplyRegisteredPass = "transform.apply_registered_pass" {
        operands { target: One(OP_HANDLE), dynamic_options: Many(PARAM) }
        attrs { pass_name: Str }
        defaults { options: Stored<Dict> = &[] }
        results { result: One(OP_HANDLE) }
        traits [Step, Consumes(&["target"])]
        with {
            format: "$pass_name (`with` `options` `=` \
                     custom<ApplyRegisteredPassOptions>($options, $dynamic_options)^)? `to` \
                     $target attr-dict `:` functional-type(operands, results)",
            verify: verify_steps::apply_registered_pass,
        }
    }

    /// The same ops under another handle type.
    Cast = "transform.cast" {
        operands { input: One(OP_HANDLE) }
        results { output: One(OP_HANDLE) }
        traits [Step]
        with { format: "$input attr-dict `:` type($input) `to` type($output)" }
    }

    /// Collects what a matcher yields for every nested op.
    CollectMatching = "transform.collect_matching" {
        operands { root: One(OP_HANDLE) }
        attrs { matcher: Symbol }
        results { results: Many(HANDLE_OR_PARAM) }
        traits [Step]
        with {
            format: "$matcher `in` $root attr-dict `:` functional-type($root, $results)",
            verify_references: verify::collect_matching,
        }
    }

    /// Reports a parameter.
    EmitParamAsRemark = "transform.debug.emit_param_as_remark" {
        operands { param: One(PARAM), anchor: Optional(OP_HANDLE) }
        options { message: Str }
        traits [Matcher, Step]
        with {
            format: "$param (`,` $message^)? (`at` $anchor^)?attr-dict `:` type($param) (`,` \
                     type($anchor)^)?",
        }
    }

    /// Reports a message at the payload.
    EmitRemarkAt = "transform.debug.emit_remark_at" {
        operands { at: One(HANDLE) }
        attrs { message: Str }
        traits [Matcher, Step]
        with { format: "$at `,` $message attr-dict `:` type($at)" }
    }

    /// Runs its body once per element of the handles.
    Foreach = "transform.foreach" {
        operands { targets: Many(HANDLE_OR_PARAM) }
        flags { with_zip_shortest }
        results { results: Many(HANDLE_OR_PARAM) }
        regions { body: One }
        traits [Step, EndsWith("transform.yield"), OneBlock]
        with {
            format: "$targets oilist(`with_zip_shortest` $with_zip_shortest) `:` type($targets) \
                     (`->` type($results)^)? $body attr-dict",
            verify: verify::foreach,
        }
    }

    /// Runs an action on each nested op that its matcher accepts.
    ForeachMatch = "transform.foreach_match" {
        operands { root: One(OP_HANDLE), forwarded_inputs: Many(HANDLE_OR_PARAM) }
        attrs { matchers: SymbolList, actions: SymbolList }
        flags { restrict_root, flatten_results }
        results { updated: One(OP_HANDLE), forwarded_outputs: Many(HANDLE_OR_PARAM) }
        traits [Step, Consumes(&["root"])]
        with {
            format: "oilist(`restrict_root` $restrict_root | `flatten_results` $flatten_results) \
                     `in` $root (`,` $forwarded_inputs^)? custom<ForeachMatchSymbols>($matchers, \
                     $actions) attr-dict `:` functional-type(operands, results)",
            result_name: "updated_root",
            verify_references: verify::foreach_match,
        }
    }

    /// The users of a result.
    GetConsumersOfResult = "transform.get_consumers_of_result" {
        operands { target: One(OP_HANDLE) }
        attrs { result_number: I64 }
        results { consumers: One(OP_HANDLE) }
        traits [Step]
        with {
            format: "$target `[` $result_number `]` attr-dict `:` functional-type(operands, \
                     results)",
        }
    }

    /// The ops that define values.
    GetDefiningOp = "transform.get_defining_op" {
        operands { target: One(VALUE_HANDLE) }
        results { result: One(OP_HANDLE) }
        traits [Matcher, Step]
        with { format: "$target attr-dict `:` functional-type(operands, results)" }
    }

    /// Operands of ops, as values.
    GetOperand = "transform.get_operand" {
        operands { target: One(OP_HANDLE) }
        attrs { raw_position_list: I64Array }
        flags { is_inverted, is_all }
        results { result: One(VALUE_HANDLE) }
        traits [Matcher, Step]
        with {
            format: "$target `[`custom<TransformMatchDims>($raw_position_list, $is_inverted, \
                     $is_all)`]` attr-dict `:` functional-type(operands, results)",
            verify: verify_steps::positions,
        }
    }

    /// The closest enclosing op that meets the conditions.
    GetParentOp = "transform.get_parent_op" {
        operands { target: One(OP_HANDLE) }
        defaults { nth_parent: Stored<Positive> = 1 }
        options { op_name: Str }
        flags { isolated_from_above, allow_empty_results, deduplicate }
        results { parent: One(OP_HANDLE) }
        traits [Matcher, Step]
        with { format: "$target attr-dict `:` functional-type(operands, results)" }
    }

    /// The op that defines an operand.
    GetProducerOfOperand = "transform.get_producer_of_operand" {
        operands { target: One(OP_HANDLE) }
        attrs { operand_number: I64 }
        results { producer: One(OP_HANDLE) }
        traits [Matcher, Step]
        with {
            format: "$target `[` $operand_number `]` attr-dict `:` functional-type(operands, \
                     results)",
        }
    }

    /// Results of ops, as values.
    GetResult = "transform.get_result" {
        operands { target: One(OP_HANDLE) }
        attrs { raw_position_list: I64Array }
        flags { is_inverted, is_all }
        results { result: One(VALUE_HANDLE) }
        traits [Step]
        with {
            format: "$target `[`custom<TransformMatchDims>($raw_position_list, $is_inverted, \
                     $is_all)`]` attr-dict `:` functional-type(operands, results)",
            verify: verify_steps::positions,
        }
    }

    /// The types of values, as parameters.
    GetType = "transform.get_type" {
        operands { value: One(VALUE_HANDLE) }
        flags { elemental }
        results { type_param: One(PARAM) }
        traits [Matcher, Step]
        with {
            format: "(`elemental` $elemental^)? $value attr-dict `:`functional-type(operands, \
                     results)",
        }
    }

    /// Runs a named sequence.
    Include = "transform.include" {
        operands { operands: Many(HANDLE_OR_PARAM) }
        attrs { target: Symbol, failure_propagation_mode: Failures }
        options { arg_attrs: DictList, res_attrs: DictList }
        results { results: Many(HANDLE_OR_PARAM) }
        traits [Matcher, Step]
        with {
            format: "$target `failures` `(` $failure_propagation_mode `)``(` $operands `)` \
                     attr-dict `:` functional-type($operands, $results)",
            verify_references: verify::include,
        }
    }

    /// Succeeds if the handle is empty.
    MatchOperationEmpty = "transform.match.operation_empty" {
        operands { operand_handle: One(OP_HANDLE) }
        traits [Matcher, Step]
        with { format: "$operand_handle attr-dict `:` type($operand_handle)" }
    }

    /// Succeeds if the op has one of the names.
    MatchOperationName = "transform.match.operation_name" {
        operands { operand_handle: One(OP_HANDLE) }
        attrs { op_names: StrList }
        traits [Matcher, Step]
        with { format: "$operand_handle $op_names attr-dict `:` type($operand_handle)" }
    }

    /// Succeeds if integer parameters compare as asked.
    MatchParamCmpi = "transform.match.param.cmpi" {
        operands { param: One(PARAM), reference: One(PARAM) }
        attrs { predicate: Comparison }
        traits [Matcher, Step, SameType(&["param", "reference"])]
        with { format: "$predicate $param `,` $reference attr-dict `:` type($param)" }
    }

    /// Concatenates handles.
    MergeHandles = "transform.merge_handles" {
        operands { handles: Many(HANDLE_OR_PARAM) }
        flags { deduplicate }
        results { result: One(HANDLE_OR_PARAM) }
        traits [Matcher, Step, SameType(&["handles", "result"])]
        with { format: "(`deduplicate` $deduplicate^)? $handles attr-dict `:` type($result)" }
    }

    /// A sequence of steps that can be called by name.
    NamedSequence = "transform.named_sequence" {
        attrs { sym_name: SymbolName, function_type: FunctionType }
        options { sym_visibility: Str, arg_attrs: DictList, res_attrs: DictList }
        regions { body: One }
        traits [IsolatedFromAbove, DefinesSymbol, Step, AtMostOneBlock]
        with { custom: &crate::dialects::func::syntax::FUNCTION, verify: verify::named_sequence }
    }

    /// The length of a handle, as a parameter.
    NumAssociations = "transform.num_associations" {
        operands { handle: One(HANDLE_OR_PARAM) }
        results { num: One(PARAM) }
        traits [Matcher, Step]
        with {
            format: "$handle attr-dict `:` functional-type(operands, results)",
            verify: verify_steps::num_associations,
        }
    }

    /// A constant parameter.
    ParamConstant = "transform.param.constant" {
        attrs { value: AnyAttr }
        results { param: One(PARAM) }
        traits [Matcher, Step]
        with { format: "$value attr-dict `->` type($param)" }
    }

    /// Finds ops by a PDL pattern.
    PdlMatch = "transform.pdl_match" {
        operands { root: One(OP_HANDLE) }
        attrs { pattern_name: Symbol }
        results { matched: One(OP_HANDLE) }
        traits [Step]
        with { format: "$pattern_name `in` $root attr-dict `:` functional-type(operands, results)" }
    }

    /// Prints the payload ops.
    Print = "transform.print" {
        operands { target: Optional(OP_HANDLE) }
        options { name: Str }
        flags { assume_verified, use_local_scope, skip_regions }
        traits [Matcher, Step]
        with { format: "$target attr-dict (`:` type($target)^)?" }
    }

    /// Repeats handles once per element of another.
    Replicate = "transform.replicate" {
        operands { pattern: One(OP_HANDLE), handles: Many(HANDLE_OR_PARAM) }
        results { replicated: Many(HANDLE_OR_PARAM) }
        traits [Step]
        with {
            format: "`num` `(` $pattern `)` $handles attr-dict `:` type($pattern) `,` \
                     type($handles)",
            infer: |ir, new| ir.types(&new.operands[1..]),
            verify: verify_steps::replicate,
        }
    }

    /// Keeps the ops of one name.
    Select = "transform.select" {
        operands { target: One(OP_HANDLE) }
        attrs { op_name: Str }
        results { result: One(OP_HANDLE) }
        traits [Step]
        with { format: "$op_name `in` $target attr-dict `:` functional-type(operands, results)" }
    }

    /// Runs steps in order.
    Sequence = "transform.sequence" {
        operands { root: Optional(OP_HANDLE), extra_bindings: Many(HANDLE_OR_PARAM) }
        attrs { failure_propagation_mode: Failures }
        results { results: Many(OP_HANDLE) }
        regions { body: One }
        traits [Matcher, MayBeTopLevel, Step, EndsWith("transform.yield"), OneBlock]
        with {
            format: "custom<SequenceOpOperands>($root, type($root), $extra_bindings, \
                     type($extra_bindings)) (`->` type($results)^)? `failures` `(` \
                     $failure_propagation_mode `)` attr-dict-with-keyword regions",
            default_dialect: "transform",
            verify: verify::sequence,
        }
    }

    /// Gives each element of a handle its own.
    SplitHandle = "transform.split_handle" {
        operands { handle: One(HANDLE_OR_PARAM) }
        defaults {
            pass_through_empty_handle: Stored<Bool> = true,
            fail_on_payload_too_small: Stored<Bool> = true,
        }
        options { overflow_result: I64 }
        results { results: Many(HANDLE_OR_PARAM) }
        traits [Step]
        with {
            format: "$handle attr-dict `:` functional-type(operands, results)",
            verify: verify_steps::split_handle,
        }
    }

    /// Verifies the payload ops.
    Verify = "transform.verify" {
        operands { target: One(OP_HANDLE) }
        traits [Step]
        with { format: "$target attr-dict `:` type($target)" }
    }

    /// Holds PDL patterns and the steps that use them.
    WithPdlPatterns = "transform.with_pdl_patterns" {
        operands { root: Optional(OP_HANDLE) }
        regions { body: One }
        traits [NoTerminator, SymbolTable, MayBeTopLevel, Step, OneBlock]
        with {
            format: "($root^ `:` type($root))? attr-dict-with-keyword regions",
            default_dialect: "transform",
            verify: verify::top_level,
        }
    }

    /// Ends a region of steps.
    Yield = "transform.yield" {
        operands { operands: Many(HANDLE_OR_PARAM) }
        traits [Terminator]
        with { format: "operands attr-dict (`:` type($operands)^)?" }
    }
}
