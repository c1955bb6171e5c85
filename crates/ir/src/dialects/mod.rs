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
pub mod ml_program;
pub mod scf;
pub mod tensor;
pub mod tm_tensor;
pub mod transform;
pub mod tt;
pub mod tw;
pub mod ub;
pub mod vector;
pub mod x86vector;

use crate::define::fields::{ANY, AnyAttr, AttrType};
use crate::define::{Arity, AttrField, Field, Hooks, Presence, ValueField};
use crate::{EnumDef, OpDef, OpKind, Trait, intern_str};
use rustc_hash::FxHashMap;
use std::sync::{LazyLock, Mutex, PoisonError};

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
        x86vector::OPS,
        gpu::OPS,
        linalg::OPS,
        linalg::rows::OPS,
        tm_tensor::OPS,
        ml_program::OPS,
        tt::OPS,
        tw::OPS,
        tt::d2m::OPS,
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
        t::tw::OPS,
        t::gpu::OPS,
    ];
    tables.into_iter().flatten().copied()
}

/// The row of the op with this full name.
pub fn op_named(name: &str) -> Option<OpKind> {
    static BY_NAME: LazyLock<FxHashMap<&str, OpKind>> =
        LazyLock::new(|| all_ops().map(|kind| (kind.0.name, kind)).collect());
    BY_NAME.get(name).copied()
}

/// Whether the table has all of this dialect, so that any other name in it is a mistake.
pub fn is_complete(dialect: &str) -> bool {
    let complete = [
        "builtin",
        "func",
        "arith",
        "math",
        "index",
        "ub",
        "affine",
        "scf",
        "cf",
        "tensor",
        "memref",
        "bufferization",
        "vector",
        "linalg",
        "transform",
    ];
    complete.contains(&dialect)
}

/// A row for an op that the table lacks. Its one property is whatever stands in its `<...>`.
pub fn unregistered(name: &str) -> OpKind {
    static KNOWN: LazyLock<Mutex<FxHashMap<&str, OpKind>>> = LazyLock::new(Mutex::default);
    const VALUES: &[ValueField] = &[ValueField { name: "", arity: Arity::Many, constraint: &ANY }];
    const OTHERS: &[Field] = &[Field { name: "", arity: Arity::Many }];
    const PROPERTIES: &[AttrField] =
        &[AttrField { name: "", presence: Presence::Optional, constraint: &AnyAttr::CONSTRAINT }];
    let name = intern_str(name);
    *KNOWN.lock().unwrap_or_else(PoisonError::into_inner).entry(name).or_insert_with(|| {
        OpKind(Box::leak(Box::new(OpDef {
            name,
            doc: "",
            operands: VALUES,
            attrs: PROPERTIES,
            results: VALUES,
            regions: OTHERS,
            successors: OTHERS,
            traits: &[Trait::Unregistered, Trait::GraphRegions],
            hooks: Hooks::NONE,
        })))
    })
}

/// The enums that are written with their name, such as `#vector.kind<add>`.
pub(crate) fn named_enums() -> impl Iterator<Item = &'static EnumDef> {
    let others = [
        linalg::IteratorType::DEF,
        arith::FastMath::DEF,
        arith::Overflow::DEF,
        linalg::TypeFn::DEF,
        linalg::UnaryFn::DEF,
        linalg::BinaryFn::DEF,
        linalg::TernaryFn::DEF,
        linalg::ElementwiseKind::DEF,
        vector::CombiningKind::DEF,
        vector::Punctuation::DEF,
        &vector::ITERATOR_TYPE,
        index::Predicate::DEF,
        gpu::AddressSpace::DEF,
        gpu::BarrierScope::DEF,
        gpu::Dimension::DEF,
        gpu::ShuffleMode::DEF,
        &gpu::MEMORY_SPACE,
    ];
    others.into_iter().chain(&gpu::LEVELS).chain(&tt::ENUMS)
}
