// Steps that would change results are refused with the reason and a fix, unless they are unchecked.
// RUN: not tilewright opt --transform-interpreter --split-input-file %s 2>&1 | FileCheck %s
// RUN: tilewright opt --transform-interpreter --unchecked --split-input-file %s

// CHECK: error: cannot distribute `linalg.matmul`: tiling is not thread safe at axis #2
// CHECK: note: when applied to this op
// CHECK: `--unchecked` applies it
// CHECK: help: give loop d2 the size 0
!op = !transform.any_op
func.func @race(%a: tensor<5x7xf32>, %b: tensor<7x6xf32>, %c: tensor<5x6xf32>) -> tensor<5x6xf32> {
  %r = linalg.matmul ins(%a, %b : tensor<5x7xf32>, tensor<7x6xf32>) outs(%c : tensor<5x6xf32>) -> tensor<5x6xf32>
  return %r : tensor<5x6xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %tile, %loop = transform.structured.tile_using_forall %op num_threads [0, 0, 2] : (!op) -> (!op, !op)
    transform.yield
  }
}

// -----

// The label "parallel" is not believed.
// CHECK: not thread safe at axis #1
!op = !transform.any_op
func.func @mislabelled(%x: tensor<3x7xf32>, %y: tensor<3xf32>) -> tensor<3xf32> {
  %r = linalg.generic {indexing_maps = [affine_map<(i, k) -> (i, k)>, affine_map<(i, k) -> (i)>], iterator_types = ["parallel", "parallel"]}
      ins(%x : tensor<3x7xf32>) outs(%y : tensor<3xf32>) {
  ^bb0(%in: f32, %out: f32):
    %new = arith.addf %in, %out : f32
    linalg.yield %new : f32
  } -> tensor<3xf32>
  return %r : tensor<3xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.generic"]} in %root : (!op) -> !op
    %tile, %loop = transform.structured.fuse %op tile_sizes [0, 2] {use_forall} : (!op) -> (!op, !op)
    transform.yield
  }
}

// -----

// CHECK: loop d2 accumulates into the result of `linalg.fill`
!op = !transform.any_op
func.func @reset(%a: tensor<5x7xf32>, %b: tensor<7x6xf32>, %c: tensor<5x6xf32>) -> tensor<5x6xf32> {
  %one = arith.constant 1.0 : f32
  %f = linalg.fill ins(%one : f32) outs(%c : tensor<5x6xf32>) -> tensor<5x6xf32>
  %r = linalg.matmul ins(%a, %b : tensor<5x7xf32>, tensor<7x6xf32>) outs(%f : tensor<5x6xf32>) -> tensor<5x6xf32>
  return %r : tensor<5x6xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %tile, %loop = transform.structured.fuse %op tile_sizes [0, 0, 3] : (!op) -> (!op, !op)
    transform.yield
  }
}

// -----

// CHECK: a loop takes the same slice in each of its 3 iterations
!op = !transform.any_op
func.func @reset_through_iter_args(%a: tensor<5x7xf32>, %b: tensor<7x6xf32>, %c: tensor<5x6xf32>) -> tensor<5x6xf32> {
  %one = arith.constant 1.0 : f32
  %f = linalg.fill ins(%one : f32) outs(%c : tensor<5x6xf32>) -> tensor<5x6xf32>
  %r = linalg.matmul ins(%a, %b : tensor<5x7xf32>, tensor<7x6xf32>) outs(%f : tensor<5x6xf32>) -> tensor<5x6xf32>
  return %r : tensor<5x6xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %fill = transform.structured.match ops{["linalg.fill"]} in %root : (!op) -> !op
    %tile, %loops:2 = transform.structured.tile_using_for %op tile_sizes [2, 0, 3] : (!op) -> (!op, !op, !op)
    %fused, %loop = transform.structured.fuse_into_containing_op %fill into %loops#0 : (!op, !op) -> (!op, !op)
    transform.yield
  }
}

// -----

// CHECK: the slices cover only 4 of the 6 elements of dimension 0
!op = !transform.any_op
func.func @left_uninitialized(%y: tensor<6xf32>, %value: f32) -> tensor<6xf32> {
  %f = linalg.fill ins(%value : f32) outs(%y : tensor<6xf32>) -> tensor<6xf32>
  %r = scf.forall (%i) in (4) shared_outs(%out = %f) -> tensor<6xf32> {
    %part = tensor.extract_slice %out[%i] [1] [1] : tensor<6xf32> to tensor<1xf32>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %part into %out[%i] [1] [1] : tensor<1xf32> into tensor<6xf32>
    }
  }
  return %r : tensor<6xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %fill = transform.structured.match ops{["linalg.fill"]} in %root : (!op) -> !op
    %loop = transform.structured.match ops{["scf.forall"]} in %root : (!op) -> !op
    %fused, %new = transform.structured.fuse_into_containing_op %fill into %loop : (!op, !op) -> (!op, !op)
    transform.yield
  }
}

// -----

