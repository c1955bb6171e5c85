// A convolution over inserted zeros becomes one for each phase. An infinite tap still meets them.
// RUN: tilewright tune %s --entry plane --budget 0 | FileCheck %s
// RUN: tilewright run %s --entry infinite_tap | FileCheck %s --check-prefix INFINITE
// EXEC: @plane
// EXEC: @dilated
// EXEC: @short_filter

// CHECK: transform.tw.regularize
// CHECK: conv0.phase
// INFINITE: inf, {{-?}}nan, inf, {{-?}}nan

func.func @plane(%x: tensor<2x5x4x6xf32>, %w: tensor<9x5x3x4xf32>, %y: tensor<2x9x9x17xf32>) -> tensor<2x9x9x17xf32> {
  %zeros = arith.constant dense<0.0> : tensor<2x5x11x20xf32>
  %spread = tensor.insert_slice %x into %zeros[0, 0, 2, 1] [2, 5, 4, 6] [1, 1, 2, 3] : tensor<2x5x4x6xf32> into tensor<2x5x11x20xf32>
  %r = linalg.conv_2d_nchw_fchw ins(%spread, %w : tensor<2x5x11x20xf32>, tensor<9x5x3x4xf32>) outs(%y : tensor<2x9x9x17xf32>) -> tensor<2x9x9x17xf32>
  return %r : tensor<2x9x9x17xf32>
}

func.func @dilated(%x: tensor<1x7x3xi32>, %w: tensor<5x3x4xi32>, %y: tensor<1x22x4xi32>) -> tensor<1x22x4xi32> {
  %zeros = arith.constant dense<0> : tensor<1x30x3xi32>
  %spread = tensor.insert_slice %x into %zeros[0, 3, 0] [1, 7, 3] [1, 4, 1] : tensor<1x7x3xi32> into tensor<1x30x3xi32>
  %r = linalg.conv_1d_nwc_wcf {dilations = dense<2> : vector<1xi64>} ins(%spread, %w : tensor<1x30x3xi32>, tensor<5x3x4xi32>) outs(%y : tensor<1x22x4xi32>) -> tensor<1x22x4xi32>
  return %r : tensor<1x22x4xi32>
}

func.func @short_filter(%x: tensor<5xf32>, %w: tensor<2xf32>, %y: tensor<14xf32>) -> tensor<14xf32> {
  %zeros = arith.constant dense<0.0> : tensor<15xf32>
  %spread = tensor.insert_slice %x into %zeros[1] [5] [3] : tensor<5xf32> into tensor<15xf32>
  %r = linalg.conv_1d ins(%spread, %w : tensor<15xf32>, tensor<2xf32>) outs(%y : tensor<14xf32>) -> tensor<14xf32>
  return %r : tensor<14xf32>
}

func.func @infinite_tap() -> tensor<4xf32> {
  %x = arith.constant dense<[1.0, 2.0, 3.0]> : tensor<3xf32>
  %w = arith.constant dense<[0x7F800000, 1.0]> : tensor<2xf32>
  %y = arith.constant dense<0.0> : tensor<4xf32>
  %zeros = arith.constant dense<0.0> : tensor<5xf32>
  %spread = tensor.insert_slice %x into %zeros[0] [3] [2] : tensor<3xf32> into tensor<5xf32>
  %r = linalg.conv_1d ins(%spread, %w : tensor<5xf32>, tensor<2xf32>) outs(%y : tensor<4xf32>) -> tensor<4xf32>
  return %r : tensor<4xf32>
}
