// A size that turns out larger than its vector stops the program, and loses no elements in silence.
// RUN: not tilewright run %s --input 9 2>&1 | FileCheck %s
// RUN: tilewright run %s --input 3 | FileCheck %s --check-prefix=FITS
// CHECK: dimension 0 is larger than its vector size 8
// FITS: [2, 2, 2]
func.func @main(%size: index) -> tensor<?xf32> {
  %two = arith.constant 2.0 : f32
  %empty = tensor.empty(%size) : tensor<?xf32>
  %r = linalg.fill ins(%two : f32) outs(%empty : tensor<?xf32>) -> tensor<?xf32>
  return %r : tensor<?xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.fill"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.structured.vectorize %op vector_sizes [8] : !transform.any_op
    transform.yield
  }
}
