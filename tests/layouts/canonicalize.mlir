// Two conversions become one only where the type between them loses nothing.
// RUN: tilewright opt --canonicalize %s | FileCheck %s

#l1 = #tt.memory_space<l1>
!host = tensor<40x40xf32>
!exact = tensor<40x40xf32, #tt.metal_layout<(d0, d1) -> (d0, d1), undef, <2x1>, memref<1x2x!tt.tile<32x32, f32>, #l1>>>
!lossy = tensor<40x40xf32, #tt.metal_layout<(d0, d1) -> (d0, d1), undef, <2x1>, memref<1x2x!tt.tile<32x32, bfp_bf8>, #l1>>>

// CHECK-LABEL: @round_trip
// CHECK-NEXT: return %arg0
func.func @round_trip(%x: !host, %e: !exact) -> !host {
  %0 = ttir.to_layout %x, %e : !host into !exact -> !exact
  %1 = ttir.to_layout %0, %x : !exact into !host -> !host
  return %1 : !host
}

// CHECK-LABEL: @lossy_round_trip
// CHECK-NEXT: %0 = ttir.to_layout %arg0
// CHECK-NEXT: %1 = ttir.to_layout %0
func.func @lossy_round_trip(%x: !host, %e: !lossy) -> !host {
  %0 = ttir.to_layout %x, %e : !host into !lossy -> !lossy
  %1 = ttir.to_layout %0, %x : !lossy into !host -> !host
  return %1 : !host
}

// CHECK-LABEL: @first_is_still_used
// CHECK-NEXT: ttir.to_layout %arg0, %arg1
// CHECK-NEXT: ttir.to_layout %arg0, %arg2
func.func @first_is_still_used(%x: !host, %e: !exact, %l: !lossy) -> (!exact, !lossy) {
  %0 = ttir.to_layout %x, %e : !host into !exact -> !exact
  %1 = ttir.to_layout %0, %l : !exact into !lossy -> !lossy
  return %0, %1 : !exact, !lossy
}

// CHECK-LABEL: @of_empty
// CHECK-NEXT: %0 = ttir.empty() : tensor<40x40xf32, #layout1>
// CHECK-NEXT: return %0
func.func @of_empty(%l: !lossy) -> !lossy {
  %x = ttir.empty() : !host
  %0 = ttir.to_layout %x, %l : !host into !lossy -> !lossy
  return %0 : !lossy
}

// CHECK-LABEL: @only_buffers_have_effects
// CHECK-NEXT: ttir.to_layout %arg2, %arg2
// CHECK-NEXT: return
func.func @only_buffers_have_effects(%x: !host, %l: !lossy, %m: memref<4xf32>) {
  %0 = ttir.to_layout %x, %l : !host into !lossy -> !lossy
  ttir.to_layout %m, %m : memref<4xf32> into memref<4xf32>
  return
}
