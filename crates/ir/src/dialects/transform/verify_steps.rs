//! What single steps must satisfy beyond their rows: that their options fit together.

use super::verify::{holds_only, same_family};
use super::{HandleType, is_op_handle, param_operand, structured};
use crate::interfaces::is_permutation;
use crate::verify::Verdict;
use crate::verify::checks::{mixed_list, same_types, yields_results};
use crate::{Attr, DYNAMIC, Ir, Op, Trait};

fn has(ir: &Ir, op: Op, name: &str) -> bool {
    ir.attr(op, name).is_some_and(|value| value.as_bool() != Some(false))
}

fn numbers(ir: &Ir, op: Op, name: &str) -> &'static [i64] {
    ir.attr(op, name).and_then(Attr::as_dense_array).unwrap_or_default()
}

fn at_most_one(ir: &Ir, op: Op, names: &[&str]) -> Verdict {
    ensure!(
        names.iter().filter(|name| has(ir, op, name)).count() <= 1,
        "only one of {{{}}} is allowed",
        names.join(", ")
    );
    Ok(())
}

fn one_of(ir: &Ir, op: Op, name: &str, allowed: &[&str]) -> Verdict {
    let given = ir.attr(op, name).and_then(Attr::as_str).unwrap_or_default();
    ensure!(
        allowed.contains(&given),
        "unsupported {name} \"{given}\": expected one of {allowed:?}"
    );
    Ok(())
}

fn permutation(name: &str, order: &[i64]) -> Verdict {
    ensure!(is_permutation(order), "expects {name} to be a permutation, found {order:?}");
    Ok(())
}

pub(super) fn apply_patterns(ir: &Ir, op: Op) -> Verdict {
    holds_only(ir, op, Trait::PatternSet, "PatternDescriptorOpInterface")
}

pub(super) fn apply_conversion_patterns(ir: &Ir, op: Op) -> Verdict {
    ensure!(ir.regions(op).len() <= 2, "expected 1 or 2 regions");
    for (&region, wanted) in ir.regions(op).iter().zip([Trait::ConversionSet, Trait::TypeConverter])
    {
        let inner: Vec<_> = ir.blocks(region).iter().flat_map(|&block| ir.ops(block)).collect();
        ensure!(
            inner.iter().all(|&inner| ir.has_trait(inner, wanted)),
            "expected sets of conversion patterns, and then a type converter"
        );
        ensure!(
            wanted == Trait::ConversionSet || inner.len() == 1,
            "expected exactly one op in default type converter region"
        );
    }
    Ok(())
}

pub(super) fn apply_registered_pass(ir: &Ir, op: Op) -> Verdict {
    let (mut pending, mut used) = (
        ir.attr(op, "options")
            .and_then(Attr::as_dict)
            .unwrap_or_default()
            .iter()
            .map(|entry| entry.1)
            .collect::<Vec<_>>(),
        Vec::new(),
    );
    while let Some(value) = pending.pop() {
        pending.extend(value.as_array().unwrap_or_default());
        used.extend(param_operand(value).map(|at| at as i64));
    }
    ensure!(
        used.len() == ir.operands(op).len() - 1 && is_permutation(&used),
        "expects each dynamic option to be referenced by exactly one param_operand"
    );
    Ok(())
}

/// A list of positions, or `all`, or `except(...)`.
pub(super) fn positions(ir: &Ir, op: Op) -> Verdict {
    let list = ir.properties(op)[0].and_then(Attr::as_dense_array).unwrap_or_default();
    ensure!(
        !(has(ir, op, "is_all") && has(ir, op, "is_inverted")),
        "cannot request both 'all' and 'inverted' values in the list"
    );
    ensure!(
        !has(ir, op, "is_all") || list.is_empty(),
        "cannot both request 'all' and specific values in the list"
    );
    ensure!(
        has(ir, op, "is_all") || !list.is_empty(),
        "must request specific values in the list if 'all' is not specified"
    );
    ensure!(
        list.windows(2).all(|pair| pair[0] != pair[1]),
        "expected the listed values to be unique"
    );
    at_most_one(ir, op, &["parallel", "reduction"])?;
    at_most_one(ir, op, &["permutation", "projected_permutation"])?;
    let captures_operand =
        ir.kind(op).attr_slot("permutation").is_some() && !ir.results(op).is_empty();
    ensure!(
        !captures_operand || list.len() <= 1,
        "cannot bind multiple inputs/inits to the same value"
    );
    Ok(())
}

