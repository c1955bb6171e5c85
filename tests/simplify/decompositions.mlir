// Single-tile packs and concatenations become pads, transposes and insertions.
// RUN: tilewright opt --transform-interpreter %s | FileCheck %s
// EXEC: @single_tile
// EXEC: @concat

// CHECK-LABEL: @single_tile
// CHECK: tensor.pad
// CHECK: linalg.transpose
// CHECK-NOT: linalg.pack
// CHECK-NOT: linalg.unpack
func.func @single_tile(%t: tensor<3x2x5xf32>, %x: f32, %out: tensor<3x2x5xf32>) -> (tensor<1x2x1x8x4xf32>, tensor<3x2x5xf32>) {
  %init = tensor.empty() : tensor<1x2x1x8x4xf32>
  %packed = linalg.pack %t padding_value(%x : f32) inner_dims_pos = [2, 0] inner_tiles = [8, 4] into %init : tensor<3x2x5xf32> -> tensor<1x2x1x8x4xf32>
  %plain = linalg.unpack %packed inner_dims_pos = [2, 0] inner_tiles = [8, 4] into %out : tensor<1x2x1x8x4xf32> -> tensor<3x2x5xf32>
  return %packed, %plain : tensor<1x2x1x8x4xf32>, tensor<3x2x5xf32>
}

// CHECK-LABEL: @concat
// CHECK-COUNT-2: tensor.insert_slice
func.func @concat(%a: tensor<2x?xf32>, %b: tensor<2x3xf32>) -> tensor<2x?xf32> {
  %joined = tensor.concat dim(1) %a, %b : (tensor<2x?xf32>, tensor<2x3xf32>) -> tensor<2x?xf32>
  return %joined : tensor<2x?xf32>
}

// CHECK-LABEL: transform.with_named_sequence
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %functions = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %functions {
      transform.apply_patterns.linalg.decompose_pack_unpack
      transform.apply_patterns.tensor.decompose_concat
    } : !transform.any_op
    transform.yield
  }
}
