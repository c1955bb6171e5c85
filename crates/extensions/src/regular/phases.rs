//! A transposed convolution without the multiplications by its inserted zeros.
//!
//!     y[o] += [x0 0 x1 0 x2][o + k] * w[k]   =>   y[2q] += x[q + t] * w[2t];  y[2q + 1] += x[q + 1 + t] * w[2t + 1]
//!
//! The outputs of one *phase*, which is their position modulo the stride, meet the same taps. The
//! taps that meet zeros still count where they are infinite or NaN, so each phase starts from the
//! sum of their terms, which depends on the filter alone.

use super::draft::{Draft, Operand, Replica};
use tilewright_analysis::contraction::Contraction;
use tilewright_analysis::dependence::accumulator;
use tilewright_ir::affine::Linear;
use tilewright_ir::dialects::arith::{self, CmpIPredicate};
use tilewright_ir::dialects::linalg::{self, IteratorType};
use tilewright_ir::dialects::tensor;
use tilewright_ir::interfaces::{
    Slice, Structured, constant_uniform, inverse_permutation, is_pure,
};
use tilewright_ir::{AffineMap, Attr, Ir, Mixed, Op, Rewriter, Value};
use tilewright_transforms::emit::{self, Window};
use tilewright_transforms::structured::loop_index;

/// More phases than this would take longer to compile than they save.
const MAX_PHASES: i64 = 64;

/// A dimension of the image along which zeros were inserted.
struct Axis {
    /// Its position in the image and in the filter.
    in_image: usize,
    in_filter: usize,
    /// The loop over outputs.
    outputs: usize,
    taps: i64,
    dilation: i64,
    /// Where the first element of the source stands, and how far apart the elements do.
    offset: i64,
    stride: i64,
}

/// The taps that one phase meets along one axis.
struct Taps {
    first: i64,
    count: i64,
    step: i64,
    /// The element of the source that the first tap meets for the first output, and how far the
    /// next tap's lies from it.
    start: i64,
    reach: i64,
}

struct Transposed {
    op: Structured,
    old: Draft,
    /// The image before its zeros were inserted, and where it starts in each dimension.
    source: Value,
    offsets: Vec<i64>,
    axes: Vec<Axis>,
    /// The op that adds a term, and the term.
    addition: Op,
    term: Value,
}

pub fn separate(rw: &mut Rewriter, op: Structured) -> Option<Op> {
    Some(Transposed::of(rw, op)?.rewrite(rw))
}

fn is_zero(ir: &Ir, value: Value) -> bool {
    let filled = ir.defined_by::<linalg::Fill>(value).map_or(value, |fill| ir.operand(fill.0, 0));
    constant_uniform(ir, filled).and_then(Attr::as_bits) == Some(0)
}

fn constants(numbers: &[i64]) -> Vec<Mixed> {
    numbers.iter().copied().map(Mixed::Const).collect()
}

impl Axis {
    fn taps_of(&self, phase: i64) -> Option<Taps> {
        let place = |tap: i64| phase + self.dilation * tap - self.offset;
        let met: Vec<_> = (0..self.taps).filter(|&tap| place(tap) % self.stride == 0).collect();
        let (first, step) =
            (*met.first()?, met.get(1).map_or(self.stride, |second| second - met[0]));
        let (start, reach) = (place(first) / self.stride, step * self.dilation / self.stride);
        Some(Taps { first, count: met.len() as i64, step, start, reach })
    }
}

