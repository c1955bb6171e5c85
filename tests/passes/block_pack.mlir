// RUN: tilewright opt --linalg-block-pack-matmul=block-factors=4,2,8 %s | FileCheck %s
// RUN: tilewright opt --linalg-block-pack-matmul="block-factors=4,2,8 allow-padding=0" %s | FileCheck %s --check-prefix=EXACT
// RUN: not tilewright opt --linalg-block-pack-matmul=block-factors=4,0 %s 2>&1 | FileCheck %s --check-prefix=SIZES
// EXEC: @batch

// CHECK: linalg.pack %arg0 padding_value({{.*}}) outer_dims_perm = [0, 1, 2] inner_dims_pos = [1, 2] inner_tiles = [4, 8]
// CHECK: linalg.pack %arg1 padding_value({{.*}}) outer_dims_perm = [0, 2, 1] inner_dims_pos = [2, 1] inner_tiles = [2, 8]
// CHECK: linalg.generic
// CHECK: linalg.unpack
// EXACT: linalg.batch_matmul
// SIZES: 'block-factors' takes three positive sizes
func.func @batch(%a: tensor<2x7x13xf32>, %b: tensor<2x13x5xf32>, %c: tensor<2x7x5xf32>) -> tensor<2x7x5xf32> {
  %r = linalg.batch_matmul ins(%a, %b : tensor<2x7x13xf32>, tensor<2x13x5xf32>) outs(%c : tensor<2x7x5xf32>) -> tensor<2x7x5xf32>
  return %r : tensor<2x7x5xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %f = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    %0 = transform.apply_registered_pass "linalg-block-pack-matmul"
      with options = {"block-factors" = [4, 2, 8], "lhs-transpose-inner-blocks" = true, "mnk-order" = [2, 0, 1]}
      to %f : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}
