// Invariant ops leave a loop, except one that could trap where the loop never runs.
// RUN: tilewright opt --transform-interpreter %s | FileCheck %s
// EXEC: @never_runs

// CHECK-LABEL: @never_runs
// CHECK: arith.muli
// CHECK-NEXT: scf.for
// CHECK-NEXT: arith.divsi
func.func @never_runs(%x: i32) -> i32 {
  %one = arith.constant 1 : index
  %zero = arith.constant 0 : i32
  %result = scf.for %i = %one to %one step %one iter_args(%sum = %x) -> i32 {
    %square = arith.muli %x, %x : i32
    %quotient = arith.divsi %square, %zero : i32
    %next = arith.addi %sum, %quotient : i32
    scf.yield %next : i32
  }
  return %result : i32
}

// CHECK-LABEL: transform.with_named_sequence
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %functions = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    %done = transform.apply_registered_pass "loop-invariant-code-motion" to %functions : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}
