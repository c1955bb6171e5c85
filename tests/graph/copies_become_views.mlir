// Heads are split off by a reshape and a transpose, and merged for a sum. None of that moves data.
// RUN: tilewright opt --transform-interpreter %s | FileCheck %s
// EXEC: @heads
// CHECK-NOT: linalg.transpose
// CHECK: linalg.generic {{.*}} ins({{.*}} : tensor<5x3x4xf32>, tensor<5x3x4xf32>) outs({{.*}} : tensor<3x5x5xf32>)
// CHECK-NOT: tensor.collapse_shape
// CHECK: linalg.generic {{.*}} ins({{.*}} : tensor<3x5x5xf32>) outs({{.*}} : tensor<3x5xf32>)
// CHECK: tensor.collapse_shape {{.*}} into tensor<15xf32>

func.func @heads(%x: tensor<1x5x12xf32>) -> tensor<15xf32> {
  %zero = arith.constant 0.0 : f32
  %split = tensor.expand_shape %x [[0], [1], [2, 3]] output_shape [1, 5, 3, 4] : tensor<1x5x12xf32> into tensor<1x5x3x4xf32>
  %e0 = tensor.empty() : tensor<1x3x5x4xf32>
  %q4 = linalg.transpose ins(%split : tensor<1x5x3x4xf32>) outs(%e0 : tensor<1x3x5x4xf32>) permutation = [0, 2, 1, 3]
  %q = tensor.collapse_shape %q4 [[0, 1], [2], [3]] : tensor<1x3x5x4xf32> into tensor<3x5x4xf32>
  %e1 = tensor.empty() : tensor<3x4x5xf32>
  %k = linalg.transpose ins(%q : tensor<3x5x4xf32>) outs(%e1 : tensor<3x4x5xf32>) permutation = [0, 2, 1]
  %e2 = tensor.empty() : tensor<3x5x5xf32>
  %f2 = linalg.fill ins(%zero : f32) outs(%e2 : tensor<3x5x5xf32>) -> tensor<3x5x5xf32>
  %scores = linalg.batch_matmul ins(%q, %k : tensor<3x5x4xf32>, tensor<3x4x5xf32>) outs(%f2 : tensor<3x5x5xf32>) -> tensor<3x5x5xf32>
  %rows = tensor.collapse_shape %scores [[0, 1], [2]] : tensor<3x5x5xf32> into tensor<15x5xf32>
  %e3 = tensor.empty() : tensor<15xf32>
  %f3 = linalg.fill ins(%zero : f32) outs(%e3 : tensor<15xf32>) -> tensor<15xf32>
  %sums = linalg.reduce { arith.addf } ins(%rows : tensor<15x5xf32>) outs(%f3 : tensor<15xf32>) dimensions = [1]
  return %sums : tensor<15xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    transform.tw.arrange %root panel_bytes 64 : !transform.any_op
    transform.yield
  }
}
