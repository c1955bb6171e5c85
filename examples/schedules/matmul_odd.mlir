// C = A * B where no tile divides any extent.
//
// The loops are those of matmul_1024.mlir. Here the last panel is narrower than the others, so the
// pad that packs it also fills it up with zeros, and the sums never need a mask on their columns.
!op = !transform.any_op

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %matmul = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %panel, %panels = transform.structured.fuse %matmul tile_sizes [0, 64] {use_forall} : (!op) -> (!op, !op)
    %tile, %rows = transform.structured.fuse %panel tile_sizes [6] : (!op) -> (!op, !op)
    %tile_fill = transform.structured.match ops{["linalg.fill"]} in %rows : (!op) -> !op

    // Padding the columns pads B and C. B's copy leaves the rows' loop; C's is one tile.
    %padded, %pads, %copy_back = transform.structured.pad %tile pad_to_multiple_of [64] {
      padding_values = [0.0 : f32, 0.0 : f32, 0.0 : f32], padding_dimensions = [1],
      nofold_flags = [0, 1, 0], copy_back_op = "none"
    } : (!op) -> (!op, !op, !op)
    %pack = transform.get_producer_of_operand %padded[1] : (!op) -> !op
    %packed = transform.structured.hoist_pad %pack by 1 loops : (!op) -> !op

    // `run` makes a copy of the tile's code for the last rows, so full tiles have no mask.
    %step, %sum = transform.structured.tile_using_for %padded tile_sizes [0, 0, 1] : (!op) -> (!op, !op)
    transform.structured.vectorize %step vector_sizes [6, 64, 1] : !op
    transform.structured.vectorize %tile_fill vector_sizes [6, 64] : !op
    transform.yield
  }
}
