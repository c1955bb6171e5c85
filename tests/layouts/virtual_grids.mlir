// Two tensors of one type may lie on different cores, and no fold moves one.
// RUN: tilewright opt --canonicalize %s | FileCheck %s

#layout = #ttcore.metal_layout<logical_shape = 64x64, dim_alignments = 32x32,
  collapsed_intervals = dense<[[0, 1], [1, 2]]> : tensor<2x2xi64>, l1, sharded>
#forward = affine_map<(d0, d1, d2, d3) -> (d1, d0, d2, d3)>
#inverse = affine_map<(d0, d1) -> (0, d1, d0)>
!device = tensor<2x2x32x32xf32, #layout>
!host = tensor<64x64xf32>

// CHECK-LABEL: @of_empty
// CHECK-NEXT: d2m.empty() {virtualGridForwardMapping = {{.*}}, virtualGridInverseMapping
// CHECK-NEXT: return
func.func @of_empty() -> !device {
  %nothing = d2m.empty() : tensor<1x1x64x64xf32, #layout>
  %mapped = d2m.empty() {virtualGridForwardMapping = #forward, virtualGridInverseMapping = #inverse} : !device
  %r = d2m.to_layout %nothing, %mapped : tensor<1x1x64x64xf32, #layout> into !device -> !device
  return %r : !device
}

// CHECK-LABEL: @off_the_grid
// CHECK: d2m.to_layout
func.func @off_the_grid(%x: !host) -> !device {
  %mapped = d2m.empty() {virtualGridForwardMapping = #forward, virtualGridInverseMapping = #inverse} : !device
  %there = d2m.to_device %x, %mapped layout = #layout : !host into !device -> !device
  %plain = d2m.empty() : !device
  %r = d2m.to_layout %there, %plain : !device into !device -> !device
  return %r : !device
}

// CHECK-LABEL: @within_the_grid
// CHECK-NOT: d2m.to_layout
// CHECK: return
func.func @within_the_grid(%x: !host) -> !device {
  %mapped = d2m.empty() {virtualGridForwardMapping = #forward, virtualGridInverseMapping = #inverse} : !device
  %there = d2m.to_device %x, %mapped layout = #layout : !host into !device -> !device
  %r = d2m.to_layout %there, %mapped : !device into !device -> !device
  return %r : !device
}
