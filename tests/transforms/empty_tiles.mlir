// A slice of nothing may start at the end of its tensor.
// RUN: tilewright opt --transform-interpreter --split-input-file %s | FileCheck %s

// CHECK-LABEL: @no_columns
// CHECK: scf.forall
// EXEC: @no_columns
!op = !transform.any_op
func.func @no_columns(%a: tensor<5x7xf32>, %b: tensor<7x0xf32>, %c: tensor<5x0xf32>) -> tensor<5x0xf32> {
  %r = linalg.matmul ins(%a, %b : tensor<5x7xf32>, tensor<7x0xf32>) outs(%c : tensor<5x0xf32>) -> tensor<5x0xf32>
  return %r : tensor<5x0xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %tile, %loop = transform.structured.tile_using_forall %op tile_sizes [2] : (!op) -> (!op, !op)
    transform.yield
  }
}
