// A long sum may be reordered in any type, although its rounding errors exceed one term.
// RUN: tilewright check %s --entry single | FileCheck %s
// RUN: tilewright check %s --entry half | FileCheck %s
// CHECK: ok:
!op = !transform.any_op
func.func @single(%x: tensor<100000xf32>, %init: tensor<f32>) -> tensor<f32> {
  %r = linalg.reduce { arith.addf } ins(%x : tensor<100000xf32>) outs(%init : tensor<f32>) dimensions = [0]
  return %r : tensor<f32>
}
func.func @half(%x: tensor<4000xf16>, %init: tensor<f16>) -> tensor<f16> {
  %r = linalg.reduce { arith.addf } ins(%x : tensor<4000xf16>) outs(%init : tensor<f16>) dimensions = [0]
  return %r : tensor<f16>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %sums = transform.structured.match ops{["linalg.reduce"]} in %root : (!op) -> !op
    %fill, %part, %merge, %loop = transform.structured.tile_reduction_using_for %sums by tile_sizes = [50] : (!op) -> (!op, !op, !op, !op)
    transform.yield
  }
}
