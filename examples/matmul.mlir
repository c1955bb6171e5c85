// A matrix product with its schedule. Run it with
//
//     cargo run --release -- run examples/matmul.mlir
//
// and compare with `--schedule none`, which leaves plain loops.
!matrix = tensor<1024x1024xf32>

func.func @main(%a: !matrix, %b: !matrix) -> !matrix {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : !matrix
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : !matrix) -> !matrix
  %c = linalg.matmul ins(%a, %b : !matrix, !matrix) outs(%zeros : !matrix) -> !matrix
  return %c : !matrix
}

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
