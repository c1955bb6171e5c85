//! An op with one sliding window: a 1-D convolution, depthwise convolution or pooling.
//!
//! The operands are read whole. Then, for each tap of the window, a shifted range of the input
//! updates the output. A stride cannot be expressed within a vector, so with one, each output
//! position is updated by itself. The roles of the loops follow from the indexing maps.

use tilewright_ir::affine::Linear;
use tilewright_ir::dialects::linalg::{self, IteratorType};
use tilewright_ir::dialects::vector::{self, CombiningKind};
use tilewright_ir::interfaces::Structured;
use tilewright_ir::{AffineMap, DYNAMIC, Ir, Mapping, Rewriter, Type, Value};

use super::body::{self, Lanes, Product};
use super::{Options, Space, VERB, VectorSize, covering_shape};
use crate::refusal::{Refusable, refuse};
use crate::structured::loop_extents;
use crate::vector::{Transfer, build};

/// How many updates one op may be unrolled into.
const MAX_UPDATES: i64 = 1 << 16;

enum Form {
    /// `out[w] += in[w + k] * filter[k]`
    Plain(Product),
    /// `out[n, w, f] += in[n, w + k, c] * filter[k, c, f]`
    Channels(Product),
    /// `out[n, w, c] = body(in[n, w + k, c], filter[k, c], out[n, w, c])`. A pooling's filter has no `c`.
    Lanewise,
}

pub(super) struct Plan {
    target: Structured,
    form: Form,
    /// One dimension for each loop.
    shape: Type,
    /// The loop of each dimension of each operand. The input's window counts as `position`.
    loops: [Vec<usize>; 3],
    /// The same, in the order that the form works in.
    working_order: [Vec<usize>; 3],
    position: usize,
    tap: usize,
    stride: i64,
    dilation: i64,
}

impl Plan {
    /// `None` unless `target` is an op of one of the forms.
    pub fn of(ir: &Ir, target: Structured, options: &Options) -> Refusable<Option<Self>> {
        // Upstream leaves a generic op with a window alone, and scripts go on to match it.
        let named = Some(target).filter(|target| !ir.is::<linalg::Generic>(target.0));
        let Some(mut plan) = named.and_then(|target| Self::recognize(ir, target)) else {
            return Ok(None);
        };
        // Only the channels of a depthwise convolution can be masked.
        let extents = target.static_extents(ir);
        let is_depthwise = matches!(plan.form, Form::Lanewise) && plan.loops[1].len() == 2;
        let maskable = plan.working_order[2]
            .last()
            .copied()
            .filter(|_| is_depthwise && !options.flatten_depthwise);
        let size = |(dim, &lanes): (usize, &i64)| match options.sizes.get(dim) {
            Some(&given) if lanes == DYNAMIC && Some(dim) == maskable => given,
            _ => VectorSize { lanes, scalable: false },
        };
        let sizes: Vec<VectorSize> = extents.iter().enumerate().map(size).collect();
        if let Some(dim) = sizes.iter().position(|size| size.lanes == DYNAMIC) {
            let reason = format!("loop d{dim} has no constant extent");
            let fix = "pad or peel first; `vector_sizes` masks only the channels of a depthwise convolution that is not flattened";
            return refuse(ir, VERB, target.0, reason, fix);
        }
        plan.shape = covering_shape(ir, target.0, "loop", &extents, &sizes)?;
        body::check(ir, target, options)?;
        let updates = extents[plan.tap] * if plan.stride == 1 { 1 } else { extents[plan.position] };
        if updates > MAX_UPDATES {
            let reason =
                format!("it would unroll into {updates} updates, and the limit is {MAX_UPDATES}");
            return refuse(ir, VERB, target.0, reason, "tile the window or the width first");
        }
        Ok(Some(plan))
    }

