//! A scan as loops over vectors.
//!
//! Along an outer dimension, each lane scans a column of its own. Along memory, an associative
//! function scans one vector in a few steps, each of which doubles the lanes that it has combined:
//!
//!     a b c d   =>   a ab bc cd   =>   a ab abc abcd

use super::parts::{Lanes, assert_same, for_each_part, insert, moved, rows};
use tilewright_analysis::dependence::neutral_element;
use tilewright_ir::dialects::arith::{self, CmpIPredicate};
use tilewright_ir::dialects::{tm_tensor, vector};
use tilewright_ir::interfaces::is_speculatable;
use tilewright_ir::{Attr, Ir, Mapping, Mixed, Op, Rewriter, Trait, Type, Value};
use tilewright_transforms::emit::{self, Range, Window};
use tilewright_transforms::vector::build;

/// The widest register of any machine. Lowering cuts vectors for the others.
const VECTOR_BITS: i64 = 512;
/// So many vectors of columns hide the latency of one step.
const VECTORS_ACROSS: i64 = 4;

struct Scan {
    op: tm_tensor::Scan,
    input: Value,
    dim: usize,
    length: Mixed,
    /// The op that is the whole body.
    only: Option<Op>,
    /// The type of the running value. A sum's is wider than its terms, so that it stays exact enough.
    running: Type,
}

pub fn make_loops(rw: &mut Rewriter, op: tm_tensor::Scan) {
    let (input, dim) = (op.inputs(rw)[0], op.dimension(rw) as usize);
    let (output, accumulator) = (op.outputs(rw)[0], op.outputs(rw)[1]);
    let [sizes, output_sizes, others] =
        [input, output, accumulator].map(|it| emit::dims_as_typed(rw, it));
    assert_same(rw, &sizes, &output_sizes);
    assert_same(rw, &without(&sizes, dim), &others);

    let (only, element) = (tm_tensor::only_op(rw, op.0), rw.ty(input).element());
    let running = match only.is_some_and(|only| rw.is::<arith::AddF>(only)) {
        true if element.bits() < Some(32) => Type::f32(),
        true => Type::f64(),
        false => element,
    };
    let scan = Scan { op, input, dim, length: sizes[dim], only, running };
    let blank = emit::empty(rw, &output_sizes, element);
    let result = scan.fill(rw, blank, &sizes);
    let needs_last = rw.uses(rw.result(op.0, 1)).next().is_some();
    let last = if needs_last { scan.last_of(rw, result, accumulator) } else { accumulator };
    rw.replace_op(op.0, &[result, last]);
}

fn without(index: &[Mixed], dim: usize) -> Vec<Mixed> {
    [&index[..dim], &index[dim + 1..]].concat()
}

impl Scan {
    fn fill(&self, rw: &mut Rewriter, blank: Value, sizes: &[Mixed]) -> Value {
        let lane_count =
            VECTOR_BITS / i64::from(self.running.bits().unwrap_or(64).next_power_of_two().max(32));
        let mut cuts = rows(sizes, self.dim);
        let innermost = sizes.iter().rposition(|&size| size != Mixed::Const(1)).unwrap_or(0);
        let mut across = None;
        if innermost > self.dim && self.works_on_vectors(rw) {
            let count = (VECTORS_ACROSS * lane_count)
                .min(sizes[innermost].as_const().unwrap_or(i64::MAX))
                .max(1);
            cuts[innermost] = Some(Range::new(0, sizes[innermost], count));
            across = Some(Lanes { dim: innermost, count });
        }
        // A product may overflow in one order and not in another.
        let associative =
            self.only.filter(|&only| !rw.is::<arith::MulF>(only) && self.op.inclusive(rw));
        let neutral =
            associative.and_then(|only| neutral_element(rw, only)).filter(|_| across.is_none());
        for_each_part(rw, &[blank], &cuts, |rw, start, parts| {
            vec![match neutral {
                Some(neutral) => self.by_doubling(rw, start, parts[0], neutral, lane_count),
                None => self.in_order(rw, start, parts[0], across),
            }]
        })[0]
    }

    /// Whether the body may run on vectors, and on lanes past the end.
    fn works_on_vectors(&self, ir: &Ir) -> bool {
        let traits = [Trait::Elementwise, Trait::ConstantLike, Trait::Terminator];
        ir.children(self.op.0).all(|op| {
            let is_scalar = ir.results(op).iter().all(|&result| ir.ty(result).is_scalar());
            is_scalar
                && is_speculatable(ir, op)
                && traits.iter().any(|&fact| ir.has_trait(op, fact))
        })
    }

    /// The body, on scalars or vectors of the running type.
    fn combine(&self, rw: &mut Rewriter, earlier: Value, later: Value) -> Value {
        if self.running != rw.ty(self.input).element() {
            return emit::arithmetic(rw, arith::AddF::KIND, &[earlier, later]);
        }
        let (body, ty) = (rw.body(self.op.0), rw.ty(later));
        let mut mapping = Mapping::of(rw.arguments(body), &[earlier, later]);
        if !ty.is_vector() {
            return rw.clone_body(body, &mut mapping)[0];
        }
        for op in rw.children(self.op.0).collect::<Vec<_>>() {
            if rw.has_trait(op, Trait::ConstantLike) {
                rw.clone_op(op, &mut mapping);
            } else if rw.has_trait(op, Trait::Elementwise) {
                let operands = mapping.get_all(rw.operands(op));
                let operands: Vec<_> =
                    operands.into_iter().map(|it| build::broadcast(rw, it, ty)).collect();
                let on_vectors = build::elementwise(rw, op, &operands, ty);
                mapping.insert_all(rw.results(op), rw.results(on_vectors));
            }
        }
        let yielded = mapping.get(rw.yielded(body)[0]);
        build::broadcast(rw, yielded, ty)
    }

