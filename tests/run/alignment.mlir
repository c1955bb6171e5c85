// An allocation has the alignment that it asks for, in both engines.
// RUN: tilewright run %s | FileCheck %s
// RUN: tilewright run %s --engine interp | FileCheck %s
// CHECK: 1000
func.func @main() -> index {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c9 = arith.constant 9 : index
  %page = arith.constant 4096 : index
  %start = arith.constant 1000 : index
  %total = scf.for %i = %c0 to %c9 step %c1 iter_args(%sum = %start) -> index {
    %size = arith.addi %i, %c1 : index
    %a = memref.alloc(%size) {alignment = 4096} : memref<?xf32>
    %b = memref.alloca() {alignment = 4096} : memref<100xf32>
    %p = memref.extract_aligned_pointer_as_index %a : memref<?xf32> -> index
    %q = memref.extract_aligned_pointer_as_index %b : memref<100xf32> -> index
    memref.dealloc %a : memref<?xf32>
    %both = arith.ori %p, %q : index
    %excess = arith.remui %both, %page : index
    %new = arith.addi %sum, %excess : index
    scf.yield %new : index
  }
  return %total : index
}
