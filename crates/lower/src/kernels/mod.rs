//! Gives each loop nest of a long function a function of its own, so that equal nests are lowered
//! and compiled once, and different ones side by side.
//!
//!     for .. { a, w1 -> b }; for .. { b, w2 -> c }   =>   call @k(a, w1, b); call @k(b, w2, c)
//!
//! What goes into such a function is decided in `outline`.

mod failures;
mod outline;

use outline::Outline;
use rustc_hash::{FxHashMap, FxHashSet};
use tilewright_ir::dialects::{func, memref, scf};
use tilewright_ir::interfaces::{Loop, Structured, symbol_name};
use tilewright_ir::{Diagnostic, Ir, Op, Rewriter};
use tilewright_runtime::jobs;
use tilewright_transforms::simplify;

/// With fewer nests there is little to share, and one may gain from seeing another.
const LEAST_NESTS: usize = 12;

/// Finishes one function.
pub type Lower<'a> = &'a (dyn Fn(&mut Rewriter, Op) -> Result<(), Diagnostic> + Sync);

/// Whether `op` does a share of its function's work that is worth naming.
pub fn is_nest(ir: &Ir, op: Op) -> bool {
    Loop::of(ir, op).is_some()
        || Structured::of(ir, op).is_some()
        || ir.is::<memref::Copy>(op)
        || ir.is::<scf::If>(op) && ir.children(op).any(|inner| is_nest(ir, inner))
}

/// Moves the nests of `entry` into kernels, and has `lower` finish one of each kind.
pub fn share(rw: &mut Rewriter, module: Op, entry: Op, lower: Lower) -> Result<(), Diagnostic> {
    let nests: Vec<_> = rw.ops(rw.body(entry)).filter(|&op| is_nest(rw, op)).collect();
    if nests.len() < LEAST_NESTS {
        return Ok(());
    }
    let taken: FxHashSet<_> =
        rw.preorder(module).into_iter().filter_map(|op| symbol_name(rw, op)).collect();
    let mut names =
        (0..).map(|number| format!("kernel{number}")).filter(|name| !taken.contains(&**name));

    let mut kinds = group_equals(rw, &nests);
    while !kinds.is_empty() {
        let kernels = lower_firsts(rw, &kinds, entry, lower)?;
        let mut unshared = Vec::new();
        for (mut kind, kernel) in kinds.into_iter().zip(kernels) {
            let name = names.next().expect("numbers do not run out");
            kernel.set_sym_name(rw, &name);
            let deciding = failures::deciding_parameters(rw, kernel.0);
            let first = kind[0].arguments.clone();
            let fails_alone = |twin: &mut Outline| {
                let differs = |&at: &usize| twin.arguments[at] != first[at];
                deciding.as_ref().is_none_or(|deciding| deciding.iter().any(differs))
            };
            unshared.extend(kind.extract_if(1.., fails_alone).map(|twin| vec![twin]));
            for Outline { nest, arguments, .. } in kind {
                func::Call::build(rw.before(nest), &[], &arguments, &name);
                rw.erase(nest);
            }
        }
        kinds = unshared;
    }
    simplify::dce(rw, entry);
    Ok(())
}

/// The nests that can be outlined, by kind, in the order of each kind's first.
fn group_equals(ir: &Ir, nests: &[Op]) -> Vec<Vec<Outline>> {
    let (mut kinds, mut positions) = (Vec::<Vec<Outline>>::new(), FxHashMap::default());
    for outline in nests.iter().filter_map(|&nest| Outline::of(ir, nest)) {
        let position = *positions.entry(outline.fingerprint(ir)).or_insert(kinds.len());
        kinds.resize_with(kinds.len().max(position + 1), Vec::new);
        kinds[position].push(outline);
    }
    kinds
}

/// The finished function of the first nest of each kind, before `entry`. Each is lowered in an `Ir`
/// of its own, which lets all cores work.
fn lower_firsts(
    rw: &mut Rewriter,
    kinds: &[Vec<Outline>],
    entry: Op,
    lower: Lower,
) -> Result<Vec<func::Func>, Diagnostic> {
    let drafts: Vec<_> = kinds.iter().map(|kind| kind[0].define(rw.before(entry))).collect();
    let whole: &Ir = rw;
    let lowered = jobs::map(&drafts, |draft| {
        let mut own = Ir::new();
        let rw = &mut Rewriter::new(&mut own);
        let function = rw.import(whole, draft.0);
        lower(rw, function).map(|()| (own, function))
    });
    drafts.iter().for_each(|draft| rw.erase(draft.0));
    let mut kernels = Vec::new();
    for outcome in lowered {
        let (own, function) = outcome?;
        kernels.push(func::Func(rw.before(entry).import(&own, function)));
    }
    Ok(kernels)
}
