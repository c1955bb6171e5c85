// A reduction of a pair is tiled as plain reductions, which keep its ties and its NaN.
// RUN: tilewright opt %s --transform-interpreter | FileCheck %s
// EXEC: @search
// EXEC: @special
// EXEC: @online

// CHECK-LABEL: func.func @search
// CHECK: scf.for
// CHECK: linalg.reduce
// CHECK-LABEL: func.func @online
// CHECK: scf.forall
// CHECK: linalg.reduce

#all = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>

func.func @search(%x: tensor<3x?xf32>) -> (tensor<3xf32>, tensor<3xi64>) {
  %low = arith.constant dense<0xFF800000> : tensor<3xf32>
  %zero = arith.constant dense<0> : tensor<3xi64>
  %r:2 = linalg.generic {indexing_maps = [#all, #row, #row], iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<3x?xf32>) outs(%low, %zero : tensor<3xf32>, tensor<3xi64>) attrs = {search} {
  ^bb0(%v: f32, %best: f32, %at: i64):
    %j = linalg.index 1 : index
    %here = arith.index_cast %j : index to i64
    %max = arith.maximumf %v, %best : f32
    %wins = arith.cmpf ogt, %v, %best : f32
    %place = arith.select %wins, %here, %at : i64
    linalg.yield %max, %place : f32, i64
  } -> (tensor<3xf32>, tensor<3xi64>)
  return %r#0, %r#1 : tensor<3xf32>, tensor<3xi64>
}

func.func @special() -> (tensor<3xf32>, tensor<3xi64>) {
  %x = arith.constant dense<[[1.0, 2.0, 7.0, 3.0, 7.0, 0.0], [1.0, 2.0, 0x7FC00000, 3.0, 9.0, 0.0], [0.0, 0.0, 0.0, 0.0, 0.0, 0x7F800000]]> : tensor<3x6xf32>
  %open = tensor.cast %x : tensor<3x6xf32> to tensor<3x?xf32>
  %r:2 = call @search(%open) : (tensor<3x?xf32>) -> (tensor<3xf32>, tensor<3xi64>)
  return %r#0, %r#1 : tensor<3xf32>, tensor<3xi64>
}

func.func @online(%x: tensor<4x37xf32>, %m: tensor<4xf32>, %s: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  %r:2 = linalg.generic {indexing_maps = [#all, #row, #row], iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<4x37xf32>) outs(%m, %s : tensor<4xf32>, tensor<4xf32>) attrs = {online} {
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

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %search = transform.structured.match attributes {search} in %root : (!op) -> !op
    %a:6 = transform.structured.tile_reduction_using_for %search by tile_sizes = [0, 4] : (!op) -> (!op, !op, !op, !op, !op, !op)
    %online = transform.structured.match attributes {online} in %root : (!op) -> !op
    %b:6 = transform.structured.tile_reduction_using_forall %online by num_threads = [0, 3] : (!op) -> (!op, !op, !op, !op, !op, !op)
    transform.yield
  }
}
