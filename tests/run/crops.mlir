// A negative pad crops, even by more than the source has.
// EXEC: @fixed
// EXEC: @beyond_the_source
// EXEC: @open

func.func @fixed(%x: tensor<6x20xf32>) -> tensor<7x19xf32> {
  %nine = arith.constant 9.0 : f32
  %r = tensor.pad %x low[-1, 2] high[2, -3] {
  ^bb0(%i: index, %j: index):
    tensor.yield %nine : f32
  } : tensor<6x20xf32> to tensor<7x19xf32>
  return %r : tensor<7x19xf32>
}

func.func @beyond_the_source(%x: tensor<3x3xindex>) -> tensor<2x2xindex> {
  %r = tensor.pad %x low[-5, 4] high[4, -5] {
  ^bb0(%i: index, %j: index):
    tensor.yield %j : index
  } : tensor<3x3xindex> to tensor<2x2xindex>
  return %r : tensor<2x2xindex>
}

func.func @open(%x: tensor<?xf32>) -> tensor<8xf32> {
  %c0 = arith.constant 0 : index
  %nine = arith.constant 9.0 : f32
  %n = tensor.dim %x, %c0 : tensor<?xf32>
  %low = affine.apply affine_map<()[n] -> (6 - n)>()[%n]
  %r = tensor.pad %x low[%low] high[2] {
  ^bb0(%i: index):
    tensor.yield %nine : f32
  } : tensor<?xf32> to tensor<8xf32>
  return %r : tensor<8xf32>
}
