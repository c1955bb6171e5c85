// What arranging adds to a program is scheduled too, and keeps the values.
// RUN: tilewright explain %s --entry packed --threads 1 | FileCheck %s
// RUN: tilewright explain %s --entry cast_back --threads 1 | FileCheck %s
// EXEC: @packed
// EXEC: @known_late
// EXEC: @joined

// CHECK-NOT: scalar loops

// The broadcast becomes a view, and is made again for the pad within the pack.
func.func @packed(%x: tensor<130xf32>, %b: tensor<100x130xf32>) -> (tensor<13x130x8xf32>, tensor<100x130xf32>) {
  %one = arith.constant 1.0 : f32
  %rows = tensor.empty() : tensor<100x130xf32>
  %spread = linalg.broadcast ins(%x : tensor<130xf32>) outs(%rows : tensor<100x130xf32>) dimensions = [0]
  %sum = linalg.add ins(%spread, %b : tensor<100x130xf32>, tensor<100x130xf32>) outs(%rows : tensor<100x130xf32>) -> tensor<100x130xf32>
  %blank = tensor.empty() : tensor<13x130x8xf32>
  %y = linalg.pack %spread padding_value(%one : f32) inner_dims_pos = [0] inner_tiles = [8] into %blank : tensor<100x130xf32> -> tensor<13x130x8xf32>
  return %y, %sum : tensor<13x130x8xf32>, tensor<100x130xf32>
}

// The pooling's width is open in its types, so a cast tells it to the op after it.
func.func @known_late(%open: tensor<3x?x9xf32>, %y: tensor<9x3x70xf32>) -> tensor<9x3x70xf32> {
  %low = arith.constant -100.0 : f32
  %c1 = arith.constant 1 : index
  %width = tensor.dim %open, %c1 : tensor<3x?x9xf32>
  %window = tensor.empty() : tensor<1xf32>
  %blank = tensor.empty(%width) : tensor<3x?x9xf32>
  %start = linalg.fill ins(%low : f32) outs(%blank : tensor<3x?x9xf32>) -> tensor<3x?x9xf32>
  %pooled = linalg.pooling_nwc_max ins(%open, %window : tensor<3x?x9xf32>, tensor<1xf32>) outs(%start : tensor<3x?x9xf32>) -> tensor<3x?x9xf32>
  %room = tensor.empty(%width) : tensor<9x3x?xf32>
  %turned = linalg.transpose ins(%pooled : tensor<3x?x9xf32>) outs(%room : tensor<9x3x?xf32>) permutation = [2, 0, 1]
  %sum = linalg.add ins(%turned, %y : tensor<9x3x?xf32>, tensor<9x3x70xf32>) outs(%y : tensor<9x3x70xf32>) -> tensor<9x3x70xf32>
  return %sum : tensor<9x3x70xf32>
}

// A size is open in the concatenation, and fixed in the border that it is computed within.
func.func @joined(%x: tensor<4x1x63xf32>, %y: tensor<4x1x63xf32>) -> tensor<10x67xf32> {
  %zero = arith.constant 0.0 : f32
  %a = tensor.cast %x : tensor<4x1x63xf32> to tensor<4x?x63xf32>
  %b = tensor.cast %y : tensor<4x1x63xf32> to tensor<4x?x63xf32>
  %both = tensor.concat dim(0) %a, %b : (tensor<4x?x63xf32>, tensor<4x?x63xf32>) -> tensor<8x?x63xf32>
  %fixed = tensor.cast %both : tensor<8x?x63xf32> to tensor<8x1x63xf32>
  %flat = tensor.collapse_shape %fixed [[0, 1], [2]] : tensor<8x1x63xf32> into tensor<8x63xf32>
  %padded = tensor.pad %flat low[1, 2] high[1, 2] {
  ^bb0(%i: index, %j: index):
    tensor.yield %zero : f32
  } : tensor<8x63xf32> to tensor<10x67xf32>
  return %padded : tensor<10x67xf32>
}

// The maximum learns its sizes, and is cast back for the convolution, which keeps its types.
func.func @cast_back(%x: tensor<?x?x3x?xf32>, %w: tensor<16x15x2xf32>, %like: tensor<?xf32>) -> tensor<16x?x1xf32> {
  %zero = arith.constant 0.0 : f32
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %batch = tensor.dim %x, %c0 : tensor<?x?x3x?xf32>
  %channels = tensor.dim %x, %c1 : tensor<?x?x3x?xf32>
  %width = tensor.dim %like, %c0 : tensor<?xf32>
  %rows = tensor.empty(%batch, %channels) : tensor<?x?x3xf32>
  %low = linalg.fill ins(%zero : f32) outs(%rows : tensor<?x?x3xf32>) -> tensor<?x?x3xf32>
  %most = linalg.reduce { arith.maximumf } ins(%x : tensor<?x?x3x?xf32>) outs(%low : tensor<?x?x3xf32>) dimensions = [3]
  %filter = tensor.cast %w : tensor<16x15x2xf32> to tensor<16x?x2xf32>
  %blank = tensor.empty(%batch, %width) : tensor<?x16x?xf32>
  %start = linalg.fill ins(%zero : f32) outs(%blank : tensor<?x16x?xf32>) -> tensor<?x16x?xf32>
  %conv = linalg.conv_1d_ncw_fcw {strides = dense<2> : tensor<1xi64>}
            ins(%most, %filter : tensor<?x?x3xf32>, tensor<16x?x2xf32>) outs(%start : tensor<?x16x?xf32>) -> tensor<?x16x?xf32>
  %narrow = tensor.cast %conv : tensor<?x16x?xf32> to tensor<?x16x1xf32>
  %room = tensor.empty(%batch) : tensor<16x?x1xf32>
  %turned = linalg.transpose ins(%narrow : tensor<?x16x1xf32>) outs(%room : tensor<16x?x1xf32>) permutation = [1, 0, 2]
  return %turned : tensor<16x?x1xf32>
}
