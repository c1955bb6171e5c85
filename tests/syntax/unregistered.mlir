// What other dialects define passes through as it is written, but only when asked for.
// RUN: tilewright opt --allow-unregistered-dialect --canonicalize %s | FileCheck %s
// RUN: not tilewright opt %s 2>&1 | FileCheck %s --check-prefix=REFUSED

// CHECK: "demo.op"(%arg0) <{mode = 1 : i64}> ({
// CHECK: }) {layout = #demo.tiles<4 -> "a>b">} : (!demo.handle<f32>) -> i1
// REFUSED: error: the type '!demo.handle' belongs to the unregistered dialect 'demo'
func.func @f(%x: !demo.handle<f32>) {
  %0 = "demo.op"(%x) <{mode = 1}> ({
    "demo.end"() : () -> ()
  }) {layout = #demo.tiles<4 -> "a>b">} : (!demo.handle<f32>) -> i1
  return
}
