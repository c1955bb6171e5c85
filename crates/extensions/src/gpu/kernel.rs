//! A launch while it is built: its indices, and the elements that a thread has computed so far.

use super::group::{Group, summed_loops};
use super::rows::Team;
use rustc_hash::FxHashMap;
use tilewright_ir::dialects::arith::{self, CmpIPredicate, FastMath};
use tilewright_ir::dialects::gpu::{self, AddressSpace, Dimension, Launch};
use tilewright_ir::dialects::{bufferization, linalg, memref, tensor, ub};
use tilewright_ir::interfaces::{Structured, constant_uniform};
use tilewright_ir::{AffineExpr, Attr, Ir, Mapping, Op, Rewriter, Type, Value};
use tilewright_transforms::emit::{self, Range, Terms};
use tilewright_transforms::gpu::{all_of, launch, when};
use tilewright_transforms::refusal::{Refusable, refuse};

/// A thread spells out a sum of up to this many terms, so that its neighbours share their loads.
pub const MAX_UNROLLED_TERMS: i64 = 32;

/// One index for each loop of an op, or for each dimension of a tensor.
pub type Point = Vec<AffineExpr>;

/// Several loops that are counted through as one, the last fastest.
pub struct Axis {
    pub loops: Vec<usize>,
    pub extents: Vec<i64>,
}

impl Axis {
    pub fn new(loops: Vec<usize>, all_extents: &[i64]) -> Self {
        Self { extents: loops.iter().map(|&dim| all_extents[dim]).collect(), loops }
    }

    pub fn len(&self) -> i64 {
        self.extents.iter().product()
    }

    /// Writes the indices of `place` into the entries of its loops.
    pub fn set(&self, point: &mut Point, place: &Place) {
        self.loops.iter().zip(&place.indices).for_each(|(&dim, &index)| point[dim] = index);
    }
}

/// A position along an axis, clamped to its end.
#[derive(Clone)]
pub struct Place {
    pub indices: Point,
    /// Whether it needed no clamping. `None` if it never does.
    pub is_inside: Option<Value>,
}

/// The digits of `number`, the last fastest. The first has no limit.
pub fn digits(mut number: AffineExpr, radices: &[i64]) -> Point {
    let mut digits = vec![number; radices.len()];
    for (position, &radix) in radices.iter().enumerate().rev() {
        digits[position] = if position == 0 { number } else { number % radix };
        number = number.floor_div(radix);
    }
    digits
}

pub struct Kernel<'a> {
    pub group: &'a Group,
    pub terms: Terms,
    pub block: AffineExpr,
    pub thread: AffineExpr,
    /// The threads that share the sums of a row.
    pub team: Option<Team>,
    /// Whether this thread owns the element that it is working on, and so may read its old value.
    pub is_owner: Option<Value>,
    /// How many sums are under way, each within the last.
    pub depth: usize,
    launch: Launch,
    /// Where the root's results go.
    outputs: Vec<Value>,
    buffers: FxHashMap<Value, Value>,
    pub known: Known,
}

/// What a thread has at hand. What a region adds is forgotten where that region ends.
#[derive(Clone, Default)]
pub struct Known {
    pub computed: FxHashMap<(Op, Point), Vec<Value>>,
    loaded: FxHashMap<(Value, Point), Value>,
    /// Equal places must be equal terms, or their elements would be computed again.
    places: FxHashMap<(Vec<i64>, AffineExpr, i64), Place>,
}

pub fn check_grid(ir: &Ir, group: &Group, blocks: i64, threads: i64) -> Refusable {
    gpu::check_launch([blocks, 1, 1], [threads, 1, 1]).or_else(|reason| {
        refuse(ir, "launch", group.root.0, reason, "change the tiles or the threads")
    })
}

impl<'a> Kernel<'a> {
    /// Starts the launch before the root, and leaves the insertion point within it.
    pub fn new(rw: &mut Rewriter, group: &'a Group, blocks: i64, threads: i64) -> Self {
        let inits = group.root.inits(rw.before(group.root.0)).to_vec();
        let output = |init: Value| match rw.ty(init) {
            ty if ty.is_memref() => init,
            ty => memref::Alloc::build(rw, Type::memref(ty.shape(), ty.element()), &[], &[])
                .memref(rw),
        };
        let outputs = inits.into_iter().map(output).collect();
        let (launch, mut terms) = (launch(rw, [blocks, 1, 1], [threads, 1, 1]), Terms::default());
        let block = terms.leaf(gpu::BlockId::build(rw, Type::index(), Dimension::X).result(rw));
        let thread = terms.leaf(gpu::ThreadId::build(rw, Type::index(), Dimension::X).result(rw));
        let (buffers, known) = Default::default();
        Self {
            group,
            terms,
            block,
            thread,
            team: None,
            is_owner: None,
            depth: 0,
            launch,
            outputs,
            buffers,
            known,
        }
    }

