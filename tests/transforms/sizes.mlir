// Sizes may be parameters, ops of the payload, one packed list, or scalable.
// RUN: tilewright opt --transform-interpreter --split-input-file %s | FileCheck %s

// CHECK-LABEL: @from_the_payload
// CHECK: cf.assert {{.*}} is not positive
// CHECK: scf.for {{.*}} step %dim
// CHECK: scf.for {{.*}} step %c4
// EXEC: @from_the_payload
!op = !transform.any_op
func.func @from_the_payload(%n: tensor<?xf32>, %a: tensor<20x6xf32>) -> tensor<20x6xf32> {
  %c0 = arith.constant 0 : index
  %size = tensor.dim %n, %c0 : tensor<?xf32>
  %r = linalg.exp ins(%a : tensor<20x6xf32>) outs(%a : tensor<20x6xf32>) -> tensor<20x6xf32>
  return %r : tensor<20x6xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.exp"]} in %root : (!op) -> !op
    %size = transform.structured.match ops{["tensor.dim"]} in %root : (!op) -> !op
    %four = transform.param.constant 4 : i64 -> !transform.param<i64>
    %tile, %loops:2 = transform.structured.tile_using_for %op tile_sizes [%size, %four] : (!op, !op, !transform.param<i64>) -> (!op, !op, !op)
    transform.yield
  }
}

// -----

// CHECK-LABEL: @packed
// CHECK: scf.forall ({{.*}}) in (3, 2)
// CHECK: mapping = [#gpu.block<y>, #gpu.block<x>]
// EXEC: @packed
!op = !transform.any_op
func.func @packed(%a: tensor<5x7xf32>, %b: tensor<7x6xf32>, %c: tensor<5x6xf32>) -> tensor<5x6xf32> {
  %r = linalg.matmul ins(%a, %b : tensor<5x7xf32>, tensor<7x6xf32>) outs(%c : tensor<5x6xf32>) -> tensor<5x6xf32>
  return %r : tensor<5x6xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %two = transform.param.constant 2 : i64 -> !transform.param<i64>
    %four = transform.param.constant 4 : i64 -> !transform.param<i64>
    %both = transform.merge_handles %two, %four : !transform.param<i64>
    %tile, %loop = transform.structured.tile_using_forall %op tile_sizes *(%both) (mapping = [#gpu.block<y>, #gpu.block<x>])
        : (!op, !transform.param<i64>) -> (!op, !op)
    transform.yield
  }
}

// -----

// CHECK-LABEL: @scalable
// CHECK: vector.vscale
// EXEC: @scalable
!op = !transform.any_op
func.func @scalable(%a: tensor<5x7xf32>, %b: tensor<7x6xf32>, %c: tensor<5x6xf32>) -> tensor<5x6xf32> {
  %r = linalg.matmul ins(%a, %b : tensor<5x7xf32>, tensor<7x6xf32>) outs(%c : tensor<5x6xf32>) -> tensor<5x6xf32>
  return %r : tensor<5x6xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %tile, %loop = transform.structured.tile_using_for %op tile_sizes [0, [4]] : (!op) -> (!op, !op)
    transform.yield
  }
}
