//! Coordinates, pieces, and the grids in which pieces cover a vector.

use tilewright_ir::{Mixed, Rewriter, Type, Value};
use tilewright_transforms::emit::{self, Range};

/// A grid with more pieces than this, in all or in one row, is swept by loops.
const MAX_UNROLLED_PIECES: i64 = 128;
const MAX_UNROLLED_ROW: i64 = 16;
/// How many pieces an iteration of such a loop takes.
pub const PIECES_PER_STEP: i64 = 4;

/// A position along one dimension: `offset`, plus `base` if there is one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Coord {
    pub base: Option<Value>,
    pub offset: i64,
}

impl Coord {
    pub const ZERO: Self = Self::at(0);

    pub const fn at(offset: i64) -> Self {
        Self { base: None, offset }
    }

    pub fn of(index: Mixed) -> Self {
        Self { base: index.as_value(), offset: index.as_const().unwrap_or(0) }
    }

    pub fn shifted(self, by: i64) -> Self {
        Self { offset: self.offset + by, ..self }
    }

    pub fn as_const(self) -> Option<i64> {
        self.base.is_none().then_some(self.offset)
    }

    /// `start` plus this.
    pub fn after(self, rw: &mut Rewriter, start: Mixed) -> Mixed {
        let [a, b] = emit::variables();
        emit::apply(
            rw,
            a + b + self.offset,
            &[start, self.base.map_or(Mixed::Const(0), Mixed::Value)],
        )
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Piece {
    /// The first element.
    pub at: Vec<Coord>,
    /// The dimension that the lanes run along, and how many there are. `None` is a scalar.
    pub lanes: Option<(usize, i64)>,
}

impl Piece {
    pub fn element(at: Vec<Coord>) -> Self {
        Self { at, lanes: None }
    }

    pub fn along(at: Vec<Coord>, dim: usize, count: i64) -> Self {
        Self { at, lanes: Some((dim, count)) }
    }

    pub fn count(&self) -> i64 {
        self.lanes.map_or(1, |lanes| lanes.1)
    }

    pub fn ty(&self, element: Type) -> Type {
        self.lanes.map_or(element, |(_, count)| Type::vector(&[count], element))
    }

    pub fn constant_position(&self) -> Option<Vec<i64>> {
        self.at.iter().map(|coord| coord.as_const()).collect()
    }

    pub fn lane(&self, lane: i64) -> Self {
        let mut at = self.at.clone();
        if let Some((dim, _)) = self.lanes {
            at[dim] = at[dim].shifted(lane);
        }
        Self::element(at)
    }
}

/// Covers `shape` in row-major order of pieces, which are `width` long except at the edge.
#[derive(Clone, Debug, PartialEq)]
pub struct Grid {
    pub shape: Vec<i64>,
    pub lane: Option<usize>,
    pub width: i64,
    /// How many registers a piece takes.
    pub span: i64,
}

pub type Visit<'a> = dyn FnMut(&mut Rewriter, &[Piece], &[Value]) -> Vec<Value> + 'a;

impl Grid {
    fn step(&self, dim: usize) -> i64 {
        if self.lane == Some(dim) { self.width } else { 1 }
    }

    /// How many pieces there are along a dimension.
    pub fn extent(&self, dim: usize) -> i64 {
        (self.shape[dim] + self.step(dim) - 1) / self.step(dim)
    }

    pub fn len(&self) -> i64 {
        (0..self.shape.len()).fold(1, |count, dim| count.saturating_mul(self.extent(dim)))
    }

    fn piece_at(&self, position: &[i64]) -> Piece {
        let lanes = self.lane.map(|dim| (dim, self.width.min(self.shape[dim] - position[dim])));
        Piece { at: position.iter().copied().map(Coord::at).collect(), lanes }
    }

    pub fn pieces(&self) -> Vec<Piece> {
        let piece = |mut number: i64| {
            let mut position = vec![0; self.shape.len()];
            for dim in (0..position.len()).rev() {
                position[dim] = number % self.extent(dim) * self.step(dim);
                number /= self.extent(dim);
            }
            self.piece_at(&position)
        };
        (0..self.len()).map(piece).collect()
    }

    /// The number of the piece that holds an element, and the element's lane in it.
    pub fn locate(&self, position: &[i64]) -> (usize, i64) {
        let number = (0..position.len())
            .fold(0, |number, dim| number * self.extent(dim) + position[dim] / self.step(dim));
        (number as usize, self.lane.map_or(0, |dim| position[dim] % self.width))
    }

    /// Whether its pieces are few enough to be spelled out.
    pub fn is_small(&self) -> bool {
        self.len() <= MAX_UNROLLED_PIECES / self.span
            && self.lane.is_none_or(|dim| self.extent(dim) <= MAX_UNROLLED_ROW / self.span)
    }

    /// Visits every piece once: all together if they are few, and else in loops that carry values.
    pub fn sweep(&self, rw: &mut Rewriter, carried: &[Value], visit: &mut Visit) -> Vec<Value> {
        self.sweep_within(rw, if self.is_small() { i64::MAX } else { 1 }, carried, visit)
    }

    pub fn sweep_within(
        &self,
        rw: &mut Rewriter,
        limit: i64,
        carried: &[Value],
        visit: &mut Visit,
    ) -> Vec<Value> {
        if self.len() <= limit.max(1) {
            return visit(rw, &self.pieces(), carried);
        }
        let outer: Vec<_> = (0..self.shape.len())
            .filter(|&dim| self.lane != Some(dim) && self.shape[dim] > 1)
            .collect();
        let ranges: Vec<_> = outer.iter().map(|&dim| Range::up_to(self.shape[dim])).collect();
        let nest = emit::for_nest(rw, &ranges, carried, |rw, indices, carried| {
            let mut corner = vec![Coord::ZERO; self.shape.len()];
            outer
                .iter()
                .zip(indices)
                .for_each(|(&dim, &index)| corner[dim] = Coord::of(index.into()));
            match self.lane {
                Some(lane) => self.sweep_row(rw, corner, lane, carried, visit),
                None => visit(rw, &[Piece::element(corner)], carried),
            }
        });
        nest.results
    }

    fn sweep_row(
        &self,
        rw: &mut Rewriter,
        corner: Vec<Coord>,
        lane: usize,
        carried: &[Value],
        visit: &mut Visit,
    ) -> Vec<Value> {
        let run = |first: Coord, length: i64| -> Vec<_> {
            let piece = |skipped: i64| {
                let mut at = corner.clone();
                at[lane] = first.shifted(skipped);
                Piece::along(at, lane, self.width.min(length - skipped))
            };
            (0..length).step_by(self.width as usize).map(piece).collect()
        };
        let (length, step) = (self.shape[lane], PIECES_PER_STEP / self.span * self.width);
        let looped = if length > 2 * step { length - length % step } else { 0 };
        let mut carried = carried.to_vec();
        if looped > 0 {
            let body = |rw: &mut Rewriter, index: &[Value], carried: &[Value]| {
                visit(rw, &run(Coord::of(index[0].into()), step), carried)
            };
            carried = emit::for_nest(rw, &[Range::new(0, looped, step)], &carried, body).results;
        }
        if looped < length {
            visit(rw, &run(Coord::at(looped), length - looped), &carried)
        } else {
            carried
        }
    }
}

/// The last dimension that is longer than one.
pub fn last_long_dim(shape: &[i64]) -> Option<usize> {
    shape.iter().rposition(|&extent| extent > 1)
}