pub(super) fn num_associations(ir: &Ir, op: Op) -> Verdict {
    let holds_count = match HandleType::of(ir.ty(ir.result(op, 0))) {
        Some(HandleType::Integers(ty)) => ty == crate::Type::int(64),
        other => other == Some(HandleType::Attributes),
    };
    ensure!(holds_count, "expected the type of the parameter to be 'i64'");
    Ok(())
}

pub(super) fn replicate(ir: &Ir, op: Op) -> Verdict {
    same_types(ir, "the handles and the results", ir.results(op), &ir.types(&ir.operands(op)[1..]))
}

pub(super) fn split_handle(ir: &Ir, op: Op) -> Verdict {
    let overflow = super::SplitHandle(op).overflow_result(ir);
    ensure!(
        overflow.is_none_or(|at| (0..ir.results(op).len() as i64).contains(&at)),
        "overflow_result is not a valid result index"
    );
    let all_alike =
        ir.results(op).iter().all(|&result| same_family(ir.ty(result), ir.ty(ir.operand(op, 0))));
    ensure!(
        all_alike,
        "expects result types to implement the same transform interface as the operand type"
    );
    Ok(())
}

pub(super) fn match_structured(ir: &Ir, op: Op) -> Verdict {
    ensure!(
        matches!(*ir.arguments(ir.body(op)), [only] if is_op_handle(ir.ty(only))),
        "expected one body argument, implementing TransformHandleTypeInterface"
    );
    ensure!(
        ir.yielded(ir.body(op)).len() == ir.results(op).len(),
        "expects to yield a value for each result"
    );
    let current = ir.arguments(ir.body(op))[0];
    for test in ir
        .children(op)
        .filter(|&test| ir.kind(test).traits.iter().any(|fact| matches!(fact, Trait::InParent(_))))
    {
        ensure!(
            ir.operand(test, 0) == current,
            "expected each predicate to apply to the surrounding structured op"
        );
    }
    holds_only(ir, op, Trait::Matcher, "MatchOpInterface")
}

pub(super) fn match_body(ir: &Ir, op: Op) -> Verdict {
    at_most_one(ir, op, &["reduction_position", "passthrough", "elementwise", "contraction"])?;
    ensure!(
        ir.attr(op, "contraction").and_then(Attr::as_array).is_none_or(|names| names.len() == 2),
        "expects 'contraction' to contain two elements"
    );
    Ok(())
}

pub(super) fn match_result(ir: &Ir, op: Op) -> Verdict {
    let wants_users = has(ir, op, "any") || has(ir, op, "single");
    ensure!(
        wants_users == is_op_handle(ir.ty(ir.result(op, 0))),
        "expects either the any/single keyword or the type value handle result type"
    );
    at_most_one(ir, op, &["any", "single"])
}

pub(super) fn simplify_bounded_affine_ops(ir: &Ir, op: Op) -> Verdict {
    for name in ["lower_bounds", "upper_bounds"] {
        ensure!(
            numbers(ir, op, name).len() == ir.operands(op).len() - 1,
            "incorrect number of {name}, expected {} but found {}",
            ir.operands(op).len() - 1,
            numbers(ir, op, name).len()
        );
    }
    Ok(())
}

pub(super) fn one_shot_bufferize(ir: &Ir, op: Op) -> Verdict {
    for name in ["print_conflicts", "dump_alias_sets"] {
        ensure!(
            !has(ir, op, name) || has(ir, op, "test_analysis_only"),
            "'{name}' requires 'test_analysis_only'"
        );
    }
    one_of(ir, op, "memcpy_op", &["memref.copy", "linalg.copy"])
}

pub(super) fn cast_and_call(ir: &Ir, op: Op) -> Verdict {
    ensure!(
        has(ir, op, "function_name") == ir.operand_group(op, 3).is_empty(),
        "expected either a function handle or a name to call"
    );
    holds_only(ir, op, Trait::TypeConverter, "TypeConverterBuilderOpInterface")
}

