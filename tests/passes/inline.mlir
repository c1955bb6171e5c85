// RUN: tilewright opt --inline --split-input-file %s | FileCheck %s
// RUN: tilewright opt --inline %S/inputs/branches.mlir | tilewright run -e main | FileCheck %s --check-prefix=BRANCHES
// RUN: tilewright opt --inline %S/inputs/branches.mlir | FileCheck %s --check-prefix=NO_CALL
// RUN: tilewright opt --inline=default-pipeline= --split-input-file %s | FileCheck %s --check-prefix=PLAIN

// Callees go first, private ones are erased, and the result is simplified.
// CHECK-NOT: @square
// CHECK-LABEL: func.func @fourth(
// CHECK-NEXT: arith.muli
// CHECK-NEXT: arith.muli
// CHECK-NEXT: return
// CHECK-LABEL: func.func @main(
// CHECK-NEXT: arith.constant 81
// PLAIN-LABEL: func.func @main(
// PLAIN-NEXT: arith.constant 3
// PLAIN-NEXT: arith.muli
func.func private @square(%x: i32) -> i32 {
  %y = arith.muli %x, %x : i32
  return %y : i32
}
func.func @fourth(%x: i32) -> i32 {
  %a = call @square(%x) : (i32) -> i32
  %b = call @square(%a) : (i32) -> i32
  return %b : i32
}
func.func @main() -> i32 {
  %three = arith.constant 3 : i32
  %y = call @fourth(%three) : (i32) -> i32
  return %y : i32
}

// -----

// What would be invalid in a loop, what recurses and what is marked stay calls.
// CHECK-LABEL: func.func @kept(
// CHECK: scf.for
// CHECK-NEXT: call @branches
// CHECK-NEXT: call @clear
// CHECK: call @forever
// CHECK-NEXT: call @marked
func.func private @branches(%c: i1, %m: memref<?xi1>, %i: index) {
  cf.cond_br %c, ^write, ^done
^write:
  memref.store %c, %m[%i] : memref<?xi1>
  return
^done:
  return
}
func.func private @clear(%c: i1, %m: memref<?xi1>, %n: index) {
  affine.for %i = 0 to %n {
    affine.store %c, %m[%i] : memref<?xi1>
  }
  return
}
func.func private @forever() {
  call @forever() : () -> ()
  return
}
func.func private @marked() attributes {no_inline} {
  return
}
func.func @kept(%c: i1, %m: memref<?xi1>, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %i = %c0 to %n step %c1 {
    func.call @branches(%c, %m, %i) : (i1, memref<?xi1>, index) -> ()
    func.call @clear(%c, %m, %i) : (i1, memref<?xi1>, index) -> ()
  }
  call @forever() : () -> ()
  call @marked() : () -> ()
  return
}

// A callee with several blocks cuts its caller's block in two.
// BRANCHES: 7.000000e+00
// NO_CALL-NOT: call
// NO_CALL: return
