//! Vectorizes everything within an op that needs no masks, and tidies up.

use tilewright_ir::dialects::{memref, tensor};
use tilewright_ir::interfaces::{Packing, Structured};
use tilewright_ir::{Diagnostic, Ir, Op, Pattern, Rewriter, Type, apply_patterns};

use super::{Options, vectorize};
use crate::refusal::Safety;
use crate::simplify;
use crate::vector::{Transfer, patterns};

/// Patterns may give an op static sizes, and decomposing a pad makes new ops. Neither goes on long.
const MAX_ROUNDS: usize = 8;

#[derive(Clone, Copy, Debug, Default)]
pub struct ChildrenOptions {
    pub fold_extensions: bool,
    pub padding: bool,
    pub nd_extract: bool,
    pub flatten_depthwise: bool,
    pub keep_multi_reductions: bool,
    pub keep_permutation_maps: bool,
    pub safety: Safety,
}

/// Gives the number of ops that were vectorized, and why each structured op that is left was not.
pub fn vectorize_children(
    rw: &mut Rewriter,
    root: Op,
    switches: ChildrenOptions,
) -> (usize, Vec<Diagnostic>) {
    let ChildrenOptions { nd_extract, flatten_depthwise, safety, .. } = switches;
    let options = Options { nd_extract, flatten_depthwise, safety, ..Options::default() };
    let sets = [
        (true, &simplify::fold_patterns()[..]),
        (true, patterns::TRANSFER_CLEANUPS),
        (true, patterns::SLICES_INTO_TRANSFERS),
        (!switches.keep_permutation_maps, patterns::TRANSFER_PERMUTATIONS),
        (!switches.keep_multi_reductions, patterns::REDUCTION_TO_CONTRACT),
        (true, patterns::SINKS),
        (switches.fold_extensions, patterns::EXTENSIONS_INTO_CONTRACT),
        (switches.padding, patterns::PADS_INTO_TRANSFERS),
    ];
    let tidy: Vec<Pattern> =
        sets.into_iter().filter(|set| set.0).flat_map(|set| set.1.to_vec()).collect();
    let (mut count, mut refusals) = (0, Vec::new());
    for round in 0..MAX_ROUNDS {
        refusals.clear();
        let before = count;
        // An insertion waits for the first tidying, which may fold it into the write before it.
        for op in rw
            .preorder(root)
            .into_iter()
            .skip(1)
            .filter(|&op| is_target(rw, op, round > 0))
            .collect::<Vec<_>>()
        {
            if rw.is_erased(op) {
                continue;
            }
            let is_structured = Structured::of(rw, op).is_some();
            match rw.view::<memref::Copy>(op) {
                Some(copy) => count += usize::from(vectorize_copy(rw, copy).is_some()),
                None => match vectorize(rw, op, &options) {
                    Ok(()) => count += 1,
                    Err(refusal) => refusals.extend(is_structured.then_some(refusal)),
                },
            }
        }
        let mut changed = apply_patterns(rw, root, &tidy).changed;
        if switches.padding && round > 0 {
            changed |= apply_patterns(rw, root, patterns::DECOMPOSE_PAD).changed;
        }
        if round > 0 && count == before && !changed {
            break;
        }
    }
    (count, refusals)
}

fn is_target(ir: &Ir, op: Op, with_insertions: bool) -> bool {
    Structured::of(ir, op).is_some()
        || Packing::of(ir, op).is_some()
        || ir.is::<memref::Copy>(op)
        || (with_insertions && ir.is::<tensor::InsertSlice>(op))
}

fn vectorize_copy(rw: &mut Rewriter, copy: memref::Copy) -> Option<()> {
    let (source, target) = (copy.source(rw), copy.target(rw));
    let ty = rw.ty(source);
    let fits =
        ty.element_count().is_some_and(|lanes| (1..=crate::refusal::MAX_SIZE).contains(&lanes));
    (fits && rw.ty(target).is_static() && ty.element().is_scalar()).then_some(())?;
    let value =
        Transfer::read(rw.before(copy.0), source, Type::vector(ty.shape(), ty.element()), None)
            .emit(rw, None);
    Transfer::write(rw, value, target).replace(rw, copy.0, None);
    Some(())
}
