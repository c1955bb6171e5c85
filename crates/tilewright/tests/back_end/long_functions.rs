//! Long functions are cut into kernels, and their lists of calls into parts. Values cross both.

use crate::{program, run};
use std::fmt::Write;
use tilewright_driver::{Emit, Engine, Options, Schedule, build};
use tilewright_runtime::{Array, Element};

const LAYERS: usize = 200;

/// Each layer multiplies by a matrix, and every seventh adds a result and a scalar from long ago.
fn layers(rows: &str) -> String {
    let size = if rows == "?" { "%n" } else { "" };
    let mut text = format!(
        "!t = tensor<{rows}x5xi32>
         func.func @main(%v0: !t, %w: tensor<5x5xi32>, %s0: i32) -> (!t, i32) {{
           %c0 = arith.constant 0 : index
           %n = tensor.dim %v0, %c0 : !t
           %e = tensor.empty({size}) : !t\n"
    );
    for layer in 1..=LAYERS {
        let (last, old) = (layer - 1, if layer % 7 == 0 { layer / 3 } else { layer - 1 });
        let _ = writeln!(
            text,
            "%s{layer} = arith.addi %s{last}, %s{old} : i32
             %f{layer} = linalg.fill ins(%s{layer} : i32) outs(%e : !t) -> !t
             %m{layer} = linalg.matmul ins(%v{last}, %w : !t, tensor<5x5xi32>) outs(%f{layer} : !t) -> !t
             %v{layer} = linalg.add ins(%m{layer}, %v{old} : !t, !t) outs(%e : !t) -> !t"
        );
    }
    text + &format!("return %v{LAYERS}, %s{LAYERS} : !t, i32 }}")
}

#[test]
fn equal_layers_share_their_code_and_keep_their_results() {
    let random = |shape: &[usize]| Array::random(Element::Int(32), shape, 7).unwrap();
    let arguments = [random(&[3, 5]), random(&[5, 5]), random(&[])];
    let reference =
        Options { engine: Engine::Interp, schedule: Schedule::None, ..Options::default() };
    for text in [layers("3"), layers("?")] {
        let expected = run(&text, &reference, &arguments).unwrap();
        let found = run(&text, &Options::default(), &arguments).unwrap();
        assert_eq!(found[0].bytes(), expected[0].bytes());
        assert_eq!(found[1].bytes(), expected[1].bytes());

        let code = build(program(&text), &Options::default(), Emit::Llvm, &mut |_| ()).unwrap();
        let code = String::from_utf8(code).unwrap();
        assert!(code.matches("define zeroext i1 @tw_function").count() < 10);
        assert!(code.contains("@tw_part"));
    }
}

#[test]
fn a_product_from_outside_a_parallel_loop_is_added_within_it() {
    let text = "func.func @main(%m: memref<64xf32>, %a: f32, %b: f32) {
          %product = arith.mulf %a, %b : f32
          scf.forall (%i) in (64) {
            %x = memref.load %m[%i] : memref<64xf32>
            %y = arith.addf %x, %product : f32
            memref.store %y, %m[%i] : memref<64xf32>
          }
          return
        }";
    let kernel = tilewright::Compiler::new().threads(2).compile(text).unwrap();
    let scalar = |value: f32| tilewright::Array::new(&[], &[value]).unwrap();
    let mut arguments =
        [tilewright::Array::new(&[64], &[1f32; 64]).unwrap(), scalar(2.0), scalar(3.0)];
    kernel.call(&mut arguments).unwrap();
    assert_eq!(arguments[0].values::<f32>().unwrap(), [7.0; 64]);
}

#[test]
fn weights_that_cannot_be_computed_ahead_earn_a_warning() {
    let divisors: Vec<_> = (0..4096).map(|number| number.to_string()).collect();
    let text = format!(
        "!t = tensor<4096xi32>
         func.func @main(%x: !t) -> !t {{
           %w = arith.constant dense<[{}]> : !t
           %e = tensor.empty() : !t
           %q = linalg.map {{ arith.divsi }} ins(%w, %w : !t, !t) outs(%e : !t)
           %y = linalg.add ins(%x, %q : !t, !t) outs(%e : !t) -> !t
           return %y : !t
         }}",
        divisors.join(", ")
    );
    let mut warnings = String::new();
    build(program(&text), &Options::default(), Emit::Llvm, &mut |line| warnings += line).unwrap();
    assert!(
        warnings.contains("cannot be computed ahead") && warnings.contains("zero"),
        "{warnings}"
    );
}

/// Each layer sums the start of a table. The last one has a length of its own.
fn sums_of_slices() -> String {
    let mut text = "!t = tensor<8xi32>
        func.func @main(%table: tensor<20x8xi32>, %v0: !t, %n: index, %m: index) -> !t {\n"
        .to_owned();
    for layer in 1..=20 {
        let (last, length) = (layer - 1, if layer == 20 { "%m" } else { "%n" });
        let _ = writeln!(
            text,
            "%s{layer} = tensor.extract_slice %table[0, 0] [{length}, 8] [1, 1] : tensor<20x8xi32> to tensor<?x8xi32> \
             %v{layer} = linalg.reduce {{ arith.addi }} ins(%s{layer} : tensor<?x8xi32>) outs(%v{last} : !t) dimensions = [0]"
        );
    }
    text + "return %v20 : !t }"
}

#[test]
fn layers_that_may_fail_share_their_code_and_are_still_told_apart() {
    let text = sums_of_slices();
    let code = build(program(&text), &Options::default(), Emit::Lowered, &mut |_| ()).unwrap();
    assert!(String::from_utf8(code).unwrap().matches("func.func private").count() <= 4);

    let random = |shape: &[usize]| Array::random(Element::Int(32), shape, 7).unwrap();
    let length = |length: u64| Array::from_fn(Element::Index, &[], |_| length).unwrap();
    for (lengths, line) in [([21, 5], ":3:"), ([5, 21], ":22:")] {
        let arguments = [random(&[20, 8]), random(&[8]), length(lengths[0]), length(lengths[1])];
        let failure = run(&text, &Options::default(), &arguments).err().unwrap().to_string();
        assert!(failure.contains(line), "{failure}");
    }
}

#[test]
fn weights_are_computed_ahead_even_if_what_is_spread_from_them_is_too_large() {
    let numbers: Vec<_> = (0..4096).map(|number| format!("{number}.0")).collect();
    let text = format!(
        "!t = tensor<4096xf32>
         !spread = tensor<99x4096xf32>
         func.func @main(%x: !spread) -> (!spread, !spread) {{
           %w = arith.constant dense<[{}]> : !t
           %e = tensor.empty() : !t
           %roots = linalg.sqrt ins(%w : !t) outs(%e : !t) -> !t
           %blank = tensor.empty() : !spread
           %rows = linalg.broadcast ins(%roots : !t) outs(%blank : !spread) dimensions = [0]
           return %rows, %x : !spread, !spread
         }}",
        numbers.join(", ")
    );
    let code = build(program(&text), &Options::default(), Emit::Lowered, &mut |_| ()).unwrap();
    assert!(!String::from_utf8(code).unwrap().contains("sqrt"));
}
