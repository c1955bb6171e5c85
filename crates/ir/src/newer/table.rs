//! What changed between MLIR 22 and the MLIR 24 of IREE 3.14. A row may name several ops.

use super::Style::{self, Angled, Assigned, Called, Dictionary, Joined, Listed};
use super::Treatment::{self, Hint, Kept, Unsupported};
use super::{Added, Change, Renamed};
use crate::Attr;
use crate::define::fields::{AnyAttr, AttrList, AttrType, Bool, I64, I64Array, Map, Unit};
use crate::define::{AttrField, Presence};
use crate::dialects::arith::{FastMath, RoundingMode};
use crate::dialects::gpu::BarrierScope;

const fn moved(style: Style, moved: &'static [&'static str]) -> Change {
    Change { moved, style, added: &[], renamed: None, added_groups: &[] }
}

const fn adds(added: &'static [Added]) -> Change {
    Change { added, ..moved(Assigned, &[]) }
}

const fn property<T: AttrType>(
    name: &'static str,
    presence: Presence,
    treatment: Treatment,
) -> Added {
    Added {
        field: AttrField { name, presence, constraint: &T::CONSTRAINT },
        keyword: None,
        treatment,
    }
}

const fn optional<T: AttrType>(name: &'static str, treatment: Treatment) -> Added {
    property::<T>(name, Presence::Optional, treatment)
}

const fn switch(name: &'static str, treatment: Treatment) -> Added {
    property::<Bool>(name, Presence::Defaulted(|| Attr::bool(false)), treatment)
}

const fn map(name: &'static str) -> Added {
    property::<Map>(name, Presence::Required, Kept)
}

const ROUNDING: Added = property::<RoundingMode>(
    "roundingmode",
    Presence::Defaulted(|| RoundingMode::encode(RoundingMode::ToNearestEven)),
    Unsupported,
);
const FAST_MATH: Added =
    property::<FastMath>("fastmath", Presence::Defaulted(|| FastMath::encode(FastMath(0))), Hint);
const BARRIER_SCOPE: Added = property::<BarrierScope>(
    "scope",
    Presence::Defaulted(|| BarrierScope::encode(BarrierScope::Workgroup)),
    Unsupported,
);
const DATA_LAYOUT: Added = optional::<AnyAttr>("dlti", Kept);
const TILE_ALIGNMENTS: Added = optional::<I64Array>("inner_tile_alignments", Hint);

