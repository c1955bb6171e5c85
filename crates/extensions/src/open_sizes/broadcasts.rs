//! Folds an importer's run-time choice of whether to broadcast, once the sizes are known to agree.
//!
//!     y[i, j] = extract(x, n == 1 ? 0 : i, 0)   =>   y[i, j] = x[i, 0]      where i runs up to n

use super::facts::Facts;
use super::polynomial::Polynomial;
use crate::labels::Heirs;
use crate::regular::{Draft, Operand, Replica};
use tilewright_ir::dialects::arith::{self, CmpIPredicate};
use tilewright_ir::dialects::{linalg, tensor};
use tilewright_ir::interfaces::{Structured, constant_int, is_pure};
use tilewright_ir::{AffineExpr, AffineMap, Ir, Op, Rewriter, Value};

/// The lookups of an op's body that only follow its loops, each as the input that it amounts to.
pub fn plain_lookups(ir: &Ir, facts: &Facts, op: Structured) -> Vec<(Op, AffineMap)> {
    if !op.is_on_tensors(ir) || !is_pure(ir, op.0) {
        return Vec::new();
    }
    let extents: Vec<_> =
        op.extent_sources(ir).into_iter().map(|(of, dim)| facts.size(ir, of, dim)).collect();
    let as_input = |extract: tensor::Extract| {
        let table = Some(extract.tensor(ir)).filter(|&table| !ir.is_defined_inside(table, op.0))?;
        let indices = extract.indices(ir).iter().enumerate();
        let indices = indices.map(|(dim, &index)| {
            plain_index(ir, facts, &extents, index, &facts.size(ir, table, dim)?)
        });
        Some((extract.0, AffineMap::of(extents.len(), 0, indices.collect::<Option<Vec<_>>>()?)))
    };
    ir.children(op.0).filter_map(|inner| as_input(ir.view(inner)?)).collect()
}

/// `index` as a loop that walks all of a dimension of `size`, or as zero in one of size one.
fn plain_index(
    ir: &Ir,
    facts: &Facts,
    extents: &[Option<Polynomial>],
    index: Value,
    size: &Polynomial,
) -> Option<AffineExpr> {
    if let Some(position) = ir.defined_by::<linalg::Index>(index) {
        let dim = position.dim(ir) as usize;
        return (extents[dim].as_ref() == Some(size)).then(|| AffineExpr::dim(dim));
    }
    let Some(choice) = ir.defined_by::<arith::Select>(index) else {
        return (constant_int(ir, index) == Some(0) && size.as_const() == Some(1))
            .then(|| 0.into());
    };
    let &[condition, if_so, otherwise] = ir.operands(choice.0) else { return None };
    let condition = facts.number(condition)?;
    if let Some(holds) = condition.as_const() {
        return plain_index(ir, facts, extents, if holds == 0 { otherwise } else { if_so }, size);
    }
    // A loop of one iteration is at zero anyway.
    let tests_size =
        facts.comparison(ir, &condition, CmpIPredicate::Eq)? == [size.clone(), 1.into()];
    plain_index(ir, facts, extents, otherwise, size)
        .filter(|_| tests_size && constant_int(ir, if_so) == Some(0))
}

pub fn read_as_inputs(rw: &mut Rewriter, op: Structured, lookups: &[(Op, AffineMap)]) {
    let (mut draft, heirs) = (Draft::of(rw, op), Heirs::of(rw, op.0));
    let (count, yielded) = (draft.inputs.len(), rw.yielded(op.body(rw)).to_vec());
    draft.inputs.extend(
        lookups.iter().map(|&(extract, map)| Operand { value: rw.operand(extract, 0), map }),
    );
    let new = draft.build(rw.before(op.0), |rw, inputs, outputs| {
        let mut body = Replica::new(rw, op, &[&inputs[..count], outputs].concat());
        for (&(extract, _), &element) in lookups.iter().zip(&inputs[count..]) {
            body.mapping.insert(rw.result(extract, 0), element);
        }
        yielded.iter().map(|&value| body.get(rw, value)).collect()
    });
    rw.replace_op_with(op.0, new);
    heirs.label(rw, Some(new), "part");
}
