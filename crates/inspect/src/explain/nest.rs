//! A rough model of a program's loops: how often each op runs, what it costs, and what it touches.
//!
//! It is good for ranking, not for predicting. A vector op takes half a cycle for each register,
//! and any other op a cycle.

use super::sources::sort_of;
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;
use tilewright_analysis::bounds::{Bounds, Sum};
use tilewright_analysis::memory;
use tilewright_driver::{Machine, Stage};
use tilewright_ir::dialects::{affine, arith, func, linalg, memref, scf, tensor, tw, vector};
use tilewright_ir::interfaces::{Loop, Structured, tied_init};
use tilewright_ir::{Ir, Mixed, Op, Trait, Type, Value, ValueDef, match_op};
use tilewright_transforms::emit;
use tilewright_transforms::vector::Transfer;

/// What a size that is not known is taken to be.
pub const TYPICAL_EXTENT: i64 = 1024;
/// How often the second branch of an `scf.if` is taken to run. Ours holds the edge of a tiling.
const EDGE_SHARE: f64 = 0.05;
/// How many definitions deep the typical value of an index is looked for.
const MAX_DEPTH: usize = 10;
/// How fast data comes from beyond the second level of cache.
pub const BYTES_PER_CYCLE: f64 = 16.0;

/// One induction variable of a loop, or one loop of a structured op.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Level(pub Op, pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Count {
    Exactly(i64),
    AtMost(i64),
    Unknown,
}

impl Count {
    pub fn estimate(self) -> i64 {
        match self {
            Self::Exactly(count) | Self::AtMost(count) => count.max(0),
            Self::Unknown => TYPICAL_EXTENT,
        }
    }
}

impl std::fmt::Display for Count {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Exactly(count) => write!(f, "{count}"),
            Self::AtMost(count) => write!(f, "≤{count}"),
            Self::Unknown => f.write_str("?"),
        }
    }
}

/// What one run of an op reads or writes of one operand.
pub struct Access {
    pub operand: Value,
    pub root: Value,
    pub bytes: f64,
    /// The levels that move it.
    pub varies: BTreeSet<Level>,
    pub is_write: bool,
}

pub struct Nest<'a> {
    pub ir: &'a Ir,
    pub module: Op,
    machine: &'a Machine,
    bounds: Bounds<'a>,
    counts: HashMap<Op, Vec<Count>>,
    dependences: HashMap<Value, Rc<BTreeSet<Level>>>,
    estimates: HashMap<Level, f64>,
    /// For each function that is called, by its name, the calls, and once known how often they run.
    calls: HashMap<&'a str, (Vec<Op>, Option<f64>)>,
}

impl<'a> Nest<'a> {
    pub fn of(stage: &'a Stage, machine: &'a Machine) -> Self {
        let (ir, (counts, dependences, estimates)) = (&stage.ir, Default::default());
        let mut calls = HashMap::<_, (Vec<_>, _)>::new();
        for call in ir.preorder(stage.module).into_iter().filter_map(|op| ir.view::<func::Call>(op))
        {
            calls.entry(call.callee(ir)).or_default().0.push(call.0);
        }
        let (module, bounds) = (stage.module, Bounds::new(ir));
        Self { ir, module, machine, bounds, counts, dependences, estimates, calls }
    }

    pub fn count_of(&self, sum: &Sum) -> Count {
        match (self.bounds.constant(sum), self.bounds.upper(sum)) {
            (Some(count), _) => Count::Exactly(count),
            (None, Some(most)) => Count::AtMost(most),
            (None, None) => Count::Unknown,
        }
    }

    pub fn shape(&mut self, shaped: Value) -> Vec<Count> {
        let rank = self.ir.ty(shaped).rank();
        let size = |dim| {
            let sum = self.bounds.of_dim(shaped, dim);
            self.count_of(&sum)
        };
        (0..rank).map(size).collect()
    }

    pub fn bytes(&mut self, shaped: Value) -> f64 {
        let sizes = self.shape(shaped).into_iter().map(|size| size.estimate() as f64);
        sizes.product::<f64>() * element_bytes(self.ir.ty(shaped))
    }