#[rustfmt::skip]
pub static CHANGES: &[(&str, Change)] = &[
    ("builtin.module", Change { added: &[DATA_LAYOUT], ..moved(Angled, &["sym_visibility", "dlti"]) }),
    ("func.func", adds(&[DATA_LAYOUT])),
    ("func.call", moved(Angled, &["arg_attrs", "res_attrs", "no_inline"])),
    ("func.call_indirect", moved(Listed, &["arg_attrs", "res_attrs"])),

    // A rounding mode stands before `fastmath`, which is then read as a clause too.
    ("arith.addf arith.subf arith.mulf arith.divf math.fma", Change { added: &[ROUNDING], ..moved(Joined, &["fastmath"]) }),
    ("arith.extui arith.uitofp arith.index_castui", adds(&[Added { keyword: Some("nneg"), ..optional::<Unit>("nonNeg", Hint) }])),
    ("math.isfinite math.isinf math.isnan math.isnormal", moved(Joined, &["fastmath"])),

    ("affine.load affine.store affine.vector_load affine.vector_store", adds(&[optional::<I64>("alignment", Kept)])),
    ("affine.dma_start", adds(&[map("src_map"), map("dst_map"), map("tag_map")])),
    ("affine.dma_wait", adds(&[map("tag_map")])),
    ("scf.parallel", adds(&[Added { keyword: Some("unsigned"), ..optional::<Unit>("unsignedCmp", Unsupported) }])),

    ("memref.alloc memref.alloca memref.global memref.realloc", moved(Assigned, &["alignment"])),
    ("memref.load", Change { added: &[switch("invariant", Hint)], ..moved(Called, &["alignment", "nontemporal"]) }),
    ("memref.store", moved(Called, &["alignment", "nontemporal"])),
    ("bufferization.alloc_tensor", moved(Dictionary, &["memory_space"])),

    ("vector.load vector.store", moved(Assigned, &["alignment", "nontemporal"])),
    ("vector.compressstore vector.expandload vector.gather vector.scatter", moved(Assigned, &["alignment"])),
    ("vector.maskedload vector.maskedstore", moved(Assigned, &["alignment"])),
    ("vector.extract_strided_slice", moved(Listed, &["offsets", "sizes", "strides"])),
    ("vector.insert_strided_slice", moved(Listed, &["offsets", "strides"])),
    ("vector.scan", moved(Listed, &["reduction_dim", "inclusive"])),
    ("vector.contract vector.multi_reduction", adds(&[FAST_MATH])),

    ("tm_tensor.attention", moved(Angled, &["scale"])),
    ("tm_tensor.scatter", moved(Angled, &["dimension_map"])),

    ("gpu.barrier", adds(&[Added { keyword: Some("memfence"), ..optional::<AttrList>("address_spaces", Hint) }, BARRIER_SCOPE])),
    ("gpu.launch", Change {
        added_groups: &["asyncObject"],
        ..adds(&[optional::<I64>("workgroup_attributions", Kept), optional::<Unit>("cooperative", Hint)])
    }),

    ("transform.apply_conversion_patterns", moved(Angled, &[
        "legal_ops", "illegal_ops", "legal_dialects", "illegal_dialects", "partial_conversion", "preserve_handles",
    ])),
    ("transform.apply_patterns", moved(Assigned, &["apply_cse", "max_iterations", "max_num_rewrites"])),
    ("transform.get_parent_op", moved(Angled, &["isolated_from_above", "allow_empty_results", "op_name", "deduplicate", "nth_parent"])),
    ("transform.include", moved(Assigned, &["arg_attrs", "res_attrs"])),
    ("transform.print", moved(Assigned, &["name", "assume_verified", "use_local_scope", "skip_regions"])),
    ("transform.split_handle", moved(Assigned, &["pass_through_empty_handle", "fail_on_payload_too_small", "overflow_result"])),

    ("transform.structured.bufferize_to_allocation", moved(Angled, &[
        "memory_space", "memcpy_op", "alloc_op", "bufferize_destination_only", "emit_dealloc",
    ])),
    ("transform.structured.continuous_tile_sizes", moved(Assigned, &["dimension", "target_size"])),
    ("transform.structured.fuse", Change {
        added: &[TILE_ALIGNMENTS],
        added_groups: &["packed_tile_sizes"],
        ..moved(Assigned, &["apply_cleanup", "use_forall"])
    }),
    ("transform.structured.fuse_into_containing_op", adds(&[TILE_ALIGNMENTS])),
    ("transform.structured.hoist_redundant_vector_transfers", moved(Assigned, &["verify_non_zero_trip"])),
    ("transform.structured.lower_pack", moved(Assigned, &["lowerPadLikeWithInsertSlice"])),
    ("transform.structured.lower_unpack", moved(Assigned, &["lowerUnpadLikeWithExtractSlice"])),
    ("transform.structured.multitile_sizes", moved(Assigned, &["dimension", "target_size", "divisor"])),
    ("transform.structured.pad", moved(Angled, &[
        "padding_values", "padding_dimensions", "nofold_flags", "transpose_paddings", "copy_back_op",
    ])),
    ("transform.structured.pad_tiling_interface", moved(Assigned, &["padding_values"])),
    ("transform.structured.promote", moved(Angled, &[
        "operands_to_promote", "use_full_tile_buffers", "use_full_tiles_by_default", "use_original_subview_size",
        "use_alloca", "memory_space", "mapping", "alignment",
    ])),
    ("transform.structured.specialize", adds(&[switch("emit_category", Unsupported)])),
    ("transform.structured.split_reduction", moved(Angled, &[
        "split_factor", "insert_split_dimension", "inner_parallel", "use_scaling_algorithm", "use_alloc",
    ])),
    ("transform.structured.tile_using_for", Change {
        renamed: Some(Renamed { old: "interchange", new: "static_interchange" }),
        added_groups: &["interchange", "packed_tile_sizes", "packed_interchange"],
        ..adds(&[TILE_ALIGNMENTS])
    }),
    ("transform.structured.vectorize", moved(Assigned, &[
        "vectorize_nd_extract", "assume_dynamic_dims_match_vec_sizes", "create_named_contraction",
    ])),
    ("transform.structured.vectorize_children_and_apply_patterns", moved(Angled, &[
        "fold_type_extensions_into_contract", "vectorize_padding", "vectorize_nd_extract", "flatten_1d_depthwise_conv",
        "disable_multi_reduction_to_contract_patterns", "disable_transfer_permutation_map_lowering_patterns",
    ])),
    ("transform.structured.winograd_conv2d", moved(Called, &["fmr"])),
    ("transform.match.structured.body", moved(Assigned, &["reduction_position", "passthrough", "elementwise", "contraction"])),
    ("transform.match.structured.dim", moved(Assigned, &["parallel", "reduction"])),
    ("transform.match.structured.init transform.match.structured.input", moved(Assigned, &["permutation", "projected_permutation"])),

    ("transform.loop.outline", moved(Assigned, &["func_name"])),
    ("transform.loop.peel", Change {
        added: &[switch("partial_as_if", Unsupported)],
        ..moved(Assigned, &["peel_front", "fail_if_already_divisible"])
    }),
    ("transform.loop.pipeline", moved(Assigned, &["iteration_interval", "read_latency"])),
    ("transform.loop.unroll transform.loop.unroll_and_jam", moved(Assigned, &["factor"])),
    ("transform.bufferization.one_shot_bufferize", moved(Angled, &[
        "allow_return_allocs_from_loops", "allow_unknown_ops", "bufferize_function_boundaries", "dump_alias_sets",
        "test_analysis_only", "print_conflicts", "check_parallel_regions", "memcpy_op",
    ])),
    ("transform.memref.make_loop_independent transform.tensor.make_loop_independent", moved(Assigned, &["num_loops"])),
    ("transform.memref.multibuffer", moved(Angled, &["factor", "skip_analysis"])),
    ("transform.func.replace_func_signature", moved(Assigned, &["adjust_func_calls"])),

    ("transform.apply_patterns.linalg.fold_pack_unpack_into_empty", moved(Assigned, &["fold_single_use_only"])),
    ("transform.apply_patterns.tensor.fold_tensor_empty", moved(Assigned, &["fold_single_use_only"])),
    ("transform.apply_conversion_patterns.gpu.gpu_to_nvvm", moved(Assigned, &["benefit"])),
    ("transform.apply_conversion_patterns.memref.memref_to_llvm_type_converter", moved(Assigned, &[
        "use_aligned_alloc", "index_bitwidth", "use_generic_functions", "use_bare_ptr_call_conv", "data_layout",
    ])),
    ("transform.apply_conversion_patterns.vector.vector_to_llvm", moved(Assigned, &[
        "reassociate_fp_reductions", "force_32bit_vector_indices", "use_vector_alignment",
    ])),
];

