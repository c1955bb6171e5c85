// Promotion to workgroup memory is fenced by barriers.
// RUN: tilewright opt --transform-interpreter %s | FileCheck %s
// RUN: tilewright check %s
// CHECK: memref.alloc() : memref<8x12xf32, #gpu.address_space<workgroup>>
// CHECK: gpu.barrier
// CHECK: memref.copy
// CHECK: gpu.barrier
!op = !transform.any_op
func.func @main(%a: memref<16x12xf32>, %b: memref<12x8xf32>, %c: memref<16x8xf32>) {
  linalg.matmul ins(%a, %b : memref<16x12xf32>, memref<12x8xf32>) outs(%c : memref<16x8xf32>)
  return
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %matmul = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %tile, %blocks = transform.structured.tile_using_forall %matmul tile_sizes [8] (mapping = [#gpu.block<x>]) : (!op) -> (!op, !op)
    %promoted = transform.structured.promote %tile {operands_to_promote = [0], mapping = [#gpu.memory_space<workgroup>]} : (!op) -> !op
    %own, %threads = transform.structured.tile_using_forall %promoted num_threads [8, 2] (mapping = [#gpu.thread<y>, #gpu.thread<x>]) : (!op) -> (!op, !op)
    %launch = transform.gpu.map_forall_to_blocks %blocks generate_gpu_launch : (!op) -> !op
    %mapped = transform.gpu.map_nested_forall_to_threads %launch block_dims = [2, 8, 1] : (!op) -> !op
    transform.yield
  }
}
