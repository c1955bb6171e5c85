//! Views of buffers become a `memref.reinterpret_cast` of the base, with their arithmetic spelled out.

use crate::emit::{self, Layout};
use crate::simplify::reshapes::Reshape;
use crate::simplify::{Applied, replace, require};
use tilewright_ir::dialects::{arith, memref};
use tilewright_ir::interfaces::Slice;
use tilewright_ir::{DYNAMIC, Mixed, Op, Pattern, Rewriter, Type};

pub static EXPAND_STRIDED_METADATA: &[Pattern] = &[
    Pattern::on(memref::Subview::KIND, expand_subview),
    Pattern::on(memref::ExpandShape::KIND, expand_reshape),
    Pattern::on(memref::CollapseShape::KIND, expand_reshape),
    Pattern::on(memref::ExtractStridedMetadata::KIND, metadata_of_cast),
];

pub static EXPAND_OPS: &[Pattern] = &[Pattern::on(memref::Reshape::KIND, load_shape)];

impl Layout {
    /// Replaces the view `op` by one with this layout. What its type knows stays a constant.
    fn replace(&self, rw: &mut Rewriter, op: Op) -> Applied {
        let ty = rw.ty(rw.result(op, 0));
        let (strides, offset) = ty.strides_and_offset()?;
        let lists = [
            (&[self.offset][..], &[offset][..]),
            (&self.sizes, ty.shape()),
            (&self.strides, &strides),
        ]
        .map(|(list, typed)| emit::sizes_for(rw, list, typed));
        let cast = Slice::create(
            rw,
            memref::ReinterpretCast::KIND,
            &[self.base],
            Some(ty),
            [&lists[0], &lists[1], &lists[2]],
        );
        replace(rw, op, rw.result(cast, 0))
    }
}

fn expand_subview(rw: &mut Rewriter, op: Op) -> Applied {
    let slice = Slice::of(rw, op)?;
    let (whole, [base, offset, stride]) = (Layout::of(rw, slice.whole)?, emit::variables());
    let mut part = Layout { sizes: slice.kept_sizes(rw), strides: Vec::new(), ..whole };
    for (dim, dropped) in slice.dropped_dims(rw).into_iter().enumerate() {
        part.offset = emit::apply(
            rw,
            base + offset * stride,
            &[part.offset, slice.offsets[dim], whole.strides[dim]],
        );
        part.strides
            .extend((!dropped).then(|| emit::mul(rw, slice.strides[dim], whole.strides[dim])));
    }
    part.replace(rw, op)
}

fn expand_reshape(rw: &mut Rewriter, op: Op) -> Applied {
    let reshape = Reshape::of(rw, op)?;
    let shape = rw.ty(reshape.source).shape();
    // Which stride of a group counts depends on which of its sizes are one, so those must be known.
    let innermost = |group: &Vec<usize>| {
        group.iter().copied().rfind(|&dim| shape[dim] != 1).unwrap_or(group[0])
    };
    let is_known = |group: &Vec<usize>| {
        innermost(group) == group[0]
            || shape[innermost(group)] != DYNAMIC
            || rw.ty(reshape.source).layout().is_none()
    };
    require(reshape.sizes.is_some() || reshape.groups.iter().all(is_known))?;
    let source = Layout::of(rw, reshape.source)?;
    let (sizes, strides) = match reshape.sizes {
        Some(sizes) => {
            let mut strides = vec![Mixed::Const(1); sizes.len()];
            for (group, mut stride) in reshape.groups.iter().zip(source.strides) {
                for &dim in group.iter().rev() {
                    (strides[dim], stride) = (stride, emit::mul(rw, stride, sizes[dim]));
                }
            }
            (sizes, strides)
        }
        None => {
            let merged = |group: &Vec<usize>| {
                (
                    emit::product(rw, group.iter().map(|&dim| source.sizes[dim])),
                    source.strides[innermost(group)],
                )
            };
            reshape.groups.iter().map(merged).unzip()
        }
    };
    Layout { base: source.base, offset: source.offset, sizes, strides }.replace(rw, op)
}

fn metadata_of_cast(rw: &mut Rewriter, op: Op) -> Applied {
    let cast = rw.defined_by::<memref::ReinterpretCast>(rw.operand(op, 0))?;
    let base = Layout::of(rw, cast.source(rw))?.base;
    let lists = [
        (cast.static_offsets(rw), cast.offsets(rw)),
        (cast.static_sizes(rw), cast.sizes(rw)),
        (cast.static_strides(rw), cast.strides(rw)),
    ];
    let numbers = lists.map(|(statics, values)| Mixed::join(statics, values)).concat();
    let results = [vec![base], emit::values(rw, &numbers)].concat();
    rw.replace_op(op, &results);
    Some(())
}

/// A `memref.reshape` to a known rank loads its sizes, and lays them out in row-major order.
fn load_shape(rw: &mut Rewriter, op: Op) -> Applied {
    let (this, ty) = (memref::Reshape(op), rw.ty(rw.result(op, 0)));
    require(!ty.is_unranked())?;
    let (mut sizes, mut strides, mut stride) = (Vec::new(), Vec::new(), Mixed::Const(1));
    for (dim, &extent) in ty.shape().iter().enumerate().rev() {
        let mut size = Mixed::Const(extent);
        if extent == DYNAMIC {
            let loaded = emit::load(rw, this.shape(rw), &[(dim as i64).into()]);
            let is_index = rw.ty(loaded).is_index();
            size = if is_index {
                loaded
            } else {
                arith::IndexCast::build(rw, Type::index(), loaded).out(rw)
            }
            .into();
        }
        sizes.insert(0, size);
        strides.insert(0, stride);
        stride = emit::mul(rw, stride, size);
    }
    Layout { base: this.source(rw), offset: 0.into(), sizes, strides }.replace(rw, op)
}
