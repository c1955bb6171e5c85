//! The loops, maps and bodies of the structured ops that have attributes or syntax of their own.

use super::body::{self, Body};
use super::{Broadcast, Contract, Elementwise, Generic, IteratorType, Reduce, Transpose};
use crate::interfaces::{Indexing, Structured, StructuredDef};
use crate::{AffineMap, Ir, Op};

use Indexing::{Derived, Identity, Letters};

pub static MATMUL: StructuredDef = StructuredDef::new(Letters("mnK", "mK, Kn, mn"), body::PRODUCT);
pub static BATCH_MATMUL: StructuredDef =
    StructuredDef::new(Letters("bmnK", "bmK, bKn, bmn"), body::PRODUCT);
pub static BATCH_REDUCE_MATMUL: StructuredDef =
    StructuredDef::new(Letters("BmnK", "BmK, BKn, mn"), body::PRODUCT);
pub static COPY: StructuredDef = StructuredDef::new(Identity, body::CONVERT);
pub static FILL: StructuredDef = StructuredDef::new(Identity, body::PASS);
pub static MAP: StructuredDef = StructuredDef::new(Identity, Body::Written);

pub static GENERIC: StructuredDef = StructuredDef::new(
    Derived {
        maps: |ir, op| Generic(op).indexing_maps(ir),
        iterators: |ir, op| Generic(op).iterator_types(ir),
    },
    Body::Written,
);

pub static ELEMENTWISE: StructuredDef = StructuredDef::new(
    Derived { maps: |ir, op| Elementwise(op).indexing_maps(ir), iterators: all_parallel },
    Body::KindAttribute,
);

pub static CONTRACT: StructuredDef = StructuredDef::new(
    Derived { maps: |ir, op| Contract(op).indexing_maps(ir), iterators: reduce_what_output_lacks },
    body::PRODUCT,
);

pub static REDUCE: StructuredDef = StructuredDef::new(
    Derived { maps: reduce_maps, iterators: reduce_what_output_lacks },
    Body::Written,
);

pub static BROADCAST: StructuredDef =
    StructuredDef::new(Derived { maps: broadcast_maps, iterators: all_parallel }, body::PASS);

pub static TRANSPOSE: StructuredDef =
    StructuredDef::new(Derived { maps: transpose_maps, iterators: all_parallel }, body::PASS);

fn all_parallel(ir: &Ir, op: Op) -> Vec<IteratorType> {
    vec![
        IteratorType::Parallel;
        Structured(op).inits(ir).first().map_or(0, |&init| ir.ty(init).rank())
    ]
}

fn reduce_what_output_lacks(ir: &Ir, op: Op) -> Vec<IteratorType> {
    let Some(output) = Structured(op).maps(ir).pop() else { return Vec::new() };
    let iterator =
        |dim| if output.uses_dim(dim) { IteratorType::Parallel } else { IteratorType::Reduction };
    (0..output.dims()).map(iterator).collect()
}

fn without(rank: usize, dropped: &[i64]) -> AffineMap {
    AffineMap::picking(rank, (0..rank).filter(|&dim| !dropped.contains(&(dim as i64))))
}

fn reduce_maps(ir: &Ir, op: Op) -> Vec<AffineMap> {
    let (inputs, inits) = (Reduce(op).inputs(ir), Reduce(op).inits(ir));
    let rank = inputs.first().map_or(0, |&input| ir.ty(input).rank());
    let mut maps = vec![AffineMap::identity(rank); inputs.len()];
    maps.resize(inputs.len() + inits.len(), without(rank, Reduce(op).dimensions(ir)));
    maps
}

fn broadcast_maps(ir: &Ir, op: Op) -> Vec<AffineMap> {
    let rank = ir.ty(Broadcast(op).init(ir)).rank();
    vec![without(rank, Broadcast(op).dimensions(ir)), AffineMap::identity(rank)]
}

fn transpose_maps(ir: &Ir, op: Op) -> Vec<AffineMap> {
    let order = Transpose(op).permutation(ir);
    let loop_of = |dim| order.iter().position(|&from| from == dim as i64).unwrap_or(0);
    vec![
        AffineMap::picking(order.len(), (0..order.len()).map(loop_of)),
        AffineMap::identity(order.len()),
    ]
}
