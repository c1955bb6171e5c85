//! Chooses the dynamic sizes of a function's arguments.
//!
//! Free sizes get different primes, above the largest tile if the work allows, so that there is a
//! full tile and a ragged one and no two loops can be confused. A size that a window slides over
//! follows from the others. Where the program rejects that, simpler guesses follow.

use std::collections::BTreeMap;
use tilewright_analysis::sizes::{ArgumentDim, Extent, SizeRule, Sizes};
use tilewright_driver::Signature;
use tilewright_ir::dialects::linalg::IteratorType;
use tilewright_ir::interfaces::Structured;
use tilewright_ir::{AffineExpr, DYNAMIC, Ir, Op};

pub type Shapes = Vec<Vec<usize>>;

/// The points of all loops, and the elements of one argument, that chosen sizes stay below.
const MAX_POINTS: f64 = (1 << 25) as f64;
const WINDOW: usize = 3;
const LEAST_PRIME: usize = 11;
const LARGEST_TILE: i64 = 512;
/// What the guesses are made of: primes, and numbers that reshapes and packs can divide.
const GUESSES: [usize; 12] = [1, 2, 3, 4, 5, 6, 7, 8, 12, 16, 24, 32];
const GUESS_COUNT: usize = 300;

/// A structured op at the top of the function.
struct Nest {
    extents: Vec<Option<Extent>>,
    reductions: Vec<usize>,
    /// Each index such as `2 * row + tap`, with the argument's size that must hold it.
    windows: Vec<(AffineExpr, Option<ArgumentDim>)>,
}

pub struct Loops<'a> {
    signature: &'a Signature,
    nests: Vec<Nest>,
}

impl<'a> Loops<'a> {
    pub fn of(ir: &Ir, function: Op, signature: &'a Signature) -> Self {
        let (mut sizes, arguments) = (Sizes::new(ir, function), ir.arguments(ir.body(function)));
        let nest = |op: Structured| {
            let mut windows = Vec::new();
            for (map, operand) in op.maps(ir).into_iter().zip(ir.operands(op.0)) {
                let argument = arguments.iter().position(|argument| argument == operand);
                let indices = map.results().iter().enumerate();
                windows.extend(indices.filter(|index| index.1.as_dim().is_none()).map(
                    |(dim, &index)| (index, argument.map(|argument| ArgumentDim { argument, dim })),
                ));
            }
            let extents = sizes.loop_extents(op).into_iter().map(|known| known.first().copied());
            let reductions = op.loops_of_type(ir, IteratorType::Reduction);
            Nest { extents: extents.collect(), reductions, windows }
        };
        let nests = ir.children(function).filter_map(|op| Structured::of(ir, op)).map(nest);
        Self { signature, nests: nests.collect() }
    }

    /// The points of all loops together.
    pub fn points(&self, shapes: &Shapes) -> f64 {
        self.nests.iter().map(|nest| nest.product(0..nest.extents.len(), shapes)).sum()
    }

    /// How many terms may lie behind one element of a result.
    pub fn sum_length(&self, shapes: &Shapes) -> f64 {
        let sums = self.nests.iter().filter(|nest| !nest.reductions.is_empty());
        let lengths = sums.map(|nest| nest.product(nest.reductions.iter().copied(), shapes));
        // Loops that are written out may sum along any dimension.
        lengths.reduce(f64::max).unwrap_or_else(|| longest(shapes) as f64)
    }

