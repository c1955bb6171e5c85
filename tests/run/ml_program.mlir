// A global keeps what is stored in it, and what was loaded earlier stays as it was.
// RUN: tilewright run %s --entry main | FileCheck %s
// RUN: tilewright run %s --entry main --engine interp | FileCheck %s
// EXEC: @main

// CHECK: [5, 6]
// CHECK: [15, 26]
// CHECK: [25, 46]
// CHECK: 2

ml_program.global private mutable @state(dense<[5, 6]> : tensor<2xi64>) : tensor<2xi64>
ml_program.global private @step(dense<[10, 20]> : tensor<2xi64>) : tensor<2xi64>
ml_program.global private mutable @calls : i32
ml_program.global public mutable @unused : tensor<?xf32>

func.func private @next() -> tensor<2xi64> {
  %old = ml_program.global_load @state : tensor<2xi64>
  %step = ml_program.global_load_const @step : tensor<2xi64>
  %new = linalg.add ins(%old, %step : tensor<2xi64>, tensor<2xi64>) outs(%old : tensor<2xi64>) -> tensor<2xi64>
  ml_program.global_store @state = %new : tensor<2xi64>
  %one = arith.constant 1 : i32
  %count = ml_program.global_load @calls : i32
  %more = arith.addi %count, %one : i32
  ml_program.global_store @calls = %more : i32
  return %old : tensor<2xi64>
}

func.func @main() -> (tensor<2xi64>, tensor<2xi64>, tensor<2xi64>, i32) {
  %first = call @next() : () -> tensor<2xi64>
  %second = call @next() : () -> tensor<2xi64>
  %third = ml_program.global_load @state : tensor<2xi64>
  ml_program.global_store @state = %first : tensor<2xi64>
  %count = ml_program.global_load @calls : i32
  return %first, %second, %third, %count : tensor<2xi64>, tensor<2xi64>, tensor<2xi64>, i32
}
