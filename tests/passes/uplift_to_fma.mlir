// RUN: tilewright opt --math-uplift-to-fma %s | FileCheck %s

// Both ops must allow it, and the flags that they share are kept.
// CHECK: %[[FUSED:.*]] = math.fma %arg0, %arg1, %arg2 fastmath<nnan,contract>
// CHECK-NEXT: arith.mulf %[[FUSED]]
// CHECK-NEXT: arith.addf
func.func @sums(%a: vector<4xf32>, %b: vector<4xf32>, %c: vector<4xf32>) -> vector<4xf32> {
  %0 = arith.mulf %a, %b fastmath<fast> : vector<4xf32>
  %1 = arith.addf %c, %0 fastmath<nnan,contract> : vector<4xf32>
  %2 = arith.mulf %1, %b : vector<4xf32>
  %3 = arith.addf %2, %c fastmath<contract> : vector<4xf32>
  return %3 : vector<4xf32>
}