pub(super) fn bufferize_to_allocation(ir: &Ir, op: Op) -> Verdict {
    one_of(
        ir,
        op,
        "memcpy_op",
        &["bufferization.materialize_in_destination", "memref.copy", "linalg.copy"],
    )?;
    one_of(ir, op, "alloc_op", &["memref.alloc", "memref.alloca"])
}

/// Steps whose results are all sizes.
pub(super) fn sizes_alike(ir: &Ir, op: Op) -> Verdict {
    ensure!(
        ir.results(op).iter().all(|&result| ir.ty(result) == ir.ty(ir.result(op, 0))),
        "expects all results type to be the same"
    );
    Ok(())
}

fn tiled_count(sizes: &[i64]) -> usize {
    sizes.iter().filter(|&&size| size != 0).count()
}

pub(super) fn fuse(ir: &Ir, op: Op) -> Verdict {
    let (sizes, order) = (
        mixed_list(ir, op, "static_tile_sizes", 1, None)?,
        mixed_list(ir, op, "static_tile_interchange", 2, None)?,
    );
    let constants: Vec<_> = order.iter().copied().filter(|&dim| dim != DYNAMIC).collect();
    let is_order = order.len() <= sizes.len()
        && crate::verify::checks::are_distinct_dims(&constants, sizes.len());
    ensure!(
        is_order,
        "expects interchange to hold distinct values in the range [0, {}), found {order:?}",
        sizes.len()
    );
    let loops = if has(ir, op, "use_forall") { 1 } else { tiled_count(sizes) };
    ensure!(ir.results(op).len() - 1 == loops, "expects {loops} loop results");
    Ok(())
}

pub(super) fn hoist_pad(ir: &Ir, op: Op) -> Verdict {
    permutation("transpose", numbers(ir, op, "transpose"))
}

pub(super) fn interchange(ir: &Ir, op: Op) -> Verdict {
    permutation("iterator_interchange", numbers(ir, op, "iterator_interchange"))
}

pub(super) fn pack(ir: &Ir, op: Op) -> Verdict {
    mixed_list(ir, op, "static_packed_sizes", 1, None).map(drop)
}

pub(super) fn pack_greedily(ir: &Ir, op: Op) -> Verdict {
    let sizes = mixed_list(ir, op, "static_matmul_packed_sizes", 1, Some(3))?;
    let (order, multiples) = (
        numbers(ir, op, "matmul_inner_dims_order"),
        numbers(ir, op, "matmul_padded_sizes_next_multiple_of"),
    );
    ensure!(
        order.len() == 3 && is_permutation(order),
        "matmul_inner_dims_order is not a valid permutation of 3 dimensions"
    );
    ensure!(
        matches!(multiples.len(), 0 | 3),
        "expects matmul_padded_sizes_next_multiple_of to have 0 or 3 elements"
    );
    let are_exclusive =
        sizes.iter().zip(multiples).all(|(&size, &multiple)| size == 0 || multiple == 0);
    ensure!(
        are_exclusive,
        "at most one of the packed_size and the padded_sizes_next_multiple_of can be nonzero for the matmul strategy"
    );
    Ok(())
}

pub(super) fn pack_transpose(ir: &Ir, op: Op) -> Verdict {
    let names = ["inner_perm", "outer_perm"];
    ensure!(
        names.iter().any(|name| !numbers(ir, op, name).is_empty()),
        "at least one of inner_perm or outer_perm must be specified"
    );
    names.into_iter().try_for_each(|name| permutation(name, numbers(ir, op, name)))
}

pub(super) fn pad(ir: &Ir, op: Op) -> Verdict {
    let (this, multiples) =
        (structured::Pad(op), mixed_list(ir, op, "static_pad_to_multiple_of", 1, None)?);
    let (flags, dims) = (this.nofold_flags(ir), this.padding_dimensions(ir));
    ensure!(
        flags.iter().all(|flag| (0..=1).contains(flag)),
        "expects nofold_flags to contain booleans (0/1), found {flags:?}"
    );
    ensure!(
        dims.iter().all(|&dim| dim >= 0),
        "expects padding_dimensions to contain positive integers, found {dims:?}"
    );
    ensure!(
        multiples.is_empty() || multiples.len() == dims.len(),
        "expects as many multiples as padding_dimensions"
    );
    this.transpose_paddings(ir)
        .iter()
        .try_for_each(|order| permutation("transpose_paddings", order))?;
    one_of(
        ir,
        op,
        "copy_back_op",
        &["bufferization.materialize_in_destination", "linalg.copy", "none"],
    )
}

