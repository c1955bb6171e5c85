// A reshape spells out its strides, and a load takes its address from a view.
// RUN: tilewright opt --transform-interpreter %s | FileCheck %s
// EXEC: @reshaped

// CHECK-LABEL: @reshaped
// CHECK: memref.reinterpret_cast
// CHECK: %[[VIEW:.*]] = memref.subview %{{.*}}[1, 2] [1, 1] [1, 1]
// CHECK-NEXT: memref.load %[[VIEW]][%c0, %c0]
memref.global "private" constant @shape : memref<2xi32> = dense<[3, 5]>
func.func @reshaped(%line: memref<15xf32>) -> f32 {
  %one = arith.constant 1 : index
  %two = arith.constant 2 : index
  %shape = memref.get_global @shape : memref<2xi32>
  %rows = memref.reshape %line(%shape) : (memref<15xf32>, memref<2xi32>) -> memref<3x?xf32>
  %element = memref.load %rows[%one, %two] : memref<3x?xf32>
  return %element : f32
}

// CHECK-LABEL: transform.with_named_sequence
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %functions = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %functions {
      transform.apply_patterns.memref.expand_ops
      transform.apply_patterns.memref.extract_address_computations
    } : !transform.any_op
    transform.yield
  }
}
