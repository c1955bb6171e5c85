// Loops of one iteration go, and slices make up for them.
// RUN: tilewright opt --transform-interpreter %s | FileCheck %s
// EXEC: @unit_loops

// CHECK-LABEL: @unit_loops
// CHECK: iterator_types = ["parallel", "reduction"]} ins(%{{.*}} : tensor<?x5xf32>)
// CHECK: tensor.pad
// CHECK: tensor<?xf32> to tensor<?xf32>
// CHECK: tensor.insert_slice
func.func @unit_loops(%a: tensor<1x?x1x5xf32>, %b: tensor<?x1xf32>, %x: f32) -> tensor<?x1xf32> {
  %sums = linalg.generic {indexing_maps = [affine_map<(n, i, m, k) -> (n, i, m, k)>, affine_map<(n, i, m, k) -> (i, m)>],
                          iterator_types = ["reduction", "parallel", "parallel", "reduction"]}
      ins(%a : tensor<1x?x1x5xf32>) outs(%b : tensor<?x1xf32>) {
  ^bb0(%element: f32, %sum: f32):
    %next = arith.addf %element, %sum : f32
    linalg.yield %next : f32
  } -> tensor<?x1xf32>
  %padded = tensor.pad %sums low[2, 0] high[1, 0] {
  ^bb0(%i: index, %j: index):
    tensor.yield %x : f32
  } : tensor<?x1xf32> to tensor<?x1xf32>
  return %padded : tensor<?x1xf32>
}

// CHECK-LABEL: transform.with_named_sequence
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %functions = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %functions {
      transform.apply_patterns.linalg.fold_unit_extent_dims_via_slices
    } : !transform.any_op
    transform.yield
  }
}
