//! Packs a matrix product into blocks, and transposes those of its inputs as asked.
//!
//!   a[M, K] b[K, N]   =>   a[M/m, K/k, m, k] b[N/n, K/k, n, k]   with both transposes of `b`

use super::{MatmulPacking, overhangs, pack_matmul, transpose_packing};
use crate::refusal::{Refusable, Safety};
use tilewright_ir::dialects::linalg;
use tilewright_ir::interfaces::Structured;
use tilewright_ir::{Ir, Op, Rewriter};

/// Whether an input's blocks, and the elements within each, are stored column by column.
#[derive(Clone, Copy)]
pub struct Transposed {
    pub outer: bool,
    pub inner: bool,
}

pub struct BlockPacking<'a> {
    /// With three positive sizes.
    pub blocks: MatmulPacking<'a>,
    pub allows_padding: bool,
    /// For the left input and the right one.
    pub transposed: [Transposed; 2],
}

/// The m, n and k loops of a matrix product on tensors, or of a batch of them.
fn product_loops(ir: &Ir, op: Op) -> Option<[usize; 3]> {
    let product = Structured::of(ir, op).filter(|product| product.is_on_tensors(ir))?;
    let dims = product.contraction_dims(ir)?;
    let (&[m], &[n], &[k]) = (&dims.m[..], &dims.n[..], &dims.k[..]) else { return None };
    let has = |prefix| ir.children(op).any(|inner| ir.name(inner).starts_with(prefix));
    let is_product = match ir.is::<linalg::Generic>(op) {
        true => product.loop_count(ir) == 3 && has("arith.mul") && has("arith.add"),
        false => matches!(ir.name(op), "linalg.matmul" | "linalg.batch_matmul"),
    };
    is_product.then_some([m, n, k])
}

/// Leaves any other op as it is, and a product that would need padding if that is not allowed.
pub fn block_pack_matmul(rw: &mut Rewriter, op: Op, packing: &BlockPacking) -> Refusable {
    let Some(loops) = product_loops(rw, op) else { return Ok(()) };
    let extents = Structured(op).static_extents(rw);
    let needs_padding =
        loops.iter().zip(packing.blocks.sizes).any(|(&dim, &size)| overhangs(extents[dim], size));
    if needs_padding && !packing.allows_padding {
        return Ok(());
    }
    let Some(mut packed) = pack_matmul(rw, op, &packing.blocks, Safety::Checked)? else {
        return Ok(());
    };
    for (input, wanted) in packing.transposed.into_iter().enumerate() {
        let (product, source) = (Structured(packed), rw.defining_op(rw.operand(packed, input)));
        let (Some(dims), Some(pack)) = (product.contraction_dims(rw), source) else { continue };
        let (rows, indices) =
            (if input == 0 { dims.m } else { dims.k }, product.maps(rw)[input].results());
        let Some(batch) = indices.len().checked_sub(4) else { continue };
        // The order that makes the two dimensions from `at` on transposed or not.
        let order = |at: usize, is_wanted: bool| {
            let is_transposed = !indices[at].as_dim().is_some_and(|dim| rows.contains(&dim));
            if is_transposed == is_wanted { [0, 1] } else { [1, 0] }
        };
        let swapped = order(batch, wanted.outer).map(|at| at + batch as i64);
        let outer: Vec<_> = (0..batch as i64).chain(swapped).collect();
        let (new, pack, _) =
            transpose_packing(rw, pack, packed, &outer, &order(batch + 2, wanted.inner))?;
        // MLIR spells this out even where it changes nothing.
        linalg::Pack(pack).set_outer_dims_perm(rw, &outer);
        packed = new;
    }
    Ok(())
}
