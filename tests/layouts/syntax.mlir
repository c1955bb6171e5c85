// Each spelling is printed as it was written, in the custom form and through the generic one.
// RUN: tilewright opt %s | FileCheck %s
// RUN: tilewright opt --mlir-print-op-generic %s | tilewright opt | FileCheck %s

// CHECK: #l1 = #ttnn.buffer_type<l1>
// CHECK-NEXT: #l1_ = #tt.memory_space<l1>
// CHECK-NEXT: #layout = #tt.metal_layout<(d0) -> (0, d0), neginf, <1x2, (d0, d1) -> (0, d1, d0)>, memref<1x1x!tt.tile<16x32, bfp_f4>, #l1_>>
#old = #tt.metal_layout<(d0) -> (0, d0), neginf, <1x2, (d0, d1) -> (0, d1, d0)>, memref<1x1x!tt.tile<16 x 32, bfp_f4>, #tt.memory_space<l1>>>
// CHECK-NEXT: #layout1 = #ttcore.metal_layout<logical_shape = 40, dim_alignments = 32, collapsed_intervals = dense<{{.*}}0, -1]]> : tensor<1x2xi64>, undef, dram, sharded, index_map = map(0)>
#new = #ttcore.metal_layout<logical_shape = 40, dim_alignments = 32, collapsed_intervals = dense<[[0, -1]]> : tensor<1x2xi64>, undef, dram, sharded, index_map = map(0)>
// CHECK-NEXT: #ttnn_layout = #ttnn.ttnn_layout<(d0) -> (0, d0), <1x2>, memref<1x20xf32, #l1>, <width_sharded>, core_ranges = #ttnn.core_range_set<[#ttnn.core_range<(3, 1), (4, 1)>]>>
#ttnn = #ttnn.ttnn_layout<(d0) -> (0, d0), <1x2>, memref<1x20xf32, #ttnn.buffer_type<l1>>, <width_sharded>, core_ranges = <[#ttnn.core_range<(3,1), (4,1)>]>>

func.func @tensors(%x: tensor<40xf32>, %old: tensor<40xf32, #old>, %new: tensor<1x1x32x64xf32, #new>, %ttnn: tensor<40xf32, #ttnn>) {
  // CHECK: ttir.to_layout %arg0, %arg1 : tensor<40xf32> into tensor<40xf32, #layout> hostInfo = #layout {note} -> tensor<40xf32, #layout>
  %0 = "ttir.to_layout"(%x, %old) <{layout = #old}> {note} : (tensor<40xf32>, tensor<40xf32, #old>) -> tensor<40xf32, #old>
  // CHECK: d2m.to_device %arg0, %arg2 layout = #layout1 : tensor<40xf32> into tensor<1x1x32x64xf32, #layout1> -> tensor<1x1x32x64xf32, #layout1>
  %1 = d2m.to_device %x, %new layout = #new : tensor<40xf32> into tensor<1x1x32x64xf32, #new> -> tensor<1x1x32x64xf32, #new>
  // CHECK: "ttir.abs"(%arg3) {kind = #ttir<reduce_dim C>}
  %2 = "ttir.abs"(%ttnn) {kind = #ttir<reduce_dim C>} : (tensor<40xf32, #ttnn>) -> tensor<40xf32>
  return
}

// CHECK: memref<1x2x4x8xf32, #tt.shard<32x4, 2>>, %arg1: memref<1x1x4x16xf32, #ttcore.shard<64x4, 1>>
// CHECK-SAME: #tt.view<map(4)>>, %arg3: memref<1x1x4x16xf32, #ttcore.view<4>>
func.func @buffers(%a: memref<1x2x4x8xf32, #tt.shard<32x4, 2>>, %b: memref<1x1x4x16xf32, #ttcore.shard<64x4, 1>>,
                   %c: memref<1x1x4x16xf32, #tt.view<map(4)>>, %d: memref<1x1x4x16xf32, #ttcore.view<4>>) {
  // CHECK: ttir.to_layout %arg0, %arg1 : memref<{{.*}}> into memref<1x1x4x16xf32, #ttcore.shard<64x4, 1>>
  ttir.to_layout %a, %b : memref<1x2x4x8xf32, #tt.shard<32x4, 2>> into memref<1x1x4x16xf32, #ttcore.shard<64x4, 1>>
  return
}