// CHECK: the iterations added to loop d1 would change output #0
// CHECK: help: use the padding values [1.000000e+00 : f32, 0.000000e+00 : f32]
!op = !transform.any_op
func.func @product(%x: tensor<3x7xf32>, %y: tensor<3xf32>) -> tensor<3xf32> {
  %r = linalg.generic {indexing_maps = [affine_map<(i, k) -> (i, k)>, affine_map<(i, k) -> (i)>], iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<3x7xf32>) outs(%y : tensor<3xf32>) {
  ^bb0(%in: f32, %out: f32):
    %new = arith.mulf %in, %out : f32
    linalg.yield %new : f32
  } -> tensor<3xf32>
  return %r : tensor<3xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.generic"]} in %root : (!op) -> !op
    %padded:3 = transform.structured.pad %op pad_to_multiple_of [4] {padding_dimensions = [1], padding_values = [0.0 : f32, 0.0 : f32]} : (!op) -> (!op, !op, !op)
    transform.yield
  }
}

// -----

// A padded tap is zero, but the input under it may be infinite.
// CHECK: help: no padding value is neutral for this body
!op = !transform.any_op
func.func @zero_times_infinity(%x: tensor<9xf32>, %w: tensor<3xf32>, %y: tensor<7xf32>) -> tensor<7xf32> {
  %r = linalg.conv_1d ins(%x, %w : tensor<9xf32>, tensor<3xf32>) outs(%y : tensor<7xf32>) -> tensor<7xf32>
  return %r : tensor<7xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.conv_1d"]} in %root : (!op) -> !op
    %padded:3 = transform.structured.pad %op pad_to_multiple_of [4] {padding_dimensions = [1]} : (!op) -> (!op, !op, !op)
    transform.yield
  }
}

// -----

// CHECK: would run `arith.divsi` on padding
!op = !transform.any_op
func.func @zero_divisor(%x: tensor<3x7xi32>, %y: tensor<3xi32>) -> tensor<3xi32> {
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
    %padded:3 = transform.structured.pad %op pad_to_multiple_of [4] {padding_dimensions = [0], padding_values = [0 : i32, 0 : i32]} : (!op) -> (!op, !op, !op)
    transform.yield
  }
}

// -----

// CHECK: cannot interchange `linalg.generic`: that reorders the updates that loops [0, 1] make
!op = !transform.any_op
func.func @order_matters(%x: tensor<3x7xf32>, %y: tensor<f32>) -> tensor<f32> {
  %r = linalg.generic {indexing_maps = [affine_map<(i, k) -> (i, k)>, affine_map<(i, k) -> ()>], iterator_types = ["reduction", "reduction"]}
      ins(%x : tensor<3x7xf32>) outs(%y : tensor<f32>) {
  ^bb0(%in: f32, %out: f32):
    %new = arith.subf %in, %out : f32
    linalg.yield %new : f32
  } -> tensor<f32>
  return %r : tensor<f32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.generic"]} in %root : (!op) -> !op
    %swapped = transform.structured.interchange %op iterator_interchange = [1, 0] : (!op) -> !op
    transform.yield
  }
}

// -----

// CHECK: it reads operand #0 from the buffer that it writes as operand #1
!op = !transform.any_op
func.func @in_place(%x: memref<4x4xf32>) {
  linalg.transpose ins(%x : memref<4x4xf32>) outs(%x : memref<4x4xf32>) permutation = [1, 0]
  return
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.transpose"]} in %root : (!op) -> !op
    %tile, %loop = transform.structured.tile_using_for %op tile_sizes [0, 2] : (!op) -> (!op, !op)
    transform.yield
  }
}

// -----

// CHECK: its body may have effects
!op = !transform.any_op
func.func @prints(%x: memref<4x4xf32>) {
  linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>], iterator_types = ["parallel", "parallel"]} outs(%x : memref<4x4xf32>) {
  ^bb0(%out: f32):
    vector.print %out : f32
    linalg.yield %out : f32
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

// CHECK: it normalizes along axis #1
!op = !transform.any_op
func.func @softmax(%x: tensor<3x8xf32>) -> tensor<3x8xf32> {
  %r = linalg.softmax dimension(1) ins(%x : tensor<3x8xf32>) outs(%x : tensor<3x8xf32>) -> tensor<3x8xf32>
  return %r : tensor<3x8xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.softmax"]} in %root : (!op) -> !op
    %tile, %loop = transform.structured.tile_using_for %op tile_sizes [0, 4] : (!op) -> (!op, !op)
    transform.yield
  }
}

// -----

// CHECK: its iterations may touch the same elements of a buffer that they write
!op = !transform.any_op
func.func @skewed(%x: memref<5x6xf32>) {
  affine.for %i = 0 to 4 {
    affine.for %j = 0 to 5 {
      %v = affine.load %x[%i, %j + 1] : memref<5x6xf32>
      affine.store %v, %x[%i + 1, %j] : memref<5x6xf32>
    }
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

// CHECK: with full tiles its operands would disagree on the extent of loop d0
!op = !transform.any_op
func.func @half_full(%x: memref<7xf32>, %y: memref<7xf32>) {
  linalg.exp ins(%x : memref<7xf32>) outs(%y : memref<7xf32>)
  return
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.exp"]} in %root : (!op) -> !op
    %tile, %loop = transform.structured.tile_using_for %op tile_sizes [4] : (!op) -> (!op, !op)
    %local = transform.structured.promote %tile {use_full_tile_buffers = [true, false]} : (!op) -> !op
    transform.yield
  }
}
