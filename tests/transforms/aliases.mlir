// Buffers that may be the same memory keep their accesses in order.
// RUN: not tilewright opt --transform-interpreter --split-input-file %s 2>&1 | FileCheck %s

// The two operands are different values, but the same window.
// CHECK: error: cannot tile `linalg.generic`: it reads operand #0 from the buffer that it writes
!op = !transform.any_op
func.func @through_views(%x: memref<8x8xf32>) {
  %a = memref.subview %x[0, 0] [4, 4] [1, 1] : memref<8x8xf32> to memref<4x4xf32, strided<[8, 1]>>
  %b = memref.subview %x[0, 0] [4, 4] [1, 1] : memref<8x8xf32> to memref<4x4xf32, strided<[8, 1]>>
  linalg.generic {indexing_maps = [affine_map<(i, j) -> (j, i)>, affine_map<(i, j) -> (i, j)>], iterator_types = ["parallel", "parallel"]}
      ins(%a : memref<4x4xf32, strided<[8, 1]>>) outs(%b : memref<4x4xf32, strided<[8, 1]>>) {
  ^bb0(%in: f32, %out: f32):
    linalg.yield %in : f32
  }
  return
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.generic"]} in %root : (!op) -> !op
    %tile, %loop = transform.structured.tile_using_for %op tile_sizes [0, 2] : (!op) -> (!op, !op)
    transform.yield
  }
}

// -----

// CHECK-LABEL: func.func @in_place
// CHECK: scf.forall
// CHECK: scf.for
// EXEC: @in_place
!op = !transform.any_op
func.func @in_place(%x: memref<9xf32>) {
  linalg.exp ins(%x : memref<9xf32>) outs(%x : memref<9xf32>)
  return
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.exp"]} in %root : (!op) -> !op
    %part, %threads = transform.structured.tile_using_forall %op tile_sizes [4] : (!op) -> (!op, !op)
    %tile, %loop = transform.structured.tile_using_for %part tile_sizes [3] : (!op) -> (!op, !op)
    transform.yield
  }
}

// -----

// CHECK-LABEL: func.func @selected
// CHECK: scf.for
// CHECK: vector.transfer_read
// EXEC: @selected
!op = !transform.any_op
func.func @selected(%x: memref<4xf32>, %y: memref<4xf32>, %which: i1) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %zero = arith.constant 0.0 : f32
  %either = arith.select %which, %x, %y : memref<4xf32>
  scf.for %i = %c0 to %c3 step %c1 {
    %v = vector.transfer_read %x[%c0], %zero {in_bounds = [true]} : memref<4xf32>, vector<4xf32>
    %twice = arith.addf %v, %v : vector<4xf32>
    vector.transfer_write %twice, %either[%c0] {in_bounds = [true]} : vector<4xf32>, memref<4xf32>
  }
  return
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %function = transform.structured.match ops{["func.func"]} in %root : (!op) -> !op
    %same = transform.structured.hoist_redundant_vector_transfers %function : (!op) -> !op
    transform.yield
  }
}
