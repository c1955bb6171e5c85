//! What scheduling needs to know about one structured op, read from the IR as it stands.

use tilewright_analysis::bounds;
use tilewright_extensions::padding::padded_dims;
use tilewright_ir::affine::Linear;
use tilewright_ir::dialects::linalg::IteratorType;
use tilewright_ir::dialects::{memref, tensor};
use tilewright_ir::interfaces::{Structured, tied_init};
use tilewright_ir::{AffineExpr, AffineMap, DYNAMIC, Ir, Op, Value};
use tilewright_transforms::emit;
use tilewright_transforms::loops::loop_init;

/// What a dynamic extent is taken to be where costs are compared.
const TYPICAL_EXTENT: i64 = 1024;
/// About how many instructions a function of `math` takes.
const MATH_COST: i64 = 16;

#[derive(Clone, Debug)]
pub struct Node {
    pub op: Structured,
    /// The largest that each loop's extent can be, or [`DYNAMIC`].
    pub extents: Vec<i64>,
    /// What the user expects of each open extent.
    pub likely: Vec<Option<i64>>,
    pub reduces: Vec<bool>,
    /// The inputs, then the outputs.
    pub operands: Vec<Operand>,
    pub input_count: usize,
    /// The size of its widest element.
    pub element_bytes: i64,
    /// About how many instructions one point takes.
    pub cost: i64,
}

#[derive(Clone, Debug)]
pub struct Operand {
    pub map: AffineMap,
    /// The shape of the tensor or buffer that it is a part of.
    pub storage: &'static [i64],
    /// The loop that walks along memory.
    pub contiguous: Option<usize>,
    /// How many elements lie between one row of the operand and the next.
    pub row_length: i64,
    /// If it is a padded copy of a function's argument, which dimensions are padded. Any other pad
    /// is the border of what its producer writes, and copies nothing.
    pub copied_pad: Option<Vec<bool>>,
}

