// A mask whose constant size cuts off a whole row, while its size along the lanes is dynamic.
// EXEC: @sum

func.func @sum(%x: tensor<?x3xi32>, %out: tensor<8xi32>) -> tensor<8xi32> {
  %y = linalg.generic {indexing_maps = [affine_map<(i, j, k) -> (k, i)>, affine_map<(i, j, k) -> (j)>],
                       iterator_types = ["reduction", "parallel", "reduction"]}
      ins(%x : tensor<?x3xi32>) outs(%out : tensor<8xi32>) {
  ^bb0(%in: i32, %sum: i32):
    %i = linalg.index 0 : index
    %number = arith.index_cast %i : index to i32
    %term = arith.addi %in, %number : i32
    %new = arith.addi %sum, %term : i32
    linalg.yield %new : i32
  } -> tensor<8xi32>
  return %y : tensor<8xi32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.generic"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.structured.vectorize %op vector_sizes [4, 8, 16] : !transform.any_op
    transform.yield
  }
}
