//! Fuses an elementwise `linalg.generic` into the one that reads its result, and moves the reshapes
//! between them out of the way by splitting loops.

use crate::emit;
use crate::simplify::reshapes::Reshape;
use crate::simplify::{Applied, replace_cast, require};
use crate::structured::{as_generic, loop_extents, loop_index, rewrite_indices};
use tilewright_ir::dialects::{linalg, tensor};
use tilewright_ir::interfaces::{self, Structured, is_pure};
use tilewright_ir::{AffineMap, Ir, Mapping, Mixed, Op, Pattern, Rewriter, Value};

pub(super) static PATTERNS: &[Pattern] = &[
    Pattern::on(linalg::Generic::KIND, |rw, op| {
        rw.operand_group_range(op, 0).find_map(|at| fuse_producer(rw, op, at))
    }),
    Pattern::on(linalg::Generic::KIND, |rw, op| {
        rw.operand_group_range(op, 0).find_map(|at| absorb_collapse(rw, op, at))
    }),
    Pattern::on(tensor::ExpandShape::KIND, absorb_expansion),
];

fn generic_on_tensors(ir: &Ir, op: Op) -> Option<Structured> {
    Structured::of(ir, op).filter(|this| ir.is::<linalg::Generic>(op) && this.is_on_tensors(ir))
}

fn fuse_producer(rw: &mut Rewriter, op: Op, at: usize) -> Applied {
    let (consumer, produced) = (generic_on_tensors(rw, op)?, rw.operand(op, at));
    let producer = generic_on_tensors(rw, rw.defining_op(produced)?)
        .filter(|producer| producer.is_all_parallel(rw) && is_pure(rw, producer.0))?;
    require(
        rw.results(producer.0).iter().map(|&result| rw.uses(result).take(2).count()).sum::<usize>()
            == 1,
    )?;
    let (init, own_maps) = (interfaces::tied_init(rw, produced)?, producer.maps(rw));
    require(own_maps[init].is_permutation())?;
    // From the consumer's loops to the producer's.
    let to_producer = own_maps[init].inverse_permutation()?.compose(consumer.maps(rw)[at]);
    let taken: Vec<_> = (0..own_maps.len())
        .filter(|&own| own < producer.inputs(rw).len() || producer.reads_operand(rw, own))
        .collect();
    let (mut maps, mut inputs) = (consumer.maps(rw), consumer.inputs(rw).to_vec());
    maps.splice(at..=at, taken.iter().map(|&own| own_maps[own].compose(to_producer)));
    inputs.splice(at..=at, taken.iter().map(|&own| rw.operand(producer.0, own)));
    require(
        (0..to_producer.dims())
            .all(|dim| maps.iter().any(|map| map.position_of_dim(dim).is_some())),
    )?;

    let (body, own_body, mut mapping) = (consumer.body(rw), producer.body(rw), Mapping::new());
    let element = rw.arguments(body)[at];
    for (offset, &own) in taken.iter().enumerate() {
        let argument = rw.arguments(own_body)[own];
        mapping.insert(argument, rw.insert_argument(body, at + 1 + offset, rw.ty(argument)));
    }
    rewrite_indices(rw, producer, |rw, dim| {
        let point: Vec<_> = (0..to_producer.dims()).map(|dim| loop_index(rw, dim)).collect();
        emit::apply(rw, to_producer.results()[dim], &point)
    });
    let computed =
        rw.at_start(body).clone_body(own_body, &mut mapping)[init - producer.inputs(rw).len()];
    rw.replace_uses(element, computed);
    rw.erase_arguments(body, |position| position == at);
    linalg::Generic(op).set_inputs(rw, &inputs).set_indexing_maps(rw, &maps);
    rw.erase(producer.0);
    Some(())
}

fn can_split(ir: &Ir, op: Op) -> Option<Structured> {
    generic_on_tensors(ir, op)
        .filter(|this| this.maps(ir).iter().all(|map| map.is_projected_permutation()))
}