impl Transposed {
    fn of(ir: &Ir, op: Structured) -> Option<Self> {
        let old = Draft::of(ir, op);
        let (&[image, filter], &[output]) = (&old.inputs[..], &old.outputs[..]) else {
            return None;
        };
        let insertion = ir.defined_by::<tensor::InsertSlice>(image.value)?;
        let (slice, sum) = (Slice::of(ir, insertion.0)?, Contraction::product(ir, op)?);
        let is_whole = |&value: &Value| ir.ty(value).element_count().is_some_and(|count| count > 0);
        let suits = is_zero(ir, slice.whole)
            && ir.ty(slice.part).rank() == ir.ty(slice.whole).rank()
            && ir.operands(op.0).iter().chain([&slice.part]).all(is_whole)
            && sum.adds(ir)
            && is_pure(ir, op.0)
            && op.index_ops(ir).is_empty()
            && filter.map.is_projected_permutation()
            && output.map.is_projected_permutation()
            && output.map.results().len() == op.loops_of_type(ir, IteratorType::Parallel).len();
        if !suits {
            return None;
        }
        let numbers =
            |list: &[Mixed]| list.iter().map(|entry| entry.as_const()).collect::<Option<Vec<_>>>();
        let (offsets, strides, extents) =
            (numbers(&slice.offsets)?, numbers(&slice.strides)?, op.static_extents(ir));

        let mut axes = Vec::new();
        for in_image in (0..strides.len()).filter(|&dim| strides[dim] != 1) {
            let index =
                Linear::of(image.map.results()[in_image]).filter(|index| index.constant == 0)?;
            let mut terms: Vec<_> = index
                .terms
                .iter()
                .map(|term| Some((term.0.as_dim()?, term.1)))
                .collect::<Option<_>>()?;
            terms.sort_by_key(|term| old.iterators[term.0] == IteratorType::Reduction);
            let &[(outputs, 1), (taps, dilation @ 1..)] = &terms[..] else { return None };
            let is_own = |dim: usize| {
                image.map.results().iter().filter(|index| index.uses_dim(dim)).count() == 1
            };
            let is_window = output.map.uses_dim(outputs)
                && !output.map.uses_dim(taps)
                && !filter.map.uses_dim(outputs);
            if !is_window || !is_own(outputs) || !is_own(taps) || strides[in_image] < 1 {
                return None;
            }
            let (in_filter, offset, stride) =
                (filter.map.position_of_dim(taps)?, offsets[in_image], strides[in_image]);
            axes.push(Axis {
                in_image,
                in_filter,
                outputs,
                taps: extents[taps],
                dilation,
                offset,
                stride,
            });
        }
        let phases = axes.iter().map(|axis| axis.stride).fold(1, i64::saturating_mul);
        // Each term that is skipped must be the same for all outputs of its phase.
        let is_in_filter =
            |dim: usize| filter.map.uses_dim(dim) || old.iterators[dim] == IteratorType::Parallel;
        if !(2..=MAX_PHASES).contains(&phases) || !(0..extents.len()).all(is_in_filter) {
            return None;
        }
        let (addition, running) = (sum.combiner?, accumulator(ir, op, 0).0);
        let term = *ir.operands(addition).iter().find(|&&operand| operand != running)?;
        Some(Self { op, old, source: slice.part, offsets, axes, addition, term })
    }

