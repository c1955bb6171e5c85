// One sliding window, in each form, with strides and dilations.
// RUN: tilewright opt --transform-interpreter --split-input-file %s | FileCheck %s

// EXEC: @plain
// CHECK-LABEL: func.func @plain
// CHECK-COUNT-3: vector.outerproduct
func.func @plain(%a: tensor<9xf32>, %b: tensor<3xf32>, %c: tensor<7xf32>) -> tensor<7xf32> {
  %r = linalg.conv_1d ins(%a, %b : tensor<9xf32>, tensor<3xf32>) outs(%c : tensor<7xf32>) -> tensor<7xf32>
  return %r : tensor<7xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %f = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    %g = transform.structured.vectorize_children_and_apply_patterns %f : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}

// -----

// EXEC: @channels_first
// CHECK-LABEL: func.func @channels_first
// CHECK-COUNT-6: vector.contract
func.func @channels_first(%a: tensor<2x3x9xi8>, %b: tensor<5x3x2xi8>, %c: tensor<2x5x3xi32>) -> tensor<2x5x3xi32> {
  %r = linalg.conv_1d_ncw_fcw {strides = dense<2> : tensor<1xi64>, dilations = dense<3> : tensor<1xi64>} ins(%a, %b : tensor<2x3x9xi8>, tensor<5x3x2xi8>) outs(%c : tensor<2x5x3xi32>) -> tensor<2x5x3xi32>
  return %r : tensor<2x5x3xi32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %f = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    %g = transform.structured.vectorize_children_and_apply_patterns %f : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}

// -----

// EXEC: @flattened
// CHECK-LABEL: func.func @flattened
// CHECK: vector.fma {{.*}} vector<2x15xf32>
func.func @flattened(%a: tensor<2x7x3xf32>, %b: tensor<2x3xf32>, %c: tensor<2x5x3xf32>) -> tensor<2x5x3xf32> {
  %r = linalg.depthwise_conv_1d_nwc_wc {strides = dense<1> : tensor<1xi64>, dilations = dense<2> : tensor<1xi64>} ins(%a, %b : tensor<2x7x3xf32>, tensor<2x3xf32>) outs(%c : tensor<2x5x3xf32>) -> tensor<2x5x3xf32>
  return %r : tensor<2x5x3xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %f = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    %g = transform.structured.vectorize_children_and_apply_patterns %f {flatten_1d_depthwise_conv} : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}

// -----

// EXEC: @masked_channels
// CHECK-LABEL: func.func @masked_channels
// CHECK: vector.mask
// CHECK: vector.fma
func.func @masked_channels(%a: tensor<1x6x?xf32>, %b: tensor<2x?xf32>, %c: tensor<1x5x?xf32>) -> tensor<1x5x?xf32> {
  %r = linalg.depthwise_conv_1d_nwc_wc {strides = dense<1> : tensor<1xi64>, dilations = dense<1> : tensor<1xi64>} ins(%a, %b : tensor<1x6x?xf32>, tensor<2x?xf32>) outs(%c : tensor<1x5x?xf32>) -> tensor<1x5x?xf32>
  return %r : tensor<1x5x?xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.depthwise_conv_1d_nwc_wc"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.structured.vectorize %op vector_sizes [1, 5, 16, 2] : !transform.any_op
    transform.yield
  }
}

// -----

// EXEC: @pooling
// CHECK-LABEL: func.func @pooling
// CHECK: arith.maximumf {{.*}} vector<2x1x3xf32>
func.func @pooling(%a: tensor<2x3x8xf32>, %b: tensor<3xf32>, %c: tensor<2x3x3xf32>) -> tensor<2x3x3xf32> {
  %r = linalg.pooling_ncw_max {strides = dense<2> : tensor<1xi64>, dilations = dense<1> : tensor<1xi64>} ins(%a, %b : tensor<2x3x8xf32>, tensor<3xf32>) outs(%c : tensor<2x3x3xf32>) -> tensor<2x3x3xf32>
  return %r : tensor<2x3x3xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %f = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    %g = transform.structured.vectorize_children_and_apply_patterns %f : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}
