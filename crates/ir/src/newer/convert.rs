//! The differences that change which ops or results there are.

use crate::define::ValueField;
use crate::define::fields::{AttrType, MapList};
use crate::dialects::linalg::{Body, Elementwise, ElementwiseKind};
use crate::dialects::transform::patterns;
use crate::dialects::transform::structured::LowerUnpack;
use crate::interfaces::Structured;
use crate::{Attr, Ir, NewOp, Op, OpKind, Rewriter, Type, TypeKind};

/// How many results `lower_unpack` has in MLIR 22. The later one is a handle to its copy.
const OLD_UNPACK_RESULTS: usize = 4;

/// The results that a kind of op has in MLIR 22.
pub fn old_results(kind: OpKind) -> &'static [ValueField] {
    if kind == LowerUnpack::KIND { &kind.0.results[..OLD_UNPACK_RESULTS] } else { kind.0.results }
}

/// Takes from the ops that were just read, those made since `mark`, the added results that nothing uses.
pub fn drop_unused_results(rw: &mut Rewriter, mark: usize) {
    let has_unused = |&op: &Op| {
        rw.is::<LowerUnpack>(op)
            && rw.regions(op).is_empty()
            && matches!(rw.results(op).get(OLD_UNPACK_RESULTS..), Some(&[copy]) if !rw.is_used(copy))
    };
    for op in rw.ops_since(mark).filter(has_unused).collect::<Vec<_>>() {
        let mut new = NewOp::like(rw, op);
        new.result_types.pop();
        replace(rw, op, new);
    }
}

/// A copy of the IR in which `root` holds no op that the newer MLIR has given up, and that copy's root.
pub fn restated(ir: &Ir, root: Op) -> (Ir, Op) {
    let (mut copy, mut new_root) = (ir.clone(), root);
    let rw = &mut Rewriter::new(&mut copy);
    for op in ir.preorder(root) {
        let restated = restate(rw, op);
        if op == root {
            new_root = restated;
        }
    }
    (copy, new_root)
}

fn restate(rw: &mut Rewriter, op: Op) -> Op {
    if let Some(Body::Function(kind)) = rw.kind(op).hooks.structured.map(|def| def.body) {
        return as_elementwise(rw, op, kind);
    }
    let as_kind = |rw: &Rewriter, kind: OpKind| NewOp { kind, ..NewOp::like(rw, op) };
    crate::match_op!(rw, op, {
        LowerUnpack(_) => {
            let mut new = NewOp::like(rw, op);
            let copy = Type::new(TypeKind::Dialect { name: "transform.op", parameters: vec![Attr::string("linalg.copy")] });
            new.result_types.resize(OLD_UNPACK_RESULTS + 1, copy);
            replace(rw, op, new)
        },
        patterns::VectorInterleaveToShuffle(_) => replace(rw, op, as_kind(rw, patterns::VectorInterleavesToShuffles::KIND)),
        patterns::VectorLowerMultiReduction(_) => {
            for kind in [patterns::VectorReorderMultiReduction::KIND, patterns::VectorFlattenMultiReduction::KIND] {
                let new = as_kind(rw, kind);
                rw.before(op).create(new);
            }
            replace(rw, op, as_kind(rw, patterns::VectorUnrollMultiReduction::KIND))
        },
        _ => op,
    })
}

/// `linalg.add` and its kin.
fn as_elementwise(rw: &mut Rewriter, op: Op, kind: ElementwiseKind) -> Op {
    let properties = NewOp::new(Elementwise::KIND).properties;
    let mut new = NewOp { kind: Elementwise::KIND, properties, ..NewOp::like(rw, op) };
    new.set_attr("kind", Some(ElementwiseKind::encode(kind)));
    new.set_attr("indexing_maps", Some(MapList::encode(&Structured(op).maps(rw))));
    let region = rw.new_region();
    rw.move_region(rw.regions(op)[0], region);
    new.regions.push(region);
    replace(rw, op, new)
}

/// The results that both have keep their uses.
fn replace(rw: &mut Rewriter, op: Op, new: NewOp) -> Op {
    let new = rw.before(op).create(new);
    rw.replace_op_with(op, new);
    new
}
