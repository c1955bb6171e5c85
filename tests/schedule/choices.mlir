// A choice for a tuner runs once it has been made.
// RUN: not tilewright opt --transform-interpreter --split-input-file %s 2>&1 | FileCheck %s

// CHECK: error: the choice "rows" has not been made
// CHECK: error: the selected region must be one number below 1
// CHECK-LABEL: @made
// CHECK: scf.for {{.*}} step %c4
!op = !transform.any_op
func.func @made(%a: tensor<5x7xf32>, %b: tensor<7x6xf32>, %c: tensor<5x6xf32>) -> tensor<5x6xf32> {
  %r = linalg.matmul ins(%a, %b : tensor<5x7xf32>, tensor<7x6xf32>) outs(%c : tensor<5x6xf32>) -> tensor<5x6xf32>
  return %r : tensor<5x6xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %rows = transform.tune.knob<"rows"> = 4 from options = [2, 4] -> !transform.param<i64>
    transform.tune.alternatives<"loop"> selected_region = 1 {
      %generic = transform.structured.generalize %op : (!op) -> !op
    }, {
      %again = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
      %tile, %loop = transform.structured.tile_using_for %again tile_sizes [%rows] : (!op, !transform.param<i64>) -> (!op, !op)
    }
    transform.yield
  }
}

// -----

!op = !transform.any_op
func.func @open(%a: tensor<5x7xf32>, %b: tensor<7x6xf32>, %c: tensor<5x6xf32>) -> tensor<5x6xf32> {
  %r = linalg.matmul ins(%a, %b : tensor<5x7xf32>, tensor<7x6xf32>) outs(%c : tensor<5x6xf32>) -> tensor<5x6xf32>
  return %r : tensor<5x6xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %rows = transform.tune.knob<"rows"> options = [2, 4] -> !transform.param<i64>
    transform.yield
  }
}

// -----

!op = !transform.any_op
func.func @out_of_range(%a: tensor<5x7xf32>, %b: tensor<7x6xf32>, %c: tensor<5x6xf32>) -> tensor<5x6xf32> {
  %r = linalg.matmul ins(%a, %b : tensor<5x7xf32>, tensor<7x6xf32>) outs(%c : tensor<5x6xf32>) -> tensor<5x6xf32>
  return %r : tensor<5x6xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %which = transform.param.constant 3 : i64 -> !transform.param<i64>
    transform.tune.alternatives<"loop"> selected_region = %which : !transform.param<i64> {
      transform.yield
    }
    transform.yield
  }
}
