// Vectors to and from memory: past its end, permuted, masked, gathered and compressed.
// RUN: tilewright run %s --engine interp | FileCheck %s
// RUN: tilewright run %s --engine jit | FileCheck %s
memref.global "private" @table : memref<3x4xi32> = dense<[[0, 1, 2, 3], [10, 11, 12, 13], [20, 21, 22, 23]]>

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %pad = arith.constant -1 : i32
  %m = memref.get_global @table : memref<3x4xi32>
  %edge = vector.transfer_read %m[%c2, %c2], %pad : memref<3x4xi32>, vector<2x3xi32>
  vector.print %edge : vector<2x3xi32>
  %mask = vector.create_mask %c1, %c2 : vector<2x3xi1>
  %turned = vector.transfer_read %m[%c1, %c0], %pad, %mask {permutation_map = affine_map<(i, j) -> (j, i)>} : memref<3x4xi32>, vector<3x2xi32>
  vector.print %turned : vector<3x2xi32>
  %column = vector.transfer_read %m[%c0, %c1], %pad {in_bounds = [true, true], permutation_map = affine_map<(i, j) -> (i, 0)>} : memref<3x4xi32>, vector<3x2xi32>
  vector.print %column : vector<3x2xi32>
  %some = arith.constant dense<[true, false, true, true]> : vector<4xi1>
  %others = arith.constant dense<[-5, -6, -7, -8]> : vector<4xi32>
  %at = arith.constant dense<[5, 100, 0, 2]> : vector<4xindex>
  %gathered = vector.gather %m[%c1, %c1] [%at], %some, %others : memref<3x4xi32>, vector<4xindex>, vector<4xi1>, vector<4xi32> into vector<4xi32>
  vector.print %gathered : vector<4xi32>
  %expanded = vector.expandload %m[%c2, %c1], %some, %others : memref<3x4xi32>, vector<4xi1>, vector<4xi32> into vector<4xi32>
  vector.print %expanded : vector<4xi32>
  vector.compressstore %m[%c0, %c0], %some, %others : memref<3x4xi32>, vector<4xi1>, vector<4xi32>
  vector.maskedstore %m[%c1, %c0], %some, %gathered : memref<3x4xi32>, vector<4xi1>, vector<4xi32>
  vector.transfer_write %turned, %m[%c2, %c2] {permutation_map = affine_map<(i, j) -> (j, i)>} : vector<3x2xi32>, memref<3x4xi32>
  %all = vector.transfer_read %m[%c0, %c0], %pad : memref<3x4xi32>, vector<3x4xi32>
  vector.print %all : vector<3x4xi32>
  return
}

// CHECK: ( ( 22, 23, -1 ), ( -1, -1, -1 ) )
// CHECK-NEXT: ( ( 10, -1 ), ( 11, -1 ), ( -1, -1 ) )
// CHECK-NEXT: ( ( 1, 1 ), ( 11, 11 ), ( 21, 21 ) )
// CHECK-NEXT: ( 22, -6, 11, 13 )
// CHECK-NEXT: ( 21, -6, 22, 23 )
// CHECK-NEXT: ( ( -5, -7, -8, 3 ), ( 22, 11, 11, 13 ), ( 20, 21, 10, 11 ) )
