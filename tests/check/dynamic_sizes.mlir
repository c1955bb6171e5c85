// Dynamic sizes fit together, differ from each other, and leave a ragged last tile.
// RUN: tilewright check %s --entry product | FileCheck %s --check-prefix PRODUCT
// RUN: tilewright check %s --entry window | FileCheck %s --check-prefix WINDOW
// RUN: tilewright check %s --entry pairs | FileCheck %s --check-prefix PAIRS
// RUN: not tilewright check %s --entry product --input 1 2>&1 | FileCheck %s --check-prefix COUNT
// PRODUCT: arguments: 17x19xf32, 19x23xf32, 17x23xf32
// WINDOW: arguments: 1x{{[0-9]+}}x{{[0-9]+}}xf32, 3x
// PAIRS: ok:
// COUNT: `@product` takes 3 inputs, but was given 1
!op = !transform.any_op
!matrix = tensor<?x?xf32>
func.func @product(%a: !matrix, %b: !matrix, %c: !matrix) -> !matrix {
  %r = linalg.matmul ins(%a, %b : !matrix, !matrix) outs(%c : !matrix) -> !matrix
  return %r : !matrix
}
func.func @window(%x: tensor<1x?x?xf32>, %w: tensor<?x?x?xf32>, %y: tensor<1x?x?xf32>) -> tensor<1x?x?xf32> {
  %r = linalg.conv_1d_nwc_wcf {strides = dense<2> : tensor<1xi64>, dilations = dense<3> : tensor<1xi64>}
         ins(%x, %w : tensor<1x?x?xf32>, tensor<?x?x?xf32>) outs(%y : tensor<1x?x?xf32>) -> tensor<1x?x?xf32>
  return %r : tensor<1x?x?xf32>
}
func.func @pairs(%x: tensor<?xf32>) -> tensor<?x2xf32> {
  %c0 = arith.constant 0 : index
  %length = tensor.dim %x, %c0 : tensor<?xf32>
  %count = affine.apply affine_map<(n) -> (n floordiv 2)>(%length)
  %r = tensor.expand_shape %x [[0, 1]] output_shape [%count, 2] : tensor<?xf32> into tensor<?x2xf32>
  return %r : tensor<?x2xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %ops = transform.structured.match interface{LinalgOp} in %root : (!op) -> !op
    %tiles, %loop = transform.structured.tile_using_for %ops tile_sizes [0, 13] : (!op) -> (!op, !op)
    transform.yield
  }
}
