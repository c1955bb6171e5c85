//! All users of a product see the same bits.

use crate::{floats, noise, run, unscheduled_and_automatic, with_script};
use tilewright_driver::{Emit, Options, Text, build};

/// The largest of `x * x - max(x * x)` in each row is zero only if both see one rounding.
const CENTRED: &str = "
    !t = tensor<5x40xf32>
    func.func @main(%x: !t) -> !t {
      %zero = arith.constant 0.0 : f32
      %e = tensor.empty() : !t
      %row = tensor.empty() : tensor<5xf32>
      %start = linalg.fill ins(%zero : f32) outs(%row : tensor<5xf32>) -> tensor<5xf32>
      %p = linalg.mul ins(%x, %x : !t, !t) outs(%e : !t) -> !t
      %m = linalg.reduce { arith.maximumf } ins(%p : !t) outs(%start : tensor<5xf32>) dimensions = [1]
      %b = linalg.broadcast ins(%m : tensor<5xf32>) outs(%e : !t) dimensions = [1]
      %r = linalg.sub ins(%p, %b : !t, !t) outs(%e : !t) -> !t
      return %r : !t
    }";

fn assert_centred(program: &str, options: &Options) {
    let found = run(program, options, &[floats(&[5, 40], |at| 1e10 * noise(at))]);
    for row in found.chunks(40) {
        assert_eq!(row.iter().copied().fold(f64::MIN, f64::max), 0.0);
    }
}

#[test]
fn a_shared_product_is_rounded_for_all() {
    unscheduled_and_automatic().iter().for_each(|options| assert_centred(CENTRED, options));
}

#[test]
fn a_product_that_a_script_copies_is_rounded_for_all() {
    let steps = r#"
        %sub = transform.structured.match ops{["linalg.sub"]} in %root : (!op) -> !op
        %tile, %loops:2 = transform.structured.fuse %sub tile_sizes [1, 8] : (!op) -> (!op, !op, !op)
        %f = transform.structured.match ops{["func.func"]} in %root : (!op) -> !op
        %g = transform.structured.vectorize_children_and_apply_patterns %f : (!op) -> !op"#;
    assert_centred(&with_script(CENTRED, steps), &Options::default());
}

#[test]
fn a_private_product_is_fused() {
    let fuses = |result: &str| {
        let text = format!(
            "func.func @main(%a: f32, %b: f32) -> (f32, f32) {{
               %p = arith.mulf %a, %b : f32
               %s = arith.subf %b, %p : f32
               return %s, {result} : f32, f32
             }}"
        );
        let text = Text::Given { name: "test.mlir".into(), text };
        let code = build(text, &Options::default(), Emit::Llvm, &mut |_| ()).unwrap();
        String::from_utf8(code).unwrap().contains("llvm.fmuladd")
    };
    assert!(fuses("%a"));
    assert!(!fuses("%p"));
}
