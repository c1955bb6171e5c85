// Rewrites of loops over buffers.
// RUN: tilewright opt --transform-interpreter --split-input-file %s | FileCheck %s

// CHECK-LABEL: @pipelined
// CHECK-COUNT-2: memref.load
// CHECK: scf.for {{.*}} iter_args
// CHECK: scf.yield
// CHECK-COUNT-2: memref.store
// EXEC: @pipelined
!op = !transform.any_op
func.func @pipelined(%x: memref<9xf32>, %y: memref<9xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c9 = arith.constant 9 : index
  scf.for %i = %c0 to %c9 step %c1 {
    %v = memref.load %x[%i] : memref<9xf32>
    %w = arith.mulf %v, %v : f32
    %s = arith.addf %w, %v : f32
    memref.store %s, %y[%i] : memref<9xf32>
  }
  return
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %loop = transform.structured.match ops{["scf.for"]} in %root : (!op) -> !transform.op<"scf.for">
    %new = transform.loop.pipeline %loop {iteration_interval = 2, read_latency = 3} : (!transform.op<"scf.for">) -> !op
    transform.yield
  }
}

// -----

// CHECK-LABEL: @jammed
// CHECK: affine.for {{.*}} = 0 to 4 step 2
// CHECK: affine.for {{.*}} -> (f32, f32)
// CHECK: affine.for {{.*}} -> (f32)
// EXEC: @jammed
!op = !transform.any_op
func.func @jammed(%x: memref<5x7xf32>, %y: memref<5xf32>) {
  %zero = arith.constant 0.0 : f32
  affine.for %i = 0 to 5 {
    %sum = affine.for %k = 0 to 7 iter_args(%partial = %zero) -> f32 {
      %v = affine.load %x[%i, %k] : memref<5x7xf32>
      %next = arith.addf %partial, %v : f32
      affine.yield %next : f32
    }
    affine.store %sum, %y[%i] : memref<5xf32>
  }
  return
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %loops = transform.structured.match ops{["affine.for"]} in %root : (!op) -> !op
    %inner, %outer = transform.split_handle %loops : (!op) -> (!op, !op)
    transform.loop.unroll_and_jam %outer {factor = 2} : !op
    transform.yield
  }
}

// -----

// A loop that ends before it starts must not get a remainder that runs.
// CHECK-LABEL: @backwards
// CHECK: affine.max
// EXEC: @backwards
!op = !transform.any_op
func.func @backwards(%n: index, %y: memref<16xindex>) {
  %c4 = arith.constant 4 : index
  %c6 = arith.constant 6 : index
  scf.for %i = %c6 to %n step %c4 {
    memref.store %c6, %y[%c4] : memref<16xindex>
  }
  return
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %loop = transform.structured.match ops{["scf.for"]} in %root : (!op) -> !transform.op<"scf.for">
    %main, %rest = transform.loop.peel %loop : (!transform.op<"scf.for">) -> (!op, !op)
    transform.loop.unroll %rest {factor = 2} : !op
    transform.yield
  }
}

// -----

// The window at 0 overlaps no other and leaves the loop. Those at 4 and 6 overlap, and stay.
// CHECK-LABEL: @windows
// CHECK: vector.transfer_read %arg0[%c0]
// CHECK: scf.for {{.*}} -> (vector<4xf32>)
// CHECK: vector.transfer_read %arg0[%c4]
// CHECK: scf.yield
// CHECK: vector.transfer_write {{.*}}, %arg0[%c0]
// EXEC: @windows
!op = !transform.any_op
func.func @windows(%y: memref<12xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %c6 = arith.constant 6 : index
  %zero = arith.constant 0.0 : f32
  scf.for %i = %c0 to %c4 step %c1 {
    %a = vector.transfer_read %y[%c0], %zero {in_bounds = [true]} : memref<12xf32>, vector<4xf32>
    %b = vector.transfer_read %y[%c4], %zero {in_bounds = [true]} : memref<12xf32>, vector<4xf32>
    %sum = arith.addf %a, %b : vector<4xf32>
    vector.transfer_write %sum, %y[%c0] {in_bounds = [true]} : vector<4xf32>, memref<12xf32>
    vector.transfer_write %sum, %y[%c4] {in_bounds = [true]} : vector<4xf32>, memref<12xf32>
    vector.transfer_write %a, %y[%c6] {in_bounds = [true]} : vector<4xf32>, memref<12xf32>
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

// -----

// CHECK-LABEL: @broadcast
// CHECK: vector.extract
// CHECK: scf.for {{.*}} -> (vector<4xf32>)
// CHECK: vector.broadcast
// EXEC: @broadcast
!op = !transform.any_op
func.func @broadcast(%y: memref<2x4xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %zero = arith.constant 0.0 : f32
  %first = vector.transfer_read %y[%c0, %c0], %zero : memref<2x4xf32>, vector<2x4xf32>
  %last = scf.for %i = %c0 to %c3 step %c1 iter_args(%rows = %first) -> vector<2x4xf32> {
    %row = vector.extract %rows[1] : vector<4xf32> from vector<2x4xf32>
    %twice = arith.addf %row, %row : vector<4xf32>
    %next = vector.broadcast %twice : vector<4xf32> to vector<2x4xf32>
    scf.yield %next : vector<2x4xf32>
  }
  vector.transfer_write %last, %y[%c0, %c0] : vector<2x4xf32>, memref<2x4xf32>
  return
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %function = transform.structured.match ops{["func.func"]} in %root : (!op) -> !op
    %same = transform.structured.hoist_redundant_vector_broadcasts %function : (!op) -> !op
    transform.yield
  }
}

// -----

// CHECK-LABEL: @promised
// CHECK-COUNT-2: cf.assert {{.*}} outside the bounds
// CHECK: %[[LEAST:.*]] = arith.constant 4 : index
// CHECK: return %[[LEAST]]
// EXEC: @promised
!op = !transform.any_op
func.func @promised(%x: tensor<?xf32>) -> index {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : tensor<?xf32>
  %least = affine.min affine_map<(n) -> (4, 35 - n)>(%n)
  return %least : index
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %min = transform.structured.match ops{["affine.min"]} in %root : (!op) -> !op
    %n = transform.structured.match ops{["tensor.dim"]} in %root : (!op) -> !op
    transform.affine.simplify_bounded_affine_ops %min with [%n : !op] within [1] and [32] : !op
    transform.yield
  }
}