    /// The trips of each level of a loop or structured op. Other ops have none.
    pub fn counts(&mut self, op: Op) -> Vec<Count> {
        if let Some(known) = self.counts.get(&op) {
            return known.clone();
        }
        let counts = match (Structured::of(self.ir, op), Loop::of(self.ir, op)) {
            (Some(structured), _) => {
                let sources = structured.extent_sources(self.ir).into_iter();
                let extents = sources.zip(structured.static_extents(self.ir));
                extents
                    .map(
                        |((value, dim), fixed)| {
                            if fixed < 0 { self.shape(value)[dim] } else { Count::Exactly(fixed) }
                        },
                    )
                    .collect()
            }
            (_, Some(looped)) => match looped.ranges(self.ir) {
                Some(ranges) => ranges.into_iter().map(|range| self.trips(range)).collect(),
                None => vec![Count::Unknown],
            },
            _ => Vec::new(),
        };
        self.counts.insert(op, counts.clone());
        counts
    }

    fn trips(&mut self, range: [Mixed; 3]) -> Count {
        let [lower, upper, step] = range.map(|bound| self.bounds.of(bound));
        let (Some(length), Some(step @ 1..)) = (upper.minus(&lower), step.as_const()) else {
            return Count::Unknown;
        };
        let trips = |length: i64| (length.max(0) as u64).div_ceil(step as u64) as i64;
        match self.count_of(&length) {
            Count::Exactly(length) => Count::Exactly(trips(length)),
            Count::AtMost(length) => Count::AtMost(trips(length)),
            Count::Unknown => Count::Unknown,
        }
    }

    /// For ranking. A loop over a size that is not known takes it in its own steps.
    pub fn estimate(&mut self, level @ Level(op, dim): Level) -> f64 {
        let count = self.counts(op)[dim];
        let ranges = Loop::of(self.ir, op).and_then(|looped| looped.ranges(self.ir));
        let Some(ranges) = ranges.filter(|_| count == Count::Unknown) else {
            return count.estimate() as f64;
        };
        let trips = || {
            let [lower, upper, step] = ranges[dim].map(|bound| typical(self.ir, bound, MAX_DEPTH));
            let length =
                upper.and_then(|upper| upper.checked_sub(lower?)).unwrap_or(TYPICAL_EXTENT);
            (length as f64 / step.unwrap_or(1).max(1) as f64).ceil().max(1.0)
        };
        *self.estimates.entry(level).or_insert_with(trips)
    }

    pub fn own_levels(&mut self, op: Op) -> Vec<Level> {
        (0..self.counts(op).len()).map(|dim| Level(op, dim)).collect()
    }

    /// The levels around `op`, and then its own, from the outside in.
    pub fn levels(&mut self, op: Op) -> Vec<Level> {
        let mut outer: Vec<Op> = self.ir.ancestors(op).filter(|&outer| outer != op).collect();
        outer.reverse();
        outer.into_iter().chain([op]).flat_map(|op| self.own_levels(op)).collect()
    }

    /// How often the body of `op` runs, or `op` itself if it has no loops.
    pub fn points(&mut self, op: Op) -> f64 {
        let ir = self.ir;
        if sort_of(ir, op).is_some() {
            return 0.0;
        }
        let edges = ir.ancestors(op).filter(|&inner| is_in_rare_branch(ir, inner)).count();
        let function = ir.ancestors(op).find_map(|outer| ir.view::<func::Func>(outer));
        let calls = function.map_or(1.0, |function| self.call_count(function));
        let trips: f64 = self.levels(op).into_iter().map(|level| self.estimate(level)).product();
        calls * trips * EDGE_SHARE.powi(edges as i32)
    }

    fn call_count(&mut self, function: func::Func) -> f64 {
        let name = function.sym_name(self.ir);
        let Some((calls, known)) = self.calls.get_mut(name) else { return 1.0 };
        if let Some(count) = *known {
            return count;
        }
        // A recursive call finds this.
        *known = Some(1.0);
        let count = calls.clone().into_iter().map(|call| self.points(call)).sum();
        self.calls.entry(name).or_default().1 = Some(count);
        count
    }

