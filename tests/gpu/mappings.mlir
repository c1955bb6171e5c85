// Each kind of mapping gives upstream's ids and predicates, and keeps the values. The loops over
// warps and lanes update their elements, so only one thread may run each iteration.
// RUN: tilewright opt --transform-interpreter %s | FileCheck %s
// RUN: tilewright check %s
// CHECK: gpu.launch blocks
// CHECK: gpu.block_id x
// CHECK: arith.cmpi ult
// CHECK: arith.andi
// CHECK: scf.if
// CHECK: gpu.barrier
// CHECK-NOT: scf.forall
// CHECK: gpu.terminator
!op = !transform.any_op
!data = memref<2x3x9x9xf32>
func.func @main(%x: !data, %v: f32) {
  scf.forall (%a, %b) in (2, 3) {
    scf.forall (%i, %j) in (2, 9) {
      %old = memref.load %x[%a, %b, %i, %j] : !data
      %new = arith.addf %old, %v : f32
      memref.store %new, %x[%a, %b, %i, %j] : !data
    } {mapping = [#gpu.thread<y>, #gpu.thread<x>]}
    scf.forall (%i, %j) in (2, 3) {
      %old = memref.load %x[%a, %b, %j, %i] : !data
      %new = arith.addf %old, %v : f32
      memref.store %new, %x[%a, %b, %j, %i] : !data
    } {mapping = [#gpu.warp<x>, #gpu.warp<y>]}
    scf.forall (%i, %j) in (9, 7) {
      %old = memref.load %x[%a, %b, %j, %i] : !data
      %new = arith.addf %old, %v : f32
      memref.store %new, %x[%a, %b, %j, %i] : !data
    } {mapping = [#gpu.thread<linear_dim_1>, #gpu.thread<linear_dim_0>]}
    scf.forall (%i, %j) in (2, 3) {
      %old = memref.load %x[%a, %b, %i, %j] : !data
      %new = arith.addf %old, %v : f32
      memref.store %new, %x[%a, %b, %i, %j] : !data
    } {mapping = [#gpu.warp<linear_dim_0>, #gpu.warp<linear_dim_1>]}
    scf.forall (%i, %j) in (2, 1) {
      %old = memref.load %x[%a, %b, %i, %j] : !data
      %new = arith.addf %old, %v : f32
      memref.store %new, %x[%a, %b, %i, %j] : !data
    } {mapping = [#gpu.warpgroup<linear_dim_0>, #gpu.warpgroup<linear_dim_1>]}
    scf.forall (%i, %j) in (5, 3) {
      %old = memref.load %x[%a, %b, %i, %j] : !data
      %new = arith.addf %old, %v : f32
      memref.store %new, %x[%a, %b, %i, %j] : !data
    } {mapping = [#gpu.lane<linear_dim_0>, #gpu.lane<linear_dim_1>]}
    scf.forall (%w) in (5) {
      scf.forall (%i, %j) in (1, 9) {
        %old = memref.load %x[%a, %b, %w, %j] : !data
        %new = arith.addf %old, %v : f32
        memref.store %new, %x[%a, %b, %w, %j] : !data
      } {mapping = [#gpu.lane<linear_dim_0>, #gpu.lane<linear_dim_1>]}
    } {mapping = [#gpu.warp<linear_dim_0>]}
    scf.forall (%i) in (3) {
      %old = memref.load %x[%a, %b, %i, %i] : !data
      %new = arith.mulf %old, %v : f32
      memref.store %new, %x[%a, %b, %i, %i] : !data
    } {mapping = [#gpu.warp<linear_dim_0>, #gpu.mask<0x3d2>]}
    scf.forall (%i) in (2) {
      memref.store %v, %x[%a, %b, %i, %i] : !data
    } {mapping = [#gpu.warp<x>]}
  } {mapping = [#gpu.block<y>, #gpu.block<x>]}
  return
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %function = transform.structured.match ops{["func.func"]} in %root : (!op) -> !op
    %launch = transform.gpu.map_forall_to_blocks %function generate_gpu_launch grid_dims = [4, 2, 1] : (!op) -> !op
    %mapped = transform.gpu.map_nested_forall_to_threads %launch block_dims = [64, 4, 1] : (!op) -> !op
    transform.yield
  }
}
