//! Poolings of `[N, C, ...]` images, with any number of spatial axes.

use super::{Reduction, Slide};
use crate::builder::Builder;
use crate::error::Result;
use crate::values::{DType, Expr, Size, Tensor};
use tilewright_ir::dialects::linalg;

#[derive(Clone, Debug)]
pub struct Pooling {
    /// The size of the window, and how it moves, along each spatial axis.
    pub taps: Vec<Size>,
    pub slides: Vec<Slide>,
    /// Whether a last window counts that hangs over the end, if it starts before the padding there.
    pub rounds_up: bool,
}

impl Builder {
    /// The image with all the padding that the windows need.
    fn padded_for(
        &mut self,
        image: &Tensor,
        how: &Pooling,
        reduction: Reduction,
    ) -> Result<Tensor> {
        Slide::check_all(&how.slides, image)?;
        ensure!(
            how.taps.len() == how.slides.len(),
            "a window of {} dimensions does not fit {image}",
            how.taps.len()
        );
        let mut slides = how.slides.clone();
        for ((slide, taps), size) in
            slides.iter_mut().zip(&how.taps).zip(&image.shape()[2..]).filter(|_| how.rounds_up)
        {
            let room = size + &slide.before + &slide.after - slide.reach(taps);
            let rounded = self.size_ceil_div(&room, slide.stride);
            let last_start = self.size_div(size + &slide.before - 1, slide.stride);
            let steps = self.size_min(rounded, last_start);
            slide.after = &slide.after + steps * slide.stride - room;
        }
        self.pad_image(
            image,
            &slides,
            Expr::number(reduction.neutral(image.dtype()), image.dtype()),
        )
    }

    /// The sum, maximum or other reduction of each window. Padding takes no part.
    pub fn pool(&mut self, image: &Tensor, how: &Pooling, reduction: Reduction) -> Result<Tensor> {
        let (padded, dtype) = (self.padded_for(image, how, reduction)?, image.dtype());
        let shape =
            [&image.shape()[..2], &self.window_counts(&padded, &how.taps, &how.slides)?].concat();
        let kind = match (reduction, how.taps.len()) {
            (Reduction::Sum, 1) => Some(linalg::PoolingNcwSum::KIND),
            (Reduction::Sum, 2) => Some(linalg::PoolingNchwSum::KIND),
            (Reduction::Max, 1) => Some(linalg::PoolingNcwMax::KIND),
            (Reduction::Max, 2) => Some(linalg::PoolingNchwMax::KIND),
            _ => None,
        };
        if let Some(kind) = kind.filter(|_| dtype.is_float()) {
            let (window, start) = (
                self.blank(&how.taps, dtype)?,
                self.full(&shape, reduction.neutral(dtype), dtype)?,
            );
            return self.named(kind, &[&padded, &window], &start, &Slide::attrs(&how.slides));
        }
        self.accumulate(&shape, &how.taps, reduction, |index, taps| {
            padded.at([&index[..2], &Slide::positions(&how.slides, &index[2..], taps)].concat())
        })
    }

    /// The mean of each window, in which the slides' padding may count as zeros.
    pub fn average_pool(
        &mut self,
        image: &Tensor,
        how: &Pooling,
        counts_padding: bool,
    ) -> Result<Tensor> {
        let wide = self.cast(image, image.dtype().widened())?;
        let sums = self.pool(&wide, how, Reduction::Sum)?;
        let taps_inside = |axis: usize, window: &Expr| {
            let (slide, taps, size) = (&how.slides[axis], &how.taps[axis], image.size(axis + 2));
            if !how.rounds_up && (counts_padding || slide.before.is(0) && slide.after.is(0)) {
                return Expr::number(taps.clone(), sums.dtype());
            }
            let (low, high) = match counts_padding {
                true => (0.into(), size + &slide.before + &slide.after),
                false => (slide.before.clone(), size + &slide.before),
            };
            let taps_below = |end: Size| {
                ((Expr::index(end + slide.dilation - 1) - window * slide.stride) / slide.dilation)
                    .clamp(0, taps)
            };
            (taps_below(high) - taps_below(low)).cast(DType::I32).cast(sums.dtype())
        };
        let counts = self.compute(&sums.shape()[2..], |index| {
            index.iter().enumerate().fold(Expr::number(1, sums.dtype()), |all, (axis, window)| {
                all * taps_inside(axis, window)
            })
        })?;
        self.map([&sums, &counts], |[sum, count]| (sum / count).cast(image.dtype()))
    }

    /// For the result `maxima` of a pooling, where the first of each lies in its channel: an `I64`
    /// position in row-major order.
    pub fn pool_positions(
        &mut self,
        image: &Tensor,
        how: &Pooling,
        maxima: &Tensor,
    ) -> Result<Tensor> {
        let (padded, sizes) = (self.padded_for(image, how, Reduction::Max)?, &image.shape()[2..]);
        self.accumulate(maxima.shape(), &how.taps, Reduction::Min, |index, taps| {
            let positions = Slide::positions(&how.slides, &index[2..], taps);
            let x = padded.at([&index[..2], &positions].concat());
            let own: Vec<_> = positions
                .iter()
                .zip(&how.slides)
                .map(|(position, slide)| position - &slide.before)
                .collect();
            let wins = own
                .iter()
                .zip(sizes)
                .fold(x.eq(maxima.at(index)) | x.is_nan(), |all, (at, size)| {
                    all & at.ge(0) & at.lt(size)
                });
            wins.select(Expr::flat_index(&own, sizes).cast(DType::I64), i64::MAX)
        })
    }
}
