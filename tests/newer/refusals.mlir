// What came after MLIR 22 and would change results is refused by name, never ignored.
// RUN: tilewright opt %s --split-input-file --verify-diagnostics=only-expected
func.func @f(%x: f32, %i: index) {
  // expected-error @+1 {{has the attribute 'roundingmode', which came after MLIR 22 and is not supported}}
  %y = arith.mulf %x, %x upward : f32
  return
}

// -----

func.func @f(%x: f32, %i: index) {
  // expected-error @+1 {{has the attribute 'roundingmode'}}
  %y = "math.fma"(%x, %x, %x) <{roundingmode = 1 : i32}> : (f32, f32, f32) -> f32
  return
}

// -----

func.func @f(%x: f32, %i: index) {
  // expected-error @+1 {{has the attribute 'unsignedCmp'}}
  scf.parallel unsigned (%j) = (%i) to (%i) step (%i) {}
  return
}

// -----

func.func @f(%x: f32, %i: index) {
  // expected-error @+1 {{has the attribute 'scope'}}
  gpu.barrier scope <subgroup>
  return
}

// -----

func.func @f(%x: f32, %i: index) {
  // expected-error @+1 {{this is 'arith.flush_denormals', which came after MLIR 22}}
  %y = arith.flush_denormals %x : f32
  return
}

// -----

func.func @f(%x: f32, %i: index) {
  // expected-error @+1 {{'arith.negf' op has no property 'saturate'}}
  %y = "arith.negf"(%x) <{saturate}> : (f32) -> f32
  return
}

// -----

func.func @f(%x: f32, %i: index) {
  // expected-error @+1 {{'alignment' is given twice}}
  %m = memref.alloc() alignment = 8 alignment = 16 : memref<f32>
  return
}

// -----

transform.sequence failures(propagate) {
^bb0(%op: !transform.any_op):
  // expected-error @+1 {{this is a list packed in one handle}}
  %t:2 = transform.structured.tile_using_for %op tile_sizes *(%op) : (!transform.any_op, !transform.any_op) -> (!transform.any_op, !transform.any_op)
}

// -----

transform.sequence failures(propagate) {
^bb0(%op: !transform.any_op):
  // expected-error @+1 {{this list holds a value}}
  %t:2 = transform.structured.tile_using_for %op tile_sizes [2] interchange = [%op] : (!transform.any_op, !transform.any_op) -> (!transform.any_op, !transform.any_op)
}

// -----

transform.sequence failures(propagate) {
^bb0(%op: !transform.any_op):
  // expected-error @+1 {{has operands for 'packed_tile_sizes'}}
  %t = "transform.structured.fuse"(%op, %op) <{operandSegmentSizes = array<i32: 1, 0, 0, 1>}> : (!transform.any_op, !transform.any_op) -> !transform.any_op
}

// -----

transform.sequence failures(propagate) {
^bb0(%op: !transform.any_op):
  // expected-error @+1 {{has the attribute 'emit_category'}}
  %t = transform.structured.specialize %op emit_category = true : (!transform.any_op) -> !transform.any_op
}
