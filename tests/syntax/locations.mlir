// Locations are kept, also through aliases that are defined after their use.
// RUN: tilewright opt --mlir-print-debuginfo %s | tilewright opt --mlir-print-debuginfo --mlir-print-local-scope | FileCheck %s

// CHECK: @f(%arg0: i32 loc("x"))
// CHECK-NEXT: arith.addi {{.*}} loc(fused<"why">["a.py":1:2, callsite("g"("a.py":1:2) at "b.py":3:4 to :9)])
// CHECK-NEXT: return loc("{{.*}}locations.mlir":10:3)
#early = loc("a.py":1:2)
func.func @f(%x: i32 loc("x")) {
  %0 = arith.addi %x, %x : i32 loc(#late)
  return
}
#late = loc(fused<"why">[#early, callsite("g"(#early) at "b.py":3:4 to :9)])
