// max(X * W + bias, 0), with the loops of matmul_1024.mlir.
//
// Tiling starts from the last op and pulls its producers in, so the bias and the ReLU are applied
// to each tile while it is still in registers.
!op = !transform.any_op

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %epilogue = transform.structured.match ops{["linalg.elementwise"]} in %root : (!op) -> !op
    %add, %relu = transform.split_handle %epilogue : (!op) -> (!op, !op)
    %panel, %panels = transform.structured.fuse %relu tile_sizes [0, 64] {use_forall} : (!op) -> (!op, !op)
    %tile, %rows = transform.structured.fuse %panel tile_sizes [6, 0] : (!op) -> (!op, !op)

    // Packs W's panel once for all rows.
    %matmul = transform.structured.match ops{["linalg.matmul"]} in %rows : (!op) -> !op
    %padded, %pack, %copy_back = transform.structured.pad %matmul {
      padding_values = [0.0 : f32, 0.0 : f32, 0.0 : f32], padding_dimensions = [1],
      nofold_flags = [0, 1, 0], copy_back_op = "none"
    } : (!op) -> (!op, !op, !op)
    %packed = transform.structured.hoist_pad %pack by 1 loops : (!op) -> !op

    // Four terms at a time leave less of each iteration to the loop itself.
    %step, %sum = transform.structured.tile_using_for %padded tile_sizes [0, 0, 4] : (!op) -> (!op, !op)
    transform.structured.vectorize %step vector_sizes [6, 64, 4] : !op
    %pointwise = transform.structured.match ops{["linalg.fill", "linalg.broadcast", "linalg.elementwise"]} in %rows : (!op) -> !op
    transform.structured.vectorize %pointwise vector_sizes [6, 64] : !op
    transform.yield
  }
}
