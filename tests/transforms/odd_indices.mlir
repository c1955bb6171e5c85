// A tile is a slice where its index only shifts. Elsewhere the body reads from the whole input.
// RUN: tilewright opt --transform-interpreter --split-input-file %s | FileCheck %s

// CHECK-LABEL: @reversed
// CHECK: scf.for
// CHECK: tensor.extract %arg0
// EXEC: @reversed
!op = !transform.any_op
func.func @reversed(%x: tensor<10xf32>, %y: tensor<10xf32>) -> tensor<10xf32> {
  %r = linalg.generic {indexing_maps = [affine_map<(i) -> (9 - i)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      ins(%x : tensor<10xf32>) outs(%y : tensor<10xf32>) {
  ^bb0(%in: f32, %out: f32):
    %new = arith.addf %in, %out : f32
    linalg.yield %new : f32
  } -> tensor<10xf32>
  return %r : tensor<10xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.generic"]} in %root : (!op) -> !op
    %tile, %loop = transform.structured.tile_using_for %op tile_sizes [4] : (!op) -> (!op, !op)
    transform.yield
  }
}

// -----

// CHECK-LABEL: @wraps_within_a_tile
// CHECK: tensor.extract %arg0
// EXEC: @wraps_within_a_tile
!op = !transform.any_op
func.func @wraps_within_a_tile(%x: tensor<5xf32>, %y: tensor<14xf32>) -> tensor<14xf32> {
  %r = linalg.generic {indexing_maps = [affine_map<(i) -> (i mod 5)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      ins(%x : tensor<5xf32>) outs(%y : tensor<14xf32>) {
  ^bb0(%in: f32, %out: f32):
    %new = arith.addf %in, %out : f32
    linalg.yield %new : f32
  } -> tensor<14xf32>
  return %r : tensor<14xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.generic"]} in %root : (!op) -> !op
    %tile, %loop = transform.structured.tile_using_forall %op num_threads [4] : (!op) -> (!op, !op)
    transform.yield
  }
}

// -----

// CHECK-LABEL: @whole_runs
// CHECK: ins({{.*}} : tensor<2xf32>) outs({{.*}} : tensor<6xf32>)
// EXEC: @whole_runs
!op = !transform.any_op
func.func @whole_runs(%x: tensor<4xf32>, %y: tensor<12xf32>) -> tensor<12xf32> {
  %r = linalg.generic {indexing_maps = [affine_map<(i) -> (i floordiv 3)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      ins(%x : tensor<4xf32>) outs(%y : tensor<12xf32>) {
  ^bb0(%in: f32, %out: f32):
    %new = arith.addf %in, %out : f32
    linalg.yield %new : f32
  } -> tensor<12xf32>
  return %r : tensor<12xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.generic"]} in %root : (!op) -> !op
    %tile, %loop = transform.structured.tile_using_for %op tile_sizes [6] : (!op) -> (!op, !op)
    transform.yield
  }
}

// -----

// Threads without work get empty tiles, whose halo must stay within the input.
// CHECK-LABEL: @idle_threads
// CHECK: scf.forall ({{.*}}) in (6)
// EXEC: @idle_threads
!op = !transform.any_op
func.func @idle_threads(%x: tensor<9xf32>, %w: tensor<3xf32>, %y: tensor<7xf32>) -> tensor<7xf32> {
  %r = linalg.conv_1d ins(%x, %w : tensor<9xf32>, tensor<3xf32>) outs(%y : tensor<7xf32>) -> tensor<7xf32>
  return %r : tensor<7xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.conv_1d"]} in %root : (!op) -> !op
    %tile, %loop = transform.structured.tile_using_forall %op num_threads [6] : (!op) -> (!op, !op)
    transform.yield
  }
}

// -----

// CHECK-LABEL: @huge_size
// CHECK: step %c2147483648
// EXEC: @huge_size
!op = !transform.any_op
func.func @huge_size(%a: tensor<?x?xf32>, %b: tensor<?x?xf32>, %c: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %r = linalg.matmul ins(%a, %b : tensor<?x?xf32>, tensor<?x?xf32>) outs(%c : tensor<?x?xf32>) -> tensor<?x?xf32>
  return %r : tensor<?x?xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %tile, %loop = transform.structured.tile_using_for %op tile_sizes [9223372036854775807] : (!op) -> (!op, !op)
    transform.yield
  }
}