    /// Shapes for the arguments, the most telling first.
    pub fn candidates(&self, largest_tile: i64) -> Vec<Shapes> {
        let is_dynamic = |ty: &tilewright_ir::Type| ty.is_shaped() && !ty.is_static();
        if !self.signature.parameters.iter().any(is_dynamic) {
            return vec![self.shapes(|_| 0)];
        }
        let is_small = |shapes: &Shapes| {
            let elements =
                |shape: &Vec<usize>| shape.iter().map(|&size| size as f64).product::<f64>();
            self.points(shapes) <= MAX_POINTS
                && shapes.iter().all(|shape| elements(shape) <= MAX_POINTS)
        };
        let top = LEAST_PRIME.max(largest_tile.min(LARGEST_TILE) as usize + 1);
        let floors =
            std::iter::successors(Some(top), |&floor| (floor > 2).then_some(floor * 2 / 3));
        let floor =
            floors.into_iter().find(|&floor| is_small(&self.with_primes(floor))).unwrap_or(2);
        let prime = primes(floor).next().unwrap_or(floor);
        let mut random = fastrand::Rng::with_seed(0);
        let guesses =
            (0..GUESS_COUNT).map(|_| self.shapes(|_| GUESSES[random.usize(..GUESSES.len())]));
        [self.with_primes(floor), self.shapes(|_| prime)].into_iter().chain(guesses).collect()
    }

    fn with_primes(&self, floor: usize) -> Shapes {
        let (mut fixed, rules) = (BTreeMap::new(), &self.signature.rules);
        for nest in &self.nests {
            let slides = |&&dim: &&usize| nest.windows.iter().any(|window| window.0.uses_dim(dim));
            for &dim in nest.reductions.iter().filter(slides) {
                if let Some(Extent::Of(size)) = nest.extents[dim] {
                    fixed.insert(SizeRule::resolve(rules, size), WINDOW);
                }
            }
        }
        let choose = |fixed: &BTreeMap<Extent, usize>| {
            let mut primes = primes(floor);
            self.shapes(|size| {
                let prime = primes.next().unwrap_or(floor);
                fixed.get(&Extent::Of(size)).copied().unwrap_or(prime)
            })
        };
        let shapes = choose(&fixed);
        for nest in &self.nests {
            for &(index, size) in &nest.windows {
                let last = |dim: usize| match index.uses_dim(dim) {
                    true => Some(value(nest.extents[dim]?, &shapes) as i64 - 1),
                    false => Some(0),
                };
                let corner: Option<Vec<i64>> = (0..nest.extents.len()).map(last).collect();
                let reach = corner.and_then(|corner| index.evaluate(&corner, &[]));
                if let Some((size, reach)) = size.zip(reach.filter(|&reach| reach >= 0)) {
                    fixed.insert(SizeRule::resolve(rules, size), reach as usize + 1);
                }
            }
        }
        choose(&fixed)
    }

    /// Asks `choose` once for each size that the signature's rules leave free.
    fn shapes(&self, mut choose: impl FnMut(ArgumentDim) -> usize) -> Shapes {
        let mut chosen = BTreeMap::new();
        let shape = |(argument, ty): (usize, &tilewright_ir::Type)| {
            let shape = if ty.is_unranked() { &[DYNAMIC] } else { ty.shape() };
            let size = |(dim, &size): (usize, &i64)| match (
                size,
                SizeRule::resolve(&self.signature.rules, ArgumentDim { argument, dim }),
            ) {
                (DYNAMIC, Extent::Of(free)) => *chosen.entry(free).or_insert_with(|| choose(free)),
                (DYNAMIC, Extent::Fixed(size)) | (size, _) => size as usize,
            };
            shape.iter().enumerate().map(size).collect()
        };
        self.signature.parameters.iter().enumerate().map(shape).collect()
    }
}

impl Nest {
    /// An extent that is computed counts as the longest of any argument.
    fn product(&self, dims: impl Iterator<Item = usize>, shapes: &Shapes) -> f64 {
        let extent =
            |dim: usize| self.extents[dim].map_or_else(|| longest(shapes), |e| value(e, shapes));
        dims.map(|dim| extent(dim) as f64).product()
    }
}

fn value(extent: Extent, shapes: &Shapes) -> usize {
    match extent {
        Extent::Fixed(size) => size as usize,
        Extent::Of(size) => shapes[size.argument][size.dim],
    }
}

fn longest(shapes: &Shapes) -> usize {
    shapes.iter().flatten().copied().max().unwrap_or(1)
}

fn primes(from: usize) -> impl Iterator<Item = usize> {
    (from.max(2)..).filter(|&number| (2..=number.isqrt()).all(|factor| number % factor != 0))
}
