// Sizes that were checked against each other on entry need no check in the loops, and edges whose
// sizes are known only at run time are masked.
// RUN: tilewright build %s --emit mlir | FileCheck %s
// EXEC: @main
// CHECK-NOT: cf.assert
// CHECK: vector.maskedload
// CHECK-NOT: cf.assert
func.func @main(%a: tensor<?x?xf32>, %b: tensor<?x?xf32>, %c: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %d = linalg.matmul ins(%a, %b : tensor<?x?xf32>, tensor<?x?xf32>) outs(%c : tensor<?x?xf32>) -> tensor<?x?xf32>
  return %d : tensor<?x?xf32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %matmul = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %block, %blocks = transform.structured.tile_using_forall %matmul tile_sizes [7, 0] : (!op) -> (!op, !op)
    %tile, %loops:3 = transform.structured.tile_using_for %block tile_sizes [3, 8, 4] : (!op) -> (!op, !op, !op, !op)
    transform.structured.vectorize %tile vector_sizes [3, 8, 4] : !op
    transform.yield
  }
}
