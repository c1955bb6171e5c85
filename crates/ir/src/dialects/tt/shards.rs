//! A tensor with today's layout, seen as shards of a plane.

use super::types::extents;
use super::{AlignedLayout, Fields, Space, element_of, spec_of};
use crate::{AffineExpr, AffineMap, Type, TypeKind};
use tilewright_layout::{Element, Error, Spec, Sum};

/// The type of a tensor with a `#ttcore.metal_layout`, whose shape is a grid and then a shard.
#[derive(Clone)]
pub struct Shards {
    pub ty: Type,
    pub layout: &'static AlignedLayout,
    spec: Spec,
    /// From the tensor's indices to points of the plane.
    collapse: Vec<Sum>,
}

impl Shards {
    pub fn of(ty: Type) -> Result<Self, Error> {
        let Some(Fields::Aligned(layout)) = ty.encoding().and_then(Fields::of) else {
            return Err(Error::unsupported(format!(
                "`{ty}` is no tensor with a `#ttcore.metal_layout`"
            )));
        };
        let spec = spec_of(ty)?;
        Ok(Self { ty, layout, collapse: spec.map()?.0, spec })
    }

    pub fn grid(&self) -> &'static [i64] {
        &self.ty.shape()[..self.ty.rank() / 2]
    }

    /// One shard, as a plain tensor.
    pub fn shard(&self) -> Type {
        Type::tensor(&self.ty.shape()[self.ty.rank() / 2..], self.ty.element())
    }

    pub fn element(&self) -> Element {
        self.spec.element
    }

    fn shard_in_scalars(&self) -> Vec<usize> {
        self.spec.element.in_scalars(&self.spec.allocation)
    }

    /// Whether each value has the same point in both planes.
    pub fn has_plane_of(&self, other: &Self) -> bool {
        (&self.spec.shape, &self.collapse) == (&other.spec.shape, &other.collapse)
    }

    /// Whether each value has the same shard in both, and the same point there.
    pub fn has_shards_of(&self, other: &Self) -> bool {
        self.has_plane_of(other)
            && self.grid() == other.grid()
            && self.shard_in_scalars() == other.shard_in_scalars()
    }

    /// The same shards, made of `element`.
    pub fn holding(&self, element: Type) -> Result<Self, Error> {
        let shard = extents(&element_of(element)?.covering(&self.shard_in_scalars()));
        let shape = [self.grid(), &shard].concat();
        let new =
            Self::of(Type::new(TypeKind::Tensor { shape, element, encoding: self.ty.encoding() }))?;
        if !new.has_shards_of(self) {
            return Err(Error::unsupported(format!(
                "the shards of `{}` are no whole number of `{element}`",
                self.ty
            )));
        }
        Ok(new)
    }

    /// The same shards, each whole in one place of `space`.
    pub fn sharded_in(&self, space: Space) -> Result<Self, Error> {
        let layout = AlignedLayout {
            space,
            interleaved: self.layout.interleaved.and(Some(false)),
            ..self.layout.clone()
        };
        Self::of(self.ty.with_encoding(Some(Fields::Aligned(layout).named("ttcore.metal_layout"))))
    }

    /// From its indices to those where `source` has the same value. A tile counts as one element, so
    /// tiles need the same plane. Padding may map to outside `source`.
    pub fn map_into(&self, source: &Self) -> Option<AffineMap> {
        let has_same_values =
            self.spec.shape == source.spec.shape && self.ty.element() == source.ty.element();
        let ranks_agree = |shards: &Self| shards.collapse.len() == shards.grid().len();
        if !has_same_values || !ranks_agree(self) || !ranks_agree(source) {
            return None;
        }
        let (rank, shard) = (self.grid().len(), self.shard().shape());
        let mut point: Vec<_> = (0..rank)
            .map(|dim| AffineExpr::dim(dim) * shard[dim] + AffineExpr::dim(rank + dim))
            .collect();
        if !self.has_plane_of(source) {
            if self.element().tile.is_some() {
                return None;
            }
            point = source.point_of(&self.index_at(&point));
        }
        let along = || point.iter().zip(source.shard().shape());
        let cores = along().map(|(&at, &size)| at.floor_div(size));
        Some(AffineMap::of(2 * rank, 0, cores.chain(along().map(|(&at, &size)| at % size))))
    }

    fn point_of(&self, index: &[AffineExpr]) -> Vec<AffineExpr> {
        let sum = |sum: &Sum| {
            sum.terms.iter().fold(AffineExpr::constant(0), |all, term| {
                all + index[term.dim] * term.scale as i64
            })
        };
        self.collapse.iter().map(sum).collect()
    }

    /// The inverse of [`Self::point_of`]. Each sum has its largest stride first.
    fn index_at(&self, point: &[AffineExpr]) -> Vec<AffineExpr> {
        let mut index = vec![AffineExpr::constant(0); self.spec.shape.len()];
        for (sum, &whole) in self.collapse.iter().zip(point) {
            let mut rest = whole;
            for term in sum.terms.iter().filter(|term| self.spec.shape[term.dim] > 1) {
                (index[term.dim], rest) =
                    (rest.floor_div(term.scale as i64), rest % term.scale as i64);
            }
        }
        index
    }
}
