// What values alone can miss, in programs with no schedule, each beside a harmless twin.
// RUN: not tilewright check %s --schedule none --entry neighbours 2>&1 | FileCheck %s --check-prefix RACE
// RUN: tilewright check %s --schedule none --entry own_elements --engine interp | FileCheck %s --check-prefix OK
// RUN: not tilewright check %s --schedule none --entry hidden_by_minimum 2>&1 | FileCheck %s --check-prefix UNDEFINED
// RUN: not tilewright check %s --schedule none --entry unfilled_sum 2>&1 | FileCheck %s --check-prefix UNDEFINED
// RUN: tilewright check %s --schedule none --entry cut_away | FileCheck %s --check-prefix OK
// RUN: not tilewright check %s --schedule none --entry past_the_end 2>&1 | FileCheck %s --check-prefix BOUNDS
// OK: ok:
// OK: accesses: all tracked

// RACE: before any step, `@neighbours` has a race
// RACE: touch element [1] of 9 elements
// RACE: iteration [0] reads it, in a `memref.load`
// RACE: iteration [1] writes it, in a `memref.store`
func.func @neighbours(%x: memref<9xf32>) {
  scf.forall (%i) in (8) {
    %next = affine.apply affine_map<(i) -> (i + 1)>(%i)
    %v = memref.load %x[%next] : memref<9xf32>
    memref.store %v, %x[%i] : memref<9xf32>
  }
  return
}

// Shared reads, atomic updates, private buffers and what follows a loop do not race.
func.func @own_elements(%x: memref<9xi32>, %total: memref<i32>) {
  %last = arith.constant 8 : index
  scf.forall (%i) in (8) {
    %own = memref.alloca() : memref<2xi32>
    scf.forall (%j) in (2) {
      %shared = memref.load %x[%last] : memref<9xi32>
      memref.store %shared, %own[%j] : memref<2xi32>
    }
    %one = arith.constant 1 : index
    %v = memref.load %own[%one] : memref<2xi32>
    memref.store %v, %x[%i] : memref<9xi32>
    %old = memref.atomic_rmw addi %v, %total[] : (i32, memref<i32>) -> i32
  }
  %sum = memref.load %total[] : memref<i32>
  memref.store %sum, %x[%last] : memref<9xi32>
  return
}

// UNDEFINED: lets undefined data reach a result
// UNDEFINED: a `tensor.empty` is read before it is written
// UNDEFINED: %undefined
func.func @hidden_by_minimum(%x: tensor<5xf32>) -> tensor<5xf32> {
  %harmless = tensor.empty() : tensor<5xf32>
  %copy = linalg.copy ins(%x : tensor<5xf32>) outs(%harmless : tensor<5xf32>) -> tensor<5xf32>
  %undefined = tensor.empty() : tensor<5xf32>
  %r = arith.minnumf %copy, %undefined : tensor<5xf32>
  return %r : tensor<5xf32>
}

func.func @unfilled_sum(%x: tensor<3x5xi32>) -> tensor<3xi32> {
  %undefined = tensor.empty() : tensor<3xi32>
  %r = linalg.reduce { arith.addi } ins(%x : tensor<3x5xi32>) outs(%undefined : tensor<3xi32>) dimensions = [1]
  return %r : tensor<3xi32>
}

func.func @cut_away(%x: tensor<5xf32>) -> tensor<5xf32> {
  %empty = tensor.empty() : tensor<8xf32>
  %padded = tensor.insert_slice %x into %empty[0] [5] [1] : tensor<5xf32> into tensor<8xf32>
  %squares = arith.mulf %padded, %padded : tensor<8xf32>
  %r = tensor.extract_slice %squares[0] [5] [1] : tensor<8xf32> to tensor<5xf32>
  return %r : tensor<5xf32>
}

// BOUNDS: makes the run fail
// BOUNDS: index 4 is out of bounds for dimension 0 of size 4
func.func @past_the_end(%x: memref<4xf32>, %v: f32) {
  scf.forall (%i) in (5) {
    memref.store %v, %x[%i] : memref<4xf32>
  }
  return
}