    fn read(
        &self,
        rw: &mut Rewriter,
        source: Value,
        index: &[Mixed],
        lanes: Option<Lanes>,
    ) -> Value {
        let elements = match lanes {
            Some(lanes) => lanes.read(rw, source, index),
            None => emit::load(rw, source, index),
        };
        emit::resize_float(rw, elements, self.running)
    }

    fn write(
        &self,
        rw: &mut Rewriter,
        running: Value,
        part: Value,
        at: Mixed,
        lanes: Option<Lanes>,
    ) -> Value {
        let index = moved(&vec![0.into(); rw.ty(part).rank()], self.dim, at);
        let elements = emit::resize_float(rw, running, rw.ty(part).element());
        match lanes {
            Some(lanes) => lanes.write(rw, elements, part, &index),
            None => insert(rw, elements, part, &index),
        }
    }

    fn in_order(
        &self,
        rw: &mut Rewriter,
        start: &[Mixed],
        part: Value,
        lanes: Option<Lanes>,
    ) -> Value {
        let is_inclusive = self.op.inclusive(rw);
        let unless_empty = Range::up_to(emit::min_of(rw, self.length, 1));
        let whole = emit::for_loop(rw, unless_empty, &[part], |rw, _, part| {
            let first = if is_inclusive {
                self.read(rw, self.input, start, lanes)
            } else {
                let lanes = lanes.map(|lanes| Lanes { dim: lanes.dim - 1, ..lanes });
                self.read(rw, self.op.outputs(rw)[1], &without(start, self.dim), lanes)
            };
            let part = self.write(rw, first, part[0], 0.into(), lanes);
            let rest = emit::for_loop(
                rw,
                Range::new(1, self.length, 1),
                &[part, first],
                |rw, at, carried| {
                    let source = emit::sub(rw, at, i64::from(!is_inclusive));
                    let term = self.read(rw, self.input, &moved(start, self.dim, source), lanes);
                    let running = self.combine(rw, carried[1], term);
                    vec![self.write(rw, running, carried[0], at.into(), lanes), running]
                },
            );
            vec![rw.result(rest.0, 0)]
        });
        rw.result(whole.0, 0)
    }

    fn by_doubling(
        &self,
        rw: &mut Rewriter,
        start: &[Mixed],
        part: Value,
        neutral: Attr,
        count: i64,
    ) -> Value {
        let (lanes, ty) =
            (Some(Lanes { dim: self.dim, count }), Type::vector(&[count], self.running));
        let is_sum = self.only.is_some_and(|only| rw.is::<arith::AddF>(only));
        let neutral = emit::constant(
            rw,
            if is_sum { Attr::number(-0.0, ty) } else { Attr::splat(neutral, ty) },
        );
        // Lanes count from those of `neutral` on.
        let pick = |rw: &mut Rewriter, source: Value, lane: &dyn Fn(i64) -> i64| {
            let picks: Vec<_> = (0..count).map(lane).collect();
            vector::Shuffle::build(rw, ty, neutral, source, &picks).vector(rw)
        };
        let looped = emit::for_loop(
            rw,
            Range::new(0, self.length, count),
            &[part, neutral],
            |rw, at, carried| {
                let mut own = self.read(rw, self.input, &moved(start, self.dim, at), lanes);
                for distance in (0..count.ilog2()).map(|step| 1 << step) {
                    let earlier = pick(rw, own, &|lane| count + lane - distance);
                    own = self.combine(rw, earlier, own);
                }
                let total = pick(rw, own, &|_| 2 * count - 1);
                let [running, next] = [own, total].map(|later| self.combine(rw, carried[1], later));
                vec![self.write(rw, running, carried[0], at.into(), lanes), next]
            },
        );
        rw.result(looped.0, 0)
    }

    /// The accumulator changes only where the body runs.
    fn last_of(&self, rw: &mut Rewriter, result: Value, accumulator: Value) -> Value {
        let (ty, has_run) =
            (rw.ty(accumulator), emit::compare(rw, self.length, CmpIPredicate::Sgt, 1));
        let last_slice = |rw: &mut Rewriter| {
            let mut window = Window::leading(moved(&emit::dims_as_typed(rw, result), self.dim, 1));
            let last = emit::sub(rw, self.length, 1);
            window.offsets[self.dim] = emit::value(rw, last).into();
            let dropped: Vec<_> = (0..window.sizes.len()).map(|dim| dim == self.dim).collect();
            let slice = emit::slice_dropping(rw, result, &window, &dropped);
            vec![emit::cast(rw, slice, ty)]
        };
        let choice = emit::if_else(rw, has_run, &[ty], last_slice, |_| vec![accumulator]);
        rw.result(choice.0, 0)
    }
}
