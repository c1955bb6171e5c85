//! States one structured op in other loops, on the bases of its operands' views.

use super::layout::{Layout, Part};
use super::shapes::Shapes;
use super::size::{Size, typed};
use super::view::{self, Run, View};
use rustc_hash::FxHashSet;
use tilewright_ir::interfaces::Structured;
use tilewright_ir::{AffineExpr, AffineMap, DYNAMIC, Ir, Mapping, Op, Rewriter, Value};
use tilewright_transforms::structured::{loop_index, rewrite_indices, with_operands};
use tilewright_transforms::{emit, simplify};

/// Whether each loop that is an index by itself walks all of its dimension, and the other indices
/// are in range where the dimension has size one. An output has each parallel loop once.
pub fn covers(
    map: AffineMap,
    shape: &[Size],
    extents: &[Size],
    reduces: Option<&Vec<bool>>,
) -> bool {
    let is_full = |(index, &size): (&AffineExpr, &Size)| match index.as_dim() {
        Some(dim) => extents[dim] == size,
        None if size == Size::ONE => {
            (0..extents.len()).all(|dim| extents[dim] == Size::ONE || !index.uses_dim(dim))
                && index.evaluate(&vec![0; extents.len()], &[]) == Some(0)
        }
        None => reduces.is_none(),
    };
    let times =
        |dim: usize| map.results().iter().filter(|index| index.as_dim() == Some(dim)).count();
    let is_placed = |dim: usize| {
        extents[dim] == Size::ONE
            || reduces.map_or(times(dim) <= 1, |reduces| times(dim) == usize::from(!reduces[dim]))
    };
    map.symbols() == 0
        && map.results().iter().zip(shape).all(is_full)
        && (0..extents.len()).all(is_placed)
}

/// The result of an op that only copies, transposes, broadcasts or fills.
pub fn moved_view(ir: &Ir, op: Structured, maps: &[AffineMap], views: &[View]) -> Option<View> {
    let (&[yielded], [_]) = (ir.yielded(op.body(ir)), ir.results(op.0)) else { return None };
    let inputs = op.inputs(ir).len();
    let shape = &views[inputs].shape();
    op.is_all_parallel(ir).then_some(())?;
    let Some(input) = ir.arguments(op.body(ir))[..inputs].iter().position(|&at| at == yielded)
    else {
        return (!ir.is_defined_inside(yielded, op.0)).then(|| View::uniform(yielded, shape));
    };
    let (source, map) = (&views[input], maps[input]);
    let mut is_plain = map.results().iter().zip(&source.dims);
    is_plain.all(|(index, runs)| index.as_dim().is_some() || runs.is_empty()).then_some(())?;
    let spread = View::uniform(source.base, shape).dims.into_iter().zip(maps[inputs].results());
    let dims = spread.map(|(spread, index)| {
        let position = index.as_dim().and_then(|dim| map.position_of_dim(dim));
        position.map_or(spread, |position| source.dims[position].clone())
    });
    Some(View { base: source.base, dims: dims.collect() })
}

/// The results that are used, and those whose running value these need.
pub fn live_results(ir: &Ir, op: Structured) -> Option<Vec<usize>> {
    let (body, inputs) = (op.body(ir), op.inputs(ir).len());
    let mut live: Vec<_> = ir.results(op.0).iter().map(|&result| ir.is_used(result)).collect();
    let yields = ir.yielded(body).iter().zip(&live);
    let mut pending: Vec<_> = yields.filter_map(|(&value, &live)| live.then_some(value)).collect();
    let mut seen = FxHashSet::default();
    while let Some(value) = pending.pop() {
        if let Some(result) = ir.arguments(body)[inputs..].iter().position(|&at| at == value) {
            live[result] = true;
            pending.extend(seen.insert(value).then_some(ir.yielded(body)[result]));
        } else if let Some(inner) = ir.defining_op(value).filter(|&inner| ir.contains(op.0, inner))
            && seen.insert(value)
        {
            pending.extend([ir.operands(inner), &ir.captured_values(inner)].concat());
        }
    }
    Some((0..live.len()).filter(|&at| live[at]).collect()).filter(|live: &Vec<_>| !live.is_empty())
}

