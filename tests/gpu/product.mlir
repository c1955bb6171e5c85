// The largest tiles of a product, at ragged sizes: with runs of four and without, on tensors and
// buffers, with a transposed input, and with a sum that is no multiple of the step.
// RUN: tilewright check %s --entry runs
// RUN: tilewright check %s --entry in_place
!op = !transform.any_op
func.func @runs(%a: tensor<132x20xf32>, %b: tensor<20x12xf32>, %c: tensor<132x12xf32>) -> tensor<132x12xf32> {
  %r = linalg.matmul ins(%a, %b : tensor<132x20xf32>, tensor<20x12xf32>) outs(%c : tensor<132x12xf32>) -> tensor<132x12xf32>
  return %r : tensor<132x12xf32>
}
func.func @in_place(%a: memref<9x7xi8>, %b: memref<5x9xi8>, %c: memref<7x5xi32>) {
  linalg.matmul indexing_maps = [affine_map<(m, n, k) -> (k, m)>, affine_map<(m, n, k) -> (n, k)>, affine_map<(m, n, k) -> (m, n)>]
    ins(%a, %b : memref<9x7xi8>, memref<5x9xi8>) outs(%c : memref<7x5xi32>)
  return
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %products = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %launches = transform.tw.gpu.product %products block_tile [128, 128, 8] thread_tile [8, 8] : (!op) -> !op
    transform.yield
  }
}