    fn rewrite(&self, rw: &mut Rewriter) -> Op {
        let (filter, output) = (self.old.inputs[1], self.old.outputs[0]);
        let (extents, element) = (self.op.static_extents(rw), rw.ty(output.value).element());
        // The channels go last, so that each phase writes whole runs between those of the others.
        let mut loops = output.map.as_projected_permutation().unwrap_or_default();
        loops.sort_by_key(|&dim| filter.map.uses_dim(dim));
        let axis_of = |dim: usize| self.axes.iter().position(|axis| axis.outputs == dim);
        let stride_of = |dim: usize| axis_of(dim).map_or(1, |axis| self.axes[axis].stride);
        let counts: Vec<_> =
            (0..extents.len()).map(|dim| (extents[dim] - 1) / stride_of(dim) + 1).collect();
        let (image, low) = self.padded_source(rw, &counts);

        let interleaved: Vec<_> =
            loops.iter().flat_map(|&dim| [counts[dim], stride_of(dim)]).collect();
        let mut all = emit::empty(rw, &constants(&interleaved), element);
        for phase in self.phases() {
            let part = self.phase(rw, &phase, image, &low, &loops, &counts);
            let offsets =
                loops.iter().flat_map(|&dim| [0, axis_of(dim).map_or(0, |axis| phase[axis])]);
            let sizes: Vec<_> = loops.iter().flat_map(|&dim| [counts[dim], 1]).collect();
            let window = Window::new(constants(&offsets.collect::<Vec<_>>()), constants(&sizes));
            all = emit::insert_slice(rw, part, all, &window);
        }
        let mut sums = emit::collapse(rw, all, &emit::groups_of(loops.iter().map(|_| 2)));
        let wanted: Vec<_> = loops.iter().map(|&dim| extents[dim]).collect();
        if rw.ty(sums).shape() != wanted {
            sums = emit::slice(rw, sums, &Window::leading(constants(&wanted)));
        }

        let places: Vec<_> =
            loops.iter().filter_map(|&dim| Some(output.map.position_of_dim(dim)? as i64)).collect();
        let sums = emit::transposed(rw, sums, &inverse_permutation(&places));
        let (maps, blank) =
            ([AffineMap::identity(loops.len()); 2], emit::empty_like(rw, output.value));
        let result = emit::pointwise(rw, &[sums, output.value], &maps, blank, |rw, elements| {
            emit::arithmetic(rw, rw.kind(self.addition), &elements[..2])
        });
        rw.replace_op_with(self.op.0, result);
        result
    }

    /// Each combination of a phase along each axis.
    fn phases(&self) -> Vec<Vec<i64>> {
        self.axes.iter().fold(vec![Vec::new()], |phases, axis| {
            let extend = |phase: &Vec<i64>| {
                (0..axis.stride).map(|next| [&phase[..], &[next]].concat()).collect::<Vec<_>>()
            };
            phases.iter().flat_map(extend).collect()
        })
    }

    /// The source within as many zeros as any phase reads, and how many come before it.
    fn padded_source(&self, rw: &mut Rewriter, counts: &[i64]) -> (Value, Vec<i64>) {
        let sizes = rw.ty(self.source).shape();
        let (mut low, mut shape) =
            (self.offsets.clone(), rw.ty(self.old.inputs[0].value).shape().to_vec());
        for axis in &self.axes {
            let taps = || (0..axis.stride).filter_map(|phase| axis.taps_of(phase));
            let end = taps()
                .map(|taps| taps.start + counts[axis.outputs] + (taps.count - 1) * taps.reach)
                .max();
            low[axis.in_image] = taps().map(|taps| -taps.start).fold(0, i64::max);
            shape[axis.in_image] = low[axis.in_image] + end.unwrap_or(0).max(sizes[axis.in_image]);
        }
        let high: Vec<_> = (0..sizes.len()).map(|dim| shape[dim] - low[dim] - sizes[dim]).collect();
        let zero = emit::zero(rw, rw.ty(self.source).element());
        (
            emit::pad(rw, self.source, &shape, &constants(&low), &constants(&high), zero)
                .result(rw),
            low,
        )
    }

