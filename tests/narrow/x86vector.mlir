// The `x86vector` patterns build what MLIR's do, and the ops run on any CPU.
// RUN: tilewright opt --transform-interpreter %s | FileCheck %s
// RUN: tilewright build %s --entry brain --emit asm --target x86_64-linux-gnu --cpu znver4 | FileCheck %s --check-prefix BF16
// RUN: tilewright build %s --entry bytes --emit asm --target aarch64-linux-gnu --cpu neoverse-n1 | FileCheck %s --check-prefix SDOT
// RUN: tilewright run %s --entry known | FileCheck %s --check-prefix KNOWN
// EXEC: @brain
// EXEC: @bytes
// EXEC: @too_wide
// EXEC: @singles
// EXEC: @pairs
// EXEC: @pairs_apart
// EXEC: @sunk
// EXEC: @addresses
// EXEC: @known

// BF16: vdpbf16ps
// SDOT: sdot

#packed = {
  indexing_maps = [affine_map<(m, n, k, v) -> (m, k, v)>, affine_map<(m, n, k, v) -> (k, n, v)>, affine_map<(m, n, k, v) -> (m, n)>],
  iterator_types = ["parallel", "parallel", "reduction", "reduction"]
}
#flat = {
  indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>],
  iterator_types = ["parallel", "parallel", "reduction"]
}

// CHECK-LABEL: @brain
// CHECK: vector.bitcast {{.*}} : vector<2xbf16> to vector<1xi32>
// CHECK: x86vector.avx512.dot {{.*}} : vector<32xbf16> -> vector<16xf32>
func.func @brain(%a: vector<1x1x2xbf16>, %b: vector<1x16x2xbf16>, %c: vector<1x16xf32>) -> vector<1x16xf32> attributes {dots} {
  %r = vector.contract #packed %a, %b, %c : vector<1x1x2xbf16>, vector<1x16x2xbf16> into vector<1x16xf32>
  return %r : vector<1x16xf32>
}

// CHECK-LABEL: @bytes
// CHECK: x86vector.avx.dot.i8 {{.*}} : vector<32xi8> -> vector<8xi32>
func.func @bytes(%a: vector<8x1x4xi8>, %b: vector<1x1x4xi8>, %c: vector<8x1xi32>) -> vector<8x1xi32> attributes {dots} {
  %r = vector.contract #packed %a, %b, %c : vector<8x1x4xi8>, vector<1x1x4xi8> into vector<8x1xi32>
  return %r : vector<8x1xi32>
}

// CHECK-LABEL: @too_wide
// CHECK: vector.contract
// CHECK: x86vector.avx.dot.i8
func.func @too_wide(%a: vector<1x1x4xi8>, %b: vector<1x16x4xi8>, %c: vector<1x16xi32>, %d: vector<1x4x4xi8>, %e: vector<1x4xi32>)
    -> (vector<1x16xi32>, vector<1x4xi32>) attributes {dots} {
  %r = vector.contract #packed %a, %b, %c : vector<1x1x4xi8>, vector<1x16x4xi8> into vector<1x16xi32>
  %s = vector.contract #packed %a, %d, %e : vector<1x1x4xi8>, vector<1x4x4xi8> into vector<1x4xi32>
  return %r, %s : vector<1x16xi32>, vector<1x4xi32>
}

// CHECK-LABEL: @singles
// CHECK: vector.fma {{.*}} : vector<13xf32>
func.func @singles(%a: vector<1x1xf32>, %b: vector<1x13xf32>, %c: vector<1x13xf32>) -> vector<1x13xf32> {
  %r = vector.contract #flat %a, %b, %c : vector<1x1xf32>, vector<1x13xf32> into vector<1x13xf32>
  return %r : vector<1x13xf32>
}

// The store must not reach the product.
// CHECK-LABEL: @pairs
// CHECK: x86vector.avx.bcst_to_f32.packed
// CHECK: x86vector.avx.cvt.packed.odd.indexed_to_f32
// CHECK: x86vector.avx.cvt.packed.even.indexed_to_f32
// CHECK: memref.store
// CHECK: vector.fma
// CHECK: vector.fma
func.func @pairs(%p: memref<4x3x2xbf16>, %q: memref<3x20x2xbf16>, %c: vector<1x8xf32>) -> vector<1x8xf32> {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %large = arith.constant 100.0 : bf16
  %a = vector.load %p[%c2, %c2, %c0] : memref<4x3x2xbf16>, vector<1x1x2xbf16>
  %b = vector.transfer_read %q[%c2, %c2, %c0], %large {in_bounds = [true, true, true]} : memref<3x20x2xbf16>, vector<1x8x2xbf16>
  memref.store %large, %q[%c2, %c2, %c0] : memref<3x20x2xbf16>
  %r = vector.contract #packed %a, %b, %c : vector<1x1x2xbf16>, vector<1x8x2xbf16> into vector<1x8xf32>
  return %r : vector<1x8xf32>
}

