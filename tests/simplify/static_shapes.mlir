// Constant sizes travel through slices, casts, loops and structured ops.
// RUN: tilewright opt --transform-interpreter %s | FileCheck %s
// EXEC: @through_slices
// EXEC: @reshapes
// EXEC: @pad_of_fill

// CHECK-LABEL: @through_slices
// CHECK-NOT: ?
// CHECK: linalg.exp {{.*}} -> tensor<3x5xf32>
// CHECK-NOT: ?
func.func @through_slices(%t: tensor<7x5xf32>) -> tensor<7x5xf32> {
  %three = arith.constant 3 : index
  %five = arith.constant 5 : index
  %vague = tensor.cast %t : tensor<7x5xf32> to tensor<?x?xf32>
  %part = tensor.extract_slice %vague[%three, 0] [%three, %five] [1, 1] : tensor<?x?xf32> to tensor<?x?xf32>
  %empty = tensor.empty(%three, %five) : tensor<?x?xf32>
  %exp = linalg.exp ins(%part : tensor<?x?xf32>) outs(%empty : tensor<?x?xf32>) -> tensor<?x?xf32>
  %whole = tensor.insert_slice %exp into %t[1, 0] [%three, %five] [1, 1] : tensor<?x?xf32> into tensor<7x5xf32>
  return %whole : tensor<7x5xf32>
}

// CHECK-LABEL: @reshapes
// CHECK-NEXT: tensor.collapse_shape {{.*}} tensor<2x3x5xf32> into tensor<6x5xf32>
// CHECK-NEXT: return
func.func @reshapes(%t: tensor<2x3x5xf32>) -> tensor<6x5xf32> {
  %flat = tensor.collapse_shape %t [[0, 1, 2]] : tensor<2x3x5xf32> into tensor<30xf32>
  %rows = tensor.expand_shape %flat [[0, 1]] output_shape [6, 5] : tensor<30xf32> into tensor<6x5xf32>
  return %rows : tensor<6x5xf32>
}

// CHECK-LABEL: @pad_of_fill
// CHECK-NOT: tensor.pad
// CHECK: linalg.fill {{.*}} -> tensor<6xf32>
func.func @pad_of_fill(%x: f32, %t: tensor<3xf32>) -> tensor<6xf32> {
  %filled = linalg.fill ins(%x : f32) outs(%t : tensor<3xf32>) -> tensor<3xf32>
  %padded = tensor.pad %filled low[1] high[2] {
  ^bb0(%i: index):
    tensor.yield %x : f32
  } : tensor<3xf32> to tensor<6xf32>
  return %padded : tensor<6xf32>
}

// CHECK-LABEL: transform.with_named_sequence
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %functions = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %functions {
      transform.apply_patterns.canonicalization
    } : !transform.any_op
    transform.yield
  }
}
