// Attention runs as `linalg` ops.
// RUN: tilewright run %s --entry known | FileCheck %s
// EXEC: @plain
// EXEC: @masked
// EXEC: @open
// EXEC: @open_depth

func.func @plain(%q: tensor<2x19x8xf32>, %k: tensor<2x23x8xf32>, %v: tensor<2x23x5xf32>, %out: tensor<2x19x5xf32>) -> tensor<2x19x5xf32> {
  %r = tm_tensor.attention ins(%q, %k, %v : tensor<2x19x8xf32>, tensor<2x23x8xf32>, tensor<2x23x5xf32>) outs(%out : tensor<2x19x5xf32>) -> tensor<2x19x5xf32>
  return %r : tensor<2x19x5xf32>
}

func.func @masked(%q: tensor<2x7x8xf16>, %k: tensor<2x9x8xf16>, %v: tensor<2x9x8xf16>, %mask: tensor<2x7x9xi1>, %out: tensor<2x7x8xf16>) -> tensor<2x7x8xf16> {
  %r = tm_tensor.attention <scale = 2.5e-1> ins(%q, %k, %v, %mask : tensor<2x7x8xf16>, tensor<2x9x8xf16>, tensor<2x9x8xf16>, tensor<2x7x9xi1>) outs(%out : tensor<2x7x8xf16>) -> tensor<2x7x8xf16>
  return %r : tensor<2x7x8xf16>
}

func.func @open(%q: tensor<?x?x?xf32>, %k: tensor<?x?x?xf32>, %v: tensor<?x?x?xf32>, %mask: tensor<1x?xf32>, %out: tensor<?x?x?xf32>) -> tensor<?x?x?xf32> {
  %r = tm_tensor.attention {scale = 0.5 : f64} ins(%q, %k, %v, %mask : tensor<?x?x?xf32>, tensor<?x?x?xf32>, tensor<?x?x?xf32>, tensor<1x?xf32>) outs(%out : tensor<?x?x?xf32>) -> tensor<?x?x?xf32>
  return %r : tensor<?x?x?xf32>
}

func.func @open_depth(%q: tensor<?x?xf64>, %k: tensor<?x?xf64>, %v: tensor<?x?xf64>, %out: tensor<?x?xf64>) -> tensor<?x?xf64> {
  %r = tm_tensor.attention ins(%q, %k, %v : tensor<?x?xf64>, tensor<?x?xf64>, tensor<?x?xf64>) outs(%out : tensor<?x?xf64>) -> tensor<?x?xf64>
  return %r : tensor<?x?xf64>
}

// The scores of the first row are 0 and ln(3), so the weights are 1/4 and 3/4. The last is masked whole.
// CHECK: [7]
// CHECK: [4]
// CHECK: [0]
func.func @known() -> tensor<3x1xi32> {
  %q = arith.constant dense<0.549306144> : tensor<3x4xf32>
  %k = arith.constant dense<[[0.0, 0.0, 0.0, 0.0], [1.0, 1.0, 1.0, 1.0]]> : tensor<2x4xf32>
  %v = arith.constant dense<[[4.001], [8.001]]> : tensor<2x1xf32>
  %mask = arith.constant dense<[[true, true], [true, false], [false, false]]> : tensor<3x2xi1>
  %out = tensor.empty() : tensor<3x1xf32>
  %r = tm_tensor.attention ins(%q, %k, %v, %mask : tensor<3x4xf32>, tensor<2x4xf32>, tensor<2x1xf32>, tensor<3x2xi1>)
      outs(%out : tensor<3x1xf32>) -> tensor<3x1xf32>
  %blank = tensor.empty() : tensor<3x1xi32>
  %whole = linalg.map ins(%r : tensor<3x1xf32>) outs(%blank : tensor<3x1xi32>) (%x: f32, %unused: i32) {
    %is_nan = arith.cmpf uno, %x, %x : f32
    %wrong = arith.constant -1 : i32
    %number = arith.fptosi %x : f32 to i32
    %shown = arith.select %is_nan, %wrong, %number : i32
    linalg.yield %shown : i32
  }
  return %whole : tensor<3x1xi32>
}