/// Whether a window would be read across memory where the old tensor had it along the `lanes`.
/// Such an input cannot be packed later.
pub fn crosses_window(map: AffineMap, indices: &[(Run, AffineExpr)], lanes: Option<usize>) -> bool {
    !map.is_projected_permutation()
        && indices
            .last()
            .is_some_and(|(run, index)| run.stride > Size::ONE && index.as_dim() == lanes)
}

/// A [`Layout`] for one op, in which each open extent is known by its factors.
pub struct Loops {
    pub factors: Vec<Vec<Size>>,
    pub order: Vec<Part>,
    pub weights: Vec<usize>,
}

impl Loops {
    /// `None` if the layout does not fit the op's extents.
    pub fn new(
        ir: &Ir,
        op: Structured,
        layout: Layout,
        extents: &[Size],
        views: &[View],
    ) -> Option<Self> {
        let maps = op.maps(ir);
        let resolve = |(dim, parts): (usize, &Vec<i64>)| {
            let fixed =
                parts.iter().filter(|&&part| part != DYNAMIC).map(|&part| Size::fixed(part));
            let rest = extents[dim].divided_by(fixed.product())?;
            let alone = parts
                .iter()
                .map(|&part| if part == DYNAMIC { rest } else { Size::fixed(part) })
                .collect();
            // Several open parts are those that an operand has.
            let of_operands = maps.iter().zip(views).filter_map(|(map, view)| {
                Some(view::sizes_of(&view.dims[map.position_of_dim(dim)?]))
            });
            let fits = |sizes: &Vec<Size>| {
                typed(sizes) == *parts && sizes.iter().copied().product::<Size>() == extents[dim]
            };
            let sizes = [alone].into_iter().chain(of_operands).find(fits)?;

            // A position that is computed with must be a sum of constant multiples.
            let mut indices = maps.iter().flat_map(|map| map.results());
            let is_computed = indices.any(|index| index.as_dim().is_none() && index.uses_dim(dim))
                || op.index_ops(ir).iter().any(|index| index.dim(ir) as usize == dim);
            (!is_computed || !sizes.iter().skip(1).any(|size| size.is_open())).then_some(sizes)
        };
        let factors = layout.factors.iter().enumerate().map(resolve).collect::<Option<_>>()?;
        Some(Self { factors, order: layout.order, weights: layout.weights })
    }

    /// The new loop that walks along the results.
    pub fn lanes(&self, reduces: &[bool]) -> Option<usize> {
        self.order.iter().rposition(|part| !reduces[part.of])
    }

    fn dim(&self, of: usize, position: usize) -> AffineExpr {
        let part = Part { of, position };
        AffineExpr::dim(self.order.iter().position(|&other| other == part).unwrap_or_default())
    }

    /// An old loop's position, in terms of the new loops, if only its first part can be open.
    fn position(&self, old: usize) -> AffineExpr {
        let parts = self.factors[old].iter().enumerate();
        parts.fold(0.into(), |sum: AffineExpr, (position, &size)| {
            sum * size.constant + self.dim(old, position)
        })
    }

    /// The runs of an operand, each with its index in the new loops.
    pub fn indices(&self, view: &View, map: AffineMap) -> Option<Vec<(Run, AffineExpr)>> {
        let positions: Vec<_> = (0..self.factors.len()).map(|old| self.position(old)).collect();
        let mut indices = Vec::new();
        for (dim, index) in map.results().iter().enumerate() {
            let size = view.shape()[dim];
            if let Some(old) = index.as_dim() {
                let runs = view.split(dim, &self.factors[old])?.into_iter().enumerate();
                indices.extend(runs.map(|(position, run)| (run, self.dim(old, position))));
            } else if size != Size::ONE {
                let index = index.replace(&positions, &[]).simplify();
                // A loop that is an index by itself must walk all of the dimension.
                let extent = |part: Part| self.factors[part.of][part.position];
                index.as_dim().is_none_or(|new| extent(self.order[new]) == size).then_some(())?;
                indices.push((view.split(dim, &[size])?[0], index));
            }
        }
        Some(indices)
    }

