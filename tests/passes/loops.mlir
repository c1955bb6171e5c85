// RUN: tilewright opt --scf-for-loop-peeling %s | FileCheck %s --check-prefix=PEEL
// RUN: tilewright opt --loop-invariant-subset-hoisting %s | FileCheck %s --check-prefix=HOIST
// RUN: tilewright opt --scf-forall-to-for --convert-tensor-to-linalg %s | FileCheck %s --check-prefix=PLAIN
// RUN: tilewright opt --scf-forall-to-parallel %s | FileCheck %s --check-prefix=PARALLEL
// RUN: tilewright opt --strip-debuginfo --mlir-print-debuginfo --mlir-print-local-scope %s | FileCheck %s --check-prefix=STRIP
// EXEC: @ragged

// PEEL-LABEL: @ragged
// PEEL: scf.for
// PEEL: scf.for
// PEEL-LABEL: @fill
// HOIST: tensor.extract_slice
// HOIST-NEXT: scf.for
// PLAIN-NOT: tensor.pad
// PLAIN: linalg.fill
// STRIP-NOT: loops.mlir
// STRIP: %arg0: tensor<8xf32> loc(unknown)
// STRIP-NOT: loops.mlir
func.func @ragged(%t: tensor<8xf32>, %x: f32) -> tensor<9xf32> {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %c15 = arith.constant 15 : index
  %r = scf.for %i = %c0 to %c15 step %c4 iter_args(%all = %t) -> tensor<8xf32> {
    %part = tensor.extract_slice %all[2] [3] [1] : tensor<8xf32> to tensor<3xf32>
    %twice = arith.addf %part, %part : tensor<3xf32>
    %next = tensor.insert_slice %twice into %all[2] [3] [1] : tensor<3xf32> into tensor<8xf32>
    scf.yield %next : tensor<8xf32>
  }
  %padded = tensor.pad %r low[1] high[0] {
  ^bb0(%i: index):
    tensor.yield %x : f32
  } : tensor<8xf32> to tensor<9xf32>
  return %padded : tensor<9xf32>
}

// PLAIN-LABEL: @fill
// PLAIN-NOT: scf.forall
// PLAIN: scf.for
// PARALLEL: scf.parallel
func.func @fill(%m: memref<8xf32>, %x: f32) {
  scf.forall (%i) in (8) {
    memref.store %x, %m[%i] : memref<8xf32>
  }
  return
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %f = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    %0 = transform.apply_registered_pass "scf-for-loop-peeling" to %f : (!transform.any_op) -> !transform.any_op
    %1 = transform.apply_registered_pass "loop-invariant-subset-hoisting" to %0 : (!transform.any_op) -> !transform.any_op
    %2 = transform.apply_registered_pass "convert-tensor-to-linalg" to %1 : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}
