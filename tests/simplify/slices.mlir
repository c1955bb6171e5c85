// Slices merge with each other and move before reshapes.
// RUN: tilewright opt --transform-interpreter %s | FileCheck %s
// EXEC: @slice_of_slice
// EXEC: @slice_of_expansion
// EXEC: @slice_of_collapse

// CHECK-LABEL: @slice_of_slice
// CHECK-NEXT: tensor.extract_slice %arg0[2, 3] [1, 2] [1, 6]
// CHECK-NEXT: return
func.func @slice_of_slice(%t: tensor<4x13xf32>) -> tensor<2xf32> {
  %row = tensor.extract_slice %t[2, 1] [1, 5] [1, 2] : tensor<4x13xf32> to tensor<5xf32>
  %part = tensor.extract_slice %row[1] [2] [3] : tensor<5xf32> to tensor<2xf32>
  return %part : tensor<2xf32>
}

// CHECK-LABEL: @slice_of_expansion
// CHECK-NEXT: tensor.extract_slice %arg0[20] [10] [1]
func.func @slice_of_expansion(%t: tensor<30xf32>) -> tensor<1x2x5xf32> {
  %cube = tensor.expand_shape %t [[0, 1, 2]] output_shape [2, 3, 5] : tensor<30xf32> into tensor<2x3x5xf32>
  %part = tensor.extract_slice %cube[1, 1, 0] [1, 2, 5] [1, 1, 1] : tensor<2x3x5xf32> to tensor<1x2x5xf32>
  return %part : tensor<1x2x5xf32>
}

// CHECK-LABEL: @slice_of_collapse
// CHECK: tensor.extract_slice %arg0[1, 1, 0] [1, 2, 5]
// CHECK: tensor.extract_slice %collapsed{{.*}}[10] [10]
func.func @slice_of_collapse(%t: tensor<2x3x5xf32>) -> (tensor<10xf32>, tensor<10xf32>) {
  %line = tensor.collapse_shape %t [[0, 1, 2]] : tensor<2x3x5xf32> into tensor<30xf32>
  %box = tensor.extract_slice %line[20] [10] [1] : tensor<30xf32> to tensor<10xf32>
  %across = tensor.extract_slice %line[10] [10] [1] : tensor<30xf32> to tensor<10xf32>
  return %box, %across : tensor<10xf32>, tensor<10xf32>
}

// CHECK-LABEL: transform.with_named_sequence
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %functions = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %functions {
      transform.apply_patterns.tensor.merge_consecutive_insert_extract_slice
      transform.apply_patterns.tensor.bubble_up_extract_slice
    } : !transform.any_op
    transform.yield
  }
}
