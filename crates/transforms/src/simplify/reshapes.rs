//! Chains of `expand_shape` and `collapse_shape`, on tensors and on buffers, and reshapes of constants.

use super::casts::{joined, uncast};
use super::{
    Applied, fold_sizes, replace, replace_cast, replace_constant, require, retype, set_list,
};
use crate::emit;
use tilewright_ir::define::fields::{AttrType, Reassociation};
use tilewright_ir::dialects::{linalg, memref, tensor};
use tilewright_ir::interfaces::{collapsed_shape, collapsed_type, constant_attr, static_shape};
use tilewright_ir::{DYNAMIC, Ir, Mixed, Op, OpKind, Pattern, Rewriter, Value};

const fn on_all(rewrite: fn(&mut Rewriter, Op) -> Applied) -> [Pattern; 4] {
    [
        Pattern::on(tensor::ExpandShape::KIND, rewrite),
        Pattern::on(tensor::CollapseShape::KIND, rewrite),
        Pattern::on(memref::ExpandShape::KIND, rewrite),
        Pattern::on(memref::CollapseShape::KIND, rewrite),
    ]
}

pub(crate) static FOLDS: &[Pattern] = &on_all(fold);
pub(crate) static CANONICAL: &[Pattern] =
    &on_all(|rw, op| merge(rw, op).or_else(|| sharpen(rw, op)).or_else(|| reshape_uniform(rw, op)));

/// An `expand_shape` or a `collapse_shape`.
pub(crate) struct Reshape {
    pub source: Value,
    pub result: Value,
    /// For each dimension of the smaller rank, those of the larger.
    pub groups: Vec<Vec<usize>>,
    /// The sizes of the result, if it expands.
    pub sizes: Option<Vec<Mixed>>,
}

impl Reshape {
    pub fn of(ir: &Ir, op: Op) -> Option<Self> {
        require(ir.kind(op).attrs.first()?.name == "reassociation")?;
        let sizes = ir.properties(op).get(1).and_then(|statics| {
            Some(Mixed::join((*statics)?.as_dense_array()?, &ir.operands(op)[1..]))
        });
        Some(Self {
            source: ir.operand(op, 0),
            result: ir.result(op, 0),
            groups: Reassociation::decode(ir.properties(op)[0]?)?,
            sizes,
        })
    }

    pub fn defining(ir: &Ir, value: Value) -> Option<Self> {
        Self::of(ir, ir.defining_op(value)?)
    }

    /// The same reshape of another source with the same shape.
    pub fn apply_to(&self, rw: &mut Rewriter, source: Value) -> Value {
        match &self.sizes {
            Some(sizes) => {
                let sizes = emit::sizes_for(rw, sizes, rw.ty(self.result).shape());
                emit::expand(rw, source, &self.groups, &sizes)
            }
            None => emit::collapse(rw, source, &self.groups),
        }
    }
}

fn dynamic_count(shape: &[i64], group: &[usize]) -> usize {
    group.iter().filter(|&&dim| shape[dim] == DYNAMIC).count()
}

fn fold(rw: &mut Rewriter, op: Op) -> Applied {
    let this = Reshape::of(rw, op)?;
    let ty = rw.ty(this.result);
    if rw.ty(this.source) == ty {
        return replace(rw, op, this.source);
    }
    if let Some(dense) =
        constant_attr(rw, this.source).and_then(|attr| attr.as_dense()).filter(|_| ty.is_static())
    {
        return replace_constant(rw, op, dense.reshaped(ty));
    }
    // With two unknown sizes in a group, an expansion may split otherwise than the collapse merged.
    let earlier = Reshape::defining(rw, this.source)
        .filter(|earlier| earlier.sizes.is_some() != this.sizes.is_some())?;
    let same_split = this.sizes.is_none()
        || this.groups.iter().all(|group| dynamic_count(ty.shape(), group) < 2);
    require(
        ty.shape().iter().filter(|&&extent| extent == DYNAMIC).count() < 2
            || (earlier.groups == this.groups && same_split),
    )?;
    replace(rw, op, earlier.source)
}

/// The groups of `outer` over the groups of `inner`, as groups of what `inner` groups.
fn nested(outer: &[Vec<usize>], inner: &[Vec<usize>]) -> Vec<Vec<usize>> {
    outer.iter().map(|group| group.iter().flat_map(|&dim| inner[dim].clone()).collect()).collect()
}

