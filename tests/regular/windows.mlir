// A padded argument is padded plane by plane, taps share their loads, and strides become shuffles.
// RUN: tilewright tune %s --entry pool --budget 0 | FileCheck %s
// RUN: tilewright build %s --entry pool --emit mlir | FileCheck %s --check-prefix LOADS
// EXEC: @pool
// EXEC: @depthwise

// CHECK: transform.tw.fuse_pad
// LOADS: vector.shuffle

func.func @pool(%x: tensor<2x3x19x71xf32>) -> tensor<2x3x10x24xf32> {
  %low = arith.constant 0xFF800000 : f32
  %padded = tensor.pad %x low[0, 0, 1, 1] high[0, 0, 1, 1] {
  ^bb0(%n: index, %c: index, %h: index, %w: index):
    tensor.yield %low : f32
  } : tensor<2x3x19x71xf32> to tensor<2x3x21x73xf32>
  %blank = tensor.empty() : tensor<2x3x10x24xf32>
  %start = linalg.fill ins(%low : f32) outs(%blank : tensor<2x3x10x24xf32>) -> tensor<2x3x10x24xf32>
  %window = tensor.empty() : tensor<3x3xf32>
  %r = linalg.pooling_nchw_max {strides = dense<[2, 3]> : vector<2xi64>} ins(%padded, %window : tensor<2x3x21x73xf32>, tensor<3x3xf32>) outs(%start : tensor<2x3x10x24xf32>) -> tensor<2x3x10x24xf32>
  return %r : tensor<2x3x10x24xf32>
}

func.func @depthwise(%x: tensor<1x3x17x?xf32>, %w: tensor<3x5x2xf32>, %y: tensor<1x3x17x7xf32>) -> tensor<1x3x17x7xf32> {
  %zero = arith.constant 0.0 : f32
  %padded = tensor.pad %x low[0, 0, 2, 1] high[0, 0, 2, 0] {
  ^bb0(%n: index, %c: index, %h: index, %v: index):
    tensor.yield %zero : f32
  } : tensor<1x3x17x?xf32> to tensor<1x3x21x?xf32>
  %r = linalg.depthwise_conv_2d_nchw_chw {strides = dense<[1, 2]> : vector<2xi64>} ins(%padded, %w : tensor<1x3x21x?xf32>, tensor<3x5x2xf32>) outs(%y : tensor<1x3x17x7xf32>) -> tensor<1x3x17x7xf32>
  return %r : tensor<1x3x17x7xf32>
}