    pub fn registers(&self, vector: Type) -> f64 {
        self.registers_for(vector.element_count().unwrap_or(1) as f64, vector)
    }

    fn registers_for(&self, lanes: f64, ty: Type) -> f64 {
        (lanes / self.lanes(ty) as f64).ceil()
    }

    pub fn lanes(&self, ty: Type) -> i64 {
        self.machine.lanes(element_bytes(ty) as i64)
    }

    /// What all runs of `op` take, apart from the ops of its loops and branches.
    pub fn cycles(&mut self, op: Op) -> f64 {
        let ir = self.ir;
        if ir.is::<tw::Dot>(op) && is_fused_away(ir, op) {
            return 0.0;
        }
        let values = || ir.operands(op).iter().chain(ir.results(op)).map(|&value| ir.ty(value));
        let each = if is_move(ir, op) {
            element_bytes(ir.ty(ir.operand(op, 1))) / BYTES_PER_CYCLE
        } else if copies_slice(ir, op) {
            self.bytes(ir.operand(op, 0)) / BYTES_PER_CYCLE
        } else if Structured::of(ir, op).is_some() {
            ir.children(op).count() as f64
        } else if let Some(transfer) = Transfer::of(ir, op) {
            self.registers_for(
                transfer.extents().iter().map(|extent| extent.0 as f64).product(),
                transfer.vector,
            ) / 2.0
        } else if ir.is::<vector::Gather>(op) {
            ir.ty(ir.result(op, 0)).element_count().unwrap_or(1) as f64
        } else if !computes(ir, op)
            && !["vector.load", "vector.store", "memref.load", "memref.store"]
                .contains(&ir.name(op))
        {
            return 0.0;
        } else {
            values()
                .filter(|ty| ty.is_vector())
                .map(|ty| self.registers(ty) / 2.0)
                .reduce(f64::max)
                .unwrap_or(1.0)
        };
        each * self.points(op)
    }

    /// The ops within `root` that take time, with their cycles. A structured op counts as one.
    pub fn leaves(&mut self, root: Op) -> Vec<(Op, f64)> {
        let ir = self.ir;
        let is_in_body =
            |&op: &Op| ir.parent_op(op).is_some_and(|outer| Structured::of(ir, outer).is_some());
        let ops = ir.preorder(root).into_iter().filter(|op| !is_in_body(op));
        ops.map(|op| (op, self.cycles(op))).filter(|leaf| leaf.1 > 0.0).collect()
    }

    /// The levels that an index, or the place of a slice, follows.
    pub fn varies(&mut self, value: Value) -> Rc<BTreeSet<Level>> {
        if let Some(known) = self.dependences.get(&value) {
            return known.clone();
        }
        let ir = self.ir;
        let (own, from): (Option<Level>, Vec<Value>) =
            match (Loop::of_induction_variable(ir, value), ir.defining_op(value)) {
                (Some((looped, dim)), _) => {
                    let lower = looped.ranges(ir).and_then(|ranges| ranges[dim][0].as_value());
                    (Some(Level(looped.0, dim)), lower.into_iter().collect())
                }
                (None, op) if ir.ty(value).is_shaped() => {
                    let slice = op.filter(|&op| {
                        ir.is::<tensor::ExtractSlice>(op) || ir.is::<memref::Subview>(op)
                    });
                    let offsets = slice.map_or(&[][..], |op| ir.operand_group(op, 1));
                    (None, offsets.iter().copied().chain(source_of(ir, value)).collect())
                }
                (None, op) => (None, op.map_or(Vec::new(), |op| ir.operands(op).to_vec())),
            };
        let mut all = BTreeSet::from_iter(own);
        from.into_iter().for_each(|value| all.extend(self.varies(value).iter()));
        let all = Rc::new(all);
        self.dependences.insert(value, all.clone());
        all
    }

