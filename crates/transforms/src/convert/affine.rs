//! `affine` ops become `scf`, `memref`, `vector` and `arith` ops.

use crate::emit;
use tilewright_ir::affine::{BinaryOp, ExprKind};
use tilewright_ir::dialects::arith::{self, CmpIPredicate};
use tilewright_ir::dialects::memref::{self, AtomicKind};
use tilewright_ir::dialects::{affine, scf, vector};
use tilewright_ir::{
    AffineExpr, AffineMap, Attr, Mixed, NewOp, Op, OpKind, Rewriter, Type, Value, match_op,
};

fn binary(rw: &mut Rewriter, kind: OpKind, a: Value, b: Value) -> Value {
    emit::arithmetic(rw, kind, &[a, b])
}

/// Computes `expr` with `arith` ops.
pub fn expand_expr(
    rw: &mut Rewriter,
    expr: AffineExpr,
    dims: &[Value],
    symbols: &[Value],
) -> Value {
    let (op, lhs, rhs) = match *expr.kind() {
        ExprKind::Const(constant) => return emit::index(rw, constant),
        ExprKind::Dim(at) => return dims[at],
        ExprKind::Symbol(at) => return symbols[at],
        ExprKind::Binary(op, lhs, rhs) => (op, lhs, rhs),
    };
    let (a, b) = (expand_expr(rw, lhs, dims, symbols), expand_expr(rw, rhs, dims, symbols));
    match op {
        BinaryOp::Add => binary(rw, arith::AddI::KIND, a, b),
        BinaryOp::Mul => arith::MulI::build(rw, Type::index(), a, b)
            .set_overflow_flags(rw, arith::Overflow::NSW)
            .result(rw),
        BinaryOp::FloorDiv => binary(rw, arith::FloorDivSI::KIND, a, b),
        BinaryOp::CeilDiv => binary(rw, arith::CeilDivSI::KIND, a, b),
        BinaryOp::Mod => {
            let remainder = binary(rw, arith::RemSI::KIND, a, b);
            let is_negative = emit::compare(rw, remainder, CmpIPredicate::Slt, 0);
            let raised = binary(rw, arith::AddI::KIND, remainder, b);
            emit::arithmetic(rw, arith::Select::KIND, &[is_negative, raised, remainder])
        }
    }
}

fn expand_map(rw: &mut Rewriter, map: AffineMap, operands: &[Value]) -> Vec<Value> {
    let (dims, symbols) = operands.split_at(map.dims());
    map.results().iter().map(|&result| expand_expr(rw, result, dims, symbols)).collect()
}

/// Combines one or more values with `kind`.
fn combined(rw: &mut Rewriter, kind: OpKind, values: &[Value]) -> Value {
    values[1..].iter().fold(values[0], |all, &next| binary(rw, kind, all, next))
}

/// The results of the map that an attribute holds, on a group of operands.
fn expand_attr(rw: &mut Rewriter, op: Op, name: &str, group: usize) -> Vec<Value> {
    let (map, operands) = (
        rw.attr(op, name).and_then(Attr::as_map).expect("a verified op"),
        rw.operand_group(op, group).to_vec(),
    );
    expand_map(rw, map, &operands)
}

/// Replaces `op` if it is an `affine` op, but not the ops within it. Says whether it did.
pub fn lower_affine(rw: &mut Rewriter, op: Op) -> bool {
    rw.kind(op).dialect() == "affine" && rw.scoped(|rw| lower(rw.before(op), op)).is_some()
}

fn lower(rw: &mut Rewriter, op: Op) -> Option<()> {
    let results = match_op!(rw, op, {
        affine::Apply(_) => expand_attr(rw, op, "map", 0),
        affine::Min(_) => vec![extreme(rw, op, "map", 0, arith::MinSI::KIND)],
        affine::Max(_) => vec![extreme(rw, op, "map", 0, arith::MaxSI::KIND)],
        affine::DelinearizeIndex(this) => digits(rw, this),
        affine::LinearizeIndex(this) => vec![number(rw, this)],
        affine::Load(_) => return access(rw, op, memref::Load::KIND),
        affine::Store(_) => return access(rw, op, memref::Store::KIND),
        affine::VectorLoad(_) => return access(rw, op, vector::Load::KIND),
        affine::VectorStore(_) => return access(rw, op, vector::Store::KIND),
        affine::Prefetch(_) => return access(rw, op, memref::Prefetch::KIND),
        affine::For(this) => return counted_loop(rw, this),
        affine::If(this) => return branch(rw, this),
        affine::Parallel(this) => return parallel_loop(rw, this),
        _ => return None,
    });
    rw.replace_op(op, &results);
    Some(())
}

