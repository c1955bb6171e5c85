// Temporaries whose lifetimes do not meet share the bytes of one arena, and the result is computed
// in the caller's array.
// RUN: tilewright build %s --emit mlir --schedule none | FileCheck %s
// EXEC: @main
// CHECK: memref.alloc() : memref<8192xi8>
// CHECK-NOT: memref.alloc
// CHECK: memref.dealloc
!t = tensor<32x32xf32>
func.func @main(%x: !t) -> !t {
  %a = linalg.matmul ins(%x, %x : !t, !t) outs(%x : !t) -> !t
  %b = linalg.matmul ins(%a, %x : !t, !t) outs(%x : !t) -> !t
  %c = linalg.matmul ins(%b, %x : !t, !t) outs(%x : !t) -> !t
  %d = linalg.matmul ins(%c, %x : !t, !t) outs(%x : !t) -> !t
  %e = linalg.matmul ins(%d, %x : !t, !t) outs(%x : !t) -> !t
  return %e : !t
}
