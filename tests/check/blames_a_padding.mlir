// Only negative data shows that zero is not neutral for a maximum. The steps around it are innocent.
// RUN: not tilewright check %s --unchecked 2>&1 | FileCheck %s
// RUN: not tilewright check %s 2>&1 | FileCheck %s --check-prefix REFUSED
// CHECK: error: step 3 of 4, `transform.structured.pad`, changes a result
// CHECK: on all-negative data, result 1 at [0] is 0.0, but was -0.
// REFUSED: error: cannot pad
!op = !transform.any_op
func.func @main(%x: tensor<4x61xf32>, %init: tensor<4xf32>) -> tensor<4xf32> {
  %r = linalg.reduce { arith.maximumf } ins(%x : tensor<4x61xf32>) outs(%init : tensor<4xf32>) dimensions = [1]
  return %r : tensor<4xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %max = transform.structured.match ops{["linalg.reduce"]} in %root : (!op) -> !op
    %rows, %loop = transform.structured.tile_using_for %max tile_sizes [2] : (!op) -> (!op, !op)
    %padded, %pads, %back = transform.structured.pad %rows pad_to_multiple_of [8] {padding_values = [0.0 : f32, 0.0 : f32], padding_dimensions = [1]} : (!op) -> (!op, !op, !op)
    %row, %inner = transform.structured.tile_using_for %padded tile_sizes [1] : (!op) -> (!op, !op)
    transform.yield
  }
}
