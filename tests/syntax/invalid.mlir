// Each op is refused for the one thing that is wrong with it.
// RUN: tilewright opt --split-input-file --verify-diagnostics %s

func.func @f(%x: f32, %n: index, %t: tensor<4x6xf32>, %b: memref<4x6xf32>) {
  // expected-error @below {{operand #0 must be signless-integer-like}}
  %0 = arith.addi %x, %x : f32
  return
}

// -----

func.func @f(%x: f32, %n: index, %t: tensor<4x6xf32>, %b: memref<4x6xf32>) {
  // expected-error @below {{have same type}}
  %0 = arith.addf %x, %x : f64
  return
}

// -----

func.func @f(%x: f32, %n: index, %t: tensor<4x6xf32>, %b: memref<4x6xf32>) {
  // expected-error @below {{must be wider}}
  %0 = arith.extf %x : f32 to f16
  return
}

// -----

func.func @f(%x: f32, %n: index, %t: tensor<4x6xf32>, %b: memref<4x6xf32>) {
  // expected-error @below {{use of undeclared SSA value name '%late'}}
  %0 = arith.addf %x, %late : f32
  return
}

// -----

func.func @f(%x: f32, %n: index, %t: tensor<4x6xf32>, %b: memref<4x6xf32>) {
  // expected-error @below {{does not dominate this use}}
  %0 = arith.addf %x, %0 : f32
  return
}

// -----

func.func @f(%x: f32, %n: index, %t: tensor<4x6xf32>, %b: memref<4x6xf32>) {
  // expected-error @below {{custom op 'arith.adf' is unknown}}
  %0 = arith.adf %x, %x : f32
  return
}

// -----

func.func @f(%x: f32, %n: index, %t: tensor<4x6xf32>, %b: memref<4x6xf32>) {
  // expected-error @below {{out of range}}
  %0 = arith.constant 256 : i8
  return
}

// -----

func.func @f(%x: f32, %n: index, %t: tensor<4x6xf32>, %b: memref<4x6xf32>) {
  // expected-error @below {{write '1.0'}}
  %0 = arith.constant 1 : f32
  return
}

// -----

func.func @f(%x: f32, %n: index, %t: tensor<4x6xf32>, %b: memref<4x6xf32>) {
  // expected-error @below {{dimension 0 has 3 entries}}
  %0 = arith.constant dense<[1, 2, 3]> : tensor<2xi32>
  return
}

// -----

func.func @f(%x: f32, %n: index, %t: tensor<4x6xf32>, %b: memref<4x6xf32>) {
  // expected-error @below {{requires 2 indices, but got 1}}
  %0 = tensor.extract %t[%n] : tensor<4x6xf32>
  return
}

// -----

func.func @f(%x: f32, %n: index, %t: tensor<4x6xf32>, %b: memref<4x6xf32>) {
  // expected-error @below {{expects different type than prior uses}}
  %0 = tensor.extract %t[%n, %n] : tensor<4x5xf32>
  return
}

// -----

func.func @f(%x: f32, %n: index, %t: tensor<4x6xf32>, %b: memref<4x6xf32>) {
  // expected-error @below {{runs out-of-bounds: 4 >= 4}}
  %0 = tensor.extract_slice %t[2, 0] [3, 6] [1, 1] : tensor<4x6xf32> to tensor<3x6xf32>
  return
}

// -----

func.func @f(%x: f32, %n: index, %t: tensor<4x6xf32>, %b: memref<4x6xf32>) {
  // expected-error @below {{size mismatch}}
  %0 = tensor.extract_slice %t[0, 0] [2, 6] [1, 1] : tensor<4x6xf32> to tensor<6xf32>
  return
}

// -----

func.func @f(%x: f32, %n: index, %t: tensor<4x6xf32>, %b: memref<4x6xf32>) {
  // expected-error @below {{valid and contiguous}}
  %0 = tensor.collapse_shape %t [[1, 0]] : tensor<4x6xf32> into tensor<24xf32>
  return
}

// -----

func.func @f(%x: f32, %n: index, %t: tensor<4x6xf32>, %b: memref<4x6xf32>) {
  // expected-error @below {{incorrect number of dynamic sizes}}
  %0 = tensor.empty() : tensor<?xf32>
  return
}

// -----

func.func @f(%x: f32, %n: index, %t: tensor<4x6xf32>, %b: memref<4x6xf32>) {
  // expected-error @below {{mismatch of result layout}}
  %0 = memref.subview %b[1, 0] [2, 6] [1, 1] : memref<4x6xf32> to memref<2x6xf32>
  return
}

// -----

func.func @f(%x: f32, %n: index, %t: tensor<4x6xf32>, %b: memref<4x6xf32>) {
  // expected-error @below {{does not reference a valid global memref}}
  %0 = memref.get_global @absent : memref<1xf32>
  return
}

// -----

func.func @f(%x: f32, %n: index, %t: tensor<4x6xf32>, %b: memref<4x6xf32>) {
  // expected-error @below {{dimension #0 to be 6, but found 4}}
  %0 = linalg.matmul ins(%t, %t : tensor<4x6xf32>, tensor<4x6xf32>) outs(%t : tensor<4x6xf32>) -> tensor<4x6xf32>
  return
}

// -----

func.func @f(%x: f32, %n: index, %t: tensor<4x6xf32>, %b: memref<4x6xf32>) {
  // expected-error @below {{pure tensor or buffer semantics}}
  linalg.copy ins(%t : tensor<4x6xf32>) outs(%b : memref<4x6xf32>)
  return
}

