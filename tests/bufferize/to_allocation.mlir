// One op gets a buffer of its own, under each of the options.
// RUN: tilewright opt --transform-interpreter --split-input-file %s | FileCheck %s

// EXEC: @freed_pad
// CHECK-LABEL: func.func @freed_pad
// CHECK: memref.alloc() : memref<4x7xf32, 3>
// CHECK: linalg.fill
// CHECK: bufferization.materialize_in_destination
// CHECK: linalg.exp
// CHECK: memref.dealloc
func.func @freed_pad(%x: tensor<3x5xf32>, %value: f32, %out: tensor<4x7xf32>) -> tensor<4x7xf32> {
  %padded = tensor.pad %x low[1, 0] high[0, 2] {
  ^bb0(%i: index, %j: index):
    tensor.yield %value : f32
  } : tensor<3x5xf32> to tensor<4x7xf32>
  %r = linalg.exp ins(%padded : tensor<4x7xf32>) outs(%out : tensor<4x7xf32>) -> tensor<4x7xf32>
  return %r : tensor<4x7xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["tensor.pad"]} in %root : (!transform.any_op) -> !transform.any_op
    %buffer, %new = transform.structured.bufferize_to_allocation %op {memory_space = 3, emit_dealloc} : !transform.any_op
    transform.yield
  }
}

// -----

// EXEC: @on_the_stack
// CHECK-LABEL: func.func @on_the_stack
// CHECK: memref.alloca()
// CHECK: linalg.copy
// CHECK-NOT: memref.dealloc
func.func @on_the_stack(%x: tensor<3x5xf32>, %value: f32, %out: tensor<4x7xf32>) -> tensor<4x7xf32> {
  %padded = tensor.pad %x low[1, 0] high[0, 2] {
  ^bb0(%i: index, %j: index):
    tensor.yield %value : f32
  } : tensor<3x5xf32> to tensor<4x7xf32>
  %r = linalg.exp ins(%padded : tensor<4x7xf32>) outs(%out : tensor<4x7xf32>) -> tensor<4x7xf32>
  return %r : tensor<4x7xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["tensor.pad"]} in %root : (!transform.any_op) -> !transform.any_op
    %buffer, %new = transform.structured.bufferize_to_allocation %op {alloc_op = "memref.alloca", memcpy_op = "linalg.copy", emit_dealloc} : !transform.any_op
    transform.yield
  }
}

// -----

// EXEC: @destination_only
// CHECK-LABEL: func.func @destination_only
// CHECK: memref.copy
// CHECK: linalg.matmul {{.*}} -> tensor<5x3xf32>
func.func @destination_only(%a: tensor<5x7xf32>, %b: tensor<7x3xf32>, %c: tensor<5x3xf32>) -> tensor<5x3xf32> {
  %r = linalg.matmul ins(%a, %b : tensor<5x7xf32>, tensor<7x3xf32>) outs(%c : tensor<5x3xf32>) -> tensor<5x3xf32>
  return %r : tensor<5x3xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.matmul"]} in %root : (!transform.any_op) -> !transform.any_op
    %buffer, %new = transform.structured.bufferize_to_allocation %op {bufferize_destination_only, memcpy_op = "memref.copy"} : !transform.any_op
    transform.yield
  }
}

// -----

// EXEC: @whole_op
// CHECK-LABEL: func.func @whole_op
// CHECK: linalg.matmul {{.*}} memref<5x3xf32>)
// CHECK: bufferization.to_tensor {{.*}} restrict writable
func.func @whole_op(%a: tensor<5x7xf32>, %b: tensor<7x3xf32>, %c: tensor<5x3xf32>) -> tensor<5x3xf32> {
  %r = linalg.matmul ins(%a, %b : tensor<5x7xf32>, tensor<7x3xf32>) outs(%c : tensor<5x3xf32>) -> tensor<5x3xf32>
  return %r : tensor<5x3xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.matmul"]} in %root : (!transform.any_op) -> !transform.any_op
    %buffer, %new = transform.structured.bufferize_to_allocation %op {} : !transform.any_op
    transform.yield
  }
}

// -----

// EXEC: @masked
// CHECK-LABEL: func.func @masked
// CHECK: vector.mask {{.*}}vector.transfer_write {{.*}} memref<5x3xf32>
func.func @masked(%a: tensor<5x3xf32>, %c: tensor<5x3xf32>) -> tensor<5x3xf32> {
  %r = linalg.abs ins(%a : tensor<5x3xf32>) outs(%c : tensor<5x3xf32>) -> tensor<5x3xf32>
  return %r : tensor<5x3xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.abs"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.structured.vectorize %op vector_sizes [8, 4] : !transform.any_op
    %write = transform.structured.match ops{["vector.transfer_write"]} in %root : (!transform.any_op) -> !transform.any_op
    %mask = transform.get_parent_op %write : (!transform.any_op) -> !transform.any_op
    %buffer, %new = transform.structured.bufferize_to_allocation %mask : !transform.any_op
    transform.yield
  }
}

// -----

// EXEC: @promoted
// CHECK-LABEL: func.func @promoted
// CHECK: bufferization.alloc_tensor() {memory_space = 1 : i64} : tensor<5x7xf32>
// CHECK: bufferization.materialize_in_destination
func.func @promoted(%a: tensor<5x7xf32>, %b: tensor<7x3xf32>, %c: tensor<5x3xf32>) -> tensor<5x3xf32> {
  %r = linalg.matmul ins(%a, %b : tensor<5x7xf32>, tensor<7x3xf32>) outs(%c : tensor<5x3xf32>) -> tensor<5x3xf32>
  return %r : tensor<5x3xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.matmul"]} in %root : (!transform.any_op) -> !transform.any_op
    %lhs = transform.get_operand %op[0] : (!transform.any_op) -> !transform.any_value
    %copy = transform.structured.promote_tensor to 1 %lhs : !transform.any_value
    transform.yield
  }
}
