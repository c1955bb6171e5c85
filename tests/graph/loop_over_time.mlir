// The weights of a product within a loop are laid out once, in front of it.
// RUN: tilewright opt %s --transform-interpreter | FileCheck %s
// EXEC: @recurrent

// CHECK-LABEL: @recurrent
// CHECK: tensor<2x64x32xf32>
// CHECK: scf.for
// CHECK-NOT: linalg.transpose ins({{.*}} : tensor<64x64xf32>)
// CHECK: linalg.generic

func.func @recurrent(%steps: tensor<?xi8>, %start: tensor<?x64xf32>) -> tensor<?x64xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %weights = tensor.generate {
  ^bb0(%n: index, %k: index):
    %mixed = affine.apply affine_map<(n, k) -> (n * 67 + k)>(%n, %k)
    %number = arith.index_cast %mixed : index to i32
    %angle = arith.sitofp %number : i32 to f32
    %wave = math.sin %angle : f32
    %small = arith.constant 0.02 : f32
    %weight = arith.mulf %wave, %small : f32
    tensor.yield %weight : f32
  } : tensor<64x64xf32>
  %count = tensor.dim %steps, %c0 : tensor<?xi8>
  %rows = tensor.dim %start, %c0 : tensor<?x64xf32>
  %last = scf.for %time = %c0 to %count step %c1 iter_args(%state = %start) -> tensor<?x64xf32> {
    %square = tensor.empty() : tensor<64x64xf32>
    %turned = linalg.transpose ins(%weights : tensor<64x64xf32>) outs(%square : tensor<64x64xf32>) permutation = [1, 0]
    %blank = tensor.empty(%rows) : tensor<?x64xf32>
    %zeros = linalg.fill ins(%zero : f32) outs(%blank : tensor<?x64xf32>) -> tensor<?x64xf32>
    %product = linalg.matmul ins(%state, %turned : tensor<?x64xf32>, tensor<64x64xf32>) outs(%zeros : tensor<?x64xf32>) -> tensor<?x64xf32>
    %next = linalg.add ins(%product, %start : tensor<?x64xf32>, tensor<?x64xf32>) outs(%blank : tensor<?x64xf32>) -> tensor<?x64xf32>
    scf.yield %next : tensor<?x64xf32>
  }
  return %last : tensor<?x64xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %product = transform.structured.match ops{["linalg.matmul"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.tw.layout %product split [[-1], [2, 32], [64]] order [0, 1, 2, 3] weights [1] : !transform.any_op
    transform.tw.arrange %root throughout : !transform.any_op
    transform.yield
  }
}
