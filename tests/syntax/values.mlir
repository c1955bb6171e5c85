// Scalars, tensors and vectors, as the printer writes them: it gives this file back unchanged.
// RUN: tilewright opt %s

#map = affine_map<(d0) -> (d0)>
#map1 = affine_map<(d0) -> ()>
#map2 = affine_map<(d0, d1) -> (0, d0)>
module {
  func.func private @declared(i32 {demo.unsigned}, tensor<*xf32>) -> (f32 {demo.exact}) attributes {no_inline}
  func.func @arithmetic(%arg0: f32, %arg1: i32, %arg2: vector<4xf32>, %arg3: vector<4xi1>, %arg4: index) -> f32 {
    %cst = arith.constant 0.699999988 : f32
    %cst_0 = arith.constant dense<[[1, -2], [3, 4]]> : tensor<2x2xi8>
    %cst_1 = arith.constant 0x7FF0000000000000 : f64
    %true = arith.constant true
    %0 = arith.addf %arg0, %cst fastmath<nnan,ninf> : f32
    %1 = arith.muli %arg1, %arg1 overflow<nsw, nuw> : i32
    %2 = arith.divsi %arg1, %arg1 exact : i32
    %3 = arith.cmpf ult, %arg2, %arg2 : vector<4xf32>
    %4 = arith.cmpi sge, %arg1, %1 : i32
    %5 = arith.select %arg3, %arg2, %arg2 : vector<4xi1>, vector<4xf32>
    %6 = arith.truncf %arg0 downward : f32 to f16
    %7 = arith.index_cast %arg4 : index to i64
    %sum, %overflow = arith.addui_extended %arg1, %arg1 : i32, i1
    %8 = math.fma %arg0, %arg0, %arg0 : f32
    %9 = math.isnan %arg2 : vector<4xf32>
    %10 = math.clampf %arg0 to [%cst, %arg0] : f32
    %11 = math.fpowi %arg0, %arg1 : f32, i32
    %idx4 = index.constant 4
    %12 = index.cmp ult(%arg4, %idx4)
    %13 = index.casts %12 : i1 to index
    %14 = ub.poison : f32
    %15 = builtin.unrealized_conversion_cast %arg0 : f32 to i32
    %f = constant @arithmetic : (f32, i32, vector<4xf32>, vector<4xi1>, index) -> f32
    %16 = call_indirect %f(%arg0, %arg1, %arg2, %arg3, %arg4) : (f32, i32, vector<4xf32>, vector<4xi1>, index) -> f32
    return %16 : f32
  }
  func.func @tensors(%arg0: tensor<?x6xf32>, %arg1: index, %arg2: f32, %arg3: tensor<3x1xindex>, %arg4: tensor<2xi32>) {
    %extracted_slice = tensor.extract_slice %arg0[%arg1, 1] [1, 2] [1, 2] : tensor<?x6xf32> to tensor<2xf32>
    %inserted_slice = tensor.insert_slice %extracted_slice into %arg0[0, %arg1] [1, 2] [1, 1] : tensor<2xf32> into tensor<?x6xf32>
    %expanded = tensor.expand_shape %inserted_slice [[0], [1, 2]] output_shape [%arg1, 2, 3] : tensor<?x6xf32> into tensor<?x2x3xf32>
    %collapsed = tensor.collapse_shape %expanded [[0, 1, 2]] : tensor<?x2x3xf32> into tensor<?xf32>
    %padded = tensor.pad %collapsed nofold low[1] high[%arg1] {
    ^bb0(%arg5: index):
      tensor.yield %arg2 : f32
    } : tensor<?xf32> to tensor<?xf32>
    %generated = tensor.generate %arg1 {
    ^bb0(%arg5: index):
      tensor.yield %arg5 : index
    } : tensor<?xindex>
    %concat = tensor.concat dim(0) %extracted_slice, %collapsed : (tensor<2xf32>, tensor<?xf32>) -> tensor<?xf32>
    %gather = tensor.gather %arg0[%arg3] gather_dims([0]) unique : (tensor<?x6xf32>, tensor<3x1xindex>) -> tensor<3x6xf32>
    %scatter = tensor.scatter %gather into %arg0[%arg3] scatter_dims([0]) unique : (tensor<3x6xf32>, tensor<?x6xf32>, tensor<3x1xindex>) -> tensor<?x6xf32>
    %splat = tensor.splat %arg2[%arg1] : tensor<?xf32>
    %from_elements = tensor.from_elements %arg2, %arg2 : tensor<2xf32>
    %reshape = tensor.reshape %collapsed(%arg4) : (tensor<?xf32>, tensor<2xi32>) -> tensor<?x?xf32>
    %inserted = tensor.insert %arg2 into %collapsed[%arg1] : tensor<?xf32>
    %0 = bufferization.alloc_tensor(%arg1) size_hint=%arg1 : tensor<?xf32>
    %1 = bufferization.to_buffer %0 read_only : tensor<?xf32> to memref<?xf32>
    %2 = bufferization.to_tensor %1 restrict writable : memref<?xf32> to tensor<?xf32>
    bufferization.materialize_in_destination %2 in writable %1 : (tensor<?xf32>, memref<?xf32>) -> ()
    return
  }
  func.func @vectors(%arg0: vector<2x4xf32>, %arg1: vector<4xf32>, %arg2: f32, %arg3: index, %arg4: vector<4xi1>, %arg5: memref<?x8xf32>, %arg6: tensor<8x8xf32>, %arg7: vector<[4]xf32>) {
    %0 = vector.extract %arg0[1, %arg3] : f32 from vector<2x4xf32>
    %1 = vector.insert %arg1, %arg0 [0] : vector<4xf32> into vector<2x4xf32>
    %2 = vector.extract_strided_slice %arg0 {offsets = [0, 1], sizes = [2, 2], strides = [1, 1]} : vector<2x4xf32> to vector<2x2xf32>
    %3 = vector.insert_strided_slice %arg1, %arg0 {offsets = [1, 0], strides = [1]} : vector<4xf32> into vector<2x4xf32>
    %4 = vector.shuffle %arg1, %arg1 [0, 7, -1] : vector<4xf32>, vector<4xf32>
    %5 = vector.multi_reduction <maximumf>, %arg0, %arg1 [0] : vector<2x4xf32> to vector<4xf32>
    %6 = vector.mask %arg4 { vector.reduction <add>, %arg1, %arg2 : vector<4xf32> into f32 } : vector<4xi1> -> f32
    %7 = vector.outerproduct %arg1, %arg2, %arg1 {kind = #vector.kind<mul>} : vector<4xf32>, f32
    %8 = vector.contract {indexing_maps = [#map, #map, #map1], iterator_types = ["reduction"], kind = #vector.kind<add>} %arg1, %arg1, %arg2 : vector<4xf32>, vector<4xf32> into f32
    %9 = vector.transfer_read %arg5[%arg3, %arg3], %arg2, %arg4 {in_bounds = [true, false], permutation_map = #map2} : memref<?x8xf32>, vector<2x4xf32>
    %10 = vector.transfer_write %arg1, %arg6[%arg3, %arg3] : vector<4xf32>, tensor<8x8xf32>
    %11 = vector.step : vector<4xindex>
    %12 = vector.gather %arg6[%arg3, %arg3] [%11], %arg4, %arg1 : tensor<8x8xf32>, vector<4xindex>, vector<4xi1>, vector<4xf32> into vector<4xf32>
    vector.scatter %arg5[%arg3, %arg3] [%11], %arg4, %arg1 : memref<?x8xf32>, vector<4xindex>, vector<4xi1>, vector<4xf32>
    %13 = vector.maskedload %arg5[%arg3, %arg3], %arg4, %arg1 : memref<?x8xf32>, vector<4xi1>, vector<4xf32> into vector<4xf32>
    vector.compressstore %arg5[%arg3, %arg3], %arg4, %arg1 : memref<?x8xf32>, vector<4xi1>, vector<4xf32>
    vector.store %arg1, %arg5[%arg3, %arg3] {alignment = 16 : i64} : memref<?x8xf32>, vector<4xf32>
    %res1, %res2 = vector.deinterleave %arg1 : vector<4xf32> -> vector<2xf32>
    %14 = vector.interleave %res1, %res2 : vector<2xf32> -> vector<4xf32>
    %15:2 = vector.to_elements %res1 : vector<2xf32>
    %dest, %accumulated_value = vector.scan <add>, %arg0, %arg1 {inclusive = true, reduction_dim = 0 : i64} : vector<2x4xf32>, vector<4xf32>
    %16 = vector.scalable.insert %arg1, %arg7[0] : vector<4xf32> into vector<[4]xf32>
    %17 = vector.constant_mask [1, 3] : vector<2x4xi1>
    %18 = vector.transpose %arg0, [1, 0] : vector<2x4xf32> to vector<4x2xf32>
    %19 = vector.bitcast %arg1 : vector<4xf32> to vector<8xi16>
    vector.print %arg1 : vector<4xf32> punctuation <comma>
    vector.print str "done\0A"
    return
  }
}
