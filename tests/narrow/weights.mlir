// Dequantized weights stay narrow. Few rows widen them in registers, and many once for each block.
// RUN: tilewright tune %s --entry open --budget 0 --threads 1 | FileCheck %s
// EXEC: @open
// EXEC: @many_rows
// EXEC: @zero_points

// CHECK: transform.tw.keep_narrow
// CHECK: transform.tw.specialize
// CHECK: transform.tw.widen

#all = affine_map<(n, b, k) -> (n, b, k)>
#block = affine_map<(n, b, k) -> (n, b)>
#a = affine_map<(m, n, k) -> (m, k)>
#b = affine_map<(m, n, k) -> (n, k)>
#c = affine_map<(m, n, k) -> (m, n)>

// Signed 4-bit weights, with a scale for each 16.
func.func @open(%x: tensor<?x48xf32>, %y: tensor<?x80xf32>) -> tensor<?x80xf32> {
  %q = tensor.generate {
  ^bb0(%n: index, %b: index, %k: index):
    %mixed = affine.apply affine_map<(n, b, k) -> (n * 5 + b * 3 + k * 7)>(%n, %b, %k)
    %nibble = arith.index_cast %mixed : index to i4
    tensor.yield %nibble : i4
  } : tensor<80x3x16xi4>
  %scales = tensor.generate {
  ^bb0(%n: index, %b: index):
    %mixed = affine.apply affine_map<(n, b) -> (n * 3 + b)>(%n, %b)
    %number = arith.index_cast %mixed : index to i32
    %angle = arith.sitofp %number : i32 to f32
    %scale = math.cos %angle : f32
    tensor.yield %scale : f32
  } : tensor<80x3xf32>
  %blank = tensor.empty() : tensor<80x3x16xf32>
  %blocks = linalg.generic {indexing_maps = [#all, #block, #all], iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%q, %scales : tensor<80x3x16xi4>, tensor<80x3xf32>) outs(%blank : tensor<80x3x16xf32>) {
  ^bb0(%nibble: i4, %scale: f32, %unused: f32):
    %wide = arith.sitofp %nibble : i4 to f32
    %weight = arith.mulf %wide, %scale : f32
    linalg.yield %weight : f32
  } -> tensor<80x3x16xf32>
  %w = tensor.collapse_shape %blocks [[0], [1, 2]] : tensor<80x3x16xf32> into tensor<80x48xf32>
  %r = linalg.matmul indexing_maps = [#a, #b, #c] ins(%x, %w : tensor<?x48xf32>, tensor<80x48xf32>) outs(%y : tensor<?x80xf32>) -> tensor<?x80xf32>
  return %r : tensor<?x80xf32>
}

func.func @many_rows(%x: tensor<53x48xf32>, %y: tensor<53x80xf32>) -> tensor<?x80xf32> {
  %rows = tensor.cast %x : tensor<53x48xf32> to tensor<?x48xf32>
  %start = tensor.cast %y : tensor<53x80xf32> to tensor<?x80xf32>
  %r = call @open(%rows, %start) : (tensor<?x48xf32>, tensor<?x80xf32>) -> tensor<?x80xf32>
  return %r : tensor<?x80xf32>
}

// Unsigned bytes, with a zero point and a scale for each column.
func.func @zero_points(%x: tensor<70x37xf32>, %zeros: tensor<21xi8>, %scales: tensor<21xf32>, %y: tensor<70x21xf32>) -> tensor<70x21xf32> {
  %q = tensor.generate {
  ^bb0(%k: index, %n: index):
    %mixed = affine.apply affine_map<(k, n) -> (k * 51 + n * 17)>(%k, %n)
    %byte = arith.index_cast %mixed : index to i8
    tensor.yield %byte : i8
  } : tensor<37x21xi8>
  %blank = tensor.empty() : tensor<37x21xf32>
  %w = linalg.generic {indexing_maps = [affine_map<(k, n) -> (k, n)>, affine_map<(k, n) -> (n)>, affine_map<(k, n) -> (n)>, affine_map<(k, n) -> (k, n)>],
                       iterator_types = ["parallel", "parallel"]}
      ins(%q, %zeros, %scales : tensor<37x21xi8>, tensor<21xi8>, tensor<21xf32>) outs(%blank : tensor<37x21xf32>) {
  ^bb0(%byte: i8, %zero: i8, %scale: f32, %unused: f32):
    %p = arith.extui %byte : i8 to i32
    %z = arith.extui %zero : i8 to i32
    %centred = arith.subi %p, %z : i32
    %wide = arith.sitofp %centred : i32 to f32
    %weight = arith.mulf %wide, %scale : f32
    linalg.yield %weight : f32
  } -> tensor<37x21xf32>
  %r = linalg.matmul ins(%x, %w : tensor<70x37xf32>, tensor<37x21xf32>) outs(%y : tensor<70x21xf32>) -> tensor<70x21xf32>
  return %r : tensor<70x21xf32>
}