    fn recognize(ir: &Ir, target: Structured) -> Option<Self> {
        let (&[input, filter, output], 2) = (&target.maps(ir)[..], target.inputs(ir).len()) else {
            return None;
        };
        let (filter, output) =
            (filter.as_projected_permutation()?, output.as_projected_permutation()?);
        let at = input.results().iter().position(|index| index.as_dim().is_none())?;
        let window = Linear::of(input.results()[at])
            .filter(|sum| sum.constant == 0 && sum.terms.len() == 2)?;
        let term = |is_output: bool| {
            let mut terms =
                window.terms.iter().filter_map(|&(term, factor)| Some((term.as_dim()?, factor)));
            terms.find(|&(dim, factor)| {
                factor > 0
                    && output.contains(&dim) == is_output
                    && filter.contains(&dim) != is_output
            })
        };
        let ((position, stride), (tap, dilation)) = (term(true)?, term(false)?);
        let mut indices = input.results().to_vec();
        indices[at] = tilewright_ir::AffineExpr::dim(position);
        let input = input.with_results(indices).as_projected_permutation()?;

        let with_role = |role: [bool; 3]| -> Vec<usize> {
            let has_role =
                |dim: &usize| [&input, &filter, &output].map(|dims| dims.contains(dim)) == role;
            (0..target.loop_count(ir))
                .filter(|&dim| dim != position && dim != tap)
                .filter(has_role)
                .collect()
        };
        let (batch, depthwise) = (with_role([true, false, true]), with_role([true, true, true]));
        let (summed, produced) = (with_role([true, true, false]), with_role([false, true, true]));
        let (form, working_order) = match (&batch[..], &depthwise[..], &summed[..], &produced[..]) {
            ([], [], [], []) => {
                (Form::Plain(Product::of(ir, target)?), [vec![position], vec![tap], vec![position]])
            }
            (&[n], [], &[c], &[f]) => (
                Form::Channels(Product::of(ir, target)?),
                [vec![n, position, c], vec![tap, c, f], vec![n, position, f]],
            ),
            (&[n], &[c], [], []) => {
                (Form::Lanewise, [vec![n, position, c], vec![tap, c], vec![n, position, c]])
            }
            (&[n, c], [], [], []) => {
                (Form::Lanewise, [vec![n, position, c], vec![tap], vec![n, position, c]])
            }
            _ => return None,
        };
        let loops = [input, filter, output];
        let is_complete =
            (0..3).all(|operand| loops[operand].len() == working_order[operand].len());
        let only_computes = target.index_ops(ir).is_empty()
            && ir.captured_values(target.0).iter().all(|&value| ir.ty(value).is_scalar());
        (is_complete && only_computes).then_some(Self {
            target,
            form,
            shape: Type::bool(),
            loops,
            working_order,
            position,
            tap,
            stride,
            dilation,
        })
    }

    /// Gives the updated output.
    pub fn apply(&self, rw: &mut Rewriter, options: &Options) -> Value {
        let extents = loop_extents(rw, self.target);
        let mut space =
            Space::new(rw, self.shape, &self.target.static_extents(rw), extents, options);
        let (width, taps) = (self.shape.shape()[self.position], self.shape.shape()[self.tap]);
        let mut reach = self.shape.shape().to_vec();
        reach[self.position] = (width - 1) * self.stride + (taps - 1) * self.dilation + 1;
        let mut extents = space.extents.clone();
        extents[self.position] = reach[self.position].into();
        let shape = Type::scalable_vector(&reach, self.shape.scalable(), Type::bool());
        let mut input_space =
            Space { shape, extents, overhangs: space.overhangs.clone(), masks: Vec::new() };

        let input = self.read(rw, &mut input_space, 0);
        let filter = self.target.reads_operand(rw, 1).then(|| self.read(rw, &mut space, 1));
        let output = self.read(rw, &mut space, 2);
        let (axis, count) =
            (usize::from(self.loops[2].len() > 1), if self.stride == 1 { width } else { 1 });
        let starts = (0..width).step_by(count as usize);
        let mut parts: Vec<Value> = starts
            .clone()
            .map(|start| build::extract_range(rw, output, axis, start, count))
            .collect();
        for tap in 0..taps {
            let weights = filter.map(|filter| build::extract(rw, filter, &[tap]));
            for (part, start) in parts.iter_mut().zip(starts.clone()) {
                let shifted = build::extract_range(
                    rw,
                    input,
                    axis,
                    start * self.stride + tap * self.dilation,
                    count,
                );
                *part = self.update(rw, &space, [Some(shifted), weights, Some(*part)], options);
            }
        }
        let result = parts
            .into_iter()
            .zip(starts)
            .fold(output, |all, (part, start)| build::insert_range(rw, part, all, axis, start));
        let result = build::transpose(rw, result, &build::inverse(&self.reordering(2)));
        let mask = space.mask(rw, &self.loops[2]);
        Transfer::write(rw, result, rw.operand(self.target.0, 2)).emit(rw, mask)
    }