pub static RENAMED_CASES: &[Renamed] = &[Renamed { old: "linalg-copy", new: "memref-copy" }];

/// Each with what to write instead, if there is anything.
#[rustfmt::skip]
pub static UNSUPPORTED_OPS: &[(&str, &str)] = &[
    ("arith.convertf", "use `arith.extf` to a wider type, and `arith.truncf` from there"),
    ("arith.flush_denormals", "compare the magnitude with the least normal number, and `arith.select` a zero"),
    ("arith.maximumnumf arith.minimumnumf", "`arith.maxnumf` and `arith.minnumf` differ only in which of two zeros they may give"),
    ("arith.subui_extended", "use `arith.subi`, and `arith.cmpi ult` for the borrow"),
    ("linalg.scaled_contract", "say it in a `linalg.generic`"),
    ("transform.affine.super_vectorize transform.loop.coalesce_nested transform.memref.alloc_to_global transform.payload", ""),
    ("transform.apply_conversion_patterns.vector.linearize transform.apply_conversion_patterns.vector.linearize_type_converter", ""),
    ("transform.apply_patterns.linalg.data_layout_propagation transform.apply_patterns.linalg.extract_slice_sinking", ""),
    ("transform.apply_patterns.linalg.erase_unused_operands_and_results", "`erase_unnecessary_inputs` removes the inputs"),
    ("transform.apply_patterns.linalg.fold_reshape_ops_by_expansion transform.apply_patterns.linalg.swap_extract_slice_with_fill", ""),
    ("transform.apply_patterns.vector.flatten_vector_transfer_ops transform.apply_patterns.vector.lower_step", ""),
    ("transform.apply_patterns.vector.unroll_contract", "tile the op before it is vectorized"),
];
