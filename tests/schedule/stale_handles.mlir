// Consuming a handle ends every handle to its ops and into them. The error names the consumer.
// RUN: not tilewright opt --transform-interpreter --split-input-file %s 2>&1 | FileCheck %s

// CHECK: stale_handles.mlir:{{.*}} error: uses a handle invalidated by a previously executed transform op, `transform.structured.generalize`
// CHECK: note: handle to invalidated ops
// CHECK: note: invalidated by this transform op that consumes its operand #0
!op = !transform.any_op
func.func @alias(%a: tensor<5x7xf32>, %b: tensor<7x6xf32>, %c: tensor<5x6xf32>) -> tensor<5x6xf32> {
  %r = linalg.matmul ins(%a, %b : tensor<5x7xf32>, tensor<7x6xf32>) outs(%c : tensor<5x6xf32>) -> tensor<5x6xf32>
  return %r : tensor<5x6xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %again = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %generic = transform.structured.generalize %op : (!op) -> !op
    transform.annotate %again "late" : !op
    transform.yield
  }
}

// -----

// CHECK: invalidated by a previously executed transform op, `transform.loop.unroll`
!op = !transform.any_op
func.func @nested(%a: tensor<5x7xf32>, %b: tensor<7x6xf32>, %c: tensor<5x6xf32>) -> tensor<5x6xf32> {
  %r = linalg.matmul ins(%a, %b : tensor<5x7xf32>, tensor<7x6xf32>) outs(%c : tensor<5x6xf32>) -> tensor<5x6xf32>
  return %r : tensor<5x6xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %tile, %loop = transform.structured.tile_using_for %op tile_sizes [2] : (!op) -> (!op, !op)
    %value = transform.get_result %tile[0] : (!op) -> !transform.any_value
    transform.loop.unroll %loop {factor = 2} : !op
    transform.debug.emit_remark_at %value, "late" : !transform.any_value
    transform.yield
  }
}

// -----

// CHECK: points to a payload entity more than once
!op = !transform.any_op
func.func @twice(%a: tensor<5x7xf32>, %b: tensor<7x6xf32>, %c: tensor<5x6xf32>) -> tensor<5x6xf32> {
  %r = linalg.matmul ins(%a, %b : tensor<5x7xf32>, tensor<7x6xf32>) outs(%c : tensor<5x6xf32>) -> tensor<5x6xf32>
  return %r : tensor<5x6xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %both = transform.merge_handles %op, %op : !op
    %generic = transform.structured.generalize %both : (!op) -> !op
    transform.yield
  }
}

// -----

// CHECK: expected `linalg.fill`, got `linalg.matmul`
!op = !transform.any_op
func.func @typed(%a: tensor<5x7xf32>, %b: tensor<7x6xf32>, %c: tensor<5x6xf32>) -> tensor<5x6xf32> {
  %r = linalg.matmul ins(%a, %b : tensor<5x7xf32>, tensor<7x6xf32>) outs(%c : tensor<5x6xf32>) -> tensor<5x6xf32>
  return %r : tensor<5x6xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !transform.op<"linalg.fill">
    transform.yield
  }
}

// -----

// CHECK: cannot apply transform to itself
!op = !transform.any_op
func.func @itself(%a: tensor<5x7xf32>, %b: tensor<7x6xf32>, %c: tensor<5x6xf32>) -> tensor<5x6xf32> {
  %r = linalg.matmul ins(%a, %b : tensor<5x7xf32>, tensor<7x6xf32>) outs(%c : tensor<5x6xf32>) -> tensor<5x6xf32>
  return %r : tensor<5x6xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    transform.apply_cse to %root : !op
    transform.yield
  }
}

// -----

// CHECK: `transform.apply_conversion_patterns` is not supported
!op = !transform.any_op
func.func @unsupported(%a: tensor<5x7xf32>, %b: tensor<7x6xf32>, %c: tensor<5x6xf32>) -> tensor<5x6xf32> {
  %r = linalg.matmul ins(%a, %b : tensor<5x7xf32>, tensor<7x6xf32>) outs(%c : tensor<5x6xf32>) -> tensor<5x6xf32>
  return %r : tensor<5x6xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %function = transform.structured.match ops{["func.func"]} in %root : (!op) -> !op
    transform.sequence %function : !op failures(suppress) {
    ^bb0(%scope: !op):
      transform.apply_conversion_patterns to %scope {
      } : !op
    }
    transform.yield
  }
}
