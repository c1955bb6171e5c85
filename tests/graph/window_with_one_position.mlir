// A window that has one position leaves an input longer than the window's loop.
// EXEC: @once

func.func @once(%x: tensor<2x4x3x9xf32>, %start: tensor<2x1x1x9xf32>) -> tensor<2x1x1x9xf32> {
  %window = tensor.empty() : tensor<3x3xf32>
  %y = linalg.pooling_nhwc_max {strides = dense<2> : vector<2xi64>}
      ins(%x, %window : tensor<2x4x3x9xf32>, tensor<3x3xf32>) outs(%start : tensor<2x1x1x9xf32>) -> tensor<2x1x1x9xf32>
  return %y : tensor<2x1x1x9xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    transform.tw.arrange %root panel_bytes 64 : !transform.any_op
    transform.yield
  }
}
