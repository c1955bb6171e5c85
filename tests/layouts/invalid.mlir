// What the verifier refuses.
// RUN: tilewright opt --split-input-file --verify-diagnostics %s

!out = memref<8x8xf32>
func.func @f(%x: tensor<8x8xf32>, %y: !out) {
  // expected-error @+1 {{must be the same kind}}
  ttir.to_layout %x, %y : tensor<8x8xf32> into !out
  return
}

// -----

!out = tensor<8x8xf16>
func.func @f(%x: tensor<8x8xf32>, %y: !out) {
  // expected-error @+1 {{results, one for each output tensor}}
  ttir.to_layout %x, %y : tensor<8x8xf32> into !out
  return
}

// -----

!out = tensor<8x4xf32>
func.func @f(%x: tensor<8x8xf32>, %y: !out) {
  // expected-error @+1 {{the input has 8x8 and the output 8x4}}
  %0 = ttir.to_layout %x, %y : tensor<8x8xf32> into !out -> !out
  return
}

// -----

!out = tensor<8x8xf32, #tt.metal_layout<(d0) -> (0, d0), undef, <1x1>, memref<8x8xf32, #tt.memory_space<l1>>>>
func.func @f(%x: tensor<8x8xf32>, %y: !out) {
  // expected-error @+1 {{the map has 1 inputs, but the tensor has rank 2}}
  %0 = ttir.to_layout %x, %y : tensor<8x8xf32> into !out -> !out
  return
}

// -----

!out = tensor<8x8xf32, #tt.metal_layout<(d0, d1) -> (d0, d1), undef, <1x1x1>, memref<8x8xf32, #tt.memory_space<l1>>>>
func.func @f(%x: tensor<8x8xf32>, %y: !out) {
  // expected-error @+1 {{2 results, the grid rank 3 and the memref rank 2}}
  %0 = ttir.to_layout %x, %y : tensor<8x8xf32> into !out -> !out
  return
}

// -----

!out = tensor<8x8xf32, #tt.metal_layout<(d0, d1) -> (d0, d1), undef, <1x1>, memref<0x8xf32, #tt.memory_space<l1>>>>
func.func @f(%x: tensor<8x8xf32>, %y: !out) {
  // expected-error @+1 {{the memref is 0x8, but sizes must be positive}}
  %0 = ttir.to_layout %x, %y : tensor<8x8xf32> into !out -> !out
  return
}

// -----

!out = tensor<8x8xf32, #tt.metal_layout<(d0, d1) -> (d0, d1), undef, <2x3>, memref<4x2xf32, #tt.memory_space<l1>>>>
func.func @f(%x: tensor<8x8xf32>, %y: !out) {
  // expected-error @+1 {{shards of 4x3, but the memref holds only 4x2}}
  %0 = ttir.to_layout %x, %y : tensor<8x8xf32> into !out -> !out
  return
}

// -----

!out = tensor<8x8xf32, #tt.metal_layout<(d0, d1) -> (d0, 0), undef, <1x1>, memref<8x8xf32, #tt.memory_space<l1>>>>
func.func @f(%x: tensor<8x8xf32>, %y: !out) {
  // expected-error @+1 {{sends both (0, 0) and (0, 1) to (0, 0)}}
  %0 = ttir.to_layout %x, %y : tensor<8x8xf32> into !out -> !out
  return
}

// -----

!from = tensor<8x8xf32, #tt.metal_layout<(d0, d1) -> (d0, d1), undef, <1x1>, memref<8x8xf32, #tt.memory_space<l1>>>>
!to = tensor<8x8xf32, #tt.metal_layout<(d0, d1) -> (d0, d1), undef, <1x1>, memref<8x8xf32, #tt.memory_space<dram>>>>
func.func @f(%x: !from) {
  // expected-error @+1 {{cannot change the memory space, from l1 to dram}}
  %0 = "ttir.view_layout"(%x) : (!from) -> !to
  return
}

// -----

// expected-error @+1 {{a tile has two sizes, not 3}}
!tile = !tt.tile<1x32x32, f32>

// -----

// expected-error @+1 {{dim_alignments[1] must be positive}}
#a = #ttcore.metal_layout<logical_shape = 8x8, dim_alignments = 1x0, collapsed_intervals = dense<> : tensor<0x2xi64>, l1>

// -----

// expected-error @+1 {{dram cannot be block_sharded}}
#a = #ttnn.ttnn_layout<(d0) -> (0, d0), <1x1>, memref<1x8xf32, #ttnn.buffer_type<dram>>, <block_sharded>>
