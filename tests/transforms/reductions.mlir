// Partial results start from the combiner's neutral element, and `linalg.index` keeps its meaning.
// RUN: tilewright opt --transform-interpreter --split-input-file %s | FileCheck %s

// CHECK-LABEL: @by_scaling
// CHECK: bufferization.alloc_tensor() : tensor<4x3xi32>
// CHECK: arith.constant -2147483648
// EXEC: @by_scaling
!op = !transform.any_op
func.func @by_scaling(%x: tensor<3x8xi32>, %y: tensor<3xi32>) -> tensor<3xi32> {
  %r = linalg.generic {indexing_maps = [affine_map<(i, k) -> (i, k)>, affine_map<(i, k) -> (i)>], iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<3x8xi32>) outs(%y : tensor<3xi32>) {
  ^bb0(%in: i32, %out: i32):
    %k = linalg.index 1 : index
    %n = arith.index_cast %k : index to i32
    %term = arith.subi %in, %n : i32
    %new = arith.maxsi %out, %term : i32
    linalg.yield %new : i32
  } -> tensor<3xi32>
  return %r : tensor<3xi32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.generic"]} in %root : (!op) -> !op
    %parts:4 = transform.structured.split_reduction %op {split_factor = 2, use_scaling_algorithm, use_alloc} : (!op) -> (!op, !op, !op, !op)
    transform.yield
  }
}

// -----

// CHECK-LABEL: @two_outputs
// CHECK-COUNT-2: linalg.fill
// CHECK: scf.forall
// CHECK-COUNT-2: linalg.reduce
// EXEC: @two_outputs
!op = !transform.any_op
func.func @two_outputs(%x: tensor<?xf32>, %a: tensor<f32>, %b: tensor<f32>) -> (tensor<f32>, tensor<f32>) {
  %r:2 = linalg.reduce ins(%x, %x : tensor<?xf32>, tensor<?xf32>) outs(%a, %b : tensor<f32>, tensor<f32>) dimensions = [0]
  (%p: f32, %q: f32, %sum: f32, %least: f32) {
    %s = arith.addf %p, %sum : f32
    %l = arith.minnumf %q, %least : f32
    linalg.yield %s, %l : f32, f32
  }
  return %r#0, %r#1 : tensor<f32>, tensor<f32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.reduce"]} in %root : (!op) -> !op
    %parts:6 = transform.structured.tile_reduction_using_forall %op by num_threads = [8] : (!op) -> (!op, !op, !op, !op, !op, !op)
    transform.yield
  }
}

// -----

// Each thread's fill covers its own column of the partial results.
// CHECK-LABEL: @fused_fill
// CHECK: scf.forall
// CHECK: linalg.fill
// EXEC: @fused_fill
!op = !transform.any_op
func.func @fused_fill(%a: tensor<5x?xf32>, %b: tensor<?x6xf32>, %c: tensor<5x6xf32>) -> tensor<5x6xf32> {
  %r = linalg.matmul ins(%a, %b : tensor<5x?xf32>, tensor<?x6xf32>) outs(%c : tensor<5x6xf32>) -> tensor<5x6xf32>
  return %r : tensor<5x6xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %fill, %tile, %sum, %loop = transform.structured.tile_reduction_using_forall %op by tile_sizes = [0, 0, 4] : (!op) -> (!op, !op, !op, !op)
    %fused, %new = transform.structured.fuse_into_containing_op %fill into %loop : (!op, !op) -> (!op, !op)
    transform.yield
  }
}
