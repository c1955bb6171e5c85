// x * weights, for a batch of 64 rows.
func.func @main(%x: tensor<64x96xf32>, %weights: tensor<96x80xf32>) -> tensor<64x80xf32> {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<64x80xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<64x80xf32>) -> tensor<64x80xf32>
  %y = linalg.matmul ins(%x, %weights : tensor<64x96xf32>, tensor<96x80xf32>)
                     outs(%zeros : tensor<64x80xf32>) -> tensor<64x80xf32>
  return %y : tensor<64x80xf32>
}
