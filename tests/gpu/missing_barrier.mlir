// Without its barrier, the second loop reads what other threads are still writing.
// RUN: not tilewright check %s 2>&1 | FileCheck %s
// CHECK: warning: a mapped loop reads what an earlier one wrote
// CHECK: error: step 3 of 3, `transform.gpu.map_nested_forall_to_threads`, has a race
// CHECK: with no barrier between them, two threads touch element
// CHECK: help: put a `gpu.barrier` between the two
!op = !transform.any_op
func.func @main(%x: memref<8xf32>, %y: memref<8xf32>) {
  scf.forall (%block) in (1) {
    %tile = memref.alloc() : memref<8xf32>
    scf.forall (%i) in (8) {
      %v = memref.load %x[%i] : memref<8xf32>
      memref.store %v, %tile[%i] : memref<8xf32>
    } {mapping = [#gpu.thread<x>]}
    scf.forall (%i) in (8) {
      %before = affine.apply affine_map<(i) -> (i floordiv 2)>(%i)
      %v = memref.load %tile[%before] : memref<8xf32>
      memref.store %v, %y[%i] : memref<8xf32>
    } {mapping = [#gpu.thread<x>]}
    memref.dealloc %tile : memref<8xf32>
  } {mapping = [#gpu.block<x>]}
  return
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %function = transform.structured.match ops{["func.func"]} in %root : (!op) -> !op
    %launch = transform.gpu.map_forall_to_blocks %function generate_gpu_launch : (!op) -> !op
    %mapped = transform.gpu.map_nested_forall_to_threads %launch block_dims = [8, 1, 1] sync_after_distribute = false : (!op) -> !op
    transform.yield
  }
}
