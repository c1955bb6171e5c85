// A product of bytes on the CPU's dot-product instruction, with a schedule of MLIR's own steps.
// docs/narrow.md leads up to it. Run it with
//
//     cargo run --release -- run examples/int8_matmul.mlir
func.func @main(%a: tensor<1024x1024xi8>, %b: tensor<1024x1024xi8>) -> tensor<1024x1024xi32> {
  %zero = arith.constant 0 : i32
  %blank = tensor.empty() : tensor<1024x1024xi32>
  %init = linalg.fill ins(%zero : i32) outs(%blank : tensor<1024x1024xi32>) -> tensor<1024x1024xi32>
  %c = linalg.matmul ins(%a, %b : tensor<1024x1024xi8>, tensor<1024x1024xi8>)
                     outs(%init : tensor<1024x1024xi32>) -> tensor<1024x1024xi32>
  return %c : tensor<1024x1024xi32>
}

!op = !transform.any_op

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %function = transform.structured.match ops{["func.func"]} in %root : (!op) -> !op
    %op = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op

    // B becomes panels of 64 columns, in which each column has four terms side by side.
    %packed = transform.structured.pack %op packed_sizes = [0, 64, 4] : (!op) -> !op
    %pack = transform.get_producer_of_operand %packed[1] : (!op) -> !op
    %product, %b, %unused = transform.structured.pack_transpose %pack with_compute_op(%packed) outer_perm = [1, 0] : (!op, !op) -> (!op, !op, !op)
    %group, %groups:2 = transform.structured.tile_using_for %b tile_sizes [1, 1] : (!op) -> (!op, !op, !op)
    transform.structured.vectorize %group : !op

    // This turns the pack of the zeros into a fill.
    transform.apply_patterns to %function { transform.apply_patterns.canonicalization } : !op

    // A tile of 4 x 64 sums stays in registers, and each step adds one word to each.
    %unpack = transform.structured.match ops{["linalg.unpack"]} in %function : (!op) -> !op
    %store, %columns, %rows = transform.structured.fuse %unpack tile_sizes [4, 64] interchange [1, 0] : (!op) -> (!op, !op, !op)
    %tile = transform.structured.match ops{["linalg.generic"]} in %rows : (!op) -> !op
    %fill = transform.structured.match ops{["linalg.fill"]} in %rows : (!op) -> !op
    %step, %sum = transform.structured.tile_using_for %tile tile_sizes [0, 0, 1] : (!op) -> (!op, !op)
    transform.structured.vectorize %step : !op
    transform.structured.vectorize %fill : !op
    transform.structured.vectorize %store : !op
    transform.yield
  }
}