    pub fn accesses(&mut self, op: Op) -> Vec<Access> {
        let ir = self.ir;
        let mut access = |shaped: Value, indices: &[Value], count: f64, is_write| {
            let mut varies = BTreeSet::new();
            indices
                .iter()
                .chain([&shaped])
                .for_each(|&value| varies.extend(self.varies(value).iter()));
            Access {
                operand: shaped,
                root: root(ir, shaped),
                bytes: count * element_bytes(ir.ty(shaped)),
                varies,
                is_write,
            }
        };
        if let Some(structured) = Structured::of(ir, op) {
            let operands = ir.operands(op).iter().zip(structured.maps(ir)).enumerate();
            let shaped = operands.filter(|(_, (value, _))| ir.ty(**value).is_shaped());
            let each = shaped.map(|(position, (&value, map))| {
                let mut found = access(value, &[], 1.0, position >= structured.inputs(ir).len());
                found.varies.extend(
                    (0..map.dims()).filter(|&dim| map.uses_dim(dim)).map(|dim| Level(op, dim)),
                );
                found
            });
            return each.collect();
        }
        match (Transfer::of(ir, op), ir.operands(op)) {
            (Some(transfer), _) => {
                let count = transfer.extents().iter().map(|extent| extent.0 as f64).product();
                vec![access(transfer.base, &transfer.indices, count, transfer.is_write)]
            }
            (_, [base, indices @ .., _, _]) if ir.is::<vector::Gather>(op) => {
                let lanes = ir.ty(ir.result(op, 0)).element_count().unwrap_or(1);
                vec![access(*base, indices, lanes as f64, false)]
            }
            (_, [buffer, indices @ ..]) if ir.is::<memref::Load>(op) => {
                vec![access(*buffer, indices, 1.0, false)]
            }
            (_, [_, buffer, indices @ ..]) if ir.is::<memref::Store>(op) => {
                vec![access(*buffer, indices, 1.0, true)]
            }
            _ => Vec::new(),
        }
    }

    /// The ops that stand directly in a function.
    pub fn top_level(&self) -> Vec<Op> {
        let functions =
            self.ir.preorder(self.module).into_iter().filter(|&op| self.ir.is::<func::Func>(op));
        functions.flat_map(|function| self.ir.children(function)).collect()
    }
}

/// The value of an index in the first trip of all loops, if each open size is the typical one.
fn typical(ir: &Ir, index: Mixed, depth: usize) -> Option<i64> {
    let Mixed::Value(value) = emit::fold(ir, index) else {
        return emit::fold(ir, index).as_const();
    };
    let of = |index: Mixed| typical(ir, index, depth.checked_sub(1)?);
    if let Some((looped, dim)) = Loop::of_induction_variable(ir, value) {
        return of(looped.ranges(ir)?[dim][0]);
    }
    let Some(op) = ir.defining_op(value) else { return Some(TYPICAL_EXTENT) };
    if ir.is::<tensor::Dim>(op) || ir.is::<memref::Dim>(op) {
        let (shaped, dim) =
            (ir.operand(op, 0), usize::try_from(of(ir.operand(op, 1).into())?).ok()?);
        return (dim < ir.ty(shaped).rank())
            .then(|| emit::find_dim(ir, shaped, dim).map_or(Some(TYPICAL_EXTENT), of))?;
    }
    let map = ir.attr(op, "map")?.as_map()?;
    let operands = ir.operands(op).iter().map(|&operand| of(operand.into()));
    let results = map.evaluate(&operands.collect::<Option<Vec<_>>>()?)?.into_iter();
    match_op!(ir, op, {
        affine::Max(_) => results.max(),
        affine::Min(_) => results.min(),
        affine::Apply(_) => results.min(),
        _ => None
    })
}

/// Whether `op` stands directly in the edge of a tiling, or in what runs only if some lane is unusual.
fn is_in_rare_branch(ir: &Ir, op: Op) -> bool {
    let Some(branch) = ir.parent_op(op).filter(|&parent| ir.is::<scf::If>(parent)) else {
        return false;
    };
    let asks_lanes = ir.defined_by::<vector::Reduction>(ir.operand(branch, 0)).is_some();
    (ir.parent_block(op) == Some(ir.body(branch))) == asks_lanes
}

