// Narrow products use dot-product instructions, and integers stay exact for every mix of signs.
// RUN: tilewright build %s --entry signed --emit asm --target x86_64-linux-gnu --cpu znver4 | FileCheck %s --check-prefix VNNI
// RUN: tilewright build %s --entry signed --emit asm --target x86_64-linux-gnu --cpu alderlake | FileCheck %s --check-prefix VNNI
// RUN: tilewright build %s --entry signed --emit asm --target x86_64-linux-gnu --cpu haswell | FileCheck %s --check-prefix AVX2
// RUN: tilewright build %s --entry signed --emit asm --target aarch64-linux-gnu --cpu neoverse-n1 | FileCheck %s --check-prefix SDOT
// RUN: tilewright build %s --entry mixed --emit asm --target aarch64-linux-gnu --cpu neoverse-v2 | FileCheck %s --check-prefix USDOT
// RUN: tilewright build %s --entry zero_points --emit asm --target aarch64-linux-gnu --cpu neoverse-n1 | FileCheck %s --check-prefix UDOT
// RUN: tilewright build %s --entry brain --emit asm --target x86_64-linux-gnu --cpu znver4 | FileCheck %s --check-prefix BF16
// RUN: tilewright build %s --entry brain --emit asm --target aarch64-linux-gnu --cpu neoverse-v2 | FileCheck %s --check-prefix BFDOT
// RUN: tilewright run %s --entry extremes | FileCheck %s --check-prefix EXTREMES
// RUN: tilewright run %s --entry extremes --cpu x86-64 | FileCheck %s --check-prefix EXTREMES
// EXEC: @signed
// EXEC: @mixed
// EXEC: @zero_points
// EXEC: @convolution
// EXEC: @shorts
// EXEC: @brain
// EXEC: @extremes

// VNNI: vpdpbusd
// AVX2: vpmaddwd
// SDOT: sdot
// USDOT: usdot
// UDOT: udot
// BF16: vdpbf16ps
// BFDOT: bfdot
// EXTREMES: -133726080
// EXTREMES: 67125248

func.func @signed(%a: tensor<?x67xi8>, %b: tensor<67x37xi8>, %c: tensor<?x37xi32>) -> tensor<?x37xi32> {
  %r = linalg.matmul ins(%a, %b : tensor<?x67xi8>, tensor<67x37xi8>) outs(%c : tensor<?x37xi32>) -> tensor<?x37xi32>
  return %r : tensor<?x37xi32>
}

#a = affine_map<(m, n, k) -> (m, k)>
#b = affine_map<(m, n, k) -> (n, k)>
#c = affine_map<(m, n, k) -> (m, n)>

func.func @mixed(%a: tensor<9x4097xi8>, %b: tensor<21x4097xi8>, %c: tensor<9x21xi32>) -> tensor<9x21xi32> {
  %r = linalg.generic {indexing_maps = [#a, #b, #c], iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%a, %b : tensor<9x4097xi8>, tensor<21x4097xi8>) outs(%c : tensor<9x21xi32>) {
  ^bb0(%x: i8, %y: i8, %sum: i32):
    %p = arith.extsi %x : i8 to i32
    %q = arith.extui %y : i8 to i32
    %t = arith.muli %p, %q : i32
    %s = arith.addi %sum, %t : i32
    linalg.yield %s : i32
  } -> tensor<9x21xi32>
  return %r : tensor<9x21xi32>
}

func.func @zero_points(%a: tensor<11x30xi8>, %b: tensor<19x30xi8>, %za: i64, %zb: tensor<19xi8>, %c: tensor<11x19xi32>) -> tensor<11x19xi32> {
  %r = linalg.generic {indexing_maps = [#a, #b, affine_map<(m, n, k) -> (n)>, #c], iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%a, %b, %zb : tensor<11x30xi8>, tensor<19x30xi8>, tensor<19xi8>) outs(%c : tensor<11x19xi32>) {
  ^bb0(%x: i8, %y: i8, %z: i8, %sum: i32):
    %p = arith.extui %x : i8 to i64
    %q = arith.extui %y : i8 to i64
    %w = arith.extui %z : i8 to i64
    %left = arith.subi %p, %za : i64
    %right = arith.subi %q, %w : i64
    %wide = arith.muli %left, %right : i64
    %t = arith.trunci %wide : i64 to i32
    %s = arith.addi %sum, %t : i32
    linalg.yield %s : i32
  } -> tensor<11x19xi32>
  return %r : tensor<11x19xi32>
}

func.func @convolution(%x: tensor<1x9x8x6xi8>, %w: tensor<3x2x6x17xi8>, %zx: i32, %zw: i32, %y: tensor<1x4x7x17xi32>) -> tensor<1x4x7x17xi32> {
  %r = linalg.conv_2d_nhwc_hwcf_q {strides = dense<[2, 1]> : tensor<2xi64>} ins(%x, %w, %zx, %zw : tensor<1x9x8x6xi8>, tensor<3x2x6x17xi8>, i32, i32)
      outs(%y : tensor<1x4x7x17xi32>) -> tensor<1x4x7x17xi32>
  return %r : tensor<1x4x7x17xi32>
}

func.func @shorts(%a: tensor<9x33xi16>, %b: tensor<33x18xi8>, %c: tensor<9x18xi32>) -> tensor<9x18xi32> {
  %r = linalg.matmul {cast = #linalg.type_fn<cast_unsigned>} ins(%a, %b : tensor<9x33xi16>, tensor<33x18xi8>) outs(%c : tensor<9x18xi32>) -> tensor<9x18xi32>
  return %r : tensor<9x18xi32>
}

func.func @brain(%a: tensor<13x41xbf16>, %b: tensor<41x35xbf16>, %c: tensor<13x35xf32>) -> tensor<13x35xf32> {
  %r = linalg.matmul ins(%a, %b : tensor<13x41xbf16>, tensor<41x35xbf16>) outs(%c : tensor<13x35xf32>) -> tensor<13x35xf32>
  return %r : tensor<13x35xf32>
}

// -128 times 255, and -128 times -128, throughout a long sum.
func.func @extremes() -> (i32, i32) {
  %zero = arith.constant 0 : index
  %least = arith.constant dense<-128> : tensor<9x4097xi8>
  %most = arith.constant dense<255> : tensor<21x4097xi8>
  %start = arith.constant dense<0> : tensor<9x21xi32>
  %mixed = call @mixed(%least, %most, %start) : (tensor<9x4097xi8>, tensor<21x4097xi8>, tensor<9x21xi32>) -> tensor<9x21xi32>
  %column = arith.constant dense<-128> : tensor<4097x21xi8>
  %signed = linalg.matmul ins(%least, %column : tensor<9x4097xi8>, tensor<4097x21xi8>) outs(%start : tensor<9x21xi32>) -> tensor<9x21xi32>
  %a = tensor.extract %mixed[%zero, %zero] : tensor<9x21xi32>
  %b = tensor.extract %signed[%zero, %zero] : tensor<9x21xi32>
  return %a, %b : i32, i32
}
