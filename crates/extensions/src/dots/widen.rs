//! Computes one factor of a product into a dense copy, which the product then reads.
//!
//!     c[m, n] += a[m, k] * (q[k, n] * s[n])   =>   w[k, n] = q[k, n] * s[n]; c[m, n] += a[m, k] * w[k, n]
//!
//! On a block of the product, that widens each weight once for all rows, and only into the cache.

use crate::regular::{Draft, Operand, Replica, sources};
use crate::reindex::dense_buffer;
use tilewright_analysis::contraction::Contraction;
use tilewright_ir::dialects::linalg::{self, IteratorType};
use tilewright_ir::interfaces::{Structured, is_pure};
use tilewright_ir::{AffineExpr, AffineMap, Ir, Op, Rewriter, Value};
use tilewright_transforms::emit;
use tilewright_transforms::refusal::{Refusable, refuse};
use tilewright_transforms::structured::{expect_on_tensors, loop_index};

/// A factor of a product that is computed from some of its inputs.
pub struct ComputedFactor {
    value: Value,
    inputs: Vec<usize>,
    /// The loops that it depends on, in their order.
    pub loops: Vec<usize>,
    indices: Vec<linalg::Index>,
}

impl ComputedFactor {
    /// The one that `input` is part of, unless that is the input's element itself or has windows.
    pub fn of(ir: &Ir, op: Structured, input: usize) -> Option<Self> {
        let (product, maps) = (Contraction::product(ir, op)?, op.maps(ir));
        let arguments = ir.arguments(op.body(ir));
        let element = arguments[..op.inputs(ir).len()].get(input)?;
        let factors = ir.operands(product.multiplication?).iter().copied();
        let mut factors = factors.map(|value| (value, sources(ir, op, value)));
        let (value, behind) = factors.find(|entry| entry.1.contains(element))?;

        let inputs: Vec<_> =
            (0..maps.len()).filter(|&at| behind.contains(&arguments[at])).collect();
        let mut indices = op.index_ops(ir);
        indices.retain(|index| behind.contains(&ir.result(index.0, 0)));
        let is_used = |&dim: &usize| {
            inputs.iter().any(|&input| maps[input].uses_dim(dim))
                || indices.iter().any(|index| index.dim(ir) as usize == dim)
        };
        let loops = (0..op.loop_count(ir)).filter(is_used).collect();
        let is_plain =
            |&at: &usize| at < op.inputs(ir).len() && maps[at].is_projected_permutation();
        let suits = value != *element
            && inputs.iter().all(is_plain)
            && op.is_on_tensors(ir)
            && is_pure(ir, op.0);
        suits.then_some(Self { value, inputs, loops, indices })
    }
}

/// The copy has the factor's loops as its dimensions, with `last` at the end. Gives the new product
/// and the op that makes the copy.
pub fn widen(rw: &mut Rewriter, op: Op, input: i64, last: i64) -> Refusable<[Op; 2]> {
    let product = expect_on_tensors(rw, "widen", op)?;
    let factor =
        usize::try_from(input).ok().and_then(|input| ComputedFactor::of(rw, product, input));
    let Some(mut factor) = factor else {
        let reason =
            format!("it is no product that computes a factor from input #{input} without windows");
        return refuse(rw, "widen", op, reason, "use `transform.tw.pack`");
    };
    if !factor.loops.iter().any(|&dim| dim as i64 == last) {
        let reason = format!("that factor does not depend on loop d{last}");
        return refuse(rw, "widen", op, reason, format!("name one of {:?}", factor.loops));
    }
    factor.loops.sort_by_key(|&dim| dim as i64 == last);

    let old = Draft::of(rw.before(op), product);
    let copy = compute(rw, product, &old, &factor);
    let map = AffineMap::picking(old.iterators.len(), factor.loops.iter().copied());
    let mut draft = old.clone();
    draft.inputs.push(Operand { value: rw.result(copy, 0), map });
    let (count, yielded) = (old.inputs.len(), rw.yielded(product.body(rw)).to_vec());
    let reader = draft.build(rw, |rw, inputs, outputs| {
        let mut body = Replica::new(rw, product, &[&inputs[..count], outputs].concat());
        body.mapping.insert(factor.value, inputs[count]);
        yielded.iter().map(|&value| body.get(rw, value)).collect()
    });
    rw.replace_op_with(op, reader);
    Ok([reader, copy])
}

fn compute(rw: &mut Rewriter, product: Structured, old: &Draft, factor: &ComputedFactor) -> Op {
    let (rank, extents) = (factor.loops.len(), product.extent_sources(rw));
    let position = |dim: usize| factor.loops.iter().position(|&own| own == dim).unwrap_or(0);
    let renumbered: Vec<_> = (0..extents.len()).map(|dim| AffineExpr::dim(position(dim))).collect();
    let restate = |&input: &usize| {
        let Operand { value, map } = old.inputs[input];
        let indices = map.results().iter().map(|index| index.replace(&renumbered, &[]));
        Operand { value, map: AffineMap::of(rank, 0, indices) }
    };
    let size = |&dim: &usize| emit::dims_as_typed(rw, extents[dim].0)[extents[dim].1];
    let sizes = factor.loops.iter().map(size).collect();
    let buffer = dense_buffer(rw, sizes, rw.ty(factor.value), false);
    let draft = Draft {
        inputs: factor.inputs.iter().map(restate).collect(),
        outputs: vec![Operand { value: buffer, map: AffineMap::identity(rank) }],
        iterators: vec![IteratorType::Parallel; rank],
    };
    draft.build_whole(rw, |rw, elements, _| {
        let mut body = Replica::new(rw, product, &[]);
        for (&input, &element) in factor.inputs.iter().zip(elements) {
            body.mapping.insert(rw.arguments(product.body(rw))[input], element);
        }
        for index in &factor.indices {
            let new = loop_index(rw, position(index.dim(rw) as usize));
            let new = emit::value(rw, new);
            body.mapping.insert(rw.result(index.0, 0), new);
        }
        vec![body.get(rw, factor.value)]
    })
}
