// Padding values are inferred, and pads leave loops.
// RUN: tilewright opt --transform-interpreter --split-input-file %s | FileCheck %s

// CHECK-LABEL: @maximum
// CHECK: %[[LOWEST:.*]] = arith.constant 0xFF800000
// CHECK: tensor.yield %[[LOWEST]]
// EXEC: @maximum
!op = !transform.any_op
func.func @maximum(%x: tensor<3x7xf32>, %y: tensor<3xf32>) -> tensor<3xf32> {
  %r = linalg.generic {indexing_maps = [affine_map<(i, k) -> (i, k)>, affine_map<(i, k) -> (i)>], iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<3x7xf32>) outs(%y : tensor<3xf32>) {
  ^bb0(%in: f32, %out: f32):
    %new = arith.maximumf %in, %out : f32
    linalg.yield %new : f32
  } -> tensor<3xf32>
  return %r : tensor<3xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.generic"]} in %root : (!op) -> !op
    %padded, %pads, %copy = transform.structured.pad %op pad_to_multiple_of [4] {padding_dimensions = [1]} : (!op) -> (!op, !op, !op)
    transform.yield
  }
}

// -----

// CHECK-LABEL: @sum_of_exponentials
// CHECK: arith.constant 0xFF800000
// EXEC: @sum_of_exponentials
!op = !transform.any_op
func.func @sum_of_exponentials(%x: tensor<3x7xf32>, %y: tensor<3xf32>) -> tensor<3xf32> {
  %r = linalg.generic {indexing_maps = [affine_map<(i, k) -> (i, k)>, affine_map<(i, k) -> (i)>], iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<3x7xf32>) outs(%y : tensor<3xf32>) {
  ^bb0(%in: f32, %out: f32):
    %e = math.exp %in : f32
    %new = arith.addf %e, %out : f32
    linalg.yield %new : f32
  } -> tensor<3xf32>
  return %r : tensor<3xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.generic"]} in %root : (!op) -> !op
    %packed = transform.structured.pack %op packed_sizes = [2, 4] : (!op) -> !op
    transform.yield
  }
}

// -----

// The rows that are added must not divide by zero.
// CHECK-LABEL: @divisor
// CHECK: %[[ONE:.*]] = arith.constant 1 : i32
// CHECK: tensor.yield %[[ONE]]
// EXEC: @divisor
!op = !transform.any_op
func.func @divisor(%x: tensor<3x7xi32>, %y: tensor<3xi32>) -> tensor<3xi32> {
  %r = linalg.generic {indexing_maps = [affine_map<(i, k) -> (i, k)>, affine_map<(i, k) -> (i)>], iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<3x7xi32>) outs(%y : tensor<3xi32>) {
  ^bb0(%in: i32, %out: i32):
    %new = arith.divsi %out, %in : i32
    linalg.yield %new : i32
  } -> tensor<3xi32>
  return %r : tensor<3xi32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.generic"]} in %root : (!op) -> !op
    %padded, %pads, %copy = transform.structured.pad %op pad_to_multiple_of [4] {padding_dimensions = [0]} : (!op) -> (!op, !op, !op)
    transform.yield
  }
}

// -----

// CHECK-LABEL: @accumulator
// CHECK: tensor.pad {{.*}} high[%{{.*}}, 0]
// CHECK: scf.for {{.*}} -> (tensor<4x6xf32>)
// CHECK: linalg.matmul
// CHECK-NEXT: scf.yield
// CHECK: bufferization.materialize_in_destination
// EXEC: @accumulator
!op = !transform.any_op
func.func @accumulator(%a: tensor<5x7xf32>, %b: tensor<7x6xf32>, %c: tensor<5x6xf32>) -> tensor<5x6xf32> {
  %r = linalg.matmul ins(%a, %b : tensor<5x7xf32>, tensor<7x6xf32>) outs(%c : tensor<5x6xf32>) -> tensor<5x6xf32>
  return %r : tensor<5x6xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %tile, %rows, %steps = transform.structured.tile_using_for %op tile_sizes [4, 0, 3] : (!op) -> (!op, !op, !op)
    %padded, %pads, %copy = transform.structured.pad %tile {padding_dimensions = [0, 2]} : (!op) -> (!op, !op, !op)
    transform.apply_licm to %steps : !op
    %pad = transform.get_producer_of_operand %padded[2] : (!op) -> !op
    %hoisted = transform.structured.hoist_pad %pad by 1 loops : (!op) -> !op
    transform.yield
  }
}

