// Sequences, loops over handles, matchers and rollback.
// RUN: tilewright opt --transform-interpreter --split-input-file %s | FileCheck %s

// A failed alternative leaves no trace.
// CHECK-LABEL: @second_choice
// CHECK-NOT: scf.forall
// CHECK: scf.for
// CHECK: linalg.matmul {chosen}
// EXEC: @second_choice
!op = !transform.any_op
func.func @second_choice(%a: tensor<5x7xf32>, %b: tensor<7x6xf32>, %c: tensor<5x6xf32>) -> tensor<5x6xf32> {
  %r = linalg.matmul ins(%a, %b : tensor<5x7xf32>, tensor<7x6xf32>) outs(%c : tensor<5x6xf32>) -> tensor<5x6xf32>
  return %r : tensor<5x6xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %function = transform.structured.match ops{["func.func"]} in %root : (!op) -> !op
    %result = transform.alternatives %function : !op -> !op {
    ^bb0(%scope: !transform.any_op):
      %op = transform.structured.match ops{["linalg.matmul"]} in %scope : (!op) -> !op
      %tile, %loop = transform.structured.tile_using_forall %op tile_sizes [2] : (!op) -> (!op, !op)
      %impossible = transform.structured.decompose %tile : (!op) -> !op
      transform.yield %impossible : !op
    }, {
    ^bb0(%scope: !transform.any_op):
      %op = transform.structured.match ops{["linalg.matmul"]} in %scope : (!op) -> !op
      %tile, %loop = transform.structured.tile_using_for %op tile_sizes [2] : (!op) -> (!op, !op)
      transform.yield %tile : !op
    }
    transform.annotate %result "chosen" : !op
    transform.yield
  }
}

// -----

// A suppressed failure leaves an empty handle, and the sequence goes on.
// CHECK-LABEL: @suppressed
// CHECK: linalg.matmul {left = 0 : i64}
!op = !transform.any_op
func.func @suppressed(%a: tensor<5x7xf32>, %b: tensor<7x6xf32>, %c: tensor<5x6xf32>) -> tensor<5x6xf32> {
  %r = linalg.matmul ins(%a, %b : tensor<5x7xf32>, tensor<7x6xf32>) outs(%c : tensor<5x6xf32>) -> tensor<5x6xf32>
  return %r : tensor<5x6xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @hopeless(%op: !op {transform.consumed}) -> !transform.param<i64> {
    %none = transform.structured.decompose %op : (!op) -> !op
    %count = transform.num_associations %none : (!op) -> !transform.param<i64>
    transform.yield %count : !transform.param<i64>
  }
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %count = transform.include @hopeless failures(suppress) (%op) : (!op) -> !transform.param<i64>
    %again = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    transform.annotate %again "left" = %count : !op, !transform.param<i64>
    transform.yield
  }
}

// -----

// The matcher captures the reduction's extent, and the action tiles by it.
// CHECK-LABEL: @matched
// CHECK: linalg.fill
// CHECK: scf.for {{.*}} step %c7
// EXEC: @matched
!op = !transform.any_op
func.func @matched(%a: tensor<9x7xf32>, %b: tensor<7x6xf32>, %c: tensor<9x6xf32>) -> tensor<9x6xf32> {
  %one = arith.constant 1.0 : f32
  %f = linalg.fill ins(%one : f32) outs(%c : tensor<9x6xf32>) -> tensor<9x6xf32>
  %r = linalg.matmul ins(%a, %b : tensor<9x7xf32>, tensor<7x6xf32>) outs(%f : tensor<9x6xf32>) -> tensor<9x6xf32>
  return %r : tensor<9x6xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @contraction(%candidate: !op {transform.readonly}) -> (!op, !transform.param<i64>) {
    %op, %depth = transform.match.structured %candidate : (!op) -> (!op, !transform.param<i64>) {
    ^bb0(%it: !op):
      transform.match.structured.body %it {contraction = ["arith.mulf", "arith.addf"]} : !op
      transform.match.structured.input %it[all] {projected_permutation} : !op
      %producer = transform.match.structured.init %it[0] : (!op) -> !op
      transform.match.operation_name %producer ["linalg.fill"] : !op
      %rank = transform.match.structured.rank %it : (!op) -> !transform.param<i64>
      %three = transform.param.constant 3 : i64 -> !transform.param<i64>
      transform.match.param.cmpi eq %rank, %three : !transform.param<i64>
      %k = transform.match.structured.dim %it[-1] {reduction} : (!op) -> !transform.param<i64>
      transform.match.structured.yield %it, %k : !op, !transform.param<i64>
    }
    transform.yield %op, %depth : !op, !transform.param<i64>
  }
  transform.named_sequence @tile(%op: !op {transform.consumed}, %size: !transform.param<i64> {transform.readonly}) {
    %tile, %loop = transform.structured.tile_using_for %op tile_sizes [%size] : (!op, !transform.param<i64>) -> (!op, !op)
    transform.yield
  }
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %function = transform.structured.match ops{["func.func"]} in %root : (!op) -> !op
    %same = transform.foreach_match in %function @contraction -> @tile : (!op) -> !op
    transform.yield
  }
}

// -----

// Handles follow an op that a pattern or a hoisting rebuilds.
// CHECK-LABEL: @followed
// CHECK: linalg.matmul {still_here}
// CHECK: } {loop_too}
// EXEC: @followed
!op = !transform.any_op
func.func @followed(%a: tensor<5x7xf32>, %b: tensor<7x6xf32>, %c: tensor<5x6xf32>) -> tensor<5x6xf32> {
  %r = linalg.matmul ins(%a, %b : tensor<5x7xf32>, tensor<7x6xf32>) outs(%c : tensor<5x6xf32>) -> tensor<5x6xf32>
  return %r : tensor<5x6xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %tile, %rows, %steps = transform.structured.tile_using_for %op tile_sizes [1, 0, 2] : (!op) -> (!op, !op, !op)
    transform.loop.hoist_loop_invariant_subsets %steps : !op
    %function = transform.structured.match ops{["func.func"]} in %root : (!op) -> !op
    transform.apply_patterns to %function {
      transform.apply_patterns.canonicalization
    } : !op
    transform.annotate %tile "still_here" : !op
    transform.annotate %steps "loop_too" : !op
    transform.yield
  }
}

// -----

// A script may be a bare sequence. An argument for one kind of op stands for all of that kind.
// CHECK-LABEL: @bare
// CHECK: linalg.generic
// EXEC: @bare
!op = !transform.any_op
func.func @bare(%a: tensor<5x7xf32>, %b: tensor<7x6xf32>, %c: tensor<5x6xf32>) -> tensor<5x6xf32> {
  %r = linalg.matmul ins(%a, %b : tensor<5x7xf32>, tensor<7x6xf32>) outs(%c : tensor<5x6xf32>) -> tensor<5x6xf32>
  return %r : tensor<5x6xf32>
}

transform.sequence failures(propagate) {
^bb0(%op: !transform.op<"linalg.matmul">):
  %generic = transform.structured.generalize %op : (!transform.op<"linalg.matmul">) -> !op
}
