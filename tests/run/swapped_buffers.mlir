// Large tensors that a loop carries take turns in its buffers, and are not copied in each iteration.
// RUN: tilewright run %s --entry swap --remarks memory 2>&1 | FileCheck %s
// RUN: tilewright run %s --entry leapfrog --remarks memory 2>&1 | FileCheck %s
// EXEC: @swap
// EXEC: @leapfrog

// CHECK-NOT: the yielded tensor
// CHECK: another of its buffers
// CHECK-NOT: the yielded tensor

!T = tensor<70x70xf32>

func.func @swap(%a: !T, %b: !T, %steps: tensor<?xi8>) -> (!T, !T, !T) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %count = tensor.dim %steps, %c0 : tensor<?xi8>
  %r:2 = scf.for %time = %c0 to %count step %c1 iter_args(%x = %a, %y = %b) -> (!T, !T) {
    %inner = tensor.extract_slice %x[1, 0] [69, 70] [1, 1] : !T to tensor<69x70xf32>
    %next = tensor.insert_slice %inner into %y[0, 0] [69, 70] [1, 1] : tensor<69x70xf32> into !T
    scf.yield %next, %x : !T, !T
  }
  return %r#0, %r#1, %a : !T, !T, !T
}

func.func @leapfrog(%a: !T, %b: !T, %steps: tensor<?xi8>) -> !T {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %count = tensor.dim %steps, %c0 : tensor<?xi8>
  %r:2 = scf.for %time = %c0 to %count step %c1 iter_args(%before = %a, %now = %b) -> (!T, !T) {
    %blank = tensor.empty() : !T
    %next = linalg.elementwise kind=#linalg.elementwise_kind<sub>
        indexing_maps = [affine_map<(i, j) -> (j, i)>, affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>]
        ins(%now, %before : !T, !T) outs(%blank : !T) -> !T
    scf.yield %now, %next : !T, !T
  }
  return %r#1 : !T
}
