// An input may be longer than a window reaches. Once the window's loop goes, it is cut to size.
// RUN: tilewright opt --transform-interpreter %s | FileCheck %s
// EXEC: @longer, @exact, @buffers, @dynamic

// CHECK-LABEL: @longer
// CHECK: tensor.extract_slice %arg0[0, 0, 0] [1, 6, 3]
func.func @longer(%x: tensor<1x9x3xf32>, %w: tensor<1x3x4xf32>, %y: tensor<1x6x4xf32>) -> tensor<1x6x4xf32> {
  %r = linalg.conv_1d_nwc_wcf ins(%x, %w : tensor<1x9x3xf32>, tensor<1x3x4xf32>) outs(%y : tensor<1x6x4xf32>) -> tensor<1x6x4xf32>
  return %r : tensor<1x6x4xf32>
}

// CHECK-LABEL: @exact
// CHECK-NOT: tensor.extract_slice
// CHECK: return
func.func @exact(%x: tensor<6xf32>, %w: tensor<1xf32>, %y: tensor<6xf32>) -> tensor<6xf32> {
  %r = linalg.conv_1d ins(%x, %w : tensor<6xf32>, tensor<1xf32>) outs(%y : tensor<6xf32>) -> tensor<6xf32>
  return %r : tensor<6xf32>
}

// Here it is the output that has one position.
func.func @buffers(%x: memref<9xf32>, %w: memref<5xf32>, %y: memref<1xf32>) {
  linalg.conv_1d ins(%x, %w : memref<9xf32>, memref<5xf32>) outs(%y : memref<1xf32>)
  return
}

func.func @dynamic(%x: tensor<?xf32>, %w: tensor<1xf32>, %y: tensor<6xf32>) -> tensor<6xf32> {
  %r = linalg.conv_1d ins(%x, %w : tensor<?xf32>, tensor<1xf32>) outs(%y : tensor<6xf32>) -> tensor<6xf32>
  return %r : tensor<6xf32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %named = transform.structured.match interface{LinalgOp} in %root : (!op) -> !op
    %generic = transform.structured.generalize %named : (!op) -> !op
    %functions = transform.structured.match ops{["func.func"]} in %root : (!op) -> !op
    transform.apply_patterns to %functions {
      transform.apply_patterns.linalg.fold_unit_extent_dims_via_reshapes
    } : !op
    transform.yield
  }
}
