// Steps in the newer syntax, and the steps and results that came with it.
// RUN: tilewright opt %s --transform-interpreter | FileCheck %s
// RUN: tilewright opt %s --emit-newer-mlir | FileCheck %s --check-prefix=NEWER
// EXEC: @unpack
// EXEC: @loop
!op = !transform.any_op

// CHECK-LABEL: @unpack
// CHECK: linalg.copy {found}
func.func @unpack(%x: tensor<2x3x4xf32>, %out: tensor<7x3xf32>) -> tensor<7x3xf32> {
  %y = linalg.unpack %x inner_dims_pos = [0] inner_tiles = [4] into %out : tensor<2x3x4xf32> -> tensor<7x3xf32>
  return %y : tensor<7x3xf32>
}

// CHECK-LABEL: @loop
// CHECK-NOT: scf.for
// CHECK-COUNT-3: arith.mulf
// CHECK-NOT: arith.mulf
func.func @loop(%x: f32) -> f32 {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %c5 = arith.constant 5 : index
  %y = scf.for %i = %c0 to %c5 step %c2 iter_args(%all = %x) -> f32 {
    %next = arith.mulf %all, %x : f32
    scf.yield %next : f32
  }
  return %y : f32
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %unpack = transform.structured.match ops{["linalg.unpack"]} in %root : (!op) -> !transform.op<"linalg.unpack">
    // CHECK: transform.get_parent_op %0 {isolated_from_above, op_name = "func.func"} :
    // NEWER: transform.get_parent_op %0 <isolated_from_above, op_name = "func.func"> :
    %function = transform.get_parent_op %unpack <op_name = "func.func", isolated_from_above> : (!transform.op<"linalg.unpack">) -> !op
    %parts:5 = transform.structured.lower_unpack %unpack : (!transform.op<"linalg.unpack">) -> (!transform.op<"tensor.empty">,
      !transform.op<"linalg.transpose">, !transform.op<"tensor.collapse_shape">, !transform.op<"tensor.extract_slice">, !transform.op<"linalg.copy">)
    transform.annotate %parts#4 "found" : !transform.op<"linalg.copy">
    %loop = transform.structured.match ops{["scf.for"]} in %root : (!op) -> !op
    transform.loop.unroll_full %loop : !op
    transform.yield
  }

  transform.named_sequence @only_read(%unpack: !transform.op<"linalg.unpack"> {transform.consumed}, %op: !op {transform.consumed}) {
    // Nothing uses the handle to the copy, so this is MLIR 22's op.
    // CHECK: @only_read
    // CHECK: !transform.op<"tensor.extract_slice">)
    // NEWER: @only_read
    // NEWER: !transform.op<"linalg.copy">)
    %parts:5 = transform.structured.lower_unpack %unpack : (!transform.op<"linalg.unpack">) -> (!transform.op<"tensor.empty">,
      !transform.op<"linalg.transpose">, !transform.op<"tensor.collapse_shape">, !transform.op<"tensor.extract_slice">, !transform.op<"linalg.copy">)
    // CHECK: } {apply_cse, max_iterations = 3 : i64} :
    // NEWER: reorder_multi_reduction_dims lowering_strategy = innerreduction
    // NEWER-NEXT: multi_reduction_flattening lowering_strategy = innerreduction
    // NEWER-NEXT: multi_reduction_unrolling lowering_strategy = innerreduction
    // NEWER: } apply_cse max_iterations = 3 :
    transform.apply_patterns to %op {
      transform.apply_patterns.vector.lower_multi_reduction lowering_strategy = innerreduction
      transform.apply_patterns.vector.split_transfer_full_partial split_transfer_strategy = "memref-copy"
    } apply_cse max_iterations = 3 : !op
    // CHECK: tile_sizes [4] {apply_cleanup} :
    %fused:2 = transform.structured.fuse %op tile_sizes [4] apply_cleanup inner_tile_alignments = [Equal] : (!op) -> (!op, !op)
    transform.yield
  }
}
