// The kinds of `linalg.elementwise` that came after MLIR 22.
// RUN: tilewright opt %s --linalg-generalize-named-ops | FileCheck %s
// EXEC: @kinds
!t = tensor<5xf32>
func.func @kinds() -> (!t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t) {
  %small = arith.constant dense<[0.1, 0.3, 0.5, 0.7, 0.9]> : !t
  %large = arith.constant dense<[1.5, 2.0, 3.0, 4.0, 5.0]> : !t
  %out = tensor.empty() : !t
  // CHECK: math.sin %
  %sin = linalg.elementwise <sin> ins(%small : !t) outs(%out : !t) -> !t
  // CHECK: math.cos %
  %cos = linalg.elementwise <cos> ins(%small : !t) outs(%out : !t) -> !t
  // CHECK: math.tan %
  %tan = linalg.elementwise <tan> ins(%small : !t) outs(%out : !t) -> !t
  // CHECK: math.acos %
  %acos = linalg.elementwise <acos> ins(%small : !t) outs(%out : !t) -> !t
  // CHECK: math.acosh %
  %acosh = linalg.elementwise <acosh> ins(%large : !t) outs(%out : !t) -> !t
  // CHECK: math.asin %
  %asin = linalg.elementwise <asin> ins(%small : !t) outs(%out : !t) -> !t
  // CHECK: math.asinh %
  %asinh = linalg.elementwise <asinh> ins(%small : !t) outs(%out : !t) -> !t
  // CHECK: math.atan %
  %atan = linalg.elementwise <atan> ins(%small : !t) outs(%out : !t) -> !t
  // CHECK: math.atanh %
  %atanh = linalg.elementwise <atanh> ins(%small : !t) outs(%out : !t) -> !t
  // CHECK: math.log10 %
  %log10 = linalg.elementwise <log10> ins(%small : !t) outs(%out : !t) -> !t
  // CHECK: math.log1p %
  %log1p = linalg.elementwise <log1p> ins(%small : !t) outs(%out : !t) -> !t
  // CHECK: math.log2 %
  %log2 = linalg.elementwise <log2> ins(%small : !t) outs(%out : !t) -> !t
  return %sin, %cos, %tan, %acos, %acosh, %asin, %asinh, %atan, %atanh, %log10, %log1p, %log2
    : !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t
}