// These pairs do not follow each other in memory.
// CHECK-LABEL: @pairs_apart
// CHECK: vector.contract
func.func @pairs_apart(%p: memref<4x3x2xbf16>, %q: memref<3x20x2xbf16>, %c: vector<4x1xf32>) -> vector<4x1xf32> {
  %c0 = arith.constant 0 : index
  %a = vector.load %p[%c0, %c0, %c0] : memref<4x3x2xbf16>, vector<4x1x2xbf16>
  %b = vector.load %q[%c0, %c0, %c0] : memref<3x20x2xbf16>, vector<1x1x2xbf16>
  %r = vector.contract #packed %a, %b, %c : vector<4x1x2xbf16>, vector<1x1x2xbf16> into vector<4x1xf32>
  return %r : vector<4x1xf32>
}

// A load does not pass a store to its buffer.
// CHECK-LABEL: @sunk
// CHECK: vector.load %arg0
// CHECK: vector.store
// CHECK: arith.mulf
// CHECK: vector.load %arg1
// CHECK-NEXT: arith.addf
func.func @sunk(%p: memref<8xf32>, %q: memref<8xf32>, %v: vector<8xf32>) -> vector<8xf32> {
  %c0 = arith.constant 0 : index
  %a = vector.load %p[%c0] : memref<8xf32>, vector<8xf32>
  vector.store %v, %p[%c0] : memref<8xf32>, vector<8xf32>
  %b = vector.load %q[%c0] : memref<8xf32>, vector<8xf32>
  %square = arith.mulf %a, %a : vector<8xf32>
  %r = arith.addf %square, %b : vector<8xf32>
  return %r : vector<8xf32>
}

// The buffer only says where the elements start.
func.func @addresses(%p: memref<?xf16>) -> (vector<4xf32>, vector<4xf32>, vector<8xf32>) {
  %start = memref.subview %p[3] [1] [1] : memref<?xf16> to memref<1xf16, strided<[1], offset: 3>>
  %even = x86vector.avx.cvt.packed.even.indexed_to_f32 %p : memref<?xf16> -> vector<4xf32>
  %odd = x86vector.avx.cvt.packed.odd.indexed_to_f32 %start : memref<1xf16, strided<[1], offset: 3>> -> vector<4xf32>
  %first = x86vector.avx.bcst_to_f32.packed %start : memref<1xf16, strided<[1], offset: 3>> -> vector<8xf32>
  return %even, %odd, %first : vector<4xf32>, vector<4xf32>, vector<8xf32>
}

// KNOWN: [65537, -65022, 3, 34]
// KNOWN: [30, 30, 30, 30, 174, 174, 174, 174]
func.func @known() -> (vector<4xi32>, vector<8xf32>) {
  %start = arith.constant dense<[1, 2, 3, 4]> : vector<4xi32>
  %a = arith.constant dense<[-128, -128, -128, -128, -128, -128, -128, -128, 0, 0, 0, 0, 1, 2, 3, 4]> : vector<16xi8>
  %b = arith.constant dense<[-128, -128, -128, -128, 127, 127, 127, 127, 1, 1, 1, 1, 1, 2, 3, 4]> : vector<16xi8>
  %sums = x86vector.avx.dot.i8 %start, %a, %b : vector<16xi8> -> vector<4xi32>
  %x = arith.constant dense<[1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0]> : vector<8xf32>
  %halves = x86vector.avx.intr.dot %x, %x : vector<8xf32>
  return %sums, %halves : vector<4xi32>, vector<8xf32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %dots = transform.structured.match attributes {dots} in %root : (!op) -> !op
    transform.apply_patterns to %dots {
      transform.apply_patterns.x86vector.vector_contract_to_packed_type_dot_product
    } : !op
    %functions = transform.structured.match ops{["func.func"]} in %root : (!op) -> !op
    transform.apply_patterns to %functions {
      transform.apply_patterns.x86vector.vector_contract_to_fma
      transform.apply_patterns.x86vector.vector_contract_bf16_to_fma
    } : !op
    transform.apply_patterns to %functions {
      transform.apply_patterns.x86vector.sink_vector_producer_ops
    } : !op
    transform.yield
  }
}
