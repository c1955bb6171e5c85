//! Convolutions of `[N, C, ...]` images, with any number of spatial axes.

use super::{Factor, PadMode, Slide, Span};
use crate::builder::{Builder, Loop};
use crate::error::Result;
use crate::values::{DType, Expr, Size, Tensor};
use tilewright_ir::dialects::linalg;

#[derive(Clone, Debug)]
pub struct Convolution {
    /// One for each spatial axis.
    pub slides: Vec<Slide>,
    pub groups: i64,
    /// One entry for each output channel.
    pub bias: Option<Tensor>,
}

impl Convolution {
    fn check(&self, image: &Tensor, filter: &Tensor) -> Result {
        Slide::check_all(&self.slides, image)?;
        ensure!(
            filter.rank() == image.rank(),
            "the filter {filter} does not fit the image {image}"
        );
        ensure!(self.groups >= 1, "a convolution cannot have {} groups", self.groups);
        Ok(())
    }
}

impl Builder {
    /// The filter is `[F, C / groups, taps...]`.
    pub fn convolve(
        &mut self,
        image: &Tensor,
        filter: &Tensor,
        how: &Convolution,
    ) -> Result<Tensor> {
        ensure!(
            image.dtype() == filter.dtype(),
            "the filter {filter} does not fit the image {image}"
        );
        self.convolve_as(image.into(), filter.into(), how, image.dtype())
    }

    /// A convolution whose factors are converted to `dtype`, and summed in it. The image's zero
    /// point is a scalar, and the filter's may instead have an entry for each output channel.
    pub fn convolve_as(
        &mut self,
        mut image: Factor,
        mut filter: Factor,
        how: &Convolution,
        dtype: DType,
    ) -> Result<Tensor> {
        how.check(&image.tensor, &filter.tensor)?;
        let weights = filter.tensor.clone();
        let (features, taps) = (weights.size(0), &weights.shape()[2..]);
        let channels = weights.size(1) * how.groups;
        let checked =
            self.with_shape(&image.tensor, &super::replaced(image.tensor.shape(), 1, channels))?;
        let filler =
            image.zero_point.as_ref().map_or(Expr::number(0, checked.dtype()), Tensor::item);
        let padded = self.pad_image(&checked, &how.slides, filler)?;
        let counts = self.window_counts(&padded, taps, &how.slides)?;
        let shape = [&[padded.size(0).clone(), features.clone()], &counts[..]].concat();
        let start = self.start_of_sums(&shape, how, dtype)?;
        let (spatial, attrs) = (taps.len(), Slide::attrs(&how.slides));
        let is_named =
            image.is_plain(dtype) && filter.is_plain(dtype) && (1..=3).contains(&spatial);
        if is_named && how.groups == 1 {
            let kinds = [
                linalg::Conv1DNcwFcw::KIND,
                linalg::Conv2DNchwFchw::KIND,
                linalg::Conv3DNcdhwFcdhw::KIND,
            ];
            return self.named(kinds[spatial - 1], &[&padded, &weights], &start, &attrs);
        }
        if is_named && weights.size(1).is(1) && features.is(how.groups) {
            let kinds = [
                linalg::DepthwiseConv1DNcwCw::KIND,
                linalg::DepthwiseConv2DNchwChw::KIND,
                linalg::DepthwiseConv3DNcdhwCdhw::KIND,
            ];
            let weights = self.squeeze(&weights, 1)?;
            return self.named(kinds[spatial - 1], &[&padded, &weights], &start, &attrs);
        }

        let in_groups = [how.groups.into(), self.size_div(features, how.groups)];
        image.tensor =
            self.split_axis(&padded, 1, &[how.groups.into(), weights.size(1).clone()])?;
        filter.tensor = self.split_axis(&weights, 0, &in_groups)?;
        if let Some(zero) = filter.zero_point.as_ref().filter(|zero| zero.rank() > 0) {
            let zero = self.broadcast_to(zero, std::slice::from_ref(features))?;
            filter.zero_point = Some(
                self.reshape(&zero, &[&in_groups[..], &vec![1.into(); spatial + 1]].concat())?,
            );
        }
        let start = self.split_axis(&start, 1, &in_groups)?;
        let sums = match is_named && spatial == 2 {
            true => self.named(
                linalg::Conv2DNgchwGfchw::KIND,
                &[&image.tensor, &filter.tensor],
                &start,
                &attrs,
            )?,
            false => self.convolve_groups(&image, &filter, &how.slides, start)?,
        };
        self.reshape(&sums, &shape)
    }

