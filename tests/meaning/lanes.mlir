// Ops that rearrange and combine the lanes of vectors.
// RUN: tilewright run %s --engine interp | FileCheck %s
// RUN: tilewright run %s --engine jit | FileCheck %s
func.func @show(%m: vector<2x3xi32>, %v: vector<4xi32>) {
  %t = vector.transpose %m, [1, 0] : vector<2x3xi32> to vector<3x2xi32>
  vector.print %t : vector<3x2xi32>
  %flat = vector.shape_cast %t : vector<3x2xi32> to vector<6xi32>
  vector.print %flat : vector<6xi32>
  %shuffled = vector.shuffle %flat, %v [7, 0, 5, 9] : vector<6xi32>, vector<4xi32>
  vector.print %shuffled : vector<4xi32>
  %woven = vector.interleave %v, %shuffled : vector<4xi32> -> vector<8xi32>
  vector.print %woven : vector<8xi32>
  %even, %odd = vector.deinterleave %flat : vector<6xi32> -> vector<3xi32>
  vector.print %odd : vector<3xi32>
  %part = vector.extract_strided_slice %m {offsets = [0, 1], sizes = [2, 2], strides = [1, 1]} : vector<2x3xi32> to vector<2x2xi32>
  %patched = vector.insert_strided_slice %part, %t {offsets = [1, 0], strides = [1, 1]} : vector<2x2xi32> into vector<3x2xi32>
  vector.print %patched : vector<3x2xi32>
  %halves = vector.bitcast %v : vector<4xi32> to vector<8xi16>
  vector.print %halves : vector<8xi16>
  %row = vector.extract %m[1] : vector<3xi32> from vector<2x3xi32>
  %outer = vector.outerproduct %row, %v : vector<3xi32>, vector<4xi32>
  vector.print %outer : vector<3x4xi32>
  %largest = vector.multi_reduction <maxsi>, %outer, %v [0] : vector<3x4xi32> to vector<4xi32>
  vector.print %largest : vector<4xi32>
  %mask = vector.constant_mask [3] : vector<4xi1>
  %product = vector.mask %mask { vector.reduction <mul>, %v : vector<4xi32> into i32 } : vector<4xi1> -> i32
  vector.print %product : i32
  %gram = vector.contract {
      indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>, affine_map<(i, j, k) -> (j, i)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
      %m, %patched, %part : vector<2x3xi32>, vector<3x2xi32> into vector<2x2xi32>
  vector.print %gram : vector<2x2xi32>
  %scanned, %last = vector.scan <add>, %m, %row {inclusive = false, reduction_dim = 0} : vector<2x3xi32>, vector<3xi32>
  vector.print %scanned : vector<2x3xi32>
  vector.print %last : vector<3xi32>
  return
}

func.func @main() {
  %m = arith.constant dense<[[1, 2, 3], [4, -5, 6]]> : vector<2x3xi32>
  %v = arith.constant dense<[10, -20, 70000, 40]> : vector<4xi32>
  call @show(%m, %v) : (vector<2x3xi32>, vector<4xi32>) -> ()
  return
}

// CHECK: ( ( 1, 4 ), ( 2, -5 ), ( 3, 6 ) )
// CHECK-NEXT: ( 1, 4, 2, -5, 3, 6 )
// CHECK-NEXT: ( -20, 1, 6, 40 )
// CHECK-NEXT: ( 10, -20, -20, 1, 70000, 6, 40, 40 )
// CHECK-NEXT: ( 4, -5, 6 )
// CHECK-NEXT: ( ( 1, 4 ), ( 2, 3 ), ( -5, 6 ) )
// CHECK-NEXT: ( 10, 0, -20, -1, 4464, 1, 40, 0 )
// CHECK-NEXT: ( ( 40, -80, 280000, 160 ), ( -50, 100, -350000, -200 ), ( 60, -120, 420000, 240 ) )
// CHECK-NEXT: ( 60, 100, 420000, 240 )
// CHECK-NEXT: -14000000
// CHECK-NEXT: ( ( -8, -33 ), ( 23, 43 ) )
// CHECK-NEXT: ( ( 4, -5, 6 ), ( 5, -3, 9 ) )
// CHECK-NEXT: ( 5, -3, 9 )
