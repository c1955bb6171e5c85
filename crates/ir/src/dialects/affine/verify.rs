//! What the `affine` ops must satisfy beyond their rows.
//!
//! A *symbol* is fixed within the closest affine scope. A *dimension* may also vary with the
//! induction variables of affine loops.

use super::{DelinearizeIndex, For, If, Parallel};
use crate::dialects::memref::AtomicKind;
use crate::dialects::{memref, scf, tensor};
use crate::interfaces::is_pure;
use crate::verify::Verdict;
use crate::verify::checks::{loop_body, mixed_list, same_types, yields_results};
use crate::{AffineMap, Attr, DYNAMIC, Ir, Op, Trait, Type, Value};
use rustc_hash::FxHashSet;

/// A longer chain of definitions is taken on trust, which keeps the check linear.
const MAX_TRACED: usize = 256;

/// Whether `value` may be a symbol or, if `varies`, a dimension.
fn is_affine(ir: &Ir, value: Value, varies: bool) -> bool {
    let (mut pending, mut seen) = (vec![(value, varies)], FxHashSet::default());
    while let Some((value, varies)) = pending.pop().filter(|_| seen.len() < MAX_TRACED) {
        let owner = ir.defining_block(value).and_then(|block| ir.block_owner(block));
        if !seen.insert((value, varies))
            || owner.is_none_or(|owner| ir.has_trait(owner, Trait::AffineScope))
        {
            continue;
        }
        let Some(op) = ir.defining_op(value) else {
            if varies && owner.is_some_and(|owner| ir.is::<For>(owner) || ir.is::<Parallel>(owner))
            {
                continue;
            }
            return false;
        };
        if ir.is::<tensor::Dim>(op) || ir.is::<memref::Dim>(op) {
            continue;
        }
        if !is_pure(ir, op) || !ir.regions(op).is_empty() {
            return false;
        }
        let keeps_dimensions = ir.is::<super::Apply>(op)
            || ir.is::<DelinearizeIndex>(op)
            || ir.is::<super::LinearizeIndex>(op);
        pending
            .extend(ir.operands(op).iter().map(|&operand| (operand, varies && keeps_dimensions)));
    }
    true
}

fn operand_count(map: AffineMap, operands: &[Value]) -> Verdict {
    let expected = map.dims() + map.symbols();
    ensure!(
        operands.len() == expected,
        "operand count and affine map dimension and symbol count must match: {} and {expected}",
        operands.len()
    );
    Ok(())
}

fn map_operands(ir: &Ir, map: AffineMap, operands: &[Value]) -> Verdict {
    operand_count(map, operands)?;
    for (position, &operand) in operands.iter().enumerate() {
        let varies = position < map.dims();
        ensure!(
            ir.ty(operand).is_index() && is_affine(ir, operand, varies),
            "operand cannot be used as a {}",
            if varies { "dimension id" } else { "symbol" }
        );
    }
    Ok(())
}

fn map_of(ir: &Ir, op: Op) -> AffineMap {
    ir.attr(op, "map").and_then(Attr::as_map).expect("the op's fields have been checked")
}

pub(super) fn apply(ir: &Ir, op: Op) -> Verdict {
    ensure!(map_of(ir, op).results().len() == 1, "mapping must produce one value");
    extreme(ir, op)
}

pub(super) fn extreme(ir: &Ir, op: Op) -> Verdict {
    ensure!(!map_of(ir, op).results().is_empty(), "affine map expect at least one result");
    operand_count(map_of(ir, op), ir.operands(op))
}

pub(super) fn access(ir: &Ir, op: Op) -> Verdict {
    let (leading, indices) = ir.operands(op).split_at(ir.kind(op).operands.len() - 1);
    let (map, rank) = (map_of(ir, op), ir.ty(leading[leading.len() - 1]).rank());
    ensure!(
        map.results().len() == rank,
        "affine map num results must equal memref rank: {} and {rank}",
        map.results().len()
    );
    memref::verify::locality(ir, op)?;
    map_operands(ir, map, indices)
}

