//! Ops on parts of tensors: slices, concatenation and padding.

use super::{replaced, spliced};
use crate::builder::{Builder, MAX_KNOWN_ELEMENTS};
use crate::error::Result;
use crate::values::{DType, Data, Expr, Size, Tensor};
use tilewright_ir::dialects::tensor;
use tilewright_transforms::emit::{self, Window};

/// The positions `start`, `start + step` and so on, `count` of them, along one axis.
#[derive(Clone, Debug)]
pub struct Span {
    pub start: Size,
    pub count: Size,
    pub step: Size,
}

impl Span {
    pub fn new(start: impl Into<Size>, count: impl Into<Size>) -> Self {
        Self { start: start.into(), count: count.into(), step: 1.into() }
    }

    /// One for each axis, which together cover `shape`.
    pub fn whole(shape: &[Size]) -> Vec<Self> {
        shape.iter().map(|size| Self::new(0, size)).collect()
    }
}

/// What lies beyond the ends of a dimension `a b c`.
#[derive(Clone, Debug)]
pub enum PadMode {
    /// An expression without loops.
    Constant(Expr),
    /// `a a | a b c | c c`
    Edge,
    /// `c b | a b c | b a`
    Reflect,
    /// `b c | a b c | a b`
    Wrap,
}

fn is_small(shape: &[Size]) -> bool {
    Size::product(shape).as_const().is_some_and(|count| count <= MAX_KNOWN_ELEMENTS)
}

impl Builder {
    /// The span of Python's `start:end:step` in a dimension of `size`. The step is not zero.
    pub fn python_span(
        &mut self,
        size: &Size,
        start: &Size,
        end: &Size,
        step: &Size,
    ) -> Result<Span> {
        ensure!(!step.is(0), "the step of a slice cannot be 0");
        let goes_back = self.size_less(step, 0);
        let mut place = |position: &Size| {
            if goes_back.is(0) && self.same(position, size) {
                return size.clone();
            }
            let from_start = self.size_less(position, 0) * size + position;
            let within = self.size_max(from_start, -&goes_back);
            self.size_min(within, size - &goes_back)
        };
        let (start, end) = (place(start), place(end));
        let sign = Size::from(1) - &goes_back * 2;
        let distance = self.size_max((end - &start) * &sign, 0);
        // A step beyond the size takes one element, whatever it is.
        let limit = i64::from(i32::MAX) << 16;
        let step = self.size_min(step, limit);
        let step = self.size_max(step, -limit);
        let count = self.size_ceil_div(distance, &step * sign);
        Ok(Span { start, count, step })
    }

    fn window(&mut self, spans: &[Span]) -> Window {
        let mut list =
            |part: fn(&Span) -> Size| self.mixed(&Vec::from_iter(spans.iter().map(part)));
        Window {
            offsets: list(|span| span.start.clone()),
            sizes: list(|span| span.count.clone()),
            strides: list(|span| if span.count.is(1) { 1.into() } else { span.step.clone() }),
        }
    }

    /// The shape of the part of `tensor` that `spans` name.
    fn shape_of_part(&mut self, tensor: &Tensor, spans: &[Span]) -> Result<Vec<Size>> {
        ensure!(spans.len() == tensor.rank(), "{tensor} needs one span for each dimension");
        let shape: Vec<_> = spans.iter().map(|span| span.count.clone()).collect();
        self.check_shape(&shape)?;
        for (span, size) in
            spans.iter().zip(tensor.shape()).filter(|it| it.0.count.as_const() > Some(0))
        {
            for end in [span.start.clone(), &span.start + (&span.count - 1) * &span.step] {
                let fixed = end.as_const().zip(size.as_const());
                let is_outside = fixed.is_some_and(|(end, size)| !(0..size).contains(&end));
                ensure!(!is_outside, "the position {end} is out of range for the size {size}");
            }
        }
        Ok(shape)
    }

    /// The spans, one for each axis, must lie within `tensor`.
    pub fn slice(&mut self, tensor: &Tensor, spans: &[Span]) -> Result<Tensor> {
        let shape = self.shape_of_part(tensor, spans)?;
        if spans.iter().all(|span| span.start.is(0) && span.step.is(1))
            && self.same_shape(&shape, tensor.shape())
        {
            return self.with_shape(tensor, &shape);
        }
        let goes_forward = spans.iter().all(|span| self.is_at_most(1, &span.step));
        if tensor.is_known() || !goes_forward || Size::product(&shape).is(0) {
            return self.compute(&shape, |index| {
                tensor.at(index
                    .iter()
                    .zip(spans)
                    .map(|(index, span)| index * &span.step + &span.start))
            });
        }
        let (value, window) = (self.value(tensor), self.window(spans));
        let value = emit::slice(&mut self.rewriter(), value, &window);
        Ok(self.adopt(value, tensor.dtype(), &shape))
    }

