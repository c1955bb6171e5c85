//! The `affine` dialect.

use tilewright_ir::dialects::{affine, memref};
use tilewright_ir::{AffineMap, Value};

use super::control::{Steps, for_each_point};
use super::shaped::{load, store};
use super::vector_memory::{load_contiguous, store_contiguous};
use crate::data::{Data, element};
use crate::fault::{Result, fault};
use crate::machine::Machine;
use crate::scalar::{self, Function};
use crate::tracking::Workers;

meanings! {
    affine::Apply => |m, op| lowest(m, op.map(m.ir), op.map_operands(m.ir)),
    affine::Min => |m, op| lowest(m, op.map(m.ir), op.operands(m.ir)),
    affine::Max => |m, op| highest(m, op.map(m.ir), op.operands(m.ir)),
    affine::Load => |m, op| load(m, op.0, op.memref(m.ir), &evaluate(m, op.map(m.ir), op.indices(m.ir))?),
    affine::Store => |m, op| {
        let index = evaluate(m, op.map(m.ir), op.indices(m.ir))?;
        store(m, op.value(m.ir), &*m.view(op.memref(m.ir))?, &index)
    },
    affine::VectorLoad => |m, op| {
        load_contiguous(m, op.0, op.memref(m.ir), &evaluate(m, op.map(m.ir), op.indices(m.ir))?)
    },
    affine::VectorStore => |m, op| {
        let index = evaluate(m, op.map(m.ir), op.indices(m.ir))?;
        store_contiguous(m, op.value(m.ir), op.memref(m.ir), &index)
    },
    affine::Prefetch => |_, _| Ok(()),
    affine::For => |m, op| {
        let first = highest(m, op.lower_bound_map(m.ir), op.lower_bound_operands(m.ir))?;
        let end = lowest(m, op.upper_bound_map(m.ir), op.upper_bound_operands(m.ir))?;
        Steps::new(first, end, op.step(m.ir))?.carry(m, op.0, op.inits(m.ir))
    },
    affine::If => |m, op| {
        let set = op.condition(m.ir);
        let sums = evaluate(m, set.constraints, op.operands(m.ir))?;
        let holds = sums.iter().zip(&set.is_equality).all(|(&sum, &exact)| sum == 0 || (sum > 0 && !exact));
        m.run_region(if holds { op.then_region(m.ir) } else { op.else_region(m.ir) }, Vec::new())
    },
    affine::Parallel => parallel,
    affine::DelinearizeIndex => delinearize,
    affine::LinearizeIndex => |m, op| {
        let (basis, digits) = (m.joined(op.static_basis(m.ir), op.dynamic_basis(m.ir))?, m.ints(op.multi_index(m.ir))?);
        let Some((&first, rest)) = digits.split_first() else { return Ok(0) };
        let radices = &basis[basis.len() - rest.len()..];
        Ok(rest.iter().zip(radices).fold(first, |sum, (&digit, &radix)| sum.wrapping_mul(radix).wrapping_add(digit)))
    },
}

fn evaluate(m: &Machine, map: AffineMap, operands: &[Value]) -> Result<Vec<i64>> {
    map.evaluate(&m.ints(operands)?)
        .ok_or_else(|| fault!("division by zero, or overflow, in an affine map"))
}

fn lowest(m: &Machine, map: AffineMap, operands: &[Value]) -> Result<i64> {
    Ok(evaluate(m, map, operands)?.into_iter().min().unwrap_or(i64::MAX))
}

fn highest(m: &Machine, map: AffineMap, operands: &[Value]) -> Result<i64> {
    Ok(evaluate(m, map, operands)?.into_iter().max().unwrap_or(i64::MIN))
}

fn delinearize(m: &mut Machine, op: affine::DelinearizeIndex) -> Result<Vec<Data>> {
    let ir = m.ir;
    let basis = m.joined(op.static_basis(ir), op.dynamic_basis(ir))?;
    let (mut rest, mut digits) = (m.int(op.linear_index(ir))?, Vec::new());
    for &radix in basis.iter().rev().take(op.multi_index(ir).len().saturating_sub(1)) {
        if radix <= 0 {
            return Err(fault!("an element of the basis is {radix}, but it must be positive"));
        }
        digits.push(rest.rem_euclid(radix));
        rest = rest.div_euclid(radix);
    }
    Ok(digits.into_iter().chain([rest]).rev().map(Data::index).collect())
}

fn parallel(m: &mut Machine, op: affine::Parallel) -> Result<Vec<Data>> {
    let ir = m.ir;
    let (lower, upper) = op
        .map_operands(ir)
        .split_at(op.lower_bounds_map(ir).dims() + op.lower_bounds_map(ir).symbols());
    let bounds =
        |map, operands, groups: Vec<i64>, tighter: fn(i64, i64) -> i64| -> Result<Vec<i64>> {
            let mut all = evaluate(m, map, operands)?.into_iter();
            Ok(groups
                .iter()
                .filter_map(|&count| all.by_ref().take(count as usize).reduce(tighter))
                .collect())
        };
    let first = bounds(op.lower_bounds_map(ir), lower, op.lower_bounds_groups(ir), i64::max)?;
    let end = bounds(op.upper_bounds_map(ir), upper, op.upper_bounds_groups(ir), i64::min)?;
    let mut totals = Vec::new();
    for (&result, kind) in op.results(ir).iter().zip(op.reductions(ir)) {
        let kind = memref::AtomicKind::from_number(kind as u64).map_or("", |kind| kind.name());
        let element = element(ir.ty(result))?;
        totals.push((scalar::combiner(kind, element)?, element, scalar::neutral(kind, element)));
    }
    let grid = Steps::all(&first, &end, &op.steps(ir))?;
    for_each_point(m, (op.0, Workers::Iterations), &grid, |m, point| {
        m.run_block(ir.body(op.0), point)?;
        for ((combine, element, total), &term) in totals.iter_mut().zip(ir.yielded(ir.body(op.0))) {
            *total = Function::combine(*combine, *element, *total, m.bits(term)?)?;
        }
        Ok(())
    })?;
    Ok(totals.into_iter().map(|total| total.2.into()).collect())
}
