// C = A * B for f32 matrices that overflow the cache, with a width that 64 divides.
//
//   forall panel of 64 columns:
//     pack B's panel                      256 KB, read again from L2 for every tile
//     for tile of 6 rows:                 6 x 64 sums in registers
//       for k: tile += A[rows, k] * panel[k, :]
//
// The tile fills the 32 registers of AVX-512. Where there are fewer or narrower ones, `run` goes
// through it in parts, such as four of 6 x 16 on AVX2.
!op = !transform.any_op

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %matmul = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op

    // The threads share out the panels. The fill follows the product into each loop, so that a
    // tile starts from zeroed registers and is stored once.
    %panel, %panels = transform.structured.fuse %matmul tile_sizes [0, 64] {use_forall} : (!op) -> (!op, !op)
    %tile, %rows = transform.structured.fuse %panel tile_sizes [6] : (!op) -> (!op, !op)
    %tile_fill = transform.structured.match ops{["linalg.fill"]} in %rows : (!op) -> !op

    // A pad that may not fold is a copy. Hoisted out of the rows' loop, it packs the panel once.
    %padded, %pack, %copy_back = transform.structured.pad %tile {
      padding_values = [0.0 : f32, 0.0 : f32, 0.0 : f32], padding_dimensions = [1],
      nofold_flags = [0, 1, 0], copy_back_op = "none"
    } : (!op) -> (!op, !op, !op)
    %packed = transform.structured.hoist_pad %pack by 1 loops : (!op) -> !op

    // One step of k is an outer product. The masks serve the last, shorter tile alone.
    %step, %sum = transform.structured.tile_using_for %padded tile_sizes [0, 0, 1] : (!op) -> (!op, !op)
    transform.structured.vectorize %step vector_sizes [6, 64, 1] : !op
    transform.structured.vectorize %tile_fill vector_sizes [6, 64] : !op
    transform.yield
  }
}
