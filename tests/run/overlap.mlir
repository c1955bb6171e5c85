// Buffers that may be one are tested at run time: overlapping ones keep the order of plain loops.
// EXEC: @carried
// EXEC: @passed
// EXEC: @returned
// EXEC: @branched
// EXEC: @global
// EXEC: @copies
// RUN: tilewright build %s --entry swapped --emit mlir | FileCheck %s
// RUN: not tilewright opt %s --transform-interpreter 2>&1 | FileCheck %s --check-prefix=REFUSED

!whole = memref<65xf32>
!low = memref<64xf32, strided<[1]>>
!high = memref<64xf32, strided<[1], offset: 1>>

func.func private @add_shifted(%from: !whole, %to: !whole) {
  %a = memref.subview %from[0] [64] [1] : !whole to !low
  %b = memref.subview %to[1] [64] [1] : !whole to !high
  // REFUSED: error: cannot tile `linalg.add`: operand #0 may share memory with operand #2
  linalg.add ins(%a, %b : !low, !high) outs(%b : !high)
  return
}

func.func @passed(%m: !whole, %other: !whole) {
  func.call @add_shifted(%m, %other) : (!whole, !whole) -> ()
  func.call @add_shifted(%m, %m) : (!whole, !whole) -> ()
  return
}

func.func @carried(%m: !whole, %other: !whole) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %r:2 = scf.for %t = %c0 to %c2 step %c1 iter_args(%from = %other, %to = %m) -> (!whole, !whole) {
    %a = memref.subview %from[0] [64] [1] : !whole to !low
    %b = memref.subview %to[1] [64] [1] : !whole to !high
    linalg.add ins(%a, %b : !low, !high) outs(%b : !high)
    scf.yield %to, %to : !whole, !whole
  }
  return
}

func.func private @same(%m: !whole) -> !whole {
  return %m : !whole
}

func.func @returned(%m: !whole) {
  %again = func.call @same(%m) : (!whole) -> !whole
  %a = memref.subview %m[0] [64] [1] : !whole to !low
  %b = memref.subview %again[1] [64] [1] : !whole to !high
  linalg.add ins(%a, %b : !low, !high) outs(%b : !high)
  return
}

func.func @branched(%m: !whole) {
  cf.br ^next(%m : !whole)
^next(%again: !whole):
  %a = memref.subview %m[0] [64] [1] : !whole to !low
  %b = memref.subview %again[1] [64] [1] : !whole to !high
  linalg.add ins(%a, %b : !low, !high) outs(%b : !high)
  return
}

memref.global "private" @ones : !whole = dense<1.0>

func.func private @add_ones(%to: !whole) {
  %ones = memref.get_global @ones : !whole
  %a = memref.subview %ones[0] [64] [1] : !whole to !low
  %b = memref.subview %to[1] [64] [1] : !whole to !high
  linalg.add ins(%a, %b : !low, !high) outs(%b : !high)
  return
}

func.func @global(%out: !whole) {
  %ones = memref.get_global @ones : !whole
  func.call @add_ones(%ones) : (!whole) -> ()
  memref.copy %ones, %out : !whole to !whole
  return
}

func.func @copies(%m: memref<1000xf32>, %n: memref<1000xf32>) {
  %a = memref.subview %m[0] [999] [1] : memref<1000xf32> to memref<999xf32, strided<[1]>>
  %b = memref.subview %m[1] [999] [1] : memref<1000xf32> to memref<999xf32, strided<[1], offset: 1>>
  memref.copy %a, %b : memref<999xf32, strided<[1]>> to memref<999xf32, strided<[1], offset: 1>>
  %c = memref.subview %n[0] [997] [1] : memref<1000xf32> to memref<997xf32, strided<[1]>>
  %d = memref.subview %n[3] [997] [1] : memref<1000xf32> to memref<997xf32, strided<[1], offset: 3>>
  linalg.copy ins(%c : memref<997xf32, strided<[1]>>) outs(%d : memref<997xf32, strided<[1], offset: 3>>)
  return
}

// Two buffers that swap their roles still get vectors.
// CHECK: scf.if
// CHECK: arith.addf {{.*}} : vector<
// CHECK: } else {
// CHECK: arith.addf {{.*}} : f32
func.func @swapped(%m: !whole, %other: !whole, %steps: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %r:2 = scf.for %t = %c0 to %steps step %c1 iter_args(%from = %other, %to = %m) -> (!whole, !whole) {
    %a = memref.subview %from[0] [64] [1] : !whole to !low
    %b = memref.subview %to[1] [64] [1] : !whole to !high
    linalg.add ins(%a, %b : !low, !high) outs(%b : !high)
    scf.yield %to, %from : !whole, !whole
  }
  return
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %add = transform.structured.match ops{["linalg.add"]} in %root : (!op) -> !op
    %tile, %loop = transform.structured.tile_using_for %add tile_sizes [16] : (!op) -> (!op, !op)
    transform.structured.vectorize %tile : !op
    transform.yield
  }
}