    fn start_of_sums(&mut self, shape: &[Size], how: &Convolution, dtype: DType) -> Result<Tensor> {
        let Some(bias) = &how.bias else { return self.full(shape, 0, dtype) };
        ensure!(bias.dtype() == dtype, "the bias must be {dtype}, but is {bias}");
        let bias = self.with_shape(bias, &shape[1..2])?;
        self.compute(shape, |index| bias.at([&index[1]]))
    }

    /// `[N, G, C, ...]` and `[G, F, C, ...]` give `[N, G, F, ...]`.
    fn convolve_groups(
        &mut self,
        image: &Factor,
        filter: &Factor,
        slides: &[Slide],
        start: Tensor,
    ) -> Result<Tensor> {
        let (loops, dtype) =
            (Loop::over(start.shape(), &filter.tensor.shape()[2..]), start.dtype());
        let index = Loop::indices(&loops);
        let (outer, inner) = index.split_at(start.rank());
        let positions = Slide::positions(slides, &outer[3..], &inner[1..]);
        let term = image.at(&[&outer[..2], &inner[..1], &positions].concat(), dtype)
            * filter.at(&[&outer[1..3], inner].concat(), dtype);
        Ok(self.nest(&loops, &[start], &[Expr::running(0, dtype) + term])?.remove(0))
    }

    /// The filter is `[C, F / groups, taps...]`. The slides' padding is cut from the result, so a
    /// negative amount lengthens it.
    pub fn convolve_transposed(
        &mut self,
        image: &Tensor,
        filter: &Tensor,
        how: &Convolution,
    ) -> Result<Tensor> {
        how.check(image, filter)?;
        let mut spans = Vec::new();
        for ((size, taps), slide) in
            image.shape()[2..].iter().zip(&filter.shape()[2..]).zip(&how.slides)
        {
            self.require_at_least(size, 1, "the size of the image")?;
            spans.push(Span::new(
                &slide.before,
                (size - 1) * slide.stride + slide.reach(taps) - &slide.before - &slide.after,
            ));
        }
        let has_whole_phases = |(taps, slide): (&Size, &Slide)| {
            let is_cut = self.is_at_most(0, &slide.before) && self.is_at_most(0, &slide.after);
            is_cut
                && slide.dilation == 1
                && taps.as_const().is_some_and(|taps| taps % slide.stride == 0)
        };
        // At fixed sizes the compiler separates the phases itself. It then computes no border that
        // is cut off, which counts where there are several axes.
        let is_left_to_compiler = spans.len() > 1 && image.count().as_const().is_some();
        if !is_left_to_compiler && filter.shape()[2..].iter().zip(&how.slides).all(has_whole_phases)
        {
            let whole = self.convolve_phases(image, filter, how)?;
            return self.slice(&whole, &[Span::whole(&whole.shape()[..2]), spans].concat());
        }
        let (spread, ones) = (self.spread(image, filter, &how.slides)?, vec![1; spans.len()]);
        let slides = how
            .slides
            .iter()
            .map(|slide| Slide { dilation: slide.dilation, ..Slide::default() })
            .collect();
        let filter = self.reversed_filter(filter, how.groups, &ones)?;
        self.convolve(&spread, &filter, &Convolution { slides, ..how.clone() })
    }

