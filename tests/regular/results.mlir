// Independent results of a sum get ops of their own, and what one stores the other reads.
// RUN: tilewright build %s --entry stored_and_summed --emit mlir | FileCheck %s
// EXEC: @moments
// EXEC: @stored_and_summed

// CHECK: vector.load
// CHECK-NOT: math.exp

#all = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>

func.func @moments(%x: tensor<7x83xf32>, %a: tensor<7xf32>, %b: tensor<7xf32>) -> (tensor<7xf32>, tensor<7xf32>) {
  %r:2 = linalg.generic {indexing_maps = [#all, #row, #row], iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<7x83xf32>) outs(%a, %b : tensor<7xf32>, tensor<7xf32>) {
  ^bb0(%v: f32, %sum: f32, %squares: f32):
    %square = arith.mulf %v, %v : f32
    %s = arith.addf %sum, %v : f32
    %q = arith.addf %squares, %square : f32
    linalg.yield %s, %q : f32, f32
  } -> (tensor<7xf32>, tensor<7xf32>)
  return %r#0, %r#1 : tensor<7xf32>, tensor<7xf32>
}

func.func @stored_and_summed(%x: tensor<7x83xf32>, %a: tensor<7xf32>) -> (tensor<7xf32>, tensor<7x83xf32>) {
  %blank = tensor.empty() : tensor<7x83xf32>
  %r:2 = linalg.generic {indexing_maps = [#all, #row, #all], iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<7x83xf32>) outs(%a, %blank : tensor<7xf32>, tensor<7x83xf32>) {
  ^bb0(%v: f32, %sum: f32, %old: f32):
    %e = math.exp %v : f32
    %s = arith.addf %sum, %e : f32
    linalg.yield %s, %e : f32, f32
  } -> (tensor<7xf32>, tensor<7x83xf32>)
  return %r#0, %r#1 : tensor<7xf32>, tensor<7x83xf32>
}
