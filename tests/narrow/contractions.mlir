// A vector sum of narrow products uses dot-product instructions, however its operands lie in memory.
// RUN: tilewright build %s --entry packed --emit asm --target x86_64-linux-gnu --cpu znver4 | FileCheck %s --check-prefix VNNI
// RUN: tilewright build %s --entry packed --emit asm --target x86_64-linux-gnu --cpu haswell | FileCheck %s --check-prefix AVX2
// RUN: tilewright build %s --entry packed --emit asm --target aarch64-linux-gnu --cpu neoverse-n1 | FileCheck %s --check-prefix SDOT
// RUN: tilewright build %s --entry packed --emit llvm --target x86_64-linux-gnu --cpu znver4 | FileCheck %s --check-prefix LOADS
// RUN: tilewright build %s --entry vectorized --emit asm --target x86_64-linux-gnu --cpu znver4 | FileCheck %s --check-prefix VNNI
// RUN: tilewright build %s --entry rows --emit asm --target aarch64-linux-gnu --cpu neoverse-n1 | FileCheck %s --check-prefix UDOT
// RUN: tilewright build %s --entry shorts --emit asm --target x86_64-linux-gnu --cpu haswell | FileCheck %s --check-prefix AVX2
// RUN: tilewright build %s --entry brain --emit asm --target x86_64-linux-gnu --cpu znver4 | FileCheck %s --check-prefix BF16
// RUN: tilewright run %s --entry short_extremes | FileCheck %s --check-prefix EXTREMES
// EXEC: @packed
// EXEC: @vectorized
// EXEC: @flat
// EXEC: @rows
// EXEC: @shorts
// EXEC: @short_extremes
// EXEC: @brain
// EXEC: @long
// EXEC: @masked

// VNNI: vpdpbusd
// AVX2: vpmaddwd
// SDOT: sdot
// UDOT: udot
// BF16: vdpbf16ps
// LOADS: load <64 x i8>
// EXTREMES: 131072

#packed = {
  indexing_maps = [affine_map<(m, n, k, v) -> (m, k, v)>, affine_map<(m, n, k, v) -> (k, n, v)>, affine_map<(m, n, k, v) -> (m, n)>],
  iterator_types = ["parallel", "parallel", "reduction", "reduction"]
}
#flat = {
  indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>],
  iterator_types = ["parallel", "parallel", "reduction"]
}
#rows = {
  indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n, k)>, affine_map<(m, n, k) -> (m, n)>],
  iterator_types = ["parallel", "parallel", "reduction"]
}

func.func @packed(%a: vector<3x2x4xi8>, %b: vector<2x19x4xi8>, %c: vector<3x19xi32>) -> vector<3x19xi32> {
  %r = vector.contract #packed %a, %b, %c : vector<3x2x4xi8>, vector<2x19x4xi8> into vector<3x19xi32>
  return %r : vector<3x19xi32>
}

// The script tiles every loop but the last, with masks.
func.func @vectorized(%a: tensor<?x7x4xi8>, %b: tensor<7x37x4xi8>, %c: tensor<?x37xi32>) -> tensor<?x37xi32> {
  %r = linalg.generic #packed ins(%a, %b : tensor<?x7x4xi8>, tensor<7x37x4xi8>) outs(%c : tensor<?x37xi32>) {
  ^bb0(%x: i8, %y: i8, %sum: i32):
    %p = arith.extsi %x : i8 to i32
    %q = arith.extsi %y : i8 to i32
    %t = arith.muli %p, %q : i32
    %s = arith.addi %sum, %t : i32
    linalg.yield %s : i32
  } -> tensor<?x37xi32>
  return %r : tensor<?x37xi32>
}

// The bytes of a word come from four rows.
func.func @flat(%a: vector<3x8xi8>, %b: vector<8x19xi8>, %c: vector<3x19xi32>) -> vector<3x19xi32> {
  %r = vector.contract #flat %a, %b, %c : vector<3x8xi8>, vector<8x19xi8> into vector<3x19xi32>
  return %r : vector<3x19xi32>
}

