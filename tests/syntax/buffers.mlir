// Buffers, affine ops and control flow, as the printer writes them: it gives this file back unchanged.
// RUN: tilewright opt %s

#map = affine_map<()[s0] -> (s0, 0)>
#map1 = affine_map<(d0)[s0] -> (4, d0 * -4 + s0)>
#set = affine_set<(d0)[s0] : (d0 - s0 >= 0, d0 - 3 == 0)>
module {
  memref.global "private" constant @table : memref<2xf32> = dense<[1.000000e+00, 1.000000e-01]> {alignment = 64 : i64}
  memref.global @counter : memref<i64> = uninitialized
  func.func @buffers(%arg0: memref<?x8xf32>, %arg1: index, %arg2: f32, %arg3: i1, %arg4: memref<1xi32>, %arg5: memref<64xi8>) {
    %alloc = memref.alloc(%arg1) {alignment = 64 : i64} : memref<?x4xf32, #gpu.address_space<workgroup>>
    %subview = memref.subview %arg0[%arg1, 2] [1, 3] [1, 2] : memref<?x8xf32> to memref<3xf32, strided<[2], offset: ?>>
    %reinterpret_cast = memref.reinterpret_cast %arg0 to offset: [0], sizes: [%arg1], strides: [1] : memref<?x8xf32> to memref<?xf32>
    %base_buffer, %offset, %sizes, %strides = memref.extract_strided_metadata %subview : memref<3xf32, strided<[2], offset: ?>> -> memref<f32>, index, index, index
    %transpose = memref.transpose %arg0 (d0, d1) -> (d1, d0) : memref<?x8xf32> to memref<8x?xf32, strided<[1, 8]>>
    %expand_shape = memref.expand_shape %arg0 [[0], [1, 2]] output_shape [%arg1, 2, 4] : memref<?x8xf32> into memref<?x2x4xf32>
    %view = memref.view %arg5[%arg1][] : memref<64xi8> to memref<4xf32>
    %0 = memref.get_global @table : memref<2xf32>
    %1 = memref.atomic_rmw addf %arg2, %reinterpret_cast[%arg1] : (f32, memref<?xf32>) -> f32
    %2 = memref.generic_atomic_rmw %reinterpret_cast[%arg1] : memref<?xf32> {
    ^bb0(%arg6: f32):
      memref.atomic_yield %arg2 : f32
    }
    %3 = memref.realloc %reinterpret_cast(%arg1) : memref<?xf32> to memref<?xf32>
    memref.prefetch %reinterpret_cast[%arg1], read, locality<3>, data : memref<?xf32>
    memref.dma_start %reinterpret_cast[%arg1], %view[%arg1], %arg1, %arg4[%arg1], %arg1, %arg1 : memref<?xf32>, memref<4xf32>, memref<1xi32>
    memref.dma_wait %arg4[%arg1], %arg1 : memref<1xi32>
    %4 = memref.alloca_scope  -> (f32) {
      memref.alloca_scope.return %arg2 : f32
    }
    %5 = bufferization.dealloc (%reinterpret_cast : memref<?xf32>) if (%arg3) retain (%arg0 : memref<?x8xf32>)
    return
  }
  func.func @affine(%arg0: memref<?x8xf32>, %arg1: index, %arg2: f32) {
    %0 = affine.for %arg3 = max #map()[%arg1] to %arg1 step 2 iter_args(%arg4 = %arg2) -> (f32) {
      %5 = affine.load %arg0[%arg3 floordiv 2 + symbol(%arg1), %arg3 mod 8] : memref<?x8xf32>
      affine.if #set(%arg3)[%arg1] {
        affine.store %5, %arg0[%arg3, 0] : memref<?x8xf32>
      }
      %6 = affine.vector_load %arg0[%arg3, 0] : memref<?x8xf32>, vector<4xf32>
      affine.prefetch %arg0[%arg3, 1], write, locality<1>, data : memref<?x8xf32>
      affine.yield %5 : f32
    }
    %1 = affine.parallel (%arg3, %arg4) = (0, max(symbol(%arg1), 2)) to (min(10, symbol(%arg1)), 20) step (2, 1) reduce ("addf") -> (f32) {
      affine.yield %arg2 : f32
    }
    %2 = affine.min #map1(%arg1)[%arg1]
    %3:2 = affine.delinearize_index %arg1 into (%arg1, 5) : index, index
    %alloc = memref.alloc() : memref<1xi32>
    affine.dma_start %arg0[%arg1 + 1, 0], %arg0[0, symbol(%arg1)], %alloc[0], %arg1, %arg1, %arg1 : memref<?x8xf32>, memref<?x8xf32>, memref<1xi32>
    affine.dma_wait %alloc[0], %arg1 : memref<1xi32>
    %4 = affine.linearize_index disjoint [%3#0, %3#1] by (5) : index
    return
  }
  func.func @control(%arg0: tensor<8xf32>, %arg1: index, %arg2: i32, %arg3: i1, %arg4: f32) -> i32 {
    %0 = scf.for unsigned %arg5 = %arg2 to %arg2 step %arg2 iter_args(%arg6 = %arg4) -> (f32)  : i32 {
      scf.yield %arg6 : f32
    } {demo.tag}
    %1 = scf.forall (%arg5) in (%arg1) shared_outs(%arg6 = %arg0) -> (tensor<8xf32>) {
      scf.forall.in_parallel {
        tensor.parallel_insert_slice %arg0 into %arg6[0] [8] [1] : tensor<8xf32> into tensor<8xf32>
      }
    } {mapping = [#gpu.thread<x>]}
    scf.forall (%arg5) = (1) to (%arg1) step (2) {
    }
    %2 = scf.parallel (%arg5) = (%arg1) to (%arg1) step (%arg1) init (%arg4) -> f32 {
      scf.reduce(%arg4 : f32) {
      ^bb0(%arg6: f32, %arg7: f32):
        scf.reduce.return %arg6 : f32
      }
    }
    %3 = scf.if %arg3 -> (f32) {
      scf.yield %arg4 : f32
    } else {
      scf.yield %0 : f32
    }
    %4 = scf.while (%arg5 = %arg2) : (i32) -> f32 {
      scf.condition(%arg3) %arg4 : f32
    } do {
    ^bb0(%arg5: f32):
      scf.yield %arg2 : i32
    }
    %5 = scf.index_switch %arg1 -> f32 
    case 2 {
      scf.yield %arg4 : f32
    }
    default {
      scf.yield %3 : f32
    }
    scf.execute_region {
      scf.yield
    }
    cf.assert %arg3, "holds"
    cf.switch %arg2 : i32, [
      default: ^bb1(%arg2 : i32),
      4: ^bb2
    ]
  ^bb1(%6: i32):  // 2 preds: ^bb0, ^bb1
    cf.cond_br %arg3, ^bb1(%6 : i32), ^bb2
  ^bb2:  // 2 preds: ^bb0, ^bb1
    return %arg2 : i32
  }
}
