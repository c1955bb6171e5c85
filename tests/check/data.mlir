// NaN and infinity are given only where they must keep their meaning. A large program is sampled.
// RUN: tilewright check %s --entry plain --schedule auto | FileCheck %s --check-prefix PLAIN
// RUN: tilewright check %s --entry promised --schedule auto | FileCheck %s --check-prefix PROMISED
// RUN: tilewright check %s --entry convolution | FileCheck %s --check-prefix WINOGRAD
// RUN: tilewright check %s --entry large --schedule auto --threads 2 | FileCheck %s --check-prefix LARGE
// PLAIN: data with NaN and infinities
// PROMISED: (no NaN or infinity: a `fastmath` flag rules them out)
// WINOGRAD: (no NaN or infinity: Winograd holds for finite inputs only)
// LARGE: values: compiled plain loops against the compiled schedule
// LARGE: races on a sample
!op = !transform.any_op
func.func @plain(%x: f32, %y: f32) -> f32 {
  %r = arith.maximumf %x, %y : f32
  return %r : f32
}
func.func @promised(%x: f32, %y: f32) -> f32 {
  %r = arith.maximumf %x, %y fastmath<nnan> : f32
  return %r : f32
}
func.func @convolution(%x: tensor<1x6x6x2xf32>, %w: tensor<3x3x3x2xf32>, %y: tensor<1x4x4x3xf32>) -> tensor<1x4x4x3xf32> {
  %r = linalg.conv_2d_nhwc_fhwc ins(%x, %w : tensor<1x6x6x2xf32>, tensor<3x3x3x2xf32>) outs(%y : tensor<1x4x4x3xf32>) -> tensor<1x4x4x3xf32>
  return %r : tensor<1x4x4x3xf32>
}
func.func @large(%a: tensor<260x260xf32>, %c: tensor<260x260xf32>) -> tensor<260x260xf32> {
  %r = linalg.matmul ins(%a, %a : tensor<260x260xf32>, tensor<260x260xf32>) outs(%c : tensor<260x260xf32>) -> tensor<260x260xf32>
  return %r : tensor<260x260xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %conv = transform.structured.match ops{["linalg.conv_2d_nhwc_fhwc"]} in %root : (!op) -> !op
    %fast = transform.structured.winograd_conv2d %conv {fmr = 1 : i32} : (!op) -> !op
    transform.yield
  }
}
