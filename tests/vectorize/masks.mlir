// Lanes beyond the data are masked: they are not stored, do not count in a reduction and cannot trap.
// RUN: tilewright opt --transform-interpreter --split-input-file %s | FileCheck %s

// EXEC: @ragged_tiles
// CHECK-LABEL: func.func @ragged_tiles
// CHECK: vector.create_mask
// CHECK: vector.mask {{.*}}vector.multi_reduction <add>
func.func @ragged_tiles(%a: tensor<5x7xf32>, %b: tensor<7x3xf32>, %c: tensor<5x3xf32>) -> tensor<5x3xf32> {
  %r = linalg.matmul ins(%a, %b : tensor<5x7xf32>, tensor<7x3xf32>) outs(%c : tensor<5x3xf32>) -> tensor<5x3xf32>
  return %r : tensor<5x3xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %whole = transform.structured.match ops{["linalg.matmul"]} in %root : (!transform.any_op) -> !transform.any_op
    %op, %loops:3 = transform.structured.tile_using_for %whole tile_sizes [4, 2, 4] : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op, !transform.any_op)
    transform.structured.vectorize %op vector_sizes [4, 2, 4] : !transform.any_op
    transform.yield
  }
}

// -----

// EXEC: @division
// CHECK-LABEL: func.func @division
// CHECK: vector<[8]xi1>
// CHECK: arith.select
// CHECK: arith.divsi
func.func @division(%a: tensor<?xi32>, %b: tensor<?xi32>, %c: tensor<?xi32>) -> tensor<?xi32> {
  %r = linalg.div ins(%a, %b : tensor<?xi32>, tensor<?xi32>) outs(%c : tensor<?xi32>) -> tensor<?xi32>
  return %r : tensor<?xi32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.div"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.structured.vectorize %op vector_sizes [[8]] : !transform.any_op
    transform.yield
  }
}

// -----

// EXEC: @column_maximum
// CHECK-LABEL: func.func @column_maximum
// CHECK: vector.multi_reduction <maximumf>{{.*}} [0] :
func.func @column_maximum(%x: tensor<3x5xf32>, %out: tensor<3xf32>) -> tensor<3xf32> {
  %r = linalg.generic {indexing_maps = [affine_map<(i, j) -> (j, i)>, affine_map<(i, j) -> (j)>], iterator_types = ["reduction", "parallel"]}
      ins(%x : tensor<3x5xf32>) outs(%out : tensor<3xf32>) {
  ^bb0(%v: f32, %m: f32):
    %n = arith.maximumf %v, %m : f32
    linalg.yield %n : f32
  } -> tensor<3xf32>
  return %r : tensor<3xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.generic"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.structured.vectorize %op vector_sizes [8, 4] : !transform.any_op
    transform.yield
  }
}

// -----

// EXEC: @unsigned_contraction
// CHECK-LABEL: func.func @unsigned_contraction
// CHECK: arith.extui
// CHECK: vector.mask {{.*}}vector.contract
func.func @unsigned_contraction(%a: tensor<5x7xi8>, %b: tensor<7x3xi8>, %c: tensor<5x3xi32>) -> tensor<5x3xi32> {
  %r = linalg.matmul {cast = #linalg.type_fn<cast_unsigned>} ins(%a, %b : tensor<5x7xi8>, tensor<7x3xi8>) outs(%c : tensor<5x3xi32>) -> tensor<5x3xi32>
  return %r : tensor<5x3xi32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.matmul"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.structured.vectorize %op vector_sizes [8, 4, 8] {create_named_contraction} : !transform.any_op
    transform.yield
  }
}