    /// A slice along one axis.
    pub fn narrow(&mut self, tensor: &Tensor, axis: usize, span: Span) -> Result<Tensor> {
        tensor.check_axis(axis)?;
        self.slice(tensor, &replaced(&Span::whole(tensor.shape()), axis, span))
    }

    /// The part at one position of `axis`, without that axis.
    pub fn pick(
        &mut self,
        tensor: &Tensor,
        axis: usize,
        position: impl Into<Size>,
    ) -> Result<Tensor> {
        let part = self.narrow(tensor, axis, Span::new(position, 1))?;
        self.reshape(&part, &spliced(tensor.shape(), axis, &[]))
    }

    pub fn flip(&mut self, tensor: &Tensor, axis: usize) -> Result<Tensor> {
        tensor.check_axis(axis)?;
        let size = tensor.size(axis);
        self.narrow(tensor, axis, Span { start: size - 1, count: size.clone(), step: (-1).into() })
    }

    /// `tensor` with `part` in the place of a slice. The steps are positive.
    pub fn with_slice(&mut self, tensor: &Tensor, spans: &[Span], part: &Tensor) -> Result<Tensor> {
        ensure!(part.dtype() == tensor.dtype(), "cannot put {part} into {tensor}");
        let shape = self.shape_of_part(tensor, spans)?;
        let part = self.with_shape(part, &shape)?;
        if part.count().is(0) {
            return Ok(tensor.clone());
        }
        let (whole, part, window) = (self.value(tensor), self.value(&part), self.window(spans));
        let value = emit::insert_slice(&mut self.rewriter(), part, whole, &window);
        Ok(self.adopt(value, tensor.dtype(), tensor.shape()))
    }

    /// The inverse of [`Self::pick`]: `tensor` with `part` at one position of `axis`.
    pub fn with_picked(
        &mut self,
        tensor: &Tensor,
        axis: usize,
        position: impl Into<Size>,
        part: &Tensor,
    ) -> Result<Tensor> {
        tensor.check_axis(axis)?;
        let part = self.unsqueeze(part, axis)?;
        self.with_slice(
            tensor,
            &replaced(&Span::whole(tensor.shape()), axis, Span::new(position, 1)),
            &part,
        )
    }

    pub fn concat(&mut self, parts: &[Tensor], axis: usize) -> Result<Tensor> {
        let Some(first) = parts.first() else { bail!("there is nothing to concatenate") };
        first.check_axis(axis)?;
        let mut shape = replaced(first.shape(), axis, 0.into());
        for part in parts {
            let fits = part.dtype() == first.dtype() && part.rank() == first.rank();
            ensure!(fits, "cannot concatenate {first} and {part}");
            for (at, (size, own)) in shape.iter_mut().zip(part.shape()).enumerate() {
                if at == axis {
                    *size = &*size + own;
                } else if size.as_const().is_none() && own.as_const().is_some() {
                    *size = own.clone();
                }
            }
        }
        self.check_shape(&shape)?;
        let fitted =
            |part: &Tensor| self.with_shape(part, &replaced(&shape, axis, part.size(axis).clone()));
        let filled = parts.iter().filter(|part| !part.size(axis).is(0));
        let parts: Vec<_> = filled.map(fitted).collect::<Result<_>>()?;
        if let [only] = &parts[..] {
            return Ok(only.clone());
        }
        if let Some(known) = self.known_concat(&parts, axis, &shape) {
            return Ok(Tensor::new(first.dtype(), &shape, known));
        }
        let values: Vec<_> = parts.iter().map(|part| self.value(part)).collect();
        let (ty, rw) = (
            Tensor::new(first.dtype(), &shape, Data::Value(values[0])).ir_type(),
            &mut self.rewriter(),
        );
        let value = tensor::Concat::build(rw, ty, &values, axis as i64).result(rw);
        Ok(self.adopt(value, first.dtype(), &shape))
    }

    fn known_concat(&self, parts: &[Tensor], axis: usize, shape: &[Size]) -> Option<Data> {
        if shape.iter().any(|size| size.is(0)) {
            return Some(Data::Uniform(0.into()));
        }
        let rows = Size::product(&shape[..axis]).as_const().filter(|_| is_small(shape))? as usize;
        let parts: Vec<_> = parts.iter().map(|part| self.numbers(part)).collect::<Option<_>>()?;
        let row = |row: usize| {
            parts.iter().flat_map(move |part| part.chunks(part.len() / rows).nth(row)).flatten()
        };
        Some(Data::Known((0..rows).flat_map(row).cloned().collect()))
    }

    /// Joins tensors of one shape along a new axis.
    pub fn stack(&mut self, parts: &[Tensor], axis: usize) -> Result<Tensor> {
        let parts: Vec<_> =
            parts.iter().map(|part| self.unsqueeze(part, axis)).collect::<Result<_>>()?;
        self.concat(&parts, axis)
    }

