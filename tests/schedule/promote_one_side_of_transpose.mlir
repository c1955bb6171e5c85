// A transpose wants equal shapes on both sides, also when only one side is copied.
// EXEC: @turned

func.func @turned(%x: memref<2x3xf32>, %y: memref<5x4xf32>) {
  %part = memref.subview %y[1, 1] [3, 2] [1, 1] : memref<5x4xf32> to memref<3x2xf32, strided<[4, 1], offset: 5>>
  linalg.transpose ins(%x : memref<2x3xf32>) outs(%part : memref<3x2xf32, strided<[4, 1], offset: 5>>) permutation = [1, 0]
  return
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.transpose"]} in %root : (!transform.any_op) -> !transform.any_op
    %promoted = transform.structured.promote %op : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}
