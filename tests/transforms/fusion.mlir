// Producers move into loops through slices, and initializers through what the loop carries.
// RUN: tilewright opt --transform-interpreter --split-input-file %s | FileCheck %s

// CHECK-LABEL: @through_iter_args
// CHECK: scf.for {{.*}} iter_args(%{{.*}} = %arg2)
// CHECK: scf.for
// CHECK: linalg.fill
// CHECK: linalg.matmul
// EXEC: @through_iter_args
!op = !transform.any_op
func.func @through_iter_args(%a: tensor<?x?xf32>, %b: tensor<?x6xf32>, %c: tensor<?x6xf32>) -> tensor<?x6xf32> {
  %one = arith.constant 1.0 : f32
  %f = linalg.fill ins(%one : f32) outs(%c : tensor<?x6xf32>) -> tensor<?x6xf32>
  %r = linalg.matmul ins(%a, %b : tensor<?x?xf32>, tensor<?x6xf32>) outs(%f : tensor<?x6xf32>) -> tensor<?x6xf32>
  return %r : tensor<?x6xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %fill = transform.structured.match ops{["linalg.fill"]} in %root : (!op) -> !op
    %tile, %loops:2 = transform.structured.tile_using_for %op tile_sizes [4, 4] : (!op) -> (!op, !op, !op)
    %fused, %loop = transform.structured.fuse_into_containing_op %fill into %loops#0 : (!op, !op) -> (!op, !op)
    transform.yield
  }
}

// -----

// The loop takes over computing the producer's result for its later user.
// CHECK-LABEL: @also_used_later
// CHECK: %[[BOTH:.*]]:2 = scf.forall
// CHECK: return %[[BOTH]]#0, %[[BOTH]]#1
// EXEC: @also_used_later
!op = !transform.any_op
func.func @also_used_later(%x: tensor<7xf32>, %y: tensor<7xf32>) -> (tensor<7xf32>, tensor<7xf32>) {
  %p = linalg.add ins(%x, %y : tensor<7xf32>, tensor<7xf32>) outs(%x : tensor<7xf32>) -> tensor<7xf32>
  %r = linalg.exp ins(%p : tensor<7xf32>) outs(%y : tensor<7xf32>) -> tensor<7xf32>
  return %r, %p : tensor<7xf32>, tensor<7xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %add = transform.structured.match ops{["linalg.add"]} in %root : (!op) -> !op
    %producer = transform.structured.generalize %add : (!op) -> !op
    %op = transform.structured.match ops{["linalg.exp"]} in %root : (!op) -> !op
    %tile, %loop = transform.structured.tile_using_forall %op num_threads [3] : (!op) -> (!op, !op)
    %fused, %new = transform.structured.fuse_into_containing_op %producer into %loop : (!op, !op) -> (!op, !op)
    transform.yield
  }
}

// -----

// Here the loop computes only a part of it, so the later user keeps the original.
// CHECK-LABEL: @partly_covered
// CHECK: %[[WHOLE:.*]] = linalg.generic
// CHECK: return %{{.*}}, %[[WHOLE]]
// EXEC: @partly_covered
!op = !transform.any_op
func.func @partly_covered(%x: tensor<8xf32>, %y: tensor<4xf32>) -> (tensor<4xf32>, tensor<8xf32>) {
  %p = linalg.exp ins(%x : tensor<8xf32>) outs(%x : tensor<8xf32>) -> tensor<8xf32>
  %r = scf.forall (%i) in (4) shared_outs(%out = %y) -> tensor<4xf32> {
    %part = tensor.extract_slice %p[%i] [1] [1] : tensor<8xf32> to tensor<f32>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %part into %out[%i] [1] [1] : tensor<f32> into tensor<4xf32>
    }
  }
  return %r, %p : tensor<4xf32>, tensor<8xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %exp = transform.structured.match ops{["linalg.exp"]} in %root : (!op) -> !op
    %producer = transform.structured.generalize %exp : (!op) -> !op
    %loop = transform.structured.match ops{["scf.forall"]} in %root : (!op) -> !op
    %fused, %new = transform.structured.fuse_into_containing_op %producer into %loop : (!op, !op) -> (!op, !op)
    transform.yield
  }
}
