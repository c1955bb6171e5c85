// A tile that is taken out, updated and put back needs no copy. A tensor that is read later does.
// RUN: tilewright opt --one-shot-bufferize=bufferize-function-boundaries %s | FileCheck %s

// EXEC: @tiles
// CHECK-LABEL: func.func @tiles
// CHECK-NOT: memref.alloc
// CHECK-NOT: memref.copy
func.func @tiles(%t: tensor<9xf32>) -> tensor<9xf32> {
  %r = scf.forall (%i) = (0) to (9) step (3) shared_outs(%out = %t) -> tensor<9xf32> {
    %tile = tensor.extract_slice %out[%i] [3] [1] : tensor<9xf32> to tensor<3xf32>
    %new = linalg.exp ins(%tile : tensor<3xf32>) outs(%tile : tensor<3xf32>) -> tensor<3xf32>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %new into %out[%i] [3] [1] : tensor<3xf32> into tensor<9xf32>
    }
  }
  return %r : tensor<9xf32>
}

// EXEC: @read_later
// CHECK-LABEL: func.func @read_later
// CHECK: memref.alloc
// CHECK: memref.copy
// CHECK: call @update
func.func @read_later(%t: tensor<9xf32>, %x: f32, %i: index) -> (tensor<9xf32>, f32) {
  %new = call @update(%t, %x, %i) : (tensor<9xf32>, f32, index) -> tensor<9xf32>
  %old = tensor.extract %t[%i] : tensor<9xf32>
  return %new, %old : tensor<9xf32>, f32
}

// CHECK-LABEL: func.func private @update
// CHECK-NEXT: memref.store
func.func private @update(%t: tensor<9xf32>, %x: f32, %i: index) -> tensor<9xf32> {
  %new = tensor.insert %x into %t[%i] : tensor<9xf32>
  return %new : tensor<9xf32>
}

// EXEC: @branches
// CHECK-LABEL: func.func @branches
// CHECK-NOT: memref.copy
func.func @branches(%t: tensor<9xf32>, %x: f32, %count: index) -> tensor<9xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  cf.br ^loop(%t, %c0 : tensor<9xf32>, index)
^loop(%carried: tensor<9xf32>, %i: index):
  %new = tensor.insert %x into %carried[%i] : tensor<9xf32>
  %next = arith.addi %i, %c1 : index
  %more = arith.cmpi slt, %i, %count : index
  cf.cond_br %more, ^loop(%new, %next : tensor<9xf32>, index), ^exit(%new : tensor<9xf32>)
^exit(%last: tensor<9xf32>):
  return %last : tensor<9xf32>
}

// Only the diagonal is written, so a new buffer needs the rest of the old one.
// EXEC: @partly_written
// CHECK-LABEL: func.func @partly_written
// CHECK: memref.copy
func.func @partly_written(%d: tensor<3xf32>, %m: tensor<3x3xf32>) -> (tensor<3x3xf32>, tensor<3x3xf32>) {
  %r = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i, i)>], iterator_types = ["parallel"]}
      ins(%d : tensor<3xf32>) outs(%m : tensor<3x3xf32>) {
  ^bb0(%x: f32, %unused: f32):
    linalg.yield %x : f32
  } -> tensor<3x3xf32>
  return %r, %m : tensor<3x3xf32>, tensor<3x3xf32>
}
