//! Rewrites for GPUs.
//!
//! `mapping` turns `scf.forall` loops into the blocks and threads of a `gpu.launch`, as upstream
//! does. Whole kernels are built in the `extensions` crate, and what follows any schedule is in
//! `lower`.

pub mod mapped;
pub mod mapping;

pub use mapping::{Threads, map_to_blocks, map_to_threads};

use crate::emit;
use tilewright_ir::dialects::gpu::{self, Launch};
use tilewright_ir::dialects::{arith, scf};
use tilewright_ir::{Attr, Rewriter, Type, Value};

/// A launch whose body only ends. The insertion point is left within it.
pub fn launch(rw: &mut Rewriter, grid: [i64; 3], block: [i64; 3]) -> Launch {
    let [[a, b, c], [x, y, z]] = [grid, block].map(|sizes| sizes.map(|size| emit::index(rw, size)));
    let launch = Launch::build(rw, None, &[], a, b, c, x, y, z, None, None, None, None);
    rw.set_attr(launch.0, "workgroup_attributions", Some(Attr::i64(0)));
    let end =
        emit::block(rw, launch.body(rw), &[Type::index(); 12], |rw, _| gpu::Terminator::build(rw));
    rw.before(end.0);
    launch
}

/// Builds `body` under `condition`, or in place if there is none.
pub fn when(rw: &mut Rewriter, condition: Option<Value>, body: impl FnOnce(&mut Rewriter)) {
    let Some(condition) = condition else { return body(rw) };
    let choice = scf::If::build(rw, &[], condition);
    emit::block(rw, choice.then_region(rw), &[], |rw, _| {
        body(rw);
        scf::Yield::build(rw, &[]);
    });
}

/// Whether all of `conditions` hold. `None` stands for "always".
pub fn all_of(
    rw: &mut Rewriter,
    conditions: impl IntoIterator<Item = Option<Value>>,
) -> Option<Value> {
    let both = |a, b| emit::arithmetic(rw, arith::AndI::KIND, &[a, b]);
    conditions.into_iter().flatten().reduce(both)
}
