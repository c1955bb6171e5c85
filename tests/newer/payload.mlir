// The syntax of MLIR after 22 is read as MLIR 22's ops, and is printed again on request.
// RUN: tilewright opt %s | FileCheck %s
// RUN: tilewright opt %s | tilewright opt --emit-newer-mlir | FileCheck %s --check-prefix=NEWER
// RUN: tilewright opt %s --emit-newer-mlir --mlir-print-op-generic | tilewright opt | FileCheck %s
// RUN: tilewright opt %s --emit-newer-mlir --mlir-print-op-generic | FileCheck %s --check-prefix=GENERIC

// CHECK: memref.global "private" constant @table : memref<2xf32> = dense<1.000000e+00> {alignment = 64 : i64}
// NEWER: dense<1.000000e+00> alignment = 64
memref.global "private" constant @table : memref<2xf32> = dense<1.0> alignment = 64

func.func @clauses(%i: index, %v: vector<4x4xf32>, %x: f32, %n: i8) {
  // CHECK: memref.alloc() {alignment = 16 : i64, t.own} : memref<8xf32>
  // NEWER: memref.alloc() alignment = 16 {t.own} : memref<8xf32>
  %m = memref.alloc() alignment = 16 {t.own} : memref<8xf32>
  // CHECK: memref.load %alloc[%arg0] {alignment = 4 : i64, nontemporal = true} : memref<8xf32>
  // NEWER: memref.load %alloc[%arg0] alignment(4) nontemporal(true) : memref<8xf32>
  %a = memref.load %m[%i] nontemporal(true) invariant(true) alignment(4) : memref<8xf32>
  // CHECK: vector.extract_strided_slice %arg1 {offsets = [1], sizes = [2], strides = [1]}
  // NEWER: vector.extract_strided_slice %arg1 offsets = [1], sizes = [2], strides = [1] :
  %b = vector.extract_strided_slice %v offsets = [1], sizes = [2], strides = [1] : vector<4x4xf32> to vector<2x4xf32>
  // CHECK: arith.addf %arg2, %arg2 fastmath<nnan> : f32
  %c = arith.addf %x, %x to_nearest_even fastmath<nnan> : f32
  // CHECK: math.isnan %arg2 {fastmath = #arith.fastmath<ninf>} : f32
  // NEWER: math.isnan %arg2 fastmath<ninf> : f32
  %d = math.isnan %x fastmath<ninf> : f32
  // CHECK: arith.extui %arg3 : i8 to i32
  %e = arith.extui %n nneg : i8 to i32
  // CHECK: affine.linearize_index [%arg0, %arg0] by (2, 4)
  %at = "affine.linearize_index"(%i, %i) <{disjoint = false, operandSegmentSizes = array<i32: 2, 0>, static_basis = array<i64: 2, 4>}> : (index, index) -> index
  // CHECK: bufferization.alloc_tensor() {memory_space = 1 : i64}
  // NEWER: bufferization.alloc_tensor() <{memory_space = 1 : i64}>
  %f = bufferization.alloc_tensor() <{memory_space = 1}> : tensor<8xf32>
  // CHECK: call @elementwise(%{{.*}}) {no_inline} :
  // NEWER: call @elementwise(%{{.*}}) <no_inline> :
  %g = call @elementwise(%f) <no_inline> : (tensor<8xf32>) -> tensor<8xf32>
  return
}

func.func @elementwise(%t: tensor<8xf32>) -> tensor<8xf32> {
  // CHECK: linalg.elementwise kind=#linalg.elementwise_kind<mul> ins(
  // NEWER: linalg.elementwise <mul> ins(
  %a = linalg.elementwise <mul> ins(%t, %t : tensor<8xf32>, tensor<8xf32>) outs(%t : tensor<8xf32>) -> tensor<8xf32>
  // The newer MLIR has no `linalg.exp`.
  // NEWER: linalg.elementwise <exp> ins(
  %b = linalg.exp ins(%a : tensor<8xf32>) outs(%t : tensor<8xf32>) -> tensor<8xf32>
  return %b : tensor<8xf32>
}

func.func @launch(%n: index) {
  gpu.launch blocks(%bx, %by, %bz) in (%a = %n, %b = %n, %c = %n) threads(%x, %y, %z) in (%d = %n, %e = %n, %f = %n) cooperative {
    // CHECK: gpu.thread_id y
    // GENERIC: operandSegmentSizes = array<i32: 0, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0, 0>
    // GENERIC: dimension = #gpu.dim<y>
    %id = "gpu.thread_id"() <{dimension = #gpu.dim<y>}> : () -> index
    // CHECK-NEXT: gpu.barrier
    // CHECK-NEXT: gpu.terminator
    gpu.barrier memfence [#gpu.address_space<workgroup>] scope <workgroup>
    gpu.terminator
  }
  return
}
