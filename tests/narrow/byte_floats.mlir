// The 8-bit floats are stored and converted. Arithmetic in them is refused, by both engines.
// RUN: tilewright run %s --entry edges | FileCheck %s --check-prefix EDGES
// RUN: tilewright build %s --entry linear --emit llvm --target x86_64-linux-gnu --cpu haswell | FileCheck %s --check-prefix VECTORS
// RUN: not tilewright run %s --entry adds 2>&1 | FileCheck %s --check-prefix ADDS
// RUN: not tilewright run %s --entry adds --engine interp 2>&1 | FileCheck %s --check-prefix ADDS
// RUN: not tilewright run %s --entry greatest 2>&1 | FileCheck %s --check-prefix GREATEST
// RUN: tilewright tune %s --entry weights --budget 0 --threads 1 | FileCheck %s --check-prefix WEIGHTS
// EXEC: @edges
// EXEC: @linear
// EXEC: @weights
// EXEC: @moves
// EXEC: @scaled
// EXEC: @integers

// EDGES: [448, 448, {{-?}}nan, {{-?}}nan, -0, 0.00195312, 0.00390625]
// EDGES: [126, 126, 127, 127, -128, 1, 2]
// VECTORS: fpext <{{[0-9]+}} x half>
// WEIGHTS: transform.tw.keep_narrow
// ADDS: `arith.addf` on `f8E5M2` is not supported
// GREATEST: `vector.reduction` on `f8E4M3FN` is not supported

func.func @edges() -> (tensor<7xf32>, tensor<7xi8>) {
  %x = arith.constant dense<[448.0, 464.0, 465.0, 0x7F800000, -0.0009765625, 0.001, 0.0029296875]> : tensor<7xf32>
  %narrow = arith.truncf %x : tensor<7xf32> to tensor<7xf8E4M3FN>
  %wide = arith.extf %narrow : tensor<7xf8E4M3FN> to tensor<7xf32>
  %bits = arith.bitcast %narrow : tensor<7xf8E4M3FN> to tensor<7xi8>
  return %wide, %bits : tensor<7xf32>, tensor<7xi8>
}

func.func @linear(%x: tensor<?x37xf8E5M2>, %w: tensor<37x35xf8E4M3FN>, %c: tensor<?x35xf32>) -> tensor<?x35xf32> {
  %r = linalg.matmul ins(%x, %w : tensor<?x37xf8E5M2>, tensor<37x35xf8E4M3FN>) outs(%c : tensor<?x35xf32>) -> tensor<?x35xf32>
  return %r : tensor<?x35xf32>
}

func.func @weights(%x: tensor<?x48xf32>, %y: tensor<?x80xf32>) -> tensor<?x80xf32> {
  %narrow = tensor.generate {
  ^bb0(%k: index, %n: index):
    %mixed = affine.apply affine_map<(k, n) -> ((k * 7 + n * 5) mod 120)>(%k, %n)
    %bits = arith.index_cast %mixed : index to i8
    %weight = arith.bitcast %bits : i8 to f8E4M3FN
    tensor.yield %weight : f8E4M3FN
  } : tensor<48x80xf8E4M3FN>
  %blank = tensor.empty() : tensor<48x80xf32>
  %w = linalg.copy ins(%narrow : tensor<48x80xf8E4M3FN>) outs(%blank : tensor<48x80xf32>) -> tensor<48x80xf32>
  %r = linalg.matmul ins(%x, %w : tensor<?x48xf32>, tensor<48x80xf32>) outs(%y : tensor<?x80xf32>) -> tensor<?x80xf32>
  return %r : tensor<?x80xf32>
}

func.func @moves(%x: tensor<19x21xf8E4M3FNUZ>, %filler: f8E4M3FNUZ) -> (tensor<23x19xf8E4M3FNUZ>, f8E4M3FNUZ) {
  %blank = tensor.empty() : tensor<21x19xf8E4M3FNUZ>
  %turned = linalg.transpose ins(%x : tensor<19x21xf8E4M3FNUZ>) outs(%blank : tensor<21x19xf8E4M3FNUZ>) permutation = [1, 0]
  %padded = tensor.pad %turned low[1, 0] high[1, 0] {
  ^bb0(%i: index, %j: index):
    tensor.yield %filler : f8E4M3FNUZ
  } : tensor<21x19xf8E4M3FNUZ> to tensor<23x19xf8E4M3FNUZ>
  %constant = arith.constant -1.5 : f8E4M3FNUZ
  return %padded, %constant : tensor<23x19xf8E4M3FNUZ>, f8E4M3FNUZ
}

func.func @scaled(%x: tensor<37xf8E4M3FN>, %scale: tensor<37xf8E8M0FNU>) -> (tensor<37xf32>, tensor<37xf8E5M2>) {
  %wide = arith.scaling_extf %x, %scale : tensor<37xf8E4M3FN>, tensor<37xf8E8M0FNU> to tensor<37xf32>
  %narrow = arith.scaling_truncf %wide, %scale : tensor<37xf32>, tensor<37xf8E8M0FNU> to tensor<37xf8E5M2>
  return %wide, %narrow : tensor<37xf32>, tensor<37xf8E5M2>
}

func.func @integers(%x: tensor<37xi32>) -> tensor<37xi16> {
  %narrow = arith.sitofp %x : tensor<37xi32> to tensor<37xf8E3M4>
  %back = arith.fptosi %narrow : tensor<37xf8E3M4> to tensor<37xi16>
  return %back : tensor<37xi16>
}

func.func @adds(%x: tensor<4xf8E5M2>) -> tensor<4xf8E5M2> {
  %r = linalg.add ins(%x, %x : tensor<4xf8E5M2>, tensor<4xf8E5M2>) outs(%x : tensor<4xf8E5M2>) -> tensor<4xf8E5M2>
  return %r : tensor<4xf8E5M2>
}

func.func @greatest(%x: vector<4xf8E4M3FN>) -> f8E4M3FN {
  %r = vector.reduction <maximumf>, %x : vector<4xf8E4M3FN> into f8E4M3FN
  return %r : f8E4M3FN
}
