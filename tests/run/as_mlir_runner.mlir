// A test for MLIR's own tools runs with only their names changed. `opt` has applied the script, so `run` does not.
// RUN: tilewright opt %s -transform-interpreter -one-shot-bufferize="bufferize-function-boundaries" \
// RUN:   -convert-linalg-to-loops -convert-scf-to-cf -finalize-memref-to-llvm -convert-func-to-llvm -reconcile-unrealized-casts \
// RUN: | tilewright run -O3 -e entry -entry-point-result=void -shared-libs= 2>&1 | FileCheck %s
// RUN: tilewright run %s --e=entry --engine interp | FileCheck %s
// RUN: tilewright run %s -e count --entry-point-result=i64 | FileCheck %s --check-prefix=COUNT
// RUN: not tilewright run %s -e count -entry-point-result=f32 2>&1 | FileCheck %s --check-prefix=TYPE
// RUN: not tilewright run %s -e broken 2>&1 | FileCheck %s --check-prefix=MISSING
// RUN: not tilewright run %s -e broken --engine interp 2>&1 | FileCheck %s --check-prefix=MISSING
// RUN: not tilewright run %s -e entry -shared-libs=%S/absent.so 2>&1 | FileCheck %s --check-prefix=LIBRARY
// RUN: tilewright opt %s -convert-scf-to-cf -convert-to-llvm 2>&1 | FileCheck %s --check-prefix=ONCE
// RUN: not tilewright opt %s -convert-index-to-llvm=index-bitwidth=32 2>&1 | FileCheck %s --check-prefix=BITS

// TYPE: `@count` must return one `f32`, but its type is `() -> i64`
// MISSING: cannot call `@no_such_function`: neither the C library nor any of `--shared-libs` defines
// LIBRARY: error: cannot load {{.*}}absent.so
// ONCE: remark: 'convert-scf-to-cf' and the other passes toward the LLVM dialect change no op
// ONCE-NOT: remark
// ONCE: func.func @entry
// BITS: an index has 64 bits

func.func private @ldexp(f64, i32) -> f64
func.func private @putchar(i32) -> i32
func.func private @no_such_function()

// CHECK-NOT: compiled in
// CHECK: 24
// CHECK-NEXT: A3
func.func @entry() {
  %x = arith.constant 3.0 : f64
  %n = arith.constant 3 : i32
  %empty = tensor.empty() : tensor<2xf64>
  %filled = linalg.fill ins(%x : f64) outs(%empty : tensor<2xf64>) -> tensor<2xf64>
  %c1 = arith.constant 1 : index
  %element = tensor.extract %filled[%c1] : tensor<2xf64>
  %y = call @ldexp(%element, %n) : (f64, i32) -> f64
  vector.print %y : f64
  %letter = arith.constant 65 : i32
  %0 = call @putchar(%letter) : (i32) -> i32
  vector.print %n : i32
  return
}

// COUNT: {{^-5$}}
func.func @count() -> i64 {
  %n = arith.constant -5 : i64
  return %n : i64
}

func.func @broken() {
  call @no_such_function() : () -> ()
  return
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %fills = transform.structured.match ops{["linalg.fill"]} in %root : (!transform.any_op) -> !transform.any_op
    %only = transform.split_handle %fills : (!transform.any_op) -> !transform.any_op
    %0 = transform.structured.generalize %only : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}
