//! `tanh` and `erf` in `f32`. Networks spend much time in them, so they trade two bits for speed.

use super::number::Number;

/// An odd function that levels off at one, as `x * P(x^2) / Q(x^2)`.
pub struct Sigmoid {
    numerator: &'static [f64],
    denominator: &'static [f64],
    /// Here the quotient has just passed one.
    saturated: f64,
}

pub const TANH: Sigmoid = Sigmoid {
    numerator: &[1.0, 0.13382685, 0.0034974543, 2.0635773e-05, 1.3384226e-08],
    denominator: &[1.0, 0.46716005, 0.025884349, 0.00032885122, 7.790222e-07],
    saturated: 10.0,
};
pub const ERF: Sigmoid = Sigmoid {
    numerator: &[
        std::f64::consts::FRAC_2_SQRT_PI,
        0.18971634,
        0.051498212,
        0.0035810221,
        0.00023037913,
    ],
    denominator: &[
        1.0,
        0.5014641,
        0.11279859,
        0.014426395,
        0.0010537887,
        2.3159597e-05,
        -1.1221237e-07,
    ],
    saturated: 4.1,
};

impl Sigmoid {
    pub fn at<'b>(&self, x: Number<'b>) -> Number<'b> {
        let x = x.clamp(-self.saturated, self.saturated);
        let square = x * x;
        let quotient = square.polynomial(self.numerator) * x / square.polynomial(self.denominator);
        quotient.clamp(-1.0, 1.0)
    }
}
