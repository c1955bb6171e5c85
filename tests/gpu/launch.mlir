// Launches that are written out: barriers, shuffles, both kinds of memory, and what goes wrong.
// RUN: tilewright opt %s | tilewright opt --mlir-print-op-generic | tilewright opt | FileCheck %s --check-prefix TEXT
// RUN: tilewright run %s --engine interp --entry scan | FileCheck %s
// RUN: tilewright check %s --entry scan
// RUN: tilewright check %s --entry in_order
// RUN: not tilewright check %s --entry blocks_race 2>&1 | FileCheck %s --check-prefix BLOCKS
// RUN: not tilewright check %s --entry divergent 2>&1 | FileCheck %s --check-prefix DIVERGENT
// RUN: not tilewright run %s --engine interp --entry too_wide 2>&1 | FileCheck %s --check-prefix WIDE
// RUN: not tilewright build %s --emit ptx --entry too_wide 2>&1 | FileCheck %s --check-prefix WIDE
// RUN: not tilewright build %s --emit ptx --entry too_much_memory 2>&1 | FileCheck %s --check-prefix MEMORY
// RUN: not tilewright run %s --engine interp --entry past_the_end 2>&1 | FileCheck %s --check-prefix BOUNDS

// Each warp sums 1, 2, 3 and so on from its start, and the block hands the sums out in reverse.
// TEXT: workgroup(%{{.*}} : memref<64xi32, #gpu.address_space<workgroup>>) private(
// TEXT: gpu.shuffle up
// CHECK: [1552, 1488, 1425,
// CHECK-SAME: 67, 33, 528, 496,
// CHECK-SAME: 6, 3, 1]
func.func @scan(%out: memref<64xi32>) {
  %c1 = arith.constant 1 : index
  %c64 = arith.constant 64 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1) threads(%tx, %ty, %tz) in (%sx = %c64, %sy = %c1, %sz = %c1)
      workgroup(%sums: memref<64xi32, #gpu.address_space<workgroup>>) private(%own: memref<i32, #gpu.address_space<private>>) {
    %zero = arith.constant 0 : i32
    %one = arith.constant 1 : i32
    %five = arith.constant 5 : i32
    %width = arith.constant 32 : i32
    %number = arith.index_cast %tx : index to i32
    %first = arith.addi %number, %one : i32
    %sum = scf.for %bit = %zero to %five step %one iter_args(%partial = %first) -> i32 : i32 {
      %distance = arith.shli %one, %bit : i32
      %other, %is_valid = gpu.shuffle up %partial, %distance, %width : i32
      %term = arith.select %is_valid, %other, %zero : i32
      %next = arith.addi %partial, %term : i32
      scf.yield %next : i32
    }
    memref.store %sum, %own[] : memref<i32, #gpu.address_space<private>>
    gpu.barrier
    %kept = memref.load %own[] : memref<i32, #gpu.address_space<private>>
    memref.store %kept, %sums[%tx] : memref<64xi32, #gpu.address_space<workgroup>>
    gpu.barrier
    %mirror = affine.apply affine_map<(i) -> (63 - i)>(%tx)
    %taken = memref.load %sums[%mirror] : memref<64xi32, #gpu.address_space<workgroup>>
    memref.store %taken, %out[%tx] : memref<64xi32>
    gpu.terminator
  }
  return
}

// TEXT: = gpu.launch async blocks
// TEXT: gpu.launch async [%{{.*}}] blocks
func.func @in_order(%out: memref<1xindex>) {
  %c1 = arith.constant 1 : index
  %first = gpu.launch async blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1) threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    memref.store %bx, %out[%tx] : memref<1xindex>
    gpu.terminator
  }
  %second = gpu.launch async [%first] blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1) threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    memref.store %sx, %out[%tx] : memref<1xindex>
    gpu.terminator
  }
  return
}

// BLOCKS: two blocks of this launch touch element [0]
func.func @blocks_race(%out: memref<2xindex>) {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c2, %gy = %c1, %gz = %c1) threads(%tx, %ty, %tz) in (%sx = %c2, %sy = %c1, %sz = %c1) {
    memref.store %bx, %out[%tx] : memref<2xindex>
    gpu.terminator
  }
  return
}

// DIVERGENT: only 1 of the block's 2 threads reach this barrier
func.func @divergent() {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1) threads(%tx, %ty, %tz) in (%sx = %c2, %sy = %c1, %sz = %c1) {
    %is_first = arith.cmpi ult, %tx, %c1 : index
    scf.if %is_first {
      gpu.barrier
    }
    gpu.terminator
  }
  return
}

// WIDE: cannot launch: the block is [2048, 1, 1], but its x must be from 1 to 1024
func.func @too_wide(%out: memref<2048xindex>) {
  %c1 = arith.constant 1 : index
  %many = arith.constant 2048 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1) threads(%tx, %ty, %tz) in (%sx = %many, %sy = %c1, %sz = %c1) {
    memref.store %tx, %out[%tx] : memref<2048xindex>
    gpu.terminator
  }
  return
}

// MEMORY: a block needs 65536 bytes of memory of its own, but the limit is 49152
func.func @too_much_memory(%out: memref<1xf32>) {
  %c1 = arith.constant 1 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1) threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1)
      workgroup(%tile: memref<16384xf32, 3>) {
    %v = memref.load %tile[%tx] : memref<16384xf32, 3>
    memref.store %v, %out[%tx] : memref<1xf32>
    gpu.terminator
  }
  return
}

// BOUNDS: index 4 is out of bounds
func.func @past_the_end(%out: memref<4xindex>) {
  %c1 = arith.constant 1 : index
  %c5 = arith.constant 5 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1) threads(%tx, %ty, %tz) in (%sx = %c5, %sy = %c1, %sz = %c1) {
    memref.store %tx, %out[%tx] : memref<4xindex>
    gpu.terminator
  }
  return
}
