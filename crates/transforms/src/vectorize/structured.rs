//! A structured op whose operands are indexed by plain loops.
//!
//!   c[i, j] += a[i, k] * b[k, j]   =>   write(multi_reduction(read(a) * read(b), read(c)))
//!
//! Every input is read as a vector with one dimension for each loop, repeated where it lacks one.

use tilewright_ir::dialects::linalg::{self, IteratorType};
use tilewright_ir::dialects::tensor;
use tilewright_ir::dialects::vector::{self, CombiningKind};
use tilewright_ir::interfaces::{Structured, is_speculatable};
use tilewright_ir::{AffineExpr, AffineMap, Ir, Mapping, Op, Rewriter, Type, Value};

use super::body::{self, Lanes, Product};
use super::{Options, Space, VERB, covering_shape};
use crate::refusal::{Refusable, refuse};
use crate::structured::loop_extents;
use crate::vector::{Transfer, build};
use tilewright_analysis::dependence::combiner;

pub(super) struct Plan {
    target: Structured,
    shape: Type,
    maps: Vec<AffineMap>,
    /// For each operand, the loops that index it, in the order of its dimensions.
    loops: Vec<Vec<usize>>,
    /// For each init that lacks a loop, the op that folds a term into it.
    reductions: Vec<Option<(Op, CombiningKind)>>,
    /// Set if it is to become one `vector.contract`.
    product: Option<Product>,
}

impl Plan {
    pub fn of(ir: &Ir, target: Structured, options: &Options) -> Refusable<Self> {
        let (op, maps) = (target.0, target.maps(ir));
        let mut loops = Vec::new();
        for (operand, map) in maps.iter().enumerate() {
            let varying = map.with_results(
                map.results().iter().copied().filter(|index| index.as_const() != Some(0)),
            );
            let Some(dims) = varying.as_projected_permutation() else {
                let reason = format!(
                    "operand {operand} is indexed by `{map}`, which is not a list of distinct loops"
                );
                let fix = "tile the loops of each window by 1 and fold the unit dimensions, or decompose to a 1-D convolution";
                return refuse(ir, VERB, op, reason, fix);
            };
            loops.push(dims);
        }
        let shape = covering_shape(ir, op, "loop", &target.first_extents(ir), &options.sizes)?;
        check_scalable(ir, target, shape)?;
        body::check(ir, target, options)?;

        let mut reductions = Vec::new();
        for (init, dims) in loops[target.inputs(ir).len()..].iter().enumerate() {
            let step = combiner(ir, target, init)
                .and_then(|step| Some((step, build::combining_kind(ir, step)?)));
            let is_reduced = dims.len() < shape.rank();
            if is_reduced && (step.is_none() || target.is_all_parallel(ir)) {
                let reason = format!(
                    "several iterations write each element of output {init}, and not by a reduction with one add, mul, min, max, and, or or xor"
                );
                return refuse(
                    ir,
                    VERB,
                    op,
                    reason,
                    "tile the loops that the output lacks by 1 and fold the unit dimensions",
                );
            }
            reductions.push(step.filter(|_| is_reduced));
        }
        let is_named_contraction = options.named_contraction
            && !ir.is::<linalg::Generic>(op)
            && reductions.iter().all(Option::is_some)
            && maps.iter().all(|map| map.is_projected_permutation());
        let product = is_named_contraction.then(|| Product::of(ir, target)).flatten();
        if product.is_some()
            && let Some(dim) = (0..shape.rank()).find(|dim| !loops[..2].concat().contains(dim))
        {
            let reason =
                format!("neither input has loop d{dim}, which a `vector.contract` requires");
            return refuse(ir, VERB, op, reason, "leave out `create_named_contraction`");
        }
        Ok(Self { target, shape, maps, loops, reductions, product })
    }

    /// Gives the updated inits.
    pub fn apply(&self, rw: &mut Rewriter, options: &Options) -> Vec<Value> {
        let extents = loop_extents(rw, self.target);
        let mut space =
            Space::new(rw, self.shape, &self.target.first_extents(rw), extents, options);
        self.leave_to_bounds_checks(rw, &mut space);
        if let Some(product) = &self.product {
            return vec![self.contract(rw, &mut space, product)];
        }
        let (body, inputs) = (self.target.body(rw), self.target.inputs(rw).len());
        let mut values = Mapping::new();
        for (position, argument) in rw.arguments(body).to_vec().into_iter().enumerate() {
            if rw.is_used(argument) {
                let dims = if position < inputs {
                    (0..self.shape.rank()).collect()
                } else {
                    self.sorted_loops(position)
                };
                values.insert(argument, self.read(rw, &mut space, position, &dims));
            }
        }
        let mut lanes = Lanes { target: self.target, space: &mut space, values, options };
        for op in rw.ops(body).filter(|&op| !rw.is::<linalg::Yield>(op)).collect::<Vec<_>>() {
            match self.reductions.iter().position(|step| step.is_some_and(|step| step.0 == op)) {
                Some(init) => self.reduce(rw, &mut lanes, inputs + init),
                None => lanes.rewrite(rw, op),
            }
        }
        rw.loc = rw.loc(self.target.0);
        let yielded = lanes.values.get_all(rw.yielded(body));
        let write = |(position, value)| {
            self.write(rw, &mut space, position, value, &self.sorted_loops(position))
        };
        (inputs..).zip(yielded).map(write).collect()
    }

