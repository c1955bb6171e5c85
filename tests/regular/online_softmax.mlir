// A sum that follows a running maximum becomes two plain reductions, with NaN where it had NaN.
// RUN: tilewright tune %s --entry online --budget 0 | FileCheck %s
// EXEC: @online
// EXEC: @infinities
// EXEC: @no_terms

// CHECK: transform.tw.regularize

#all = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>

func.func @online(%x: tensor<4x?xf32>, %m: tensor<4xf32>, %s: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  %r:2 = linalg.generic {indexing_maps = [#all, #row, #row], iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<4x?xf32>) outs(%m, %s : tensor<4xf32>, tensor<4xf32>) {
  ^bb0(%v: f32, %old: f32, %sum: f32):
    %new = arith.maximumf %v, %old : f32
    %rise = arith.subf %old, %new : f32
    %factor = math.exp %rise : f32
    %kept = arith.mulf %factor, %sum : f32
    %below = arith.subf %v, %new : f32
    %term = math.exp %below : f32
    %total = arith.addf %kept, %term : f32
    linalg.yield %new, %total : f32, f32
  } -> (tensor<4xf32>, tensor<4xf32>)
  return %r#0, %r#1 : tensor<4xf32>, tensor<4xf32>
}

func.func @infinities() -> (tensor<4xf32>, tensor<4xf32>) {
  %x = arith.constant dense<[[1.0, 2.0, 3.0], [0xFF800000, 2.0, 3.0], [1.0, 0xFF800000, 3.0], [1.0, 0x7F800000, 3.0]]> : tensor<4x3xf32>
  %open = tensor.cast %x : tensor<4x3xf32> to tensor<4x?xf32>
  %m = arith.constant dense<0xFF800000> : tensor<4xf32>
  %s = arith.constant dense<0.0> : tensor<4xf32>
  %r:2 = call @online(%open, %m, %s) : (tensor<4x?xf32>, tensor<4xf32>, tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>)
  return %r#0, %r#1 : tensor<4xf32>, tensor<4xf32>
}

func.func @no_terms(%s: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  %c0 = arith.constant 0 : index
  %x = tensor.empty(%c0) : tensor<4x?xf32>
  %m = arith.constant dense<0xFF800000> : tensor<4xf32>
  %r:2 = call @online(%x, %m, %s) : (tensor<4x?xf32>, tensor<4xf32>, tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>)
  return %r#0, %r#1 : tensor<4xf32>, tensor<4xf32>
}
