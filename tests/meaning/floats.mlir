// NaN, infinities and signed zeros, and rounding in the narrow types.
// RUN: tilewright run %s --engine interp | FileCheck %s
// RUN: tilewright run %s --engine jit | FileCheck %s
func.func @show(%a: vector<5xf32>, %b: vector<5xf32>) {
  %maximumf = arith.maximumf %a, %b : vector<5xf32>
  vector.print %maximumf : vector<5xf32>
  %minimumf = arith.minimumf %a, %b : vector<5xf32>
  vector.print %minimumf : vector<5xf32>
  %ceil = math.ceil %a : vector<5xf32>
  vector.print %ceil : vector<5xf32>
  %floor = math.floor %a : vector<5xf32>
  vector.print %floor : vector<5xf32>
  %round = math.round %a : vector<5xf32>
  vector.print %round : vector<5xf32>
  %roundeven = math.roundeven %a : vector<5xf32>
  vector.print %roundeven : vector<5xf32>
  %trunc = math.trunc %a : vector<5xf32>
  vector.print %trunc : vector<5xf32>
  %absf = math.absf %a : vector<5xf32>
  vector.print %absf : vector<5xf32>
  %oeq = arith.cmpf oeq, %a, %b : vector<5xf32>
  vector.print %oeq : vector<5xi1>
  %ogt = arith.cmpf ogt, %a, %b : vector<5xf32>
  vector.print %ogt : vector<5xi1>
  %oge = arith.cmpf oge, %a, %b : vector<5xf32>
  vector.print %oge : vector<5xi1>
  %olt = arith.cmpf olt, %a, %b : vector<5xf32>
  vector.print %olt : vector<5xi1>
  %ole = arith.cmpf ole, %a, %b : vector<5xf32>
  vector.print %ole : vector<5xi1>
  %one = arith.cmpf one, %a, %b : vector<5xf32>
  vector.print %one : vector<5xi1>
  %ord = arith.cmpf ord, %a, %b : vector<5xf32>
  vector.print %ord : vector<5xi1>
  %ueq = arith.cmpf ueq, %a, %b : vector<5xf32>
  vector.print %ueq : vector<5xi1>
  %ugt = arith.cmpf ugt, %a, %b : vector<5xf32>
  vector.print %ugt : vector<5xi1>
  %uge = arith.cmpf uge, %a, %b : vector<5xf32>
  vector.print %uge : vector<5xi1>
  %ult = arith.cmpf ult, %a, %b : vector<5xf32>
  vector.print %ult : vector<5xi1>
  %ule = arith.cmpf ule, %a, %b : vector<5xf32>
  vector.print %ule : vector<5xi1>
  %une = arith.cmpf une, %a, %b : vector<5xf32>
  vector.print %une : vector<5xi1>
  %uno = arith.cmpf uno, %a, %b : vector<5xf32>
  vector.print %uno : vector<5xi1>
  return
}

func.func @main() {
  %a = arith.constant dense<[0x7FC00000, -0.0, 2.5, -3.5, 0x7F800000]> : vector<5xf32>
  %b = arith.constant dense<[1.0, 0.0, 2.0, 7.0, 0x7F800000]> : vector<5xf32>
  call @show(%a, %b) : (vector<5xf32>, vector<5xf32>) -> ()
  %x = arith.constant dense<[1.00390625, 1.01171875, 3.14159, 70000.0]> : vector<4xf32>
  %brain = arith.truncf %x : vector<4xf32> to vector<4xbf16>
  vector.print %brain : vector<4xbf16>
  %squares = arith.mulf %brain, %brain : vector<4xbf16>
  vector.print %squares : vector<4xbf16>
  %half = arith.truncf %x : vector<4xf32> to vector<4xf16>
  vector.print %half : vector<4xf16>
  return
}

// CHECK: ( nan, 0, 2.5, 7, inf )
// CHECK-NEXT: ( nan, -0, 2, -3.5, inf )
// CHECK-NEXT: ( nan, -0, 3, -3, inf )
// CHECK-NEXT: ( nan, -0, 2, -4, inf )
// CHECK-NEXT: ( nan, -0, 3, -4, inf )
// CHECK-NEXT: ( nan, -0, 2, -4, inf )
// CHECK-NEXT: ( nan, -0, 2, -3, inf )
// CHECK-NEXT: ( nan, 0, 2.5, 3.5, inf )
// CHECK-NEXT: ( 0, 1, 0, 0, 1 )
// CHECK-NEXT: ( 0, 0, 1, 0, 0 )
// CHECK-NEXT: ( 0, 1, 1, 0, 1 )
// CHECK-NEXT: ( 0, 0, 0, 1, 0 )
// CHECK-NEXT: ( 0, 1, 0, 1, 1 )
// CHECK-NEXT: ( 0, 0, 1, 1, 0 )
// CHECK-NEXT: ( 0, 1, 1, 1, 1 )
// CHECK-NEXT: ( 1, 1, 0, 0, 1 )
// CHECK-NEXT: ( 1, 0, 1, 0, 0 )
// CHECK-NEXT: ( 1, 1, 1, 0, 1 )
// CHECK-NEXT: ( 1, 0, 0, 1, 0 )
// CHECK-NEXT: ( 1, 1, 0, 1, 1 )
// CHECK-NEXT: ( 1, 0, 1, 1, 0 )
// CHECK-NEXT: ( 1, 0, 0, 0, 0 )
// CHECK-NEXT: ( 1, 1.01562, 3.14062, 70144 )
// CHECK-NEXT: ( 1, 1.03125, 9.875, 4.9325e+09 )
// CHECK-NEXT: ( 1.00391, 1.01172, 3.14062, inf )
