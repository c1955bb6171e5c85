// A script in a file of its own may be a top-level `alternatives`, and may lend sequences to others.
// RUN: tilewright opt --transform-preload-library=transform-library-paths=%S/inputs/alternatives.mlir --transform-interpreter %s | FileCheck %s --check-prefix=TOP
// RUN: tilewright opt --transform-preload-library=transform-library-paths=%S/inputs/library.mlir --transform-interpreter=entry-point=start %s | FileCheck %s --check-prefix=NAMED
// RUN: not tilewright opt --transform-interpreter=entry-point=start %s 2>&1 | FileCheck %s --check-prefix=MISSING

// TOP: linalg.matmul {second}
// NAMED: linalg.generic
// MISSING: error: unresolved external named sequence @make_generic
!op = !transform.any_op
func.func @main(%a: tensor<5x7xf32>, %b: tensor<7x6xf32>, %c: tensor<5x6xf32>) -> tensor<5x6xf32> {
  %r = linalg.matmul ins(%a, %b : tensor<5x7xf32>, tensor<7x6xf32>) outs(%c : tensor<5x6xf32>) -> tensor<5x6xf32>
  return %r : tensor<5x6xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence private @make_generic(!op {transform.consumed})
  transform.named_sequence @start(%root: !op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    transform.include @make_generic failures(propagate) (%op) : (!op) -> ()
    transform.yield
  }
}
