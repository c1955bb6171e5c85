// A private symbol stays only if something that stays names it.
// RUN: tilewright opt --symbol-dce %s | FileCheck %s
// RUN: tilewright opt --symbol-privatize=exclude=other --symbol-dce %s | FileCheck %s --check-prefix=PRIVATE

// CHECK-NOT: @unread
// CHECK: memref.global "private" @read
// CHECK-NOT: @ping
// CHECK: func.func private @reader
// CHECK: func.func private @named
// CHECK: func.func @main
// CHECK: module @inner
// CHECK-NEXT: func.func @open
// CHECK-NOT: @closed
// PRIVATE: module
// PRIVATE-NEXT: func.func @other
// PRIVATE-NOT: @
memref.global "private" @unread : memref<f32> = dense<1.0>
memref.global "private" @read : memref<f32> = dense<2.0>
func.func private @ping() {
  %m = memref.get_global @unread : memref<f32>
  call @pong() : () -> ()
  return
}
func.func private @pong() {
  call @ping() : () -> ()
  return
}
func.func private @reader() {
  %m = memref.get_global @read : memref<f32>
  return
}
func.func private @named()
func.func @main() attributes {my.helpers = [{first = @named}]} {
  call @reader() : () -> ()
  return
}
func.func @other() {
  return
}
module @inner {
  func.func @open() {
    return
  }
  func.func private @closed()
}
