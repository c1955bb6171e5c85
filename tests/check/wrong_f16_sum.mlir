// A long f16 sum gets no more room for its length: 100 terms too many among 4000 are found.
// RUN: not tilewright check %s --unchecked 2>&1 | FileCheck %s
// CHECK: `transform.structured.pad`, changes a result
!op = !transform.any_op
func.func @main(%x: tensor<4x4000xf16>, %init: tensor<4xf16>) -> tensor<4xf16> {
  %r = linalg.reduce ins(%x : tensor<4x4000xf16>) outs(%init : tensor<4xf16>) dimensions = [1] (%a: f16, %sum: f16) {
    %power = math.exp %a : f16
    %next = arith.addf %power, %sum : f16
    linalg.yield %next : f16
  }
  return %r : tensor<4xf16>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %sum = transform.structured.match ops{["linalg.reduce"]} in %root : (!op) -> !op
    %padded, %pads, %back = transform.structured.pad %sum pad_to_multiple_of [4100]
      {padding_values = [0.0 : f16, 0.0 : f16], padding_dimensions = [1]} : (!op) -> (!op, !op, !op)
    transform.yield
  }
}
