// A tiled and fused kernel copies nothing, and its one temporary is the size of a tile.
// RUN: tilewright run %s --entry fused --schedule none --remarks=memory 2>&1 | FileCheck %s --check-prefix=FUSED
// RUN: tilewright run %s --entry conflict --schedule none --remarks=memory 2>&1 | FileCheck %s --check-prefix=CONFLICT

// EXEC: @fused
// FUSED-NOT: remark
// FUSED: remark: allocates 60 bytes (3x5xf32)
// FUSED-NOT: remark
func.func @fused(%a: tensor<9x7xf32>, %b: tensor<7x5xf32>) -> tensor<9x5xf32> {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<9x5xf32>
  %r = scf.forall (%i) = (0) to (9) step (3) shared_outs(%out = %empty) -> tensor<9x5xf32> {
    %rows = tensor.extract_slice %a[%i, 0] [3, 7] [1, 1] : tensor<9x7xf32> to tensor<3x7xf32>
    %scratch = tensor.extract_slice %empty[%i, 0] [3, 5] [1, 1] : tensor<9x5xf32> to tensor<3x5xf32>
    %init = linalg.fill ins(%zero : f32) outs(%scratch : tensor<3x5xf32>) -> tensor<3x5xf32>
    %sum = linalg.matmul ins(%rows, %b : tensor<3x7xf32>, tensor<7x5xf32>) outs(%init : tensor<3x5xf32>) -> tensor<3x5xf32>
    %tile = linalg.tanh ins(%sum : tensor<3x5xf32>) outs(%scratch : tensor<3x5xf32>) -> tensor<3x5xf32>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %tile into %out[%i, 0] [3, 5] [1, 1] : tensor<3x5xf32> into tensor<9x5xf32>
    }
  }
  return %r : tensor<9x5xf32>
}

// EXEC: @conflict
// CONFLICT: remark: copies 256 bytes (64xf32), because a write would change what a later read must see
// CONFLICT: note: `tensor.insert` writes the buffer
// CONFLICT: note: `tensor.extract` then reads the old contents
func.func @conflict(%t: tensor<64xf32>, %x: f32, %i: index) -> (tensor<64xf32>, f32) {
  %e = linalg.exp ins(%t : tensor<64xf32>) outs(%t : tensor<64xf32>) -> tensor<64xf32>
  %new = tensor.insert %x into %e[%i] : tensor<64xf32>
  %old = tensor.extract %e[%i] : tensor<64xf32>
  return %new, %old : tensor<64xf32>, f32
}

// A gather's distances count the elements of the slice, and not those of the buffer behind it.
// EXEC: @gather_from_every_third
func.func @gather_from_every_third(%t: tensor<16xf32>) -> vector<4xf32> {
  %c1 = arith.constant 1 : index
  %distances = arith.constant dense<[3, 0, 2, 1]> : vector<4xi32>
  %mask = arith.constant dense<[true, true, false, true]> : vector<4xi1>
  %other = arith.constant dense<7.0> : vector<4xf32>
  %part = tensor.extract_slice %t[2] [5] [3] : tensor<16xf32> to tensor<5xf32>
  %v = vector.gather %part[%c1] [%distances], %mask, %other : tensor<5xf32>, vector<4xi32>, vector<4xi1>, vector<4xf32> into vector<4xf32>
  return %v : vector<4xf32>
}

// The caller passes dense arrays whatever the function asks for, and `run` frees all memory itself.
// EXEC: @own_conventions
func.func @own_conventions(%t: tensor<3x5xf32> {bufferization.buffer_layout = affine_map<(i, j) -> (j, i)>}) -> tensor<3x5xf32> {
  %copy = bufferization.alloc_tensor() copy(%t) : tensor<3x5xf32>
  %sum = arith.addf %copy, %t : tensor<3x5xf32>
  bufferization.dealloc_tensor %copy : tensor<3x5xf32>
  return %sum : tensor<3x5xf32>
}
