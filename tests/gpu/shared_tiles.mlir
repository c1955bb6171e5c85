// A product by upstream's steps alone: blocks, tiles of both inputs copied to shared memory in 128-bit
// vectors, and threads. The fill stands outside the threads' loops, so one thread does it.
// RUN: tilewright check %s
// RUN: tilewright build %s --emit ptx | FileCheck %s
// RUN: not tilewright run %s 2>&1 | FileCheck %s --check-prefix CPU
// RUN: not tilewright explain %s 2>&1 | FileCheck %s --check-prefix EXPLAIN
// CHECK: a grid of [3, 2, 1] blocks of [64, 1, 1] threads
// CHECK: ld.global.nc.v4
// CHECK: st.shared.v4
// CHECK: bar
// CHECK: fma.rn.f32
// CPU: use `--engine cuda`, or `--engine interp`
// EXPLAIN: error: `explain` does not describe `gpu.launch`
!op = !transform.any_op
func.func @main(%a: tensor<32x48xf32>, %b: tensor<48x48xf32>) -> tensor<32x48xf32> {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<32x48xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<32x48xf32>) -> tensor<32x48xf32>
  %c = linalg.matmul ins(%a, %b : tensor<32x48xf32>, tensor<48x48xf32>) outs(%zeros : tensor<32x48xf32>) -> tensor<32x48xf32>
  return %c : tensor<32x48xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %matmul = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %fill = transform.structured.match ops{["linalg.fill"]} in %root : (!op) -> !op
    %tile, %blocks = transform.structured.tile_using_forall %matmul tile_sizes [16, 16] (mapping = [#gpu.block<y>, #gpu.block<x>]) : (!op) -> (!op, !op)
    %tile_fill, %grid = transform.structured.fuse_into_containing_op %fill into %blocks : (!op, !op) -> (!op, !op)
    %step, %sum = transform.structured.tile_using_for %tile tile_sizes [0, 0, 16] : (!op) -> (!op, !op)
    %padded, %pads, %back = transform.structured.pad %step {
      padding_values = [0.0 : f32, 0.0 : f32, 0.0 : f32], padding_dimensions = [0, 1, 2], nofold_flags = [1, 1, 0], copy_back_op = "none"
    } : (!op) -> (!op, !op, !op)
    %copies = transform.structured.rewrite_in_destination_passing_style %pads : (!op) -> !op
    %copiers, %parts = transform.structured.gpu.map_copy_to_threads %copies total_num_threads = 64 desired_bit_alignment = 128 : (!op) -> (!op, !op)
    %own, %threads = transform.structured.tile_using_forall %padded num_threads [16, 4] (mapping = [#gpu.thread<linear_dim_1>, #gpu.thread<linear_dim_0>]) : (!op) -> (!op, !op)
    %function = transform.structured.match ops{["func.func"]} in %root : (!op) -> !op
    %buffers = transform.bufferization.one_shot_bufferize %function : (!op) -> !op
    %launch = transform.gpu.map_forall_to_blocks %buffers generate_gpu_launch : (!op) -> !op
    %mapped = transform.gpu.map_nested_forall_to_threads %launch block_dims = [64, 1, 1] : (!op) -> !op
    transform.yield
  }
}