/// A copy of `this` in which the loops that index operand `at` are split by `groups` into `sizes`.
/// That operand becomes `given`, if there is one. Replaces `this`, and gives the copy.
fn split_loops(
    rw: &mut Rewriter,
    this: Structured,
    at: usize,
    reshape: (&[Vec<usize>], &[Mixed]),
    given: Option<Value>,
) -> Option<Op> {
    let picked: Vec<_> =
        this.maps(rw).iter().map(|map| map.as_projected_permutation()).collect::<Option<_>>()?;
    let mut parts: Vec<Vec<Mixed>> =
        loop_extents(rw, this).into_iter().map(|extent| vec![extent]).collect();
    for (&dim, group) in picked[at].iter().zip(reshape.0) {
        parts[dim] = group.iter().map(|&part| reshape.1[part]).collect();
    }
    let (new_dims, count) =
        (emit::groups_of(parts.iter().map(Vec::len)), parts.iter().map(Vec::len).sum());
    let groups_for = |dims: &[usize]| emit::groups_of(dims.iter().map(|&dim| parts[dim].len()));
    let mut operands = rw.operands(this.0).to_vec();
    for (position, (operand, dims)) in operands.iter_mut().zip(&picked).enumerate() {
        let sizes: Vec<_> = dims.iter().flat_map(|&dim| parts[dim].clone()).collect();
        *operand = given.filter(|_| position == at).unwrap_or_else(|| {
            if dims.is_empty() {
                *operand
            } else {
                emit::expand(rw, *operand, &groups_for(dims), &sizes)
            }
        });
    }
    let maps: Vec<_> = picked
        .iter()
        .map(|dims| AffineMap::picking(count, dims.iter().flat_map(|&dim| new_dims[dim].clone())))
        .collect();
    let iterators: Vec<_> = this
        .iterators(rw)
        .into_iter()
        .zip(&parts)
        .flat_map(|(iterator, parts)| vec![iterator; parts.len()])
        .collect();
    let new = as_generic(rw, this, &operands, &maps, &iterators);
    let [number, radix, digit] = emit::variables();
    rewrite_indices(rw, new, |rw, dim| {
        new_dims[dim].iter().zip(&parts[dim]).fold(0.into(), |all, (&part, &size)| {
            let index = loop_index(rw, part);
            emit::apply(rw, number * radix + digit, &[all, size, index])
        })
    });
    let mut results = Vec::new();
    for (number, dims) in picked[this.inputs(rw).len()..].iter().enumerate() {
        let collapsed = emit::collapse(rw, rw.result(new.0, number), &groups_for(dims));
        results.push(emit::cast(rw, collapsed, rw.ty(rw.result(this.0, number))));
    }
    rw.replace_op_by(this.0, new.0, &results);
    Some(new.0)
}

fn absorb_collapse(rw: &mut Rewriter, op: Op, at: usize) -> Applied {
    let (this, input) = (can_split(rw, op)?, rw.operand(op, at));
    let collapse = Reshape::defining(rw, input).filter(|reshape| {
        reshape.sizes.is_none() && !reshape.groups.is_empty() && rw.only_use(input).is_some()
    })?;
    let sizes = emit::dims_as_typed(rw, collapse.source);
    split_loops(rw, this, at, (&collapse.groups, &sizes), Some(collapse.source)).map(drop)
}

fn absorb_expansion(rw: &mut Rewriter, op: Op) -> Applied {
    let expansion = Reshape::of(rw, op)
        .filter(|reshape| !reshape.groups.is_empty() && rw.only_use(reshape.source).is_some())?;
    let (this, init) = (
        can_split(rw, rw.defining_op(expansion.source)?)?,
        interfaces::tied_init(rw, expansion.source)?,
    );
    let (sizes, number) = (expansion.sizes?, init - this.inputs(rw).len());
    require(
        sizes.iter().filter_map(|size| size.as_value()).all(|size| rw.is_visible_at(size, this.0)),
    )?;
    let new = split_loops(rw.before(this.0), this, init, (&expansion.groups, &sizes), None)?;
    let result = rw.result(new, number);
    replace_cast(rw.before(op), op, result)
}
