// A fill, a sum and a store become one loop over registers. Full tiles have no mask, no check and
// no allocation, and a tile for 32 wide registers is split for 16 narrow ones.
// RUN: tilewright build %s --emit mlir --target x86_64-linux-gnu --cpu x86-64-v4 | FileCheck %s --check-prefixes=CHECK,WIDE
// RUN: tilewright build %s --emit mlir --target x86_64-linux-gnu --cpu x86-64-v3 | FileCheck %s --check-prefixes=CHECK,NARROW
// RUN: tilewright build %s --emit asm --target aarch64-linux-gnu | FileCheck %s --check-prefix=NEON
// EXEC: @main
// CHECK-NOT: memref.alloc
// CHECK-NOT: cf.assert
// CHECK-NOT: masked
// WIDE: :24 = scf.for {{.*}} -> (vector<16xf32>,
// NARROW: :12 = scf.for {{.*}} -> (vector<8xf32>,
// CHECK-NOT: masked
// CHECK-NOT: vector.store
// CHECK: scf.yield
// NEON: fmla v{{[0-9]+}}.4s
func.func @main(%a: tensor<20x9xf32>, %b: tensor<9x77xf32>) -> tensor<20x77xf32> {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<20x77xf32>
  %init = linalg.fill ins(%zero : f32) outs(%empty : tensor<20x77xf32>) -> tensor<20x77xf32>
  %c = linalg.matmul ins(%a, %b : tensor<20x9xf32>, tensor<9x77xf32>) outs(%init : tensor<20x77xf32>) -> tensor<20x77xf32>
  return %c : tensor<20x77xf32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %matmul = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %tile, %loops:2 = transform.structured.fuse %matmul tile_sizes [6, 64] : (!op) -> (!op, !op, !op)
    %fill = transform.structured.match ops{["linalg.fill"]} in %loops#1 : (!op) -> !op
    %step, %sum = transform.structured.tile_using_for %tile tile_sizes [0, 0, 1] : (!op) -> (!op, !op)
    transform.structured.vectorize %step vector_sizes [6, 64, 1] : !op
    transform.structured.vectorize %fill vector_sizes [6, 64] : !op
    transform.yield
  }
}
