// Loads and stores with masks, padding, strides and lanes that each have their own address.
// EXEC: @padded @strided @read_before_write @shifted_in_place @indexed @vector_elements @carried @through_a_call

func.func @padded(%x: memref<?x?xf32>, %out: memref<?x?xf32>, %i: index) -> vector<16x3x20xf32> {
  %pad = arith.constant 7.0 : f32
  %v = vector.transfer_read %x[%i, %i], %pad {in_bounds = [false, true, false], permutation_map = affine_map<(d0, d1) -> (d1, 0, d0)>} : memref<?x?xf32>, vector<16x3x20xf32>
  %w = vector.transfer_read %x[%i, %i], %pad : memref<?x?xf32>, vector<17x15xf32>
  vector.transfer_write %w, %out[%i, %i] {permutation_map = affine_map<(d0, d1) -> (d1, d0)>} : vector<17x15xf32>, memref<?x?xf32>
  return %v : vector<16x3x20xf32>
}

func.func @strided(%x: memref<9x40xf32>, %y: memref<4x13xf32, strided<[100, 3], offset: 5>>) {
  %zero = arith.constant 0 : index
  %pad = arith.constant 0.0 : f32
  %view = memref.subview %x[1, 2] [4, 13] [2, 3] : memref<9x40xf32> to memref<4x13xf32, strided<[80, 3], offset: 42>>
  %v = vector.transfer_read %view[%zero, %zero], %pad : memref<4x13xf32, strided<[80, 3], offset: 42>>, vector<4x13xf32>
  memref.copy %y, %view : memref<4x13xf32, strided<[100, 3], offset: 5>> to memref<4x13xf32, strided<[80, 3], offset: 42>>
  vector.transfer_write %v, %y[%zero, %zero] : vector<4x13xf32>, memref<4x13xf32, strided<[100, 3], offset: 5>>
  return
}

func.func @read_before_write(%x: memref<9x9xf32>) {
  %zero = arith.constant 0 : index
  %v = vector.load %x[%zero, %zero] : memref<9x9xf32>, vector<9x9xf32>
  %turned = vector.transpose %v, [1, 0] : vector<9x9xf32> to vector<9x9xf32>
  vector.store %turned, %x[%zero, %zero] : memref<9x9xf32>, vector<9x9xf32>
  return
}

func.func @shifted_in_place(%x: memref<3000xf32>, %by: index) {
  %zero = arith.constant 0 : index
  %v = vector.load %x[%zero] : memref<3000xf32>, vector<2990xf32>
  vector.store %v, %x[%by] : memref<3000xf32>, vector<2990xf32>
  return
}

func.func @indexed(%table: memref<20xf32>, %out: memref<20xf32>, %packed: memref<20xf32>, %at: vector<11xi32>, %other: vector<11xf32>) -> (vector<11xf32>, vector<11xf32>, vector<11xf32>) {
  %two = arith.constant 2 : index
  %zeros = arith.constant dense<0.0> : vector<11xf32>
  %mask = arith.cmpf ogt, %other, %zeros : vector<11xf32>
  %gathered = vector.gather %table[%two] [%at], %mask, %other : memref<20xf32>, vector<11xi32>, vector<11xi1>, vector<11xf32> into vector<11xf32>
  vector.scatter %out[%two] [%at], %mask, %other : memref<20xf32>, vector<11xi32>, vector<11xi1>, vector<11xf32>
  %expanded = vector.expandload %table[%two], %mask, %other : memref<20xf32>, vector<11xi1>, vector<11xf32> into vector<11xf32>
  vector.compressstore %packed[%two], %mask, %other : memref<20xf32>, vector<11xi1>, vector<11xf32>
  %masked = vector.maskedload %table[%two], %mask, %other : memref<20xf32>, vector<11xi1>, vector<11xf32> into vector<11xf32>
  vector.maskedstore %table[%two], %mask, %gathered : memref<20xf32>, vector<11xi1>, vector<11xf32>
  return %gathered, %expanded, %masked : vector<11xf32>, vector<11xf32>, vector<11xf32>
}

func.func @vector_elements(%x: vector<3x5xf32>, %i: index) -> vector<3x5xf32> {
  %buffer = memref.alloca() : memref<4xvector<3x5xf32>>
  memref.store %x, %buffer[%i] : memref<4xvector<3x5xf32>>
  %y = memref.load %buffer[%i] : memref<4xvector<3x5xf32>>
  return %y : vector<3x5xf32>
}

func.func @carried(%x: vector<9x10xf32>, %y: vector<9x10xf32>, %n: index) -> vector<10x9xf32> {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %last:2 = scf.for %i = %zero to %n step %one iter_args(%a = %x, %b = %y) -> (vector<9x10xf32>, vector<9x10xf32>) {
    %is_first = arith.cmpi eq, %i, %zero : index
    %next = scf.if %is_first -> vector<9x10xf32> {
      scf.yield %a : vector<9x10xf32>
    } else {
      %sum = vector.fma %a, %b, %x : vector<9x10xf32>
      scf.yield %sum : vector<9x10xf32>
    }
    scf.yield %b, %next : vector<9x10xf32>, vector<9x10xf32>
  }
  %turned = vector.transpose %last#1, [1, 0] : vector<9x10xf32> to vector<10x9xf32>
  return %turned : vector<10x9xf32>
}

func.func private @negated(%x: vector<2x11xf32>) -> vector<2x11xf32> {
  %y = arith.negf %x : vector<2x11xf32>
  return %y : vector<2x11xf32>
}

func.func @through_a_call(%x: vector<2x11xf32>) -> vector<2x11xf32> {
  %y = call @negated(%x) : (vector<2x11xf32>) -> vector<2x11xf32>
  return %y : vector<2x11xf32>
}
