//! Scalar ops on whole tensors to structured ops.

use crate::emit;
use tilewright_ir::dialects::{arith, linalg, tensor};
use tilewright_ir::{AffineMap, Mixed, NewOp, Op, Rewriter, Trait, Type, Value};

/// A scalar op on tensors becomes a `linalg.generic` around the same op on their elements.
pub fn elementwise_to_linalg(rw: &mut Rewriter, op: Op) -> Option<()> {
    let operands = rw.operands(op).to_vec();
    let is_bitcast = rw.is::<tensor::Bitcast>(op);
    let on_tensors =
        operands.iter().all(|&operand| rw.ty(operand).is_tensor() && !rw.ty(operand).is_unranked());
    let &first = operands
        .first()
        .filter(|_| on_tensors && (is_bitcast || rw.has_trait(op, Trait::Elementwise)))?;
    let (types, sizes) = (rw.types(rw.results(op)), emit::dims(rw, first));
    let empty = |&ty: &Type| {
        let dynamic = Mixed::split(&emit::sizes_for(rw, &sizes, ty.shape())).1;
        tensor::Empty::build(rw, ty, &dynamic).result(rw)
    };
    let inits: Vec<Value> = types.iter().map(empty).collect();
    let maps = vec![AffineMap::identity(sizes.len()); operands.len() + inits.len()];
    let loops = vec![linalg::IteratorType::Parallel; sizes.len()];
    let generic = emit::generic(rw, &operands, &inits, &maps, &loops, |rw, elements| {
        let mut new =
            if is_bitcast { NewOp::new(arith::Bitcast::KIND) } else { NewOp::like(rw, op) };
        new.operands = elements[..operands.len()].into();
        new.result_types = types.iter().map(|ty| ty.element()).collect();
        let scalar = rw.create(new);
        rw.results(scalar).to_vec()
    });
    rw.replace_op_with(op, generic);
    Some(())
}
