// Iterations that share a sum race, although one thread gets the right values.
// RUN: not tilewright check %s --unchecked 2>&1 | FileCheck %s
// RUN: not tilewright check %s --unchecked --entry large 2>&1 | FileCheck %s
// CHECK: error: step 2 of 3, `transform.structured.tile_using_forall`, has a race
// CHECK: two iterations of this `scf.forall` touch element [0, 0]
// CHECK: iteration [0] writes it
// CHECK: iteration [1]
!op = !transform.any_op
func.func @main(%a: tensor<5x7xf32>, %b: tensor<7x6xf32>, %c: tensor<5x6xf32>) -> tensor<5x6xf32> {
  %r = linalg.matmul ins(%a, %b : tensor<5x7xf32>, tensor<7x6xf32>) outs(%c : tensor<5x6xf32>) -> tensor<5x6xf32>
  return %r : tensor<5x6xf32>
}
func.func @large(%a: tensor<64x4200xf32>, %b: tensor<4200x64xf32>, %c: tensor<64x64xf32>) -> tensor<64x64xf32> {
  %r = linalg.matmul ins(%a, %b : tensor<64x4200xf32>, tensor<4200x64xf32>) outs(%c : tensor<64x64xf32>) -> tensor<64x64xf32>
  return %r : tensor<64x64xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %matmul = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %part, %threads = transform.structured.tile_using_forall %matmul num_threads [0, 0, 4] : (!op) -> (!op, !op)
    %rows, %loop = transform.structured.tile_using_for %part tile_sizes [2] : (!op) -> (!op, !op)
    transform.yield
  }
}
