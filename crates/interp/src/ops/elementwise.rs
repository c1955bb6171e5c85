//! Constants, and the ops that apply a scalar function to each element of their operands.

use tilewright_ir::dialects::{arith, index, math, tw, ub, vector};
use tilewright_ir::{Ir, Op, match_op};

use crate::VSCALE;
use crate::data::{Data, element};
use crate::fault::{Result, fault};
use crate::machine::Machine;
use crate::scalar::{self, Comparison, Function, Types};
use crate::view::{View, zero_lanes};

pub(crate) type Lanewise = (Function, Types);

/// The value of an op that has no operands and always gives the same.
pub(super) fn constant(ir: &Ir, op: Op) -> Option<Result<Data>> {
    let ty = ir.ty(*ir.results(op).first()?);
    Some(match_op!(ir, op, {
        arith::Constant(constant) => Data::constant(constant.value(ir), ty),
        index::Constant(constant) => Ok(Data::index(constant.value(ir))),
        index::BoolConstant(constant) => Ok(Data::Scalar(constant.value(ir).into())),
        index::SizeOf(_) => Ok(Data::index(64)),
        ub::Poison(_) => Data::undefined(ty),
        vector::VScale(_) => Ok(Data::index(VSCALE as i64)),
        _ => return None,
    }))
}

/// The function behind each result, if `op` is elementwise.
pub(super) fn functions(ir: &Ir, op: Op) -> Result<Option<Vec<Lanewise>>> {
    let is_scalar_dialect = matches!(ir.kind(op).dialect(), "arith" | "math" | "index" | "tw");
    // A choice between two whole values works on any type, so it is control flow.
    let chooses_whole = ir.view::<arith::Select>(op).is_some_and(|select| {
        !ir.ty(select.condition(ir)).is_shaped() && !ir.ty(select.result(ir)).is_scalar()
    });
    if !(is_scalar_dialect || ir.is::<vector::FMA>(op))
        || chooses_whole
        || ir.operands(op).is_empty()
    {
        return Ok(None);
    }
    let operand = |position| element(ir.ty(ir.operand(op, position)));
    let function = |result| -> Result<Function> {
        Ok(match_op!(ir, op, {
            arith::CmpF(cmp) => Function::Compare(Comparison::named(cmp.predicate(ir).name())),
            arith::CmpI(cmp) => Function::Compare(Comparison::named(cmp.predicate(ir).name())),
            index::Cmp(cmp) => Function::Compare(Comparison::named(cmp.pred(ir).name())),
            arith::TruncF(narrow) => Function::Narrow(narrow.roundingmode(ir)),
            arith::ScalingExtF(_) => Function::Scaled(operand(1)?, |value, scale| value * scale, None),
            arith::ScalingTruncF(narrow) => {
                Function::Scaled(operand(1)?, |value, scale| value / scale, narrow.roundingmode(ir))
            },
            tw::Dot(dot) => scalar::dot(dot.kind(ir)),
            math::FPowI(_) => Function::IntegerPower(operand(1)?),
            _ => scalar::named(ir.name(op), result)
                .ok_or_else(|| fault!("`{}` is not supported when running a program", ir.name(op)))?,
        }))
    };
    let lanewise = ir.results(op).iter().enumerate().map(|(position, &result)| {
        Ok((function(position)?, Types { from: operand(0)?, to: element(ir.ty(result))? }))
    });
    lanewise.collect::<Result<_>>().map(Some)
}

/// Three operands from a list of one to three; the last stands in for those that are missing.
pub(super) fn padded<T: Copy>(operands: &[T]) -> [T; 3] {
    [0, 1, 2].map(|position| operands[position.min(operands.len() - 1)])
}

pub(super) fn run(machine: &mut Machine, op: Op, functions: &[Lanewise]) -> Result<()> {
    let ir = machine.ir;
    let (operands, results) = (ir.operands(op), ir.results(op));
    if !ir.ty(results[0]).is_shaped() {
        let [a, b, c] = padded(operands).map(|operand| machine.bits(operand));
        let (a, b, c) = ([a?], [b?], [c?]);
        for (&result, &(function, types)) in results.iter().zip(functions) {
            let mut out = [0];
            function.apply(types, [&a, &b, &c], &mut out)?;
            machine.set(result, out[0].into());
        }
        return Ok(());
    }
    let sizes = machine.view(operands[0])?.sizes.clone();
    let mut lanes = Vec::new();
    for &operand in operands {
        let view = machine.view(operand)?;
        if view.sizes != sizes {
            return Err(fault!("the operands have the shapes {sizes:?} and {:?}", view.sizes));
        }
        lanes.push(view.lanes()?);
    }
    let lanes: Vec<&[u64]> = lanes.iter().map(Vec::as_slice).collect();
    let mut out = zero_lanes(lanes[0].len())?;
    for (&result, &(function, types)) in results.iter().zip(functions) {
        function.apply(types, padded(&lanes), &mut out)?;
        machine.set(result, View::from_lanes(types.to, &sizes, &out)?.into());
    }
    Ok(())
}
