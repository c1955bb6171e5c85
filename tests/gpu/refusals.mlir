// What the mapping steps refuse.
// RUN: tilewright opt --transform-interpreter --split-input-file --verify-diagnostics %s
!op = !transform.any_op
func.func @main(%x: memref<4096xf32>, %v: f32, %n: index) {
  scf.forall (%block) in (1) {
    // expected-note @below {{when applied to this op}}
    scf.forall (%i) in (65) {
      memref.store %v, %x[%i] : memref<4096xf32>
    } {mapping = [#gpu.thread<x>]}
  } {mapping = [#gpu.block<x>]}
  return
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %function = transform.structured.match ops{["func.func"]} in %root : (!op) -> !op
    %launch = transform.gpu.map_forall_to_blocks %function generate_gpu_launch : (!op) -> !op
    // expected-error @below {{it needs [65, 1, 1] threads, but only [64, 2, 1] are available}}
    %mapped = transform.gpu.map_nested_forall_to_threads %launch block_dims = [64, 2, 1] : (!op) -> !op
    transform.yield
  }
}

// -----

!op = !transform.any_op
func.func @main(%x: memref<4096xf32>, %v: f32, %n: index) {
  scf.forall (%block) in (1) {
    // expected-note @below {{when applied to this op}}
    scf.forall (%i) in (1) {
      memref.store %v, %x[%i] : memref<4096xf32>
    } {mapping = [#gpu.warp<x>]}
  } {mapping = [#gpu.block<x>]}
  return
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %function = transform.structured.match ops{["func.func"]} in %root : (!op) -> !op
    %launch = transform.gpu.map_forall_to_blocks %function generate_gpu_launch : (!op) -> !op
    // expected-error @below {{48, must be a multiple of 32}}
    %mapped = transform.gpu.map_nested_forall_to_threads %launch block_dims = [48, 1, 1] : (!op) -> !op
    transform.yield
  }
}

// -----

!op = !transform.any_op
func.func @main(%x: memref<4096xf32>, %v: f32, %n: index) {
  scf.forall (%block) in (1) {
    // expected-note @below {{when applied to this op}}
    scf.forall (%i) in (%n) {
      memref.store %v, %x[%i] : memref<4096xf32>
    } {mapping = [#gpu.thread<x>]}
  } {mapping = [#gpu.block<x>]}
  return
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %function = transform.structured.match ops{["func.func"]} in %root : (!op) -> !op
    %launch = transform.gpu.map_forall_to_blocks %function generate_gpu_launch : (!op) -> !op
    // expected-error @below {{unsupported dynamic sizes}}
    %mapped = transform.gpu.map_nested_forall_to_threads %launch block_dims = [64, 1, 1] : (!op) -> !op
    transform.yield
  }
}
