// Threads get equal shares of a product's columns, even if that takes another tile of registers.
// RUN: tilewright tune %s --budget 0 --cpu znver4 --threads 1 | FileCheck %s --check-prefix ALONE
// RUN: tilewright tune %s --budget 0 --cpu znver4 --threads 2 | FileCheck %s --check-prefix SHARED

// ALONE: sizes [8, 48, 0]

// SHARED: sizes [0, 128, 0] forall
// SHARED: sizes [6, 64, 0]

func.func @product(%a: tensor<512x1024xf32>, %b: tensor<1024x1024xf32>, %c: tensor<512x1024xf32>) -> tensor<512x1024xf32> {
  %product = linalg.matmul ins(%a, %b : tensor<512x1024xf32>, tensor<1024x1024xf32>) outs(%c : tensor<512x1024xf32>) -> tensor<512x1024xf32>
  return %product : tensor<512x1024xf32>
}
