// Conversions mix with computation, which may also work on tensors that have a layout.
// EXEC: @mixed, @slices, @in_a_loop, @strided_buffers, @todays
// RUN: tilewright run %s --entry rounds_its_result | FileCheck %s --check-prefix=ROUNDS
// RUN: tilewright run %s --entry shows_faces | FileCheck %s --check-prefix=FACES
// RUN: tilewright run %s --entry writes_through_a_view | FileCheck %s --check-prefix=VIEW
// RUN: not tilewright run %s --entry computes_on_a_core 2>&1 | FileCheck %s --check-prefix=REFUSED

#l1 = #tt.memory_space<l1>
!host = tensor<37x37xf32>
!blocks = tensor<37x37xf32, #tt.metal_layout<(d0, d1) -> (d0, d1), undef, <2x3>, memref<1x1x!tt.tile<32x32, bfp_bf8>, #l1>>>
!exact = tensor<37x37xf32, #tt.metal_layout<(d0, d1) -> (d0, d1), undef, <3x1>, memref<1x2x!tt.tile<32x32, f32>, #l1>>>

func.func @mixed(%x: !host, %y: !host) -> !exact {
  %sum = linalg.add ins(%x, %y : !host, !host) outs(%x : !host) -> !host
  %e = ttir.empty() : !blocks
  %a = ttir.to_layout %sum, %e : !host into !blocks -> !blocks
  %f = ttir.empty() : !exact
  %c = ttir.to_layout %y, %f : !host into !exact -> !exact
  %product = linalg.matmul ins(%a, %y : !blocks, !host) outs(%c : !exact) -> !exact
  return %product : !exact
}

func.func @slices(%x: tensor<50x50xf32>, %e: !blocks) -> tensor<50x50xf32> {
  %part = tensor.extract_slice %x[3, 5] [37, 37] [1, 1] : tensor<50x50xf32> to !host
  %a = ttir.to_layout %part, %e : !host into !blocks -> !blocks
  %h = tensor.empty() : !host
  %b = ttir.to_layout %a, %h : !blocks into !host -> !host
  %r = tensor.insert_slice %b into %x[7, 1] [37, 37] [1, 1] : !host into tensor<50x50xf32>
  return %r : tensor<50x50xf32>
}

func.func @in_a_loop(%x: !blocks, %e: !exact) -> !blocks {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %r = scf.for %i = %c0 to %c3 step %c1 iter_args(%v = %x) -> !blocks {
    %a = ttir.to_layout %v, %e : !blocks into !exact -> !exact
    %b = linalg.add ins(%a, %e : !exact, !exact) outs(%a : !exact) -> !exact
    %c = ttir.to_layout %b, %v : !exact into !blocks -> !blocks
    scf.yield %c : !blocks
  }
  return %r : !blocks
}

!shards = memref<2x2x1x1x!tt.tile<16x16, bf16>, #tt.shard<512x512>, #l1>
!window = memref<20x20xf32, strided<[40, 2], offset: 41>>
func.func @strided_buffers(%x: memref<40x40xf32>) {
  %part = memref.subview %x[1, 1] [20, 20] [1, 2] : memref<40x40xf32> to !window
  %shards = memref.alloc() : !shards
  ttir.to_layout %part, %shards : !window into !shards
  ttir.to_layout %shards, %part : !shards into !window
  ttir.to_layout %x, %x : memref<40x40xf32> into memref<40x40xf32>
  return
}

#new = #ttcore.metal_layout<logical_shape = 37x37, dim_alignments = 32x32, collapsed_intervals = dense<[[0, -1]]> : tensor<1x2xi64>, l1, sharded>
!new = tensor<2x1x1x2x!ttcore.tile<32x32, f16>, #new>
!ttnn = tensor<37x37xf32, #ttnn.ttnn_layout<(d0, d1) -> (d0, d1), <1x1>, memref<2x2x!ttcore.tile<32x32, f16>, #ttnn.buffer_type<dram>>, <interleaved>>>
func.func @todays(%x: !host) -> (!new, !ttnn) {
  %e = d2m.empty() : !new
  %0 = d2m.to_layout %x, %e : !host into !new -> !new
  %1 = d2m.mask %0, %e logical_shape = [37, 37] fill_value = <one> : !new into !new -> !new
  %2 = ttir.ttnn_metal_layout_cast %1 : !new -> !ttnn
  return %1, %2 : !new, !ttnn
}

// ROUNDS: [0, 200, 4]
!row = tensor<3xf32, #tt.metal_layout<(d0) -> (0, d0), undef, <1x1>, memref<1x1x!tt.tile<32x32, bfp_bf8>, #l1>>>
func.func @rounds_its_result() -> !row {
  %x = "ttir.constant"() <{value = dense<[0.25, 100.0, 1.75]> : tensor<3xf32>}> : () -> tensor<3xf32>
  %e = ttir.empty() : !row
  %sum = linalg.add ins(%x, %x : tensor<3xf32>, tensor<3xf32>) outs(%e : !row) -> !row
  return %sum : !row
}

// Each of two cores has a tile of 2x2, with ones as padding.
// FACES: [10, 11, 20, 21, 12, 1, 22, 1]
!tiles = tensor<2x3xi32, #tt.metal_layout<(d0, d1) -> (d0, d1), one, <1x2>, memref<1x1x!tt.tile<2x2, si32>, #l1>>>
!bytes = tensor<8xi32, #tt.metal_layout<(d0) -> (d0), undef, <1>, memref<8xi32, #l1>>>
func.func @shows_faces() -> !bytes {
  %x = arith.constant dense<[[10, 11, 12], [20, 21, 22]]> : tensor<2x3xi32>
  %e = ttir.empty() : !tiles
  %0 = ttir.to_layout %x, %e : tensor<2x3xi32> into !tiles -> !tiles
  %1 = "ttir.view_layout"(%0) <{reinterpretLayout = true}> : (!tiles) -> !bytes
  return %1 : !bytes
}

// VIEW: [1, 2]
// VIEW-NEXT: [5, 6]
// VIEW-NEXT: [3, 4]
memref.global constant @numbers : memref<2x4xi32> = dense<[[1, 2, 3, 4], [5, 6, 7, 8]]>
!columns = memref<1x2x2x2xi32, #tt.shard<8x4>, #l1>
!rows = memref<2x1x1x4xi32, #tt.view<map(4)>, #l1>
func.func @writes_through_a_view() -> !columns {
  %x = memref.get_global @numbers : memref<2x4xi32>
  %columns = memref.alloc() : !columns
  %rows = "ttir.view_layout"(%columns) : (!columns) -> !rows
  ttir.to_layout %x, %rows : memref<2x4xi32> into !rows
  return %columns : !columns
}

// REFUSED: error: `ttir.abs` is not supported when running a program
func.func @computes_on_a_core(%x: !blocks) -> !blocks {
  %0 = "ttir.abs"(%x) : (!blocks) -> !blocks
  return %0 : !blocks
}