pub(super) fn dma(ir: &Ir, op: Op) -> Verdict {
    let mut rest = ir.operands(op);
    for name in super::syntax::dma_maps(ir.kind(op)) {
        let Some(map) = ir.attr(op, name).and_then(Attr::as_map) else {
            return Err(fault!("requires the affine map '{name}'"));
        };
        let access = rest
            .split_off(..=map.dims() + map.symbols())
            .filter(|access| ir.ty(access[0]).is_memref());
        let Some(access) = access else {
            return Err(fault!("expected a memref and the operands of '{name}'"));
        };
        map_operands(ir, map, &access[1..])?;
    }
    let is_strided = rest.len() == 3 && ir.is::<super::DmaStart>(op);
    ensure!(
        (rest.len() == 1 || is_strided) && rest.iter().all(|&count| ir.ty(count).is_index()),
        "expected the number of elements, and either both stride operands or none"
    );
    Ok(())
}

pub(super) fn counted(ir: &Ir, op: Op) -> Verdict {
    let this = For(op);
    ensure!(this.step(ir) > 0, "expected step to be a positive integer, got {}", this.step(ir));
    for (map, operands) in [
        (this.lower_bound_map(ir), this.lower_bound_operands(ir)),
        (this.upper_bound_map(ir), this.upper_bound_operands(ir)),
    ] {
        ensure!(!map.results().is_empty(), "expected each bound map to have at least one result");
        map_operands(ir, map, operands)?;
    }
    loop_body(ir, op, &[Type::index()], this.inits(ir))?;
    yields_results(ir, op)
}

pub(super) fn branch(ir: &Ir, op: Op) -> Verdict {
    map_operands(ir, If(op).condition(ir).constraints, ir.operands(op))?;
    scf::verify::branches(ir, op)
}

pub(super) fn parallel(ir: &Ir, op: Op) -> Verdict {
    let (this, mut rest) = (Parallel(op), ir.operands(op));
    let steps = this.steps(ir);
    ensure!(steps.iter().all(|&step| step > 0), "expects positive steps");
    same_types(
        ir,
        "the arguments of the body, one for each step",
        ir.arguments(ir.body(op)),
        &vec![Type::index(); steps.len()],
    )?;
    for (map, groups) in [
        (this.lower_bounds_map(ir), this.lower_bounds_groups(ir)),
        (this.upper_bounds_map(ir), this.upper_bounds_groups(ir)),
    ] {
        let is_partition = groups.len() == steps.len()
            && groups.iter().all(|length| (1..=i32::MAX.into()).contains(length));
        ensure!(
            is_partition && groups.iter().sum::<i64>() == map.results().len() as i64,
            "expects for each step a bound of at least one result, but the groups are {groups:?}"
        );
        map_operands(ir, map, rest.split_off(..map.dims() + map.symbols()).unwrap_or_default())?;
    }
    ensure!(rest.is_empty(), "has more operands than its bounds take");
    let reductions = this.reductions(ir);
    ensure!(
        reductions.len() == ir.results(op).len(),
        "a reduction must be specified for each output"
    );
    let fits = |(&kind, &result): (&i64, &Value)| {
        AtomicKind::from_number(kind as u64)
            .is_some_and(|kind| memref::verify::combines(kind, ir.ty(result)))
    };
    ensure!(
        reductions.iter().zip(ir.results(op)).all(fits),
        "result type cannot match reduction attribute"
    );
    yields_results(ir, op)
}

/// `affine.delinearize_index` and `affine.linearize_index`. The first digit needs no radix.
pub(super) fn basis(ir: &Ir, op: Op) -> Verdict {
    let digits =
        if ir.is::<DelinearizeIndex>(op) { ir.results(op) } else { ir.operand_group(op, 0) }.len();
    let basis = mixed_list(ir, op, "static_basis", 1, None)?;
    ensure!(
        digits > 0 && (basis.len() == digits || basis.len() + 1 == digits),
        "should have a basis element for each index, or for each but the first"
    );
    ensure!(
        basis.iter().all(|&radix| radix > 0 || radix == DYNAMIC) || !ir.is::<DelinearizeIndex>(op),
        "no basis element may be statically non-positive"
    );
    Ok(())
}