    /// The image with zeros between its elements and around them, for a plain convolution.
    fn spread(&mut self, image: &Tensor, filter: &Tensor, slides: &[Slide]) -> Result<Tensor> {
        let (mut shape, mut spans) = (image.shape().to_vec(), Span::whole(image.shape()));
        let [mut before, mut after] = [(); 2].map(|()| vec![Size::from(0); image.rank()]);
        for (axis, slide) in (2..).zip(slides) {
            let margins =
                [&slide.before, &slide.after].map(|cut| slide.reach(filter.size(axis)) - 1 - cut);
            let [low, high] = [&margins[0], &margins[1]].map(|margin| self.size_max(margin, 0));
            shape[axis] = (image.size(axis) - 1) * slide.stride + 1 + &low + &high;
            [before[axis], after[axis]] = [&margins[0] - &low, &margins[1] - high];
            spans[axis] =
                Span { start: low, count: image.size(axis).clone(), step: slide.stride.into() };
        }
        let zeros = self.full(&shape, 0, image.dtype())?;
        let spread = self.with_slice(&zeros, &spans, image)?;
        self.pad(&spread, &before, &after, &PadMode::Constant(Expr::number(0, image.dtype())))
    }

    /// The filter of a plain convolution that has an output channel for each group, each phase of
    /// `strides`, and each feature. An output's phase is its position modulo the stride.
    fn reversed_filter(&mut self, filter: &Tensor, groups: i64, strides: &[i64]) -> Result<Tensor> {
        let channels = self.size_div(filter.size(0), groups);
        let taps: Vec<_> = filter.shape()[2..]
            .iter()
            .zip(strides)
            .map(|(taps, &stride)| self.size_div(taps, stride))
            .collect();
        let filter = self.split_axis(filter, 0, &[groups.into(), channels.clone()])?;
        let shape = [
            &[groups.into()],
            &Size::list(strides)[..],
            &[filter.size(2).clone(), channels],
            &taps,
        ]
        .concat();
        let spatial = strides.len();
        let reversed = self.compute(&shape, |index| {
            let (phases, [feature, channel], own_taps) =
                (&index[1..], [1, 2].map(|at| &index[spatial + at]), &index[spatial + 3..]);
            let tap = |axis: usize| {
                (Expr::index(&taps[axis] - 1) - &own_taps[axis]) * strides[axis] + &phases[axis]
            };
            filter
                .at([&index[0], channel, feature].into_iter().cloned().chain((0..spatial).map(tap)))
        })?;
        self.merge_axes(&reversed, 0..spatial + 2)
    }

    /// All of a transposed convolution whose strides divide its taps. No zero is multiplied.
    fn convolve_phases(
        &mut self,
        image: &Tensor,
        filter: &Tensor,
        how: &Convolution,
    ) -> Result<Tensor> {
        let strides: Vec<_> = how.slides.iter().map(|slide| slide.stride).collect();
        let (spatial, features) = (strides.len(), filter.size(1));
        let reversed = self.reversed_filter(filter, how.groups, &strides)?;
        let outputs =
            [&[how.groups.into()], &Size::list(&strides)[..], std::slice::from_ref(features)]
                .concat();
        let mut bias = how.bias.clone();
        if let Some(bias) = &mut bias {
            let by_group = self.reshape(bias, &[how.groups.into(), features.clone()])?;
            let repeated =
                self.compute(&outputs, |index| by_group.at([&index[0], &index[spatial + 1]]))?;
            *bias = self.merge_axes(&repeated, 0..outputs.len())?;
        }
        let slide = |taps: &Size| Slide { before: taps - 1, after: taps - 1, ..Slide::default() };
        let slides = reversed.shape()[2..].iter().map(slide).collect();
        let sums =
            self.convolve(image, &reversed, &Convolution { slides, groups: how.groups, bias })?;

        // From `[N, G, phases..., F, windows...]` to `[N, G, F, (window, phase)...]`.
        let parts = self.split_axis(&sums, 1, &outputs)?;
        let interleaved = (0..spatial).flat_map(|axis| [spatial + 3 + axis, 2 + axis]);
        let ordered = self.transpose(
            &parts,
            &Vec::from_iter([0, 1, spatial + 2].into_iter().chain(interleaved)),
        )?;
        let sizes = sums.shape()[2..].iter().zip(&strides).map(|(count, &stride)| count * stride);
        self.reshape(
            &ordered,
            &Vec::from_iter([sums.size(0).clone(), features * how.groups].into_iter().chain(sizes)),
        )
    }
}
