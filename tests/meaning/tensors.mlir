// The tensor ops without a twin on buffers, and an argument with a strided layout.
// EXEC: @rearranged
func.func @rearranged(%x: tensor<4x5xf32>, %at: tensor<3x1xi32>, %y: tensor<?x5xf32>) -> (tensor<3x5xf32>, tensor<4x5xf32>, tensor<?x7xf32>, tensor<4x5xi32>) {
  %rows = tensor.gather %x[%at] gather_dims([0]) : (tensor<4x5xf32>, tensor<3x1xi32>) -> tensor<3x5xf32>
  %to = arith.constant dense<[[3], [0], [2]]> : tensor<3x1xindex>
  %moved = tensor.scatter %rows into %x[%to] scatter_dims([0]) unique : (tensor<3x5xf32>, tensor<4x5xf32>, tensor<3x1xindex>) -> tensor<4x5xf32>
  %joined = tensor.concat dim(0) %y, %moved : (tensor<?x5xf32>, tensor<4x5xf32>) -> tensor<?x5xf32>
  %framed = tensor.pad %joined low[1, 2] high[2, 0] {
  ^bb0(%i: index, %j: index):
    %number = arith.index_cast %i : index to i32
    %value = arith.sitofp %number : i32 to f32
    tensor.yield %value : f32
  } : tensor<?x5xf32> to tensor<?x7xf32>
  %doubled = arith.addf %x, %x : tensor<4x5xf32>
  %bits = tensor.bitcast %doubled : tensor<4x5xf32> to tensor<4x5xi32>
  return %rows, %moved, %framed, %bits : tensor<3x5xf32>, tensor<4x5xf32>, tensor<?x7xf32>, tensor<4x5xi32>
}

// EXEC: @strided
func.func @strided(%a: memref<3x4xbf16, strided<[10, 2], offset: 5>>, %b: memref<4x3xbf16, strided<[?, ?], offset: ?>>) {
  linalg.transpose ins(%b : memref<4x3xbf16, strided<[?, ?], offset: ?>>) outs(%a : memref<3x4xbf16, strided<[10, 2], offset: 5>>) permutation = [1, 0]
  return
}
