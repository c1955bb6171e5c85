// A direct NHWC convolution with bias and ReLU.
//
//   forall output row:
//     for tile of 6 pixels:               6 x 64 sums in registers
//       for filter row, filter column, input channel:
//         tile += image[pixels, channel] * filter[channel, :]
//       add the bias, clamp, store
//
// An HWCF filter is already laid out as the innermost loop reads it, so nothing is packed.
!op = !transform.any_op

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %epilogue = transform.structured.match ops{["linalg.elementwise"]} in %root : (!op) -> !op
    %add, %relu = transform.split_handle %epilogue : (!op) -> (!op, !op)
    %row, %rows = transform.structured.fuse %relu tile_sizes [0, 1, 0, 0] {use_forall} : (!op) -> (!op, !op)
    %tile, %pixels = transform.structured.fuse %row tile_sizes [0, 0, 6, 0] : (!op) -> (!op, !op)
    %pointwise = transform.structured.match ops{["linalg.fill", "linalg.broadcast", "linalg.elementwise"]} in %pixels : (!op) -> !op
    transform.structured.vectorize %pointwise vector_sizes [1, 1, 6, 64] : !op

    // With one tap and one channel at a time, the window is gone: dropping the loops of extent one
    // leaves an outer product of pixels and output channels.
    %conv = transform.structured.match ops{["linalg.conv_2d_nhwc_hwcf"]} in %pixels : (!op) -> !op
    %step, %sums:3 = transform.structured.tile_using_for %conv tile_sizes [0, 0, 0, 0, 1, 1, 1] : (!op) -> (!op, !op, !op, !op)
    %generic = transform.structured.generalize %step : (!op) -> !op
    transform.apply_patterns to %sums#2 {
      transform.apply_patterns.linalg.fold_unit_extent_dims_via_slices
    } : !op
    %product = transform.structured.match ops{["linalg.generic"]} in %sums#2 : (!op) -> !op
    transform.structured.vectorize %product vector_sizes [6, 64] : !op
    transform.yield
  }
}
