// RUN: tilewright opt %s --split-input-file --verify-diagnostics

func.func @scan(%x: tensor<3x4xf32>, %last: tensor<4xf32>) {
  // expected-error @+1 {{needs an accumulator like 'tensor<3x4xf32>' without dimension 1}}
  %r:2 = tm_tensor.scan dimension(1) inclusive(true) ins(%x : tensor<3x4xf32>) outs(%x, %last : tensor<3x4xf32>, tensor<4xf32>) {
  ^bb0(%a: f32, %b: f32):
    tm_tensor.yield %a : f32
  } -> tensor<3x4xf32>, tensor<4xf32>
  return
}

// -----

func.func @scatter(%x: tensor<3x4xf32>, %updates: tensor<2xf32>, %indices: tensor<2x1xi32>) {
  // expected-error @+1 {{has neither an index nor a slice for dimension 1}}
  %r = tm_tensor.scatter <dimension_map = [0]> unique_indices(true) ins(%updates, %indices : tensor<2xf32>, tensor<2x1xi32>) outs(%x : tensor<3x4xf32>) {
  ^bb0(%a: f32, %b: f32):
    tm_tensor.yield %a : f32
  } -> tensor<3x4xf32>
  return
}

// -----

func.func @sort(%x: tensor<4xf32>) {
  // expected-error @+1 {{needs a body that yields one 'i1'}}
  %r = tm_tensor.sort dimension(0) outs(%x : tensor<4xf32>) {
  ^bb0(%a: f32, %b: f32):
    tm_tensor.yield %a : f32
  } -> tensor<4xf32>
  return
}

// -----

func.func @topk(%x: tensor<4xf32>, %i: tensor<4xi32>, %c: i1) {
  // expected-error @+1 {{'tensor<4xf32>' has no dimension 1}}
  %r:2 = tm_tensor.topk dimension(1) ins(%x : tensor<4xf32>) outs(%x, %i : tensor<4xf32>, tensor<4xi32>) {
  ^bb0(%a: f32, %b: f32):
    tm_tensor.yield %c : i1
  } -> tensor<4xf32>, tensor<4xi32>
  return
}

// -----

func.func @attention(%q: tensor<3x4xf32>, %k: tensor<3x5xf32>) {
  // expected-error @+1 {{may differ in dimension 0 only}}
  %r = tm_tensor.attention ins(%q, %k, %q : tensor<3x4xf32>, tensor<3x5xf32>, tensor<3x4xf32>) outs(%q : tensor<3x4xf32>) -> tensor<3x4xf32>
  return
}

// -----

ml_program.global private @fixed(1 : i32) : i32
func.func @store(%x: i32) {
  // expected-error @+1 {{cannot store to an immutable global @fixed}}
  ml_program.global_store @fixed = %x : i32
  return
}
