// An idle thread unpacks nothing, so a second tiling must not take one inner tile for granted.
// EXEC: @twice

func.func @twice(%x: tensor<1x2x2x3xf32>, %y: tensor<2x6xf32>) -> tensor<2x6xf32> {
  %z = linalg.unpack %x inner_dims_pos = [0, 1] inner_tiles = [2, 3] into %y : tensor<1x2x2x3xf32> -> tensor<2x6xf32>
  return %z : tensor<2x6xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.unpack"]} in %root : (!transform.any_op) -> !transform.any_op
    %tile, %outer = transform.structured.tile_using_forall %op num_threads [4, 16] : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    %part, %inner = transform.structured.tile_using_forall %tile num_threads [4, 0] : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}