fn extreme(rw: &mut Rewriter, op: Op, name: &str, group: usize, kind: OpKind) -> Value {
    let values = expand_attr(rw, op, name, group);
    combined(rw, kind, &values)
}

/// The radices of the digits after the first.
fn inner_radices(rw: &mut Rewriter, basis: &[Mixed], digits: usize) -> Vec<Value> {
    emit::values(rw, &basis[basis.len() + 1 - digits..])
}

fn digits(rw: &mut Rewriter, this: affine::DelinearizeIndex) -> Vec<Value> {
    let (basis, count) =
        (Mixed::join(this.static_basis(rw), this.dynamic_basis(rw)), rw.results(this.0).len());
    let (mut digits, (rest, radix)) =
        (vec![this.linear_index(rw)], (AffineExpr::dim(0), AffineExpr::symbol(0)));
    for value in inner_radices(rw, &basis, count).into_iter().rev() {
        let split = [rest.floor_div(radix), rest % radix]
            .map(|expr| expand_expr(rw, expr, &digits[..1], &[value]));
        digits.splice(..1, split);
    }
    digits
}

fn number(rw: &mut Rewriter, this: affine::LinearizeIndex) -> Value {
    let (basis, digits) =
        (Mixed::join(this.static_basis(rw), this.dynamic_basis(rw)), this.multi_index(rw).to_vec());
    let radices = inner_radices(rw, &basis, digits.len());
    let step = AffineExpr::dim(0) * AffineExpr::symbol(0) + AffineExpr::dim(1);
    digits[1..].iter().zip(radices).fold(digits[0], |number, (&digit, radix)| {
        expand_expr(rw, step, &[number, digit], &[radix])
    })
}

/// The op of `kind` has the same leading operands, results and other attributes.
fn access(rw: &mut Rewriter, op: Op, kind: OpKind) -> Option<()> {
    let last = rw.kind(op).operands.len() - 1;
    let mut new = NewOp::new(kind);
    new.operands = rw.operands(op)[..last].into();
    new.operands.extend(expand_attr(rw, op, "map", last));
    new.result_types = rw.types(rw.results(op)).into();
    kind.attrs.iter().for_each(|field| new.set_attr(field.name, rw.attr(op, field.name)));
    let new = rw.create(new);
    rw.replace_op_with(op, new);
    Some(())
}

/// Gives `new` the regions and the place of `op`, with `scf.yield` as terminator.
fn take_over(rw: &mut Rewriter, op: Op, new: Op) -> Option<()> {
    for (from, to) in rw.regions(op).to_vec().into_iter().zip(rw.regions(new).to_vec()) {
        rw.move_region(from, to);
        if let Some(old) =
            rw.entry_block(to).and_then(|block| rw.view::<affine::Yield>(rw.last_op(block)?))
        {
            let yielded = old.operands(rw).to_vec();
            scf::Yield::build(rw.before(old.0), &yielded);
            rw.erase(old.0);
        }
    }
    rw.discardable_attrs(op).iter().for_each(|&(name, value)| rw.set_attr(new, name, Some(value)));
    rw.replace_op_with(op, new);
    Some(())
}

fn counted_loop(rw: &mut Rewriter, this: affine::For) -> Option<()> {
    let lower = extreme(rw, this.0, "lowerBoundMap", 0, arith::MaxSI::KIND);
    let upper = extreme(rw, this.0, "upperBoundMap", 1, arith::MinSI::KIND);
    let (step, inits) = (emit::index(rw, this.step(rw)), this.inits(rw).to_vec());
    let new = scf::For::build(rw, &rw.types(&inits), lower, upper, step, &inits);
    take_over(rw, this.0, new.0)
}

fn branch(rw: &mut Rewriter, this: affine::If) -> Option<()> {
    let (set, operands) = (this.condition(rw), this.operands(rw).to_vec());
    let tests: Vec<_> =
        (expand_map(rw, set.constraints, &operands).into_iter().zip(&set.is_equality))
            .map(|(value, &is_equality)| {
                emit::compare(
                    rw,
                    value,
                    if is_equality { CmpIPredicate::Eq } else { CmpIPredicate::Sge },
                    0,
                )
            })
            .collect();
    let condition = combined(rw, arith::AndI::KIND, &tests);
    let new = scf::If::build(rw, &rw.types(this.results(rw)), condition);
    take_over(rw, this.0, new.0)
}

