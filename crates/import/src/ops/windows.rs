//! What convolutions and poolings share: a window that slides over an `[N, C, ...]` image.

use super::PadMode;
use crate::builder::Builder;
use crate::error::Result;
use crate::values::{Expr, Size, Tensor};
use tilewright_ir::{Attr, Type};

/// How a window moves along one spatial axis.
#[derive(Clone, Debug)]
pub struct Slide {
    pub stride: i64,
    pub dilation: i64,
    /// The padding at each end.
    pub before: Size,
    pub after: Size,
}

impl Default for Slide {
    fn default() -> Self {
        Self { stride: 1, dilation: 1, before: 0.into(), after: 0.into() }
    }
}

impl Slide {
    /// How far a window of `taps` reaches.
    pub fn reach(&self, taps: &Size) -> Size {
        (taps - 1) * self.dilation + 1
    }

    /// Where a tap of a window lies in the padded image.
    pub fn position(&self, window: &Expr, tap: &Expr) -> Expr {
        window * self.stride + tap * self.dilation
    }

    pub(crate) fn check_all(slides: &[Self], image: &Tensor) -> Result {
        ensure!(
            image.rank() == slides.len() + 2,
            "a window of {} dimensions does not fit {image}",
            slides.len()
        );
        let is_valid = |step: i64| (1..=i32::MAX.into()).contains(&step);
        let are_valid =
            slides.iter().all(|slide| is_valid(slide.stride) && is_valid(slide.dilation));
        ensure!(are_valid, "strides and dilations must be between 1 and 2^31");
        Ok(())
    }

    pub(super) fn positions(slides: &[Self], windows: &[Expr], taps: &[Expr]) -> Vec<Expr> {
        slides
            .iter()
            .zip(windows)
            .zip(taps)
            .map(|((slide, window), tap)| slide.position(window, tap))
            .collect()
    }

    /// As a named op takes them.
    pub(super) fn attrs(slides: &[Self]) -> [(&'static str, Attr); 2] {
        let ty = Type::tensor(&[slides.len() as i64], Type::int(64));
        let list = |part: fn(&Self) -> i64| {
            Attr::dense(&Vec::from_iter(slides.iter().map(|it| Attr::i64(part(it)))), ty)
        };
        [("strides", list(|slide| slide.stride)), ("dilations", list(|slide| slide.dilation))]
    }
}

impl Builder {
    pub(crate) fn pad_image(
        &mut self,
        image: &Tensor,
        slides: &[Slide],
        filler: Expr,
    ) -> Result<Tensor> {
        let amounts = |end: fn(&Slide) -> Size| {
            Vec::from_iter(Size::list(&[0, 0]).into_iter().chain(slides.iter().map(end)))
        };
        let (before, after) =
            (amounts(|slide| slide.before.clone()), amounts(|slide| slide.after.clone()));
        self.pad(image, &before, &after, &PadMode::Constant(filler))
    }

    /// How many windows fit along each spatial axis of an image that has its padding.
    pub(crate) fn window_counts(
        &mut self,
        padded: &Tensor,
        taps: &[Size],
        slides: &[Slide],
    ) -> Result<Vec<Size>> {
        let count = |((size, taps), slide): ((&Size, &Size), &Slide)| {
            self.require_at_least(taps, 1, "the size of a window")?;
            self.require_at_least(size, slide.reach(taps), "the size of the padded image")?;
            Ok(self.size_div(size - slide.reach(taps), slide.stride) + 1)
        };
        padded.shape()[2..].iter().zip(taps).zip(slides).map(count).collect()
    }
}
