//! An output of a convolution depends on its own window alone, although Winograd computes it.

use crate::{floats, noise, run};
use tilewright_driver::{Options, Text, compile, script_writer};

const SIDE: usize = 23;
const CHANNELS: usize = 32;
const OUTPUTS: usize = SIDE - 2;

const PROGRAM: &str = "
    !x = tensor<1x23x23x32xf32>
    !w = tensor<3x3x32x32xf32>
    !y = tensor<1x21x21x32xf32>
    func.func @main(%x: !x, %w: !w) -> !y {
      %z = arith.constant dense<0.0> : !y
      %y = linalg.conv_2d_nhwc_hwcf ins(%x, %w : !x, !w) outs(%z : !y) -> !y
      return %y : !y
    }";

#[test]
fn the_case_goes_through_winograd_unless_floats_are_strict() {
    for strict_float in [false, true] {
        let text = Text::Given { name: "test.mlir".into(), text: PROGRAM.into() };
        let options = Options { strict_float, ..Options::default() };
        let script = script_writer(text, &options, &mut |_| ())
            .unwrap()
            .write(&mut Default::default())
            .unwrap();
        assert_eq!(script.contains("tw.winograd"), !strict_float);
    }
}

type Image = fn(row: usize, column: usize, channel: usize) -> Option<f32>;

#[test]
fn no_input_disturbs_an_output_whose_window_excludes_it() {
    let odd_inputs: [Image; 8] = [
        |_, _, _| None,
        |row, column, channel| ((row, column, channel) == (9, 9, 3)).then_some(f32::INFINITY),
        |row, column, channel| ((row, column, channel) == (22, 0, 31)).then_some(f32::NAN),
        |row, column, channel| ((row, column, channel) == (5, 12, 0)).then_some(1e5),
        |_, column, _| (column < 13).then_some(-9999.0),
        |row, _, _| (row > 6).then_some(0.0),
        |row, column, channel| Some(3e37 * noise(row * 999 + column * 40 + channel)),
        |row, column, channel| {
            Some(1e-30 * if (row, column) == (8, 8) { 1e6 } else { noise(channel) })
        },
    ];
    let weight = |at: usize| noise(at + 77) / 64.0;
    let filter = floats(&[3, 3, CHANNELS, CHANNELS], weight);
    let text = Text::Given { name: "test.mlir".into(), text: PROGRAM.into() };
    let kernel = compile(text, &Options::default(), &mut |warning| panic!("{warning}")).unwrap();
    for (case, odd) in odd_inputs.into_iter().enumerate() {
        let pixel = |at: usize| {
            odd(at / CHANNELS / SIDE, at / CHANNELS % SIDE, at % CHANNELS).unwrap_or(noise(at))
        };
        let mut results = Vec::new();
        kernel
            .call(&mut [floats(&[1, SIDE, SIDE, CHANNELS], pixel), filter.clone()], &mut results)
            .unwrap();
        for (at, &word) in results[0].bytes().as_chunks().0.iter().enumerate() {
            let (row, column, output) =
                (at / CHANNELS / OUTPUTS, at / CHANNELS % OUTPUTS, at % CHANNELS);
            let terms = (0..9 * CHANNELS).map(|term| {
                let (down, across) = (term / CHANNELS / 3, term / CHANNELS % 3);
                let input =
                    pixel(((row + down) * SIDE + column + across) * CHANNELS + term % CHANNELS);
                f64::from(input) * f64::from(weight(term * CHANNELS + output))
            });
            let (exact, size) =
                terms.fold((0.0, 0.0), |(sum, size), term| (sum + term, size + term.abs()));
            let found = f64::from(f32::from_ne_bytes(word));
            let agrees = found == exact
                || found.is_nan() && exact.is_nan()
                || (found - exact).abs() <= 1e-5 * size;
            assert!(agrees, "case {case}, at {row}, {column}: {found} for {exact}");
        }
    }
}

#[test]
fn an_infinite_weight_gives_infinities() {
    let filter =
        floats(&[3, 3, CHANNELS, CHANNELS], |at| if at == 0 { f32::INFINITY } else { 0.0 });
    let found =
        run(PROGRAM, &Options::default(), &[floats(&[1, SIDE, SIDE, CHANNELS], |_| 1.0), filter]);
    for outputs in found.chunks(CHANNELS) {
        assert_eq!(outputs[..2], [f64::INFINITY, 0.0]);
    }
}
