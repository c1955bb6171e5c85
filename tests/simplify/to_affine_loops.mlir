// A structured op on buffers becomes loops around its body.
// RUN: tilewright opt --transform-interpreter %s | FileCheck %s
// EXEC: @convolution

// CHECK-LABEL: @convolution
// CHECK-COUNT-2: affine.for
// CHECK-NOT: linalg.
func.func @convolution(%signal: memref<15xf32>, %taps: memref<3xf32>, %out: memref<?xf32>) {
  linalg.conv_1d ins(%signal, %taps : memref<15xf32>, memref<3xf32>) outs(%out : memref<?xf32>)
  return
}

// CHECK-LABEL: transform.with_named_sequence
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %functions = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    %done = transform.apply_registered_pass "convert-linalg-to-affine-loops" to %functions : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}
