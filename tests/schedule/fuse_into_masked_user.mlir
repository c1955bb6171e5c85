// A mask holds one op, so a producer that is copied to a masked user goes before the mask.
// RUN: tilewright opt --transform-interpreter %s | FileCheck %s
// EXEC: @masked
// CHECK: scf.for
// CHECK: linalg.add
// CHECK-NEXT: vector.mask

func.func @masked(%a: tensor<3xf32>, %start: vector<4xf32>) -> vector<4xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %zero = arith.constant 0.0 : f32
  %mask = vector.create_mask %c3 : vector<4xi1>
  %twice = linalg.add ins(%a, %a : tensor<3xf32>, tensor<3xf32>) outs(%a : tensor<3xf32>) -> tensor<3xf32>
  %r = scf.for %i = %c0 to %c3 step %c1 iter_args(%sum = %start) -> vector<4xf32> {
    %v = vector.mask %mask { vector.transfer_read %twice[%c0], %zero : tensor<3xf32>, vector<4xf32> } : vector<4xi1> -> vector<4xf32>
    %new = arith.addf %sum, %v : vector<4xf32>
    scf.yield %new : vector<4xf32>
  }
  return %r : vector<4xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.add"]} in %root : (!transform.any_op) -> !transform.any_op
    %loop = transform.structured.match ops{["scf.for"]} in %root : (!transform.any_op) -> !transform.any_op
    %fused, %same = transform.structured.fuse_into_containing_op %op into %loop : (!transform.any_op, !transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}
