// An attribute that is ignored, but looks as if it should not be, earns a warning. Labels do not.
// RUN: tilewright run %s 2>&1 | FileCheck %s
// RUN: tilewright opt %s 2>&1 | FileCheck %s
// CHECK-NOT: warning
// CHECK: warning: `linalg.conv_1d_nwc_wcf` has no attribute `stride`
// CHECK: did you mean `strides`?
// CHECK: warning: `linalg.conv_1d` has no attribute `dilations`
// CHECK-NOT: warning
func.func @main(%x: memref<1x7x1xf32>, %w: memref<2x1x1xf32>, %y: memref<1x3x1xf32>,
                %row: memref<7xf32>, %taps: memref<2xf32>, %out: memref<3xf32>) {
  linalg.conv_1d_nwc_wcf {first, my.stride = 2} ins(%x, %w : memref<1x7x1xf32>, memref<2x1x1xf32>) outs(%y : memref<1x3x1xf32>)
  linalg.conv_1d_nwc_wcf {stride = dense<2> : tensor<1xi64>} ins(%x, %w : memref<1x7x1xf32>, memref<2x1x1xf32>) outs(%y : memref<1x3x1xf32>)
  linalg.conv_1d {dilations = dense<2> : tensor<1xi64>} ins(%row, %taps : memref<7xf32>, memref<2xf32>) outs(%out : memref<3xf32>)
  return
}