// -----

// The inner loop is shorter in the last outer tile, so the packed tensor takes its bound.
// CHECK-LABEL: @two_levels
// CHECK: tensor.empty({{.*}}) : tensor<?x2x3x7xf32>
// EXEC: @two_levels
!op = !transform.any_op
func.func @two_levels(%a: tensor<?x7xf32>, %b: tensor<7x?xf32>, %c: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %r = linalg.matmul ins(%a, %b : tensor<?x7xf32>, tensor<7x?xf32>) outs(%c : tensor<?x?xf32>) -> tensor<?x?xf32>
  return %r : tensor<?x?xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %block, %outer:2 = transform.structured.tile_using_for %op tile_sizes [8, 5] : (!op) -> (!op, !op, !op)
    %tile, %inner:2 = transform.structured.tile_using_for %block tile_sizes [4, 3] : (!op) -> (!op, !op, !op)
    %padded, %pads, %copy = transform.structured.pad %tile {padding_dimensions = [0, 1]} : (!op) -> (!op, !op, !op)
    %pad = transform.get_producer_of_operand %padded[1] : (!op) -> !op
    %hoisted = transform.structured.hoist_pad %pad by 4 loops, transpose by [1, 0] : (!op) -> !op
    transform.yield
  }
}

// -----

// CHECK-LABEL: @transposed_init
// CHECK: linalg.unpack {{.*}} outer_dims_perm = [1, 0] inner_dims_pos = [1, 0] inner_tiles = [4, 2]
// EXEC: @transposed_init
!op = !transform.any_op
func.func @transposed_init(%a: tensor<?x7xf32>, %b: tensor<7x6xf32>, %c: tensor<?x6xf32>) -> tensor<?x6xf32> {
  %r = linalg.matmul ins(%a, %b : tensor<?x7xf32>, tensor<7x6xf32>) outs(%c : tensor<?x6xf32>) -> tensor<?x6xf32>
  return %r : tensor<?x6xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %packed = transform.structured.pack %op packed_sizes = [2, 4, 0] : (!op) -> !op
    %unpack = transform.get_consumers_of_result %packed[0] : (!op) -> !op
    %new:3 = transform.structured.pack_transpose %unpack with_compute_op(%packed) outer_perm = [1, 0] inner_perm = [1, 0]
        : (!op, !op) -> (!op, !op, !op)
    transform.yield
  }
}

// -----

// The branch that pads is right even for a tile of nothing but padding, so nothing is asserted.
// CHECK-LABEL: @only_padding
// CHECK-NOT: cf.assert
// CHECK-NOT: scf.if
// CHECK: return
// EXEC: @only_padding
!op = !transform.any_op
func.func @only_padding(%x: tensor<3xf32>) -> tensor<12xf32> {
  %nine = arith.constant 9.0 : f32
  %r = tensor.pad %x low[5] high[4] {
  ^bb0(%i: index):
    tensor.yield %nine : f32
  } : tensor<3xf32> to tensor<12xf32>
  return %r : tensor<12xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %op = transform.structured.match ops{["tensor.pad"]} in %root : (!op) -> !op
    %tile, %loop = transform.structured.tile_using_for %op tile_sizes [2] : (!op) -> (!op, !op)
    %guard = transform.structured.match ops{["scf.if"]} in %root : (!op) -> !op
    transform.scf.take_assumed_branch %guard take_else_branch : (!op) -> ()
    transform.yield
  }
}
