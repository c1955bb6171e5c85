// Views become casts of the base buffer.
// RUN: tilewright opt --transform-interpreter %s | FileCheck %s
// EXEC: @views

// CHECK-LABEL: @views
// CHECK: memref.reinterpret_cast %{{.*}} to offset: [31], sizes: [3, 4], strides: [10, 2]
// CHECK-NOT: memref.collapse_shape
func.func @views(%b: memref<6x10xf32>) -> f32 {
  %one = arith.constant 1 : index
  %two = arith.constant 2 : index
  %cube = memref.expand_shape %b [[0, 1], [2]] output_shape [2, 3, 10] : memref<6x10xf32> into memref<2x3x10xf32>
  %part = memref.subview %cube[1, 0, 1] [1, 3, 4] [1, 1, 2] : memref<2x3x10xf32> to memref<3x4xf32, strided<[10, 2], offset: 31>>
  %element = memref.load %part[%one, %two] : memref<3x4xf32, strided<[10, 2], offset: 31>>
  %line = memref.collapse_shape %b [[0, 1]] : memref<6x10xf32> into memref<60xf32>
  %at = arith.constant 27 : index
  memref.store %element, %line[%at] : memref<60xf32>
  return %element : f32
}

// CHECK-LABEL: transform.with_named_sequence
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %functions = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %functions {
      transform.apply_patterns.memref.expand_strided_metadata
    } : !transform.any_op
    transform.yield
  }
}
