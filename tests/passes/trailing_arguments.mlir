// RUN: tilewright opt --transform-interpreter="entry-point=other debug-bind-trailing-args=arith.addi,^arith.muli,#3;4" %s 2>&1 | FileCheck %s
// RUN: not tilewright opt --transform-interpreter="entry-point=other debug-bind-trailing-args=arith.addi" %s 2>&1 | FileCheck %s --check-prefix=COUNT
// RUN: not tilewright opt --transform-interpreter="entry-point=other debug-bind-trailing-args=#1,arith.muli,#3" %s 2>&1 | FileCheck %s --check-prefix=KIND

// CHECK: remark: 3 : i64, 4 : i64
// CHECK: arith.addi {{.*}} {bound}
// CHECK-NEXT: arith.muli {{.*}} {defines}
// COUNT: takes 4 arguments, but is given 2
// KIND: an argument of type !transform.any_op is given the wrong kind
func.func @f(%x: i32) -> i32 {
  %0 = arith.addi %x, %x : i32
  %1 = arith.muli %0, %x : i32
  return %1 : i32
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @other(%root: !transform.any_op, %ops: !transform.any_op, %values: !transform.any_value,
                                  %numbers: !transform.param<i64>) {
    transform.annotate %ops "bound" : !transform.any_op
    %owner = transform.get_defining_op %values : (!transform.any_value) -> !transform.any_op
    transform.annotate %owner "defines" : !transform.any_op
    transform.debug.emit_param_as_remark %numbers : !transform.param<i64>
    transform.yield
  }
}
