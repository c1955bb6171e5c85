// Buffers have the shape of grid and shard, and an op keeps the logical types where padding needs them.
// RUN: tilewright opt --ttir-bufferization-pipeline --mlir-print-local-scope %s | FileCheck %s
// RUN: tilewright opt --one-shot-bufferize=bufferize-function-boundaries %s | FileCheck %s --check-prefix=COMMON

#l1 = #tt.memory_space<l1>
!whole = tensor<64x96xf32, #tt.metal_layout<(d0, d1) -> (d0, d1), undef, <1x1>, memref<2x3x!tt.tile<32x32, bfp_bf8>, #l1>>>
!split = tensor<64x96xf32, #tt.metal_layout<(d0, d1) -> (d0, d1), undef, <2x3>, memref<1x1x!tt.tile<32x32, bfp_bf8>, #l1>>>
!padded = tensor<64x96xf32, #tt.metal_layout<(d0, d1) -> (d0, d1), undef, <3x1>, memref<32x96xf32, #l1>>>

// CHECK-LABEL: @view(%arg0: memref<1x1x2x3x!tt.tile<32x32, bfp_bf8>, #tt.shard<3264x1088>
// CHECK: #tt.view<(d0, d1, d2, d3) -> ((d0 + d2) floordiv 2, (d1 + d3) floordiv 3, (d0 + d2) mod 2, (d1 + d3) mod 3)>
// CHECK: ttir.to_layout {{.*}} {tilewright.logical_types = [tensor<64x96xf32, #tt.metal_layout
func.func @view(%x: !whole) -> !padded {
  %0 = "ttir.view_layout"(%x) : (!whole) -> !split
  %e = ttir.empty() : !padded
  %1 = ttir.to_layout %0, %e : !split into !padded -> !padded
  return %1 : !padded
}

// The destination's old contents are still needed, so the op gets another buffer, and no copy.
// COMMON-LABEL: @destination_is_kept
// COMMON-NEXT: %alloc = memref.alloc() {{.*}} memref<2x3x1x1x!tt.tile<32x32, bfp_bf8>, #tt.shard<1088x1088>, #l1_>
// COMMON-NEXT: ttir.to_layout %arg0, %alloc
// COMMON-NEXT: return %alloc, %arg1
func.func @destination_is_kept(%x: !whole, %old: !split) -> (!split, !split) {
  %0 = ttir.to_layout %x, %old : !whole into !split -> !split
  return %0, %old : !split, !split
}
