// Temporaries whose lifetimes do not meet share the bytes of one arena, and the result is computed
// in the caller's array.
// RUN: tilewright build %s --emit mlir --schedule none | FileCheck %s
// EXEC: @main
// CHECK: memref.alloc() : memref<8192xi8>
// CHECK-NOT: memref.alloc
// CHECK: memref.dealloc
!t = tensor<32x32xf32>
func.func @main(%x: !t) -> !t {
  %empty = tensor.empty() : !t
  %a = linalg.transpose ins(%x : !t) outs(%empty : !t) permutation = [1, 0]
  %b = linalg.transpose ins(%a : !t) outs(%empty : !t) permutation = [1, 0]
  %c = linalg.transpose ins(%b : !t) outs(%empty : !t) permutation = [1, 0]
  %d = linalg.transpose ins(%c : !t) outs(%empty : !t) permutation = [1, 0]
  %e = linalg.transpose ins(%d : !t) outs(%empty : !t) permutation = [1, 0]
  return %e : !t
}
