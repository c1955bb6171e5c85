// Scans along and across memory, with functions that may be reordered and others.
// RUN: tilewright build %s --entry rows --emit mlir | FileCheck %s --check-prefix VECTORS
// RUN: tilewright run %s --entry known | FileCheck %s
// RUN: tilewright run %s --entry known --engine interp | FileCheck %s
// EXEC: @rows
// EXEC: @open
// EXEC: @columns
// EXEC: @open_columns
// EXEC: @narrow
// EXEC: @greatest
// EXEC: @ordered
// EXEC: @ordered_columns
// EXEC: @exclusive
// EXEC: @single
// EXEC: @nothing

func.func @rows(%x: tensor<5x77xf32>, %start: tensor<5xf32>) -> (tensor<5x77xf32>, tensor<5xf32>) {
  %r:2 = tm_tensor.scan dimension(1) inclusive(true) ins(%x : tensor<5x77xf32>) outs(%x, %start : tensor<5x77xf32>, tensor<5xf32>) {
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    tm_tensor.yield %c : f32
  } -> tensor<5x77xf32>, tensor<5xf32>
  return %r#0, %r#1 : tensor<5x77xf32>, tensor<5xf32>
}

func.func @open(%x: tensor<?x?xf32>, %start: tensor<?xf32>) -> (tensor<?x?xf32>, tensor<?xf32>) {
  %r:2 = tm_tensor.scan dimension(1) inclusive(true) ins(%x : tensor<?x?xf32>) outs(%x, %start : tensor<?x?xf32>, tensor<?xf32>) {
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %b, %a : f32
    tm_tensor.yield %c : f32
  } -> tensor<?x?xf32>, tensor<?xf32>
  return %r#0, %r#1 : tensor<?x?xf32>, tensor<?xf32>
}

func.func @columns(%x: tensor<9x2x70xf32>, %start: tensor<2x70xf32>) -> (tensor<9x2x70xf32>, tensor<2x70xf32>) {
  %r:2 = tm_tensor.scan dimension(0) inclusive(true) ins(%x : tensor<9x2x70xf32>) outs(%x, %start : tensor<9x2x70xf32>, tensor<2x70xf32>) {
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    tm_tensor.yield %c : f32
  } -> tensor<9x2x70xf32>, tensor<2x70xf32>
  return %r#0, %r#1 : tensor<9x2x70xf32>, tensor<2x70xf32>
}

func.func @open_columns(%x: tensor<?x?xi64>, %start: tensor<?xi64>) -> (tensor<?x?xi64>, tensor<?xi64>) {
  %r:2 = tm_tensor.scan dimension(0) inclusive(false) ins(%x : tensor<?x?xi64>) outs(%x, %start : tensor<?x?xi64>, tensor<?xi64>) {
  ^bb0(%a: i64, %b: i64):
    %c = arith.addi %a, %b : i64
    tm_tensor.yield %c : i64
  } -> tensor<?x?xi64>, tensor<?xi64>
  return %r#0, %r#1 : tensor<?x?xi64>, tensor<?xi64>
}

func.func @narrow(%x: tensor<3x41xbf16>, %start: tensor<3xbf16>) -> (tensor<3x41xbf16>, tensor<3xbf16>) {
  %r:2 = tm_tensor.scan dimension(1) inclusive(true) ins(%x : tensor<3x41xbf16>) outs(%x, %start : tensor<3x41xbf16>, tensor<3xbf16>) {
  ^bb0(%a: bf16, %b: bf16):
    %c = arith.addf %a, %b : bf16
    tm_tensor.yield %c : bf16
  } -> tensor<3x41xbf16>, tensor<3xbf16>
  return %r#0, %r#1 : tensor<3x41xbf16>, tensor<3xbf16>
}

func.func @greatest(%x: tensor<37x1xi8>, %start: tensor<1xi8>) -> (tensor<37x1xi8>, tensor<1xi8>) {
  %r:2 = tm_tensor.scan dimension(0) inclusive(true) ins(%x : tensor<37x1xi8>) outs(%x, %start : tensor<37x1xi8>, tensor<1xi8>) {
  ^bb0(%a: i8, %b: i8):
    %c = arith.maxsi %a, %b : i8
    tm_tensor.yield %c : i8
  } -> tensor<37x1xi8>, tensor<1xi8>
  return %r#0, %r#1 : tensor<37x1xi8>, tensor<1xi8>
}

