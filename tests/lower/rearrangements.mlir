// Ops that only move lanes give the same elements whatever the machine's vector width.
// EXEC: @transposes @slices @shuffles @dynamic_positions @bitcasts @constants

func.func @transposes(%x: vector<11x19xf32>, %y: vector<3x9x5xi16>) -> (vector<19x11xf32>, vector<5x3x9xi16>, vector<4x19x11xf32>) {
  %a = vector.transpose %x, [1, 0] : vector<11x19xf32> to vector<19x11xf32>
  %b = vector.transpose %y, [2, 0, 1] : vector<3x9x5xi16> to vector<5x3x9xi16>
  %c = vector.broadcast %a : vector<19x11xf32> to vector<4x19x11xf32>
  return %a, %b, %c : vector<19x11xf32>, vector<5x3x9xi16>, vector<4x19x11xf32>
}

func.func @slices(%x: vector<6x21xf64>, %row: vector<21xf64>) -> (vector<14x9xf64>, vector<2x10xf64>, f64) {
  %part = vector.extract_strided_slice %x {offsets = [3, 5], sizes = [2, 10], strides = [1, 1]} : vector<6x21xf64> to vector<2x10xf64>
  %moved = vector.insert_strided_slice %part, %x {offsets = [1, 2], strides = [1, 1]} : vector<2x10xf64> into vector<6x21xf64>
  %with_row = vector.insert %row, %moved[4] : vector<21xf64> into vector<6x21xf64>
  %reshaped = vector.shape_cast %with_row : vector<6x21xf64> to vector<14x9xf64>
  %one = vector.extract %reshaped[5, 7] : f64 from vector<14x9xf64>
  return %reshaped, %part, %one : vector<14x9xf64>, vector<2x10xf64>, f64
}

func.func @shuffles(%x: vector<10xf32>, %y: vector<10xf32>) -> (vector<5xf32>, vector<20xf32>, vector<5xf32>, vector<2xf32>) {
  %picked = vector.shuffle %x, %y [19, 0, 3, 12, 3] : vector<10xf32>, vector<10xf32>
  %woven = vector.interleave %x, %y : vector<10xf32> -> vector<20xf32>
  %even, %odd = vector.deinterleave %x : vector<10xf32> -> vector<5xf32>
  %lanes:5 = vector.to_elements %even : vector<5xf32>
  %pair = vector.from_elements %lanes#4, %lanes#1 : vector<2xf32>
  return %picked, %woven, %odd, %pair : vector<5xf32>, vector<20xf32>, vector<5xf32>, vector<2xf32>
}

func.func @dynamic_positions(%x: vector<4x9xf32>, %i: index, %j: index) -> (vector<9xf32>, vector<4x9xf32>, vector<4x9xf32>) {
  %doubled = arith.addf %x, %x : vector<4x9xf32>
  %row = vector.extract %doubled[%i] : vector<9xf32> from vector<4x9xf32>
  %one = vector.extract %x[%j, %i] : f32 from vector<4x9xf32>
  %with_one = vector.insert %one, %doubled[%i, %j] : f32 into vector<4x9xf32>
  %with_row = vector.insert %row, %x[%j] : vector<9xf32> into vector<4x9xf32>
  return %row, %with_one, %with_row : vector<9xf32>, vector<4x9xf32>, vector<4x9xf32>
}

func.func @bitcasts(%x: vector<2x6xf32>) -> (vector<2x24xi8>, vector<2x3xi64>, vector<2x6xi32>) {
  %narrow = vector.bitcast %x : vector<2x6xf32> to vector<2x24xi8>
  %wide = vector.bitcast %x : vector<2x6xf32> to vector<2x3xi64>
  %same = vector.bitcast %x : vector<2x6xf32> to vector<2x6xi32>
  return %narrow, %wide, %same : vector<2x24xi8>, vector<2x3xi64>, vector<2x6xi32>
}

func.func @constants(%n: index) -> (vector<3x2xi32>, vector<300xindex>, vector<5x11xi1>) {
  %table = arith.constant dense<[[1, 2, 3], [4, 5, 6]]> : vector<2x3xi32>
  %flipped = vector.transpose %table, [1, 0] : vector<2x3xi32> to vector<3x2xi32>
  %steps = vector.step : vector<300xindex>
  %nine = arith.constant 9 : index
  %mask = vector.create_mask %n, %nine : vector<5x11xi1>
  return %flipped, %steps, %mask : vector<3x2xi32>, vector<300xindex>, vector<5x11xi1>
}
