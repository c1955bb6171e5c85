// The steps that move, multiply and erase allocations.
// RUN: tilewright opt --transform-interpreter --split-input-file %s | FileCheck %s

// EXEC: @hoisted
// CHECK-LABEL: func.func @hoisted
// CHECK: memref.alloc
// CHECK: scf.for
// CHECK: }
// CHECK-NEXT: memref.dealloc
func.func @hoisted(%a: memref<7x4xf32>, %b: memref<7x4xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c7 = arith.constant 7 : index
  scf.for %i = %c0 to %c7 step %c1 {
    %from = memref.subview %a[%i, 0] [1, 4] [1, 1] : memref<7x4xf32> to memref<4xf32, strided<[1], offset: ?>>
    %to = memref.subview %b[%i, 0] [1, 4] [1, 1] : memref<7x4xf32> to memref<4xf32, strided<[1], offset: ?>>
    %row = memref.alloc() : memref<4xf32>
    memref.copy %from, %row : memref<4xf32, strided<[1], offset: ?>> to memref<4xf32>
    memref.copy %row, %to : memref<4xf32> to memref<4xf32, strided<[1], offset: ?>>
    memref.dealloc %row : memref<4xf32>
  }
  return
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %g = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.bufferization.buffer_loop_hoisting %g : !transform.any_op
    transform.yield
  }
}

// -----

// EXEC: @on_the_stack
// CHECK-LABEL: func.func @on_the_stack
// CHECK: memref.alloca
// CHECK-NOT: memref.dealloc
func.func @on_the_stack(%a: memref<7x4xf32>, %b: memref<7x4xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c7 = arith.constant 7 : index
  scf.for %i = %c0 to %c7 step %c1 {
    %from = memref.subview %a[%i, 0] [1, 4] [1, 1] : memref<7x4xf32> to memref<4xf32, strided<[1], offset: ?>>
    %to = memref.subview %b[%i, 0] [1, 4] [1, 1] : memref<7x4xf32> to memref<4xf32, strided<[1], offset: ?>>
    %row = memref.alloc() : memref<4xf32>
    memref.copy %from, %row : memref<4xf32, strided<[1], offset: ?>> to memref<4xf32>
    memref.copy %row, %to : memref<4xf32> to memref<4xf32, strided<[1], offset: ?>>
    memref.dealloc %row : memref<4xf32>
  }
  return
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %g = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %g {
      transform.apply_patterns.memref.alloc_to_alloca size_limit(17)
    } : !transform.any_op
    transform.yield
  }
}

// -----

// EXEC: @in_turns
// CHECK-LABEL: func.func @in_turns
// CHECK: memref.alloc() : memref<3x4xf32>
func.func @in_turns(%a: memref<7x4xf32>, %b: memref<7x4xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c7 = arith.constant 7 : index
  %row = memref.alloc() : memref<4xf32>
  scf.for %i = %c0 to %c7 step %c1 {
    %from = memref.subview %a[%i, 0] [1, 4] [1, 1] : memref<7x4xf32> to memref<4xf32, strided<[1], offset: ?>>
    %to = memref.subview %b[%i, 0] [1, 4] [1, 1] : memref<7x4xf32> to memref<4xf32, strided<[1], offset: ?>>
    memref.copy %from, %row : memref<4xf32, strided<[1], offset: ?>> to memref<4xf32>
    memref.copy %row, %to : memref<4xf32> to memref<4xf32, strided<[1], offset: ?>>
  }
  return
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["memref.alloc"]} in %root : (!transform.any_op) -> !transform.op<"memref.alloc">
    %all = transform.memref.multibuffer %op {factor = 3 : i64} : (!transform.op<"memref.alloc">) -> !transform.any_op
    transform.yield
  }
}

// -----

// EXEC: @global
// CHECK-LABEL: func.func @global
// CHECK: memref.get_global @alloca
func.func @global(%a: memref<7x4xf32>, %b: memref<7x4xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c7 = arith.constant 7 : index
  %row = memref.alloca() : memref<4xf32>
  scf.for %i = %c0 to %c7 step %c1 {
    %from = memref.subview %a[%i, 0] [1, 4] [1, 1] : memref<7x4xf32> to memref<4xf32, strided<[1], offset: ?>>
    %to = memref.subview %b[%i, 0] [1, 4] [1, 1] : memref<7x4xf32> to memref<4xf32, strided<[1], offset: ?>>
    memref.copy %from, %row : memref<4xf32, strided<[1], offset: ?>> to memref<4xf32>
    memref.copy %row, %to : memref<4xf32> to memref<4xf32, strided<[1], offset: ?>>
  }
  return
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["memref.alloca"]} in %root : (!transform.any_op) -> !transform.op<"memref.alloca">
    %use, %global = transform.memref.alloca_to_global %op : (!transform.op<"memref.alloca">) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}

// -----

// EXEC: @forwarded
// CHECK-LABEL: func.func @forwarded
// CHECK-NOT: memref.alloc
// CHECK: vector.transfer_read
// CHECK-NEXT: vector.transfer_write
func.func @forwarded(%a: memref<7x4xf32>, %b: memref<7x4xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c7 = arith.constant 7 : index
  %row = memref.alloc() : memref<4xf32>
  scf.for %i = %c0 to %c7 step %c1 {
    %from = memref.subview %a[%i, 0] [1, 4] [1, 1] : memref<7x4xf32> to memref<4xf32, strided<[1], offset: ?>>
    %to = memref.subview %b[%i, 0] [1, 4] [1, 1] : memref<7x4xf32> to memref<4xf32, strided<[1], offset: ?>>
    memref.copy %from, %row : memref<4xf32, strided<[1], offset: ?>> to memref<4xf32>
    memref.copy %row, %to : memref<4xf32> to memref<4xf32, strided<[1], offset: ?>>
  }
  return
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %f = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    %g = transform.structured.vectorize_children_and_apply_patterns %f : (!transform.any_op) -> !transform.any_op
    transform.memref.erase_dead_alloc_and_stores %g : (!transform.any_op) -> ()
    transform.yield
  }
}

// -----

// EXEC: @bounded
// CHECK-LABEL: func.func @bounded
// CHECK: memref.alloca() : memref<10xf32>
// CHECK-NEXT: memref.subview
func.func @bounded(%a: memref<7x4xf32>, %b: memref<7x4xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c7 = arith.constant 7 : index
  scf.for %i = %c0 to %c7 step %c1 {
    %from = memref.subview %a[%i, 0] [1, 4] [1, 1] : memref<7x4xf32> to memref<4xf32, strided<[1], offset: ?>>
    %to = memref.subview %b[%i, 0] [1, 4] [1, 1] : memref<7x4xf32> to memref<4xf32, strided<[1], offset: ?>>
    %size = affine.apply affine_map<(i) -> (i + 4)>(%i)
    %long = memref.alloca(%size) : memref<?xf32>
    %row = memref.subview %long[%i] [4] [1] : memref<?xf32> to memref<4xf32, strided<[1], offset: ?>>
    memref.copy %from, %row : memref<4xf32, strided<[1], offset: ?>> to memref<4xf32, strided<[1], offset: ?>>
    memref.copy %row, %to : memref<4xf32, strided<[1], offset: ?>> to memref<4xf32, strided<[1], offset: ?>>
  }
  return
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["memref.alloca"]} in %root : (!transform.any_op) -> !transform.any_op
    %view = transform.memref.make_loop_independent %op {num_loops = 1} : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}
