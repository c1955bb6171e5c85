//! Turns one op into reads, arithmetic on vectors, and writes.
//!
//! Each kind of target has a plan, made on the read-only IR, whose rewrite cannot fail.
//! A vector may be larger than the data, and is then masked. It is never smaller: that is refused
//! where sizes are constants, and checked at run time where they are not.

mod body;
mod children;
mod convolution;
mod layout;
mod lookup;
mod structured;

use tilewright_ir::dialects::tensor;
use tilewright_ir::interfaces::{Packing, Structured};
use tilewright_ir::{DYNAMIC, Ir, Mixed, Op, Rewriter, Type, Value};

pub use self::children::{ChildrenOptions, vectorize_children};
use super::vector::build;
use crate::refusal::{MAX_SIZE, Refusable, Safety, refuse};
use crate::structured::check_in_place;

const VERB: &str = "vectorize";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct VectorSize {
    pub lanes: i64,
    /// The number of lanes is multiplied by `vscale`.
    pub scalable: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// One for each loop or dimension. Without any, the op's own static sizes are used.
    pub sizes: Vec<VectorSize>,
    /// Take `tensor.extract` with more than one index.
    pub nd_extract: bool,
    /// An index that comes from an input is the same in all lanes where the input's map says so.
    /// MLIR gathers then.
    pub steady_inputs: bool,
    /// Dynamic sizes equal the vector's, and need no masks.
    pub dynamic_sizes_match: bool,
    /// A named contraction becomes a `vector.contract` at once.
    pub named_contraction: bool,
    /// A depthwise convolution treats width and channels as one dimension.
    pub flatten_depthwise: bool,
    pub safety: Safety,
}

/// Replaces a structured op, pad, pack, unpack or `tensor.insert_slice` by ops on vectors.
pub fn vectorize(rw: &mut Rewriter, op: Op, options: &Options) -> Refusable {
    let shaped = rw.operands(op).iter().map(|&operand| rw.ty(operand));
    if let Some(ty) = shaped.clone().find(|ty| !ty.element().is_scalar() || ty.is_vector()) {
        return refuse(
            rw,
            VERB,
            op,
            format!("`{ty}` does not hold plain numbers"),
            "leave this op to plain loops",
        );
    }
    if let Some(ty) = shaped.clone().find(|ty| ty.shape().contains(&0)) {
        return refuse(
            rw,
            VERB,
            op,
            format!("`{ty}` has no elements, and no vector is empty"),
            "canonicalize first, which removes the op",
        );
    }
    rw.before(op);
    let results = if let Some(target) = Structured::of(rw, op) {
        options.safety.require(|| check_in_place(rw, VERB, target))?;
        match convolution::Plan::of(rw, target, options)? {
            Some(plan) => vec![plan.apply(rw, options)],
            None => structured::Plan::of(rw, target, options)?.apply(rw, options),
        }
    } else if let Some(packing) = Packing::of(rw, op) {
        vec![layout::packing(rw, op, &packing, options)?]
    } else if let Some(pad) = rw.view::<tensor::Pad>(op) {
        vec![layout::pad(rw, pad, options)?]
    } else if rw.is::<tensor::InsertSlice>(op) {
        vec![layout::insertion(rw, op, options)?]
    } else {
        let fix = "match a structured op, `tensor.pad`, `tensor.insert_slice`, `linalg.pack` or `linalg.unpack`";
        return refuse(rw, VERB, op, "it is not an op that can be vectorized", fix);
    };
    let count = rw.results(op).len();
    rw.replace_op(op, &results[..count]);
    Ok(())
}

