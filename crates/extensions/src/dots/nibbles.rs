//! Lets a product read its 4-bit weights eight to a word, so that each takes half a byte.
//!
//!     c[n] += a[k] * q[n, k]   =>   c[n] += a[K, j] * trunc(words[n, K] >> 4 * j)

use super::split::split_sum;
use super::{convert, pack_word};
use crate::regular::{Operand, Replica};
use tilewright_ir::dialects::arith;
use tilewright_ir::dialects::linalg::IteratorType;
use tilewright_ir::interfaces::Structured;
use tilewright_ir::{AffineExpr, AffineMap, Op, Rewriter, Type, Value};
use tilewright_transforms::emit;
use tilewright_transforms::structured::loop_index;

const BITS: u32 = 4;
const PER_WORD: i64 = 8;

/// `op` on words of `input`, if that has 4-bit integers along a loop of the sum that fills words.
pub fn read_as_words(rw: &mut Rewriter, op: Structured, input: usize) -> Option<Op> {
    let (element, map) = (rw.ty(op.inputs(rw)[input]).element(), op.maps(rw)[input]);
    if element != Type::int(BITS) || !map.is_projected_permutation() {
        return None;
    }
    let extents = op.static_extents(rw);
    let fills_words =
        |&dim: &usize| map.uses_dim(dim) && extents[dim] > 0 && extents[dim] % PER_WORD == 0;
    let dim = op.loops_of_type(rw, IteratorType::Reduction).into_iter().rfind(fills_words)?;
    let mut draft = split_sum(rw, op, dim, &[extents[dim] / PER_WORD, PER_WORD], None)?;

    let (Operand { value, map }, within) = (draft.inputs[input], dim + 1);
    let along = map.position_of_dim(within)?;
    let indices = map.results().iter().copied().filter(|index| !index.uses_dim(within));
    draft.inputs[input] =
        Operand { value: words(rw, value, along), map: map.with_results(indices) };
    if !draft.gives_all_extents() {
        return None;
    }
    let yielded = rw.yielded(op.body(rw)).to_vec();
    Some(draft.build_whole(rw, |rw, inputs, outputs| {
        let position = loop_index(rw, within);
        let position = emit::value(rw, position);
        let position = arith::IndexCast::build(rw, Type::int(32), position).out(rw);
        let width = emit::number(rw, BITS.into(), Type::int(32));
        let shift = emit::arithmetic(rw, arith::MulI::KIND, &[position, width]);
        let shifted = emit::arithmetic(rw, arith::ShRUI::KIND, &[inputs[input], shift]);

        let mut elements = [inputs, outputs].concat();
        elements[input] = convert(rw, arith::TruncI::KIND, shifted, element);
        let mut body = Replica::new(rw, op, &elements);
        yielded.iter().map(|&value| body.get(rw, value)).collect()
    }))
}

/// One word for the eight elements `along` a dimension of `source`.
fn words(rw: &mut Rewriter, source: Value, along: usize) -> Value {
    let mut sizes = emit::dims_as_typed(rw, source);
    sizes.remove(along);
    let field = |position: i64| {
        let mut indices: Vec<_> = (0..sizes.len()).map(AffineExpr::dim).collect();
        indices.insert(along, position.into());
        AffineMap::of(sizes.len(), 0, indices)
    };
    let maps: Vec<_> = (0..PER_WORD).map(field).collect();
    let blank = emit::empty(rw, &sizes, Type::int(32));
    let op = emit::pointwise(rw, &vec![source; maps.len()], &maps, blank, |rw, elements| {
        pack_word(rw, &elements[..maps.len()])
    });
    rw.result(op, 0)
}
