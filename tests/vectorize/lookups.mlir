// A `tensor.extract` becomes a contiguous read only where the index grows by exactly one a lane.
// RUN: tilewright opt --transform-interpreter --split-input-file %s | FileCheck %s

// EXEC: @neighbours
// CHECK-LABEL: func.func @neighbours
// CHECK-NOT: vector.gather
// CHECK: vector.transfer_read {{.*}} vector<1x8xf32>
func.func @neighbours(%t: tensor<9xf32>, %out: tensor<1x6xf32>) -> tensor<1x6xf32> {
  %r = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>], iterator_types = ["parallel", "parallel"]}
      outs(%out : tensor<1x6xf32>) {
  ^bb0(%o: f32):
    %i = linalg.index 0 : index
    %j = linalg.index 1 : index
    %k = affine.apply affine_map<(i, j) -> (i + j + 3)>(%i, %j)
    %v = tensor.extract %t[%k] : tensor<9xf32>
    linalg.yield %v : f32
  } -> tensor<1x6xf32>
  return %r : tensor<1x6xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.generic"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.structured.vectorize %op vector_sizes [1, 8] : !transform.any_op
    transform.yield
  }
}

// -----

// EXEC: @every_other
// CHECK-LABEL: func.func @every_other
// CHECK: vector.gather
func.func @every_other(%t: tensor<16xf32>, %out: tensor<7xf32>) -> tensor<7xf32> {
  %r = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      outs(%out : tensor<7xf32>) {
  ^bb0(%o: f32):
    %i = linalg.index 0 : index
    %k = arith.addi %i, %i : index
    %v = tensor.extract %t[%k] : tensor<16xf32>
    linalg.yield %v : f32
  } -> tensor<7xf32>
  return %r : tensor<7xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.generic"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.structured.vectorize %op vector_sizes [8] : !transform.any_op
    transform.yield
  }
}

// -----

// EXEC: @wrapped
// CHECK-LABEL: func.func @wrapped
// CHECK: vector.gather
func.func @wrapped(%t: tensor<3x4xf32>, %out: tensor<3x5xf32>) -> tensor<3x5xf32> {
  %r = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>], iterator_types = ["parallel", "parallel"]}
      outs(%out : tensor<3x5xf32>) {
  ^bb0(%o: f32):
    %i = linalg.index 0 : index
    %j = linalg.index 1 : index
    %k = affine.apply affine_map<(i, j) -> ((j - i) mod 4)>(%i, %j)
    %v = tensor.extract %t[%i, %k] : tensor<3x4xf32>
    linalg.yield %v : f32
  } -> tensor<3x5xf32>
  return %r : tensor<3x5xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %f = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    %g = transform.structured.vectorize_children_and_apply_patterns %f {vectorize_nd_extract} : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}