// -----

func.func @f(%x: f32, %n: index, %t: tensor<4x6xf32>, %b: memref<4x6xf32>) {
  // expected-error @below {{'div_unsigned' is not defined on elements of type 'f32'}}
  %0 = linalg.elementwise kind=#linalg.elementwise_kind<div_unsigned> ins(%t, %t : tensor<4x6xf32>, tensor<4x6xf32>) outs(%t : tensor<4x6xf32>) -> tensor<4x6xf32>
  return
}

// -----

func.func @f(%x: f32, %n: index, %t: tensor<4x6xf32>, %b: memref<4x6xf32>) {
  // expected-error @below {{permutation is not valid}}
  %0 = linalg.transpose ins(%t : tensor<4x6xf32>) outs(%t : tensor<4x6xf32>) permutation = [0, 0]
  return
}

// -----

func.func @f(%x: f32, %n: index, %t: tensor<4x6xf32>, %b: memref<4x6xf32>) {
  // expected-error @below {{tiling factors must equal}}
  %0 = linalg.pack %t inner_dims_pos = [] inner_tiles = [2] into %t : tensor<4x6xf32> -> tensor<4x6xf32>
  return
}

// -----

func.func @f(%x: f32, %n: index, %t: tensor<4x6xf32>, %b: memref<4x6xf32>) {
  // expected-error @below {{expected parent op with LinalgOp interface}}
  %0 = linalg.index 0 : index
  return
}

// -----

func.func @f(%x: f32, %n: index, %t: tensor<4x6xf32>, %b: memref<4x6xf32>) {
  // expected-error @below {{type mismatch for the yielded values}}
  %0 = scf.for %i = %n to %n step %n iter_args(%s = %x) -> f32 { scf.yield %n : index }
  return
}

// -----

func.func @f(%x: f32, %n: index, %t: tensor<4x6xf32>, %b: memref<4x6xf32>) {
  // expected-error @below {{cannot be used as a dimension id}}
  scf.for %i = %n to %n step %n { %0 = affine.load %b[%i, 0] : memref<4x6xf32> }
  return
}

// -----

func.func @f(%x: f32, %n: index, %t: tensor<4x6xf32>, %b: memref<4x6xf32>) {
  // expected-error @below {{in_bounds attr of same rank}}
  %0 = vector.transfer_read %t[%n, %n], %x {in_bounds = [true]} : tensor<4x6xf32>, vector<2x2xf32>
  return
}

// -----

func.func @f(%x: f32, %n: index, %t: tensor<4x6xf32>, %b: memref<4x6xf32>) {
  // expected-error @below {{out of bounds}}
  %0 = vector.constant_mask [5] : vector<4xi1>
  return
}

// -----

func.func @f(%x: f32, %n: index, %t: tensor<4x6xf32>, %b: memref<4x6xf32>) {
  // expected-error @below {{incorrect number of operands for callee}}
  func.call @f() : () -> ()
  return
}

// -----

func.func @f(%x: f32, %n: index, %t: tensor<4x6xf32>, %b: memref<4x6xf32>) {
  // expected-error @below {{requires one region}}
  "tensor.pad"(%t) : (tensor<4x6xf32>) -> ()
  return
}

// -----

func.func @f(%c: i1) -> i1 {
  cf.cond_br %c, ^sometimes, ^always
^sometimes:
  %0 = arith.andi %c, %c : i1
  cf.br ^always
^always:
  // expected-error @below {{does not dominate this use}}
  return %0 : i1
}

// -----

transform.sequence failures(propagate) {
// expected-error @above {{block argument #0 has more than one potential consumer}}
^bb0(%root: !transform.any_op):
  transform.structured.vectorize %root : !transform.any_op
  transform.structured.vectorize %root : !transform.any_op
}

// -----

module attributes {transform.with_named_sequence} {
  // expected-error @below {{recursion not allowed}}
  transform.named_sequence @again() {
    transform.include @again failures(propagate) () : () -> ()
    transform.yield
  }
}

// -----

// expected-error @below {{invalid on external functions}}
func.func private @external(tensor<4xf32> {bufferization.writable = false})

// -----

func.func @manual() {
  // expected-error @below {{allocation and/or free side effect}}
  %0 = arith.constant {bufferization.manual_deallocation} 0 : index
  return
}

// -----

func.func @batch_is_first(%t: tensor<4x4x4xf32>) {
  // expected-error @below {{Invalid batch dimension}}
  %0 = linalg.batch_matmul indexing_maps = [affine_map<(b, m, n, k) -> (m, b, k)>,
      affine_map<(b, m, n, k) -> (b, k, n)>, affine_map<(b, m, n, k) -> (b, m, n)>]
      ins(%t, %t : tensor<4x4x4xf32>, tensor<4x4x4xf32>) outs(%t : tensor<4x4x4xf32>) -> tensor<4x4x4xf32>
  return
}

// -----

func.func @constant_tile(%t: tensor<10xf32>, %d: tensor<?x?xf32>) {
  %c4 = arith.constant 4 : index
  // expected-error @below {{Only full tiles are supported}}
  %0 = linalg.pack %t inner_dims_pos = [0] inner_tiles = [%c4] into %d : tensor<10xf32> -> tensor<?x?xf32>
  return
}