    /// Puts the launch in the root's place, and erases the producers that nothing else uses.
    pub fn finish(self, rw: &mut Rewriter) -> Launch {
        let (root, old) = (self.group.root.0, rw.results(self.group.root.0).to_vec());
        let tensor = |(result, &buffer): (Value, &Value)| {
            let ty = rw.ty(result);
            let tensor = bufferization::ToTensor::build(rw.before(root), ty, buffer);
            ["restrict", "writable"]
                .into_iter()
                .for_each(|flag| rw.set_attr(tensor.0, flag, Some(Attr::unit())));
            tensor.result(rw)
        };
        let results: Vec<_> = old.into_iter().zip(&self.outputs).map(tensor).collect();
        rw.replace_op(root, &results);
        for producer in &self.group.producers {
            if !rw.results(producer.0).iter().any(|&result| rw.is_used(result)) {
                rw.erase(producer.0);
            }
        }
        self.launch
    }

    /// A new buffer that the threads of a block share.
    pub fn shared(&self, rw: &mut Rewriter, shape: &[i64], element: Type) -> Value {
        let (ty, count) = (
            gpu::with_space(Type::memref(shape, element), AddressSpace::Workgroup),
            self.launch.arguments(rw)[1].len(),
        );
        rw.set_attr(self.launch.0, "workgroup_attributions", Some(Attr::i64(count as i64 + 1)));
        rw.add_argument(rw.body(self.launch.0), ty)
    }

    pub fn value(&self, rw: &mut Rewriter, index: AffineExpr) -> Value {
        let index = self.terms.apply(rw, index);
        emit::value(rw, index)
    }

    pub fn values(&self, rw: &mut Rewriter, point: &[AffineExpr]) -> Vec<Value> {
        point.iter().map(|&index| self.value(rw, index)).collect()
    }

    /// `index` as one term, so that expressions built on it stay short.
    pub fn pin(&mut self, rw: &mut Rewriter, index: AffineExpr) -> AffineExpr {
        let index = self.terms.apply(rw, index);
        index
            .as_value()
            .map_or_else(|| index.as_const().unwrap_or(0).into(), |value| self.terms.leaf(value))
    }

    pub fn is_below(&self, rw: &mut Rewriter, index: AffineExpr, limit: i64) -> Value {
        let index = self.value(rw, index);
        emit::compare(rw, index, CmpIPredicate::Slt, limit)
    }

    /// The place with this `number` among those with these `radices`. `number` is below `reach`.
    pub fn place(
        &mut self,
        rw: &mut Rewriter,
        radices: &[i64],
        mut number: AffineExpr,
        reach: i64,
    ) -> Place {
        let key = (radices.to_vec(), number, reach);
        if let Some(known) = self.known.places.get(&key) {
            return known.clone();
        }
        let (count, mut is_inside) = (radices.iter().product(), None);
        if reach > count {
            is_inside = Some(self.is_below(rw, number, count));
            let clamped = self.terms.min(rw, &[number, (count - 1).into()]);
            number = self.terms.expr(rw, clamped);
        }
        let pinned = digits(number, radices).into_iter().map(|digit| self.pin(rw, digit));
        let place = Place { indices: pinned.collect(), is_inside };
        self.known.places.entry(key).or_insert(place).clone()
    }

    /// The `length` places from `number * length` on. Where they always share a row, they visibly do.
    pub fn run(
        &mut self,
        rw: &mut Rewriter,
        axis: &Axis,
        (number, reach): (AffineExpr, i64),
        length: i64,
    ) -> Vec<Place> {
        let mut radices = axis.extents.clone();
        let Some(last) = radices.last_mut().filter(|last| **last % length == 0) else {
            let place = |lane: i64| {
                self.place(
                    rw,
                    &axis.extents,
                    number * length + lane,
                    (reach - 1) * length + lane + 1,
                )
            };
            return (0..length).map(place).collect();
        };
        *last /= length;
        let first = self.place(rw, &radices, number, reach);
        let place = |lane: i64| {
            let mut place = first.clone();
            place.indices.last_mut().into_iter().for_each(|last| *last = *last * length + lane);
            place
        };
        (0..length).map(place).collect()
    }

