// A step without effect says why.
// RUN: tilewright opt --transform-interpreter --split-input-file %s 2>&1 | FileCheck %s

// CHECK: warning: this matches no op
// CHECK: help: there is no op named `linalg.matmull`; did you mean `linalg.matmul`?
// CHECK: warning: this matches no op
// CHECK: help: at this point of the script the target holds linalg.matmul
// CHECK: warning: this step has no effect: no loop has a size other than 0
// CHECK: warning: this step has no effect: the operands have the padded shapes already
// CHECK: warning: this step has no effect: loop d0 ends at or before the split point
// CHECK: warning: a `scf.for` has left this step's handle
!op = !transform.any_op
func.func @idle(%a: tensor<5x7xf32>, %b: tensor<7x6xf32>, %c: tensor<5x6xf32>) -> tensor<5x6xf32> {
  %r = linalg.matmul ins(%a, %b : tensor<5x7xf32>, tensor<7x6xf32>) outs(%c : tensor<5x6xf32>) -> tensor<5x6xf32>
  return %r : tensor<5x6xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %misspelt = transform.structured.match ops{["linalg.matmull"]} in %root : (!op) -> !op
    %absent = transform.structured.match ops{["linalg.fill"]} in %root : (!op) -> !op
    %op = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %same = transform.structured.tile_using_for %op tile_sizes [0] : (!op) -> (!op)
    %padded, %pads, %copy = transform.structured.pad %same {padding_dimensions = [0]} : (!op) -> (!op, !op, !op)
    %whole = transform.structured.split %padded after 5 {dimension = 0} : !op
    %tile, %once = transform.structured.tile_using_for %whole tile_sizes [5] : (!op) -> (!op, !op)
    %function = transform.structured.match ops{["func.func"]} in %root : (!op) -> !op
    transform.apply_patterns to %function {
      transform.apply_patterns.canonicalization
    } : !op
    transform.annotate %once "gone" : !op
    transform.yield
  }
}
