//! The `vector` ops that combine lanes. Each is a loop nest that folds terms into an accumulator.

use tilewright_ir::dialects::vector::{self, CombiningKind};
use tilewright_ir::{AffineMap, Op};

use super::result_type;
use super::structured::{Instruction, Program, loop_extents};
use super::vector_memory::enclosing_mask;
use crate::data::{Data, element, static_sizes};
use crate::fault::{Result, fault};
use crate::machine::Machine;
use crate::nest::{Nest, Operand};
use crate::scalar::{self, Types};
use crate::view::{Owner, View, for_each_index};

meanings! {
    vector::Contraction => |m, op| {
        let ir = m.ir;
        let factors = [&*m.view(op.lhs(ir))?, &*m.view(op.rhs(ir))?];
        let acc = m.destination(op.0, op.acc(ir))?;
        accumulate(m, op.0, op.kind(ir), &factors, acc, &op.indexing_maps(ir))
    },
    vector::MultiDimReduction => |m, op| {
        let (ir, source) = (m.ir, m.view(op.source(m.ir))?);
        let kept = (0..source.rank()).filter(|&dim| !op.reduction_dims(ir).contains(&(dim as i64)));
        let maps = [AffineMap::identity(source.rank()), AffineMap::picking(source.rank(), kept)];
        let acc = m.destination(op.0, op.acc(ir))?;
        accumulate(m, op.0, op.kind(ir), &[&source], acc, &maps)
    },
    vector::Reduction => reduction,
    vector::OuterProduct => outer_product,
    vector::Scan => scan,
}

/// Folds the product of `factors` into `acc` at each point that the mask around `op` leaves on.
/// `maps` index the factors and then `acc`.
fn accumulate(
    m: &Machine,
    op: Op,
    kind: CombiningKind,
    factors: &[&View],
    acc: View,
    maps: &[AffineMap],
) -> Result<View> {
    let (to, mask) = (acc.element, enclosing_mask(m, op)?);
    let extents = loop_extents(maps, &[factors, &[&acc]].concat())?;
    let operands =
        factors.iter().zip(maps).map(|(factor, &map)| Operand::through(factor, map, &extents));
    let mut inputs = operands.collect::<Result<Vec<_>>>()?;
    inputs.extend(mask.as_ref().map(|mask| Operand::Strided((**mask).clone())));

    let total = inputs.len();
    let mut program = Program { operands: total + 1, ..Program::default() };
    let mut apply = |name: &str, from, operands| -> Result<usize> {
        Ok(program.push(Instruction::Apply(
            op,
            (scalar::combiner(name, to)?, Types { from, to }),
            operands,
        )))
    };
    let mut term = None;
    for (mut register, factor) in factors.iter().enumerate() {
        if factor.element != to {
            let widen = match (factor.element.is_float(), to.is_float()) {
                (true, true) => "extf",
                (false, true) => "sitofp",
                (false, false) => "extsi",
                (true, false) => {
                    return Err(fault!("cannot add {} products into {to}", factor.element));
                }
            };
            register = apply(widen, factor.element, [register; 3])?;
        }
        term =
            Some(term.map_or(Ok(register), |term| apply("mul", to, [term, register, register]))?);
    }
    let mut updated = apply(kind.name(), to, [total, term.unwrap_or(total), total])?;
    if mask.is_some() {
        updated = apply("select", to, [factors.len(), updated, total])?;
    }
    program.yielded = vec![updated];

    let map = maps[factors.len()];
    let outputs = vec![Operand::through(&acc, map, &extents)?];
    let independent = map.as_projected_permutation().unwrap_or_default();
    program.run(m, &Nest { extents, inputs, outputs, independent })?;
    Ok(acc)
}

fn reduction(m: &mut Machine, op: vector::Reduction) -> Result<Data> {
    let (ir, source) = (m.ir, m.view(op.vector(m.ir))?);
    let combine = scalar::combiner(op.kind(ir).name(), source.element)?;
    let mask = enclosing_mask(m, op.0)?.map(|mask| mask.lanes()).transpose()?;
    let mut total = op.acc(ir).map(|acc| m.bits(acc)).transpose()?;
    for (lane, bits) in source.lanes()?.into_iter().enumerate() {
        if mask.as_ref().is_none_or(|mask| mask[lane] != 0) {
            total =
                Some(total.map_or(Ok(bits), |total| combine.combine(source.element, total, bits))?);
        }
    }
    Ok(total.unwrap_or_else(|| scalar::neutral(op.kind(ir).name(), source.element)).into())
}

fn outer_product(m: &mut Machine, op: vector::OuterProduct) -> Result<View> {
    let (ir, ty) = (m.ir, result_type(m, op.0));
    let (lhs, rhs) = (m.view(op.lhs(ir))?, m.view(op.rhs(ir))?);
    let (kind, acc) = match op.acc(ir) {
        Some(acc) => (op.kind(ir), m.destination(op.0, acc)?),
        None => {
            let ones = View::splat(element(ty)?, &static_sizes(ty)?, element(ty)?.encode(1.0))?;
            (CombiningKind::Mul, ones.copy(Owner::Host)?)
        }
    };
    let rank = acc.rank();
    let maps = [
        AffineMap::picking(rank, [0]),
        AffineMap::picking(rank, 1..rank),
        AffineMap::identity(rank),
    ];
    accumulate(m, op.0, kind, &[&lhs, &rhs], acc, &maps)
}

/// An inclusive scan starts from the first element, and an exclusive one from the initial value.
fn scan(m: &mut Machine, op: vector::Scan) -> Result<Vec<Data>> {
    let (ir, source) = (m.ir, m.view(op.source(m.ir))?);
    let (element, axis) = (source.element, op.reduction_dim(ir) as usize);
    let combine = scalar::combiner(op.kind(ir).name(), element)?;
    let (scanned, last) = (source.copy(Owner::Host)?, m.destination(op.0, op.initial_value(ir))?);
    let rows = scanned.select_dims((0..source.rank()).filter(|&dim| dim != axis).chain([axis]));
    for_each_index(&last.sizes, |at| {
        let row = rows.at(at)?;
        let mut terms = row.lanes()?;
        if !op.inclusive(ir) {
            terms.pop();
            terms.insert(0, last.load(at)?);
        }
        let mut total = None;
        for (column, term) in (0..).zip(terms) {
            let sum = total.map_or(Ok(term), |total| combine.combine(element, total, term))?;
            total = Some(sum);
            row.store(&[column], sum).and(last.store(at, sum))?;
        }
        Ok(())
    })?;
    Ok(vec![scanned.into(), last.into()])
}
