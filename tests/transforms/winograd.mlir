// Each Winograd form, from both sides and from one, tiled and spelled out.
// RUN: tilewright opt --transform-interpreter --split-input-file %s | FileCheck %s

// CHECK-LABEL: @f2x5
// CHECK-NOT: linalg.winograd
// CHECK: return
// EXEC: @f2x5
!op = !transform.any_op
func.func @f2x5(%x: tensor<1x7x8x2xf32>, %w: tensor<3x5x5x2xf32>, %y: tensor<1x3x4x3xf32>) -> tensor<1x3x4x3xf32> {
  %r = linalg.conv_2d_nhwc_fhwc ins(%x, %w : tensor<1x7x8x2xf32>, tensor<3x5x5x2xf32>) outs(%y : tensor<1x3x4x3xf32>) -> tensor<1x3x4x3xf32>
  return %r : tensor<1x3x4x3xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.conv_2d_nhwc_fhwc"]} in %root : (!op) -> !op
    %result = transform.structured.winograd_conv2d %op {fmr = 2 : i32} : (!op) -> !op
    %all = transform.structured.match ops{["linalg.winograd_filter_transform", "linalg.winograd_input_transform", "linalg.winograd_output_transform"]} in %root : (!op) -> !op
    %loops = transform.structured.decompose_winograd_op %all : (!op) -> !op
    transform.yield
  }
}

// -----

// CHECK-LABEL: @one_sided
// CHECK-NOT: linalg.winograd
// CHECK: return
// EXEC: @one_sided
!op = !transform.any_op
func.func @one_sided(%x: tensor<2x3x11x3xf32>, %w: tensor<3x1x3x3xf32>, %y: tensor<2x3x9x3xf32>) -> tensor<2x3x9x3xf32> {
  %r = linalg.conv_2d_nhwc_fhwc ins(%x, %w : tensor<2x3x11x3xf32>, tensor<3x1x3x3xf32>) outs(%y : tensor<2x3x9x3xf32>) -> tensor<2x3x9x3xf32>
  return %r : tensor<2x3x9x3xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.conv_2d_nhwc_fhwc"]} in %root : (!op) -> !op
    %result = transform.structured.winograd_conv2d %op {fmr = 1 : i32} : (!op) -> !op
    %filter = transform.structured.match ops{["linalg.winograd_filter_transform"]} in %root : (!op) -> !op
    %filter_tile, %a:2 = transform.structured.tile_using_for %filter tile_sizes [2, 0, 0, 2] : (!op) -> (!op, !op, !op)
    %images = transform.structured.match ops{["linalg.winograd_input_transform", "linalg.winograd_output_transform"]} in %root : (!op) -> !op
    %image_tiles, %b:3 = transform.structured.tile_using_for %images tile_sizes [0, 0, 2, 2, 0, 2] : (!op) -> (!op, !op, !op, !op)
    %all = transform.merge_handles %filter_tile, %image_tiles : !op
    %loops = transform.structured.decompose_winograd_op %all : (!op) -> !op
    transform.yield
  }
}
