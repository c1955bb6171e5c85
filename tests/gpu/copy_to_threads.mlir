// Loops with mappings need no further step: `run` bufferizes and maps them. A copy moves 128 bits.
// RUN: tilewright check %s
// RUN: tilewright build %s --emit ptx | FileCheck %s
// CHECK: a grid of [4, 1, 1] blocks of [32, 1, 1] threads
// CHECK: ld.global.nc.v4
// CHECK: st.global.v4
!op = !transform.any_op
func.func @main(%x: tensor<16x32xf32>) -> tensor<16x32xf32> {
  %empty = tensor.empty() : tensor<16x32xf32>
  %y = linalg.copy ins(%x : tensor<16x32xf32>) outs(%empty : tensor<16x32xf32>) -> tensor<16x32xf32>
  return %y : tensor<16x32xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %copy = transform.structured.match ops{["linalg.copy"]} in %root : (!op) -> !op
    %tile, %blocks = transform.structured.tile_using_forall %copy tile_sizes [4] (mapping = [#gpu.block<x>]) : (!op) -> (!op, !op)
    %threads, %part = transform.structured.gpu.map_copy_to_threads %tile total_num_threads = 32 desired_bit_alignment = 128 : (!op) -> (!op, !op)
    transform.yield
  }
}