// The words of one sum fill the lanes.
func.func @rows(%a: vector<2x132xi8>, %b: vector<3x132xi8>, %c: vector<2x3xi32>) -> vector<2x3xi32> {
  %p = arith.extui %a : vector<2x132xi8> to vector<2x132xi32>
  %q = arith.extui %b : vector<3x132xi8> to vector<3x132xi32>
  %r = vector.contract #rows %p, %q, %c : vector<2x132xi32>, vector<3x132xi32> into vector<2x3xi32>
  return %r : vector<2x3xi32>
}

func.func @shorts(%a: vector<3x2x2xi8>, %b: vector<2x9x2xi16>, %c: vector<3x9xi32>) -> vector<3x9xi32> {
  %p = arith.extui %a : vector<3x2x2xi8> to vector<3x2x2xi32>
  %q = arith.extui %b : vector<2x9x2xi16> to vector<2x9x2xi32>
  %r = vector.contract #packed %p, %q, %c : vector<3x2x2xi32>, vector<2x9x2xi32> into vector<3x9xi32>
  return %r : vector<3x9xi32>
}

// Four times -32768 * 65535 wraps around to 131072.
func.func @short_extremes() -> i32 {
  %a = arith.constant dense<-32768> : vector<3x2x2xi16>
  %b = arith.constant dense<65535> : vector<2x9x2xi16>
  %r = call @mixed_shorts(%a, %b) : (vector<3x2x2xi16>, vector<2x9x2xi16>) -> vector<3x9xi32>
  %last = vector.extract %r[2, 7] : i32 from vector<3x9xi32>
  return %last : i32
}

func.func @mixed_shorts(%a: vector<3x2x2xi16>, %b: vector<2x9x2xi16>) -> vector<3x9xi32> {
  %c = arith.constant dense<0> : vector<3x9xi32>
  %p = arith.extsi %a : vector<3x2x2xi16> to vector<3x2x2xi32>
  %q = arith.extui %b : vector<2x9x2xi16> to vector<2x9x2xi32>
  %r = vector.contract #packed %p, %q, %c : vector<3x2x2xi32>, vector<2x9x2xi32> into vector<3x9xi32>
  return %r : vector<3x9xi32>
}

func.func @brain(%a: vector<3x2x2xbf16>, %b: vector<2x19x2xbf16>, %c: vector<3x19xf32>) -> vector<3x19xf32> {
  %r = vector.contract #packed %a, %b, %c : vector<3x2x2xbf16>, vector<2x19x2xbf16> into vector<3x19xf32>
  return %r : vector<3x19xf32>
}

// Too large to unroll, so loops walk through the words.
func.func @long(%a: vector<5x70x4xi8>, %b: vector<70x300x4xi8>, %c: vector<5x300xi32>, %x: vector<1x4100xi8>, %d: vector<1x1xi32>)
    -> (vector<5x300xi32>, vector<1x1xi32>) {
  %r = vector.contract #packed %a, %b, %c : vector<5x70x4xi8>, vector<70x300x4xi8> into vector<5x300xi32>
  %s = vector.contract #rows %x, %x, %d : vector<1x4100xi8>, vector<1x4100xi8> into vector<1x1xi32>
  return %r, %s : vector<5x300xi32>, vector<1x1xi32>
}

// The second mask cuts through words.
func.func @masked(%a: vector<3x4x4xi8>, %b: vector<4x9x4xi8>, %c: vector<3x9xi32>, %n: index) -> vector<3x9xi32> {
  %four = arith.constant 4 : index
  %whole = vector.create_mask %n, %four, %n, %four : vector<3x9x4x4xi1>
  %cut = vector.create_mask %four, %four, %n, %n : vector<3x9x4x4xi1>
  %r = vector.mask %whole { vector.contract #packed %a, %b, %c : vector<3x4x4xi8>, vector<4x9x4xi8> into vector<3x9xi32> } : vector<3x9x4x4xi1> -> vector<3x9xi32>
  %s = vector.mask %cut { vector.contract #packed %a, %b, %r : vector<3x4x4xi8>, vector<4x9x4xi8> into vector<3x9xi32> } : vector<3x9x4x4xi1> -> vector<3x9xi32>
  return %s : vector<3x9xi32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.generic"]} in %root : (!op) -> !op
    %step, %loops:3 = transform.structured.tile_using_for %op tile_sizes [4, 32, 2] : (!op) -> (!op, !op, !op, !op)
    transform.structured.vectorize %step vector_sizes [4, 32, 2, 4] : !op
    transform.yield
  }
}