pub(super) fn pad_tiling_interface(ir: &Ir, op: Op) -> Verdict {
    mixed_list(ir, op, "static_padding_sizes", 1, None).map(drop)
}

pub(super) fn replace(ir: &Ir, op: Op) -> Verdict {
    let [only] = ir.children(op).collect::<Vec<_>>()[..] else {
        return Err(fault!("expected one operation in block"));
    };
    ensure!(ir.operands(only).is_empty(), "expected replacement without operands");
    ensure!(
        ir.regions(only).is_empty() || ir.has_trait(only, Trait::IsolatedFromAbove),
        "expect op that is isolated from above"
    );
    Ok(())
}

pub(super) fn split(ir: &Ir, op: Op) -> Verdict {
    let this = structured::Split(op);
    ensure!(
        (this.static_chunk_sizes(ir) == DYNAMIC) == this.dynamic_chunk_sizes(ir).is_some(),
        "expects either a dynamic or a static split point to be provided"
    );
    Ok(())
}

fn scalable_sizes(ir: &Ir, op: Op, name: &str) -> Result<&'static [i64], crate::Diagnostic> {
    let (sizes, scalable) = (mixed_list(ir, op, name, 1, None)?, numbers(ir, op, "scalable_sizes"));
    ensure!(
        sizes.len() == scalable.len(),
        "expected same number of sizes ({}) and scalable sizes ({})",
        sizes.len(),
        scalable.len()
    );
    Ok(sizes)
}

pub(super) fn tile_using_for(ir: &Ir, op: Op) -> Verdict {
    let (expected, found) =
        (tiled_count(scalable_sizes(ir, op, "static_sizes")?), ir.results(op).len() - 1);
    ensure!(
        expected == found,
        "expected number of loops to tile ({expected}) to match number of `loops` results ({found})"
    );
    Ok(())
}

pub(super) fn tile_using_forall(ir: &Ir, op: Op) -> Verdict {
    let mut ways = 0;
    for (group, name) in [(1, "num_threads"), (2, "tile_sizes")] {
        let (is_listed, is_packed) = (
            !mixed_list(ir, op, &format!("static_{name}"), group, None)?.is_empty(),
            !ir.operand_group(op, group + 2).is_empty(),
        );
        ensure!(!(is_listed && is_packed), "{name} and packed_{name} are mutually exclusive");
        ways += usize::from(is_listed || is_packed);
    }
    ensure!(ways > 0, "either (packed_)num_threads or (packed_)tile_sizes must be specified");
    Ok(())
}

pub(super) fn vectorize(ir: &Ir, op: Op) -> Verdict {
    scalable_sizes(ir, op, "static_vector_sizes").map(drop)
}

pub(super) fn map_forall_to_blocks(ir: &Ir, op: Op) -> Verdict {
    ensure!(
        matches!(numbers(ir, op, "grid_dims").len(), 0 | 3),
        "transform requires empty or size-3 grid_dims"
    );
    Ok(())
}

pub(super) fn knob(ir: &Ir, op: Op) -> Verdict {
    let (selected, options) =
        (ir.attr(op, "selected"), ir.attr(op, "options").and_then(Attr::as_array));
    ensure!(
        selected.zip(options).is_none_or(|(selected, options)| options.contains(&selected)),
        "provided `selected` attribute is not an element of `options` array of attributes"
    );
    Ok(())
}

pub(super) fn tune_alternatives(ir: &Ir, op: Op) -> Verdict {
    let selected = ir.attr(op, "selected_region_attr").and_then(Attr::as_int);
    ensure!(
        selected.is_none_or(|at| (0..ir.regions(op).len() as i64).contains(&at)),
        "'selected_region' attribute specifies a region that the op does not have"
    );
    yields_results(ir, op)
}
