// Each buffer is freed by the block that owns it, and a function returns only what it owns.
// RUN: tilewright opt --buffer-deallocation-pipeline %s | FileCheck %s

// CHECK-LABEL: func.func @temporary
// CHECK: [[ROW:%.*]] = memref.alloc
// CHECK: memref.dealloc [[ROW]]
// CHECK-NEXT: return
func.func @temporary(%a: memref<4xf32>) {
  %row = memref.alloc() : memref<4xf32>
  memref.copy %a, %row : memref<4xf32> to memref<4xf32>
  memref.copy %row, %a : memref<4xf32> to memref<4xf32>
  return
}

// CHECK-LABEL: func.func @argument
// CHECK-NEXT: [[COPY:%.*]] = memref.alloc
// CHECK-NEXT: memref.copy
// CHECK-NEXT: return [[COPY]]
func.func @argument(%a: memref<4xf32>) -> memref<4xf32> {
  return %a : memref<4xf32>
}

// CHECK-LABEL: func.func @sometimes
// CHECK: memref.copy
// CHECK: scf.if
// CHECK-NEXT: memref.dealloc
func.func @sometimes(%fresh: i1, %a: memref<4xf32>, %b: memref<4xf32>) {
  %chosen = scf.if %fresh -> memref<4xf32> {
    %new = memref.alloc() : memref<4xf32>
    scf.yield %new : memref<4xf32>
  } else {
    scf.yield %a : memref<4xf32>
  }
  memref.copy %chosen, %b : memref<4xf32> to memref<4xf32>
  return
}