    /// The outputs of one phase, with a dimension for each of `loops`.
    fn phase(
        &self,
        rw: &mut Rewriter,
        phase: &[i64],
        image: Value,
        low: &[i64],
        loops: &[usize],
        counts: &[i64],
    ) -> Value {
        let start = self.skipped_terms(rw, phase, loops, counts);
        let taps = self.axes.iter().zip(phase).map(|(axis, &phase)| axis.taps_of(phase));
        let Some(taps) = taps.collect::<Option<Vec<_>>>() else { return start };

        let (mut draft, filter) = (self.old.clone(), self.old.inputs[1]);
        let mut indices = draft.inputs[0].map.results().to_vec();
        let [mut pixels, mut weights] =
            [image, filter.value].map(|whole| Window::leading(constants(rw.ty(whole).shape())));
        for (axis, taps) in self.axes.iter().zip(&taps) {
            let tap = filter.map.results()[axis.in_filter];
            indices[axis.in_image] =
                tap * taps.reach + tilewright_ir::AffineExpr::dim(axis.outputs);
            pixels.offsets[axis.in_image] = (low[axis.in_image] + taps.start).into();
            pixels.sizes[axis.in_image] =
                (counts[axis.outputs] + (taps.count - 1) * taps.reach).into();
            weights.offsets[axis.in_filter] = taps.first.into();
            weights.sizes[axis.in_filter] = taps.count.into();
            weights.strides[axis.in_filter] = taps.step.into();
        }
        draft.inputs[0] = Operand {
            value: emit::slice(rw, image, &pixels),
            map: draft.inputs[0].map.with_results(indices),
        };
        draft.inputs[1].value = emit::slice(rw, filter.value, &weights);
        draft.outputs[0] =
            Operand { value: start, map: AffineMap::picking(counts.len(), loops.iter().copied()) };
        let sum = draft.build(rw, |rw, inputs, total| {
            vec![
                Replica::new(rw, self.op, &[inputs, total].concat())
                    .get(rw, rw.result(self.addition, 0)),
            ]
        });
        rw.result(sum, 0)
    }

    /// For each output of a phase, the sum of the terms in which a tap meets an inserted zero.
    fn skipped_terms(
        &self,
        rw: &mut Rewriter,
        phase: &[i64],
        loops: &[usize],
        counts: &[i64],
    ) -> Value {
        let (filter, element) = (self.old.inputs[1], rw.ty(self.term));
        let own = filter.map.as_projected_permutation().unwrap_or_default();
        let channels: Vec<_> = (0..own.len()).filter(|&at| loops.contains(&own[at])).collect();
        let nothing = emit::number(rw, -0.0, element);
        let sizes: Vec<_> = channels.iter().map(|&at| counts[own[at]]).collect();
        let draft = Draft {
            inputs: vec![Operand { value: filter.value, map: AffineMap::identity(own.len()) }],
            outputs: vec![Operand {
                value: emit::filled(rw, &constants(&sizes), nothing),
                map: AffineMap::picking(own.len(), channels.iter().copied()),
            }],
            iterators: own.iter().map(|&dim| self.old.iterators[dim]).collect(),
        };
        let sums = draft.build(rw, |rw, weight, total| {
            let mut is_met = emit::constant(rw, Attr::bool(true));
            for (axis, &phase) in self.axes.iter().zip(phase) {
                let ([tap], at) = (emit::variables(), loop_index(rw, axis.in_filter));
                let place = emit::apply(rw, tap * axis.dilation + (phase - axis.offset), &[at]);
                let rest = emit::modulo(rw, place, axis.stride);
                let meets = emit::compare(rw, rest, CmpIPredicate::Eq, 0);
                is_met = emit::arithmetic(rw, arith::AndI::KIND, &[is_met, meets]);
            }
            let zero = emit::zero(rw, rw.ty(self.source).element());
            let term = Replica::new(rw, self.op, &[zero, weight[0]]).get(rw, self.term);
            let term = emit::arithmetic(rw, arith::Select::KIND, &[is_met, nothing, term]);
            vec![emit::arithmetic(rw, rw.kind(self.addition), &[total[0], term])]
        });

        let shape: Vec<_> = loops.iter().map(|&dim| counts[dim]).collect();
        let places = channels.iter().filter_map(|&at| loops.iter().position(|&dim| dim == own[at]));
        let (map, blank) =
            (AffineMap::picking(loops.len(), places), emit::empty(rw, &constants(&shape), element));
        let spread =
            emit::pointwise(rw, &[rw.result(sums, 0)], &[map], blank, |_, elements| elements[0]);
        rw.result(spread, 0)
    }
}
