#dram = #ttnn.buffer_type<dram>
#l1 = #ttnn.buffer_type<l1>
#system_desc = #ttcore.system_desc<[{role = host, target_triple = "tensor<"}], [{arch = <wormhole_b0>}]>
#good = #ttnn.ttnn_layout<(d0, d1) -> (d0, d1), <1x1>, memref<2x4x!ttcore.tile<32x32, bf16>, #dram>, <interleaved>>
#narrow = #ttnn.ttnn_layout<(d0, d1) -> (d0, d1), <4x1>, memref<1x2x!ttcore.tile<32x32, bf16>, #l1>, <height_sharded>, core_ranges = <[#ttnn.core_range<(0, 0), (3, 0)>]>>
#stale = #ttnn.ttnn_layout<(d0, d1) -> (d0, d1), <2x2>, memref<2x2x!ttcore.tile<32x32, bf16>, #l1>, <block_sharded>, core_ranges = <[#ttnn.core_range<(0, 0), (1, 1)>]>>
// CHECK: error: sharded TTNN layout (width_sharded) must carry a core_range_set
#unread = #ttnn.ttnn_layout<(d0, d1) -> (d0, d1), <1x2>, memref<2x2x!ttcore.tile<32x32, bf16>, #l1>, <width_sharded>>
module attributes {ttcore.system_desc = #system_desc} {
  ttcore.device_module {
    ttcore.device @default_device = <workerGrid = #ttcore.grid<8x8, virt_to_physical_map = (d0, d1) -> (0, d0, d1)>>
    // CHECK-NOT: alias
    func.func @forward(%a: tensor<64x128xbf16, #good>, %b: tensor<64x128xbf16, #unread>) {
      // CHECK: error: each shard must be as wide as the tensor, which is 128x128, but is 32x64
      // CHECK: help: a grid of 4x1 with a memref of 1x4
      %0 = ttnn.custom %a into tensor<128x128xbf16, #narrow>
      // CHECK: warning: the memref is 2x2, but a tensor of 64x128 on a grid of 2x2 makes it 1x2
      %1 = ttnn.custom %a into tensor<64x128xbf16, #stale>
    }
  }
}

#l1 = #tt.memory_space<l1>
#good = #tt.metal_layout<(d0, d1) -> (d0, d1), undef, <8x8>, memref<1x1x!tt.tile<32x32, f32>, #l1>>
#whole = #tt.metal_layout<(d0, d1) -> (d0, d1), undef, <1x1>, memref<1024x1024xf32, #l1>>
#wide = #tt.metal_layout<(d0, d1) -> (d0, d1), undef, <1x9>, memref<32x32xf32, #l1>>
// CHECK: warning: padding makes a tensor of 64x64 take 16.00 times its size
// CHECK: help: a grid of 2x2 with a memref of 1x1
op : tensor<64x64xf32, #good>, tensor<256x256xf32, #good>
// CHECK: error: each core needs 4194304 bytes of L1, but wormhole_b0 has 1396480 beside the 102656 that it reserves
// CHECK: help: a grid of 8x8 with a memref of 128x128
op : tensor<1024x1024xf32, #whole>
// CHECK: error: the shards need 1x9 cores, but wormhole_b0 has 8x8
op : tensor<32x288xf32, #wide>
// CHECK: error: the strides are 3072x1024, but a shard of 1x3 32x32 tiles of bfp_bf8 has 3264x1088
op : memref<8x8x1x3x!tt.tile<32x32, bfp_bf8>, #tt.shard<3072x1024>, #l1>
// CHECK-NOT: warning
