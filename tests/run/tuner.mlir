// The tuner writes a schedule that `run` takes: the automatic one, or the file's with its knobs set.
// RUN: tilewright tune %s --budget 0 --schedule auto | FileCheck %s --check-prefix=AUTO
// RUN: tilewright tune %s --budget 0.5 --schedule auto | tilewright run %s --schedule -
// RUN: tilewright tune %s --budget 5 -v 2>&1 | FileCheck %s
// RUN: tilewright tune %s --budget 0 | tilewright run %s --schedule -
// AUTO: // %matmul0 sums into a tile of registers
// AUTO: transform.tw.vectorize
// CHECK: dropped rows=2: {{.*}}error
// CHECK: tried 2 candidates
// CHECK-NOT: func.func
// CHECK: transform.tune.knob<"rows"> = {{[35]}} : i64 from
func.func @main(%a: tensor<19x7xf32>, %b: tensor<7x21xf32>, %c: tensor<19x21xf32>) -> tensor<19x21xf32> {
  %d = linalg.matmul ins(%a, %b : tensor<19x7xf32>, tensor<7x21xf32>) outs(%c : tensor<19x21xf32>) -> tensor<19x21xf32>
  return %d : tensor<19x21xf32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %rows = transform.tune.knob<"rows"> options = [3, 5, -1] -> !transform.param<i64>
    %matmul = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %tile, %loop = transform.structured.tile_using_for %matmul tile_sizes [%rows] : (!op, !transform.param<i64>) -> (!op, !op)
    transform.yield
  }
}
