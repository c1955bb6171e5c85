// The generic form's `static_interchange` is MLIR 22's `interchange`.
// RUN: tilewright opt %s --transform-interpreter | FileCheck %s
// RUN: tilewright opt %s --emit-newer-mlir --mlir-print-op-generic | FileCheck %s --check-prefix=GENERIC
// EXEC: @add
// CHECK: scf.for %{{.*}} step %c3
// CHECK: scf.for %{{.*}} step %c2
// CHECK: tile_sizes [2, 3] interchange = [1, 0] :
// GENERIC: operandSegmentSizes = array<i32: 1, 0, 0, 0, 0>, scalable_sizes = array<i1: false, false>, static_interchange = array<i64: 1, 0>
!t = tensor<5x7xf32>
!op = !transform.any_op
func.func @add(%x: !t, %y: !t) -> !t {
  %z = linalg.elementwise <add> ins(%x, %y : !t, !t) outs(%y : !t) -> !t
  return %z : !t
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %add = transform.structured.match ops{["linalg.elementwise"]} in %root : (!op) -> !op
    %tile, %loops:2 = "transform.structured.tile_using_for"(%add) <{
      operandSegmentSizes = array<i32: 1, 0, 0, 0, 0>, scalable_sizes = array<i1: false, false>,
      static_interchange = array<i64: 1, 0>, static_sizes = array<i64: 2, 3>
    }> : (!op) -> (!op, !op, !op)
    transform.yield
  }
}
