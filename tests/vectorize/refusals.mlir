// Each refusal gives the numbers behind it.
// RUN: tilewright opt --transform-interpreter --split-input-file --verify-diagnostics %s

func.func @short(%a: tensor<5x7xf32>, %b: tensor<7x3xf32>, %c: tensor<5x3xf32>) -> tensor<5x3xf32> {
  // expected-note @below {{when applied to this op}}
  %r = linalg.matmul ins(%a, %b : tensor<5x7xf32>, tensor<7x3xf32>) outs(%c : tensor<5x3xf32>) -> tensor<5x3xf32>
  return %r : tensor<5x3xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.matmul"]} in %root : (!transform.any_op) -> !transform.any_op
    // expected-error @below {{loop d2 has extent 7, but the vector size is only 4}}
    transform.structured.vectorize %op vector_sizes [8, 4, 4] : !transform.any_op
    transform.yield
  }
}

// -----

func.func @open(%a: tensor<?xf32>, %b: tensor<?xf32>, %c: tensor<?xf32>) -> tensor<?xf32> {
  // expected-note @below {{when applied to this op}}
  %r = linalg.add ins(%a, %b : tensor<?xf32>, tensor<?xf32>) outs(%c : tensor<?xf32>) -> tensor<?xf32>
  return %r : tensor<?xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.add"]} in %root : (!transform.any_op) -> !transform.any_op
    // expected-error @below {{loop d0 has no constant extent}}
    transform.structured.vectorize %op : !transform.any_op
    transform.yield
  }
}

// -----

func.func @shifted(%x: tensor<3x5xf32>, %value: f32) -> tensor<4x7xf32> {
  // expected-note @below {{when applied to this op}}
  %padded = tensor.pad %x low[1, 0] high[0, 2] {
  ^bb0(%i: index, %j: index):
    tensor.yield %value : f32
  } : tensor<3x5xf32> to tensor<4x7xf32>
  return %padded : tensor<4x7xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["tensor.pad"]} in %root : (!transform.any_op) -> !transform.any_op
    // expected-error @below {{dimension 0 is padded at its start}}
    transform.structured.vectorize %op vector_sizes [4, 8] : !transform.any_op
    transform.yield
  }
}

// -----

func.func @planar(%a: tensor<4x4xf32>, %b: tensor<2x2xf32>, %c: tensor<3x3xf32>) -> tensor<3x3xf32> {
  // expected-note @below {{when applied to this op}}
  %r = linalg.conv_2d ins(%a, %b : tensor<4x4xf32>, tensor<2x2xf32>) outs(%c : tensor<3x3xf32>) -> tensor<3x3xf32>
  return %r : tensor<3x3xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.conv_2d"]} in %root : (!transform.any_op) -> !transform.any_op
    // expected-error @below {{which is not a list of distinct loops}}
    transform.structured.vectorize %op : !transform.any_op
    transform.yield
  }
}
