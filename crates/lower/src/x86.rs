//! Restates the `x86vector` ops in the `vector` dialect, so that they run on any CPU. `dots` then
//! finds the best instruction for their sums, as for any others.

use crate::rearrange;
use tilewright_extensions::numerics::fusable_product;
use tilewright_ir::dialects::vector::{self, CombiningKind};
use tilewright_ir::dialects::{arith, memref, x86vector};
use tilewright_ir::interfaces::strided_type;
use tilewright_ir::{Diagnostic, Ir, Mixed, Op, OpKind, Rewriter, Type, Value, match_op};
use tilewright_transforms::emit::{self, Layout, Window};
use tilewright_transforms::vector::{Transfer, build};

pub fn restate(rw: &mut Rewriter, function: Op) -> Result<(), Diagnostic> {
    for op in rw.preorder(function) {
        if rw.kind(op).dialect() != "x86vector" {
            continue;
        }
        rw.before(op);
        let result = match_op!(rw, op, {
            x86vector::DotBf16(_) => add_products(rw, op, arith::ExtF::KIND),
            x86vector::DotInt8(_) => add_products(rw, op, arith::ExtSI::KIND),
            x86vector::DotHalves(dot) => dot_halves(rw, dot),
            x86vector::BroadcastFirst(load) => broadcast_first(rw, load),
            x86vector::LoadEven(_) => every_other(rw, op, 0)?,
            x86vector::LoadOdd(_) => every_other(rw, op, 1)?,
            _ => continue
        });
        rw.replace_op(op, &[result]);
    }
    Ok(())
}

/// Adds to each lane of `start` the products of as many neighbours as fall to it.
fn sum_of_groups(rw: &mut Rewriter, start: Value, factors: [Value; 2], extension: OpKind) -> Value {
    let ty = rw.ty(start);
    let shape = [ty.shape()[0], rw.ty(factors[0]).shape()[0] / ty.shape()[0]];
    let [a, b] = factors.map(|factor| {
        let groups = rearrange::reshape(rw, factor, &shape);
        emit::convert(rw, extension, groups, ty.element())
    });
    let terms = fusable_product(rw, a, b);
    vector::MultiDimReduction::build(rw, ty, terms, start, CombiningKind::Add, &[1]).dest(rw)
}

fn add_products(rw: &mut Rewriter, op: Op, extension: OpKind) -> Value {
    let [start, a, b] = [0, 1, 2].map(|position| rw.operand(op, position));
    sum_of_groups(rw, start, [a, b], extension)
}

fn dot_halves(rw: &mut Rewriter, dot: x86vector::DotHalves) -> Value {
    let factors = [dot.a(rw), dot.b(rw)];
    let nothing = rearrange::neutral(rw, CombiningKind::Add, Type::vector(&[2], Type::f32()));
    let totals = sum_of_groups(rw, nothing, factors, arith::ExtF::KIND);
    rearrange::shuffle(rw, totals, totals, &[0, 0, 0, 0, 1, 1, 1, 1])
}

fn broadcast_first(rw: &mut Rewriter, load: x86vector::BroadcastFirst) -> Value {
    let (buffer, ty) = (load.a(rw), rw.ty(load.dst(rw)));
    let corner = vec![Mixed::Const(0); rw.ty(buffer).rank()];
    let first = emit::load(rw, buffer, &corner);
    let wide = emit::resize_float(rw, first, Type::f32());
    build::broadcast(rw, wide, ty)
}

/// The low or the high halves of 32-bit words.
fn every_other(rw: &mut Rewriter, op: Op, half: u32) -> Result<Value, Diagnostic> {
    let (buffer, ty) = (rw.operand(op, 0), rw.ty(rw.result(op, 0)));
    let (element, count) = (rw.ty(buffer).element(), 2 * ty.shape()[0]);
    let Some(run) = leading_run(rw, buffer, count) else {
        let message = format!("`{}` needs a memref with strides", rw.name(op));
        return Err(Diagnostic::error(rw.loc(op), message));
    };
    let (whole, word_type) =
        (Type::vector(rw.ty(run).shape(), element), ty.with_element(Type::int(32)));
    let elements = Transfer::read(rw, run, whole, None).emit(rw, None);
    let row = rearrange::reshape(rw, elements, &[count]);
    let words = vector::BitCast::build(rw, word_type, row).result(rw);
    let distance = emit::number(rw, (half * u16::BITS).into(), word_type);
    let shifted = emit::arithmetic(rw, arith::ShRUI::KIND, &[words, distance]);
    let bits = emit::convert(rw, arith::TruncI::KIND, shifted, Type::int(u16::BITS));
    let narrow = emit::convert(rw, arith::Bitcast::KIND, bits, element);
    Ok(emit::resize_float(rw, narrow, Type::f32()))
}

/// A view of the `count` elements that lie in memory from the start of `buffer`.
fn leading_run(rw: &mut Rewriter, buffer: Value, count: i64) -> Option<Value> {
    if is_run_of(rw, buffer, count) {
        return Some(buffer);
    }
    let (ty, layout) = (rw.ty(buffer), Layout::of(rw, buffer)?);
    let run = strided_type(ty, &[count], &[1], ty.strides_and_offset()?.1);
    let window = Window::new(vec![layout.offset], vec![count.into()]);
    let view = window.create(rw, memref::ReinterpretCast::KIND, &[layout.base], Some(run));
    Some(rw.result(view, 0))
}

fn is_run_of(ir: &Ir, buffer: Value, count: i64) -> bool {
    let ty = ir.ty(buffer);
    let Some((strides, _)) = ty.strides_and_offset() else { return false };
    let dense = Type::row_major_strides(ty.shape());
    ty.element_count() == Some(count)
        && (0..ty.rank()).all(|dim| ty.shape()[dim] == 1 || strides[dim] == dense[dim])
}
