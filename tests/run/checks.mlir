// What would corrupt memory or trap is an error that names the place and the numbers.
// RUN: not tilewright run %s --entry element --input 5 2>&1 | FileCheck %s --check-prefix=BEYOND
// RUN: not tilewright run %s --entry element --input -1 2>&1 | FileCheck %s --check-prefix=BELOW
// RUN: tilewright run %s --entry element --input 4 | FileCheck %s --check-prefix=INSIDE
// RUN: not tilewright run %s --entry window --input 3 --input 3 2>&1 | FileCheck %s --check-prefix=WINDOW
// RUN: tilewright run %s --entry window --input 9 --input 0
// RUN: not tilewright run %s --entry quotient --input 7 --input 0 2>&1 | FileCheck %s --check-prefix=ZERO
// RUN: tilewright run %s --entry quotient --input -2147483648 --input -1 | FileCheck %s --check-prefix=WRAPS
// RUN: not tilewright run %s --entry in_threads --input 900 --threads 2 2>&1 | FileCheck %s --check-prefix=THREADS
// RUN: not tilewright run %s --entry restrided --input 7 2>&1 | FileCheck %s --check-prefix=VIEW
// RUN: not tilewright run %s --entry sized --input -3 2>&1 | FileCheck %s --check-prefix=NEGATIVE
// RUN: not tilewright run %s --entry sized --input 1000000000000 2>&1 | FileCheck %s --check-prefix=HUGE
// RUN: not tilewright run %s --entry endless --input 1 2>&1 | FileCheck %s --check-prefix=DEEP

func.func @element(%i: index) -> i32 {
  %table = arith.constant dense<[10, 11, 12, 13, 14]> : tensor<5xi32>
  // BEYOND: checks.mlir:20:12: error: out of bounds: index 5 of dimension 0, whose size is 5
  // BELOW: error: out of bounds: index -1 of dimension 0 is negative
  // INSIDE: 14
  %found = tensor.extract %table[%i] : tensor<5xi32>
  return %found : i32
}

func.func @window(%first: index, %count: index) -> tensor<?xi32> {
  %table = arith.constant dense<[10, 11, 12, 13, 14]> : tensor<5xi32>
  // WINDOW: error: out of bounds: index 5 of dimension 0, whose size is 5
  %part = tensor.extract_slice %table[%first] [%count] [1] : tensor<5xi32> to tensor<?xi32>
  return %part : tensor<?xi32>
}

func.func @quotient(%a: i32, %b: i32) -> i32 {
  // ZERO: error: division by zero
  // WRAPS: -2147483648
  %q = arith.divsi %a, %b : i32
  return %q : i32
}

func.func @in_threads(%size: index) -> memref<?xindex> {
  %buffer = memref.alloc(%size) : memref<?xindex>
  scf.forall (%i) in (1000) {
    // THREADS: error: out of bounds: index 9{{..}} of dimension 0, whose size is 900
    memref.store %i, %buffer[%i] : memref<?xindex>
  }
  return %buffer : memref<?xindex>
}

func.func @restrided(%stride: index) -> memref<4xf32, strided<[?]>> {
  %buffer = memref.alloc() : memref<16xf32>
  // VIEW: error: this view spans 88 bytes, but its allocation has 64
  %view = memref.reinterpret_cast %buffer to offset: [0], sizes: [4], strides: [%stride] : memref<16xf32> to memref<4xf32, strided<[?]>>
  return %view : memref<4xf32, strided<[?]>>
}

func.func @sized(%size: index) -> memref<?xf32> {
  // NEGATIVE: error: a size is -3, but cannot be negative
  // HUGE: error: cannot allocate 4000000000000 bytes
  %buffer = memref.alloc(%size) : memref<?xf32>
  return %buffer : memref<?xf32>
}

// DEEP: error: calls nest more than 1000 deep
func.func @endless(%n: i64) -> i64 {
  %m = func.call @endless(%n) : (i64) -> i64
  return %m : i64
}
