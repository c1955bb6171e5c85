// Reductions and contractions along any dimension, small enough for registers or not.
// EXEC: @rows_and_columns @contractions @masked @larger_than_registers @scans

func.func @rows_and_columns(%x: vector<7x45xf32>, %r: vector<7xf32>, %c: vector<45xf32>, %s: f32, %i: vector<37xi8>) -> (vector<7xf32>, vector<45xf32>, f32, i8) {
  %rows = vector.multi_reduction <add>, %x, %r [1] : vector<7x45xf32> to vector<7xf32>
  %columns = vector.multi_reduction <maximumf>, %x, %c [0] : vector<7x45xf32> to vector<45xf32>
  %all = vector.multi_reduction <minnumf>, %x, %s [0, 1] : vector<7x45xf32> to f32
  %bits = vector.reduction <xor>, %i : vector<37xi8> into i8
  return %rows, %columns, %all, %bits : vector<7xf32>, vector<45xf32>, f32, i8
}

#ik = affine_map<(i, j, k) -> (i, k)>
#kj = affine_map<(i, j, k) -> (k, j)>
#jk = affine_map<(i, j, k) -> (j, k)>
#ij = affine_map<(i, j, k) -> (i, j)>
#ji = affine_map<(i, j, k) -> (j, i)>

func.func @contractions(%a: vector<5x9xf16>, %b: vector<9x13xf16>, %bt: vector<13x9xf16>, %c: vector<5x13xf32>, %ct: vector<13x5xf32>, %u: vector<5xf32>, %v: vector<13xf32>)
    -> (vector<5x13xf32>, vector<13x5xf32>, vector<5x13xf32>) {
  %plain = vector.contract {indexing_maps = [#ik, #kj, #ij], iterator_types = ["parallel", "parallel", "reduction"]} %a, %b, %c : vector<5x9xf16>, vector<9x13xf16> into vector<5x13xf32>
  %turned = vector.contract {indexing_maps = [#ik, #jk, #ji], iterator_types = ["parallel", "parallel", "reduction"]} %a, %bt, %ct : vector<5x9xf16>, vector<13x9xf16> into vector<13x5xf32>
  %outer = vector.outerproduct %u, %v, %plain : vector<5xf32>, vector<13xf32>
  return %plain, %turned, %outer : vector<5x13xf32>, vector<13x5xf32>, vector<5x13xf32>
}

func.func @masked(%x: vector<4x11xf32>, %start: vector<4xf32>, %rows: index) -> vector<4xf32> {
  %ten = arith.constant 10 : index
  %mask = vector.create_mask %rows, %ten : vector<4x11xi1>
  %sums = vector.mask %mask { vector.multi_reduction <mul>, %x, %start [1] : vector<4x11xf32> to vector<4xf32> } : vector<4x11xi1> -> vector<4xf32>
  return %sums : vector<4xf32>
}

func.func @larger_than_registers(%a: vector<70x90xf32>, %b: vector<90x150xf32>, %c: vector<70x150xf32>, %r: vector<70xf32>) -> (vector<150x70xf32>, vector<70xf32>) {
  %product = vector.contract {indexing_maps = [#ik, #kj, #ij], iterator_types = ["parallel", "parallel", "reduction"]} %a, %b, %c : vector<70x90xf32>, vector<90x150xf32> into vector<70x150xf32>
  %turned = vector.transpose %product, [1, 0] : vector<70x150xf32> to vector<150x70xf32>
  %rows = vector.multi_reduction <add>, %product, %r [1] : vector<70x150xf32> to vector<70xf32>
  return %turned, %rows : vector<150x70xf32>, vector<70xf32>
}

func.func @scans(%x: vector<3x5xi32>, %start: vector<3xi32>) -> (vector<3x5xi32>, vector<3x5xi32>, vector<3xi32>) {
  %inclusive, %total = vector.scan <add>, %x, %start {inclusive = true, reduction_dim = 1 : i64} : vector<3x5xi32>, vector<3xi32>
  %exclusive, %most = vector.scan <mul>, %x, %start {inclusive = false, reduction_dim = 1 : i64} : vector<3x5xi32>, vector<3xi32>
  return %inclusive, %exclusive, %total : vector<3x5xi32>, vector<3x5xi32>, vector<3xi32>
}
