// Lowered maps round down as before, also below zero.
// RUN: tilewright opt --transform-interpreter %s | FileCheck %s
// EXEC: @loops

// CHECK-LABEL: @loops
// CHECK-NOT: affine.
func.func @loops(%b: memref<4x7xindex>) -> i32 {
  %three = arith.constant 3 : i32
  affine.for %i = -3 to 4 {
    %floor = affine.apply affine_map<(d) -> (d floordiv 2 + (d mod 3) * 10 + (d ceildiv 2) * 100)>(%i)
    affine.store %floor, %b[0, %i + 3] : memref<4x7xindex>
    %digits:2 = affine.delinearize_index %i into (3) : index, index
    %number = affine.linearize_index [%digits#1, %digits#0] by (5) : index
    affine.if affine_set<(d) : (d + 2 >= 0, d mod 2 == 0)>(%i) {
      affine.store %number, %b[1, %i + 3] : memref<4x7xindex>
    }
  }
  %product = affine.parallel (%i) = (max(1, 0)) to (min(6, 9)) step (2) reduce ("muli") -> i32 {
    affine.yield %three : i32
  }
  return %product : i32
}

// CHECK-LABEL: transform.with_named_sequence
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %functions = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    %done = transform.apply_registered_pass "lower-affine" to %functions : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}