/// The shape, as a vector of `i1`, that covers `extents`. `what` names one of them, such as "loop".
fn covering_shape(
    ir: &Ir,
    op: Op,
    what: &str,
    extents: &[i64],
    sizes: &[VectorSize],
) -> Refusable<Type> {
    let own = extents.iter().map(|&lanes| VectorSize { lanes, scalable: false });
    let chosen: Vec<VectorSize> = if sizes.is_empty() { own.collect() } else { sizes.to_vec() };
    if chosen.len() != extents.len() {
        let reason = format!(
            "{} vector sizes are given, but it has {} {what}s",
            chosen.len(),
            extents.len()
        );
        return refuse(ir, VERB, op, reason, format!("give one size for each {what}"));
    }
    for (dim, (&extent, size)) in extents.iter().zip(&chosen).enumerate() {
        let (reason, fix) = match size.lanes {
            DYNAMIC => (
                format!("{what} d{dim} has no constant extent"),
                "give `vector_sizes` to mask the last tile, or pad or peel first".to_owned(),
            ),
            lanes @ ..1 => (
                format!("the vector size for {what} d{dim} is {lanes}"),
                "give sizes of at least 1".to_owned(),
            ),
            lanes if lanes < extent => (
                format!("{what} d{dim} has extent {extent}, but the vector size is only {lanes}"),
                format!("tile it by {lanes} first, or give a size of at least {extent}"),
            ),
            _ => continue,
        };
        return refuse(ir, VERB, op, reason, fix);
    }
    let (shape, scalable): (Vec<i64>, Vec<bool>) =
        chosen.iter().map(|size| (size.lanes, size.scalable)).unzip();
    let ty = Type::scalable_vector(&shape, &scalable, Type::bool());
    if ty.element_count().is_none_or(|lanes| lanes > MAX_SIZE) {
        return refuse(
            ir,
            VERB,
            op,
            format!("a vector of shape {shape:?} has more than {MAX_SIZE} lanes"),
            "tile it first",
        );
    }
    Ok(ty)
}

/// The part of a vector shape that holds data.
struct Space {
    /// A vector of `i1`.
    shape: Type,
    extents: Vec<Mixed>,
    /// Whether each dimension has lanes that may lie beyond its extent.
    overhangs: Vec<bool>,
    masks: Vec<(Vec<usize>, Value)>,
}

impl Space {
    /// `statics` are the extents as the types have them. Builds the checks that the rest fit.
    fn new(
        rw: &mut Rewriter,
        shape: Type,
        statics: &[i64],
        extents: Vec<Mixed>,
        options: &Options,
    ) -> Self {
        let mut overhangs = Vec::new();
        for (dim, (&extent, &fixed)) in extents.iter().zip(statics).enumerate() {
            let is_assumed_full = fixed == DYNAMIC && options.dynamic_sizes_match;
            overhangs
                .push(!is_assumed_full && (fixed != shape.shape()[dim] || shape.scalable()[dim]));
            if fixed == DYNAMIC && options.safety == Safety::Checked {
                let lanes = build::lane_count(rw, shape, dim);
                let message = |relation| {
                    format!(
                        "dimension {dim} is {relation} than its vector size {}; tile it first",
                        shape.shape()[dim]
                    )
                };
                if !tilewright_analysis::bounds::proves_le(rw, extent, lanes) {
                    options.safety.assume_at_most(rw, extent, lanes, &message("larger"));
                }
                if is_assumed_full {
                    options.safety.assume_at_most(rw, lanes, extent, &message("smaller"));
                }
            }
        }
        Self { shape, extents, overhangs, masks: Vec::new() }
    }

    /// The space of the elements of `shaped`.
    fn of(rw: &mut Rewriter, shape: Type, shaped: Value, options: &Options) -> Self {
        let extents = crate::emit::dims(rw, shaped);
        Self::new(rw, shape, rw.ty(shaped).shape(), extents, options)
    }

    /// The mask for a vector with these dimensions, in this order, if it needs one.
    fn mask(&mut self, rw: &mut Rewriter, dims: &[usize]) -> Option<Value> {
        dims.iter().any(|&dim| self.overhangs[dim]).then_some(())?;
        if let Some(known) = self.masks.iter().find(|entry| entry.0 == dims) {
            return Some(known.1);
        }
        let bounds: Vec<Mixed> = dims.iter().map(|&dim| self.extents[dim]).collect();
        let mask =
            build::leading_mask(rw, build::pick_dims(self.shape, dims.iter().copied()), &bounds);
        self.masks.push((dims.to_vec(), mask));
        Some(mask)
    }

    fn full_mask(&mut self, rw: &mut Rewriter) -> Option<Value> {
        self.mask(rw, &(0..self.shape.rank()).collect::<Vec<_>>())
    }
}
