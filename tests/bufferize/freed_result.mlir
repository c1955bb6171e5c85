// A buffer that is returned must not be freed.
// RUN: not tilewright opt --transform-interpreter %s 2>&1 | FileCheck %s
// CHECK: error: {{.*}} would be freed at the end of the block, while its contents are still needed
// CHECK: note: they are needed here
// CHECK: help: leave out `emit_dealloc`
func.func @main(%a: tensor<5x7xf32>, %b: tensor<7x3xf32>, %c: tensor<5x3xf32>) -> tensor<5x3xf32> {
  %r = linalg.matmul ins(%a, %b : tensor<5x7xf32>, tensor<7x3xf32>) outs(%c : tensor<5x3xf32>) -> tensor<5x3xf32>
  return %r : tensor<5x3xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.matmul"]} in %root : (!transform.any_op) -> !transform.any_op
    %buffer, %new = transform.structured.bufferize_to_allocation %op {emit_dealloc} : !transform.any_op
    transform.yield
  }
}
