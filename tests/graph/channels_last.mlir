// A convolution puts its channels last, and the ops after it follow. Only the result is turned back.
// RUN: tilewright opt --transform-interpreter %s | FileCheck %s
// EXEC: @layers
// CHECK: linalg.generic {{.*}} outs({{.*}} : tensor<5x4x9xf32>)
// CHECK: tensor.pad {{.*}} low[1, 1, 0] high[1, 1, 0]
// CHECK: linalg.generic {{.*}} ins({{.*}} : tensor<7x6x9xf32>, tensor<3x3xf32>) outs({{.*}} : tensor<3x2x9xf32>)
// CHECK: linalg.generic {{.*}} ins({{.*}} : tensor<3x2x9xf32>) outs({{.*}} : tensor<9x3x2xf32>)

func.func @layers(%x: tensor<1x2x7x6xf32>, %w: tensor<9x2x3x3xf32>, %bias: tensor<9xf32>) -> tensor<1x9x3x2xf32> {
  %least = arith.constant 0xFF800000 : f32
  %e0 = tensor.empty() : tensor<1x9x5x4xf32>
  %start = linalg.broadcast ins(%bias : tensor<9xf32>) outs(%e0 : tensor<1x9x5x4xf32>) dimensions = [0, 2, 3]
  %y = linalg.conv_2d_nchw_fchw ins(%x, %w : tensor<1x2x7x6xf32>, tensor<9x2x3x3xf32>) outs(%start : tensor<1x9x5x4xf32>) -> tensor<1x9x5x4xf32>
  %padded = tensor.pad %y low[0, 0, 1, 1] high[0, 0, 1, 1] {
  ^bb0(%n: index, %c: index, %i: index, %j: index):
    tensor.yield %least : f32
  } : tensor<1x9x5x4xf32> to tensor<1x9x7x6xf32>
  %window = tensor.empty() : tensor<3x3xf32>
  %e1 = tensor.empty() : tensor<1x9x3x2xf32>
  %f1 = linalg.fill ins(%least : f32) outs(%e1 : tensor<1x9x3x2xf32>) -> tensor<1x9x3x2xf32>
  %z = linalg.pooling_nchw_max {strides = dense<2> : vector<2xi64>}
      ins(%padded, %window : tensor<1x9x7x6xf32>, tensor<3x3xf32>) outs(%f1 : tensor<1x9x3x2xf32>) -> tensor<1x9x3x2xf32>
  return %z : tensor<1x9x3x2xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    transform.tw.arrange %root panel_bytes 64 : !transform.any_op
    transform.yield
  }
}
