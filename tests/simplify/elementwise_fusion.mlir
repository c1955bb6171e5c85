// Elementwise producers merge into their consumer, across a transpose and a reshape.
// RUN: tilewright opt --transform-interpreter %s | FileCheck %s
// EXEC: @chain

#same = affine_map<(i, j) -> (i, j)>
#swapped = affine_map<(i, j) -> (j, i)>
#flat = affine_map<(i) -> (i)>

// CHECK-LABEL: @chain
// CHECK: linalg.generic
// CHECK-NOT: linalg.generic
func.func @chain(%a: tensor<3x5xi32>, %b: tensor<15xi32>) -> tensor<15xi32> {
  %empty = tensor.empty() : tensor<5x3xi32>
  %numbered = linalg.generic {indexing_maps = [#same, #swapped], iterator_types = ["parallel", "parallel"]}
      ins(%a : tensor<3x5xi32>) outs(%empty : tensor<5x3xi32>) {
  ^bb0(%x: i32, %out: i32):
    %row = linalg.index 0 : index
    %number = arith.index_cast %row : index to i32
    %sum = arith.addi %x, %number : i32
    linalg.yield %sum : i32
  } -> tensor<5x3xi32>
  %line = tensor.collapse_shape %numbered [[0, 1]] : tensor<5x3xi32> into tensor<15xi32>
  %three = arith.constant dense<3> : tensor<15xi32>
  %result = linalg.generic {indexing_maps = [#flat, #flat, #flat], iterator_types = ["parallel"]}
      ins(%line, %three : tensor<15xi32>, tensor<15xi32>) outs(%b : tensor<15xi32>) {
  ^bb0(%x: i32, %y: i32, %out: i32):
    %at = linalg.index 0 : index
    %number = arith.index_cast %at : index to i32
    %product = arith.muli %x, %y : i32
    %sum = arith.addi %product, %number : i32
    linalg.yield %sum : i32
  } -> tensor<15xi32>
  return %result : tensor<15xi32>
}

// CHECK-LABEL: transform.with_named_sequence
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %functions = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    %done = transform.apply_registered_pass "linalg-fuse-elementwise-ops" to %functions : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}