    /// The transposition from an operand's own order to the working order.
    fn reordering(&self, operand: usize) -> Vec<usize> {
        let own = |dim: &usize| self.loops[operand].iter().position(|own| own == dim);
        self.working_order[operand].iter().filter_map(own).collect()
    }

    fn read(&self, rw: &mut Rewriter, space: &mut Space, operand: usize) -> Value {
        let (source, dims) = (rw.operand(self.target.0, operand), &self.loops[operand]);
        let mask = space.mask(rw, dims);
        let whole =
            Transfer::read(rw, source, build::pick_dims(space.shape, dims.iter().copied()), None)
                .emit(rw, mask);
        build::transpose(rw, whole, &self.reordering(operand))
    }

    /// What one tap makes of a part of the output. A pooling has no weights.
    fn update(
        &self,
        rw: &mut Rewriter,
        space: &Space,
        operands: [Option<Value>; 3],
        options: &Options,
    ) -> Value {
        let (product, [Some(input), Some(weights), Some(acc)]) = (match &self.form {
            Form::Plain(product) | Form::Channels(product) => (product, operands),
            Form::Lanewise => return self.update_lanewise(rw, space, operands, options),
        }) else {
            unreachable!("a product uses all three operands");
        };
        let (lhs, rhs, ty) =
            (product.factor(rw, 0, input), product.factor(rw, 1, weights), rw.ty(acc));
        if matches!(self.form, Form::Plain(_)) {
            return vector::OuterProduct::build(rw, ty, lhs, rhs, Some(acc))
                .set_kind(rw, product.kind)
                .result(rw);
        }
        let maps = [&[0, 1, 3][..], &[3, 2], &[0, 1, 2]]
            .map(|dims| AffineMap::picking(4, dims.iter().copied()));
        let loops = [
            IteratorType::Parallel,
            IteratorType::Parallel,
            IteratorType::Parallel,
            IteratorType::Reduction,
        ];
        vector::Contraction::build(rw, ty, lhs, rhs, acc, &maps, &loops)
            .set_kind(rw, product.kind)
            .result(rw)
    }

    fn update_lanewise(
        &self,
        rw: &mut Rewriter,
        space: &Space,
        operands: [Option<Value>; 3],
        options: &Options,
    ) -> Value {
        let (body, part) = (self.target.body(rw), operands[2].map_or(self.shape, |acc| rw.ty(acc)));
        let &[batch, width, channels] = part.shape() else {
            unreachable!("the working order has three dimensions")
        };
        let flattens = options.flatten_depthwise && self.loops[1].len() == 2;
        let shape = if flattens {
            Type::vector(&[batch, width * channels], Type::bool())
        } else {
            part.with_element(Type::bool())
        };
        let operands = operands.map(|operand| {
            let full = build::broadcast(rw, operand?, part);
            Some(build::shape_cast(rw, full, shape))
        });
        let fused = Product::of(rw, self.target)
            .filter(|product| product.kind == CombiningKind::Add && part.element().is_float());
        let result = if let (Some(product), [Some(input), Some(weights), Some(acc)]) =
            (fused, operands)
        {
            let factors = [product.factor(rw, 0, input), product.factor(rw, 1, weights), acc];
            crate::emit::arithmetic(rw, vector::FMA::KIND, &factors)
        } else {
            let channel = self.working_order[2][2];
            let mut extents: Vec<_> = shape.shape().iter().map(|&size| size.into()).collect();
            let mut overhangs = vec![false; shape.rank()];
            if !flattens {
                (extents[2], overhangs[2]) = (space.extents[channel], space.overhangs[channel]);
            }
            let mut values = Mapping::new();
            rw.arguments(body)
                .iter()
                .zip(operands)
                .filter_map(|(&argument, value)| Some((argument, value?)))
                .for_each(|(from, to)| values.insert(from, to));
            let space = &mut Space { shape, extents, overhangs, masks: Vec::new() };
            let mut lanes = Lanes { target: self.target, space, values, options };
            for op in rw.ops(body).filter(|&op| !rw.is::<linalg::Yield>(op)).collect::<Vec<_>>() {
                lanes.rewrite(rw, op);
            }
            lanes.full(rw, rw.yielded(body)[0])
        };
        build::shape_cast(rw, result, part)
    }
}
