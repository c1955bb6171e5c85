// A tile of a buffer without elements starts at its end, and its type must say what its operands do.
// RUN: tilewright opt --transform-interpreter %s | FileCheck %s
// EXEC: @empty
// CHECK: memref.subview {{.*}} to memref<0x3xf32, strided<[3, 1], offset: ?>>

func.func @empty(%a: memref<0x4xf32>, %b: memref<4x3xf32>, %c: memref<0x3xf32>) {
  linalg.matmul ins(%a, %b : memref<0x4xf32>, memref<4x3xf32>) outs(%c : memref<0x3xf32>)
  return
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.matmul"]} in %root : (!transform.any_op) -> !transform.any_op
    %tile, %loop = transform.structured.tile_using_for %op tile_sizes [0, 0, 2] : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}
