// `tw.tile` checks each member of a group before it builds a loop, so a refusal changes nothing.
// RUN: tilewright opt --transform-interpreter %s | FileCheck %s
// RUN: not tilewright opt --transform-interpreter=entry-point=across_rows %s 2>&1 | FileCheck %s --check-prefix ROWS
// RUN: not tilewright opt --transform-interpreter=entry-point=along_the_sum %s 2>&1 | FileCheck %s --check-prefix SUM
// EXEC: @chain

// CHECK: func.func @chain
// CHECK-NOT: scf.for
// CHECK: return
// ROWS: error: cannot {{.*}} `linalg.softmax`
// SUM: loop d2 accumulates into the result of `linalg.fill`

!op = !transform.any_op
!t = tensor<6x6xf32>

func.func @chain(%x: !t, %w: !t) -> !t {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : !t
  %shares = linalg.softmax dimension(0) ins(%x : !t) outs(%empty : !t) -> !t
  %grown = linalg.exp ins(%shares : !t) outs(%empty : !t) -> !t
  %start = linalg.fill ins(%zero : f32) outs(%empty : !t) -> !t
  %y = linalg.matmul ins(%grown, %w : !t, !t) outs(%start : !t) -> !t
  return %y : !t
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @across_rows(%root: !op {transform.readonly}) {
    %matmul = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %before = transform.structured.match ops{["linalg.exp", "linalg.softmax"]} in %root : (!op) -> !op
    %tile, %tiles = transform.tw.tile %matmul, %before sizes [4] : (!op, !op) -> (!op, !op)
    transform.yield
  }
  transform.named_sequence @along_the_sum(%root: !op {transform.readonly}) {
    %matmul = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %fill = transform.structured.match ops{["linalg.fill"]} in %root : (!op) -> !op
    %tile, %tiles = transform.tw.tile %matmul, %fill sizes [0, 0, 4] : (!op, !op) -> (!op, !op)
    transform.yield
  }
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    transform.include @across_rows failures(suppress) (%root) : (!op) -> ()
    transform.include @along_the_sum failures(suppress) (%root) : (!op) -> ()
    transform.yield
  }
}
