// The place of a maximum or minimum is found by plain reductions, with ties, NaN and infinities.
// RUN: tilewright tune %s --entry first_maximum --budget 0 | FileCheck %s
// RUN: tilewright run %s --entry special | FileCheck %s --check-prefix SPECIAL
// EXEC: @first_maximum
// EXEC: @last_minimum
// EXEC: @columns
// EXEC: @special

// CHECK: transform.tw.regularize
// CHECK: sums along rows
// SPECIAL: [1, 0, 0, 1, 0, 2]

#all = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>
#column = affine_map<(i, j) -> (j)>

func.func @first_maximum(%x: tensor<6x?xf32>) -> (tensor<6xf32>, tensor<6xi64>) {
  %low = arith.constant dense<0xFF800000> : tensor<6xf32>
  %zero = arith.constant dense<0> : tensor<6xi64>
  %r:2 = linalg.generic {indexing_maps = [#all, #row, #row], iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<6x?xf32>) outs(%low, %zero : tensor<6xf32>, tensor<6xi64>) {
  ^bb0(%v: f32, %best: f32, %at: i64):
    %j = linalg.index 1 : index
    %here = arith.index_cast %j : index to i64
    %max = arith.maximumf %v, %best : f32
    %wins = arith.cmpf ogt, %v, %best : f32
    %place = arith.select %wins, %here, %at : i64
    linalg.yield %max, %place : f32, i64
  } -> (tensor<6xf32>, tensor<6xi64>)
  return %r#0, %r#1 : tensor<6xf32>, tensor<6xi64>
}

func.func @last_minimum(%x: tensor<5x301xi8>, %start: tensor<5xi8>, %old: tensor<5xi32>) -> (tensor<5xi32>, tensor<5xi8>) {
  %r:2 = linalg.generic {indexing_maps = [#all, #row, #row], iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<5x301xi8>) outs(%old, %start : tensor<5xi32>, tensor<5xi8>) {
  ^bb0(%v: i8, %at: i32, %best: i8):
    %j = linalg.index 1 : index
    %here = arith.index_cast %j : index to i32
    %wins = arith.cmpi sge, %best, %v : i8
    %min = arith.select %wins, %v, %best : i8
    %place = arith.select %wins, %here, %at : i32
    linalg.yield %place, %min : i32, i8
  } -> (tensor<5xi32>, tensor<5xi8>)
  return %r#0, %r#1 : tensor<5xi32>, tensor<5xi8>
}

func.func @columns(%x: tensor<37x21xf32>, %start: tensor<21xf32>, %old: tensor<21xindex>) -> (tensor<21xf32>, tensor<21xindex>) {
  %r:2 = linalg.generic {indexing_maps = [#all, #column, #column], iterator_types = ["reduction", "parallel"]}
      ins(%x : tensor<37x21xf32>) outs(%start, %old : tensor<21xf32>, tensor<21xindex>) {
  ^bb0(%v: f32, %best: f32, %at: index):
    %i = linalg.index 0 : index
    %wins = arith.cmpf olt, %v, %best : f32
    %min = arith.select %wins, %v, %best : f32
    %place = arith.select %wins, %i, %at : index
    linalg.yield %min, %place : f32, index
  } -> (tensor<21xf32>, tensor<21xindex>)
  return %r#0, %r#1 : tensor<21xf32>, tensor<21xindex>
}

func.func @special() -> (tensor<6xf32>, tensor<6xi64>) {
  %rows = arith.constant dense<[[1.0, 3.0, 3.0], [0x7FC00000, 5.0, 6.0], [0xFF800000, 0xFF800000, 0xFF800000],
                                [1.0, 2.0, 0x7FC00000], [-0.0, 0.0, -1.0], [1.0, 0xFF800000, 0x7F800000]]> : tensor<6x3xf32>
  %x = tensor.cast %rows : tensor<6x3xf32> to tensor<6x?xf32>
  %r:2 = call @first_maximum(%x) : (tensor<6x?xf32>) -> (tensor<6xf32>, tensor<6xi64>)
  return %r#0, %r#1 : tensor<6xf32>, tensor<6xi64>
}
