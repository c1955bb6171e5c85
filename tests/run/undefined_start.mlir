// A sum that starts from a tensor without contents earns a warning, and starts from zero.
// RUN: tilewright run %s 2>&1 | FileCheck %s
// RUN: tilewright run %s --engine interp 2>&1 | FileCheck %s
// CHECK: warning: `linalg.matvec` adds to a `tensor.empty`
// CHECK: [18, 18]
func.func @main() -> tensor<2xi32> {
  %a = arith.constant dense<2> : tensor<2x3xi32>
  %x = arith.constant dense<3> : tensor<3xi32>
  %empty = tensor.empty() : tensor<2xi32>
  %y = linalg.matvec ins(%a, %x : tensor<2x3xi32>, tensor<3xi32>) outs(%empty : tensor<2xi32>) -> tensor<2xi32>
  return %y : tensor<2xi32>
}
