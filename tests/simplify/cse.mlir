// Equal ops merge, but not reads with a write between them.
// RUN: tilewright opt --transform-interpreter %s | FileCheck %s
// EXEC: @reads

// CHECK-LABEL: @reads
// CHECK-NEXT: memref.load
// CHECK-NEXT: arith.addf
// CHECK-NEXT: arith.mulf
// CHECK-NEXT: memref.store
// CHECK-NEXT: memref.load
func.func @reads(%cell: memref<f32>, %x: f32) -> f32 {
  %a = memref.load %cell[] : memref<f32>
  %b = memref.load %cell[] : memref<f32>
  %c = arith.addf %a, %x : f32
  %d = arith.addf %x, %b : f32
  %e = arith.mulf %c, %d : f32
  memref.store %e, %cell[] : memref<f32>
  %f = memref.load %cell[] : memref<f32>
  return %f : f32
}

// CHECK-LABEL: transform.with_named_sequence
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %functions = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    %done = transform.apply_registered_pass "cse" to %functions : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}
