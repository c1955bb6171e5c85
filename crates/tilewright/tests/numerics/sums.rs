//! Sums of 16-bit floats are kept in `f32`, and long ones lose no terms.

use crate::{floats, run, unscheduled_and_automatic, with_script};
use tilewright_driver::{Engine, Options};

/// A product of ones with 1,024 terms. In `bf16` itself it would stop at 256.
const PRODUCT: &str = "
    !a = tensor<3x1024xbf16>
    !b = tensor<1024x5xbf16>
    !c = tensor<3x5xbf16>
    func.func @main(%x: tensor<3x1024xf32>) -> tensor<3x5xf32> {
      %a = arith.truncf %x : tensor<3x1024xf32> to !a
      %b = arith.constant dense<1.0> : !b
      %z = arith.constant dense<0.0> : !c
      %c = linalg.matmul ins(%a, %b : !a, !b) outs(%z : !c) -> !c
      %r = arith.extf %c : !c to tensor<3x5xf32>
      return %r : tensor<3x5xf32>
    }";

#[test]
fn a_narrow_product_is_summed_in_f32() {
    for options in unscheduled_and_automatic() {
        assert_eq!(run(PRODUCT, &options, &[floats(&[3, 1024], |_| 1.0)]), [1024.0; 15]);
    }
}

#[test]
fn a_script_that_cuts_a_narrow_sum_does_not_round_its_parts() {
    let cuts = [
        "%t, %l:2 = transform.structured.tile_using_for %op tile_sizes [1, 0, 1] : (!op) -> (!op, !op, !op)
         transform.structured.vectorize %t : !op",
        "%t = transform.tw.tile %op sizes [0, 0, 1] : (!op) -> !op",
        "%r:4 = transform.structured.tile_reduction_using_for %op by tile_sizes = [0, 0, 2] : (!op) -> (!op, !op, !op, !op)",
        "transform.structured.vectorize %op : !op",
    ];
    for cut in cuts {
        let steps = format!(
            r#"%op = transform.structured.match ops{{["linalg.matmul"]}} in %root : (!op) -> !op {cut}"#
        );
        for engine in [Engine::Interp, Engine::Jit] {
            let options = Options { engine, ..Options::default() };
            let found =
                run(&with_script(PRODUCT, &steps), &options, &[floats(&[3, 1024], |_| 1.0)]);
            assert_eq!(found, [1024.0; 15], "{cut}");
        }
    }
}

#[test]
fn a_narrow_sum_on_buffers_with_a_condition_is_kept_in_f32() {
    let program = r#"
        func.func @main(%x: memref<4096xf32>, %out: memref<f32>) {
          %zero = arith.constant 0.0 : f16
          %sum = memref.alloc() : memref<f16>
          memref.store %zero, %sum[] : memref<f16>
          linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> ()>], iterator_types = ["reduction"]}
              ins(%x : memref<4096xf32>) outs(%sum : memref<f16>) {
          ^bb0(%a: f32, %s: f16):
            %h = arith.truncf %a : f32 to f16
            %counts = arith.cmpf ogt, %h, %zero : f16
            %more = arith.addf %s, %h : f16
            %next = arith.select %counts, %more, %s : f16
            linalg.yield %next : f16
          }
          %total = memref.load %sum[] : memref<f16>
          %wide = arith.extf %total : f16 to f32
          memref.store %wide, %out[] : memref<f32>
          return
        }"#;
    let arguments =
        [floats(&[4096], |at| if at < 3000 { 1.0 } else { -1.0 }), floats(&[], |_| 0.0)];
    for options in unscheduled_and_automatic() {
        assert_eq!(run(program, &options, &arguments), [3000.0]);
    }
}

#[test]
fn a_narrow_softmax_takes_rows_whose_sum_is_past_its_range() {
    let program = "
        !t = tensor<131072xf32>
        !h = tensor<131072xf16>
        func.func @main(%x: !t) -> !t {
          %h = arith.truncf %x : !t to !h
          %s = linalg.softmax dimension(0) ins(%h : !h) outs(%h : !h) -> !h
          %r = arith.extf %s : !h to !t
          return %r : !t
        }";
    for options in unscheduled_and_automatic() {
        assert_eq!(run(program, &options, &[floats(&[131072], |_| 0.0)]).iter().sum::<f64>(), 1.0);
    }
}

/// Added one after another, 100,000 tenths are off by 1e-4 of their sum.
#[test]
fn long_sums_stay_exact() {
    let cases = [
        ("100000x3", [100_000, 3], "", "0, 1"),
        ("100000x3", [100_000, 3], "3x", "0"),
        ("?x3", [100_000, 3], "3x", "0"),
        ("2x?", [2, 1_000_000], "2x", "1"),
    ];
    for (sizes, shape, kept, dims) in cases {
        let program = format!(
            "!x = tensor<{sizes}xf32>
             !y = tensor<{kept}f32>
             func.func @main(%x: !x) -> !y {{
               %z = arith.constant dense<0.0> : !y
               %r = linalg.reduce {{ arith.addf }} ins(%x : !x) outs(%z : !y) dimensions = [{dims}]
               return %r : !y
             }}"
        );
        for options in unscheduled_and_automatic() {
            let found = run(&program, &options, &[floats(&shape, |_| 0.1)]);
            let exact = f64::from(0.1_f32) * (shape[0] * shape[1] / found.len()) as f64;
            assert!(
                found.iter().all(|sum| (sum / exact - 1.0).abs() < 1e-5),
                "{sizes} {dims}: {found:?}"
            );
        }
    }
}
