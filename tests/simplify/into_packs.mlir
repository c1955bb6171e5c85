// Pads, slices and transposes fold into the packs next to them.
// RUN: tilewright opt --transform-interpreter %s | FileCheck %s
// EXEC: @pack
// EXEC: @unpack

// CHECK-LABEL: @pack
// CHECK-NOT: tensor.pad
// CHECK-NOT: linalg.transpose
// CHECK: linalg.pack %arg0 padding_value
// CHECK-NEXT: return
func.func @pack(%t: tensor<7x5xf32>, %x: f32) -> tensor<3x2x4x2xf32> {
  %swapped_init = tensor.empty() : tensor<5x7xf32>
  %swapped = linalg.transpose ins(%t : tensor<7x5xf32>) outs(%swapped_init : tensor<5x7xf32>) permutation = [1, 0]
  %padded = tensor.pad %swapped low[0, 0] high[1, 1] {
  ^bb0(%i: index, %j: index):
    tensor.yield %x : f32
  } : tensor<5x7xf32> to tensor<6x8xf32>
  %packed_init = tensor.empty() : tensor<2x3x2x4xf32>
  %packed = linalg.pack %padded outer_dims_perm = [1, 0] inner_dims_pos = [0, 1] inner_tiles = [2, 4] into %packed_init : tensor<6x8xf32> -> tensor<2x3x2x4xf32>
  %init = tensor.empty() : tensor<3x2x4x2xf32>
  %result = linalg.transpose ins(%packed : tensor<2x3x2x4xf32>) outs(%init : tensor<3x2x4x2xf32>) permutation = [1, 0, 3, 2]
  return %result : tensor<3x2x4x2xf32>
}

// CHECK-LABEL: @unpack
// CHECK-NOT: linalg.transpose
// CHECK: linalg.unpack %arg0
// CHECK-NEXT: return
func.func @unpack(%t: tensor<2x3x4x2xf32>) -> tensor<7x2x3xf32> {
  %swapped_init = tensor.empty() : tensor<3x4x2x2xf32>
  %cube = linalg.transpose ins(%t : tensor<2x3x4x2xf32>) outs(%swapped_init : tensor<3x4x2x2xf32>) permutation = [1, 2, 0, 3]
  %plain_init = tensor.empty() : tensor<3x8x2xf32>
  %plain = linalg.unpack %cube inner_dims_pos = [1] inner_tiles = [2] into %plain_init : tensor<3x4x2x2xf32> -> tensor<3x8x2xf32>
  %cut = tensor.extract_slice %plain[0, 0, 0] [3, 7, 2] [1, 1, 1] : tensor<3x8x2xf32> to tensor<3x7x2xf32>
  %init = tensor.empty() : tensor<7x2x3xf32>
  %result = linalg.transpose ins(%cut : tensor<3x7x2xf32>) outs(%init : tensor<7x2x3xf32>) permutation = [1, 2, 0]
  return %result : tensor<7x2x3xf32>
}

// CHECK-LABEL: transform.with_named_sequence
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %functions = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %functions {
      transform.apply_patterns.tensor.fold_into_pack_and_unpack
    } : !transform.any_op
    transform.yield
  }
}
