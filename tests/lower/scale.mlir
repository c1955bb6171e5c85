// `tw.scale` is one instruction on AVX-512, which `math.exp` uses, and means the same elsewhere.
// RUN: tilewright build %s --entry exp --emit asm --cpu x86-64-v4 --target x86_64-linux-gnu | FileCheck %s
// EXEC: @scale

// CHECK: vscalefps
func.func @exp(%x: vector<16xf32>) -> vector<16xf32> {
  %y = math.exp %x : vector<16xf32>
  return %y : vector<16xf32>
}

func.func @scale(%x: vector<3xf32>, %y: vector<19xf64>, %z: f16) -> (vector<3xf32>, vector<19xf64>, f16) {
  %m = arith.constant dense<[-3.0, 0.0, 7.0]> : vector<3xf32>
  %n = arith.constant dense<40.0> : vector<19xf64>
  %k = arith.constant 2.0 : f16
  %a = tw.scale %x, %m : vector<3xf32>
  %b = tw.scale %y, %n : vector<19xf64>
  %c = tw.scale %z, %k : f16
  return %a, %b, %c : vector<3xf32>, vector<19xf64>, f16
}
