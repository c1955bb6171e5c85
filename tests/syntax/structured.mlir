// The linalg ops, as the printer writes them: it gives this file back unchanged.
// RUN: tilewright opt %s

#map = affine_map<(d0, d1, d2) -> (d2, d0)>
#map1 = affine_map<(d0, d1, d2) -> (d2, d1)>
#map2 = affine_map<(d0, d1, d2) -> (d0, d1)>
#map3 = affine_map<(d0, d1) -> (d0, d1)>
#map4 = affine_map<(d0, d1) -> (d1)>
#map5 = affine_map<(d0, d1) -> (d0)>
module {
  func.func @structured(%arg0: tensor<4x4xf32>, %arg1: tensor<4xf32>, %arg2: f32, %arg3: tensor<1x5x5x2xi8>, %arg4: tensor<2x2x2x3xi8>, %arg5: tensor<1x2x2x3xi32>, %arg6: i32, %arg7: tensor<2x2x3x2xf32>, %arg8: tensor<2x3x3x5xf32>, %arg9: tensor<6x6x5x2xf32>) {
    %0 = linalg.fill ins(%arg2 : f32) outs(%arg0 : tensor<4x4xf32>) -> tensor<4x4xf32>
    %1 = linalg.matmul indexing_maps = [#map, #map1, #map2] {cast = #linalg.type_fn<cast_unsigned>} ins(%arg0, %arg0 : tensor<4x4xf32>, tensor<4x4xf32>) outs(%0 : tensor<4x4xf32>) -> tensor<4x4xf32>
    %2 = linalg.contract indexing_maps = [#map3, #map4, #map5] ins(%arg0, %arg1 : tensor<4x4xf32>, tensor<4xf32>) outs(%arg1 : tensor<4xf32>) -> tensor<4xf32>
    %3 = linalg.elementwise kind=#linalg.elementwise_kind<reciprocal> indexing_maps = [#map4, #map3] ins(%arg1 : tensor<4xf32>) outs(%arg0 : tensor<4x4xf32>) -> tensor<4x4xf32>
    %4 = linalg.conv_2d_nhwc_hwcf_q {dilations = dense<[1, 2]> : tensor<2xi64>, strides = dense<2> : tensor<2xi64>} ins(%arg3, %arg4, %arg6, %arg6 : tensor<1x5x5x2xi8>, tensor<2x2x2x3xi8>, i32, i32) outs(%arg5 : tensor<1x2x2x3xi32>) -> tensor<1x2x2x3xi32>
    %5 = linalg.generic {doc = "row numbers", indexing_maps = [#map3, #map5], iterator_types = ["parallel", "reduction"]} ins(%arg0 : tensor<4x4xf32>) outs(%arg1 : tensor<4xf32>) attrs =  {demo.tag} {
    ^bb0(%in: f32, %out: f32):
      %8 = linalg.index 0 : index
      linalg.yield %in : f32
    } -> tensor<4xf32>
    %mapped = linalg.map { arith.addf {fastmath = #arith.fastmath<fast>} } ins(%arg0, %arg0 : tensor<4x4xf32>, tensor<4x4xf32>) outs(%arg0 : tensor<4x4xf32>)
    %mapped_0 = linalg.map outs(%arg0 : tensor<4x4xf32>)
      (%init: f32) {
        linalg.yield %arg2 : f32
      }
    %reduced = linalg.reduce { arith.maximumf } ins(%arg0 : tensor<4x4xf32>) outs(%arg1 : tensor<4xf32>) dimensions = [1] 
    %broadcasted = linalg.broadcast ins(%arg1 : tensor<4xf32>) outs(%arg0 : tensor<4x4xf32>) dimensions = [0] 
    %transposed = linalg.transpose ins(%arg0 : tensor<4x4xf32>) outs(%arg0 : tensor<4x4xf32>) permutation = [1, 0] 
    %pack = linalg.pack %arg0 padding_value(%arg2 : f32) outer_dims_perm = [1, 0] inner_dims_pos = [0, 1] inner_tiles = [3, 2] into %arg7 : tensor<4x4xf32> -> tensor<2x2x3x2xf32>
    %unpack = linalg.unpack %pack inner_dims_pos = [0, 1] inner_tiles = [3, 2] into %arg0 : tensor<2x2x3x2xf32> -> tensor<4x4xf32>
    %6 = linalg.softmax dimension(1) ins(%arg0 : tensor<4x4xf32>) outs(%arg0 : tensor<4x4xf32>) -> tensor<4x4xf32>
    %7 = linalg.winograd_filter_transform fmr(F_4_3) ins(%arg8 : tensor<2x3x3x5xf32>) outs(%arg9 : tensor<6x6x5x2xf32>) -> tensor<6x6x5x2xf32>
    return
  }
}
