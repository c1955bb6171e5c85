// Loops that run once and branches that are decided give way to their bodies.
// RUN: tilewright opt --transform-interpreter %s | FileCheck %s
// EXEC: @once
// EXEC: @unchanged_value

// CHECK-LABEL: @once
// CHECK-NOT: scf.
// CHECK: tensor.insert_slice
// CHECK-NOT: scf.
func.func @once(%t: tensor<7xf32>, %part: tensor<3xf32>) -> tensor<7xf32> {
  %two = arith.constant 2 : index
  %five = arith.constant 5 : index
  %true = arith.constant true
  %result = scf.for %i = %two to %five step %five iter_args(%carried = %t) -> tensor<7xf32> {
    %next = scf.if %true -> tensor<7xf32> {
      %all = scf.forall (%j) in (1) shared_outs(%shared = %carried) -> tensor<7xf32> {
        %at = arith.addi %i, %j : index
        scf.forall.in_parallel {
          tensor.parallel_insert_slice %part into %shared[%at] [3] [1] : tensor<3xf32> into tensor<7xf32>
        }
      }
      scf.yield %all : tensor<7xf32>
    } else {
      scf.yield %carried : tensor<7xf32>
    }
    scf.yield %next : tensor<7xf32>
  }
  return %result : tensor<7xf32>
}

// CHECK-LABEL: @unchanged_value
// CHECK: scf.for {{.*}} -> (f32)
func.func @unchanged_value(%x: f32, %y: f32) -> (f32, f32) {
  %zero = arith.constant 0 : index
  %two = arith.constant 2 : index
  %seven = arith.constant 7 : index
  %result:2 = scf.for %i = %zero to %seven step %two iter_args(%same = %x, %sum = %y) -> (f32, f32) {
    %next = arith.addf %sum, %same : f32
    scf.yield %same, %next : f32, f32
  }
  return %result#0, %result#1 : f32, f32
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
