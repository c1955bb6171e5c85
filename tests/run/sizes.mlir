// Sizes and indices are checked even where a rewrite folds the op that needs them away.
// RUN: not tilewright run %s --entry cast --input 2 2>&1 | FileCheck %s --check-prefix=CAST
// RUN: not tilewright run %s --entry cast --input 2 --schedule none 2>&1 | FileCheck %s --check-prefix=CAST
// RUN: not tilewright run %s --entry unranked --input 2 2>&1 | FileCheck %s --check-prefix=RANK
// RUN: not tilewright run %s --entry concat --input 2 2>&1 | FileCheck %s --check-prefix=CONCAT
// RUN: tilewright run %s --entry concat --input 3
// RUN: not tilewright run %s --entry slice_of_slice --input 5 2>&1 | FileCheck %s --check-prefix=SLICE
// RUN: not tilewright run %s --entry tiles --input 9 2>&1 | FileCheck %s --check-prefix=TILES
// RUN: not tilewright run %s --entry lookup --input 10 2>&1 | FileCheck %s --check-prefix=LOOKUP
// RUN: not tilewright run %s --entry lookup --input -1 2>&1 | FileCheck %s --check-prefix=BELOW
// RUN: tilewright run %s --entry lookup --input 9
// RUN: not tilewright run %s --entry merged --input 5 2>&1 | FileCheck %s --check-prefix=MERGED
// RUN: tilewright run %s --entry merged --input 4
// RUN: tilewright run %s --entry in_a_branch --input 2

func.func @cast(%n: index) -> tensor<9000000xf32> {
  %one = arith.constant 1.0 : f32
  %ones = tensor.splat %one[%n] : tensor<?xf32>
  %negated = arith.negf %ones : tensor<?xf32>
  // CAST: sizes.mlir:21:{{.*}} error: dimension 0 has size 2, but `tensor<9000000xf32>` says 9000000
  %long = tensor.cast %negated : tensor<?xf32> to tensor<9000000xf32>
  return %long : tensor<9000000xf32>
}

func.func @unranked(%n: index) -> tensor<?x?xf32> {
  %row = tensor.empty(%n) : tensor<?xf32>
  %any = tensor.cast %row : tensor<?xf32> to tensor<*xf32>
  // RANK: error: the rank is 1, but `tensor<?x?xf32>` says 2
  %matrix = tensor.cast %any : tensor<*xf32> to tensor<?x?xf32>
  return %matrix : tensor<?x?xf32>
}

func.func @concat(%n: index) -> tensor<2x?xf32> {
  %one = arith.constant 1.0 : f32
  %three = arith.constant 3 : index
  %a = tensor.splat %one[%three] : tensor<1x?xf32>
  %b = tensor.splat %one[%n] : tensor<1x?xf32>
  // CONCAT: error: dimension 1 of operand 1 of `tensor.concat` has size 2, but must be 3
  %both = tensor.concat dim(0) %a, %b : (tensor<1x?xf32>, tensor<1x?xf32>) -> tensor<2x?xf32>
  return %both : tensor<2x?xf32>
}

func.func @slice_of_slice(%first: index) -> tensor<2xi32> {
  %table = arith.constant dense<7> : tensor<16xi32>
  %part = tensor.extract_slice %table[0] [6] [1] : tensor<16xi32> to tensor<6xi32>
  // SLICE: error: out of bounds: index 6 of dimension 0, whose size is 6
  %pair = tensor.extract_slice %part[%first] [2] [1] : tensor<6xi32> to tensor<2xi32>
  return %pair : tensor<2xi32>
}

func.func @tiles(%n: index) -> tensor<2x4xf32> {
  %one = arith.constant 1.0 : f32
  %ones = tensor.splat %one[%n] : tensor<?xf32>
  %empty = tensor.empty() : tensor<2x4xf32>
  // TILES: error: dimension 0 has size 9, but its tiles hold only 8
  %packed = linalg.pack %ones padding_value(%one : f32) inner_dims_pos = [0] inner_tiles = [4] into %empty : tensor<?xf32> -> tensor<2x4xf32>
  return %packed : tensor<2x4xf32>
}

// The stray index would name an element of the next row, and all elements are the same.
func.func @lookup(%column: index) -> tensor<16xf32> {
  %table = arith.constant dense<1.0> : tensor<17x10xf32>
  %columns = tensor.splat %column : tensor<16xindex>
  %empty = tensor.empty() : tensor<16xf32>
  %found = linalg.map ins(%columns : tensor<16xindex>) outs(%empty : tensor<16xf32>) (%j: index, %old: f32) {
    %i = linalg.index 0 : index
    // LOOKUP: error: out of bounds: index 10 of dimension 1, whose size is 10
    // BELOW: error: out of bounds: index -1 of dimension 1
    %element = tensor.extract %table[%i, %j] : tensor<17x10xf32>
    linalg.yield %element : f32
  }
  return %found : tensor<16xf32>
}

func.func @merged(%stride: index) -> f32 {
  %zero = arith.constant 0 : index
  %buffer = memref.alloc() : memref<32xf32>
  %rows = memref.reinterpret_cast %buffer to offset: [0], sizes: [3, 4], strides: [%stride, 1] : memref<32xf32> to memref<3x4xf32, strided<[?, 1]>>
  // MERGED: error: the dimensions to be merged are not contiguous: a stride is 5, not 4
  %flat = memref.collapse_shape %rows [[0, 1]] : memref<3x4xf32, strided<[?, 1]>> into memref<12xf32, strided<[1]>>
  %first = memref.load %flat[%zero] : memref<12xf32, strided<[1]>>
  return %first : f32
}

// What does not run requires nothing.
func.func @in_a_branch(%n: index) -> tensor<4xf32> {
  %four = arith.constant 4 : index
  %one = arith.constant 1.0 : f32
  %ones = tensor.splat %one[%n] : tensor<?xf32>
  %fits = arith.cmpi eq, %n, %four : index
  %result = scf.if %fits -> tensor<4xf32> {
    %cast = tensor.cast %ones : tensor<?xf32> to tensor<4xf32>
    scf.yield %cast : tensor<4xf32>
  } else {
    %zeros = arith.constant dense<0.0> : tensor<4xf32>
    scf.yield %zeros : tensor<4xf32>
  }
  return %result : tensor<4xf32>
}
