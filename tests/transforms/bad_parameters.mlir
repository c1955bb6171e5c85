// Parameters without a meaning are refused, with the numbers.
// RUN: not tilewright opt --transform-interpreter --unchecked --split-input-file %s 2>&1 | FileCheck %s

// CHECK: the size -2 is out of range
!op = !transform.any_op
func.func @negative(%a: tensor<5x7xf32>, %b: tensor<7x6xf32>, %c: tensor<5x6xf32>) -> tensor<5x6xf32> {
  %r = linalg.matmul ins(%a, %b : tensor<5x7xf32>, tensor<7x6xf32>) outs(%c : tensor<5x6xf32>) -> tensor<5x6xf32>
  return %r : tensor<5x6xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %size = transform.param.constant -2 : i64 -> !transform.param<i64>
    %tile, %loop = transform.structured.tile_using_for %op tile_sizes [%size] : (!op, !transform.param<i64>) -> (!op, !op)
    transform.yield
  }
}

// -----

// CHECK: [1, 1, 2] is not a permutation of 3 dimensions
!op = !transform.any_op
func.func @repeated(%a: tensor<5x7xf32>, %b: tensor<7x6xf32>, %c: tensor<5x6xf32>) -> tensor<5x6xf32> {
  %r = linalg.matmul ins(%a, %b : tensor<5x7xf32>, tensor<7x6xf32>) outs(%c : tensor<5x6xf32>) -> tensor<5x6xf32>
  return %r : tensor<5x6xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %tile, %loop = transform.structured.tile_using_for %op tile_sizes [2] interchange = [1, 1] : (!op) -> (!op, !op)
    transform.yield
  }
}

// -----

// CHECK: 1000000000 threads are more than the limit
!op = !transform.any_op
func.func @threads(%a: tensor<5x7xf32>, %b: tensor<7x6xf32>, %c: tensor<5x6xf32>) -> tensor<5x6xf32> {
  %r = linalg.matmul ins(%a, %b : tensor<5x7xf32>, tensor<7x6xf32>) outs(%c : tensor<5x6xf32>) -> tensor<5x6xf32>
  return %r : tensor<5x6xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %tile, %loop = transform.structured.tile_using_forall %op num_threads [1000000000] : (!op) -> (!op, !op)
    transform.yield
  }
}

// -----

// CHECK: the size 0 is out of range
!op = !transform.any_op
func.func @zero_multiple(%a: tensor<5x7xf32>, %b: tensor<7x6xf32>, %c: tensor<5x6xf32>) -> tensor<5x6xf32> {
  %r = linalg.matmul ins(%a, %b : tensor<5x7xf32>, tensor<7x6xf32>) outs(%c : tensor<5x6xf32>) -> tensor<5x6xf32>
  return %r : tensor<5x6xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %padded:3 = transform.structured.pad %op pad_to_multiple_of [0] {padding_dimensions = [0]} : (!op) -> (!op, !op, !op)
    transform.yield
  }
}

// -----

// CHECK: loop d0 has no constant upper bound
!op = !transform.any_op
func.func @unbounded(%a: tensor<?x7xf32>, %b: tensor<7x6xf32>, %c: tensor<?x6xf32>) -> tensor<?x6xf32> {
  %r = linalg.matmul ins(%a, %b : tensor<?x7xf32>, tensor<7x6xf32>) outs(%c : tensor<?x6xf32>) -> tensor<?x6xf32>
  return %r : tensor<?x6xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %padded:3 = transform.structured.pad %op {padding_dimensions = [0]} : (!op) -> (!op, !op, !op)
    transform.yield
  }
}

// -----

// CHECK: the split factor 2 is no divisor above 1 of the extent 7
!op = !transform.any_op
func.func @odd(%a: tensor<5x7xf32>, %b: tensor<7x6xf32>, %c: tensor<5x6xf32>) -> tensor<5x6xf32> {
  %r = linalg.matmul ins(%a, %b : tensor<5x7xf32>, tensor<7x6xf32>) outs(%c : tensor<5x6xf32>) -> tensor<5x6xf32>
  return %r : tensor<5x6xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %parts:4 = transform.structured.split_reduction %op {split_factor = 2} : (!op) -> (!op, !op, !op, !op)
    transform.yield
  }
}

// -----

// CHECK: 100000000 copies of its {{[0-9]+}} ops are more than the limit
!op = !transform.any_op
func.func @explosion(%a: tensor<?x7xf32>, %b: tensor<7x6xf32>, %c: tensor<?x6xf32>) -> tensor<?x6xf32> {
  %r = linalg.matmul ins(%a, %b : tensor<?x7xf32>, tensor<7x6xf32>) outs(%c : tensor<?x6xf32>) -> tensor<?x6xf32>
  return %r : tensor<?x6xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %tile, %loop = transform.structured.tile_using_for %op tile_sizes [1] : (!op) -> (!op, !op)
    transform.loop.unroll %loop {factor = 100000000} : !op
    transform.yield
  }
}

// -----

// CHECK: a size is not yet known where the op stands
!op = !transform.any_op
func.func @late_size(%x: tensor<?xf32>) -> index {
  %r = linalg.exp ins(%x : tensor<?xf32>) outs(%x : tensor<?xf32>) -> tensor<?xf32>
  %rank = tensor.rank %r : tensor<?xf32>
  return %rank : index
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.exp"]} in %root : (!op) -> !op
    %size = transform.structured.match ops{["tensor.rank"]} in %root : (!op) -> !op
    %tile, %loop = transform.structured.tile_using_for %op tile_sizes [%size] : (!op, !op) -> (!op, !op)
    transform.yield
  }
}
