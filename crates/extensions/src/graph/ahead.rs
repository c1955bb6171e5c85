//! Finds the tensors that a function computes from its weights alone, the same in every call.
//!
//! Only ops that no schedule has tiled count, and only results that meet an argument: a program
//! that computes on constants throughout means to be run.

use rustc_hash::{FxHashMap, FxHashSet};
use tilewright_ir::dialects::{func, tensor};
use tilewright_ir::interfaces::{Structured, constant_attr, is_pure};
use tilewright_ir::{Ir, Mapping, Op, Rewriter, Type, Value};
use tilewright_transforms::emit;

/// What comes from less data than this is as quickly computed in every call.
const LEAST_BYTES: i64 = 8192;
/// A result that is more times larger than its data is better computed where it is used.
const MAX_GROWTH: i64 = 8;

pub struct Ahead {
    /// The tensors to compute once, in the order of the program.
    pub values: Vec<Value>,
    /// The ops that compute them.
    pub ops: FxHashSet<Op>,
}

/// One of [`Ahead::values`] as a function of its own, which is in no module.
pub struct Recipe {
    pub function: Op,
    /// Constants, and earlier ones of the values.
    pub arguments: Vec<Value>,
}

fn bytes(ty: Type) -> Option<i64> {
    let element = ty.element().bytes().filter(|_| ty.element().is_scalar())?;
    ty.element_count()?.checked_mul(element as i64)
}

fn used_by(ir: &Ir, op: Op) -> Vec<Value> {
    [ir.operands(op), &ir.captured_values(op)].concat()
}

fn is_reshape(ir: &Ir, op: Op) -> bool {
    ir.is::<tensor::CollapseShape>(op) || ir.is::<tensor::ExpandShape>(op)
}

/// The size of a constant's data.
fn stored_bytes(ir: &Ir, value: Value) -> Option<i64> {
    let constant = constant_attr(ir, value)?;
    Some(constant.as_dense().map_or(0, |dense| dense.bytes().len() as i64))
}

impl Ahead {
    pub fn of(ir: &Ir, function: Op) -> Self {
        let mut varying: FxHashSet<_> = ir.arguments(ir.body(function)).iter().copied().collect();
        // For each constant value, the size of the data behind it.
        let mut data = FxHashMap::<Value, i64>::default();
        let (ops, mut wanted) = (Vec::from_iter(ir.ops(ir.body(function))), FxHashSet::default());
        for &op in &ops {
            let used = used_by(ir, op);
            if used.iter().any(|value| varying.contains(value)) {
                varying.extend(ir.results(op));
                wanted.extend(used);
            } else if let Some(stored) = ir.results(op).first().and_then(|&v| stored_bytes(ir, v)) {
                data.insert(ir.result(op, 0), stored);
            } else if (Structured::of(ir, op).is_some() || ir.kind(op).dialect() == "tensor")
                && is_pure(ir, op)
                && let Some(total) = used
                    .iter()
                    .try_fold(0i64, |sum, value| Some(sum.saturating_add(*data.get(value)?)))
            {
                data.extend(ir.results(op).iter().map(|&result| (result, total)));
            } else if !ir.regions(op).is_empty() {
                // Such as the loops that a schedule has made of an op whose result is too large.
                wanted.extend(used);
            }
        }

        let (mut ahead, mut needed) =
            (Self { values: Vec::new(), ops: FxHashSet::default() }, FxHashSet::default());
        for &op in ops.iter().rev() {
            let Some(&total) = ir.results(op).first().and_then(|result| data.get(result)) else {
                continue;
            };
            for &result in
                ir.results(op).iter().filter(|result| wanted.contains(result)).collect::<Vec<_>>()
            {
                let pays = total >= LEAST_BYTES
                    && ir.ty(result).is_tensor()
                    && bytes(ir.ty(result)).is_some_and(|size| size / MAX_GROWTH <= total);
                if pays && !is_reshape(ir, op) && constant_attr(ir, result).is_none() {
                    ahead.values.push(result);
                    needed.insert(result);
                } else {
                    wanted.extend(used_by(ir, op));
                }
            }
            if ir.results(op).iter().any(|result| needed.contains(result)) {
                ahead.ops.insert(op);
                needed.extend(used_by(ir, op));
            }
        }
        ahead.values.reverse();
        ahead
    }

    /// A recipe for each of the values. Large constants are arguments, so equal work reads equal.
    pub fn recipes(&self, rw: &mut Rewriter) -> Vec<Recipe> {
        let values: FxHashSet<_> = self.values.iter().copied().collect();
        self.values.iter().map(|&value| recipe(rw, value, &values)).collect()
    }
}

fn recipe(rw: &mut Rewriter, value: Value, values: &FxHashSet<Value>) -> Recipe {
    let (mut pending, mut seen) = (vec![value], FxHashSet::default());
    let (mut ops, mut arguments) = (Vec::new(), Vec::new());
    while let Some(next) = pending.pop() {
        let Some(op) = rw.defining_op(next).filter(|_| seen.insert(next)) else { continue };
        let is_sibling = rw.defining_op(value) == Some(op);
        if !is_sibling && values.contains(&next) || stored_bytes(rw, next) >= Some(LEAST_BYTES / 8)
        {
            arguments.push(next);
        } else {
            ops.push(op);
            pending.extend(used_by(rw, op));
        }
    }
    ops.sort_by(|&a, &b| rw.is_before(b, a).cmp(&rw.is_before(a, b)));
    ops.dedup();
    let types = rw.types(&arguments);
    let ty = Type::function(&types, &[rw.ty(value)]);
    let function = func::Func::build(rw.after_value(value), "main", ty);
    emit::block(rw, function.body(rw), &types, |rw, parameters| {
        let mut mapping = Mapping::of(&arguments, parameters);
        ops.iter().for_each(|&op| _ = rw.clone_op(op, &mut mapping));
        func::Return::build(rw, &[mapping.get(value)]);
    });
    rw.detach(function.0);
    Recipe { function: function.0, arguments }
}
