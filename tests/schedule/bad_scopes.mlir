// `alternatives` must be able to restore its scope.
// RUN: not tilewright opt --transform-interpreter --split-input-file %s 2>&1 | FileCheck %s

// CHECK: error: scope must not contain the transforms being applied
!op = !transform.any_op
func.func @top_level(%a: tensor<5x7xf32>, %b: tensor<7x6xf32>, %c: tensor<5x6xf32>) -> tensor<5x6xf32> {
  %r = linalg.matmul ins(%a, %b : tensor<5x7xf32>, tensor<7x6xf32>) outs(%c : tensor<5x6xf32>) -> tensor<5x6xf32>
  return %r : tensor<5x6xf32>
}

transform.alternatives {
^bb0(%root: !op):
  transform.yield
}

// -----

// CHECK: error: only isolated-from-above ops can be alternative scopes
!op = !transform.any_op
func.func @not_isolated(%a: tensor<5x7xf32>, %b: tensor<7x6xf32>, %c: tensor<5x6xf32>) -> tensor<5x6xf32> {
  %r = linalg.matmul ins(%a, %b : tensor<5x7xf32>, tensor<7x6xf32>) outs(%c : tensor<5x6xf32>) -> tensor<5x6xf32>
  return %r : tensor<5x6xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    transform.alternatives %op : !op {
    ^bb0(%scope: !op):
      transform.yield
    }
    transform.yield
  }
}

// -----

// CHECK: error: all alternatives failed
// CHECK: note: operation is not empty
!op = !transform.any_op
func.func @hopeless(%a: tensor<5x7xf32>, %b: tensor<7x6xf32>, %c: tensor<5x6xf32>) -> tensor<5x6xf32> {
  %r = linalg.matmul ins(%a, %b : tensor<5x7xf32>, tensor<7x6xf32>) outs(%c : tensor<5x6xf32>) -> tensor<5x6xf32>
  return %r : tensor<5x6xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %function = transform.structured.match ops{["func.func"]} in %root : (!op) -> !op
    transform.alternatives %function : !op {
    ^bb0(%scope: !op):
      transform.match.operation_empty %scope : !op
    }
    transform.yield
  }
}