    /// A scalable loop whose extent is its least size needs no mask if its other lanes are only
    /// computed and dropped, since a transfer can check its own bounds.
    fn leave_to_bounds_checks(&self, ir: &Ir, space: &mut Space) {
        let is_harmless = |op| {
            ir.is::<linalg::Yield>(op) || (is_speculatable(ir, op) && !ir.is::<tensor::Extract>(op))
        };
        let (inputs, extents) = (self.target.inputs(ir).len(), self.target.first_extents(ir));
        if ir.ops(self.target.body(ir)).all(is_harmless) {
            for (dim, overhangs) in space.overhangs.iter_mut().enumerate() {
                let is_kept = self.loops[inputs..].iter().all(|loops| loops.contains(&dim));
                *overhangs &= !(is_kept && extents[dim] == self.shape.shape()[dim]);
            }
        }
    }

    /// `transfer` on an operand, for a vector whose dimensions are the loops `dims`.
    fn emit(
        &self,
        rw: &mut Rewriter,
        space: &mut Space,
        position: usize,
        dims: &[usize],
        transfer: Transfer,
    ) -> Value {
        let (map, mask) = (self.maps[position], space.mask(rw, &self.loops[position]));
        let along = |&dim: &usize| {
            map.position_of_dim(dim).map_or(AffineExpr::constant(0), AffineExpr::dim)
        };
        let is_inside = |&dim: &usize| {
            mask.is_some()
                || !map.uses_dim(dim)
                || !self.shape.scalable()[dim]
                || space.extents[dim] != self.shape.shape()[dim].into()
        };
        let map = AffineMap::of(map.results().len(), 0, dims.iter().map(along));
        Transfer { map, in_bounds: dims.iter().map(is_inside).collect(), ..transfer }.emit(rw, mask)
    }

    fn sorted_loops(&self, position: usize) -> Vec<usize> {
        (0..self.shape.rank()).filter(|dim| self.loops[position].contains(dim)).collect()
    }

    /// An operand as a vector over `dims`, or as a scalar if it is one or there are none.
    fn read(&self, rw: &mut Rewriter, space: &mut Space, position: usize, dims: &[usize]) -> Value {
        let operand = rw.operand(self.target.0, position);
        if !rw.ty(operand).is_shaped() {
            return operand;
        }
        let read =
            Transfer::read(rw, operand, build::pick_dims(self.shape, dims.iter().copied()), None);
        let vector = self.emit(rw, space, position, dims, read);
        if dims.is_empty() { build::extract(rw, vector, &[]) } else { vector }
    }

    fn write(
        &self,
        rw: &mut Rewriter,
        space: &mut Space,
        position: usize,
        value: Value,
        dims: &[usize],
    ) -> Value {
        let value = build::broadcast(rw, value, build::pick_dims(self.shape, dims.iter().copied()));
        let write = Transfer::write(rw, value, rw.operand(self.target.0, position));
        self.emit(rw, space, position, dims, write)
    }

    fn reduce(&self, rw: &mut Rewriter, lanes: &mut Lanes, position: usize) {
        let Some((step, kind)) = self.reductions[position - self.target.inputs(rw).len()] else {
            return;
        };
        let argument = rw.arguments(self.target.body(rw))[position];
        let term = lanes.full(rw, rw.operand(step, usize::from(rw.operand(step, 0) == argument)));
        let (acc, mask) = (lanes.values.get(argument), lanes.space.full_mask(rw));
        let reduced = (0..self.shape.rank()).filter(|dim| !self.loops[position].contains(dim));
        let reduced: Vec<i64> = reduced.map(|dim| dim as i64).collect();
        let ty = rw.ty(acc);
        let op = vector::MultiDimReduction::build(rw, ty, term, acc, kind, &reduced);
        lanes.values.insert(rw.result(step, 0), build::masked_value(rw, op.0, mask));
    }

    fn contract(&self, rw: &mut Rewriter, space: &mut Space, product: &Product) -> Value {
        let [mut lhs, mut rhs, acc] =
            [0, 1, 2].map(|position| self.read(rw, space, position, &self.loops[position]));
        if !product.widens_implicitly(rw) || rw.ty(lhs).element() != rw.ty(rhs).element() {
            (lhs, rhs) = (product.factor(rw, 0, lhs), product.factor(rw, 1, rhs));
        }
        let (ty, iterators, mask) = (rw.ty(acc), self.target.iterators(rw), space.full_mask(rw));
        let op = vector::Contraction::build(rw, ty, lhs, rhs, acc, &self.maps, &iterators)
            .set_kind(rw, product.kind);
        let result = build::masked_value(rw, op.0, mask);
        self.write(rw, space, 2, result, &self.loops[2])
    }
}

/// Hardware scales the last dimension of a register, or the last two of a matrix tile.
fn check_scalable(ir: &Ir, target: Structured, shape: Type) -> Refusable {
    let scalable: Vec<usize> = (0..shape.rank()).filter(|&dim| shape.scalable()[dim]).collect();
    let iterators = target.iterators(ir);
    let is_parallel = |dim: usize| iterators[dim] == IteratorType::Parallel;
    let is_innermost = |dim: usize| match is_parallel(dim) {
        true => {
            (dim + 1..shape.rank()).all(|inner| !is_parallel(inner) || build::is_unit(shape, inner))
        }
        false => dim + 1 == shape.rank(),
    };
    let is_supported = match scalable[..] {
        [] => true,
        [dim] => is_innermost(dim),
        [outer, inner] => {
            outer + 1 == inner && is_parallel(outer) && is_parallel(inner) && is_innermost(inner)
        }
        _ => false,
    };
    if is_supported {
        return Ok(());
    }
    let fix =
        "make only the last one or two parallel loops scalable, or only a last loop that reduces";
    refuse(ir, VERB, target.0, format!("the scalable loops {scalable:?} are not innermost"), fix)
}