    /// An `scf.for` whose variable is a term.
    pub fn repeat(
        &mut self,
        rw: &mut Rewriter,
        range: std::ops::Range<i64>,
        inits: &[Value],
        body: impl FnOnce(&mut Self, &mut Rewriter, AffineExpr, Vec<Value>) -> Vec<Value>,
    ) -> Vec<Value> {
        let looped = emit::for_loop(
            rw,
            Range::new(range.start, range.end, 1),
            inits,
            |rw, variable, carried| {
                let (variable, outer) = (self.terms.leaf(variable), self.known.clone());
                let next = body(self, rw, variable, carried.to_vec());
                self.known = outer;
                next
            },
        );
        rw.results(looped.0).to_vec()
    }

    /// The memory behind an operand that no member computes.
    fn buffer(&mut self, rw: &mut Rewriter, shaped: Value) -> Value {
        let (ty, launch) = (rw.ty(shaped), self.launch.0);
        *self.buffers.entry(shaped).or_insert_with(|| {
            if ty.is_memref() {
                return shaped;
            }
            let ty = Type::memref(ty.shape(), ty.element());
            let buffer =
                rw.scoped(|rw| bufferization::ToBuffer::build(rw.before(launch), ty, shaped));
            rw.set_attr(buffer.0, "read_only", Some(Attr::unit()));
            buffer.buffer(rw)
        })
    }

    pub fn load(&self, rw: &mut Rewriter, buffer: Value, index: &[AffineExpr]) -> Value {
        let (indices, element) = (self.values(rw, index), rw.ty(buffer).element());
        memref::Load::build(rw, element, buffer, &indices).result(rw)
    }

    pub fn store(&self, rw: &mut Rewriter, value: Value, buffer: Value, index: &[AffineExpr]) {
        let indices = self.values(rw, index);
        memref::Store::build(rw, value, buffer, &indices);
    }

    /// The element of the operand at `position` that `op` takes at `point`.
    pub fn operand(
        &mut self,
        rw: &mut Rewriter,
        op: Structured,
        position: usize,
        point: &[AffineExpr],
    ) -> Value {
        let (value, index) = (rw.operand(op.0, position), index_at(rw, op, position, point));
        let ty = rw.ty(value);
        if !ty.is_shaped() {
            return value;
        }
        if !op.reads_operand(rw, position) {
            return unused(rw, ty.element());
        }
        if let Some((member, result, point)) = self.group.producer(rw, value, &index) {
            return self.compute(rw, member, point)[result];
        }
        if let Some(&known) = self.known.loaded.get(&(value, index.clone())) {
            return known;
        }
        let element = match (constant_uniform(rw, value), self.is_owner) {
            (Some(scalar), _) => emit::constant(rw, scalar),
            (None, Some(is_owner)) if self.outputs.contains(&value) => {
                let (load, zero) = (
                    |rw: &mut Rewriter| vec![self.load(rw, value, &index)],
                    unused(rw, ty.element()),
                );
                let choice = emit::if_else(rw, is_owner, &[ty.element()], load, |_| vec![zero]);
                return rw.result(choice.0, 0);
            }
            _ => {
                let buffer = self.buffer(rw, value);
                self.load(rw, buffer, &index)
            }
        };
        self.known.loaded.insert((value, index), element);
        element
    }

    pub fn inputs(
        &mut self,
        rw: &mut Rewriter,
        op: Structured,
        point: &[AffineExpr],
    ) -> Vec<Value> {
        (0..op.inputs(rw).len()).map(|position| self.operand(rw, op, position, point)).collect()
    }

    pub fn inits(&mut self, rw: &mut Rewriter, op: Structured, point: &[AffineExpr]) -> Vec<Value> {
        (op.inputs(rw).len()..rw.operands(op.0).len())
            .map(|position| self.operand(rw, op, position, point))
            .collect()
    }

    /// What `op` gives at a point of its parallel loops.
    pub fn compute(&mut self, rw: &mut Rewriter, op: Structured, point: Point) -> Vec<Value> {
        let point: Point = point.into_iter().map(AffineExpr::simplify).collect();
        if let Some(known) = self.known.computed.get(&(op.0, point.clone())) {
            return known.clone();
        }
        let (inits, axis) =
            (self.inits(rw, op, &point), Axis::new(summed_loops(rw, op), &op.static_extents(rw)));
        let results = match self.sum_together(rw, op, &axis, &point, &inits) {
            Some(sum) => vec![sum],
            None => {
                // Without a combiner the order of the terms may matter, so it stays that of the loops.
                let (mut loops, is_sum) = (axis.loops.clone(), !axis.loops.is_empty());
                loops.sort_unstable();
                let unrolls = self.depth == 0 && axis.len() <= MAX_UNROLLED_TERMS;
                self.depth += usize::from(is_sum);
                let sums = self.sum_alone(rw, op, (&loops, unrolls), point.clone(), inits);
                self.depth -= usize::from(is_sum);
                sums
            }
        };
        self.known.computed.insert((op.0, point), results.clone());
        results
    }

