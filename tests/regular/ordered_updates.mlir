// An op whose result depends on the order of two loops is left as it is, also by `auto`.
// EXEC: @last

func.func @last(%x: tensor<?x40xf32>, %start: tensor<f32>) -> tensor<f32> {
  %r = linalg.generic {indexing_maps = [affine_map<(i, j) -> (j, i)>, affine_map<(i, j) -> ()>], iterator_types = ["reduction", "reduction"]}
      ins(%x : tensor<?x40xf32>) outs(%start : tensor<f32>) {
  ^bb0(%v: f32, %old: f32):
    %new = arith.subf %v, %old : f32
    linalg.yield %new : f32
  } -> tensor<f32>
  return %r : tensor<f32>
}
