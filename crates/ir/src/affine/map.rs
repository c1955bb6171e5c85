//! Affine maps and integer sets.

use super::{AffineExpr, BinaryOp, ExprKind, Linear};
use crate::DYNAMIC;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct MapData {
    pub dims: usize,
    pub symbols: usize,
    pub results: Vec<AffineExpr>,
}

interned!(AffineMap(MapData));

/// The points at which each result of `constraints` is zero (an equality) or not negative.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct IntegerSet {
    pub constraints: AffineMap,
    pub is_equality: Vec<bool>,
}

impl AffineMap {
    pub fn of(dims: usize, symbols: usize, results: impl IntoIterator<Item = AffineExpr>) -> Self {
        Self::new(MapData { dims, symbols, results: results.into_iter().collect() })
    }

    /// The map that picks these of `dims` dimensions.
    pub fn picking(dims: usize, picked: impl IntoIterator<Item = usize>) -> Self {
        Self::of(dims, 0, picked.into_iter().map(AffineExpr::dim))
    }

    pub fn identity(dims: usize) -> Self {
        Self::picking(dims, 0..dims)
    }

    /// The map that picks the last `results` dimensions.
    pub fn minor_identity(dims: usize, results: usize) -> Self {
        Self::picking(dims, dims.saturating_sub(results)..dims)
    }

    pub fn dims(self) -> usize {
        self.kind().dims
    }

    pub fn symbols(self) -> usize {
        self.kind().symbols
    }

    pub fn results(self) -> &'static [AffineExpr] {
        &self.kind().results
    }

    pub fn with_results(self, results: impl IntoIterator<Item = AffineExpr>) -> Self {
        Self::of(self.dims(), self.symbols(), results)
    }

    pub fn is_identity(self) -> bool {
        self.results().len() == self.dims() && self.is_minor_identity()
    }

    pub fn is_minor_identity(self) -> bool {
        let Some(first) = self.dims().checked_sub(self.results().len()) else { return false };
        self.results().iter().zip(first..).all(|(result, dim)| result.as_dim() == Some(dim))
    }

    /// The dimension of each result, if the results are distinct dimensions.
    pub fn as_projected_permutation(self) -> Option<Vec<usize>> {
        let picked: Vec<_> = self.results().iter().map(|e| e.as_dim()).collect::<Option<_>>()?;
        let distinct = picked.iter().enumerate().all(|(at, dim)| !picked[..at].contains(dim));
        distinct.then_some(picked)
    }

    pub fn is_projected_permutation(self) -> bool {
        self.as_projected_permutation().is_some()
    }

    pub fn is_permutation(self) -> bool {
        self.results().len() == self.dims() && self.is_projected_permutation()
    }

    pub fn uses_dim(self, position: usize) -> bool {
        self.results().iter().any(|result| result.uses_dim(position))
    }

    /// The first result that is exactly this dimension.
    pub fn position_of_dim(self, dim: usize) -> Option<usize> {
        self.results().iter().position(|result| result.as_dim() == Some(dim))
    }

    /// The map from results back to dimensions, if each dimension is a result.
    pub fn inverse_permutation(self) -> Option<Self> {
        let positions: Option<Vec<_>> = (0..self.dims()).map(|d| self.position_of_dim(d)).collect();
        Some(Self::picking(self.results().len(), positions?))
    }

    /// `self(inner(x))`. The symbols of `inner` follow those of `self`.
    pub fn compose(self, inner: Self) -> Self {
        let shifted: Vec<_> =
            (0..inner.symbols()).map(|at| AffineExpr::symbol(self.symbols() + at)).collect();
        let dims: Vec<_> = inner.results().iter().map(|e| e.replace(&[], &shifted)).collect();
        self.replace(&dims, &[], inner.dims(), self.symbols() + inner.symbols())
    }

    /// Substitutes dimensions and symbols, giving a map with these counts of each.
    pub fn replace(
        self,
        dims: &[AffineExpr],
        symbols: &[AffineExpr],
        dim_count: usize,
        symbol_count: usize,
    ) -> Self {
        Self::of(dim_count, symbol_count, self.results().iter().map(|e| e.replace(dims, symbols)))
    }

    pub fn simplify(self) -> Self {
        self.with_results(self.results().iter().map(|result| result.simplify()))
    }

    /// The results for `operands`: the dimensions, then the symbols.
    pub fn evaluate(self, operands: &[i64]) -> Option<Vec<i64>> {
        let (dims, symbols) = operands.split_at_checked(self.dims())?;
        self.results().iter().map(|result| result.evaluate(dims, symbols)).collect()
    }

    /// The strides and offset that this map describes as the layout of a memref.
    pub fn as_strides(self) -> Option<(Vec<i64>, i64)> {
        let [address] = self.results() else { return None };
        let sum = Linear::of(*address)?;
        let (mut strides, mut offset) = (vec![0; self.dims()], sum.constant);
        for (term, coefficient) in sum.terms {
            match *term.kind() {
                ExprKind::Dim(dim) => strides[dim] = coefficient,
                _ if term.is_symbolic() => offset = DYNAMIC,
                ExprKind::Binary(BinaryOp::Mul, dim, by) if by.is_symbolic() => {
                    strides[dim.as_dim()?] = DYNAMIC;
                }
                _ => return None,
            }
        }
        Some((strides, offset))
    }
}
