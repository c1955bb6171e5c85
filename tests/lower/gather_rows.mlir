// A gather from the start of a row may run on into other rows, but not out of the buffer.
// RUN: tilewright run %s --input 1 --input 0 | FileCheck %s --check-prefix WITHIN
// RUN: tilewright run %s --input 1 --input 8 | FileCheck %s --check-prefix NEXT
// RUN: not tilewright run %s --input 2 --input 1 2>&1 | FileCheck %s --check-prefix OUTSIDE
// RUN: not tilewright run %s --input 3 --input 0 2>&1 | FileCheck %s --check-prefix OUTSIDE
// RUN: not tilewright run %s --input 0 --input=-1 2>&1 | FileCheck %s --check-prefix OUTSIDE

// WITHIN: ( 17, 16, 15, 14, 13, 12, 11, 10 )
// NEXT: ( 27, 26, 25, 24, 23, 22, 21, 20 )
// OUTSIDE: out of bounds

memref.global "private" constant @table : memref<3x8xi32> =
  dense<[[0, 1, 2, 3, 4, 5, 6, 7], [10, 11, 12, 13, 14, 15, 16, 17], [20, 21, 22, 23, 24, 25, 26, 27]]>

func.func @main(%row: index, %shift: index) {
  %table = memref.get_global @table : memref<3x8xi32>
  %c0 = arith.constant 0 : index
  %backward = arith.constant dense<[7, 6, 5, 4, 3, 2, 1, 0]> : vector<8xindex>
  %shifts = vector.broadcast %shift : index to vector<8xindex>
  %at = arith.addi %backward, %shifts : vector<8xindex>
  %all = arith.constant dense<true> : vector<8xi1>
  %zeros = arith.constant dense<0> : vector<8xi32>
  %found = vector.gather %table[%row, %c0] [%at], %all, %zeros : memref<3x8xi32>, vector<8xindex>, vector<8xi1>, vector<8xi32> into vector<8xi32>
  vector.print %found : vector<8xi32>
  return
}