/// The op that combines values of type `ty`, and the value that it leaves unchanged.
fn reduction(kind: AtomicKind, ty: Type) -> Option<(OpKind, Attr)> {
    let (number, least) =
        (|value| Attr::number(value, ty), i64::MIN >> 64u32.checked_sub(ty.bits()?.max(1))?);
    Some(match kind {
        AtomicKind::AddF => (arith::AddF::KIND, number(0.0)),
        AtomicKind::AddI => (arith::AddI::KIND, number(0.0)),
        AtomicKind::MulF => (arith::MulF::KIND, number(1.0)),
        AtomicKind::MulI => (arith::MulI::KIND, number(1.0)),
        AtomicKind::AndI => (arith::AndI::KIND, number(-1.0)),
        AtomicKind::OrI => (arith::OrI::KIND, number(0.0)),
        AtomicKind::XOrI => (arith::XOrI::KIND, number(0.0)),
        AtomicKind::MaximumF => (arith::MaximumF::KIND, number(f64::NEG_INFINITY)),
        AtomicKind::MinimumF => (arith::MinimumF::KIND, number(f64::INFINITY)),
        AtomicKind::MaxNumF => (arith::MaxNumF::KIND, number(f64::NAN)),
        AtomicKind::MinNumF => (arith::MinNumF::KIND, number(f64::NAN)),
        AtomicKind::MaxS => (arith::MaxSI::KIND, Attr::int(least, ty)),
        AtomicKind::MinS => (arith::MinSI::KIND, Attr::int(!least, ty)),
        AtomicKind::MaxU => (arith::MaxUI::KIND, number(0.0)),
        AtomicKind::MinU => (arith::MinUI::KIND, number(-1.0)),
        AtomicKind::Assign => return None,
    })
}

fn parallel_loop(rw: &mut Rewriter, this: affine::Parallel) -> Option<()> {
    let (types, operands) = (rw.types(this.results(rw)), this.map_operands(rw).to_vec());
    let kinds = this
        .reductions(rw)
        .into_iter()
        .zip(&types)
        .map(|(kind, &ty)| reduction(AtomicKind::from_number(kind as u64)?, ty));
    let (combiners, neutrals): (Vec<_>, Vec<_>) = kinds
        .collect::<Option<Vec<_>>>()
        .filter(|_| !this.steps(rw).is_empty())?
        .into_iter()
        .unzip();
    let (lower, upper) = (this.lower_bounds_map(rw), this.upper_bounds_map(rw));
    let (lower_operands, upper_operands) = operands.split_at(lower.dims() + lower.symbols());
    let sides = [
        (lower, lower_operands, this.lower_bounds_groups(rw), arith::MaxSI::KIND),
        (upper, upper_operands, this.upper_bounds_groups(rw), arith::MinSI::KIND),
    ];
    let [lowers, uppers] = sides.map(|(map, operands, lengths, kind)| {
        let mut terms = expand_map(rw, map, operands).into_iter();
        lengths
            .into_iter()
            .map(|length| {
                combined(rw, kind, &terms.by_ref().take(length as usize).collect::<Vec<_>>())
            })
            .collect::<Vec<_>>()
    });
    let steps: Vec<_> = this.steps(rw).into_iter().map(|step| emit::index(rw, step)).collect();
    let inits: Vec<_> = neutrals.into_iter().map(|neutral| emit::constant(rw, neutral)).collect();
    let new = scf::Parallel::build(rw, &types, &lowers, &uppers, &steps, &inits);
    let old = rw.last_op(rw.body(this.0))?;
    let mut reduce = NewOp { operands: rw.operands(old).into(), ..NewOp::new(scf::Reduce::KIND) };
    for (kind, ty) in combiners.into_iter().zip(types) {
        let region = rw.new_region();
        emit::block(rw, region, &[ty, ty], |rw, pair| {
            let result = binary(rw, kind, pair[0], pair[1]);
            scf::ReduceReturn::build(rw, result);
        });
        reduce.regions.push(region);
    }
    rw.before(old).create(reduce);
    rw.erase(old);
    take_over(rw, this.0, new.0)
}
