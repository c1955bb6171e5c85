// What importers wrap around open sizes folds away: the run-time choice of whether to broadcast,
// and shapes that are tensors.
// RUN: tilewright opt %s --transform-interpreter | FileCheck %s
// EXEC: @add
// EXEC: @heads

// CHECK-LABEL: @add
// CHECK-NOT: tensor.extract
// CHECK-LABEL: @heads
// CHECK-NOT: tensor.reshape

#all = affine_map<(i, j) -> (i, j)>

func.func @add(%x: tensor<?x8xf32>, %y: tensor<?x8xf32>) -> tensor<?x8xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %m = tensor.dim %x, %c0 : tensor<?x8xf32>
  %n = tensor.dim %y, %c0 : tensor<?x8xf32>
  %m64 = arith.index_cast %m : index to i64
  %n64 = arith.index_cast %n : index to i64
  %same = arith.cmpi eq, %m64, %n64 : i64
  cf.assert %same, "mismatched sizes"
  %out = tensor.empty(%m) : tensor<?x8xf32>
  %r = linalg.generic {indexing_maps = [#all, #all], iterator_types = ["parallel", "parallel"]}
      ins(%x : tensor<?x8xf32>) outs(%out : tensor<?x8xf32>) {
  ^bb0(%a: f32, %unused: f32):
    %i = linalg.index 0 : index
    %j = linalg.index 1 : index
    %spreads = arith.cmpi eq, %n, %c1 : index
    %row = arith.select %spreads, %c0, %i : index
    %b = tensor.extract %y[%row, %j] : tensor<?x8xf32>
    %sum = arith.addf %a, %b : f32
    linalg.yield %sum : f32
  } -> tensor<?x8xf32>
  return %r : tensor<?x8xf32>
}

func.func @heads(%x: tensor<?x12xf32>) -> tensor<3x?x4xf32> {
  %c0 = arith.constant 0 : index
  %three = arith.constant 3 : i64
  %four = arith.constant 4 : i64
  %n = tensor.dim %x, %c0 : tensor<?x12xf32>
  %n64 = arith.index_cast %n : index to i64
  %shape = tensor.from_elements %n64, %three, %four : tensor<3xi64>
  %split = tensor.reshape %x(%shape) : (tensor<?x12xf32>, tensor<3xi64>) -> tensor<?x3x4xf32>
  %out = tensor.empty(%n) : tensor<3x?x4xf32>
  %r = linalg.transpose ins(%split : tensor<?x3x4xf32>) outs(%out : tensor<3x?x4xf32>) permutation = [1, 0, 2]
  return %r : tensor<3x?x4xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    transform.tw.fold_sizes %root : !transform.any_op
    transform.yield
  }
}
