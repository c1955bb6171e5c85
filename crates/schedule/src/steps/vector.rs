//! Vectorization, and the pattern sets on vectors.

use crate::failure::{Failure, Outcome};
use crate::interpreter::Interpreter;
use tilewright_ir::dialects::transform::patterns::{
    self, MultiReductionLowering, TransferSplit, TransposeLowering,
};
use tilewright_ir::dialects::transform::structured;
use tilewright_ir::dialects::vector;
use tilewright_ir::{Diagnostic, Ir, Op, OpKind, Pattern, Rewriter, Trait};
use tilewright_transforms::vector::lowering::{lanes, loops, memory, reduce, unit_dims, x86};
use tilewright_transforms::vector::patterns as tidy;
use tilewright_transforms::vectorize::{self, ChildrenOptions, Options, VectorSize};

steps! {
    structured::Vectorize => vectorize,
    structured::VectorizeChildrenAndApplyPatterns => vectorize_children,
}

fn vectorize(cx: &mut Interpreter, step: structured::Vectorize) -> Outcome {
    let given = cx.sizes(step.static_vector_sizes(cx), step.vector_sizes(cx))?;
    let scalable = step.scalable_sizes(cx);
    let size = |(dim, size): (usize, &tilewright_ir::Mixed)| {
        let lanes = tilewright_transforms::emit::fold(cx, *size).as_const();
        let lanes = lanes
            .ok_or_else(|| Failure::silenceable(format!("vector size {dim} is not a constant")))?;
        Ok(VectorSize { lanes, scalable: scalable.get(dim) == Some(&true) })
    };
    let options = Options {
        sizes: given.iter().enumerate().map(size).collect::<Outcome<_>>()?,
        nd_extract: step.vectorize_nd_extract(cx),
        steady_inputs: false,
        dynamic_sizes_match: step.assume_dynamic_dims_match_vec_sizes(cx),
        named_contraction: step.create_named_contraction(cx),
        flatten_depthwise: false,
        safety: cx.safety,
    };
    cx.each(step.0, |cx, target| {
        Ok(vectorize::vectorize(&mut cx.rw, target, &options).map(|()| Vec::new())?)
    })
}

fn vectorize_children(
    cx: &mut Interpreter,
    step: structured::VectorizeChildrenAndApplyPatterns,
) -> Outcome {
    let options = ChildrenOptions {
        fold_extensions: step.fold_type_extensions_into_contract(cx),
        padding: step.vectorize_padding(cx),
        nd_extract: step.vectorize_nd_extract(cx),
        flatten_depthwise: step.flatten_1d_depthwise_conv(cx),
        keep_multi_reductions: step.disable_multi_reduction_to_contract_patterns(cx),
        keep_permutation_maps: step.disable_transfer_permutation_map_lowering_patterns(cx),
        safety: cx.safety,
    };
    cx.each(step.0, |cx, target| {
        if !cx.has_trait(target, Trait::IsolatedFromAbove) {
            let failure = Failure::definite(format!(
                "op requires isolated-from-above targets, and `{}` is not one",
                cx.name(target)
            ));
            return Err(failure
                .note(cx.loc(target), "non-isolated target")
                .help("give the function, from `transform.get_parent_op {isolated_from_above}`"));
        }
        let (count, refusals) = vectorize::vectorize_children(&mut cx.rw, target, options);
        if let Some(refusal) = refusals.first() {
            let others = if refusals.len() > 1 {
                format!(" (and {} more ops are left)", refusals.len() - 1)
            } else {
                String::new()
            };
            cx.warn(Diagnostic {
                help: refusal.help.clone(),
                ..Diagnostic::warning(refusal.loc, format!("{}{others}", refusal.message))
            });
        } else if count == 0 {
            cx.no_effect(target, "it holds nothing to vectorize");
        }
        Ok(vec![vec![target]])
    })
}

type Rewrite = fn(&mut Rewriter, Op) -> Option<()>;

fn on_each(kinds: &[OpKind], rewrite: Rewrite) -> Vec<Pattern> {
    kinds.iter().map(|&kind| Pattern::on(kind, rewrite)).collect()
}

const TRANSFERS: [OpKind; 2] = [vector::TransferRead::KIND, vector::TransferWrite::KIND];
const MASKS: [OpKind; 2] = [vector::CreateMask::KIND, vector::ConstantMask::KIND];

fn transfer_to_scf(ir: &Ir, set: patterns::VectorTransferToScf) -> Vec<Pattern> {
    let (rewrite, max_rank) = (
        if set.full_unroll(ir) { loops::unrolled } else { loops::looped },
        set.max_transfer_rank(ir),
    );
    let mut patterns = TRANSFERS.map(|kind| Pattern::with(kind, rewrite, max_rank)).to_vec();
    patterns.extend(on_each(&TRANSFERS, loops::lane_by_lane).into_iter().filter(|_| max_rank == 1));
    patterns
}