    fn sum_alone(
        &mut self,
        rw: &mut Rewriter,
        op: Structured,
        (loops, unrolls): (&[usize], bool),
        mut point: Point,
        sums: Vec<Value>,
    ) -> Vec<Value> {
        let Some((&dim, inner)) = loops.split_first() else {
            let arguments = [self.inputs(rw, op, &point), sums].concat();
            return self.apply_body(rw, op, &arguments, &point);
        };
        let extent = op.static_extents(rw)[dim];
        let mut step = |kernel: &mut Self, rw: &mut Rewriter, index: AffineExpr, sums| {
            point[dim] = index;
            kernel.sum_alone(rw, op, (inner, unrolls), point.clone(), sums)
        };
        match unrolls {
            true => (0..extent).fold(sums, |sums, index| step(self, rw, index.into(), sums)),
            false => self.repeat(rw, 0..extent, &sums, step),
        }
    }

    /// Copies the body of `op` for one point.
    pub fn apply_body(
        &mut self,
        rw: &mut Rewriter,
        op: Structured,
        arguments: &[Value],
        point: &[AffineExpr],
    ) -> Vec<Value> {
        let (body, mark) = (op.body(rw), rw.op_count());
        let mut results = rw.clone_body(body, &mut Mapping::of(rw.arguments(body), arguments));
        for copy in rw.ops_since(mark).collect::<Vec<_>>() {
            if let Some(new) = rw.scoped(|rw| self.restate(rw.before(copy), copy, point)) {
                let old = rw.result(copy, 0);
                results
                    .iter_mut()
                    .filter(|result| **result == old)
                    .for_each(|result| *result = new);
                rw.replace_op(copy, &[new]);
            }
        }
        results
    }

    /// What takes the place of an op of a body within a launch, if it cannot stay.
    fn restate(&mut self, rw: &mut Rewriter, op: Op, point: &[AffineExpr]) -> Option<Value> {
        if let Some(index) = rw.view::<linalg::Index>(op) {
            return Some(self.value(rw, point[index.dim(rw) as usize]));
        }
        if let Some(extract) = rw.view::<tensor::Extract>(op) {
            let (buffer, indices) =
                (self.buffer(rw, extract.tensor(rw)), extract.indices(rw).to_vec());
            return Some(
                memref::Load::build(rw, rw.ty(buffer).element(), buffer, &indices).result(rw),
            );
        }
        // One division then serves all the elements that share a divisor.
        let division = rw
            .view::<arith::DivF>(op)
            .filter(|division| division.fastmath(rw).contains(FastMath::ARCP))?;
        let (dividend, divisor) = (division.lhs(rw), division.rhs(rw));
        let one = emit::number(rw, 1.0, rw.ty(divisor));
        let reciprocal = emit::arithmetic(rw, arith::DivF::KIND, &[one, divisor]);
        Some(emit::arithmetic(rw, arith::MulF::KIND, &[dividend, reciprocal]))
    }

    /// Computes the root at each point, and then stores those whose conditions all hold.
    pub fn produce(&mut self, rw: &mut Rewriter, points: Vec<(Point, [Option<Value>; 2])>) {
        let (root, mut runs) = (self.group.root, Vec::new());
        for run in points.chunk_by(|a, b| a.1 == b.1) {
            self.is_owner = all_of(rw, run[0].1);
            let results: Vec<_> = run
                .iter()
                .map(|(point, _)| (point, self.compute(rw, root, point.clone())))
                .collect();
            runs.push((self.is_owner.take(), results));
        }
        for (condition, results) in runs {
            when(rw, condition, |rw| {
                for (point, values) in results {
                    for (number, (value, &output)) in
                        values.into_iter().zip(&self.outputs).enumerate()
                    {
                        self.store(
                            rw,
                            value,
                            output,
                            &index_at(rw, root, root.inputs(rw).len() + number, point),
                        );
                    }
                }
            });
        }
    }
}

/// A value that no result depends on.
fn unused(rw: &mut Rewriter, ty: Type) -> Value {
    let poison = rw.create_simple(ub::Poison::KIND, &[], &[ty]);
    rw.result(poison, 0)
}

fn index_at(ir: &Ir, op: Structured, position: usize, point: &[AffineExpr]) -> Point {
    op.maps(ir)[position]
        .results()
        .iter()
        .map(|index| index.replace(point, &[]).simplify())
        .collect()
}
