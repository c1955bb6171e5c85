// A remainder is exact however large the quotient is, so PTX does it by integer division.
// RUN: tilewright check %s --target nvptx64 --entry single
// RUN: tilewright check %s --target nvptx64 --entry double
// RUN: tilewright build %s --emit ptx --entry alone | FileCheck %s
// CHECK-NOT: div.rn.f32
// CHECK: rem.u64
// CHECK-NOT: div.rn.f32
func.func @alone(%x: tensor<4xf32>, %y: tensor<4xf32>) -> tensor<4xf32> {
  %rest = arith.remf %x, %y : tensor<4xf32>
  return %rest : tensor<4xf32>
}

!single = tensor<14xf32>
func.func @single() -> !single {
  %x = arith.constant dense<[1.0e10, -1.0e10, 3.0e38, 3.0e38, 5.5, -6.0, 1.0, 1.0, 0x7F800000, 0x7FC00000, 2.0, 1.0e-40, 7.0, -0.0]> : !single
  %y = arith.constant dense<[3.0, 7.0, 0.7, 1.0e-42, -2.0, 3.0, 0.0, 0x7F800000, 1.0, 1.0, 0x7FC00000, 3.0e-41, 9.0, 1.0]> : !single
  %rest = linalg.map { arith.remf } ins(%x, %y : !single, !single) outs(%x : !single)
  // This makes an error in a tiny remainder as visible as one in a large one.
  %share = arith.divf %rest, %y : !single
  return %share : !single
}

!double = tensor<5xf64>
func.func @double() -> !double {
  %x = arith.constant dense<[1.0e22, -1.7e308, 1.7e308, 5.5, 1.0e-310]> : !double
  %y = arith.constant dense<[3.0, 0.7, 1.0e-320, -2.0, 3.0e-311]> : !double
  %rest = linalg.map { arith.remf } ins(%x, %y : !double, !double) outs(%x : !double)
  %share = arith.divf %rest, %y : !double
  return %share : !double
}
