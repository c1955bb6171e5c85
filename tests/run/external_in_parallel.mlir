// A C function need not be safe on two threads, so a parallel loop that reaches one keeps its order.
// RUN: tilewright run -e main --threads 4 %s | FileCheck %s
// RUN: tilewright build --emit mlir --schedule none %s | FileCheck %s --check-prefix=LOWERED

// CHECK: {{^ABCDEFGHIJKLMNOPQRSTUVWXYZ$}}
// LOWERED-NOT: scf.parallel
// LOWERED: scf.for
func.func private @putchar(i32) -> i32
func.func private @letter(%i: index) {
  %code = arith.index_cast %i : index to i32
  %0 = call @putchar(%code) : (i32) -> i32
  return
}
func.func @main() {
  scf.forall (%i) = (65) to (91) step (1) {
    func.call @letter(%i) : (index) -> ()
  }
  return
}