/// Groups of `fine` whose products are the extents of `coarse`. A dynamic extent stands alone among ones.
pub(crate) fn grouping(fine: &[i64], coarse: &[i64]) -> Option<Vec<Vec<usize>>> {
    let (mut groups, mut next) = (Vec::<Vec<usize>>::new(), 0);
    for &extent in coarse {
        let mut group = Vec::new();
        while group.is_empty() || collapsed_shape(fine, &[group.clone()])[0] != extent {
            require(
                next < fine.len()
                    && (extent != DYNAMIC || fine[next] == 1 || fine[next] == DYNAMIC),
            )?;
            group.push(next);
            next += 1;
        }
        groups.push(group);
    }
    require(fine[next..].iter().all(|&extent| extent == 1))?;
    groups.last_mut().into_iter().for_each(|last| last.extend(next..fine.len()));
    Some(groups)
}

/// Two reshapes are one, where the ends' dimensions nest.
fn merge(rw: &mut Rewriter, op: Op) -> Applied {
    let this = Reshape::of(rw, op)?;
    let earlier = Reshape::defining(rw, this.source)?;
    let (from, to) = (rw.ty(earlier.source), rw.ty(this.result));
    require([from, to, rw.ty(this.source)].iter().all(|ty| ty.layout().is_none()))?;
    let unknowns = |shape: &[i64]| shape.iter().filter(|&&extent| extent == DYNAMIC).count();
    let (groups, expands) = match (&earlier.sizes, &this.sizes) {
        (None, None) => (nested(&this.groups, &earlier.groups), false),
        (Some(_), Some(_)) => (nested(&earlier.groups, &this.groups), true),
        // Matching by extents is only certain with one unknown, or none.
        _ if unknowns(from.shape()) > 1 || unknowns(to.shape()) > 1 => return None,
        _ if from.rank() > to.rank() => (grouping(from.shape(), to.shape())?, false),
        _ if from.rank() < to.rank() => (grouping(to.shape(), from.shape())?, true),
        _ => {
            return require(from.is_static() && joined(from.shape(), to.shape()).is_some())
                .and_then(|()| replace_cast(rw, op, earlier.source));
        }
    };
    let sizes = expands.then(|| match &this.sizes {
        Some(sizes) => sizes.clone(),
        None => {
            let unknown = from
                .shape()
                .iter()
                .position(|&extent| extent == DYNAMIC)
                .map(|dim| emit::dim(rw, earlier.source, dim));
            to.shape()
                .iter()
                .map(|&extent| unknown.filter(|_| extent == DYNAMIC).unwrap_or(extent.into()))
                .collect()
        }
    });
    let merged = Reshape { groups, sizes, ..this }.apply_to(rw, earlier.source);
    replace_cast(rw, op, merged)
}

/// Takes in the sizes behind a cast of the source.
fn sharpen(rw: &mut Rewriter, op: Op) -> Applied {
    let this = Reshape::of(rw, op)?;
    let source = uncast(rw, this.source)?;
    let Some(given) = &this.sizes else {
        let ty = collapsed_type(rw.ty(source), &this.groups)?;
        rw.set_operand(op, 0, source);
        retype(rw, this.result, ty);
        return Some(());
    };
    let (sizes, ty) = (fold_sizes(rw, given), rw.ty(this.result));
    let shape = joined(&static_shape(&sizes), ty.shape())
        .filter(|shape| ty.is_tensor() && shape != ty.shape())?;
    let collapsed = collapsed_shape(&shape, &this.groups);
    joined(&collapsed, rw.ty(source).shape())?;
    let source = emit::cast(rw, source, ty.with_shape(&collapsed));
    rw.set_operand(op, 0, source);
    set_list(rw, op, 1, "static_output_shape", &sizes);
    retype(rw, this.result, ty.with_shape(&shape));
    Some(())
}

/// A reshape of a fill fills the reshaped tensor, and a splat or a list of elements takes the new shape.
fn reshape_uniform(rw: &mut Rewriter, op: Op) -> Applied {
    let this = Reshape::of(rw, op)?;
    let (producer, ty) = (rw.defining_op(this.source)?, rw.ty(this.result));
    let kind: OpKind = rw.kind(producer);
    let new = if kind == linalg::Fill::KIND {
        let init = this.apply_to(rw, rw.operand(producer, 1));
        emit::fill(rw, rw.operand(producer, 0), init)
    } else {
        require(
            (kind == tensor::Splat::KIND || kind == tensor::FromElements::KIND)
                && ty.is_static()
                && rw.ty(this.source).is_static(),
        )?;
        let operands = rw.operands(producer).to_vec();
        rw.create_simple(kind, &operands, &[ty])
    };
    replace_cast(rw, op, rw.result(new, 0))
}
