// What a program reads before it writes it is zero, and what it overwrites is not zeroed first.
// RUN: tilewright run %s --entry beside_a_slice | FileCheck %s --check-prefix=SLICE
// RUN: tilewright run %s --entry beside_a_slice --engine interp | FileCheck %s --check-prefix=SLICE
// RUN: tilewright run %s --entry sum_into_a_view 2>&1 | FileCheck %s --check-prefix=SUM
// RUN: tilewright run %s --entry loop --input 4 | FileCheck %s --check-prefix=LOOP
// RUN: tilewright run %s --entry diagonal | FileCheck %s --check-prefix=DIAGONAL
// RUN: tilewright run %s --entry each_iteration | FileCheck %s --check-prefix=EACH
// RUN: tilewright run %s --entry each_iteration --engine interp | FileCheck %s --check-prefix=EACH
// RUN: tilewright run %s --entry others | FileCheck %s --check-prefix=OTHERS
// RUN: tilewright run %s --entry others --engine interp | FileCheck %s --check-prefix=OTHERS
// RUN: tilewright build %s --entry overwritten --emit mlir | FileCheck %s --check-prefix=NONE
// RUN: tilewright build %s --entry overwritten_buffers --emit mlir | FileCheck %s --check-prefix=NONE

// SLICE: [0, 7, 7, 0]
func.func @beside_a_slice() -> tensor<4xi32> {
  %part = arith.constant dense<7> : tensor<2xi32>
  %empty = tensor.empty() : tensor<4xi32>
  %whole = tensor.insert_slice %part into %empty[1] [2] [1] : tensor<2xi32> into tensor<4xi32>
  return %whole : tensor<4xi32>
}

// SUM: warning: `linalg.matvec` adds to a `tensor.empty`
// SUM: [18, 18]
func.func @sum_into_a_view() -> tensor<2xi32> {
  %a = arith.constant dense<2> : tensor<2x3xi32>
  %x = arith.constant dense<3> : tensor<3xi32>
  %empty = tensor.empty() : tensor<2x2xi32>
  %flat = tensor.collapse_shape %empty [[0, 1]] : tensor<2x2xi32> into tensor<4xi32>
  %part = tensor.extract_slice %flat[1] [2] [1] : tensor<4xi32> to tensor<2xi32>
  %y = linalg.matvec ins(%a, %x : tensor<2x3xi32>, tensor<3xi32>) outs(%part : tensor<2xi32>) -> tensor<2xi32>
  return %y : tensor<2xi32>
}

// LOOP: [7, 7, 7, 7, 0, 0]
func.func @loop(%end: index) -> tensor<6xi32> {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %part = arith.constant dense<7> : tensor<2xi32>
  %empty = tensor.empty() : tensor<6xi32>
  %whole = scf.for %i = %c0 to %end step %c2 iter_args(%old = %empty) -> tensor<6xi32> {
    %new = tensor.insert_slice %part into %old[%i] [2] [1] : tensor<2xi32> into tensor<6xi32>
    scf.yield %new : tensor<6xi32>
  }
  return %whole : tensor<6xi32>
}

// DIAGONAL: [7, 0, 0, 7]
func.func @diagonal() -> tensor<4xi32> {
  %sevens = arith.constant dense<7> : tensor<2xi32>
  %empty = tensor.empty() : tensor<2x2xi32>
  %square = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i, i)>], iterator_types = ["parallel"]}
      ins(%sevens : tensor<2xi32>) outs(%empty : tensor<2x2xi32>) {
  ^bb0(%x: i32, %old: i32):
    linalg.yield %x : i32
  } -> tensor<2x2xi32>
  %flat = tensor.collapse_shape %square [[0, 1]] : tensor<2x2xi32> into tensor<4xi32>
  return %flat : tensor<4xi32>
}

// Each iteration gets the bytes that the last one wrote to.
// EACH: 300
func.func @each_iteration() -> i32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %seven = arith.constant 7 : i32
  %start = arith.constant 300 : i32
  %total = scf.for %i = %c0 to %c3 step %c1 iter_args(%sum = %start) -> i32 {
    %buffer = memref.alloca() : memref<4xi32>
    %next = arith.addi %i, %c1 : index
    memref.store %seven, %buffer[%next] : memref<4xi32>
    %found = memref.load %buffer[%i] : memref<4xi32>
    %new = arith.addi %sum, %found : i32
    scf.yield %new : i32
  }
  return %total : i32
}

memref.global "private" @blank : memref<2xi32> = uninitialized

// OTHERS: [0, 0, 0, 0, 0, 0]
func.func @others() -> tensor<6xi32> {
  %global = memref.get_global @blank : memref<2xi32>
  %a = bufferization.to_tensor %global : memref<2xi32> to tensor<2xi32>
  %b = bufferization.alloc_tensor() : tensor<2xi32>
  %c = ub.poison : tensor<2xi32>
  %all = tensor.concat dim(0) %a, %b, %c : (tensor<2xi32>, tensor<2xi32>, tensor<2xi32>) -> tensor<6xi32>
  return %all : tensor<6xi32>
}

// NONE: func.func
// NONE-NOT: 0.000000e+00
func.func @overwritten(%a: tensor<?x8xf32>, %b: tensor<?x8xf32>) -> (tensor<?x8xf32>, tensor<?x8xf32>) {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %c8 = arith.constant 8 : index
  %m = tensor.dim %a, %c0 : tensor<?x8xf32>
  %n = tensor.dim %b, %c0 : tensor<?x8xf32>
  %rows = arith.addi %m, %n : index
  %empty = tensor.empty(%rows) : tensor<?x8xf32>
  %top = tensor.insert_slice %a into %empty[0, 0] [%m, 8] [1, 1] : tensor<?x8xf32> into tensor<?x8xf32>
  %both = tensor.insert_slice %b into %top[%m, 0] [%n, 8] [1, 1] : tensor<?x8xf32> into tensor<?x8xf32>

  %tiled = scf.for %i = %c0 to %rows step %c4 iter_args(%outer = %empty) -> tensor<?x8xf32> {
    %height = affine.min affine_map<(i)[n] -> (4, n - i)>(%i)[%rows]
    %band = scf.for %j = %c0 to %c8 step %c4 iter_args(%inner = %outer) -> tensor<?x8xf32> {
      %in = tensor.extract_slice %both[%i, %j] [%height, 4] [1, 1] : tensor<?x8xf32> to tensor<?x4xf32>
      %out = tensor.extract_slice %inner[%i, %j] [%height, 4] [1, 1] : tensor<?x8xf32> to tensor<?x4xf32>
      %tile = linalg.abs ins(%in : tensor<?x4xf32>) outs(%out : tensor<?x4xf32>) -> tensor<?x4xf32>
      %new = tensor.insert_slice %tile into %inner[%i, %j] [%height, 4] [1, 1] : tensor<?x4xf32> into tensor<?x8xf32>
      scf.yield %new : tensor<?x8xf32>
    }
    scf.yield %band : tensor<?x8xf32>
  }
  return %both, %tiled : tensor<?x8xf32>, tensor<?x8xf32>
}

func.func @overwritten_buffers(%a: memref<64xf32>) -> memref<64xf32> {
  %copy = memref.alloc() : memref<64xf32>
  memref.copy %a, %copy : memref<64xf32> to memref<64xf32>
  %result = memref.alloc() : memref<64xf32>
  scf.forall (%i) in (64) {
    %x = memref.load %copy[%i] : memref<64xf32>
    memref.store %x, %result[%i] : memref<64xf32>
  }
  return %result : memref<64xf32>
}