/// Whether `op` is a product that becomes one instruction with the addition that follows it.
pub fn is_fused_away(ir: &Ir, op: Op) -> bool {
    let sums =
        [arith::AddF::KIND, arith::SubF::KIND, arith::AddI::KIND, vector::MultiDimReduction::KIND];
    (ir.is::<arith::MulF>(op) || ir.is::<tw::Dot>(op))
        && ir.only_use(ir.result(op, 0)).is_some_and(|at| sums.contains(&ir.kind(at.op)))
}

pub fn element_bytes(ty: Type) -> f64 {
    ty.element().element().bytes().unwrap_or(4) as f64
}

pub fn is_parallel(ir: &Ir, op: Op) -> bool {
    ir.is::<scf::Forall>(op) || ir.is::<scf::Parallel>(op)
}

/// A fill or copy, which lowering turns into vectors by itself.
pub fn is_move(ir: &Ir, op: Op) -> bool {
    (ir.is::<linalg::Fill>(op) || ir.is::<linalg::Copy>(op))
        && matches!(ir.operands(op), &[from, to] if ir.ty(from).element() == ir.ty(to).element())
}

/// An insertion of data that no op has just computed, which is what a vectorized copy folds to.
pub fn copies_slice(ir: &Ir, op: Op) -> bool {
    let is_sliced = |value: Value| ir.defined_by::<tensor::ExtractSlice>(value).is_some();
    ir.is::<tensor::InsertSlice>(op)
        && is_sliced(ir.operand(op, 0))
        && root(ir, ir.operand(op, 0)) != root(ir, ir.operand(op, 1))
}

/// Whether `op` does arithmetic on data, and not on indices.
pub fn computes(ir: &Ir, op: Op) -> bool {
    let sums = [
        vector::MultiDimReduction::KIND,
        vector::Reduction::KIND,
        vector::Contraction::KIND,
        vector::OuterProduct::KIND,
    ];
    let on_data = |value: &Value| !ir.ty(*value).element().is_index();
    (ir.has_trait(op, Trait::Elementwise) || sums.contains(&ir.kind(op)))
        && !ir.operands(op).is_empty()
        && ir.operands(op).iter().chain(ir.results(op)).all(on_data)
}

/// The tensor or buffer that `value` shows or updates.
fn source_of(ir: &Ir, value: Value) -> Option<Value> {
    let (op, position) = match ir.def(value) {
        ValueDef::Argument(block, _) => {
            let looped = Loop::of(ir, ir.block_owner(block)?)
                .filter(|looped| !ir.is::<scf::While>(looped.0))?;
            return looped
                .inits(ir)
                .get(looped.carried(ir).iter().position(|&carried| carried == value)?)
                .copied();
        }
        ValueDef::Result(op, position) => (op, position as usize),
    };
    let views = [
        tensor::ExtractSlice::KIND,
        tensor::Cast::KIND,
        tensor::ExpandShape::KIND,
        tensor::CollapseShape::KIND,
    ];
    if let Some(init) = tied_init(ir, value) {
        Some(ir.operand(op, init))
    } else if let Some(looped) = Loop::of(ir, op) {
        looped.inits(ir).get(position).copied()
    } else if ir.is::<vector::Mask>(op) {
        ir.yielded(ir.body(op)).get(position).copied()
    } else {
        (views.contains(&ir.kind(op)) || memory::viewed(ir, value).is_some())
            .then(|| ir.operand(op, 0))
    }
}

/// `value`, and what it shows or updates, back to its [`root`].
pub fn lineage(ir: &Ir, value: Value) -> impl Iterator<Item = Value> {
    std::iter::successors(Some(value), |&value| source_of(ir, value))
}

pub fn root(ir: &Ir, value: Value) -> Value {
    lineage(ir, value).last().unwrap_or(value)
}
