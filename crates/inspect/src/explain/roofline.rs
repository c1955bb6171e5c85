//! Draws the speed of each step under the two limits of the machine, on logarithmic axes.

use super::html::Svg;
use super::measure::Peaks;

const SIZE: [f64; 2] = [620.0, 320.0];
/// The corners of the plot: left and bottom, then right and top.
const PLOT: [[f64; 2]; 2] = [[58.0, 276.0], [604.0, 16.0]];
/// Labels that would be closer than this are left out.
const LABEL_HEIGHT: f64 = 13.0;

/// `intensity` is in operations for each byte. `points` are labels with operations each second, the final one first.
pub fn picture(peaks: &Peaks, intensity: f64, points: &[(String, f64)]) -> String {
    let ridge = peaks.flops / peaks.bytes;
    let rates = points.iter().map(|point| point.1);
    let (slowest, fastest) =
        (rates.clone().fold(peaks.flops / 30.0, f64::min), rates.fold(peaks.flops, f64::max));
    let ranges = [
        [intensity.min(ridge) / 4.0, intensity.max(ridge) * 4.0],
        [slowest / 1e9, 1.3 * fastest / 1e9],
    ];
    let ranges = ranges.map(|[low, high]| [low.log10().floor(), high.log10().ceil()]);
    let along = |axis: usize, value: f64| {
        let share = (value.log10() - ranges[axis][0]) / (ranges[axis][1] - ranges[axis][0]);
        PLOT[0][axis] + share * (PLOT[1][axis] - PLOT[0][axis])
    };
    let at = |intensity: f64, rate: f64| [along(0, intensity), along(1, rate / 1e9)];
    let mut svg = Svg::new(
        SIZE[0],
        SIZE[1],
        "The speed after each step, under the peaks of arithmetic and memory",
    );
    let decades = |axis: usize| {
        (ranges[axis][0] as i32..=ranges[axis][1] as i32).map(|power| 10f64.powi(power))
    };
    let number = |value: f64| format!("{value:.*}", (-value.log10().round()).max(0.0) as usize);
    for value in decades(0) {
        svg.line("grid", &[[along(0, value), PLOT[0][1]], [along(0, value), PLOT[1][1]]]);
        svg.text("dim middle", [along(0, value), PLOT[0][1] + 16.0], &number(value));
    }
    for value in decades(1) {
        svg.line("grid", &[[PLOT[0][0], along(1, value)], [PLOT[1][0], along(1, value)]]);
        svg.text("dim end", [PLOT[0][0] - 6.0, along(1, value) + 4.0], &number(value));
    }
    svg.text(
        "dim middle",
        [SIZE[0] / 2.0, SIZE[1] - 8.0],
        "operations for each byte of the arguments and results",
    );
    svg.text("dim", [PLOT[0][0] + 6.0, PLOT[1][1] + 14.0], "GFLOP/s");
    let [left, right] = ranges[0].map(|power| 10f64.powf(power));
    let start = left.max(10f64.powf(ranges[1][0]) * 1e9 / peaks.bytes);
    let (foot, corner) = (at(start, start * peaks.bytes), at(ridge, peaks.flops));
    svg.line("roof", &[foot, corner, at(right, peaks.flops)]);
    svg.text(
        "end",
        [PLOT[1][0] - 4.0, corner[1] - 8.0],
        &format!("arithmetic: {:.0} GFLOP/s", peaks.flops / 1e9),
    );
    svg.text(
        "",
        [foot[0] + 14.0, foot[1].min(PLOT[0][1] - 18.0) + 12.0],
        &format!("memory: {:.1} GB/s", peaks.bytes / 1e9),
    );
    let mut taken: Vec<f64> = Vec::new();
    for (number, (label, rate)) in points.iter().enumerate() {
        let [x, y] = at(intensity, *rate);
        if taken.iter().all(|other| (other - y).abs() >= LABEL_HEIGHT) {
            svg.dot(if number == 0 { "final" } else { "earlier" }, [x, y]);
            let (class, shift) = if intensity > ridge { ("end", -10.0) } else { ("", 10.0) };
            svg.text(
                class,
                [x + shift, y + if number == 0 { 12.0 } else { 4.0 }],
                &format!("{label}: {:.1}", rate / 1e9),
            );
            taken.extend([y, y + if number == 0 { 8.0 } else { 0.0 }]);
        }
    }
    svg.finish()
}
