// Either spelling of the pass lowers today's conversions.
// RUN: tilewright opt --d2m-lower-to-layout --d2m-materialize-view-returns --split-input-file --verify-diagnostics %s | FileCheck %s
// RUN: tilewright opt --ttir-lower-to-layout --d2m-materialize-view-returns --split-input-file --verify-diagnostics %s | tilewright opt --split-input-file | FileCheck %s

#l1 = #ttcore.metal_layout<logical_shape = 60x100, dim_alignments = 64x64,
  collapsed_intervals = dense<[[0, 1], [1, 2]]> : tensor<2x2xi64>, l1, sharded>
#dram = #ttcore.metal_layout<logical_shape = 60x100, dim_alignments = 64x64,
  collapsed_intervals = dense<[[0, 1], [1, 2]]> : tensor<2x2xi64>, dram, interleaved>
!host = tensor<60x100xf32>
!spread = tensor<2x2x1x2x!ttcore.tile<32x32, bf16>, #l1>
!row = tensor<1x4x2x1x!ttcore.tile<32x32, bf16>, #l1>
!paged = tensor<1x1x2x4x!ttcore.tile<32x32, bf16>, #dram>

// The scalars go to the cores that will tilize them.
// CHECK-LABEL: @from_host
// CHECK: %[[SCALARS:.*]] = d2m.empty() {virtualGridForwardMapping = {{.*}} : tensor<2x2x32x64xf32,
// CHECK-NEXT: %[[SENT:.*]] = d2m.to_device %arg0, %[[SCALARS]]
// CHECK-NEXT: d2m.generic {block_factors = [1, 1], grid = #ttcore.grid<2x2, virt_to_physical_map = (d0, d1) -> (0, d0 + 3, d1), physical_to_virt_map = (d0, d1) -> (0, d0 - 3, d1)>
// CHECK: %[[SHARD:.*]] = d2m.remote_load %{{.*}} %[[SENT]][%block0, %block1]
// CHECK: %[[TILES:.*]] = "d2m.tile_tilize_block"(%[[SHARD]],
// CHECK-NEXT: d2m.remote_store %0[%block0, %block1] %[[TILES]]
func.func @from_host(%x: !host) -> !spread {
  %e = d2m.empty() {virtualGridForwardMapping = affine_map<(d0, d1, d2, d3) -> (d0 + 3, d1, d2, d3)>,
                    virtualGridInverseMapping = affine_map<(d0, d1) -> (0, d0 - 3, d1)>} : !spread
  %y = d2m.to_layout %x, %e : !host into !spread -> !spread
  return %y : !spread
}

// Tiles move whole.
// CHECK-LABEL: @regrid
// CHECK: d2m.view_layout %arg0
// CHECK-NEXT: grid = #ttcore.grid<1x4>
// CHECK-NOT: tilize
func.func @regrid(%x: !spread) -> !row {
  %e = d2m.empty() : !row
  %y = d2m.to_layout %x, %e : !spread into !row -> !row
  return %y : !row
}

// Each core sends its own shard. The result is a view, which cannot be returned.
// CHECK-LABEL: @to_pages
// CHECK: d2m.view_layout %0
// CHECK-NEXT: grid = #ttcore.grid<2x2>
// CHECK: d2m.view_layout
// CHECK: %[[COPY:.*]] = d2m.generic
// CHECK: return %[[COPY]]
func.func @to_pages(%x: !spread) -> !paged {
  %e = d2m.empty() : !paged
  %y = d2m.to_layout %x, %e : !spread into !paged -> !paged
  return %y : !paged
}

// Six shards in three dimensions lie on 2x3 cores.
// CHECK-LABEL: @folded_grid
// CHECK: grid = #ttcore.grid<6x1x1, virt_to_physical_map = (d0, d1, d2) -> (0, (d0 + d1 + d2) floordiv 3, (d0 + d1 + d2) mod 3), physical_to_virt_map = (d0, d1) -> (0, (d0 * 3 + d1) mod 6, 0, 0)>
!stack = tensor<6x1x1x1x1x1x!ttcore.tile<32x32, f32>, #ttcore.metal_layout<logical_shape = 6x32x32,
  dim_alignments = 1x32x32, collapsed_intervals = dense<> : tensor<0x2xi64>, l1, sharded>>
func.func @folded_grid(%x: tensor<6x32x32xf32>) -> !stack {
  %e = d2m.empty() : !stack
  %y = d2m.to_layout %x, %e : tensor<6x32x32xf32> into !stack -> !stack
  return %y : !stack
}

// Variants that conversions do not use stay as they are written.
// CHECK-LABEL: @other_variants
// CHECK: "d2m.remote_load"(%arg0, %arg1, %arg1) {operandSegmentSizes
func.func @other_variants(%x: !spread, %i: index) {
  "d2m.remote_load"(%x, %i, %i) <{operandSegmentSizes = array<i32: 0, 1, 2, 0>}> : (!spread, index, index) -> ()
  return
}

// -----

func.func @buffers(%x: memref<4x4xf32>, %y: memref<1x1x4x4xf32, #ttcore.shard<16x4, 1>, #ttcore.memory_space<l1>>) {
  // expected-error @+1 {{cannot lower `d2m.to_layout`: `memref<4x4xf32>` is no tensor}}
  d2m.to_layout %x, %y : memref<4x4xf32> into memref<1x1x4x4xf32, #ttcore.shard<16x4, 1>, #ttcore.memory_space<l1>>
  return
}