func.func @ordered(%x: tensor<3x19xi32>, %start: tensor<3xi32>) -> (tensor<3x19xi32>, tensor<3xi32>) {
  %r:2 = tm_tensor.scan dimension(1) inclusive(true) ins(%x : tensor<3x19xi32>) outs(%x, %start : tensor<3x19xi32>, tensor<3xi32>) {
  ^bb0(%a: i32, %b: i32):
    %c = arith.subi %a, %b : i32
    tm_tensor.yield %c : i32
  } -> tensor<3x19xi32>, tensor<3xi32>
  return %r#0, %r#1 : tensor<3x19xi32>, tensor<3xi32>
}

func.func @ordered_columns(%x: tensor<7x5xf64>, %start: tensor<5xf64>) -> (tensor<7x5xf64>, tensor<5xf64>) {
  %r:2 = tm_tensor.scan dimension(0) inclusive(true) ins(%x : tensor<7x5xf64>) outs(%x, %start : tensor<7x5xf64>, tensor<5xf64>) {
  ^bb0(%a: f64, %b: f64):
    %half = arith.constant 0.5 : f64
    %c = math.fma %a, %half, %b : f64
    tm_tensor.yield %c : f64
  } -> tensor<7x5xf64>, tensor<5xf64>
  return %r#0, %r#1 : tensor<7x5xf64>, tensor<5xf64>
}

func.func @exclusive(%x: tensor<21xf32>, %start: tensor<f32>) -> (tensor<21xf32>, tensor<f32>) {
  %r:2 = tm_tensor.scan dimension(0) inclusive(false) ins(%x : tensor<21xf32>) outs(%x, %start : tensor<21xf32>, tensor<f32>) {
  ^bb0(%a: f32, %b: f32):
    %c = arith.mulf %a, %b : f32
    tm_tensor.yield %c : f32
  } -> tensor<21xf32>, tensor<f32>
  return %r#0, %r#1 : tensor<21xf32>, tensor<f32>
}

func.func @single(%x: tensor<4x1xf32>, %start: tensor<4xf32>) -> (tensor<4x1xf32>, tensor<4xf32>) {
  %r:2 = tm_tensor.scan dimension(1) inclusive(true) ins(%x : tensor<4x1xf32>) outs(%x, %start : tensor<4x1xf32>, tensor<4xf32>) {
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    tm_tensor.yield %c : f32
  } -> tensor<4x1xf32>, tensor<4xf32>
  return %r#0, %r#1 : tensor<4x1xf32>, tensor<4xf32>
}

func.func @nothing(%x: tensor<4x0xf32>, %start: tensor<4xf32>) -> (tensor<4x0xf32>, tensor<4xf32>) {
  %r:2 = tm_tensor.scan dimension(1) inclusive(false) ins(%x : tensor<4x0xf32>) outs(%x, %start : tensor<4x0xf32>, tensor<4xf32>) {
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    tm_tensor.yield %c : f32
  } -> tensor<4x0xf32>, tensor<4xf32>
  return %r#0, %r#1 : tensor<4x0xf32>, tensor<4xf32>
}

// VECTORS: scf.parallel
// VECTORS: vector.shuffle

// In `f32` the ones would be lost.
// CHECK: [1, 3, 7]
// CHECK: 3
func.func @known() -> (tensor<3xi32>, f32) {
  %x = arith.constant dense<[2, 4, 8]> : tensor<3xi32>
  %one = arith.constant dense<1> : tensor<i32>
  %r:2 = tm_tensor.scan dimension(0) inclusive(false) ins(%x : tensor<3xi32>) outs(%x, %one : tensor<3xi32>, tensor<i32>) {
  ^bb0(%a: i32, %b: i32):
    %c = arith.addi %a, %b : i32
    tm_tensor.yield %c : i32
  } -> tensor<3xi32>, tensor<i32>
  %y = arith.constant dense<[1.0e8, 1.0, 1.0, 1.0, -1.0e8]> : tensor<5xf32>
  %zero = arith.constant dense<0.0> : tensor<f32>
  %s:2 = tm_tensor.scan dimension(0) inclusive(true) ins(%y : tensor<5xf32>) outs(%y, %zero : tensor<5xf32>, tensor<f32>) {
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    tm_tensor.yield %c : f32
  } -> tensor<5xf32>, tensor<f32>
  %total = tensor.extract %s#1[] : tensor<f32>
  return %r#0, %total : tensor<3xi32>, f32
}
