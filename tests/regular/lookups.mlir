// Odd indices and bodies with assertions become vector code, and still fail where they did.
// RUN: tilewright build %s --entry flipped --emit mlir | FileCheck %s
// RUN: tilewright build %s --entry asserted --emit mlir | FileCheck %s
// RUN: tilewright build %s --entry doubled --emit asm --cpu x86-64-v4 --target x86_64-linux-gnu | FileCheck %s --check-prefix SHUFFLE
// RUN: not tilewright run %s --entry asserted --input 38 2>&1 | FileCheck %s --check-prefix FAILS
// EXEC: @flipped
// EXEC: @doubled
// EXEC: @rolled
// EXEC: @scattered
// EXEC: @within

// CHECK: vector.gather
// SHUFFLE: vperm
// FAILS: the index is too large

#all = affine_map<(i, j) -> (i, j)>

func.func @flipped(%x: tensor<5x70xf32>, %y: tensor<5x70xf32>) -> tensor<5x70xf32> {
  %r = linalg.generic {indexing_maps = [affine_map<(i, j) -> (4 - i, 69 - j)>, #all], iterator_types = ["parallel", "parallel"]}
      ins(%x : tensor<5x70xf32>) outs(%y : tensor<5x70xf32>) {
  ^bb0(%v: f32, %old: f32):
    %s = arith.addf %v, %old : f32
    linalg.yield %s : f32
  } -> tensor<5x70xf32>
  return %r : tensor<5x70xf32>
}

func.func @doubled(%x: tensor<3x41xi32>, %y: tensor<6x82xi32>) -> tensor<6x82xi32> {
  %r = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i floordiv 2, j floordiv 2)>, #all], iterator_types = ["parallel", "parallel"]}
      ins(%x : tensor<3x41xi32>) outs(%y : tensor<6x82xi32>) {
  ^bb0(%v: i32, %old: i32):
    linalg.yield %v : i32
  } -> tensor<6x82xi32>
  return %r : tensor<6x82xi32>
}

func.func @rolled(%x: tensor<3x50xf64>, %y: tensor<3x50xf64>) -> tensor<3x50xf64> {
  %r = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, (j + 7) mod 50)>, #all], iterator_types = ["parallel", "parallel"]}
      ins(%x : tensor<3x50xf64>) outs(%y : tensor<3x50xf64>) {
  ^bb0(%v: f64, %old: f64):
    linalg.yield %v : f64
  } -> tensor<3x50xf64>
  return %r : tensor<3x50xf64>
}

func.func @scattered(%x: tensor<101x3xf32>, %y: tensor<3x101xf32>) -> tensor<3x101xf32> {
  %r = linalg.generic {indexing_maps = [affine_map<(i, j) -> ((j * 37) mod 101, i)>, #all], iterator_types = ["parallel", "parallel"]}
      ins(%x : tensor<101x3xf32>) outs(%y : tensor<3x101xf32>) {
  ^bb0(%v: f32, %old: f32):
    linalg.yield %v : f32
  } -> tensor<3x101xf32>
  return %r : tensor<3x101xf32>
}

func.func @asserted(%shift: index) -> tensor<4x33xf32> {
  %table = arith.constant dense<1.5> : tensor<70xf32>
  %blank = tensor.empty() : tensor<70xf32>
  %size = arith.constant 70 : index
  %ramp = linalg.generic {indexing_maps = [affine_map<(j) -> (j)>], iterator_types = ["parallel"]} outs(%blank : tensor<70xf32>) {
  ^bb0(%old: f32):
    %j = linalg.index 0 : index
    %n = arith.index_cast %j : index to i32
    %v = arith.sitofp %n : i32 to f32
    linalg.yield %v : f32
  } -> tensor<70xf32>
  %y = tensor.empty() : tensor<4x33xf32>
  %r = linalg.generic {indexing_maps = [#all], iterator_types = ["parallel", "parallel"]} outs(%y : tensor<4x33xf32>) {
  ^bb0(%old: f32):
    %j = linalg.index 1 : index
    %far = arith.maxsi %j, %shift : index
    %at = arith.addi %j, %far : index
    %fits = arith.cmpi ult, %at, %size : index
    cf.assert %fits, "the index is too large"
    %v = tensor.extract %ramp[%at] : tensor<70xf32>
    linalg.yield %v : f32
  } -> tensor<4x33xf32>
  return %r : tensor<4x33xf32>
}

func.func @within() -> tensor<4x33xf32> {
  %shift = arith.constant 37 : index
  %r = call @asserted(%shift) : (index) -> tensor<4x33xf32>
  return %r : tensor<4x33xf32>
}

// All channels look up the same scattered places, so they become the lanes.
// EXEC: @channels
func.func @channels(%x: tensor<2x19x4x8xf32>, %at: tensor<2x5x7xi32>, %out: tensor<2x19x5x7xf32>) -> tensor<2x19x5x7xf32> {
  %c3 = arith.constant 3 : i32
  %c7 = arith.constant 7 : i32
  %r = linalg.generic {indexing_maps = [affine_map<(n, c, i, j) -> (n, i, j)>, affine_map<(n, c, i, j) -> (n, c, i, j)>],
                       iterator_types = ["parallel", "parallel", "parallel", "parallel"]}
      ins(%at : tensor<2x5x7xi32>) outs(%out : tensor<2x19x5x7xf32>) {
  ^bb0(%place: i32, %unused: f32):
    %n = linalg.index 0 : index
    %c = linalg.index 1 : index
    %low = arith.andi %place, %c7 : i32
    %shifted = arith.shrui %place, %c3 : i32
    %high = arith.andi %shifted, %c3 : i32
    %column = arith.index_cast %low : i32 to index
    %row = arith.index_cast %high : i32 to index
    %a = tensor.extract %x[%n, %c, %row, %column] : tensor<2x19x4x8xf32>
    %b = tensor.extract %x[%n, %c, %row, %row] : tensor<2x19x4x8xf32>
    %d = arith.subf %a, %b : f32
    linalg.yield %d : f32
  } -> tensor<2x19x5x7xf32>
  return %r : tensor<2x19x5x7xf32>
}
