// The runtime's functions print what mlir-runner's do, for strided views and tensors too.
// RUN: tilewright run %s --engine interp | FileCheck %s
// RUN: tilewright run %s --engine jit | FileCheck %s
func.func private @printMemrefF32(memref<*xf32>)
func.func private @printMemrefI32(tensor<*xi32>)
func.func private @printMemrefBF16(memref<*xbf16>) attributes {llvm.emit_c_interface}
func.func private @printI64(i64)
func.func private @printNewline()
memref.global "private" @cube : memref<2x2x3xf32> = dense<[[[1.0, 2.5, 1.0e10], [0.25, 1.0e-5, 0xFF800000]], [[3.0, 123456.7, 1234567.0], [-0.0, 0.1, 100.0]]]>
memref.global "private" @brain : memref<bf16> = dense<3.14>

func.func @double(%view: memref<2x2xf32, strided<[6, 2], offset: 3>>) {
  linalg.add ins(%view, %view : memref<2x2xf32, strided<[6, 2], offset: 3>>, memref<2x2xf32, strided<[6, 2], offset: 3>>)
             outs(%view : memref<2x2xf32, strided<[6, 2], offset: 3>>)
  return
}

func.func @main() {
  %cube = memref.get_global @cube : memref<2x2x3xf32>
  %view = memref.subview %cube[0, 1, 0] [2, 1, 2] [1, 1, 2] : memref<2x2x3xf32> to memref<2x2xf32, strided<[6, 2], offset: 3>>
  call @double(%view) : (memref<2x2xf32, strided<[6, 2], offset: 3>>) -> ()
  %part = memref.cast %view : memref<2x2xf32, strided<[6, 2], offset: 3>> to memref<*xf32>
  call @printMemrefF32(%part) : (memref<*xf32>) -> ()
  %whole = memref.cast %cube : memref<2x2x3xf32> to memref<*xf32>
  call @printMemrefF32(%whole) : (memref<*xf32>) -> ()
  %brain = memref.get_global @brain : memref<bf16>
  %scalar = memref.cast %brain : memref<bf16> to memref<*xbf16>
  call @printMemrefBF16(%scalar) : (memref<*xbf16>) -> ()
  %numbers = arith.constant dense<[1, -2, 3]> : tensor<3xi32>
  %any = tensor.cast %numbers : tensor<3xi32> to tensor<*xi32>
  call @printMemrefI32(%any) : (tensor<*xi32>) -> ()
  %count = arith.constant -42 : i64
  vector.print str "count: "
  call @printI64(%count) : (i64) -> ()
  call @printNewline() : () -> ()
  return
}

// CHECK: Unranked Memref base@ = {{0x[0-9a-f]+}} rank = 2 offset = 3 sizes = [2, 2] strides = [6, 2] data =
// CHECK-NEXT: {{\[\[}}0.5,   -inf],
// CHECK-NEXT: [-0,   200]]
// CHECK-NEXT: Unranked Memref base@ = {{0x[0-9a-f]+}} rank = 3 offset = 0 sizes = [2, 2, 3] strides = [6, 3, 1] data =
// CHECK-NEXT: {{\[\[}}[1,    2.5,    1e+10],
// CHECK-NEXT: [0.5,    1e-05,    -inf]],
// CHECK-NEXT: {{\[\[}}3,    123457,    1.23457e+06],
// CHECK-NEXT: [-0,    0.1,    200]]]
// CHECK-NEXT: Unranked Memref base@ = {{0x[0-9a-f]+}} rank = 0 offset = 0 sizes = [] strides = [] data =
// CHECK-NEXT: [3.14062]
// CHECK-NEXT: Unranked Memref base@ = {{0x[0-9a-f]+}} rank = 1 offset = 0 sizes = [3] strides = [1] data =
// CHECK-NEXT: [1,  -2,  3]
// CHECK-NEXT: count: -42
