// MLIR 22 packs booleans into bits. Later versions, and so model importers, give each a byte.
// RUN: tilewright opt %s | FileCheck %s
// CHECK-COUNT-2: dense<[true, false, true, true]>

func.func @masks() -> (tensor<4xi1>, tensor<4xi1>) {
  %bits = arith.constant dense<"0x0D"> : tensor<4xi1>
  %bytes = arith.constant dense<"0x01000101"> : tensor<4xi1>
  return %bits, %bytes : tensor<4xi1>, tensor<4xi1>
}
