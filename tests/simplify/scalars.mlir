// Constants fold and identities apply, but not those that a NaN or a -0 would break.
// RUN: tilewright opt --transform-interpreter %s | FileCheck %s
// EXEC: @integers
// EXEC: @floats
// EXEC: @indices

// CHECK-LABEL: @integers
// CHECK-DAG: arith.constant -4 : i8
// CHECK-DAG: arith.constant 11 : i32
// CHECK-NOT: arith.muli
// CHECK-NOT: arith.floordivsi
func.func @integers(%x: i32) -> (i32, i8) {
  %one = arith.constant 1 : i32
  %ten = arith.constant 10 : i32
  %a = arith.muli %one, %x : i32
  %b = arith.addi %a, %ten : i32
  %c = arith.addi %b, %one : i32
  %minus_seven = arith.constant -7 : i8
  %two = arith.constant 2 : i8
  %d = arith.floordivsi %minus_seven, %two : i8
  return %c, %d : i32, i8
}

// CHECK-LABEL: @floats
// CHECK: arith.addf
// CHECK-NEXT: arith.mulf
// CHECK-NEXT: return
func.func @floats(%x: f32) -> f32 {
  %zero = arith.constant 0.0 : f32
  %one = arith.constant 1.0 : f32
  %a = arith.addf %x, %zero : f32
  %b = arith.divf %a, %one : f32
  %c = arith.mulf %b, %zero : f32
  return %c : f32
}

// CHECK-LABEL: @indices
// CHECK: affine.min
// CHECK-NOT: affine.
func.func @indices(%t: tensor<?xf32>) -> index {
  %zero = arith.constant 0 : index
  %n = tensor.dim %t, %zero : tensor<?xf32>
  %a = affine.apply affine_map<(d) -> (d * 2 + 1)>(%n)
  %b = affine.min affine_map<(d) -> (d, 40)>(%a)
  %c = affine.min affine_map<(d, e) -> (d, 30, e + 2)>(%b, %a)
  return %c : index
}

// CHECK-LABEL: transform.with_named_sequence
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %functions = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %functions {
      transform.apply_patterns.canonicalization
    } : !transform.any_op
    transform.yield
  }
}