    /// Adds elements at both ends of each axis. A negative amount removes some first.
    pub fn pad(
        &mut self,
        tensor: &Tensor,
        before: &[Size],
        after: &[Size],
        mode: &PadMode,
    ) -> Result<Tensor> {
        let rank = tensor.rank();
        ensure!(
            before.len() == rank && after.len() == rank,
            "{tensor} needs two amounts of padding for each dimension"
        );
        let shape: Vec<_> =
            (0..rank).map(|axis| tensor.size(axis) + &before[axis] + &after[axis]).collect();
        self.check_shape(&shape)?;
        if before.iter().chain(after).all(|amount| amount.is(0)) {
            return Ok(tensor.clone());
        }
        let PadMode::Constant(filler) = mode else {
            return self.pad_with_own(tensor, before, after, mode);
        };
        ensure!(filler.dtype() == tensor.dtype(), "cannot pad {tensor} with {}", filler.dtype());
        if tensor.count().is(0) || Size::product(&shape).is(0) {
            return self.compute(&shape, |_| filler.clone());
        }
        if tensor.is_known() && is_small(&shape) {
            let source = |(index, before): (&Expr, &Size)| index - before;
            return self.compute(&shape, |index| {
                tensor.at_or(index.iter().zip(before).map(source), filler)
            });
        }
        if before.iter().chain(after).any(|amount| amount.as_const().is_some_and(|it| it < 0)) {
            let [low, high] = [before, after]
                .map(|list| Vec::from_iter(list.iter().map(|it| self.size_max(it, 0))));
            let padded = self.pad(tensor, &low, &high, mode)?;
            let kept = (0..rank).map(|axis| Span::new(&low[axis] - &before[axis], &shape[axis]));
            return self.slice(&padded, &Vec::from_iter(kept));
        }
        let (value, filler) = (self.value(tensor), self.scalar_value(filler)?);
        let (low, high) = (self.mixed(before), self.mixed(after));
        let (ty, rw) = (
            Tensor::new(tensor.dtype(), &shape, Data::Value(value)).ir_type(),
            &mut self.rewriter(),
        );
        let value = emit::pad(rw, value, ty.shape(), &low, &high, filler).result(rw);
        Ok(self.adopt(value, tensor.dtype(), &shape))
    }

    /// One axis at a time. Only the borders are lookups, and only into the ends that they repeat.
    fn pad_with_own(
        &mut self,
        tensor: &Tensor,
        before: &[Size],
        after: &[Size],
        mode: &PadMode,
    ) -> Result<Tensor> {
        let mut padded = tensor.clone();
        for (axis, size) in tensor.shape().iter().enumerate() {
            let amounts = [&before[axis], &after[axis]];
            if amounts.iter().all(|amount| amount.is(0)) {
                continue;
            }
            let [first, last] = amounts.map(|amount| self.size_max(-amount, 0));
            let kept = self.narrow(&padded, axis, Span::new(&first, size - &first - last))?;
            let [low, high] = amounts.map(|amount| self.size_max(amount, 0));
            let low = self.border(&kept, axis, Span::new(-&low, &low), false, mode)?;
            let high = self.border(&kept, axis, Span::new(kept.size(axis), high), true, mode)?;
            padded = self.concat(&[low, kept, high], axis)?;
        }
        Ok(padded)
    }

    /// What `mode` puts at the positions `outside`, which lie before the start or after the end.
    fn border(
        &mut self,
        tensor: &Tensor,
        axis: usize,
        outside: Span,
        is_after: bool,
        mode: &PadMode,
    ) -> Result<Tensor> {
        let size = tensor.size(axis);
        let reach = self.size_min(size, &outside.count + 1);
        let repeats_end = is_after != matches!(mode, PadMode::Wrap);
        let start = if repeats_end { size - &reach } else { 0.into() };
        let end = self.narrow(tensor, axis, Span::new(&start, reach))?;
        self.compute(&replaced(tensor.shape(), axis, outside.count), |index| {
            let position = &index[axis] + outside.start;
            let inside = match mode {
                PadMode::Wrap => position.modulo(size),
                PadMode::Reflect => {
                    let period = Expr::index(size * 2 - 2).max(1);
                    let phase = position.abs() % &period;
                    phase.min(period - &phase)
                }
                _ => position.clamp(0, size - 1),
            };
            end.at(replaced(index, axis, inside - start))
        })
    }
}

impl Tensor {
    /// The element at `index`, or `outside` where that is out of range.
    pub fn at_or(&self, index: impl IntoIterator<Item = Expr>, outside: &Expr) -> Expr {
        let mut is_inside = Expr::number(1, DType::Bool);
        let clamp = |(index, size): (Expr, &Size)| {
            is_inside = &is_inside & index.ge(0) & index.lt(size);
            index.clamp(0, size - 1)
        };
        let clamped: Vec<_> = index.into_iter().zip(self.shape()).map(clamp).collect();
        is_inside.select(self.at(clamped), outside)
    }
}
