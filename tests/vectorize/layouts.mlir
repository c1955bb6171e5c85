// Pads, packs and insertions are one read and one write.
// RUN: tilewright opt --transform-interpreter --split-input-file %s | FileCheck %s

// EXEC: @own_sizes
// CHECK-LABEL: func.func @own_sizes
// CHECK: vector.transfer_read {{.*}} vector<9x8xf32>
// CHECK-NOT: linalg.
func.func @own_sizes(%x: tensor<7x5xf32>, %value: f32, %tiles: tensor<2x3x3x4xf32>, %y: tensor<7x5xf32>) -> (tensor<2x3x3x4xf32>, tensor<7x5xf32>) {
  %packed = linalg.pack %x padding_value(%value : f32) outer_dims_perm = [1, 0] inner_dims_pos = [0, 1] inner_tiles = [3, 4] into %tiles : tensor<7x5xf32> -> tensor<2x3x3x4xf32>
  %plain = linalg.unpack %tiles outer_dims_perm = [1, 0] inner_dims_pos = [0, 1] inner_tiles = [3, 4] into %y : tensor<2x3x3x4xf32> -> tensor<7x5xf32>
  return %packed, %plain : tensor<2x3x3x4xf32>, tensor<7x5xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %f = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    %g = transform.structured.vectorize_children_and_apply_patterns %f : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}

// -----

// EXEC: @larger_sizes
// CHECK-LABEL: func.func @larger_sizes
// CHECK: vector.mask {{.*}} vector<12x8xf32>
func.func @larger_sizes(%x: tensor<7x5xf32>, %value: f32, %tiles: tensor<2x3x3x4xf32>, %y: tensor<7x5xf32>) -> (tensor<2x3x3x4xf32>, tensor<7x5xf32>) {
  %packed = linalg.pack %x padding_value(%value : f32) outer_dims_perm = [1, 0] inner_dims_pos = [0, 1] inner_tiles = [3, 4] into %tiles : tensor<7x5xf32> -> tensor<2x3x3x4xf32>
  %plain = linalg.unpack %tiles outer_dims_perm = [1, 0] inner_dims_pos = [0, 1] inner_tiles = [3, 4] into %y : tensor<2x3x3x4xf32> -> tensor<7x5xf32>
  return %packed, %plain : tensor<2x3x3x4xf32>, tensor<7x5xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.pack", "linalg.unpack"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.structured.vectorize %op vector_sizes [2, 4, 3, 4] : !transform.any_op
    transform.yield
  }
}

// -----

// EXEC: @at_the_end
// CHECK-LABEL: func.func @at_the_end
// CHECK: vector.mask {{.*}}vector.transfer_read
func.func @at_the_end(%x: tensor<3x5xf32>, %value: f32) -> tensor<4x7xf32> {
  %padded = tensor.pad %x low[0, 0] high[1, 2] {
  ^bb0(%i: index, %j: index):
    tensor.yield %value : f32
  } : tensor<3x5xf32> to tensor<4x7xf32>
  return %padded : tensor<4x7xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["tensor.pad"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.structured.vectorize %op vector_sizes [4, 8] : !transform.any_op
    transform.yield
  }
}

// -----

// EXEC: @at_both_ends
// CHECK-LABEL: func.func @at_both_ends
// CHECK-NOT: tensor.pad
// CHECK: vector.transfer_write
// CHECK: vector.transfer_write
func.func @at_both_ends(%x: tensor<3x5xf32>, %value: f32) -> tensor<4x7xf32> {
  %padded = tensor.pad %x low[1, 1] high[0, 1] {
  ^bb0(%i: index, %j: index):
    tensor.yield %value : f32
  } : tensor<3x5xf32> to tensor<4x7xf32>
  return %padded : tensor<4x7xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %f = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    %g = transform.structured.vectorize_children_and_apply_patterns %f {vectorize_padding} : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}