pattern_sets! {
    patterns::LinalgPadVectorization => |_, _| tidy::PADS_INTO_TRANSFERS.to_vec(),
    patterns::TensorFoldTensorSubsetOpsIntoVectorTransfers => |_, _| tidy::SLICES_INTO_TRANSFERS.to_vec(),
    patterns::VectorTransferPermutationPatterns => |_, _| tidy::TRANSFER_PERMUTATIONS.to_vec(),
    patterns::VectorReductionToContract => |_, _| [tidy::REDUCTION_TO_CONTRACT, tidy::SINKS].concat(),
    patterns::VectorFoldArithExtension => |_, _| tidy::EXTENSIONS_INTO_CONTRACT.to_vec(),
    patterns::VectorSinkOps => |_, _| tidy::SINKS.to_vec(),

    patterns::VectorLowerContraction => |ir, set| {
        vec![Pattern::with(vector::Contraction::KIND, reduce::contraction, set.lowering_strategy(ir) as i64)]
    },
    patterns::VectorLowerOuterproduct => |_, _| on_each(&[vector::OuterProduct::KIND], reduce::outer_product),
    patterns::VectorLowerMultiReduction => |ir, set| on_multi_reductions(set.lowering_strategy(ir), reduce::multi_reduction),
    patterns::VectorReorderMultiReduction => |ir, set| on_multi_reductions(set.lowering_strategy(ir), reduce::reorder_multi_reduction),
    patterns::VectorFlattenMultiReduction => |ir, set| on_multi_reductions(set.lowering_strategy(ir), reduce::flatten_multi_reduction),
    patterns::VectorUnrollMultiReduction => |ir, set| on_multi_reductions(set.lowering_strategy(ir), reduce::multi_reduction),
    patterns::VectorLowerScan => |_, _| on_each(&[vector::Scan::KIND], reduce::scan),

    patterns::VectorLowerBroadcast => |_, _| on_each(&[vector::Broadcast::KIND], lanes::broadcast),
    patterns::VectorLowerShapeCast => |_, _| on_each(&[vector::ShapeCast::KIND], lanes::shape_cast),
    patterns::VectorLowerTranspose => |ir, set| {
        let by_shuffle = set.lowering_strategy(ir) != TransposeLowering::Eltwise;
        vec![Pattern::with(vector::Transpose::KIND, lanes::transpose, by_shuffle.into())]
    },
    patterns::VectorLowerBitcast => |_, _| on_each(&[vector::BitCast::KIND], lanes::row_by_row),
    patterns::VectorLowerGather => |_, _| on_each(&[vector::Gather::KIND], lanes::row_by_row),
    patterns::VectorLowerInterleave => |_, _| on_each(&[vector::Interleave::KIND, vector::Deinterleave::KIND], lanes::row_by_row),
    patterns::VectorInterleaveToShuffle => |_, _| on_each(&[vector::Interleave::KIND], lanes::interleave_as_shuffle),
    patterns::VectorInterleavesToShuffles => |_, _| {
        let mut both = on_each(&[vector::Interleave::KIND], lanes::interleave_as_shuffle);
        both.extend(on_each(&[vector::Deinterleave::KIND], lanes::deinterleave_as_shuffles));
        both
    },
    patterns::VectorUnrollFromElements => |_, _| on_each(&[vector::FromElements::KIND], lanes::from_elements),
    patterns::VectorUnrollToElements => |_, _| on_each(&[vector::ToElements::KIND], lanes::to_elements),
    patterns::VectorLowerCreateMask => |_, _| on_each(&MASKS, lanes::mask_by_rows),
    patterns::VectorLowerMasks => |_, _| on_each(&MASKS, lanes::mask_by_rows),
    patterns::VectorMaterializeMasks => |_, _| {
        [on_each(&MASKS[..1], lanes::mask_as_comparison), on_each(&TRANSFERS, memory::bounds_as_mask)].concat()
    },

    patterns::VectorLowerMaskedTransfers => |_, _| on_each(&[vector::Mask::KIND], memory::absorb_mask),
    patterns::VectorLowerTransfer => |ir, set| {
        TRANSFERS.map(|kind| Pattern::with(kind, memory::as_load_or_store, set.max_transfer_rank(ir))).to_vec()
    },
    patterns::VectorSplitTransferFullPartial => |ir, set| match set.split_transfer_strategy(ir) {
        TransferSplit::None => Vec::new(),
        _ => on_each(&TRANSFERS, memory::split_full_and_partial),
    },
    patterns::VectorTransferToScf => transfer_to_scf,

    patterns::VectorRankReducingSubviewPatterns => |_, _| on_each(&TRANSFERS, unit_dims::transfer_without_units),
    patterns::VectorDropInnerMostUnitDimsFromXferOps => |_, _| on_each(&TRANSFERS, unit_dims::transfer_without_trailing),
    patterns::VectorDropUnitDimsWithShapeCast => |_, _| vec![Pattern::on_any(unit_dims::elementwise_without_units)],
    patterns::VectorCastAwayVectorLeadingOneDim => |_, _| {
        let others = [
            Pattern::on(vector::Contraction::KIND, unit_dims::contraction_without_leading),
            Pattern::on_any(unit_dims::elementwise_without_leading),
        ];
        [&on_each(&TRANSFERS, unit_dims::transfer_without_leading)[..], &others].concat()
    },

    patterns::X86vectorVectorContractToFma => |_, _| on_each(&[vector::Contraction::KIND], x86::contraction_as_fma),
    patterns::X86vectorVectorContractToPackedTypeDotProduct => |_, _| on_each(&[vector::Contraction::KIND], x86::contraction_as_dot),
    patterns::X86vectorVectorContractBf16ToFma => |_, _| on_each(&[vector::Contraction::KIND], x86::pairs_as_fma),
    patterns::X86vectorSinkVectorProducerOps => |_, _| on_each(&[vector::Load::KIND, vector::TransferRead::KIND], x86::sink_read),
}

fn on_multi_reductions(
    strategy: MultiReductionLowering,
    rewrite: fn(&mut Rewriter, Op, i64) -> Option<()>,
) -> Vec<Pattern> {
    let across_lanes = strategy == MultiReductionLowering::InnerReduction;
    vec![Pattern::with(vector::MultiDimReduction::KIND, rewrite, across_lanes.into())]
}
