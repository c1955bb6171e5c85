//! Structured ops. Each has a result for every init that is a tensor.

use super::block;
use tilewright_ir::dialects::linalg::{self, IteratorType};
use tilewright_ir::interfaces::{Structured, permuted};
use tilewright_ir::{AffineMap, Attr, Mixed, Op, OpKind, Rewriter, Type, Value};

fn result_types(rw: &Rewriter, inits: &[Value]) -> Vec<Type> {
    rw.types(inits).into_iter().filter(|ty| ty.is_tensor()).collect()
}

/// Fills the empty region of a structured op. `body` maps the operands' elements to the results'.
pub fn scalar_body(
    rw: &mut Rewriter,
    op: Op,
    body: impl FnOnce(&mut Rewriter, &[Value]) -> Vec<Value>,
) {
    let types: Vec<_> = rw.types(rw.operands(op)).into_iter().map(Structured::element_of).collect();
    block(rw, rw.regions(op)[0], &types, |rw, elements| {
        let yielded = body(rw, elements);
        linalg::Yield::build(rw, &yielded);
    });
}

/// A `linalg.generic` whose region is still empty.
pub fn bare_generic(
    rw: &mut Rewriter,
    inputs: &[Value],
    inits: &[Value],
    maps: &[AffineMap],
    iterators: &[IteratorType],
) -> Op {
    linalg::Generic::build(rw, &result_types(rw, inits), inputs, inits, maps, iterators).0
}

pub fn generic(
    rw: &mut Rewriter,
    inputs: &[Value],
    inits: &[Value],
    maps: &[AffineMap],
    iterators: &[IteratorType],
    body: impl FnOnce(&mut Rewriter, &[Value]) -> Vec<Value>,
) -> Op {
    let op = bare_generic(rw, inputs, inits, maps, iterators);
    scalar_body(rw, op, body);
    op
}

/// A `linalg.generic` with a parallel loop for each dimension of `init`. `maps` index the inputs.
pub fn pointwise(
    rw: &mut Rewriter,
    inputs: &[Value],
    maps: &[AffineMap],
    init: Value,
    body: impl FnOnce(&mut Rewriter, &[Value]) -> Value,
) -> Op {
    let rank = rw.ty(init).rank();
    let (maps, iterators) =
        ([maps, &[AffineMap::identity(rank)]].concat(), vec![IteratorType::Parallel; rank]);
    generic(rw, inputs, &[init], &maps, &iterators, |rw, elements| vec![body(rw, elements)])
}

/// A named op whose body is known to fit the operands' types.
pub fn named(
    rw: &mut Rewriter,
    kind: OpKind,
    inputs: &[Value],
    init: Value,
    attrs: &[(&str, Attr)],
) -> Op {
    linalg::build_named(rw, kind, inputs, &[init], attrs).expect("types that fit the op's body")
}

pub fn fill(rw: &mut Rewriter, scalar: Value, init: Value) -> Op {
    named(rw, linalg::Fill::KIND, &[scalar], init, &[])
}

pub fn copy(rw: &mut Rewriter, source: Value, init: Value) -> Op {
    named(rw, linalg::Copy::KIND, &[source], init, &[])
}

/// Dimension `i` of `init` is dimension `order[i]` of `source`.
pub fn transpose(rw: &mut Rewriter, source: Value, init: Value, order: &[i64]) -> Op {
    named(rw, linalg::Transpose::KIND, &[source], init, &[("permutation", Attr::i64_array(order))])
}

/// As [`transpose`], into a new tensor.
pub fn transposed(rw: &mut Rewriter, source: Value, order: &[i64]) -> Value {
    let sizes = permuted(&super::dims_as_typed(rw, source), order);
    let init = super::empty(rw, &sizes, rw.ty(source).element());
    let op = transpose(rw, source, init, order);
    rw.result(op, 0)
}

/// A new tensor with `scalar` in every element.
pub fn filled(rw: &mut Rewriter, sizes: &[Mixed], scalar: Value) -> Value {
    let init = super::empty(rw, sizes, rw.ty(scalar));
    let op = fill(rw, scalar, init);
    rw.result(op, 0)
}