    /// An init whose dimensions are the parallel loops, and its map.
    pub fn init(
        &self,
        rw: &mut Rewriter,
        shapes: &mut Shapes,
        base: Value,
        mut indices: Vec<(Run, AffineExpr)>,
        is_read: bool,
    ) -> (Value, AffineMap) {
        indices.sort_by_key(|(_, index)| index.as_dim());
        let (runs, indices): (Vec<_>, Vec<_>) = indices.into_iter().unzip();
        let dense = match is_read {
            true => view::gather(rw, shapes, base, &runs),
            false => shapes.empty(rw, &view::sizes_of(&runs), rw.ty(base).element()),
        };
        (dense, AffineMap::of(self.order.len(), 0, indices))
    }

    /// A copy of the weights in the order of the loops, but with the lanes last, and its map.
    pub fn packed(
        &self,
        rw: &mut Rewriter,
        shapes: &mut Shapes,
        base: Value,
        mut indices: Vec<(Run, AffineExpr)>,
        lanes: Option<usize>,
    ) -> (Value, AffineMap) {
        indices.retain(|(run, _)| run.moves());
        indices.sort_by_key(|(_, index)| (index.as_dim() == lanes, index.as_dim()));
        let (runs, indices): (Vec<_>, Vec<_>) = indices.into_iter().unzip();
        (view::gather(rw, shapes, base, &runs), AffineMap::of(self.order.len(), 0, indices))
    }

    pub fn result_view(&self, base: Value, shape: &[Size], map: AffineMap) -> View {
        let runs = view::dense_runs(shape);
        let of_loop = |old: usize| {
            let parts = (0..self.factors[old].len()).filter_map(|at| self.dim(old, at).as_dim());
            parts.map(|dim| runs[dim]).collect()
        };
        View {
            base,
            dims: map
                .results()
                .iter()
                .map(|index| index.as_dim().map_or(Vec::new(), of_loop))
                .collect(),
        }
    }
}

/// `op` on new operands, each given with its old position and its map. `mapping` has the scalars
/// that stand for the other inputs.
pub fn rebuild(
    rw: &mut Rewriter,
    op: Structured,
    loops: &Loops,
    new: &[(usize, (Value, AffineMap))],
    results: &[usize],
    mut mapping: Mapping,
) -> Op {
    let (operands, maps): (Vec<_>, Vec<_>) = new.iter().map(|entry| entry.1).unzip();
    if maps == op.maps(rw)
        && rw.types(&operands) == rw.types(rw.operands(op.0))
        && op.index_ops(rw).is_empty()
    {
        return with_operands(rw, op.0, &operands);
    }
    let (kinds, body) = (op.iterators(rw), op.body(rw));
    let iterators: Vec<_> = loops.order.iter().map(|part| kinds[part.of]).collect();
    let (inputs, inits) = operands.split_at(operands.len() - results.len());
    let generic = emit::generic(rw, inputs, inits, &maps, &iterators, |rw, elements| {
        for (&(at, _), &element) in new.iter().zip(elements) {
            mapping.insert(rw.arguments(body)[at], element);
        }
        let yielded = rw.clone_body(body, &mut mapping);
        results.iter().map(|&result| yielded[result]).collect()
    });
    simplify::dce(rw, generic);
    rewrite_indices(rw, Structured(generic), |rw, old| {
        let positions: Vec<_> = (0..iterators.len()).map(|dim| loop_index(rw, dim)).collect();
        emit::apply(rw, loops.position(old), &positions)
    });
    generic
}
