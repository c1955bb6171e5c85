// One wrong term is found in a sum whose rounding errors are larger than it.
// RUN: not tilewright check %s --unchecked 2>&1 | FileCheck %s
// CHECK: `transform.structured.pad`, changes a result
// CHECK: on small whole numbers, result 1 at [] is
// CHECK: an error of 1, where 0 is allowed
!op = !transform.any_op
func.func @main(%x: tensor<3999xf16>, %init: tensor<f16>) -> tensor<f16> {
  %r = linalg.reduce { arith.addf } ins(%x : tensor<3999xf16>) outs(%init : tensor<f16>) dimensions = [0]
  return %r : tensor<f16>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %sum = transform.structured.match ops{["linalg.reduce"]} in %root : (!op) -> !op
    %padded, %pads, %back = transform.structured.pad %sum pad_to_multiple_of [4] {padding_values = [1.0 : f16, 0.0 : f16], padding_dimensions = [0]} : (!op) -> (!op, !op, !op)
    transform.yield
  }
}
