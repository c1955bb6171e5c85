// A sum accumulates into its contraction, and sizes and constants come without running ops.
// RUN: tilewright opt --transform-interpreter %s | FileCheck %s
// EXEC: @bias
// EXEC: @size_only
// EXEC: @padded_constant

// CHECK-LABEL: @bias
// CHECK-NEXT: linalg.matvec {{.*}} outs(%arg2
// CHECK-NEXT: return
func.func @bias(%a: tensor<3x5xf32>, %v: tensor<5xf32>, %bias: tensor<3xf32>) -> tensor<3xf32> {
  %zeros = arith.constant dense<0.0> : tensor<3xf32>
  %product = linalg.matvec ins(%a, %v : tensor<3x5xf32>, tensor<5xf32>) outs(%zeros : tensor<3xf32>) -> tensor<3xf32>
  %sum = linalg.add ins(%bias, %product : tensor<3xf32>, tensor<3xf32>) outs(%zeros : tensor<3xf32>) -> tensor<3xf32>
  return %sum : tensor<3xf32>
}

// CHECK-LABEL: @size_only
// CHECK-NOT: tensor.collapse_shape
// CHECK: affine.apply
func.func @size_only(%t: tensor<?x3xf32>) -> index {
  %zero = arith.constant 0 : index
  %line = tensor.collapse_shape %t [[0, 1]] : tensor<?x3xf32> into tensor<?xf32>
  %size = tensor.dim %line, %zero : tensor<?xf32>
  return %size : index
}

// CHECK-LABEL: @padded_constant
// CHECK-NEXT: arith.constant dense<{{.}}[9, 9, 9], [1, 2, 9]]>
func.func @padded_constant() -> tensor<2x3xi32> {
  %nine = arith.constant 9 : i32
  %row = arith.constant dense<[[1, 2]]> : tensor<1x2xi32>
  %padded = tensor.pad %row low[1, 0] high[0, 1] {
  ^bb0(%i: index, %j: index):
    tensor.yield %nine : i32
  } : tensor<1x2xi32> to tensor<2x3xi32>
  return %padded : tensor<2x3xi32>
}

// CHECK-LABEL: transform.with_named_sequence
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %functions = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %functions {
      transform.apply_patterns.linalg.fold_add_into_dest
      transform.apply_patterns.memref.resolve_ranked_shaped_type_result_dims
      transform.apply_patterns.tensor.fold_tensor_empty
      transform.apply_patterns.tensor.rewrite_as_constant
    } : !transform.any_op
    transform.yield
  }
}
