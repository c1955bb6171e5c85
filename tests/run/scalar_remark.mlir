// `run` mentions a large op that its schedule has left scalar.
// RUN: tilewright run %s 2>&1 | FileCheck %s
// RUN: tilewright run %s --schedule auto 2>&1 | FileCheck %s --check-prefix AUTO

// CHECK: this op computes one element at a time, about 1000000 times
// CHECK: `tilewright explain` says why
// AUTO-NOT: one element at a time
// AUTO: compiled in
func.func @main(%a: tensor<100x100xf32>) -> tensor<100x100xf32> {
  %c = linalg.matmul ins(%a, %a : tensor<100x100xf32>, tensor<100x100xf32>) outs(%a : tensor<100x100xf32>) -> tensor<100x100xf32>
  return %c : tensor<100x100xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.matmul"]} in %root : (!transform.any_op) -> !transform.any_op
    %tile, %loop = transform.structured.tile_using_for %op tile_sizes [10] : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}
