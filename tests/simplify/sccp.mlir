// A value that is one constant on every path around a loop becomes that constant.
// RUN: tilewright opt --transform-interpreter %s | FileCheck %s
// EXEC: @around_a_loop

// CHECK-LABEL: @around_a_loop
// CHECK: return %c1_i32, %{{[0-9]+}}#1
func.func @around_a_loop(%x: i32) -> (i32, i32) {
  %one = arith.constant 1 : i32
  %five = arith.constant 5 : i32
  %result:2 = scf.for %i = %one to %five step %one iter_args(%same = %one, %count = %one) -> (i32, i32) : i32 {
    %holds = arith.cmpi eq, %same, %one : i32
    %next = scf.if %holds -> i32 {
      scf.yield %same : i32
    } else {
      scf.yield %x : i32
    }
    %more = arith.addi %count, %next : i32
    scf.yield %next, %more : i32, i32
  }
  return %result#0, %result#1 : i32, i32
}

// CHECK-LABEL: transform.with_named_sequence
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %functions = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    %done = transform.apply_registered_pass "sccp" to %functions : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}
