// Rows of open length get versions for short ones, and each version gives what plain loops give.
// RUN: tilewright tune %s --entry softmax --budget 0 --threads 1 | FileCheck %s
// RUN: tilewright run %s --entry each_version | FileCheck %s --check-prefix SUM
// EXEC: @softmax
// EXEC: @each_version

// CHECK: transform.tw.specialize
// SUM: 600

func.func @softmax(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %y = linalg.softmax dimension(1) ins(%x : tensor<?x?xf32>) outs(%x : tensor<?x?xf32>) -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}

// Three rows of each length up to 200. Each sums to one.
func.func @each_version() -> i32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %end = arith.constant 201 : index
  %none = arith.constant dense<0.0> : tensor<f32>
  %total = scf.for %length = %c0 to %end step %c1 iter_args(%sum = %none) -> tensor<f32> {
    %x = tensor.generate %c3, %length {
    ^bb0(%i: index, %j: index):
      %number = arith.index_cast %j : index to i32
      %angle = arith.sitofp %number : i32 to f32
      %element = math.sin %angle : f32
      tensor.yield %element : f32
    } : tensor<?x?xf32>
    %y = func.call @softmax(%x) : (tensor<?x?xf32>) -> tensor<?x?xf32>
    %next = linalg.reduce { arith.addf } ins(%y : tensor<?x?xf32>) outs(%sum : tensor<f32>) dimensions = [0, 1]
    scf.yield %next : tensor<f32>
  }
  %all = tensor.extract %total[] : tensor<f32>
  %whole = math.round %all : f32
  %count = arith.fptosi %whole : f32 to i32
  return %count : i32
}
