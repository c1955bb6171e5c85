// The interpreter reports what compiled code could get wrong in silence.
// RUN: not tilewright run %s --engine interp --entry stale 2>&1 | FileCheck %s --check-prefix=STALE
// RUN: not tilewright run %s --engine interp --entry twice 2>&1 | FileCheck %s --check-prefix=TWICE
// RUN: not tilewright run %s --engine interp --entry beyond --input 3 2>&1 | FileCheck %s --check-prefix=BEYOND
// RUN: not tilewright run %s --engine interp --entry unequal --input 3 2>&1 | FileCheck %s --check-prefix=UNEQUAL
// RUN: not tilewright run %s --engine interp --entry quotients --input 0 2>&1 | FileCheck %s --check-prefix=ZERO
// RUN: not tilewright run %s --engine interp --entry endless --input 1 2>&1 | FileCheck %s --check-prefix=ENDLESS
// RUN: tilewright run %s --engine interp --entry undefined | FileCheck %s --check-prefix=UNDEFINED

// STALE: error: use after free
// STALE: note: the buffer was freed here
func.func @stale() -> f32 {
  %m = memref.alloc() : memref<f32>
  memref.dealloc %m : memref<f32>
  %x = memref.load %m[] : memref<f32>
  return %x : f32
}

// TWICE: error: double free
func.func @twice() {
  %m = memref.alloc() : memref<4xf32>
  %view = memref.cast %m : memref<4xf32> to memref<?xf32>
  memref.dealloc %m : memref<4xf32>
  memref.dealloc %view : memref<?xf32>
  return
}

// BEYOND: error: the slice at offset 3 with size 2 and stride 1 is out of bounds for dimension 0 of size 4
func.func @beyond(%at: index) -> tensor<2xf32> {
  %t = arith.constant dense<[1.0, 2.0, 3.0, 4.0]> : tensor<4xf32>
  %part = tensor.extract_slice %t[%at] [2] [1] : tensor<4xf32> to tensor<2xf32>
  return %part : tensor<2xf32>
}

// UNEQUAL: error: sizes do not match: dimension 0 of operand 0 is 3, but dimension 0 of operand 1 is 4
func.func @unequal(%size: index) -> tensor<4xf32> {
  %a = tensor.empty(%size) : tensor<?xf32>
  %b = tensor.empty() : tensor<4xf32>
  %c = linalg.copy ins(%a : tensor<?xf32>) outs(%b : tensor<4xf32>) -> tensor<4xf32>
  return %c : tensor<4xf32>
}

// ZERO: error: integer division by zero
// ZERO: linalg.div
func.func @quotients(%by: i32) -> tensor<4xi32> {
  %a = tensor.splat %by : tensor<4xi32>
  %c = linalg.div ins(%a, %a : tensor<4xi32>, tensor<4xi32>) outs(%a : tensor<4xi32>) -> tensor<4xi32>
  return %c : tensor<4xi32>
}

// ENDLESS: error: calls and regions are nested more than 10000 deep
func.func @endless(%n: i32) -> i32 {
  %m = call @endless(%n) : (i32) -> i32
  return %m : i32
}

// UNDEFINED: [nan, nan]
func.func @undefined() -> vector<2xf32> {
  %t = ub.poison : vector<2xf32>
  return %t : vector<2xf32>
}
