// Each way to take results from functions keeps what `main` computes.
// RUN: tilewright opt --drop-equivalent-buffer-results %s | FileCheck %s --check-prefix=DROP
// RUN: not tilewright opt --buffer-results-to-out-params %s 2>&1 | FileCheck %s --check-prefix=DYNAMIC
// RUN: tilewright opt --drop-equivalent-buffer-results \
// RUN:   --buffer-results-to-out-params="hoist-static-allocs hoist-dynamic-allocs add-result-attr" %s | FileCheck %s --check-prefix=OUT
// RUN: tilewright run -e main %s | FileCheck %s
// RUN: tilewright opt --drop-equivalent-buffer-results --buffer-results-to-out-params=hoist-dynamic-allocs %s \
// RUN:   | tilewright run -e main | FileCheck %s
// RUN: tilewright opt --drop-equivalent-buffer-results --buffer-results-to-out-params="hoist-static-allocs hoist-dynamic-allocs" %s \
// RUN:   | tilewright run -e main | FileCheck %s

// DROP: func.func private @same(%arg0: memref<4xf32>) {
func.func private @same(%m: memref<4xf32>) -> memref<?xf32> {
  %cast = memref.cast %m : memref<4xf32> to memref<?xf32>
  return %cast : memref<?xf32>
}

// OUT: func.func private @twins(%arg0: f32, %arg1: memref<4xf32> {bufferize.result}, %arg2: memref<4xf32> {bufferize.result}) {
// OUT-NEXT: linalg.fill ins(%arg0 : f32) outs(%arg1
// OUT-NEXT: memref.copy %arg1, %arg2
func.func private @twins(%x: f32) -> (memref<4xf32>, f32, memref<4xf32>) {
  %m = memref.alloc() : memref<4xf32>
  linalg.fill ins(%x : f32) outs(%m : memref<4xf32>)
  return %m, %x, %m : memref<4xf32>, f32, memref<4xf32>
}

func.func private @filled(%x: f32, %n: index) -> memref<?xf32> {
  %m = memref.alloc(%n) : memref<?xf32>
  linalg.fill ins(%x : f32) outs(%m : memref<?xf32>)
  return %m : memref<?xf32>
}

// Its callers are not known.
// DROP: func.func @public(%arg0: memref<4xf32>) -> memref<4xf32>
// OUT: func.func @public(%arg0: memref<4xf32>) -> memref<4xf32>
func.func @public(%m: memref<4xf32>) -> memref<4xf32> {
  return %m : memref<4xf32>
}

// DYNAMIC: error: cannot create out param for dynamically shaped result
// CHECK: 9.000000e+00
func.func @main() -> f32 {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %x = arith.constant 3.0 : f32
  %a, %y, %b = call @twins(%x) : (f32) -> (memref<4xf32>, f32, memref<4xf32>)
  %same = call @same(%a) : (memref<4xf32>) -> memref<?xf32>
  %filled = call @filled(%y, %c2) : (f32, index) -> memref<?xf32>
  %0 = memref.load %same[%c1] : memref<?xf32>
  %1 = memref.load %b[%c1] : memref<4xf32>
  %2 = memref.load %filled[%c1] : memref<?xf32>
  %3 = arith.addf %0, %1 : f32
  %4 = arith.addf %2, %3 : f32
  return %4 : f32
}
