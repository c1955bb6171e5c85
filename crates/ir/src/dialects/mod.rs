//! The rows of the op table, one module per dialect, and look-up by name.
//!
//! Next to a dialect's rows lie `syntax`, for the few ops that no format string can describe, and
//! `verify`, for what fields and traits cannot say.

pub mod affine;
pub mod arith;
pub mod bufferization;
pub mod builtin;
pub mod cf;
pub mod complex;
pub mod func;
pub mod gpu;
pub mod index;
pub mod linalg;
pub mod math;
pub mod memref;
pub mod scf;
pub mod tensor;
pub mod transform;
pub mod ub;
pub mod vector;

use crate::OpKind;
use rustc_hash::FxHashMap;
use std::sync::LazyLock;

/// Every row of the op table.
pub fn all_ops() -> impl Iterator<Item = OpKind> {
    use transform as t;
    let tables = [
        builtin::OPS,
        func::OPS,
        arith::OPS,
        math::OPS,
        complex::OPS,
        index::OPS,
        ub::OPS,
        affine::OPS,
        scf::OPS,
        cf::OPS,
        tensor::OPS,
        memref::OPS,
        bufferization::OPS,
        vector::OPS,
        linalg::OPS,
        linalg::rows::OPS,
        t::OPS,
        t::structured::OPS,
        t::matching::OPS,
        t::loops::OPS,
        t::bufferization::OPS,
        t::memref::OPS,
        t::tensor::OPS,
        t::func::OPS,
        t::patterns::OPS,
        t::conversion::OPS,
        t::targets::OPS,
    ];
    tables.into_iter().flatten().copied()
}

/// The row of the op with this full name.
pub fn op_named(name: &str) -> Option<OpKind> {
    static BY_NAME: LazyLock<FxHashMap<&str, OpKind>> =
        LazyLock::new(|| all_ops().map(|kind| (kind.0.name, kind)).collect());
    BY_NAME.get(name).copied()
}
