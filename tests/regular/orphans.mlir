// What arranging adds to a program is scheduled too, and keeps the values.
// RUN: tilewright explain %s --entry packed --threads 1 | FileCheck %s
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