impl Node {
    /// Operands are traced through the ops that were made since there were `mark`, which are those
    /// of the op's own kernel. So equal kernels look equal, whatever surrounds them.
    pub fn of(ir: &Ir, op: Structured, mark: usize) -> Self {
        let values = ir.operands(op.0);
        let reduces: Vec<_> =
            op.iterators(ir).into_iter().map(|kind| kind == IteratorType::Reduction).collect();
        let maps = op.maps(ir);
        let shapes: Vec<_> = values
            .iter()
            .map(|&value| Structured::shape_of(ir.ty(storage(ir, value, mark))))
            .collect();
        let is_unit = |dim: usize| {
            let mut sizes = maps
                .iter()
                .zip(&shapes)
                .filter_map(|(map, shape)| Some(shape[map.position_of_dim(dim)?]));
            sizes.any(|size| size == 1)
        };
        let operand = |((&map, &shape), &value): ((&AffineMap, &&'static [i64]), &Value)| {
            let last = shape.iter().rposition(|&size| size != 1);
            let index = last.and_then(|last| Linear::of(map.results()[last]));
            let terms = index.iter().flat_map(|sum| &sum.terms).filter(|term| term.1 == 1);
            let walks = terms.filter_map(|term| term.0.as_dim()).filter(|&dim| !is_unit(dim));
            Operand {
                map,
                storage: shape,
                contiguous: walks.min_by_key(|&dim| reduces[dim]),
                row_length: last.map_or(1, |last| estimate(shape[last])),
                copied_pad: padded_dims(ir, value).filter(|_| pads_an_argument(ir, value)),
            }
        };
        let widths = values.iter().filter_map(|&value| ir.ty(value).element().bytes());
        let cost = |inner: Op| if ir.kind(inner).dialect() == "math" { MATH_COST } else { 1 };
        Self {
            op,
            extents: largest_extents(ir, op),
            likely: vec![None; reduces.len()],
            operands: maps.iter().zip(&shapes).zip(values).map(operand).collect(),
            input_count: op.inputs(ir).len(),
            element_bytes: widths.max().unwrap_or(4) as i64,
            cost: ir.children(op.0).map(cost).sum(),
            reduces,
        }
    }

    /// With what `likely` says of each loop.
    pub fn likely_at_most(mut self, likely: impl Fn(usize) -> Option<i64>) -> Self {
        let within = |dim: usize| {
            likely(dim).filter(|&size| self.extents[dim] == DYNAMIC || size < self.extents[dim])
        };
        self.likely = self.loops().map(within).collect();
        self
    }

    pub fn inputs(&self) -> &[Operand] {
        &self.operands[..self.input_count]
    }

    pub fn output(&self) -> &Operand {
        &self.operands[self.input_count]
    }

    pub fn loops(&self) -> std::ops::Range<usize> {
        0..self.extents.len()
    }

    /// A loop's extent, or a typical one.
    pub fn extent(&self, dim: usize) -> i64 {
        self.likely[dim].unwrap_or(estimate(self.extents[dim]))
    }

    /// The least that a loop's extent can be.
    pub fn least_extent(&self, ir: &Ir, dim: usize) -> i64 {
        let (shaped, position) = self.op.extent_sources(ir)[dim];
        let extent = emit::find_dim(ir, shaped, position).ok();
        extent.and_then(|extent| bounds::lower(ir, extent)).unwrap_or(0)
    }

    pub fn typical_extents(&self) -> Vec<i64> {
        self.loops().map(|dim| self.extent(dim)).collect()
    }

    /// The extent that threads can count on. An open outermost loop is taken for a batch, which may
    /// be one.
    pub fn sure_extent(&self, dim: usize) -> i64 {
        let is_batch =
            self.extents[dim] == DYNAMIC && self.output().map.position_of_dim(dim) == Some(0);
        if is_batch && self.likely[dim].is_none() { 1 } else { self.extent(dim) }
    }

    pub fn is_bounded(&self) -> bool {
        !self.extents.contains(&DYNAMIC)
    }

    /// The product of the extents of the loops that `counts` picks.
    pub fn volume(&self, counts: impl Fn(usize) -> bool) -> i64 {
        self.loops()
            .filter(|&dim| counts(dim))
            .map(|dim| self.extent(dim))
            .fold(1, i64::saturating_mul)
    }

    pub fn points(&self) -> i64 {
        self.volume(|_| true)
    }

    /// Whether several points may go into one element of the result.
    pub fn sums(&self) -> bool {
        self.loops().any(|dim| self.reduces[dim] && self.extents[dim] != 1)
    }

    /// About how many points go into one element of the result.
    pub fn terms(&self) -> i64 {
        self.volume(|dim| self.reduces[dim])
    }

    /// How many points read each element of `operand`.
    pub fn reuse(&self, operand: &Operand) -> i64 {
        self.volume(|dim| !operand.map.uses_dim(dim))
    }

    pub fn largest_input(&self) -> Option<&Operand> {
        self.inputs().iter().max_by_key(|input| input.volume(&self.typical_extents()))
    }

    /// The parallel loops in the order of the output's dimensions, then the others.
    pub fn loop_order(&self) -> Vec<usize> {
        let mut order: Vec<_> = self.loops().collect();
        order.sort_by_key(|&dim| self.output().map.position_of_dim(dim).unwrap_or(usize::MAX));
        order
    }

    /// Whether every tile along `dim`, the last one too, is a multiple of `factor` long.
    pub fn is_multiple(&self, dim: usize, factor: i64) -> bool {
        let stored = |operand: &Operand| Some(operand.storage[operand.map.position_of_dim(dim)?]);
        let mut sizes = self.operands.iter().filter_map(stored).chain([self.extents[dim]]);
        sizes.all(|size| size != DYNAMIC && size % factor == 0)
    }
}

impl Operand {
    /// About how many elements it has within loops of these extents. A window adds little.
    pub fn volume(&self, extents: &[i64]) -> i64 {
        let longest = |index: &AffineExpr| {
            let loops = (0..extents.len()).filter(|&dim| index.uses_dim(dim));
            loops.map(|dim| estimate(extents[dim])).max()
        };
        self.map.results().iter().filter_map(longest).fold(1, i64::saturating_mul)
    }
}

pub fn estimate(extent: i64) -> i64 {
    if extent == DYNAMIC { TYPICAL_EXTENT } else { extent }
}

/// How many parts of `size` it takes to cover `all`.
pub fn parts(all: i64, size: i64) -> i64 {
    (all - 1) / size + 1
}

fn largest_extents(ir: &Ir, op: Structured) -> Vec<i64> {
    let mut extents = op.static_extents(ir);
    if extents.contains(&DYNAMIC) {
        for (extent, (shaped, dim)) in extents.iter_mut().zip(op.extent_sources(ir)) {
            if *extent == DYNAMIC {
                *extent = bounds::dim_upper(ir, shaped, dim).map_or(DYNAMIC, |most| most.max(1));
            }
        }
    }
    extents
}

/// The whole tensor or buffer that `value` is a part of, or that it updates a part of.
fn storage(ir: &Ir, mut value: Value, mark: usize) -> Value {
    let is_new = |op: Op| op.index() >= mark;
    loop {
        let earlier = match ir.defining_op(value) {
            None => loop_init(ir, value)
                .filter(|init| is_new(init.op))
                .map(|init| ir.operand(init.op, init.operand)),
            Some(op) if !is_new(op) => None,
            Some(op) if is_part(ir, op) => Some(ir.operand(op, 0)),
            Some(op) => tied_init(ir, value).map(|init| ir.operand(op, init)),
        };
        match earlier.filter(|&earlier| ir.ty(earlier).rank() == ir.ty(value).rank()) {
            Some(earlier) => value = earlier,
            None => return value,
        }
    }
}

fn pads_an_argument(ir: &Ir, padded: Value) -> bool {
    let reshaped_from = |&value: &Value| {
        let op = ir.defining_op(value)?;
        let is_reshape = ir.is::<tensor::CollapseShape>(op) || ir.is::<tensor::ExpandShape>(op);
        (is_reshape || value == padded).then(|| ir.operand(op, 0))
    };
    let origin = std::iter::successors(Some(padded), reshaped_from).last();
    ir.only_use(padded).is_some() && origin.is_some_and(|origin| ir.defining_op(origin).is_none())
}

/// Whether `op` gives its first operand, or a part of it.
pub fn is_part(ir: &Ir, op: Op) -> bool {
    ir.is::<tensor::ExtractSlice>(op) || ir.is::<tensor::Cast>(op) || ir.is::<memref::Subview>(op)
}
