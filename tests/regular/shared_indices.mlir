// All rows look up the same columns, so these are loaded and tested before the loop over the rows.
// That holds for a lookup that is fused into another op, too.
// RUN: tilewright build %s --threads 1 --cpu x86-64-v3 --target x86_64-linux-gnu --emit mlir | FileCheck %s
// EXEC: @resized

// CHECK: vector.load {{.*}}xi32>
// CHECK: scf.for
// CHECK-NOT: vector.load {{.*}}xi32>
// CHECK: vector.gather

#all = affine_map<(i, j) -> (i, j)>

func.func @resized(%x: tensor<70x32xf32>, %columns: tensor<96xi32>, %y: tensor<70x96xf32>) -> tensor<70x96xf32> {
  %c3 = arith.constant 3 : i32
  %c31 = arith.constant 31 : i32
  %blank = tensor.empty() : tensor<70x96xf32>
  %picked = linalg.generic {indexing_maps = [affine_map<(i, j) -> (j)>, #all], iterator_types = ["parallel", "parallel"]}
      ins(%columns : tensor<96xi32>) outs(%blank : tensor<70x96xf32>) {
  ^bb0(%wanted: i32, %unused: f32):
    %i = linalg.index 0 : index
    %shifted = arith.addi %wanted, %c3 : i32
    %scaled = arith.muli %shifted, %c3 : i32
    %wrapped = arith.andi %scaled, %c31 : i32
    %j = arith.index_cast %wrapped : i32 to index
    %v = tensor.extract %x[%i, %j] : tensor<70x32xf32>
    linalg.yield %v : f32
  } -> tensor<70x96xf32>
  %sum = linalg.add ins(%picked, %y : tensor<70x96xf32>, tensor<70x96xf32>) outs(%blank : tensor<70x96xf32>) -> tensor<70x96xf32>
  return %sum : tensor<70x96xf32>
}
